package cli

import (
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

func (a *app) archiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "archive QUEUE --to PLACE",
		Short: "Archive messages to S3 or a folder, verify them, then delete them",
		Long: `Write messages to an archive, read them back, and only then delete them.
An archive is gzipped JSON Lines that zcat, jq, Athena and DuckDB read. Peek,
redrive and restore take one as their source.`,
		Example: `  undlq archive orders-dlq --cause 3fa9c1 --to s3://dlq-archive/INC-1
  undlq archive orders-dlq --keep --to ./backup --yes`,
		Args:              needs("the queue"),
		ValidArgsFunction: a.completeQueues,
	}
	act := a.newAction(cmd)
	to := cmd.Flags().String("to", "", "the `PLACE`: a folder or s3://BUCKET/PREFIX (default: the config file's)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := a.config()
		if err != nil {
			return err
		}
		if *to == "" && config.For(args[0]).ArchiveTo == "" {
			return usagef("say where to archive: --to s3://BUCKET/PREFIX or --to FOLDER")
		}
		return act.runRule(cmd.Context(), args[0], dlq.Rule{Action: dlq.Archive, To: *to})
	}
	return cmd
}
