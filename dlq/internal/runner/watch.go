package runner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	monitorEvery = 2 * time.Second
	// minDepthEvidence is how many deletes it takes before a depth that does not fall means anything.
	minDepthEvidence = 50
)

var errTooDeep = errors.New("the DLQ is too deep to see whether messages come back")

// watch looks for messages that come back, and is the breaker that stops the run for them.
type watch struct {
	r *Run
	// on is false for a run that sends nothing, or was not asked to watch and either restores or goes too fast to react.
	on bool
	// bounces has the new IDs of all that came back, and fresh counts those that this attempt sent.
	bounces map[string]bool
	fresh   int
	// inSource counts those of the fresh that are in the source queue.
	inSource int
	// handlerFailures counts the functions and webhooks that ran and failed.
	handlerFailures int
	// waived means that a person does not want to wait for the end of the current watch.
	waived bool
	// until is set during the watch after the last send.
	until time.Time

	// returns has an entry for each destination, once it is known where its failures land.
	returns map[*dest.Destination][]dest.Return
	// queues has each dead-letter queue that is watched, by ARN.
	queues map[string]*watchedQueue
	depths map[string]dlqtype.QueueDepth
}

// watchedQueue is a dead-letter queue whose backlog is held, so as to receive what lands behind it.
type watchedQueue struct {
	// holder is nil until the reading starts, and reading false once it has ended.
	holder  *lease.Holder
	reading bool
	// clients and queue are nil for the source.
	clients *awsx.Clients
	queue   *awsx.Queue
	// unseen is why no bounce there can be seen, if that is known.
	unseen string
}

func (q *watchedQueue) heldGroups() map[string]int {
	if q.holder == nil {
		return nil
	}
	return q.holder.HeldGroups()
}

func asksToWatch(p *dlqtype.Plan) bool { return p.Canary > 0 || p.Watch > 0 }

func newWatch(r *Run) watch {
	replays := plans.AnyRule(&r.Plan, func(rule dlqtype.Rule) bool {
		return rule.Action == dlqtype.Redrive || rule.Action == dlqtype.Republish
	})
	return watch{
		r: r, on: ((asksToWatch(&r.Plan) || r.AsksForBreaker) && plans.Sends(&r.Plan)) || (replays && r.Plan.Rate != dlqtype.MaxRate && r.Plan.MaxBounces > 0),
		bounces: map[string]bool{}, returns: map[*dest.Destination][]dest.Return{}, queues: map[string]*watchedQueue{}, depths: map[string]dlqtype.QueueDepth{},
	}
}

func (w *watch) begin() {
	if w.r.Resumed != nil {
		maps.Copy(w.bounces, w.r.Resumed.Bounces)
	}
	if w.r.Queue != nil {
		w.queues[w.r.Queue.ARN] = &watchedQueue{holder: w.r.holder}
	}
}

func (w *watch) readingSource(reading bool) {
	w.queues[w.r.Queue.ARN].reading = reading && w.on
	w.r.changed.Broadcast()
}

// sightLosses counts the times that bounces went out of sight.
func (w *watch) sightLosses() (losses int) {
	for _, q := range w.queues {
		if q.holder != nil {
			losses += q.holder.Sight().Losses
		}
	}
	return losses
}

// blind reports whether sends must wait, as bounces have gone out of sight.
// A run that holds all that it can sees as much of its source as it ever will.
func (w *watch) blind() bool {
	for _, q := range w.queues {
		if q.reading && (q.holder != w.r.holder || !w.r.intake.full()) && q.holder.Sight().Lost {
			return true
		}
	}
	return false
}

// tooDeep reports whether to give up on reading past a backlog. Once that is done, later arrivals are held too.
func tooDeep(holder *lease.Holder, inUse int) bool {
	return holder.Held()-inUse > holdAhead && holder.Sight().CaughtUp.IsZero()
}

