package logsource

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// recorder keeps every event, and lacks whatever open says.
type recorder struct {
	events []Event
	open   func(*recorder) Open
}

func (r *recorder) Add(event Event)   { r.events = append(r.events, event) }
func (r *recorder) Full() bool        { return false }
func (r *recorder) Followed([]string) {}

func (r *recorder) Open() Open {
	if r.open == nil {
		return Open{}
	}
	return r.open(r)
}

// read gives each event as "MILLISECONDS|STREAM|TEXT|COLUMNS", with the milliseconds since 09:00.
func read(t *testing.T, text string) (events []string) {
	t.Helper()
	var sink recorder
	if _, err := Read(t.Context(), "f", strings.NewReader(text), &sink); err != nil {
		t.Fatal(err)
	}
	for _, e := range sink.events {
		at := ""
		if !e.At.IsZero() {
			at = fmt.Sprint(e.At.Sub(time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)).Milliseconds())
		}
		events = append(events, strings.TrimRight(strings.Join([]string{at, e.Stream, e.Text, e.Columns}, "|"), "|"))
	}
	return events
}

func TestEachFormGivesItsEventsOldestFirst(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		want []string
	}{
		"plain lines": {"2026-03-01T09:00:00.001Z  INFO a, b\r\n\tat x\n\nlast", []string{"||2026-03-01T09:00:00.001Z  INFO a, b", "||\tat x", "", "||last"}},
		"JSON lines":  {`{"level":"error","message":"a","events":[]}` + "\nb\n", []string{`||{"level":"error","message":"a","events":[]}`, "||b"}},
		"bracketed":   {"[ERROR] a\n[1] b\n", []string{"||[ERROR] a", "||[1] b"}},
		"aws logs tail": {"2026-03-01T09:00:00.001000+00:00 ecs/w/1 a\n  b\n2026-03-01T09:00:01+00:00 ecs/w/2   c\n",
			[]string{"1|ecs/w/1|a", "1|ecs/w/1|  b", "1000|ecs/w/2|  c"}},
		"a logger's own UTC time": {"2026-03-01T09:00:00.001000+00:00 ERROR a\n", []string{"||2026-03-01T09:00:00.001000+00:00 ERROR a"}},
		"kubectl with both prefixes": {"[pod/w-1/app] 2026-03-01T10:00:00.001000000+01:00 a\n[pod/w-2/app] 2026-03-01T09:00:00.002000000Z   b\n",
			[]string{"1|[pod/w-1/app]|a", "2|[pod/w-2/app]|  b"}},
		"kubectl with non-breaking spaces": {"[pod/w-1/app]\u00a02026-03-01T09:00:00.001000000Z\u00a0a\u00a0b\n", []string{"1|[pod/w-1/app]|a b"}},
		"docker compose in colour":         {"\x1b[36mworker-1  | \x1b[0ma\n", []string{"|worker-1|a"}},
		"a node's file":                    {"2026-03-01T09:00:00.001Z stderr F   a\n", []string{"1||  a"}},
		"docker compose":                   {"worker-1  | a | b\nworker-2  |   c\n", []string{"|worker-1|a | b", "|worker-2|  c"}},
		"Docker's JSON":                    {`{"log":"  a\n","stream":"stderr","time":"2026-03-01T09:00:00.001Z"}` + "\n", []string{"1||  a\n"}},
		"filter-log-events, twice": {`{"events":[{"logStreamName":"s","timestamp":1772355600001,"message":"a\"]","eventId":"1"}],"nextToken":"x"}
			{"searchedLogStreams":[],"events":[]} {"events":[{"timestamp":1772355600002,"message":"b"}]}`, []string{`1|s|a"]`, "2||b"}},
		"get-query-results": {`{"queryLanguage":"CWLI","results":[[{"field":"@timestamp","value":"2026-03-01 09:00:00.002"},{"field":"@message","value":"b"},{"field":"@ptr","value":"p"}],
			[{"field":"@timestamp","value":"2026-03-01 09:00:00.001"},{"field":"@message","value":"a"}]],"statistics":{"bytesScanned":1.0}}`, []string{"1||a", "2||b"}},
		"Logs Insights' JSON": {"[\n {\"@timestamp\": \"2026-03-01 09:00:00.002\", \"@message\": {\n \"a\": \"b c\"\n}, \"@logStream\": \"s\"},\n {\"@timestamp\": \"2026-03-01 09:00:00.001\", \"@message\": \"a\"}\n]",
			[]string{"1||a", `2|s|{"a":"b c"}`}},
		"an array of a consumer's JSON": {`[{"time":"2026-03-01T09:00:00.001Z", "message":"a", "level":"error"}]`, []string{`1||{"time":"2026-03-01T09:00:00.001Z","message":"a","level":"error"}`}},
		"the console's CSV":             {"\ufefftimestamp,message,logStreamName\r\n1772355600001,\"{\"\"a\"\":1}\n\",s\r\n", []string{"1|s|{\"a\":1}\n"}},
		"Logs Insights' CSV, with a tie": {"@timestamp,@message\n2026-03-01 09:00:00.002,c\n2026-03-01 09:00:00.001,\"  at b\"\n2026-03-01 09:00:00.001,Error: a\n",
			[]string{"1||Error: a", "1||  at b", "2||c"}},
		"newest first, with ties as written": {"@timestamp,@message\n2026-03-01 09:00:00.002,c\n2026-03-01 09:00:00.001,Error: a\n2026-03-01 09:00:00.001,\"  at b\"\n",
			[]string{"1||Error: a", "1||  at b", "2||c"}},
		"columns and no message": {"@timestamp,orderId,error\n2026-03-01 09:00:00.001,o-1,a < b\n", []string{`1||{"orderId":"o-1","error":"a < b"}`}},
		"Datadog": {"Date,Host,Service,Status,@order.id,Content\n2026-03-01T09:00:00.001Z,\"\"\"h\"\"\",w,error,o-1,a\n",
			[]string{`1|h w|a|{"Status":"error","order.id":"o-1"}`}},
		"Splunk":                  {"\"_raw\",\"_time\",date_hour,host\n\"a\n  b\",\"2026-03-01T10:00:00.001+0100\",9,h\n", []string{"1|h|a\n  b"}},
		"pasted from a chat":      {"```json\n[{\"@message\":\"a\"}]\n", []string{"||a"}},
		"Splunk's JSON":           {`{"preview":false,"result":{"_raw":"a","_time":"2026-03-01 09:00:00.001 UTC"}}`, []string{"1||a"}},
		"a spreadsheet's version": {"Orders logs;\n;\nTimestamp;Message\n1772355600.001;a, b\n;\nTimestamp;Message\n", []string{"1||a, b"}},
	} {
		if diff := cmp.Diff(test.want, read(t, test.text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestRowsWithoutATimeHaveNoKnownOrder(t *testing.T) {
	var sink recorder
	reading, err := Read(t.Context(), "f", strings.NewReader("timestamp,message\n1.77236E+12,a\n3/1/2026 9:00,b\n"), &sink)
	if err != nil || reading.Bound == "" || len(sink.events) != 2 || !sink.events[0].Excerpt || !sink.events[1].Excerpt {
		t.Errorf("%+v, %v", sink.events, err)
	}
}

func TestEmptyAndDamagedFiles(t *testing.T) {
	for _, text := range []string{"", "\n \n", "[]", `{"events": [], "searchedLogStreams": []}`, `{"results":[]}`, "timestamp,message\n", "timestamp,message\n1772355600001,\n"} {
		if reading, err := Read(t.Context(), "f", strings.NewReader(text), &recorder{}); err != nil || reading.Events != 0 {
			t.Errorf("%q: %+v, %v", text, reading, err)
		}
	}
	for text, want := range map[string]string{
		strings.Repeat("%PDF\x01\x02\x03", 50):         "not plain text",
		`{"events":[{"message":"a"},{"message":"b`:     "cut short",
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x4b": "gzip data is cut short",
		`[{"@message":"a"},`:                           "cut short",
		"timestamp,message\n1,a\n2,\"b\n":              "line 2 below the header is cut short",
		`[{"@message":"` + strings.Repeat("x", 1<<26):  "longer than 16 MiB",
	} {
		if _, err := Read(t.Context(), "f", strings.NewReader(text), &recorder{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

// Blocks end within lines and values, and a long export is put in order a part at a time.
func TestLongFilesLoseNothing(t *testing.T) {
	const n = 20_000
	padding := strings.Repeat(`"x\`, 250)
	var lines, rows, table strings.Builder
	table.WriteString("timestamp,message\n")
	for i := range n {
		fmt.Fprintln(&lines, i, padding)
		quoted, _ := json.Marshal(fmt.Sprintln(i, padding))
		fmt.Fprintf(&rows, `,{"timestamp":%d,"message":%s}`, 1772355600000+i, quoted)
		fmt.Fprintf(&table, "%d,\"%d %s\"\n", 1772355600000+n-1-i, n-1-i, strings.ReplaceAll(padding, `"`, `""`))
	}
	for name, in := range map[string]io.Reader{
		"lines": iotest.HalfReader(strings.NewReader(lines.String())), "JSON": strings.NewReader(`{"events":[` + rows.String()[1:] + "]}"), "CSV": strings.NewReader(table.String()),
	} {
		var sink recorder
		if _, err := Read(t.Context(), name, in, &sink); err != nil || len(sink.events) != n {
			t.Fatalf("%s: %d events, %v", name, len(sink.events), err)
		}
		slices.SortStableFunc(sink.events, func(a, b Event) int { return b.Part - a.Part })
		for i, event := range sink.events {
			if strings.TrimSpace(event.Text) != fmt.Sprint(i, " ", padding) {
				t.Fatalf("%s: event %d is %.20q", name, i, event.Text)
			}
		}
	}
}
