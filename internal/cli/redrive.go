package cli

import (
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

func (a *app) redriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive SOURCE",
		Short: "Send messages back to where they failed",
		Long: `Send each message back to the queue, subscriber, function or target where it
failed, and delete it once that is acknowledged. SOURCE is a queue, an archive
or a file. If a run is killed, run it again: nothing is sent twice.`,
		Example: `  undlq redrive orders-dlq --cause 3fa9c1 --rate 20
  undlq redrive orders-dlq --where '.schemaVersion == 2' --fix '.amount = .total.value' --dry-run
  undlq redrive s3://dlq-archive/INC-1 --to orders --canary 10 --yes`,
		Args:              needs("the source"),
		ValidArgsFunction: a.completeSources,
	}
	act := a.newAction(cmd)
	act.addSendFlags()
	to := cmd.Flags().String("to", "", "send to this `DEST` instead: a queue, a function ARN or a bus ARN")
	completeFlag(cmd, "to", a.completeQueueNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return act.runRule(cmd.Context(), args[0], dlq.Rule{Action: dlq.Redrive, To: *to})
	}
	return cmd
}
