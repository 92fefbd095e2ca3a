package logs

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/internal/logsource"
)

// maxRecordBytes bounds a stack trace that is put together from lines.
const maxRecordBytes = 256 << 10

type streamKey struct {
	source, name string
	part         int
	excerpt      bool
}

// stream puts one log stream's lines together, and follows Lambda's invocations in it.
type stream struct {
	streamKey
	clock
	// first and last bound the times that its events came with, in Unix milliseconds.
	first, last int64
	surroundings
	// interludes, and the templates of the last lines, are by thread.
	interludes map[uint32]*interlude
	templates  map[uint32]uint32

	draft
	// invocations are those under way. overlapping means that there have been several at once.
	invocations []uint64
	overlapping bool
}

// draft is a record that may have more lines to come.
type draft struct {
	pending Event
	lines   []string
	bytes   int
	// inTraceback lasts until Python's closing line, and inPanic through Go's frames.
	inTraceback, inPanic bool
	// inDetails follows a heading, under which a field's name stands alone on a line.
	inDetails bool
	hasFrames bool
	// margin is the logger's prefix before a stack trace, which it may put before each of its lines.
	margin string
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")

// push returns the record that the event ends, if it starts a new one.
func (s *stream) push(event Event) (whole Event, ok bool) {
	text := strings.TrimRight(logsource.Plain(event.Text), " \t\r\n")
	if strings.IndexByte(text, '\r') >= 0 {
		text = lineBreaks.Replace(text)
	}
	if !event.At.IsZero() {
		if s.last = event.At.UnixMilli(); s.first == 0 {
			s.first = s.last
		}
	}
	// Guzzle puts the server's answer on a line of its own.
	if last := len(s.lines) - 1; last >= 0 && !s.excerpt && len(s.lines[last]) < maxLineBytes && strings.HasSuffix(s.lines[last], "` response:") && !startsWithTime(text) {
		s.lines[last] += " " + text
		return whole, false
	}
	text = s.withoutMargin(text)
	// Excerpts are neighbours only if they were written together.
	apart := s.excerpt && (event.At.Before(s.pending.At) || event.At.Sub(s.pending.At) > 20*time.Millisecond)
	if len(s.lines) == 0 || apart || !s.continues(text) {
		whole, ok = s.pop()
		s.pending = event
	} else {
		s.hasFrames = s.hasFrames || isFrame(strings.TrimSpace(text))
	}
	if s.bytes += len(text); s.bytes <= maxRecordBytes || len(s.lines) == 0 {
		s.lines = append(s.lines, text)
	}
	margin, opens := strings.CutSuffix(text, traceback)
	if s.inTraceback = opens || (s.inTraceback && indented(text)); opens {
		s.margin = margin
	}
	s.inPanic = s.inPanic || strings.HasPrefix(text, "goroutine ")
	s.inDetails = s.inDetails || isHeading(text)
	return whole, ok
}

// withoutMargin drops the prefix from a line of a stack trace, where a logger or pm2 has put one before each.
func (d *draft) withoutMargin(text string) string {
	if d.inTraceback && hasMargin(text, d.margin) {
		return text[len(d.margin):]
	}
	if at := strings.Index(text[:min(len(text), headerBytes)], "at "); at > 1 && len(d.lines) == 1 && (text[at-1] == '\t' || strings.HasSuffix(text[:at], "   ")) {
		if margin := strings.TrimRight(text[:at], " \t"); hasMargin(d.lines[0], margin) && !strings.Contains(margin, `\n`) {
			d.margin = margin
		}
	}
	if hasMargin(text, d.margin) {
		if rest := strings.TrimPrefix(text[len(d.margin):], " "); strings.HasPrefix(rest, "  ") || strings.HasPrefix(rest, "\t") || isContinuation(rest) {
			return rest
		}
	}
	return text
}

func isContinuation(text string) bool {
	return slices.ContainsFunc(continuations, func(start string) bool { return strings.HasPrefix(text, start) })
}

// hasMargin allows for the time's having moved on.
func hasMargin(text, margin string) bool {
	const timeBytes = 28
	if margin == "" || len(text) < len(margin) {
		return false
	}
	for i := range len(margin) {
		if text[i] != margin[i] && (i >= timeBytes || classOf[text[i]] != digits) {
			return false
		}
	}
	return true
}

func (s *stream) pop() (Event, bool) {
	whole, ok := s.pending, len(s.lines) > 0
	whole.Text = strings.TrimRight(strings.Join(s.lines, "\n"), "\n")
	clear(s.lines)
	s.draft = draft{lines: s.lines[:0]}
	return whole, ok
}

const traceback = "Traceback (most recent call last):"

var (
	continuations = []string{"Caused by", "During handling of", "The above exception", "goroutine ", "[signal ", "--- ", "---> ", "}", "]", `"}`,
		"Runtime.ExitError", "Stack trace:", "[stacktrace]", "[previous exception]", "Next ", "Last message", `"""`}
	fieldName = regexp.MustCompile(`^[\w.-]+(?: -> [\w.-]+)*$`)
	goFrame   = regexp.MustCompile(`^(created by |[\w./*()\[\]-]+(\(.*\)|\.\w+)$)`)
	// A driver adds "DETAIL: …" or "[SQL: …]" to its error.
	remark = regexp.MustCompile(`^(?:[\[(]|[A-Z]+(?: \d+)?: )`)
)

// indented also takes the frame that Loguru points at.
func indented(text string) bool {
	return text == "" || text[0] == ' ' || text[0] == '\t' || strings.HasPrefix(text, `> File "`)
}

func (d *draft) continues(text string) bool {
	switch {
	case indented(text):
		// Java indents its frames with tabs, so a line with spaces before it is another print.
		isJava := (d.hasFrames && strings.HasPrefix(d.lines[len(d.lines)-1], "\t")) || strings.HasPrefix(d.lines[0], "java.")
		return !isPadded(text) && (!isJava || !strings.HasPrefix(text, " ") || isFrame(strings.TrimSpace(text)))
	case text[0] == '{' || startsWithTime(text) || isGlog(text) || strings.Contains(text, " RequestId: "):
		return false
	case len(d.lines) == 1 && strings.HasPrefix(d.lines[0], "{") && strings.HasSuffix(d.lines[0], "}"):
		return false
	case sharesPrefix(text, d.lines[0]):
		return false
	case isFrame(text), isContinuation(text):
		return true
	case isRustPanic(d.lines[len(d.lines)-1]), !d.hasFrames && strings.HasSuffix(text, "):") && strings.Count(d.lines[0], "(") > strings.Count(d.lines[0], ")"):
		return true
	case len(d.lines) == 1 && isJavaReport(d.lines[0]+"\n"+text):
		return true
	case d.inDetails && fieldName.MatchString(text):
		return true
	case d.inPanic:
		return goFrame.MatchString(text)
	case d.inTraceback:
		_, ok := named(text)
		return ok
	}
	afterBlank, first := d.lines[len(d.lines)-1] == "", d.lines[0]
	// A logger writes a record at once. Two prints may have another worker's between them.
	logged := levelOf(first) >= warning
	if text == traceback {
		return afterBlank || (logged && !slices.Contains(d.lines, traceback)) || d.lines[len(d.lines)-1] == `"""`
	}
	if logged && len(d.lines) == 1 && startsWithTime(first) && strings.HasPrefix(text, "error: ") {
		return true // That is the class of node-postgres's errors.
	}
	if (!logged && first != traceback) || strings.HasPrefix(text, "PHP ") {
		return false
	}
	// Java, .NET and Node print the exception on a bare line under the logger's.
	// A database's "ERROR:" after the class is no level.
	if name, _, _ := strings.Cut(text, ":"); (isException(name) && levelOf(name) == unlevelled) || isQualified(name) {
		return logged && !d.hasFrames && !strings.Contains(first, "\n") && (len(d.lines) == 1 || !slices.ContainsFunc(d.lines, hasException))
	}
	if levelOf(text) != unlevelled {
		return false
	}
	// Any other bare line is a further paragraph, unless it may be a print about the next message.
	return afterBlank || (logged && strings.HasSuffix(d.lines[len(d.lines)-1], ":")) || (remark.MatchString(text) && !timeInPrefix.MatchString(text)) || (logged && !d.hasFrames && !slices.ContainsFunc(strings.Fields(text), looksGenerated))
}

// sharesPrefix reports a line that begins with the same bracket as the record, as "[Nest]" begins each of that logger's.
func sharesPrefix(text, first string) bool {
	end := strings.IndexByte(text, ']')
	return text[0] == '[' && end > 0 && strings.HasPrefix(first, text[:end+1])
}

// isPadded reports a new record with a space before it, as when a logger aligns " INFO" with "ERROR".
func isPadded(text string) bool {
	first, rest, _ := strings.Cut(strings.TrimLeft(text, " "), " ")
	if strings.HasPrefix(text, "  ") {
		// Rich leaves a time blank that it has printed before, and pads the level too.
		return (strings.HasPrefix(rest, " ") && levels[first] != unlevelled) || (len(first) == len(time.DateOnly) && startsWithTime(first))
	}
	return strings.HasPrefix(text, " ") && (levels[first] != unlevelled || startsWithTime(text))
}

var timeInPrefix = regexp.MustCompile(`^[\[(].{0,40}\d:\d\d:\d\d`)

func hasException(line string) bool {
	_, ok := inlineException(line)
	return ok
}

// lastStatement returns the template of the thread's line before this one.
func (s *stream) lastStatement(m *marks) uint32 {
	const mostThreads = 1024
	last, known := s.templates[m.thread]
	if known || len(s.templates) < mostThreads {
		s.templates[m.thread] = m.template
	}
	return last
}

// follow adds the Lambda invocation under way to a record's requests.
func (s *stream) follow(text string, m *marks) {
	if head := text[:min(len(text), headerBytes)]; len(m.requests) > 0 && (strings.Contains(head, "RequestId: ") && containsAny(head, "T RequestId: ", "END RequestId: ") || strings.Contains(head, "platform.")) {
		id := m.requests[0]
		switch {
		case strings.Contains(text, "START RequestId: ") || strings.Contains(text, `"platform.start"`):
			// One of Lambda's streams has one invocation at a time. A file may hold several streams.
			if s.name != "" && !s.overlapping {
				s.invocations = nil
			}
			const mostAtOnce = 256
			s.invocations = append(s.invocations[max(len(s.invocations)-mostAtOnce, 0):], id)
		case strings.Contains(text, "END RequestId: ") || strings.Contains(text, "REPORT RequestId: ") || strings.Contains(text, `"platform.report"`):
			s.overlapping = s.overlapping || (len(s.invocations) > 0 && !slices.Contains(s.invocations, id))
			s.invocations = slices.DeleteFunc(s.invocations, func(open uint64) bool { return open == id })
		}
		m.leading = true
	}
	if at := slices.IndexFunc(m.requests, func(id uint64) bool { return slices.Contains(s.invocations, id) }); at >= 0 {
		m.requests[0], m.requests[at], m.leading = m.requests[at], m.requests[0], true
	} else if len(s.invocations) == 1 && !s.excerpt && !m.leading {
		m.requests, m.leading = slices.Insert(m.requests, 0, s.invocations[0]), true
	}
}
