package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

func (r *Run) newCloser() *stage {
	return &stage{run: r, maxItems: lease.BatchSize, maxBytes: math.MaxInt, workers: 128, linger: 10 * time.Millisecond, work: r.closeItems}
}

func (j *job) lineFor(it *item) journalLine {
	m := it.message()
	line := journalLine{
		ID: m.ID, At: time.Now().UTC(), Outcome: it.outcome, Rule: it.rule, Cause: it.cause, CauseTitle: it.causeTitle,
		To: it.to, NewID: it.newID, Fixed: it.fixed, Segment: it.segment, Reason: it.reason, Laps: it.entry.Laps,
		Resent: it.resent && it.outcome == Sent,
	}
	if m.Meta.Queue != j.plan.Source {
		line.Queue = m.Meta.Queue
	}
	return line
}

// closeItems journals a batch, deletes what is done, and counts it. It is the only place that deletes.
func (r *Run) closeItems(batch []*item) (then func()) {
	var (
		lines []journalLine
		ids   []string
	)
	r.settleUnrecorded(batch)
	for _, it := range batch {
		if !it.repeat {
			lines = append(lines, r.lineFor(it))
		}
		if it.outcome.done() && r.deletes() {
			ids = append(ids, it.message().ID)
		}
	}
	// What is done is safe elsewhere, so it is deleted even if the history cannot be written.
	stateErr := cmp.Or(r.journal.write(lines), r.recordDuplicates(context.WithoutCancel(r.calls), batch))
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
		amended []journalLine
		fatal   error
		lapsed  []*item
	)
	for _, it := range batch {
		if !it.outcome.done() || !r.deletes() {
			continue
		}
		err := failures[it.message().ID]
		if errors.Is(err, lease.ErrLapsed) {
			lapsed = append(lapsed, it)
			continue
		} else if err == nil {
			deleted = append(deleted, it.entry)
		} else if awsx.FateOf(err) == awsx.Barred {
			fatal = err
		}
		line, lingered := r.lingered(it.message().ID)
		if it.again || (err == nil && !lingered) {
			continue
		}
		if !lingered {
			line = r.lineFor(it)
		}
		if err != nil {
			line.Undeleted, line.Reason = true, "it could not be deleted: "+err.Error()
		}
		amended = append(amended, line)
	}
	stateErr = cmp.Or(stateErr, r.ledger.Deleted(context.WithoutCancel(r.calls), deleted))
	if len(amended) > 0 {
		stateErr = cmp.Or(stateErr, r.journal.write(amended))
	}
	return func() {
		for _, line := range lines {
			r.tally.add(line)
		}
		for _, line := range amended {
			if line.Undeleted {
				r.tally.linger(line)
			}
		}
		for _, it := range batch {
			id := it.message().ID
			if it.outcome.done() && failures[id] == nil {
				delete(r.lapse.undeleted, id)
			}
			if !it.again && slices.Contains(late, id) {
				r.lapse.lateDeletes = append(r.lapse.lateDeletes, id)
			}
			r.retire(it)
		}
		for _, it := range lapsed {
			if r.lapse.ids = append(r.lapse.ids, it.message().ID); !it.again {
				r.lapse.undeleted[it.message().ID] = r.lineFor(it)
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
func (r *Run) settleUnrecorded(batch []*item) {
	for _, it := range batch {
		if !it.unrecorded {
			continue
		}
		if r.deletes() {
			if failures, late := r.holder.Delete([]string{it.message().ID}); len(failures)+len(late) == 0 {
				continue
			}
		}
		it.end(InDoubt, "the destination accepted it, but the ledger could not record that; do not resend it")
	}
}

// explainAbsence returns a line for each named message that was not met, and
// whether the ledger leaves open that it is still in the queue.
func (a *assessor) explainAbsence(ctx context.Context, ids []string, why string) (lines []journalLine, mayLinger []bool, _ error) {
	slices.Sort(ids)
	for batch := range slices.Chunk(ids, lookupBatch) {
		entries, err := a.ledger.Lookup(ctx, a.queriesFor(batch))
		if err != nil {
			return nil, nil, err
		}
		for i, entry := range entries {
			line := journalLine{ID: batch[i], At: time.Now().UTC(), Rule: a.named[batch[i]].Rule}
			line.Outcome, line.Reason = a.absent(entry, line.Rule, why)
			line.Cause, line.CauseTitle = a.causeByID(line.ID)
			lines, mayLinger = append(lines, line), append(mayLinger, !entry.Deleted())
		}
	}
	return lines, mayLinger, nil
}

func (j *job) causeByID(id string) (cause, title string) {
	if j.snapshot == nil {
		return "", ""
	}
	i, ok := j.snapshot.Find(id)
	if !ok {
		return "", ""
	}
	found := j.snapshot.Causes[j.snapshot.Entry(i).Cause]
	return found.ID, found.Title
}

// account gives an outcome to every named message that the run did not meet. Nothing else is running by now.
func (r *Run) account() {
	ctx, in := context.WithoutCancel(r.calls), &r.intake
	sawAll := in.exhausted && in.reach.Unreached == 0
	var ids []string
	for id, covered := range in.awaited {
		if r.owed(covered) {
			ids = append(ids, id)
		}
	}
	why := notInQueue
	if r.set != nil {
		why = notInStored
	} else if in.reach.Why != "" {
		why = "it was not reached: " + in.reach.Why
	}
	lines, mayLinger, err := r.explainAbsence(ctx, ids, why)
	if err != nil {
		r.fail(err)
		lines, mayLinger = nil, slices.Repeat([]bool{true}, len(ids))
		for _, id := range ids {
			lines = append(lines, journalLine{ID: id, At: time.Now().UTC(), Rule: in.awaited[id].Rule, Outcome: Left, Reason: stoppedReason})
		}
	}
	r.locked(func() {
		for i, line := range lines {
			earlier, before := r.lingered(line.ID)
			switch {
			case before:
				line = earlier
			case line.Outcome == NotFound && !in.exhausted:
				line.Outcome, line.Reason = Left, stoppedReason
			}
			if line.Outcome.done() && mayLinger[i] && !sawAll && r.deletes() {
				line.Undeleted, line.Reason = true, "it was not met, so it may still be in the queue"
				r.tally.linger(line)
			}
			if lines[i] = line; !before {
				r.tally.add(line)
			}
		}
		lines = append(lines, r.accountForLapses(sawAll)...)
	})
	err = r.journal.write(lines)
	if sawAll && r.queue != nil {
		err = cmp.Or(err, r.ledger.Reconcile(ctx, r.queue.ARN, r.began, r.holder.Holds))
	}
	if err != nil {
		r.fail(err)
	}
}

// unreached is about how many messages that the rules might select were never met.
func (r *Run) unreached() int {
	in := &r.intake
	switch {
	case r.bounded():
		return 0
	case in.exhausted:
		return max(0, in.reach.Unreached-len(in.awaited)-len(r.lapse.undeleted))
	case r.queue == nil || r.resumed != nil || r.plan.selective():
		return max(0, r.record.Expected-r.tally.outcomes.Total())
	default:
		return max(0, r.queue.Depth()-in.met-len(in.awaited))
	}
}

func (r *Run) finish() {
	var dedupeErr error
	r.mu.Lock()
	complete := r.dedupe != nil && r.halt == nil && r.tally.result(r.job, r.unreached()).Complete
	r.mu.Unlock()
	if complete {
		dedupeErr = r.finishDedupe(context.WithoutCancel(r.calls))
	}
	stateErr := errors.Join(dedupeErr, r.owner.Leave(context.WithoutCancel(r.calls)), r.ledger.Close(), r.journal.close())
	r.mu.Lock()
	result := r.conclude()
	attempt := &r.record.Attempts[len(r.record.Attempts)-1]
	attempt.Ended, attempt.Rate, attempt.StoppedBecause = time.Now().UTC(), r.rate, result.StoppedBecause
	r.record.Result, r.result = result, result
	if _, seen := errors.AsType[*verdictError](r.halt); r.halt != nil && !seen && !result.Interrupted && !r.touched {
		r.err = r.halt
	}
	r.mu.Unlock()
	if err := cmp.Or(r.engine.saveRun(r.record), stateErr); err != nil {
		r.engine.warnf("the end of run %s was not recorded: %v", r.run, err)
	}
}

func (r *Run) conclude() *Result {
	result := r.tally.result(r.job, r.unreached())
	result.Run, result.Bounced = r.run, len(r.watch.bounces)
	result.Canary, result.CanaryReason = cmp.Or(r.canary.verdict, CanaryNone), r.canary.reason
	result.Interrupted = errors.Is(r.halt, errInterrupted)
	reach := r.intake.reach
	if result.Filling = reach.Filling; reach.Filling {
		result.Advice = append(result.Advice, r.queue.Name+" is still filling. Messages that arrived after it was read stay there.")
	}
	switch {
	case r.halt != nil:
		result.StoppedBecause = r.halt.Error()
		// A run that was cut short cannot know that it met everything.
		sawEnd := r.intake.exhausted || r.bounded()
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
	if reach.Sample && !result.Complete && (r.plan.selective() || r.plan.Keep) {
		result.Advice = append(result.Advice, throughArchive(r.plan.Source))
	}
	if result.Bounced > 0 {
		result.Advice = append(result.Advice, fmt.Sprintf("%d came back, under new message IDs. Peek again to see why, before you send more.", result.Bounced))
	}
	if awsx.IsLoginError(r.halt) {
		login := []string{"aws", "sso", "login"}
		if profile := r.engine.options.Profile; profile != "" {
			login = append(login, "--profile", profile)
		}
		result.Advice = append(result.Advice, fmt.Sprintf("Log in again; for SSO: `%s`.", safe.Command(login...)))
		result.StoppedBecause += fmt.Sprintf(", then `undlq resume %s`", r.run)
		r.halt = fmt.Errorf("%w, then `undlq resume %s`", r.halt, r.run)
	}
	if !result.Complete && !result.MatchedNothing {
		result.Advice = append(result.Advice, fmt.Sprintf("Go on with: `undlq resume %s`", r.run))
	}
	return &result
}
