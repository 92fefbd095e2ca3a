package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/document"
	"github.com/undlq/undlq/internal/statedir"
)

// A run with a shared ledger is kept in its table too, without the values that mask.go takes out:
//
//	runs/ID                   the record, in the list "runs"
//	runs/ID/FILE              a file of the run's folder
//	runs/ID/journal/START/N   page N of the lines of the attempt that began at START
const (
	runsList = "runs"
	// sharedFor counts from a run's first start for all its rows, so that none outlives another.
	sharedFor = 30 * 24 * time.Hour
	// maxPagesAtOnce is eight calls of DynamoDB's largest batch.
	maxPagesAtOnce = 800
)

// table is a shared ledger that is open. It holds nothing that needs closing.
type table struct {
	tableName
	ledger    *idempotency.Ledger
	documents document.Store
}

// tableName is dynamodb://TABLE, and the region in which that name holds.
type tableName struct{ name, region string }

func tableNamed(name, region string) tableName {
	return tableName{name, cmp.Or(awsx.ParseARN(strings.TrimPrefix(name, "dynamodb://")).Region, region)}
}

// same reports whether two names, of which one may be an ARN, are those of one table.
func (n tableName) same(other tableName) bool {
	short := func(name string) string { return name[strings.LastIndex(name, "/")+1:] }
	return n.region == other.region && short(n.name) == short(other.name)
}

func (n tableName) open(ctx context.Context, ws *workspace.Workspace) (*table, error) {
	if err := workspace.CheckLedgerName(n.name); err != nil {
		return nil, err
	}
	config := ws.Options.AWS.Copy()
	config.Region = n.region
	ledger, err := idempotency.Open(ctx, idempotency.Options{Place: n.name, AWS: config, Look: true})
	if err != nil {
		return nil, err
	}
	return &table{n, ledger, document.Of(ledger)}, nil
}

func (n tableName) unread(err error) error {
	return fmt.Errorf("other machines' runs in %s were not read: %w", n.name, err)
}

// configuredTables are those of the config's defaults and of each of its queues.
func configuredTables(ws *workspace.Workspace) (names []tableName) {
	config := ws.Options.Config
	for _, queue := range append([]string{""}, slices.Sorted(maps.Keys(config.Queues))...) {
		if ledger := config.For(queue).Ledger; ledger != "" {
			names = withTable(names, tableNamed(ledger, cmp.Or(awsx.RegionOf(queue), ws.Clients.Region())))
		}
	}
	return names
}

func withTable(names []tableName, name tableName) []tableName {
	if slices.ContainsFunc(names, name.same) {
		return names
	}
	return append(names, name)
}

func (r *Record) expires() time.Time { return r.Attempts[0].Started.Add(sharedFor) }

// ownTable names the table that holds the run, if one still does.
func (r *Record) ownTable() (_ tableName, shared bool) {
	return tableNamed(r.Plan.Ledger, r.LedgerRegion), r.Plan.Ledger != "" && r.LedgerRegion != "" && time.Now().Before(r.expires())
}

func (r *Record) documentName(parts ...string) string {
	return strings.Join(append([]string{runsList, r.ID}, parts...), "/")
}

func (r *Record) pageName(attempt Attempt, page int) string {
	return r.documentName("journal", fmt.Sprint(attempt.Started.UnixNano()), fmt.Sprint(page))
}

// runID guards the state folder, in which an ID from a table becomes a path.
var runID = regexp.MustCompile(`^[\w-]+$`)

func (t *table) decode(doc document.Document) (*Record, error) {
	record := &Record{table: t, Elsewhere: true}
	err := json.Unmarshal(doc.Data, record)
	switch {
	case record.Version > newestVersion:
		return nil, fmt.Errorf("%s in %s was written by a newer release of undlq; upgrade to read it", doc.Name, t.name)
	case err != nil || len(record.Attempts) == 0 || !runID.MatchString(record.ID) || record.documentName() != doc.Name:
		return nil, fmt.Errorf("%s in %s is damaged", doc.Name, t.name)
	}
	if record.inTable = record.Attempts; strings.Contains(t.name, "arn:") {
		record.Plan.Ledger = t.name // That name holds from any region.
	}
	return record, nil
}

// read returns nil for a run that the table lacks.
func (t *table) read(ctx context.Context, id string) (_ *Record, version int64, _ error) {
	docs, err := t.documents.Get(ctx, (&Record{ID: id}).documentName())
	if err != nil || docs[0].Version == 0 {
		return nil, 0, err
	}
	record, err := t.decode(docs[0])
	return record, docs[0].Version, err
}

// addShared adds other machines' runs, and their attempts at this machine's. It reads the tables that the
// config names, and those that this machine's runs have used, which may be in an account that is not in use now.
func addShared(ctx context.Context, ws *workspace.Workspace, records []*Record, skipped func(error)) []*Record {
	names, byID := configuredTables(ws), map[string]*Record{}
	configured := len(names)
	for _, record := range records {
		byID[record.ID] = record
		if name, shared := record.ownTable(); shared {
			names = withTable(names, name)
		}
	}
	for i, name := range names {
		var docs []document.Document
		t, err := name.open(ctx, ws)
		if err == nil {
			docs, err = t.documents.List(ctx, runsList)
		}
		if err != nil && i < configured {
			skipped(name.unread(err))
		} else if err != nil {
			ws.Warnf("%v", name.unread(err))
		}
		for _, doc := range docs {
			switch shared, err := t.decode(doc); {
			case err != nil:
				skipped(err)
			case byID[shared.ID] == nil:
				records, byID[shared.ID] = append(records, shared), shared
			case byID[shared.ID].table == nil:
				byID[shared.ID].catchUp(shared)
			}
		}
	}
	return records
}

