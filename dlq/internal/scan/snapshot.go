package scan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/shape"
	"github.com/undlq/undlq/dlq/internal/spool"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// Snapshot is a dlqtype.Snapshot with its index and its file of messages.
type Snapshot struct {
	dlqtype.Snapshot

	ws    *workspace.Workspace
	scope scanScope
	// retention is the queue's, or zero for an archive or a file.
	retention time.Duration
	// rules go with Causes, and labels are the strings that rows refer to by number.
	rules  []evidence.Rule
	labels []string
	rows   []indexRow
	// groupGuesses ends the advice to name a log group.
	groupGuesses string
	logOptions   logOptions
	// logged maps a letter that the scan could not see to its Logged.
	logged sync.Map

	dir string
	// saved means that dir outlives Close.
	saved bool
	// forPlan marks a plan's own scan, which is never saved, and need not have each cause that the plan names.
	forPlan bool
	// noSave means that no text may be saved, and lacksText that this is such a snapshot, read back from the disk.
	noSave, lacksText bool
	// file is nil if the messages have been pruned, or were never saved.
	file *spool.File
	// release is set if the file is shared, and stands in for closing it.
	release func() error

	causesOnce sync.Once
	causeByID  map[string]int
	findOnce   sync.Once
	rowByID    map[string]int32
	indexOnce  sync.Once
	index      *evidence.Index
	groupBy    *jq.Program
}

// scanScope says how much of its source a snapshot stands for.
type scanScope string

const (
	scopeWhole scanScope = "whole"
	// scopePart is a selection by expression or time.
	scopePart scanScope = "part"
	// scopeDetail is a scan of one cause or a few messages. It does not replace the
	// source's last snapshot. Its value is part of the saved format.
	scopeDetail scanScope = "glance"
	// scopeTrial is a trial's results. Only the IDs of its own causes lead to it.
	scopeTrial scanScope = "trial"
)

// indexRow is one message. Its fields are exported for gob, and their names are part of the saved format.
type indexRow struct {
	ID string
	// Sent is in Unix milliseconds, or zero.
	Sent    int64
	Message spool.Place
	// Logs is one more than the place of its logNote, or zero.
	Logs spool.Place
	// Payload is a hash.
	Payload uint64
	// Cause is an index into Causes, and until the scan ends into its clues.
	Cause int32
	// Group, Sequence, Source and Joined are indexes into labels.
	Group, Sequence, Source, Joined int32
	Size, Copies, Laps              int32
}

// Len is the number of messages, which is Selected.
func (s *Snapshot) Len() int { return len(s.rows) }

// Entry describes message i without reading the disk.
func (s *Snapshot) Entry(i int) dlqtype.Entry {
	row := &s.rows[i]
	return dlqtype.Entry{
		ID: row.ID, SentAt: fromMillis(row.Sent), Cause: int(row.Cause), Group: s.labels[row.Group],
		Size: int(row.Size), Copies: int(row.Copies), Laps: int(row.Laps),
	}
}

func fromMillis(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// Find returns the number of the message with this ID.
func (s *Snapshot) Find(messageID string) (i int, ok bool) {
	s.findOnce.Do(func() {
		s.rowByID = make(map[string]int32, len(s.rows))
		for i := range s.rows {
			s.rowByID[s.rows[i].ID] = int32(i)
		}
	})
	at, ok := s.rowByID[messageID]
	return int(at), ok
}

func (s *Snapshot) causeIndex(id string) int {
	s.causesOnce.Do(func() {
		s.causeByID = make(map[string]int, len(s.Causes))
		for i := len(s.Causes) - 1; i >= 0; i-- {
			s.causeByID[s.Causes[i].ID] = i
		}
	})
	if i, ok := s.causeByID[id]; ok {
		return i
	}
	return -1
}

// Message reads message i, with its Meta's Origin, Cause and CauseTitle filled in.
func (s *Snapshot) Message(i int) (*dlqtype.Message, error) {
	letter, err := s.letter(i)
	if err != nil {
		return nil, err
	}
	meta, cause := &letter.Message.Meta, &s.Causes[s.rows[i].Cause]
	meta.Origin, meta.Cause, meta.CauseTitle = string(letter.Kind), cause.ID, cause.Title
	return letter.Message, nil
}

// letter reads message i as it was scanned.
func (s *Snapshot) letter(i int) (*origin.Letter, error) {
	if s.lacksText {
		return nil, s.unreadable(errors.New("its messages were not saved"))
	}
	if s.file == nil {
		return nil, s.unreadable(errors.New("its messages were removed to save disk space"))
	}
	m, err := s.file.Message(s.rows[i].Message)
	if err != nil {
		return nil, s.unreadable(err)
	}
	return origin.Decode(m), nil
}

var errUnreadable = errors.New("cannot read snapshot")

func (s *Snapshot) unreadable(err error) error {
	return fmt.Errorf("%w %s: %w; %s makes a new scan", errUnreadable, s.ID, err, peekCommand(s.Source))
}

// LogLines reads the log lines that were joined to message i, oldest first.
func (s *Snapshot) LogLines(i int) ([]dlqtype.LogLine, error) {
	note, err := s.logNote(i)
	return note.Lines, err
}

func (s *Snapshot) logNote(i int) (note logNote, err error) {
	if s.rows[i].Logs == 0 || s.file == nil {
		return note, nil
	}
	record, err := s.file.Read(s.rows[i].Logs - 1)
	if err == nil {
		err = json.Unmarshal(record, &note)
	}
	if err != nil {
		return note, s.unreadable(err)
	}
	return note, nil
}

// Close frees the snapshot's files. A saved one can be opened again.
func (s *Snapshot) Close() (err error) {
	if s.release != nil {
		return s.release()
	}
	if s.file != nil {
		if err = s.file.Close(); errors.Is(err, os.ErrClosed) {
			err = nil
		}
	}
	if !s.saved && s.dir != "" {
		err = errors.Join(err, os.RemoveAll(s.dir))
	}
	return err
}

var noCauses = evidence.NewIndex(nil)

// CauseOf finds a message's cause by its ID, or else by its own evidence and what ReadLogged found. The snapshot may be nil.
func (s *Snapshot) CauseOf(letter *origin.Letter) (id, title string) {
	index, groupBy := noCauses, (*jq.Program)(nil)
	if s != nil {
		if i, ok := s.Find(letter.Message.ID); ok {
			cause := &s.Causes[s.rows[i].Cause]
			return cause.ID, s.titleFor(cause, letter)
		}
		index, groupBy = s.causesIndex(), s.groupBy
	}
	// Only an expression takes the context, and it has a time limit of its own.
	clue := evidence.Of(context.Background(), letter, groupBy)
	if logged := s.loggedOf(letter); logged.note.outranks(clue) {
		clue = logged.note.clue()
	}
	if id, title = index.Place(clue); s == nil && clue.Kind == evidence.Shape {
		// Without a scan, nobody has looked for the error in the logs.
		title = "logs not searched: " + strings.TrimPrefix(title, shape.NoError)
	}
	return id, title
}

func (s *Snapshot) causesIndex() *evidence.Index {
	s.indexOnce.Do(func() {
		known := make([]*evidence.Cause, len(s.Causes))
		for i, cause := range s.Causes {
			known[i] = &evidence.Cause{ID: cause.ID, Code: cause.Code, Title: cause.Title, Rule: s.rules[i]}
		}
		s.index = evidence.NewIndex(known)
	})
	return s.index
}
