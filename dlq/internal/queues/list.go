// Package queues lists dead-letter queues and what feeds them.
package queues

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/trend"
	"github.com/undlq/undlq/internal/wiring"
)

const (
	// concurrentDescribes is how many queues are described at once.
	concurrentDescribes = 64
	// urgentExpiry puts a queue first whatever its depth.
	urgentExpiry = 24 * time.Hour
)

func listRegion(ctx context.Context, ws *workspace.Workspace, options dlqtype.ListOptions) ([]dlqtype.Queue, error) {
	// ws.Wiring caches its answers, and a queue that was just created must be listed.
	urls, err := wiring.New(ws.Clients).QueueURLs(ctx, "")
	if err != nil {
		return nil, err
	}
	if len(urls) == 0 {
		return []dlqtype.Queue{}, nil
	}
	list := &listing{ws: ws, options: options, feeders: map[string][]Feeder{}, trends: map[string]trend.Queue{}, expiries: map[string]time.Time{}}
	ctx, cancel := context.WithCancel(ctx)
	var lookups sync.WaitGroup
	defer lookups.Wait()
	defer cancel()
	if options.Earlier != nil {
		list.addFeeders(earlierFeeders(options.Earlier))
	} else {
		lookups.Go(func() { FindFeeders(ctx, ws, "", options.Thorough, list.addFeeders) })
	}

	queues, err := describeQueues(ctx, ws, urls)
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

// describeQueues leaves out deleted queues, and warns of queues that cannot be read. It fails only if no queue can be read.
func describeQueues(ctx context.Context, ws *workspace.Workspace, urls []string) ([]*awsx.Queue, error) {
	queues, errs := make([]*awsx.Queue, len(urls)), make([]error, len(urls))
	var group errgroup.Group
	group.SetLimit(concurrentDescribes)
	for i, url := range urls {
		group.Go(func() error {
			queues[i], errs[i] = ws.Clients.Refresh(ctx, &awsx.Queue{Name: wiring.QueueName(url), URL: url})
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
		ws.Warnf("the queue %s is not listed (%s)", unread[0], awsx.Unchecked(firstErr))
	default:
		ws.Warnf("%s and %d more queues are not listed (%s)", unread[0], len(unread)-1, awsx.Unchecked(firstErr))
	}
	return queues, nil
}

// listing gathers what List's concurrent look-ups find.
type listing struct {
	ws      *workspace.Workspace
	options dlqtype.ListOptions

	mu     sync.Mutex
	queues []*awsx.Queue
	// feeders and expiries are by a dead-letter queue's ARN, and trends by its name.
	feeders  map[string][]Feeder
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
				l.feeders[q.DeadLetterARN] = append(l.feeders[q.DeadLetterARN], Feeder{q.ARN, q.Name, q.DeadLetterARN})
			}
		}
	})
}

