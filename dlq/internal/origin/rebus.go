package origin

import (
	"cmp"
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

// rebusFailure leaves out the count of attempts, which Rebus puts before their exceptions.
func rebusFailure(details string) Failure {
	_, exceptions, _ := strings.Cut(details, "---> ")
	first, _, _ := strings.Cut(details, "\n")
	if !strings.Contains(first, " unhandled exceptions") {
		exceptions = ""
	}
	text, _, _ := strings.Cut(cmp.Or(exceptions, details), "---> (Inner Exception #")
	return Failure{Text: text, Stack: details, Evidence: InRecord}
}
