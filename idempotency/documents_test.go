package idempotency

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/undlq/undlq/internal/document"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestADocumentMayBeLargerThanAnItem(t *testing.T) {
	sb := sandbox.New()
	defer sb.Close()
	if _, err := CreateTable(t.Context(), TableOptions{AWS: sb.Config(), Table: "team"}); err != nil {
		t.Fatal(err)
	}
	ledger, err := Open(t.Context(), Options{AWS: sb.Config(), Place: "dynamodb://team"})
	if err != nil {
		t.Fatal(err)
	}
	store, noise := document.Of(ledger), rand.NewChaCha8([32]byte{})
	for version, size := range []int{0, 1 << 20, 100, 500 << 10} {
		doc := document.Document{Name: "a", Version: int64(version), Data: make([]byte, size), List: "all", Expires: time.Now().Add(time.Hour)}
		_, _ = noise.Read(doc.Data)
		for _, want := range []bool{true, false} {
			if written, err := store.Put(t.Context(), doc); written != want || err != nil {
				t.Fatalf("%d bytes: written = %t, %v; want %t", size, written, err, want)
			}
		}
		got, err := store.Get(t.Context(), "a", "b")
		listed, listErr := store.List(t.Context(), "all")
		if err != nil || listErr != nil || !bytes.Equal(got[0].Data, doc.Data) || got[1].Version != 0 || len(listed) != 1 || !bytes.Equal(listed[0].Data, doc.Data) {
			t.Fatalf("%d bytes did not come back: %v, %v", size, err, listErr)
		}
	}
}
