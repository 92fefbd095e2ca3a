package logs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/group"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// strength is how much a failure says.
type strength uint8

const (
	none strength = iota
	// vague says only that something failed.
	vague
	// summary says what could not be done, as "payment failed" does. Another line may say why.
	summary
	// worded is an error in the logger's own words.
	worded
	exception
)

// failure is the error in a record.
type failure struct {
	code, text string
	// masked is kept by kind.
	masked   string
	strength strength
	level    level
	// fatal means that it ended the invocation, and ofBatch that the logger calls it a whole batch's, or ofRecord one record's.
	fatal, ofBatch, ofRecord bool
	// aside means that it is about the consumer's polling or telemetry, and ofOne that it is only an example from a list of failures.
	aside, ofOne bool
	// quiet means that nothing plainly marks it as an error, and unusual that it was taken for one as healthy messages have no such line.
	quiet, unusual bool
	// remark means that it is a sentence of the logger's, with no reason set off in it.
	remark bool
	// retried means that it is a warning of an attempt that the consumer repeats by itself.
	retried bool
	// inner holds the errors that it lists. listsBatch means that they are those of a batch's records.
	listsBatch bool
	inner      []innerError
	// after holds the statements that brought up a new ID since a wanted message was named.
	after []uint32
	// statement is the same for the errors that the logger introduces with the same words.
	statement uint32
	// fielded means that the logger gave the exception's class and text fields of their own.
	fielded bool
	// endpoint is set for SNS's record of a failed delivery.
	endpoint string
}

// weight orders the errors of one attempt. A warning is often of something that the consumer got over.
func (f *failure) weight() int {
	if f.level == warning || f.level == routine || f.aside || f.strength <= vague {
		return int(f.strength)
	}
	return int(f.strength + exception)
}

// isReason reports an error that can be why something else failed. Most warnings are not.
func (f *failure) isReason() bool { return !f.aside && (f.level != warning || f.retried) }

// differsFrom reports two reasons of which neither repeats the other.
func (f *failure) differsFrom(other *failure) bool {
	return min(f.strength, other.strength) > summary && !f.sameAs(other) && !strings.Contains(f.text, other.text) && !strings.Contains(other.text, f.text)
}

// rivals reports different reasons from one statement, and so two failures.
func (f *failure) rivals(other *failure) bool {
	return f.statement == other.statement && f.differsFrom(other)
}

// headOf returns a record's first line and, as .NET has the logger's words there, an indented second.
func headOf(record string) string {
	head := firstLine(record)
	if rest := record[len(head):]; strings.HasPrefix(rest, "\n      ") && !isFrame(strings.TrimSpace(rest)) {
		return record[:len(head)+1+len(firstLine(rest[1:]))]
	}
	return head
}

// leadIn returns how much of the record's first line comes before the error.
func (f *failure) leadIn(record string) int {
	lead := headOf(record)
	for _, part := range [...]string{shortName(f.code), f.text[:min(len(f.text), 12)]} {
		if at := strings.Index(lead, part); part != "" && at >= 0 {
			lead = lead[:at]
		}
	}
	// A reason in plain words keeps the logger's before it, as in "metrics flush failed: no answer".
	if words, _, found := strings.Cut(f.text, ": "); found && f.code == "" && strings.HasPrefix(record[len(lead):], words) && strengthOf(words) <= summary {
		return len(lead) + len(words)
	}
	// An exception's package is no more the logger's than its name is.
	return strings.LastIndexAny(lead, " \t\"'=(") + 1
}

// sameAs ignores the parts that vary, such as IDs and times.
func (f *failure) sameAs(other *failure) bool {
	return f.code == other.code && (f.text == other.text || f.kind() == other.kind())
}

func (f *failure) kind() string {
	if f.masked == "" {
		f.masked = f.code + ": " + group.Identity("", group.Mask(f.text))
	}
	return f.masked
}

