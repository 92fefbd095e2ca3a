package message

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// MaxAttributes is SQS's limit, and so that of a raw subscription.
const MaxAttributes = 10

// AttributeNameRule says what ValidAttributeName allows.
const AttributeNameRule = "use up to 256 letters, digits, _, - and inner dots, and no AWS. or Amazon. prefix"

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	number        = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

// ValidAttributeName reports whether SQS and SNS let a sender use the name.
func ValidAttributeName(name string) bool {
	return len(name) <= 256 && attributeName.MatchString(name) && !reservedName.MatchString(name)
}

// IsNumber reports whether the text can be the value of a Number attribute.
func IsNumber(text string) bool { return number.MatchString(text) }

// QueueText reports whether SQS allows all of the text's characters.
func QueueText(text string) bool {
	ascii := true
	for i := range len(text) {
		if c := text[i]; c-' ' >= utf8.RuneSelf-' ' {
			if c < ' ' && c != '\t' && c != '\n' && c != '\r' {
				return false
			}
			ascii = ascii && c < utf8.RuneSelf
		}
	}
	return ascii || (utf8.ValidString(text) && !strings.Contains(text, "\uFFFE") && !strings.Contains(text, "\uFFFF"))
}
