package tui

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/tui/internal/ui"
)

// tip writes a line of guidance. Keys are given in braces.
func tip(text string) ui.Line {
	var line ui.Line
	for text != "" {
		before, rest, _ := strings.Cut(text, "{")
		key, after, _ := strings.Cut(rest, "}")
		line, text = ui.Cat(line, ui.Plain.S(before), ui.Key.S(key)), after
	}
	return line
}

// onScreen rewords the engine's next steps, which name flags, with the keys and settings that stand for them.
var onScreen = strings.NewReplacer(
	"pass --allow-reorder", "set Allow reordering in the plan",
	"pass --post-to URL", "set Webhook URL in the plan",
	"pass its URL again with --post-to", "set Webhook URL in the plan again",
	"see --in-doubt", "see the setting \"If a send is unconfirmed\"",
	"run again with --in-doubt resend or --in-doubt archive", "resume with \"If a send is unconfirmed\" set to resend or archive",
	"--on-conflict send or archive settles it", "set \"If payloads differ\" to send or archive",
	"say how long to wait with --watch", "set Watch in the plan",
	"and --watch was not given", "and Watch was not set",
	"(--max-bounces ", "(Max bounces is ",
	"without --dedupe-attribute", "with no Dedupe attribute set",
	"it with --fix", "it with a fix (f)",
	"destination with --to", "destination (mark with S)",
	"name it with --to", "name it (mark with S)",
	"name that with --to", "name that (mark with S)",
	"the function with --to", "the function (mark with S)",
	"name one with --to", "name one (mark with t)",
).Replace

// sheet gathers the lines of a panel, wrapped to its width.
type sheet struct {
	lines []ui.Line
	width int
}

const labelWidth = 10

func (s *sheet) add(lines ...ui.Line) { s.lines = append(s.lines, lines...) }

func (s *sheet) wrap(text ui.Line) { s.hang(nil, text) }

func (s *sheet) hang(label, text ui.Line) {
	if len(text) > 0 {
		s.add(ui.Hang(label, text, s.width)...)
	}
}

// field adds a labelled value, unless it is empty.
func (s *sheet) field(label string, value ui.Line) { s.hang(ui.Dim.S(label).Fit(labelWidth), value) }

// fields adds several values under one label.
func (s *sheet) fields(label string, tone ui.Tone, values []string) {
	for _, value := range values {
		s.field(label, tone.S(value))
		label = ""
	}
}

// gap adds one empty line between two parts.
func (s *sheet) gap() {
	if n := len(s.lines); n > 0 && s.lines[n-1] != nil {
		s.add(nil)
	}
}

// failure adds an error. The engine's errors carry their own next step.
func (s *sheet) failure(err error) {
	if err != nil {
		s.add(ui.Beside(ui.Bad.S("✗ "), ui.Bad.Wrap(err.Error(), s.width-2))...)
	}
}

// checks adds pre-flight checks: those that need reading first and a line each, then those that passed.
func (s *sheet) checks(checks []dlq.Check) {
	for _, kind := range []struct {
		status dlq.CheckStatus
		label  ui.Line
		tone   ui.Tone
	}{
		{dlq.CheckFailed, ui.Bad.S("✗ "), ui.Bad},
		{dlq.CheckWarning, ui.Warn.S("! "), ui.Warn},
		{dlq.CheckUnchecked, ui.Warn.S("? "), ui.Plain},
		{dlq.CheckOK, ui.Good.S("✓ "), ui.Dim},
	} {
		for _, check := range checks {
			if check.Status != kind.status {
				continue
			}
			text := kind.tone.S(onScreen(check.Summary))
			if last := len(s.lines) - 1; kind.status == dlq.CheckOK && last >= 0 &&
				strings.HasPrefix(s.lines[last].String(), "✓") && s.lines[last].Width()+text.Width()+5 <= s.width {
				s.lines[last] = ui.Cat(s.lines[last], ui.Gap(3), kind.label, text)
			} else {
				s.hang(kind.label, text)
			}
		}
	}
}

func paragraph(text string) func(*sheet) {
	return func(s *sheet) { s.add(ui.Plain.Wrap(text, s.width)...) }
}

