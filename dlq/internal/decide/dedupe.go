package decide

import (
	"context"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/idempotency"
)

const conflictReason = "another message has the same dedupe key and a different payload; --on-conflict send or archive settles it"

// dedupeAll picks one message to keep for each business key, and decides the others.
func (a *Assessor) dedupeAll(ctx context.Context, items []*Item) error {
	// One that was or may have been sent stands too, so that its copies are not sent after it.
	items = slices.DeleteFunc(slices.Clone(items), func(it *Item) bool {
		return it.business == "" || it.Outcome == dlqtype.Failed || it.Outcome == dlqtype.Left
	})
	conflicts, err := a.contend(ctx, items)
	if err != nil {
		return err
	}
	conflicts = slices.DeleteFunc(conflicts, func(it *Item) bool { return it.Outcome != "" })
	for _, it := range conflicts {
		switch a.Plan.OnConflict {
		case dlqtype.ChooseSend:
			// Its own exact repeats are still duplicates.
			it.business = idempotency.Digest(it.business, it.payload)
		case dlqtype.ChooseArchive:
			a.setAside(it, dlqtype.Archived, "dedupe conflict")
		default:
			it.End(dlqtype.Left, conflictReason)
		}
	}
	if a.Plan.OnConflict == dlqtype.ChooseSend {
		_, err = a.contend(ctx, conflicts)
	}
	return err
}

// contend marks keepers and duplicates, and returns the items whose keeper has another payload.
func (a *Assessor) contend(ctx context.Context, items []*Item) (conflicts []*Item, err error) {
	if len(items) == 0 {
		return nil, nil
	}
	keepers, err := a.earlierKeepers(ctx, items)
	if err != nil {
		return nil, err
	}
	inherited := map[idempotency.Key]bool{}
	var (
		candidates []idempotency.Keeper
		standing   []int
	)
	for i, it := range items {
		switch first, known := a.firstPayloads[it.business]; {
		case keepers[i] != idempotency.Keeper{}:
			inherited[keepers[i].Message] = true
		case known && first != it.payload:
			keepers[i].Payload = first
		default:
			standing = append(standing, i)
			candidates = append(candidates, idempotency.Keeper{BusinessKey: it.business, Payload: it.payload, Message: it.Entry.Key})
		}
	}
	if len(candidates) > 0 {
		if candidates, err = a.Elect(ctx, candidates); err != nil {
			return nil, err
		}
	}
	for n, i := range standing {
		keepers[i] = candidates[n]
	}
	var (
		duplicates []*Item
		queries    []idempotency.Query
	)
	for i, it := range items {
		switch keeper := keepers[i]; {
		case keeper.Message == it.Entry.Key:
			it.KeptAs = &keeper.Message
		case keeper.Payload != it.payload:
			conflicts = append(conflicts, it)
		case it.Taken:
			// If that send is refused, this run must not make it in its place.
			it.End(dlqtype.Left, "it is a duplicate, but another run is sending it")
		case it.Outcome == "":
			a.setAside(it, dlqtype.Duplicate, duplicateOf+keeper.Message.ID)
			it.Awaits, it.to = &keeper.Message, ""
			duplicates, queries = append(duplicates, it), append(queries, idempotency.Query{Key: keeper.Message})
		}
	}
	if len(queries) == 0 {
		return conflicts, nil
	}
	entries, err := a.Ledger.Lookup(ctx, queries)
	for i, entry := range entries {
		kind := duplicates[i].Intent.Send.Kind
		if slices.ContainsFunc(entry.Sends(), func(s idempotency.Send) bool {
			return s.Acknowledged() && s.Kind == kind && (kind == idempotency.Move || s.Run == a.Run || inherited[queries[i].Key])
		}) {
			duplicates[i].Awaits = nil
		}
	}
	return conflicts, err
}

// Twins holds duplicates back until their kept copy is acknowledged.
type Twins struct {
	// delivered has the keepers that are through, and whether they were sent.
	delivered map[idempotency.Key]bool
	Waiting   map[idempotency.Key][]*Item
	Parked    int
}

// Park reports whether the duplicate must wait. If its kept copy failed, it stays.
func (t *Twins) Park(it *Item) bool {
	delivered, decided := t.delivered[*it.Awaits]
	switch {
	case !decided:
		if t.Waiting == nil {
			t.Waiting = map[idempotency.Key][]*Item{}
		}
		t.Waiting[*it.Awaits] = append(t.Waiting[*it.Awaits], it)
		t.Parked++
	case delivered:
		it.Awaits = nil
	default:
		it.End(dlqtype.Left, "it is a duplicate, but the copy that was kept has not been sent")
	}
	return !decided
}

// Decide records a keeper's fate, and returns the duplicates that waited for it.
func (t *Twins) Decide(keeper idempotency.Key, delivered bool) []*Item {
	if t.delivered == nil {
		t.delivered = map[idempotency.Key]bool{}
	}
	t.delivered[keeper] = delivered
	waiting := t.Waiting[keeper]
	delete(t.Waiting, keeper)
	t.Parked -= len(waiting)
	return waiting
}

// TakeAll returns the duplicates that wait, and decides nothing.
func (t *Twins) TakeAll() (items []*Item) {
	for _, waiting := range t.Waiting {
		items = append(items, waiting...)
	}
	t.Waiting, t.Parked = nil, 0
	return items
}
