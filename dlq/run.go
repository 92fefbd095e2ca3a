package dlq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/pace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/safe"
)

// stopGrace is how long a stopping run waits for calls under way. A send that it cuts off is in doubt.
// A function or a webhook that is running is not cut off.
const stopGrace = 30 * time.Second

var errInterrupted = errors.New("interrupted")

// RunOptions say who is there while a run goes on.
type RunOptions struct {
	// Attended makes an unchecked canary wait in PhaseApproval. Otherwise it stops the run.
	Attended bool
}

// Run is a plan being carried out. No method but Wait blocks.
type Run struct {
	assessor
	options RunOptions
	record  *runRecord
	journal *journalWriter
	owner   *idempotency.Owner
	who     string
	// holder is nil for an archive or a file.
	holder *lease.Holder
	began  time.Time

	// reading ends when the run stops or has no more use for messages. calls outlives a stop by stopGrace.
	reading, calls      context.Context
	stopReading, cutOff context.CancelFunc
	background          sync.WaitGroup
	underWay            *crew
	stopBeating         func()

	// mu guards all that follows, and changed is broadcast for whatever a goroutine may wait for.
	mu      sync.Mutex
	changed *sync.Cond
	// roomy is signalled apart, as a hundred receivers can wait for it.
	roomy *sync.Cond

	halt   error
	paused bool
	rate   Rate
	pacer  *pace.Pacer
	// repace wakes the dispatcher from its wait for the rate limiter.
	repace chan struct{}

	intake intake
	flow   flow
	outbox outbox
	watch  watch
	lapse  lapse
	canary canary
	tally  *tally
	meter  meter
	// touched means that something was or may have been sent, archived or deleted.
	touched bool

	done   chan struct{}
	result *Result
	err    error
}

// Start begins the run. Cancelling the context stops it cleanly, as Stop does.
func (e *Engine) Start(ctx context.Context, proposal *Proposal, options RunOptions) (*Run, error) {
	j := proposal.job
	switch {
	case e.ReadOnly(proposal.Plan.Source):
		return nil, ErrReadOnly
	case j == nil || j.engine != e || j.dryRun:
		return nil, usagef("only a proposal that this engine prepared, and not as a dry run, can be started")
	case proposal.Refusal() != nil:
		return nil, proposal.Refusal()
	case j.started.Swap(true):
		return nil, usagef("the proposal was started or closed already; prepare the plan again")
	}
	ledger, err := e.openLedger(ctx, j.plan.Ledger, false)
	if err != nil {
		return nil, err
	}
	r := newRun(j, ledger, options)
	r.reading, r.stopReading = context.WithCancel(context.WithoutCancel(ctx))
	r.calls, r.cutOff = context.WithCancel(context.WithoutCancel(ctx))
	if err := r.open(ctx, proposal.Selected); err != nil {
		defer r.cutOff()
		if r.stopReading(); r.owner != nil {
			r.stopBeating()
			_ = r.owner.Leave(context.WithoutCancel(ctx)) // It expires anyway.
		}
		return nil, errors.Join(err, ledger.Close())
	}
	r.locked(r.setUp)
	go r.conduct(context.AfterFunc(ctx, r.Stop))
	return r, nil
}

func newRun(j *job, ledger *idempotency.Ledger, options RunOptions) *Run {
	r := &Run{
		assessor: assessor{job: j, ledger: ledger, run: newRunID()}, options: options,
		rate: j.plan.Rate, pacer: pace.New(float64(j.plan.Rate)), repace: make(chan struct{}, 1),
		tally: newTally(len(j.rules)), done: make(chan struct{}), underWay: newCrew(),
	}
	if j.resumed != nil {
		r.run = j.resumed.record.ID
	}
	r.changed, r.roomy = sync.NewCond(&r.mu), sync.NewCond(&r.mu)
	r.elect = func(ctx context.Context, candidates []idempotency.Keeper) ([]idempotency.Keeper, error) {
		return ledger.Elect(ctx, r.run, candidates)
	}
	return r
}

// drained is the queue that a move task must keep off, if there is one.
func (r *Run) drained() string {
	if r.queue == nil {
		return ""
	}
	return r.queue.ARN
}

// open makes sure that the run can be recorded before it touches a message.
func (r *Run) open(ctx context.Context, expected int) (err error) {
	if err := r.ledger.Prune(ctx); err != nil {
		return err
	}
	r.who = r.engine.who(ctx)
	if r.resumed != nil {
		if err := r.awaitPredecessor(ctx); err != nil {
			return err
		}
	}
	owner, err := r.ledger.Join(ctx, idempotency.OwnerOptions{Run: r.run, Queue: r.drained(), Silence: r.plan.Visibility})
	if err != nil {
		return err
	}
	r.owner, r.intake.shownDepth = owner, expected
	r.startBeating()
	if r.resumed != nil {
		if err := r.takeOver(ctx); err != nil {
			return err
		}
	}
	if r.queue != nil {
		// After joining, so that a move task that starts now sees this run, or this run sees it.
		if err := refusal([]Check{r.checkNoMove(ctx)}); err != nil {
			return err
		}
		r.intake.shownDepth = r.queue.Depth()
		if r.queue, err = r.engine.clients.Refresh(ctx, r.queue); err != nil {
			return err
		}
	}
	r.began = time.Now()
	if err := r.openRecord(expected); err != nil {
		return err
	}
	r.journal, err = r.engine.openJournal(r.run)
	return err
}

