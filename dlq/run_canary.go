package dlq

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/internal/awsx"
)

// canary is the gate that holds the rest back while a few messages go first.
type canary struct {
	gated bool
	pool  []*item
	// flying counts the picks that are not through, and sent holds those that were accepted.
	flying int
	sent   []*item
	// doubtful counts the picks that got no answer, and so no ID to be known again by.
	doubtful int

	watchingUntil    time.Time
	asking, approved bool
	verdict          Verdict
	reason           string
}

// holds lets a FIFO message be archived, as a canary may be waiting behind it.
func (c *canary) holds(it *item) bool {
	return c.gated && !it.approved && (it.outcome == "" || (it.outcome == Archived && it.lane == nil))
}

func (c *canary) landed(it *item) {
	if !it.approved {
		return
	}
	c.flying--
	switch it.outcome {
	case Sent:
		c.sent = append(c.sent, it)
	case InDoubt:
		c.doubtful++
	}
}

// flyCanary runs with the lock held, and returns with the gate open or the run stopped.
func (r *Run) flyCanary() {
	c := &r.canary
	picked := r.sendCanary()
	if picked > 0 && r.halt == nil {
		verdict, reason := r.watchCanary()
		c.watchingUntil = time.Time{}
		if r.halt != nil && verdict != CanaryBounced {
			verdict, reason = CanaryUnchecked, "the run stopped during the watch"
		}
		c.verdict, c.reason = verdict, reason
	} else if picked > 0 {
		c.verdict, c.reason = CanaryUnchecked, "the run stopped before the watch"
	}
	switch {
	case picked == 0:
	case c.verdict == CanaryBounced:
		r.stop(verdictf("the canary bounced: %s", c.reason))
	case c.verdict == CanaryUnchecked && r.moreToSend() && !c.approved && !r.options.Attended:
		r.stop(verdictf("the canary is unchecked, so the rest stay: %s. Check the consumer, then resume with --canary 0 to let them go, or with a longer --watch if it was too short", c.reason))
	case c.verdict == CanaryUnchecked && r.moreToSend():
		c.asking = true
		r.until(func() bool { return c.approved || r.canaryBounced() })
		if c.asking = false; r.canaryBounced() {
			c.verdict, c.reason = CanaryBounced, r.bounceReason()
			r.stop(verdictf("the canary bounced: %s", c.reason))
		}
	}
	pool := c.pool
	c.gated, c.pool, c.sent = false, nil, slices.Clip(c.sent)
	for _, it := range pool {
		r.advance(it)
	}
	r.unstall()
}

func (r *Run) moreToSend() bool {
	return !r.intake.over || slices.ContainsFunc(r.canary.pool, func(it *item) bool { return it.outcome == "" })
}

// sendCanary spreads its picks over the causes. It picks in rounds, since a FIFO group offers one message at a time.
func (r *Run) sendCanary() (picked int) {
	c := &r.canary
	type kind struct {
		rule  int
		cause string
	}
	picks := map[kind]int{}
	still := func() bool { return r.flow.active == len(c.pool)+r.flow.queued+r.flow.twins.parked }
	for picked < r.plan.Canary && r.until(func() bool { return (r.intake.over || r.intake.dry || r.full()) && still() }) {
		before := picked
		for ; picked < r.plan.Canary; picked++ {
			best := -1
			for i, it := range c.pool {
				if it.outcome == "" && (best < 0 || picks[kind{it.rule, it.cause}] < picks[kind{c.pool[best].rule, c.pool[best].cause}]) {
					best = i
				}
			}
			if best < 0 {
				break
			}
			it := c.pool[best]
			c.pool = slices.Delete(c.pool, best, best+1)
			picks[kind{it.rule, it.cause}]++
			it.approved = true
			c.flying++
			r.advance(it)
		}
		if picked == before && !r.makeRoomForCanary() {
			break
		}
		r.changed.Broadcast()
	}
	r.until(func() bool { return c.flying == 0 })
	return picked
}

// makeRoomForCanary lets archiving go ahead when nothing that is held can be
// sent, and reports whether a message to send may still come.
func (r *Run) makeRoomForCanary() bool {
	c := &r.canary
	if r.intake.over || len(c.sent) > 0 {
		return false
	}
	pool := c.pool
	c.pool = nil
	for _, it := range pool {
		r.archiveItem(it)
	}
	met := r.intake.met
	return r.until(func() bool { return r.intake.over || r.intake.met > met })
}

func (r *Run) canaryBounced() bool { return r.watch.fresh+r.watch.handlerFailures > 0 }

func (r *Run) bounceReason() string {
	if r.watch.fresh == 0 {
		return fmt.Sprintf("the consumer failed on %d", r.watch.handlerFailures)
	}
	return fmt.Sprintf("%d of the %d sent came back", r.watch.fresh, len(r.canary.sent))
}

// exposure is where the canary went, and where it could come back.
type exposure struct {
	returns []dest.Return
	// clients read the queue that a return's consumer takes messages from.
	clients map[*awsx.Queue]*awsx.Clients
	slowest time.Duration
	// async is false if every destination has answered for the consumer itself.
	async bool
	// unseen is why some bounce could not be seen at all.
	unseen string
	// lastWaiting is when a consumer's queue last had messages that it had not taken.
	lastWaiting time.Time
}

