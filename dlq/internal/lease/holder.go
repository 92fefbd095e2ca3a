// Package lease reads a queue gently: it hides messages under a short
// visibility timeout, renews that while it needs them, and releases the rest.
package lease

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/undlq/undlq/internal/awsx"
)

const (
	// BatchSize is the most entries that SQS takes in one call.
	BatchSize = 10
	// InFlightLimit is about how many messages SQS lets a queue hide at once.
	InFlightLimit = 120_000

	defaultVisibility = 30 * time.Second
	// minVisibility leaves some of a lease after the long poll that began it.
	minVisibility = 2 * time.Second
	// fifoCalls is just under the 300 calls a second that a FIFO queue allows for each action.
	fifoCalls = 280
)

// ErrLapsed means that a lease ran out, so that another reader may have received the message.
var ErrLapsed = errors.New("the visibility timeout ran out")

// Options configure a Holder. All are optional.
type Options struct {
	// Visibility is how long messages stay hidden if the process dies. Zero means 30 s.
	Visibility time.Duration
	// Patience is how long a Scan waits for messages that others hold, if that is more than a few seconds.
	Patience time.Duration
	Warn     func(text string)
	// Changed is called on a goroutine of its own when Lapsed or Sight may have changed.
	Changed func()
}

// Holder keeps the receipt handles of the messages that it has received, and no bodies.
type Holder struct {
	clients *awsx.Clients
	queue   *awsx.Queue
	Options
	receives, deletes, changes *rate.Limiter

	// received counts distinct messages, and counted those that were part of the depth at the start.
	received, counted atomic.Int64
	// metRecent means that a message was sent so shortly before the start that the depth may have left it out.
	metRecent atomic.Bool

	mu    sync.Mutex
	clock clock
	held  map[string]hold
	// lost has the messages that were handed over and are visible again. They are not handed over twice.
	lost map[string]bool
	// nextExpiry is no later than the end of any good lease.
	nextExpiry time.Duration
	lapsed     bool
	sight      sight

	// changing keeps a renewal from landing after a release, which would hide the message again.
	changing     chan struct{}
	stopRenewing chan struct{}
	renewer      sync.WaitGroup
}

// hold is one lease. Its times are readings of the Holder's clock.
type hold struct {
	handle, group string
	// SQS starts a timeout at some moment of the call, so the message is surely hidden
	// until goodUntil, and surely visible after hiddenUntil.
	goodUntil, hiddenUntil time.Duration
	// lapsed stays set through renewals: SQS also renews a handle that another reader has replaced.
	lapsed bool
}

// Hold starts renewing. The caller must call Release.
func Hold(clients *awsx.Clients, queue *awsx.Queue, options Options) *Holder {
	// SQS counts in seconds.
	options.Visibility = max(minVisibility, (cmp.Or(options.Visibility, defaultVisibility) + time.Second - 1).Truncate(time.Second))
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	if options.Changed == nil {
		options.Changed = func() {}
	}
	quota := rate.Inf
	if queue.FIFO && queue.Attributes["FifoThroughputLimit"] != "perMessageGroupId" {
		quota = fifoCalls
	}
	h := &Holder{
		clients: clients, queue: queue, Options: options,
		receives: rate.NewLimiter(quota, BatchSize), deletes: rate.NewLimiter(quota, BatchSize), changes: rate.NewLimiter(quota, BatchSize),
		clock: newClock(), held: map[string]hold{}, lost: map[string]bool{}, changing: make(chan struct{}, 1), stopRenewing: make(chan struct{}),
	}
	h.renewer.Go(h.renew)
	return h
}

// lock brings the leases and the sight up to date, and returns the time.
func (h *Holder) lock() (now time.Duration) {
	h.mu.Lock()
	now, gap := h.clock.read()
	if gap > blindAfter || (h.sight.receiving > 0 && now-h.sight.heard > blindAfter) {
		h.loseSight()
	}
	if now >= h.nextExpiry {
		h.expire(now)
	}
	return now
}

func (h *Holder) expire(now time.Duration) {
	h.nextExpiry = now + h.Visibility
	for id, held := range h.held {
		if !held.lapsed && now >= held.goodUntil {
			held.lapsed = true
			h.held[id] = held
			h.noteLapse()
		}
		switch {
		case now >= held.hiddenUntil:
			delete(h.held, id)
			h.lost[id] = true
		case held.lapsed:
			h.nextExpiry = min(h.nextExpiry, held.hiddenUntil)
		default:
			h.nextExpiry = min(h.nextExpiry, held.goodUntil)
		}
	}
}

