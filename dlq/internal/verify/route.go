package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/drain"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/trend"
)

// doubt is why some messages cannot be called consumed. Its zero value is no doubt.
type doubt struct {
	reason         string
	until, expires time.Time
	// final means that waiting will not help.
	final bool
}

func doubtf(format string, args ...any) doubt { return doubt{reason: fmt.Sprintf(format, args...)} }

func finalf(format string, args ...any) doubt {
	return doubt{reason: fmt.Sprintf(format, args...), final: true}
}

// unreadable turns a refusal or a missing resource into a doubt. Any other error stays one.
func unreadable(name string, err error) (doubt, error) {
	switch {
	case awsx.IsNotFound(err):
		return finalf("%s no longer exists, or is in another account", awsx.Name(name)), nil
	case awsx.IsDenied(err), awsx.IsKeyError(err):
		return finalf("%s cannot be read (%s)", awsx.Name(name), awsx.Unchecked(err)), nil
	}
	return doubt{}, err
}

// route is one queue, topic or bus that a run sent to, and all that lies behind it.
type route struct {
	to          string
	kind        dest.Kind
	clients     *awsx.Clients
	first, last time.Time
	sent        int

	consumers []*consumer
	// unknown is why the consumers are not all known.
	unknown doubt
	// delivered means that the metrics of a topic show no failed delivery.
	delivered bool
	logs      *consumerLogs
	// awaitsReading means that only a whole reading of the dead-letter queues is missing for some sends.
	awaitsReading bool
}

type consumer struct {
	dest.Consumer
	watch drain.Watch
	// left is the evidence that the sends have left its queue.
	left string
	// lowest is the least depth seen so far, and shrank says when that last fell.
	lowest int
	shrank time.Time
}

func newRoute(ctx context.Context, clients *awsx.Clients, sends []*Send) (*route, error) {
	r := &route{to: sends[0].To, kind: dest.KindOf(sends[0].To), clients: clients, first: sends[0].At, last: sends[0].At, sent: len(sends)}
	for _, send := range sends {
		if send.At.Before(r.first) {
			r.first = send.At
		} else if send.At.After(r.last) {
			r.last = send.At
		}
	}
	consumers, err := dest.ConsumersOf(ctx, clients, r.to)
	if r.unknown, err = unreadable(r.to, err); err != nil {
		return nil, err
	}
	for _, c := range consumers {
		if c.Err != nil {
			if r.unknown, err = unreadable(c.Endpoint, c.Err); err != nil {
				return nil, err
			}
		}
		watch := drain.Watch{Clients: clients, Queue: c.Queue, FirstSend: r.first, LastSend: r.last}
		// Another machine's lines go by AWS's clock. A local one that is ahead would cut short the wait for the counts.
		if c.Queue != nil && sends[0].Run.LedgerRegion != "" {
			watch.LastSend = r.last.Add(max(time.Since(c.Queue.At), 0))
		}
		r.consumers = append(r.consumers, &consumer{Consumer: c, watch: watch})
	}
	if len(consumers) == 0 && r.unknown == (doubt{}) {
		r.unknown = finalf("no subscription or rule delivers from %s now", awsx.Name(r.to))
	}
	return r, nil
}

// bounceTime is how long a message that keeps failing takes to come back, or zero if that is unknown.
func (r *route) bounceTime() (longest time.Duration) {
	for _, c := range r.consumers {
		for _, back := range c.Returns {
			longest = max(longest, back.After)
		}
	}
	return longest
}

// checkLeft looks for evidence that every consumer has been given all the sends, and that none is left in its queue.
func (r *route) checkLeft(ctx context.Context) (doubt, error) {
	worst := r.unknown
	for _, c := range r.consumers {
		if c.Err != nil {
			continue
		}
		found, err := r.checkConsumer(ctx, c)
		if err != nil {
			return doubt{}, err
		}
		worst = worse(worst, found)
	}
	return worst, nil
}

func (r *route) checkConsumer(ctx context.Context, c *consumer) (doubt, error) {
	switch {
	case r.kind == dest.Bus:
		return finalf("EventBridge does not say which rules matched an event, and retries a target for up to a day, so only the consumer's logs can show that these were handled"), nil
	case c.Queue == nil:
		return finalf("AWS does not say whether the subscriber %s handled a message", awsx.Name(c.Endpoint)), nil
	}
	if c.left == "" {
		c.left = c.watch.Check(ctx)
	}
	switch {
	case c.left == "":
		return r.whyNotLeft(ctx, c)
	case r.kind == dest.Topic && !c.KeepsUndelivered && !r.checkDelivered(ctx):
		return doubtf("the subscription of %s has no dead-letter queue, and CloudWatch does not show that SNS delivered every message", c.Queue.Name), nil
	}
	return doubt{}, nil
}

func (r *route) whyNotLeft(ctx context.Context, c *consumer) (doubt, error) {
	now, err := r.clients.Refresh(ctx, c.Queue)
	if err != nil {
		return unreadable(c.Queue.ARN, err)
	}
	if c.shrank.IsZero() || now.Depth() < c.lowest {
		c.lowest, c.shrank = now.Depth(), time.Now()
	}
	expires, settled, overdue := r.first.Add(now.Retention), r.last.Add(drain.CountsSettle), r.last.Add(r.bounceTime())
	found := doubtf("%s has %s waiting and %s in flight (SQS does not say which messages)", now.Name, phrase.Number(now.Visible+now.Delayed), phrase.Number(now.InFlight))
	switch {
	case time.Now().After(expires):
		return finalf("the retention period of %s has passed since the send, so a message that is gone may have expired", now.Name), nil
	case now.Depth() == 0:
		found, overdue = doubtf("%s reads as empty, but SQS's counts lag behind a send", now.Name), settled
	case c.watch.Doubt != "":
		found = doubtf("%s", c.watch.Doubt)
	}
	if found.expires = expires; time.Now().Before(overdue) {
		found.until = overdue
	}
	if time.Now().Before(settled) && found.until.Before(settled) {
		found.until = settled
	}
	return found, nil
}

// checkDelivered covers subscriptions that drop what cannot be delivered, as when a queue's policy refuses the topic.
func (r *route) checkDelivered(ctx context.Context) bool {
	const afterLastSend = 5 * time.Minute
	if r.delivered || time.Since(r.last) < 2*awsx.CountLag {
		return r.delivered
	}
	topic, start := awsx.ParseARN(r.to), r.first.Truncate(time.Minute).Add(-time.Minute)
	reports, err := trend.ReadMinutes(ctx, r.clients, topic.Region,
		[]trend.Metric{trend.TopicMetric(topic.Resource, trend.Delivered), trend.TopicMetric(topic.Resource, trend.Failed)},
		start, int(r.last.Add(afterLastSend).Sub(start)/time.Minute))
	r.delivered = err == nil && sum(reports[0]) >= float64(r.sent) && sum(reports[1]) == 0
	return r.delivered
}

func sum(byMinute map[int]float64) (total float64) {
	for _, value := range byMinute {
		total += value
	}
	return total
}

// worse prefers a doubt that waiting cannot remove.
func worse(first, second doubt) doubt {
	if first.reason == "" || (second.final && !first.final) {
		return second
	}
	return first
}
