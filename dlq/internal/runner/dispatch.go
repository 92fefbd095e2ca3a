package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/pace"
)

// sender holds the messages that are ready, by destination, and sends them at the run's pace.
type sender struct {
	r      *Run
	queues []*destQueue
	turn   int
	rate   dlqtype.Rate
	pacer  *pace.Pacer
	// repace wakes dispatch from its wait for the rate limiter.
	repace chan struct{}
	// unsettled has a channel for each call between its claim and its record.
	unsettled map[chan struct{}]bool

	// unknownCalls counts the calls in a row that got no clear answer.
	unknownCalls int
	// unreachable means that the last call got no connection.
	unreachable         bool
	busySince, lastSend time.Time
}

// destQueue is what is ready for one destination.
type destQueue struct {
	to    *dest.Destination
	ready []*message
	// barred is why the destination will take nothing.
	barred error
	// running counts its calls under way, and maxRunning, if not zero, is how many it has shown that it takes at once.
	running, maxRunning int
	// notBefore spaces out the calls to a destination that cannot be reached.
	notBefore time.Time
}

func newSender(r *Run) sender {
	return sender{r: r, rate: r.Plan.Rate, pacer: pace.New(float64(r.Plan.Rate)), repace: make(chan struct{}, 1), unsettled: map[chan struct{}]bool{}}
}

func (s *sender) setRate(rate dlqtype.Rate) {
	s.rate = rate
	s.pacer.Set(float64(rate))
	s.wake()
}

func (s *sender) wake() {
	select {
	case s.repace <- struct{}{}:
	default:
	}
	s.r.changed.Broadcast()
}

func (s *sender) add(m *message) {
	i := slices.IndexFunc(s.queues, func(q *destQueue) bool { return q.to == m.Delivery.To })
	if i < 0 {
		i, s.queues = len(s.queues), append(s.queues, &destQueue{to: m.Delivery.To})
		s.r.watch.addDestination(m.Delivery.To)
	}
	switch q := s.queues[i]; {
	case q.barred != nil:
		m.Decision = m.Failed(decide.Passing("%v", q.barred))
		s.r.flow.advance(m)
	case m.refusals > 0 || m.alone:
		q.ready = slices.Insert(q.ready, 0, m)
	default:
		q.ready = append(q.ready, m)
	}
}

func (s *sender) takeAll() (ready []*message) {
	for _, q := range s.queues {
		ready, q.ready = append(ready, q.ready...), nil
	}
	return ready
}

// dispatch starts the sends. A message is claimed only once the limiter has let it go. Unlocked.
func (s *sender) dispatch() {
	r := s.r
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var q *destQueue
		if !r.until(func() bool { q = s.nextQueue(); return q != nil }) {
			return
		}
		if safe := s.firstSafeMoment(q.to); time.Now().Before(safe) {
			r.untilTime(safe, func() bool { return r.intake.wasOver })
			continue
		}
		if r.canary.gating() && !r.watch.covers(q.to) {
			r.until(func() bool { return r.watch.covers(q.to) })
			continue
		}
		if time.Now().Before(q.notBefore) {
			r.untilTime(q.notBefore, func() bool { return false })
			continue
		}
		size := s.batchSize(q)
		if !s.awaitTurn(size) || !s.maySend() || len(q.ready) == 0 {
			continue
		}
		size = min(size, s.batchSize(q))
		batch := slices.Clone(q.ready[:size])
		clear(q.ready[:size])
		q.ready = q.ready[size:]
		for _, m := range batch {
			r.flow.enter(m, sending)
		}
		s.turn++
		q.running++
		r.canary.beforeSend()
		settled := make(chan struct{})
		s.unsettled[settled] = true
		r.workers.Go(func() { s.send(q, batch, settled) })
	}
}

// maySend is asked before every claim.
func (s *sender) maySend() bool {
	return !s.r.stopped() && !s.r.paused && !s.r.recovery.lapsed() && !s.r.watch.blind()
}

// nextQueue takes destinations in turn.
func (s *sender) nextQueue() *destQueue {
	for i := range s.queues {
		q := s.queues[(s.turn+i)%len(s.queues)]
		switch {
		case len(q.ready) == 0, len(s.unsettled) >= s.pacer.Calls(s.batchSize(q)), q.maxRunning > 0 && q.running >= q.maxRunning:
		case s.unknownCalls > 0 && len(s.unsettled) > 0:
			// Each call in an outage puts its messages in doubt.
		case s.maySend():
			return q
		}
	}
	return nil
}

// firstSafeMoment keeps a bounce from being stamped with the very second that
// the run still covers. An unpaced send to a queue does not wait: the ledger
// knows such a bounce by its ID.
func (s *sender) firstSafeMoment(to *dest.Destination) time.Time {
	r := s.r
	if r.Queue == nil || r.Exact || r.intake.wasOver || (to.Kind == dest.Queue && s.pacer.Unlimited()) {
		return time.Time{}
	}
	return r.began.Add(time.Second)
}

func (s *sender) batchSize(q *destQueue) int {
	size, bytes := 1, q.ready[0].Delivery.Size
	for most := min(len(q.ready), q.to.MaxBatch, s.pacer.Batch()); size < most && !q.ready[0].alone && !q.ready[size].alone; size++ {
		if bytes += q.ready[size].Delivery.Size; bytes > q.to.MaxBatchBytes {
			break
		}
	}
	return size
}

// awaitTurn reports false if the pace was changed meanwhile.
func (s *sender) awaitTurn(size int) (granted bool) {
	reservation := s.pacer.Reserve(size)
	delay := reservation.Delay()
	if delay == 0 {
		return true
	}
	s.r.unlocked(func() {
		select {
		case <-time.After(delay):
			granted = true
		case <-s.repace:
			reservation.Cancel()
		}
	})
	return granted
}

// awaitSettlements waits briefly for the sends under way to be recorded, so that one that bounces at once is known. Unlocked.
func (s *sender) awaitSettlements() {
	var calls []chan struct{}
	s.r.locked(func() { calls = slices.Collect(maps.Keys(s.unsettled)) })
	if len(calls) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(s.r.reading, 2*time.Second)
	defer cancel()
	for _, settled := range calls {
		select {
		case <-settled:
		case <-ctx.Done():
		}
	}
}
