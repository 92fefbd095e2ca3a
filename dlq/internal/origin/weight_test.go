package origin

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/undlq/undlq/internal/message"
)

// packedMessage is a small message whose payload unpacks to size bytes.
func packedMessage(t *testing.T, size int) *message.Message {
	t.Helper()
	packed, err := deflate(`"` + strings.Repeat(" ", size-2) + `"`)
	if err != nil {
		t.Fatal(err)
	}
	return &message.Message{Body: base64.StdEncoding.EncodeToString([]byte(packed))}
}

func TestWeightCountsWhatWasUnpacked(t *testing.T) {
	if got := Decode(&message.Message{Body: `{"a":1}`}).Weight(); got != 7 {
		t.Errorf("a plain body of 7 bytes weighs %d", got)
	}
	m := packedMessage(t, 1<<20)
	if got := Decode(m).Weight(); got < 1<<20+len(m.Body) || got > 1<<20+2*len(m.Body) {
		t.Errorf("%d bytes that unpack to 1 MiB weigh %d", len(m.Body), got)
	}
}
