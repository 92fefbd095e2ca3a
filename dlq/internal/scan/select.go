package scan

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// Selector is a Selection made ready. It is safe for concurrent use.
type Selector struct {
	snapshot *Snapshot
	// causes maps the selected IDs to their indexes in the snapshot.
	causes       map[string]int32
	ids          map[string]bool
	where        []*jq.Program
	hints        []dlqtype.Hint
	errors       []*regexp.Regexp
	minLaps      int
	since, until time.Time
}

// NewSelector needs a snapshot for causes. Without one, hints and errors go by what each message itself says.
func NewSelector(selection dlqtype.Selection, snapshot *Snapshot) (*Selector, error) {
	if err := checkSelection(selection); err != nil {
		return nil, err
	}
	selection = plans.At(selection, time.Now())
	s := &Selector{
		snapshot: snapshot, hints: selection.Hints, minLaps: selection.MinLaps, since: selection.Since, until: selection.Until,
		ids: map[string]bool{}, causes: map[string]int32{},
	}
	for _, hint := range selection.Hints {
		if err := plans.CheckHint(hint); err != nil {
			return nil, err
		}
	}
	if len(selection.Errors) > 0 && snapshot != nil && snapshot.lacksText {
		return nil, usage.Errorf("--error cannot be matched, as scan %s saved no error text; select by --cause or by --error, not by both", snapshot.ID)
	}
	for _, text := range selection.Errors {
		pattern, err := plans.CompileError(text)
		if err != nil {
			return nil, usage.Errorf("--error: %v", err)
		}
		s.errors = append(s.errors, pattern)
	}
	for _, text := range selection.Where {
		program, err := jq.CompileCondition(text)
		if err != nil {
			return nil, usage.Errorf("--where: %v", err)
		}
		s.where = append(s.where, program)
	}
	for _, id := range selection.IDs {
		s.ids[id] = true
	}
	for _, id := range selection.Causes {
		if snapshot == nil {
			return nil, fmt.Errorf("%w to find cause %q in: run `undlq peek` first", errNoSnapshot, id)
		}
		i := snapshot.causeIndex(id)
		if i < 0 && !snapshot.forPlan {
			return nil, snapshot.unknownCause(id)
		}
		s.causes[id] = int32(i)
	}
	return s, nil
}

func checkSelection(s dlqtype.Selection) error {
	blank := func(value string) bool { return strings.TrimSpace(value) == "" }
	const empty = "%s is empty; leave it out to select everything"
	switch {
	case slices.ContainsFunc(s.Causes, blank):
		return usage.Errorf(empty, "--cause")
	case slices.ContainsFunc(s.Where, blank):
		return usage.Errorf(empty, "--where")
	case slices.ContainsFunc(s.IDs, blank):
		return usage.Errorf(empty, "--id")
	case slices.ContainsFunc(s.Errors, blank):
		return usage.Errorf(empty, "--error")
	case s.MinLaps < 0 || s.SinceAgo < 0 || s.UntilAgo < 0:
		return usage.Errorf("laps and ages cannot be negative")
	case s.Limit < 0:
		return usage.Errorf("--limit %d is negative", s.Limit)
	case !s.Until.IsZero() && s.Since.After(s.Until):
		return usage.Errorf("--since %s is after --until %s", s.Since.Format(time.RFC3339), s.Until.Format(time.RFC3339))
	}
	return nil
}

func (s *Snapshot) unknownCause(id string) error {
	shown, tail := Fold(s.Causes, shortList)
	var known []string
	for _, cause := range shown {
		known = append(known, fmt.Sprintf("%s (%s)", cause.ID, startOf(cause.Title, 40)))
	}
	if len(tail.Causes) > 0 {
		known = append(known, tail.String())
	}
	if len(known) == 0 {
		known = []string{"none"}
	}
	return fmt.Errorf("unknown cause %q: the scan of %s found %s; %s scans again",
		id, s.Taken.Format(time.RFC3339), strings.Join(known, ", "), peekCommand(s.Source))
}

// Match takes the message's laps, and ignores Limit. It returns an expression's error only if no other expression selects the message.
func (s *Selector) Match(ctx context.Context, letter *origin.Letter, laps int) (bool, error) {
	if len(s.ids) > 0 && !s.ids[letter.Message.ID] || laps < s.minLaps || !s.inTime(letter.Message) || !s.inCause(letter) {
		return false, nil
	}
	if matches, err := s.inEvidence(ctx, letter); !matches {
		return false, err
	}
	var failure error
	for _, program := range s.where {
		matches, err := program.Match(ctx, letter)
		if err != nil {
			failure = err
		} else if matches {
			return true, nil
		}
	}
	return len(s.where) == 0, failure
}

// WhereFailure returns an error of match only if it ends the command. Others concern one message.
func WhereFailure(ws *workspace.Workspace, err error) error {
	if errors.Is(err, jq.ErrGivenUp) || errors.Is(err, errUnreadable) {
		return err
	}
	if limit, ok := errors.AsType[jq.LimitError](err); ok {
		ws.Warnf("--where skips a message: %v", limit)
	}
	return nil
}

func (s *Selector) inTime(m *dlqtype.Message) bool {
	if s.since.IsZero() && s.until.IsZero() {
		return true
	}
	sent := m.SentAt()
	return !sent.IsZero() && !sent.Before(s.since) && (s.until.IsZero() || !sent.After(s.until))
}

// inCause goes by the scan's causes. It classifies a message that the scan lacks only if the scan was incomplete.
func (s *Selector) inCause(letter *origin.Letter) bool {
	if len(s.causes) == 0 {
		return true
	}
	if _, shown := s.snapshot.Find(letter.Message.ID); !shown && s.snapshot.Complete {
		return false
	}
	id, _ := s.snapshot.CauseOf(letter)
	_, selected := s.causes[id]
	return selected
}
