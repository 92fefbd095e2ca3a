package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

func (r *Run) newCloser() *stage {
	return &stage{run: r, maxItems: lease.BatchSize, maxBytes: math.MaxInt, workers: 128, linger: 10 * time.Millisecond, work: r.closeItems}
}

// closeItems journals a batch, deletes what is done, and counts it. It is the only place that deletes.
func (r *Run) closeItems(batch []*decide.Item) (then func()) {
	var (
		lines []history.Line
		ids   []string
	)
	r.settleUnrecorded(batch)
	for _, it := range batch {
		if !it.Repeat {
			lines = append(lines, r.LineFor(it))
		}
		if results.IsDone(it.Outcome) && r.Deletes() {
			ids = append(ids, it.Message().ID)
		}
	}
	// What is done is safe elsewhere, so it is deleted even if the history cannot be written.
	stateErr := cmp.Or(r.journal.Write(lines), r.RecordDuplicates(context.WithoutCancel(r.calls), batch))
	var (
		failures map[string]error
		late     []string
	)
	if len(ids) > 0 {
		failures, late = r.holder.Delete(ids)
	}
	var (
		deleted []*idempotency.Entry
		// amended lines replace earlier ones, to say whether the message is still in the queue.
		amended []history.Line
		fatal   error
		lapsed  []*decide.Item
	)
	for _, it := range batch {
		if !results.IsDone(it.Outcome) || !r.Deletes() {
			continue
		}
		err := failures[it.Message().ID]
		if errors.Is(err, lease.ErrLapsed) {
			lapsed = append(lapsed, it)
			continue
		} else if err == nil {
			deleted = append(deleted, it.Entry)
		} else if awsx.FateOf(err) == awsx.Barred {
			fatal = err
		}
		line, lingered := r.Lingered(it.Message().ID)
		if it.Again || (err == nil && !lingered) {
			continue
		}
		if !lingered {
			line = r.LineFor(it)
		}
		if err != nil {
			line.Undeleted, line.Reason = true, "it could not be deleted: "+err.Error()
		}
		amended = append(amended, line)
	}
	stateErr = cmp.Or(stateErr, r.Ledger.Deleted(context.WithoutCancel(r.calls), deleted))
	if len(amended) > 0 {
		stateErr = cmp.Or(stateErr, r.journal.Write(amended))
	}
	return func() {
		for _, line := range lines {
			r.tally.Add(line)
		}
		for _, line := range amended {
			if line.Undeleted {
				r.tally.Linger(line)
			}
		}
		for _, it := range batch {
			id := it.Message().ID
			if results.IsDone(it.Outcome) && failures[id] == nil {
				delete(r.lapse.undeleted, id)
			}
			if !it.Again && slices.Contains(late, id) {
				r.lapse.lateDeletes = append(r.lapse.lateDeletes, id)
			}
			r.retire(it)
		}
		for _, it := range lapsed {
			if r.lapse.ids = append(r.lapse.ids, it.Message().ID); !it.Again {
				r.lapse.undeleted[it.Message().ID] = r.LineFor(it)
			}
		}
		r.leaseLapsed()
		r.watch.deleted += len(deleted)
		r.touched = r.touched || len(deleted) > 0
		if err := cmp.Or(fatal, stateErr); err != nil {
			r.stop(err)
		}
	}
}

// settleUnrecorded gives the journal and the ledger one answer for a send that the ledger holds only as
// a claim: it is sent if the message can be deleted now, and else in doubt, as any later run will find it.
func (r *Run) settleUnrecorded(batch []*decide.Item) {
	for _, it := range batch {
		if !it.Unrecorded {
			continue
		}
		if r.Deletes() {
			if failures, late := r.holder.Delete([]string{it.Message().ID}); len(failures)+len(late) == 0 {
				continue
			}
		}
		it.End(dlqtype.InDoubt, "the destination accepted it, but the ledger could not record that; do not resend it")
	}
}

// account gives an outcome to every named message that the run did not meet. Nothing else is running by now.
func (r *Run) account() {
	ctx, in := context.WithoutCancel(r.calls), &r.intake
	sawAll := in.exhausted && in.reach.Unreached == 0
	var ids []string
	for id, covered := range in.awaited {
		if r.Owed(covered) {
			ids = append(ids, id)
		}
	}
	why := decide.NotInQueue
	if r.Set != nil {
		why = decide.NotInStored
	} else if in.reach.Why != "" {
		why = "it was not reached: " + in.reach.Why
	}
	lines, mayLinger, err := r.ExplainAbsence(ctx, ids, why)
	if err != nil {
		r.fail(err)
		lines, mayLinger = nil, slices.Repeat([]bool{true}, len(ids))
		for _, id := range ids {
			lines = append(lines, history.Line{ID: id, At: time.Now().UTC(), Rule: in.awaited[id].Rule, Outcome: dlqtype.Left, Reason: decide.StoppedReason})
		}
	}
	r.locked(func() {
		for i, line := range lines {
			earlier, before := r.Lingered(line.ID)
			switch {
			case before:
				line = earlier
			case line.Outcome == dlqtype.NotFound && !in.exhausted:
				line.Outcome, line.Reason = dlqtype.Left, decide.StoppedReason
			}
			if results.IsDone(line.Outcome) && mayLinger[i] && !sawAll && r.Deletes() {
				line.Undeleted, line.Reason = true, "it was not met, so it may still be in the queue"
				r.tally.Linger(line)
			}
			if lines[i] = line; !before {
				r.tally.Add(line)
			}
		}
		lines = append(lines, r.accountForLapses(sawAll)...)
	})
	err = r.journal.Write(lines)
	if sawAll && r.Queue != nil {
		err = cmp.Or(err, r.Ledger.Reconcile(ctx, r.Queue.ARN, r.began, r.holder.Holds))
	}
	if err != nil {
		r.fail(err)
	}
}

