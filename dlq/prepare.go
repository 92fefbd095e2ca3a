package dlq

import (
	"context"
	"fmt"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// PrepareOptions say how closely Prepare looks.
type PrepareOptions struct {
	// Survey reads the messages even if the plan does not need that, to give
	// exact counts and destinations. Set it when a person confirms.
	Survey bool
	// DryRun surveys, writes nothing, and works in read-only mode. Its Proposal cannot be started.
	DryRun bool
	// Progress is called from any goroutine while messages are read.
	Progress func(read, about int)
}

// Prepare checks a plan and works out what it would do. Close the Proposal when done with it.
func (e *Engine) Prepare(ctx context.Context, plan Plan, options PrepareOptions) (*Proposal, error) {
	j, err := e.newJob(ctx, plan, nil, Selection{}, options.DryRun)
	if err != nil {
		return nil, err
	}
	return j.propose(ctx, func(f *forecast) error { return f.survey(ctx, options) })
}

// propose closes the job if it fails.
func (j *job) propose(ctx context.Context, predict func(*forecast) error) (*Proposal, error) {
	proposal := &Proposal{job: j}
	err := j.engine.readLedger(ctx, j.plan.Ledger, func(ledger *idempotency.Ledger) error {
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
		_ = j.close() // The first error is the one to report.
		return nil, err
	}
	if j.snapshot != nil {
		j.plan.Snapshot = j.snapshot.ID
	}
	proposal.Plan = j.plan
	return proposal, nil
}

func (j *job) checkQueue(ctx context.Context, ledger *idempotency.Ledger) ([]Check, error) {
	if j.queue == nil {
		return nil, nil
	}
	checks := []Check{j.checkNoMove(ctx)}
	runs, err := ledger.LiveRuns(ctx, j.queue.ARN)
	if len(runs) > 0 {
		checks = append(checks, Check{Name: "other-runs", Status: CheckWarning,
			Summary: fmt.Sprintf("run %s is working on this queue, or was killed just now; what it holds is left to it", runs[0])})
	}
	return checks, err
}

func (j *job) checkNoMove(ctx context.Context) Check {
	check := Check{Name: "move-task", Status: CheckOK, Summary: "no move task is running"}
	if running, err := j.engine.activeMove(ctx, j.queue); err != nil {
		check.Status, check.Summary = CheckUnchecked, fmt.Sprintf("move tasks not checked (%s)", awsx.Unchecked(err))
		if ctx.Err() == nil {
			j.warn(check.Summary)
		}
	} else if running {
		check.Status = CheckFailed
		check.Summary = fmt.Sprintf("a move task is running on %[1]s, and it bypasses the ledger; wait for it, or stop it with `undlq move cancel %[1]s`", j.queue.Name)
	}
	return check
}

func (j *job) checkArchives(ctx context.Context, usesAside bool) []Check {
	var places []*archive.Archive
	listed := map[*archive.Archive]bool{nil: true}
	for _, r := range j.rules {
		if !listed[r.archive] {
			places, listed[r.archive] = append(places, r.archive), true
		}
	}
	if usesAside && !listed[j.aside] {
		places = append(places, j.aside)
	}
	var checks []Check
	for _, place := range places {
		check := Check{Name: "archive", Status: CheckOK, Summary: place.Place() + " is writable"}
		if j.dryRun {
			check.Status, check.Summary = CheckUnchecked, place.Place()+" not checked: a dry run writes nothing"
		} else if err := place.Probe(ctx); err != nil {
			check.Status, check.Summary = CheckFailed, err.Error()
		}
		checks = append(append(checks, check), j.checkLasts(place.Place())...)
	}
	return checks
}

// watchFor is the default watch: what the slowest bounce takes, and a margin.
func watchFor(bounce time.Duration) time.Duration {
	if bounce == 0 {
		return 0
	}
	return bounce + min(15*time.Second, max(2*time.Second, bounce/5)).Round(time.Second)
}
