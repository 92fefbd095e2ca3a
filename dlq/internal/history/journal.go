package history

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/statedir"
)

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
	// Reason is for people, and ReasonCode for whatever acts on it.
	Reason     string     `json:"reason,omitempty"`
	ReasonCode ReasonCode `json:"reason_code,omitempty"`
	// Undeleted means that the outcome stands but the delete failed.
	Undeleted bool `json:"undeleted,omitempty"`
	Laps      int  `json:"laps,omitempty"`
	// Fingerprint is set where the IDs alone cannot link a send to its bounce.
	Fingerprint *Fingerprint `json:"fingerprint,omitempty"`
}

// ReasonCode names a reason that the engine acts on. Other reasons have none.
type ReasonCode string

// The codes.
const (
	// ReasonStopped means that the run stopped before the message's turn.
	ReasonStopped ReasonCode = "stopped"
	// ReasonNarrowed means that a resumed attempt's own selection left the message out.
	ReasonNarrowed ReasonCode = "narrowed"
	// ReasonConflict means that another message has the same dedupe key and a different payload.
	ReasonConflict ReasonCode = "conflict"
	// ReasonPassing means that what kept the message may pass, or that a resume's settings can remove it.
	ReasonPassing ReasonCode = "passing"
	// ReasonWithheld means that an earlier run archived the message as a duplicate.
	ReasonWithheld ReasonCode = "withheld"
)

// codesBySentence serves journals from before the codes. A resume acts on no other reason.
var codesBySentence = map[string]ReasonCode{"the run stopped before its turn": ReasonStopped}

// Lines reads a run's lines in order, whichever machines wrote them. It passes over a last line that a crash cut short.
func Lines(ctx context.Context, ws *workspace.Workspace, record *Record) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		file, err := os.Open(Path(ws, record.ID, "journal.jsonl"))
		if err == nil {
			defer func() { _ = file.Close() }() // It was only read.
			if !readLines(file, file.Name(), yield) {
				return
			}
		} else if !errors.Is(err, fs.ErrNotExist) {
			yield(Line{}, fmt.Errorf("cannot read the history: %w", err))
			return
		}
		record.sharedLines(ctx, yield)
	}
}

// readLines reports whether it got to the end.
func readLines(from io.Reader, name string, yield func(Line, error) bool) bool {
	reader := bufio.NewReader(from)
	for number := 1; ; number++ {
		var line Line
		text, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return true
		}
		if err == nil {
			err = json.Unmarshal(text, &line)
		}
		if err != nil {
			yield(line, fmt.Errorf("%s is damaged at line %d: %w", name, number, err))
			return false
		}
		line.ReasonCode = cmp.Or(line.ReasonCode, codesBySentence[line.Reason])
		if !yield(line, nil) {
			return false
		}
	}
}

// JournalWriter writes each group of lines with one system call, so that a killed process loses
// none. It does not sync them: the ledger, not the journal, prevents doubles.
type JournalWriter struct {
	mu     sync.Mutex
	file   *os.File
	masker *Masker
	// err is the first failure. Nothing is written after it, as a line that follows a partial line would read as damage.
	err error
	// pages is nil unless the ledger is shared.
	pages *pageWriter
}

// OpenJournal opens a run's journal for appending.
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

func encodeLines(lines []Line) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for i := range lines {
		if err := encoder.Encode(&lines[i]); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// Write appends lines, and waits until a shared ledger has them too. It is safe for concurrent use.
func (w *JournalWriter) Write(lines []Line) error {
	text, err := encodeLines(w.masker.lines(lines))
	if err != nil {
		return err
	}
	if err = w.append(text); w.pages != nil && len(lines) > 0 {
		return cmp.Or(err, w.pages.write(lines))
	}
	return err
}

func (w *JournalWriter) append(text []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		_, w.err = w.file.Write(text)
	}
	return statedir.Explain(w.err)
}

// Close syncs the journal to the disk, and tries once more with lines that a shared ledger did not take.
func (w *JournalWriter) Close() error {
	err := statedir.Explain(errors.Join(w.file.Sync(), w.file.Close()))
	if w.pages != nil {
		return errors.Join(err, w.pages.close())
	}
	return err
}
