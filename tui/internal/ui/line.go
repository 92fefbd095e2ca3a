// Package ui holds the widgets that the screens are drawn with.
//
// Screens build Lines, and only a Theme turns Lines into escape codes. Text can
// enter a Line only through a Tone or a Document, which both spell out control
// characters, so no screen can pass a message's escape codes to the terminal.
package ui

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/undlq/undlq/internal/safe"
)

// maxSpan is more than a screen can show of one piece of text. It keeps a huge
// attribute or error from being measured on every frame.
const maxSpan = 4096

type span struct {
	text  string
	width int
	tone  Tone
	// lit puts the span on the cursor's background.
	lit bool
	row *tableRow
}

// Line is one row of styled text. Its methods return new Lines.
type Line []span

// S makes a Line of text in this tone.
func (t Tone) S(text string) Line {
	if len(text) > maxSpan {
		text = text[:runeStart(text, maxSpan)] + "…"
	}
	return t.trusted(safe.Line(text))
}

// F is S with a format.
func (t Tone) F(format string, args ...any) Line { return t.S(fmt.Sprintf(format, args...)) }

// Wrap makes a paragraph of text in this tone. Line feeds in the text start new lines.
func (t Tone) Wrap(text string, width int) []Line {
	var lines []Line
	for paragraph := range strings.SplitSeq(text, "\n") {
		lines = append(lines, t.S(paragraph).Wrap(width)...)
	}
	return lines
}

func (t Tone) trusted(text string) Line {
	if text == "" {
		return nil
	}
	return Line{{text: text, width: textWidth(text), tone: t}}
}

func (t Tone) repeat(cell string, n int) Line {
	if n <= 0 {
		return nil
	}
	return Line{{text: strings.Repeat(cell, n), width: n, tone: t}}
}

// Gap is n spaces.
func Gap(n int) Line { return Plain.repeat(" ", n) }

// Cat joins parts end to end.
func Cat(parts ...Line) Line { return slices.Concat(parts...) }

// Join puts a separator between the parts that are not empty.
func Join(separator Line, parts ...Line) Line {
	var joined Line
	for _, part := range parts {
		if len(part) > 0 && len(joined) > 0 {
			joined = append(joined, separator...)
		}
		joined = append(joined, part...)
	}
	return joined
}

// Dots joins the parts that are not empty with middle dots.
func Dots(parts ...Line) Line { return Join(Faint.S(" · "), parts...) }

// Spread puts left and right at the two ends of a line. The left gives way.
func Spread(left, right Line, width int) Line {
	if len(right) == 0 {
		return left.Fit(width)
	}
	right = right.Clip(width)
	room := width - right.Width()
	return Cat(left.Clip(room-1).Fit(room), right)
}

// Width counts terminal cells.
func (l Line) Width() int {
	width := 0
	for _, s := range l {
		width += s.width
	}
	return width
}

// String is the text without styles.
func (l Line) String() string {
	var text strings.Builder
	for _, s := range l {
		text.WriteString(s.text)
	}
	return text.String()
}

// Clip shortens a line that is too wide, and ends it with an ellipsis.
func (l Line) Clip(width int) Line {
	if l.Width() <= width {
		return l
	}
	if width <= 0 {
		return nil
	}
	head, _ := l.split(width - 1)
	return Cat(head, Dim.trusted("…"))
}

// Fit clips or pads the line to exactly this width.
func (l Line) Fit(width int) Line {
	l = l.Clip(width)
	return Cat(l, Gap(width-l.Width()))
}

// FitRight is Fit with the padding on the left.
func (l Line) FitRight(width int) Line {
	l = l.Clip(width)
	return Cat(Gap(width-l.Width()), l)
}

// Lit puts the line on the cursor's background.
func (l Line) Lit() Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].lit = true
	}
	return l
}

// In gives the whole line one tone.
func (l Line) In(tone Tone) Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].tone, l[i].lit, l[i].row = tone, false, nil
	}
	return l
}

// Wrap breaks the line at spaces where it can, into at least one line.
func (l Line) Wrap(width int) []Line {
	width = max(width, 2)
	var lines []Line
	for l.Width() > width {
		text := l.String()
		end := rowEnd(text, width)
		var head Line
		head, l = l.splitBytes(end)
		lines = append(lines, head)
		_, l = l.splitBytes(len(text[end:]) - len(strings.TrimLeft(text[end:], " ")))
		if len(l) == 0 {
			return lines
		}
	}
	return append(lines, l)
}

// Hang wraps text beside a label, which only the first line has.
func Hang(label, text Line, width int) []Line {
	return Beside(label, text.Wrap(width-label.Width()))
}

// Beside puts a label before the first line, and indents the others to match.
func Beside(label Line, lines []Line) []Line {
	indented := make([]Line, len(lines))
	for i, line := range lines {
		indented[i] = Cat(label, line)
		label = Gap(label.Width())
	}
	return indented
}

// split cuts after as many cells as fit in the width.
func (l Line) split(width int) (head, tail Line) {
	bytes := 0
	for _, s := range l {
		if s.width > width {
			return l.splitBytes(bytes + fitting(s.text, width))
		}
		bytes, width = bytes+len(s.text), width-s.width
	}
	return l, nil
}

func (l Line) splitBytes(n int) (head, tail Line) {
	for i, s := range l {
		if n == 0 {
			return l[:i:i], l[i:]
		}
		if n < len(s.text) {
			left, right := s, s
			left.text, right.text = s.text[:n], s.text[n:]
			left.width, right.width = textWidth(left.text), textWidth(right.text)
			return append(l[:i:i], left), Cat(Line{right}, l[i+1:])
		}
		n -= len(s.text)
	}
	return l, nil
}

// textWidth measures as Bubble Tea's renderer does by default.
func textWidth(text string) int {
	if isASCII(text) {
		return len(text)
	}
	return ansi.StringWidthWc(text)
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// fitting is the length in bytes of the longest start of text that fits the width.
func fitting(text string, width int) int {
	if isASCII(text[:min(len(text), width+1)]) {
		return min(len(text), width)
	}
	end := 0
	for end < len(text) {
		cluster, cells := ansi.FirstGraphemeCluster(text[end:], ansi.WcWidth)
		if width -= cells; width < 0 {
			break
		}
		end += len(cluster)
	}
	return end
}

// rowEnd is where the first row of wrapped text ends: after a space, unless that
// would waste half the row. It always makes progress.
func rowEnd(text string, width int) int {
	end := fitting(text, width)
	if end == 0 {
		_, end = utf8.DecodeRuneInString(text)
	}
	if end < len(text) && text[end] != ' ' {
		if space := strings.LastIndexByte(text[:end], ' '); space >= end/2 {
			return space + 1
		}
	}
	return end
}

// runeStart moves an offset back to the start of the character that it falls in.
func runeStart(text string, offset int) int {
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}
