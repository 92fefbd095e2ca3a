package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
)

// outbox holds what is ready to be sent, by destination.
type outbox struct {
	trays []*tray
	turn  int
	// flights has a channel for each call between its claim and its record.
	flights map[chan struct{}]bool

	// unknownCalls counts the calls in a row that got no clear answer.
	unknownCalls int
	// unreachable means that the last call got no connection.
	unreachable bool
	busySince   time.Time
	lastSend    time.Time
}

type tray struct {
	to    *dest.Destination
	items []*decide.Item
	// barred is why the destination will take nothing.
	barred error
	// running counts its calls under way, and maxRunning, if not zero, is how many it has shown that it takes at once.
	running, maxRunning int
	// notBefore spaces out the calls to a destination that cannot be reached.
	notBefore time.Time
}

func (o *outbox) takeAll() (items []*decide.Item) {
	for _, t := range o.trays {
		items, t.items = append(items, t.items...), nil
	}
	return items
}

func (r *Run) trayFor(to *dest.Destination) *tray {
	for _, t := range r.outbox.trays {
		if t.to == to {
			return t
		}
	}
	r.outbox.trays = append(r.outbox.trays, &tray{to: to})
	r.watchReturns(to)
	return r.outbox.trays[len(r.outbox.trays)-1]
}

func (r *Run) post(it *decide.Item) {
	t := r.trayFor(it.Delivery.To)
	switch {
	case t.barred != nil:
		it.End(dlqtype.Failed, t.barred.Error())
		r.clear(it)
	case it.Refusals > 0 || it.Alone:
		t.items = slices.Insert(t.items, 0, it)
	default:
		t.items = append(t.items, it)
	}
}

// dispatch starts sends at the run's pace. A message is claimed only once the limiter has let it go.
func (r *Run) dispatch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outbox.flights = map[chan struct{}]bool{}
	for {
		var next *tray
		if !r.until(func() bool { next = r.nextTray(); return next != nil || r.reading.Err() != nil }) || next == nil {
			return
		}
		if safe := r.firstSafeMoment(next.to); time.Now().Before(safe) {
			r.untilTime(safe, func() bool { return r.intake.closed })
			continue
		}
		if time.Now().Before(next.notBefore) {
			r.untilTime(next.notBefore, func() bool { return false })
			continue
		}
		size := r.batchSize(next)
		if !r.awaitTurn(size) || !r.maySend() || len(next.items) == 0 {
			continue
		}
		size = min(size, r.batchSize(next))
		batch := slices.Clone(next.items[:size])
		clear(next.items[:size])
		next.items = next.items[size:]
		r.outbox.turn++
		next.running++
		r.canary.sending(r.watch.sightLosses)
		flight := make(chan struct{})
		r.outbox.flights[flight] = true
		r.underWay.Go(func() { r.send(next, batch, flight) })
	}
}

// maySend is asked before every claim.
func (r *Run) maySend() bool { return r.halt == nil && !r.paused && !r.leaseLapsed() && !r.blind() }

// nextTray takes destinations in turn.
func (r *Run) nextTray() *tray {
	box := &r.outbox
	for i := range box.trays {
		t := box.trays[(box.turn+i)%len(box.trays)]
		switch {
		case len(t.items) == 0, len(box.flights) >= r.pacer.Calls(r.batchSize(t)), t.maxRunning > 0 && t.running >= t.maxRunning:
		case box.unknownCalls > 0 && len(box.flights) > 0:
			// Each call in an outage puts its messages in doubt.
		case r.maySend():
			return t
		}
	}
	return nil
}

// firstSafeMoment keeps a bounce from being stamped with the very second that
// the run still covers. An unpaced send to a queue does not wait: the ledger
// knows such a bounce by its ID.
func (r *Run) firstSafeMoment(to *dest.Destination) time.Time {
	if r.Queue == nil || r.Exact || r.intake.closed || (to.Kind == dest.Queue && r.pacer.Unlimited()) {
		return time.Time{}
	}
	return r.began.Add(time.Second)
}

func (r *Run) batchSize(t *tray) int {
	size, bytes := 1, t.items[0].Delivery.Size
	for most := min(len(t.items), t.to.MaxBatch, r.pacer.Batch()); size < most && !t.items[0].Alone && !t.items[size].Alone; size++ {
		if bytes += t.items[size].Delivery.Size; bytes > t.to.MaxBatchBytes {
			break
		}
	}
	return size
}

// awaitTurn reports false if the pace was changed meanwhile.
func (r *Run) awaitTurn(size int) (granted bool) {
	reservation := r.pacer.Reserve(size)
	delay := reservation.Delay()
	if delay == 0 {
		return true
	}
	r.unlocked(func() {
		timer := time.NewTimer(delay)
		defer timer.Stop()
		select {
		case <-timer.C:
			granted = true
		case <-r.repace:
			reservation.Cancel()
		}
	})
	return granted
}

// awaitSettlements waits briefly for the sends under way to be recorded, so that one that bounces at once is known.
func (r *Run) awaitSettlements() {
	var flights []chan struct{}
	r.locked(func() { flights = slices.Collect(maps.Keys(r.outbox.flights)) })
	if len(flights) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.reading, 2*time.Second)
	defer cancel()
	for _, flight := range flights {
		select {
		case <-flight:
		case <-ctx.Done():
		}
	}
}
