package idempotency

import (
	"context"
	"slices"
	"time"
)

// maxUnfinished keeps the list within one row. The oldest runs give way.
const maxUnfinished = 100

// Unfinished is a run that elected keepers and has not done all that it covers.
type Unfinished struct {
	Run string `json:"run"`
	// Cutoff is when the run began, by the clock that stamps its messages.
	Cutoff time.Time `json:"cutoff"`
	// Selection is a digest of what the run selects.
	Selection string `json:"selection"`
}

// UnfinishedRuns lists the unfinished runs of a scope, oldest first. A scope is
// whatever makes two runs' business keys comparable.
func (l *Ledger) UnfinishedRuns(ctx context.Context, scope string) ([]Unfinished, error) {
	return l.editUnfinished(ctx, scope, slices.Clone)
}

// Begin adds a run to a scope's unfinished runs, and returns them all.
func (l *Ledger) Begin(ctx context.Context, scope string, run Unfinished) ([]Unfinished, error) {
	return l.editUnfinished(ctx, scope, func(runs []Unfinished) []Unfinished {
		if slices.ContainsFunc(runs, func(other Unfinished) bool { return other.Run == run.Run }) {
			return runs
		}
		return append(runs[max(0, len(runs)+1-maxUnfinished):], run)
	})
}

// Finish removes runs from a scope's unfinished runs.
func (l *Ledger) Finish(ctx context.Context, scope string, finished func(Unfinished) bool) error {
	_, err := l.editUnfinished(ctx, scope, func(runs []Unfinished) []Unfinished { return slices.DeleteFunc(runs, finished) })
	return err
}

// editUnfinished writes only if the edit changes the list.
func (l *Ledger) editUnfinished(ctx context.Context, scope string, edit func([]Unfinished) []Unfinished) ([]Unfinished, error) {
	key := keyOf("unfinished", scope)
	for {
		rows, err := l.store.get(ctx, []rowKey{key})
		if err != nil {
			return nil, err
		}
		before, err := decode[[]Unfinished](rows[0])
		if err != nil {
			return nil, err
		}
		after := edit(slices.Clone(before))
		if slices.Equal(before, after) {
			return after, nil
		}
		written, err := l.store.put(ctx, []row{{key: key, version: rows[0].version, data: encode(after), expires: time.Now().Add(lifetime)}})
		if err != nil || written[0] {
			return after, err
		}
	}
}
