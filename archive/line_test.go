package archive

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/undlq/undlq/internal/safe"
)

func wantRoundTrip(t *testing.T, body, value string) {
	t.Helper()
	want := &Message{
		ID: "id", Body: body, Attributes: map[string]string{"MessageGroupId": value}, Meta: Meta{Version: 1, Payload: []byte(body)},
		MessageAttributes: map[string]Attribute{
			"a.text": {DataType: "String.custom", StringValue: value}, "bytes": {DataType: "Binary.gif", BinaryValue: []byte(value)},
		},
	}
	line := must(Marshal(want))(t)
	if !json.Valid(line) || safe.Line(string(line)) != string(line) {
		t.Fatalf("the line is not JSON that is safe to print: %q", line)
	}
	if diff := cmp.Diff(want, must(Unmarshal(line))(t), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

var awkward = []string{
	"", " ", "a", `"`, `\`, `\u0041`, `\ud800`, "\r\n", "\t", "\x00", "\x1b[2J", "\x7f", "\u009b", "\u2028", "\u202e", "<&>",
	"é", "e\u0301", "\ufeff", "\ufffd", "😀", "\U0010ffff", "\xff", "\xc2", "\xed\xa0\x80", "10.10",
}

func TestEveryByteSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (text string) {
		for range random.IntN(6) {
			text += awkward[random.IntN(len(awkward))]
		}
		return text
	}
	for range 1000 {
		wantRoundTrip(t, text(), text())
	}
}

func TestWhatCannotBeKeptIsRefused(t *testing.T) {
	for _, m := range []*Message{
		{Body: "no ID"}, {ID: "\xff"}, {ID: "id", MessageAttributes: map[string]Attribute{"\xff": {DataType: "String"}}},
	} {
		_, err := Marshal(m)
		wantError(t, err, "cannot archive message")
	}
}

func FuzzLine(f *testing.F) {
	for _, seed := range awkward {
		f.Add(seed, `{"MessageId":"a","Body":"b","undlq":{"version":1,"exact":{"Attributes.x":"/w=="}}}`)
	}
	f.Fuzz(func(t *testing.T, body, line string) {
		wantRoundTrip(t, body, line)
		if m, err := Unmarshal([]byte(line)); err == nil && m.ID == "" {
			t.Errorf("%q gave a message with no ID", line)
		}
	})
}
