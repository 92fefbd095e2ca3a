// Package results counts outcomes. Methods on those types would become part of the public API.
package results

import (
	"cmp"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
)

// All lists the outcomes in the order that reports show them.
var All = [...]dlqtype.Outcome{
	dlqtype.Sent, dlqtype.AlreadySent, dlqtype.Archived, dlqtype.Duplicate, dlqtype.Failed, dlqtype.InDoubt, dlqtype.NotFound, dlqtype.Left,
}

// counters is in the order of All.
func counters(o *dlqtype.Outcomes) [len(All)]*int {
	return [...]*int{&o.Sent, &o.AlreadySent, &o.Archived, &o.Duplicate, &o.Failed, &o.InDoubt, &o.NotFound, &o.Left}
}

// IsDone reports whether the message was sent or archived, now or before.
func IsDone(o dlqtype.Outcome) bool {
	return o == dlqtype.Sent || o == dlqtype.AlreadySent || o == dlqtype.Archived || o == dlqtype.Duplicate
}

// Count returns how many messages have an outcome, which must be one of All.
func Count(o dlqtype.Outcomes, outcome dlqtype.Outcome) int {
	return *counters(&o)[slices.Index(All[:], outcome)]
}

// Add counts n more messages with an outcome. It ignores an unknown outcome.
func Add(o *dlqtype.Outcomes, outcome dlqtype.Outcome, n int) {
	if i := slices.Index(All[:], outcome); i >= 0 {
		*counters(o)[i] += n
	}
}

// Sum adds two counts.
func Sum(a, b dlqtype.Outcomes) dlqtype.Outcomes {
	for _, outcome := range All {
		Add(&a, outcome, Count(b, outcome))
	}
	return a
}

// Tallies lists counts by label, largest first. The list is never nil.
func Tallies(counts map[string]int) []dlqtype.Tally {
	tallies := make([]dlqtype.Tally, 0, len(counts))
	for label, count := range counts {
		tallies = append(tallies, dlqtype.Tally{Label: label, Count: count})
	}
	slices.SortFunc(tallies, func(a, b dlqtype.Tally) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Label, b.Label)) })
	return tallies
}
