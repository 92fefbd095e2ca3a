// Package movetask checks, starts, follows and cancels SQS's own move tasks.
package movetask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// errNoMove means that the queue has no move task to show or, for Cancel, none running.
var errNoMove = errors.New("no move task")

// Start checks as Check does, and starts the task.
func Start(ctx context.Context, ws *workspace.Workspace, options dlqtype.MoveOptions) (*dlqtype.Move, error) {
	if ws.ReadOnly(options.Queue) {
		return nil, workspace.ErrReadOnly
	}
	check, err := checkMove(ctx, ws, options)
	if err != nil {
		return nil, err
	}
	if check.readOnly {
		return nil, workspace.ErrReadOnly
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
	out, err := ws.Clients.SQS(queue.Region).StartMessageMoveTask(ctx, input, func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} })
	if err = ws.Clients.Fail(err, "sqs:StartMessageMoveTask", queue.ARN); err != nil {
		if awsx.FateOf(err) == awsx.Unknown {
			err = fmt.Errorf("%w. The task may have started: see `%s`", err, safe.Command("undlq", "move", "status", queue.ARN))
		}
		return nil, err
	}
	move := &dlqtype.Move{
		Status: dlqtype.MoveRunning, Remaining: queue.Depth(), Total: queue.Visible, Queue: queue.ARN, To: aws.ToString(input.DestinationArn),
		Rate: check.Rate,
	}
	private.Of(move).Handle, private.Of(move).After = aws.ToString(out.TaskHandle), check.lastStarted
	if listed, err := poll(ctx, ws, queue, move); err == nil {
		return listed, nil
	}
	return move, nil
}

// Status returns the queue's latest move task.
func Status(ctx context.Context, ws *workspace.Workspace, queue string) (*dlqtype.Move, error) {
	described, err := ws.Clients.Queue(ctx, queue)
	if err != nil {
		return nil, err
	}
	moves, err := listMoves(ctx, ws.Clients, described)
	if err != nil {
		return nil, err
	}
	if len(moves) == 0 {
		return nil, fmt.Errorf("%s has %w; `undlq move start` starts one", described.Name, errNoMove)
	}
	return moves[0], nil
}

// Cancel asks SQS to stop the running task.
func Cancel(ctx context.Context, ws *workspace.Workspace, queue string) (*dlqtype.Move, error) {
	if ws.ReadOnly(queue) {
		return nil, workspace.ErrReadOnly
	}
	move, err := Status(ctx, ws, queue)
	switch {
	case err != nil:
		return nil, err
	case ws.ReadOnly(move.Queue):
		return nil, workspace.ErrReadOnly
	case move.Status == dlqtype.MoveCancelling:
		return move, nil
	case move.Status != dlqtype.MoveRunning:
		return nil, fmt.Errorf("%s has %w running: the last one is %s", awsx.Name(move.Queue), errNoMove, move.Status)
	}
	out, err := ws.Clients.SQS(awsx.ParseARN(move.Queue).Region).CancelMessageMoveTask(ctx, &sqs.CancelMessageMoveTaskInput{TaskHandle: &private.Of(move).Handle})
	now, statusErr := Status(ctx, ws, move.Queue)
	switch {
	case statusErr == nil && now.Status != dlqtype.MoveRunning && now.Started.Equal(move.Started):
		return now, nil // If the call failed, the task ended by itself in the meantime.
	case err != nil:
		return nil, ws.Clients.Fail(err, "sqs:CancelMessageMoveTask", move.Queue)
	}
	move.Status, move.Moved = dlqtype.MoveCancelling, max(move.Moved, int(out.ApproximateNumberOfMessagesMoved))
	return move, nil
}

// IsActive reports whether a move task is emptying the queue. The call is
// optional: an error means "not checked".
func IsActive(ctx context.Context, ws *workspace.Workspace, queue *awsx.Queue) (running bool, err error) {
	moves, err := listMoves(ctx, ws.Clients, queue)
	return slices.ContainsFunc(moves, (*dlqtype.Move).Active), err
}