// noteIfBounce reports whether a message is one that this run sent. A shared mark counts
// only on a message that is newer than the run, as a topic's other subscribers share marks too. Unlocked.
func (w *watch) noteIfBounce(c decide.Candidate, began time.Time) bool {
	r, m := w.r, c.Message()
	if c.Entry.Key.ID != m.ID || (c.Entry.SentBy != r.RunID && (c.Entry.EchoOf != r.RunID || !w.newer(m, began) || r.closer.handled(c))) {
		return false
	}
	known := false
	r.locked(func() {
		known, w.bounces[m.ID] = w.bounces[m.ID], true
		// What an earlier attempt sent says nothing of the consumer as it is now.
		if !known && r.owner.Caused(c.Entry) {
			if w.fresh++; m.Meta.Queue == r.sourceARN() {
				w.inSource++
			}
			w.checkBreaker()
		}
	})
	if !known {
		cause, title := r.Snapshot.CauseOf(c.Letter)
		r.LearnTitle(cause, title, c.Letter)
		line := history.Line{ID: m.ID, At: time.Now().UTC(), Bounce: true, Cause: cause, CauseTitle: title, Laps: c.Entry.Laps}
		if m.Meta.Queue != r.Plan.Source {
			line.Queue = m.Meta.Queue
		}
		if err := r.journal.Write([]history.Line{line}); err != nil {
			r.fail(err)
		}
	}
	return true
}

// newer takes the time that the run began, by AWS's clock. A message of that very second is newer unless the run may cover it. Unlocked.
func (w *watch) newer(m *dlqtype.Message, began time.Time) bool {
	r := w.r
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Meta.Queue == r.sourceARN() && !r.Exact && !r.intake.wasOver {
		return lease.Late(m, began)
	}
	_, named := r.intake.awaited[m.ID]
	return !named && !m.SentAt().Before(began.Truncate(time.Second))
}

func (w *watch) noteHandlerFailure() {
	w.handlerFailures++
	w.checkBreaker()
}

// failures counts this attempt's sends that the consumer failed on. A message that comes back may have been logged first.
func (w *watch) failures() int { return max(w.fresh, len(w.r.logs.failed)) + w.handlerFailures }

// checkBreaker leaves it to the canary's verdict while the canary is out.
func (w *watch) checkBreaker() {
	r := w.r
	r.changed.Broadcast()
	switch limit := r.Plan.MaxBounces; {
	case limit < 0 || r.canary.gating():
	case w.fresh >= limit:
		r.stop(guardf("%d of the messages sent came back, so the consumer is still failing (%s)", w.fresh, advice.BounceLimit(limit).In(r.calls)))
	case len(r.logs.failed) >= limit:
		r.stop(guardf("the consumer logged a failure for %d of the messages sent (%s)%s", len(r.logs.failed), advice.BounceLimit(limit).In(r.calls), r.logs.example()))
	case w.failures() >= limit:
		r.stop(guardf("the consumer failed on %d of the messages sent (%s)", w.failures(), advice.BounceLimit(limit).In(r.calls)))
	}
}

// addDestination starts to watch the dead-letter queues of a destination.
// Those of a topic's subscribers belong to others, and are read only on request.
func (w *watch) addDestination(to *dest.Destination) {
	r := w.r
	if !w.on {
		return
	}
	r.workers.Go(func() {
		returns := to.Returns(r.reading)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, back := range returns {
			if arn := back.DeadLetterARN; w.queues[arn] == nil && arn != "" && (asksToWatch(&r.Plan) || to.Kind == dest.Queue) {
				q := &watchedQueue{}
				w.queues[arn] = q
				r.workers.Go(func() { w.endFollowing(q, arn, w.follow(q, to.Clients, arn)) })
			}
		}
		w.returns[to] = returns
		r.changed.Broadcast()
	})
}

// covers reports whether the watch on a destination's dead-letter queues has begun, or cannot.
// A canary waits for that, as a sleep before it would be no loss of sight.
func (w *watch) covers(to *dest.Destination) bool {
	returns, known := w.returns[to]
	return known && !slices.ContainsFunc(returns, func(back dest.Return) bool {
		q := w.queues[back.DeadLetterARN]
		return q != nil && q.holder == nil && q.unseen == ""
	})
}

