package dlq

import (
	"context"
	"fmt"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// GuardError refuses to read a queue that reading could harm. Force overrides it.
type GuardError struct {
	// Queue is the queue's ARN.
	Queue  string
	Reason string
}

func (e *GuardError) Error() string {
	return fmt.Sprintf("%s %s. Pass --force to read it anyway", awsx.Name(e.Queue), e.Reason)
}

// guardRead refuses a queue that has a redrive policy of its own or a live consumer.
func (e *Engine) guardRead(ctx context.Context, queue *awsx.Queue, force bool) error {
	if force {
		return nil
	}
	if queue.DeadLetterARN != "" {
		return &GuardError{Queue: queue.ARN, Reason: fmt.Sprintf(
			"has a redrive policy of its own: each read counts toward its maxReceiveCount of %d and can move messages to %s",
			queue.MaxReceiveCount, awsx.Name(queue.DeadLetterARN))}
	}
	// Not the engine's reader: someone who has just disabled the mapping must not meet the old answer.
	mappings, err := wiring.New(e.clients).Mappings(ctx, queue.ARN)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		e.warnf("Lambda consumers of %s not checked (%s)", queue.Name, awsx.Unchecked(err))
	}
	for _, mapping := range mappings {
		if mapping.Enabled() {
			return &GuardError{Queue: queue.ARN, Reason: fmt.Sprintf(
				"is consumed by the function %s: reading it hides messages from that consumer", awsx.Name(mapping.FunctionARN))}
		}
	}
	return nil
}
