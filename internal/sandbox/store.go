package sandbox

import (
	"container/heap"
	"context"
	"maps"
	"slices"
	"time"
)

// store holds a queue's messages. Nothing in it runs on a timer: advance catches
// up with the clock before each use. Every method needs the sandbox's lock.
type store struct {
	serial, added int
	fifo          bool
	items         map[int]*item
	// ready has what a receive may start with: any visible message, or on FIFO the head of each free group.
	ready, hidden, expiring itemHeap
	inFlight, delayed       int
	receives, deletes       int
	groups                  map[string]*group
	// beyond has the FIFO messages that lie too deep for a receive to find, and searched counts the others.
	beyond   []*item
	searched int
	// changed is closed to wake long polls. It is nil while none waits.
	changed chan struct{}
}

type itemState uint8

const (
	visible itemState = iota
	inFlight
	delayed
	gone
)

type item struct {
	Message
	serial int
	state  itemState
	group  *group
	// Times are in Unix nanoseconds.
	visibleAt, expiresAt, receivedAt, firstReceivedAt int64
	// changes counts changes of visibility, which spoil a receive attempt's replay.
	changes int
	// places are the item's positions in the heaps, from 1.
	places [3]int32
}

func (it *item) snapshot() Message {
	m := it.Message
	m.Hidden = it.state != visible
	return m
}

type group struct {
	items    []*item
	inFlight int
	// offered is the head while it is in the ready heap.
	offered *item
}

func newStore(serial int, fifo bool) store {
	return store{
		serial: serial, fifo: fifo, items: map[int]*item{}, groups: map[string]*group{},
		ready: itemHeap{slot: 0}, hidden: itemHeap{slot: 1}, expiring: itemHeap{slot: 2},
	}
}

// advance shows the messages whose timeout has passed, and drops those past retention.
func (q *Queue) advance() {
	now := q.sb.Now()
	q.depths.record(now, q.sb.conditions.CountLag, q.depth())
	for it := q.expiring.first(); it != nil && it.expiresAt <= now.UnixNano(); it = q.expiring.first() {
		q.remove(it)
	}
	for it := q.hidden.first(); it != nil && it.visibleAt <= now.UnixNano(); it = q.hidden.first() {
		q.setState(it, visible, 0)
	}
}

func (q *Queue) add(m Message, delay time.Duration) {
	q.added++
	it := &item{Message: m, serial: q.added, state: gone}
	q.items[it.serial] = it
	q.scheduleExpiry(it)
	if delay > 0 {
		q.setState(it, delayed, delay)
	} else {
		q.setState(it, visible, 0)
	}
	if q.fifo {
		q.beyond = append(q.beyond, it)
		q.admit()
	}
}

// scheduleExpiry counts from the first send, except that FIFO's clock restarts in each queue.
func (q *Queue) scheduleExpiry(it *item) {
	start := it.SentAt
	if q.fifo {
		start = it.ArrivedAt
	}
	it.expiresAt = start.Add(q.options.Retention).UnixNano()
	q.expiring.remove(it)
	q.expiring.add(it, it.expiresAt)
}

// admit lets FIFO messages into their groups while they are within a receive's reach.
func (q *Queue) admit() {
	for len(q.beyond) > 0 && q.searched < q.options.InFlightLimit {
		it := q.beyond[0]
		q.beyond[0], q.beyond = nil, q.beyond[1:]
		if it.state == gone {
			continue
		}
		if q.groups[it.Group] == nil {
			q.groups[it.Group] = &group{}
		}
		it.group = q.groups[it.Group]
		it.group.items = append(it.group.items, it)
		if it.state == inFlight {
			it.group.inFlight++
		}
		q.searched++
		q.offer(it.group)
	}
}

// rebuild applies a new retention period and in-flight limit to the messages that are there.
func (q *Queue) rebuild() {
	q.beyond, q.searched, q.groups = nil, 0, map[string]*group{}
	for _, serial := range slices.Sorted(maps.Keys(q.items)) {
		it := q.items[serial]
		q.scheduleExpiry(it)
		if q.fifo {
			q.ready.remove(it)
			it.group, q.beyond = nil, append(q.beyond, it)
		}
	}
	q.admit()
	q.wake()
}

// offer keeps a group's head in the ready heap exactly while the group is free.
func (q *Queue) offer(g *group) {
	if g.offered != nil {
		q.ready.remove(g.offered)
		g.offered = nil
	}
	if g.inFlight == 0 && len(g.items) > 0 && g.items[0].state == visible {
		g.offered = g.items[0]
		q.ready.add(g.offered, int64(g.offered.serial))
	}
}

// setState is the one place where a message's state, the heaps and the counts change.
func (q *Queue) setState(it *item, to itemState, hideFor time.Duration) {
	q.count(it, -1)
	q.hidden.remove(it)
	q.ready.remove(it)
	it.state = to
	q.count(it, +1)
	switch {
	case to == inFlight || to == delayed:
		it.visibleAt = q.sb.Now().Add(hideFor).UnixNano()
		q.hidden.add(it, it.visibleAt)
	case to == visible && !q.fifo:
		q.ready.add(it, int64(it.serial))
	}
	if it.group != nil {
		q.offer(it.group)
	}
	q.wake()
}