func (r *Run) exposure() exposure {
	e := exposure{clients: map[*awsx.Queue]*awsx.Clients{}}
	if r.canary.doubtful > 0 {
		e.unseen = fmt.Sprintf("%d of it got no clear answer, so a failure of those would not be seen", r.canary.doubtful)
	}
	seen := map[*dest.Destination]bool{}
	for _, it := range r.canary.sent {
		to := it.delivery.To
		if seen[to] || to.Kind == dest.Function || to.Kind == dest.Webhook {
			continue
		}
		seen[to], e.async = true, true
		r.until(func() bool { _, known := r.watch.returns[to]; return known })
		returns := slices.DeleteFunc(slices.Clone(r.watch.returns[to]), func(back dest.Return) bool { return back.DeadLetterARN == "" })
		if len(returns) == 0 {
			e.unseen = fmt.Sprintf("no dead-letter queue is known for %s, so a failure would not be seen", awsx.Name(to.Name))
		}
		for _, back := range returns {
			e.returns, e.slowest = append(e.returns, back), max(e.slowest, back.After)
			if back.After == 0 && r.plan.Watch == 0 {
				e.unseen = fmt.Sprintf("how long a bounce to %s takes is not known; say how long to wait with --watch", awsx.Name(back.DeadLetterARN))
			}
			if back.Via != nil {
				e.clients[back.Via] = to.Clients
			}
		}
	}
	return e
}

func (r *Run) watchCanary() (Verdict, string) {
	c, sentAt := &r.canary, time.Now()
	e := r.exposure()
	watch := cmp.Or(r.plan.Watch, watchFor(e.slowest))
	switch {
	case r.canaryBounced():
		return CanaryBounced, r.bounceReason()
	case len(c.sent) == 0:
		return CanaryUnchecked, cmp.Or(e.unseen, "none of it could be sent")
	case !e.async && e.unseen == "":
		return CanaryPassed, fmt.Sprintf("%d sent, and none failed", len(c.sent))
	case len(e.returns) == 0:
		return CanaryUnchecked, e.unseen
	case r.plan.Watch == 0 && !r.moreToSend():
		return CanaryUnchecked, "there was nothing more to send, and --watch was not given"
	case watch == 0:
		return CanaryUnchecked, e.unseen
	}

	c.watchingUntil = sentAt.Add(watch)
	waiting := ""
	for ended := false; !ended; {
		step := time.Now().Add(max(time.Second, watch/30))
		if ended = !step.Before(c.watchingUntil); ended {
			step = c.watchingUntil
		}
		if !r.untilTime(step, func() bool { return r.canaryBounced() || c.approved }) || r.canaryBounced() || c.approved {
			break
		}
		r.unlocked(func() { waiting = r.untaken(&e, sentAt) })
	}
	hidden := ""
	if !r.canaryBounced() && !c.approved && r.halt == nil {
		hidden = r.hidesBounces(e)
	}
	switch {
	case r.canaryBounced():
		// The others of a failing canary are usually just behind the first.
		r.untilTime(time.Now().Add(time.Second), func() bool { return r.watch.fresh >= len(c.sent) })
		return CanaryBounced, r.bounceReason()
	case c.approved:
		return CanaryUnchecked, "a person let the rest go before the watch ended"
	case watch < e.slowest:
		return CanaryUnchecked, fmt.Sprintf("the watch of %s is shorter than the %s that a bounce takes", watch, e.slowest)
	case e.unseen != "":
		return CanaryUnchecked, e.unseen
	case waiting != "":
		return CanaryUnchecked, waiting
	case hidden != "":
		return CanaryUnchecked, hidden
	}
	return CanaryPassed, fmt.Sprintf("%d sent, none came back in %s", len(c.sent), watch)
}

// untaken says why the canary may not have been through its consumer yet, or nothing if it has.
func (r *Run) untaken(e *exposure, sentAt time.Time) (why string) {
	for queue, clients := range e.clients {
		now := r.readDepth(clients, queue)
		switch {
		case now == nil:
			why = fmt.Sprintf("the depth of %s cannot be read, so the consumer may not have taken them", queue.Name)
		case now.Visible+now.Delayed > 0:
			why = fmt.Sprintf("the consumer may not have taken them: %s still has %d waiting", queue.Name, now.Visible+now.Delayed)
			e.lastWaiting = time.Now()
		case now.InFlight > 0 && (time.Since(e.lastWaiting) < e.slowest || time.Since(sentAt) < e.slowest):
			why = fmt.Sprintf("the consumer of %s took them late, and may still be retrying", queue.Name)
		}
	}
	return why
}

// hidesBounces says why a bounce could have landed without being met.
func (r *Run) hidesBounces(e exposure) string {
	for _, back := range e.returns {
		name := awsx.Name(back.DeadLetterARN)
		if why := r.watch.blind[back.DeadLetterARN]; why != "" {
			return fmt.Sprintf("a bounce in %s would not be seen: %s", name, why)
		}
		if back.DeadLetterARN != r.drained() {
			continue
		}
		if slices.ContainsFunc(r.canary.sent, func(it *item) bool { return it.lane != nil && r.flow.lanes[it.lane.key] != nil }) {
			return fmt.Sprintf("a bounce in %s would not be seen: %s", name, lease.FIFOHides)
		}
		if (!r.intake.dry || r.intake.overLimit) && !r.depthFellByAll() {
			return fmt.Sprintf("a bounce in %s would not be seen: %v, and its depth has not fallen by what was sent", name, errNoSight)
		}
	}
	return ""
}

// depthFellByAll is the evidence that is left when the end of the queue is out of sight.
func (r *Run) depthFellByAll() (fell bool) {
	deleted := r.watch.deleted
	r.unlocked(func() {
		now, err := r.engine.clients.Refresh(r.reading, r.queue)
		fell = err == nil && deleted > 0 && now.Depth() == r.queue.Depth()-deleted
	})
	return fell
}
