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
	pollInterval = time.Second
	// maxFailedPolls is how many polls in a row may fail before Wait gives up.
	maxFailedPolls = 10
)

var errMoveNotListed = errors.New("SQS does not list the task")

// Wait follows a task from Start, Status or Cancel to its end, and then checks the queue's depth.
func Wait(ctx context.Context, ws *workspace.Workspace, move *dlqtype.Move, options dlqtype.WaitMoveOptions) (*dlqtype.Move, error) {
	queue, err := ws.Clients.Queue(ctx, move.Queue)
	if err != nil {
		return move, err
	}
	var recheckUntil time.Time
	for failed := 0; ; {
		now, err := poll(ctx, ws, queue, move)
		switch {
		case ctx.Err() != nil:
			return move, ctx.Err()
		case err == nil:
			move, failed = now, 0
			lagging := move.Status == dlqtype.MoveCompleted && move.Remaining > 0
			if lagging && recheckUntil.IsZero() {
				recheckUntil = time.Now().Add(awsx.CountLag)
			}
			move.Rechecking = lagging && !time.Now().After(recheckUntil)
			if options.Progress != nil {
				options.Progress(*move)
			}
			if !move.Active() && !move.Rechecking {
				return move, nil
			}
		case awsx.FateOf(err) == awsx.Barred, failed == maxFailedPolls:
			return move, fmt.Errorf("the move task continues, but its status cannot be read: %w", err)
		default:
			failed++
		}
		if err := pause.For(ctx, pollInterval); err != nil {
			return move, err
		}
	}
}

// poll returns the current state of the same task, even if a newer task has started since.
func poll(ctx context.Context, ws *workspace.Workspace, queue *awsx.Queue, move *dlqtype.Move) (*dlqtype.Move, error) {
	queue, err := ws.Clients.Refresh(ctx, queue)
	if err != nil {
		return nil, err
	}
	moves, err := listMoves(ctx, ws.Clients, queue)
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