func (q *Queue) count(it *item, by int) {
	switch it.state {
	case inFlight:
		q.inFlight += by
		if it.group != nil {
			it.group.inFlight += by
		}
	case delayed:
		q.delayed += by
	}
}

func (q *Queue) remove(it *item) {
	delete(q.items, it.serial)
	q.expiring.remove(it)
	if g := it.group; g != nil {
		// The item is near the front, so shift the front and leave the long tail alone.
		at := slices.Index(g.items, it)
		copy(g.items[1:at+1], g.items[:at])
		g.items[0], g.items = nil, g.items[1:]
		if q.searched--; len(g.items) == 0 {
			delete(q.groups, it.Group)
		}
	}
	q.setState(it, gone, 0)
	q.admit()
}

func (q *Queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// take receives up to n messages, and dead-letters those that have had their last chance.
func (q *Queue) take(n int, visibility time.Duration) []*item {
	var taken []*item
	n = min(n, q.options.InFlightLimit-q.inFlight)
	for len(taken) < n && q.ready.first() != nil {
		for _, it := range q.run(q.ready.first(), n-len(taken)) {
			if dead := q.options.DeadLetter; dead != nil && it.Receives >= q.options.MaxReceives && dead.exists() {
				q.deadLetter(it, dead)
				continue
			}
			q.setState(it, inFlight, visibility)
			q.markReceived(it)
			taken = append(taken, it)
		}
	}
	return taken
}

// run is the head and, on FIFO, the visible messages behind it in its group.
func (q *Queue) run(head *item, n int) []*item {
	run := []*item{head}
	for g := head.group; g != nil && len(run) < min(n, len(g.items)) && g.items[len(run)].state == visible; {
		run = append(run, g.items[len(run)])
	}
	return run
}

func (q *Queue) markReceived(it *item) {
	it.Receives++
	q.receives++
	it.receivedAt = q.sb.Now().UnixNano()
	if it.firstReceivedAt == 0 {
		it.firstReceivedAt = it.receivedAt
	}
}

func (q *Queue) deadLetter(it *item, to *Queue) {
	q.remove(it)
	m := it.Message
	m.SourceARN = q.ARN
	to.advance()
	if to.fifo {
		m.DeduplicationID, m.Sequence = m.ID, to.nextSequence()
	}
	to.arrive(m, 0)
}

func (q *Queue) arrive(m Message, delay time.Duration) {
	m.ArrivedAt = q.sb.Now()
	if q.options.Sink != nil {
		q.added++
		q.options.Sink(m)
		return
	}
	q.arrivals = append(q.arrivals, m)
	q.add(m, delay)
}

// poll is take, waiting up to waitTime for a message. It releases the lock while it waits.
func (q *Queue) poll(ctx context.Context, n int, visibility, waitTime time.Duration) (taken []*item, err error) {
	deadline := time.Now().Add(waitTime)
	for err == nil {
		q.advance()
		left := time.Until(deadline)
		if taken = q.take(n, visibility); len(taken) > 0 || left <= 0 {
			break
		}
		if next := q.hidden.first(); next != nil {
			left = min(left, time.Duration(next.visibleAt-q.sb.Now().UnixNano()))
		}
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		changed := q.changed
		q.sb.unlocked(func() { err = q.sb.wait(ctx, left, changed) })
	}
	return taken, err
}

type depth struct{ visible, inFlight, delayed int }

func (q *Queue) depth() depth {
	return depth{len(q.items) - q.inFlight - q.delayed, q.inFlight, q.delayed}
}

// reportedDepth is the depth as AWS tells it.
func (q *Queue) reportedDepth() depth {
	return q.depths.read(q.sb.Now(), q.sb.conditions.CountLag, q.depth())
}

// itemHeap orders items by a key and then by arrival, and can remove any of them.
type itemHeap struct {
	slot    int
	entries []heapEntry
}

type heapEntry struct {
	key  int64
	item *item
}

func (h *itemHeap) first() *item {
	if len(h.entries) == 0 {
		return nil
	}
	return h.entries[0].item
}

func (h *itemHeap) add(it *item, key int64) {
	h.entries = append(h.entries, heapEntry{key, it})
	it.places[h.slot] = int32(len(h.entries))
	heap.Fix(h, len(h.entries)-1)
}

// remove does nothing if the item is not in the heap.
func (h *itemHeap) remove(it *item) {
	if place := it.places[h.slot]; place > 0 {
		heap.Remove(h, int(place-1))
		it.places[h.slot] = 0
	}
}

func (h *itemHeap) Len() int { return len(h.entries) }

func (h *itemHeap) Less(i, j int) bool {
	a, b := h.entries[i], h.entries[j]
	return a.key < b.key || a.key == b.key && a.item.serial < b.item.serial
}

func (h *itemHeap) Swap(i, j int) {
	h.entries[i], h.entries[j] = h.entries[j], h.entries[i]
	h.entries[i].item.places[h.slot], h.entries[j].item.places[h.slot] = int32(i+1), int32(j+1)
}

// Push is unused: add appends without boxing the entry.
func (h *itemHeap) Push(entry any) { h.entries = append(h.entries, entry.(heapEntry)) }

func (h *itemHeap) Pop() any {
	last := len(h.entries) - 1
	h.entries[last], h.entries = heapEntry{}, h.entries[:last]
	return nil
}
