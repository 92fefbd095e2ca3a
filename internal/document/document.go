// Package document lets undlq's own packages keep data in a ledger's store, which library users cannot reach.
package document

import (
	"context"
	"time"
)

// Document is named data of any size.
type Document struct {
	Name string
	// Version counts the document's writes. It is zero for one that does not exist.
	Version int64
	Data    []byte
	// List, if set, lets Store.List find the document. It and Expires are written, and not read back.
	List    string
	Expires time.Time
}

// Store is safe for concurrent use, and shared by all who share the ledger.
type Store interface {
	// Get returns a document for each name, in order.
	Get(ctx context.Context, names ...string) ([]Document, error)
	// Put writes a document if its Version is still the stored one, and reports whether it was.
	Put(ctx context.Context, document Document) (written bool, err error)
	// List can trail Put by a moment. Beside an error it returns the documents that it could read.
	List(ctx context.Context, list string) ([]Document, error)
}

// Field is embedded under an unexported alias, so that it adds nothing to the API.
type Field struct{ documents Store }

func (f Field) documentStore() Store { return f.documents }

// FieldFor returns the Field that holds a store.
func FieldFor(store Store) Field { return Field{store} }

// Of returns the store of the Field that owner embeds.
func Of(owner interface{ documentStore() Store }) Store { return owner.documentStore() }
