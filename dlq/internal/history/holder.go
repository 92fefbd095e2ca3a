package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/document"
)

// String names who made the attempt, and on which machine if its ledger is shared.
func (a Attempt) String() string {
	if a.Host == "" {
		return a.Who
	}
	return a.Who + " on " + a.Host
}

// Holding says who holds a queue, and until when. The run may be one of any machine, or of a release that shares no history.
func Holding(ctx context.Context, ws *workspace.Workspace, ledger *idempotency.Ledger, holder idempotency.Holder, queue string) string {
	// The name is only a help, so a record that cannot be read goes without it.
	record, _, _ := (&table{documents: document.Of(ledger)}).read(ctx, holder.Run)
	if record == nil && runID.MatchString(holder.Run) {
		record, _ = readLocal(ws, holder.Run)
	}
	who := ""
	if record != nil {
		who = fmt.Sprintf(", by %s,", record.LastAttempt())
	}
	return fmt.Sprintf("run %s%s holds %s until %s UTC, or for as long as that process runs",
		holder.Run, who, cmp.Or(queue, "its source"), holder.Until.Add(time.Second-1).UTC().Format(time.TimeOnly))
}
