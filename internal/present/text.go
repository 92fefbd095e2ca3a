// Package present words all that both the CLI and the TUI say, as plain text with
// tones. Each front end lays the text out, colours it, and escapes it: any part
// may come from a message.
package present

import (
	"fmt"
	"slices"
	"strings"
)

// Tone says what a piece of text means, and leaves its colour to the front end.
type Tone uint8

// The tones. Info marks what is archived, and Fanout what is published to a topic.
const (
	Plain Tone = iota
	Strong
	Dim
	Good
	Warn
	Bad
	Info
	Fanout
)

// Span is text in one tone.
type Span struct {
	Text string
	Tone Tone
}

// Text is one line. It is nil if there is nothing to say.
type Text []Span

// S makes a Text in this tone.
func (t Tone) S(text string) Text {
	if text == "" {
		return nil
	}
	return Text{{text, t}}
}

// F is S with a format.
func (t Tone) F(format string, args ...any) Text { return t.S(fmt.Sprintf(format, args...)) }

// String is the text without its tones.
func (t Text) String() string {
	var text strings.Builder
	for _, span := range t {
		text.WriteString(span.Text)
	}
	return text.String()
}

// Join puts a separator between the parts that are not empty.
func Join(separator string, parts ...Text) (joined Text) {
	for _, part := range parts {
		if len(part) > 0 && len(joined) > 0 {
			joined = append(joined, Plain.S(separator)...)
		}
		joined = append(joined, part...)
	}
	return joined
}

func when(condition bool, parts ...Text) Text {
	if !condition {
		return nil
	}
	return slices.Concat(parts...)
}

// Field is a labelled line.
type Field struct {
	Label string
	Text  Text
}

// Shown leaves out the fields without text, and blanks a label that repeats the one above.
func Shown(fields []Field) []Field {
	fields = slices.DeleteFunc(slices.Clone(fields), func(field Field) bool { return field.Text == nil })
	for i := len(fields) - 1; i > 0; i-- {
		if fields[i].Label == fields[i-1].Label {
			fields[i].Label = ""
		}
	}
	return fields
}
