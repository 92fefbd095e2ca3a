package jq

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

func plain(body string) *origin.Letter { return origin.Decode(&message.Message{ID: "m-1", Body: body}) }

func compile(t testing.TB, text string) *Program {
	t.Helper()
	p, err := Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestKey(t *testing.T) {
	t.Setenv("UNDLQ_SECRET", "x")
	l := origin.Decode(&message.Message{
		ID: "m-1",
		Body: `{"Type":"Notification","TopicArn":"t","Message":"{\"id\":9007199254745019,\"price\":10.10,\"z\":{\"b\":1,\"a\":\"\\u00e9<\"}}",
			"MessageAttributes":{"tenant":{"Type":"String","Value":"acme"}}}`,
		Attributes:        map[string]string{"SentTimestamp": "17"},
		MessageAttributes: map[string]message.Attribute{"raw": {DataType: "Binary", BinaryValue: []byte{0, 0xff}}},
	})
	for _, c := range []struct {
		program, want string
		isNull        bool
	}{
		{program: ".id", want: "9007199254745019"},
		{program: ".id + 1", want: "9007199254745020"},
		{program: ".id == 9007199254745018", want: "false"},
		{program: ".price", want: "10.1"},
		{program: ".z", want: `{"a":"é<","b":1}`},
		{program: ".z.b, .z.b", want: "[1,1]"},
		{program: "$attr", want: `{"raw":"AP8=","tenant":"acme"}`},
		{program: "[$msg.MessageId, $msg.Attributes.SentTimestamp, $msg.undlq.origin]", want: `["m-1","17","sns"]`},
		{program: "[.nope, .z.b]", want: "[null,1]"},
		{program: "false", want: "false"},
		{program: "[]", want: "[]"},
		{program: ".nope", want: "null", isNull: true},
		{program: "empty", want: "null", isNull: true},
		{program: "halt", want: "null", isNull: true},
		{program: "{a: .nope}", want: `{"a":null}`, isNull: true},
		{program: "env.UNDLQ_SECRET, $ENV.UNDLQ_SECRET", want: "[null,null]", isNull: true},
	} {
		got, isNull, err := compile(t, c.program).Key(t.Context(), l)
		if got != c.want || isNull != c.isNull || err != nil {
			t.Errorf("%s: got %s, %v, %v; want %s, %v", c.program, got, isNull, err, c.want, c.isNull)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		body, program string
		want, fails   bool
	}{
		{body: `{"n":1}`, program: ".n == 1", want: true},
		{body: `{"n":0}`, program: ".n", want: true},
		{body: `{"n":1}`, program: ".", want: true},
		{body: `{"n":1}`, program: ".nope"},
		{body: `{"n":1}`, program: "select(.n == 2)"},
		{body: `[1,2]`, program: ".[] == 2", want: true},
		{body: `not json`, program: `test("^not")`, want: true},
		{body: `not json`, program: ".n", fails: true},
		{body: strings.Repeat("[", 50_000), program: `type == "string"`, want: true},
	} {
		got, err := compile(t, c.program).Match(t.Context(), plain(c.body))
		if got != c.want || (err != nil) != c.fails {
			t.Errorf("%s on %.20s: got %v, %v", c.program, c.body, got, err)
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for program, want := range map[string]string{
		" ":              "empty",
		".a ==":          "`.a ==`: unexpected EOF at character 6",
		".a == 'x'":      "at character 7; strings take plain double quotes",
		".a == “x”":      "plain double quotes",
		".a == new":      "a string needs double quotes",
		"$attrs.a":       "the variables are $attr and $msg",
		"input":          "input",
		`include "x"; .`: "module",
		".a \x1b[2J":     `\x1b`,
		`verbatim(.a)`:   "verbatim/1",
	} {
		if _, err := Compile(program); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", program, err, want)
		}
	}
}

func TestEndlessProgramsEnd(t *testing.T) {
	for _, text := range []string{"until(false; .)", "repeat(1)", "try until(false; .) catch 1"} {
		p := compile(t, text)
		p.timeLimit = 10 * time.Millisecond
		if _, _, err := p.Key(t.Context(), plain("1")); !errors.Is(err, ErrTooSlow) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := compile(t, "until(false; .)").Match(ctx, plain("1")); !errors.Is(err, context.Canceled) {
		t.Errorf("interrupted: got %v", err)
	}
}

func TestCanonical(t *testing.T) {
	for body, want := range map[string]string{
		` { "b" : [1, true, null], "a" : "\u0041\n" } `: `{"a":"A\n","b":[1,true,null]}`,
		`{"a":1,"a":2}`:                      `{"a":2}`,
		`[10.10,1.01e1,1010E-2,100,1e2,1.0]`: `[10.1,10.1,10.1,100,100,1]`,
		`[-0,0.00,0e9,-0.050,5e-3]`:          `[0,0,0,-0.05,0.005]`,
		`0.10000000000000000000000001`:       `0.10000000000000000000000001`,
		`[10e399,1e-400,1e99999999999999]`:   `[1e400,1e-400,1e99999999999999]`,
		"7\n":                                `7`,
		`not json`:                           `not json`,
	} {
		if got := Canonical(plain(body)); got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	l := plain(`{"orderId":"ord-2017","items":[` + strings.Repeat(`{"sku":"SKU-1234","quantity":2,"price":10.10},`, 21) + `{}]}`)
	p := compile(b, `.orderId == "ord-1"`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := p.Match(b.Context(), l); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAConditionThatAssignsIsRefused(t *testing.T) {
	for text, refused := range map[string]bool{
		`.v = 2`: true, `.a == 1 and (.v = 2)`: true, `.order | .v = 2`: true, `select(.v = 2)`: true, `any(.items[]; .sku = "a")`: true,
		`.v == 2`: false, `.v = 2 | .w == .v`: false, `(.v = 2).w`: false, `.text == "a = b"`: false, `.items | any`: false,
	} {
		if _, err := CompileCondition(text); (err != nil) != refused {
			t.Errorf("%s: %v", text, err)
		}
	}
}
