package logsource

import (
	"cmp"
	"slices"
	"time"
)

// Span is a stretch of time in Unix milliseconds, with both ends included.
type Span struct{ From, To int64 }

func (s Span) empty() bool { return s.From > s.To }

func (s Span) within(limit Span) Span { return Span{max(s.From, limit.From), min(s.To, limit.To)} }

// Around returns the stretches from before until after each of the times, no more than most of them.
// The nearest are joined first, as each stretch costs a call.
func Around(times []int64, before, after time.Duration, most int) (spans []Span) {
	for _, at := range slices.Sorted(slices.Values(times)) {
		next := Span{at - before.Milliseconds(), at + after.Milliseconds()}
		if n := len(spans) - 1; n >= 0 && next.From <= spans[n].To+1 {
			spans[n].To = next.To
		} else {
			spans = append(spans, next)
		}
	}
	if len(spans) <= most {
		return spans
	}
	// A cut is the index of a span that a gap comes before.
	cuts := make([]int, len(spans)-1)
	for i := range cuts {
		cuts[i] = i + 1
	}
	gap := func(cut int) int64 { return spans[cut].From - spans[cut-1].To }
	slices.SortStableFunc(cuts, func(a, b int) int { return cmp.Compare(gap(b), gap(a)) })
	var joined []Span
	start := 0
	for _, cut := range append(slices.Sorted(slices.Values(cuts[:most-1])), len(spans)) {
		joined, start = append(joined, Span{spans[start].From, spans[cut-1].To}), cut
	}
	return joined
}

// without returns what is left of the spans once the holes are cut out.
func without(spans, holes []Span) []Span {
	for _, hole := range holes {
		var left []Span
		for _, s := range spans {
			left = append(left, Span{s.From, min(s.To, hole.From-1)}, Span{max(s.From, hole.To+1), s.To})
		}
		spans = slices.DeleteFunc(left, Span.empty)
	}
	return spans
}
