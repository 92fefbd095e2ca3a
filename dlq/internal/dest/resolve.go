package dest

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/wiring"
)

// maxEntries is the most that SQS, SNS or EventBridge takes in one batch.
const maxEntries = 10

// kindOf is empty for an ARN that cannot be sent to.
func kindOf(arn string) Kind {
	switch parsed := awsx.ParseARN(arn); {
	case parsed.Service == "sqs":
		return Queue
	case parsed.Service == "sns" && !strings.Contains(parsed.Resource, ":"):
		return Topic
	case parsed.Service == "lambda" && strings.HasPrefix(parsed.Resource, "function:"):
		return Function
	case parsed.Service == "events" && strings.HasPrefix(parsed.Resource, "event-bus/"):
		return Bus
	}
	return ""
}

// resolveTo finds the destination that the user named.
func (r *Router) resolveTo(ctx context.Context) (*Destination, error) {
	to, action := r.options.To, r.options.Action
	kind, isARN := kindOf(to), strings.HasPrefix(to, "arn:")
	switch {
	case action == Republish && kind == Topic:
		return r.destination(ctx, to)
	case action == Republish && strings.ContainsAny(to, ":/"):
		return nil, badOption("republish --to takes a topic's name or ARN, not %q; redrive --to takes a queue, function or bus", safe.Endpoint(to))
	case action == Republish:
		return r.topicNamed(ctx, to)
	case kind == Topic:
		return nil, badOption("%s is a topic; use republish --to for that", to)
	case strings.HasPrefix(to, "s3://"):
		return nil, badOption("%s is an archive; use archive --to for that", to)
	case strings.Contains(to, "://") && !queueURL.MatchString(to):
		return nil, badOption("%s is not a queue's URL; --post-to takes a webhook's", safe.Endpoint(to))
	case !isARN, kind == Queue:
		return r.queue(ctx, to)
	case action == Restore:
		return nil, badOption("restore --to takes a queue, not %s", to)
	case kind == "":
		return nil, badOption("%s is not the ARN of a queue, a function or an event bus", to)
	case kind == Bus:
		r.warnf("every rule on the bus %s will see these events, not only the one that failed", awsx.Name(to))
	}
	return r.destination(ctx, to)
}

func (r *Router) topicNamed(ctx context.Context, name string) (*Destination, error) {
	if source := r.options.Source; source != nil && r.options.Target == r.options.Clients {
		topic := awsx.ParseARN(source.ARN)
		topic.Service, topic.Resource = "sns", name
		return r.destination(ctx, topic.String())
	}
	topics, err := r.target.Topics(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("cannot look up the topic %s, so give its ARN: %w", name, err)
	}
	for _, topic := range topics {
		if awsx.Name(topic) == name {
			return r.destination(ctx, topic)
		}
	}
	return nil, fmt.Errorf("there is no topic %s in %s. Check the name, --region and --profile", name, r.options.Target.Region())
}

// destination describes the queue, topic, function or bus with this ARN.
func (r *Router) destination(ctx context.Context, arn string) (*Destination, error) {
	kind := kindOf(arn)
	return r.destinations.get(arn, func() (*Destination, error) {
		d := r.newDestination(kind, arn)
		switch kind {
		case Queue:
			return r.queue(ctx, arn)
		case Topic:
			return d, r.describeTopic(ctx, d)
		case Function:
			return d, r.describeFunction(ctx, d)
		case Bus:
			return d, r.describeBus(ctx, d)
		default:
			return nil, noRoute(advice.NameDestination, "%s is not a queue, topic, function or event bus", arn)
		}
	})
}

func (r *Router) newDestination(kind Kind, arn string) *Destination {
	return &Destination{
		Name: arn, Kind: kind, FIFO: (kind == Queue || kind == Topic) && awsx.IsFIFO(arn), MaxBatch: maxEntries,
		Clients: r.options.Target, wiring: r.target, region: awsx.ParseARN(arn).Region,
	}
}

func (r *Router) queue(ctx context.Context, ref string) (*Destination, error) {
	arn := r.queueARN(ref)
	if source := r.options.Source; source != nil && source.Region != r.options.Clients.Region() && !queueURL.MatchString(ref) {
		// A bare name means a queue in the dead-letter queue's region, not in the configured region.
		ref = cmp.Or(arn, ref)
	}
	queue, err := r.target.Queue(ctx, ref)
	if awsx.MayBeDenied(err) && arn != "" {
		queue, err = r.target.Queue(ctx, arn)
	}
	if awsx.IsDenied(err) && arn != "" {
		// The right to send is often all that another team grants.
		queue, err = awsx.QueueOf(arn), r.warnUnchecked(err, "the settings of "+awsx.Name(arn))
	}
	if err != nil {
		return nil, err
	}
	d := r.newDestination(Queue, queue.ARN)
	d.Queue, d.MaxBatchBytes = queue, awsx.MaxQueueBytes
	d.maxBytes, d.limit = queue.MaxMessageBytes, "its MaximumMessageSize"
	return d, nil
}

// queueARN is the ARN that a reference stands for, or empty if that takes a look-up.
func (r *Router) queueARN(ref string) string {
	id, source := awsx.ParseARN(ref), r.options.Source
	if parts := queueURL.FindStringSubmatch(ref); parts != nil {
		id.Partition, id.Service, id.AccountID, id.Resource = "aws", "sqs", parts[1], parts[2]
		id.Region = cmp.Or(awsx.RegionOf(ref), r.options.Target.Region())
		if source != nil {
			id.Partition = awsx.ParseARN(source.ARN).Partition
		}
	} else if id.Service == "" && source != nil && r.options.Target == r.options.Clients {
		id = awsx.ParseARN(source.ARN)
		id.Resource = ref
	}
	if id.Service != "sqs" {
		return ""
	}
	return id.String()
}

// checkExists returns the error if the destination is missing, and treats any other like warnUnchecked.
func (r *Router) checkExists(err error, d *Destination) error {
	if awsx.IsNotFound(err) {
		return err
	}
	return r.warnUnchecked(err, fmt.Sprintf("the %s %s", d.Kind, awsx.Name(d.Name)))
}

// sameFunction ignores versions and aliases.
func sameFunction(a, b string) bool { return wiring.Unqualified(a) == wiring.Unqualified(b) }

var queueURL = regexp.MustCompile(`^https?://[^/@]+/(?:[^?#]*/)?(\d{12})/([\w.-]+)/?$`)
