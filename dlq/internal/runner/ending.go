package runner

import (
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/plans"
)

// stillQueued counts what is still in the source queue, by reason.
func (r *Run) stillQueued(result *dlqtype.Result) *dlqtype.Queued {
	if r.Queue == nil {
		return nil
	}
	in, depth := &r.intake, max(r.Queue.Depth(), r.intake.met)
	if in.exhausted {
		// What was received is better evidence than counts that lag.
		depth = in.met + in.reach.Unreached
	}
	outcomes := result.Outcomes
	q := &dlqtype.Queued{
		NotDone: outcomes.Failed + outcomes.InDoubt + outcomes.Left, Undeleted: r.tally.Undeleted(), NotReached: result.Unreached,
		CameBack: r.watch.inSource, ArrivedLater: int(in.later.Load()),
	}
	if r.Plan.Keep {
		q.Undeleted = outcomes.Done()
	}
	covered := q.NotDone + q.Undeleted + q.NotReached
	q.NotSelected = max(0, depth-r.closer.deleted-covered)
	q.Total = covered + q.NotSelected + q.CameBack + q.ArrivedLater
	return q
}

// unwatched reports whether a send could still come back, or could have done so unseen.
func (r *Run) unwatched() bool {
	w := &r.watch
	// A message that is restored to its own queue meets no consumer.
	if !plans.AnyRule(&r.Plan, func(rule dlqtype.Rule) bool {
		return rule.Action == dlqtype.Redrive || rule.Action == dlqtype.Republish || (rule.Action == dlqtype.Restore && rule.To != "")
	}) {
		return false
	}
	watched := !w.until.IsZero() && !w.waived && r.stopReason == nil && !time.Now().Before(w.until) && w.sightLosses() == 0
	missed := func(back dest.Return) bool {
		q := w.queues[back.DeadLetterARN]
		return q == nil || q.unseen != "" || back.After == 0 || back.After > r.Plan.Watch
	}
	// With no destination of its own, this attempt only finished what an earlier one sent.
	return len(r.sender.queues) == 0 || slices.ContainsFunc(r.sender.queues, func(q *destQueue) bool {
		answers := q.to.Kind == dest.Function || q.to.Kind == dest.Webhook
		return !answers && (!watched || len(w.returns[q.to]) == 0 || slices.ContainsFunc(w.returns[q.to], missed))
	})
}

// canGoOn reports whether a resume could do more than this attempt did.
func (r *Run) canGoOn() bool {
	// What a FIFO group or the in-flight limit hid stays hidden for as long as the same messages stay.
	return r.stopReason != nil || r.tally.Retryable() || (r.intake.reach.Unreached > 0 && !r.intake.reach.Sample)
}
