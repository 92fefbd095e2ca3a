package cli

import (
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget SOURCE",
		Short: "Remove a source's saved scans from this machine",
		Long: `Remove the scans and try results that this machine has saved of a queue, an archive
or a file, with their messages and log lines. It makes no AWS call. Archives, the ledger
and the history of runs stay, and so does what an unfinished run needs.`,
		Example:           "  undlq forget orders-dlq",
		Args:              needs("the source"),
		ValidArgsFunction: a.completeSources,
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, err := a.localEngine(cmd.Context())
			if err != nil {
				return err
			}
			forgotten, err := engine.Forget(args[0])
			if err != nil {
				return suggestPath(err, args[0])
			}
			return a.emit(forgotten, func() {
				for _, sentence := range present.Forgotten(forgotten) {
					a.out.hang("", safe.Line(sentence))
				}
			})
		},
	}
}

// showKept says what a scan has left on the disk, and how to remove that.
func (a *app) showKept(out *stream, source string, snapshot *dlq.Snapshot) {
	kept := snapshot.Kept
	if kept.Folder == "" || snapshot.Selected == 0 {
		return
	}
	text := present.Kept(kept)
	switch forget := quoted("undlq " + safe.Command("forget", source)); {
	case kept.Text:
		text += " " + forget + " removes them; --no-save keeps only IDs."
	case kept.EarlierText:
		text += " " + forget + " removes them."
	}
	out.linef("")
	out.hang("Saved: ", safe.Line(text))
}
