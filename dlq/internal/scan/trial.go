package scan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/statedir"
)

// keptTrials is how many of a source's trials --cause can reach.
const keptTrials = 20

func latestTrials(heads []header) []header {
	trials := slices.DeleteFunc(slices.Clone(heads), func(h header) bool { return h.Scope != scopeTrial })
	return trials[:min(len(trials), keptTrials)]
}

// Read is Peek for a trial: unsaved, and with no logs or laps unless the selection goes by them.
func Read(ctx context.Context, ws *workspace.Workspace, options dlqtype.PeekOptions) (*Snapshot, error) {
	c, err := newCollector(ws, options)
	if err != nil {
		return nil, err
	}
	c.isPeek, c.snapshot.forPlan = !plans.SelectsAll(c.deferred), true
	if stored.IsStored(options.Source) {
		return c.collect(ctx, c.readStored)
	}
	if c.queue, err = ws.Clients.Queue(ctx, options.Source); err != nil {
		return nil, err
	}
	if err := ws.GuardRead(ctx, c.queue, options.Force); err != nil {
		return nil, err
	}
	return c.collect(ctx, c.readWholeQueue)
}

// Selecting returns the numbers of the snapshot's messages that meet a selection.
func (s *Snapshot) Selecting(ctx context.Context, selection dlqtype.Selection) (numbers []int, err error) {
	selector, err := NewSelector(selection, s)
	for i := 0; err == nil && i < len(s.rows) && (selection.Limit == 0 || len(numbers) < selection.Limit); i++ {
		if len(selector.ids) > 0 && !selector.ids[s.rows[i].ID] {
			continue
		}
		letter, unreadable := s.letter(i)
		if unreadable != nil {
			return nil, unreadable
		}
		selected, failure := selector.Match(ctx, letter, int(s.rows[i].Laps))
		if err = cmp.Or(ctx.Err(), WhereFailure(s.ws, failure)); selected {
			numbers = append(numbers, i)
		}
	}
	return numbers, err
}

// TrialResult is what a handler made of one message.
type TrialResult struct {
	Passed bool
	// Code and Text are the error of a message that failed.
	Code, Text string
	// Output is what the handler printed or replied.
	Output string
}

// TrialRecorder builds the snapshot of a trial from the messages of another snapshot.
type TrialRecorder struct {
	from *Snapshot
	c    *collector
	// canSave is false if the state folder cannot be written.
	canSave bool
}

// RecordTrial starts the record of a trial of the snapshot's messages. End it with Finish or Close.
func (s *Snapshot) RecordTrial() (*TrialRecorder, error) {
	c, err := newCollector(s.ws, dlqtype.PeekOptions{Source: s.Source})
	if err != nil {
		return nil, err
	}
	n := c.snapshot
	n.Source, n.Stored, n.FIFO, n.scope, n.retention = s.Source, s.Stored, s.FIFO, scopeTrial, s.retention
	n.Scanned, n.ApproximateDepth, n.WhereErrors, n.Unreleased = s.Scanned, s.ApproximateDepth, s.WhereErrors, s.Unreleased
	// Sample stays false: a trial's causes never reach beyond the messages that it tried.
	n.Complete, n.Filling, n.StoppedBecause = s.Complete, s.Filling, s.StoppedBecause
	n.noSave = s.noSave
	r := &TrialRecorder{from: s, c: c}
	r.canSave, err = n.create(true)
	return r, err
}

// Add records the result for message i. It is safe for concurrent use.
func (r *TrialRecorder) Add(i int, result TrialResult) error {
	letter, err := r.from.letter(i)
	if err != nil {
		return err
	}
	found := []finding{r.c.examine(context.Background(), letter)}
	if err := r.c.store(found); err != nil {
		return err
	}
	f, note := &found[0], logNote{Code: result.Code, Text: result.Text}
	f.clue, f.row.Laps = evidence.OfError(evidence.Logs, result.Code, result.Text), r.from.rows[i].Laps
	if result.Passed {
		f.clue = passedClue
	}
	if result.Output != "" {
		note.Lines = []dlqtype.LogLine{{At: time.Now().UTC(), Source: "trial", Text: result.Output, Decisive: !result.Passed}}
	}
	if f.row.Logs, err = r.c.snapshot.writeNote(note); err != nil {
		return statedir.Explain(err)
	}
	r.c.add(found, nil, 1, 0)
	return nil
}

