package dlq

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/pause"
)

const (
	overtakeReason = "an earlier message of its FIFO group stays behind; archive that one, or pass --allow-reorder"
	stoppedReason  = "the run stopped before its turn"
	takenPoll      = 250 * time.Millisecond
)

// flow moves items from step to step. All of it runs with the Run's lock held.
//
//	admit → lane → kept copy → canary gate → archive → send → journal and delete
//
// An item skips the steps that it does not need.
type flow struct {
	// active counts the items that are admitted and not yet counted, and bytes their size.
	active, bytes int
	// queued counts those that wait in a lane.
	queued int
	// strays counts the copies that SQS delivered again after their delete.
	strays int
	lanes  map[laneKey]*lane
	twins  twins

	archivers map[archiveKey]*stage
	closer    *stage
	// segments caches what earlier segments hold.
	segments segmentCache
	// settled has the latest messages that are done, which the ledger cannot always tell from those of an earlier run.
	settled recentIDs
}

// recentIDs remembers at least the last holdAhead IDs, and at most twice as many.
type recentIDs struct{ newer, older map[string]bool }

func (r *recentIDs) add(id string) {
	if r.newer == nil || len(r.newer) >= holdAhead {
		r.older, r.newer = r.newer, map[string]bool{}
	}
	r.newer[strings.Clone(id)] = true
}

func (r *recentIDs) has(id string) bool { return r.newer[id] || r.older[id] }

// lane keeps one FIFO group in order.
type lane struct {
	key     laneKey
	waiting []*item
	// out counts the items that it has let go and that are not through.
	out int
	// blocked means that a message stays behind, so that no later one may be sent.
	blocked bool
	// holding means that a message of the group stays hidden, and hides those behind it.
	holding bool
	pumping bool
}

type laneKey struct{ queue, group string }

func laneOf(m *Message) (_ laneKey, ordered bool) {
	return laneKey{queue: m.Meta.Queue, group: m.GroupID()}, m.Ordered()
}

// holdsBack reports whether later messages of the item's group must not be sent.
func (j *job) holdsBack(it *item) bool {
	if j.plan.AllowReorder {
		return false
	}
	if it.rule != noRule {
		return it.stays() && it.reason != duplicateReason
	}
	return !slices.ContainsFunc(it.entry.Sends(), func(s idempotency.Send) bool { return s.Kind != idempotency.Copy && s.Acknowledged() })
}

func (r *Run) setUpFlow() {
	r.flow.lanes, r.flow.archivers = map[laneKey]*lane{}, map[archiveKey]*stage{}
	r.flow.closer = r.newCloser()
}

func weigh(it *item) int { return it.letter.Weight() }

func (r *Run) admit(it *item) {
	key, ordered := laneOf(it.message())
	if it.rule == noRule && !ordered {
		return
	}
	if r.flow.active++; it.again {
		r.flow.strays++
	}
	r.flow.bytes += weigh(it)
	if !ordered {
		r.advance(it)
		return
	}
	if r.flow.lanes[key] == nil {
		r.flow.lanes[key] = &lane{key: key}
	}
	it.lane = r.flow.lanes[key]
	it.lane.waiting = append(it.lane.waiting, it)
	r.flow.queued++
	if it.outcome == "" && it.archive != nil && !r.canary.gated && !it.lane.blocked && r.halt == nil && !r.lapse.dropping {
		// Originals are written together, not one segment for each turn.
		r.archiveItem(it)
	}
	r.pumpLane(it.lane)
}

// pumpLane lets go all that may go. A send waits until all before it are through.
func (r *Run) pumpLane(l *lane) {
	if l.pumping {
		return
	}
	l.pumping = true
	for len(l.waiting) > 0 {
		it := l.waiting[0]
		toSend := it.rule != noRule && it.outcome == ""
		if it.archiving || ((toSend || it.rule == noRule || it.stays()) && l.out > 0) {
			break
		}
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		if r.flow.queued--; r.lapse.dropping {
			r.drop(it)
			continue
		}
		if toSend && l.blocked && r.halt == nil {
			it.end(Left, overtakeReason)
		}
		l.out++
		it.released = true
		r.advance(it)
	}
	l.pumping = false
	if len(l.waiting) == 0 && l.out == 0 && !l.blocked && !l.holding {
		delete(r.flow.lanes, l.key)
	}
}

