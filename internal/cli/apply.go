package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Run a plan file",
		Long: `Run a plan that "undlq plan" wrote and a person has edited. Flags win over the
file's settings, and a selection narrows every rule. FILE may be - for standard
input.`,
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
		if selects(cmd) {
			if plan.Rules, err = narrowRules(plan.Rules, selection); err != nil {
				return err
			}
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
	data, err := io.ReadAll(file)
	if err != nil {
		return dlq.Plan{}, err
	}
	return dlq.ParsePlan(path, data)
}

// narrowRules makes each rule select only what the flags select too.
func narrowRules(rules []dlq.Rule, only dlq.Selection) ([]dlq.Rule, error) {
	var narrowed []dlq.Rule
	acting := 0
	for _, rule := range rules {
		selection, possible := narrow(rule.Select, only)
		if !possible {
			continue
		}
		if rule.Action != dlq.Leave {
			acting++
			if only.Limit > 0 && (selection.Limit == 0 || only.Limit < selection.Limit) {
				selection.Limit = only.Limit
			}
		}
		rule.Select = selection
		narrowed = append(narrowed, rule)
	}
	switch {
	case len(narrowed) == 0:
		return nil, usagef("the selection and the plan's rules have no message in common")
	case acting > 1 && only.Limit > 0:
		return nil, usagef("--limit cannot be shared among several rules: add --cause, or give the rules limits in the file")
	}
	return narrowed, nil
}

func narrow(own, only dlq.Selection) (dlq.Selection, bool) {
	var causesMeet, idsMeet bool
	own.Causes, causesMeet = common(own.Causes, only.Causes)
	own.IDs, idsMeet = common(own.IDs, only.IDs)
	own.Since = pickTime(own.Since, only.Since, time.Time.After)
	own.Until = pickTime(own.Until, only.Until, time.Time.Before)
	if len(own.Where) == 0 {
		own.Where = only.Where
	} else if len(only.Where) > 0 {
		own.Where = []string{anyOf(own.Where) + " and " + anyOf(only.Where)}
	}
	return own, causesMeet && idsMeet && (own.Until.IsZero() || !own.Since.After(own.Until))
}

// anyOf ends each expression with a line break, as it may end in a comment.
func anyOf(expressions []string) string {
	return "any((" + strings.Join(expressions, "\n), (") + "\n); .)"
}
