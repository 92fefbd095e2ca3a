package scan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/logsource"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/textfile"
)

const (
	// These bound the search of one log group.
	logGroupBytes = 512 << 20
	logGroupTime  = 110 * time.Second
	// These bound that of all.
	logsTime      = 2 * time.Minute
	insightsBytes = 20e9
	// logsLead allows for failures before SentTimestamp, where SNS or Lambda put the message in the queue.
	logsLead = 15 * time.Minute
	// maxRetention is the longest that SQS keeps a message, and so the longest that one can go on failing.
	maxRetention = 14 * 24 * time.Hour
)

const stdin = "-"

// logSource is a log group, a file or standard input.
type logSource struct {
	name, region, streamPrefix string
	file                       bool
	// optional means that it was found unaided and need not exist.
	optional bool
}

var (
	logGroupName = regexp.MustCompile(`^(arn:[\w-]+:logs:.+|[\w./#-]{1,512})$`)
	localFile    = regexp.MustCompile(`^\.\.?/|^[^/]+\.(log|txt|jsonl?|csv|gz|out)$|\.csv$`)
)

func isLogFile(name string) bool {
	info, err := os.Stat(name)
	return name == stdin || (err == nil && !info.IsDir())
}

func checkLogSources(names []string) error {
	for _, name := range names {
		if strings.TrimSpace(name) == "" {
			return usage.Errorf("--logs is empty; name a log group or a file")
		}
		if !isLogFile(name) && (!logGroupName.MatchString(name) || localFile.MatchString(name)) {
			return fmt.Errorf("--logs %q is not a file, and does not look like a log group's name or ARN; check the path", name)
		}
	}
	return nil
}

// searchSources gives each source's events to the sink, and lists the searches in the snapshot.
func (c *collector) searchSources(ctx context.Context, sink logsource.Sink, sources []logSource) error {
	c.snapshot.Logs = nil
	left := logsTime
	for _, source := range sources {
		if source.name == stdin {
			source.name = standardInput
		}
		c.mu.Lock()
		c.searching = source.name
		c.mu.Unlock()
		start := time.Now()
		if err := c.searchSource(ctx, sink, source, min(logGroupTime, left)); err != nil {
			return err
		}
		if !source.file {
			left -= time.Since(start)
		}
	}
	return nil
}

const standardInput = "standard input"

// searchSource fails only for a file, or when interrupted: without a log group the other evidence stands.
func (c *collector) searchSource(ctx context.Context, sink logsource.Sink, source logSource, limit time.Duration) (err error) {
	var reading logsource.Reading
	switch {
	case source.name == standardInput:
		in, stop := textfile.Interruptible(ctx, c.ws.Options.Stdin)
		defer stop()
		reading, err = logsource.Read(ctx, source.name, in, sink)
	case source.file:
		reading, err = logsource.ReadFile(ctx, source.name, sink)
	case limit <= 0:
		reading.Bound = fmt.Sprintf("not searched, as the other log groups used up the time limit of %.0f s", logsTime.Seconds())
	default:
		search := logsource.Search{
			Clients: c.ws.Clients, Group: source.name, Region: source.region, StreamPrefix: source.streamPrefix,
			Bytes: logGroupBytes, Time: limit, Scan: max(insightsBytes-c.scannedByInsights, 0),
		}
		if search.From, search.To = c.logWindow(); c.since.IsZero() {
			search.Likely = func() []logsource.Span { return c.likelyFailures(ctx) }
		}
		reading, err = logsource.ReadGroup(ctx, search, sink)
		c.scannedByInsights += reading.Scanned
	}
	result := dlqtype.LogSearch{
		Source: source.name, Events: reading.Events, Bytes: reading.Bytes, Incomplete: reading.Bound,
		InsightsQueries: reading.Queries, InsightsBytes: reading.Scanned,
	}
	switch {
	case ctx.Err() != nil || (err != nil && source.file):
		return cmp.Or(ctx.Err(), err)
	case awsx.IsNotFound(err) && source.optional:
		return nil
	case awsx.IsNotFound(err):
		result.Incomplete = "there is no such file, and no such log group in " + cmp.Or(source.region, c.ws.Clients.Region())
		c.forgetLogGroup(source.name)
	case err != nil:
		result.Incomplete = awsx.Unchecked(err)
	case source.file && reading.Events == 0 && c.isPeek:
		result.Incomplete = "nothing could be read, as it holds no log events; check the time range and the filter that it was saved with"
	}
	if result.Incomplete != "" {
		c.ws.Warnf("logs in %s not fully checked (%s)", source.name, result.Incomplete)
	}
	c.snapshot.Logs = append(c.snapshot.Logs, result)
	return nil
}

func (c *collector) logWindow() (from, to time.Time) {
	if !c.since.IsZero() {
		return c.since, time.Now().Add(logsLead)
	}
	var first, last int64
	for i := range c.snapshot.rows {
		if sent := c.snapshot.rows[i].Sent; sent > 0 {
			first, last = min(cmp.Or(first, sent), sent), max(last, sent)
		}
	}
	if first == 0 {
		// The lead here allows for a local clock that is behind.
		return time.Now().Add(-maxRetention), time.Now().Add(logsLead)
	}
	return time.UnixMilli(first).Add(-logsLead), time.UnixMilli(last).Add(maxRetention)
}

// likelyFailures returns the times in which the messages failed, unless they waited in a backlog.
func (c *collector) likelyFailures(ctx context.Context) []logsource.Span {
	const mostSpans = 20
	var retrying time.Duration
	for _, arn := range c.trail.queues {
		// A queue that cannot be described only makes the guess a worse one.
		if source, err := c.ws.Clients.Queue(ctx, arn); err == nil {
			retrying = max(retrying, source.Delay+source.Visibility*time.Duration(source.MaxReceiveCount))
		}
	}
	var times []int64
	for i := range c.snapshot.rows {
		if sent := c.snapshot.rows[i].Sent; sent > 0 {
			times = append(times, sent)
		}
	}
	return logsource.Around(times, logsLead, retrying+logsLead, mostSpans)
}
