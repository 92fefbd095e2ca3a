package logs

import (
	"regexp"
	"strings"
)

// This file strips what a logger puts around an error.

var (
	// prefixPart is a time, a level, an ID, a [thread], or a logger's name with the mark after it.
	prefixPart = regexp.MustCompile(`^(?:\[[^\]]*\]|\d[\w:.,+/-]{4,}|[0-9a-f]{8}-[0-9a-f-]{27}|\d+ +-+|[AP]M|[\w.]+:[\w<>]+:\d+|[\w.-]+ - (?:ERROR|WARNING|CRITICAL)|` +
		`(?i:error|err|warn|warning|fatal|critical|severe|fail)\b:(?:[\w.]+:)?|` +
		`(?:ERROR|WARN|WARNING|FATAL|CRITICAL|SEVERE|INFO)\b|[\w$]+(?:\.[\w$]+)+ +[-:]|(?:[\w.]+\t)?[\w./-]+\.(?:go|py|js):\d+(?::| >)?|[\w.]+\[\d+\]|[\w.$#-]+ +\||-- [\w.-]*:|` +
		`(?:[\w.]*(?i:id)|req|trace)=\S+|(?i:(?:request|trace|correlation|message)[ _-]?id): \S+|[-|:❌✗✘✖💥])(?:\s+|$)|^[A-Z]+:[\w.]+:|^(?:[\w.:]+\|){2,}`)
	trailingContext = regexp.MustCompile(`(?i)[\s,;]+(?:[(\[]?[\w.]*(?:id|attempts?|retry|retries|count|duration|elapsed)=[^\s=]+|` +
		`[(\[](?:attempt|retry|try|request ?id|message ?id)\b[^()\[\]]*[)\]]|[-;] (?:will retry|retrying|giving up)\b.*|\{)$`)
)

// withoutPrefix drops what a logger puts before the message.
func withoutPrefix(line string) string {
	if _, rest, found := strings.Cut(line, "] "); found && isGlog(line) {
		line = rest
	}
	if _, end := levelIn(line); end > 0 && startsWithTime(line) && !isProse(line[:end]) && !strings.HasPrefix(line[end:], "|") {
		line = strings.TrimLeft(strings.TrimPrefix(line[end:], " -- :"), "]:| \t")
	}
	for !strings.HasPrefix(line, "Error: ") {
		n := len(prefixPart.FindString(line))
		if n == 0 {
			break
		}
		line = line[n:]
	}
	return line
}

// isProse reports two plain words in a row, which a logger's prefix does not have.
func isProse(text string) bool {
	plain := 0
	for word := range strings.FieldsSeq(text) {
		if plain++; strings.Trim(word[1:], "abcdefghijklmnopqrstuvwxyz") != "" || len(word) < 2 || classOf[word[0]] != letters {
			plain = 0
		} else if plain == 2 {
			return true
		}
	}
	return false
}

// trimContext drops what a logger puts after it.
func trimContext(text string) string {
	text, _, _ = strings.Cut(text[:min(len(text), 2048)], "   at ") // .NET's JSON logger puts the frames on the same line.
	if text = strings.TrimSpace(text); strings.Contains(text, ".php") {
		text = phpPlace.ReplaceAllString(text, "")
	}
	const mostFields = 12
	for n := 0; n < mostFields && (strings.ContainsAny(text, "=)]{") || containsAny(text, "etry", "iving up")); n++ {
		at := trailingContext.FindStringIndex(text)
		if at == nil {
			break
		}
		text = text[:at[0]]
	}
	return text
}
