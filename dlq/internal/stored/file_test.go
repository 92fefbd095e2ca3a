package stored

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/undlq/undlq/internal/message"
)

const deadLetters = "arn:aws:sqs:us-east-1:111122223333:orders-dlq"

var fixtures = []string{"receive.json", "appended.json", "lambda-event.json", "array.json", "lines.jsonl"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func collect(t testing.TB, set *Set) []*message.Message {
	t.Helper()
	var all []*message.Message
	for m, err := range set.All() {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, m)
	}
	if len(all) != set.Len() {
		t.Fatalf("Len is %d, but All gave %d", set.Len(), len(all))
	}
	return all
}

// read passes no clients, as files need none.
func read(t testing.TB, text string) (all []*message.Message, warnings string, err error) {
	t.Helper()
	set, err := Open(t.Context(), nil, "-", Options{Stdin: strings.NewReader(text), Warn: func(text string) { warnings += text }})
	if err != nil {
		return nil, warnings, err
	}
	all = collect(t, set)
	return all, warnings, set.Close()
}

func each(all []*message.Message, field func(*message.Message) string) (values []string) {
	for _, m := range all {
		values = append(values, field(m))
	}
	return values
}

func id(m *message.Message) string   { return m.ID }
func body(m *message.Message) string { return m.Body }

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	_ = w.Close()
	return out.String()
}

func TestEveryFormGivesTheSameMessages(t *testing.T) {
	savings := map[string]func(string) string{
		"as is":       func(s string) string { return s },
		"gzipped":     gzipped,
		"blank lines": func(s string) string { return strings.ReplaceAll("\n"+s, "\n", "\n \t\n") },
		"twice":       func(s string) string { return "\uFEFF" + strings.TrimSpace(s) + "\uFEFF" + s },
		"PowerShell": func(s string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n")))
		},
	}
	for _, name := range fixtures {
		want := []*message.Message{
			{ID: "0b6f6c1e-3c5a-4a51-9d0e-5f1f2f6f7a01", Body: `{"orderId":"o-1","amount":10.10,"city":"Zürich"}`},
			{ID: "7d2c9e44-81b7-4f0c-a3d2-c4e8b19a6b02", Body: "not json\r\n"},
		}
		for _, m := range want {
			m.Attributes = map[string]string{"SentTimestamp": "1790000000000", "ApproximateReceiveCount": "4"}
			m.MessageAttributes = map[string]message.Attribute{
				"n": {DataType: "Number.int", StringValue: "5"}, "raw": {DataType: "Binary", BinaryValue: []byte{0, 0xff}}}
			if m.Meta.Version = message.FormatVersion; name == "lambda-event.json" {
				m.Meta.Queue = deadLetters
			}
		}
		for saving, save := range savings {
			got, warnings, err := read(t, save(fixture(name)))
			if diff := cmp.Diff(want, got); diff != "" || err != nil || warnings != "" {
				t.Errorf("%s, %s: %v %s\n%s", name, saving, err, warnings, diff)
			}
		}
	}
}

