package logsource

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"golang.org/x/time/rate"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

// query asks for the events of a span that hold any of the terms. No terms, or no streams, means all.
type query struct {
	Span
	terms []string
	// streams is sorted.
	streams []string
}

func (q *query) holds(stream string, at int64) bool {
	if at < q.From || at > q.To {
		return false
	}
	_, named := slices.BinarySearch(q.streams, stream)
	return named || len(q.streams) == 0
}

// cursor is a query under way. Its From moves up with each event, so that it can be taken up again by another call.
type cursor struct {
	query
	take func(Event) error
	// asked is the query of the calls under way. An event that comes out of order is still within it.
	asked query
	// taken counts the events of the millisecond From, and repeated those of them that a new call has yet to repeat.
	taken, repeated map[[2]string]int
}

// restart prepares for a call that begins at From again.
func (c *cursor) restart() {
	c.asked, c.repeated = c.query, maps.Clone(c.taken)
}

// skipTo notes that there is nothing more before a time.
func (c *cursor) skipTo(at int64) {
	c.From = at
	clear(c.taken)
	clear(c.repeated)
}

func (c *cursor) give(events []Event) error {
	if c.taken == nil {
		c.taken = map[[2]string]int{}
	}
	for _, event := range events {
		at, key := event.At.UnixMilli(), [2]string{event.Stream, event.Text}
		if !c.asked.holds(event.Stream, at) {
			continue
		}
		if at > c.From {
			c.skipTo(at)
		} else if c.repeated[key] > 0 {
			c.repeated[key]--
			continue
		}
		c.taken[key]++
		if err := c.take(event); err != nil {
			return err
		}
	}
	return nil
}

var (
	errEnough = errors.New("enough was read")
	errSlow   = errors.New("FilterLogEvents did not finish in time")
)

// callsPerSecond is just under FilterLogEvents' quota where that is lowest. The whole account shares the quota.
const callsPerSecond = 4.8

// fetcher runs queries with FilterLogEvents, which is free, and with Logs Insights where that is refused or too slow.
type fetcher struct {
	Search
	Reading
	client  *cloudwatchlogs.Client
	limiter *rate.Limiter
	// patience is when FilterLogEvents has had its share of the time.
	patience         time.Time
	calls, throttled atomic.Int64
	// filterErr and insightsErr say why one of the two cannot be used.
	filterErr, insightsErr error
}

func newFetcher(search Search) *fetcher {
	return &fetcher{
		Search: search, client: search.Clients.Logs(cmp.Or(awsx.ParseARN(search.Group).Region, search.Region)),
		limiter: rate.NewLimiter(callsPerSecond, 1), patience: time.Now().Add(search.Time / 2),
	}
}

// identifier is the group as the calls take it.
func (f *fetcher) identifier() (id string, isARN bool) {
	return strings.TrimSuffix(f.Group, ":*"), strings.HasPrefix(f.Group, "arn:")
}

// fetch calls take with each event of a query, oldest first.
func (f *fetcher) fetch(ctx context.Context, q query, take func(Event) error) error {
	c := &cursor{query: q, take: take}
	for {
		mayQuery := f.Scan > 0 && f.insightsErr == nil
		if f.filterErr == nil {
			var giveUp time.Time
			if mayQuery {
				// Logs Insights is quick at finding events, and no quicker at returning all of them.
				if giveUp = f.patience; len(q.terms) == 0 && f.Queries == 0 {
					giveUp, _ = ctx.Deadline()
				}
			}
			if err := f.filter(ctx, c, giveUp); errors.Is(err, errSlow) {
				f.patience = time.Now()
			} else if !f.noteRefusal(err) {
				return err
			}
		}
		if !mayQuery {
			return f.filterErr
		}
		err := f.insights(ctx, c)
		if _, failed := errors.AsType[*awsx.CallError](err); !failed || ctx.Err() != nil {
			return err
		}
		if f.insightsErr = err; f.filterErr != nil && !awsx.IsDenied(f.filterErr) {
			return err
		}
	}
}

// noteRefusal reports that FilterLogEvents is denied, or that the group's class does not have it.
func (f *fetcher) noteRefusal(err error) bool {
	refused := awsx.IsDenied(err) || awsx.Code(err) == "InvalidOperationException" ||
		(awsx.Code(err) != "" && strings.Contains(strings.ToLower(err.Error()), "log class"))
	if refused {
		f.filterErr = err
	}
	return refused
}

// obstacles says what slowed a search that ended at a bound.
func (f *fetcher) obstacles() (text string) {
	if f.throttled.Load()*4 > f.calls.Load() {
		text += "; CloudWatch Logs throttled many calls, as other callers use its quota"
	}
	if f.insightsErr != nil {
		text += "; Logs Insights could not take over: " + awsx.Unchecked(f.insightsErr)
	}
	return text
}

// unretried keeps the SDK's retries, which are not paced, out of the way of call's.
func unretried(o *cloudwatchlogs.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 }

// call makes a call in its turn. It outlasts throttling, and tries other passing errors three times.
// If giveUp is set, it returns errSlow from then on, or when the quota seems to have no room at all.
func (f *fetcher) call(ctx context.Context, action string, giveUp time.Time, try func() error) error {
	const maxFailures, maxThrottles = 3, 20
	for failures, throttles := 0, 0; ; {
		if !giveUp.IsZero() && (!time.Now().Before(giveUp) || throttles == maxThrottles) {
			return errSlow
		}
		// Limiter.Wait would fail ahead of a deadline, with an error that is not the context's.
		if err := pause.For(ctx, f.limiter.Reserve().Delay()); err != nil {
			return err
		}
		f.calls.Add(1)
		err := try()
		switch {
		case err == nil:
			f.limiter.SetLimit(min(callsPerSecond, f.limiter.Limit()+0.5))
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case awsx.IsThrottle(err), awsx.Code(err) == "LimitExceededException":
			throttles++
			f.throttled.Add(1)
			f.limiter.SetLimit(max(1, f.limiter.Limit()*0.9))
		case failures+1 < maxFailures && retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool():
			failures++
		default:
			return f.Clients.Fail(err, action, f.Group)
		}
	}
}
