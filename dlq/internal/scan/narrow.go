package scan

import (
	"cmp"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/usage"
)

// Narrow returns the selection of the messages that both select, under the lower limit.
func Narrow(s, by dlqtype.Selection) (dlqtype.Selection, error) {
	for _, part := range []dlqtype.Selection{s, by} {
		// Each expression must be whole by itself, or it could break out of its parentheses below.
		if _, err := NewSelector(dlqtype.Selection{Where: part.Where, Hints: part.Hints, Errors: part.Errors, MinLaps: part.MinLaps, Limit: part.Limit}, nil); err != nil {
			return dlqtype.Selection{}, err
		}
	}
	both := dlqtype.Selection{
		Causes: intersect(s.Causes, by.Causes), IDs: intersect(s.IDs, by.IDs), Where: conjoin(s.Where, by.Where),
		Since: s.Since, Until: s.Until, Limit: min(cmp.Or(s.Limit, by.Limit), cmp.Or(by.Limit, s.Limit)),
		Hints: intersect(s.Hints, by.Hints), Errors: intersect(s.Errors, by.Errors), MinLaps: max(s.MinLaps, by.MinLaps),
		SinceAgo: min(cmp.Or(s.SinceAgo, by.SinceAgo), cmp.Or(by.SinceAgo, s.SinceAgo)), UntilAgo: max(s.UntilAgo, by.UntilAgo),
	}
	if by.Since.After(s.Since) {
		both.Since = by.Since
	}
	if s.Until.IsZero() || (!by.Until.IsZero() && by.Until.Before(s.Until)) {
		both.Until = by.Until
	}
	const disjoint = "a selection only narrows the plan's own, and the two have no %s in common"
	switch {
	case len(s.Causes) > 0 && len(both.Causes) == 0:
		return dlqtype.Selection{}, usage.Errorf(disjoint, "cause")
	case len(s.IDs) > 0 && len(both.IDs) == 0:
		return dlqtype.Selection{}, usage.Errorf(disjoint, "message ID")
	case len(s.Hints) > 0 && len(both.Hints) == 0:
		return dlqtype.Selection{}, usage.Errorf(disjoint, "hint")
	case len(s.Errors) > 0 && len(by.Errors) > 0 && len(both.Errors) < min(len(s.Errors), len(by.Errors)):
		// Go's regular expressions have no "and".
		return dlqtype.Selection{}, usage.Errorf("the plan's \"only\" has an error pattern of its own, which another cannot narrow; change the pattern in the plan")
	case !both.Until.IsZero() && both.Since.After(both.Until), both.SinceAgo > 0 && both.SinceAgo < both.UntilAgo:
		return dlqtype.Selection{}, usage.Errorf(disjoint, "time")
	}
	return both, nil
}

// intersect takes lists of alternatives, of which an empty one allows anything.
func intersect[T comparable](a, b []T) []T {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	inB := make(map[T]bool, len(b))
	for _, item := range b {
		inB[item] = true
	}
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !inB[item] })
}

// conjoin is intersect for jq expressions. The line breaks end any comment.
func conjoin(a, b []string) (both []string) {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	for _, left := range a {
		for _, right := range b {
			both = append(both, "("+left+"\n) and ("+right+"\n)")
		}
	}
	return both
}
