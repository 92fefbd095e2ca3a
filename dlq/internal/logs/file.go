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
		// A line without a time is as old as the one before it.
		if at, ok := timeIn(event.Text); ok {
			event.At = at
			if parts := tailPrefix.FindStringSubmatch(event.Text); parts != nil {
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

// timeIn reads a time near the start of a line, or in a JSON line's usual fields. One without a zone is taken as UTC.
func timeIn(line string) (time.Time, bool) {
	line = line[:min(len(line), 256)]
	if strings.HasPrefix(line, "{") {
		_, after, found := cutLast(line, `"timestamp":`, `"@timestamp":`, `"time":`, `"ts":`, `"@t":`, `"asctime":`)
		if line = after; !found {
			return time.Time{}, false
		}
	}
	const layout = "2006-01-02T15:04:05"
	start := strings.Index(line[:min(len(line), 16)], "20")
	if start < 0 || len(line) < start+len(layout) {
		return time.Time{}, false
	}
	end := len(line) - len(strings.TrimLeft(line[start+len(layout):], "0123456789.,:+-Z"))
	stamp := strings.ReplaceAll(line[start:start+10], "/", "-") + "T" + strings.TrimRight(line[start+11:end], ",:-")
	for _, form := range [...]string{time.RFC3339, layout, layout + "Z0700"} {
		if at, err := time.Parse(form, stamp); err == nil {
			return at.UTC(), true
		}
	}
	return time.Time{}, false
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