func TestBodies(t *testing.T) {
	const a, b = `{"MessageId":"1","Body":"a"}`, `{"MessageId":"2","Body":"b"}`
	const envelope = `{"Type":"Notification","MessageId":"s","TopicArn":"t","Message":"m","MessageAttributes":{}}`
	for text, want := range map[string][]string{
		`{} null [] {"Messages":[]} {"Messages":null} {"Records":[]} {"ResponseMetadata":{}}`: nil,
		`[{"Messages":[` + a + `]},{"Messages":[` + b + `]}]`:                                 {"a", "b"},
		`[[` + a + `],[],[` + b + `]]`:                                                        {"a", "b"},
		`[` + a + `,]null[` + b + `]`:                                                         {"a", "b"},
		`{"Messages":[` + a + `],"NextToken":"x"}`:                                            {"a"},
		`[{"message_id":"1","body":"a"},{"Body":"b"},{"Body":"b"}]`:                           {"a", "b", "b"},
		`{"MessageId":"1","Body":{"n": 1.0}}`:                                                 {`{"n": 1.0}`},
		"{}\n{\"n\": 1.0}\n{}\n{\"n\": 1.0}\n":                                                {`{}`, `{"n": 1.0}`, `{}`, `{"n": 1.0}`},
		"[{\n  \"n\": \"a b\"\n}, [1]]":                                                       {`{"n":"a b"}`, `[1]`},
		`["{\"n\":1}"] ["text"] "more"`:                                                       {`{"n":1}`, "text", "more"},
		`[{"messageId":"1","body":"hi","to":"x"},{"Messages":[{"text":"hi"}]}]`:               {`{"messageId":"1","body":"hi","to":"x"}`, `{"Messages":[{"text":"hi"}]}`},
		envelope: {envelope},
		`{"Records":[{"eventSource":"aws:s3","s3":{}}]}`: {`{"Records":[{"eventSource":"aws:s3","s3":{}}]}`},
	} {
		all, _, err := read(t, text)
		ids := slices.Compact(slices.Sorted(slices.Values(each(all, id))))
		if got := each(all, body); !slices.Equal(got, want) || len(ids) != len(want) || err != nil {
			t.Errorf("%s: got %q with IDs %q, %v", text, got, ids, err)
		}
	}
}

func TestPayloadIDsOutliveEditsToOtherLines(t *testing.T) {
	before, warnings, _ := read(t, "{\"n\":1}\n{\"n\":2}\n{\"n\":2}\n")
	after, _, _ := read(t, `[{"\u006e": 2.0}, "{\"n\": 2}", {"n": 3}]`)
	const two = "file-363379742f80b51bdb920657"
	want := []string{two, two + "-2"}
	if !slices.Equal(each(before, id)[1:], want) || !slices.Equal(each(after, id)[:2], want) || !strings.Contains(warnings, "3 JSON values") {
		t.Errorf("got %q, then %q, warning %q", each(before, id), each(after, id), warnings)
	}
}

func TestWhatIsNotReadIsWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		`{"MessageId":"1","Body":"hi","To":"+15550100"}`: "members such as `To` are not",
		`{"a":1} {"Records":[]} null {"a":2}`:            "2 values such as null",
	} {
		if _, warnings, err := read(t, text); err != nil || !strings.Contains(warnings, want) {
			t.Errorf("%s: got %q, %v; want %q", text, warnings, err, want)
		}
	}
}

func TestMangledBodyIsWarnedOf(t *testing.T) {
	all, warnings, err := read(t, strings.Replace(fixture("receive.json"), "ü", "├╝", 1))
	if len(all) != 2 || !strings.Contains(warnings, "1 of 2 messages does not match its MD5") {
		t.Errorf("got %d messages, warning %q, %v", len(all), warnings, err)
	}
}

