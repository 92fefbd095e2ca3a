package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/undlq/undlq/internal/filterpolicy"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/safe"
)

const (
	defaultTopicBytes = 256 << 10
	maxRawAttributes  = 10
)

// Verdict is what would become of a message at one subscription.
type Verdict string

// The verdicts.
const (
	Delivered Verdict = "delivered"
	Filtered  Verdict = "filtered"
	Blocked   Verdict = "blocked"
	Unknown   Verdict = "unknown"
)

// Explanation says who would get a message.
type Explanation struct {
	Topic         string     `json:"topic"`
	Subscriptions []Delivery `json:"subscriptions"`
	// Probe is set if the message was really published.
	Probe *Probe `json:"probe,omitempty"`
}

// Count is the number of subscriptions with one verdict.
func (e *Explanation) Count(verdict Verdict) (n int) {
	for _, delivery := range e.Subscriptions {
		if delivery.Verdict == verdict {
			n++
		}
	}
	return n
}

// Delivery is the verdict for one subscription. Its text is safe to print.
type Delivery struct {
	Subscription string  `json:"subscription"`
	Protocol     string  `json:"protocol"`
	Endpoint     string  `json:"endpoint"`
	Verdict      Verdict `json:"verdict"`
	Reason       string  `json:"reason"`
	// Fix holds shell commands that would lift a block.
	Fix []string `json:"fix,omitempty"`
}

// Explain says what each subscription of a topic would do with a message. It publishes nothing.
func (d *Doctor) Explain(ctx context.Context, topic string, m Message) (*Explanation, error) {
	f, err := d.topicFacts(ctx, topic)
	if err != nil {
		return nil, err
	}
	return f.explain(m), nil
}

func (d *Doctor) topicFacts(ctx context.Context, topic string) (*facts, error) {
	d.Forget()
	g := d.newGatherer()
	arn, err := d.topicARN(ctx, topic)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(g.aroundTopic(ctx, arn), g.topics[arn].err); err != nil {
		return nil, err
	}
	g.readEndpoints(ctx)
	return g.facts, ctx.Err()
}

func (f *facts) explain(m Message) *Explanation {
	t := f.topics[f.target]
	findings := runChecks(f, deliveryChecks, t.subscriptions...)
	finish(findings)
	byLink := map[string][]Finding{}
	for _, finding := range findings {
		byLink[finding.link] = append(byLink[finding.link], finding)
	}
	explanation := &Explanation{Topic: t.arn}
	refusals := refusedByTopic(f, t, m)
	for _, s := range t.subscriptions {
		delivery := judgeDelivery(s, m, slices.Concat(refusals, byLink[s.id()]))
		delivery.Subscription, delivery.Protocol, delivery.Endpoint = safe.Line(s.ARN), safe.Line(s.Protocol), safe.Line(s.Endpoint)
		delivery.Reason = safe.Line(delivery.Reason)
		explanation.Subscriptions = append(explanation.Subscriptions, delivery)
	}
	return explanation
}

// refusedByTopic finds what would fail the publish itself.
func refusedByTopic(f *facts, t *topic, m Message) []Finding {
	if t.attributes.err != nil {
		return nil // The publisher would hear of these at once, so they need not cloud every verdict.
	}
	limit, _ := strconv.Atoi(t.attributes.value["MaximumMessageSize"]) // It is absent unless set.
	if size := message.Size(m.Body, m.Attributes); size > cmp.Or(limit, defaultTopicBytes) {
		return one(Finding{Severity: Error, Summary: fmt.Sprintf("SNS refuses the message: it has %s bytes, and the topic takes %s.", number(size), number(cmp.Or(limit, defaultTopicBytes)))})
	}
	return slices.DeleteFunc(topicKeyState(f, t), func(finding Finding) bool { return finding.Severity != Error })
}

func judgeDelivery(s *subscription, m Message, findings []Finding) Delivery {
	var blocks, doubts, fix []string
	for _, finding := range findings {
		switch {
		case finding.Severity == Error || s.Deleted():
			reason := strings.TrimSuffix(finding.Summary, ".")
			if len(finding.Evidence) > 0 && !s.Pending() {
				reason += " (" + finding.Evidence[len(finding.Evidence)-1] + ")"
			}
			blocks, fix = append(blocks, reason+"."), append(fix, finding.Fix...)
		case finding.Severity == Unchecked:
			doubts = append(doubts, finding.Summary)
		}
	}
	if s.Raw && s.Protocol == "sqs" && len(m.Attributes) > maxRawAttributes {
		blocks = append(blocks, fmt.Sprintf("Raw delivery discards a message with over %d attributes, and this one has %d.", maxRawAttributes, len(m.Attributes)))
	}
	verdict, reason := judgeFilter(s, m)
	switch {
	case verdict == Filtered && len(blocks) > 0:
		return Delivery{Verdict: Filtered, Reason: reason + " A message that matched would be blocked. " + strings.Join(blocks, " "), Fix: fix}
	case verdict == Filtered:
		return Delivery{Verdict: Filtered, Reason: reason}
	case len(blocks) > 0:
		return Delivery{Verdict: Blocked, Reason: strings.Join(blocks, " "), Fix: fix}
	case len(doubts) > 0:
		return Delivery{Verdict: Unknown, Reason: reason + " " + doubts[len(doubts)-1]}
	}
	return Delivery{Verdict: verdict, Reason: reason}
}

func judgeFilter(s *subscription, m Message) (Verdict, string) {
	if s.Err != nil {
		return Unknown, unchecked(s.ARN, "its filter", s.Err).Summary
	}
	parsed, err := filterpolicy.Parse(s.FilterPolicy, s.FilterScope)
	if err != nil {
		return Unknown, "Its filter cannot be judged: " + err.Error() + "."
	} else if parsed.Empty() {
		return Delivered, "It has no filter."
	}
	if m.Body == "" && s.FilterScope == filterpolicy.ScopeBody {
		result := parsed.Match("{}", m.Attributes)
		if !result.InOtherScope {
			return Unknown, "Its filter looks at the body, and none was given."
		}
		m.Body = "{}"
	}
	result := parsed.Match(m.Body, m.Attributes)
	switch result.Verdict {
	case filterpolicy.Match:
		return Delivered, "Its filter matches."
	case filterpolicy.Unknown:
		return Unknown, fmt.Sprintf("Its filter's clause %s cannot be judged: %s.", result.Clause, result.Reason)
	}
	reason := fmt.Sprintf("The clause %s does not match: %s.", result.Clause, result.Reason)
	if strings.Contains(result.Reason, result.Clause) {
		reason = "Its filter does not match: " + result.Reason + "."
	}
	if !result.InOtherScope && matchesAsNumber(parsed, m, result.Key) {
		reason += " It would match if the attribute's type were Number."
	}
	return Filtered, reason
}

func matchesAsNumber(parsed *filterpolicy.Policy, m Message, key string) bool {
	attribute := m.Attributes[key]
	if _, err := strconv.ParseFloat(attribute.StringValue, 64); err != nil || attribute.DataType != "String" {
		return false
	}
	retyped := maps.Clone(m.Attributes)
	retyped[key] = message.Attribute{DataType: "Number", StringValue: attribute.StringValue}
	return parsed.Match(m.Body, retyped).Verdict == filterpolicy.Match
}
