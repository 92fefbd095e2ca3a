package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore ARCHIVE",
		Short: "Put archived messages back, byte for byte",
		Long: `Put archived messages back in the dead-letter queue that they came from, or in
the queue named. Those already sent, restored or never deleted are skipped
unless --force is given. The archive stays as it is.`,
		Example: `  undlq restore s3://dlq-archive/INC-1
  undlq restore ./backup --where '.orderId == "ord-2017"' --to orders-staging`,
		Args: needs("the archive"),
	}
	act := a.newAction(cmd)
	act.addSendFlags()
	to := cmd.Flags().String("to", "", "put them in this `QUEUE` instead")
	completeFlag(cmd, "to", a.completeQueueNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source := args[0]
		if !dlq.IsStored(source) { // Only here can a bare name not be a queue.
			if _, err := os.Stat(source); err != nil {
				return usagef("%q is not an archive: give its folder, or s3://BUCKET/PREFIX; `undlq runs --json` lists those written", source)
			}
			source = "./" + source
		}
		return act.runRule(cmd.Context(), source, dlq.Rule{Action: dlq.Restore, To: *to})
	}
	return cmd
}
