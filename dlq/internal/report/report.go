// Package report writes up runs, and finds what became of a message.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/phrase"
)

// Build writes up runs from the history.
func Build(ctx context.Context, ws *workspace.Workspace, options dlqtype.ReportOptions) (*dlqtype.Report, error) {
	b := &builder{
		ws: ws, dispositions: map[idempotency.Key]history.TimedDisposition{}, overlap: map[idempotency.Key]bool{},
		bounces: map[string]bool{}, archived: map[string]int{}, samples: map[string]history.Line{},
		report: &dlqtype.Report{Attention: []dlqtype.Attention{}, Bugs: []dlqtype.BugDraft{}, Notes: []string{}},
	}
	records, err := runsToReport(ctx, ws, options, func(err error) { b.notef("A run could not be read, and may belong here: %v.", err) })
	if err != nil {
		return nil, err
	}
	unread := len(b.report.Notes) > 0
	for _, record := range records {
		if err := b.addRun(ctx, record); err != nil {
			return nil, err
		}
	}
	if err := b.followSends(ctx, records); err != nil {
		return nil, err
	}
	b.count()
	b.report.Covers = history.Covers(records)
	b.report.Complete = !b.noteUnfinished(records) && b.report.Remaining == 0 && !unread
	b.draftBugs(ctx, records, options.ShowValues)
	return b.report, ctx.Err()
}

