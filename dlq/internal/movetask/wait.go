package movetask

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	movePoll = time.Second
	// mostMissedLooks is how many looks in a row may fail before WaitMove gives up.
	mostMissedLooks = 10
)

var errMoveNotListed = errors.New("SQS does not list the task")

// Wait follows a task from StartMove, MoveStatus or CancelMove to its end, and then checks the queue's depth.
func Wait(ctx context.Context, ws *workspace.Workspace, move *dlqtype.Move, options dlqtype.WaitMoveOptions) (*dlqtype.Move, error) {
	queue, err := ws.Clients.Queue(ctx, move.Queue)
	if err != nil {
		return move, err
	}
	var recheckUntil time.Time
	for missed := 0; ; {
		now, err := lookAt(ctx, ws, queue, move)
		switch {
		case ctx.Err() != nil:
			return move, ctx.Err()
		case err == nil:
			move, missed = now, 0
			lagging := move.Status == dlqtype.MoveCompleted && move.Remaining > 0
			if lagging && recheckUntil.IsZero() {
				recheckUntil = time.Now().Add(workspace.CountLag)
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
func lookAt(ctx context.Context, ws *workspace.Workspace, queue *awsx.Queue, move *dlqtype.Move) (*dlqtype.Move, error) {
	queue, err := ws.Clients.Refresh(ctx, queue)
	if err != nil {
		return nil, err
	}
	moves, err := moves(ctx, ws, queue)
	if err != nil {
		return nil, err
	}
	var oldestSince *dlqtype.Move
	for _, listed := range moves {
		if listed.Started.Equal(move.Started) || (private.Of(move).Handle != "" && private.Of(listed).Handle == private.Of(move).Handle) {
			return listed, nil
		}
		if move.Started.IsZero() && listed.Started.After(private.Of(move).After) {
			oldestSince = listed
		}
	}
	if oldestSince == nil {
		return nil, errMoveNotListed
	}
	return oldestSince, nil
}
