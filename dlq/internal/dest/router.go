package dest

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/wiring"
)

// Action is the kind of send. Its values are those of the plan's actions.
type Action string

// The actions.
const (
	Redrive   Action = "redrive"
	Republish Action = "republish"
	Restore   Action = "restore"
)

// DefaultDedupeAttribute carries the dedupe key on a republish, unless another is named.
const DefaultDedupeAttribute = "undlq-dedupe-key"

// Options configure a Router.
type Options struct {
	// Clients read the dead-letter queue's side. Target, if set, sends.
	Clients, Target *awsx.Clients
	// Wiring reads with Clients.
	Wiring *wiring.Reader
	// Source is the queue being read, or nil for an archive or a file.
	Source *awsx.Queue
	Action Action
	// To overrides each message's own destination.
	To string
	// PostTo is the URL that stands in for a failed HTTP subscription.
	PostTo          string
	DedupeAttribute string
	AllowReorder    bool
	// Warn is called once for each text, from any goroutine.
	Warn func(string)
}

// Request is one message to route.
type Request struct {
	Letter *origin.Letter
	// DedupeKey is the dedupe attribute's value, unless the message already has one.
	DedupeKey string
	// Salt is mixed into a FIFO deduplication ID, for a send that is meant to arrive again.
	Salt string
	// Recalled means that the message's source queue comes from the ledger, not from SQS.
	Recalled bool
	// Edits change the attributes that the destination receives. They never change the route.
	Edits *repair.Attributes
}

// Router is safe for concurrent use. It asks AWS about each route once.
type Router struct {
	options Options
	// target reads with the clients that send. It is the router's own, so that
	// a destination mended a moment ago is seen as it is now.
	target *wiring.Reader
	// named is the destination that To names, and webhook the one for PostTo.
	named, webhook *Destination

	routes       memo[statedOrigin, route]
	destinations memo[string, *Destination]
	suggestions  memo[string, bool]
	warned       sync.Map
}

// statedOrigin is all that a message says about its origin. Messages that say the same take the same route.
type statedOrigin struct {
	// queue is the ARN of the dead-letter queue, if it is known.
	queue string
	kind  origin.Kind
	// from is the queue, topic, function, rule or schedule that the message names.
	from string
	// via is the subscription or target that it names.
	via string
	// markedByAWS means that AWS marked the message as its own work: SQS named the source
	// on a live queue, Lambda left exactly its attributes, or SNS sent it without an envelope.
	markedByAWS bool
}

// route is a destination, and how to turn a letter into what that expects.
type route struct {
	to      *Destination
	convert converter
}

// NewRouter fails if To is bad or missing. A *BadOption is the user's mistake.
func NewRouter(ctx context.Context, options Options) (*Router, error) {
	if options.Wiring == nil {
		options.Wiring = wiring.New(options.Clients)
	}
	options.Target = cmp.Or(options.Target, options.Clients)
	r := &Router{options: options, target: wiring.New(options.Target)}
	if name := options.DedupeAttribute; name != "" && !message.ValidAttributeName(name) {
		return nil, badOption("--dedupe-attribute %q is not an attribute name: %s", name, message.AttributeNameRule)
	}
	var err error
	if options.PostTo != "" {
		if r.webhook, err = newWebhook(options.PostTo, options.Target); err != nil {
			return nil, err
		}
	}
	if options.To == "" {
		return r, nil
	}
	if r.named, err = r.resolveTo(ctx); err != nil {
		return nil, err
	}
	if r.isSource(r.named) {
		return nil, badOption("%s is the queue being read, so it cannot be the destination", options.Source.Name)
	}
	if options.Source != nil && options.Source.FIFO && r.losesOrder(r.named) {
		return nil, orderLost(r.named)
	}
	return r, nil
}

// Route says where a message goes, and as what. A *NoRoute means that it is left; any other error, that it failed.
func (r *Router) Route(ctx context.Context, request Request) (*Delivery, error) {
	letter := request.Letter
	if letter.Kind == origin.BusSubscriber && !r.parks(letter) {
		return nil, noRoute(advice.Step{}, "the message is a custom event bus's failure record, which does not hold the events; replay them in EventBridge by their IDs, then archive the record")
	}
	stated := r.statedOriginOf(request)
	found, err := r.routes.get(stated, func() (route, error) { return r.find(ctx, stated) })
	switch {
	case err != nil:
		return nil, r.suggestTo(ctx, err, letter, stated.queue)
	case r.isSource(found.to):
		return nil, noRoute(advice.NameDestination, "the message would go back into %s, the queue being read", r.options.Source.Name)
	case letter.Message.Ordered() && r.losesOrder(found.to):
		return nil, &NoRoute{orderLost(found.to)}
	}
	delivery := &Delivery{To: found.to, edits: request.Edits}
	if err := found.convert(delivery, letter); err != nil {
		return nil, err
	}
	if err := r.finish(delivery, request, stated.queue); err != nil {
		return nil, err
	}
	return delivery, nil
}

