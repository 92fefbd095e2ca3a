package movetask

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/queues"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/wiring"
)

// maxMoveTime is how long SQS lets a task run.
const maxMoveTime = 36 * time.Hour

// Check says whether a move task can work.
func Check(ctx context.Context, ws *workspace.Workspace, options dlqtype.MoveOptions) (*dlqtype.MoveProposal, error) {
	check, err := checkMove(ctx, ws, options)
	if err != nil {
		return nil, err
	}
	if options.To == "" {
		check.checkOtherFeeders(ctx)
	}
	return &check.MoveProposal, ctx.Err()
}

// moveCheck builds a MoveProposal.
type moveCheck struct {
	dlqtype.MoveProposal
	ws       *workspace.Workspace
	queue    *awsx.Queue
	readOnly bool
	// lastStarted is when the queue's previous task began, if it had one.
	lastStarted time.Time
}

func (c *moveCheck) add(name string, status dlqtype.CheckStatus, format string, args ...any) {
	c.Checks = append(c.Checks, dlqtype.Check{Name: name, Status: status, Summary: fmt.Sprintf(format, args...)})
}

// checkMove makes every check that can refuse a task.
func checkMove(ctx context.Context, ws *workspace.Workspace, options dlqtype.MoveOptions) (*moveCheck, error) {
	rate := cmp.Or(options.Rate, dlqtype.DefaultMoveRate)
	if rate < 1 || rate > dlqtype.MaxMoveRate {
		return nil, usage.Errorf("a move task's rate is from 1 to %d messages a second, not %d; `undlq redrive` can go faster", dlqtype.MaxMoveRate, rate)
	}
	if service := awsx.ParseARN(options.To).Service; service != "" && service != "sqs" {
		return nil, usage.Errorf("a move task moves only to a queue; `undlq redrive` and `undlq republish` can send to %s", options.To)
	}
	queue, err := ws.Clients.Queue(ctx, options.Queue)
	if err != nil {
		return nil, err
	}
	c := &moveCheck{ws: ws, queue: queue, MoveProposal: dlqtype.MoveProposal{Queue: queue.ARN, To: []string{}, Messages: queue.Visible, Rate: rate}}
	c.checkSources(ctx)
	if options.To != "" {
		if err := c.checkDestination(ctx, options.To); err != nil {
			return nil, err
		}
	}
	if c.readOnly = ws.ReadOnly(queue.ARN) || slices.ContainsFunc(c.To, ws.ReadOnly); c.readOnly {
		c.add("read-only", dlqtype.CheckFailed, "%s", workspace.ErrReadOnly)
	}
	c.checkTasks(ctx, options.To != "")
	if err := checkLedger(ctx, ws, queue.ARN, options.Ledger, options.Force); err != nil {
		c.add("ledger", dlqtype.CheckFailed, "%s", err)
	} else if !options.Force {
		c.add("ledger", dlqtype.CheckOK, "no undlq run is active, and no message is in doubt")
	}
	if hidden := queue.InFlight + queue.Delayed; hidden > 0 {
		c.add("hidden", dlqtype.CheckWarning, "about %d messages are in flight, and the task may skip them; after a peek, the counts take a minute to settle", hidden)
	}
	if time.Duration(queue.Visible/rate)*time.Second > maxMoveTime {
		c.add("duration", dlqtype.CheckWarning, "at %d a second the task would outlast SQS's limit of 36 hours; raise --rate", rate)
	}
	return c, ctx.Err()
}

func (c *moveCheck) checkSources(ctx context.Context) {
	// The workspace's reader caches its answers, and the user may have just changed a redrive policy.
	sources, err := wiring.New(c.ws.Clients).SourceQueues(ctx, c.queue)
	switch {
	case err != nil:
		c.add("source", dlqtype.CheckUnchecked, "not checked: whether %s is the dead-letter queue of a queue (%s)", c.queue.Name, awsx.Unchecked(err))
	case len(sources) == 0:
		c.add("source", dlqtype.CheckFailed, "a move task works only on the dead-letter queue of an SQS queue, and no queue's redrive policy names %s. "+
			"Use `undlq redrive %[1]s`, which also handles the dead letters of SNS, Lambda and EventBridge", c.queue.Name)
	default:
		c.To = sources
		c.add("source", dlqtype.CheckOK, "%s is the dead-letter queue of %s", c.queue.Name, phrase.Count(len(sources), "queue"))
	}
}