const passedReason = "the handler accepts these messages; deploy that handler before a redrive"

// passedClue is of a kind that no error has, so no error can merge with it.
var passedClue = evidence.Clue{Kind: evidence.Expression, Code: dlqtype.CodePassed, Text: "passed the trial"}

// Close discards the record.
func (r *TrialRecorder) Close() error { return r.c.snapshot.Close() }

// Finish groups the results and saves them. stopped says why some messages were not tried, if any were not.
func (r *TrialRecorder) Finish(edits *dlqtype.Edits, stopped string) (*Snapshot, error) {
	n := r.c.snapshot
	if n.TriedWith = edits; stopped != "" {
		n.Complete, n.StoppedBecause = false, stopped
	}
	slices.SortFunc(n.rows, func(a, b indexRow) int {
		first, _ := r.from.Find(a.ID)
		second, _ := r.from.Find(b.ID)
		return first - second
	})
	r.c.summarize()
	// What was learnt is kept after an interrupt too.
	err := n.describe(context.Background())
	for i := 0; i < len(n.Causes) && err == nil; i++ {
		if err = n.labelTrialCause(i); n.Causes[i].Code == dlqtype.CodePassed {
			n.Causes[i].Title += r.formerError(n.Causes[i].MessageIDs)
		}
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	if r.canSave {
		if err := n.save(); err != nil {
			n.ws.Warnf("%s (%v)", notSaved, err)
		}
		pruneSnapshots(n.ws, time.Now())
	}
	return n, nil
}

// formerError names the error that all these messages died of, if one is known, so that a run's report still has it.
func (r *TrialRecorder) formerError(ids []string) string {
	causeOf := func(id string) int32 {
		i, _ := r.from.Find(id)
		return r.from.rows[i].Cause
	}
	first := causeOf(ids[0])
	former := r.from.Causes[first]
	isError := slices.Contains([]dlqtype.Evidence{dlqtype.EvidenceAttribute, dlqtype.EvidenceRecord, dlqtype.EvidenceLogs, dlqtype.EvidenceTrial}, former.Evidence)
	if !isError || former.Code == dlqtype.CodePassed || slices.ContainsFunc(ids, func(id string) bool { return causeOf(id) != first }) {
		return ""
	}
	return " (was " + former.Title + ")"
}

// labelTrialCause ends the cause's ID with a hash of its messages. So a command that one trial
// printed selects the same messages after another trial, and a scan's own IDs keep their meaning.
func (s *Snapshot) labelTrialCause(i int) error {
	cause := &s.Causes[i]
	sample, _ := s.Find(cause.Sample.ID)
	note, err := s.logNote(sample)
	if !strings.Contains(note.Text, note.Code) {
		note.Text = strings.TrimSuffix(note.Code+": "+note.Text, ": ")
	}
	if cause.Evidence == dlqtype.EvidenceExpression {
		cause.ID, cause.Hint, cause.HintReason = dlqtype.CodePassed, dlqtype.HintTransient, passedReason
	} else if cause.Code == dlqtype.CodePassed {
		cause.Code = "" // A handler chooses its error codes, and this one must mean only success.
	}
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(cause.MessageIDs)), "\n")))
	cause.ID, cause.Evidence, cause.Sample.Error = fmt.Sprintf("%s-%x", cause.ID, sum[:2]), dlqtype.EvidenceTrial, startOf(note.Text, sampleBytes)
	// With no rule, a message that was not tried can never be placed in this cause.
	s.rules[i] = evidence.Rule{}
	return err
}
