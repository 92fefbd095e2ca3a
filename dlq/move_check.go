package dlq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/wiring"
)

// maxMoveTime is how long SQS lets a task run.
const maxMoveTime = 36 * time.Hour

// MoveOptions describe a native move task, which SQS runs and which moves every message.
type MoveOptions struct {
	// Queue and To are names, URLs or ARNs. Without To, each message returns to its own source.
	Queue, To string
	// Rate is from 1 to MaxMoveRate. Zero means DefaultMoveRate.
	Rate int
	// Force starts the task although the ledger holds unsettled claims.
	Force bool
	// Ledger is dynamodb://TABLE, or empty for the configured one.
	Ledger string
}

// MoveProposal is what a person needs to confirm a move task.
type MoveProposal struct {
	// Queue is an ARN, and To holds the ARNs that messages can go to.
	Queue string   `json:"queue"`
	To    []string `json:"to"`
	// Messages is about how many would move.
	Messages int     `json:"messages"`
	Rate     int     `json:"rate"`
	Checks   []Check `json:"checks"`
}

// Refusal says why the task cannot work and what to use instead, or is nil if it can.
func (p *MoveProposal) Refusal() error { return refusal(p.Checks) }

// CheckMove says whether a move task can work. It changes and receives nothing.
func (e *Engine) CheckMove(ctx context.Context, options MoveOptions) (*MoveProposal, error) {
	check, err := e.checkMove(ctx, options)
	if err != nil {
		return nil, err
	}
	if options.To == "" {
		check.otherFeeders(ctx)
	}
	return &check.MoveProposal, ctx.Err()
}

// moveCheck is a proposal in the making.
type moveCheck struct {
	MoveProposal
	engine   *Engine
	queue    *awsx.Queue
	readOnly bool
	// lastStarted is when the queue's previous task began, if it had one.
	lastStarted time.Time
}

func (c *moveCheck) add(name string, status CheckStatus, format string, args ...any) {
	c.Checks = append(c.Checks, Check{Name: name, Status: status, Summary: fmt.Sprintf(format, args...)})
}

// checkMove makes every check that can refuse a task.
func (e *Engine) checkMove(ctx context.Context, options MoveOptions) (*moveCheck, error) {
	rate := cmp.Or(options.Rate, DefaultMoveRate)
	if rate < 1 || rate > MaxMoveRate {
		return nil, usagef("a move task's rate is from 1 to %d messages a second, not %d; `undlq redrive` can go faster", MaxMoveRate, rate)
	}
	if service := awsx.ParseARN(options.To).Service; service != "" && service != "sqs" {
		return nil, usagef("a move task moves only to a queue; `undlq redrive` and `undlq republish` can send to %s", options.To)
	}
	queue, err := e.clients.Queue(ctx, options.Queue)
	if err != nil {
		return nil, err
	}
	c := &moveCheck{engine: e, queue: queue, MoveProposal: MoveProposal{Queue: queue.ARN, To: []string{}, Messages: queue.Visible, Rate: rate}}
	c.sources(ctx)
	if options.To != "" {
		if err := c.destination(ctx, options.To); err != nil {
			return nil, err
		}
	}
	if c.readOnly = e.ReadOnly(queue.ARN) || slices.ContainsFunc(c.To, e.ReadOnly); c.readOnly {
		c.add("read-only", CheckFailed, "%s", ErrReadOnly)
	}
	c.tasks(ctx, options.To != "")
	if err := e.ledgerRefusesMove(ctx, queue.ARN, options.Ledger, options.Force); err != nil {
		c.add("ledger", CheckFailed, "%s", err)
	} else if !options.Force {
		c.add("ledger", CheckOK, "no live run and no unsettled claims")
	}
	if hidden := queue.InFlight + queue.Delayed; hidden > 0 {
		c.add("hidden", CheckWarning, "about %d messages are hidden, and the task may skip them; after a peek, the counts take a minute to settle", hidden)
	}
	if time.Duration(queue.Visible/rate)*time.Second > maxMoveTime {
		c.add("duration", CheckWarning, "at %d a second the task would outlast SQS's limit of 36 hours; raise --rate", rate)
	}
	return c, ctx.Err()
}