// Latest returns the queue's newest task, or nil if it has had none.
func Latest(ctx context.Context, clients *awsx.Clients, queue *awsx.Queue) (*dlqtype.Move, error) {
	moves, err := listMoves(ctx, clients, queue)
	if len(moves) == 0 {
		return nil, err
	}
	return moves[0], nil
}

// listMoves lists a queue's recent tasks, newest first.
func listMoves(ctx context.Context, clients *awsx.Clients, queue *awsx.Queue) ([]*dlqtype.Move, error) {
	const mostListed = 10
	out, err := clients.SQS(queue.Region).ListMessageMoveTasks(ctx,
		&sqs.ListMessageMoveTasksInput{SourceArn: &queue.ARN, MaxResults: aws.Int32(mostListed)}, retryOnce)
	if err != nil {
		return nil, clients.Fail(err, "sqs:ListMessageMoveTasks", queue.ARN)
	}
	moves := make([]*dlqtype.Move, len(out.Results))
	for i, task := range out.Results {
		moves[i] = &dlqtype.Move{
			Status: dlqtype.MoveState(aws.ToString(task.Status)), Moved: int(task.ApproximateNumberOfMessagesMoved), Remaining: queue.Depth(),
			Total: int(aws.ToInt64(task.ApproximateNumberOfMessagesToMove)), Queue: queue.ARN, To: aws.ToString(task.DestinationArn),
			Rate: int(aws.ToInt32(task.MaxNumberOfMessagesPerSecond)), Started: time.UnixMilli(task.StartedTimestamp).UTC(),
			FailureReason: aws.ToString(task.FailureReason),
		}
		private.Of(moves[i]).Handle = aws.ToString(task.TaskHandle)
		estimate(moves[i], queue.At)
		advise(moves[i], queue)
	}
	slices.SortStableFunc(moves, func(a, b *dlqtype.Move) int { return b.Started.Compare(a.Started) })
	return moves, nil
}

// retryOnce keeps a server that has no move tasks, and answers 500, from holding up a run for long.
func retryOnce(o *sqs.Options) { o.RetryMaxAttempts = 2 }

func estimate(m *dlqtype.Move, now time.Time) {
	elapsed := now.Sub(m.Started)
	if !m.Active() || elapsed < time.Second || m.Moved == 0 {
		return
	}
	m.Speed = float64(m.Moved) / elapsed.Seconds()
	if m.Rate > 0 { // AWS's clock is read to the second, which can overstate the speed of a task that has just started.
		m.Speed = min(m.Speed, float64(m.Rate))
	}
	if left := cmp.Or(m.Total, m.Moved+m.Remaining) - m.Moved; left > 0 && m.Status == dlqtype.MoveRunning {
		m.TimeLeft = time.Duration(float64(left) / m.Speed * float64(time.Second)).Round(time.Second)
	}
}

// sourceUnknown is the failure of a task that meets a message which no redrive policy put there.
const sourceUnknown = "CouldNotDetermineMessageSource"

func advise(m *dlqtype.Move, queue *awsx.Queue) {
	say := func(format string, args ...any) { m.Advice = append(m.Advice, fmt.Sprintf(format, args...)) }
	switch {
	case m.Active():
	case m.FailureReason == sourceUnknown:
		say("SQS cannot tell where a message came from if it was restored, sent directly, or left by SNS, Lambda or EventBridge. "+
			"Use `undlq redrive %s`, or give the task a destination with --to.", queue.Name)
	case m.Status == dlqtype.MoveFailed && awsx.IsNotFound(awsx.EntryError(&m.FailureReason, nil)):
		say("The destination queue no longer exists. Name another with --to.")
	case m.Status == dlqtype.MoveFailed:
		say("`%s` says what the failure means.", safe.Command("undlq", "explain", m.FailureReason))
	case m.Status == dlqtype.MoveCancelled:
		say("Messages that were moved are not moved back. The counts can take a minute to catch up.")
	case m.Remaining > 0 && queue.Visible == 0:
		say("About %d messages are still in %s, in flight with another reader, so the task skipped them. Start a new task when they are visible.", m.Remaining, queue.Name)
	case m.Remaining > 0:
		say("The task completed, but about %d messages are in %s: they came back, arrived later or were hidden. `undlq peek %[2]s` shows them.",
			m.Remaining, queue.Name)
	}
}
