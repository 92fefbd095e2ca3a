package ui

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
)

// Tone says what a piece of text is. The Theme decides how that looks.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Strong
	// Dim is for labels and asides, and Faint for borders and what is out of reach.
	Dim
	Faint
	Accent
	// Title heads a panel, and Key names a key to press.
	Title
	Key
	Good
	Warn
	Bad
	Info
	Violet
	// Badge, WarnBadge and BadBadge have a filled background.
	Badge
	WarnBadge
	BadBadge
	// Caret is the cursor in a text field.
	Caret
	toneCount
)

// Look is what is known about the terminal's colours.
type Look int

// The looks.
const (
	// Basic keeps to the terminal's own 16 colours, which suit any background.
	Basic Look = iota
	Dark
	Light
	// Mono uses no colour.
	Mono
)

type palette struct {
	dim, faint, accent, good, warn, bad, info, violet color.Color
	// cursor is the background of the selected row, and ink the text on a badge.
	cursor, ink color.Color
}

func paletteFor(look Look) palette {
	c := lipgloss.Color
	switch look {
	case Dark:
		return palette{
			dim: c("#939bb0"), faint: c("#555d73"), accent: c("#7ab0ff"), good: c("#7fd490"), warn: c("#f0c069"),
			bad: c("#ff8389"), info: c("#6fd3dc"), violet: c("#c7a2ff"), cursor: c("#2d3650"), ink: c("#14161f"),
		}
	case Light:
		return palette{
			dim: c("#5b6373"), faint: c("#a3aab8"), accent: c("#1559c7"), good: c("#17722f"), warn: c("#8f5a00"),
			bad: c("#c0202f"), info: c("#076b78"), violet: c("#7138c4"), cursor: c("#dde7fa"), ink: c("#ffffff"),
		}
	case Basic:
		return palette{
			accent: lipgloss.Cyan, good: lipgloss.Green, warn: lipgloss.Yellow,
			bad: lipgloss.Red, info: lipgloss.Cyan, violet: lipgloss.Magenta,
		}
	}
	return palette{}
}

func (p palette) styles() [toneCount]lipgloss.Style {
	plain := lipgloss.NewStyle()
	in := func(c color.Color) lipgloss.Style {
		if c == nil {
			return plain
		}
		return plain.Foreground(c)
	}
	badge := func(c color.Color) lipgloss.Style {
		if p.ink == nil {
			return in(c).Bold(true).Reverse(true)
		}
		return in(p.ink).Background(c).Bold(true)
	}
	return [toneCount]lipgloss.Style{
		Plain: plain, Strong: plain.Bold(true),
		Dim: in(p.dim).Faint(p.dim == nil), Faint: in(p.faint).Faint(p.faint == nil),
		Accent: in(p.accent), Title: in(p.accent).Bold(true), Key: in(p.accent).Bold(true),
		Good: in(p.good), Warn: in(p.warn), Bad: in(p.bad), Info: in(p.info), Violet: in(p.violet),
		Badge: badge(p.accent), WarnBadge: badge(p.warn), BadBadge: badge(p.bad),
		Caret: plain.Reverse(true),
	}
}

// wrapping is the escape codes around a span. Lip Gloss works them out once, as
// rendering a style costs far more than a frame's thousands of spans can afford.
type wrapping struct{ before, after string }

func wrappingOf(style lipgloss.Style) wrapping {
	before, after, _ := strings.Cut(style.Render("x"), "x")
	return wrapping{before, after}
}

// Theme draws Lines.
type Theme struct{ normal, lit [toneCount]wrapping }

// NewTheme returns the theme for a look.
func NewTheme(look Look) *Theme {
	var theme Theme
	colours := paletteFor(look)
	for tone, style := range colours.styles() {
		theme.normal[tone] = wrappingOf(style)
		if colours.cursor == nil {
			theme.lit[tone] = wrappingOf(lipgloss.NewStyle().Reverse(true))
		} else {
			theme.lit[tone] = wrappingOf(style.Background(colours.cursor))
		}
	}
	return &theme
}

// Render returns the text of a frame.
func (t *Theme) Render(lines []Line) string {
	var frame strings.Builder
	for i, line := range lines {
		if i > 0 {
			frame.WriteByte('\n')
		}
		for _, s := range line {
			codes := t.normal[s.tone]
			if s.lit {
				codes = t.lit[s.tone]
			}
			frame.WriteString(codes.before)
			frame.WriteString(s.text)
			frame.WriteString(codes.after)
		}
	}
	return frame.String()
}
