package dlqtype

import (
	"time"

	"github.com/undlq/undlq/dlq/internal/private"
)

// Rates of a move task, in messages a second.
const (
	DefaultMoveRate = 50
	MaxMoveRate     = 500
)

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

	moveState
}

// moveState identifies the task. SQS shows a task's handle only while it runs, so a task is also
// known by its start time or, until SQS has listed it, by having started after the previous task.
type moveState = private.Field[struct {
	Handle string
	After  time.Time
}]

// Active reports a task that is still moving messages.
func (m *Move) Active() bool { return m.Status == MoveRunning || m.Status == MoveCancelling }

// OK reports a task that completed and left the queue empty.
func (m *Move) OK() bool { return m.Status == MoveCompleted && m.Remaining == 0 }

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

// WaitMoveOptions configure WaitMove.
type WaitMoveOptions struct {
	// Progress is called after each poll of the task.
	Progress func(Move)
}
