package dlq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/trend"
	"github.com/undlq/undlq/internal/wiring"
)

// Queue is a dead-letter queue as List found it. Its counts can lag a minute or more.
type Queue struct {
	Name     string `json:"name"`
	ARN      string `json:"arn"`
	URL      string `json:"url"`
	FIFO     bool   `json:"fifo"`
	Visible  int    `json:"visible"`
	InFlight int    `json:"in_flight"`
	Delayed  int    `json:"delayed"`
	// FedBy holds the ARNs of the queues, SNS subscriptions, functions and
	// EventBridge rules whose failures land here. It is empty for a queue that
	// is listed for its name alone.
	FedBy []string `json:"fed_by"`
	// Feeders has a short label for each of FedBy, such as "orders" or "SNS: analytics".
	Feeders   []string      `json:"-"`
	Retention time.Duration `json:"-"`
	// FirstExpiry is known only for a queue that has been scanned.
	FirstExpiry time.Time `json:"first_expiry,omitzero"`
	// Trend is the recent depth, oldest first, or empty if it is not known.
	Trend []float64 `json:"trend,omitempty"`
	// Growth is how many messages a minute the queue has gained lately.
	Growth float64    `json:"growth_per_minute,omitempty"`
	Alarm  AlarmState `json:"alarm"`
}

// Depth counts every message in the queue, hidden or not.
func (q Queue) Depth() int { return q.Visible + q.InFlight + q.Delayed }

// AlarmState sums up the CloudWatch alarms on a queue, in words fit for display.
type AlarmState = trend.AlarmState

// The alarm states. AlarmSilent means that there are alarms, but none would tell anyone.
const (
	AlarmFiring    = trend.AlarmFiring
	AlarmOK        = trend.AlarmOK
	AlarmNoData    = trend.AlarmNoData
	AlarmSilent    = trend.AlarmSilent
	AlarmNone      = trend.AlarmNone
	AlarmUnchecked = trend.AlarmUnchecked
)

// ListOptions configure List.
type ListOptions struct {
	// All lists every queue, not only dead-letter queues.
	All bool
	// Thorough waits for every look-up. Otherwise List gives up on Lambda's
	// on-failure destinations after a few seconds, as they take a call for each function.
	Thorough bool
	// Earlier, if not nil, is an earlier list whose subscriptions, functions and rules are taken
	// as they were. Looking them up again uses Lambda's quota, which deployments share.
	Earlier []Queue
	// Partial, if set, is called with the list so far each time that it grows,
	// one call at a time and never after List returns. It may keep the slice.
	Partial func([]Queue)
}

const (
	// describers is how many queues are described at once.
	describers = 64
	// urgentExpiry puts a queue first whatever its depth.
	urgentExpiry = 24 * time.Hour
)

// deadLetterName recognises what no configuration points at: the error queues
// of frameworks, and dead-letter queues whose source is gone or cannot be read.
var deadLetterName = regexp.MustCompile(`(?:(?i:[-_](?:dlq|error|skipped|poison)|dead[-_]?letters?(?:[-_]?queue)?)|DLQ|Dlq)(?:\.fifo)?$`)

// List returns the region's dead-letter queues, worst first. It receives
// nothing. What an optional call could not tell is a warning.
func (e *Engine) List(ctx context.Context, options ListOptions) ([]Queue, error) {
	// Not the engine's reader: a queue made a moment ago must show.
	urls, err := wiring.New(e.clients).QueueURLs(ctx, "")
	if err != nil {
		return nil, err
	}
	if len(urls) == 0 {
		return []Queue{}, nil
	}
	list := &listing{engine: e, options: options, feeders: map[string][]feeder{}, trends: map[string]trend.Queue{}, expiries: map[string]time.Time{}}
	ctx, cancel := context.WithCancel(ctx)
	var lookups sync.WaitGroup
	defer lookups.Wait()
	defer cancel()
	if options.Earlier != nil {
		list.addFeeders(earlierFeeders(options.Earlier))
	} else {
		e.wires.Forget()
		lookups.Go(func() { e.findFeeders(ctx, "", options.Thorough, list.addFeeders) })
	}

	queues, err := e.describeQueues(ctx, urls)
	if err != nil {
		return nil, err
	}
	list.setQueues(queues)
	list.addTrends(ctx)
	lookups.Wait()
	list.addTrends(ctx) // For the queues that the slower look-ups found.
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return list.rows(), nil
}

