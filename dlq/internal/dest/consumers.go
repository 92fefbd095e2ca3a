package dest

import (
	"context"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// Consumer is one reader of what is sent to a destination: a queue's own, a topic's subscriber or a rule's target.
type Consumer struct {
	// Endpoint is an ARN, or an address with its secrets masked.
	Endpoint string
	// Queue is the queue that it reads, or nil.
	Queue *awsx.Queue
	// Returns are where its failures land.
	Returns []Return
	// KeepsUndelivered means that a message which cannot be delivered to it is dead-lettered, and not dropped.
	KeepsUndelivered bool
	// Err is why its settings could not be read.
	Err error
}

// KindOf takes a Destination's Name.
func KindOf(name string) Kind {
	if strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://") {
		return Webhook
	}
	return kindOf(name)
}

// ConsumersOf reads who consumes from the queue, topic or bus with this ARN now.
func ConsumersOf(ctx context.Context, clients *awsx.Clients, arn string) (consumers []Consumer, err error) {
	id := awsx.ParseARN(arn)
	d := &Destination{wiring: wiring.New(clients)}
	add := func(endpoint, deadLetterARN string, err error) {
		c := Consumer{Endpoint: endpoint, KeepsUndelivered: deadLetterARN != "", Err: err}
		if kindOf(endpoint) == Queue && err == nil {
			c.Queue, c.Err = d.wiring.Queue(ctx, endpoint)
		}
		c.Returns = slices.DeleteFunc(d.endpointReturns(ctx, endpoint, deadLetterARN), func(back Return) bool { return back.DeadLetterARN == "" })
		consumers = append(consumers, c)
	}
	switch kindOf(arn) {
	case Topic:
		var subscriptions []wiring.Subscription
		subscriptions, err = d.wiring.Subscriptions(ctx, arn)
		for _, s := range subscriptions {
			if s.Confirmed() && !awsx.IsNotFound(s.Err) {
				add(s.Endpoint, s.DeadLetterARN, s.Err)
			}
		}
	case Bus:
		var targets []wiring.Target
		targets, err = d.wiring.BusTargets(ctx, id.Region, strings.TrimPrefix(id.Resource, "event-bus/"))
		for _, target := range targets {
			if awsx.ParseARN(target.RuleARN).AccountID == id.AccountID {
				add(target.ARN, target.DeadLetterARN, nil)
			}
		}
	default:
		add(arn, "", nil)
	}
	return consumers, err
}
