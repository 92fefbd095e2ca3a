package plans

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/usage"
)

// Hints lists the values that a selection's hints can take.
var Hints = []dlqtype.Hint{dlqtype.HintTransient, dlqtype.HintPoison, dlqtype.HintUnknown}

// SelectsAll reports whether a selection is empty, and so picks every message.
func SelectsAll(s dlqtype.Selection) bool { return len(s.IDs)+s.Limit == 0 && !ReadsMessages(s) }

// ReadsMessages reports whether a selection goes by more than IDs and a limit, so that only reading tells what it picks.
func ReadsMessages(s dlqtype.Selection) bool {
	return len(s.Causes)+len(s.Where)+s.MinLaps != 0 || ByEvidence(s) || HasAge(s) || !s.Since.IsZero() || !s.Until.IsZero()
}

// ByEvidence reports whether a selection goes by why messages failed, which may take the logs to tell.
func ByEvidence(s dlqtype.Selection) bool { return len(s.Hints)+len(s.Errors) > 0 }

// HasAge reports whether a selection has a bound that moves with the clock.
func HasAge(s dlqtype.Selection) bool { return s.SinceAgo != 0 || s.UntilAgo != 0 }

// AnySelection reports whether a condition holds for the plan's Only, or for the selection of some rule.
func AnySelection(p *dlqtype.Plan, holds func(dlqtype.Selection) bool) bool {
	return holds(p.Only) || AnyRule(p, func(r dlqtype.Rule) bool { return holds(r.Select) })
}

// At returns a selection with its ages turned into times.
func At(s dlqtype.Selection, now time.Time) dlqtype.Selection {
	if since := now.Add(-s.SinceAgo).UTC(); s.SinceAgo != 0 && since.After(s.Since) {
		s.Since = since
	}
	if until := now.Add(-s.UntilAgo).UTC(); s.UntilAgo != 0 && (s.Until.IsZero() || until.Before(s.Until)) {
		s.Until = until
	}
	s.SinceAgo, s.UntilAgo = 0, 0
	return s
}

// FixTimes applies At to all of a plan's selections, so that the run and any resume cover what was shown.
func FixTimes(p *dlqtype.Plan, now time.Time) {
	p.Only, p.Rules = At(p.Only, now), slices.Clone(p.Rules)
	for i := range p.Rules {
		p.Rules[i].Select = At(p.Rules[i].Select, now)
	}
}

// CompileError compiles a pattern of Selection.Errors. It refuses one that any error would match by mistake, as in "timeout|".
func CompileError(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	switch {
	case err != nil:
		return nil, errors.New(strings.TrimPrefix(err.Error(), "error parsing regexp: ") + `; put \ before punctuation that stands for itself`)
	case compiled.MatchString("") && pattern != ".*":
		return nil, errors.New(strconv.Quote(pattern) + " matches empty text too; for any error write .")
	}
	return compiled, nil
}

// CheckHint accepts one of Hints.
func CheckHint(hint dlqtype.Hint) error {
	if !slices.Contains(Hints, hint) {
		return usage.Errorf("hint %q is not one of transient, poison and unknown", hint)
	}
	return nil
}
