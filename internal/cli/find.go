package cli

import (
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

func (a *app) findCommand() *cobra.Command {
	return a.addLedgerFlag(&cobra.Command{
		Use:   "find TEXT",
		Short: "Say what became of a message or an order ID",
		Long: `Say what became of the messages that have this ID or hold this text. It searches
the history, this machine's saved scans, and the archives that the history names.`,
		Example:           "  undlq find ord-2017",
		Args:              needs("the text to find"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, err := a.localEngine(cmd.Context())
			if err != nil {
				return err
			}
			found, err := engine.Find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.emit(found, func() { showFound(a.out, found) })
		},
	})
}

func showFound(s *stream, found *dlq.Found) {
	for _, trail := range found.Messages {
		s.linef("%s  %s", s.bold(safe.Line(trail.ID)), s.dim(shortName(trail.Source)))
		s.fields("  ", present.Trail(trail)...)
		s.linef("")
	}
	for _, line := range present.Found(found) {
		s.hang("", s.say(line))
	}
}
