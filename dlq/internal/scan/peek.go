// Package scan reads a source into causes, and keeps what it read as a snapshot.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

// Peek reads a source without changing it, groups its messages by cause, and saves the result as the source's last Snapshot.
func Peek(ctx context.Context, ws *workspace.Workspace, options dlqtype.PeekOptions) (*Snapshot, error) {
	c, err := newCollector(ws, options)
	if err != nil {
		return nil, err
	}
	if err := checkLogSources(options.Logs); err != nil {
		return nil, err
	}
	if options.Source == stdin && slices.Contains(options.Logs, stdin) {
		return nil, usage.Errorf("the messages and --logs cannot both be standard input; save one of them to a file")
	}
	c.isPeek, c.snapshot.logOptions = true, newLogOptions(options.Logs, options.Join)
	if c.join, err = c.compileJoin(); err != nil {
		return nil, err
	}
	if len(options.Join) > 0 && len(options.Logs) == 0 && (stored.IsStored(options.Source) || len(options.Select.Causes) > 0) {
		return nil, usage.Errorf("--join needs --logs here, as no log group is looked up for an archive, a file or --cause")
	}
	if stored.IsStored(options.Source) {
		return c.collect(ctx, c.readStored)
	}
	if c.queue, err = ws.Clients.Queue(ctx, options.Source); err != nil {
		return nil, err
	}
	if c.join, err = c.compileJoin(); err != nil {
		return nil, err
	}
	if err := ws.GuardRead(ctx, c.queue, options.Force); err != nil {
		return nil, err
	}
	return c.collect(ctx, c.readQueue)
}

// Survey is Peek for a plan's forecast: unsaved, with no guard, logs, traits or laps. See lease.Options for patience.
func Survey(ctx context.Context, ws *workspace.Workspace, queue *awsx.Queue, options dlqtype.PeekOptions, patience time.Duration) (*Snapshot, error) {
	c, err := newCollector(ws, options)
	if err != nil {
		return nil, err
	}
	c.queue, c.patience = queue, patience
	return c.collect(ctx, c.readQueue)
}

// Public returns the part of a snapshot that library users see.
func Public(s *Snapshot, err error) (*dlqtype.Snapshot, error) {
	if err != nil {
		return nil, err
	}
	return &s.Snapshot, nil
}

// Regroup implements dlqtype.Snapshot.Regroup.
func (s *Snapshot) Regroup(ctx context.Context, groupBy string) (*dlqtype.Snapshot, error) {
	return Public(s.regroup(ctx, groupBy))
}

func (s *Snapshot) regroup(ctx context.Context, groupBy string) (*Snapshot, error) {
	c, err := newCollector(s.ws, dlqtype.PeekOptions{Source: s.Source, GroupBy: groupBy})
	if err != nil {
		return nil, err
	}
	c.isPeek, c.earlier = true, s
	return c.collect(ctx, func(ctx context.Context) error {
		err := c.takeAll(ctx, func(yield func(*dlqtype.Message, error) bool) {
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
		n.Scanned, n.ApproximateDepth, n.WhereErrors, n.logOptions = s.Scanned, s.ApproximateDepth, s.WhereErrors, s.logOptions
		n.Complete, n.Sample, n.Filling, n.Failed, n.StoppedBecause = s.Complete, s.Sample, s.Filling, s.Failed, s.StoppedBecause
		return err
	})
}

func (c *collector) readQueue(ctx context.Context) error {
	s := c.snapshot
	s.FIFO, s.retention = c.queue.FIFO, c.queue.Retention
	c.expect(c.queue.Depth())
	options := lease.Options{
		Visibility: cmp.Or(c.options.Visibility, dlqtype.DefaultVisibility),
		Warn:       c.ws.Warn,
		Patience:   c.patience,
	}
	coverage, err := lease.Scan(ctx, c.ws.Clients, c.queue, options, func(batch []*dlqtype.Message) (bool, error) {
		return c.take(ctx, batch, func() {})
	})
	s.Scanned, s.ApproximateDepth, s.Unreleased = coverage.Read, coverage.Depth, coverage.Unreleased
	s.Complete, s.Sample, s.StoppedBecause = coverage.Complete, coverage.Sample, coverage.StoppedBecause
	s.Filling = coverage.Filling
	// What was read before AWS failed is still worth showing.
	if call, ok := errors.AsType[*awsx.CallError](err); ok && strings.HasPrefix(call.Permission, "sqs:") && c.isPeek && s.Scanned > 0 {
		s.Failed = true
		return nil
	}
	return err
}

func (c *collector) readStored(ctx context.Context) error {
	set, err := c.ws.OpenStored(ctx, c.options.Source)
	if err != nil {
		return err
	}
	return errors.Join(c.readSet(ctx, set), set.Close())
}

func (c *collector) readSet(ctx context.Context, set *stored.Set) error {
	if c.ws.NoSaveOf(set) {
		if err := c.snapshot.switchToNoSave(); err != nil {
			return err
		}
	}
	c.expect(set.Len())
	err := c.takeAll(ctx, set.All())
	s := c.snapshot
	s.Stored, s.Scanned, s.ApproximateDepth = true, c.scanned, set.Len()
	if s.Complete = s.Scanned == set.Len() && !c.overLimit; !s.Complete {
		s.StoppedBecause = "the limit was reached"
	}
	return err
}

// takeAll decodes several batches at once, and adds them to the snapshot in their original order.
func (c *collector) takeAll(ctx context.Context, messages iter.Seq2[*dlqtype.Message, error]) error {
	const batchMessages, batchBytes = 32, 64 << 10
	workers, ctx := errgroup.WithContext(ctx)
	// With more workers, those that wait for their turn could keep the one ahead from decoding.
	workers.SetLimit(min(max(4, runtime.GOMAXPROCS(0)), origin.HeavyBatches))
	var batch []*dlqtype.Message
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
			"No error was found for %s. Name the consumer's log group or a log file with --logs%s.", phrase.Count(guessed, "message"), s.groupGuesses))
	}
	if s.JoinAdvice != "" {
		s.Advice = append(s.Advice, s.JoinAdvice)
	}
	if lapped > 0 {
		s.Advice = append(s.Advice, fmt.Sprintf(
			"%s came back %d times or more: archive what keeps coming back.", phrase.Count(lapped, "message"), dlqtype.ArchiveAtLaps))
	}
}
