package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

const (
	// fillingAfter is how long messages must trickle in, or come beyond the depth, for the queue to count as filling.
	fillingAfter = 2 * time.Second
	// maxOvertime is how long a backlog beyond the depth is read: the depth can lag a minute.
	maxOvertime = 10 * time.Second

	// FIFOHides is why a FIFO queue cannot be read whole without deleting.
	FIFOHides = "SQS hides the rest of a FIFO group until the messages in front are gone"
)

// ErrEnough is returned by Reader.Take to end a Pump early.
var ErrEnough = errors.New("enough messages were read")

// Reader is what Pump feeds. Only Take and Outage are required.
type Reader struct {
	// Take is called concurrently. It returns how many of the messages may have
	// been part of the depth that the queue had at the start.
	Take func(batch []*message.Message) (counted int, err error)
	// Outage is how long receives may fail before the reading ends.
	Outage time.Duration
	// Room blocks until another batch may be received.
	Room func(ctx context.Context) error
	// Busy reports whether deletes are still to come, which can uncover more messages.
	Busy func() bool
	// Strays counts the held messages that are no longer in the queue: SQS can deliver one again after its delete.
	Strays func() int
	// Awaited counts the messages yet to be received, for a reader that knows them by ID.
	// Later arrivals do not make up for those.
	Awaited func() int
	// Patience is how long to wait for messages that the counts promise.
	Patience time.Duration
	// Idle is called whenever the queue has nothing more to give for now.
	Idle func()
	// Waiting says until when Pump is being patient, and zero when that is over.
	Waiting func(until time.Time)
}

// Reach is how far a Pump got.
type Reach struct {
	// Unreached is about how many messages it could not get, and Why says what hid them.
	Unreached int
	Why       string
	// Sample means that SQS hides them for as long as the others are held.
	Sample bool
	// Filling means that messages were still arriving.
	Filling bool
}

type pump struct {
	*Holder
	Reader
	receivers atomic.Int64
	largest   atomic.Int64
	overLimit atomic.Bool

	// quietSince is when the reading last got on.
	quietSince time.Time
	// extraWaves counts the waves since extraSince that brought only what may be new arrivals.
	extraWaves int
	extraSince time.Time
	// hiddenUntil ends the wait for what an unanswered receive may have hidden.
	hiddenUntil time.Time
}

func (h *Holder) newPump(reader Reader) *pump {
	p := &pump{Holder: h, Reader: reader, quietSince: time.Now()}
	if p.Room == nil {
		p.Room = context.Context.Err
	}
	if p.Busy == nil {
		p.Busy = func() bool { return false }
	}
	if p.Strays == nil {
		p.Strays = func() int { return 0 }
	}
	if p.Awaited == nil {
		p.Awaited = func() int { return 0 }
	}
	if p.Idle == nil {
		p.Idle = func() {}
	}
	if p.Waiting == nil {
		p.Waiting = func(time.Time) {}
	}
	return p
}

// unread is how much of the depth at the start has not been received, or less than zero.
func (p *pump) unread() int {
	if awaited := p.Awaited(); awaited > 0 {
		return awaited
	}
	return p.queue.Depth() - int(p.counted.Load())
}

func (p *pump) filling() bool { return p.extraWaves >= 3 && time.Since(p.extraSince) >= fillingAfter }

// Pump receives until the queue has shown all that it held when it was described,
// or will show no more. One empty receive proves nothing, the counts lag, and a dead letter
// that arrives later looks as old as the rest. So it reads the depth, and then on until the
// queue is empty or only trickles. After a Forget it can be called again.
func (h *Holder) Pump(ctx context.Context, reader Reader) (Reach, error) {
	p := h.newPump(reader)
	defer p.Waiting(time.Time{})
	for long := false; ; {
		busy := p.Busy()
		w, err := p.wave(ctx, long)
		if err != nil {
			return Reach{}, err
		}
		busy = busy || p.Busy()
		found := w.counted.Load() > 0 || !w.sparse()
		p.noteProgress(w, found, busy)
		if !found && long {
			p.Idle()
		}
		// A FIFO group gives more only as its messages are deleted.
		moreToCome := (busy && h.queue.FIFO) || !w.sparse() || (found && !p.filling())
		switch {
		case moreToCome && p.filling() && time.Since(p.extraSince) >= maxOvertime:
			return Reach{Unreached: 1, Filling: true, Why: "the queue is still filling, or holds more than SQS had counted"}, nil
		case !moreToCome:
			if reach, over, err := p.judge(ctx, w, busy); over || err != nil {
				reach.Filling = p.filling()
				return reach, err
			}
		}
		long = !found || p.filling()
	}
}

func (p *pump) noteProgress(w *wave, found, busy bool) {
	switch {
	case !found:
	case p.unread() <= 0 || w.counted.Load() == 0 || (w.sparse() && !p.queue.FIFO):
		if p.extraWaves++; p.extraWaves == 1 {
			p.extraSince = time.Now()
		}
	default:
		p.extraWaves = 0
	}
	if (found || busy) && !p.filling() {
		p.quietSince = time.Now()
		p.Waiting(time.Time{})
	}
}

