package scan

import (
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
)

// A list this short is shown whole, however small its causes.
const shortList = 10

// Fold splits causes, largest first, into those worth a row each and a tail to sum up in one more, using no more than rows rows in all.
func Fold(causes []dlqtype.Cause, rows int) ([]dlqtype.Cause, dlqtype.Tail) {
	total := 0
	for _, cause := range causes {
		total += cause.Count
	}
	keep := len(causes)
	if tiny := slices.IndexFunc(causes, func(c dlqtype.Cause) bool { return c.Count*100 < total }); tiny >= 0 {
		keep = min(keep, max(tiny, shortList))
	}
	if keep == len(causes)-1 {
		keep++
	}
	if rows > 0 && len(causes) > rows {
		keep = min(keep, rows-1)
	}
	tail := dlqtype.Tail{Causes: causes[keep:]}
	for _, cause := range tail.Causes {
		tail.Count += cause.Count
	}
	return causes[:keep], tail
}
