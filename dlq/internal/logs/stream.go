package logs

import (
	"regexp"
	"slices"
	"strings"
)

// maxRecordBytes bounds a stack trace that is put together from lines.
const maxRecordBytes = 256 << 10

// stream puts one log stream's lines together, and follows Lambda's invocations in it.
type stream struct {
	pending Event
	lines   []string
	bytes   int
	// inTraceback lasts until Python's closing line, and inPanic through Go's frames.
	inTraceback, inPanic bool
	// inDetails follows a heading, under which a field's name stands alone on a line.
	inDetails bool

	invocation string
	// interleaved means that invocations overlap, so that a line's place says nothing of which it is from.
	interleaved bool
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")

// push returns the record that the event ends, if it starts a new one.
func (s *stream) push(event Event) (whole Event, ok bool) {
	text := strings.TrimRight(event.Text, "\r\n")
	if strings.ContainsAny(text, "\r\u00a0\x1b") {
		text = colours.ReplaceAllString(lineBreaks.Replace(text), "")
	}
	if len(s.lines) == 0 || !s.continues(text) {
		whole, ok = s.pop()
		s.pending = event
	}
	if s.bytes += len(text); s.bytes <= maxRecordBytes || len(s.lines) == 0 {
		s.lines = append(s.lines, text)
	}
	s.inTraceback = strings.HasSuffix(text, traceback) || (s.inTraceback && indented(text))
	s.inPanic = s.inPanic || strings.HasPrefix(text, "goroutine ")
	s.inDetails = s.inDetails || isHeading(text)
	return whole, ok
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

func (s *stream) pop() (Event, bool) {
	whole, ok := s.pending, len(s.lines) > 0
	whole.Text = strings.TrimRight(strings.Join(s.lines, "\n"), "\n")
	s.pending, s.lines, s.bytes, s.inTraceback, s.inPanic, s.inDetails = Event{}, nil, 0, false, false, false
	return whole, ok
}

const traceback = "Traceback (most recent call last):"

var (
	continuations = []string{traceback, "Caused by", "During handling of", "The above exception", "goroutine ", "[signal ", "--- ", "---> ", "}", "]", "Runtime.ExitError"}
	fieldName     = regexp.MustCompile(`^[\w.-]+$`)
	goFrame       = regexp.MustCompile(`^(created by |[\w./*()\[\]-]+\(.*\)$)`)
)

func indented(text string) bool { return text == "" || text[0] == ' ' || text[0] == '\t' }

func (s *stream) continues(text string) bool {
	switch {
	case indented(text), slices.ContainsFunc(continuations, func(start string) bool { return strings.HasPrefix(text, start) }):
		return true
	case s.inDetails && fieldName.MatchString(text):
		return true
	case s.inPanic:
		return goFrame.MatchString(text)
	case s.inTraceback:
		_, ok := named(text)
		return ok
	}
	// Java, .NET and Node print the exception on a bare line under the logger's.
	name, _, _ := strings.Cut(text, ":")
	return len(s.lines) == 1 && isException(name) && levelOf(s.lines[0]) >= warning && !strings.Contains(s.lines[0], "\n")
}

// within returns a record's request and trace IDs, closest first.
func (s *stream) within(text string, marks marks) []string {
	starts := strings.Contains(text, "START RequestId: ") || strings.Contains(text, `"platform.start"`)
	ends := strings.Contains(text, "END RequestId: ") || strings.Contains(text, `"platform.report"`)
	switch {
	case len(marks.requests) == 0:
	case starts:
		s.invocation = strings.Clone(marks.requests[0])
	case ends:
		s.interleaved = s.interleaved || (s.invocation != "" && s.invocation != marks.requests[0])
		s.invocation = ""
	}
	if s.invocation == "" || s.interleaved || marks.leading {
		return marks.requests
	}
	others := slices.DeleteFunc(marks.requests, func(id string) bool { return id == s.invocation })
	return append([]string{s.invocation}, others...)
}
