package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/drain"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
)

// minReadings must all show messages waiting before a busy consumer is taken for one that is behind.
const minReadings = 6

// exposure is where the canary went, and where it could come back. Only the goroutine that judges the canary uses it.
type exposure struct {
	// sentAt is the time of the last send, and countsFrom when counts begin to postdate it.
	sentAt, countsFrom, polledAt time.Time
	returns                      []dest.Return
	consumers                    []*consumerQueue
	slowest                      time.Duration
	// async is false if every destination has answered for the consumer itself.
	async bool
	// oneConsumer is false if a topic or a bus may have passed a message to several.
	oneConsumer bool
	// unseen is why some bounce could not be seen at all.
	unseen string
}

// consumerQueue is a queue that the canary went into, with what its counts have shown since.
type consumerQueue struct {
	drain.Watch
	bounceTime time.Duration
	readings   []reading
	// drained is the evidence that the canary has left the queue.
	drained string
}

type reading struct {
	at             time.Time
	waiting, depth int
}

func (c *canary) exposure() *exposure {
	r, now := c.r, time.Now()
	e := &exposure{sentAt: now, countsFrom: now.Add(drain.CountsSettle), oneConsumer: true}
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
		e.oneConsumer = e.oneConsumer && (to.Kind == dest.Queue || to.Kind == dest.Function)
		r.until(func() bool { _, known := r.watch.returns[to]; return known })
		returns := slices.DeleteFunc(slices.Clone(r.watch.returns[to]), func(back dest.Return) bool { return back.DeadLetterARN == "" })
		if len(returns) == 0 {
			e.unseen = fmt.Sprintf("no dead-letter queue is known for %s, so a failure would not be seen", awsx.Name(to.Name))
		}
		for _, back := range returns {
			e.returns, e.slowest = append(e.returns, back), max(e.slowest, back.After)
			if back.After == 0 && r.Plan.Watch == 0 {
				e.unseen = fmt.Sprintf("undlq cannot tell how long a failed message takes to reach %s; %s", awsx.Name(back.DeadLetterARN), advice.LongerWatch.In(r.calls))
			}
			if back.Via != nil {
				watch := drain.Watch{Clients: to.Clients, Queue: back.Via, FirstSend: c.firstSend, LastSend: now}
				e.consumers = append(e.consumers, &consumerQueue{Watch: watch, bounceTime: back.After})
			}
		}
	}
	return e
}

// poll reads each consumer's queue. It returns the evidence, if there is any yet, that no more of the canary can come back. Unlocked.
func (e *exposure) poll(r *Run) (drained string) {
	var evidence []string
	e.polledAt = time.Now()
	for _, q := range e.consumers {
		if now := r.watch.readDepth(q.Clients, q.Queue); now != nil {
			q.readings = append(q.readings, reading{time.Now(), now.Visible + now.Delayed, now.Depth()})
		}
		if q.drained == "" {
			q.drained = q.Check(r.reading)
		}
		evidence = append(evidence, q.drained)
	}
	// A way back that leads through no queue can only be waited out.
	if slices.Contains(evidence, "") || slices.ContainsFunc(e.returns, func(back dest.Return) bool {
		return back.Via == nil && (back.After == 0 || time.Since(e.sentAt) < decide.WatchFor(back.After))
	}) {
		return ""
	}
	return strings.Join(slices.Compact(evidence), ", and ")
}

// doubt says, at the end of a full watch, why some of the canary may still be with a consumer.
func (e *exposure) doubt() (why string) {
	for _, q := range e.consumers {
		why = cmp.Or(why, q.doubt(e.countsFrom))
	}
	return why
}

func (q *consumerQueue) readingsFrom(from time.Time) []reading {
	return slices.DeleteFunc(slices.Clone(q.readings), func(r reading) bool { return r.at.Before(from) })
}

func nothingWaiting(r reading) bool { return r.waiting == 0 }

// due is when a failing message would have come back, going by when the consumer had taken all. It is zero if waiting is no use.
func (q *consumerQueue) due(countsFrom time.Time) time.Time {
	readings := q.readingsFrom(countsFrom)
	if len(readings) == 0 {
		return countsFrom
	}
	switch taken := slices.IndexFunc(readings, nothingWaiting); {
	case q.drained != "" || readings[len(readings)-1].depth == 0:
	case taken >= 0:
		return readings[taken].at.Add(q.bounceTime)
	case len(readings) < minReadings:
		return time.Now().Add(time.Second)
	}
	return time.Time{}
}

func (q *consumerQueue) doubt(countsFrom time.Time) string {
	readings, name := q.readingsFrom(countsFrom), q.Queue.Name
	if q.drained != "" {
		return ""
	}
	if len(readings) == 0 {
		return fmt.Sprintf("the depth of %s cannot be read, so the consumer may not have received the canary", name)
	}
	// On a busy queue, a message that the consumer keeps putting off shows only as a depth that no longer falls as low.
	lowestBefore := q.Queue.Depth()
	for _, early := range q.readings[:len(q.readings)-len(readings)] {
		lowestBefore = min(lowestBefore, early.depth)
	}
	switch last, lately := readings[len(readings)-1], readings[len(readings)/2:]; {
	case last.depth == 0:
		return ""
	case !slices.ContainsFunc(lately, nothingWaiting):
		return fmt.Sprintf("the consumer may not have received the canary: %s still has %d waiting", name, last.waiting)
	case time.Now().Before(q.due(countsFrom)):
		return fmt.Sprintf("the consumer of %s received the canary late, and may still be retrying it", name)
	case !slices.ContainsFunc(lately, func(r reading) bool { return r.depth <= lowestBefore }):
		return fmt.Sprintf("%s holds more messages than before the canary, so its consumer may still be retrying them", name)
	}
	return q.Doubt
}
