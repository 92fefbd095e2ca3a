package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

type planOutput struct {
	Source   string     `json:"source"`
	Snapshot string     `json:"snapshot"`
	Rules    []dlq.Rule `json:"rules"`
	YAML     string     `json:"yaml"`
	File     string     `json:"file,omitempty"`
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan QUEUE",
		Short: "Write a plan with a rule for each cause, to edit and apply",
		Long: `Scan a queue and write commented YAML, with a rule and a suggested action for each
cause. Edit it, or have a teammate review it, then run it with "undlq apply".
The flags of a send are written into the plan.`,
		Example: `  undlq plan orders-dlq --archive-to s3://dlq-archive/INC-1 --output orders.yaml
  undlq plan orders-dlq --standing --archive-to s3://dlq-archive/swept --ledger dynamodb://undlq`,
		Args:              needs("the queue"),
		ValidArgsFunction: a.completeSources,
	}
	scan := a.newScan(cmd)
	scan.addGroup(setting.Acting)
	scan.addSendFlags()
	path := cmd.Flags().StringP("output", "o", "", "write the plan to this new `FILE`, not to standard output")
	standing := cmd.Flags().Bool("standing", false, "write a plan to apply on a schedule, with rules by hint and laps")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" {
			return usagef("a plan cannot read standard input again: save the messages to a file first")
		}
		if *path == "-" {
			*path = ""
		}
		if _, err := os.Lstat(*path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s exists, and may hold your edits: remove it, or choose another name", *path)
		}
		if *standing {
			return scan.writeStandingPlan(cmd.Context(), args[0], *path)
		}
		snapshot, err := scan.peek(cmd.Context(), args[0], dlq.Selection{})
		if err != nil {
			return err
		}
		defer func() { _ = snapshot.Close() }() // It is saved already.
		if err := scanStatus(snapshot); err != nil {
			return err
		}
		plan := dlq.SuggestPlan(snapshot)
		scan.apply(&plan)
		plan.Logs, plan.Join = slices.DeleteFunc(*scan.logs, func(name string) bool { return name == "-" }), *scan.join
		if err := scan.refuseUnused(plan); err != nil {
			return err
		}
		causeView{a.err, snapshot}.coverage()
		a.showKept(a.err, args[0], snapshot)
		return a.writePlan(*path, plan, dlq.FormatPlan(plan, snapshot))
	}
	return cmd
}

func (a *app) writePlan(path string, plan dlq.Plan, text []byte) error {
	if path != "" {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return fmt.Errorf("cannot write the plan: %w", err)
		}
	}
	return a.emit(planOutput{plan.Source, plan.Snapshot, plan.Rules, string(text), path}, func() {
		if path == "" {
			fmt.Fprintf(a.out, "%s", text)
			return
		}
		a.out.linef("Wrote %s, with %s.", safe.Line(path), phrase.Count(len(plan.Rules), "rule"))
		advise(a.out, []string{"Edit it, then: " + quoted(a.command("apply", path))})
	})
}
