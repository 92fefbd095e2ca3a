package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/internal/awsx"
)

// OwnQueues finds the dead-letter queue that a message belongs to. That queue's settings
// and ledger rows hold for the message, whatever file or archive it is read from.
type OwnQueues struct {
	Workspace *Workspace
	// bySource maps a source queue's ARN to that of its dead-letter queue.
	bySource sync.Map
}

// Of returns the ARN of a message's own queue. It is empty for a message from a file that names no queue.
func (o *OwnQueues) Of(ctx context.Context, m *dlqtype.Message) (string, error) {
	if m.Meta.Queue != "" {
		return m.Meta.Queue, nil
	}
	return o.deadLetterQueueOf(ctx, m.SourceARN())
}

// deadLetterQueueOf returns a source queue's dead-letter queue.
func (o *OwnQueues) deadLetterQueueOf(ctx context.Context, sourceARN string) (string, error) {
	if awsx.ParseARN(sourceARN).Service != "sqs" {
		return "", nil
	}
	if known, ok := o.bySource.Load(sourceARN); ok {
		return known.(string), nil
	}
	var own string
	source, err := o.Workspace.Clients.Queue(ctx, sourceARN)
	switch {
	case err == nil:
		own = source.DeadLetterARN
	case awsx.IsNotFound(err):
	case awsx.IsDenied(err) && !anyQueue(o.Workspace.Options.Config, protects):
	default:
		return "", fmt.Errorf("cannot find the dead-letter queue of %s, which decides the ledger and read_only for its messages: %w", awsx.Name(sourceARN), err)
	}
	known, _ := o.bySource.LoadOrStore(sourceARN, own)
	return known.(string), nil
}

// In lists the own queues of an archive's or a file's messages, sorted.
func (o *OwnQueues) In(ctx context.Context, set *stored.Set) ([]string, error) {
	queues := set.Queues()
	for _, sourceARN := range set.Sources() {
		own, err := o.deadLetterQueueOf(ctx, sourceARN)
		if err != nil {
			return nil, err
		}
		queues = append(queues, own)
	}
	return slices.Compact(slices.Sorted(slices.Values(queues))), nil
}

// LedgerOf returns the name of a message's ledger. It asks AWS only if the answer can depend on the queue.
func (o *OwnQueues) LedgerOf(ctx context.Context, m *dlqtype.Message) (string, error) {
	config := o.Workspace.Options.Config
	if !anyQueue(config, func(own dlqtype.QueueConfig) bool { return own.Ledger != "" }) {
		return config.Defaults.Ledger, nil
	}
	queue, err := o.Of(ctx, m)
	return config.For(queue).Ledger, err
}

func protects(c dlqtype.QueueConfig) bool { return c.ReadOnly || c.Ledger != "" }

func anyQueue(c dlqtype.Config, holds func(dlqtype.QueueConfig) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.Queues)), holds)
}

// ReadOnlyError is ErrReadOnly for a queue that the config file makes read-only.
func ReadOnlyError(queue string) error {
	return fmt.Errorf("%w (the config file sets that for %s)", ErrReadOnly, awsx.Name(queue))
}
