package decide

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// fixTimes turns ages into times, by the clock that set each SentTimestamp.
func (j *Job) fixTimes(ctx context.Context) error {
	if !j.anySelection(plans.HasAge) {
		return nil
	}
	queue := ""
	if j.Queue != nil {
		queue = j.Queue.ARN
	}
	now, err := j.Workspace.Clients.Now(ctx, queue)
	if err != nil && j.Queue != nil {
		return err
	} else if err != nil {
		j.Workspace.Warnf("since and until go by this machine's clock, as AWS's could not be read (%s)", awsx.Unchecked(err))
		now = time.Now()
	}
	plans.FixTimes(&j.Plan, now)
	for _, r := range j.selections() {
		r.Select = plans.At(r.Select, now)
	}
	return j.selectOn(nil)
}

// scansItself reports whether the plan takes its evidence from a new scan, as opposed to a saved one or none.
func (j *Job) scansItself() bool {
	boundToScan := j.anySelection(func(s dlqtype.Selection) bool { return len(s.Causes) > 0 }) ||
		(j.Plan.Snapshot != "" && plans.AnySelection(&j.Plan, plans.ByEvidence))
	return j.Plan.Standing || (j.anySelection(plans.ByEvidence) && !boundToScan)
}

// surveyOwnScan makes the scan that the plan's selections go by, and surveys it.
func (f *forecast) surveyOwnScan(ctx context.Context, progress func(read, about int)) (err error) {
	source := scan.PlanSource{Queue: f.Queue, Set: f.Set, Standing: f.Plan.Standing, Patience: f.patience()}
	if f.Snapshot, err = scan.ForPlan(ctx, f.Workspace, source, f.peekOptions(progress)); err != nil {
		return err
	}
	if err := f.selectOn(f.Snapshot); err != nil {
		return err
	}
	if f.Set != nil {
		return f.surveyStored(ctx, progress)
	}
	if err := f.surveySnapshot(ctx, f.Snapshot, f.Snapshot.Complete); err != nil {
		return err
	}
	// Another tick follows, so a standing plan waits only for what its own deletes bring into view.
	uncovers := f.Snapshot.Sample && f.Queue.FIFO && f.tally.Outcomes.Total() > 0
	if f.Plan.Standing && f.Resumed == nil && !f.Snapshot.Complete && !uncovers {
		f.Exact, f.unread = true, 0
		f.leftToNextTick = fmt.Sprintf("The scan saw only part of the queue (%s). The rest is left to a later run of the plan.", f.Snapshot.StoppedBecause)
	}
	return nil
}

// ownLaps takes off the lap that this run's send of another message with the same mark has added.
func (dr *Decider) ownLaps(entry *idempotency.Entry) int {
	if dr.Plan.Standing && dr.RunID != "" && entry.EchoOf == dr.RunID && entry.SentBy != dr.RunID {
		return max(0, entry.Laps-1)
	}
	return entry.Laps
}

// boundRetries lets a standing plan make a send only if its lap can be counted, and its original lasts.
func (dr *Decider) boundRetries(d Decision) Decision {
	if !dr.Plan.Standing || d.Kind != Send {
		return d
	}
	const uncounted = "a standing plan does not send this message, as its retries could not be counted: "
	switch kind := d.Delivery.To.Kind; {
	case d.Archive != nil && dr.archivesToStateFolder:
		return d.Left(Because("the original must be archived before this send, and the standing plan names no archive_to"))
	case kind == dest.Topic && d.Delivery.Mark == "":
		return d.Left(Because(uncounted + "the message would reach the topic without a dedupe attribute"))
	case kind == dest.Bus && d.fixed:
		return d.Left(Because(uncounted + "an edited event can come back in another form"))
	case kind == dest.Queue:
		d.BodyMark = workspace.BodyMark(d.Message(), d.Delivery.Body)
	}
	d.FailureIsLap = true
	return d
}

// checkLedgerLasts warns of the one sign that a standing plan runs where laps are forgotten.
func (f *forecast) checkLedgerLasts() []dlqtype.Check {
	if !f.Plan.Standing || f.Plan.Ledger != "" || len(f.destinations) == 0 {
		return nil
	}
	if _, err := os.Stat(f.Workspace.StatePath(workspace.LedgerFile)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return []dlqtype.Check{{Name: "ledger", Status: dlqtype.CheckWarning,
		Summary: "the state folder has no ledger yet. If the folder is new at each run, no lap is counted and retries never end: add ledger: dynamodb://TABLE"}}
}
