package scan

import (
	"context"
	"errors"
	"hash/maphash"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/logs"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
)

// PlanSource is what ForPlan reads: a Set, or else a Queue.
type PlanSource struct {
	Queue    *awsx.Queue
	Set      *stored.Set
	Standing bool
	// Patience is as for Survey.
	Patience time.Duration
}

// ForPlan is the scan that a plan makes for itself, to learn its messages' hints and errors.
// It is not saved, and so never replaces what a person has looked at.
func ForPlan(ctx context.Context, ws *workspace.Workspace, source PlanSource, options dlqtype.PeekOptions) (*Snapshot, error) {
	c, err := newCollector(ws, options)
	if err == nil {
		err = checkLogSources(options.Logs)
	}
	if err != nil {
		return nil, err
	}
	pruneSnapshots(ws, time.Now()) // A scan that was killed leaves its folder.
	c.isPeek, c.snapshot.forPlan, c.queue, c.patience = true, true, source.Queue, source.Patience
	// A standing plan does the same on every machine, and its own rules say how many laps are too many.
	c.recallsErrors, c.laps.off = !source.Standing, source.Standing
	return c.collect(ctx, func(ctx context.Context) error {
		if source.Set != nil {
			return c.readSet(ctx, source.Set)
		}
		return c.readWholeQueue(ctx)
	})
}

// readWholeQueue is readQueue for a scan that is of no use if an error cut it short.
func (c *collector) readWholeQueue(ctx context.Context) error {
	if err := c.readQueue(ctx); err != nil || !c.snapshot.Failed {
		return err
	}
	return errors.New(c.snapshot.StoppedBecause)
}

// On returns a selector that takes its hints and errors from another snapshot.
func (s *Selector) On(snapshot *Snapshot) *Selector {
	moved := *s
	moved.snapshot = snapshot
	return &moved
}

// inEvidence goes by the scan, as inCause does.
func (s *Selector) inEvidence(ctx context.Context, letter *origin.Letter) (bool, error) {
	if len(s.hints)+len(s.errors) == 0 {
		return true, nil
	}
	snapshot, clue := s.snapshot, evidence.Of(ctx, letter, nil)
	note := snapshot.loggedOf(letter).note
	if snapshot != nil {
		i, shown := snapshot.Find(letter.Message.ID)
		if !shown && snapshot.Complete {
			return false, nil
		}
		if shown && len(s.errors) > 0 {
			var err error
			if note, err = snapshot.logNote(i); err != nil {
				return false, err
			}
		}
	}
	cause := snapshot.causeFor(letter, clue)
	if len(s.hints) > 0 && !slices.Contains(s.hints, cause.Hint) {
		return false, nil
	}
	if !note.outranks(clue) {
		note = logNote{}
		if letter.Failure != nil {
			note.Code, note.Text = letter.Failure.Code, letter.Failure.Text
		}
	}
	// The names in a stack trace's frames say nothing of the error.
	note.Text = logs.Headline(note.Text)
	texts := []string{note.unmasked()}
	if cause.Evidence != dlqtype.EvidenceShape && cause.Evidence != dlqtype.EvidenceExpression {
		texts = append(texts, cause.Title)
	}
	return len(s.errors) == 0 || slices.ContainsFunc(s.errors, func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return text != "" && pattern.MatchString(text) })
	}), nil
}

// causeFor returns a letter's cause in the snapshot, which may be nil, or else the cause that the letter would form alone.
func (s *Snapshot) causeFor(letter *origin.Letter, clue evidence.Clue) *dlqtype.Cause {
	id, title := s.CauseOf(letter)
	if s != nil {
		if i := s.causeIndex(id); i >= 0 {
			return &s.Causes[i]
		}
	}
	alone := Snapshot{Snapshot: dlqtype.Snapshot{Causes: []dlqtype.Cause{{ID: id, Code: clue.Code, Title: title, Evidence: evidenceNames[clue.Kind], Count: 1}}}}
	alone.setHint(0, false, nil)
	return &alone.Causes[0]
}