// waiting is what a panel shows until it has something: its job's error, a spinner, or that there is nothing.
func waiting(j *job, doing, empty string, width, height int) []ui.Line {
	switch {
	case j.err != nil:
		s := sheet{width: width}
		s.failure(j.err)
		return s.lines
	case j.running:
		return ui.Centre([]ui.Line{ui.Spinner(doing)}, width, height)
	}
	return ui.Centre(ui.Dim.Wrap(empty, width), width, height)
}

// shortName is what a person calls a queue, an archive or a file.
func shortName(source string) string {
	if name := awsx.Name(source); name != source {
		return name
	}
	return path.Base(filepath.ToSlash(source))
}

// shortNames lists the first few of some ARNs.
func shortNames(arns []string) string {
	const shown = 3
	var names []string
	for _, arn := range arns[:min(len(arns), shown)] {
		names = append(names, awsx.Name(arn))
	}
	if len(arns) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(arns)-shown)
	}
	return strings.Join(names, ", ")
}

func shortID(id string) string {
	if start, _, _ := strings.Cut(id, "-"); len(start) == 8 && len(id) == 36 {
		return start
	}
	return id
}

// clock writes a time in UTC, as logs do, with the date unless it is today's.
func clock(t time.Time) string {
	if t = t.UTC(); t.IsZero() {
		return "-"
	}
	if t.Format(time.DateOnly) == time.Now().UTC().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("Jan 02 15:04")
}

// expiry is the time left, which is alarming under a day.
func expiry(at time.Time) ui.Line {
	left := time.Until(at).Truncate(time.Minute)
	switch {
	case left <= 0:
		return ui.Bad.S("now!")
	case left < 24*time.Hour:
		return ui.Bad.S(ui.Span(left) + "!")
	}
	return ui.Plain.S(ui.Span(left))
}

// figure is a count that stands out only when it is not zero.
func figure(tone ui.Tone, n int) ui.Line {
	if n == 0 {
		tone = ui.Dim
	}
	return tone.S(phrase.Number(n))
}

func actionTone(action dlq.Action) ui.Tone {
	switch action {
	case dlq.Redrive, dlq.Restore:
		return ui.Good
	case dlq.Republish:
		return ui.Violet
	case dlq.Archive:
		return ui.Info
	}
	return ui.Dim
}

func rateText(rate dlq.Rate) string {
	if rate == dlq.MaxRate {
		return "full speed"
	}
	return rate.String() + "/s"
}

// outcomeList names the outcomes that occurred.
func outcomeList(o dlq.Outcomes) ui.Line {
	var parts []ui.Line
	for _, outcome := range []struct {
		n    int
		name string
		tone ui.Tone
	}{
		{o.Sent, "sent", ui.Good}, {o.AlreadySent, "sent before", ui.Good}, {o.Archived, "archived", ui.Info},
		{o.Duplicate, "archived as duplicate", ui.Info}, {o.Failed, "failed", ui.Bad}, {o.InDoubt, "in doubt", ui.Bad},
		{o.NotFound, "not found", ui.Warn}, {o.Left, "left", ui.Warn},
	} {
		if outcome.n > 0 {
			parts = append(parts, outcome.tone.S(phrase.Number(outcome.n)+" "+outcome.name))
		}
	}
	if len(parts) == 0 {
		return ui.Dim.S("nothing sent or archived")
	}
	return ui.Dots(parts...)
}

// diffTone colours a line of a FixPreview's diff.
func diffTone(line string) ui.Tone {
	switch {
	case strings.HasPrefix(line, "+"):
		return ui.Good
	case strings.HasPrefix(line, "-"):
		return ui.Bad
	}
	return ui.Dim
}

// changedLines are the first lines of a diff that are not context.
func changedLines(diff []string, most int) []ui.Line {
	var lines []ui.Line
	for _, line := range diff {
		if !strings.HasPrefix(line, "+ ") && !strings.HasPrefix(line, "- ") {
			continue
		}
		if len(lines) == most {
			return append(lines, ui.Dim.S("…"))
		}
		lines = append(lines, diffTone(line).S(line[:2]+strings.TrimSpace(line[2:])))
	}
	return lines
}

// listHeight is the height of a panel of rows above another panel: what the rows need, up to about half.
func listHeight(rows, height int) int { return min(max(rows, 3)+3, height*11/20) }
