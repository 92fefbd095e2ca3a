// Package safe keeps text from a message from acting as anything but text.
package safe

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line spells out control characters, line breaks included, for one terminal line.
func Line(s string) string { return escape(s, false) }

// Text is Line, but keeps line feeds and turns tabs into spaces.
func Text(s string) string { return escape(s, true) }

func escape(s string, keepLayout bool) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, acts) {
		return s
	}
	var out strings.Builder
	for i, r := range s {
		switch {
		case r == '\n' && keepLayout:
			out.WriteByte('\n')
		case r == '\t' && keepLayout:
			out.WriteString("    ")
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\t':
			out.WriteString(`\t`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == utf8.RuneError && !strings.HasPrefix(s[i:], "\uFFFD"):
			fmt.Fprintf(&out, `\x%02x`, s[i])
		case acts(r) && r <= 0xff:
			fmt.Fprintf(&out, `\x%02x`, r)
		case acts(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// acts covers C0, DEL and C1, and the characters that reorder or break a line.
func acts(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r)
}

// JSON spells out what encoding/json leaves raw in a string and a terminal would act on:
// DEL, C1 and the bidirectional controls. The decoded value stays the same.
func JSON(encoded []byte) []byte {
	first := slices.IndexFunc(encoded, func(b byte) bool { return b >= 0x7f })
	if first < 0 {
		return encoded
	}
	out := append(make([]byte, 0, len(encoded)), encoded[:first]...)
	for _, r := range string(encoded[first:]) {
		if r >= 0x7f && acts(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+=:,./-]*$`)

// Shell quotes one word for a POSIX shell. A word with control characters
// takes the $'…' form, so that the command is also safe to print.
func Shell(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if Line(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var out strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return "$'" + out.String() + "'"
}

// Command quotes and joins words into a line that can be pasted.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Shell(word)
	}
	return strings.Join(quoted, " ")
}

var (
	urlUser = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*://)(?:([^/:@]*:)[^/]*|[^/:]*)@`)
	// urlValue also takes a lone word, which is a token as often as not.
	urlValue = regexp.MustCompile(`([?&][^=&#]*=)[^&#]+|([?&])[^=&#]{16,}$`)
	webPath  = regexp.MustCompile(`^(?i:https?)://[^/?#]*/([^?#]*)`)
	// queueParent comes before a queue's name, which is no secret however it looks.
	queueParent = regexp.MustCompile(`^(\d{12}|queue)$`)
)

// Endpoint masks a URL's password or lone token, its query values, and what
// looks like a token in a web address's path. Anything that is not a URL is returned as it is.
func Endpoint(endpoint string) string {
	if !strings.Contains(endpoint, "://") {
		return endpoint
	}
	endpoint = urlValue.ReplaceAllString(urlUser.ReplaceAllString(endpoint, "${1}${2}****@"), "${1}${2}****")
	path := webPath.FindStringSubmatchIndex(endpoint)
	if path == nil {
		return endpoint
	}
	parts := strings.Split(endpoint[path[2]:path[3]], "/")
	for i, part := range parts {
		if isToken(part) && (i == 0 || !queueParent.MatchString(parts[i-1])) {
			parts[i] = "****"
		}
	}
	return endpoint[:path[2]] + strings.Join(parts, "/") + endpoint[path[3]:]
}

// isToken tells random text from words: it is long, and has more digits and capitals than a name would.
func isToken(part string) bool {
	const shortest, fewestOdd = 16, 5
	odd := 0
	for _, r := range part {
		if unicode.IsDigit(r) || unicode.IsUpper(r) {
			odd++
		}
	}
	return len(part) >= shortest && odd >= fewestOdd
}
