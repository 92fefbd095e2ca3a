package decide

import (
	"context"
	"fmt"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/movetask"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// Prepare checks a plan and works out what it would do.
func Prepare(ctx context.Context, ws *workspace.Workspace, plan dlqtype.Plan, options dlqtype.PrepareOptions) (*dlqtype.Proposal, error) {
	j, err := newJob(ctx, ws, plan, nil, dlqtype.Selection{}, options.DryRun)
	if err != nil {
		return nil, err
	}
	return j.propose(ctx, func(f *forecast) error { return f.survey(ctx, options) })
}

// propose closes the job if it fails.
func (j *Job) propose(ctx context.Context, predict func(*forecast) error) (*dlqtype.Proposal, error) {
	proposal := &dlqtype.Proposal{}
	*private.Of(proposal) = j
	err := j.Workspace.ReadLedger(ctx, j.Plan.Ledger, func(ledger *idempotency.Ledger) error {
		f := newForecast(j, ledger)
		var err error
		if proposal.Checks, err = j.checkQueue(ctx, ledger); err != nil {
			return err
		}
		// Reading would hide messages from a move task that is under way.
		if proposal.Refusal() == nil {
			if err := predict(f); err != nil {
				return err
			}
		}
		f.describe(ctx, proposal)
		proposal.Checks = append(proposal.Checks, j.checkArchives(ctx, f.usesAside)...)
		return ctx.Err()
	})
	if err != nil {
		_ = j.Close() // The first error is the one to report.
		return nil, err
	}
	if j.Snapshot != nil {
		j.Plan.Snapshot = j.Snapshot.ID
	}
	proposal.Plan = j.Plan
	return proposal, nil
}

func (j *Job) checkQueue(ctx context.Context, ledger *idempotency.Ledger) ([]dlqtype.Check, error) {
	if j.Queue == nil {
		return nil, nil
	}
	checks := []dlqtype.Check{j.CheckNoMove(ctx)}
	runs, err := ledger.LiveRuns(ctx, j.Queue.ARN)
	if len(runs) > 0 {
		checks = append(checks, dlqtype.Check{Name: "other-runs", Status: dlqtype.CheckWarning,
			Summary: fmt.Sprintf("run %s is working on this queue, or was killed just now; what it holds is left to it", runs[0])})
	}
	return checks, err
}

func (j *Job) CheckNoMove(ctx context.Context) dlqtype.Check {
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

func (j *Job) checkArchives(ctx context.Context, usesAside bool) []dlqtype.Check {
	var places []*archive.Archive
	listed := map[*archive.Archive]bool{nil: true}
	for _, r := range j.Rules {
		if !listed[r.archive] {
			places, listed[r.archive] = append(places, r.archive), true
		}
	}
	if usesAside && !listed[j.aside] {
		places = append(places, j.aside)
	}
	var checks []dlqtype.Check
	for _, place := range places {
		check := dlqtype.Check{Name: "archive", Status: dlqtype.CheckOK, Summary: place.Place() + " is writable"}
		if j.DryRun {
			check.Status, check.Summary = dlqtype.CheckUnchecked, place.Place()+" not checked: a dry run writes nothing"
		} else if err := place.Probe(ctx); err != nil {
			check.Status, check.Summary = dlqtype.CheckFailed, err.Error()
		}
		checks = append(append(checks, check), j.checkLasts(place.Place())...)
	}
	return checks
}

// WatchFor is the default watch: what the slowest bounce takes, and a margin.
func WatchFor(bounce time.Duration) time.Duration {
	if bounce == 0 {
		return 0
	}
	return bounce + min(15*time.Second, max(2*time.Second, bounce/5)).Round(time.Second)
}
