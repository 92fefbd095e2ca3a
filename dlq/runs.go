package dlq

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// RunStatus is how a run stands.
type RunStatus string

// The statuses.
const (
	// RunActive is a run whose process is still at work.
	RunActive RunStatus = "running"
	// RunComplete is a run that did all that it covers.
	RunComplete RunStatus = "complete"
	// RunIncomplete is a run that ended with messages remaining.
	RunIncomplete RunStatus = "incomplete"
	// RunInterrupted is a run that its caller stopped, cleanly.
	RunInterrupted RunStatus = "interrupted"
	// RunCrashed is a run whose process died. Its counts are those that it had recorded by then.
	RunCrashed RunStatus = "crashed"
)

// RunSummary is one run of the history, with all its resumes.
type RunSummary struct {
	ID       string `json:"run"`
	Incident string `json:"incident,omitempty"`
	// Source is a queue's ARN, or the full name of an archive or a file.
	Source  string    `json:"source"`
	Who     string    `json:"who"`
	Started time.Time `json:"started"`
	// Ended is zero for a run that is active or crashed.
	Ended  time.Time `json:"ended,omitzero"`
	Status RunStatus `json:"status"`
	// Actions are those that the plan uses, each once.
	Actions []Action `json:"actions"`
	// Keep means that the run copied, and deleted nothing.
	Keep bool `json:"keep,omitempty"`
	// Rate is the limit that was asked for. It is zero if the run sends nothing.
	Rate Rate `json:"rate,omitempty"`

	// Selected is the sum of Outcomes.
	Selected       int      `json:"selected"`
	Outcomes       Outcomes `json:"outcomes"`
	Remaining      int      `json:"remaining"`
	Bounced        int      `json:"bounced"`
	Canary         Verdict  `json:"canary"`
	StoppedBecause string   `json:"stopped_because,omitempty"`
	Archives       []string `json:"archives,omitempty"`
}

// Resumable reports whether the run has ended with work left.
func (r RunSummary) Resumable() bool { return r.Status != RunActive && r.Status != RunComplete }

// Runs lists the local history, newest first. A run that cannot be read is left out, with a warning.
func (e *Engine) Runs(ctx context.Context) ([]RunSummary, error) {
	records, err := e.readableRuns(func(err error) { e.warnf("%v", err) })
	if err != nil {
		return nil, err
	}
	summaries := make([]RunSummary, 0, len(records))
	for _, record := range slices.Backward(records) {
		var journal *runJournal
		if !record.finished() {
			if journal, err = e.foldJournal(ctx, record); err != nil {
				e.warnf("run %s not listed: %v", record.ID, err)
				continue
			}
		}
		summaries = append(summaries, e.summarizeRun(ctx, record, journal))
	}
	return summaries, ctx.Err()
}

// readableRuns is runRecords for those who only look: one bad record does not hide the others.
func (e *Engine) readableRuns(skipped func(error)) ([]*runRecord, error) {
	ids, err := e.runIDs()
	var records []*runRecord
	for _, id := range ids {
		if record, err := e.readRun(id); err != nil {
			skipped(err)
		} else {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, byFirstStart)
	return records, err
}

func byFirstStart(a, b *runRecord) int { return a.Attempts[0].Started.Compare(b.Attempts[0].Started) }

func (r *runRecord) finished() bool {
	return r.Result != nil && !r.Attempts[len(r.Attempts)-1].Ended.IsZero()
}

// summarizeRun needs the journal only for a run that has not finished.
func (e *Engine) summarizeRun(ctx context.Context, record *runRecord, journal *runJournal) RunSummary {
	first, last := record.Attempts[0], record.Attempts[len(record.Attempts)-1]
	summary := RunSummary{
		ID: record.ID, Incident: record.Incident, Source: record.Plan.Source, Who: first.Who,
		Started: first.Started, Keep: record.Plan.Keep, Actions: []Action{},
	}
	for _, rule := range record.Plan.Rules {
		summary.Actions = appendDistinct(summary.Actions, rule.Action)
	}
	if slices.ContainsFunc(summary.Actions, Action.sends) {
		summary.Rate = cmp.Or(last.Rate, record.Plan.Rate)
	}
	if record.finished() {
		summary.Ended = last.Ended
		summary.setResult(record.Result)
		return summary
	}
	summary.Status = RunActive
	if !e.runIsLive(ctx, record) {
		summary.Status, summary.StoppedBecause = RunCrashed, "its process died"
	}
	summary.setProgress(record, journal)
	return summary
}

func (s *RunSummary) setResult(result *Result) {
	s.Selected, s.Outcomes, s.Remaining, s.Bounced = result.Selected, result.Outcomes, result.Remaining, result.Bounced
	s.Canary, s.StoppedBecause, s.Archives = cmp.Or(result.Canary, CanaryNone), result.StoppedBecause, result.Archives
	switch {
	case result.Complete:
		s.Status = RunComplete
	case result.Interrupted:
		s.Status = RunInterrupted
	default:
		s.Status = RunIncomplete
	}
}

func (s *RunSummary) setProgress(record *runRecord, journal *runJournal) {
	done := 0
	for _, timed := range journal.fates {
		fate := timed.Value()
		if s.Outcomes.add(fate.outcome, 1); !fate.remains() {
			done++
		}
	}
	s.Selected, s.Bounced, s.Archives = s.Outcomes.Total(), len(journal.bounces), journal.archives
	s.Remaining = max(record.Expected, s.Selected) - done
	if s.Canary = CanaryNone; record.Plan.Canary > 0 {
		s.Canary = CanaryUnchecked
	}
}

// runIsLive asks the run's ledger, where a process that is at work keeps a pulse.
func (e *Engine) runIsLive(ctx context.Context, record *runRecord) bool {
	queue := record.Plan.Source
	if awsx.ParseARN(queue).Service != "sqs" {
		queue = "" // Runs on archives and files keep their pulses together.
	}
	var live []string
	err := e.readLedger(ctx, record.Plan.Ledger, func(ledger *idempotency.Ledger) (err error) {
		live, err = ledger.LiveRuns(ctx, queue)
		return err
	})
	if err != nil {
		e.warnf("whether run %s is still at work was not checked: %v", record.ID, err)
	}
	return slices.Contains(live, record.ID)
}

func appendDistinct[T comparable](list []T, value T) []T {
	if slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}
