package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

// sendCommand completes redrive, republish and restore, which each run a plan of one rule.
func (a *app) sendCommand(cmd *cobra.Command, action dlq.Action, toUsage string, completeTo cobra.CompletionFunc, parseSource func(string) (string, error)) *cobra.Command {
	act := a.newAction(cmd)
	act.addSendFlags()
	to := cmd.Flags().String("to", "", toUsage)
	completeFlag(cmd, "to", completeTo)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := parseSource(args[0])
		if err != nil {
			return err
		}
		return act.runRule(cmd.Context(), source, dlq.Rule{Action: action, To: *to})
	}
	return cmd
}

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
	return a.sendCommand(cmd, dlq.Redrive, "send to this `DEST` instead: a queue, a function ARN or a bus ARN", a.completeQueueNames, verbatim)
}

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
	return a.sendCommand(cmd, dlq.Republish, "publish to this `TOPIC`, a name or an ARN (default: each envelope's)", cobra.NoFileCompletions, verbatim)
}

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
	return a.sendCommand(cmd, dlq.Restore, "put them in this `QUEUE` instead", a.completeQueueNames, archiveSource)
}

// archiveSource takes a bare name for a folder, as it cannot be a queue here.
func archiveSource(source string) (string, error) {
	if dlq.IsStored(source) {
		return source, nil
	}
	if _, err := os.Stat(source); err != nil {
		return "", usagef("%q is not an archive: give its folder, or s3://BUCKET/PREFIX; `undlq runs --json` lists those written", source)
	}
	return "./" + source, nil
}
