package ui

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/undlq/undlq/internal/safe"
)

// Document is text of any size for a Pager. Making one takes time in proportion
// to the text, so do that in the background.
type Document struct {
	text strings.Builder
	// tones has an entry for each byte of text.
	tones []Tone
}

// Add appends text, which may have many lines.
func (d *Document) Add(tone Tone, text string) *Document {
	d.add(tone, safe.Text(text))
	return d
}

// AddLine appends a line and ends it.
func (d *Document) AddLine(parts ...Line) *Document {
	for _, s := range Cat(parts...) {
		d.add(s.tone, s.text)
	}
	d.add(Plain, "\n")
	return d
}

// String is the text without styles.
func (d *Document) String() string { return d.text.String() }

func (d *Document) add(tone Tone, text string) {
	d.text.WriteString(text)
	for range len(text) {
		d.tones = append(d.tones, tone)
	}
}

// maxIndented bounds what indenting may turn a deeply nested payload into.
const maxIndented = 32 << 20

// AddPayload appends JSON indented and highlighted, with its keys and numbers
// as they were written. Anything else is appended as it is.
func (d *Document) AddPayload(payload string) *Document {
	var indented bytes.Buffer
	if nesting(payload)*len(payload) > maxIndented || json.Indent(&indented, []byte(payload), "", "  ") != nil {
		return d.Add(Plain, payload)
	}
	highlight(safe.Text(indented.String()), d.add)
	return d
}

var spaced = strings.NewReplacer(", ", ", ", ": ", ": ", ",", ", ", ":", ": ")

// JSON highlights a line of JSON, or the start of one, and spaces it so that it
// wraps well. Text that does not start like an object or an array is left as it is.
func JSON(text string) Line {
	plain := Plain.S(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return plain
	}
	var line Line
	highlight(plain.String(), func(tone Tone, token string) {
		if tone == Dim {
			token = spaced.Replace(token)
		}
		line = append(line, tone.trusted(token)...)
	})
	return line
}

func nesting(text string) int {
	depth, deepest := 0, 0
	highlight(text, func(tone Tone, token string) {
		if tone == Dim {
			depth += strings.Count(token, "{") + strings.Count(token, "[")
			deepest = max(deepest, depth)
			depth -= strings.Count(token, "}") + strings.Count(token, "]")
		}
	})
	return deepest
}

// highlight cuts text into tokens. It accepts text that is not valid JSON.
func highlight(text string, emit func(Tone, string)) {
	const punctuation = "{}[],: \n"
	for text != "" {
		tone, end := Violet, 1
		switch {
		case text[0] == '"':
			tone, end = Good, stringEnd(text)
			if strings.HasPrefix(text[end:], ":") {
				tone = Accent
			}
		case strings.IndexByte(punctuation, text[0]) >= 0:
			tone = Dim
			for end < len(text) && strings.IndexByte(punctuation, text[end]) >= 0 {
				end++
			}
		default:
			if text[0] == '-' || text[0] >= '0' && text[0] <= '9' {
				tone = Warn
			}
			for end < len(text) && text[end] != '"' && strings.IndexByte(punctuation, text[end]) < 0 {
				end++
			}
		}
		emit(tone, text[:end])
		text = text[end:]
	}
}

func stringEnd(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}