// judge decides, after a wave that left no backlog, whether the reading is over.
func (p *pump) judge(ctx context.Context, w *wave, busy bool) (_ Reach, over bool, _ error) {
	now, err := p.clients.Refresh(ctx, p.queue)
	if err != nil {
		if fate := awsx.FateOf(err); ctx.Err() == nil && fate != awsx.Barred && time.Since(p.quietSince) < p.Outage {
			return Reach{}, false, nil
		}
		return Reach{}, false, err
	}
	strays := p.Strays()
	held := max(0, p.Held()-strays)
	missing, others := p.missing(now, held)
	// Newcomers can make up the depth for what an unanswered receive hid. Then more are in flight than we hold.
	allSeen := p.unread() == 0 && p.queue.Depth() > 0 && (now.InFlight <= held || !p.mayHaveHidden(w))
	var reach Reach
	switch {
	case missing <= 0 && allSeen && now.Visible == 0 && now.Delayed == 0:
		// Counts that have followed our own reading are not lagging, so short polls are proof enough.
		return reach, true, nil
	case !w.clear():
		return reach, false, nil
	case missing <= 0:
		reach, over = p.awaitOwnHidden(w, allSeen)
		return reach, over, nil
	case busy && !p.filling():
		// Deletes under way blur whose messages the counts show.
		return reach, false, nil
	case others <= 0:
		reach, over = p.awaitOwnHidden(w, allSeen)
		return reach, over, nil
	}

	reach.Unreached = min(missing, others)
	heldByOthers := now.InFlight + now.Delayed - held
	switch {
	case p.overLimit.Load():
		reach.Sample, reach.Why = true, ErrOverLimit.Error()
		return reach, true, nil
	case heldByOthers > 0 && p.queue.FIFO:
		reach.Why = fmt.Sprintf("another reader has about %d in flight, and SQS hides the rest of their FIFO groups", heldByOthers)
	case heldByOthers > 0:
		reach.Why = fmt.Sprintf("about %d are in flight with another reader, or delayed", min(heldByOthers, reach.Unreached))
	case p.queue.FIFO && held > 0:
		reach.Sample, reach.Why = true, FIFOHides
		// A second silent wave rules out a false empty.
		return reach, time.Since(p.quietSince) >= min(p.Patience, 2*longPoll), nil
	default:
		reach.Why = "SQS counts more messages than it returned, and its counts can lag a minute"
	}
	until := p.quietSince.Add(p.Patience)
	p.Waiting(until)
	return reach, !time.Now().Before(until), nil
}

// awaitOwnHidden ends a reading that the counts call finished, unless a receive with no answer
// may have hidden messages. Those would not be missed where the counts lagged from the start.
func (p *pump) awaitOwnHidden(w *wave, allSeen bool) (_ Reach, over bool) {
	if allSeen || !p.mayHaveHidden(w) {
		return Reach{}, true
	}
	if p.hiddenUntil.IsZero() {
		p.hiddenUntil = time.Now().Add(p.Patience)
	}
	p.Waiting(p.hiddenUntil)
	return Reach{Unreached: 1, Why: "a ReceiveMessage call got no reply, and may have hidden messages until their visibility timeout ends"}, !w.began.Before(p.hiddenUntil)
}

func (p *pump) mayHaveHidden(w *wave) bool {
	p.lock()
	defer p.mu.Unlock()
	return w.began.Before(p.sight.unsureUntil)
}

// missing is about how many of the messages that were there at the start have
// not been received, and others how many the queue holds besides ours.
func (p *pump) missing(now *awsx.Queue, held int) (missing, others int) {
	counted, received := int(p.counted.Load()), int(p.received.Load())
	missing, others = p.unread(), now.Depth()-held
	if missing < 0 {
		// Newcomers may have made up the number of those that others held, and still hold.
		missing = min(p.queue.InFlight+p.queue.Delayed, now.InFlight+now.Delayed-held)
	}
	if missing <= 0 {
		// Or of those that others took since. Counts that lag cannot show more of ours than we ever received.
		missing = max(missing, now.InFlight-received)
	}
	if holdsOld := held > max(0, received-counted); !holdsOld || (!p.queue.FIFO && !p.overLimit.Load()) {
		return missing, others
	}
	// No receive can show what our own holds hide, so only the counts can.
	missing = max(missing, now.Depth()-received)
	showsHolds := now.InFlight == held
	if showsHolds {
		missing = max(missing, now.Visible)
	}
	// Counts that have not moved since the start may be showing an earlier reader's holds.
	countsAreFresh := showsHolds && (now.InFlight != p.queue.InFlight || now.Visible != p.queue.Visible)
	// Arrivals that the depth left out may have made up for those that a group hides.
	madeUp := (p.unread() < 0 && now.Visible > 0) || (p.metRecent.Load() && !countsAreFresh)
	if countsLag := others < 0; countsLag || madeUp || p.overLimit.Load() || p.holdsFullGroup() {
		return max(1, missing), max(1, others)
	}
	return missing, others
}

// Follow hands over each message that arrives, until the context ends or the reading fails.
func (h *Holder) Follow(ctx context.Context, reader Reader) error {
	for p := h.newPump(reader); ; {
		if _, err := p.wave(ctx, true); err != nil {
			return err
		}
	}
}

// Late reports whether a message was sent after the second in which the queue was described.
func Late(m *message.Message, described time.Time) bool {
	return !m.SentAt().Before(described.Add(time.Second))
}
