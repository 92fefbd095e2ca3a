package origin

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

func rebus(l *Letter, doc gjson.Result) bool {
	headers, body := doc.Get("headers"), doc.Get("body")
	if !headers.Exists() {
		headers, body = doc.Get("Headers"), doc.Get("Body")
	}
	if !headers.IsObject() || !strings.Contains(headers.Raw, `"rbs2-`) {
		return false
	}
	l.noteLayer(Rebus)
	if details := headers.Get("rbs2-error-details").Str; details != "" {
		l.fail(rebusFailure(details))
	}
	l.fact("Failed in", headers.Get("rbs2-source-queue").Str)
	l.fact("Message type", headers.Get("rbs2-msg-type").Str)
	l.id("Rebus message ID", headers.Get("rbs2-msg-id").Str)
	if inner, encoding, ok := decodeBase64(body.Str); ok {
		l.unwrapString(body)
		l.unwrapBase64(inner, encoding)
	}
	return true
}

var laterAttempt = regexp.MustCompile(`---> \(Inner Exception #\d+\) |(?m)(?:^|exceptions: )\d[\d/.:T +APM-]{15,}: `)

// rebusFailure takes the last of the attempts' exceptions, which Rebus lists after their count.
func rebusFailure(details string) Failure {
	first, _, _ := strings.Cut(details, "\n")
	if !strings.Contains(first, " unhandled exceptions") {
		return Failure{Text: details, Stack: details, Evidence: InRecord}
	}
	attempts := laterAttempt.Split(details, -1)
	last := attempts[len(attempts)-1]
	if _, only, found := strings.Cut(last, "---> "); found && len(attempts) == 1 {
		last = only
	}
	return Failure{Text: strings.TrimSuffix(strings.TrimSpace(last), "<---"), Stack: details, Evidence: InRecord}
}
