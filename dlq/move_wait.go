package dlq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	movePoll = time.Second
	// countLag is how long a queue's counts get to catch up with a completed task.
	countLag = time.Minute
	// mostMissedLooks is how many looks in a row may fail before WaitMove gives up.
	mostMissedLooks = 10
)

var errMoveNotListed = errors.New("SQS does not list the task")

// WaitMoveOptions configure WaitMove.
type WaitMoveOptions struct {
	// Progress is called after each look at the task.
	Progress func(Move)
}

// WaitMove follows a task from StartMove, MoveStatus or CancelMove to its end,
// and then checks the queue's depth. Cancelling the context ends only the
// waiting. Beside an error it returns the task as it was last seen.
func (e *Engine) WaitMove(ctx context.Context, move *Move, options WaitMoveOptions) (*Move, error) {
	queue, err := e.clients.Queue(ctx, move.Queue)
	if err != nil {
		return move, err
	}
	var recheckUntil time.Time
	for missed := 0; ; {
		now, err := e.lookAt(ctx, queue, move)
		switch {
		case ctx.Err() != nil:
			return move, ctx.Err()
		case err == nil:
			move, missed = now, 0
			lagging := move.Status == MoveCompleted && move.Remaining > 0
			if lagging && recheckUntil.IsZero() {
				recheckUntil = time.Now().Add(countLag)
			}
			move.Rechecking = lagging && !time.Now().After(recheckUntil)
			if options.Progress != nil {
				options.Progress(*move)
			}
			if !move.Active() && !move.Rechecking {
				return move, nil
			}
		case awsx.FateOf(err) == awsx.Barred, missed == mostMissedLooks:
			return move, fmt.Errorf("the move task goes on, but cannot be followed: %w", err)
		default:
			missed++
		}
		if err := pause.For(ctx, movePoll); err != nil {
			return move, err
		}
	}
}

// lookAt returns a task as it is now, never one that was started after it.
func (e *Engine) lookAt(ctx context.Context, queue *awsx.Queue, move *Move) (*Move, error) {
	queue, err := e.clients.Refresh(ctx, queue)
	if err != nil {
		return nil, err
	}
	moves, err := e.moves(ctx, queue)
	if err != nil {
		return nil, err
	}
	var oldestSince *Move
	for _, listed := range moves {
		if listed.Started.Equal(move.Started) || (move.handle != "" && listed.handle == move.handle) {
			return listed, nil
		}
		if move.Started.IsZero() && listed.Started.After(move.after) {
			oldestSince = listed
		}
	}
	if oldestSince == nil {
		return nil, errMoveNotListed
	}
	return oldestSince, nil
}
