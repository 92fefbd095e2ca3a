package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/setting"
)

// selectionFlags are the flags that pick messages.
type selectionFlags struct {
	dlq.Selection
	idFiles      []string
	since, until []moment
}

var selectionFlagNames = []string{"cause", "hint", "error", "min-laps", "where", "id", "ids-from", "since", "until", "limit"}

func (a *app) addSelectionFlags(cmd *cobra.Command) *selectionFlags {
	s := &selectionFlags{}
	define(cmd, "cause", "only messages of the cause with this `ID`, from the last peek", commaList,
		func(ids []string) { s.Causes = append(s.Causes, ids...) })
	define(cmd, "hint", "only messages whose cause has this `HINT`: transient, poison or unknown", parseHints,
		func(hints []dlq.Hint) { s.Hints = append(s.Hints, hints...) })
	define(cmd, "error", "only messages whose error has a match of this `REGEX`", verbatim,
		func(pattern string) { s.Errors = append(s.Errors, pattern) })
	define(cmd, "min-laps", "only messages that were sent and came back at least `N` times", setting.AtLeast(1), func(n int) { s.MinLaps = n })
	define(cmd, "where", "only messages for which this `JQ` is true (. is the payload; also $attr, $msg)", verbatim,
		func(expression string) { s.Where = append(s.Where, expression) })
	define(cmd, "id", "only the message with this `ID`", commaList,
		func(ids []string) { s.IDs = append(s.IDs, ids...) })
	define(cmd, "ids-from", "only the messages whose IDs are in this `FILE` (- for standard input)", verbatim,
		func(path string) { s.idFiles = append(s.idFiles, path) })
	define(cmd, "since", "only messages sent at or after this `TIME` (RFC 3339, or ago: 90m, 2d)", parseMoment,
		func(m moment) { s.since = append(s.since, m) })
	define(cmd, "until", "only messages sent at or before this `TIME`", parseMoment,
		func(m moment) { s.until = append(s.until, m) })
	define(cmd, "limit", "at most `N` of the messages that match", setting.AtLeast(1), func(n int) { s.Limit = n })
	completeFlag(cmd, "cause", a.completeCauses)
	for _, name := range []string{"error", "min-laps", "where", "id", "since", "until", "limit"} {
		suggest(cmd, name)
	}
	suggest(cmd, "hint", string(dlq.HintTransient), string(dlq.HintPoison), string(dlq.HintUnknown))
	inSection(cmd, "Selection", selectionFlagNames...)
	return s
}

func parseHints(text string) (hints []dlq.Hint, _ error) {
	words, err := commaList(text)
	for _, word := range words {
		hints = append(hints, dlq.Hint(strings.ToLower(word)))
	}
	return hints, err
}

// pickTime returns the time that wins, of those that are set.
func pickTime(a, b time.Time, wins func(time.Time, time.Time) bool) time.Time {
	if a.IsZero() || (!b.IsZero() && wins(b, a)) {
		return b
	}
	return a
}

func selects(cmd *cobra.Command) bool {
	return slices.ContainsFunc(selectionFlagNames, cmd.Flags().Changed)
}

// resolve reads the ID files. The times are left to setTimes, which may call AWS.
func (s *selectionFlags) resolve(a *app) (dlq.Selection, error) {
	selection := s.Selection
	// Narrow checks hints and patterns, which needs no call to AWS.
	if _, err := dlq.Narrow(dlq.Selection{Hints: s.Hints, Errors: s.Errors}, dlq.Selection{}); err != nil {
		return selection, err
	}
	var listed []string
	for _, path := range s.idFiles {
		ids, err := a.readIDs(path)
		if err != nil {
			return selection, fmt.Errorf("--ids-from %s: %w", path, err)
		}
		listed = append(listed, ids...)
	}
	both, err := dlq.Narrow(dlq.Selection{IDs: selection.IDs}, dlq.Selection{IDs: listed})
	if err != nil {
		return selection, usagef("--id and --ids-from have no ID in common, and a message must be in both")
	}
	selection.IDs = both.IDs
	return selection, nil
}

func (a *app) readIDs(path string) ([]string, error) {
	file, err := a.open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return dlq.ReadIDs(file)
}