// failureOf also reads an export's columns, which may hold the level or the error.
func failureOf(event Event) failure {
	f := failureIn(event.Text)
	if event.Columns == "" || f.strength == exception {
		return f
	}
	columns := gjson.Parse(event.Columns)
	row := fields{message: event.Text, level: levelOf(event.Text)}
	columns.ForEach(func(name, value gjson.Result) bool {
		if strings.EqualFold(name.Str, "status") {
			row.level = cmp.Or(row.level, levels[strings.ToUpper(value.Str)])
		}
		return true
	})
	if row.read(columns, false, 0); row.text+row.stack == "" && origin.IsDocument(event.Text) {
		return f
	}
	if other := row.failure(); other.strength > f.strength {
		return other
	}
	return f
}

func failureIn(text string) failure {
	if f, ok := platformFailure(text); ok {
		return f
	}
	if _, how, exited := strings.Cut(text, "Error: Runtime exited"); exited {
		// The panic or exception before it says more, if there is one.
		return failure{text: "Runtime exited" + firstLine(how), strength: vague, fatal: true}
	}
	f := loggedFailure(text)
	if f.strength == none {
		return f
	}
	if f.level < severe && isSurvived(text) {
		return failure{}
	}
	f.aside, f.ofOne, f.retried = isAside(text), isExample(text), containsAny(opening(text), "retry", "attempt")
	f.ofRecord = strings.Contains(text, "ecord") && oneRecord.MatchString(opening(text))
	// These are how Lambda's runtimes report what the handler did not catch.
	f.fatal = f.code == "panic" || strings.HasPrefix(text, "[ERROR] "+cmp.Or(f.code, "\n")) || isJavaReport(text) || isRubyReport(text) ||
		slices.ContainsFunc(unhandledMarks, func(mark string) bool { return strings.Contains(text, mark) })
	return f
}

func loggedFailure(text string) failure {
	if strings.Contains(text, "REPORT RequestId: ") || strings.Contains(text, `"platform.`) {
		return failure{}
	}
	line := fields{level: levelOf(text)}
	if f, ok := stackException(text); ok {
		f.level, f.ofBatch = line.level, isOfBatch(firstLine(text))
		return f
	}
	if strings.Contains(text, "[object] (") && line.level != routine {
		if f, ok := scriptException(text); ok {
			f.level = cmp.Or(line.level, levelNamed(gjson.Get(text, "level").String()))
			return f
		}
	}
	// Monolog ends a line with the extra data, of which there is seldom any.
	text = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(text), " []"), " []")
	if line.level > routine && strings.Contains(text, "=\n") {
		if block := errorBlock.FindStringSubmatch(text); block != nil {
			line.text = strings.Join(strings.Fields(blockMargin.Replace(block[1])), " ")
			return line.failure()
		}
	}
	brace, isDocument := lastDocument(text)
	switch {
	case isDocument:
		document := gjson.Parse(text[brace:])
		if f, ok := deliveryFailure(document); ok {
			return f
		}
		// A line that tells of no trouble may quote a payload, whose fields are not the logger's.
		words := withoutPrefix(text[:brace])
		if line.level > routine || (line.level == unlevelled && (words == "" || admitsFailure(words))) {
			line.read(document, false, 0)
		}
		if line.message = cmp.Or(line.message, words, line.body); line.message == "" && line.level == severe {
			line.message = text // The reason is in a field that has no known name.
		}
		return line.failure()
	case line.level != routine && (brace >= 0 || containsAny(text, "='", "\n    ")) && !strings.Contains(text, `="`):
		if (line.level > routine || admitsFailure(text[:max(brace, 0)])) && !looseQuote.MatchString(text) {
			line.readPrinted(text)
		}
	}
	if line.text == "" && strings.Contains(text, "=") && logfmtError.MatchString(text) {
		line.readLogfmt(text)
	}
	line.message = cmp.Or(line.message, text)
	return line.failure()
}

// looseQuote is a quote within an error that nothing escaped, as in error='sku' is required.
var looseQuote = regexp.MustCompile(`\berr(?:or)?='[^']*'(?:\w| \w+(?: |$))`)

