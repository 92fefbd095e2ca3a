package decide

import (
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

func (j *Job) LineFor(it *Item) history.Line {
	m := it.Message()
	line := history.Line{
		ID: m.ID, At: time.Now().UTC(), Outcome: it.Outcome, Rule: it.Rule, Cause: it.Cause, CauseTitle: it.CauseTitle,
		To: it.to, NewID: it.NewID, Fixed: it.fixed, Segment: it.Segment, Reason: it.Reason, Laps: it.Entry.Laps,
		Resent: it.Resent && it.Outcome == dlqtype.Sent,
	}
	if m.Meta.Queue != j.Plan.Source {
		line.Queue = m.Meta.Queue
	}
	return line
}

// ExplainAbsence returns a line for each named message that was not met, and
// whether the ledger leaves open that it is still in the queue.
func (a *Assessor) ExplainAbsence(ctx context.Context, ids []string, why string) (lines []history.Line, mayLinger []bool, _ error) {
	slices.Sort(ids)
	for batch := range slices.Chunk(ids, workspace.LookupBatch) {
		entries, err := a.Ledger.Lookup(ctx, a.queriesFor(batch))
		if err != nil {
			return nil, nil, err
		}
		for i, entry := range entries {
			line := history.Line{ID: batch[i], At: time.Now().UTC(), Rule: a.Named[batch[i]].Rule}
			line.Outcome, line.Reason = a.absent(entry, line.Rule, why)
			line.Cause, line.CauseTitle = a.causeByID(line.ID)
			lines, mayLinger = append(lines, line), append(mayLinger, !entry.Deleted())
		}
	}
	return lines, mayLinger, nil
}

func (j *Job) causeByID(id string) (cause, title string) {
	if j.Snapshot == nil {
		return "", ""
	}
	i, ok := j.Snapshot.Find(id)
	if !ok {
		return "", ""
	}
	found := j.Snapshot.Causes[j.Snapshot.Entry(i).Cause]
	return found.ID, found.Title
}
