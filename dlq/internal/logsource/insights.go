package logsource

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	// These are Logs Insights' limits on the rows of one query and of one page.
	maxRows, pageRows = 100_000, 10_000
	// firstSlice is short, as nothing tells beforehand how much a query will scan.
	firstSlice = 10 * time.Minute
	pollEvery  = 500 * time.Millisecond
)

// insights runs a query with Logs Insights, in slices of time that grow while they are cheap.
// So what was found is kept when the bound is reached, and the last query passes the bound by little.
func (f *fetcher) insights(ctx context.Context, c *cursor) error {
	for width := firstSlice.Milliseconds(); !c.empty(); {
		if f.Scanned >= f.Scan {
			return f.scanBound()
		}
		span, before := Span{c.From, min(c.From+width-1, c.To)}, f.Scanned
		c.restart()
		rows, err := f.runQuery(ctx, c, span)
		if err != nil {
			return err
		}
		if rows > 0 && rows%pageRows == 0 && c.From < span.To {
			// The rows ran out first. No query can tell the events of one second apart.
			if c.From/1000 == span.From/1000 {
				c.skipTo((c.From/1000 + 1) * 1000)
			}
			width = 2 * (c.From - span.From)
			continue
		}
		if c.skipTo(span.To + 1); (f.Scanned-before)*32 < f.Scan {
			width *= 8
		}
	}
	return nil
}

func (f *fetcher) scanBound() error {
	f.Bound = fmt.Sprintf("stopped at its bound of %.3g GB scanned by Logs Insights", float64(f.Scan)/1e9)
	return errStopped
}

func queryText(terms []string) string {
	text := "fields @timestamp, @message, @logStream"
	if len(terms) > 0 {
		quoted := make([]string, len(terms))
		for i, term := range terms {
			quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(term), "/", `\/`)
		}
		text += " | filter @message like /" + strings.Join(quoted, "|") + "/"
	}
	return text + " | sort @timestamp asc"
}

// runQuery gives the cursor the rows of one query, and counts them.
func (f *fetcher) runQuery(ctx context.Context, c *cursor, span Span) (rows int, err error) {
	// The times are whole seconds. The cursor drops what is outside the span.
	input := &cloudwatchlogs.StartQueryInput{
		QueryString: aws.String(queryText(c.terms)), StartTime: aws.Int64(span.From / 1000), EndTime: aws.Int64(span.To/1000 + 1), Limit: aws.Int32(maxRows),
	}
	if id, isARN := f.identifier(); isARN {
		input.LogGroupIdentifiers = []string{id}
	} else {
		input.LogGroupName = &id
	}
	var started *cloudwatchlogs.StartQueryOutput
	err = f.call(ctx, "logs:StartQuery", time.Time{}, func() (err error) {
		started, err = f.client.StartQuery(ctx, input, unretried)
		return err
	})
	if awsx.Code(err) == "MalformedQueryException" && strings.Contains(err.Error(), "retention") {
		return 0, nil // The span is older than the group, or than what the group keeps.
	} else if err != nil {
		return 0, err
	}
	f.Queries++
	results, err := f.awaitQuery(ctx, started.QueryId)
	for err == nil {
		rows += len(results.Results)
		if err = c.give(f.eventsOf(results.Results, span)); err != nil || aws.ToString(results.NextToken) == "" {
			break
		}
		results, err = f.results(ctx, started.QueryId, results.NextToken)
	}
	return rows, err
}

// awaitQuery returns a query's first page. A query that it gives up on is stopped, as AWS would go on scanning and billing.
func (f *fetcher) awaitQuery(ctx context.Context, id *string) (results *cloudwatchlogs.GetQueryResultsOutput, err error) {
	for before := f.Scanned; err == nil; {
		if results, err = f.results(ctx, id, nil); err != nil {
			break
		}
		if results.Statistics != nil {
			f.Scanned = before + int64(results.Statistics.BytesScanned)
		}
		switch status := results.Status; {
		case status == types.QueryStatusComplete:
			return results, nil
		case status != types.QueryStatusRunning && status != types.QueryStatusScheduled:
			return nil, f.Clients.Fail(fmt.Errorf("the query ended as %s", status), "logs:GetQueryResults", f.Group)
		case f.Scanned >= f.Scan:
			err = f.scanBound()
		default:
			err = pause.For(ctx, pollEvery)
		}
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	// The query may have just ended, and the error at hand says more than that.
	_, _ = f.client.StopQuery(stopping, &cloudwatchlogs.StopQueryInput{QueryId: id})
	return nil, err
}

func (f *fetcher) results(ctx context.Context, id, token *string) (out *cloudwatchlogs.GetQueryResultsOutput, err error) {
	err = f.call(ctx, "logs:GetQueryResults", time.Time{}, func() (err error) {
		out, err = f.client.GetQueryResults(ctx, &cloudwatchlogs.GetQueryResultsInput{QueryId: id, NextToken: token}, unretried)
		return err
	})
	return out, err
}

func (f *fetcher) eventsOf(rows [][]types.ResultField, span Span) (events []Event) {
	for _, row := range rows {
		event := Event{Source: f.Group}
		for _, field := range row {
			switch value := aws.ToString(field.Value); aws.ToString(field.Field) {
			case "@timestamp":
				event.At, _ = parseTime(value)
			case "@message":
				event.Text = value
			case "@logStream":
				event.Stream = value
			}
		}
		if !event.At.IsZero() && event.At.UnixMilli() <= span.To && strings.HasPrefix(event.Stream, f.StreamPrefix) {
			events = append(events, event)
		}
	}
	oldestFirst(events)
	return events
}
