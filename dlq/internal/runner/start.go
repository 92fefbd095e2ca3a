package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/safe"
)

// Start begins the run. Nothing in this file needs the lock, as nothing else is running yet.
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
	r := newRun(ctx, j, ledger, options)
	if err := r.open(ctx, proposal.Selected, options.Incident); err != nil {
		defer r.cutCalls()
		if r.stopReading(); r.owner != nil {
			r.stopHeartbeat()
			_ = r.owner.Leave(context.WithoutCancel(ctx)) // It expires anyway.
		}
		return nil, errors.Join(err, ledger.Close())
	}
	r.locked(func() {
		if r.Queue != nil {
			r.holder = r.hold(r.Workspace.Clients, r.Queue)
		}
		r.intake.begin()
		r.watch.begin()
		r.canary.begin()
	})
	go r.loop(context.AfterFunc(ctx, r.Stop))
	return r, nil
}

func newRun(ctx context.Context, j *decide.Job, ledger *idempotency.Ledger, options dlqtype.RunOptions) *Run {
	r := &Run{
		Decider: decide.NewDecider(j, ledger, history.NewRunID()), attended: options.Attended,
		tally: decide.NewTally(len(j.Rules)), done: make(chan struct{}),
	}
	r.reading, r.stopReading = context.WithCancel(context.WithoutCancel(ctx))
	r.calls, r.cutCalls = context.WithCancel(context.WithoutCancel(ctx))
	r.changed = sync.NewCond(&r.mu)
	r.intake = intake{r: r, capacity: sync.NewCond(&r.mu), endPass: func() {}}
	r.flow, r.sender, r.closer, r.watch = newFlow(r), newSender(r), newCloser(r), newWatch(r)
	r.logs = newLogWatch(r)
	r.canary = canary{r: r, verdict: dlqtype.CanaryNone}
	r.archiver = archiver{r: r, stages: map[segmentKey]*stage{}, earlier: &segmentCache{}}
	r.recovery = recovery{r: r, undeleted: map[string]history.Line{}}
	return r
}

// sourceARN is empty for an archive or a file.
func (r *Run) sourceARN() string {
	if r.Queue == nil {
		return ""
	}
	return r.Queue.ARN
}

func (r *Run) hold(clients *awsx.Clients, queue *awsx.Queue) *lease.Holder {
	return lease.Hold(clients, queue, lease.Options{Visibility: r.Plan.Visibility, Warn: r.Warn, Changed: func() {
		r.locked(func() { r.recovery.lapsed(); r.changed.Broadcast() })
	}})
}

// open makes sure that the run can be recorded before it touches a message.
func (r *Run) open(ctx context.Context, expected int, incident string) (err error) {
	if err := r.Ledger.Prune(ctx); err != nil {
		return err
	}
	who := r.Workspace.Who(ctx)
	if r.Resumed != nil {
		if err := r.awaitEarlierAttempt(ctx); err != nil {
			return err
		}
	}
	owner, err := r.Ledger.Join(ctx, idempotency.OwnerOptions{Run: r.RunID, Queue: r.sourceARN(), Silence: r.Plan.Visibility})
	if err != nil {
		return err
	}
	r.owner, r.intake.shownDepth, r.archiver.who = owner, expected, who
	r.startHeartbeat()
	if r.Resumed != nil {
		if err := r.takeOver(ctx); err != nil {
			return err
		}
	}
	if r.Queue != nil {
		// After joining, so that a move task that starts now sees this run, or this run sees it.
		if err := r.MoveTaskRunning(ctx); err != nil {
			return err
		}
		r.intake.shownDepth = r.Queue.Depth()
		if r.Queue, err = r.Workspace.Clients.Refresh(ctx, r.Queue); err != nil {
			return err
		}
	}
	r.began = time.Now()
	if r.watch.on {
		if r.logs.reader, err = r.WatchLogs(ctx); err != nil {
			return err
		}
	}
	if err := r.openRecord(expected, who); err != nil {
		return err
	}
	r.record.Incident = cmp.Or(incident, r.Workspace.Options.Incident, r.record.Incident)
	r.journal, err = history.Begin(ctx, r.Workspace, r.Ledger, r.record, r.Queue)
	return err
}

func (r *Run) openRecord(expected int, who string) error {
	r.record = &history.Record{Version: history.Version, ID: r.RunID, Expected: expected, Exact: r.Exact, Cutoff: r.began.UTC()}
	if r.Queue != nil {
		r.record.Cutoff = r.Queue.At.UTC()
	}
	if r.Resumed != nil {
		r.record = r.Resumed.Record
		for _, done := range r.Resumed.Done {
			r.tally.AddMany(done.Rule, done.Outcome, 1)
		}
		if earlier := r.record.Result; earlier != nil {
			for _, place := range earlier.Archives {
				r.tally.Archives[place] = true
			}
			r.canary.verdict, r.canary.reason = cmp.Or(earlier.Canary, dlqtype.CanaryNone), earlier.CanaryReason
		}
	} else if err := r.SaveCovered(r.RunID); err != nil {
		return err
	}
	r.Cutoff, r.record.NoSave, r.record.Masker = r.record.Cutoff, r.NoSave, r.Masker
	r.record.Plan, r.record.Result = r.Plan, nil
	r.record.Plan.PostTo = safe.Endpoint(r.Plan.PostTo)
	r.record.Attempts = append(r.record.Attempts, history.Attempt{Who: who, Rate: r.Plan.Rate, Started: r.began.UTC()})
	return nil
}

// startHeartbeat does not wait for the run to be set up, as reading a long history can outlast a beat.
func (r *Run) startHeartbeat() {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.calls))
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause.For(ctx, r.Plan.Visibility/3) == nil {
			if err := r.owner.Beat(ctx); err != nil && ctx.Err() == nil {
				r.fail(err)
			}
		}
	})
	r.stopHeartbeat = func() { cancel(); beating.Wait() }
}

func (r *Run) stillGoing() error {
	return fmt.Errorf("run %s is still running in another process, by %s; wait for it to end", r.RunID, r.Resumed.Record.LastAttempt())
}

// awaitEarlierAttempt waits out the last heartbeat of an attempt that was killed, and refuses one that lives.
func (r *Run) awaitEarlierAttempt(ctx context.Context) error {
	silence := r.Resumed.Record.Plan.Visibility
	for deadline := time.Now().Add(silence + time.Second); ; {
		runs, err := r.Ledger.LiveRuns(ctx, r.sourceARN())
		if err != nil || !slices.Contains(runs, r.RunID) {
			return err
		}
		if time.Now().After(deadline) {
			return r.stillGoing()
		}
		r.Warn(fmt.Sprintf("waiting up to %s to be sure that run %s is not still running", silence, r.RunID))
		if pause.For(ctx, 250*time.Millisecond) != nil {
			return ctx.Err()
		}
	}
}

// takeOver is for a resume that has joined the ledger. Of two that start together, at least one sees the other here.
func (r *Run) takeOver(ctx context.Context) error {
	runs, err := r.Ledger.LiveRuns(ctx, r.sourceARN())
	if err != nil {
		return err
	}
	if len(slices.DeleteFunc(runs, func(run string) bool { return run != r.RunID })) > 1 {
		return r.stillGoing()
	}
	// Another attempt may have gone on since the proposal was made.
	if r.Resumed.Record, err = history.Reload(ctx, r.Workspace, r.Resumed.Record); err != nil {
		return err
	}
	return r.Recall(ctx, r.Ledger)
}
