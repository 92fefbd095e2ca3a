package scan

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/logs"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
)

const (
	// These bound the search of one log group, and logsTime that of all.
	logGroupBytes = 128 << 20
	logGroupTime  = 40 * time.Second
	logsTime      = 2 * time.Minute
	// logsLead allows for failures before SentTimestamp, where SNS or Lambda put the message in the queue.
	logsLead = 15 * time.Minute
	// maxRetention is the longest that SQS keeps a message, and so the longest that one can go on failing.
	maxRetention = 14 * 24 * time.Hour
)

// logTrail is what a scan notes for the search of the logs that follows it.
type logTrail struct {
	wanted []logs.Wanted
	// These say where the messages without an error of their own failed.
	queues, topics, functions []string
	// unmarked means that some bear no mark of their origin.
	unmarked bool
}

var traceRoot = regexp.MustCompile(`Root=([\w-]+)`)

func (t *logTrail) add(row int, letter *origin.Letter, clue evidence.Clue) {
	m := letter.Message
	wanted := logs.Wanted{Row: row, Undelivered: letter.Kind == origin.SNS || letter.Kind == origin.Unknown}
	// An ID is a part of the body, which must not stay in memory.
	for _, id := range letter.IDs {
		wanted.IDs = append(wanted.IDs, strings.Clone(id))
	}
	if header := m.TraceHeader(); header != "" {
		if root := traceRoot.FindStringSubmatch(header); root != nil {
			wanted.Trace = strings.Clone(root[1])
		}
	}
	t.wanted = append(t.wanted, wanted)
	if letter.Failure != nil && !clue.YieldsToLogs() {
		return
	}
	switch {
	case letter.Kind == origin.SQS:
		t.queues = noteOrigin(t.queues, m.SourceARN())
	case letter.Kind == origin.SNS && letter.Envelope != nil:
		// Not every SQS sets DeadLetterQueueSourceArn, so this may be a consumer's failure too.
		t.topics, t.unmarked = noteOrigin(t.topics, letter.Envelope.TopicARN), true
	case letter.FunctionARN != "":
		t.functions = noteOrigin(t.functions, letter.FunctionARN)
	default:
		t.unmarked = true
	}
}

// noteOrigin keeps few, as each costs calls and a body can claim any.
func noteOrigin(origins []string, arn string) []string {
	const maxOrigins = 20
	if len(origins) == maxOrigins || slices.Contains(origins, arn) || awsx.ParseARN(arn).Service == "" {
		return origins
	}
	return append(origins, strings.Clone(arn))
}

// logSource is a log group or a file.
type logSource struct {
	name, region string
	file         bool
	// optional means that it was found unaided and need not exist.
	optional bool
}

var (
	logGroupName = regexp.MustCompile(`^(arn:[\w-]+:logs:.+|[\w./#-]{1,512})$`)
	localFile    = regexp.MustCompile(`^\.\.?/|^[^/]+\.(log|txt|jsonl?|gz|out)$`)
)

func isLogFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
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

// searchesLogs keeps a look at a file from calling AWS, unless it is asked to.
func (c *collector) searchesLogs() bool {
	return c.isPeek && (len(c.options.Logs) > 0 || (c.queue != nil && c.earlier == nil))
}

func (c *collector) searchLogs(ctx context.Context) error {
	s := c.snapshot
	sources, deliveries := c.logSources(ctx)
	if len(sources) == 0 || len(s.rows) == 0 {
		return ctx.Err()
	}
	if err := c.completeTrail(deliveries.raw); err != nil {
		return err
	}
	joiner := logs.NewJoiner(c.trail.wanted)
	joiner.Endpoints, s.Logs = deliveries.endpoints, nil
	deadline := time.Now().Add(logsTime)
	for _, source := range sources {
		c.mu.Lock()
		c.searching = source.name
		c.mu.Unlock()
		if err := c.searchSource(ctx, joiner, source, min(logGroupTime, time.Until(deadline))); err != nil {
			return err
		}
	}
	return statedir.Explain(c.applyFindings(joiner))
}

// completeTrail adds the IDs that were left out to save memory and time, in case there were no logs.
func (c *collector) completeTrail(rawDeliveries bool) error {
	for i := range c.trail.wanted {
		wanted := &c.trail.wanted[i]
		if rawDeliveries && wanted.Undelivered && len(wanted.IDs) == 0 {
			// A raw delivery has lost SNS's message ID. The delivery log also has the body's MD5.
			letter, err := c.snapshot.letter(wanted.Row)
			if err != nil {
				return err
			}
			sum := md5.Sum([]byte(letter.Message.Body))
			wanted.IDs = []string{hex.EncodeToString(sum[:])}
		}
		wanted.IDs = append(wanted.IDs, c.snapshot.rows[wanted.Row].ID)
	}
	return nil
}

// searchSource fails only for a file, or when interrupted: without a log group the other evidence stands.
func (c *collector) searchSource(ctx context.Context, joiner *logs.Joiner, source logSource, limit time.Duration) (err error) {
	var reading logs.Reading
	switch {
	case source.file:
		reading, err = joiner.ReadFile(ctx, source.name)
	case limit <= 0:
		reading.Bound = fmt.Sprintf("not searched, as other groups took all of %.0f s", logsTime.Seconds())
	default:
		search := logs.Search{Clients: c.ws.Clients, Group: source.name, Region: source.region, Bytes: logGroupBytes, Time: limit}
		search.From, search.To = c.logWindow()
		reading, err = joiner.ReadGroup(ctx, search)
	}
	result := dlqtype.LogSearch{Source: source.name, Events: reading.Events, Bytes: reading.Bytes, Incomplete: reading.Bound}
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
	}
	if result.Incomplete != "" {
		c.ws.Warnf("logs in %s not fully checked (%s)", source.name, result.Incomplete)
	}
	c.snapshot.Logs = append(c.snapshot.Logs, result)
	return nil
}

func (c *collector) logWindow() (from, to time.Time) {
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

func (c *collector) applyFindings(joiner *logs.Joiner) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.snapshot
	for finding := range joiner.Findings() {
		note := logNote{Code: finding.Code, Text: finding.Text}
		for i, line := range finding.Lines {
			note.Lines = append(note.Lines, dlqtype.LogLine{At: line.At, Source: line.Source, Text: line.Text, Decisive: i == finding.Decisive})
		}
		row := &s.rows[finding.Row]
		if row.Logs, err = s.writeNote(note); err != nil {
			return err
		}
		if finding.Decisive < 0 {
			continue
		}
		if i := slices.IndexFunc(s.Logs, func(l dlqtype.LogSearch) bool { return l.Source == finding.Lines[finding.Decisive].Source }); i >= 0 {
			s.Logs[i].Matched++
		}
		if c.clues[row.Cause].YieldsToLogs() {
			row.Cause = c.intern(evidence.OfError(evidence.Logs, finding.Code, finding.Text))
		}
	}
	c.trail = logTrail{}
	return nil
}