// describeQueues leaves out those that are gone, and warns of those that cannot be read, unless that is all of them.
func (e *Engine) describeQueues(ctx context.Context, urls []string) ([]*awsx.Queue, error) {
	queues, errs := make([]*awsx.Queue, len(urls)), make([]error, len(urls))
	var group errgroup.Group
	group.SetLimit(describers)
	for i, url := range urls {
		group.Go(func() error {
			queues[i], errs[i] = e.clients.Refresh(ctx, &awsx.Queue{Name: wiring.QueueName(url), URL: url})
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	queues = slices.DeleteFunc(queues, func(q *awsx.Queue) bool { return q == nil })
	var unread []string
	var firstErr error
	for i, err := range errs {
		if err != nil && !awsx.IsNotFound(err) {
			unread, firstErr = append(unread, wiring.QueueName(urls[i])), cmp.Or(firstErr, err)
		}
	}
	switch {
	case firstErr == nil:
	case len(queues) == 0:
		return nil, firstErr
	case len(unread) == 1:
		e.warnf("the queue %s is not listed (%s)", unread[0], awsx.Unchecked(firstErr))
	default:
		e.warnf("%s and %d more queues are not listed (%s)", unread[0], len(unread)-1, awsx.Unchecked(firstErr))
	}
	return queues, nil
}

// listing gathers what List's concurrent look-ups find.
type listing struct {
	engine  *Engine
	options ListOptions

	mu     sync.Mutex
	queues []*awsx.Queue
	// feeders and expiries are by a dead-letter queue's ARN, and trends by its name.
	feeders  map[string][]feeder
	expiries map[string]time.Time
	trends   map[string]trend.Queue
}

func (l *listing) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	if l.options.Partial != nil && l.queues != nil {
		l.options.Partial(l.build())
	}
}

func (l *listing) setQueues(queues []*awsx.Queue) {
	l.change(func() {
		l.queues = queues
		for _, q := range queues {
			if q.DeadLetterARN != "" {
				l.feeders[q.DeadLetterARN] = append(l.feeders[q.DeadLetterARN], feeder{q.ARN, q.Name, q.DeadLetterARN})
			}
		}
	})
}

func (l *listing) addFeeders(found []feeder) {
	l.change(func() {
		for _, f := range found {
			l.feeders[f.deadLetterARN] = append(l.feeders[f.deadLetterARN], f)
		}
	})
}

// addTrends asks CloudWatch about the listed queues that it has not been asked about.
func (l *listing) addTrends(ctx context.Context) {
	var names []string
	for _, row := range l.rows() {
		if _, asked := l.trends[row.Name]; !asked {
			names = append(names, row.Name)
		}
	}
	if len(names) == 0 {
		return
	}
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	trends, err := trend.Fetch(lookup, l.engine.clients, names)
	failures := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		failures = joined.Unwrap()
	}
	for _, err := range failures {
		l.engine.warnUnchecked(ctx, "trends or alarms", err)
	}
	l.change(func() { maps.Copy(l.trends, trends) })
}

func (l *listing) rows() []Queue {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.build()
}

func (l *listing) build() []Queue {
	rows := []Queue{}
	for _, q := range l.queues {
		feeders := l.feeders[q.ARN]
		if len(feeders) == 0 && !l.options.All && (q.Depth() == 0 || q.DeadLetterARN != "" || !deadLetterName.MatchString(q.Name)) {
			continue
		}
		if _, read := l.expiries[q.ARN]; !read {
			l.expiries[q.ARN] = l.engine.expiryOf(q)
		}
		known := l.trends[q.Name]
		row := Queue{
			Name: q.Name, ARN: q.ARN, URL: q.URL, FIFO: q.FIFO, FedBy: []string{}, FirstExpiry: l.expiries[q.ARN],
			Trend: known.Depth, Growth: known.PerMinute, Alarm: cmp.Or(known.Alarm, AlarmUnchecked),
		}
		row.setCounts(q)
		slices.SortFunc(feeders, func(a, b feeder) int { return cmp.Compare(a.arn, b.arn) })
		for i, f := range feeders {
			if i == 0 || f.arn != feeders[i-1].arn {
				row.FedBy, row.Feeders = append(row.FedBy, f.arn), append(row.Feeders, f.label)
			}
		}
		rows = append(rows, row)
	}
	sortWorstFirst(rows)
	return rows
}

func (q *Queue) setCounts(now *awsx.Queue) {
	q.Visible, q.InFlight, q.Delayed, q.Retention = now.Visible, now.InFlight, now.Delayed, now.Retention
}

func (e *Engine) expiryOf(q *awsx.Queue) time.Time {
	if q.Depth() > 0 {
		if at, known := e.firstExpiry(q.ARN); known {
			return at
		}
	}
	return time.Time{}
}

// sortWorstFirst puts first what will soon be lost, then what is getting worse, then what is deepest.
func sortWorstFirst(queues []Queue) {
	const expiring, worsening, waiting, empty = 0, 1, 2, 3
	soon := time.Now().Add(urgentExpiry)
	rank := func(q Queue) int {
		switch {
		case q.Depth() == 0:
			return empty
		case !q.FirstExpiry.IsZero() && q.FirstExpiry.Before(soon):
			return expiring
		case q.Growth >= 1:
			return worsening
		default:
			return waiting
		}
	}
	slices.SortFunc(queues, func(a, b Queue) int {
		order := cmp.Compare(rank(a), rank(b))
		if order == 0 && rank(a) == expiring {
			order = a.FirstExpiry.Compare(b.FirstExpiry)
		}
		return cmp.Or(order, cmp.Compare(b.Depth(), a.Depth()), cmp.Compare(a.Name, b.Name))
	})
}

// RefreshDepths returns a copy of a list with fresh counts, worst first, at the
// cost of one call for each queue. A queue that is gone is dropped.
func (e *Engine) RefreshDepths(ctx context.Context, queues []Queue) ([]Queue, error) {
	fresh := slices.Clone(queues)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(describers)
	for i := range fresh {
		group.Go(func() error {
			row := &fresh[i]
			now, err := e.clients.Refresh(ctx, &awsx.Queue{ARN: row.ARN, URL: row.URL, Region: awsx.ParseARN(row.ARN).Region})
			switch {
			case awsx.IsNotFound(err):
				*row = Queue{}
			case err != nil:
				return fmt.Errorf("depths not refreshed: %w", err)
			default:
				row.setCounts(now)
				row.FirstExpiry = e.expiryOf(now)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	fresh = slices.DeleteFunc(fresh, func(q Queue) bool { return q.URL == "" })
	sortWorstFirst(fresh)
	return fresh, nil
}

// QueueNames lists the names of all queues that start with prefix, for completion.
func (e *Engine) QueueNames(ctx context.Context, prefix string) ([]string, error) {
	urls, err := wiring.New(e.clients).QueueURLs(ctx, prefix)
	names := make([]string, len(urls))
	for i, url := range urls {
		names[i] = wiring.QueueName(url)
	}
	slices.Sort(names)
	return names, err
}
