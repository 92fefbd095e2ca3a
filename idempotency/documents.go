package idempotency

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/undlq/undlq/internal/document"
)

// partBytes keeps a row, in base64, well within DynamoDB's 400 KB.
const partBytes = 192 << 10

type documentsField = document.Field

// documents keeps each document in a row, compressed. No other row's key is made from the word
// "document", so a release that knows none of this never meets one.
type documents struct{ store store }

// packed is the row of a document, or of a part of one.
type packed struct {
	Name string `json:"name,omitempty"`
	Gzip []byte `json:"gzip,omitempty"`
	// Parts stands in for a Gzip that is too large. It holds their digests, so a rewrite leaves the old ones whole.
	Parts []string `json:"parts,omitempty"`
}

// compressors are kept because each takes a megabyte, and most documents less than a kilobyte.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(data []byte) []byte {
	var out bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&out)
	_, _ = writer.Write(data) // A buffer takes every write.
	_ = writer.Close()
	return out.Bytes()
}

func (d documents) Put(ctx context.Context, doc document.Document) (bool, error) {
	head := packed{Name: doc.Name, Gzip: compress(doc.Data)}
	if len(head.Gzip) > partBytes {
		for part := range slices.Chunk(head.Gzip, partBytes) {
			digest := Digest(string(part))
			// A part that is there already holds the same bytes. One at a time, each has the whole time limit of a write.
			if _, err := d.store.put(ctx, []row{{key: keyOf("document", doc.Name, digest), data: encode(packed{Gzip: part}), expires: doc.Expires}}); err != nil {
				return false, err
			}
			head.Parts = append(head.Parts, digest)
		}
		head.Gzip = nil
	}
	stored := row{key: keyOf("document", doc.Name), version: doc.Version, data: encode(head), expires: doc.Expires}
	if doc.List != "" {
		stored.tag = tagOf("documents", doc.List)
	}
	written, err := d.store.put(ctx, []row{stored})
	return err == nil && written[0], err
}

func (d documents) Get(ctx context.Context, names ...string) ([]document.Document, error) {
	keys := make([]rowKey, len(names))
	for i, name := range names {
		keys[i] = keyOf("document", name)
	}
	rows, err := d.store.get(ctx, keys)
	docs := make([]document.Document, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		docs[i], err = d.unpack(ctx, rows[i])
		docs[i].Name = names[i]
	}
	return docs, err
}

func (d documents) List(ctx context.Context, list string) (docs []document.Document, _ error) {
	rows, failures := taggedRows(ctx, d.store, tagOf("documents", list))
	for _, stored := range rows {
		if doc, err := d.unpack(ctx, stored); err != nil {
			failures = errors.Join(failures, err)
		} else if doc.Version > 0 {
			docs = append(docs, doc)
		}
	}
	return docs, failures
}

func (d documents) unpack(ctx context.Context, stored row) (document.Document, error) {
	head, err := decode[packed](stored)
	doc := document.Document{Name: head.Name, Version: stored.version}
	if err != nil || stored.version == 0 {
		return doc, err
	}
	for _, digest := range head.Parts {
		rows, err := d.store.get(ctx, []rowKey{keyOf("document", head.Name, digest)})
		if err != nil {
			return doc, err
		}
		part, err := decode[packed](rows[0])
		if err != nil {
			return doc, err
		}
		head.Gzip = append(head.Gzip, part.Gzip...)
	}
	reader, err := gzip.NewReader(bytes.NewReader(head.Gzip))
	if err == nil {
		doc.Data, err = io.ReadAll(reader)
	}
	if err != nil {
		return doc, fmt.Errorf("the ledger is damaged: %s cannot be read (%w); restore it from a backup", head.Name, err)
	}
	return doc, nil
}