// unreached is about how many messages that the rules might select were never met.
func (r *Run) unreached() int {
	in := &r.intake
	switch {
	case r.Bounded():
		return 0
	case in.exhausted:
		return max(0, in.reach.Unreached-len(in.awaited)-len(r.lapse.undeleted))
	case r.Queue == nil || r.Resumed != nil || plans.IsSelective(&r.Plan):
		return max(0, r.record.Expected-r.tally.Outcomes.Total())
	default:
		return max(0, r.Queue.Depth()-in.met-len(in.awaited))
	}
}

func (r *Run) finish() {
	var dedupeErr error
	r.mu.Lock()
	complete := r.Dedupe != nil && r.halt == nil && r.tally.Result(r.Job, r.unreached()).Complete
	r.mu.Unlock()
	if complete {
		dedupeErr = r.FinishDedupe(context.WithoutCancel(r.calls))
	}
	stateErr := errors.Join(dedupeErr, r.owner.Leave(context.WithoutCancel(r.calls)), r.Ledger.Close(), r.journal.Close())
	r.mu.Lock()
	result := r.conclude()
	attempt := &r.record.Attempts[len(r.record.Attempts)-1]
	attempt.Ended, attempt.Rate, attempt.StoppedBecause = time.Now().UTC(), r.rate, result.StoppedBecause
	r.record.Result, r.result = result, result
	if _, seen := errors.AsType[*verdictError](r.halt); r.halt != nil && !seen && !result.Interrupted && !r.touched {
		r.err = r.halt
	}
	r.mu.Unlock()
	if err := cmp.Or(history.Save(r.Workspace, r.record), stateErr); err != nil {
		r.Workspace.Warnf("the end of run %s was not recorded: %v", r.Run, err)
	}
}

func (r *Run) conclude() *dlqtype.Result {
	result := r.tally.Result(r.Job, r.unreached())
	result.Run, result.Bounced = r.Run, len(r.watch.bounces)
	result.Canary, result.CanaryReason = cmp.Or(r.canary.verdict, dlqtype.CanaryNone), r.canary.reason
	result.Interrupted = errors.Is(r.halt, errInterrupted)
	reach := r.intake.reach
	if result.Filling = reach.Filling; reach.Filling {
		result.Advice = append(result.Advice, r.Queue.Name+" is still filling. Messages that arrived after it was read stay there.")
	}
	switch {
	case r.halt != nil:
		result.StoppedBecause = r.halt.Error()
		// A run that was cut short cannot know that it met everything.
		sawEnd := r.intake.exhausted || r.Bounded()
		result.Complete, result.MatchedNothing = result.Complete && sawEnd, result.MatchedNothing && sawEnd
	case reach.Filling && result.Unreached > 0:
		result.StoppedBecause = "some messages may not have been reached: " + reach.Why
	case reach.Unreached > 0 && !result.Complete:
		result.StoppedBecause = fmt.Sprintf("about %d messages were not reached: %s", reach.Unreached, reach.Why)
	case result.MatchedNothing:
		result.StoppedBecause = "the selection matched nothing"
	case !result.Complete:
		result.StoppedBecause = fmt.Sprintf("%d of the selected messages are not done", result.Remaining)
	}
	if reach.Sample && !result.Complete && (plans.IsSelective(&r.Plan) || r.Plan.Keep) {
		result.Advice = append(result.Advice, decide.ThroughArchive(r.Plan.Source))
	}
	if result.Bounced > 0 {
		result.Advice = append(result.Advice, fmt.Sprintf("%d came back, under new message IDs. Peek again to see why, before you send more.", result.Bounced))
	}
	if awsx.IsLoginError(r.halt) {
		login := []string{"aws", "sso", "login"}
		if profile := r.Workspace.Options.Profile; profile != "" {
			login = append(login, "--profile", profile)
		}
		result.Advice = append(result.Advice, fmt.Sprintf("Log in again; for SSO: `%s`.", safe.Command(login...)))
		result.StoppedBecause += fmt.Sprintf(", then `undlq resume %s`", r.Run)
		r.halt = fmt.Errorf("%w, then `undlq resume %s`", r.halt, r.Run)
	}
	if !result.Complete && !result.MatchedNothing {
		result.Advice = append(result.Advice, fmt.Sprintf("Go on with: `undlq resume %s`", r.Run))
	}
	return &result
}
