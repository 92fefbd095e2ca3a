package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Go on with a run after Ctrl-C, a crash or an expired login",
		Long: `Go on with a run: the last one, unless another is named. It covers what the run
first covered, and its counts are those of the whole run. Flags win over the
run's pace and choices, and a selection narrows this attempt alone.`,
		Example: `  undlq resume
  undlq resume --rate 10 --in-doubt archive`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeRuns,
	}
	act := a.newAction(cmd)
	act.addSendFlags()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if name, given := editFlag(cmd); given {
			return usagef("a resumed run keeps its rules; start a new run to use another --%s", name)
		}
		ctx, id := cmd.Context(), optional(args)
		source := a.sourceOfRun(ctx, id)
		selection, err := act.selectionOn(source)
		if err != nil {
			return err
		}
		engine, err := a.engine(ctx, source)
		if err != nil {
			return err
		}
		proposal, err := engine.PrepareResume(ctx, id, func(plan *dlq.Plan) {
			act.apply(plan)
			plan.Only = selection
		}, act.prepareOptions())
		if err != nil {
			return err
		}
		return act.confirmAndRun(ctx, engine, proposal)
	}
	return cmd
}

// sourceOfRun lets the region follow from the run's queue. PrepareResume reports what is wrong with a run.
func (a *app) sourceOfRun(ctx context.Context, id string) string {
	runs, _ := a.listRuns(ctx)
	for _, run := range runs {
		if id == "" || run.ID == id {
			return run.Source
		}
	}
	return ""
}

func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
