package dlq

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

const (
	// lookupTimeout ends an optional look-up that a service does not answer.
	lookupTimeout = 30 * time.Second
	// briefLookup is the wait for one that AWS's quotas make slow in a large account.
	briefLookup = 4 * time.Second
)

// feeder is something whose failures land in a dead-letter queue.
type feeder struct{ arn, label, deadLetterARN string }

// feederLookup returns what it could read beside its first error.
type feederLookup struct {
	what    string
	timeout time.Duration
	read    func(context.Context, *wiring.Reader, string) ([]feeder, error)
}

var feederLookups = []feederLookup{
	{"SNS subscriptions", lookupTimeout, subscriptionFeeders},
	{"Lambda functions", lookupTimeout, functionFeeders},
	{"Lambda's on-failure destinations", briefLookup, destinationFeeders},
	{"Lambda's stream mappings", lookupTimeout, streamFeeders},
	{"EventBridge targets", lookupTimeout, ruleFeeders},
}

// findFeeders looks for all feeders but queues, and calls found from several goroutines.
func (e *Engine) findFeeders(ctx context.Context, region string, thorough bool, found func([]feeder)) {
	var all sync.WaitGroup
	for _, lookup := range feederLookups {
		all.Go(func() {
			bounded := ctx
			if !thorough {
				var cancel func()
				bounded, cancel = context.WithTimeout(ctx, lookup.timeout)
				defer cancel()
			}
			feeders, err := lookup.read(bounded, e.wires, region)
			e.warnUnchecked(ctx, lookup.what, err)
			if len(feeders) > 0 {
				found(feeders)
			}
		})
	}
	all.Wait()
}

// earlierFeeders is what findFeeders found for an earlier list.
func earlierFeeders(queues []Queue) (feeders []feeder) {
	for _, q := range queues {
		for i, arn := range q.FedBy {
			label := awsx.Name(arn) // A list that was read from JSON has no labels.
			if i < len(q.Feeders) {
				label = q.Feeders[i]
			}
			if awsx.ParseARN(arn).Service != "sqs" {
				feeders = append(feeders, feeder{arn, label, q.ARN})
			}
		}
	}
	return feeders
}

// warnUnchecked reports an optional call's failure, unless the caller has lost interest.
func (e *Engine) warnUnchecked(ctx context.Context, what string, err error) {
	switch {
	case err == nil, ctx.Err() != nil:
	case errors.Is(err, context.DeadlineExceeded):
		e.warnf("%s checked only in part, as that was taking long; `undlq list --thorough` waits", what)
	default:
		e.warnf("%s not checked (%s)", what, awsx.Unchecked(err))
	}
}

// feedersOf keeps the items that have a dead-letter queue.
func feedersOf[Item any](items []Item, describe func(Item) feeder) (feeders []feeder) {
	for _, item := range items {
		if f := describe(item); f.deadLetterARN != "" {
			feeders = append(feeders, f)
		}
	}
	return feeders
}

func subscriptionFeeders(ctx context.Context, wires *wiring.Reader, region string) ([]feeder, error) {
	subscriptions, err := wires.OwnSubscriptions(ctx, region)
	return feedersOf(subscriptions, func(s wiring.Subscription) feeder {
		return feeder{s.ARN, "SNS: " + awsx.Name(s.Endpoint), s.DeadLetterARN}
	}), err
}

func functionFeeder(functionARN, deadLetterARN string) feeder {
	functionARN = wiring.Unqualified(functionARN)
	return feeder{functionARN, "Lambda: " + awsx.Name(functionARN), deadLetterARN}
}

func functionFeeders(ctx context.Context, wires *wiring.Reader, region string) ([]feeder, error) {
	functions, err := wires.Functions(ctx, region)
	return feedersOf(functions, func(f wiring.Function) feeder { return functionFeeder(f.ARN, f.DeadLetterARN) }), err
}

func destinationFeeders(ctx context.Context, wires *wiring.Reader, region string) ([]feeder, error) {
	if _, err := wires.Functions(ctx, region); err != nil && ctx.Err() == nil {
		return nil, nil // functionFeeders reports it.
	}
	destinations, err := wires.AllFailureDestinations(ctx, region)
	return feedersOf(destinations, func(d wiring.FailureDestination) feeder { return functionFeeder(d.FunctionARN, d.DestinationARN) }), err
}

func streamFeeders(ctx context.Context, wires *wiring.Reader, region string) ([]feeder, error) {
	mappings, err := wires.AllMappings(ctx, region)
	return feedersOf(mappings, func(m wiring.Mapping) feeder { return functionFeeder(m.FunctionARN, m.OnFailureARN) }), err
}

func ruleFeeders(ctx context.Context, wires *wiring.Reader, region string) ([]feeder, error) {
	targets, err := wires.AllTargets(ctx, region)
	return feedersOf(targets, func(t wiring.Target) feeder {
		return feeder{t.RuleARN, "EventBridge: " + awsx.Name(t.RuleARN), t.DeadLetterARN}
	}), err
}
