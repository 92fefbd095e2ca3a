package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// Runs lists the local history, newest first.
func Runs(ctx context.Context, ws *workspace.Workspace) ([]dlqtype.RunSummary, error) {
	records, err := Readable(ws, func(err error) { ws.Warnf("%v", err) })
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

// Readable is runRecords for those who only look: one bad record does not hide the others.
func Readable(ws *workspace.Workspace, skipped func(error)) ([]*Record, error) {
	ids, err := runIDs(ws)
	var records []*Record
	for _, id := range ids {
		if record, err := Read(ws, id); err != nil {
			skipped(err)
		} else {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, ByFirstStart)
	return records, err
}

func ByFirstStart(a, b *Record) int { return a.Attempts[0].Started.Compare(b.Attempts[0].Started) }

func (r *Record) Finished() bool {
	return r.Result != nil && !r.Attempts[len(r.Attempts)-1].Ended.IsZero()
}

// Summarize needs the journal only for a run that has not finished.
func Summarize(ctx context.Context, ws *workspace.Workspace, record *Record, journal *Journal) dlqtype.RunSummary {
	first, last := record.Attempts[0], record.Attempts[len(record.Attempts)-1]
	summary := dlqtype.RunSummary{
		ID: record.ID, Incident: record.Incident, Source: record.Plan.Source, Who: first.Who,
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
	summary.Status = dlqtype.RunActive
	if !runIsLive(ctx, ws, record) {
		summary.Status, summary.StoppedBecause = dlqtype.RunCrashed, "its process died"
	}
	setProgress(&summary, record, journal)
	return summary
}

func setResult(s *dlqtype.RunSummary, result *dlqtype.Result) {
	s.Selected, s.Outcomes, s.Remaining, s.Bounced = result.Selected, result.Outcomes, result.Remaining, result.Bounced
	s.Canary, s.StoppedBecause, s.Archives = cmp.Or(result.Canary, dlqtype.CanaryNone), result.StoppedBecause, result.Archives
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
		fate := timed.Value()
		if results.Add(&s.Outcomes, fate.Outcome, 1); !fate.Remains() {
			done++
		}
	}
	s.Selected, s.Bounced, s.Archives = s.Outcomes.Total(), len(journal.Bounces), journal.archives
	s.Remaining = max(record.Expected, s.Selected) - done
	if s.Canary = dlqtype.CanaryNone; record.Plan.Canary > 0 {
		s.Canary = dlqtype.CanaryUnchecked
	}
}

// runIsLive asks the run's ledger, where a process that is at work keeps a pulse.
func runIsLive(ctx context.Context, ws *workspace.Workspace, record *Record) bool {
	queue := record.Plan.Source
	if awsx.ParseARN(queue).Service != "sqs" {
		queue = "" // Runs on archives and files keep their pulses together.
	}
	var live []string
	err := ws.ReadLedger(ctx, record.Plan.Ledger, func(ledger *idempotency.Ledger) (err error) {
		live, err = ledger.LiveRuns(ctx, queue)
		return err
	})
	if err != nil {
		ws.Warnf("whether run %s is still at work was not checked: %v", record.ID, err)
	}
	return slices.Contains(live, record.ID)
}

func AppendDistinct[T comparable](list []T, value T) []T {
	if slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}
