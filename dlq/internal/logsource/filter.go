package logsource

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
)

const (
	// slowPage is how long a call takes if one call at a time leaves half of the quota unused.
	slowPage = 400 * time.Millisecond
	// A slow query goes on in this many slices of time at once, each about slicePages long.
	slicesAtOnce, slicePages = 8, 4
)

// page is one answer of FilterLogEvents. An empty one that is not the last only means that CloudWatch found nothing yet.
type page struct {
	events []Event
	next   *string
	took   time.Duration
	err    error
}

func (f *fetcher) page(ctx context.Context, q query, token *string, giveUp time.Time) (p page) {
	input := &cloudwatchlogs.FilterLogEventsInput{StartTime: &q.From, EndTime: &q.To, LogStreamNames: q.streams, NextToken: token}
	if id, isARN := f.identifier(); isARN {
		input.LogGroupIdentifier = &id
	} else {
		input.LogGroupName = &id
	}
	if len(q.streams) == 0 && f.StreamPrefix != "" {
		input.LogStreamNamePrefix = &f.StreamPrefix
	}
	if len(q.terms) > 0 {
		input.FilterPattern = aws.String(`?"` + strings.Join(q.terms, `" ?"`) + `"`)
	}
	var out *cloudwatchlogs.FilterLogEventsOutput
	p.err = f.call(ctx, "logs:FilterLogEvents", giveUp, func() (err error) {
		start := time.Now()
		out, err = f.client.FilterLogEvents(ctx, input, unretried)
		p.took = time.Since(start)
		return err
	})
	if p.err != nil {
		return p
	}
	p.events = make([]Event, len(out.Events))
	for i, e := range out.Events {
		p.events[i] = Event{At: time.UnixMilli(aws.ToInt64(e.Timestamp)).UTC(), Source: f.Group, Stream: aws.ToString(e.LogStreamName), Text: aws.ToString(e.Message)}
	}
	if next := aws.ToString(out.NextToken); next != "" && next != aws.ToString(token) {
		p.next = out.NextToken
	}
	return p
}

// filter runs a query with FilterLogEvents. After giveUp, if that is set, it returns errSlow.
func (f *fetcher) filter(ctx context.Context, c *cursor, giveUp time.Time) error {
	for !c.empty() {
		// A token is good only for the query that it came from.
		q, p := c.query, page{}
		for c.restart(); ; {
			p = f.page(ctx, q, p.next, giveUp)
			if p.err == nil {
				p.err = c.give(p.events)
			}
			if p.err != nil || p.next == nil {
				return p.err
			}
			if p.took >= slowPage && c.To-c.From >= slicesAtOnce {
				break
			}
		}
		width := (c.To-c.From)/slicesAtOnce + 1
		if len(q.terms) == 0 && len(p.events) > 0 {
			width = min(width, (c.From-p.events[0].At.UnixMilli()+1)*slicePages)
		}
		if err := f.filterSlices(ctx, c, width, giveUp); err != nil {
			return err
		}
	}
	return nil
}

// filterSlices fetches the next slices at once, and gives their events in order.
func (f *fetcher) filterSlices(ctx context.Context, c *cursor, width int64, giveUp time.Time) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type slice struct {
		to    int64
		pages chan page
	}
	var all []slice
	for from := c.From; from <= c.To && len(all) < slicesAtOnce; from += width {
		q := c.query
		q.Span = Span{from, min(from+width-1, c.To)}
		pages := make(chan page, slicePages+2)
		all = append(all, slice{q.To, pages})
		workers.Go(func() {
			defer close(pages)
			for p := f.page(ctx, q, nil, giveUp); ; p = f.page(ctx, q, p.next, giveUp) {
				// Empty pages take no room, so that a search can run far ahead.
				if len(p.events) > 0 || p.err != nil {
					select {
					case pages <- p:
					case <-ctx.Done():
						return
					}
				}
				if p.next == nil {
					return
				}
			}
		})
	}
	c.restart()
	for _, s := range all {
		for p := range s.pages {
			if p.err == nil {
				p.err = c.give(p.events)
			}
			if p.err != nil {
				return p.err
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.skipTo(s.to + 1)
	}
	return nil
}
