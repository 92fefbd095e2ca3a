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
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	monitorEvery = 2 * time.Second
	// minDepthEvidence is how many deletes it takes before a depth that does not fall means anything.
	minDepthEvidence = 50
)

var errNoSight = errors.New("the backlog is too deep to see behind")

// watch is the state of looking for messages that come back.
type watch struct {
	// on is false for a run that sends nothing, or was not asked to watch and either restores or goes too fast to react.
	on bool
	// bounces has the new IDs of all that came back, and fresh counts those that this attempt sent.
	bounces map[string]bool
	fresh   int
	// handlerFailures counts the functions and webhooks that ran and failed.
	handlerFailures int

	// returns has an entry for each destination, once it is known where its failures land.
	returns map[*dest.Destination][]dest.Return
	// queues has each dead-letter queue that is watched, by ARN.
	queues map[string]*watchedQueue
	depths map[string]dlqtype.QueueDepth
	// deleted counts this attempt's deletes.
	deleted int
}

// watchedQueue is a dead-letter queue whose backlog is held, so as to receive what lands behind it.
type watchedQueue struct {
	// holder is nil until the reading starts, and reading false once it has ended.
	holder  *lease.Holder
	reading bool
	// unseen is why no bounce there can be seen, if that is known.
	unseen string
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
func (r *Run) blind() bool {
	for _, q := range r.watch.queues {
		if q.reading && (q.holder != r.holder || !r.full()) && q.holder.Sight().Lost {
			return true
		}
	}
	return false
}

// tooDeep reports whether to give up on reading past a backlog. Once that is done, later arrivals are held too.
func tooDeep(holder *lease.Holder, inUse int) bool {
	return holder.Held()-inUse > holdAhead && holder.Sight().CaughtUp.IsZero()
}

func (r *Run) watchSource(reading bool) {
	r.watch.queues[r.Queue.ARN].reading = reading && r.watch.on
	r.changed.Broadcast()
}

func asksToWatch(p *dlqtype.Plan) bool { return p.Canary > 0 || p.Watch > 0 }

func (r *Run) setUpWatch() {
	replays := plans.AnyRule(&r.Plan, func(rule dlqtype.Rule) bool {
		return rule.Action == dlqtype.Redrive || rule.Action == dlqtype.Republish
	})
	r.watch = watch{
		on:      ((asksToWatch(&r.Plan) || r.AsksForBreaker) && plans.Sends(&r.Plan)) || (replays && r.Plan.Rate != dlqtype.MaxRate && r.Plan.MaxBounces > 0),
		bounces: map[string]bool{}, returns: map[*dest.Destination][]dest.Return{}, queues: map[string]*watchedQueue{}, depths: map[string]dlqtype.QueueDepth{},
	}
	if r.Resumed != nil {
		maps.Copy(r.watch.bounces, r.Resumed.Bounces)
	}
	if r.Queue != nil {
		r.watch.queues[r.Queue.ARN] = &watchedQueue{holder: r.holder}
	}
}

// noteIfBounce reports whether a message is one that this run sent. A shared
// mark counts only on a message that is newer than the run, as siblings share marks too.
func (r *Run) noteIfBounce(it *decide.Item, began time.Time) bool {
	m := it.Message()
	if it.Entry.Key.ID != m.ID || (it.Entry.SentBy != r.Run && (it.Entry.EchoOf != r.Run || !r.newer(m, began) || r.handled(it))) {
		return false
	}
	known := false
	r.locked(func() {
		if known = r.watch.bounces[m.ID]; !known {
			r.watch.bounces[m.ID] = true
			// What an earlier attempt sent says nothing of the consumer as it is now.
			if r.owner.Caused(it.Entry) {
				r.watch.fresh++
				r.trip()
			}
		}
	})
	if !known {
		cause, title := r.Snapshot.CauseOf(it.Letter)
		line := history.Line{ID: m.ID, At: time.Now().UTC(), Bounce: true, Cause: cause, CauseTitle: title, Laps: it.Entry.Laps}
		if m.Meta.Queue != r.Plan.Source {
			line.Queue = m.Meta.Queue
		}
		if err := r.journal.Write([]history.Line{line}); err != nil {
			r.fail(err)
		}
	}
	return true
}

// newer takes the time that the run began, by AWS's clock. A message of that very second is newer unless the run may cover it.
func (r *Run) newer(m *dlqtype.Message, began time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Meta.Queue == r.drained() && !r.Exact && !r.intake.closed {
		return lease.Late(m, began)
	}
	_, named := r.intake.awaited[m.ID]
	return !named && !m.SentAt().Before(began.Truncate(time.Second))
}

func (r *Run) noteHandlerFailure() {
	r.watch.handlerFailures++
	r.trip()
}

// trip is the breaker. While the canary is out, the canary's verdict does its job.
func (r *Run) trip() {
	r.changed.Broadcast()
	switch limit := r.Plan.MaxBounces; {
	case limit < 0 || r.canary.gated:
	case r.watch.fresh >= limit:
		r.stop(verdictf("%d of the messages sent came back, so the consumer is still failing (--max-bounces %d)", r.watch.fresh, limit))
	case r.watch.fresh+r.watch.handlerFailures >= limit:
		r.stop(verdictf("the consumer failed on %d of the messages sent (--max-bounces %d)", r.watch.fresh+r.watch.handlerFailures, limit))
	}
}

// watchReturns starts to watch the dead-letter queues of a new destination.
// Those of a topic's subscribers belong to others, and are read only on request.
func (r *Run) watchReturns(to *dest.Destination) {
	if !r.watch.on {
		return
	}
	r.underWay.Go(func() {
		returns := to.Returns(r.reading)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, back := range returns {
			if arn := back.DeadLetterARN; r.watch.queues[arn] == nil && arn != "" && (asksToWatch(&r.Plan) || to.Kind == dest.Queue) {
				q := &watchedQueue{}
				r.watch.queues[arn] = q
				r.underWay.Go(func() { r.endWatch(q, arn, r.watchQueue(q, to.Clients, arn)) })
			}
		}
		r.watch.returns[to] = returns
		r.changed.Broadcast()
	})
}

// watchQueue holds what is in another dead-letter queue, so as to meet what lands behind it.
func (r *Run) watchQueue(q *watchedQueue, clients *awsx.Clients, queueARN string) error {
	queue, err := clients.Queue(r.reading, queueARN)
	if err != nil {
		return err
	}
	began := r.record.Cutoff
	if r.Queue == nil {
		// With no queue to ask, the run took the time from the local clock.
		began = queue.At.Add(-time.Since(began))
	}
	if guard, ok := errors.AsType[*dlqtype.GuardError](r.Workspace.GuardRead(r.reading, queue, false)); ok {
		return errors.New("it " + guard.Reason)
	}
	holder := r.hold(clients, queue)
	defer holder.Release()
	r.locked(func() { q.holder, q.reading = holder, true })
	decoder := origin.NewBatchDecoder(nil, false)
	return holder.Follow(r.reading, lease.Reader{Outage: maxOutage, Take: func(batch []*dlqtype.Message) (int, error) {
		r.awaitSettlements()
		err := decoder.Decode(r.reading, batch, func(letters []*origin.Letter, _ bool) error {
			items, err := r.Read(r.reading, letters)
			for _, it := range items {
				if !r.noteIfBounce(it, began) && queue.FIFO {
					r.locked(func() { q.unseen = lease.FIFOHides })
				}
			}
			return err
		})
		if err == nil && tooDeep(holder, 0) {
			err = errNoSight
		}
		return 0, err
	}})
}

// endWatch stops the run if it has lost sight of a queue. It goes on without one that it never could see into.
func (r *Run) endWatch(q *watchedQueue, queueARN string, err error) {
	if r.reading.Err() != nil {
		return
	}
	why := awsx.Unchecked(err)
	r.Workspace.Warnf("bounces in %s not checked (%s)", awsx.Name(queueARN), why)
	r.mu.Lock()
	defer r.mu.Unlock()
	if q.holder != nil && !errors.Is(err, errNoSight) && (awsx.FateOf(err) != awsx.Barred || !q.holder.Sight().CaughtUp.IsZero()) {
		r.stop(fmt.Errorf("bounces can no longer be seen: %w", err))
	}
	q.reading, q.unseen = false, why
	r.changed.Broadcast()
}

// monitor reads the depths: the destinations' for display, and the source's
// for the bounces that are too far back to be met.
func (r *Run) monitor() {
	type sample struct {
		at      time.Time
		deleted int
	}
	var samples []sample
	for plans.Sends(&r.Plan) && pause.For(r.reading, monitorEvery) == nil {
		var (
			trays []*tray
			deep  bool
		)
		r.locked(func() {
			trays, samples = slices.Clone(r.outbox.trays), append(samples, sample{time.Now(), r.watch.deleted})
			deep = r.Deletes() && r.Plan.MaxBounces > 0 && !r.intake.exhausted && (r.Queue.FIFO || time.Since(r.holder.Sight().CaughtUp) > workspace.CountLag)
		})
		for _, t := range trays {
			if t.to.Queue != nil {
				r.readDepth(t.to.Clients, t.to.Queue)
			}
		}
		for len(samples) > 1 && time.Since(samples[1].at) >= workspace.CountLag {
			samples = samples[1:]
		}
		if old := samples[0]; deep && time.Since(old.at) >= workspace.CountLag && old.deleted >= minDepthEvidence {
			r.checkDepthFalls(old.deleted)
		}
	}
}

// readDepth returns nil if the queue cannot be read now, which is no reason to stop.
func (r *Run) readDepth(clients *awsx.Clients, queue *awsx.Queue) *awsx.Queue {
	now, err := clients.Refresh(r.reading, queue)
	if err != nil {
		return nil
	}
	r.locked(func() {
		r.watch.depths[now.ARN] = dlqtype.QueueDepth{ARN: now.ARN, Visible: now.Visible, InFlight: now.InFlight}
	})
	return now
}

// checkDepthFalls takes the number of deletes that the counts must have seen by now.
func (r *Run) checkDepthFalls(deleted int) {
	now, err := r.Workspace.Clients.Refresh(r.reading, r.Queue)
	if err == nil && r.Queue.Depth()-now.Depth() < deleted/2 {
		r.fail(verdictf("%d messages had been deleted a minute ago, yet the depth went from %d to %d: they are coming back, or the queue is still filling",
			deleted, r.Queue.Depth(), now.Depth()))
	}
}

// linger watches after the last send, if the plan asks for that.
func (r *Run) linger() {
	if r.Plan.Watch == 0 || !r.watch.on || r.outbox.lastSend.IsZero() {
		return
	}
	r.canary.approved, r.meter.watchingUntil = false, r.outbox.lastSend.Add(r.Plan.Watch)
	r.untilTime(r.meter.watchingUntil, func() bool { return r.canary.approved })
}
