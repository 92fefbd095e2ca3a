package logsource

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// role is what a column of an export holds.
type role uint8

const (
	otherColumn role = iota
	// rawColumn is the whole event, from which any other column was extracted.
	rawColumn
	// textColumn may be only the message of a structured event.
	textColumn
	timeColumn
	streamColumn
	// bookkeeping columns are the log service's own.
	bookkeeping
)

var roles = map[string]role{
	"@message": rawColumn, "_raw": rawColumn, "raw": rawColumn,
	"message": textColumn, "content": textColumn, "log": textColumn, "line": textColumn, "msg": textColumn,
	"timestamp": timeColumn, "@timestamp": timeColumn, "_time": timeColumn, "time": timeColumn, "date": timeColumn, "datetime": timeColumn,
	"logstreamname": streamColumn, "logstream": streamColumn, "@logstream": streamColumn, "@log": streamColumn, "host": streamColumn,
	"service": streamColumn, "source": streamColumn, "pod": streamColumn, "pod_name": streamColumn, "container_name": streamColumn, "container_id": streamColumn,
	"ingestiontime": bookkeeping, "@ingestiontime": bookkeeping, "eventid": bookkeeping, "@ptr": bookkeeping, "stream": bookkeeping, "": bookkeeping,
}

func roleOf(name string) role { return roles[strings.ToLower(strings.ReplaceAll(name, " ", ""))] }

// cell is one value of an exported row.
type cell struct {
	name, value string
	role        role
	// json is the value as JSON, if the export has it so.
	json string
}

// eventOf makes an event of a row. A row with no column of text is itself the text, as a JSON object.
func eventOf(row []cell) (event Event) {
	text := slices.IndexFunc(row, func(c cell) bool { return c.role == rawColumn })
	whole := text >= 0
	if !whole {
		text = slices.IndexFunc(row, func(c cell) bool { return c.role == textColumn })
	}
	var columns []byte
	for i, c := range row {
		switch {
		case i == text:
			event.Text = c.value
		case c.value == "", c.role == bookkeeping:
		case c.role == timeColumn:
			if event.At.IsZero() {
				event.At, event.Local = parseTime(c.value)
				// Logs Insights writes UTC without saying so.
				event.Local = event.Local && !strings.Contains(c.name, "@")
			}
		case c.role == streamColumn:
			// Datadog quotes a host's name once more than CSV needs.
			event.Stream = strings.TrimPrefix(event.Stream+" "+strings.Trim(c.value, `"`), " ")
		case !whole:
			columns = append(appendQuoted(append(columns, ','), strings.TrimPrefix(strings.TrimSpace(c.name), "@")), ':')
			if columns = append(columns, c.json...); c.json == "" {
				columns = appendQuoted(columns, strings.Trim(c.value, `"`))
			}
		}
	}
	if len(columns) > 0 {
		event.Columns = "{" + string(columns[1:]) + "}"
	}
	if text < 0 {
		event.Text, event.Columns = event.Columns, ""
	}
	return event
}

const zoneless = "2006-01-02T15:04:05"

// parseTime reads a Unix time in any unit, or an ISO time, which is local if it has no zone.
// It returns zero for any other, such as one that a spreadsheet has rounded or localised.
func parseTime(text string) (at time.Time, local bool) {
	text = strings.Replace(strings.TrimSpace(text), " UTC", "Z", 1)
	if len(text) > len("2006-01-02T") && text[4] == '-' {
		text = text[:10] + "T" + strings.Replace(text[11:], " ", "", 1)
		for _, layout := range [...]string{time.RFC3339, zoneless, zoneless + "Z0700"} {
			if at, err := time.Parse(layout, text); err == nil {
				return at.UTC(), layout == zoneless
			}
		}
	}
	const secondsDigits, nanosDigits = 10, 19
	whole, fraction, _ := strings.Cut(text, ".")
	if len(whole) < secondsDigits || (len(whole)-secondsDigits)%3 != 0 {
		return time.Time{}, false
	}
	nanos, err := strconv.ParseInt((whole + fraction + "000000000")[:nanosDigits], 10, 64)
	if err != nil || nanos <= 0 {
		return time.Time{}, false
	}
	return time.Unix(0, nanos).UTC(), false
}

// export holds rows until there are enough to put in order.
type export struct {
	rows     []Event
	rowBytes int
	part     int
	// newest is the time of the last row that the sink has.
	newest time.Time
}

// sortBytes bounds the rows in memory. A longer export that is newest first is given in several parts.
const sortBytes = 16 << 20

func (f *fileReader) addRow(event Event) {
	if event.Text == "" && event.Columns == "" && (event.At.IsZero() || f.Events == 0) {
		return
	}
	const rowOverhead = 200
	event.Source, event.Index = f.name, f.Events
	f.count(event.Text)
	f.rows, f.rowBytes = append(f.rows, event), f.rowBytes+len(event.Text)+len(event.Columns)+rowOverhead
	if f.rowBytes >= sortBytes {
		f.flushRows()
	}
}

func (f *fileReader) flushRows() {
	if len(f.rows) == 0 {
		return
	}
	// Most exports are newest first, so without times the order of rows says nothing.
	unordered := !slices.ContainsFunc(f.rows, func(e Event) bool { return !e.At.IsZero() })
	if unordered {
		f.Bound = cmp.Or(f.Bound, "its rows have no Unix or ISO time, so their order was not used; if a spreadsheet saved it, use the original download")
	}
	if oldestFirst(f.rows); f.rows[0].At.Before(f.newest) {
		f.part++
	}
	for _, event := range f.rows {
		event.Part, event.Excerpt, f.newest = f.part, unordered, event.At
		f.sink.Add(event)
	}
	clear(f.rows)
	f.rows, f.rowBytes = f.rows[:0], 0
}

// oldestFirst puts events in order of time. Those without a time stay behind the one before them.
func oldestFirst(events []Event) {
	rising := 0
	for i := 1; i < len(events); i++ {
		if events[i].At.IsZero() {
			events[i].At = events[i-1].At
		}
		rising += events[i].At.Compare(events[i-1].At)
	}
	if rising < 0 && !tiesRunForward(events) {
		slices.Reverse(events)
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
}

// tiesRunForward looks at the lines of one instant in a newest-first export. Most tools reverse
// those too, but one that sorts by time alone leaves each stack trace as it was written.
func tiesRunForward(events []Event) bool {
	forward := 0
	for i := 1; i < len(events); i++ {
		if a, b := events[i-1], events[i]; a.At.Equal(b.At) && a.Stream == b.Stream {
			if follows(a.Text, b.Text) {
				forward++
			} else if follows(b.Text, a.Text) {
				forward--
			}
		}
	}
	return forward > 0
}

// follows reports two lines that are only ever written in this order.
func follows(first, second string) bool {
	switch {
	case strings.HasPrefix(first, "END RequestId"):
		return strings.HasPrefix(second, "REPORT RequestId")
	case strings.HasPrefix(first, "Traceback ("):
		return isIndented(second)
	}
	// A frame comes under its exception. In the other order, what is above the frame is the next event.
	return !isIndented(first) && (strings.Contains(first, "Error") || strings.Contains(first, "Exception")) &&
		isIndented(second) && strings.HasPrefix(strings.TrimLeft(second, " \t"), "at ")
}

func isIndented(text string) bool { return text != "" && (text[0] == ' ' || text[0] == '\t') }
