package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// Runs lists this machine's runs and those in shared ledgers, newest first.
func Runs(ctx context.Context, ws *workspace.Workspace) ([]dlqtype.RunSummary, error) {
	records, err := Readable(ctx, ws, func(err error) { ws.Warnf("%v", err) })
	if err != nil {
		return nil, err
	}
	summaries := make([]dlqtype.RunSummary, 0, len(records))
	for _, record := range slices.Backward(records) {
		var journal *Journal
		if !record.Finished() {
			if journal, err = ReadJournal(ctx, ws, record); err != nil {
				ws.Warnf("run %s not listed: %v", record.ID, err)
				continue
			}
		}
		summaries = append(summaries, Summarize(ctx, ws, record, journal))
	}
	return summaries, ctx.Err()
}

// Summarize makes a run's row of the history. It needs the journal only for a run that has not finished.
func Summarize(ctx context.Context, ws *workspace.Workspace, record *Record, journal *Journal) dlqtype.RunSummary {
	first, last := record.Attempts[0], record.Attempts[len(record.Attempts)-1]
	summary := dlqtype.RunSummary{
		ID: record.ID, Incident: record.Incident, Source: record.Plan.Source, Who: first.Who, Host: first.Host, Elsewhere: record.Elsewhere,
		Started: first.Started, Keep: record.Plan.Keep, Actions: []dlqtype.Action{},
	}
	for _, rule := range record.Plan.Rules {
		summary.Actions = AppendDistinct(summary.Actions, rule.Action)
	}
	if slices.ContainsFunc(summary.Actions, plans.IsSend) {
		summary.Rate = cmp.Or(last.Rate, record.Plan.Rate)
	}
	if record.Finished() {
		summary.Ended = last.Ended
		setResult(&summary, record.Result)
		return summary
	}
	if summary.HeldUntil = heldUntil(ctx, ws, record); !summary.HeldUntil.IsZero() {
		summary.Status, summary.HeldBy = dlqtype.RunActive, last.String()
	} else {
		summary.Status, summary.StoppedBecause = dlqtype.RunCrashed, "the process died"
	}
	setProgress(&summary, record, journal)
	return summary
}

func setResult(s *dlqtype.RunSummary, result *dlqtype.Result) {
	s.Selected, s.Outcomes, s.Remaining, s.Bounced = result.Selected, result.Outcomes, result.Remaining, result.Bounced
	s.Canary, s.StoppedBecause, s.Archives = cmp.Or(result.Canary, dlqtype.CanaryNone), result.StoppedBecause, result.Archives
	s.NothingToResume = result.NothingToResume
	switch {
	case result.Complete:
		s.Status = dlqtype.RunComplete
	case result.Interrupted:
		s.Status = dlqtype.RunInterrupted
	default:
		s.Status = dlqtype.RunIncomplete
	}
}

func setProgress(s *dlqtype.RunSummary, record *Record, journal *Journal) {
	done := 0
	for _, timed := range journal.Dispositions {
		disposition := timed.Value()
		if results.Add(&s.Outcomes, disposition.Outcome, 1); !disposition.Remains() {
			done++
		}
	}
	s.Selected, s.Bounced, s.Archives = s.Outcomes.Total(), len(journal.Bounces), journal.archives
	s.Remaining = max(record.Expected, s.Selected) - done
	if s.Canary = dlqtype.CanaryNone; record.Plan.Canary > 0 {
		s.Canary = dlqtype.CanaryUnchecked
	}
}

// heldUntil asks the run's ledger, in which a live process writes heartbeats. It is zero if none lives.
func heldUntil(ctx context.Context, ws *workspace.Workspace, record *Record) (until time.Time) {
	queue := record.Plan.Source
	if awsx.ParseARN(queue).Service != "sqs" {
		queue = "" // Runs on archives and files write their heartbeats under the empty queue.
	}
	read := func(ledger *idempotency.Ledger) error {
		holders, err := ledger.Holders(ctx, queue)
		for _, holder := range holders {
			if holder.Run == record.ID && holder.Until.After(until) {
				until = holder.Until
			}
		}
		return err
	}
	var err error
	if record.table != nil {
		err = read(record.table.ledger)
	} else {
		err = ws.ReadLedger(ctx, record.Plan.Ledger, read)
	}
	if err != nil {
		ws.Warnf("whether run %s is still running was not checked: %v", record.ID, err)
	}
	return until
}

// AppendDistinct appends a value unless the list has it.
func AppendDistinct[T comparable](list []T, value T) []T {
	if slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}
