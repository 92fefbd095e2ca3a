package dest

import (
	"context"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

const (
	// refusalDelay covers a delivery that is refused outright, which is not retried.
	refusalDelay = 5 * time.Second
	// Lambda tries an asynchronous event three times, a minute and then two minutes apart.
	asyncAttempts = 3
	asyncPauses   = 3 * time.Minute
)

// Returns lists the dead-letter queues in which a message sent here can come
// back, as far as can be read. A function or a webhook has none: it reports its failures in the Receipt.
func (d *Destination) Returns(ctx context.Context) []Return {
	switch d.Kind {
	case Queue:
		return queueReturns(d.Queue)
	case Topic:
		var returns []Return
		for _, s := range d.subscribers {
			returns = append(returns, d.endpointReturns(ctx, s.Endpoint, s.DeadLetterARN)...)
		}
		return returns
	case Bus:
		return d.busReturns(ctx)
	default:
		return nil
	}
}

func queueReturns(queue *awsx.Queue) []Return {
	if queue.DeadLetterARN == "" {
		return nil
	}
	// With no visibility timeout a bounce is quick, not unknown.
	after := max(queue.Delay+queue.Visibility*time.Duration(queue.MaxReceiveCount), time.Second)
	return []Return{{DeadLetterARN: queue.DeadLetterARN, After: after, Via: queue}}
}

// endpointReturns covers both the failure to reach a subscriber or target, and its own.
func (d *Destination) endpointReturns(ctx context.Context, endpoint, deadLetterARN string) (returns []Return) {
	undelivered := Return{DeadLetterARN: deadLetterARN, After: refusalDelay}
	switch kindOf(endpoint) {
	case Queue:
		if queue, err := d.wiring.Queue(ctx, endpoint); err == nil {
			returns = queueReturns(queue)
		}
	case Function:
		returns = functionReturns(ctx, d.wiring, endpoint)
	default:
		undelivered.After = 0 // It follows a retry policy that can last for hours.
	}
	if deadLetterARN != "" {
		returns = append(returns, undelivered)
	}
	return returns
}

func functionReturns(ctx context.Context, wires *wiring.Reader, functionARN string) (returns []Return) {
	var after time.Duration
	add := func(arn string) {
		if kindOf(arn) == Queue {
			returns = append(returns, Return{DeadLetterARN: arn, After: after})
		}
	}
	if function, err := wires.Function(ctx, functionARN); err == nil {
		after = asyncPauses + asyncAttempts*function.Timeout
		add(function.DeadLetterARN)
	}
	destinations, _ := wires.FailureDestinations(ctx, functionARN) // What cannot be read is not watched.
	for _, destination := range destinations {
		add(destination.DestinationARN)
	}
	return returns
}

func (d *Destination) busReturns(ctx context.Context) (returns []Return) {
	bus := strings.TrimPrefix(awsx.ParseARN(d.Name).Resource, "event-bus/")
	targets, _ := d.wiring.BusTargets(ctx, d.region, bus) // What cannot be read is not watched.
	for _, target := range targets {
		if awsx.ParseARN(target.RuleARN).AccountID == awsx.ParseARN(d.Name).AccountID {
			returns = append(returns, d.endpointReturns(ctx, target.ARN, target.DeadLetterARN)...)
		}
	}
	return returns
}
