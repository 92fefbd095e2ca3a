package dlq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/internal/awsx"
)

// ownQueues finds the dead-letter queue that a message belongs to. That queue's settings
// and ledger rows hold for the message, whatever file or archive it is read from.
type ownQueues struct {
	engine *Engine
	// bySource maps a source queue's ARN to that of its dead-letter queue.
	bySource sync.Map
}

// of is empty for a message of a file that gives no clue.
func (o *ownQueues) of(ctx context.Context, m *Message) (string, error) {
	if m.Meta.Queue != "" {
		return m.Meta.Queue, nil
	}
	return o.behind(ctx, m.SourceARN())
}

// behind returns a source queue's dead-letter queue.
func (o *ownQueues) behind(ctx context.Context, sourceARN string) (string, error) {
	if awsx.ParseARN(sourceARN).Service != "sqs" {
		return "", nil
	}
	if known, ok := o.bySource.Load(sourceARN); ok {
		return known.(string), nil
	}
	var own string
	source, err := o.engine.clients.Queue(ctx, sourceARN)
	switch {
	case err == nil:
		own = source.DeadLetterARN
	case awsx.IsNotFound(err):
	case awsx.IsDenied(err) && !o.engine.options.Config.anyQueue(QueueConfig.guards):
	default:
		return "", fmt.Errorf("cannot find the dead-letter queue of %s, which decides the ledger and read_only for its messages: %w", awsx.Name(sourceARN), err)
	}
	known, _ := o.bySource.LoadOrStore(sourceARN, own)
	return known.(string), nil
}

// in lists the own queues of an archive's or a file's messages, sorted.
func (o *ownQueues) in(ctx context.Context, set *stored.Set) ([]string, error) {
	queues := set.Queues()
	for _, sourceARN := range set.Sources() {
		own, err := o.behind(ctx, sourceARN)
		if err != nil {
			return nil, err
		}
		queues = append(queues, own)
	}
	return slices.Compact(slices.Sorted(slices.Values(queues))), nil
}

// ledgerOf asks AWS only if the answer can depend on the queue.
func (o *ownQueues) ledgerOf(ctx context.Context, m *Message) (string, error) {
	config := o.engine.options.Config
	if !config.anyQueue(func(own QueueConfig) bool { return own.Ledger != "" }) {
		return config.Defaults.Ledger, nil
	}
	queue, err := o.of(ctx, m)
	return config.For(queue).Ledger, err
}

func (c QueueConfig) guards() bool { return c.ReadOnly || c.Ledger != "" }

func (c Config) anyQueue(holds func(QueueConfig) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.Queues)), holds)
}

// configure fills in what the plan leaves unset from the settings of its messages' own queues.
func (j *job) configure(queues []string) error {
	config, plan := j.engine.options.Config, &j.plan
	if len(queues) == 0 {
		queues = []string{""}
	}
	// A run's claims are in the ledger that it began with, whatever the config says by now.
	ledgerSettled := plan.Ledger != "" || j.resumed != nil
	shared := config.For(queues[0])
	for _, queue := range queues {
		own := config.For(queue)
		if own.ReadOnly && !j.dryRun {
			return readOnlyQueue(queue)
		}
		if own.Ledger != shared.Ledger && !ledgerSettled {
			return fmt.Errorf("%s mixes ledgers: %s, and %s. One run keeps one ledger, so run each queue's messages by themselves; an archive has a queue=NAME folder for each",
				plan.Source, ledgerUse(queues[0], shared.Ledger), ledgerUse(queue, own.Ledger))
		}
		if own.ArchiveTo != shared.ArchiveTo {
			shared.ArchiveTo = config.Defaults.ArchiveTo
		}
		if own.SSE != shared.SSE || own.SSEKMSKeyID != shared.SSEKMSKeyID {
			shared.SSE, shared.SSEKMSKeyID = config.Defaults.SSE, config.Defaults.SSEKMSKeyID
		}
		shared.Rate = slower(cmp.Or(shared.Rate, DefaultRate), cmp.Or(own.Rate, DefaultRate))
	}
	if !ledgerSettled {
		plan.Ledger = shared.Ledger
	}
	plan.Rate = cmp.Or(plan.Rate, shared.Rate)
	plan.ArchiveTo = cmp.Or(plan.ArchiveTo, shared.ArchiveTo, j.engine.statePath("archive"))
	return plan.settleEncryption(shared)
}

func readOnlyQueue(queue string) error {
	return fmt.Errorf("%w (the config file sets that for %s)", ErrReadOnly, awsx.Name(queue))
}

func slower(a, b Rate) Rate {
	if a == MaxRate || b == MaxRate {
		return max(a, b)
	}
	return min(a, b)
}

func ledgerUse(queue, ledger string) string {
	return fmt.Sprintf("messages of %s use %s", cmp.Or(awsx.Name(queue), "no known queue"), ledgerName(ledger))
}

func ledgerName(ledger string) string { return cmp.Or(ledger, "the local ledger") }
