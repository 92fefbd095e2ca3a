package idempotency

import "context"

type alias struct {
	Of Key `json:"of"`
	// Source is the original's DeadLetterQueueSourceArn, which no sender can set.
	Source string `json:"source,omitempty"`
	Laps   int    `json:"laps,omitempty"`
}

// aliasRow links a restored copy to its original, in the queue restored to only. If the copy is
// dead-lettered from there, it is a new dead letter with one more lap.
func aliasRow(s Settlement) row {
	entry := s.Intent.Entry
	return row{
		key:  Key{Queue: s.Intent.Send.Destination, ID: s.NewID}.row(),
		data: encode(record{ID: s.NewID, Lasting: true, Alias: &alias{Of: entry.Key, Source: s.Source, Laps: max(0, entry.Laps-entry.record.Failures)}}),
	}
}

// linkCopies makes each restored copy stand for its original. It returns the settlements that it
// could not link because another run had already recorded the copy as a separate message. That
// record is kept, so the original's restore stays in doubt.
func (l *Ledger) linkCopies(ctx context.Context, settlements []Settlement) (unlinked map[int]bool, _ error) {
	var (
		restores []int
		rows     []row
	)
	for i, s := range settlements {
		if s.Answer == Accepted && s.Intent.Send.Kind == Restore && s.NewID != "" {
			restores, rows = append(restores, i), append(rows, aliasRow(s))
		}
	}
	if len(rows) == 0 {
		return nil, nil
	}
	written, err := l.store.put(ctx, rows)
	if err != nil {
		return nil, err
	}
	unlinked = map[int]bool{}
	for n, i := range restores {
		if written[n] {
			continue
		}
		s := settlements[i]
		taken := &Entry{Key: Key{Queue: s.Intent.Send.Destination, ID: s.NewID}}
		if err := l.Reload(ctx, []*Entry{taken}); err != nil {
			return nil, err
		}
		// A FIFO queue answers a repeated restore with the first copy's ID, which may be linked already.
		unlinked[i] = taken.Key != s.Intent.Entry.Key
	}
	return unlinked, nil
}

// followAliases turns the entries of restored copies into those of their originals.
func (l *Ledger) followAliases(ctx context.Context, entries []*Entry) error {
	var restored []*Entry
	for _, entry := range entries {
		if a := entry.record.Alias; a != nil {
			entry.Key, entry.Source, entry.Laps = a.Of, a.Source, a.Laps
			restored = append(restored, entry)
		}
	}
	return l.read(ctx, restored)
}
