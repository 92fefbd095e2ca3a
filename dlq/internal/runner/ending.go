package runner

import (
	"github.com/undlq/undlq/dlq/dlqtype"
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

// canGoOn reports whether a resume could do more than this attempt did.
func (r *Run) canGoOn() bool {
	// What a FIFO group or the in-flight limit hid stays hidden for as long as the same messages stay.
	return r.stopReason != nil || r.tally.Retryable() || (r.intake.reach.Unreached > 0 && !r.intake.reach.Sample)
}
