package dlq

import (
	"context"
	"io"

	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/planfile"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/stored"
)

// Fold splits causes, largest first, into those worth a row each and a tail to
// sum up in one more, using no more than rows rows in all. Zero means no limit.
// Past the first ten, a cause with under 1% of the messages goes to the tail.
// The tail has no causes, or at least two.
func Fold(causes []Cause, rows int) ([]Cause, Tail) { return scan.Fold(causes, rows) }

// Narrow returns the selection of the messages that both select, under the lower
// limit. It is a UsageError if the two rule each other out.
func Narrow(s, by Selection) (Selection, error) { return scan.Narrow(s, by) }

// PreviewFix shows what a Rule's Fix would do to a message. A fix that does
// not compile, or fails on this message, is reported in the preview's Error.
func PreviewFix(ctx context.Context, fix string, m *Message) FixPreview {
	return decide.PreviewFix(ctx, fix, m)
}

// PreviewEdits is PreviewFix for a fix and attribute edits together. Any of them may be empty.
func PreviewEdits(ctx context.Context, edits Edits, m *Message) FixPreview {
	return decide.PreviewEdits(ctx, edits, m)
}

// ReplaceWith returns a Fix whose result is exactly this payload, byte for
// byte, whatever the message held. It is for a message edited by hand.
func ReplaceWith(payload string) string { return decide.ReplaceWith(payload) }

// ParseRate reads a positive number, or "max".
func ParseRate(text string) (Rate, error) { return plans.ParseRate(text) }

// LoadConfig reads a config file. An empty path means UNDLQ_CONFIG, else
// undlq/config.yaml in XDG's config folder. A missing file is an empty Config.
func LoadConfig(path string) (Config, error) { return planfile.LoadConfig(path) }

// ParsePlan reads a plan file's bytes, in any encoding that editors save. The
// error lists each mistake with the name, its line and the likely fix.
func ParsePlan(name string, data []byte) (Plan, error) { return planfile.ParsePlan(name, data) }

// FormatPlan writes a plan as commented YAML, which ParsePlan reads back. The
// snapshot, which may be nil, supplies the comments. A PostTo that may hold a
// secret is left out, and a comment says so.
func FormatPlan(plan Plan, snapshot *Snapshot) []byte { return planfile.FormatPlan(plan, snapshot) }

// SuggestPlan makes a rule for each cause, bound to the snapshot and its source.
// Messages that keep coming back get a rule of their own, ahead of their cause's.
func SuggestPlan(snapshot *Snapshot) Plan { return planfile.SuggestPlan(snapshot) }

// SuggestStandingPlan returns the usual rules of a standing plan for a queue: archive what keeps coming
// back and what is poison, redrive transient failures, and leave the rest. It still needs an ArchiveTo.
func SuggestStandingPlan(queue string) Plan { return planfile.SuggestStandingPlan(queue) }

// SuggestAction is the action that SuggestPlan gives a cause in a queue, and why.
func SuggestAction(cause Cause) (action Action, why string) { return planfile.SuggestAction(cause) }

// ReadIDs reads message IDs for Selection.IDs from a list or a spreadsheet's
// column, each once. A list without any is an error, as no IDs would select everything.
func ReadIDs(r io.Reader) ([]string, error) { return stored.ReadIDs(r) }

// IsStored tells an archive, a file or standard input from a queue, by spelling alone.
func IsStored(source string) bool { return stored.IsStored(source) }
