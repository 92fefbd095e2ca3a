package stored

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// The limits of one value in a file. A top-level array may be of any length.
const (
	maxValueBytes = 64 << 20
	maxValueDepth = 10_000
)

// A place counts lines and bytes from 1.
type place struct{ line, column int }

func (p place) after(text []byte) place {
	last := bytes.LastIndexByte(text, '\n')
	if last < 0 {
		return place{p.line, p.column + len(text)}
	}
	return place{p.line + bytes.Count(text, []byte{'\n'}), len(text) - last}
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d, column %d: %w", p.line, p.column, fmt.Errorf(format, args...))
}

// A scanner cuts a stream into JSON values. Unlike json.Decoder it knows the
// line of each, and bounds their size.
type scanner struct {
	in    *bufio.Reader
	at    place
	value []byte
}

func newScanner(text io.Reader) *scanner {
	return &scanner{in: bufio.NewReaderSize(text, 64<<10), at: place{1, 1}}
}

// peek returns the next byte that is not a blank or the byte-order mark of an appended file.
func (s *scanner) peek() (byte, error) {
	for {
		next, err := s.in.Peek(1)
		if errors.Is(err, io.EOF) {
			return 0, err
		} else if err != nil {
			return 0, s.at.errorf("%w", err)
		}
		switch c := next[0]; c {
		case ' ', '\t', '\n':
			s.skip(1)
		case "\uFEFF"[0]:
			if mark, _ := s.in.Peek(3); string(mark) != "\uFEFF" {
				return c, nil
			}
			s.skip(3)
		default:
			return c, nil
		}
	}
}

// skip passes bytes that have been peeked at.
func (s *scanner) skip(n int) {
	passed, _ := s.in.Peek(n)
	s.at = s.at.after(passed)
	_, _ = s.in.Discard(n)
}

// next returns the valid JSON value that begins at the byte last peeked at.
func (s *scanner) next() ([]byte, error) {
	start := s.at
	s.value = s.value[:0]
	var e extent
	for ended := false; !ended; {
		if _, err := s.in.Peek(1); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, s.at.errorf("%w", err)
		}
		chunk, _ := s.in.Peek(s.in.Buffered())
		var n int
		n, ended = e.scan(chunk)
		s.value = append(s.value, chunk[:n]...)
		s.skip(n)
		if e.depth > maxValueDepth {
			return nil, start.errorf("this value nests more than %d levels deep; check that it is the right file", maxValueDepth)
		}
		if len(s.value) > maxValueBytes {
			return nil, s.diagnose(start)
		}
	}
	if !gjson.ValidBytes(s.value) {
		return nil, s.diagnose(start)
	}
	if !utf8.Valid(s.value) {
		return nil, start.after(s.value[:validPrefix(s.value)]).errorf("this is not UTF-8; save the file as UTF-8, so that no message is altered")
	}
	return s.value, nil
}

func validPrefix(text []byte) (n int) {
	for n < len(text) {
		r, size := utf8.DecodeRune(text[n:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		n += size
	}
	return n
}

func (s *scanner) diagnose(start place) error {
	if !strings.ContainsRune(`{["`, rune(s.value[0])) {
		return start.errorf("%s is not JSON; %s", quote(strings.TrimSpace(string(s.value))+s.restOfLine()), knownForms)
	}
	syntax, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(s.value, new(json.RawMessage)))
	switch {
	case invalid && !strings.HasPrefix(syntax.Error(), "unexpected end") && int(syntax.Offset) <= len(s.value) && !s.atEnd(syntax):
		return start.after(s.value[:max(syntax.Offset-1, 0)]).errorf(
			"%w, in the JSON that begins on line %d; mend or remove it", syntax, start.line)
	case len(s.value) > maxValueBytes:
		return start.errorf("this value is larger than %d MiB; save the messages as JSON Lines or as one array", maxValueBytes>>20)
	}
	return s.cutShort(start)
}

// atEnd reports an error that only the end of the file caused.
func (s *scanner) atEnd(syntax *json.SyntaxError) bool {
	_, err := s.in.Peek(1)
	last := s.value[len(s.value)-1]
	return err != nil && int(syntax.Offset) == len(s.value) && (last == '\n' || strings.Contains(syntax.Error(), "character ' '"))
}

func (s *scanner) cutShort(start place) error {
	return s.at.errorf("the file ends inside the JSON that begins on line %d, so it was cut short; save it again", start.line)
}

func (s *scanner) restOfLine() string {
	rest, _ := s.in.Peek(min(s.in.Buffered(), 80))
	rest, _, _ = bytes.Cut(rest, []byte{'\n'})
	return string(rest)
}

// An extent finds where a value ends, valid or not.
type extent struct {
	depth                     int
	begun, inString, inEscape bool
}

// scan returns how much of the chunk belongs to the value, and whether that is its end.
func (e *extent) scan(chunk []byte) (n int, ended bool) {
	for i, c := range chunk {
		switch {
		case e.inEscape:
			e.inEscape = false
		case e.inString:
			e.inEscape, e.inString = c == '\\', c != '"'
			if c == '\n' || !e.inString && e.depth == 0 {
				return i + 1, true
			}
		case e.begun && e.depth == 0 && strings.IndexByte(" \t\n,[]{}\"", c) >= 0:
			return i, true
		case c == '"':
			e.inString = true
		case c == '{' || c == '[':
			if e.depth++; e.depth > maxValueDepth {
				return i + 1, true
			}
		case c == '}' || c == ']':
			if e.depth--; e.depth <= 0 {
				return i + 1, true
			}
		}
		e.begun = true
	}
	return len(chunk), false
}
