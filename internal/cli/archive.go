package cli

import (
	"path"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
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
	act.add("sse", "sse_kms_key_id")
	to := cmd.Flags().String("to", "", "the `PLACE`: a folder or s3://BUCKET/PREFIX (default: the config file's)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := a.config()
		if err != nil {
			return err
		}
		if *to == "" && !namesArchive(config, args[0]) {
			return usagef("say where to archive: --to s3://BUCKET/PREFIX or --to FOLDER")
		}
		return act.runRule(cmd.Context(), args[0], dlq.Rule{Action: dlq.Archive, To: *to})
	}
	return cmd
}

// namesArchive goes by the queue's name, as the file may know it by ARN and the command by URL.
func namesArchive(config dlq.Config, queue string) bool {
	for key, own := range config.Queues {
		if own.ArchiveTo != "" && awsx.Name(key) == path.Base(awsx.Name(queue)) {
			return true
		}
	}
	return config.Defaults.ArchiveTo != ""
}
