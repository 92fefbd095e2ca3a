package trial

import (
	"cmp"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/logs"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
)

const (
	// readBytes is how much of each end of a stream is judged, and keptBytes how much of each end is saved.
	readBytes = 256 << 10
	keptBytes = 4 << 10
	// errorBytes bounds the text that a failure is grouped by.
	errorBytes = 2 << 10
)

// output keeps the start and the end of what is written to it.
type output struct {
	head, tail []byte
	cut        bool
}

func (o *output) Write(data []byte) (int, error) {
	n := min(len(data), readBytes-len(o.head))
	o.head, o.tail = append(o.head, data[:n]...), append(o.tail, data[n:]...)
	if len(o.tail) > 2*readBytes {
		o.tail, o.cut = o.tail[:copy(o.tail, o.tail[len(o.tail)-readBytes:])], true
	}
	return len(data), nil
}

var colours = regexp.MustCompile(`\x1b\[[\d;]*m`)

func (o *output) String() string {
	gap := ""
	if o.cut {
		gap = "\n…\n"
	}
	return strings.TrimSpace(colours.ReplaceAllString(string(o.head)+gap+string(o.tail), ""))
}

// reply is how a handler ended.
type reply struct {
	// body is standard output or the HTTP body, and log is standard error.
	body, log string
	// exit is set for a command that failed, as in "exit status 1".
	exit string
	// status is set for an HTTP status that is not 2xx, as in "HTTP 500".
	status string
	// functionError is Lambda's X-Amz-Function-Error header.
	functionError string
}

// kept is the output that is saved with the result.
func (r reply) kept() string {
	ends := func(text string) string {
		if len(text) <= 2*keptBytes {
			return text
		}
		return text[:keptBytes] + "\n…\n" + text[len(text)-keptBytes:]
	}
	return strings.ToValidUTF8(strings.TrimSpace(ends(r.body)+"\n"+ends(r.log)), "\uFFFD")
}

var (
	// batchFailure also matches a reply that was printed as a Python or JavaScript value.
	// Any entry counts, as Lambda fails the whole batch for an ID that it does not know.
	batchFailure = regexp.MustCompile(`[bB]atchItemFailures["']?\s*[:=]\s*\[\s*[^\]\s]`)
	// emulatorTimeout is the whole reply of Lambda's runtime emulator, which gives it status 200.
	emulatorTimeout = regexp.MustCompile(`^Task timed out after [\d.]+ seconds$`)
)

func (r reply) judge() scan.TrialResult {
	result := scan.TrialResult{Output: r.kept()}
	code, text, isLambdaError := lambdaError(r.body)
	switch {
	case isLambdaError:
	case emulatorTimeout.MatchString(r.body):
		text = r.body
	case r.status != "":
		code, text = r.status, r.httpReason()
	case r.exit != "":
		code, text = r.printedError(cmp.Or(lastLine(r.log), lastLine(r.body), r.exit))
	case r.functionError != "":
		code, text = r.printedError("function error: " + r.functionError)
	case batchFailure.MatchString(r.body):
		r.body = r.body[:strings.LastIndexByte(r.body[:batchFailure.FindStringIndex(r.body)[0]], '\n')+1]
		code, text = r.printedError("the handler listed the message in batchItemFailures")
	default:
		result.Passed = true
	}
	result.Code, result.Text = code, strings.ToValidUTF8(text[:min(len(text), errorBytes)], "")
	return result
}

func (r reply) printedError(otherwise string) (code, text string) {
	for _, printed := range []string{r.log, r.body} {
		if code, text, found := logs.ErrorIn(nodeFooter.ReplaceAllString(printed, "")); found {
			return code, text
		}
	}
	return "", otherwise
}

var (
	htmlBreak = regexp.MustCompile(`(?i)<(br|/p|/h\d|/title|/pre)[^>]*>`)
	htmlTag   = regexp.MustCompile(`(?is)<(style|script)\b.*?</(style|script)>|<[^>]*>`)
)

// httpReason reads the reason in an error page or document, if it gives one.
func (r reply) httpReason() string {
	if origin.IsDocument(r.body) {
		for _, field := range []string{"error.message", "message", "detail", "error", "title"} {
			if reason := gjson.Get(r.body, field).Str; reason != "" {
				return reason
			}
		}
	} else if strings.HasPrefix(r.body, "<") {
		r.body = html.UnescapeString(strings.ReplaceAll(htmlTag.ReplaceAllString(htmlBreak.ReplaceAllString(r.body, "\n"), ""), "&nbsp;", " "))
	}
	code, text := r.printedError(lastLine(r.body))
	return strings.Trim(code+": "+text, ": ")
}

// nodeFooter follows whatever Node did not catch.
var nodeFooter = regexp.MustCompile(`(?m)^(Node\.js v[\d.]+|\(Use .node --trace-.*)\r?$`)

// lastLine leaves out a JSON document, which is more likely the message than a reason.
func lastLine(text string) string {
	text = strings.TrimSpace(nodeFooter.ReplaceAllString(text, ""))
	line := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	if line == "}" || origin.IsDocument(line) {
		return ""
	}
	return line
}

var errorFields = []string{"errorMessage", "errorType", "stackTrace", "trace", "requestId", "cause", "causes"}

// lambdaError reads the object in which Lambda's runtimes report an exception, if that ends
// the output. The runtime emulator and `sam local invoke` give no other sign of one.
func lambdaError(body string) (code, text string, found bool) {
	last := body[strings.LastIndex(body, "\n{")+1:]
	if !strings.HasPrefix(last, "{") || !strings.Contains(last, `"error`) {
		return "", "", false
	}
	onlyErrorFields, isLog := true, false
	gjson.Parse(last).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "errorType":
			code = value.Str
		case "errorMessage":
			text = value.Str
		case "level", "severity", "log_level":
			isLog = true
		}
		onlyErrorFields = onlyErrorFields && slices.Contains(errorFields, key.Str)
		return true
	})
	if isLog || code+text == "" || (!onlyErrorFields && (code == "" || text == "")) {
		return "", "", false
	}
	return code, text, true
}
