package tui

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/present"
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

var tones = [...]ui.Tone{
	present.Plain: ui.Plain, present.Strong: ui.Strong, present.Dim: ui.Dim, present.Good: ui.Good,
	present.Warn: ui.Warn, present.Bad: ui.Bad, present.Info: ui.Info, present.Fanout: ui.Violet,
}

// styled escapes and colours text.
func styled(text present.Text) (line ui.Line) {
	for _, span := range text {
		line = append(line, tones[span.Tone].S(span.Text)...)
	}
	return line
}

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

// list adds labelled lines.
func (s *sheet) list(fields ...present.Field) {
	for _, field := range present.Shown(fields) {
		s.field(field.Label, styled(field.Text))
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

// checks adds the pre-flight checks of these statuses, in that order. Those that passed share lines.
func (s *sheet) checks(checks []dlq.Check, statuses ...dlq.CheckStatus) {
	for _, status := range statuses {
		for _, check := range slices.DeleteFunc(slices.Clone(checks), func(c dlq.Check) bool { return c.Status != status }) {
			sign, summary := present.Check(check)
			if last, text := len(s.lines)-1, styled(summary); status == dlq.CheckOK && last >= 0 &&
				strings.HasPrefix(s.lines[last].String(), "✓") && s.lines[last].Width()+text.Width()+5 <= s.width {
				s.lines[last] = ui.Cat(s.lines[last], ui.Gap(3), styled(sign), text)
			} else {
				s.hang(styled(sign), text)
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

func shortID(id string) string {
	if start, _, _ := strings.Cut(id, "-"); len(start) == 8 && len(id) == 36 {
		return start
	}
	return id
}

// listHeight is the height of a panel of rows above another panel: what the rows need, up to about half.
func listHeight(rows, height int) int { return min(max(rows, 3)+3, height*11/20) }
