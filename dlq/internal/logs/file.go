package logs

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/textfile"
)

// maxFileBytes bounds what is read of one file, after decompression.
const maxFileBytes = 1 << 30

// Reading is how much of a source was read.
type Reading struct {
	Events int
	Bytes  int64
	// Bound says which bound ended the reading, if one did.
	Bound string
}

func (r *Reading) count(text string) { r.Events, r.Bytes = r.Events+1, r.Bytes+int64(len(text)) }

// exportStart begins the output of `aws logs filter-log-events` and `get-log-events`.
var exportStart = regexp.MustCompile(`^\s*\{\s*"events"\s*:`)

// ReadFile adds a file of log lines, the output of `aws logs tail`, or the JSON of `aws logs filter-log-events`.
func (j *Joiner) ReadFile(ctx context.Context, path string) (Reading, error) {
	file, err := os.Open(path)
	if err != nil {
		return Reading{}, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	text, err := textfile.NewReader(file)
	if err != nil {
		return Reading{}, fmt.Errorf("cannot read the log file %s: %w", path, err)
	}
	limited := &io.LimitedReader{R: text, N: maxFileBytes}
	reader := bufio.NewReaderSize(limited, 64<<10)
	read := j.readLines
	if start, _ := reader.Peek(64); exportStart.Match(start) { // A shorter file is peeked whole.
		read = j.readExport
	}
	reading, err := read(ctx, path, reader)
	if limited.N == 0 {
		reading.Bound, err = fmt.Sprintf("stopped after %d MiB", maxFileBytes>>20), nil
	}
	if err != nil {
		return reading, fmt.Errorf("cannot read the log file %s after %d events: %w", path, reading.Events, err)
	}
	return reading, nil
}

// tailPrefix is what `aws logs tail` puts before each event: its time and its stream.
var tailPrefix = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT[\d:.]+\+00:00) (\S*/\S+) `)

func (j *Joiner) readLines(ctx context.Context, path string, reader *bufio.Reader) (reading Reading, err error) {
	event := Event{Source: path}
	for err == nil {
		if event.Text, err = reader.ReadString('\n'); event.Text == "" {
			break
		}
		reading.count(event.Text)
		if event.At = (time.Time{}); strings.Contains(event.Text, "+00:00 ") {
			if parts := tailPrefix.FindStringSubmatch(event.Text); parts != nil {
				event.At, _ = time.Parse(time.RFC3339, parts[1]) // Failing that, the text may have a time.
				event.Stream, event.Text = parts[2], event.Text[len(parts[0]):]
			}
		}
		j.Add(event)
		if err == nil {
			err = ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return reading, err
}

func (j *Joiner) readExport(ctx context.Context, path string, reader *bufio.Reader) (reading Reading, err error) {
	for decoder := json.NewDecoder(reader); ctx.Err() == nil; {
		var page struct {
			Events []struct {
				LogStreamName, Message string
				Timestamp              int64
			}
		}
		if err := decoder.Decode(&page); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return reading, err
		}
		for _, e := range page.Events {
			reading.count(e.Message)
			j.Add(Event{At: time.UnixMilli(e.Timestamp).UTC(), Source: path, Stream: e.LogStreamName, Text: e.Message})
		}
	}
	return reading, ctx.Err()
}
