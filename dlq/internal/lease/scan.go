package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// These are brief: a scan says what it missed, where a run would wait for it.
const (
	scanPatience = 3 * time.Second
	scanOutage   = 20 * time.Second
)

// Coverage is how much of a queue a Scan saw.
type Coverage struct {
	// Read counts distinct messages, and Depth is about how many there were.
	Read, Depth int
	Complete    bool
	// Sample means that no scan can see more: the queue is FIFO, or deeper than the in-flight limit.
	Sample bool
	// Filling means that messages were still arriving.
	Filling bool
	// StoppedBecause is empty for a complete scan.
	StoppedBecause string
	// Unreleased counts messages that stay hidden until their visibility timeout lapses.
	Unreleased int
}

// Scan shows each message that it can reach to visit, once, from many
// goroutines. It releases them all before it returns, whatever happens.
func Scan(ctx context.Context, clients *awsx.Clients, queue *awsx.Queue, options Options,
	visit func(batch []*message.Message) (more bool, err error),
) (Coverage, error) {
	holder := Hold(clients, queue, options)
	var read, late atomic.Int64
	reach, err := holder.Pump(ctx, Reader{
		Patience: max(scanPatience, options.Patience), Outage: scanOutage,
		Take: func(batch []*message.Message) (counted int, err error) {
			read.Add(int64(len(batch)))
			for _, m := range batch {
				if !Late(m, queue.At) {
					counted++
				}
			}
			late.Add(int64(len(batch) - counted))
			more, err := visit(batch)
			if err == nil && !more {
				err = ErrEnough
			}
			return counted, err
		},
	})
	coverage := Coverage{Read: int(read.Load()), Sample: reach.Sample, StoppedBecause: reach.Why, Unreleased: holder.Release()}
	coverage.Filling = reach.Filling || late.Load() > 0
	coverage.Depth = max(queue.Depth(), coverage.Read+reach.Unreached)
	switch {
	case errors.Is(err, ErrEnough):
		coverage.StoppedBecause = "the limit was reached"
		return coverage, nil
	case ctx.Err() != nil && err != nil:
		coverage.StoppedBecause = "interrupted"
		return coverage, ctx.Err()
	case err != nil:
		coverage.StoppedBecause = err.Error()
		return coverage, err
	default:
		coverage.Complete = reach.Unreached == 0
	}
	return coverage, nil
}
