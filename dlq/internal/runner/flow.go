package runner

import (
	"fmt"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/pause"
)

const takenPoll = 250 * time.Millisecond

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
	lanes  map[decide.LaneKey]*decide.Lane
	twins  decide.Twins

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

func (r *Run) setUpFlow() {
	r.flow.lanes, r.flow.archivers = map[decide.LaneKey]*decide.Lane{}, map[archiveKey]*stage{}
	r.flow.closer = r.newCloser()
}

func weigh(it *decide.Item) int { return it.Letter.Weight() }

func (r *Run) admit(it *decide.Item) {
	key, ordered := decide.LaneOf(it.Message())
	if it.Rule == decide.NoRule && !ordered {
		return
	}
	if r.flow.active++; it.Again {
		r.flow.strays++
	}
	r.flow.bytes += weigh(it)
	if !ordered {
		r.advance(it)
		return
	}
	if r.flow.lanes[key] == nil {
		r.flow.lanes[key] = &decide.Lane{Key: key}
	}
	it.Lane = r.flow.lanes[key]
	it.Lane.Waiting = append(it.Lane.Waiting, it)
	r.flow.queued++
	if it.Outcome == "" && it.Archive != nil && !r.canary.gated && !it.Lane.Blocked && r.halt == nil && !r.lapse.dropping {
		// Originals are written together, not one segment for each turn.
		r.archiveItem(it)
	}
	r.pumpLane(it.Lane)
}

// pumpLane lets go all that may go. A send waits until all before it are through.
func (r *Run) pumpLane(l *decide.Lane) {
	if l.Pumping {
		return
	}
	l.Pumping = true
	for len(l.Waiting) > 0 {
		it := l.Waiting[0]
		toSend := it.Rule != decide.NoRule && it.Outcome == ""
		if it.Archiving || ((toSend || it.Rule == decide.NoRule || it.Stays()) && l.Out > 0) {
			break
		}
		l.Waiting[0], l.Waiting = nil, l.Waiting[1:]
		if r.flow.queued--; r.lapse.dropping {
			r.drop(it)
			continue
		}
		if toSend && l.Blocked && r.halt == nil {
			it.End(dlqtype.Left, decide.OvertakeReason)
		}
		l.Out++
		it.Released = true
		r.advance(it)
	}
	l.Pumping = false
	if len(l.Waiting) == 0 && l.Out == 0 && !l.Blocked && !l.Holding {
		delete(r.flow.lanes, l.Key)
	}
}

// advance hands an item to its next step.
func (r *Run) advance(it *decide.Item) {
	pending := it.Outcome == "" || it.Taken || it.Awaits != nil || (it.Archive != nil && it.Segment == "")
	switch {
	case it.Rule == decide.NoRule || it.Stays() || !pending:
		r.clear(it)
	case r.lapse.dropping:
		r.drop(it)
	case r.halt != nil:
		it.End(dlqtype.Left, decide.StoppedReason)
		r.clear(it)
	case it.Taken:
		r.underWay.Go(func() { r.awaitOwner(it) })
	case it.Awaits != nil:
		if !r.flow.twins.Park(it) {
			r.advance(it)
		}
	case r.canary.holds(it):
		r.canary.pool = append(r.canary.pool, it)
	case it.Archive != nil && it.Segment == "":
		r.archiveItem(it)
	default:
		r.post(it)
	}
}

// clear ends an item's decisions, and lets go whatever waited for them.
func (r *Run) clear(it *decide.Item) {
	if it.Rule == decide.NoRule {
		r.retire(it)
	} else {
		if r.Deletes() && results.IsDone(it.Outcome) && !r.owner.Handled(it.Entry) {
			r.flow.settled.add(it.Message().ID)
		}
		r.flow.closer.add(it)
	}
	r.canary.landed(it)
	if it.KeptAs != nil {
		for _, duplicate := range r.flow.twins.Decide(*it.KeptAs, it.Outcome == dlqtype.Sent || it.Outcome == dlqtype.AlreadySent) {
			r.advance(duplicate)
		}
	}
	if l := it.Lane; l != nil {
		l.Out--
		l.Blocked = l.Blocked || r.HoldsBack(it)
		l.Holding = l.Holding || (r.Queue != nil && (it.Rule == decide.NoRule || it.Stays() || r.Plan.Keep))
		r.pumpLane(l)
	}
}

func (r *Run) retire(it *decide.Item) {
	if r.flow.active--; it.Again {
		r.flow.strays--
	}
	r.flow.bytes -= weigh(it)
}

// awaitOwner waits for another run to settle its claim, or to fall silent.
func (r *Run) awaitOwner(it *decide.Item) {
	var (
		verdict = idempotency.Verdict{Ruling: idempotency.Taken}
		err     error
	)
	deadline := time.Now().Add(r.Plan.Visibility + time.Second)
	for err == nil && verdict.Ruling == idempotency.Taken && time.Now().Before(deadline) && pause.For(r.reading, takenPoll) == nil {
		if err = r.Ledger.Reload(r.calls, []*idempotency.Entry{it.Entry}); err == nil {
			verdict, err = r.Ledger.Judge(r.calls, it.Intent)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		r.stop(err)
	case verdict.Ruling != idempotency.Taken:
		r.Obey(it, verdict)
	case r.halt == nil:
		it.End(dlqtype.Left, fmt.Sprintf("run %s is sending it", verdict.Earlier.Run))
	}
	r.advance(it)
	r.unstall()
}

// unstall wakes whatever waits on the flow. It gives up on duplicates whose
// kept copy, chosen by an earlier attempt, can no longer arrive.
func (r *Run) unstall() {
	twins := &r.flow.twins
	moving := r.flow.active - r.flow.queued - twins.Parked
	starved := r.intake.over || r.full() || (r.intake.dry && r.Queue != nil && r.Queue.FIFO)
	if twins.Parked > 0 && moving == 0 && r.intake.taking == 0 && starved {
		r.abandonDuplicates()
	}
	if !r.full() {
		r.roomy.Signal()
	}
	r.changed.Broadcast()
}

func (r *Run) abandonDuplicates() {
	for keeper := range r.flow.twins.Waiting {
		for _, duplicate := range r.flow.twins.Decide(keeper, false) {
			r.advance(duplicate)
		}
	}
}

// takeWaiting empties every step at which items wait for a call to be made.
func (r *Run) takeWaiting() []*decide.Item {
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
func (r *Run) proceed(it *decide.Item) {
	it.Archiving = false
	if it.Lane != nil && !it.Released {
		r.pumpLane(it.Lane)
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
