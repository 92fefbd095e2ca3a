package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/phrase"
)

// ReportOptions say what a Report covers. With neither Runs nor Incident it is
// the Engine's incident, or else the last run.
type ReportOptions struct {
	// Runs are run IDs. They outrank Incident.
	Runs     []string
	Incident string
	// ShowValues leaves the values in the bug drafts unmasked.
	ShowValues bool
}

// Report is the write-up of one or more runs. Its JSON form is the output of
// report. It counts each dead letter once, by how it stands after all the runs,
// so Outcomes, Causes and Actions each add up to Selected.
type Report struct {
	Incident string    `json:"incident,omitempty"`
	Sources  []string  `json:"sources"`
	Who      []string  `json:"who"`
	Started  time.Time `json:"started"`
	// Ended is the last moment that a run recorded.
	Ended time.Time `json:"ended"`

	// Complete means that no message remains, and that no run has work left that another did not do.
	Complete bool     `json:"complete"`
	Selected int      `json:"selected"`
	Outcomes Outcomes `json:"outcomes"`
	// Remaining counts those of Selected that are not done, or could not be deleted.
	Remaining int `json:"remaining"`
	// Overlap counts those that more than one run met.
	Overlap int `json:"overlap"`
	// Returned counts those that were themselves an earlier send that came back.
	Returned int `json:"returned"`
	// Bounced counts the messages that the runs sent and saw come back.
	Bounced int `json:"bounced"`

	// Runs are oldest first, each with its own counts.
	Runs []ReportRun `json:"runs"`
	// Causes and Actions are largest first.
	Causes  []ReportCause  `json:"causes"`
	Actions []ReportAction `json:"actions"`
	// Attention names each message that is in doubt, failed, was not found or could not be deleted.
	Attention   []Attention `json:"attention"`
	LeftBecause []Tally     `json:"left_because"`
	// Archives count the messages written to each place, originals and duplicates included.
	Archives []Tally    `json:"archives"`
	Bugs     []BugDraft `json:"bugs"`
	// Notes say what the counts cannot show.
	Notes []string `json:"notes"`
}

// ReportRun is a run in a Report.
type ReportRun struct {
	RunSummary
	// Resumes counts the times that it was taken up again.
	Resumes int `json:"resumes"`
	// Speed is the sends a second from the first to the last, waits included. It is zero if that took under a second.
	Speed float64 `json:"speed,omitempty"`
	// CanaryReason explains the verdict.
	CanaryReason string `json:"canary_reason,omitempty"`
}

// ReportCause is what became of the messages of one cause. Evidence and Hint
// are empty if the scan that found it is no longer saved.
type ReportCause struct {
	ID       string   `json:"id"`
	Title    string   `json:"title"`
	Evidence Evidence `json:"evidence,omitempty"`
	Guess    bool     `json:"guess,omitempty"`
	Hint     Hint     `json:"hint,omitempty"`
	Count    int      `json:"count"`
	Outcomes Outcomes `json:"outcomes"`
	// Fixed counts those that were repaired and then sent.
	Fixed int `json:"fixed,omitempty"`
}

// ReportAction is a group of messages that were treated alike.
type ReportAction struct {
	Action  Action  `json:"action"`
	Outcome Outcome `json:"outcome"`
	// To is the destination, or the archive's place.
	To    string `json:"to,omitempty"`
	Fixed bool   `json:"fixed,omitempty"`
	// Copied means that the messages were not deleted, as asked.
	Copied bool `json:"copied,omitempty"`
	Count  int  `json:"count"`
}

// Report writes up runs from the local history.
func (e *Engine) Report(ctx context.Context, options ReportOptions) (*Report, error) {
	b := &reportBuilder{
		engine: e, fates: map[idempotency.Key]timedFate{}, overlap: map[idempotency.Key]bool{},
		bounces: map[string]bool{}, archived: map[string]int{}, samples: map[string]journalLine{},
		report: &Report{Attention: []Attention{}, Bugs: []BugDraft{}, Notes: []string{}},
	}
	records, err := e.runsToReport(options, func(err error) { b.notef("A run could not be read, and may belong here: %v.", err) })
	if err != nil {
		return nil, err
	}
	unread := len(b.report.Notes) > 0
	for _, record := range records {
		if err := b.addRun(ctx, record); err != nil {
			return nil, err
		}
	}
	b.count()
	b.report.Complete = !b.noteUnfinished(records) && b.report.Remaining == 0 && !unread
	b.draftBugs(ctx, records, options.ShowValues)
	return b.report, ctx.Err()
}

