package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

// PeekOptions say what to scan and how to group it.
type PeekOptions struct {
	// Source is a queue's name, URL or ARN, an archive, a file, or "-" for standard input.
	Source string
	Select Selection
	// Visibility is how long a message stays hidden if this process dies. Zero means DefaultVisibility.
	Visibility time.Duration
	// Force reads a queue that has a consumer or a redrive policy of its own.
	Force         bool
	FetchPayloads bool
	// Logs are CloudWatch log groups or local files to search, besides the groups
	// that are found unaided. Groups are remembered for the queue. If there are
	// none, those of the Config apply, else the remembered ones.
	Logs []string
	// GroupBy is a jq expression whose value outranks all other evidence.
	GroupBy string
	// Progress is called a few times a second, one call at a time, and never after Peek returns.
	Progress func(PeekProgress)
}

// PeekProgress is a scan at one moment.
type PeekProgress struct {
	Scanned, ApproximateDepth int
	// SearchingLogs names the log group or file being read. By then the messages are released.
	SearchingLogs string
	// Causes are those so far, largest first, with ID, Code, Title, Evidence,
	// Guess, Count, First, Last and Histogram. Log evidence comes only at the end.
	Causes []Cause
}

// Peek reads a source without changing it, groups its messages by cause, and
// saves the result as the source's last Snapshot. A look at a cause, at named
// messages or up to a limit leaves the last one in place. Close it when done.
func (e *Engine) Peek(ctx context.Context, options PeekOptions) (*Snapshot, error) {
	c, err := e.newCollector(options)
	if err != nil {
		return nil, err
	}
	if err := checkLogSources(options.Logs); err != nil {
		return nil, err
	}
	c.thorough = true
	if stored.IsStored(options.Source) {
		return c.collect(ctx, c.readStored)
	}
	if c.queue, err = e.clients.Queue(ctx, options.Source); err != nil {
		return nil, err
	}
	if err := e.guardRead(ctx, c.queue, options.Force); err != nil {
		return nil, err
	}
	return c.collect(ctx, c.readQueue)
}

// survey is Peek for the runner: unsaved, with no guard, logs, traits or laps.
func (e *Engine) survey(ctx context.Context, queue *awsx.Queue, options PeekOptions) (*Snapshot, error) {
	c, err := e.newCollector(options)
	if err != nil {
		return nil, err
	}
	c.queue = queue
	return c.collect(ctx, c.readQueue)
}

// Regroup groups the same messages by a jq expression, or by their evidence if
// it is empty, without calling AWS. The result is a new saved Snapshot with an
// ID of its own. Each of the two must be closed.
func (s *Snapshot) Regroup(ctx context.Context, groupBy string) (*Snapshot, error) {
	c, err := s.engine.newCollector(PeekOptions{Source: s.Source, GroupBy: groupBy})
	if err != nil {
		return nil, err
	}
	c.thorough, c.earlier = true, s
	return c.collect(ctx, func(ctx context.Context) error {
		err := c.takeAll(ctx, func(yield func(*Message, error) bool) {
			for i := range s.rows {
				letter, err := s.letter(i)
				if err != nil {
					yield(nil, err)
					return
				}
				if !yield(letter.Message, nil) {
					return
				}
			}
		})
		n := c.snapshot
		n.Stored, n.FIFO, n.Taken, n.scope, n.retention = s.Stored, s.FIFO, s.Taken, s.scope, s.retention
		n.Scanned, n.ApproximateDepth, n.WhereErrors = s.Scanned, s.ApproximateDepth, s.WhereErrors
		n.Complete, n.Sample, n.Filling, n.Failed, n.StoppedBecause = s.Complete, s.Sample, s.Filling, s.Failed, s.StoppedBecause
		return err
	})
}

