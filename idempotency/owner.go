package idempotency

import (
	"context"
	"crypto/rand"
	"slices"
	"time"
)

// Owner is one process's part in one run. Its claims are valid while it keeps calling Beat.
type Owner struct {
	ledger  *Ledger
	id      string
	options OwnerOptions
	version int64
}

// OwnerOptions describe an Owner.
type OwnerOptions struct {
	Run string
	// Queue is the ARN of the queue that the run drains, if there is one.
	Queue string
	// Silence is how long after its last Beat the owner counts as dead.
	Silence time.Duration
}

type heartbeat struct {
	Run   string `json:"run"`
	Until int64  `json:"until"` // Unix milliseconds.
}

func (p heartbeat) alive() bool { return time.Now().UnixMilli() < p.Until }

// Join adds an owner, and writes its first heartbeat.
func (l *Ledger) Join(ctx context.Context, options OwnerOptions) (*Owner, error) {
	owner := &Owner{ledger: l, id: rand.Text()[:13], options: options}
	return owner, owner.Beat(ctx)
}

// Beat writes a heartbeat, which shows that the owner is alive. Beat and Leave must not run at once.
func (o *Owner) Beat(ctx context.Context) error {
	return o.write(ctx, time.Now().Add(o.options.Silence).UnixMilli(), tagOf("owner", o.options.Queue))
}

// Leave marks the owner as dead at once.
func (o *Owner) Leave(ctx context.Context) error { return o.write(ctx, 0, 0) }

func (o *Owner) write(ctx context.Context, until, tag int64) error {
	o.version++
	return o.ledger.overwrite(ctx, []row{{
		key: keyOf("owner", o.id), version: o.version - 1, data: encode(heartbeat{Run: o.options.Run, Until: until}),
		tag: tag, expires: time.Now().Add(lifetime),
	}})
}

// Handled reports whether this owner has sent or archived the message.
func (o *Owner) Handled(entry *Entry) bool {
	if entry.id != entry.Key.ID {
		// The owner may have handled another restored copy of the same original.
		return false
	}
	for _, s := range entry.record.Sends {
		if s.Owner == o.id && s.Acknowledged() {
			return true
		}
	}
	return entry.record.Archiver == o.id && entry.Archived()
}

// Caused reports whether this owner sent the message, or a message with the same mark.
func (o *Owner) Caused(entry *Entry) bool { return slices.Contains(entry.senders, o.id) }

func (l *Ledger) alive(ctx context.Context, owner string) (bool, error) {
	rows, err := l.store.get(ctx, []rowKey{keyOf("owner", owner)})
	if err != nil {
		return false, err
	}
	last, err := decode[heartbeat](rows[0])
	return last.alive(), err
}

func taggedRows(ctx context.Context, from store, tag int64) ([]row, error) {
	keys, err := from.tagged(ctx, tag)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	return from.get(ctx, keys)
}

// Holder is a live owner.
type Holder struct {
	Run string
	// Until is when it counts as dead, unless it beats again.
	Until time.Time
}

// Holders lists the owners that are draining a queue now.
func (l *Ledger) Holders(ctx context.Context, queue string) ([]Holder, error) {
	rows, err := taggedRows(ctx, l.store, tagOf("owner", queue))
	if err != nil {
		return nil, err
	}
	var holders []Holder
	for _, stored := range rows {
		last, err := decode[heartbeat](stored)
		if err != nil {
			return nil, err
		}
		if last.alive() {
			holders = append(holders, Holder{last.Run, time.UnixMilli(last.Until).UTC()})
		}
	}
	return holders, nil
}

// LiveRuns lists the runs that are draining a queue now.
func (l *Ledger) LiveRuns(ctx context.Context, queue string) (runs []string, _ error) {
	holders, err := l.Holders(ctx, queue)
	for _, holder := range holders {
		runs = append(runs, holder.Run)
	}
	return runs, err
}
