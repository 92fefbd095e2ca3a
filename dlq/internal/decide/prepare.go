package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/movetask"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// Prepare checks a plan and works out what it would do.
func Prepare(ctx context.Context, ws *workspace.Workspace, plan dlqtype.Plan, options dlqtype.PrepareOptions) (*dlqtype.Proposal, error) {
	if err := plans.CheckStanding(&plan); err != nil {
		return nil, err
	}
	j, err := newJob(ctx, ws, plan, nil, dlqtype.Selection{}, options.DryRun)
	if err != nil {
		return nil, err
	}
	j.nameIDs()
	return j.propose(ctx, options)
}

// propose closes the job if it fails.
func (j *Job) propose(ctx context.Context, options dlqtype.PrepareOptions) (*dlqtype.Proposal, error) {
	j.settleNoSave()
	proposal := &dlqtype.Proposal{}
	*private.Of(proposal) = j
	err := j.Workspace.ReadLedger(ctx, j.Plan.Ledger, func(ledger *idempotency.Ledger) error {
		f := newForecast(j, ledger)
		var err error
		if proposal.Checks, err = f.checkQueue(ctx); err != nil {
			return err
		}
		// Reading would hide messages from a move task that is under way.
		if proposal.Refusal() == nil {
			if err := f.recallDone(ctx); err != nil {
				return err
			}
			if err := f.survey(ctx, options); err != nil {
				return err
			}
		}
		f.describe(ctx, proposal)
		canary, err := f.checkCanary(ctx, proposal.Watch)
		proposal.Checks = slices.Concat(proposal.Checks, j.checkLastCanary(), canary, j.checkArchives(ctx, f.archivesOriginals))
		return cmp.Or(err, ctx.Err())
	})
	if err != nil {
		_ = j.Close() // The first error is the one to report.
		return nil, err
	}
	if j.Snapshot != nil && !j.scansItself() {
		j.Plan.Snapshot = j.Snapshot.ID
	}
	proposal.Plan = j.Plan
	return proposal, nil
}

func (f *forecast) checkQueue(ctx context.Context) ([]dlqtype.Check, error) {
	if f.Queue == nil {
		return nil, nil
	}
	noMove := f.checkNoMove(ctx)
	holders, err := f.checkHolders(ctx)
	return append([]dlqtype.Check{noMove}, holders...), err
}

// MoveTaskRunning returns an error if a move task is draining the source queue.
func (j *Job) MoveTaskRunning(ctx context.Context) error {
	if check := j.checkNoMove(ctx); check.Status == dlqtype.CheckFailed {
		return errors.New(check.Summary)
	}
	return nil
}

func (j *Job) checkNoMove(ctx context.Context) dlqtype.Check {
	check := dlqtype.Check{Name: "move-task", Status: dlqtype.CheckOK, Summary: "no move task is running"}
	if running, err := movetask.IsActive(ctx, j.Workspace, j.Queue); err != nil {
		check.Status, check.Summary = dlqtype.CheckUnchecked, fmt.Sprintf("move tasks not checked (%s)", awsx.Unchecked(err))
		if ctx.Err() == nil {
			j.Warn(check.Summary)
		}
	} else if running {
		check.Status = dlqtype.CheckFailed
		check.Summary = fmt.Sprintf("a move task is running on %[1]s, and it bypasses the ledger; wait for it, or stop it with `undlq move cancel %[1]s`", j.Queue.Name)
	}
	return check
}

func (j *Job) checkArchives(ctx context.Context, archivesOriginals bool) []dlqtype.Check {
	var places []*archive.Archive
	list := func(place *archive.Archive) {
		if place != nil && !slices.ContainsFunc(places, func(other *archive.Archive) bool { return other.Place() == place.Place() }) {
			places = append(places, place)
		}
	}
	for _, r := range j.Rules {
		list(r.archive)
	}
	if archivesOriginals {
		list(j.originalsArchive)
	}
	var checks []dlqtype.Check
	for _, place := range places {
		check := dlqtype.Check{Name: "archive", Status: dlqtype.CheckOK, Summary: place.Place() + " is writable"}
		if err := j.MayArchiveTo(ctx, place); err != nil {
			check.Status, check.Summary = dlqtype.CheckFailed, err.Error()
		} else if j.DryRun {
			check.Status, check.Summary = dlqtype.CheckUnchecked, place.Place()+" not checked: a dry run writes nothing"
		} else if err := place.Probe(ctx); err != nil {
			check.Status, check.Summary = dlqtype.CheckFailed, err.Error()
		}
		checks = append(append(checks, check), j.checkLasts(place.Place())...)
	}
	return checks
}
