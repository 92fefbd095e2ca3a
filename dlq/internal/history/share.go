package history

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/document"
	"github.com/undlq/undlq/internal/statedir"
)

// CoveredFile names the messages that a run was confirmed for.
const CoveredFile = "covered.json"

// Begin records the start of a record's last attempt, here and in a shared ledger, and opens its journal. What other
// machines have done is copied first, so a record in the state folder always has all its lines beside it. The source is nil unless it is a queue.
func Begin(ctx context.Context, ws *workspace.Workspace, ledger *idempotency.Ledger, record *Record, source *awsx.Queue) (*JournalWriter, error) {
	if err := statedir.Make(Path(ws, record.ID, "")); err != nil {
		return nil, err
	}
	journal, err := OpenJournal(ws, record.ID)
	if err != nil {
		return nil, err
	}
	if journal.masker = record.Masker; record.Plan.Ledger == "" {
		err = Save(ws, record)
	} else {
		name := tableNamed(record.Plan.Ledger, ws.Clients.Region())
		err = journal.share(ctx, ws, &table{name, ledger, document.Of(ledger)}, record, clockError(source))
	}
	if err != nil {
		return nil, errors.Join(err, journal.Close())
	}
	return journal, nil
}

// End records how the attempt that Begin started has ended.
func End(ctx context.Context, ws *workspace.Workspace, record *Record) error {
	if record.table == nil {
		return Save(ws, record)
	}
	return errors.Join(Save(ws, record), record.share(ctx, ws))
}

// clockError is how far this machine's clock is behind AWS's, if that is more than a queue that was just read can show.
func clockError(source *awsx.Queue) time.Duration {
	if source == nil || time.Until(source.At).Abs() < 5*time.Second {
		return 0
	}
	return time.Until(source.At)
}

func (w *JournalWriter) share(ctx context.Context, ws *workspace.Workspace, t *table, record *Record, clockError time.Duration) error {
	for page, err := range record.sharedPages(ctx) {
		if err == nil {
			err = w.append(page)
		}
		if err != nil {
			return err
		}
	}
	covered, err := ReadFile(ctx, ws, record, CoveredFile)
	if err != nil {
		return err
	}
	record.table, record.inTable, record.LedgerRegion = t, nil, t.region
	record.Attempts[len(record.Attempts)-1].Host, _ = os.Hostname() // The name is only a help to teammates.
	if err := WriteFile(ctx, ws, record, CoveredFile, covered); err != nil {
		return err
	}
	pages := &pageWriter{
		ctx: context.WithoutCancel(ctx), record: record, attempt: record.LastAttempt(), expires: record.expires(),
		clockError: clockError, turn: make(chan struct{}, 1),
	}
	if err := pages.addUnshared(ctx, ws); err != nil {
		return err
	}
	if err := record.share(ctx, ws); err != nil {
		return err
	}
	w.pages, record.Elsewhere = pages, false
	return Save(ws, record)
}

// share writes the record to its table. A process that was frozen and outlived by a later attempt changes only its own.
func (r *Record) share(ctx context.Context, ws *workspace.Workspace) error {
	r.settleVersion()
	for {
		stored, version, err := r.table.read(ctx, r.ID)
		if err != nil {
			return err
		}
		next := maskRecord(ws, r)
		if stored != nil {
			own, at := next.LastAttempt(), indexOf(stored.Attempts, r.LastAttempt())
			if at < 0 {
				at, stored.Attempts = len(stored.Attempts), append(stored.Attempts, own)
			}
			if stored.Attempts[at] = own; at < len(stored.Attempts)-1 {
				next = stored
			}
			// The rules are those of the machine that had their scan.
			next.Attempts, next.Plan.Rules, next.Plan.Only, next.Plan.Snapshot = stored.Attempts, stored.Plan.Rules, stored.Plan.Only, stored.Plan.Snapshot
		}
		data, err := json.Marshal(next)
		if err != nil {
			return err
		}
		doc := document.Document{Name: r.documentName(), Version: version, Data: data, List: runsList, Expires: r.expires()}
		if written, err := r.table.documents.Put(ctx, doc); written || err != nil {
			return err
		}
	}
}

// pageWriter writes an attempt's lines to the table. Lines that arrive during a write share the next page.
type pageWriter struct {
	// ctx is never cancelled, as a run that is being stopped must still record what it did.
	ctx     context.Context
	record  *Record
	attempt Attempt
	expires time.Time
	// clockError is added to each line's time, by which the runs of different machines are put in order.
	clockError time.Duration

	mu      sync.Mutex
	waiting []Line

	// turn is held across a call, and guards the rest.
	turn chan struct{}
	page int
	err  error
}

// addUnshared begins the first page with the whole journal, if the last attempt may have lines that the table lacks:
// if it failed to record its end there, or was made by a release that shares no history.
func (p *pageWriter) addUnshared(ctx context.Context, ws *workspace.Workspace) error {
	attempts := p.record.Attempts
	if len(attempts) == 1 {
		return nil
	}
	stored, _, err := p.record.table.read(ctx, p.record.ID)
	if err != nil {
		return err
	}
	if last := attempts[len(attempts)-2]; stored != nil {
		if at := indexOf(stored.Attempts, last); at >= 0 && stored.Attempts[at].Ended.Equal(last.Ended) {
			return nil
		}
	}
	var lines []Line
	for line, err := range Lines(ctx, ws, p.record) {
		if err != nil {
			return err
		}
		lines = append(lines, line)
	}
	return p.write(lines)
}

// write returns when the lines are in the table. After a failure it only collects them, for close.
func (p *pageWriter) write(lines []Line) error {
	p.mu.Lock()
	for _, line := range lines {
		line.At = line.At.Add(p.clockError)
		p.waiting = append(p.waiting, maskLine(line))
	}
	p.mu.Unlock()
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.err == nil {
		p.err = p.flush()
	}
	return p.err
}

func (p *pageWriter) close() error {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	return p.flush()
}

func (p *pageWriter) flush() error {
	p.mu.Lock()
	lines := slices.Clip(p.waiting)
	p.mu.Unlock()
	if len(lines) == 0 {
		return nil
	}
	data, err := encodeLines(lines)
	// A write that failed may have taken its page all the same. The next page then repeats its lines, which changes nothing.
	for written := false; err == nil && !written; {
		page := document.Document{Name: p.record.pageName(p.attempt, p.page), Data: data, Expires: p.expires}
		if written, err = p.record.table.documents.Put(p.ctx, page); err == nil {
			p.page++
		}
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = p.waiting[len(lines):]
	return nil
}