func (c *collector) readQueue(ctx context.Context) error {
	s := c.snapshot
	s.FIFO, s.retention = c.queue.FIFO, c.queue.Retention
	c.expect(c.queue.Depth())
	options := lease.Options{
		Visibility: cmp.Or(c.options.Visibility, DefaultVisibility),
		Warn:       func(text string) { c.engine.warnf("%s", text) },
	}
	coverage, err := lease.Scan(ctx, c.engine.clients, c.queue, options, func(batch []*Message) (bool, error) {
		return c.take(ctx, batch, func() {})
	})
	s.Scanned, s.ApproximateDepth, s.Unreleased = coverage.Read, coverage.Depth, coverage.Unreleased
	s.Complete, s.Sample, s.StoppedBecause = coverage.Complete, coverage.Sample, coverage.StoppedBecause
	s.Filling = coverage.Filling
	// What was read before AWS failed is still worth showing.
	if call, ok := errors.AsType[*awsx.CallError](err); ok && strings.HasPrefix(call.Permission, "sqs:") && c.thorough && s.Scanned > 0 {
		s.Failed = true
		return nil
	}
	return err
}

func (c *collector) readStored(ctx context.Context) error {
	set, err := c.engine.openStored(ctx, c.options.Source)
	if err != nil {
		return err
	}
	c.expect(set.Len())
	err = c.takeAll(ctx, set.All())
	s := c.snapshot
	s.Stored, s.Scanned, s.ApproximateDepth = true, c.scanned, set.Len()
	if s.Complete = s.Scanned == set.Len() && !c.overLimit; !s.Complete {
		s.StoppedBecause = "the limit was reached"
	}
	return errors.Join(err, set.Close())
}

// takeAll works on several batches at once, and lets them into the snapshot in their order.
func (c *collector) takeAll(ctx context.Context, messages iter.Seq2[*Message, error]) error {
	const batchMessages, batchBytes = 32, 64 << 10
	workers, ctx := errgroup.WithContext(ctx)
	// With more workers, those that wait for their turn could keep the one ahead from decoding.
	workers.SetLimit(min(max(4, runtime.GOMAXPROCS(0)), origin.HeavyBatches))
	var batch []*Message
	var bytes int
	var ahead chan struct{}
	start := func() {
		own, before, done := batch, ahead, make(chan struct{})
		batch, bytes, ahead = nil, 0, done
		workers.Go(func() error {
			defer close(done)
			more, err := c.take(ctx, own, func() {
				if before != nil {
					<-before
				}
			})
			if err == nil && !more {
				return lease.ErrEnough
			}
			return err
		})
	}
	var failure error
	for m, err := range messages {
		if failure = cmp.Or(err, ctx.Err()); failure != nil {
			break
		}
		if batch, bytes = append(batch, m), bytes+m.Size()+len(m.Meta.Payload); len(batch) == batchMessages || bytes >= batchBytes {
			start()
		}
	}
	if failure == nil && len(batch) > 0 {
		start()
	}
	if failure = cmp.Or(workers.Wait(), failure); errors.Is(failure, lease.ErrEnough) {
		return nil
	}
	return failure
}

func peekCommand(source string) string {
	return "`" + safe.Command("undlq", "peek", awsx.Name(source)) + "`"
}

// advise says what to do about what the scan could not see or explain.
func (s *Snapshot) advise() {
	name := awsx.Name(s.Source)
	if s.Sample {
		s.Advice = append(s.Advice, fmt.Sprintf(
			"This is a sample. To see every message, archive them all with `%s`, then `undlq peek PLACE` and `undlq redrive PLACE --cause ID`.",
			safe.Command("undlq", "archive", name, "--to", "PLACE")))
	}
	guessed, lapped := 0, 0
	for _, cause := range s.Causes {
		if lapped += cause.Lapped; cause.Guess {
			guessed += cause.Count
		}
	}
	if guessed > 0 && len(s.Logs) == 0 {
		s.Advice = append(s.Advice, fmt.Sprintf(
			"Nothing says why %s failed. Name the consumer's log group or a log file with --logs.", phrase.Count(guessed, "message")))
	}
	if lapped > 0 {
		s.Advice = append(s.Advice, fmt.Sprintf(
			"%s came back %d times or more: archive what keeps coming back.", phrase.Count(lapped, "message"), ArchiveAtLaps))
	}
}
