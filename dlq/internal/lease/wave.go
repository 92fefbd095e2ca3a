package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"golang.org/x/sync/errgroup"
)

const (
	// firstReceivers start each wave, so that it takes several empty receives to end one.
	firstReceivers = 3
	maxReceivers   = 128
	// maxArriving bounds the bytes that all receivers may be sent at once, going by the largest message so far.
	maxArriving = 32 << 20
	// trickleWave is how long a wave goes on for batches that are nearly empty, or beyond the depth.
	trickleWave = time.Second
	// minWave keeps a server that answers long polls at once from being hammered.
	minWave = 200 * time.Millisecond
)

// wave is a round of concurrent receives.
type wave struct {
	began time.Time
	long  bool
	// losses is Sight.Losses at its start.
	losses                      int
	receives, received, counted atomic.Int64
	overLimit                   atomic.Bool
}

// sparse means that the receivers took messages faster than the queue supplied them: no backlog is left.
func (w *wave) sparse() bool { return w.received.Load() < 2*max(1, w.receives.Load()) }

// clear is sparse with enough evidence, as a few short polls can all miss.
func (w *wave) clear() bool { return w.sparse() && (w.long || w.receives.Load() >= 4*firstReceivers) }

// wave receives until every receiver has stopped. Each batch that is worth it
// adds a receiver, so a shallow queue costs few requests.
func (p *pump) wave(ctx context.Context, long bool) (*wave, error) {
	w := &wave{began: time.Now(), long: long, losses: p.Sight().Losses}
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
				received, err := p.fetch(ctx, w, long)
				backlog := received > BatchSize/2 && p.unread() > 0
				if err != nil || received == 0 || (!backlog && time.Since(w.began) >= trickleWave) || p.receivers.Load() > p.mostReceivers() {
					return err
				}
				long = false
				start(false)
			}
		})
	}
	for range firstReceivers {
		start(long)
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if p.noteWave(w); long && w.sparse() {
		time.Sleep(minWave - time.Since(w.began))
	}
	return w, nil
}

func (p *pump) mostReceivers() int64 {
	return max(firstReceivers, min(maxReceivers, maxArriving/(BatchSize*p.largest.Load()+1)))
}

func (p *pump) fetch(ctx context.Context, w *wave, long bool) (received int, err error) {
	if err := p.Room(ctx); err != nil {
		return 0, err
	}
	batch, regained, err := p.receive(ctx, long, p.Outage)
	if errors.Is(err, ErrOverLimit) {
		p.overLimit.Store(true)
		err = nil
	} else if len(batch) > 0 && p.Held() < InFlightLimit {
		p.overLimit.Store(false)
	}
	w.overLimit.Store(p.overLimit.Load())
	w.receives.Add(1)
	w.received.Add(int64(len(batch) + regained))
	if err != nil || len(batch) == 0 {
		return regained, err
	}
	for _, m := range batch {
		if size := int64(m.Size()); size > p.largest.Load() {
			p.largest.Store(size)
		}
		if !Late(m, p.queue.At) && p.queue.At.Sub(m.SentAt()) < awsx.CountLag {
			p.metRecent.Store(true)
		}
	}
	counted, err := p.Take(batch)
	p.counted.Add(int64(counted))
	w.counted.Add(int64(counted))
	return len(batch) + regained, err
}
