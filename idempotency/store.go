package idempotency

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// formatVersion is the version of the ledger that this release writes.
const formatVersion = 1

// rowKey is a hash, so that rows are small and a message ID needs no escaping.
type rowKey [16]byte

func keyOf(parts ...string) rowKey {
	var buffer [256]byte
	joined := buffer[:0]
	for _, part := range parts {
		joined = append(append(joined, part...), 0)
	}
	sum := sha256.Sum256(joined)
	return rowKey(sum[:])
}

// Digest is a stable 32-character hash of its parts, fit for a dedupe key or a deduplication ID.
func Digest(parts ...string) string {
	key := keyOf(parts...)
	return hex.EncodeToString(key[:])
}

// row is all that a store knows. The ledger's rules are above it, so they are the same on every store.
type row struct {
	key rowKey
	// version counts the row's writes. It is zero for a row that does not exist.
	version int64
	data    []byte
	// tag lets the few rows that have one be listed. Zero means none.
	tag int64
	// expires is when the row may be dropped. Zero means never.
	expires time.Time

	// rowID and sameTag only save a store work. A store may set rowID in get and put, to find the
	// row again. sameTag promises that the stored version has this tag.
	rowID   int64
	sameTag bool
}

// store is safe for concurrent use, and shared by processes.
type store interface {
	// get returns a row for each key, in order, as of the last acknowledged put.
	// Keys may repeat. Only version and data need be set.
	get(ctx context.Context, keys []rowKey) ([]row, error)
	// put writes each row, as version+1, if its version is still the stored one,
	// and says which it wrote. Those are durable. Each row is atomic by itself;
	// of two with one key, at most one is written. After an error any may have been.
	put(ctx context.Context, rows []row) (written []bool, err error)
	// tagged lists the keys of the rows with this tag. It may add some that no longer have it.
	tagged(ctx context.Context, tag int64) ([]rowKey, error)
	// prune drops expired rows, if the store does not do that by itself.
	prune(ctx context.Context) error
	close() error
}
