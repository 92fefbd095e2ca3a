// Package textfile reads text as people save it: gzipped or not, in UTF-8 or, with a
// byte-order mark, UTF-16 or UTF-32, and with any line ending. What comes out is UTF-8
// with line feeds. Bytes that are not valid UTF-8 pass through, for the caller to refuse or escape.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// MaxWhole is the most text that ReadAll and ReadFile return.
const MaxWhole = 64 << 20

// NewReader returns the text in r. A stream that is cut short or damaged ends in an error, never in io.EOF.
func NewReader(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	head, err := in.Peek(16)
	text := &lineFeeds{gzipped: bytes.HasPrefix(head, []byte("\x1f\x8b"))}
	if text.gzipped {
		if r, err = gzip.NewReader(in); err == nil {
			in = bufio.NewReaderSize(r, 64<<10)
			head, err = in.Peek(16)
		}
	}
	decoder := unicode.BOMOverride(transform.Nop)
	switch nuls := bytes.Count(head, []byte{0}); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, text.explain(err)
	case bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(head, []byte("\x00\x00\xfe\xff")):
		decoder = utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM).NewDecoder()
	case nuls > 0 && nuls < len(head) && head[0] < 0xfe: // A log that was truncated in place begins with nothing but NULs.
		return nil, errors.New("it is not plain text; unpack it, or save it as UTF-8 text")
	}
	text.in = transform.NewReader(in, decoder)
	return text, nil
}

// ReadAll returns all the text in r.
func ReadAll(r io.Reader) ([]byte, error) {
	text, err := NewReader(r)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(text, MaxWhole+1))
	if len(data) > MaxWhole {
		return nil, fmt.Errorf("it holds more than %d MiB of text; check that it is the right file", MaxWhole>>20)
	}
	return data, err
}

// ReadFile returns all the text in a file.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It is only read.
	return ReadAll(file)
}

// lineFeeds turns CRLF and a lone CR into LF.
type lineFeeds struct {
	in               io.Reader
	gzipped, afterCR bool
}

func (r *lineFeeds) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	text := p[:n]
	if r.afterCR {
		text = bytes.TrimPrefix(text, []byte("\n"))
	}
	if n > 0 {
		r.afterCR = p[n-1] == '\r'
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return copy(p, text), r.explain(err)
}

func (r *lineFeeds) explain(err error) error {
	if r.gzipped && err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("its gzip data is cut short or damaged (%w); copy the file again", err)
	}
	return err
}
