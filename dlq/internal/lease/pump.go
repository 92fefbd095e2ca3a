package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

const (
	maxReceivers = 128
	// maxArriving bounds the bytes that all receivers may be sent at once, going by the largest message so far.
	maxArriving = 32 << 20
	// witnesses is how many receives must come back empty together before the queue's counts are even asked.
	witnesses       = 3
	receiveAttempts = 5
	// minWave keeps a server that answers long polls at once from being hammered.
	minWave = 200 * time.Millisecond
)

// ErrEnough is returned by Reader.Take to end a Pump early.
var ErrEnough = errors.New("enough messages were read")

// Reader is what Pump feeds. Only Take is required.
type Reader struct {
	// Take is called concurrently. It returns how many of the messages were part
	// of the depth that the queue had at the start. Only those keep Pump going,
	// so that it ends on a queue that is still filling.
	Take func(batch []*message.Message) (counted int, err error)
	// Room blocks until another batch may be received.
	Room func(ctx context.Context) error
	// Busy reports whether deletes are still to come, which can uncover more messages.
	Busy func() bool
	// Patience is how long to wait for messages that the counts promise.
	Patience time.Duration
	// Dry is called whenever the queue has nothing more to give for now, perhaps only because it can hide no more.
	Dry func(overLimit bool)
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
}

type pump struct {
	*Holder
	Reader
	received  atomic.Int64
	counted   atomic.Int64
	receivers atomic.Int64
	largest   atomic.Int64
	overLimit atomic.Bool
}

// Pump receives until the queue has shown all that it held when it was described,
// or will show no more. One empty receive proves nothing and the counts lag, so
// it takes both to call the reading complete.
func (h *Holder) Pump(ctx context.Context, reader Reader) (Reach, error) {
	p := &pump{Holder: h, Reader: reader}
	if p.Room == nil {
		p.Room = func(context.Context) error { return nil }
	}
	if p.Busy == nil {
		p.Busy = func() bool { return false }
	}
	if p.Waiting == nil {
		p.Waiting = func(time.Time) {}
	}
	defer p.Waiting(time.Time{})

	quietSince := time.Now()
	for long := false; ; {
		before, busy, began := p.counted.Load(), p.Busy(), time.Now()
		if err := p.wave(ctx, long); err != nil {
			return Reach{}, err
		}
		found := p.counted.Load() > before
		if busy = busy || p.Busy(); found || busy {
			quietSince = time.Now()
			p.Waiting(time.Time{})
		}
		if found {
			long = false
			continue
		}
		if long {
			if p.Dry != nil {
				p.Dry(p.overLimit.Load())
			}
			time.Sleep(minWave - time.Since(began))
		}
		if !busy || !h.queue.FIFO {
			if reach, over, err := p.judge(ctx, long, busy, quietSince); over || err != nil {
				return reach, err
			}
		}
		long = true
	}
}

// judge decides, after a wave that found nothing, whether the reading is over.
func (p *pump) judge(ctx context.Context, long, busy bool, quietSince time.Time) (_ Reach, over bool, _ error) {
	now, err := p.clients.Refresh(ctx, p.queue)
	if err != nil {
		if fate := awsx.FateOf(err); ctx.Err() == nil && fate != awsx.Barred && time.Since(quietSince) < p.Patience {
			return Reach{}, false, nil
		}
		return Reach{}, false, err
	}
	counted, held := int(p.counted.Load()), p.Held()
	missing, others := p.missing(now, counted, held), now.Depth()-held
	var reach Reach
	switch {
	case missing <= 0 && counted > 0 && now.Visible == 0 && now.Delayed == 0:
		// Counts that have followed our own reading are not lagging, so short polls are proof enough.
		return reach, true, nil
	case !long:
		return reach, false, nil
	case missing <= 0:
		return reach, true, nil
	case busy:
		// Deletes under way blur whose messages the counts show.
		return reach, false, nil
	case others <= 0:
		return reach, true, nil
	}

	reach.Unreached = min(missing, others)
	heldByOthers := now.InFlight + now.Delayed - held
	switch {
	case p.overLimit.Load():
		reach.Sample, reach.Why = true, ErrOverLimit.Error()
		return reach, true, nil
	case heldByOthers > 0 && p.queue.FIFO:
		reach.Why = fmt.Sprintf("someone else holds about %d, and SQS hides the rest of their FIFO groups", heldByOthers)
	case heldByOthers > 0:
		reach.Why = fmt.Sprintf("about %d are held by someone else, or delayed", min(heldByOthers, reach.Unreached))
	case p.queue.FIFO && held > 0:
		reach.Sample, reach.Why = true, FIFOHides
		// A second silent wave rules out a false empty.
		return reach, time.Since(quietSince) >= min(p.Patience, 2*longPoll), nil
	default:
		reach.Why = "SQS counts more messages than it returned, and its counts can lag a minute"
	}
	until := quietSince.Add(p.Patience)
	p.Waiting(until)
	return reach, !time.Now().Before(until), nil
}

