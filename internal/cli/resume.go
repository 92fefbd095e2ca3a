package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/setting"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Resume a run after Ctrl-C, a crash or an expired login",
		Long: `Resume a run: this machine's last, unless another is named. It covers what the
run first covered, and its counts are those of the whole run. Flags win over the
run's pace and choices, and a selection narrows this attempt alone. With a shared
ledger, any machine can finish the run of one that has died.`,
		Example: `  undlq resume
  undlq resume --rate 10 --in-doubt archive`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeRuns,
	}
	act := a.newAction(cmd)
	act.addSendFlags()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, id := cmd.Context(), optional(args)
		a.ledger = act.plan().Ledger
		run := a.findRun(ctx, id)
		edit, edits := editFlag(cmd)
		// A shared ledger may have withheld the run's own edits.
		if edits && run.Host == "" {
			return usagef("a resumed run keeps its rules; start a new run to use another --%s", edit)
		}
		selection, err := act.selectionOn(run.Source)
		if err != nil {
			return err
		}
		engine, err := a.engine(ctx, run.Source)
		if err != nil {
			return err
		}
		if run.Elsewhere {
			// The engine for the queue's region might look for the last run in another table.
			id = run.ID
		}
		proposal, err := engine.PrepareResume(ctx, id, func(plan *dlq.Plan) {
			act.apply(plan)
			plan.Only = selection
		}, act.prepareOptions())
		if err != nil {
			return err
		}
		if edits && !act.repeatsEdits(proposal.Plan) {
			return errors.Join(usagef("a resumed run keeps its rules, and these edits differ from those of run %s; give all of its --fix, --set-attr and --drop-attr, or start a new run", run.ID), proposal.Close())
		}
		return act.confirmAndRun(ctx, engine, proposal)
	}
	return cmd
}

// findRun lets the region follow from the run's queue. PrepareResume reports what is wrong with a run.
func (a *app) findRun(ctx context.Context, id string) dlq.RunSummary {
	runs, _ := a.listRuns(ctx)
	runs = slices.DeleteFunc(runs, func(run dlq.RunSummary) bool { return !strings.HasPrefix(run.ID, id) })
	if len(runs) == 0 || id != "" && len(runs) > 1 {
		return dlq.RunSummary{}
	}
	return runs[max(0, slices.IndexFunc(runs, func(run dlq.RunSummary) bool { return !run.Elsewhere }))]
}

// repeatsEdits reports whether the flags give some rule of a plan just the edits that it has.
func (act *action) repeatsEdits(plan dlq.Plan) bool {
	flagged := dlq.Plan{Rules: []dlq.Rule{{Action: dlq.Redrive}}}
	act.apply(&flagged)
	given := setting.EditFlags(setting.EditsOf(flagged.Rules[0]))
	return slices.ContainsFunc(plan.Rules, func(rule dlq.Rule) bool { return slices.Equal(setting.EditFlags(setting.EditsOf(rule)), given) })
}

func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