// deferSelection takes out of the scan's selection what can be judged only once the logs and the ledger are read.
func (c *collector) deferSelection() {
	all := &c.options.Select
	if !plans.ByEvidence(*all) && all.MinLaps == 0 {
		return
	}
	c.deferred = dlqtype.Selection{Hints: all.Hints, Errors: all.Errors, MinLaps: all.MinLaps, Limit: all.Limit}
	c.recallsErrors = plans.ByEvidence(*all)
	all.Hints, all.Errors, all.MinLaps, all.Limit = nil, nil, 0, 0
}

// recallErrors gives messages the errors that earlier scans found in logs that this scan did not read, such as a file.
// It asks the last scan and, as that may have had a selection, the last whole one.
func (c *collector) recallErrors() error {
	if !c.recallsErrors {
		return nil
	}
	for i, head := range currentHeaders(readHeaders(sourceDir(c.ws, c.snapshot.Source))) {
		if head.Scope == scopeTrial || (i > 0 && head.Scope != scopeWhole) {
			continue
		}
		// A scan that cannot be read has nothing to add.
		if last, err := loadSnapshot(c.ws, head); err == nil {
			if err := errors.Join(c.recallFrom(last), last.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) recallFrom(last *Snapshot) error {
	s := c.snapshot
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range s.rows {
		row := &s.rows[i]
		at, known := last.Find(row.ID)
		if !known || c.clues[row.Cause].Kind == evidence.Logs {
			continue
		}
		if note, err := last.logNote(at); err == nil && note.outranks(c.clues[row.Cause]) {
			row.Cause, row.Joined = c.intern(note.clue()), c.label(note.JoinedOn)
			if row.Logs, err = s.writeNote(note); err != nil {
				return statedir.Explain(err)
			}
		}
	}
	return nil
}

// applyDeferred drops the messages that the deferred selection leaves out. The rest keep their causes and hints.
func (c *collector) applyDeferred(ctx context.Context) error {
	if plans.SelectsAll(c.deferred) {
		return nil
	}
	if c.deferred.MinLaps > 0 && c.laps.failed.Load() {
		return errors.New("--min-laps needs the ledger, which could not be read")
	}
	s := c.snapshot
	selector, err := NewSelector(c.deferred, s)
	if err != nil {
		return err
	}
	var rows []indexRow
	c.kept = nil
	for i, row := range s.rows {
		letter, err := s.letter(i)
		if err != nil {
			return err
		}
		selected, err := selector.Match(ctx, letter, int(row.Laps))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if !selected {
			continue
		}
		if len(rows) == c.deferred.Limit && c.deferred.Limit > 0 {
			s.Complete, s.StoppedBecause = false, "the limit was reached"
			break
		}
		row.Payload = maphash.String(c.seed, letter.Payload)
		rows, c.kept = append(rows, row), append(c.kept, row.Cause)
	}
	whole := &Snapshot{Snapshot: dlqtype.Snapshot{Causes: s.Causes, GroupBy: s.GroupBy}, rules: s.rules, groupBy: s.groupBy}
	advice := s.Advice
	s.rows, s.rules, s.Duplicates, s.Groups, s.Advice = rows, nil, 0, nil, nil
	s.findOnce, s.causesOnce = sync.Once{}, sync.Once{}
	c.earlier = whole
	c.keepCauses()
	s.count()
	if err := s.describe(ctx); err != nil {
		return err
	}
	for i := range s.Causes {
		cause := &s.Causes[i]
		was := whole.Causes[whole.causeIndex(cause.ID)]
		cause.Hint, cause.HintReason, cause.Guess = was.Hint, was.HintReason, was.Guess
	}
	if len(rows) == 0 && plans.ByEvidence(c.deferred) {
		s.Advice = advice // It says if some messages have no known error, which may be why none matched.
	}
	return nil
}
