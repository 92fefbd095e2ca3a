// Package runner carries out decisions: it paces, claims, sends, archives and deletes.
//
// One mutex guards a Run and all its parts. Methods run with it held, unless their comment says "unlocked".
package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/idempotency"
)

// stopGrace is how long a stopping run waits for calls under way. A send that it cuts off is in doubt.
// A function or a webhook that is running is not cut off.
const stopGrace = 30 * time.Second

var errInterrupted = errors.New("interrupted")

// runState is where a run is in its life. Only setState changes it.
type runState uint8

const (
	running runState = iota
	// recovering follows a lapsed lease: all messages are dropped from memory, and then received again.
	recovering
	// stopping starts nothing more, and sees the calls under way to their end.
	stopping
	finished
)

// Run is a plan being carried out. Its exported methods are unlocked, and none but Wait blocks.
type Run struct {
	decide.Decider
	attended bool
	record   *history.Record
	journal  *history.JournalWriter
	owner    *idempotency.Owner
	// holder is nil for an archive or a file.
	holder *lease.Holder
	began  time.Time

	// reading ends when the run begins to stop, and calls stopGrace later.
	reading, calls        context.Context
	stopReading, cutCalls context.CancelFunc
	stopHeartbeat         func()
	// workers has every call that is made for messages.
	workers sync.WaitGroup

	mu sync.Mutex
	// changed is broadcast for whatever a goroutine may wait for.
	changed *sync.Cond
	state   runState
	// stopReason is nil for a run that came to its end by itself.
	stopReason error
	paused     bool
	// touched means that something was or may have been sent, archived or deleted.
	touched bool
	tally   *decide.Tally

	intake   intake
	flow     flow
	canary   canary
	archiver archiver
	sender   sender
	closer   closer
	watch    watch
	logs     logWatch
	recovery recovery
	meter    meter

	done   chan struct{}
	result *dlqtype.Result
	err    error
}

// loop is the run's life, from the first receive to the result. Unlocked.
func (r *Run) loop(forgetCaller func() bool) {
	defer close(r.done)
	defer forgetCaller()

	var background sync.WaitGroup
	r.locked(func() {
		background.Go(r.intake.read)
		background.Go(r.sender.dispatch)
		background.Go(r.watch.monitorDepths)
		background.Go(r.logs.poll)
		r.canary.run()
		r.until(func() bool { return !r.recovery.lapsed() && r.intake.over && r.flow.active == 0 })
		r.watch.afterLastSend()
		r.setState(stopping)
	})
	// Receives under way may still bring a message, which is then seen to its end too.
	background.Wait()
	r.locked(func() {
		r.flushStages()
		for r.flow.active > 0 {
			r.changed.Wait()
		}
	})
	r.workers.Wait()

	r.accountForMissing()
	if r.holder != nil {
		r.holder.Release()
	}
	r.stopHeartbeat()
	r.finish()
	r.cutCalls()
}

// setState makes each transition: running and recovering alternate, until stopping and then finished.
func (r *Run) setState(next runState) {
	if r.state >= stopping && next <= r.state {
		return
	}
	r.state = next
	switch next {
	case recovering:
		r.intake.restart()
		r.flow.advanceWaiting()
	case stopping:
		r.stopReading()
		grace := time.AfterFunc(stopGrace, r.cutCalls)
		context.AfterFunc(r.calls, func() { grace.Stop() })
		r.flow.advanceWaiting()
	}
	r.intake.capacity.Broadcast()
	r.sender.wake()
}

// stop ends the run early. The first reason stands.
func (r *Run) stop(reason error) {
	if r.stopReason == nil && r.state != finished {
		r.stopReason = reason
		r.setState(stopping)
	}
}

// fail is stop, unlocked.
func (r *Run) fail(reason error) { r.locked(func() { r.stop(reason) }) }

func (r *Run) stopped() bool { return r.state >= stopping }

// until waits for a condition or for the run to stop. It reports the former.
func (r *Run) until(condition func() bool) bool {
	for !r.stopped() && !condition() {
		r.changed.Wait()
	}
	return !r.stopped()
}

// untilTime is until, but gives up at a deadline.
func (r *Run) untilTime(deadline time.Time, condition func() bool) bool {
	timer := time.AfterFunc(time.Until(deadline), func() { r.locked(r.changed.Broadcast) })
	defer timer.Stop()
	return r.until(func() bool { return condition() || !time.Now().Before(deadline) })
}

func (r *Run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// unlocked lets go of the lock for a call.
func (r *Run) unlocked(do func()) {
	r.mu.Unlock()
	defer r.mu.Lock()
	do()
}

func (r *Run) flushStages() {
	for _, s := range r.archiver.stages {
		s.flush()
	}
	r.closer.stage.flush()
}

// ID names the run in history.
func (r *Run) ID() string { return r.RunID }

// Pause holds back further sends and archiving, or lets them go again.
func (r *Run) Pause(paused bool) {
	r.locked(func() {
		r.paused = paused
		r.flushStages()
		r.sender.wake()
	})
}

// SetRate changes the pace.
func (r *Run) SetRate(rate dlqtype.Rate) {
	if rate > 0 || rate == dlqtype.MaxRate {
		r.locked(func() { r.sender.setRate(rate) })
	}
}

// Approve lets the rest go after an unchecked canary, or ends a watch early.
func (r *Run) Approve() {
	r.locked(func() {
		r.watch.waived = true
		r.changed.Broadcast()
	})
}

// Stop finishes the sends under way, releases all else, and ends the run.
func (r *Run) Stop() {
	r.locked(func() {
		if r.canary.awaitsApproval() {
			r.stop(guardf("the canary is unchecked, and the rest were not approved"))
		}
		r.stop(errInterrupted)
	})
}

// Done is closed when the run has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns the result.
func (r *Run) Wait() (*dlqtype.Result, error) {
	<-r.done
	return r.result, r.err
}

// guardError stops a run for what a guard saw, as opposed to something that broke.
type guardError struct{ error }

func guardf(format string, args ...any) error { return guardError{fmt.Errorf(format, args...)} }
