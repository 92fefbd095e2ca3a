package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/internal/pause"
)

func (r *Run) stillGoing() error {
	return fmt.Errorf("run %s is still going in another process; wait for it to end", r.Run)
}

// takeOver is for a resume that has joined the ledger. Of two that start together, at least one sees the other here.
func (r *Run) takeOver(ctx context.Context) error {
	runs, err := r.Ledger.LiveRuns(ctx, r.drained())
	if err != nil {
		return err
	}
	if len(slices.DeleteFunc(runs, func(run string) bool { return run != r.Run })) > 1 {
		return r.stillGoing()
	}
	// Another attempt may have gone on since the proposal was made.
	if r.Resumed.Record, err = history.Read(r.Workspace, r.Run); err != nil {
		return err
	}
	return r.Recall(ctx, r.Ledger)
}

// awaitPredecessor waits out the last beat of an attempt that was killed, and refuses one that lives.
func (r *Run) awaitPredecessor(ctx context.Context) error {
	deadline := time.Now().Add(r.Resumed.Record.Plan.Visibility + time.Second)
	for {
		runs, err := r.Ledger.LiveRuns(ctx, r.drained())
		if err != nil || !slices.Contains(runs, r.Run) {
			return err
		}
		if time.Now().After(deadline) {
			return r.stillGoing()
		}
		r.Warn(fmt.Sprintf("waiting up to %s to be sure that run %s is not still going", r.Resumed.Record.Plan.Visibility, r.Run))
		if pause.For(ctx, 250*time.Millisecond) != nil {
			return ctx.Err()
		}
	}
}
