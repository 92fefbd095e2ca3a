package runner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/drain"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
)

const (
	// lastLook is how long a reading may take to catch up at the end of a watch.
	lastLook = 10 * time.Second
	// maxOvertime is how much longer a watch may last, to make up for counts that lag.
	maxOvertime = 2 * drain.CountsSettle
	maxPollGap  = 5 * time.Second
)

const sightLost = "the DLQ could not be read for part of the watch, because of an outage or a sleep"

func (c *canary) bounced() bool { return c.r.watch.failures() > 0 }

func (c *canary) bounceReason() string {
	switch r := c.r; {
	case len(r.logs.failed) > 0:
		return fmt.Sprintf("the consumer logged a failure for %d of the %d sent%s", len(r.logs.failed), len(c.sent), r.logs.example())
	case r.watch.fresh > 0:
		return fmt.Sprintf("%d of the %d sent came back", r.watch.fresh, len(c.sent))
	}
	return fmt.Sprintf("the consumer failed on %d", c.r.watch.handlerFailures)
}

// judge watches the canary, and gives the verdict with its reason.
func (c *canary) judge() (dlqtype.Verdict, string) {
	doubt, evidence := c.watch()
	c.watchingUntil = time.Time{}
	switch r := c.r; {
	case c.bounced():
		// The others of a failing canary are usually just behind the first.
		r.untilTime(time.Now().Add(time.Second), func() bool { return r.watch.failures() >= len(c.sent) })
		return dlqtype.CanaryBounced, c.bounceReason()
	case r.stopped():
		return dlqtype.CanaryUnchecked, "the run stopped before the watch ended"
	case doubt != "":
		return dlqtype.CanaryUnchecked, doubt
	}
	return dlqtype.CanaryPassed, evidence
}

// watch returns early at a bounce or a stop. Otherwise it returns why the canary proves nothing, or else its evidence.
func (c *canary) watch() (doubt, evidence string) {
	r := c.r
	e := c.exposure()
	length := cmp.Or(r.Plan.Watch, decide.WatchFor(e.slowest))
	switch {
	case len(c.sent) == 0:
		return cmp.Or(e.unseen, "no canary message could be sent"), ""
	case !e.async:
		return e.unseen, fmt.Sprintf("%d sent, and none failed", len(c.sent))
	case len(e.returns) > 0 && r.Plan.Watch == 0 && !c.moreToSend():
		return "the canary was all there was to send, so it was not watched; " + advice.LongerWatch.In(r.calls), ""
	case len(e.returns) == 0 && (r.Plan.Watch == 0 || r.logs.reader == nil), length == 0:
		return e.unseen, ""
	}

	c.watchingUntil = e.sentAt.Add(length)
	cutShort := func() bool { return c.bounced() || r.watch.waived || r.stopped() }
	handled := func() bool { return e.oneConsumer && c.unacknowledged == 0 && r.logs.handledAll(c.sent) }
	var rival, drained string
	for ended := false; !ended && drained == ""; {
		step := time.Now().Add(min(max(time.Second, length/30), maxPollGap, time.Until(c.watchingUntil)))
		switch r.untilTime(step, func() bool { return cutShort() || handled() }); {
		case cutShort():
			return "you sent the rest before the watch ended", ""
		case handled() && r.watch.sightLosses() == c.sightLosses:
			return "", fmt.Sprintf("%d sent, and the consumer's log shows that it handled each one", len(c.sent))
		case handled():
			return "a failure would not be seen: " + sightLost, ""
		}
		r.unlocked(func() { drained, rival = e.poll(r), cmp.Or(rival, c.otherReader(e)) })
		if !time.Now().Before(c.watchingUntil) && length >= e.slowest {
			c.extendWatch(e, length)
		}
		ended = !time.Now().Before(c.watchingUntil)
	}
	c.watchingUntil = time.Now()
	hidden := c.hidesBounces(e)
	switch {
	case drained != "":
		return cmp.Or(e.unseen, hidden, rival), fmt.Sprintf("%d sent, none came back, and %s", len(c.sent), drained)
	case length < e.slowest:
		return fmt.Sprintf("the watch of %s is shorter than the %s that a failed message takes to come back", length, e.slowest), ""
	}
	return cmp.Or(e.unseen, e.doubt(), hidden, rival), fmt.Sprintf("%d sent, none came back in %s", len(c.sent), time.Since(e.sentAt).Round(time.Second))
}

// extendWatch waits for counts that postdate the send, and for the retries of messages that were taken late.
func (c *canary) extendWatch(e *exposure, length time.Duration) {
	if len(e.consumers) > 0 && time.Now().Before(e.countsFrom) && c.sourceShows(c.countsKeepUp) {
		e.countsFrom = e.polledAt
	}
	for _, q := range e.consumers {
		if due := q.due(e.countsFrom); due.After(c.watchingUntil) && due.Sub(e.sentAt) <= length+maxOvertime {
			c.watchingUntil = due
		}
	}
}

