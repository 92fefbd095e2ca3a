package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// Rates of a move task, in messages a second.
const (
	DefaultMoveRate = 50
	MaxMoveRate     = 500
)

// errNoMove means that the queue has no move task to show or, for CancelMove, none running.
var errNoMove = errors.New("no move task")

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

	// SQS shows a task's handle only while it runs, so a task is also known by
	// when it started, or if SQS has not yet listed it, by being newer than after.
	handle string
	after  time.Time
}

// Active reports a task that is still moving messages.
func (m *Move) Active() bool { return m.Status == MoveRunning || m.Status == MoveCancelling }

// OK reports a task that completed and left the queue empty.
func (m *Move) OK() bool { return m.Status == MoveCompleted && m.Remaining == 0 }

// StartMove checks as CheckMove does, and starts the task.
func (e *Engine) StartMove(ctx context.Context, options MoveOptions) (*Move, error) {
	if e.ReadOnly(options.Queue) {
		return nil, ErrReadOnly
	}
	check, err := e.checkMove(ctx, options)
	if err != nil {
		return nil, err
	}
	if check.readOnly {
		return nil, ErrReadOnly
	}
	if err := check.Refusal(); err != nil {
		return nil, err
	}
	queue := check.queue
	input := &sqs.StartMessageMoveTaskInput{SourceArn: &queue.ARN, MaxNumberOfMessagesPerSecond: aws.Int32(int32(check.Rate))}
	if options.To != "" {
		input.DestinationArn = &check.To[0]
	}
	// A repeat after a lost reply would be refused, and so report a running task as not started.
	out, err := e.clients.SQS(queue.Region).StartMessageMoveTask(ctx, input, func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} })
	if err = e.clients.Fail(err, "sqs:StartMessageMoveTask", queue.ARN); err != nil {
		if awsx.FateOf(err) == awsx.Unknown {
			err = fmt.Errorf("%w. The task may have started: see `%s`", err, safe.Command("undlq", "move", "status", queue.ARN))
		}
		return nil, err
	}
	move := &Move{
		Status: MoveRunning, Remaining: queue.Depth(), Total: queue.Visible, Queue: queue.ARN, To: aws.ToString(input.DestinationArn),
		Rate: check.Rate, handle: aws.ToString(out.TaskHandle), after: check.lastStarted,
	}
	if listed, err := e.lookAt(ctx, queue, move); err == nil {
		return listed, nil
	}
	return move, nil
}

// MoveStatus returns the queue's latest move task. It is an error if there is none.
func (e *Engine) MoveStatus(ctx context.Context, queue string) (*Move, error) {
	described, err := e.clients.Queue(ctx, queue)
	if err != nil {
		return nil, err
	}
	moves, err := e.moves(ctx, described)
	if err != nil {
		return nil, err
	}
	if len(moves) == 0 {
		return nil, fmt.Errorf("%s has %w; `undlq move start` starts one", described.Name, errNoMove)
	}
	return moves[0], nil
}

// CancelMove asks SQS to stop the running task. What has moved stays moved.
func (e *Engine) CancelMove(ctx context.Context, queue string) (*Move, error) {
	if e.ReadOnly(queue) {
		return nil, ErrReadOnly
	}
	move, err := e.MoveStatus(ctx, queue)
	switch {
	case err != nil:
		return nil, err
	case e.ReadOnly(move.Queue):
		return nil, ErrReadOnly
	case move.Status == MoveCancelling:
		return move, nil
	case move.Status != MoveRunning:
		return nil, fmt.Errorf("%s has %w running: the last one is %s", awsx.Name(move.Queue), errNoMove, move.Status)
	}
	out, err := e.clients.SQS(awsx.ParseARN(move.Queue).Region).CancelMessageMoveTask(ctx, &sqs.CancelMessageMoveTaskInput{TaskHandle: &move.handle})
	now, statusErr := e.MoveStatus(ctx, move.Queue)
	switch {
	case statusErr == nil && now.Status != MoveRunning && now.Started.Equal(move.Started):
		return now, nil // If the call failed, the task ended by itself in the meantime.
	case err != nil:
		return nil, e.clients.Fail(err, "sqs:CancelMessageMoveTask", move.Queue)
	}
	move.Status, move.Moved = MoveCancelling, max(move.Moved, int(out.ApproximateNumberOfMessagesMoved))
	return move, nil
}

