package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"github.com/undlq/undlq/internal/awsx"
)

// Search is a log group and the part of it to read.
type Search struct {
	Clients *awsx.Clients
	// Group is a name or an ARN.
	Group, Region string
	From, To      time.Time
	// Bytes and Time bound the search.
	Bytes int64
	Time  time.Duration
}

// maxPattern is CloudWatch's limit on a filter pattern's length.
const maxPattern = 1024

// troublePattern matches the lines that may hold an error and no ID.
const troublePattern = `?ERROR ?Error ?error ?Exception ?Traceback ?panic ?FATAL ?"timed out"`

var errBound = errors.New("a bound was reached")

// ReadGroup adds a group's events. It reads them all if half of its bounds
// allow. In a busier group it spends the other half on filtered searches: for
// the messages' IDs, many at a time, then for their requests, then for errors.
func (j *Joiner) ReadGroup(ctx context.Context, search Search) (Reading, error) {
	r := groupReader{Search: search}
	last := search.From
	r.deadline, r.allowed = time.Now().Add(search.Time/2), search.Bytes/2
	err := r.pages(ctx, "", func(e types.FilteredLogEvent) {
		event := r.event(e)
		last = event.At
		j.Add(event)
	})
	if !errors.Is(err, errBound) {
		return r.Reading, err
	}
	r.From, r.deadline, r.allowed = last, time.Now().Add(search.Time/2), r.Reading.Bytes+search.Bytes/2
	if err = j.sift(ctx, &r); errors.Is(err, errBound) {
		r.Bound, err = fmt.Sprintf("%s; events after %s were not all read", r.Bound, last.UTC().Format(time.RFC3339)), nil
	} else {
		r.Bound = ""
	}
	return r.Reading, err
}

func (j *Joiner) sift(ctx context.Context, r *groupReader) error {
	seen := map[string]bool{}
	search := func(patterns ...string) (err error) {
		for i := 0; i < len(patterns) && err == nil; i++ {
			err = r.pages(ctx, patterns[i], func(e types.FilteredLogEvent) {
				if event, id := r.event(e), aws.ToString(e.EventId); !seen[id] {
					seen[id], event.Excerpt = true, true
					j.Add(event)
				}
			})
		}
		return err
	}
	if err := search(troublePattern); err != nil {
		return err
	}
	if err := search(patterns(j.Open().Terms)...); err != nil {
		return err
	}
	requests := j.Open().Requests
	if err := search(patterns(requests)...); err != nil {
		return err
	}
	j.Followed(requests)
	return nil
}

// patterns packs IDs into alternatives. One that is not a plain word could act as syntax, and is left out.
func patterns(ids []string) (packed []string) {
	for _, id := range ids {
		if len(id) > 128 || strings.ContainsFunc(id, func(r rune) bool { return r >= 0x80 || !inWord(byte(r)) }) {
			continue
		}
		term := `?"` + id + `"`
		if n := len(packed) - 1; n >= 0 && len(packed[n])+1+len(term) <= maxPattern {
			packed[n] += " " + term
		} else {
			packed = append(packed, term)
		}
	}
	return packed
}

type groupReader struct {
	Search
	Reading
	deadline time.Time
	allowed  int64
}

func (r *groupReader) event(e types.FilteredLogEvent) Event {
	return Event{At: time.UnixMilli(aws.ToInt64(e.Timestamp)).UTC(), Source: r.Group, Stream: aws.ToString(e.LogStreamName), Text: aws.ToString(e.Message)}
}

// pages follows tokens to the end: an empty page with one only means that CloudWatch found nothing yet.
func (r *groupReader) pages(ctx context.Context, pattern string, each func(types.FilteredLogEvent)) error {
	input := &cloudwatchlogs.FilterLogEventsInput{
		LogGroupName: &r.Group, StartTime: aws.Int64(max(r.From.UnixMilli(), 0)), EndTime: aws.Int64(r.To.UnixMilli()),
	}
	if strings.HasPrefix(r.Group, "arn:") {
		input.LogGroupName, input.LogGroupIdentifier = nil, aws.String(strings.TrimSuffix(r.Group, ":*"))
	}
	if pattern != "" {
		input.FilterPattern = &pattern
	}
	bounded, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	for {
		if r.Reading.Bytes >= r.allowed {
			r.Bound = fmt.Sprintf("stopped at its bound of %d MiB", r.Search.Bytes>>20)
			return errBound
		}
		page, err := r.Clients.Logs(cmp.Or(awsx.ParseARN(r.Group).Region, r.Region)).FilterLogEvents(bounded, input)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && bounded.Err() != nil:
			r.Bound = fmt.Sprintf("stopped at its bound of %.0f s", r.Time.Seconds())
			return errBound
		case err != nil:
			return r.Clients.Fail(err, "logs:FilterLogEvents", r.Group)
		}
		for _, e := range page.Events {
			r.count(aws.ToString(e.Message))
			each(e)
		}
		if next := aws.ToString(page.NextToken); next == "" || next == aws.ToString(input.NextToken) {
			return nil
		}
		input.NextToken = page.NextToken
	}
}
