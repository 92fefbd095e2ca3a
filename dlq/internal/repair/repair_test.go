package repair_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/internal/message"
)

func apply(t *testing.T, fix, body string) (*origin.Letter, repair.Result, error) {
	t.Helper()
	program, err := jq.Compile(fix)
	if err != nil {
		t.Fatal(err)
	}
	l := origin.Decode(&message.Message{ID: "m-1", Body: body})
	result, err := repair.Apply(t.Context(), program, l)
	if l.Message.Body != body {
		t.Fatal("the original was changed")
	}
	return l, result, err
}

func envelope(inner, signature string) string {
	return `{ "Type" : "Notification", "TopicArn" : "t", "Message" : ` + strconv.Quote(inner) + `, "Signature" : "` + signature + `" }`
}

func record(event string) string {
	return `{"requestContext":{"functionArn":"f","condition":"c"},"requestPayload":` + event + `,"n":1.0}`
}

func TestApply(t *testing.T) {
	for _, c := range []struct{ name, body, fix, want string }{
		{"numbers and order", `{"z":9007199254745019,"p":10.10,"v":2,"e":1E+2}`, `.v = 1`, `{"z":9007199254745019,"p":10.10,"v":1,"e":1E+2}`},
		{"moved number", `{"v":2,"total":{"value":41.50},"id":1}`, `.amount = .total.value | del(.total)`, `{"v":2,"id":1,"amount":41.50}`},
		{"new keys come last", `{"z":1}`, `.b = 1 | .a = {y: 1, x: [2]}`, `{"z":1,"a":{"x":[2],"y":1},"b":1}`},
		{"escapes", `{"\u0061":"\u00e9\/<","n":1}`, `.n = "<é>"`, `{"\u0061":"\u00e9\/<","n":"<é>"}`},
		{"spacing", `{"b": 1, "a": [1, 2]}`, `.a += [3] | .c = 1`, `{"b": 1, "a": [1, 2, 3], "c": 1}`},
		{"spacing of one member", `{"b": 1}`, `.c = 1`, `{"b": 1, "c": 1}`},
		{"indentation", "{\n  \"b\": 1,\n  \"a\": 2\n}\n", `del(.b) | .c = 3`, "{\n  \"a\": 2,\n  \"c\": 3\n}\n"},
		{"emptied", `{ "a": [ 1 ] }`, `.a = []`, `{ "a": [] }`},
		{"removed element", `[{"b":1,"a":1},{"a":2,"b":2},{"b":3,"a":3}]`, `del(.[0])`, `[{"a":2,"b":2},{"b":3,"a":3}]`},
		{"hoisted object", `{"id":0,"data":{"z":1,"id":2,"a":3}}`, `.data | .n = 4`, `{"z":1,"id":2,"a":3,"n":4}`},
		{"nested object", `{"z":1,"a":2}`, `{data: .}`, `{"data":{"z":1,"a":2}}`},
		{"rebuilt object", `{"z":1,"m":0,"a":2}`, `with_entries(select(.value > 0))`, `{"z":1,"a":2}`},
		{"repeated key", `{"a":1,"b":1,"a":2}`, `.b = 0`, `{"a":2,"b":0}`},
		{"respelled on purpose", `{"n":1.0}`, `.n |= floor`, `{"n":1}`},
		{"string to number", `{"n":"1"}`, `.n |= tonumber`, `{"n":1}`},
		{"encoded twice", `"{\"z\":1.50,\"a\":2}"`, `fromjson`, `{"z":1.50,"a":2}`},
		{"text stays text", `id=1 "x"`, `sub("1"; "2")`, `id=2 "x"`},
		{"text to JSON", `{"a":1`, `. + "}" | fromjson`, `{"a":1}`},
		{"JSON string stays JSON", `"a"`, `. + "b"`, `"ab"`},
		{"envelope", envelope(`{"z":1.0,"a":1}`, ""), `.a = "<"`, envelope(`{"z":1.0,"a":"<"}`, "")},
		{"record around an envelope", record(envelope(`{"a":1}`, "")), `.a = 2`, record(envelope(`{"a":2}`, ""))},
		{"base64", base64.StdEncoding.EncodeToString([]byte(`{"a":1}`)), `.a = 22`, base64.StdEncoding.EncodeToString([]byte(`{"a":22}`))},
		{"verbatim", envelope(`{"a":1}`, ""), jq.Verbatim("{\"z\": 1.0,\n\"a\":\"\\(x)\"}"), envelope("{\"z\": 1.0,\n\"a\":\"\\(x)\"}", "")},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, result, err := apply(t, c.fix, c.body)
			if err != nil {
				t.Fatal(err)
			}
			if got := result.Letter.Message; got.Body != c.want || got.ID != "m-1" || !result.Changed || result.BreaksSignature {
				t.Errorf("got %s (%+v)\nwant %s", got.Body, result, c.want)
			}
		})
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Name = "order.json"
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(out.Bytes())
}