// activeMove reports whether a move task is emptying the queue. The call is
// optional: an error means "not checked".
func (e *Engine) activeMove(ctx context.Context, queue *awsx.Queue) (running bool, err error) {
	moves, err := e.moves(ctx, queue)
	return slices.ContainsFunc(moves, (*Move).Active), err
}

// moves lists a queue's recent tasks, newest first.
func (e *Engine) moves(ctx context.Context, queue *awsx.Queue) ([]*Move, error) {
	const mostListed = 10
	out, err := e.clients.SQS(queue.Region).ListMessageMoveTasks(ctx,
		&sqs.ListMessageMoveTasksInput{SourceArn: &queue.ARN, MaxResults: aws.Int32(mostListed)}, askTwice)
	if err != nil {
		return nil, e.clients.Fail(err, "sqs:ListMessageMoveTasks", queue.ARN)
	}
	moves := make([]*Move, len(out.Results))
	for i, task := range out.Results {
		moves[i] = &Move{
			Status: MoveState(aws.ToString(task.Status)), Moved: int(task.ApproximateNumberOfMessagesMoved), Remaining: queue.Depth(),
			Total: int(aws.ToInt64(task.ApproximateNumberOfMessagesToMove)), Queue: queue.ARN, To: aws.ToString(task.DestinationArn),
			Rate: int(aws.ToInt32(task.MaxNumberOfMessagesPerSecond)), Started: time.UnixMilli(task.StartedTimestamp).UTC(),
			FailureReason: aws.ToString(task.FailureReason), handle: aws.ToString(task.TaskHandle),
		}
		moves[i].estimate(queue.At)
		moves[i].advise(queue)
	}
	slices.SortStableFunc(moves, func(a, b *Move) int { return b.Started.Compare(a.Started) })
	return moves, nil
}

// askTwice keeps a server that has no move tasks, and answers 500, from holding up a run for long.
func askTwice(o *sqs.Options) { o.RetryMaxAttempts = 2 }

func (m *Move) estimate(now time.Time) {
	elapsed := now.Sub(m.Started)
	if !m.Active() || elapsed < time.Second || m.Moved == 0 {
		return
	}
	m.Speed = float64(m.Moved) / elapsed.Seconds()
	if m.Rate > 0 { // AWS's clock is read to the second, which can flatter a young task.
		m.Speed = min(m.Speed, float64(m.Rate))
	}
	if left := cmp.Or(m.Total, m.Moved+m.Remaining) - m.Moved; left > 0 && m.Status == MoveRunning {
		m.TimeLeft = time.Duration(float64(left) / m.Speed * float64(time.Second)).Round(time.Second)
	}
}

// sourceUnknown is the failure of a task that meets a message which no redrive policy put there.
const sourceUnknown = "CouldNotDetermineMessageSource"

func (m *Move) advise(queue *awsx.Queue) {
	say := func(format string, args ...any) { m.Advice = append(m.Advice, fmt.Sprintf(format, args...)) }
	switch {
	case m.Active():
	case m.FailureReason == sourceUnknown:
		say("SQS cannot tell where a message came from if it was restored, sent directly, or left by SNS, Lambda or EventBridge. "+
			"`undlq redrive %s` can, or give the task a destination with --to.", queue.Name)
	case m.Status == MoveFailed && awsx.IsNotFound(awsx.EntryError(&m.FailureReason, nil)):
		say("The destination queue no longer exists. Name another with --to.")
	case m.Status == MoveFailed:
		say("`%s` says what the failure means.", safe.Command("undlq", "explain", m.FailureReason))
	case m.Status == MoveCancelled:
		say("What had moved stays moved. The counts can take a minute to catch up.")
	case m.Remaining > 0 && queue.Visible == 0:
		say("About %d messages are still in %s, hidden by a reader, and a task skips those. Start it again when they are visible.", m.Remaining, queue.Name)
	case m.Remaining > 0:
		say("The task completed, but about %d messages are in %s: they came back, arrived later or were hidden. `undlq peek %[2]s` shows them.",
			m.Remaining, queue.Name)
	}
}
