package dest

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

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
	if kind == Function {
		arn = strings.TrimSuffix(arn, ":$LATEST")
	}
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
			return nil, noRoute("%s is not a queue, topic, function or event bus; name another destination with --to", arn)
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
	queue, err := r.target.Queue(ctx, ref)
	if awsx.IsDenied(err) {
		// The right to send is often all that another team grants.
		if assumed := r.assumeQueue(ref); assumed != nil {
			queue, err = assumed, r.optional(err, "the settings of "+assumed.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	d := r.newDestination(Queue, queue.ARN)
	d.Queue, d.MaxBatchBytes = queue, awsx.MaxQueueBytes
	d.maxBytes, d.limit = queue.MaxMessageBytes, "its MaximumMessageSize"
	return d, nil
}

// assumeQueue is what a reference says by itself, or nil if it does not name the account.
func (r *Router) assumeQueue(ref string) *awsx.Queue {
	id, url := awsx.ParseARN(ref), ""
	if parts := queueURL.FindStringSubmatch(ref); parts != nil {
		url = ref
		id.Partition, id.Service, id.AccountID, id.Resource = "aws", "sqs", parts[2], parts[3]
		if region := hostRegion.FindStringSubmatch(parts[1]); region != nil {
			id.Region = region[1]
		}
		if source := r.options.Source; source != nil {
			id.Partition = awsx.ParseARN(source.ARN).Partition
		}
	} else if source := r.options.Source; id.Service == "" && source != nil && r.options.Target == r.options.Clients {
		id = awsx.ParseARN(source.ARN)
		id.Region, id.Resource = "", ref
	}
	if id.Service != "sqs" {
		return nil
	}
	id.Region = cmp.Or(id.Region, r.options.Target.Region())
	// SQS reads only the account and the name from a URL.
	url = cmp.Or(url, fmt.Sprintf("https://sqs.%s.amazonaws.com/%s/%s", id.Region, id.AccountID, id.Resource))
	return &awsx.Queue{
		Name: id.Resource, ARN: id.String(), URL: url, Region: id.Region,
		FIFO: awsx.IsFIFO(id.Resource), MaxMessageBytes: awsx.MaxQueueBytes,
	}
}

// exists passes on only the news that a destination is missing.
func (r *Router) exists(err error, d *Destination) error {
	if awsx.IsNotFound(err) {
		return err
	}
	return r.optional(err, fmt.Sprintf("the %s %s", d.Kind, awsx.Name(d.Name)))
}

// sameFunction ignores versions and aliases.
func sameFunction(a, b string) bool { return wiring.Unqualified(a) == wiring.Unqualified(b) }

var (
	queueURL   = regexp.MustCompile(`^https?://([^/@]+)/(?:[^?#]*/)?(\d{12})/([\w.-]+)/?$`)
	hostRegion = regexp.MustCompile(`(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.`)
)
