package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// OfMessage reads the ledger that the Config names for the message's queue, else the local one.
func OfMessage(ctx context.Context, ws *workspace.Workspace, m *dlqtype.Message) (dlqtype.MessageHistory, error) {
	var history dlqtype.MessageHistory
	name, err := (&workspace.OwnQueues{Workspace: ws}).LedgerOf(ctx, m)
	if err != nil {
		return history, err
	}
	err = ws.ReadLedger(ctx, name, func(ledger *idempotency.Ledger) error {
		entries, err := ledger.Lookup(ctx, []idempotency.Query{workspace.QueryFor(origin.Decode(m), "")})
		if err == nil {
			history = historyOf(m, entries[0])
		}
		return err
	})
	return history, err
}

func historyOf(m *dlqtype.Message, entry *idempotency.Entry) dlqtype.MessageHistory {
	history := dlqtype.MessageHistory{Laps: entry.Laps, Segment: entry.Segment()}
	note := func(format string, args ...any) { history.Notes = append(history.Notes, fmt.Sprintf(format, args...)) }
	if entry.Key.ID != m.ID {
		history.RestoredFrom = entry.Key.ID
		note("Restored from an archive, where it is %s.", entry.Key.ID)
	} else if history.LastRun = cmp.Or(entry.SentBy, entry.EchoOf); history.LastRun != "" {
		note("Last sent by run %s.", history.LastRun)
	}
	if entry.Laps >= dlqtype.ArchiveAtLaps {
		note("This message has come back %d times. Archive it rather than send it again.", entry.Laps)
	} else if entry.Laps > 0 {
		note("This message has come back %s.", []string{"once", "twice"}[entry.Laps-1])
	}
	for _, send := range entry.Sends() {
		when := time.UnixMilli(send.ClaimedAt).UTC().Format(time.RFC3339)
		if send.Acknowledged() {
			note("Run %s sent this message to %s at %s.", send.Run, awsx.Name(send.Destination), when)
		} else {
			note("Run %s began to send this message to %s at %s, and no reply is recorded.", send.Run, awsx.Name(send.Destination), when)
		}
	}
	if history.Segment != "" {
		note("Archived in %s.", history.Segment)
	}
	return history
}