// otherReader says who else could take a bounce out of a watched queue. Unlocked.
func (c *canary) otherReader(e *exposure) string {
	r := c.r
	for _, back := range e.returns {
		name := awsx.Name(back.DeadLetterARN)
		runs, _ := r.Ledger.LiveRuns(r.reading, back.DeadLetterARN) // A ledger that fails stops the run at its next heartbeat.
		if i := slices.IndexFunc(runs, func(run string) bool { return run != r.RunID }); i >= 0 {
			return fmt.Sprintf("run %s was reading %s too, and could have received a message that came back", runs[i], name)
		}
		if back.DeadLetterARN == r.sourceARN() && r.MoveTaskRunning(r.reading) != nil {
			return fmt.Sprintf("a move task was running on %s, and could have received a message that came back", name)
		}
	}
	return ""
}

// hidesBounces takes a last look at each watched queue, and says why a bounce could have landed without being received.
func (c *canary) hidesBounces(e *exposure) (why string) {
	r := c.r
	for _, back := range e.returns {
		if why = c.hiddenIn(back, e.sentAt); why != "" || c.bounced() || r.stopped() {
			break
		}
	}
	return why
}

func (c *canary) hiddenIn(back dest.Return, sentAt time.Time) string {
	r := c.r
	q, source := r.watch.queues[back.DeadLetterARN], back.DeadLetterARN == r.sourceARN()
	shared := q.unseen == "" && q.reading && c.staysShared(q, sentAt)
	caughtUp := func() bool { return q.reading && !q.holder.Sight().CaughtUp.Before(c.watchingUntil) }
	// A receive whose reply was lost hides its messages for a visibility timeout.
	r.untilTime(time.Now().Add(r.Plan.Visibility+lastLook), func() bool {
		return caughtUp() || shared || c.bounced() || q.unseen != "" || (source && (!q.reading || r.intake.full()))
	})
	unseen := q.unseen
	switch {
	case unseen != "" || c.bounced():
	case r.watch.sightLosses() > c.sightLosses:
		unseen = sightLost
	case shared:
		unseen = "another reader has messages of that queue in flight"
	case c.behindHeldGroup(q) && (!source || !c.sourceShows(c.depthFellByAll)):
		unseen = lease.FIFOHides
	case !caughtUp() && (!source || !c.sourceShows(c.depthFellByAll)):
		unseen = errTooDeep.Error()
	}
	if unseen == "" {
		return ""
	}
	return fmt.Sprintf("a message that came back to %s would not be seen: %s", awsx.Name(back.DeadLetterARN), unseen)
}

// behindHeldGroup asks the holder, as the flow knows nothing of the bounces that the run holds, or of other queues.
func (c *canary) behindHeldGroup(q *watchedQueue) bool {
	held := q.heldGroups()
	return slices.ContainsFunc(c.sent, func(m *message) bool { return held[m.Delivery.GroupID] > 0 })
}

// sourceShows reads the source queue's counts, and tests them against what this attempt holds and has deleted.
func (c *canary) sourceShows(test func(now *awsx.Queue, held, deleted int) bool) (shown bool) {
	r, deleted := c.r, c.r.closer.deleted
	if r.Queue == nil {
		return false
	}
	r.unlocked(func() {
		held := r.holder.Held()
		now, err := r.Workspace.Clients.Refresh(r.reading, r.Queue)
		shown = err == nil && test(now, held, deleted)
	})
	return shown
}

// staysShared gives another reader, such as a peek, time to let go of what may be a bounce, and counts that lag time to catch up.
func (c *canary) staysShared(q *watchedQueue, sentAt time.Time) bool {
	r := c.r
	deadline := time.Now().Add(max(r.Plan.Visibility, awsx.CountLag+lastLook-time.Since(sentAt)))
	cutShort := func() bool { return c.bounced() || r.watch.waived || r.stopped() }
	for c.othersHold(q) {
		if cutShort() || time.Now().After(deadline) {
			return true
		}
		r.untilTime(time.Now().Add(time.Second), cutShort)
		c.watchingUntil = time.Now()
	}
	return false
}

// othersHold reports whether more of a watched queue is in flight than this run holds. Counts that lag can say so falsely.
func (c *canary) othersHold(q *watchedQueue) (hold bool) {
	r := c.r
	if q.queue == nil {
		return c.sourceShows(func(now *awsx.Queue, held, _ int) bool { return now.InFlight > max(held, r.holder.Held()) })
	}
	r.unlocked(func() {
		now, err := q.clients.Refresh(r.reading, q.queue)
		hold = err == nil && now.InFlight > q.holder.Held()
	})
	return hold
}

// depthFellByAll is the evidence that is left when the end of the queue is out of sight.
func (c *canary) depthFellByAll(now *awsx.Queue, _, deleted int) bool {
	return c.depthIsOwn && deleted > 0 && now.Depth() == c.r.Queue.Depth()-deleted
}

// onlyOwnDeletes allows for counts that lag. Another reader's deletes could make up for bounces in depthFellByAll.
func (c *canary) onlyOwnDeletes(now *awsx.Queue, _, deleted int) bool {
	fell := c.r.Queue.Depth() - now.Depth()
	return fell >= 0 && fell <= deleted
}

// countsKeepUp reports whether the counts show this run's own deletes or holds, and so do not lag the canary's sends.
func (c *canary) countsKeepUp(now *awsx.Queue, held, deleted int) bool {
	before := c.r.Queue.Depth()
	return (deleted > 0 && now.Depth() == before-deleted) || (held > 0 && now.InFlight >= held && (deleted == 0 || now.Depth() != before))
}
