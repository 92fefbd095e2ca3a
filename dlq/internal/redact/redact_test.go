package redact

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPayloadKeepsShapeAndNoValue(t *testing.T) {
	for payload, want := range map[string]string{
		`{"z":"secret","a":4111,"ok":true,"note":"","gone":null}`: `{"z":"<string>","a":<number>,"ok":<boolean>,"note":"","gone":null}`,
		` {"items":[{"sku":"a"},{},3,4],"none":[]} `:              `{"items":[{"sku":"<string>"},{},…],"none":[]}`,
		`{"a@example.com":{"cust-48213":1,"line2":"x"}}`:          `{"x@xxxxxxx.xxx":{"xxxx-00000":<number>,"line2":"<string>"}}`,
		`{"card":"4111 1111`:                                      `{"xxxx":"00000000`,
		"name=Zoë\xff&pin=٤2":                                     "xxxx=xxxx&xxx=00",
		`"secret"`:                                                `"<string>"`,
	} {
		if got := strings.Join(strings.Fields(Payload(payload)), ""); got != want {
			t.Errorf("%s becomes %s, want %s", payload, got, want)
		}
	}
}

func TestHugePayloadsAreCut(t *testing.T) {
	for _, payload := range []string{
		"x" + strings.Repeat("é", 1<<16), strings.Repeat("[", 900) + strings.Repeat("]", 900), "{" + strings.Repeat(`"a":1,`, 1<<14) + `"b":2}`,
	} {
		for _, shown := range []string{Payload(payload), Show(payload)} {
			if len(shown) > maxBytes+len("…") || !utf8.ValidString(shown) {
				t.Errorf("%d bytes became %d", len(payload), len(shown))
			}
		}
	}
}
