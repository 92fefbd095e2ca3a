// Package idempotency keeps the ledger that stops a message from being sent
// twice, across crashes and among all the processes that share it.
//
// A send is claimed before it is made and recorded after. A claim whose owner
// fell silent is in doubt: the message may or may not have arrived.
package idempotency

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/document"
)

// lifetime outlasts a message that spends SQS's longest retention in a queue, then again in its DLQ.
const lifetime = 30 * 24 * time.Hour

// Options say where a ledger is.
type Options struct {
	// Place is dynamodb://TABLE, or the path of an SQLite file, which is created on first use.
	Place string
	// AWS is needed for DynamoDB only.
	AWS aws.Config
	// Look opens the ledger for reading only. A missing file reads as empty, and is not created.
	Look bool
}

// Ledger is safe for concurrent use. An Entry is not.
type Ledger struct {
	store store
	documentsField
}

// Open refuses a ledger that is damaged, or was written by a newer release.
func Open(ctx context.Context, options Options) (*Ledger, error) {
	var (
		opened store
		err    error
	)
	if table, ok := strings.CutPrefix(options.Place, "dynamodb://"); ok {
		opened, err = openDynamo(ctx, options.AWS, table)
	} else {
		opened, err = openSQLite(ctx, options.Place, options.Look)
	}
	if err != nil {
		return nil, err
	}
	return &Ledger{opened, document.FieldFor(documents{opened})}, nil
}

// Close waits for the writes under way.
func (l *Ledger) Close() error { return l.store.close() }

// Prune drops what no message can still need. It keeps for good the entries of
// messages that are in an archive or a file, as those can always be replayed.
func (l *Ledger) Prune(ctx context.Context) error { return l.store.prune(ctx) }

func tagOf(parts ...string) int64 {
	key := keyOf(parts...)
	return int64(binary.BigEndian.Uint64(key[:])>>2) + 1
}

func encode[Value any](value Value) []byte {
	data, _ := json.Marshal(value) // The ledger's types hold only strings, numbers and booleans.
	return data
}

// decode reads a row that does not exist as the zero value.
func decode[Value any](stored row) (Value, error) {
	var value Value
	if stored.version == 0 {
		return value, nil
	}
	if err := json.Unmarshal(stored.data, &value); err != nil {
		return value, fmt.Errorf("the ledger is damaged: a row cannot be read (%w); restore it from a backup", err)
	}
	return value, nil
}

// overwrite writes rows whatever they hold now.
func (l *Ledger) overwrite(ctx context.Context, rows []row) error {
	for len(rows) > 0 {
		written, err := l.store.put(ctx, rows)
		if err != nil {
			return err
		}
		if rows, err = l.refreshVersions(ctx, rows, written); err != nil {
			return err
		}
	}
	return nil
}

// refreshVersions returns the rows that were not written, at the versions now stored.
func (l *Ledger) refreshVersions(ctx context.Context, rows []row, written []bool) ([]row, error) {
	var (
		again []row
		keys  []rowKey
	)
	for i, r := range rows {
		if !written[i] {
			again, keys = append(again, r), append(keys, r.key)
		}
	}
	if len(again) == 0 {
		return nil, nil
	}
	stored, err := l.store.get(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i := range again {
		again[i].version = stored[i].version
	}
	return again, nil
}
