// Package redact prepares a payload for a write-up: its shape without its values.
package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

const (
	maxBytes = 2000
	// maxItems of a list show its shape.
	maxItems = 2
	maxDepth = 12
)

// Show is the payload with its values, indented if it is JSON, and cut to a size that fits a ticket.
func Show(payload string) string {
	var out bytes.Buffer
	// Indenting deep nesting takes space in the square of the depth.
	if len(payload) > maxBytes || json.Indent(&out, []byte(payload), "", "  ") != nil {
		return truncate(payload)
	}
	return truncate(out.String())
}

// Payload keeps JSON's field names, in order, and gives each value's type in its
// place. Of other text it keeps only the punctuation.
func Payload(payload string) string {
	if !json.Valid([]byte(payload)) {
		return truncate(mask(payload))
	}
	var out strings.Builder
	writeShape(&out, gjson.Parse(payload), 0)
	return truncate(out.String())
}

func writeShape(out *strings.Builder, value gjson.Result, depth int) {
	switch {
	case value.Type == gjson.Null, value.Raw == `""`:
		out.WriteString(value.Raw) // A missing value may be the bug itself.
	case value.Type == gjson.String:
		out.WriteString(`"<string>"`)
	case value.Type == gjson.Number:
		out.WriteString("<number>")
	case value.IsBool():
		out.WriteString("<boolean>")
	case depth == maxDepth:
		out.WriteString("…")
	default:
		writeMembers(out, value, depth)
	}
}

func writeMembers(out *strings.Builder, value gjson.Result, depth int) {
	brackets, indent, count := "{}", "\n"+strings.Repeat("  ", depth), 0
	if value.IsArray() {
		brackets = "[]"
	}
	out.WriteByte(brackets[0])
	value.ForEach(func(name, member gjson.Result) bool {
		if count++; count > 1 {
			out.WriteByte(',')
		}
		out.WriteString(indent + "  ")
		if value.IsArray() && count > maxItems {
			out.WriteString("…")
			return false
		}
		if value.IsObject() {
			fmt.Fprintf(out, "%q: ", fieldName(name.Str))
		}
		writeShape(out, member, depth+1)
		return out.Len() <= maxBytes
	})
	if count > 0 {
		out.WriteString(indent)
	}
	out.WriteByte(brackets[1])
}

// identifier is a name that a programmer chose, as opposed to data that is used as a key.
var identifier = regexp.MustCompile(`^[$@_]*[A-Za-z][A-Za-z_.:-]{0,48}(\d{1,2}[A-Za-z_.:-]{0,24})?$`)

func fieldName(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	return mask(name)
}

var nameInText = regexp.MustCompile(`[^\s\[\]"]+`)

// Names masks the words of a phrase, such as "has total.value", that look like data.
func Names(phrase string) string { return nameInText.ReplaceAllStringFunc(phrase, fieldName) }

func mask(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsDigit(r):
			return '0'
		case r > unicode.MaxASCII || unicode.IsLetter(r):
			return 'x'
		}
		return r
	}, text)
}

func truncate(text string) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}
