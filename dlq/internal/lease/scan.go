package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// scanPatience is brief: a scan says what it missed, where a run would wait for it.
const scanPatience = 3 * time.Second

// ScanOptions tune a Scan.
type ScanOptions struct {
	// Visibility is how long messages stay hidden if the process dies. Zero means 30 s.
	Visibility time.Duration
	Warn       func(text string)
}

// Coverage is how much of a queue a Scan saw.
type Coverage struct {
	// Read counts distinct messages, and Depth is about how many there were.
	Read, Depth int
	Complete    bool
	// Sample means that no scan can see more: the queue is FIFO, or deeper than the in-flight limit.
	Sample bool
	// StoppedBecause is empty for a complete scan.
	StoppedBecause string
	// Unreleased counts messages that stay hidden until their visibility timeout lapses.
	Unreleased int
}

// Scan shows each message that it can reach to visit, once, from many
// goroutines. It releases them all before it returns, whatever happens.
func Scan(ctx context.Context, clients *awsx.Clients, queue *awsx.Queue, options ScanOptions,
	visit func(batch []*message.Message) (more bool, err error),
) (Coverage, error) {
	holder := Hold(clients, queue, options.Visibility, options.Warn)
	var read atomic.Int64
	reach, err := holder.Pump(ctx, Reader{
		Patience: scanPatience,
		Take: func(batch []*message.Message) (counted int, err error) {
			read.Add(int64(len(batch)))
			for _, m := range batch {
				if !Late(m, queue.At) {
					counted++
				}
			}
			more, err := visit(batch)
			if err == nil && !more {
				err = ErrEnough
			}
			return counted, err
		},
	})
	coverage := Coverage{Read: int(read.Load()), Sample: reach.Sample, StoppedBecause: reach.Why, Unreleased: holder.Release()}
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
