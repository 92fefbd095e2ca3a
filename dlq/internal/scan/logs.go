package scan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/logs"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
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
	joiner := logs.NewJoiner(logs.Query{Join: c.join, Endpoints: deliveries.endpoints, RawDeliveries: deliveries.raw, Failed: true})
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