func (e *Engine) runsToReport(options ReportOptions, skipped func(error)) ([]*runRecord, error) {
	incident := cmp.Or(options.Incident, e.options.Incident)
	if len(options.Runs) == 0 && incident != "" {
		return e.runsOfIncident(incident, skipped)
	}
	ids := options.Runs
	if len(ids) == 0 {
		ids = []string{""}
	} else if slices.Contains(ids, "") {
		return nil, usagef("a run's ID is empty; `undlq runs` lists them")
	}
	var records []*runRecord
	for _, id := range ids {
		record, err := e.loadRun(id)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(records, func(r *runRecord) bool { return r.ID == record.ID }) {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, byFirstStart)
	return records, nil
}

func (e *Engine) runsOfIncident(incident string, skipped func(error)) ([]*runRecord, error) {
	var unread []error
	all, err := e.readableRuns(func(err error) { unread = append(unread, err); skipped(err) })
	if err != nil {
		return nil, err
	}
	var (
		records []*runRecord
		others  []string
	)
	for _, record := range all {
		if record.Incident == incident {
			records = append(records, record)
		} else if record.Incident != "" {
			others = appendDistinct(others, record.Incident)
		}
	}
	if len(records) > 0 {
		return records, nil
	}
	next := "a run gets its label from --incident, and `undlq runs` lists them all"
	if len(others) > 0 {
		next = "the history has " + strings.Join(others, ", ")
	}
	return nil, errors.Join(fmt.Errorf("no run belongs to the incident %q; %s", incident, next), errors.Join(unread...))
}

type reportBuilder struct {
	engine *Engine
	report *Report

	fates    map[idempotency.Key]timedFate
	overlap  map[idempotency.Key]bool
	bounces  map[string]bool
	archived map[string]int
	samples  map[string]journalLine
	// unnamed are outcomes that a run counted and its journal does not name.
	unnamed []fateCount
}

type fateCount struct {
	messageFate
	count int
}

func (b *reportBuilder) notef(format string, args ...any) {
	b.report.Notes = append(b.report.Notes, fmt.Sprintf(format, args...))
}

func (b *reportBuilder) addRun(ctx context.Context, record *runRecord) error {
	journal, err := b.engine.foldJournal(ctx, record)
	if err != nil {
		return err
	}
	run := ReportRun{RunSummary: b.engine.summarizeRun(ctx, record, journal), Resumes: len(record.Attempts) - 1, Speed: journal.speed()}
	if record.finished() {
		run.CanaryReason = record.Result.CanaryReason
	}
	r := b.report
	if len(r.Runs) == 0 {
		r.Incident, r.Started = record.Incident, run.Started
	} else if r.Incident != record.Incident {
		r.Incident = ""
	}
	r.Runs, r.Sources = append(r.Runs, run), appendDistinct(r.Sources, run.Source)
	r.Ended = slices.MaxFunc([]time.Time{r.Ended, run.Started, run.Ended, journal.last}, time.Time.Compare)
	r.Bounced += max(run.Bounced-len(journal.bounces), 0)
	for _, attempt := range record.Attempts {
		r.Who = appendDistinct(r.Who, attempt.Who)
	}
	maps.Copy(b.bounces, journal.bounces)
	maps.Copy(b.samples, journal.samples)
	b.addUnnamed(run, b.mergeFates(journal))
	return nil
}

// mergeFates returns the outcomes that the journal names.
func (b *reportBuilder) mergeFates(journal *runJournal) (named Outcomes) {
	for key, timed := range journal.fates {
		fate, holder := timed.Value(), ""
		named.add(fate.outcome, 1)
		if earlier, met := b.fates[key]; met {
			b.overlap[key], holder = true, earlier.Value().archive
			timed = earlier.merge(timed)
		}
		if fate.archive != "" && fate.archive != holder {
			b.archived[fate.archive]++
		}
		b.fates[key] = timed
	}
	return named
}

// addUnnamed keeps the totals right when a journal is short, as after a power cut.
func (b *reportBuilder) addUnnamed(run ReportRun, named Outcomes) {
	if run.Selected <= named.Total() {
		return
	}
	b.notef("Run %s counted %s that its journal does not name. If another run met them too, they are counted twice.",
		run.ID, phrase.Count(run.Selected-named.Total(), "message"))
	have := outcomeColumns(named)
	for i, column := range outcomeColumns(run.Outcomes) {
		if missing := column.count - have[i].count; missing > 0 {
			fate := messageFate{run: run.ID, outcome: column.outcome, copied: run.Keep, reason: "not recorded"}
			b.unnamed = append(b.unnamed, fateCount{fate, missing})
		}
	}
}

type outcomeColumn struct {
	outcome Outcome
	count   int
}

func outcomeColumns(o Outcomes) []outcomeColumn {
	return []outcomeColumn{
		{Sent, o.Sent}, {AlreadySent, o.AlreadySent}, {Archived, o.Archived}, {Duplicate, o.Duplicate},
		{Failed, o.Failed}, {InDoubt, o.InDoubt}, {NotFound, o.NotFound}, {Left, o.Left},
	}
}

// noteUnfinished reports whether some run may have messages that no run reached.
func (b *reportBuilder) noteUnfinished(records []*runRecord) (unfinished bool) {
	for i, run := range b.report.Runs {
		unreached := run.Status == RunActive || run.Status == RunCrashed || records[i].Result.Unreached > 0 ||
			run.Status != RunComplete && run.Remaining == 0
		if !unreached || slices.ContainsFunc(records[i+1:], func(later *runRecord) bool { return later.drained(run.Source) }) {
			continue
		}
		unfinished = true
		switch run.Status {
		case RunActive:
			b.notef("Run %s is still at work, so its counts will grow.", run.ID)
		case RunCrashed:
			b.notef("Run %s died with about %s to go. Sends that it had under way are in doubt, and are not counted until it is resumed.",
				run.ID, phrase.Count(run.Remaining, "message"))
		default:
			b.notef("Run %s stopped before it had seen all that it covers (%s). About %d that it never reached are not counted.",
				run.ID, cmp.Or(run.StoppedBecause, string(run.Status)), records[i].Result.Unreached)
		}
	}
	return unfinished
}

// drained reports whether the run dealt with everything in the source.
func (r *runRecord) drained(source string) bool {
	rules := r.Plan.Rules
	return r.Plan.Source == source && r.finished() && r.Result.Complete && !r.Plan.Keep && r.Plan.Only.everything() &&
		slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Select.everything() }) &&
		!slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Action == Leave })
}