func TestGzipIsRewrappedTheSameWayEachTime(t *testing.T) {
	body := envelope(zipped(`{"a":1}`), "signed")
	l, first, err := apply(t, ".a = 2", body)
	if err != nil {
		t.Fatal(err)
	}
	_, second, _ := apply(t, ".a = 2", body)
	if first.Letter.Payload != `{"a":2}` || !slices.Equal(first.Letter.Layers, l.Layers) || !first.BreaksSignature ||
		first.Letter.Message.Body != second.Letter.Message.Body {
		t.Errorf("got %+v, then %+v", first.Letter, second.Letter)
	}
}

func TestUnchangedPayloadKeepsItsBytes(t *testing.T) {
	const payload = ` {"z" : 10.10, "a":"\u00e9", "v":1, "v":1 } `
	for _, body := range []string{payload, envelope(zipped(payload), "signed")} {
		for _, fix := range []string{".", ".v = 1", "del(.nope)", "tojson | fromjson", jq.Verbatim(payload)} {
			if l, result, err := apply(t, fix, body); err != nil || result.Letter != l || result.Changed || result.BreaksSignature {
				t.Errorf("%s: got %+v, %v", fix, result, err)
			}
		}
	}
}

func TestFailures(t *testing.T) {
	const pointer = `["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"b","s3Key":"k"}]`
	for _, c := range []struct{ body, fix, want string }{
		{`{"a":1}`, `select(.a == 2)`, "no result"},
		{`{"a":1}`, `., .`, "several results"},
		{`{"a":1}`, `repeat(.)`, "several results"},
		{`{"a":1}`, `., error("late")`, "late"},
		{`{"a":1}`, `.b`, "result is null"},
		{`{"a":1}`, `.a = nan`, "NaN"},
		{`{"a":1}`, `.a.b = 1`, "the fix failed"},
		{`text`, `""`, "empty"},
		{record(`{"a":1}`), jq.Verbatim("not json"), "only JSON"},
		{pointer, `.a = 1`, "payload is in S3"},
		{pointer, jq.Verbatim("{}"), "payload is in S3"},
		{strings.Repeat("[", 2000), `.a = 1`, "levels deep"},
	} {
		if _, _, err := apply(t, c.fix, c.body); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.fix, err, c.want)
		}
	}
}

// FuzzApply checks that spelling a result never changes its meaning.
func FuzzApply(f *testing.F) {
	fixes := []string{
		`.`, `{data: .}`, `[., 1]`, `(.. | numbers) |= 1`, `walk(if type == "array" then reverse else . end)`,
		`walk(if type == "object" then .new = [] | del(.a) else . end)`, `walk(if type == "array" then .[1:] else . end)`,
	}
	for _, seed := range []string{
		`{"b":1.0,"a":[{"x":"\u00e9"},2,[]],"b":{}}`, " [ 1 , { \"a\" : null }\n]", `"{\"a\":1,\"b\":2}"`, `-0.0`, `{"":{"":[[],[true]]}}`, `text`,
	} {
		for i := range fixes {
			f.Add(seed, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, body string, pick uint8) {
		fix := fixes[int(pick)%len(fixes)]
		l, result, err := apply(t, fix, body)
		if err != nil {
			return
		}
		if fix == "." && result.Changed {
			t.Fatalf("the identity gave %q", result.Payload)
		}
		repair.Diff(l.Payload, result.Payload)
		repair.Dropped(l.Payload, result.Payload)
		program, _ := jq.Compile(fix)
		want, _, _ := program.Key(t.Context(), l)
		if got := jq.Canonical(&origin.Letter{Payload: result.Payload, JSON: true}); l.JSON && got != want {
			t.Fatalf("%s gave %q, which means %s; want %s", fix, result.Payload, got, want)
		}
	})
}