var faults = func() map[string]string {
	const m = `{"MessageId":"1","Body":"a"}` + "\n"
	return map[string]string{
		" \n":                                 "it is empty",
		"MESSAGES\tbody\tmd5\n":               "line 1, column 1: `MESSAGES\\tbody\\tmd5` is not JSON; undlq reads",
		"\x89PNG\x1b":                         "`\\x89PNG\\x1b` is not JSON",
		"PK\x03\x04\x14\x00..":                "not plain text",
		"42":                                  "`42` is not a message",
		`{"name":"app"}`:                      "is not an SQS message",
		m + `{"MessageId":"2","Bo`:            "line 2, column 21: the file ends inside the JSON that begins on line 2",
		m + `{"MessageId":"2","Body":tr`:      "cut short",
		m + "{\"MessageId\":\"2\",\"Bo\n" + m: "line 2, column 21: invalid character '\\n'",
		m + "{\"MessageId\":\"2\",\n" + m:     "line 3, column 1: invalid character '{'",
		m + "\nAn error occurred (X)\n" + m:   "line 3, column 1: `An error occurred (X)` is not JSON",
		m + "}":                               "line 2, column 1: `}` is not JSON",
		"[\n" + m + m + "]":                   "line 3, column 1: a comma or ] is missing",
		"[\n" + m:                             "begins on line 1, so it was cut short",
		"[,]":                                 "line 1, column 2",
		m + "{\"Body\":\"caf\xe9\"}":          "line 2, column 13: this is not UTF-8",
		m + `{"n":1}`:                         "line 2, column 1: `{\"n\":1}` is not an SQS message like those before",
		`{"n":1}` + m:                         "bare payloads came before",
		"[1,2]\n[3,4]":                        "`1` is not a message",
		"[{\"n\":1}]\n[{\"n\":2}]":            "unclear whether this array is one payload",
		m + `{"MessageId":"1","Body":"b"}`:    "message `1` is there twice with different bodies",
		"{\"Messages\":[\n" + m + `,{"MessageId":"2"}]}`:                                    "line 3, column 2: this message has no Body",
		`{"Body":"a","MessageAttributes":{"n":{"DataType":"BINARY","BinaryValue":"AP8="}}}`: "must be String, Number or Binary",
		`{"Body":"a","MessageAttributes":{"n":{"DataType":"String","BinaryValue":"AP8="}}}`: "without a StringValue",
		`{"Body":"a","Attributes":"System.Collections.Hashtable"}`:                          "-Depth",
		`{"Body":"a","MessageAttributes":{"n":"5"}}`:                                        "`n` in this message's MessageAttributes is `\"5\"`",
		`{"Body":"a","MessageAttributes":{"n":{"DataType":"Binary","BinaryValue":"!"}}}`:    "must be base64",
		`{"Body":"a","Attributes":{"MessageGroupId":"g","SequenceNumber":1.8e19}}`:          "its order is unknown",
		m + `{"MessageId":"2","Body":"a","undlq":{"version":99}}`:                           "line 2, column 1: written by a newer undlq",
		strings.Repeat("[", 20_000):                                                         "line 1, column 10002: invalid character '[' exceeded max depth",
		gzipped(strings.Repeat(m, 9))[:40]:                                                  "gzip data is cut short",
	}
}()

func TestFaultsAreNamedWithTheirPlace(t *testing.T) {
	for text, want := range faults {
		if _, _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "standard input: ") {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestDocumentCutAnywhereIsAnError(t *testing.T) {
	for _, name := range []string{"receive.json", "lambda-event.json", "array.json"} {
		whole := strings.TrimSpace(fixture(name))
		for size := 1; size < len(whole); size += 3 {
			if _, _, err := read(t, whole[:size]); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Fatalf("%s cut at %d: got %v", name, size, err)
			}
		}
	}
}

func TestOnePayloadNeedsAJSONLinesName(t *testing.T) {
	for name, readable := range map[string]bool{"one.jsonl": true, "package.json": false} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(`{"n":1}`), 0o600); err != nil {
			t.Fatal(err)
		}
		set, err := Open(t.Context(), nil, path, Options{})
		if (err == nil) != readable || readable && (set.Len() != 1 || set.Name() != path || set.IsArchive()) {
			t.Errorf("%s: got %+v, %v", name, set, err)
		}
	}
}

func TestInterruptEndsAStalledRead(t *testing.T) {
	stalled, writer := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		must(io.WriteString(writer, `{"MessageId":"1",`))
		cancel()
	}()
	if _, err := Open(ctx, nil, "-", Options{Stdin: stalled}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	_ = writer.Close()
}

func FuzzOpen(f *testing.F) {
	for _, name := range fixtures {
		f.Add(fixture(name))
	}
	for text := range faults {
		f.Add(text[:min(len(text), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, _, err := read(t, text)
		if err != nil && strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Fatalf("control characters in %q", err)
		}
		if slices.Contains(each(all, id), "") {
			t.Fatal("a message has no ID")
		}
	})
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestAnEndlessValueIsRefused(t *testing.T) {
	stdin := io.MultiReader(strings.NewReader("\n{\"Body\":\""), endless('x'))
	if _, err := Open(t.Context(), nil, "-", Options{Stdin: stdin}); err == nil || !strings.Contains(err.Error(), "line 2, column 1: this value is larger than 60 MiB") {
		t.Errorf("got %v", err)
	}
}
