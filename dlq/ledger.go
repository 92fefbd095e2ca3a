package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

const (
	ledgerFile  = "ledger.db"
	lookupBatch = 500
	// tooManyLaps is when a message is more likely poison than unlucky.
	tooManyLaps = 3
)

func checkLedgerName(name string) error {
	if table, ok := strings.CutPrefix(name, "dynamodb://"); name != "" && (!ok || table == "") {
		return usagef("ledger %q is not of the form dynamodb://TABLE; leave it out to use the local one", name)
	}
	return nil
}

// openLedger opens the named ledger, else the one in the state folder.
func (e *Engine) openLedger(ctx context.Context, name string, look bool) (*idempotency.Ledger, error) {
	if err := checkLedgerName(name); err != nil {
		return nil, err
	}
	return idempotency.Open(ctx, idempotency.Options{Place: cmp.Or(name, e.statePath(ledgerFile)), AWS: e.options.AWS, Look: look})
}

// readLedger lends a ledger for reading, and creates none.
func (e *Engine) readLedger(ctx context.Context, name string, read func(*idempotency.Ledger) error) error {
	ledger, err := e.openLedger(ctx, name, true)
	if err != nil {
		return err
	}
	return errors.Join(read(ledger), ledger.Close())
}

// queryFor asks about a message, and about what it could be a returning copy of.
func queryFor(letter *origin.Letter, dedupeAttribute string) idempotency.Query {
	query := idempotency.Query{Key: idempotency.Key{Queue: letter.Message.Meta.Queue, ID: letter.Message.ID}, Marks: letter.IDs}
	if mark := letter.Attributes()[cmp.Or(dedupeAttribute, dest.DefaultDedupeAttribute)].StringValue; mark != "" {
		query.Marks = append(slices.Clip(query.Marks), mark)
	}
	return query
}

// lapCounter says how often messages were sent on and came back, each by its own queue's ledger.
type lapCounter struct {
	ownQueues ownQueues
	// failed spares a scan the wait for a ledger that has not answered once.
	failed atomic.Bool
}

func (c *lapCounter) count(ctx context.Context, letters []*origin.Letter) []int {
	laps := make([]int, len(letters))
	if c.failed.Load() {
		return laps
	}
	if err := c.lookUp(ctx, letters, laps); err != nil && !c.failed.Swap(true) && ctx.Err() == nil {
		c.ownQueues.engine.warnf("earlier sends not checked (%v)", err)
	}
	return laps
}

func (c *lapCounter) lookUp(ctx context.Context, letters []*origin.Letter, laps []int) error {
	engine := c.ownQueues.engine
	byLedger := map[string][]int{}
	for i, letter := range letters {
		name, err := c.ownQueues.ledgerOf(ctx, letter.Message)
		if err != nil {
			return err
		}
		byLedger[name] = append(byLedger[name], i)
	}
	if _, err := os.Stat(engine.statePath(ledgerFile)); errors.Is(err, fs.ErrNotExist) {
		delete(byLedger, "")
	}
	var errs []error
	for name, indexes := range byLedger {
		errs = append(errs, engine.readLedger(ctx, name, func(ledger *idempotency.Ledger) error {
			for batch := range slices.Chunk(indexes, lookupBatch) {
				queries := make([]idempotency.Query, len(batch))
				for n, i := range batch {
					queries[n] = queryFor(letters[i], "")
				}
				entries, err := ledger.Lookup(ctx, queries)
				if err != nil {
					return err
				}
				for n, entry := range entries {
					laps[batch[n]] = entry.Laps
				}
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}

// MessageHistory is what the ledger knows of one message.
type MessageHistory struct {
	// Laps counts the times that it was sent on and came back, and LastRun is the run that last sent it.
	Laps    int
	LastRun string
	// RestoredFrom is the original's ID, if this is a restored copy.
	RestoredFrom string
	// Segment is the newest archive segment that holds it.
	Segment string
	// Notes tell all that, and its own sends, in sentences.
	Notes []string
}

// History reads the ledger that the Config names for the message's queue, else the local one.
func (e *Engine) History(ctx context.Context, m *Message) (MessageHistory, error) {
	var history MessageHistory
	name, err := (&ownQueues{engine: e}).ledgerOf(ctx, m)
	if err != nil {
		return history, err
	}
	err = e.readLedger(ctx, name, func(ledger *idempotency.Ledger) error {
		entries, err := ledger.Lookup(ctx, []idempotency.Query{queryFor(origin.Decode(m), "")})
		if err == nil {
			history = historyOf(m, entries[0])
		}
		return err
	})
	return history, err
}

func historyOf(m *Message, entry *idempotency.Entry) MessageHistory {
	history := MessageHistory{Laps: entry.Laps, Segment: entry.Segment()}
	note := func(format string, args ...any) { history.Notes = append(history.Notes, fmt.Sprintf(format, args...)) }
	if entry.Key.ID != m.ID {
		history.RestoredFrom = entry.Key.ID
		note("Restored from an archive, where it is %s.", entry.Key.ID)
	} else if history.LastRun = cmp.Or(entry.SentBy, entry.EchoOf); history.LastRun != "" {
		note("Last sent on by run %s.", history.LastRun)
	}
	if entry.Laps >= tooManyLaps {
		note("It has come back %d times: archive it rather than send it again.", entry.Laps)
	} else if entry.Laps > 0 {
		note("It has come back %s.", []string{"once", "twice"}[entry.Laps-1])
	}
	for _, send := range entry.Sends() {
		when := time.UnixMilli(send.ClaimedAt).UTC().Format(time.RFC3339)
		if send.Acknowledged() {
			note("Run %s sent it to %s at %s.", send.Run, awsx.Name(send.Destination), when)
		} else {
			note("Run %s began to send it to %s at %s, and no answer is recorded.", send.Run, awsx.Name(send.Destination), when)
		}
	}
	if history.Segment != "" {
		note("Archived in %s.", history.Segment)
	}
	return history
}

// ledgerRefusesMove is nil if a move task, which bypasses the ledger, could double nothing.
func (e *Engine) ledgerRefusesMove(ctx context.Context, queueARN, name string, force bool) error {
	return e.readLedger(ctx, cmp.Or(name, e.options.Config.For(queueARN).Ledger), func(ledger *idempotency.Ledger) error {
		queue := awsx.Name(queueARN)
		runs, err := ledger.LiveRuns(ctx, queueARN)
		if err != nil {
			return err
		}
		if len(runs) > 0 {
			return fmt.Errorf("run %s is working on %s; wait for it to end (one that was killed counts for its visibility timeout)", runs[0], queue)
		}
		unsettled, err := ledger.Unsettled(ctx, queueARN)
		if err != nil || len(unsettled) == 0 || force {
			return err
		}
		return fmt.Errorf("%d messages in %s, such as %s, are in doubt, or were sent or archived but not deleted, and a move task could double them; "+
			"settle them with `undlq resume` or `undlq redrive %s`, or pass --force if they are no longer in the queue",
			len(unsettled), queue, unsettled[0].Key.ID, queue)
	})
}
