package dest

import (
	"context"
	"errors"
	"slices"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// unrouted are the origins that AWS's configuration does not lead back to.
var unrouted = []origin.Kind{origin.Unknown, origin.SNS, origin.MassTransit, origin.NServiceBus, origin.Symfony, origin.Watermill}

// suggestTo adds the likely destination to the reason why a message has none. AWS's
// configuration does not confirm such a queue, so only the user can choose it.
func (r *Router) suggestTo(ctx context.Context, err error, l *origin.Letter, queueARN string) error {
	left, ok := errors.AsType[*NoRoute](err)
	if !ok || left.Next != advice.NameDestination || r.options.Action != Redrive || !slices.Contains(unrouted, l.Kind) {
		return err
	}
	// A file may not say where its queue is, and then nothing can be looked up.
	if name := l.NamedQueue(); name != "" && (queueARN == "" || r.existsBeside(ctx, queueARN, name)) {
		return noRoute(advice.SendTo(name), "the message names the queue %s, but no redrive policy confirms that", name)
	}
	if name := wiring.NamedAfter(awsx.Name(queueARN)); name != "" && r.existsBeside(ctx, queueARN, name) {
		return noRoute(advice.SendTo(name), "%s; the queue's name suggests %s", left.What, name)
	}
	return err
}

// existsBeside reports whether another queue of this name is in the account and region of a queue.
func (r *Router) existsBeside(ctx context.Context, queueARN, name string) bool {
	other := awsx.ParseARN(queueARN)
	if other.Service != "sqs" || other.Resource == name {
		return false
	}
	other.Resource = name
	exists, _ := r.suggestions.get(other.String(), func() (bool, error) { // Without an answer there is no suggestion.
		_, err := r.options.Wiring.Queue(ctx, other.String())
		return err == nil, err
	})
	return exists
}
