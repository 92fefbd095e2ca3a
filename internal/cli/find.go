package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

func (a *app) findCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "find TEXT",
		Short: "Say what became of a message or an order ID",
		Long: `Say what became of the messages that have this ID or hold this text. It searches
the local history, the saved scans, and the archives that the history names.`,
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
	}
}

func showFound(s *stream, found *dlq.Found) {
	for _, trail := range found.Messages {
		s.linef("%s  %s", s.bold(safe.Line(trail.ID)), s.dim(shortName(trail.Source)))
		s.hang("  ", safe.Line(trail.Summary))
		if trail.Cause != "" {
			s.hang("  cause  ", safe.Line(trail.Cause))
		}
		if trail.Excerpt != "" {
			s.hang("  match  ", safe.Line(trail.Match+": "+trail.Excerpt))
		}
		for _, event := range trail.Events {
			s.hang("  "+s.dim(stamp(event.At))+"  ", safe.Line(event.Text))
		}
		s.linef("")
	}
	matches := phrase.Count(len(found.Messages), "message")
	if found.More {
		matches = "more than " + matches
	}
	s.hang("", fmt.Sprintf("Found %s in %s, %s and %s.", matches,
		phrase.Count(found.Runs, "run"), phrase.Count(found.Snapshots, "scan"), phrase.Count(found.Archives, "archive")))
	for _, gap := range found.Unchecked {
		s.hang(s.yellow("Not checked: "), safe.Line(gap))
	}
}
