package decide

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
)

// handOver makes the plan of a run that began on another machine fit to go on here. It lacks
// that machine's scan, its folders, and the expressions that were withheld from the table.
func handOver(ctx context.Context, ws *workspace.Workspace, record *history.Record, plan *dlqtype.Plan) error {
	began := record.Attempts[0]
	selections := []*dlqtype.Selection{&plan.Only}
	for i, rule := range plan.Rules {
		selections = append(selections, &plan.Rules[i].Select)
		if rule.Action == dlqtype.Archive && !onS3(rule.To) && plan.ArchiveTo != record.Plan.ArchiveTo {
			plan.Rules[i].To = ""
		}
	}
	var causes []string
	withheld := false
	for _, s := range selections {
		causes, withheld = append(causes, s.Causes...), withheld || slices.ContainsFunc(slices.Concat(s.Where, s.Errors), history.IsWithheld)
	}
	plan.Snapshot = ""
	if slices.ContainsFunc(slices.Concat(plan.Logs, plan.Join), history.IsWithheld) {
		ws.Warnf("run %s read a log file or a --join value that only %s has, so this resume does not use it; pass --logs and --join to name yours", record.ID, began)
		given := len(plan.Logs)
		plan.Logs = slices.DeleteFunc(slices.Clone(plan.Logs), history.IsWithheld)
		if plan.Join = slices.DeleteFunc(slices.Clone(plan.Join), history.IsWithheld); given > 0 && len(plan.Logs) == 0 {
			plan.Join = nil
		}
	}
	const anew = "run the original command again with the same --incident; nothing is sent twice"
	switch {
	case record.Exact && (withheld || len(causes) > 0 || plans.AnySelection(plan, plans.ByEvidence)):
		// The run has named each message with its rule, so no selection is needed, and none may add to them.
		for _, s := range selections {
			*s = dlqtype.Selection{Where: []string{"false"}, Limit: s.Limit}
		}
	case withheld:
		return fmt.Errorf("run %s has a filter that quotes a value, and the shared ledger does not store values; ask %s for the selection, and %s",
			record.ID, began, anew)
	case len(causes) > 0:
		snapshot, err := scan.OpenWithCauses(ctx, ws, plan.Source, "", causes)
		if err == nil {
			_, err = scan.NewSelector(dlqtype.Selection{Causes: causes}, snapshot)
			_ = snapshot.Close() // It was only read.
		}
		if err != nil {
			return fmt.Errorf("run %s selects causes from a scan by %s, so this machine needs a scan that shows the same causes: %w",
				record.ID, began, err)
		}
	}
	if stored.IsStored(plan.Source) && !onS3(plan.Source) {
		ws.Warnf("run %s read %s as %s; this machine must have the same messages at that path", record.ID, plan.Source, began)
	}
	return nil
}

// restoreWithheld takes back from an adjusted plan the edits that a table left out, if they are the same ones.
func restoreWithheld(record *history.Record, plan *dlqtype.Plan, adjusted []dlqtype.Rule) error {
	for i, given := range adjusted[:min(len(adjusted), len(plan.Rules))] {
		if history.IsWithheld(given.Fix) {
			given.Fix = "" // Only attribute edits can have been given.
		}
		if rule := &plan.Rules[i]; history.IsWithheld(rule.Fix) && history.MaskEdits(given).Fix == rule.Fix {
			rule.Fix, rule.SetAttrs, rule.DropAttrs = given.Fix, given.SetAttrs, given.DropAttrs
		}
	}
	if history.IsWithheld(plan.DedupeBy) {
		return usage.Errorf("the dedupe key of run %s quotes a value, so the shared ledger does not hold it; ask %s for it, and run `undlq resume %[1]s --dedupe-by JQ`",
			record.ID, record.Attempts[0])
	}
	return nil
}

// editsWithheld is why a message stays whose rule has edits that this machine does not know.
func (j *Job) editsWithheld() Reason {
	record := j.Resumed.Record
	return Because("its edits quote a value, so the shared ledger does not hold them; ask %s, and give `undlq resume %s` the same --fix, --set-attr and --drop-attr",
		record.Attempts[0], record.ID)
}

// outOfReach reports that a message's only copy outside its queue is on another machine's disk, which may be gone for good.
func (j *Job) outOfReach(line history.Line) bool {
	if j.Plan.Ledger == "" || line.Outcome != dlqtype.Archived || line.Segment == "" || onS3(line.Segment) {
		return false
	}
	_, err := os.Stat(line.Segment)
	return err != nil
}

// namedCause is the cause under which a resumed run first named a message, if that is not the one found now.
func (j *Job) namedCause(id, cause, title string) (string, string) {
	if j.Resumed == nil {
		return cause, title
	}
	if named := j.Resumed.covered.Messages[id].Cause; named != "" && named != cause {
		return named, j.Resumed.covered.Errors[named]
	}
	return cause, title
}

// checkHolders warns of each live run on the queue, and notes one that is not the run being resumed.
func (f *forecast) checkHolders(ctx context.Context) (checks []dlqtype.Check, _ error) {
	holders, err := f.Ledger.Holders(ctx, f.Queue.ARN)
	for _, holder := range holders {
		next := "this resume waits until then, and starts only if that run has died"
		if holder.Run != f.RunID {
			f.otherRun = holder.Run
			next = fmt.Sprintf("this run skips the messages that it holds. If it was killed, `undlq resume %s` finishes it", holder.Run)
		}
		checks = append(checks, dlqtype.Check{Name: "other-runs", Status: dlqtype.CheckWarning,
			Summary: history.Holding(ctx, f.Workspace, f.Ledger, holder, awsx.Name(f.Queue.ARN)) + "; " + next})
	}
	return checks, err
}
