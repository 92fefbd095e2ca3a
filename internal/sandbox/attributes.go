package sandbox

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/undlq/undlq/internal/message"
)

const maxAttributes = 10

var (
	decimal       = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$`)
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
)

func validName(name string) bool {
	first, _, dotted := strings.Cut(name, ".")
	reserved := dotted && (strings.EqualFold(first, "aws") || strings.EqualFold(first, "amazon"))
	return attributeName.MatchString(name) && len(name) <= 256 && !reserved
}

// validTokens checks group, deduplication and attempt IDs. An empty one is absent.
func validTokens(tokens ...string) bool {
	return !slices.ContainsFunc(tokens, func(token string) bool {
		return len(token) > 128 || strings.ContainsFunc(token, func(r rune) bool { return r < '!' || r > '~' })
	})
}

// checkAttributes applies the rules of SQS and SNS for each attribute.
func checkAttributes(attributes map[string]message.Attribute) *Error {
	for name, a := range attributes {
		kind, _, _ := strings.Cut(a.DataType, ".")
		switch {
		case !validName(name):
			return invalidValue("Message (user) attribute name '%s' is invalid or reserved.", name)
		case kind != "String" && kind != "Number" && kind != "Binary", len(a.DataType) > 256:
			return invalidValue("The type of message (user) attribute '%s' is invalid.", name)
		case kind == "Binary" && len(a.BinaryValue) == 0, kind != "Binary" && a.StringValue == "":
			return invalidValue("Message (user) attribute '%s' must contain a non-empty value of type '%s'.", name, kind)
		case len(a.BinaryValue) > 0 && a.StringValue != "":
			return invalidValue("Message (user) attribute '%s' must have a single value.", name)
		case kind == "Number" && trimNumber(a.StringValue) == "":
			return invalidValue("Can't cast the value of message (user) attribute '%s' to a number.", name)
		case !allowedText(a.StringValue):
			return invalidValue("Message (user) attribute '%s' has invalid characters.", name)
		}
	}
	return nil
}

// trimNumber drops a plus sign and needless zeros. It returns "" for what AWS does not take as a number.
func trimNumber(text string) string {
	parts := decimal.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" || len(strings.Trim(parts[2]+parts[3], "0")) > 38 {
		return ""
	}
	whole, fraction := strings.TrimLeft(parts[2], "0"), strings.TrimRight("."+parts[3], "0")
	if whole == "" {
		whole = "0"
	}
	return strings.TrimPrefix(parts[1], "+") + whole + strings.TrimSuffix(fraction, ".") + parts[4]
}

// stored returns attributes as SQS keeps them.
func stored(attributes map[string]message.Attribute) map[string]message.Attribute {
	if len(attributes) == 0 {
		return nil
	}
	kept := maps.Clone(attributes)
	for name, a := range kept {
		if strings.HasPrefix(a.DataType, "Number") {
			a.StringValue = trimNumber(a.StringValue)
			kept[name] = a
		}
	}
	return kept
}

// allowedText reports whether text has only the characters that XML allows, as SQS demands.
func allowedText(text string) bool {
	for i := range len(text) {
		if b := text[i]; b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			return false
		}
	}
	return utf8.ValidString(text) && !strings.Contains(text, "\uFFFE") && !strings.Contains(text, "\uFFFF")
}

func md5Hex(data []byte) string {
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

// attributesMD5 is SQS's digest of message attributes, or "" if there are none.
func attributesMD5(attributes map[string]message.Attribute) string {
	if len(attributes) == 0 {
		return ""
	}
	var data []byte
	field := func(value string) { data = append(binary.BigEndian.AppendUint32(data, uint32(len(value))), value...) }
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		a, transport := attributes[name], byte(1)
		if a.IsBinary() {
			transport = 2
		}
		field(name)
		field(a.DataType)
		data = append(data, transport)
		field(a.StringValue + string(a.BinaryValue))
	}
	return md5Hex(data)
}