// errorBlock is a field of several lines, as hclog and Charm's logger print it.
var (
	errorBlock  = regexp.MustCompile(`\n +err(?:or)?=((?:\n +[|│].*)+)`)
	blockMargin = strings.NewReplacer(" |", "", " │", "")
)

// lastDocument finds the JSON object that ends a line, or else the line's first brace.
func lastDocument(text string) (brace int, found bool) {
	const mostTries = 4
	brace = strings.IndexByte(text, '{')
	for at, tries := brace, 0; at >= 0 && tries < mostTries && strings.HasSuffix(text, "}"); tries++ {
		if origin.IsDocument(text[at:]) {
			return at, true
		}
		next := strings.Index(text[at:], " {")
		if at += next + 1; next < 0 {
			break
		}
	}
	return brace, false
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

var wholeBatch = regexp.MustCompile(`(?i)\b(?:batch(?: processing)? (?:failed|aborted|rolled back)|(?:process|processing|handle|handling) (?:the |a |sqs )?batch(?: of \d+ \w+)?\s*(?:[:,.]|$))`)

var oneRecord = regexp.MustCompile(`\brecord failed|(?:process|handl)\w* (?:the |a )?record\b`)

func isOfBatch(lead string) bool {
	return strings.Contains(lead, "atch") && wholeBatch.MatchString(lead)
}

// fromMessage takes a line with no field for its error.
func (l *fields) fromMessage() failure {
	words, _, quotes := strings.Cut(l.message, "{")
	if _, why, failed := strings.Cut(firstLine(words), " failed: "); failed && l.level == routine {
		if f, ok := inlineException(why); ok {
			return f
		}
	}
	text := withoutPrefix(strings.TrimSpace(firstLine(l.message)))
	if l.level == routine || (quotes && l.level == unlevelled && l.class == "" && !mayFail(strings.TrimSpace(words))) {
		return quietFailure(text, l.level)
	}
	if isFrame(text) {
		return failure{} // Some log the trace apart from its error.
	}
	if pydanticHeading.MatchString(text) {
		_, details, _ := strings.Cut(l.message, "\n")
		text = withFields(text + "\n" + details)
	}
	for line := range strings.Lines(l.message) {
		line = withoutPrefix(strings.TrimSpace(line))
		if f, ok := inlineException(line); ok {
			return f
		}
		// The reason may come in a paragraph of its own.
		if l.level >= warning && !isFrame(line) && !fieldLine.MatchString(line) && strengthOf(text) < worded && strengthOf(line) > strengthOf(text) {
			text = strings.TrimLeft(line, "|*• ")
		}
	}
	switch {
	case l.class != "":
		return thrown(l.class, text)
	case l.level < severe && !admitsFailure(text) && (l.level != warning || !warnsOfFailure(text)):
		return quietFailure(text, l.level)
	}
	f := described(text)
	f.remark = f.code == "" && !strings.Contains(text, ": ")
	return f
}

var aboutMessage = regexp.MustCompile(`^[^:]*\b(?i:message|msg|record|notification|event)\b[^:]*\d[^:]*$`)

// described makes a failure of an error's text, without "could not process message 12: " before it.
func described(text string) failure {
	if f, ok := inlineException(firstLine(text)); ok {
		return f
	}
	if text = strings.TrimSpace(text); strings.HasSuffix(firstLine(text), ":") {
		text = strings.Replace(text, "\n", " ", 1)
	}
	if lead, rest, found := strings.Cut(text, "}: "); found && strings.Contains(lead, " {") {
		text = rest // The lead quotes the message.
	}
	for {
		lead, rest, found := strings.Cut(text, ": ")
		if !found || (!isVague(lead) && !aboutMessage.MatchString(lead)) {
			break
		}
		text = rest
	}
	f := failure{text: trimContext(text)}
	f.strength = strengthOf(f.text)
	if f.text == "" {
		f.text = "an error was logged without a reason"
	}
	return f
}
