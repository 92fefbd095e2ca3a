package dlq

import (
	"context"
	"slices"

	"github.com/undlq/undlq/idempotency"
)

const conflictReason = "another message has the same dedupe key and a different payload; --on-conflict send or archive settles it"

// dedupeAll picks one message to keep for each business key, and decides the others.
func (a *assessor) dedupeAll(ctx context.Context, items []*item) error {
	// One that was or may have been sent stands too, so that its copies are not sent after it.
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool {
		return it.business == "" || it.outcome == Failed || it.outcome == Left
	})
	conflicts, err := a.contend(ctx, items)
	if err != nil {
		return err
	}
	conflicts = slices.DeleteFunc(conflicts, func(it *item) bool { return it.outcome != "" })
	for _, it := range conflicts {
		switch a.plan.OnConflict {
		case ChooseSend:
			// Its own exact repeats are still duplicates.
			it.business = idempotency.Digest(it.business, it.payload)
		case ChooseArchive:
			a.setAside(it, Archived, "dedupe conflict")
		default:
			it.end(Left, conflictReason)
		}
	}
	if a.plan.OnConflict == ChooseSend {
		_, err = a.contend(ctx, conflicts)
	}
	return err
}

// contend marks keepers and duplicates, and returns the items whose keeper has another payload.
func (a *assessor) contend(ctx context.Context, items []*item) (conflicts []*item, err error) {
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
			candidates = append(candidates, idempotency.Keeper{BusinessKey: it.business, Payload: it.payload, Message: it.entry.Key})
		}
	}
	if len(candidates) > 0 {
		if candidates, err = a.elect(ctx, candidates); err != nil {
			return nil, err
		}
	}
	for n, i := range standing {
		keepers[i] = candidates[n]
	}
	var (
		duplicates []*item
		queries    []idempotency.Query
	)
	for i, it := range items {
		switch keeper := keepers[i]; {
		case keeper.Message == it.entry.Key:
			it.keptAs = &keeper.Message
		case keeper.Payload != it.payload:
			conflicts = append(conflicts, it)
		case it.taken:
			// If that send is refused, this run must not make it in its place.
			it.end(Left, "it is a duplicate, but another run is sending it")
		case it.outcome == "":
			a.setAside(it, Duplicate, duplicateOf+keeper.Message.ID)
			it.awaits, it.to = &keeper.Message, ""
			duplicates, queries = append(duplicates, it), append(queries, idempotency.Query{Key: keeper.Message})
		}
	}
	if len(queries) == 0 {
		return conflicts, nil
	}
	entries, err := a.ledger.Lookup(ctx, queries)
	for i, entry := range entries {
		kind := duplicates[i].intent.Send.Kind
		if slices.ContainsFunc(entry.Sends(), func(s idempotency.Send) bool {
			return s.Acknowledged() && s.Kind == kind && (kind == idempotency.Move || s.Run == a.run || inherited[queries[i].Key])
		}) {
			duplicates[i].awaits = nil
		}
	}
	return conflicts, err
}

// twins holds duplicates back until their kept copy is acknowledged.
type twins struct {
	// delivered has the keepers that are through, and whether they were sent.
	delivered map[idempotency.Key]bool
	waiting   map[idempotency.Key][]*item
	parked    int
}

// park reports whether the duplicate must wait. If its kept copy failed, it stays.
func (t *twins) park(it *item) bool {
	delivered, decided := t.delivered[*it.awaits]
	switch {
	case !decided:
		if t.waiting == nil {
			t.waiting = map[idempotency.Key][]*item{}
		}
		t.waiting[*it.awaits] = append(t.waiting[*it.awaits], it)
		t.parked++
	case delivered:
		it.awaits = nil
	default:
		it.end(Left, "it is a duplicate, but the copy that was kept has not been sent")
	}
	return !decided
}

// decide records a keeper's fate, and returns the duplicates that waited for it.
func (t *twins) decide(keeper idempotency.Key, delivered bool) []*item {
	if t.delivered == nil {
		t.delivered = map[idempotency.Key]bool{}
	}
	t.delivered[keeper] = delivered
	waiting := t.waiting[keeper]
	delete(t.waiting, keeper)
	t.parked -= len(waiting)
	return waiting
}

// takeAll returns the duplicates that wait, and decides nothing.
func (t *twins) takeAll() (items []*item) {
	for _, waiting := range t.waiting {
		items = append(items, waiting...)
	}
	t.waiting, t.parked = nil, 0
	return items
}
