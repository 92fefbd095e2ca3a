package cli

import (
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

func (a *app) republishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "republish SOURCE",
		Short: "Publish messages to an SNS topic again, with a dedupe key",
		Long: `Publish each message, unwrapped, to its envelope's topic or the one named.
Every matching subscriber gets it, also those that had it before; to reach only
the one that failed, use redrive. The originals are archived first.`,
		Example: `  undlq republish order-events-dlq --dry-run
  undlq republish order-events-dlq --to order-events --dedupe-attribute event-key`,
		Args:              needs("the source"),
		ValidArgsFunction: a.completeSources,
	}
	act := a.newAction(cmd)
	act.addSendFlags()
	to := cmd.Flags().String("to", "", "publish to this `TOPIC`, a name or an ARN (default: each envelope's)")
	suggest(cmd, "to")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return act.runRule(cmd.Context(), args[0], dlq.Rule{Action: dlq.Republish, To: *to})
	}
	return cmd
}
