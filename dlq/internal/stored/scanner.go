package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// maxValueBytes bounds one value in a file. A top-level array may be of any length.
const maxValueBytes = 60 << 20

var errValueTooLarge = fmt.Errorf("this value is larger than %d MiB; save the messages as JSON Lines or as one array", maxValueBytes>>20)

// A place counts lines and bytes from 1.
type place struct{ line, column int }

func (p place) after(text []byte) place {
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		return place{p.line + bytes.Count(text, []byte{'\n'}), len(text) - last}
	}
	return place{p.line, p.column + len(text)}
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d, column %d: %w", p.line, p.column, fmt.Errorf(format, args...))
}

// A scanner hands a stream to json.Decoder a value at a time, so as to know the place of each and bound its size.
type scanner struct {
	text io.Reader
	// ahead holds the text from at on, as far as it was read. The decoder has been given its first lent bytes.
	ahead bytes.Buffer
	at    place
	lent  int
	// err is what ended the text.
	err error
}

// fill reads on until more than n bytes are ahead.
func (s *scanner) fill(n int) {
	if s.ahead.Len() <= n && s.err == nil {
		_, s.err = io.CopyN(&s.ahead, s.text, 64<<10)
	}
}

func (s *scanner) skip(n int) { s.at = s.at.after(s.ahead.Next(n)) }

// Read serves the decoder, which reads beyond the value's end.
func (s *scanner) Read(p []byte) (int, error) {
	if s.fill(s.lent); s.lent > maxValueBytes {
		return 0, errValueTooLarge
	} else if s.lent == s.ahead.Len() {
		return 0, s.err
	}
	n := copy(p, s.ahead.Bytes()[s.lent:])
	s.lent += n
	return n, nil
}

// peek returns the next byte that is not a blank or the byte-order mark of an appended file.
func (s *scanner) peek() (byte, error) {
	for {
		s.fill(utf8.UTFMax)
		switch r, size := utf8.DecodeRune(s.ahead.Bytes()); {
		case size == 0:
			return 0, s.at.errorf("%w", s.err)
		case !strings.ContainsRune(" \t\n\uFEFF", r):
			return s.ahead.Bytes()[0], nil
		default:
			s.skip(size)
		}
	}
}

// next returns the valid JSON value that begins at the byte last peeked at.
func (s *scanner) next() (value json.RawMessage, err error) {
	// gjson reads an object that is all here, and too short to nest too deep, several times as fast.
	value = []byte(gjson.GetBytes(s.ahead.Bytes()[:min(s.ahead.Len(), 20_000)], "..0").Raw)
	if s.lent = 0; s.ahead.Bytes()[0] != '{' || !gjson.ValidBytes(value) {
		err = json.NewDecoder(s).Decode(&value)
	}
	switch syntax, invalid := errors.AsType[*json.SyntaxError](err); {
	case invalid && !bytes.ContainsAny(s.ahead.Bytes()[:1], `{["`):
		return nil, s.at.errorf("%s is not JSON; %s", s.quoteLine(), knownForms)
	case invalid:
		return nil, s.at.after(s.ahead.Bytes()[:syntax.Offset-1]).errorf("%w, in the JSON that begins on line %d; fix or remove it", syntax, s.at.line)
	case errors.Is(err, io.ErrUnexpectedEOF) && errors.Is(s.err, io.EOF):
		return nil, s.cutShort(s.at)
	case err != nil:
		return nil, s.at.errorf("%w", err)
	case !utf8.Valid(value):
		return nil, s.at.after(value[:bytes.IndexRune(value, utf8.RuneError)]).errorf("this is not UTF-8; save the file as UTF-8, so that no message is altered")
	}
	s.skip(len(value))
	return value, nil
}

func (s *scanner) cutShort(start place) error {
	return s.at.after(s.ahead.Bytes()).errorf("the file ends inside the JSON that begins on line %d, so it was cut short; save it again", start.line)
}

func (s *scanner) quoteLine() string {
	line, _, _ := bytes.Cut(s.ahead.Bytes(), []byte{'\n'})
	return quote(string(line))
}
