package runner

import (
	"cmp"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/internal/advice"
)

// canaryState is how far the canary has got. Only begin and run change it.
type canaryState uint8

const (
	// open holds nothing back: there is no canary, or it is over.
	open canaryState = iota
	// picking sends the canary's messages, and watching waits to see whether any comes back.
	picking
	watching
	// asking waits for a person to let the rest go, after the verdict "unchecked".
	asking
)

// canary holds the rest back while a few messages go first.
type canary struct {
	r     *Run
	state canaryState
	// held has the gated messages.
	held []*message
	// picked counts its messages, and pending those with no outcome yet. sent has those that were accepted.
	picked, pending int
	sent            []*message
	// unacknowledged counts the picks that got no answer, and so no ID to be known again by.
	unacknowledged int
	// depthIsOwn means that nobody else had changed the source's depth by the first send.
	depthIsOwn bool
	// sightLosses is the watch's count at the first send.
	sightLosses              int
	firstSend, watchingUntil time.Time

	verdict dlqtype.Verdict
	reason  string
}

func (c *canary) begin() {
	if c.r.Plan.Canary > 0 && plans.Sends(&c.r.Plan) {
		c.state = picking
	}
}

// run returns with the gate open, or with the run stopped.
func (c *canary) run() {
	r := c.r
	if c.state == open {
		return
	}
	if c.sendPicks(); c.picked > 0 {
		c.state = watching
		c.verdict, c.reason = c.judge()
		if c.verdict == dlqtype.CanaryUnchecked && c.moreToSend() && !r.watch.waived {
			if !r.attended {
				r.stop(guardf("the canary is unchecked, so the other messages were not sent. Check the consumer, then %s", advice.SkipCanary.In(r.calls)))
			}
			c.state = asking
			if r.until(func() bool { return r.watch.waived || c.bounced() }); c.bounced() {
				c.verdict, c.reason = dlqtype.CanaryBounced, c.bounceReason()
			}
		}
		if c.verdict == dlqtype.CanaryBounced {
			r.stop(guardf("the canary bounced: %s", c.reason))
		}
	}
	c.state = open
	for _, m := range c.takeHeld() {
		r.flow.advance(m)
	}
	r.flow.notify()
}

func (c *canary) gating() bool { return c.state != open }

func (c *canary) awaitsApproval() bool { return c.state == asking && !c.r.watch.waived }

// holdsBack lets a FIFO message be archived, as a message to pick may be waiting behind it.
func (c *canary) holdsBack(m *message) bool {
	return c.gating() && !m.inCanary && (m.Kind == decide.Send || (m.Outcome == dlqtype.Archived && m.group == nil))
}

func (c *canary) takeHeld() []*message {
	held := c.held
	c.held = nil
	return held
}

func (c *canary) beforeSend() {
	if c.gating() && len(c.sent) == 0 {
		c.sightLosses, c.firstSend = c.r.watch.sightLosses(), cmp.Or(c.firstSend, time.Now())
	}
}

func (c *canary) concluded(m *message) {
	if !m.inCanary {
		return
	}
	c.pending--
	switch m.Outcome {
	case dlqtype.Sent:
		c.sent = append(c.sent, m)
	case dlqtype.InDoubt:
		c.unacknowledged++
	}
}

func (c *canary) dropped(m *message) {
	if m.inCanary {
		c.picked, c.pending = c.picked-1, c.pending-1
	}
}

func (c *canary) moreToSend() bool {
	return !c.r.intake.over || slices.ContainsFunc(c.held, func(m *message) bool { return m.Kind == decide.Send })
}

// sendPicks picks in rounds, since a FIFO group offers one message at a time.
func (c *canary) sendPicks() {
	r, in := c.r, &c.r.intake
	readEnough := func() bool {
		return r.state == running && r.flow.moving() == len(c.held) &&
			(in.over || in.sourceIdle || in.full() || (r.Queue != nil && in.met >= max(1, r.Queue.Depth())))
	}
	picks := map[pickKind]int{}
	for r.until(func() bool { return c.pending == 0 }) && c.picked < r.Plan.Canary && r.until(readEnough) {
		before := c.picked
		if before == 0 {
			c.depthIsOwn = c.sourceShows(c.onlyOwnDeletes)
		}
		for c.picked < r.Plan.Canary && c.pickOne(picks) {
			c.picked++
		}
		if c.picked == before && !c.awaitMoreToPick() {
			break
		}
		r.changed.Broadcast()
	}
}

// pickKind is what the canary is spread over. One with only a destination counts all the picks for that.
type pickKind struct {
	rule  int
	cause string
	to    *dest.Destination
}

// pickOne lets through a held message of the kind with the fewest picks so far, for the destination with the fewest.
func (c *canary) pickOne(picks map[pickKind]int) bool {
	kinds := func(m *message) (own, destination pickKind) {
		return pickKind{m.Rule, m.Cause, m.Delivery.To}, pickKind{rule: decide.NoRule, to: m.Delivery.To}
	}
	best, fewest := -1, 0
	for i, m := range c.held {
		if m.Kind != decide.Send {
			continue
		}
		own, destination := kinds(m)
		if n := picks[own]*c.r.Plan.Canary + picks[destination]; best < 0 || n < fewest {
			best, fewest = i, n
		}
	}
	if best < 0 {
		return false
	}
	m := c.held[best]
	c.held = slices.Delete(c.held, best, best+1)
	own, destination := kinds(m)
	picks[own]++
	picks[destination]++
	m.inCanary = true
	c.pending++
	c.r.flow.advance(m)
	return true
}

// awaitMoreToPick lets archiving go ahead when nothing that is held can be
// sent, and reports whether a message to send may still come.
func (c *canary) awaitMoreToPick() bool {
	r, in := c.r, &c.r.intake
	met, stalled := in.met, in.sourceIdle || in.full()
	if in.over || (len(c.sent) > 0 && stalled) {
		return false
	}
	if stalled {
		for _, m := range c.takeHeld() {
			r.flow.enter(m, archiving)
		}
	}
	return r.until(func() bool { return in.over || in.met != met || (!stalled && in.sourceIdle) })
}
