package dlq

import "github.com/undlq/undlq/dlq/internal/runner"

// Run is a plan being carried out. No method but Wait blocks.
type Run struct{ run *runner.Run }

// ID names the run in history.
func (r *Run) ID() string { return r.run.ID() }

// Pause holds back further sends and archiving, or lets them go again. Messages stay held meanwhile.
func (r *Run) Pause(paused bool) { r.run.Pause(paused) }

// SetRate changes the pace. It ignores a rate that is neither positive nor MaxRate.
func (r *Run) SetRate(rate Rate) { r.run.SetRate(rate) }

// Approve lets the rest go, after an unchecked canary or without waiting for the watch to end.
func (r *Run) Approve() { r.run.Approve() }

// Stop finishes the sends under way, releases all else, and ends the run.
// In PhaseApproval it is the answer no, and so the Result is not Interrupted.
func (r *Run) Stop() { r.run.Stop() }

// Done is closed when the run has ended.
func (r *Run) Done() <-chan struct{} { return r.run.Done() }

// Wait returns the result. It returns an error too if the run failed before
// anything was sent or deleted.
func (r *Run) Wait() (*Result, error) { return r.run.Wait() }

// Progress returns the run's current state. It is cheap enough to call for every frame.
func (r *Run) Progress() Progress { return r.run.Progress() }