// readShared brings a record of this machine up to date with its table.
func (r *Record) readShared(ctx context.Context, ws *workspace.Workspace) error {
	name, isShared := r.ownTable()
	if !isShared {
		return nil
	}
	var shared *Record
	t, err := name.open(ctx, ws)
	if err == nil {
		shared, _, err = t.read(ctx, r.ID)
	}
	if err != nil {
		return name.unread(err)
	}
	if shared != nil {
		r.catchUp(shared)
	}
	return nil
}

// Attempts are told apart by their start, as an earlier release drops any other mark when it saves a record.
func indexOf(attempts []Attempt, attempt Attempt) int {
	return slices.IndexFunc(attempts, func(other Attempt) bool { return other.Started.Equal(attempt.Started) })
}

// catchUp adds the attempts that other machines have made since this machine's last. If that one
// is not in the table, it has accounted for their work by the ledger's rows, and the record stands.
func (r *Record) catchUp(shared *Record) {
	r.table = shared.table
	own := indexOf(shared.Attempts, r.LastAttempt())
	if own < 0 || own == len(shared.Attempts)-1 {
		return
	}
	r.inTable = shared.Attempts[own+1:]
	r.Attempts, r.Incident, r.Result = append(r.Attempts, r.inTable...), shared.Incident, shared.Result
	r.Plan = withValuesOf(r.Plan, shared.Plan)
}

// sharedPages yields the lines of the attempts that only the table has, in order.
func (r *Record) sharedPages(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if r.Finished() && r.Result.Selected+r.Result.Bounced == 0 {
			return
		}
		for _, attempt := range r.inTable {
			// An attempt writes its pages one after another, so the first that is missing is the end.
			for next, count, more := 0, 8, true; more; count = min(4*count, maxPagesAtOnce) {
				names := make([]string, count)
				for i := range names {
					names[i], next = r.pageName(attempt, next), next+1
				}
				pages, err := r.table.documents.Get(ctx, names...)
				if err = cmp.Or(err, ctx.Err()); err != nil {
					yield(nil, fmt.Errorf("cannot read the journal of run %s: %w", r.ID, err))
					return
				}
				for _, page := range pages {
					if more = more && page.Version > 0; more && !yield(page.Data, nil) {
						return
					}
				}
			}
		}
	}
}

func (r *Record) sharedLines(ctx context.Context, yield func(Line, error) bool) {
	for page, err := range r.sharedPages(ctx) {
		if err != nil {
			yield(Line{}, err)
			return
		}
		if !readLines(bytes.NewReader(page), "the shared journal of run "+r.ID, yield) {
			return
		}
	}
}

// ReadFile reads a file of a run, from its folder or else from its table. It returns fs.ErrNotExist if neither has it.
func ReadFile(ctx context.Context, ws *workspace.Workspace, record *Record, file string) ([]byte, error) {
	data, missing := os.ReadFile(Path(ws, record.ID, file))
	if !errors.Is(missing, fs.ErrNotExist) || record.table == nil {
		return data, missing
	}
	docs, err := record.table.documents.Get(ctx, record.documentName(file))
	if err != nil {
		return nil, err
	}
	if docs[0].Version == 0 {
		return nil, missing
	}
	return docs[0].Data, nil
}

// WriteFile writes a file of a run, to its folder and to its table. It must hold nothing of a message but IDs.
func WriteFile(ctx context.Context, ws *workspace.Workspace, record *Record, file string, data []byte) error {
	if err := statedir.WriteFile(Path(ws, record.ID, file), data); err != nil || record.table == nil {
		return err
	}
	return record.shareFile(ctx, file, data)
}

func (r *Record) shareFile(ctx context.Context, file string, data []byte) error {
	for {
		docs, err := r.table.documents.Get(ctx, r.documentName(file))
		if err != nil || docs[0].Version > 0 && bytes.Equal(docs[0].Data, data) {
			return err
		}
		docs[0].Data, docs[0].Expires = data, r.expires()
		if written, err := r.table.documents.Put(ctx, docs[0]); written || err != nil {
			return err
		}
	}
}

// Covers says whose runs a write-up of these can have taken in.
func Covers(records []*Record) string {
	var read, unread []string
	for _, record := range records {
		if record.table != nil {
			read = AppendDistinct(read, record.table.name)
		} else if record.Plan.Ledger != "" {
			unread = AppendDistinct(unread, record.Plan.Ledger)
		}
	}
	switch {
	case len(read) > 0 && slices.ContainsFunc(records, func(r *Record) bool { return r.table == nil }):
		return "every machine that shares " + strings.Join(read, " or ") + ", and this machine alone for the runs that are not kept there"
	case len(read) > 0:
		return "every machine that shares " + strings.Join(read, " or ")
	case len(unread) > 0:
		return "this machine alone, as these runs were not read from " + strings.Join(unread, " or ")
	}
	return "this machine alone, as no shared ledger was used"
}

// Unshared ends an error about a run that was not found. It is empty if a shared ledger was looked in.
func Unshared(ws *workspace.Workspace) string {
	if len(configuredTables(ws)) > 0 {
		return ""
	}
	return ". For other machines' runs, name their ledger with --ledger or in the config file"
}
