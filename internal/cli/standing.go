package cli

import (
	"context"
	"slices"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
)

// writeStandingPlan asks AWS only for the queue's ARN: each run of the plan makes its own scan.
func (s scan) writeStandingPlan(ctx context.Context, queue, path string) error {
	plan := dlq.SuggestStandingPlan(queue)
	s.apply(&plan)
	plan.Logs, plan.Join = *s.logs, *s.join
	switch {
	case dlq.IsStored(queue):
		return usagef("--standing takes a queue, not an archive or a file")
	case plan.Keep || plan.InDoubt == dlq.ChooseResend:
		return usagef("a standing plan takes neither --keep nor --in-doubt resend, as it runs again and again with nobody watching")
	case s.given("group-by"):
		return usagef("--standing makes no scan now, so --group-by has no effect")
	case slices.Contains(plan.Logs, "-"):
		return usagef("a standing plan cannot read its logs from standard input; name a log group or a file")
	}
	if err := s.refuseUnused(plan); err != nil {
		return err
	}
	config, err := s.awsConfig(ctx, queue)
	if err != nil {
		return err
	}
	found, err := awsx.New(config).Queue(ctx, queue)
	if err != nil {
		return err
	}
	plan.Source = found.ARN
	return s.writePlan(path, plan, dlq.FormatPlan(plan, nil))
}

// idle reports whether a standing plan has nothing to do. Such a tick starts no run, as most ticks are like that.
func idle(p *dlq.Proposal) bool {
	return p.Plan.Standing && p.Exact && p.Selected == 0 && p.Refusal() == nil
}

func (act *action) showIdle(p *dlq.Proposal) error {
	result := p.Prediction
	result.DryRun = false
	return act.emit(&result, func() {
		act.out.linef("Nothing to do: the plan sends or archives no message that is in %s now.", awsx.Name(p.Plan.Source))
		advise(act.out, result.Advice)
	})
}
