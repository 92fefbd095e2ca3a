package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// accountForMissing gives an outcome to every named message that was not received. Unlocked; nothing else is running by now.
func (r *Run) accountForMissing() {
	ctx, in := context.WithoutCancel(r.calls), &r.intake
	sawAll := in.exhausted && in.reach.Unreached == 0
	var ids []string
	for id, covered := range in.awaited {
		if r.Owed(covered) {
			ids = append(ids, id)
		}
	}
	why := r.NotInSource()
	if in.reach.Why != "" {
		why = "not reached: " + in.reach.Why
	}
	absences, err := r.ExplainAbsence(ctx, ids, why)
	if err != nil {
		r.fail(err)
		for _, id := range ids {
			absences = append(absences, decide.Absence{Line: history.Line{ID: id, At: time.Now().UTC(), Rule: in.awaited[id].Rule, Outcome: dlqtype.NotFound}})
		}
	}
	var lines []history.Line
	r.locked(func() {
		for _, absence := range absences {
			line, counted := r.Undeleted(absence.ID)
			if !counted {
				line = absence.Line
			}
			if line.Outcome == dlqtype.NotFound && (!in.exhausted || err != nil) {
				line.Outcome, line.Reason, line.ReasonCode = dlqtype.Left, decide.Stopped.Text, decide.Stopped.Code
			}
			if results.IsDone(line.Outcome) && !absence.Deleted && !sawAll && r.Deletes() {
				line.Undeleted, line.Reason = true, "not received; it may still be in the queue"
				r.tally.AddUndeleted(line)
			}
			if lines = append(lines, line); !counted {
				r.tally.Add(line)
			}
		}
		lines = append(lines, r.recovery.account(sawAll)...)
		for _, absence := range absences {
			// One that has left the queue is not among those that the reading could not reach.
			if absence.Deleted {
				delete(in.awaited, absence.ID)
			}
		}
	})
	err = r.journal.Write(lines)
	if sawAll && r.Queue != nil {
		err = cmp.Or(err, r.Ledger.Reconcile(ctx, r.Queue.ARN, r.began, r.holder.Holds))
	}
	if err != nil {
		r.fail(err)
	}
}

// unreached is about how many messages that the rules might select were never received.
func (r *Run) unreached() int {
	in := &r.intake
	switch {
	case r.Bounded():
		return 0
	// What a reading missed is still missing after a lapse has begun another.
	case in.exhausted || in.reach.Unreached > 0:
		return max(0, in.reach.Unreached-len(in.awaited)-len(r.recovery.undeleted))
	case r.Queue == nil || r.Resumed != nil || plans.IsSelective(&r.Plan):
		return max(0, r.record.Expected-r.tally.Outcomes.Total())
	default:
		return max(0, r.Queue.Depth()-in.met-len(in.awaited))
	}
}

// finish records the result. Unlocked.
func (r *Run) finish() {
	ctx := context.WithoutCancel(r.calls)
	var (
		dedupeDone bool
		dedupeErr  error
	)
	r.locked(func() { dedupeDone = r.Dedupe != nil && r.stopReason == nil && r.conclude().Complete })
	if dedupeDone {
		dedupeErr = r.FinishDedupe(ctx)
	}
	stateErr := errors.Join(dedupeErr, r.owner.Leave(ctx), r.Ledger.Close(), r.journal.Close())
	r.locked(func() {
		if awsx.IsLoginError(r.stopReason) {
			r.stopReason = fmt.Errorf("%w, then `undlq resume %s`", r.stopReason, r.RunID)
		}
		r.result = r.conclude()
		attempt := &r.record.Attempts[len(r.record.Attempts)-1]
		attempt.Ended, attempt.Rate, attempt.StoppedBecause = time.Now().UTC(), r.sender.rate, r.result.StoppedBecause
		r.record.Result = r.result
		if _, byGuard := errors.AsType[guardError](r.stopReason); !byGuard && !r.result.Interrupted && !r.touched {
			r.err = r.stopReason
		}
		r.setState(finished)
	})
	if err := cmp.Or(history.End(ctx, r.Workspace, r.record), stateErr); err != nil {
		r.Workspace.Warnf("the end of run %s was not recorded: %v", r.RunID, err)
	}
}

func (r *Run) conclude() *dlqtype.Result {
	result, reach := r.tally.Result(r.calls, r.Job, r.unreached()), r.intake.reach
	advise := func(format string, args ...any) { result.Advice = append(result.Advice, fmt.Sprintf(format, args...)) }
	result.Run, result.Bounced, result.LoggedFailures = r.RunID, len(r.watch.bounces), len(r.logs.failed)
	result.Canary, result.CanaryReason = r.canary.verdict, r.canary.reason
	result.Interrupted = errors.Is(r.stopReason, errInterrupted)
	if result.Filling = reach.Filling; reach.Filling {
		advise("%s is still filling. Messages that arrived after it was read stay there.", r.Queue.Name)
	}
	switch {
	case r.stopReason != nil:
		result.StoppedBecause = r.stopReason.Error()
		// A run that was cut short cannot know that it received everything.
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
		advise("%s", decide.ThroughArchive(r.Plan.Source))
	}
	if result.Bounced > 0 && !r.Plan.Standing {
		advise("%d came back to the DLQ, with new message IDs. Peek again to see why, before you send more.", result.Bounced)
	}
	if result.Bounced == 0 && result.LoggedFailures > 0 && r.stopReason != nil && !r.Plan.Standing {
		advise("Find out why the consumer failed before you send more. Messages that keep failing will come back to the DLQ.")
	}
	if awsx.IsLoginError(r.stopReason) {
		login := []string{"aws", "sso", "login"}
		if profile := r.Workspace.Options.Profile; profile != "" {
			login = append(login, "--profile", profile)
		}
		advise("Log in again; for SSO: `%s`.", safe.Command(login...))
	}
	result.InQueue, result.Unwatched = r.stillQueued(&result), result.Outcomes.Sent > 0 && r.unwatched()
	if result.NothingToResume = !result.Complete && !r.canGoOn(); !result.Complete && !result.MatchedNothing && !result.NothingToResume && !r.Plan.Standing {
		advise("%s", advice.Resume(r.RunID).In(r.calls))
	}
	return &result
}
