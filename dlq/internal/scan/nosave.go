package scan

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// This file has what differs for a scan that may save no text: its messages are in a scratch
// file while it is open, and all that it saves is which message has which cause.

// NoSave reports whether the scan was made to save no text. The snapshot may be nil.
func (s *Snapshot) NoSave() bool { return s != nil && s.noSave }

// HasMessages reports whether the messages themselves can be read.
func (s *Snapshot) HasMessages() bool { return s.file != nil }

// switchToNoSave is for a source that turns out to need it once it is open, and before any message is stored.
func (s *Snapshot) switchToNoSave() error {
	if s.noSave {
		return nil
	}
	s.noSave = true
	if err := s.file.Close(); err != nil {
		return err
	}
	if s.dir != "" {
		_ = os.Remove(filepath.Join(s.dir, messagesFile)) // It is empty.
	}
	return s.createScratch()
}

// withoutText names each field that it keeps, so that a new field is left out until it is known to be safe.
func (s *Snapshot) withoutText() *Snapshot {
	bare := &Snapshot{labels: []string{""}, Snapshot: dlqtype.Snapshot{
		ID: s.ID, Source: s.Source, Stored: s.Stored, FIFO: s.FIFO, Taken: s.Taken, First: s.First, Last: s.Last, Expires: s.Expires,
		Scanned: s.Scanned, ApproximateDepth: s.ApproximateDepth, Selected: s.Selected, WhereErrors: s.WhereErrors, Duplicates: s.Duplicates,
		Complete: s.Complete, Sample: s.Sample, Filling: s.Filling, Failed: s.Failed, StoppedBecause: redact.WithoutDetail(s.StoppedBecause),
		GroupBy: s.GroupBy, TriedWith: s.TriedWith, Causes: []dlqtype.Cause{},
	}}
	for _, search := range s.Logs {
		bare.Logs = append(bare.Logs, dlqtype.LogSearch{Source: search.Source, Events: search.Events, Matched: search.Matched})
	}
	for i, c := range s.Causes {
		code, title := redact.ErrorName(c.Code), redact.BareTitle(c.Title)
		if c.Evidence == dlqtype.EvidenceTrial && c.Code == dlqtype.CodePassed {
			code, title = c.Code, passedClue.Text
		}
		bare.Causes = append(bare.Causes, dlqtype.Cause{
			ID: c.ID, Code: code, Title: title,
			Evidence: c.Evidence, Guess: c.Guess, Count: c.Count, First: c.First, Last: c.Last, Expires: c.Expires, Histogram: c.Histogram,
			Hint: c.Hint, HintReason: redact.WithoutDetail(c.HintReason), Duplicates: c.Duplicates, Laps: c.Laps, Lapped: c.Lapped,
		})
		bare.rules = append(bare.rules, s.rules[i].Seal(c.Code))
	}
	bare.rows = make([]indexRow, len(s.rows))
	for i, row := range s.rows {
		bare.rows[i] = indexRow{ID: row.ID, Sent: row.Sent, Cause: row.Cause, Size: row.Size, Copies: row.Copies, Laps: row.Laps}
	}
	return bare
}

// titleFor is a cause's title or, if that was not saved, what one of its messages says of itself.
func (s *Snapshot) titleFor(cause *dlqtype.Cause, letter *origin.Letter) string {
	if !strings.HasSuffix(cause.Title, redact.NotSaved) {
		return cause.Title
	}
	// Only an expression takes the context, and it has a time limit of its own.
	if clue := evidence.Of(context.Background(), letter, s.groupBy); evidenceNames[clue.Kind] == cause.Evidence {
		return clue.Title()
	}
	return cause.Title
}

func (s *Snapshot) noteKept() {
	s.Kept = dlqtype.Kept{Folder: filepath.Dir(s.dir), Text: !s.noSave, Days: int(lifeOf(s.Stored) / (24 * time.Hour))}
	s.Kept.EarlierText = s.noSave && slices.ContainsFunc(readHeaders(s.Kept.Folder), func(h header) bool { return !h.NoText })
}

// openScan is a scan that saved no text, while this process still has its messages. A plan
// that is made from it borrows them, and so need not read the queue again for each forecast.
type openScan struct {
	snapshot *Snapshot
	mu       sync.Mutex
	users    int
}

func (s *Snapshot) lend() {
	if s.noSave {
		open := &openScan{snapshot: s, users: 1}
		s.release = sync.OnceValue(open.leave)
		s.ws.OpenScans.Store(s.dir, open)
	}
}

func (o *openScan) leave() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.users--; o.users > 0 {
		return nil
	}
	o.snapshot.ws.OpenScans.Delete(o.snapshot.dir)
	return o.snapshot.file.Close()
}

// borrow returns nil unless the scan is open.
func borrow(ws *workspace.Workspace, head header) *Snapshot {
	value, _ := ws.OpenScans.Load(head.dir)
	open, ok := value.(*openScan)
	if !ok {
		return nil
	}
	open.mu.Lock()
	defer open.mu.Unlock()
	if open.users == 0 {
		return nil
	}
	open.users++
	from := open.snapshot
	s := &Snapshot{
		Snapshot: from.Snapshot, ws: ws, scope: from.scope, retention: from.retention, rules: from.rules, labels: from.labels, rows: from.rows,
		logOptions: from.logOptions, dir: from.dir, saved: true, noSave: true, file: from.file, groupBy: from.groupBy, release: sync.OnceValue(open.leave),
	}
	*private.Of(&s.Snapshot) = s
	return s
}
