package logsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/undlq/undlq/internal/textfile"
)

const (
	// maxFileBytes bounds what is read of one file, after decompression.
	maxFileBytes = 1 << 30
	// maxEventBytes is far above the 1 MB that CloudWatch allows an event.
	maxEventBytes = 16 << 20
	blockBytes    = 256 << 10
)

// errStopped ends a reading whose Bound is set.
var errStopped = errors.New("a bound was reached")

// ReadFile gives the sink the events of a log file or an export.
func ReadFile(ctx context.Context, path string, sink Sink) (Reading, error) {
	file, err := os.Open(path)
	if err != nil {
		return Reading{}, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return Read(ctx, path, file, sink)
}

// Read is ReadFile for any stream. The events' Source is name.
func Read(ctx context.Context, name string, in io.Reader, sink Sink) (Reading, error) {
	f := &fileReader{ctx: ctx, name: name, sink: sink}
	err := f.read(in)
	switch {
	case errors.Is(err, errStopped):
	case ctx.Err() != nil:
		return f.Reading, ctx.Err()
	case err != nil:
		return f.Reading, fmt.Errorf("cannot read the logs in %s: %w", name, err)
	}
	return f.Reading, nil
}

// fileReader goes through a text in blocks. Events are slices of a block, so that a line costs no allocation.
type fileReader struct {
	Reading
	ctx  context.Context
	name string
	sink Sink

	in     io.Reader
	buffer []byte
	// text is what was read and not yet used, and total all that was read.
	text  string
	total int64
	ended bool

	export
}

// caption is a comment, a command or a code fence that was pasted along with an export.
var caption = regexp.MustCompile("^(\\s*(#|//|\\$ |```).*\n)*")

func (f *fileReader) read(in io.Reader) (err error) {
	if f.in, err = textfile.NewReader(in); err != nil {
		return err
	}
	if err := f.fill(); err != nil {
		return err
	}
	if isBinary(f.text) {
		return errors.New("it is not plain text; unpack it, or save it as UTF-8 text, JSON or CSV")
	}
	if rest := f.text[len(caption.FindString(f.text)):]; isJSONExport(rest) {
		f.text = rest
		err = f.readJSON()
	} else if start, comma, found := findHeader(f.text); found {
		f.text = f.text[start:]
		err = f.readCSV(comma)
	} else {
		err = f.readLines()
	}
	f.flushRows()
	return err
}

// fill adds a block to the text, or doubles a longer text.
func (f *fileReader) fill() error {
	switch {
	case f.ctx.Err() != nil:
		return f.ctx.Err()
	case f.total >= maxFileBytes:
		f.Bound = fmt.Sprintf("stopped after %d MiB", maxFileBytes>>20)
		return errStopped
	case f.sink.Full():
		f.Bound = sinkFull
		return errStopped
	}
	if size := max(blockBytes, len(f.text)); len(f.buffer) != size {
		f.buffer = make([]byte, size)
	}
	n := 0
	for n < len(f.buffer) && !f.ended {
		// io.ReadFull would give a short file the error of one that is cut short.
		more, err := f.in.Read(f.buffer[n:])
		if n, f.ended = n+more, err == io.EOF; err != nil && !f.ended {
			return err
		}
	}
	f.text, f.total = f.text+string(f.buffer[:n]), f.total+int64(n)
	return nil
}

// Read serves the text to a parser that takes a stream.
func (f *fileReader) Read(p []byte) (int, error) {
	for f.text == "" {
		if f.ended {
			return 0, io.EOF
		}
		if err := f.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.text)
	f.text = f.text[n:]
	return n, nil
}

// isBinary allows for colour codes, and for the NULs that begin a log that was truncated in place.
func isBinary(head string) bool {
	head = strings.TrimLeft(head, "\x00")
	head = head[:min(len(head), 4096)]
	controls := 0
	for _, r := range head {
		if r < ' ' && !unicode.IsSpace(r) && r != '\x1b' {
			controls++
		}
	}
	return controls*20 > len(head)
}
