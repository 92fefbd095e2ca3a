package runner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
)

// lastLook is how long a reading may take to catch up at the end of a watch.
const lastLook = 10 * time.Second

// canary is the gate that holds the rest back while a few messages go first.
type canary struct {
	gated bool
	pool  []*decide.Item
	// picked counts its messages, flying those that are not through, and sent holds those that were accepted.
	picked, flying int
	sent           []*decide.Item
	// doubtful counts the picks that got no answer, and so no ID to be known again by.
	doubtful int
	// sightLosses is the watch's count at the first send.
	sightLosses int

	watchingUntil    time.Time
	asking, approved bool
	verdict          dlqtype.Verdict
	reason           string
}

// holds lets a FIFO message be archived, as a canary may be waiting behind it.
func (c *canary) holds(it *decide.Item) bool {
	return c.gated && !it.Approved && (it.Outcome == "" || (it.Outcome == dlqtype.Archived && it.Lane == nil))
}

func (c *canary) landed(it *decide.Item) {
	if !it.Approved {
		return
	}
	c.flying--
	switch it.Outcome {
	case dlqtype.Sent:
		c.sent = append(c.sent, it)
	case dlqtype.InDoubt:
		c.doubtful++
	}
}

func (c *canary) dropped(it *decide.Item) {
	if it.Approved {
		c.picked, c.flying = c.picked-1, c.flying-1
	}
}

func (c *canary) sending(sightLosses func() int) {
	if c.gated && len(c.sent) == 0 {
		c.sightLosses = sightLosses()
	}
}

