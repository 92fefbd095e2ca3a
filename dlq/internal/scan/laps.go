package scan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
)

// lapCounter says how often messages were sent on and came back, each by its own queue's ledger.
type lapCounter struct {
	ownQueues workspace.OwnQueues
	// failed spares a scan the wait for a ledger that has not answered once.
	failed atomic.Bool
	off    bool
	// senders has the IDs of the runs that sent the messages that came back.
	senders sync.Map
}

func (c *lapCounter) count(ctx context.Context, letters []*origin.Letter) []int {
	laps := make([]int, len(letters))
	if c.off || c.failed.Load() {
		return laps
	}
	if err := c.lookUp(ctx, letters, laps); err != nil && !c.failed.Swap(true) && ctx.Err() == nil {
		c.ownQueues.Workspace.Warnf("earlier sends not checked (%v)", err)
	}
	return laps
}

func (c *lapCounter) lookUp(ctx context.Context, letters []*origin.Letter, laps []int) error {
	ws := c.ownQueues.Workspace
	byLedger := map[string][]int{}
	for i, letter := range letters {
		name, err := c.ownQueues.LedgerOf(ctx, letter.Message)
		if err != nil {
			return err
		}
		byLedger[name] = append(byLedger[name], i)
	}
	if _, err := os.Stat(ws.StatePath(workspace.LedgerFile)); errors.Is(err, fs.ErrNotExist) {
		delete(byLedger, "")
	}
	var errs []error
	for name, indexes := range byLedger {
		errs = append(errs, ws.ReadLedger(ctx, name, func(ledger *idempotency.Ledger) error {
			for batch := range slices.Chunk(indexes, workspace.LookupBatch) {
				queries := make([]idempotency.Query, len(batch))
				for n, i := range batch {
					queries[n] = workspace.QueryFor(letters[i], "")
				}
				entries, err := ledger.Lookup(ctx, queries)
				if err != nil {
					return err
				}
				for n, entry := range entries {
					if laps[batch[n]] = entry.Laps; entry.SentBy != "" {
						c.senders.Store(entry.SentBy, true)
					}
				}
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}
