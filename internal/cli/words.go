package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

// shortName makes an ARN, a path or a URL fit to show.
func shortName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return safe.Line(awsx.Name(name))
}

// clip makes untrusted text one safe line of at most this width.
func clip(text string, width int) string {
	if most := 8 * width; len(text) > most { // Do not escape a megabyte to show a line.
		text = strings.ToValidUTF8(text[:most], "\uFFFD")
	}
	return ansi.Truncate(safe.Line(text), max(width, 12), "…")
}

// command is a line to paste, which reaches the same account and incident as this one.
func (a *app) command(words ...string) string {
	words = append(words, a.contextFlags()...)
	if a.flags.incident != "" && slices.Contains([]string{"archive", "redrive", "apply"}, words[0]) {
		words = append(words, "--incident", a.flags.incident)
	}
	if a.flags.noSave {
		words = append(words, "--no-save")
	}
	return "undlq " + safe.Command(words...)
}

func (a *app) contextFlags() []string {
	return present.ContextFlags(a.flags.profile, a.flags.region, a.flags.endpoint)
}

// quoted marks a command within a sentence, as the engine does.
func quoted(command string) string { return "`" + command + "`" }

// advise prints the engine's next steps.
func advise(s *stream, advice []string) {
	for _, step := range advice {
		s.hang(s.cyan("→ "), safe.Line(step))
	}
}

// say escapes and colours text.
func (s *stream) say(text present.Text) string {
	codes := [...]string{present.Strong: "1", present.Dim: "2", present.Good: "32", present.Warn: "33", present.Bad: "1;31", present.Info: "36", present.Fanout: "35"}
	var line strings.Builder
	for _, span := range text {
		line.WriteString(s.paint(codes[span.Tone], safe.Line(span.Text)))
	}
	return line.String()
}

// fields prints labelled lines.
func (s *stream) fields(indent string, fields ...present.Field) {
	for _, field := range present.Shown(fields) {
		s.hang(s.dim(fmt.Sprintf("%s%-7s ", indent, field.Label)), s.say(field.Text))
	}
}
