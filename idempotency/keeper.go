package idempotency

import (
	"context"
	"slices"
	"time"
)

// Keeper is the message that a run sends, of all those with the same business key.
type Keeper struct {
	// BusinessKey and Payload are digests.
	BusinessKey string `json:"-"`
	Payload     string `json:"payload"`
	Message     Key    `json:"message"`
}

// Elect makes the first candidate for each business key its keeper, unless the run,
// in this process or an earlier one, has one already. It returns the keepers.
func (l *Ledger) Elect(ctx context.Context, run string, candidates []Keeper) ([]Keeper, error) {
	var rows []row
	keys := make([]rowKey, len(candidates))
	for i, candidate := range candidates {
		keys[i] = keyOf("keeper", run, candidate.BusinessKey)
		if !slices.Contains(keys[:i], keys[i]) {
			rows = append(rows, row{key: keys[i], data: encode(candidate), expires: time.Now().Add(lifetime)})
		}
	}
	if _, err := l.store.put(ctx, rows); err != nil {
		return nil, err
	}
	elections := make([]Election, len(candidates))
	for i, candidate := range candidates {
		elections[i] = Election{Run: run, BusinessKey: candidate.BusinessKey}
	}
	return l.Keepers(ctx, elections)
}

// Election names one run's choice of a keeper.
type Election struct{ Run, BusinessKey string }

// Keepers returns the keeper of each election, and writes nothing. One that was never held has no Message.
func (l *Ledger) Keepers(ctx context.Context, elections []Election) ([]Keeper, error) {
	keys := make([]rowKey, len(elections))
	for i, election := range elections {
		keys[i] = keyOf("keeper", election.Run, election.BusinessKey)
	}
	rows, err := l.store.get(ctx, keys)
	if err != nil {
		return nil, err
	}
	keepers := make([]Keeper, len(rows))
	for i, stored := range rows {
		if keepers[i], err = decode[Keeper](stored); err != nil {
			return nil, err
		}
		keepers[i].BusinessKey = elections[i].BusinessKey
	}
	return keepers, nil
}

// Duplicates records that a keeper was delivered in place of each of these messages.
func (l *Ledger) Duplicates(ctx context.Context, entries []*Entry) error {
	return l.update(ctx, entries, nil, func(_ int, r *record) (bool, error) {
		write := !r.Duplicate
		r.Duplicate, r.Lasting = true, true
		return write, nil
	})
}
