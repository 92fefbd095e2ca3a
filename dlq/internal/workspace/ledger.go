package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/idempotency"
)

const (
	LedgerFile  = "ledger.db"
	LookupBatch = 500
)

func CheckLedgerName(name string) error {
	if table, ok := strings.CutPrefix(name, "dynamodb://"); name != "" && (!ok || table == "") {
		return usage.Errorf("ledger %q is not of the form dynamodb://TABLE; leave it out to use the local one", name)
	}
	return nil
}

// OpenLedger opens the named ledger, else the one in the state folder.
func (ws *Workspace) OpenLedger(ctx context.Context, name string, look bool) (*idempotency.Ledger, error) {
	if err := CheckLedgerName(name); err != nil {
		return nil, err
	}
	return idempotency.Open(ctx, idempotency.Options{Place: cmp.Or(name, ws.StatePath(LedgerFile)), AWS: ws.Options.AWS, Look: look})
}

// ReadLedger lends a ledger for reading, and creates none.
func (ws *Workspace) ReadLedger(ctx context.Context, name string, read func(*idempotency.Ledger) error) error {
	ledger, err := ws.OpenLedger(ctx, name, true)
	if err != nil {
		return err
	}
	return errors.Join(read(ledger), ledger.Close())
}

// QueryFor asks about a message, and about what it could be a returning copy of.
func QueryFor(letter *origin.Letter, dedupeAttribute string) idempotency.Query {
	query := idempotency.Query{Key: idempotency.Key{Queue: letter.Message.Meta.Queue, ID: letter.Message.ID}, Marks: letter.IDs}
	if mark := letter.Attributes()[cmp.Or(dedupeAttribute, dest.DefaultDedupeAttribute)].StringValue; mark != "" {
		query.Marks = append(slices.Clip(query.Marks), mark)
	}
	return query
}
