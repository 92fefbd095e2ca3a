// Package runner carries out a plan: it paces, claims, sends, archives and deletes.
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
	"github.com/undlq/undlq/dlq/internal/pace"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/safe"
)

// stopGrace is how long a stopping run waits for calls under way. A send that it cuts off is in doubt.
// A function or a webhook that is running is not cut off.
const stopGrace = 30 * time.Second

var errInterrupted = errors.New("interrupted")

// Run is a plan being carried out. No method but Wait blocks.
type Run struct {
	decide.Assessor
	options dlqtype.RunOptions
	record  *history.Record
	journal *history.JournalWriter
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
	rate   dlqtype.Rate
	pacer  *pace.Pacer
	// repace wakes the dispatcher from its wait for the rate limiter.
	repace chan struct{}

	intake intake
	flow   flow
	outbox outbox
	watch  watch
	lapse  lapse
	canary canary
	tally  *decide.Tally
	meter  meter
	// touched means that something was or may have been sent, archived or deleted.
	touched bool

	done   chan struct{}
	result *dlqtype.Result
	err    error
}

// Start begins the run.
func Start(ctx context.Context, ws *workspace.Workspace, proposal *dlqtype.Proposal, options dlqtype.RunOptions) (*Run, error) {
	j, _ := (*private.Of(proposal)).(*decide.Job)
	switch {
	case ws.ReadOnly(proposal.Plan.Source):
		return nil, workspace.ErrReadOnly
	case j == nil || j.Workspace != ws || j.DryRun:
		return nil, usage.Errorf("only a proposal that this engine prepared, and not as a dry run, can be started")
	case proposal.Refusal() != nil:
		return nil, proposal.Refusal()
	case j.Started.Swap(true):
		return nil, usage.Errorf("the proposal was started or closed already; prepare the plan again")
	}
	ledger, err := ws.OpenLedger(ctx, j.Plan.Ledger, false)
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

func newRun(j *decide.Job, ledger *idempotency.Ledger, options dlqtype.RunOptions) *Run {
	r := &Run{
		Assessor: decide.Assessor{Job: j, Ledger: ledger, Run: history.NewRunID()}, options: options,
		rate: j.Plan.Rate, pacer: pace.New(float64(j.Plan.Rate)), repace: make(chan struct{}, 1),
		tally: decide.NewTally(len(j.Rules)), done: make(chan struct{}), underWay: newCrew(),
	}
	if j.Resumed != nil {
		r.Run = j.Resumed.Record.ID
	}
	r.changed, r.roomy = sync.NewCond(&r.mu), sync.NewCond(&r.mu)
	r.Elect = func(ctx context.Context, candidates []idempotency.Keeper) ([]idempotency.Keeper, error) {
		return ledger.Elect(ctx, r.Run, candidates)
	}
	return r
}

// drained is the queue that a move task must keep off, if there is one.
func (r *Run) drained() string {
	if r.Queue == nil {
		return ""
	}
	return r.Queue.ARN
}

// open makes sure that the run can be recorded before it touches a message.
func (r *Run) open(ctx context.Context, expected int) (err error) {
	if err := r.Ledger.Prune(ctx); err != nil {
		return err
	}
	r.who = r.Workspace.Who(ctx)
	if r.Resumed != nil {
		if err := r.awaitPredecessor(ctx); err != nil {
			return err
		}
	}
	owner, err := r.Ledger.Join(ctx, idempotency.OwnerOptions{Run: r.Run, Queue: r.drained(), Silence: r.Plan.Visibility})
	if err != nil {
		return err
	}
	r.owner, r.intake.shownDepth = owner, expected
	r.startBeating()
	if r.Resumed != nil {
		if err := r.takeOver(ctx); err != nil {
			return err
		}
	}
	if r.Queue != nil {
		// After joining, so that a move task that starts now sees this run, or this run sees it.
		if err := (&dlqtype.Proposal{Checks: []dlqtype.Check{r.CheckNoMove(ctx)}}).Refusal(); err != nil {
			return err
		}
		r.intake.shownDepth = r.Queue.Depth()
		if r.Queue, err = r.Workspace.Clients.Refresh(ctx, r.Queue); err != nil {
			return err
		}
	}
	r.began = time.Now()
	if err := r.openRecord(expected); err != nil {
		return err
	}
	r.journal, err = history.OpenJournal(r.Workspace, r.Run)
	return err
}

func (r *Run) openRecord(expected int) error {
	r.record = &history.Record{Version: history.Version, ID: r.Run, Expected: expected, Exact: r.Exact, Cutoff: r.began.UTC()}
	if r.Queue != nil {
		r.record.Cutoff = r.Queue.At.UTC()
	}
	if r.Resumed != nil {
		r.record = r.Resumed.Record
		for _, done := range r.Resumed.Done {
			r.tally.AddMany(done.Rule, done.Outcome, 1)
		}
		if r.record.Result != nil {
			for _, place := range r.record.Result.Archives {
				r.tally.Archives[place] = true
			}
			r.canary.verdict, r.canary.reason = r.record.Result.Canary, r.record.Result.CanaryReason
		}
	} else if err := r.SaveCovered(r.Run); err != nil {
		return err
	}
	if incident := r.Workspace.Options.Incident; incident != "" {
		r.record.Incident = incident
	}
	r.record.Plan, r.record.Result = r.Plan, nil
	r.record.Plan.PostTo = safe.Endpoint(r.Plan.PostTo)
	r.record.Attempts = append(r.record.Attempts, history.Attempt{Who: r.who, Rate: r.Plan.Rate, Started: r.began.UTC()})
	return history.Save(r.Workspace, r.record)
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
	if r.Queue != nil {
		r.holder = r.hold(r.Workspace.Clients, r.Queue)
		r.lapse.undeleted = map[string]history.Line{}
	}
	r.setUpIntake()
	r.setUpFlow()
	r.setUpWatch()
	r.canary.gated = r.Plan.Canary > 0 && plans.Sends(&r.Plan)
}

func (r *Run) hold(clients *awsx.Clients, queue *awsx.Queue) *lease.Holder {
	return lease.Hold(clients, queue, lease.Options{Visibility: r.Plan.Visibility, Warn: r.Warn, Changed: func() {
		r.locked(func() { r.leaseLapsed(); r.changed.Broadcast() })
	}})
}

// startBeating does not wait for the run to be set up, as reading a long history can outlast a beat.
func (r *Run) startBeating() {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.calls))
	var heart sync.WaitGroup
	heart.Go(func() {
		for pause.For(ctx, r.Plan.Visibility/3) == nil {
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
func (r *Run) ID() string { return r.Run }

// Pause holds back further sends and archiving, or lets them go again.
func (r *Run) Pause(paused bool) {
	r.locked(func() {
		r.paused = paused
		r.flushStages()
		r.wakeDispatcher()
	})
}

// SetRate changes the pace.
func (r *Run) SetRate(rate dlqtype.Rate) {
	if !(rate > 0) && rate != dlqtype.MaxRate {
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

// Wait returns the result.
func (r *Run) Wait() (*dlqtype.Result, error) {
	<-r.done
	return r.result, r.err
}

// verdictError stops a run for what it saw, as opposed to something that broke.
type verdictError struct{ text string }

func (e *verdictError) Error() string { return e.text }

func verdictf(format string, args ...any) error {
	return &verdictError{text: fmt.Sprintf(format, args...)}
}