// parks reports whether a record goes to a queue other than the one whose consumer expects events.
func (r *Router) parks(l *origin.Letter) bool {
	if r.named == nil {
		return r.options.Action == Restore
	}
	return r.named.Kind == Queue && r.named.Name != l.TargetARN
}

func (r *Router) statedOriginOf(request Request) statedOrigin {
	l := request.Letter
	c := statedOrigin{queue: l.Message.Meta.Queue, kind: l.Kind}
	if r.options.Source != nil {
		c.queue = r.options.Source.ARN
	}
	switch {
	case r.options.Action == Restore:
		c.kind = ""
	case r.options.Action == Republish:
		if c.kind = ""; l.Envelope != nil && r.named == nil {
			c.from = l.Envelope.TopicARN
		}
	case l.Message.SourceARN() != "":
		c.kind, c.from = origin.SQS, l.Message.SourceARN()
		c.markedByAWS = r.options.Source != nil && !request.Recalled
	case l.Kind == origin.LambdaDLQ:
		c.markedByAWS = l.SentByLambda()
	case l.Kind == origin.SNS && l.Envelope != nil:
		c.from, c.via = l.Envelope.TopicARN, l.Envelope.SubscriptionARN
	case l.Kind == origin.LambdaDestination:
		c.from = l.FunctionARN
	case l.Kind == origin.EventBridge:
		c.from, c.via = l.RuleARN, l.TargetARN
	case l.Kind == origin.Scheduler && l.Schedule != nil:
		c.from, c.via = l.Schedule.ARN, l.TargetARN
	default:
		c.markedByAWS = l.SentBySNS()
	}
	return c
}

func (r *Router) find(ctx context.Context, c statedOrigin) (route, error) {
	switch {
	case r.options.Action == Republish:
		return r.republishRoute(ctx, c)
	case r.options.Action == Restore && r.named != nil:
		return route{r.named, asIs}, nil
	case r.named != nil:
		return r.namedRoute(ctx, c)
	case c.queue == "" && c.kind == origin.SNS && r.webhook != nil && r.options.Action == Redrive:
		return r.webhookRoute(wiring.Subscription{TopicARN: c.from, ARN: c.via}), nil
	case awsx.ParseARN(c.queue).Service != "sqs":
		return route{}, noRoute(advice.NameDestination, "the file does not say which queue the message came from")
	case r.options.Action == Restore:
		return r.routeTo(ctx, c.queue, asIs)
	default:
		return r.originRoute(ctx, c)
	}
}

func (r *Router) routeTo(ctx context.Context, arn string, convert converter) (route, error) {
	to, err := r.destination(ctx, arn)
	return route{to, convert}, err
}

func (r *Router) isSource(d *Destination) bool {
	return r.options.Source != nil && r.options.Action != Restore && d.Name == r.options.Source.ARN
}

// losesOrder is false for a function or a webhook, which finishes one message before it is given the next.
func (r *Router) losesOrder(d *Destination) bool {
	return !r.options.AllowReorder && !d.FIFO && d.Kind != Function && d.Kind != Webhook
}

func orderLost(d *Destination) advice.Problem {
	return advice.Problemf(advice.AllowReorder, "the %s %s is not FIFO, so messages from a FIFO queue would lose their order", d.Kind, awsx.Name(d.Name))
}

func (r *Router) warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, repeated := r.warned.LoadOrStore(text, struct{}{}); !repeated && r.options.Warn != nil {
		r.options.Warn(text)
	}
}

// warnUnchecked turns the failure of a call that can be done without into a warning.
// A transient failure is returned, so that no route is cached on incomplete facts.
func (r *Router) warnUnchecked(err error, what string) error {
	if err == nil || isTransient(err) {
		return err
	}
	r.warnf("%s not checked (%s)", what, awsx.Unchecked(err))
	return nil
}
