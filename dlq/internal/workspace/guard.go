package workspace

import (
	"context"
	"fmt"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// GuardRead refuses a queue that has a redrive policy of its own or a live consumer.
func (ws *Workspace) GuardRead(ctx context.Context, queue *awsx.Queue, force bool) error {
	if force {
		return nil
	}
	return ws.GuardReadWith(ctx, ws.Clients, queue)
}

// GuardReadWith is GuardRead for a queue that other clients read.
func (ws *Workspace) GuardReadWith(ctx context.Context, clients *awsx.Clients, queue *awsx.Queue) error {
	if queue.DeadLetterARN != "" {
		return &dlqtype.GuardError{Queue: queue.ARN, Reason: fmt.Sprintf(
			"has a redrive policy of its own: each read counts toward its maxReceiveCount of %d and can move messages to %s",
			queue.MaxReceiveCount, awsx.Name(queue.DeadLetterARN))}
	}
	// ws.Wiring caches its answers, and the user may have just disabled the mapping.
	mappings, err := wiring.New(clients).Mappings(ctx, queue.ARN)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		ws.Warnf("Lambda consumers of %s not checked (%s)", queue.Name, awsx.Unchecked(err))
	}
	for _, mapping := range mappings {
		if mapping.Enabled() {
			return &dlqtype.GuardError{Queue: queue.ARN, Reason: fmt.Sprintf(
				"is consumed by the function %s: reading it hides messages from that consumer", awsx.Name(mapping.FunctionARN))}
		}
	}
	return nil
}
