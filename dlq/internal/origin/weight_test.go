package origin

import (
	"compress/gzip"
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/undlq/undlq/internal/message"
)

// packedMessage is a small message whose payload unpacks to size bytes.
func packedMessage(t *testing.T, size int) *message.Message {
	t.Helper()
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write([]byte(`"` + strings.Repeat(" ", size-2) + `"`)); err != nil || writer.Close() != nil {
		t.Fatal("cannot compress")
	}
	return &message.Message{Body: base64.StdEncoding.EncodeToString([]byte(packed.String()))}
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

func TestFewHeavyBatchesAreDecodedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const receivers = 3 * HeavyBatches
		decoder := NewBatchDecoder(nil, false)
		heavyBatch := slices.Repeat([]*message.Message{packedMessage(t, 1<<20)}, 6)
		var held, decoded atomic.Int64
		var all sync.WaitGroup
		proceed := make(chan struct{})
		for range receivers {
			all.Go(func() {
				err := decoder.Decode(t.Context(), heavyBatch, func(letters []*Letter, heavy bool) error {
					for _, l := range letters {
						if held.Add(int64(l.Weight())); heavy && len(l.Payload) == 1<<20 {
							decoded.Add(1)
						}
					}
					<-proceed
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if got := held.Load(); got > HeavyBatches*(partBytes+1<<20) {
			t.Errorf("%d bytes are held at once", got)
		}
		// A light batch does not wait for the heavy ones.
		if err := decoder.Decode(t.Context(), []*message.Message{packedMessage(t, 1000), {Body: "{}"}}, func(letters []*Letter, heavy bool) error {
			if heavy || len(letters) != 2 || len(letters[0].Payload) != 1000 {
				t.Errorf("a light batch came as %d letters, heavy: %v", len(letters), heavy)
			}
			return nil
		}); err != nil {
			t.Error(err)
		}
		close(proceed)
		if all.Wait(); int(decoded.Load()) != receivers*len(heavyBatch) {
			t.Errorf("%d messages were decoded whole", decoded.Load())
		}
	})
}
