package jq

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/undlq/undlq/internal/safe"
)

const (
	// TimeLimit bounds one expression on one message.
	TimeLimit = 2 * time.Second
	// memoryLimit bounds how much the heap may grow meanwhile.
	memoryLimit = 256 << 20
	// maxOverruns is on how many messages a Program may pass a limit before it is given up.
	maxOverruns = 3

	watchInterval = 5 * time.Millisecond
	// A longer gap between two looks means that the process was suspended, which is no fault of the expression.
	longestGap = 250 * time.Millisecond
)

// A LimitError says which limit an expression passed on one message.
type LimitError string

func (e LimitError) Error() string { return "the expression " + string(e) }

var (
	// ErrTooSlow is the error of a Program that passed TimeLimit.
	ErrTooSlow       = LimitError(fmt.Sprintf("ran for more than %v on one message", TimeLimit))
	errTooMuchMemory = LimitError(fmt.Sprintf("took more than %d MiB of memory on one message", memoryLimit>>20))

	// ErrGivenUp is wrapped by Program.Err. It ends the command, where other errors concern one message.
	ErrGivenUp = errors.New("gave up on the jq expression")
)

// Err is nil until the Program has passed a limit too often. From then on, every call fails with it.
// A nil Program has no error.
func (p *Program) Err() error {
	if p == nil || p.givenUp.Load() == nil {
		return nil
	}
	return *p.givenUp.Load()
}

// noteOverrun counts an error if it is that of a limit, and returns the error to report.
func (p *Program) noteOverrun(err error) error {
	limit, overrun := errors.AsType[LimitError](err)
	// The heap is shared, so a second try would start from what the first still holds.
	if !overrun || p.overruns.Add(1) < maxOverruns && limit != errTooMuchMemory {
		return err
	}
	p.givenUp.CompareAndSwap(nil, new(fmt.Errorf("%w `%s`, which %s; look for a loop that never ends, or a value that keeps growing",
		ErrGivenUp, safe.Line(p.text), string(limit))))
	return p.Err()
}

type evaluation struct {
	results []any
	err     error
}

// watch runs evaluate until it ends or passes the limit of time or memory. gojq looks at
// its context only between steps, and one step can be long, so watch does not wait for it to stop.
func (p *Program) watch(ctx context.Context, evaluate func(context.Context) evaluation) evaluation {
	running, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan evaluation, 1)
	go func() { done <- evaluate(running) }()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var (
		spent    time.Duration
		baseline uint64
	)
	for last := time.Now(); ; last = time.Now() {
		select {
		case result := <-done:
			return result
		case <-ctx.Done():
			return evaluation{err: ctx.Err()}
		case <-ticker.C:
		}
		if spent == 0 {
			baseline = heapBytes() // Most evaluations end before this, and are spared the reading.
		}
		switch spent += min(time.Since(last), longestGap); {
		case p.Err() != nil:
			return evaluation{err: p.Err()}
		case spent > p.timeLimit:
			return evaluation{err: ErrTooSlow}
		case heapExceeds(baseline + p.memoryLimit):
			go func() { <-done; runtime.GC() }() // Its garbage would raise the next expression's baseline.
			return evaluation{err: errTooMuchMemory}
		}
	}
}

// heapExceeds does not count garbage.
func heapExceeds(limit uint64) bool {
	if heapBytes() <= limit {
		return false
	}
	runtime.GC()
	return heapBytes() > limit
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
