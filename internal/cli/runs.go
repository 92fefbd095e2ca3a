package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

func (a *app) runsCommand() *cobra.Command {
	return a.addLedgerFlag(&cobra.Command{
		Use:   "runs",
		Short: "List runs, newest first",
		Long: `List runs, newest first: this machine's, and with a shared ledger every machine's.
With --incident, only that incident's.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			runs, err := a.listRuns(cmd.Context())
			if err != nil {
				return err
			}
			if a.flags.incident != "" {
				runs = slices.DeleteFunc(runs, func(run dlq.RunSummary) bool { return run.Incident != a.flags.incident })
			}
			return a.emit(map[string][]dlq.RunSummary{"runs": runs}, func() { a.showRuns(runs) })
		},
	})
}

func (a *app) listRuns(ctx context.Context) ([]dlq.RunSummary, error) {
	engine, err := a.localEngine(ctx)
	if err != nil {
		return nil, err
	}
	return engine.Runs(ctx)
}

func (a *app) showRuns(runs []dlq.RunSummary) {
	if len(runs) == 0 {
		a.out.linef("No runs.")
		return
	}
	var rows [][]string
	for _, run := range runs {
		outcomes := a.out.say(present.RunOutcomes(run))
		if run.Incident != "" {
			outcomes += a.out.dim(" [" + safe.Line(run.Incident) + "]")
		}
		if run.Elsewhere {
			outcomes += a.out.dim(" on " + safe.Line(run.Host))
		}
		rows = append(rows, []string{safe.Line(run.ID), shortName(run.Source), a.out.say(present.RunStatus(run.Status)), outcomes})
	}
	a.out.table([]string{"RUN", "SOURCE", "STATUS", "OUTCOMES"}, rows)
	for _, run := range runs {
		if held := present.Held(run); held != "" {
			a.out.hang("", safe.Line(run.ID+" is held by "+held+"."))
		}
	}
	if runs[0].Resumable() {
		words := []string{"resume", runs[0].ID}
		if a.ledger != "" {
			words = append(words, "--ledger", a.ledger)
		}
		advise(a.out, []string{"To resume the last: " + quoted(a.command(words...))})
	}
}