func (c *moveCheck) checkDestination(ctx context.Context, ref string) error {
	arn := ref
	// Starting a task takes only the right to send to the destination.
	if to, err := c.ws.Clients.Queue(ctx, ref); err == nil {
		arn = to.ARN
	} else if !awsx.IsDenied(err) || awsx.ParseARN(ref).Service != "sqs" {
		return err
	}
	c.To = []string{arn}
	instead := fmt.Sprintf("undlq redrive %s --to %s", c.queue.Name, arn)
	switch {
	case arn == c.queue.ARN:
		c.add("destination", dlqtype.CheckFailed, "%s cannot be its own destination", c.queue.Name)
	case awsx.ParseARN(arn).Region != c.queue.Region:
		c.add("destination", dlqtype.CheckFailed, "a move task cannot leave the region %s. Use `%s`", c.queue.Region, instead)
	case c.queue.FIFO && !awsx.IsFIFO(arn):
		c.add("destination", dlqtype.CheckFailed, "a move task cannot move from a FIFO queue to a standard one. Use `%s --allow-reorder`", instead)
	case !c.queue.FIFO && awsx.IsFIFO(arn):
		c.add("destination", dlqtype.CheckFailed, "a move task cannot move from a standard queue to a FIFO one. Use `%s`", instead)
	default:
		c.add("destination", dlqtype.CheckOK, "%s is of the same type and region", awsx.Name(arn))
	}
	return nil
}

func (c *moveCheck) checkTasks(ctx context.Context, hasDestination bool) {
	moves, err := listMoves(ctx, c.ws.Clients, c.queue)
	if len(moves) > 0 {
		c.lastStarted = moves[0].Started
	}
	switch {
	case err != nil:
		c.add("move task", dlqtype.CheckUnchecked, "not checked: whether a move task is running (%s)", awsx.Unchecked(err))
	case slices.ContainsFunc(moves, (*dlqtype.Move).Active):
		c.add("move task", dlqtype.CheckFailed, "%s already has a move task running; follow it with `undlq move status %[1]s`, or stop it with `undlq move cancel %[1]s`", c.queue.Name)
	case len(moves) > 0 && moves[0].FailureReason == sourceUnknown && !hasDestination:
		c.add("move task", dlqtype.CheckWarning, "the last task failed on a message whose source queue SQS does not know; this task will too, if that message is still there. Use `undlq redrive %s`, or --to", c.queue.Name)
	default:
		c.add("move task", dlqtype.CheckOK, "no move task is running")
	}
}

// checkOtherFeeders warns of messages that SQS would not know where to return.
func (c *moveCheck) checkOtherFeeders(ctx context.Context) {
	if len(c.To) == 0 {
		return
	}
	var mu sync.Mutex
	var labels []string
	ctx, cancel := context.WithTimeout(ctx, queues.BriefLookup)
	defer cancel()
	queues.FindFeeders(ctx, c.ws, c.queue.Region, true, func(found []queues.Feeder) {
		mu.Lock()
		defer mu.Unlock()
		for _, f := range found {
			if f.DeadLetterARN == c.queue.ARN {
				labels = append(labels, f.Label)
			}
		}
	})
	if slices.Sort(labels); len(labels) > 0 {
		c.add("other feeders", dlqtype.CheckWarning, "%s is also fed by %s, and the task fails at the first such message. Use `undlq redrive %[1]s`, or --to",
			c.queue.Name, strings.Join(slices.Compact(labels), ", "))
	}
}

// checkLedger refuses a move task, which bypasses the ledger, if it could send a message twice.
func checkLedger(ctx context.Context, ws *workspace.Workspace, queueARN, name string, force bool) error {
	return ws.ReadLedger(ctx, cmp.Or(name, ws.Options.Config.For(queueARN).Ledger), func(ledger *idempotency.Ledger) error {
		queue := awsx.Name(queueARN)
		holders, err := ledger.Holders(ctx, queueARN)
		if err != nil {
			return err
		}
		if len(holders) > 0 {
			return fmt.Errorf("%s; wait for it to end", history.Holding(ctx, ws, ledger, holders[0], queue))
		}
		unsettled, err := ledger.Unsettled(ctx, queueARN)
		if err != nil || len(unsettled) == 0 || force {
			return err
		}
		return fmt.Errorf("%d messages in %s, such as %s, are in doubt, or were sent or archived but not deleted, and a move task could double them; "+
			"finish them with `undlq resume` or `undlq redrive %s`, or pass --force if they are no longer in the queue",
			len(unsettled), queue, unsettled[0].Key.ID, queue)
	})
}