func (r *Run) openRecord(expected int) error {
	r.record = &runRecord{Version: historyVersion, ID: r.run, Expected: expected, Exact: r.exact, Cutoff: r.began.UTC()}
	if r.queue != nil {
		r.record.Cutoff = r.queue.At.UTC()
	}
	if r.resumed != nil {
		r.record = r.resumed.record
		for _, done := range r.resumed.done {
			r.tally.addMany(done.rule, done.outcome, 1)
		}
		if r.record.Result != nil {
			for _, place := range r.record.Result.Archives {
				r.tally.archives[place] = true
			}
			r.canary.verdict, r.canary.reason = r.record.Result.Canary, r.record.Result.CanaryReason
		}
	} else if err := r.saveCovered(r.run); err != nil {
		return err
	}
	if incident := r.engine.options.Incident; incident != "" {
		r.record.Incident = incident
	}
	r.record.Plan, r.record.Result = r.plan, nil
	r.record.Plan.PostTo = safe.Endpoint(r.plan.PostTo)
	r.record.Attempts = append(r.record.Attempts, runAttempt{Who: r.who, Rate: r.plan.Rate, Started: r.began.UTC()})
	return r.engine.saveRun(r.record)
}

// conduct is the run's life, from the first receive to the result.
func (r *Run) conduct(forgetCaller func() bool) {
	defer close(r.done)
	defer forgetCaller()

	r.mu.Lock()
	r.background.Go(r.readSource)
	r.background.Go(r.dispatch)
	r.background.Go(r.monitor)
	if r.canary.gated {
		r.flyCanary()
	}
	r.until(func() bool { return !r.leaseLapsed() && r.intake.over && r.flow.active == 0 })
	r.linger()
	r.stopReading()
	r.changed.Broadcast()
	r.roomy.Broadcast()
	r.mu.Unlock()

	// Receives under way may still bring a message, which is then seen to its end too.
	r.background.Wait()
	r.mu.Lock()
	r.flushStages()
	for r.flow.active > 0 {
		r.changed.Wait()
	}
	r.mu.Unlock()
	r.underWay.dismiss()

	r.account()
	if r.holder != nil {
		r.holder.Release()
	}
	r.stopBeating()
	r.finish()
	r.cutOff()
}

func (r *Run) setUp() {
	if r.queue != nil {
		r.holder = r.hold(r.engine.clients, r.queue)
		r.lapse.undeleted = map[string]journalLine{}
	}
	r.setUpIntake()
	r.setUpFlow()
	r.setUpWatch()
	r.canary.gated = r.plan.Canary > 0 && r.plan.sends()
}

func (r *Run) hold(clients *awsx.Clients, queue *awsx.Queue) *lease.Holder {
	return lease.Hold(clients, queue, lease.Options{Visibility: r.plan.Visibility, Warn: r.warn, Changed: func() {
		r.locked(func() { r.leaseLapsed(); r.changed.Broadcast() })
	}})
}

// startBeating does not wait for the run to be set up, as reading a long history can outlast a beat.
func (r *Run) startBeating() {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.calls))
	var heart sync.WaitGroup
	heart.Go(func() {
		for pause.For(ctx, r.plan.Visibility/3) == nil {
			if err := r.owner.Beat(ctx); err != nil && ctx.Err() == nil {
				r.fail(err)
			}
		}
	})
	r.stopBeating = func() { cancel(); heart.Wait() }
}

// until waits, with the lock held, for a condition or for the run to be halted. It reports the former.
func (r *Run) until(condition func() bool) bool {
	for r.halt == nil && !condition() {
		r.changed.Wait()
	}
	return r.halt == nil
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

// fail is stop for a caller that does not hold the lock.
func (r *Run) fail(reason error) { r.locked(func() { r.stop(reason) }) }

// stop starts nothing more: what is under way ends, and what waits is left. The first reason stands.
func (r *Run) stop(reason error) {
	if r.halt != nil || r.result != nil {
		return
	}
	r.halt = reason
	r.stopReading()
	grace := time.AfterFunc(stopGrace, r.cutOff)
	context.AfterFunc(r.calls, func() { grace.Stop() })
	r.abandonWaiting()
	r.wakeDispatcher()
	r.roomy.Broadcast()
}

func (r *Run) wakeDispatcher() {
	select {
	case r.repace <- struct{}{}:
	default:
	}
	r.changed.Broadcast()
}

// ID names the run in history.
func (r *Run) ID() string { return r.run }

// Pause holds back further sends and archiving, or lets them go again. Messages stay held meanwhile.
func (r *Run) Pause(paused bool) {
	r.locked(func() {
		r.paused = paused
		r.flushStages()
		r.wakeDispatcher()
	})
}

// SetRate changes the pace. It ignores a rate that is neither positive nor MaxRate.
func (r *Run) SetRate(rate Rate) {
	if !(rate > 0) && rate != MaxRate {
		return
	}
	r.locked(func() {
		r.rate = rate
		r.pacer.Set(float64(rate))
		r.wakeDispatcher()
	})
}

// Approve lets the rest go, after an unchecked canary or without waiting for the watch to end.
func (r *Run) Approve() {
	r.locked(func() {
		r.canary.approved = true
		r.changed.Broadcast()
	})
}

// Stop finishes the sends under way, releases all else, and ends the run.
// In PhaseApproval it is the answer no, and so the Result is not Interrupted.
func (r *Run) Stop() {
	r.locked(func() {
		if r.canary.asking && !r.canary.approved {
			r.stop(verdictf("the canary is unchecked, and the rest were not approved"))
		}
		r.stop(errInterrupted)
	})
}

// Done is closed when the run has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns the result. It returns an error too if the run failed before
// anything was sent or deleted.
func (r *Run) Wait() (*Result, error) {
	<-r.done
	return r.result, r.err
}

// verdictError stops a run for what it saw, as opposed to something that broke.
type verdictError struct{ text string }

func (e *verdictError) Error() string { return e.text }

func verdictf(format string, args ...any) error {
	return &verdictError{text: fmt.Sprintf(format, args...)}
}
