package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/trend"
)

// Below these, a change in SQS's approximate counts is noise.
const (
	noticeable   = 10
	noticeableIn = time.Minute
)

// flow is how messages moved through a queue lately.
type flow struct {
	visible, inFlight int
	// change is that of the visible count over the window, which is zero without a trend.
	change float64
	window time.Duration
	// The rest is known only if measured, which means by CloudWatch.
	measured          bool
	received, deleted float64
	oldest            time.Duration
	// stuck means that messages waited all through the window.
	stuck bool
}

func (f *facts) flowOf(q *queue) flow {
	w := flow{visible: q.Visible, inFlight: q.InFlight}
	if depth := f.series(q.arn, trend.Visible).Recent(); len(depth) > 1 {
		w.measured, w.stuck = true, slices.Min(depth) > 0 && len(depth) >= 5
		w.change, w.window = depth.Last()-depth[0], time.Duration(len(depth)-1)*time.Minute
		w.received, w.deleted = f.series(q.arn, trend.Received).Recent().Sum(), f.series(q.arn, trend.Deleted).Recent().Sum()
		w.oldest = time.Duration(f.series(q.arn, trend.OldestAge).Last()) * time.Second
		w.inFlight = max(w.inFlight, int(f.series(q.arn, trend.InFlight).Last()))
	} else if q.later != nil {
		w.visible, w.inFlight = q.later.Visible, max(q.InFlight, q.later.InFlight)
		w.change, w.window = float64(q.later.Visible-q.Visible), q.laterAfter
	}
	return w
}

// rising is for a work queue, whose depth wobbles even when all is well. Metrics
// lag, so a queue that is empty by now is not rising.
func (w flow) rising() bool {
	if !w.measured {
		return w.change > 0 && (w.inFlight == 0 || w.change >= noticeable)
	}
	return w.visible > 0 && w.change >= noticeable && (w.oldest == 0 || w.oldest >= noticeableIn)
}

func (w flow) growing() bool { return w.change > 0 && w.visible+w.inFlight > 0 }

func (w flow) fewInFlight() bool {
	return w.inFlight < noticeable && w.inFlight*noticeable <= w.visible
}

func (w flow) rate() float64 { return w.change / w.window.Minutes() }

func (w flow) evidence(q *queue) []string {
	line := fmt.Sprintf("%s: %s waiting, %s in flight", q.Name, number(w.visible), number(w.inFlight))
	switch {
	case w.measured:
		line += ", " + perMinute(w.rate())
	case w.window > 0:
		line += fmt.Sprintf(", %+.0f between two samples %s apart", w.change, span(w.window))
	}
	if w.oldest > 0 && w.visible > 0 {
		line += "; the oldest has waited " + span(w.oldest)
	}
	if w.change < 0 && w.visible > 0 {
		line += "; drains in about " + span(time.Duration(float64(w.visible)/-w.rate()*float64(time.Minute)))
	} else if w.change > 0 && q.works() {
		line += "; at this rate it never drains"
	}
	if w.measured && q.works() {
		return []string{line, fmt.Sprintf("%s: %s received and %s deleted in 10 minutes", q.Name, number(w.received), number(w.deleted))}
	}
	return []string{line}
}

// deadFlow is the flow of a queue's dead-letter queue, if that is known.
func (f *facts) deadFlow(q *queue) (w flow, evidence []string) {
	if dead := f.queues[q.DeadLetterARN]; dead != nil && dead.err == nil {
		w = f.flowOf(dead)
		return w, w.evidence(dead)
	}
	return flow{}, nil
}

func backlog(f *facts, q *queue) []Finding {
	if !q.works() {
		return nil
	}
	var findings []Finding
	if f.metricsErr != nil {
		findings = one(unchecked(q.arn, "the trend of "+q.Name, f.metricsErr))
	}
	if finding, found := judgeBacklog(f, q); found {
		findings = append(findings, finding)
	}
	return findings
}

func judgeBacklog(f *facts, q *queue) (finding Finding, found bool) {
	w := f.flowOf(q)
	dead, deadEvidence := f.deadFlow(q)
	finding = Finding{Severity: Warning, Resource: q.arn, Evidence: w.evidence(q), blame: symptom}
	// Two samples seconds apart are too little to call anything an error.
	grave := Warning
	if w.measured {
		grave = Error
	}
	switch {
	case dead.growing() && ((w.rising() && !w.fewInFlight()) || (w.received >= noticeable && w.deleted == 0)):
		finding.Severity, finding.Summary = grave, "The consumers of "+q.Name+" are failing: they receive messages, and the messages end in the DLQ."
		finding.Evidence = append(finding.Evidence, deadEvidence...)
		finding.Advice = "Fix the consumer before any redrive. `undlq peek` on the DLQ shows its errors."
	case w.rising() && w.fewInFlight() && w.received == 0:
		finding.Severity, finding.Summary = grave, "Nobody is polling "+q.Name+": its backlog grows and almost nothing is in flight."
		finding.Advice = "Check that the consumers are running, and read this queue."
	case w.inFlight >= noticeable && w.received >= 2*w.deleted+noticeable:
		finding.Summary = fmt.Sprintf("The visibility timeout of %s (%s) looks too short: messages are received far more often than deleted.", q.Name, span(q.Visibility))
		finding.Advice = "Messages come back while they are still being worked on. A consumer that lacks sqs:DeleteMessage looks the same."
		finding.Fix = []string{f.setQueue(q, "VisibilityTimeout", seconds(min(max(2*q.Visibility, time.Minute, f.advisedVisibility(q)), maxVisibility)))}
	case w.rising():
		finding.Summary = "The consumers of " + q.Name + " cannot keep up: its backlog grows while they work."
		finding.Advice = "Add consumers, or find what slows them down."
	case w.stuck && w.visible > 0 && w.received == 0 && w.inFlight == 0:
		finding.Summary = "Nobody is polling " + q.Name + ": messages wait, and none was received in 10 minutes."
		finding.Advice = "Check that the consumers are running, and read this queue."
	case w.visible > 0:
		finding.Severity, finding.blame, finding.Summary = Info, 0, q.Name+" has "+count(w.visible, "message")+" waiting."
	default:
		return Finding{}, false
	}
	return finding, true
}

func deadLetterBacklog(f *facts, q *queue) []Finding {
	w := f.flowOf(q)
	if !q.isDLQ() || w.visible+q.InFlight == 0 {
		return nil
	}
	finding := Finding{
		Severity: Warning, Resource: q.arn, Evidence: w.evidence(q), blame: symptom,
		Summary: q.Name + " is growing.", Advice: "`" + safe.Command("undlq", "peek", q.Name) + "` groups its messages by cause.",
	}
	sources := f.sourcesOf(q)
	troubled := slices.ContainsFunc(sources, func(source *queue) bool {
		about, _ := judgeBacklog(f, source)
		return about.blame > 0
	})
	switch {
	case !w.growing():
		finding.Severity, finding.Summary = Info, q.Name+" holds "+count(w.visible+q.InFlight, "dead letter")
		if w.measured {
			finding.Summary += ", and has not grown in the last 10 minutes"
		}
		finding.Summary += "."
	case len(sources) > 0 && !troubled:
		finding.Summary = q.Name + " is growing while its source flows normally: some messages always fail (poison messages)."
		for _, source := range sources {
			finding.Evidence = append(finding.Evidence, f.flowOf(source).evidence(source)...)
		}
	}
	if f.metricsErr != nil {
		return []Finding{finding, unchecked(q.arn, "the trend of "+q.Name, f.metricsErr)}
	}
	return one(finding)
}
