package doctor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/trend"
)

// Node is one stop on the way of a message.
type Node struct {
	// Kind is "topic", "queue", "dlq", "subscription dlq", "lambda", "rule", or a subscription's protocol.
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Resource string `json:"resource"`
	// Note is such as "300 waiting".
	Note string `json:"note,omitempty"`
	// Broken names the checks that found an error here or on the step that leads here.
	Broken []string `json:"broken,omitempty"`
	Next   []*Node  `json:"next,omitempty"`
}

// PathLine is one line of the drawn path. Branch and Text together make the line.
type PathLine struct {
	// Branch is the tree's lines and the arrow, which has a cross where the path is broken.
	Branch string
	Text   string
	Broken bool
}

func (l PathLine) String() string { return l.Branch + l.Text }

// DrawPath draws Path as a tree, with each break marked.
func (r *Report) DrawPath() (lines []PathLine) {
	var draw func(n *Node, branch, indent string)
	draw = func(n *Node, branch, indent string) {
		line := PathLine{Branch: branch, Text: n.Kind + " " + n.Name, Broken: len(n.Broken) > 0}
		if n.Note != "" {
			line.Text += " (" + n.Note + ")"
		}
		if line.Broken {
			line.Branch = strings.Replace(branch, "→", "✗", 1)
			line.Text += "  ← BROKEN: " + strings.Join(n.Broken, ", ")
		}
		lines = append(lines, line)
		for i, next := range n.Next {
			if i < len(n.Next)-1 {
				draw(next, indent+"├─→ ", indent+"│   ")
			} else {
				draw(next, indent+"└─→ ", indent+"    ")
			}
		}
	}
	for _, root := range r.Path {
		draw(root, "", "")
	}
	return lines
}

// pathBuilder builds the path. It draws what follows a queue only once, which also ends a loop.
type pathBuilder struct {
	*facts
	// broken maps a link, or else a resource, to the checks that found an error there.
	broken map[string][]string
	drawn  map[string]bool
}

func (f *facts) path(findings []Finding) (roots []*Node) {
	t := pathBuilder{f, map[string][]string{}, map[string]bool{}}
	for _, finding := range findings {
		// Metrics show that a topic's deliveries fail, but not on which step.
		if where := cmp.Or(finding.link, finding.Resource); finding.Severity == Error && finding.Check != "delivery-metrics" {
			t.broken[where] = append(t.broken[where], finding.Check)
		}
	}
	for _, topic := range inOrder(f.topics) {
		roots = append(roots, t.topic(topic))
	}
	for _, target := range f.rules.value {
		if dead := f.queues[target.DeadLetterARN]; dead != nil && dead.examined {
			rule := t.node("rule", target.RuleARN, "")
			rule.Note, rule.Next = "targets "+safe.Line(awsx.Name(target.ARN)), []*Node{t.queue("dlq", dead.arn, "")}
			roots = append(roots, rule)
		}
	}
	for _, fn := range inOrder(f.functions) {
		if len(fn.deadLetterARNs) > 0 && !t.drawn[fn.arn] {
			roots = append(roots, t.function(fn.arn, ""))
		}
	}
	for _, kind := range []string{"queue", "dlq"} {
		for _, q := range f.examined() {
			if !t.drawn[q.arn] && q.isDLQ() == (kind == "dlq") {
				roots = append(roots, t.queue(kind, q.arn, ""))
			}
		}
	}
	return roots
}

func (t pathBuilder) node(kind, resource, link string) *Node {
	broken := slices.Concat(t.broken[link], t.broken[resource])
	slices.Sort(broken)
	return &Node{Kind: safe.Line(kind), Name: safe.Line(awsx.Name(resource)), Resource: safe.Line(resource), Broken: slices.Compact(broken)}
}

func (t pathBuilder) topic(topic *topic) *Node {
	n := t.node("topic", topic.arn, "")
	if published := t.series(topic.arn, trend.Published).Sum(); published > 0 {
		n.Note = number(published) + " published in the last hour"
	} else if topic.err == nil && len(topic.subscriptions) == 0 {
		n.Note = "no subscriptions"
	}
	for _, s := range topic.subscriptions {
		var next *Node
		switch {
		case s.Deleted():
			next = t.node(s.Protocol, s.Endpoint, s.id())
			next.Note = "unsubscribed"
		case s.Protocol == "sqs":
			next = t.queue("queue", s.Endpoint, s.id())
		case s.Protocol == "lambda":
			next = t.function(s.Endpoint, s.id())
		default:
			next = t.node(s.Protocol, s.Endpoint, s.id())
		}
		if s.DeadLetterARN != "" {
			next.Next = append(next.Next, t.queue("subscription dlq", s.DeadLetterARN, s.id()+toDLQ))
		}
		n.Next = append(n.Next, next)
	}
	return n
}

func (t pathBuilder) queue(kind, arn, link string) *Node {
	n, q := t.node(kind, arn, link), t.queues[arn]
	switch {
	case q == nil:
		return n
	case t.gone(arn, q.err):
		n.Note = "does not exist"
		return n
	case q.err != nil:
		n.Note = "not checked"
		return n
	}
	if n.Note = number(q.Visible) + " waiting"; q.InFlight > 0 {
		n.Note += ", " + number(q.InFlight) + " in flight"
	}
	if t.drawn[arn] {
		return n
	}
	t.drawn[arn] = true
	for _, m := range q.mappings.value {
		n.Next = append(n.Next, t.node("lambda", m.FunctionARN, m.UUID))
	}
	if q.DeadLetterARN != "" {
		n.Next = append(n.Next, t.queue("dlq", q.DeadLetterARN, ""))
	}
	return n
}

func (t pathBuilder) function(arn, link string) *Node {
	n := t.node("lambda", arn, link)
	t.drawn[arn] = true
	for _, dead := range t.functions[arn].deadLetterARNs {
		n.Next = append(n.Next, t.queue("dlq", dead, ""))
	}
	return n
}

// trends keeps the metrics that show something. For a whole region, it keeps only those of what is in trouble.
func (f *facts) trends(findings []Finding) (trends []Trend) {
	troubled := map[string]bool{}
	for _, finding := range findings {
		troubled[finding.Resource] = troubled[finding.Resource] || finding.blame > 0
	}
	add := func(arn, metric, label string, note func(trend.Series) string) {
		if series := f.series(arn, metric); series.Sum() > 0 && (f.target != "" || troubled[arn]) {
			trends = append(trends, Trend{
				Resource: arn, Label: safe.Line(awsx.Name(arn)) + " " + label, Values: series,
				Sparkline: trend.Sparkline(trend.Fit(series, 20)), Note: note(series),
			})
		}
	}
	total := func(s trend.Series) string { return number(s.Sum()) + " in all" }
	level := func(s trend.Series) string {
		if s.PerMinute() == 0 {
			return number(s.Last()) + " now"
		}
		return number(s.Last()) + " now, " + perMinute(s.PerMinute())
	}
	for _, t := range inOrder(f.topics) {
		add(t.arn, trend.Published, "published", total)
		add(t.arn, trend.Failed, "failed", total)
		add(t.arn, trend.FilteredOut, "filtered out", total)
	}
	for _, q := range f.examined() {
		add(q.arn, trend.Visible, "waiting", level)
		add(q.arn, trend.OldestAge, "oldest", func(s trend.Series) string { return span(time.Duration(s.Last())*time.Second) + " now" })
	}
	for _, fn := range inOrder(f.functions) {
		add(fn.arn, trend.Errors, "errors", total)
		add(fn.arn, trend.Throttles, "throttles", total)
	}
	return trends
}