// follow holds what is in another dead-letter queue, so as to receive what lands behind it. Unlocked.
func (w *watch) follow(q *watchedQueue, clients *awsx.Clients, queueARN string) error {
	r := w.r
	queue, err := clients.Queue(r.reading, queueARN)
	if err != nil {
		return err
	}
	began := r.Cutoff
	if r.Queue == nil {
		// With no queue to ask, the run took the time from the local clock.
		began = queue.At.Add(-time.Since(began))
	}
	if guard, ok := errors.AsType[*dlqtype.GuardError](r.Workspace.GuardRead(r.reading, queue, false)); ok {
		return errors.New("it " + guard.Reason)
	}
	holder := r.hold(clients, queue)
	defer holder.Release()
	r.locked(func() {
		q.holder, q.reading, q.clients, q.queue = holder, true, clients, queue
		r.changed.Broadcast()
	})
	decoder := origin.NewBatchDecoder(nil, false)
	return holder.Follow(r.reading, lease.Reader{Outage: maxOutage, Take: func(batch []*dlqtype.Message) (int, error) {
		r.sender.awaitSettlements()
		err := decoder.Decode(r.reading, batch, func(letters []*origin.Letter, _ bool) error {
			candidates, err := r.Lookup(r.reading, letters)
			for _, c := range candidates {
				if !w.noteIfBounce(c, began) && queue.FIFO {
					r.locked(func() { q.unseen = lease.FIFOHides })
				}
			}
			return err
		})
		if err == nil && tooDeep(holder, 0) {
			err = errTooDeep
		}
		return 0, err
	}})
}

// endFollowing stops the run if it has lost sight of a queue. It goes on without one that it never could see into. Unlocked.
func (w *watch) endFollowing(q *watchedQueue, queueARN string, err error) {
	r := w.r
	if r.reading.Err() != nil {
		return
	}
	why := awsx.Unchecked(err)
	r.Workspace.Warnf("bounces in %s not checked (%s)", awsx.Name(queueARN), why)
	r.mu.Lock()
	defer r.mu.Unlock()
	if q.holder != nil && !errors.Is(err, errTooDeep) && (awsx.FateOf(err) != awsx.Barred || !q.holder.Sight().CaughtUp.IsZero()) {
		r.stop(fmt.Errorf("bounces can no longer be seen: %w", err))
	}
	q.reading, q.unseen = false, why
	r.changed.Broadcast()
}

// monitorDepths reads the destinations' depths for display, and the source's
// for the bounces that are too far back to be received. Unlocked.
func (w *watch) monitorDepths() {
	type sample struct {
		at      time.Time
		deleted int
	}
	r := w.r
	var samples []sample
	for plans.Sends(&r.Plan) && pause.For(r.reading, monitorEvery) == nil {
		var (
			queues []*destQueue
			deep   bool
		)
		r.locked(func() {
			queues, samples = slices.Clone(r.sender.queues), append(samples, sample{time.Now(), r.closer.deleted})
			deep = r.Deletes() && r.Plan.MaxBounces > 0 && !r.intake.exhausted && (r.Queue.FIFO || time.Since(r.holder.Sight().CaughtUp) > awsx.CountLag)
		})
		for _, q := range queues {
			if q.to.Queue != nil {
				w.readDepth(q.to.Clients, q.to.Queue)
			}
		}
		for len(samples) > 1 && time.Since(samples[1].at) >= awsx.CountLag {
			samples = samples[1:]
		}
		if old := samples[0]; deep && time.Since(old.at) >= awsx.CountLag && old.deleted >= minDepthEvidence {
			w.checkDepthFalls(old.deleted)
		}
	}
}

// readDepth returns nil if the queue cannot be read now, which is no reason to stop. Unlocked.
func (w *watch) readDepth(clients *awsx.Clients, queue *awsx.Queue) *awsx.Queue {
	now, err := clients.Refresh(w.r.reading, queue)
	if err != nil {
		return nil
	}
	w.r.locked(func() {
		w.depths[now.ARN] = dlqtype.QueueDepth{ARN: now.ARN, Visible: now.Visible, InFlight: now.InFlight}
	})
	return now
}

// checkDepthFalls takes the number of deletes that the counts must have seen by now. Unlocked.
func (w *watch) checkDepthFalls(deleted int) {
	r := w.r
	now, err := r.Workspace.Clients.Refresh(r.reading, r.Queue)
	if err == nil && r.Queue.Depth()-now.Depth() < deleted/2 {
		r.fail(guardf("%d messages had been deleted a minute ago, yet the depth went from %d to %d: they are coming back, or the queue is still filling",
			deleted, r.Queue.Depth(), now.Depth()))
	}
}

// afterLastSend keeps watching for as long as the plan asks.
func (w *watch) afterLastSend() {
	r := w.r
	if r.Plan.Watch > 0 && w.on && !r.sender.lastSend.IsZero() {
		w.waived, w.until = false, r.sender.lastSend.Add(r.Plan.Watch)
		r.untilTime(w.until, func() bool { return w.waived })
		for _, q := range w.queues {
			if len(q.heldGroups()) > 0 {
				q.unseen = lease.FIFOHides
			}
		}
	}
}
