package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	// maxLineBytes leaves room for a fetched payload beside SQS's 1 MiB.
	maxLineBytes = 512 << 20
	// maxSegmentBytes bounds a segment as stored, which is read whole.
	maxSegmentBytes = 1 << 30
	chunkBytes      = 64 << 10
)

var errTooLarge = fmt.Errorf("a segment may not be over %d MiB", maxSegmentBytes>>20)

// compressors are reused because each holds about a megabyte of tables.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only an unknown level fails.
	return writer
}}

func encodeSegment(messages []*Message) ([]byte, error) {
	var out, lines bytes.Buffer
	zip := compressors.Get().(*gzip.Writer)
	defer func() {
		zip.Reset(nil)
		compressors.Put(zip)
	}()
	zip.Reset(&out)
	for i, m := range messages {
		if err := appendLine(&lines, m); err != nil {
			return nil, err
		}
		if lines.Len() >= chunkBytes || i == len(messages)-1 {
			if _, err := lines.WriteTo(zip); err != nil {
				return nil, err
			}
		}
	}
	if err := zip.Close(); err != nil {
		return nil, err
	}
	if out.Len() > maxSegmentBytes {
		return nil, errTooLarge
	}
	return out.Bytes(), nil
}

func decodeSegment(data []byte) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		text, err := unzip(data)
		if err != nil {
			yield(nil, fmt.Errorf("the segment is damaged (%w); put back a good copy, or move it away to read the others", err))
			return
		}
		lines := bufio.NewScanner(text)
		lines.Buffer(make([]byte, chunkBytes), maxLineBytes+1)
		number := 1
		for ; lines.Scan(); number++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			m, err := Unmarshal(lines.Bytes())
			if err != nil {
				yield(nil, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if !yield(m, nil) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, fmt.Errorf("line %d: %w", number, err))
		}
	}
}

// unzip checks the whole segment first. The checksum comes last, and by then a
// reader could have sent on a damaged line.
func unzip(data []byte) (io.Reader, error) {
	if bytes.HasPrefix(data, []byte("{")) {
		return bytes.NewReader(data), nil // Browsers unzip what they download.
	}
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		_, err = io.Copy(io.Discard, zip)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("the file is cut short after %d bytes", len(data))
	}
	if err != nil {
		return nil, err
	}
	return zip, zip.Reset(bytes.NewReader(data))
}
