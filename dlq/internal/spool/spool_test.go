package spool

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/undlq/undlq/internal/message"
)

func TestMessagesComeBackExactlyOrNotAtAll(t *testing.T) {
	messages := []*message.Message{
		{ID: "a"},
		{
			ID: "b", Body: "\xff\x00", Attributes: map[string]string{"SentTimestamp": "1"},
			MessageAttributes: map[string]message.Attribute{"b": {DataType: "Binary.gif", BinaryValue: []byte{0, 255}}, "n": {DataType: "Number", StringValue: "10.10"}},
			Meta:              message.Meta{Version: 1, Queue: "q", Run: "r", Kept: true, When: time.Unix(5, 0).UTC(), Payload: []byte("p")},
		},
	}
	path := filepath.Join(t.TempDir(), "spool")
	file, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	first, err := file.Write(2, func(out []byte, i int) []byte { return AppendMessage(out, messages[i]) })
	for i, want := range messages {
		if got, readErr := file.Message(first + Place(i)); errors.Join(err, readErr) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v, %v, %v", got, err, readErr)
		}
	}
	whole, err := os.ReadFile(path)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	for at := range whole {
		whole[at] ^= 1
		if err := os.WriteFile(path, whole, 0o600); err != nil {
			t.Fatal(err)
		}
		whole[at] ^= 1
		damaged, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := damaged.Message(first); !errors.Is(errors.Join(err, damaged.Close()), ErrDamaged) {
			t.Errorf("byte %d: %v", at, err)
		}
	}
}
