// Package history writes and reads the record and the journal of each run.
package history

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/statedir"
)

// Version is the version of a run's record and journal that this release writes.
const Version = 1

// Record is runs/ID/run.json. It is written before the run touches a
// message, and again when it ends.
type Record struct {
	Version  int    `json:"version"`
	ID       string `json:"id"`
	Incident string `json:"incident,omitempty"`
	// Plan has its defaults filled in, and the secrets of PostTo masked.
	Plan dlqtype.Plan `json:"plan"`
	// Cutoff is the second, by AWS's clock, after which messages are not covered.
	Cutoff time.Time `json:"cutoff,omitzero"`
	// Expected is how many messages the run was confirmed for.
	Expected int `json:"expected"`
	// Exact means that runs/ID/covered.json names those messages.
	Exact bool `json:"exact"`
	// Attempts has the first start and each resume.
	Attempts []Attempt `json:"attempts"`
	// Result counts the whole run. It is nil while the run goes on, and after it was killed.
	Result *dlqtype.Result `json:"result,omitempty"`
}

type Attempt struct {
	Who     string       `json:"who"`
	Rate    dlqtype.Rate `json:"rate,omitempty"`
	Started time.Time    `json:"started"`
	// Ended is zero while the attempt goes on, and after it was killed.
	Ended          time.Time `json:"ended,omitzero"`
	StoppedBecause string    `json:"stopped_because,omitempty"`
}

// Line is a line of runs/ID/journal.jsonl: what became of one message.
// A done line is written before the delete. A later line for the same queue
// and ID replaces an earlier one.
type Line struct {
	ID string `json:"id"`
	// Queue is set only where it is not the plan's source.
	Queue string    `json:"queue,omitempty"`
	At    time.Time `json:"at"`
	// Bounce marks a line that is no outcome: a message that the run sent came back with this ID.
	Bounce  bool            `json:"bounce,omitempty"`
	Outcome dlqtype.Outcome `json:"outcome,omitempty"`
	// Rule is an index into the plan's rules.
	Rule       int    `json:"rule"`
	Cause      string `json:"cause,omitempty"`
	CauseTitle string `json:"cause_title,omitempty"`
	// To is the destination of a send, and NewID the message's ID there.
	To    string `json:"to,omitempty"`
	NewID string `json:"new_id,omitempty"`
	Fixed bool   `json:"fixed,omitempty"`
	// Resent means that it was sent although it was in doubt, and so may have arrived twice.
	Resent bool `json:"resent,omitempty"`
	// Segment holds the message, or its original.
	Segment string `json:"segment,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Undeleted means that the outcome stands but the delete failed.
	Undeleted bool `json:"undeleted,omitempty"`
	Laps      int  `json:"laps,omitempty"`
}

// NewRunID sorts by time, and is short enough to type.
func NewRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
}

func Path(ws *workspace.Workspace, id, file string) string { return ws.StatePath("runs", id, file) }

func Save(ws *workspace.Workspace, record *Record) error {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	return statedir.WriteFile(Path(ws, record.ID, "run.json"), append(data, '\n'))
}

// runIDs lists the runs that have a record, oldest first to the second.
func runIDs(ws *workspace.Workspace) ([]string, error) {
	entries, err := os.ReadDir(ws.StatePath("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the history: %w", err)
	}
	var ids []string
	for _, entry := range entries {
		if _, err := os.Stat(Path(ws, entry.Name(), "run.json")); entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, nil
}

// runRecords lists all runs, oldest first.
func runRecords(ws *workspace.Workspace) ([]*Record, error) {
	ids, err := runIDs(ws)
	if err != nil {
		return nil, err
	}
	records := make([]*Record, len(ids))
	for i, id := range ids {
		if records[i], err = Read(ws, id); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(records, func(a, b *Record) int { return a.Attempts[0].Started.Compare(b.Attempts[0].Started) })
	return records, nil
}

// Load takes an ID, a prefix of only one, or "" for the last run.
func Load(ws *workspace.Workspace, id string) (*Record, error) {
	if id == "" {
		records, err := runRecords(ws)
		if err != nil {
			return nil, err
		}
		if len(records) == 0 {
			return nil, fmt.Errorf("there are no runs in %s yet", ws.Options.StateDir)
		}
		return records[len(records)-1], nil
	}
	ids, err := runIDs(ws)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(known string) bool { return !strings.HasPrefix(known, id) })
	if len(ids) != 1 {
		return nil, fmt.Errorf("%d runs match %q; `undlq runs` lists their IDs", len(ids), id)
	}
	return Read(ws, ids[0])
}

func Read(ws *workspace.Workspace, id string) (*Record, error) {
	path := Path(ws, id, "run.json")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the history: %w", err)
	}
	var record Record
	err = json.Unmarshal(data, &record)
	if record.Version > Version {
		return nil, fmt.Errorf("%s was written by a newer release of undlq; upgrade to read it", path)
	}
	if err != nil || len(record.Attempts) == 0 || record.ID != id {
		return nil, fmt.Errorf("%s is damaged; move the folder %s aside to go on without that run", path, filepath.Dir(path))
	}
	return &record, nil
}

// Lines reads a run's lines in order. It passes over a last line that a crash cut short.
func Lines(ws *workspace.Workspace, id string) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		file, err := os.Open(Path(ws, id, "journal.jsonl"))
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(Line{}, fmt.Errorf("cannot read the history: %w", err))
			}
			return
		}
		defer func() { _ = file.Close() }() // It was only read.
		reader := bufio.NewReader(file)
		for number := 1; ; number++ {
			var line Line
			text, err := reader.ReadBytes('\n')
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil {
				err = json.Unmarshal(text, &line)
			}
			if err != nil {
				yield(line, fmt.Errorf("%s is damaged at line %d: %w", file.Name(), number, err))
				return
			}
			if !yield(line, nil) {
				return
			}
		}
	}
}

// JournalWriter hands each group of lines to the system at once, so that a
// killed process loses none. It is only history, so it does not wait for the disk.
type JournalWriter struct {
	mu   sync.Mutex
	file *os.File
	// err is the first failure: a line after a partial one would read as damage.
	err error
}

func OpenJournal(ws *workspace.Workspace, id string) (*JournalWriter, error) {
	file, err := os.OpenFile(Path(ws, id, "journal.jsonl"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, statedir.Explain(err)
	}
	if err := dropPartialLine(file); err != nil {
		return nil, errors.Join(statedir.Explain(err), file.Close())
	}
	return &JournalWriter{file: file}, nil
}

// dropPartialLine leaves the file's offset after its last whole line.
func dropPartialLine(file *os.File) error {
	end, err := file.Seek(0, io.SeekEnd)
	for block := make([]byte, 4096); err == nil && end > 0; {
		start := max(0, end-int64(len(block)))
		if _, err = file.ReadAt(block[:end-start], start); err != nil {
			return err
		}
		last := bytes.LastIndexByte(block[:end-start], '\n')
		if end = start + int64(last) + 1; last >= 0 {
			break
		}
	}
	if err == nil {
		err = file.Truncate(end)
	}
	if err == nil {
		_, err = file.Seek(end, io.SeekStart)
	}
	return err
}

func (w *JournalWriter) Write(lines []Line) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for i := range lines {
		if err := encoder.Encode(&lines[i]); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		_, w.err = w.file.Write(text.Bytes())
	}
	return statedir.Explain(w.err)
}

func (w *JournalWriter) Close() error {
	return statedir.Explain(errors.Join(w.file.Sync(), w.file.Close()))
}
