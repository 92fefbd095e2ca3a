package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/idempotency"
)

const (
	// LedgerFile is the local ledger, in the state folder.
	LedgerFile = "ledger.db"
	// LookupBatch is how many messages to look up in a ledger at once.
	LookupBatch = 500
)

// CheckLedgerName accepts dynamodb://TABLE, and the empty name of the local ledger.
func CheckLedgerName(name string) error {
	if table, ok := strings.CutPrefix(name, "dynamodb://"); name != "" && (!ok || table == "") {
		return usage.Errorf("ledger %q is not of the form dynamodb://TABLE; leave it out to use the local one", name)
	}
	return nil
}

// OpenLedger opens the named ledger, else the one in the state folder.
func (ws *Workspace) OpenLedger(ctx context.Context, name string, readOnly bool) (*idempotency.Ledger, error) {
	if err := CheckLedgerName(name); err != nil {
		return nil, err
	}
	return idempotency.Open(ctx, idempotency.Options{Place: cmp.Or(name, ws.StatePath(LedgerFile)), AWS: ws.Options.AWS, Look: readOnly})
}

// ReadLedger opens a ledger for one read, and closes it. It never creates a ledger.
func (ws *Workspace) ReadLedger(ctx context.Context, name string, read func(*idempotency.Ledger) error) error {
	ledger, err := ws.OpenLedger(ctx, name, true)
	if err != nil {
		return err
	}
	return errors.Join(read(ledger), ledger.Close())
}

// QueryFor is the ledger query for a message, with the marks by which an earlier send of it would be recognised.
func QueryFor(letter *origin.Letter, dedupeAttribute string) idempotency.Query {
	query := idempotency.Query{Key: idempotency.Key{Queue: letter.Message.Meta.Queue, ID: letter.Message.ID}, Marks: letter.IDs}
	if mark := letter.Attributes()[cmp.Or(dedupeAttribute, dest.DefaultDedupeAttribute)].StringValue; mark != "" {
		query.Marks = append(slices.Clip(query.Marks), mark)
	}
	if mark := BodyMark(letter.Message, letter.Message.Body); mark != "" {
		query.Marks = append(slices.Clip(query.Marks), mark)
	}
	return query
}

// BodyMark identifies a dead letter by a body, for one that a consumer may have put in the queue under a new ID.
// It is empty for one that SQS moved there, as SQS keeps the ID.
func BodyMark(m *dlqtype.Message, body string) string {
	if m.SourceARN() != "" {
		return ""
	}
	return idempotency.Digest("body", m.Meta.Queue, body)
}