// missing is about how many of the messages that were there at the start have not been met.
// The depth at the start can lag, and a dead letter that arrives later looks as old as the rest.
func (p *pump) missing(now *awsx.Queue, counted, held int) int {
	missing, received := p.queue.Depth()-counted, int(p.received.Load())
	if missing < 0 {
		// Newcomers may have made up the number of those that others held, and still hold.
		missing = min(p.queue.InFlight+p.queue.Delayed, now.InFlight+now.Delayed-held)
	}
	if holdsOld := held > received-counted; holdsOld && (p.queue.FIFO || p.overLimit.Load()) {
		// No receive can show what our own holds hide, so only the counts can.
		missing = max(missing, now.Depth()-received)
		if countsAreFresh := now.InFlight == held; countsAreFresh {
			missing = max(missing, now.Visible)
		}
	}
	return missing
}

// FIFOHides is why a FIFO queue cannot be read whole without deleting.
const FIFOHides = "SQS hides the rest of a FIFO group until the messages in front are gone"

// wave receives until every receiver has come back with nothing that counts.
// Each full batch adds a receiver, so a shallow queue costs few requests.
func (p *pump) wave(ctx context.Context, long bool) error {
	group, ctx := errgroup.WithContext(ctx)
	var start func(long bool)
	start = func(long bool) {
		if p.receivers.Add(1) > p.mostReceivers() {
			p.receivers.Add(-1)
			return
		}
		group.Go(func() error {
			defer p.receivers.Add(-1)
			for {
				counted, err := p.fetch(ctx, long)
				if counted == 0 || err != nil {
					return err
				}
				if p.receivers.Load() > p.mostReceivers() {
					return nil
				}
				long = false
				start(false)
			}
		})
	}
	for range witnesses {
		start(long)
	}
	return group.Wait()
}

func (p *pump) mostReceivers() int64 {
	return max(witnesses, min(maxReceivers, maxArriving/(BatchSize*p.largest.Load()+1)))
}

func (p *pump) fetch(ctx context.Context, long bool) (counted int, err error) {
	if err := p.Room(ctx); err != nil {
		return 0, err
	}
	batch, err := p.receivePatiently(ctx, long)
	if errors.Is(err, ErrOverLimit) {
		p.overLimit.Store(true)
		return 0, nil
	}
	if err != nil || len(batch) == 0 {
		return 0, err
	}
	if p.Held() < InFlightLimit {
		p.overLimit.Store(false)
	}
	for _, m := range batch {
		if size := int64(m.Size()); size > p.largest.Load() {
			p.largest.Store(size)
		}
	}
	p.received.Add(int64(len(batch)))
	counted, err = p.Take(batch)
	p.counted.Add(int64(counted))
	return counted, err
}

// receivePatiently outlasts throttling and outages that the SDK's own retries do not.
func (h *Holder) receivePatiently(ctx context.Context, long bool) ([]*message.Message, error) {
	for attempt := 1; ; attempt++ {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		batch, err := h.Receive(long)
		if err == nil || errors.Is(err, ErrOverLimit) || attempt == receiveAttempts || awsx.FateOf(err) == awsx.Barred {
			return batch, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond << attempt):
		}
	}
}

// Follow hands over each message that arrives, until the context ends or take fails.
func (h *Holder) Follow(ctx context.Context, take func(batch []*message.Message) error) error {
	for {
		began := time.Now()
		batch, err := h.receivePatiently(ctx, true)
		if len(batch) > 0 {
			err = take(batch)
		} else if err == nil {
			time.Sleep(minWave - time.Since(began))
		}
		if err != nil {
			return err
		}
	}
}

// Late reports whether a message was sent after the second in which the queue was described.
func Late(m *message.Message, described time.Time) bool {
	return !m.SentAt().Before(described.Add(time.Second))
}