func (c *moveCheck) sources(ctx context.Context) {
	// Not the engine's reader: someone who has just mended a redrive policy must not meet the old answer.
	sources, err := wiring.New(c.engine.clients).SourceQueues(ctx, c.queue)
	switch {
	case err != nil:
		c.add("source", CheckUnchecked, "whether %s is the dead-letter queue of a queue (%s)", c.queue.Name, awsx.Unchecked(err))
	case len(sources) == 0:
		c.add("source", CheckFailed, "a move task works only on the dead-letter queue of an SQS queue, and no queue's redrive policy names %s. "+
			"Use `undlq redrive %[1]s`, which also handles the dead letters of SNS, Lambda and EventBridge", c.queue.Name)
	default:
		c.To = sources
		c.add("source", CheckOK, "%s is the dead-letter queue of %s", c.queue.Name, phrase.Count(len(sources), "queue"))
	}
}

func (c *moveCheck) destination(ctx context.Context, ref string) error {
	arn := ref
	// Starting a task takes only the right to send to the destination.
	if to, err := c.engine.clients.Queue(ctx, ref); err == nil {
		arn = to.ARN
	} else if !awsx.IsDenied(err) || awsx.ParseARN(ref).Service != "sqs" {
		return err
	}
	c.To = []string{arn}
	instead := fmt.Sprintf("undlq redrive %s --to %s", c.queue.Name, arn)
	switch {
	case arn == c.queue.ARN:
		c.add("destination", CheckFailed, "%s cannot be its own destination", c.queue.Name)
	case awsx.ParseARN(arn).Region != c.queue.Region:
		c.add("destination", CheckFailed, "a move task cannot leave the region %s. Use `%s`", c.queue.Region, instead)
	case c.queue.FIFO && !awsx.IsFIFO(arn):
		c.add("destination", CheckFailed, "a move task cannot move from a FIFO queue to a standard one. Use `%s --allow-reorder`", instead)
	case !c.queue.FIFO && awsx.IsFIFO(arn):
		c.add("destination", CheckFailed, "a move task cannot move from a standard queue to a FIFO one. Use `%s`", instead)
	default:
		c.add("destination", CheckOK, "%s is of the same type and region", awsx.Name(arn))
	}
	return nil
}

func (c *moveCheck) tasks(ctx context.Context, hasDestination bool) {
	moves, err := c.engine.moves(ctx, c.queue)
	if len(moves) > 0 {
		c.lastStarted = moves[0].Started
	}
	switch {
	case err != nil:
		c.add("move task", CheckUnchecked, "whether a move task is running (%s)", awsx.Unchecked(err))
	case slices.ContainsFunc(moves, (*Move).Active):
		c.add("move task", CheckFailed, "%s already has a move task running; follow it with `undlq move status %[1]s`, or stop it with `undlq move cancel %[1]s`", c.queue.Name)
	case len(moves) > 0 && moves[0].FailureReason == sourceUnknown && !hasDestination:
		c.add("move task", CheckWarning, "the last task failed on a message whose source SQS does not know, as this one will if it is still there. Use `undlq redrive %s`, or --to", c.queue.Name)
	default:
		c.add("move task", CheckOK, "no move task is running")
	}
}

// otherFeeders warns of messages that SQS would not know where to return.
func (c *moveCheck) otherFeeders(ctx context.Context) {
	if len(c.To) == 0 {
		return
	}
	var mu sync.Mutex
	var labels []string
	ctx, cancel := context.WithTimeout(ctx, briefLookup)
	defer cancel()
	c.engine.findFeeders(ctx, c.queue.Region, true, func(found []feeder) {
		mu.Lock()
		defer mu.Unlock()
		for _, f := range found {
			if f.deadLetterARN == c.queue.ARN {
				labels = append(labels, f.label)
			}
		}
	})
	if slices.Sort(labels); len(labels) > 0 {
		c.add("other feeders", CheckWarning, "%s is also fed by %s, and the task fails at the first such message. Use `undlq redrive %[1]s`, or --to",
			c.queue.Name, strings.Join(slices.Compact(labels), ", "))
	}
}