// advance hands an item to its next step.
func (r *Run) advance(it *item) {
	pending := it.outcome == "" || it.taken || it.awaits != nil || (it.archive != nil && it.segment == "")
	switch {
	case it.rule == noRule || it.stays() || !pending:
		r.clear(it)
	case r.lapse.dropping:
		r.drop(it)
	case r.halt != nil:
		it.end(Left, stoppedReason)
		r.clear(it)
	case it.taken:
		r.underWay.Go(func() { r.awaitOwner(it) })
	case it.awaits != nil:
		if !r.flow.twins.park(it) {
			r.advance(it)
		}
	case r.canary.holds(it):
		r.canary.pool = append(r.canary.pool, it)
	case it.archive != nil && it.segment == "":
		r.archiveItem(it)
	default:
		r.post(it)
	}
}

// clear ends an item's decisions, and lets go whatever waited for them.
func (r *Run) clear(it *item) {
	if it.rule == noRule {
		r.retire(it)
	} else {
		if r.deletes() && it.outcome.done() && !r.owner.Handled(it.entry) {
			r.flow.settled.add(it.message().ID)
		}
		r.flow.closer.add(it)
	}
	r.canary.landed(it)
	if it.keptAs != nil {
		for _, duplicate := range r.flow.twins.decide(*it.keptAs, it.outcome == Sent || it.outcome == AlreadySent) {
			r.advance(duplicate)
		}
	}
	if l := it.lane; l != nil {
		l.out--
		l.blocked = l.blocked || r.holdsBack(it)
		l.holding = l.holding || (r.queue != nil && (it.rule == noRule || it.stays() || r.plan.Keep))
		r.pumpLane(l)
	}
}

func (r *Run) retire(it *item) {
	if r.flow.active--; it.again {
		r.flow.strays--
	}
	r.flow.bytes -= weigh(it)
}

// awaitOwner waits for another run to settle its claim, or to fall silent.
func (r *Run) awaitOwner(it *item) {
	var (
		verdict = idempotency.Verdict{Ruling: idempotency.Taken}
		err     error
	)
	deadline := time.Now().Add(r.plan.Visibility + time.Second)
	for err == nil && verdict.Ruling == idempotency.Taken && time.Now().Before(deadline) && pause.For(r.reading, takenPoll) == nil {
		if err = r.ledger.Reload(r.calls, []*idempotency.Entry{it.entry}); err == nil {
			verdict, err = r.ledger.Judge(r.calls, it.intent)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		r.stop(err)
	case verdict.Ruling != idempotency.Taken:
		r.obey(it, verdict)
	case r.halt == nil:
		it.end(Left, fmt.Sprintf("run %s is sending it", verdict.Earlier.Run))
	}
	r.advance(it)
	r.unstall()
}

// unstall wakes whatever waits on the flow. It gives up on duplicates whose
// kept copy, chosen by an earlier attempt, can no longer arrive.
func (r *Run) unstall() {
	twins := &r.flow.twins
	moving := r.flow.active - r.flow.queued - twins.parked
	starved := r.intake.over || r.full() || (r.intake.dry && r.queue != nil && r.queue.FIFO)
	if twins.parked > 0 && moving == 0 && r.intake.taking == 0 && starved {
		r.abandonDuplicates()
	}
	if !r.full() {
		r.roomy.Signal()
	}
	r.changed.Broadcast()
}

func (r *Run) abandonDuplicates() {
	for keeper := range r.flow.twins.waiting {
		for _, duplicate := range r.flow.twins.decide(keeper, false) {
			r.advance(duplicate)
		}
	}
}

// takeWaiting empties every step at which items wait for a call to be made.
func (r *Run) takeWaiting() []*item {
	waiting := append(r.canary.pool, r.outbox.takeAll()...)
	r.canary.pool = nil
	for _, archiver := range r.flow.archivers {
		waiting = append(waiting, archiver.takeAll()...)
	}
	return waiting
}

// abandonWaiting leaves every item that no call is under way for.
func (r *Run) abandonWaiting() {
	for _, it := range r.takeWaiting() {
		r.proceed(it)
	}
	r.abandonDuplicates()
}

// proceed is advance for an item that may still be waiting in its lane.
func (r *Run) proceed(it *item) {
	it.archiving = false
	if it.lane != nil && !it.released {
		r.pumpLane(it.lane)
	} else {
		r.advance(it)
	}
}

func (r *Run) flushStages() {
	for _, archiver := range r.flow.archivers {
		archiver.flush()
	}
	r.flow.closer.flush()
}