func (h *Holder) noteLapse() {
	if h.loseSight(); !h.lapsed {
		h.lapsed = true
		go h.Changed()
	}
}

// extend records a timeout that SQS set in a call that lasted from began to now.
func (h *Holder) extend(id string, held hold, began, now time.Duration) {
	// The margin is for the call that follows a check of the lease.
	held.goodUntil, held.hiddenUntil = began+h.Visibility-min(h.Visibility/10, time.Second), now+h.Visibility
	h.held[id], h.nextExpiry = held, min(h.nextExpiry, held.goodUntil)
}

// Lapsed reports whether any lease has run out since the last Forget.
func (h *Holder) Lapsed() bool {
	h.lock()
	defer h.mu.Unlock()
	return h.lapsed
}

// Forget releases these messages, so that a later receive hands them over anew,
// and clears Lapsed. It counts those that were surely visible before. No receive may be under way.
func (h *Holder) Forget(ids []string) (visible int) {
	_, _ = h.setVisibility(ids, 0) // What is not released comes back by itself.
	h.lock()
	defer h.mu.Unlock()
	for _, id := range ids {
		if h.lost[id] {
			visible++
		}
		delete(h.held, id)
		delete(h.lost, id)
	}
	h.lapsed = false
	h.received.Add(-int64(len(ids)))
	h.counted.Add(-int64(len(ids)))
	return visible
}

// Held counts the messages that are hidden on this holder's behalf.
func (h *Holder) Held() int {
	h.lock()
	defer h.mu.Unlock()
	return len(h.held)
}

// Holds reports whether the message was received, and neither deleted nor forgotten.
func (h *Holder) Holds(id string) bool {
	h.lock()
	defer h.mu.Unlock()
	_, held := h.held[id]
	return held || h.lost[id]
}

// HeldGroups counts the held messages of each FIFO group. No receive shows what lands behind them.
func (h *Holder) HeldGroups() map[string]int {
	if !h.queue.FIFO {
		return nil
	}
	h.lock()
	defer h.mu.Unlock()
	sizes := map[string]int{}
	for _, held := range h.held {
		sizes[held.group]++
	}
	return sizes
}

// holdsFullGroup reports whether as many of one FIFO group are held as SQS ever shows.
func (h *Holder) holdsFullGroup() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(h.HeldGroups())), func(size int) bool { return size >= BatchSize })
}

// Release makes every held message visible again, and returns how many it could
// not. Those come back by themselves. No receive may be under way.
func (h *Holder) Release() (unreleased int) {
	close(h.stopRenewing)
	h.renewer.Wait()

	h.lock()
	ids := h.byExpiry(slices.Collect(maps.Keys(h.held)))
	h.mu.Unlock()
	unreleased, err := h.setVisibility(ids, 0)
	if err != nil {
		h.Warn(fmt.Sprintf("%d messages could not be released, and will be visible again within %s: %v", unreleased, h.Visibility, err))
	}
	return unreleased
}

// byExpiry puts the most urgent first where a quota makes the others wait.
func (h *Holder) byExpiry(ids []string) []string {
	if h.changes.Limit() != rate.Inf {
		slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(h.held[a].goodUntil, h.held[b].goodUntil) })
	}
	return ids
}

func (h *Holder) renew() {
	ticker := time.NewTicker(min(h.Visibility/10, time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-h.stopRenewing:
			return
		case <-ticker.C:
		}
		var due []string
		now := h.lock()
		for id, held := range h.held {
			if held.goodUntil-now <= h.Visibility/2 {
				due = append(due, id)
			}
		}
		due = h.byExpiry(due)
		h.mu.Unlock()
		if _, err := h.setVisibility(due, h.Visibility); err != nil && awsx.FateOf(err) == awsx.Barred {
			h.Warn(fmt.Sprintf("the visibility timeout of held messages cannot be extended, so other readers may receive them: %v", err))
		}
	}
}

// clock counts the time that passes for AWS. Go's monotonic clock stops while a
// laptop sleeps and the wall clock can be set back, so it advances by the faster of the two.
type clock struct {
	wall               func() time.Time
	lastTick, lastWall time.Time
	elapsed            time.Duration
}

func newClock() clock {
	wall := func() time.Time { return time.Now().Round(0) }
	return clock{wall: wall, lastTick: time.Now(), lastWall: wall()}
}

// read also returns the time since the last reading.
func (c *clock) read() (now, gap time.Duration) {
	tick, wall := time.Now(), c.wall()
	gap = max(tick.Sub(c.lastTick), wall.Sub(c.lastWall))
	c.lastTick, c.lastWall, c.elapsed = tick, wall, c.elapsed+gap
	return c.elapsed, gap
}