// flyCanary runs with the lock held, and returns with the gate open or the run stopped.
func (r *Run) flyCanary() {
	c := &r.canary
	r.sendCanary()
	picked := c.picked
	if picked > 0 && r.halt == nil {
		verdict, reason := r.watchCanary()
		c.watchingUntil = time.Time{}
		if r.halt != nil && verdict != dlqtype.CanaryBounced {
			verdict, reason = dlqtype.CanaryUnchecked, "the run stopped during the watch"
		}
		c.verdict, c.reason = verdict, reason
	} else if picked > 0 {
		c.verdict, c.reason = dlqtype.CanaryUnchecked, "the run stopped before the watch"
	}
	switch {
	case picked == 0:
	case c.verdict == dlqtype.CanaryBounced:
		r.stop(verdictf("the canary bounced: %s", c.reason))
	case c.verdict == dlqtype.CanaryUnchecked && r.moreToSend() && !c.approved && !r.options.Attended:
		r.stop(verdictf("the canary is unchecked, so the rest stay: %s. Check the consumer, then resume with --canary 0 to let them go, or with a longer --watch if it was too short", c.reason))
	case c.verdict == dlqtype.CanaryUnchecked && r.moreToSend():
		c.asking = true
		r.until(func() bool { return c.approved || r.canaryBounced() })
		if c.asking = false; r.canaryBounced() {
			c.verdict, c.reason = dlqtype.CanaryBounced, r.bounceReason()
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
	return !r.intake.over || slices.ContainsFunc(r.canary.pool, func(it *decide.Item) bool { return it.Outcome == "" })
}

// sendCanary spreads its picks over the causes. It picks in rounds, since a FIFO group offers one message at a time.
func (r *Run) sendCanary() {
	c := &r.canary
	type kind struct {
		rule  int
		cause string
	}
	picks := map[kind]int{}
	readEnough := func() bool {
		return !r.lapse.dropping && (r.intake.over || r.intake.dry || r.full() || (r.Queue != nil && r.intake.met >= max(1, r.Queue.Depth())))
	}
	still := func() bool { return r.flow.active == len(c.pool)+r.flow.queued+r.flow.twins.Parked }
	for r.until(func() bool { return c.flying == 0 }) && c.picked < r.Plan.Canary && r.until(func() bool { return readEnough() && still() }) {
		before := c.picked
		for ; c.picked < r.Plan.Canary; c.picked++ {
			best := -1
			for i, it := range c.pool {
				if it.Outcome == "" && (best < 0 || picks[kind{it.Rule, it.Cause}] < picks[kind{c.pool[best].Rule, c.pool[best].Cause}]) {
					best = i
				}
			}
			if best < 0 {
				break
			}
			it := c.pool[best]
			c.pool = slices.Delete(c.pool, best, best+1)
			picks[kind{it.Rule, it.Cause}]++
			it.Approved = true
			c.flying++
			r.advance(it)
		}
		if c.picked == before && !r.makeRoomForCanary() {
			break
		}
		r.changed.Broadcast()
	}
}

// makeRoomForCanary lets archiving go ahead when nothing that is held can be
// sent, and reports whether a message to send may still come.
func (r *Run) makeRoomForCanary() bool {
	c := &r.canary
	if r.intake.over || (len(c.sent) > 0 && (r.intake.dry || r.full())) {
		return false
	}
	if met := r.intake.met; !r.intake.dry && !r.full() {
		return r.until(func() bool { return r.intake.over || r.intake.dry || r.intake.met != met })
	}
	pool := c.pool
	c.pool = nil
	for _, it := range pool {
		r.archiveItem(it)
	}
	met := r.intake.met
	return r.until(func() bool { return r.intake.over || r.intake.met != met })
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
		to := it.Delivery.To
		if seen[to] || to.RunsConsumer() {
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
			if back.After == 0 && r.Plan.Watch == 0 {
				e.unseen = fmt.Sprintf("how long a bounce to %s takes is not known; say how long to wait with --watch", awsx.Name(back.DeadLetterARN))
			}
			if back.Via != nil {
				e.clients[back.Via] = to.Clients
			}
		}
	}
	return e
}

func (r *Run) watchCanary() (dlqtype.Verdict, string) {
	c, sentAt := &r.canary, time.Now()
	e := r.exposure()
	watch := cmp.Or(r.Plan.Watch, decide.WatchFor(e.slowest))
	switch {
	case r.canaryBounced():
		return dlqtype.CanaryBounced, r.bounceReason()
	case len(c.sent) == 0:
		return dlqtype.CanaryUnchecked, cmp.Or(e.unseen, "none of it could be sent")
	case !e.async && e.unseen == "":
		return dlqtype.CanaryPassed, fmt.Sprintf("%d sent, and none failed", len(c.sent))
	case len(e.returns) == 0:
		return dlqtype.CanaryUnchecked, e.unseen
	case r.Plan.Watch == 0 && !r.moreToSend():
		return dlqtype.CanaryUnchecked, "there was nothing more to send, and --watch was not given"
	case watch == 0:
		return dlqtype.CanaryUnchecked, e.unseen
	}

	c.watchingUntil = sentAt.Add(watch)
	waiting, rival := "", ""
	for ended := false; !ended; {
		step := time.Now().Add(max(time.Second, watch/30))
		if ended = !step.Before(c.watchingUntil); ended {
			step = c.watchingUntil
		}
		if !r.untilTime(step, func() bool { return r.canaryBounced() || c.approved }) || r.canaryBounced() || c.approved {
			break
		}
		r.unlocked(func() { waiting, rival = r.untaken(&e, sentAt), cmp.Or(rival, r.otherReader(e)) })
	}
	hidden := ""
	if !r.canaryBounced() && !c.approved && r.halt == nil {
		hidden = cmp.Or(r.hidesBounces(e, sentAt), rival)
	}
	switch {
	case r.canaryBounced():
		// The others of a failing canary are usually just behind the first.
		r.untilTime(time.Now().Add(time.Second), func() bool { return r.watch.fresh >= len(c.sent) })
		return dlqtype.CanaryBounced, r.bounceReason()
	case c.approved:
		return dlqtype.CanaryUnchecked, "a person let the rest go before the watch ended"
	case watch < e.slowest:
		return dlqtype.CanaryUnchecked, fmt.Sprintf("the watch of %s is shorter than the %s that a bounce takes", watch, e.slowest)
	case e.unseen != "":
		return dlqtype.CanaryUnchecked, e.unseen
	case waiting != "":
		return dlqtype.CanaryUnchecked, waiting
	case hidden != "":
		return dlqtype.CanaryUnchecked, hidden
	}
	return dlqtype.CanaryPassed, fmt.Sprintf("%d sent, none came back in %s", len(c.sent), watch)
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

// otherReader says who else could take a bounce out of a watched queue.
func (r *Run) otherReader(e exposure) string {
	for _, back := range e.returns {
		name := awsx.Name(back.DeadLetterARN)
		runs, _ := r.Ledger.LiveRuns(r.reading, back.DeadLetterARN) // A ledger that fails stops the run at its next heartbeat.
		if i := slices.IndexFunc(runs, func(run string) bool { return run != r.Run }); i >= 0 {
			return fmt.Sprintf("run %s was reading %s too, and could have taken a bounce", runs[i], name)
		}
		if back.DeadLetterARN == r.drained() && r.CheckNoMove(r.reading).Status == dlqtype.CheckFailed {
			return fmt.Sprintf("a move task was running on %s, and could have taken a bounce", name)
		}
	}
	return ""
}

// hidesBounces takes a last look at each watched queue, and says why a bounce could have landed without being received.
func (r *Run) hidesBounces(e exposure, sentAt time.Time) string {
	c := &r.canary
	// A receive whose reply was lost hides its messages for a visibility timeout.
	deadline := time.Now().Add(r.Plan.Visibility + lastLook)
	why := ""
	for _, back := range e.returns {
		q, source := r.watch.queues[back.DeadLetterARN], back.DeadLetterARN == r.drained()
		caughtUp := func() bool { return q.reading && !q.holder.Sight().CaughtUp.Before(c.watchingUntil) }
		r.untilTime(deadline, func() bool {
			return caughtUp() || r.canaryBounced() || q.unseen != "" || (source && (!q.reading || r.full()))
		})
		unseen := q.unseen
		switch {
		case unseen != "" || r.canaryBounced():
		case r.watch.sightLosses() > c.sightLosses:
			unseen = "the queue went unread for part of the watch, in an outage or while this process was suspended"
		case source && slices.ContainsFunc(c.sent, func(it *decide.Item) bool { return it.Lane != nil && r.flow.lanes[it.Lane.Key] != nil }):
			unseen = lease.FIFOHides
		case !caughtUp() && !(source && r.depthFellByAll()):
			unseen = errNoSight.Error()
		case source && time.Since(sentAt) >= workspace.CountLag && r.othersHold():
			unseen = "someone else is holding messages there"
		}
		if unseen != "" {
			why = cmp.Or(why, fmt.Sprintf("a bounce in %s would not be seen: %s", awsx.Name(back.DeadLetterARN), unseen))
		}
	}
	return why
}

// othersHold reports whether more of the source is in flight than this run has ever held.
func (r *Run) othersHold() (others bool) {
	deleted := r.watch.deleted
	r.unlocked(func() {
		now, err := r.Workspace.Clients.Refresh(r.reading, r.Queue)
		others = err == nil && now.InFlight > r.holder.Held()+deleted
	})
	return others
}

// depthFellByAll is the evidence that is left when the end of the queue is out of sight.
func (r *Run) depthFellByAll() (fell bool) {
	deleted := r.watch.deleted
	r.unlocked(func() {
		now, err := r.Workspace.Clients.Refresh(r.reading, r.Queue)
		fell = err == nil && deleted > 0 && now.Depth() == r.Queue.Depth()-deleted
	})
	return fell
}
