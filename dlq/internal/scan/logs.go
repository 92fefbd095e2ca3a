package scan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/jq"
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
	// These say where the messages without an error of their own failed.
	queues, topics, functions []string
	// unmarked means that some bear no mark of their origin.
	unmarked bool
	// unselected holds messages that the selection left out. A value that one of them has too singles out no message.
	unselected []*origin.Letter
	weight     int
}

func (t *logTrail) addUnselected(letters []*origin.Letter) {
	const maxWeight = 16 << 20
	for _, letter := range letters {
		if t.weight += letter.Weight() + 1<<10; t.weight <= maxWeight {
			t.unselected = append(t.unselected, letter)
		}
	}
}

func (t *logTrail) add(letter *origin.Letter, clue evidence.Clue) {
	m := letter.Message
	// An error on a message that SQS moved is from an earlier death.
	if letter.Failure != nil && !clue.YieldsToLogs() && letter.Kind != origin.SQS {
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

// compileJoin takes the expressions that were given, or else those of the config.
func (c *collector) compileJoin() (programs []*jq.Program, err error) {
	texts := c.options.Join
	if config := c.ws.Options.Config; len(texts) == 0 && c.queue != nil {
		texts = config.For(c.queue.ARN).Join
	} else if len(texts) == 0 {
		texts = config.Defaults.Join
	}
	for _, text := range texts {
		program, err := jq.Compile(text)
		if err != nil {
			return nil, usage.Errorf("--join: %v", err)
		}
		programs = append(programs, program)
	}
	return programs, nil
}

func (c *collector) searchLogs(ctx context.Context) error {
	s := c.snapshot
	sources, deliveries := c.logSources(ctx)
	if len(sources) == 0 && len(s.rows) > 0 && len(c.options.Join) > 0 {
		c.ws.Warnf("--join was not used, as no log group was found; name one with --logs")
	}
	if len(sources) == 0 || len(s.rows) == 0 {
		return ctx.Err()
	}
	joiner := logs.NewJoiner(logs.Query{Join: c.join, Endpoints: deliveries.endpoints, RawDeliveries: deliveries.raw})
	for i := range s.rows {
		letter, err := s.letter(i)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		joiner.Want(ctx, letter)
	}
	for _, letter := range c.trail.unselected {
		joiner.Want(ctx, letter)
	}
	for _, program := range c.join {
		if err := program.Err(); err != nil {
			return err
		} else if !joiner.HasValues(program) {
			c.ws.Warnf("--join %s gives no string or number for any message; check the field's name", program)
		}
	}
	if err := c.searchSources(ctx, joiner, sources); err != nil {
		return err
	}
	return statedir.Explain(c.applyFindings(ctx, joiner))
}

// searchSources gives each source's events to the joiner, and lists the searches in the snapshot.
func (c *collector) searchSources(ctx context.Context, joiner *logs.Joiner, sources []logSource) error {
	c.snapshot.Logs = nil
	deadline := time.Now().Add(logsTime)
	for _, source := range sources {
		c.mu.Lock()
		c.searching = source.name
		c.mu.Unlock()
		if err := c.searchSource(ctx, joiner, source, min(logGroupTime, time.Until(deadline))); err != nil {
			return err
		}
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
