package scan

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/logs"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
)

// LogReader asks the consumer's logs about messages that are in no snapshot. It is for one goroutine.
type LogReader struct {
	c       *collector
	sources []logSource
	query   logs.Query
	began   time.Time
}

// Logged is what the logs say about one message. The zero value says nothing.
type Logged struct {
	// Mentioned means that some line is about it. Failed means that an attempt failed,
	// and Succeeded that none did and a line says that it was handled.
	Mentioned, Failed, Succeeded bool
	// Error is its last error as it was logged. It is empty if no line says why.
	Error string

	note logNote
}

// Last is the time of the newest line about the message, or zero if no line has one.
func (l Logged) Last() (last time.Time) {
	for _, line := range l.note.Lines {
		if line.At.After(last) {
			last = line.At
		}
	}
	return last
}

// NewLogReader finds the logs as Peek does. queue is the dead-letter queue, or nil for none.
func NewLogReader(ctx context.Context, ws *workspace.Workspace, queue *awsx.Queue, names, join []string) (*LogReader, error) {
	if slices.Contains(names, stdin) {
		return nil, usage.Errorf("--logs - cannot be used here, as the logs are read again and again; name a file or a log group")
	}
	if err := checkLogSources(names); err != nil {
		return nil, err
	}
	c := &collector{ws: ws, queue: queue, options: dlqtype.PeekOptions{Logs: names, Join: join}, snapshot: &Snapshot{}, trail: logTrail{unmarked: true}}
	programs, err := c.compileJoin()
	if err != nil {
		return nil, err
	}
	sources, deliveries := c.logSources(ctx)
	return &LogReader{c: c, sources: sources, query: logs.Query{Join: programs, Endpoints: deliveries.endpoints, RawDeliveries: deliveries.raw}}, ctx.Err()
}

// HasSources reports that there is a log to read.
func (r *LogReader) HasSources() bool { return len(r.sources) > 0 }

// Begin makes Read leave out all that has been logged so far. now is by AWS's clock.
func (r *LogReader) Begin(ctx context.Context, now time.Time) error {
	files := slices.DeleteFunc(slices.Clone(r.sources), func(s logSource) bool { return !s.file })
	if err := r.c.searchSources(ctx, logs.NewJoiner(logs.Query{}), files); err != nil {
		return err
	}
	r.began, r.c.since, r.query.Since, r.query.Seen = now, now, now, map[string]int{}
	for _, search := range r.c.snapshot.Logs {
		r.query.Seen[search.Source] = search.Events
	}
	return nil
}

// Skip makes Read fetch nothing from a log group of the first part of the time since Begin.
func (r *LogReader) Skip(first time.Duration) { r.c.since = r.began.Add(first) }

// Read returns what the logs say of each letter, and how each search went. Without Begin, it reads from when the letters were sent.
func (r *LogReader) Read(ctx context.Context, letters []*origin.Letter) ([]Logged, []dlqtype.LogSearch, error) {
	joiner, s := logs.NewJoiner(r.query), r.c.snapshot
	s.rows = make([]indexRow, len(letters))
	for i, letter := range letters {
		if joiner.Want(ctx, letter); !letter.Message.SentAt().IsZero() {
			s.rows[i].Sent = letter.Message.SentAt().UnixMilli()
		}
	}
	if err := r.c.searchSources(ctx, joiner, r.sources); err != nil {
		return nil, nil, err
	}
	all := make([]Logged, len(letters))
	for finding := range joiner.Findings() {
		note := noteOf(finding)
		note.Newer = note.Newer || !r.query.Since.IsZero()
		all[finding.Message] = Logged{Mentioned: true, Failed: finding.Failed, Succeeded: finding.Succeeded, Error: note.unmasked(), note: note}
	}
	return all, s.Logs, nil
}

// CauseOfError returns the cause that a logged error belongs to, or would form. The snapshot may be nil.
func (s *Snapshot) CauseOfError(logged Logged) (id, title string) {
	index := noCauses
	if s != nil {
		index = s.causesIndex()
	}
	return index.Place(logged.note.clue())
}

func (n logNote) unmasked() string {
	if strings.Contains(n.Text, n.Code) {
		return n.Text
	}
	return strings.TrimSuffix(n.Code+": "+n.Text, ": ")
}
