package queues

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

const (
	// lookupTimeout ends an optional look-up that a service does not answer.
	lookupTimeout = 30 * time.Second
	// BriefLookup is the timeout of a look-up that AWS's quotas make slow in a large account.
	BriefLookup = 4 * time.Second
)

// Feeder is something whose failures land in a dead-letter queue.
type Feeder struct{ arn, Label, DeadLetterARN string }

// feederLookup reads one kind of feeder. On an error, read also returns the feeders that it found.
type feederLookup struct {
	what    string
	timeout time.Duration
	read    func(context.Context, *wiring.Reader, string) ([]Feeder, error)
}

var feederLookups = []feederLookup{
	{"SNS subscriptions", lookupTimeout, subscriptionFeeders},
	{"Lambda functions", lookupTimeout, functionFeeders},
	{"Lambda's on-failure destinations", BriefLookup, destinationFeeders},
	{"Lambda's stream mappings", lookupTimeout, streamFeeders},
	{"EventBridge targets", lookupTimeout, ruleFeeders},
}

// FindFeeders looks for all feeders but queues, and calls found from several goroutines.
func FindFeeders(ctx context.Context, ws *workspace.Workspace, region string, thorough bool, found func([]Feeder)) {
	var all sync.WaitGroup
	for _, lookup := range feederLookups {
		all.Go(func() {
			bounded := ctx
			if !thorough {
				var cancel func()
				bounded, cancel = context.WithTimeout(ctx, lookup.timeout)
				defer cancel()
			}
			feeders, err := lookup.read(bounded, ws.Wiring, region)
			warnUnchecked(ctx, ws, lookup.what, err)
			if len(feeders) > 0 {
				found(feeders)
			}
		})
	}
	all.Wait()
}

// earlierFeeders is what FindFeeders found for an earlier list.
func earlierFeeders(queues []dlqtype.Queue) (feeders []Feeder) {
	for _, q := range queues {
		for i, arn := range q.FedBy {
			label := awsx.Name(arn) // A list that was read from JSON has no labels.
			if i < len(q.Feeders) {
				label = q.Feeders[i]
			}
			if awsx.ParseARN(arn).Service != "sqs" {
				feeders = append(feeders, Feeder{arn, label, q.ARN})
			}
		}
	}
	return feeders
}

// warnUnchecked reports an optional call's failure, unless the context has ended.
func warnUnchecked(ctx context.Context, ws *workspace.Workspace, what string, err error) {
	switch {
	case err == nil, ctx.Err() != nil:
	case errors.Is(err, context.DeadlineExceeded):
		ws.Warnf("%s checked only in part, as that was taking long; `undlq list --thorough` waits", what)
	default:
		ws.Warnf("%s not checked (%s)", what, awsx.Unchecked(err))
	}
}

// feedersOf keeps the items that have a dead-letter queue.
func feedersOf[Item any](items []Item, describe func(Item) Feeder) (feeders []Feeder) {
	for _, item := range items {
		if f := describe(item); f.DeadLetterARN != "" {
			feeders = append(feeders, f)
		}
	}
	return feeders
}

func subscriptionFeeders(ctx context.Context, reader *wiring.Reader, region string) ([]Feeder, error) {
	subscriptions, err := reader.OwnSubscriptions(ctx, region)
	return feedersOf(subscriptions, func(s wiring.Subscription) Feeder {
		return Feeder{s.ARN, "SNS: " + awsx.Name(s.Endpoint), s.DeadLetterARN}
	}), err
}

func functionFeeder(functionARN, deadLetterARN string) Feeder {
	functionARN = wiring.Unqualified(functionARN)
	return Feeder{functionARN, "Lambda: " + awsx.Name(functionARN), deadLetterARN}
}

func functionFeeders(ctx context.Context, reader *wiring.Reader, region string) ([]Feeder, error) {
	functions, err := reader.Functions(ctx, region)
	return feedersOf(functions, func(f wiring.Function) Feeder { return functionFeeder(f.ARN, f.DeadLetterARN) }), err
}

func destinationFeeders(ctx context.Context, reader *wiring.Reader, region string) ([]Feeder, error) {
	if _, err := reader.Functions(ctx, region); err != nil && ctx.Err() == nil {
		return nil, nil // functionFeeders reports it.
	}
	destinations, err := reader.AllFailureDestinations(ctx, region)
	return feedersOf(destinations, func(d wiring.FailureDestination) Feeder { return functionFeeder(d.FunctionARN, d.DestinationARN) }), err
}

func streamFeeders(ctx context.Context, reader *wiring.Reader, region string) ([]Feeder, error) {
	mappings, err := reader.AllMappings(ctx, region)
	return feedersOf(mappings, func(m wiring.Mapping) Feeder { return functionFeeder(m.FunctionARN, m.OnFailureARN) }), err
}

func ruleFeeders(ctx context.Context, reader *wiring.Reader, region string) ([]Feeder, error) {
	targets, err := reader.AllTargets(ctx, region)
	return feedersOf(targets, func(t wiring.Target) Feeder {
		return Feeder{t.RuleARN, "EventBridge: " + awsx.Name(t.RuleARN), t.DeadLetterARN}
	}), err
}
