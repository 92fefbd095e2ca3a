// Package dlq is undlq's engine. It scans dead-letter queues, groups their
// messages by cause, and runs plans that archive them or send them on.
//
// The values that it takes and returns are declared in package [dlqtype], which
// documents their fields. Each has an alias here, so a program needs only this import.
package dlq

import (
	"context"

	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/movetask"
	"github.com/undlq/undlq/dlq/internal/queues"
	"github.com/undlq/undlq/dlq/internal/report"
	"github.com/undlq/undlq/dlq/internal/runner"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/trial"
	"github.com/undlq/undlq/dlq/internal/verify"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// ErrReadOnly is returned by whatever would send, delete or move in read-only mode.
var ErrReadOnly = workspace.ErrReadOnly

// Engine scans queues and runs plans. It is safe for concurrent use, and touches neither AWS nor the disk until asked to.
type Engine struct{ ws *workspace.Workspace }

// New returns an Engine.
func New(options Options) (*Engine, error) {
	ws, err := workspace.New(options)
	if err != nil {
		return nil, err
	}
	return &Engine{ws}, nil
}

// In returns an engine like this one, with the same login, for another region. Names
// of queues, log groups and ledger tables then stand for those of that region.
func (e *Engine) In(region string) *Engine { return &Engine{e.ws.In(region)} }

// ReadOnly reports whether the engine refuses to change the queue with this
// name or ARN. With an empty name it reports whether it refuses to change any.
func (e *Engine) ReadOnly(queue string) bool { return e.ws.ReadOnly(queue) }

// Identity returns the account and role in use, which it asks AWS for once. A failure is only a warning.
func (e *Engine) Identity(ctx context.Context) Identity { return e.ws.Identity(ctx) }

// List returns the dead-letter queues of one region or several, worst first. It receives
// nothing. What an optional call could not tell is a warning.
func (e *Engine) List(ctx context.Context, options ListOptions) ([]Queue, error) {
	return queues.List(ctx, e.ws, options)
}

// RefreshDepths returns a copy of a list with fresh counts, worst first, at the
// cost of one call for each queue. A queue that is gone is dropped.
func (e *Engine) RefreshDepths(ctx context.Context, listed []Queue) ([]Queue, error) {
	return queues.RefreshDepths(ctx, e.ws, listed)
}

// QueueNames lists the names of all queues that start with prefix, for completion.
func (e *Engine) QueueNames(ctx context.Context, prefix string) ([]string, error) {
	return queues.Names(ctx, e.ws, prefix)
}

// Peek reads a source without changing it, groups its messages by cause, and
// saves the result as the source's last Snapshot. A look at a cause, at named
// messages or up to a limit leaves the last one in place. Close it when done.
func (e *Engine) Peek(ctx context.Context, options PeekOptions) (*Snapshot, error) {
	return scan.Public(scan.Peek(ctx, e.ws, options))
}

// Try runs messages through a handler on this machine, and saves them grouped
// by what it made of them. It changes nothing in AWS or in the ledger, so it works in
// read-only mode, but the handler's own side effects are real. If the trial stops
// partway, as when the context ends, it returns the results so far beside the error.
// Close the Trial when done.
func (e *Engine) Try(ctx context.Context, options TryOptions) (*Trial, error) {
	return trial.Run(ctx, e.ws, options)
}

// LogGroups lists log groups for PeekOptions.Logs, with the likeliest to be that of the source's
// consumer first. In a large account it lists only some. With an error it returns those that it has.
func (e *Engine) LogGroups(ctx context.Context, source string) ([]string, error) {
	return scan.LogGroups(ctx, e.ws, source)
}

// Snapshot opens a saved snapshot of a source: its last one if the ID is empty. Close it when done.
func (e *Engine) Snapshot(ctx context.Context, source, id string) (*Snapshot, error) {
	return scan.Public(scan.Open(ctx, e.ws, source, id))
}

// NoSave reports whether the engine keeps the text of the queue with this name or ARN out of the state folder.
func (e *Engine) NoSave(queue string) bool { return e.ws.NoSave(queue) }

// Forget removes a source's saved scans and trials. It leaves archives, the ledger, the history
// and what an unfinished run needs, and calls no AWS.
func (e *Engine) Forget(source string) (*Forgotten, error) { return decide.Forget(e.ws, source) }

// Prepare checks a plan and works out what it would do. Close the Proposal when done with it.
func (e *Engine) Prepare(ctx context.Context, plan Plan, options PrepareOptions) (*Proposal, error) {
	return decide.Prepare(ctx, e.ws, plan, options)
}

// PrepareResume is Prepare for the rest of an earlier run: this machine's last if the
// ID is empty. With a shared ledger it may be another machine's. Adjust, if not nil, may change the plan's pace and choices, but
// not its source or its rules.
func (e *Engine) PrepareResume(ctx context.Context, run string, adjust func(*Plan), options PrepareOptions) (*Proposal, error) {
	return decide.PrepareResume(ctx, e.ws, run, adjust, options)
}

// Start begins the run. Cancelling the context stops it cleanly, as Stop does.
func (e *Engine) Start(ctx context.Context, proposal *Proposal, options RunOptions) (*Run, error) {
	run, err := runner.Start(ctx, e.ws, proposal, options)
	if err != nil {
		return nil, err
	}
	return &Run{run}, nil
}

// StartMove checks as CheckMove does, and starts the task.
func (e *Engine) StartMove(ctx context.Context, options MoveOptions) (*Move, error) {
	return movetask.Start(ctx, e.ws, options)
}

// MoveStatus returns the queue's latest move task. It is an error if there is none.
func (e *Engine) MoveStatus(ctx context.Context, queue string) (*Move, error) {
	return movetask.Status(ctx, e.ws, queue)
}

// CancelMove asks SQS to stop the running task. What has moved stays moved.
func (e *Engine) CancelMove(ctx context.Context, queue string) (*Move, error) {
	return movetask.Cancel(ctx, e.ws, queue)
}

// CheckMove says whether a move task can work. It changes and receives nothing.
func (e *Engine) CheckMove(ctx context.Context, options MoveOptions) (*MoveProposal, error) {
	return movetask.Check(ctx, e.ws, options)
}

// WaitMove follows a task from StartMove, MoveStatus or CancelMove to its end,
// and then checks the queue's depth. Cancelling the context ends only the
// waiting. Beside an error it returns the task as it was last seen.
func (e *Engine) WaitMove(ctx context.Context, move *Move, options WaitMoveOptions) (*Move, error) {
	return movetask.Wait(ctx, e.ws, move, options)
}

// History reads the ledger that the Config names for the message's queue, else the local one.
func (e *Engine) History(ctx context.Context, m *Message) (MessageHistory, error) {
	return history.OfMessage(ctx, e.ws, m)
}

// Runs lists the history, newest first: this machine's runs, and those in the shared ledgers
// that they or the Config name. A run that cannot be read is left out, with a warning.
func (e *Engine) Runs(ctx context.Context) ([]RunSummary, error) { return history.Runs(ctx, e.ws) }

// Verify says how many of the messages that a run sent were consumed, came back, or are pending. It reads
// their dead-letter queues without changing them, and records what it finds for Report and Find.
// Beside an error it returns the last check that ended, if there is one.
func (e *Engine) Verify(ctx context.Context, options VerifyOptions) (*Verification, error) {
	return verify.Verify(ctx, e.ws, options)
}

// Find says what became of the messages that have this ID, were given it when
// sent on, or hold this text, such as an order ID. It searches the history,
// the saved snapshots, and the archives that the history names. Case does not
// matter, and matches inside a longer word count only if there are no others.
func (e *Engine) Find(ctx context.Context, text string) (*Found, error) {
	return report.Find(ctx, e.ws, text)
}

// Report writes up runs from the history.
func (e *Engine) Report(ctx context.Context, options ReportOptions) (*Report, error) {
	built, err := report.Build(ctx, e.ws, options)
	return (*Report)(built), err
}