func (l *listing) addFeeders(found []Feeder) {
	l.change(func() {
		for _, f := range found {
			l.feeders[f.DeadLetterARN] = append(l.feeders[f.DeadLetterARN], f)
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
	trends, err := trend.Fetch(lookup, l.ws.Clients, names)
	failures := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		failures = joined.Unwrap()
	}
	for _, err := range failures {
		warnUnchecked(ctx, l.ws, "trends or alarms", err)
	}
	l.change(func() { maps.Copy(l.trends, trends) })
}

func (l *listing) rows() []dlqtype.Queue {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.build()
}

func (l *listing) build() []dlqtype.Queue {
	rows := []dlqtype.Queue{}
	for _, q := range l.queues {
		feeders := l.feeders[q.ARN]
		if len(feeders) == 0 && !l.options.All && (q.Depth() == 0 || q.DeadLetterARN != "" || !hasDeadLetterName(q.Name)) {
			continue
		}
		if _, read := l.expiries[q.ARN]; !read {
			l.expiries[q.ARN] = expiryOf(l.ws, q)
		}
		known := l.trends[q.Name]
		row := dlqtype.Queue{
			Name: q.Name, ARN: q.ARN, URL: q.URL, Region: awsx.ParseARN(q.ARN).Region, FIFO: q.FIFO, FedBy: []string{}, FirstExpiry: l.expiries[q.ARN],
			Trend: known.Depth, Growth: known.PerMinute, Alarm: cmp.Or(known.Alarm, dlqtype.AlarmUnchecked),
		}
		setCounts(&row, q)
		slices.SortFunc(feeders, func(a, b Feeder) int { return cmp.Compare(a.arn, b.arn) })
		for i, f := range feeders {
			if i == 0 || f.arn != feeders[i-1].arn {
				row.FedBy, row.Feeders = append(row.FedBy, f.arn), append(row.Feeders, f.Label)
			}
		}
		rows = append(rows, row)
	}
	sortWorstFirst(rows)
	return rows
}

func setCounts(q *dlqtype.Queue, now *awsx.Queue) {
	q.Visible, q.InFlight, q.Delayed, q.Retention = now.Visible, now.InFlight, now.Delayed, now.Retention
}

func expiryOf(ws *workspace.Workspace, q *awsx.Queue) time.Time {
	if q.Depth() > 0 {
		if at, known := scan.FirstExpiry(ws, q.ARN); known {
			return at
		}
	}
	return time.Time{}
}

// sortWorstFirst puts first what will soon be lost, then what is getting worse, then what is deepest.
func sortWorstFirst(queues []dlqtype.Queue) {
	const expiring, worsening, waiting, empty = 0, 1, 2, 3
	soon := time.Now().Add(urgentExpiry)
	rank := func(q dlqtype.Queue) int {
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
	slices.SortFunc(queues, func(a, b dlqtype.Queue) int {
		order := cmp.Compare(rank(a), rank(b))
		if order == 0 && rank(a) == expiring {
			order = a.FirstExpiry.Compare(b.FirstExpiry)
		}
		return cmp.Or(order, cmp.Compare(b.Depth(), a.Depth()), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ARN, b.ARN))
	})
}

// RefreshDepths returns a copy of a list with fresh counts, worst first, at the cost of one call for each queue.
// A region that fails keeps its counts, with a warning, unless all regions fail.
func RefreshDepths(ctx context.Context, ws *workspace.Workspace, queues []dlqtype.Queue) ([]dlqtype.Queue, error) {
	fresh, errs := slices.Clone(queues), make([]error, len(queues))
	var group errgroup.Group
	group.SetLimit(concurrentDescribes)
	for i := range fresh {
		group.Go(func() error {
			row := &fresh[i]
			now, err := ws.Clients.Refresh(ctx, &awsx.Queue{ARN: row.ARN, URL: row.URL, Region: awsx.ParseARN(row.ARN).Region})
			switch {
			case awsx.IsNotFound(err):
				*row = dlqtype.Queue{}
			case err != nil:
				errs[i] = err
			default:
				setCounts(row, now)
				row.FirstExpiry = expiryOf(ws, now)
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	failures := map[string]error{}
	for i, err := range errs {
		region := awsx.ParseARN(queues[i].ARN).Region
		failures[region] = cmp.Or(failures[region], err)
	}
	if len(failures) > 0 && !slices.Contains(slices.Collect(maps.Values(failures)), nil) {
		return nil, fmt.Errorf("depths not refreshed: %w", cmp.Or(errs...))
	}
	for region, err := range failures {
		if err != nil {
			ws.Warnf("depths in %s not refreshed (%s)", region, awsx.Unchecked(err))
		}
	}
	fresh = slices.DeleteFunc(fresh, func(q dlqtype.Queue) bool { return q.URL == "" })
	sortWorstFirst(fresh)
	return fresh, nil
}

// Names lists the names of all queues that start with prefix, for completion.
func Names(ctx context.Context, ws *workspace.Workspace, prefix string) ([]string, error) {
	urls, err := wiring.New(ws.Clients).QueueURLs(ctx, prefix)
	names := make([]string, len(urls))
	for i, url := range urls {
		names[i] = wiring.QueueName(url)
	}
	slices.Sort(names)
	return names, err
}
