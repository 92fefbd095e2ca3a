package dlq

import (
	"context"
	"errors"
)

// PrepareOptions say how closely Prepare looks.
type PrepareOptions struct {
	// Survey reads the messages even if the plan does not need that, to give
	// exact counts and destinations. Set it for a dry run, or when a person confirms.
	Survey bool
	// DryRun makes the checks write nothing, and lets them pass in read-only mode.
	DryRun bool
	// Progress is called from any goroutine while messages are read.
	Progress func(read, about int)
}

// RunOptions say who is there while a run goes on.
type RunOptions struct {
	// Attended makes an unchecked canary wait in PhaseApproval. Otherwise it stops the run.
	Attended bool
}

// Run is a plan being carried out. No method but Wait blocks.
type Run struct{}

var errPending = errors.New("the runner is not built yet")

// Prepare checks a plan and works out what it would do. Close the Proposal when done with it.
func (e *Engine) Prepare(ctx context.Context, plan Plan, options PrepareOptions) (*Proposal, error) {
	return nil, errPending
}

// PrepareResume is Prepare for the rest of an earlier run: the last one if the
// ID is empty. Adjust, if not nil, may change the plan's pace and choices.
func (e *Engine) PrepareResume(ctx context.Context, run string, adjust func(*Plan), options PrepareOptions) (*Proposal, error) {
	return nil, errPending
}

// Close frees the proposal's temporary files. A run that was started from it must have ended.
func (p *Proposal) Close() error { return nil }

// Start begins the run. Cancelling the context stops it cleanly, as Stop does.
func (e *Engine) Start(ctx context.Context, proposal *Proposal, options RunOptions) (*Run, error) {
	return nil, errPending
}

// ID names the run in history.
func (r *Run) ID() string { return "" }

// Progress is cheap enough to call for every frame.
func (r *Run) Progress() Progress { return Progress{} }

// Pause holds back further sends, or lets them go again. Messages stay held meanwhile.
func (r *Run) Pause(paused bool) {}

// SetRate changes the pace.
func (r *Run) SetRate(rate Rate) {}

// Approve lets the rest go, after an unchecked canary or without waiting for the watch to end.
func (r *Run) Approve() {}

// Stop finishes the sends under way, releases all else, and ends the run.
func (r *Run) Stop() {}

// Done is closed when the run has ended.
func (r *Run) Done() <-chan struct{} { return nil }

// Wait returns the result. It returns an error too if the run failed before
// anything was sent or deleted.
func (r *Run) Wait() (*Result, error) { return nil, errPending }
