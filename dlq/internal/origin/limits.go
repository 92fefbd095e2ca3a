package origin

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// The limits of reading. Past one, a message gets an Unreadable Defect.
const (
	// MaxNesting bounds JSON's arrays and objects within each other.
	MaxNesting = 1000
	// MaxLayers bounds the envelopes and encodings around a payload.
	MaxLayers = 32
	// MaxPayload bounds a payload fetched from S3, and all that one message decompresses to.
	MaxPayload = 32 << 20
)

var (
	tooDeep = Defect{Code: "TooDeep", Unreadable: true,
		Text: fmt.Sprintf("payload nests JSON more than %d levels deep", MaxNesting)}
	tooManyLayers = Defect{Code: "TooManyLayers", Unreadable: true,
		Text: fmt.Sprintf("payload is wrapped more than %d times", MaxLayers)}
	tooLarge = Defect{Code: "TooLarge", Unreadable: true,
		Text: fmt.Sprintf("payload decompresses to more than %d MiB", MaxPayload>>20)}

	notJSON      = Defect{Code: "NotJSON", Text: "payload is not JSON"}
	emptyPayload = Defect{Code: "EmptyPayload", Text: "payload is empty"}
	encodedTwice = Defect{Code: "EncodedTwice", Text: "payload is JSON encoded twice"}
)

func payloadDefect(l *Letter) *Defect {
	text := strings.TrimSpace(l.Payload)
	switch {
	case text == "":
		return &emptyPayload
	case !l.JSON:
		return &notJSON
	case text[0] == '"' && IsDocument(gjson.Parse(text).Str):
		return &encodedTwice
	}
	return nil
}

// IsDocument reports a JSON object or array within MaxNesting.
func IsDocument(text string) bool { return opensDocument(text) && validJSON(text) }

func opensDocument(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return text != "" && (text[0] == '{' || text[0] == '[')
}

func nestedTooDeep(text string) bool {
	if len(text) <= MaxNesting || !opensDocument(text) || strings.Count(text, "{")+strings.Count(text, "[") <= MaxNesting {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			if depth++; depth > MaxNesting {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
