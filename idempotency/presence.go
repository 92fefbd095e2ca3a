package idempotency

import (
	"context"
	"slices"
	"time"
)

// Archived records that a segment holds these messages. Deleting says that this
// is to remove them from their queue, as opposed to keeping a copy or an original.
func (o *Owner) Archived(ctx context.Context, entries []*Entry, segment string, deleting bool) error {
	return o.ledger.update(ctx, entries, nil, func(_ int, r *record) (bool, error) {
		r.Segment, r.Archiver, r.Lasting, r.Presence = segment, o.id, true, present
		if deleting {
			r.Presence = leaving
		}
		return true, nil
	})
}

// Deleted records that these messages have left their queue.
func (l *Ledger) Deleted(ctx context.Context, entries []*Entry) error {
	return l.update(ctx, entries, nil, func(i int, r *record) (bool, error) {
		r.Presence = gone
		// With the restored copy gone, the archive may be restored again.
		r.Sends = slices.DeleteFunc(r.Sends, func(s Send) bool { return s.Kind == Restore && s.NewID == entries[i].id })
		return true, nil
	})
}

// Unsettled lists the messages that may still be in a queue although they were
// sent, may have been, or were archived to be deleted.
func (l *Ledger) Unsettled(ctx context.Context, queue string) ([]*Entry, error) {
	rows, err := taggedRows(ctx, l.store, tagOf("unsettled", queue))
	if err != nil {
		return nil, err
	}
	var entries []*Entry
	for _, stored := range rows {
		entry := &Entry{}
		if err := entry.load(stored); err != nil {
			return nil, err
		}
		if entry.Key, entry.id = (Key{Queue: queue, ID: entry.record.ID}), entry.record.ID; entry.record.unsettled() {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// Reconcile is for a caller that has seen all of a queue, beginning at since.
// It records as deleted the unsettled messages that were not there, as after a
// crash between a delete and its record.
func (l *Ledger) Reconcile(ctx context.Context, queue string, since time.Time, there func(id string) bool) error {
	entries, err := l.Unsettled(ctx, queue)
	if err != nil {
		return err
	}
	return l.update(ctx, entries, nil, func(_ int, r *record) (bool, error) {
		restoredHere := func(s Send) bool { return s.Kind == Restore && s.Acknowledged() && s.Destination == queue }
		if r.Changed > since.UnixMilli() || there(r.ID) ||
			slices.ContainsFunc(r.Sends, func(s Send) bool { return restoredHere(s) && there(s.NewID) }) {
			return false, nil
		}
		r.Presence, r.Sends = gone, slices.DeleteFunc(r.Sends, restoredHere)
		return true, nil
	})
}
