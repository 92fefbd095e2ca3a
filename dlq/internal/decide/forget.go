package decide

import (
	"fmt"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// Forget removes a source's saved scans, but for what its unfinished runs need to be resumed.
func Forget(ws *workspace.Workspace, source string) (*dlqtype.Forgotten, error) {
	return scan.Forget(ws, source, func(source string) (needed []dlqtype.NeededScan, _ error) {
		records, err := history.Local(ws)
		if err != nil {
			return nil, fmt.Errorf("nothing was removed, as an unfinished run may need a scan: %w", err)
		}
		for _, record := range records {
			plan := &record.Plan
			usesScan := plans.AnySelection(plan, func(s dlqtype.Selection) bool { return len(s.Causes) > 0 || plans.ByEvidence(s) })
			if plan.Source == source && usesScan && (!record.Finished() || !record.Result.Complete) {
				byError := plans.AnySelection(plan, func(s dlqtype.Selection) bool { return len(s.Errors) > 0 })
				needed = append(needed, dlqtype.NeededScan{Snapshot: plan.Snapshot, Run: record.ID, Text: byError})
			}
		}
		return needed, nil
	})
}