func runsToReport(ctx context.Context, ws *workspace.Workspace, options dlqtype.ReportOptions, skipped func(error)) ([]*history.Record, error) {
	incident := cmp.Or(options.Incident, ws.Options.Incident)
	if len(options.Runs) == 0 && incident != "" {
		return runsOfIncident(ctx, ws, incident, skipped)
	}
	ids := options.Runs
	if len(ids) == 0 {
		ids = []string{""}
	} else if slices.Contains(ids, "") {
		return nil, usage.Errorf("a run's ID is empty; `undlq runs` lists them")
	}
	var records []*history.Record
	for _, id := range ids {
		record, err := history.Load(ctx, ws, id)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(records, func(r *history.Record) bool { return r.ID == record.ID }) {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, history.ByFirstStart)
	return records, nil
}

func runsOfIncident(ctx context.Context, ws *workspace.Workspace, incident string, skipped func(error)) ([]*history.Record, error) {
	var unread []error
	all, err := history.Readable(ctx, ws, func(err error) { unread = append(unread, err); skipped(err) })
	if err != nil {
		return nil, err
	}
	var (
		records []*history.Record
		others  []string
	)
	for _, record := range all {
		if record.Incident == incident {
			records = append(records, record)
		} else if record.Incident != "" {
			others = history.AppendDistinct(others, record.Incident)
		}
	}
	if len(records) > 0 {
		return records, nil
	}
	next := "a run gets its label from --incident, and `undlq runs` lists them all"
	if len(others) > 0 {
		next = "the history has " + strings.Join(others, ", ")
	}
	return nil, errors.Join(fmt.Errorf("no run belongs to the incident %q; %s%s", incident, next, history.Unshared(ws)), errors.Join(unread...))
}

type builder struct {
	ws     *workspace.Workspace
	report *dlqtype.Report

	dispositions map[idempotency.Key]history.TimedDisposition
	overlap      map[idempotency.Key]bool
	bounces      map[string]bool
	archived     map[string]int
	samples      map[string]history.Line
	// unjournaled are outcomes that a run's result counts and its journal lacks.
	unjournaled []dispositionCount
}

type dispositionCount struct {
	history.Disposition
	count int
}

func (b *builder) notef(format string, args ...any) {
	b.report.Notes = append(b.report.Notes, fmt.Sprintf(format, args...))
}

func (b *builder) addRun(ctx context.Context, record *history.Record) error {
	journal, err := history.ReadJournal(ctx, b.ws, record)
	if err != nil {
		return err
	}
	run := dlqtype.ReportRun{RunSummary: history.Summarize(ctx, b.ws, record, journal), Resumes: len(record.Attempts) - 1, Speed: journal.Speed()}
	if record.Finished() {
		run.CanaryReason = record.Result.CanaryReason
	}
	r := b.report
	if len(r.Runs) == 0 {
		r.Incident, r.Started = record.Incident, run.Started
	} else if r.Incident != record.Incident {
		r.Incident = ""
	}
	r.Runs, r.Sources = append(r.Runs, run), history.AppendDistinct(r.Sources, run.Source)
	r.Ended = slices.MaxFunc([]time.Time{r.Ended, run.Started, run.Ended, journal.Last}, time.Time.Compare)
	r.Bounced += max(run.Bounced-len(journal.Bounces), 0)
	for _, attempt := range record.Attempts {
		r.Who = history.AppendDistinct(r.Who, attempt.Who)
	}
	maps.Copy(b.bounces, journal.Bounces)
	maps.Copy(b.samples, journal.Samples)
	b.addUnjournaled(run, b.mergeDispositions(journal))
	return nil
}

// mergeDispositions merges a journal into the report, and returns the outcomes that the journal has lines for.
func (b *builder) mergeDispositions(journal *history.Journal) (named dlqtype.Outcomes) {
	for key, timed := range journal.Dispositions {
		disposition, holder := timed.Value(), ""
		results.Add(&named, disposition.Outcome, 1)
		if earlier, met := b.dispositions[key]; met {
			b.overlap[key], holder = true, earlier.Value().Archive
			timed = earlier.Merge(timed)
		}
		if disposition.Archive != "" && disposition.Archive != holder {
			b.archived[disposition.Archive]++
		}
		b.dispositions[key] = timed
	}
	return named
}

// addUnjournaled keeps the totals right when a journal is short, as after a power cut.
func (b *builder) addUnjournaled(run dlqtype.ReportRun, named dlqtype.Outcomes) {
	if run.Selected <= named.Total() {
		return
	}
	b.notef("Run %s counted %s that its journal does not name. If another run had them too, they are counted twice.",
		run.ID, phrase.Count(run.Selected-named.Total(), "message"))
	for _, outcome := range results.All {
		if missing := results.Count(run.Outcomes, outcome) - results.Count(named, outcome); missing > 0 {
			disposition := history.Disposition{Run: run.ID, Outcome: outcome, Copied: run.Keep, Reason: "not recorded"}
			b.unjournaled = append(b.unjournaled, dispositionCount{disposition, missing})
		}
	}
}

// noteUnfinished reports whether some run may have messages that no run reached.
func (b *builder) noteUnfinished(records []*history.Record) (unfinished bool) {
	for i, run := range b.report.Runs {
		unreached := run.Status == dlqtype.RunActive || run.Status == dlqtype.RunCrashed || records[i].Result.Unreached > 0 ||
			run.Status != dlqtype.RunComplete && run.Remaining == 0
		if !unreached || slices.ContainsFunc(records[i+1:], func(later *history.Record) bool { return finishedSource(later, run.Source) }) {
			continue
		}
		unfinished = true
		switch run.Status {
		case dlqtype.RunActive:
			b.notef("Run %s is still running, so its counts will grow.", run.ID)
		case dlqtype.RunCrashed:
			b.notef("Run %s died with about %s to go. Sends that it had under way are in doubt, and are not counted until it is resumed.",
				run.ID, phrase.Count(run.Remaining, "message"))
		default:
			b.notef("Run %s stopped before it had seen all that it covers (%s). About %d that it never reached are not counted.",
				run.ID, cmp.Or(run.StoppedBecause, string(run.Status)), records[i].Result.Unreached)
		}
	}
	return unfinished
}

// finishedSource reports whether the run dealt with everything in the source.
func finishedSource(r *history.Record, source string) bool {
	return r.Plan.Source == source && r.Finished() && r.Result.Complete && !r.Plan.Keep && !plans.IsSelective(&r.Plan)
}
