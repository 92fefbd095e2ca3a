package logsource

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var arrayOfRows = regexp.MustCompile(`^\s*\[\s*(\{\s*"|\[\s*\{|\]\s*$)`)

// isJSONExport tells an export from a consumer's own JSON lines.
func isJSONExport(head string) bool {
	if head = strings.TrimSpace(head); !strings.HasPrefix(head, "{") {
		return arrayOfRows.MatchString(head[:min(len(head), 256)])
	}
	if end := endOfValue(head); end > 0 {
		head = head[:end]
	}
	return isPage(head) || isWrapper(unwrapResult(gjson.Parse(head)))
}

// isPage knows the output of filter-log-events, get-log-events and get-query-results from its start.
func isPage(start string) bool {
	if gjson.Get(start, "level").Exists() || gjson.Get(start, "message").Exists() || gjson.Get(start, "msg").Exists() {
		return false
	}
	first := gjson.GetMany(start, "events.0.message", "results.0.0.field", "events.#", "results.#", "events.0.ingestionTime")
	return first[0].Exists() || first[1].Exists() || first[2].Raw == "0" || first[3].Raw == "0" || first[4].Exists()
}

// isWrapper knows the objects in which Logs Insights, Splunk, CloudWatch and Docker put a line.
func isWrapper(row gjson.Result) bool {
	message, cloudWatch, log, docker, raw := false, false, false, false, false
	row.ForEach(func(key, _ gjson.Result) bool {
		switch key.Str {
		case "@message", "_raw":
			raw = true
		case "message":
			message = true
		case "ingestionTime", "logStreamName":
			cloudWatch = true
		case "log":
			log = true
		case "stream":
			docker = true
		}
		return !raw
	})
	return raw || (message && cloudWatch) || (log && docker)
}

func unwrapResult(row gjson.Result) gjson.Result {
	if result := row.Get("result"); result.Get("_raw").Exists() {
		return result
	}
	return row
}

var errCutShort = errors.New("its JSON is cut short or damaged; download the file again")

// readJSON takes rows one at a time, as the AWS CLI writes all its pages as one document.
func (f *fileReader) readJSON() error {
	for {
		next, err := f.peekJSON()
		switch {
		case err != nil || next == 0:
			return err
		case next == '[':
			err = f.readArray(false)
		case next != '{':
			// Such as a line that was printed beside Docker's own.
			var line string
			line, f.text, _ = strings.Cut(f.text, "\n")
			f.addRow(Event{Text: line})
		case f.atPage():
			err = f.readPage()
		default:
			// A log that is still being written ends inside a line.
			if err = f.readRow(false); errors.Is(err, errCutShort) && f.ended && f.Events > 0 && !strings.Contains(f.text, "\n") {
				f.Bound, err = "its last line is cut short", errStopped
			}
		}
		if err != nil {
			return err
		}
	}
}

var pageStart = regexp.MustCompile(`"(events|results)"\s*:\s*\[`)

func (f *fileReader) atPage() bool {
	start := f.text[:min(len(f.text), 8<<10)]
	if end := endOfValue(start); end > 0 {
		start = start[:end]
	}
	return (strings.Contains(start, `"events"`) || strings.Contains(start, `"results"`)) && pageStart.MatchString(start) && !isWrapper(gjson.Parse(start))
}

func (f *fileReader) readPage() error {
	return f.readMembers('}', func() error {
		name, err := f.takeValue()
		if err != nil {
			return err
		}
		next, err := f.peekJSON()
		if err != nil {
			return err
		}
		if next == '[' && (name == `"events"` || name == `"results"`) {
			return f.readArray(true)
		}
		_, err = f.takeValue()
		return err
	})
}

func (f *fileReader) readArray(wrapped bool) error {
	return f.readMembers(']', func() error { return f.readRow(wrapped) })
}

// readMembers calls read until the array or object that begins here ends.
func (f *fileReader) readMembers(closer byte, read func() error) error {
	for f.text = f.text[1:]; ; {
		next, err := f.peekJSON()
		switch {
		case err != nil:
			return err
		case next == 0:
			return errCutShort
		case next == closer:
			f.text = f.text[1:]
			return nil
		}
		if err := read(); err != nil {
			return err
		}
	}
}

func (f *fileReader) readRow(wrapped bool) error {
	text, err := f.takeValue()
	if err != nil {
		return err
	}
	row := gjson.Parse(text)
	if !wrapped {
		row = unwrapResult(row)
	}
	var few [8]cell
	cells := few[:0]
	row.ForEach(func(key, value gjson.Result) bool {
		if row.IsArray() {
			key, value = value.Get("field"), value.Get("value")
		}
		c := cell{name: key.Str, value: value.Str, role: roleOf(key.Str), json: value.Raw}
		if value.Type == gjson.JSON {
			// Logs Insights' download has a JSON event as an object, spread over many lines.
			c.json = value.Get("@ugly").Raw
		}
		if value.Type != gjson.String && value.Type != gjson.Null {
			c.value = c.json
		}
		cells = append(cells, c)
		return true
	})
	event := eventOf(cells)
	if event.Columns != "" && !wrapped && row.IsObject() && !isWrapper(row) {
		// The row is the consumer's own JSON.
		event.Text, event.Columns, event.Stream = row.Get("@ugly").Raw, "", ""
	}
	f.addRow(event)
	return nil
}

// peekJSON skips spaces and separators, and returns the next byte, or 0 at the end.
func (f *fileReader) peekJSON() (byte, error) {
	for {
		f.text = strings.TrimLeft(f.text, " \t\n,:\x00")
		// With this much ahead, a page is known by its start.
		if f.ended && f.text == "" {
			return 0, nil
		} else if f.ended || len(f.text) >= 8<<10 {
			return f.text[0], nil
		}
		if err := f.fill(); err != nil {
			return 0, err
		}
	}
}

func (f *fileReader) takeValue() (string, error) {
	for {
		end := endOfValue(f.text)
		switch {
		case end > 0:
			value := f.text[:end]
			f.text = f.text[end:]
			return value, nil
		case end == 0, f.ended:
			return "", errCutShort
		case len(f.text) > maxEventBytes:
			return "", fmt.Errorf("one of its events is longer than %d MiB; check that it is the right file", maxEventBytes>>20)
		}
		if err := f.fill(); err != nil {
			return "", err
		}
	}
}

// endOfValue returns the length of the JSON value that begins the text, or -1 if the text ends first.
// It validates nothing, which makes it several times as fast as json.Decoder.
func endOfValue(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if depth == 0 && i < len(text) {
				return i + 1
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case ',', ' ', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}
