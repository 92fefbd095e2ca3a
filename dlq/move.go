package dlq

import (
	"context"
	"errors"
	"time"

	"github.com/undlq/undlq/internal/awsx"
)

// Rates of a move task, in messages a second.
const (
	DefaultMoveRate = 50
	MaxMoveRate     = 500
)

// ErrNoMove means that the queue has no move task to show or, for CancelMove, none running.
var ErrNoMove = errors.New("no move task")

// MoveOptions describe a native move task, which SQS runs and which moves every message.
type MoveOptions struct {
	// Queue and To are names, URLs or ARNs. Without To, each message returns to its own source.
	Queue, To string
	// Rate is from 1 to MaxMoveRate. Zero means DefaultMoveRate.
	Rate int
	// Force starts the task although the ledger holds unsettled claims.
	Force bool
	// Ledger is dynamodb://TABLE, or empty for the configured one.
	Ledger string
}

// MoveProposal is what a person needs to confirm a move task.
type MoveProposal struct {
	// Queue is an ARN, and To holds the ARNs that messages can go to.
	Queue string   `json:"queue"`
	To    []string `json:"to"`
	// Messages is about how many would move.
	Messages int     `json:"messages"`
	Rate     int     `json:"rate"`
	Checks   []Check `json:"checks"`
}

// Refusal says why the task cannot work and what to use instead, or is nil if it can.
func (p *MoveProposal) Refusal() error { return refusal(p.Checks) }

// MoveState is SQS's word for how a move task stands.
type MoveState string

// The states.
const (
	MoveRunning    MoveState = "RUNNING"
	MoveCompleted  MoveState = "COMPLETED"
	MoveCancelling MoveState = "CANCELLING"
	MoveCancelled  MoveState = "CANCELLED"
	MoveFailed     MoveState = "FAILED"
)

// Move is a move task at one moment, whoever started it. Its counts are approximate.
type Move struct {
	Status MoveState `json:"status"`
	Moved  int       `json:"moved"`
	// Remaining is the queue's depth, hidden messages included.
	Remaining int `json:"remaining"`
	// Total is how many messages SQS set out to move, or zero if it does not say.
	Total int `json:"total,omitempty"`
	// Queue and To are ARNs. To is empty when messages return to their sources.
	Queue string `json:"queue"`
	To    string `json:"to,omitempty"`
	// Rate is zero when SQS chooses it.
	Rate          int       `json:"rate,omitempty"`
	Started       time.Time `json:"started,omitzero"`
	FailureReason string    `json:"failure_reason,omitempty"`
	// Advice holds next steps, once the task has ended.
	Advice []string `json:"advice,omitempty"`

	// Speed is the messages moved a second so far. It and TimeLeft are zero until they can be estimated.
	Speed    float64       `json:"-"`
	TimeLeft time.Duration `json:"-"`
	// Rechecking means that the task has ended, and WaitMove is giving the queue's counts time to catch up.
	Rechecking bool `json:"-"`
}

// Active reports a task that is still moving messages.
func (m *Move) Active() bool { return m.Status == MoveRunning || m.Status == MoveCancelling }

// OK reports a task that completed and left the queue empty.
func (m *Move) OK() bool { return m.Status == MoveCompleted && m.Remaining == 0 }

// WaitMoveOptions configure WaitMove.
type WaitMoveOptions struct {
	// Progress is called after each look at the task.
	Progress func(Move)
}

var errMovePending = errors.New("not built yet")

// CheckMove says whether a move task can work. It changes and receives nothing.
func (e *Engine) CheckMove(ctx context.Context, options MoveOptions) (*MoveProposal, error) {
	return nil, errMovePending
}

// StartMove checks as CheckMove does, and starts the task.
func (e *Engine) StartMove(ctx context.Context, options MoveOptions) (*Move, error) {
	return nil, errMovePending
}

// MoveStatus returns the queue's latest move task, or ErrNoMove.
func (e *Engine) MoveStatus(ctx context.Context, queue string) (*Move, error) {
	return nil, errMovePending
}

// CancelMove asks SQS to stop the running task. What has moved stays moved.
func (e *Engine) CancelMove(ctx context.Context, queue string) (*Move, error) {
	return nil, errMovePending
}

// WaitMove follows a task from StartMove, MoveStatus or CancelMove to its end,
// and then checks the queue's depth. Cancelling the context ends only the
// waiting. Beside an error it returns the task as it was last seen.
func (e *Engine) WaitMove(ctx context.Context, move *Move, options WaitMoveOptions) (*Move, error) {
	return nil, errMovePending
}

// activeMove reports whether a move task is emptying the queue. The call is
// optional: an error means "not checked".
func (e *Engine) activeMove(ctx context.Context, queue *awsx.Queue) (running bool, err error) {
	return false, errMovePending
}
