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
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
)

// lastLook is how long a reading may take to catch up at the end of a watch.
const lastLook = 10 * time.Second

func (c *canary) bounced() bool { return c.r.watch.fresh+c.r.watch.handlerFailures > 0 }

func (c *canary) bounceReason() string {
	if w := &c.r.watch; w.fresh > 0 {
		return fmt.Sprintf("%d of the %d sent came back", w.fresh, len(c.sent))
	}
	return fmt.Sprintf("the consumer failed on %d", c.r.watch.handlerFailures)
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

func (c *canary) exposure() exposure {
	r, e := c.r, exposure{clients: map[*awsx.Queue]*awsx.Clients{}}
	if c.unacknowledged > 0 {
		e.unseen = fmt.Sprintf("%d canary sends were not acknowledged, so their failure cannot be detected", c.unacknowledged)
	}
	seen := map[*dest.Destination]bool{}
	for _, m := range c.sent {
		to := m.Delivery.To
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
				e.unseen = fmt.Sprintf("how long a bounce to %s takes is not known; %s", awsx.Name(back.DeadLetterARN), advice.LongerWatch.In(r.calls))
			}
			if back.Via != nil {
				e.clients[back.Via] = to.Clients
			}
		}
	}
	return e
}

// judge watches the canary, and gives the verdict with its reason.
func (c *canary) judge() (dlqtype.Verdict, string) {
	doubt, passed := c.watch()
	c.watchingUntil = time.Time{}
	switch r := c.r; {
	case c.bounced():
		// The others of a failing canary are usually just behind the first.
		r.untilTime(time.Now().Add(time.Second), func() bool { return r.watch.fresh+r.watch.handlerFailures >= len(c.sent) })
		return dlqtype.CanaryBounced, c.bounceReason()
	case r.stopped():
		return dlqtype.CanaryUnchecked, "the run stopped before the watch ended"
	case doubt != "":
		return dlqtype.CanaryUnchecked, doubt
	}
	return dlqtype.CanaryPassed, passed
}

// watch returns early at a bounce or a stop. Otherwise it returns why the canary proves nothing, or else its evidence.
func (c *canary) watch() (doubt, evidence string) {
	r, sentAt := c.r, time.Now()
	e := c.exposure()
	length := cmp.Or(r.Plan.Watch, decide.WatchFor(e.slowest))
	switch {
	case len(c.sent) == 0:
		return cmp.Or(e.unseen, "no canary message could be sent"), ""
	case !e.async:
		return e.unseen, fmt.Sprintf("%d sent, and none failed", len(c.sent))
	case len(e.returns) > 0 && r.Plan.Watch == 0 && !c.moreToSend():
		return "there was nothing more to send, so it was not watched; " + advice.LongerWatch.In(r.calls), ""
	case len(e.returns) == 0 || length == 0:
		return e.unseen, ""
	}

	c.watchingUntil = sentAt.Add(length)
	cutShort := func() bool { return c.bounced() || r.watch.waived || r.stopped() }
	var untaken, rival string
	for ended := false; !ended; {
		step := time.Now().Add(max(time.Second, length/30))
		if ended = !step.Before(c.watchingUntil); ended {
			step = c.watchingUntil
		}
		if r.untilTime(step, cutShort); cutShort() {
			return "a person let the rest go before the watch ended", ""
		}
		r.unlocked(func() { untaken, rival = c.untaken(&e, sentAt), cmp.Or(rival, c.otherReader(e)) })
	}
	hidden := c.hidesBounces(e, sentAt)
	if length < e.slowest {
		return fmt.Sprintf("the watch of %s is shorter than the %s that a bounce takes", length, e.slowest), ""
	}
	return cmp.Or(e.unseen, untaken, hidden, rival), fmt.Sprintf("%d sent, none came back in %s", len(c.sent), length)
}

// untaken says why the canary may not have been through its consumer yet, or nothing if it has. Unlocked.
func (c *canary) untaken(e *exposure, sentAt time.Time) (why string) {
	for queue, clients := range e.clients {
		now := c.r.watch.readDepth(clients, queue)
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

// otherReader says who else could take a bounce out of a watched queue. Unlocked.
func (c *canary) otherReader(e exposure) string {
	r := c.r
	for _, back := range e.returns {
		name := awsx.Name(back.DeadLetterARN)
		runs, _ := r.Ledger.LiveRuns(r.reading, back.DeadLetterARN) // A ledger that fails stops the run at its next heartbeat.
		if i := slices.IndexFunc(runs, func(run string) bool { return run != r.RunID }); i >= 0 {
			return fmt.Sprintf("run %s was reading %s too, and could have taken a bounce", runs[i], name)
		}
		if back.DeadLetterARN == r.sourceARN() && r.MoveTaskRunning(r.reading) != nil {
			return fmt.Sprintf("a move task was running on %s, and could have taken a bounce", name)
		}
	}
	return ""
}

// hidesBounces takes a last look at each watched queue, and says why a bounce could have landed without being received.
func (c *canary) hidesBounces(e exposure, sentAt time.Time) (why string) {
	r := c.r
	// A receive whose reply was lost hides its messages for a visibility timeout.
	deadline := time.Now().Add(r.Plan.Visibility + lastLook)
	for _, back := range e.returns {
		q, source := r.watch.queues[back.DeadLetterARN], back.DeadLetterARN == r.sourceARN()
		caughtUp := func() bool { return q.reading && !q.holder.Sight().CaughtUp.Before(c.watchingUntil) }
		if !r.untilTime(deadline, func() bool {
			return caughtUp() || c.bounced() || q.unseen != "" || (source && (!q.reading || r.intake.full()))
		}) {
			return ""
		}
		unseen := q.unseen
		switch {
		case unseen != "" || c.bounced():
		case r.watch.sightLosses() > c.sightLosses:
			unseen = "the queue went unread for part of the watch, in an outage or while this process was suspended"
		case source && slices.ContainsFunc(c.sent, func(m *message) bool { return m.group != nil && r.flow.groups[m.group.key] != nil }):
			unseen = lease.FIFOHides
		case !caughtUp() && !(source && c.sourceShows(c.depthFellByAll)):
			unseen = errTooDeep.Error()
		case source && time.Since(sentAt) >= workspace.CountLag && c.sourceShows(c.othersHold):
			unseen = "someone else is holding messages there"
		}
		if unseen != "" {
			why = cmp.Or(why, fmt.Sprintf("a bounce in %s would not be seen: %s", awsx.Name(back.DeadLetterARN), unseen))
		}
	}
	return why
}

// sourceShows reads the source's counts, and tests them against this attempt's deletes.
func (c *canary) sourceShows(test func(now *awsx.Queue, deleted int) bool) (shown bool) {
	r, deleted := c.r, c.r.closer.deleted
	r.unlocked(func() {
		now, err := r.Workspace.Clients.Refresh(r.reading, r.Queue)
		shown = err == nil && test(now, deleted)
	})
	return shown
}

// othersHold reports whether more of the source is in flight than this run has ever held.
func (c *canary) othersHold(now *awsx.Queue, deleted int) bool {
	return now.InFlight > c.r.holder.Held()+deleted
}

// depthFellByAll is the evidence that is left when the end of the queue is out of sight.
func (c *canary) depthFellByAll(now *awsx.Queue, deleted int) bool {
	return deleted > 0 && now.Depth() == c.r.Queue.Depth()-deleted
}
