package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/textfile"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Run a plan file",
		Long: `Run a plan that "undlq plan" wrote and a person has edited. Flags win over the
file's settings. A selection narrows every rule, and the file's own "only" still
holds. FILE may be - for standard input.`,
		Example: `  undlq apply orders.yaml --dry-run
  undlq apply orders.yaml --rate 20 --incident INC-1`,
		Args:              needs("the plan file"),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	act := a.newAction(cmd)
	act.addSendFlags()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		plan, err := a.readPlan(args[0])
		if err != nil {
			return err
		}
		selection, err := act.begin(plan.Source)
		if err != nil {
			return err
		}
		if plan.Only, err = dlq.Narrow(plan.Only, selection); err != nil {
			return err
		}
		return act.runPlan(cmd.Context(), plan)
	}
	return cmd
}

func (a *app) readPlan(path string) (dlq.Plan, error) {
	file, err := a.open(path)
	if err != nil {
		return dlq.Plan{}, fmt.Errorf("%w; `undlq plan QUEUE --output FILE` writes a plan", err)
	}
	defer func() { _ = file.Close() }()
	data, err := textfile.ReadAll(file)
	if path == "-" {
		path = "standard input"
	}
	if err != nil {
		return dlq.Plan{}, fmt.Errorf("%s: %w", path, err)
	}
	return dlq.ParsePlan(path, data)
}
