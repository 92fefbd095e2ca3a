package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [RUN...]",
		Short: "Write up runs or an incident, in Markdown or JSON",
		Long: `Write up the runs named, or all of an --incident, or else the last run: who did
what and when, the causes, counts that add up, and a bug draft for each poison
cause. With a shared ledger it covers every machine's runs.`,
		Example:           "  undlq report --incident INC-1 > INC-1.md\n  undlq report --short",
		ValidArgsFunction: a.completeRuns,
	}
	showValues := cmd.Flags().Bool("show-values", false, "show the values in sample payloads and, while their scan is saved, in errors")
	short := cmd.Flags().Bool("short", false, "print a few lines for a chat channel")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		engine, err := a.localEngine(cmd.Context())
		if err != nil {
			return err
		}
		report, err := engine.Report(cmd.Context(), dlq.ReportOptions{Runs: args, Incident: a.flags.incident, ShowValues: *showValues})
		if err != nil {
			return err
		}
		if *short {
			return a.emit(map[string]string{"text": report.Short()}, func() { fmt.Fprint(a.out, report.Short()) })
		}
		return a.emit(report, func() { fmt.Fprint(a.out, report.Markdown()) })
	}
	return a.addLedgerFlag(cmd)
}
