// Package textfile reads text as people save it: gzipped or not, in UTF-8,
// UTF-16 or UTF-32, with or without a byte-order mark, with any line ending.
// What comes out is UTF-8 with line feeds. Bytes that are not valid UTF-8 pass
// through, for the caller to refuse or escape.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// MaxWhole is the most text that ReadAll and ReadFile return.
const MaxWhole = 64 << 20

const (
	bufferSize = 64 << 10
	// A download of a gzipped object is sometimes gzipped again.
	maxGzipLayers = 3
)

// NewReader returns the text in r. A stream that is cut short or damaged ends
// in an error, never in io.EOF.
func NewReader(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, bufferSize)
	for layers := 0; ; layers++ {
		head, err := in.Peek(8)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if !bytes.HasPrefix(head, []byte("\x1f\x8b")) {
			return decode(in, head)
		}
		if layers == maxGzipLayers {
			return nil, fmt.Errorf("it is gzipped more than %d times; unpack it first", maxGzipLayers)
		}
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, damagedGzip(err)
		}
		in = bufio.NewReaderSize(gzipReader{unzipped}, bufferSize)
	}
}

// Open is NewReader for a file. Its errors name the path.
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := NewReader(file)
	if err != nil {
		_ = file.Close() // It was only read.
		return nil, named(path, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{text, file}, nil
}

// ReadAll returns all the text in r.
func ReadAll(r io.Reader) ([]byte, error) {
	text, err := NewReader(r)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(text, MaxWhole+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxWhole {
		return nil, fmt.Errorf("it holds more than %d MiB of text; check that it is the right file", MaxWhole>>20)
	}
	return data, nil
}

// ReadFile returns all the text in a file. Its errors name the path.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It is only read.
	data, err := ReadAll(file)
	if err != nil {
		return nil, named(path, err)
	}
	return data, nil
}

func named(path string, err error) error {
	if _, ok := errors.AsType[*os.PathError](err); ok {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

var notText = []struct{ magic, advice string }{
	{"PK\x03\x04", "it is a zip file or an Excel workbook; unzip it, or save the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "it is an old Office document; save it as CSV or plain text"},
	{"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
	{"\xfd7zXZ", "it is compressed with xz; unpack it first"},
	{"BZh91AY", "it is compressed with bzip2; unpack it first"},
	{`{\rtf`, "it is rich text; save it as plain text"},
}

func decode(in *bufio.Reader, head []byte) (io.Reader, error) {
	for _, format := range notText {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return nil, errors.New(format.advice)
		}
	}
	if wide := wideEncoding(head); wide != nil {
		in = bufio.NewReaderSize(transform.NewReader(in, wide.NewDecoder()), bufferSize)
	}
	// A tool that adds a mark without looking leaves two.
	for {
		mark, err := in.Peek(3)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if string(mark) != "\uFEFF" {
			return &lineFeeds{in: in}, nil
		}
		_, _ = in.Discard(3) // They are buffered.
	}
}

// wideEncoding goes by the byte-order mark, else by the zero bytes of leading ASCII.
func wideEncoding(head []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	ascii := func(zero, char int) bool {
		return len(head) >= 4 && head[zero] == 0 && head[zero+2] == 0 && head[char] != 0 && head[char+2] != 0
	}
	switch {
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), ascii(1, 0):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), ascii(0, 1):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// lineFeeds turns CRLF and a lone CR into LF.
type lineFeeds struct {
	in      io.Reader
	afterCR bool
}

func (r *lineFeeds) Read(p []byte) (int, error) {
	for {
		n, err := r.in.Read(p)
		if !r.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
			return n, err
		}
		kept := 0
		for _, b := range p[:n] {
			skip := b == '\n' && r.afterCR
			if r.afterCR = b == '\r'; r.afterCR {
				b = '\n'
			}
			if !skip {
				p[kept] = b
				kept++
			}
		}
		if kept > 0 || n == 0 || err != nil {
			return kept, err
		}
	}
}

type gzipReader struct{ in io.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedGzip(err)
	}
	return n, err
}

func damagedGzip(err error) error {
	return fmt.Errorf("its gzip data is cut short or damaged (%w); copy the file again", err)
}
