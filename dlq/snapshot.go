package dlq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/spool"
)

// Snapshot is what one scan saw. Its JSON form is the output of peek. Whole
// messages stay on disk and are numbered from 0 to Len()-1: oldest first for a
// queue, and in their own order for an archive or a file. It is safe for
// concurrent use, and holds nothing in the queue.
type Snapshot struct {
	// ID is what Plan.Snapshot takes.
	ID string `json:"snapshot"`
	// Source is a queue's ARN, or the full name of an archive or a file.
	Source string `json:"source"`
	// Stored means that the source is an archive or a file.
	Stored bool      `json:"stored,omitempty"`
	FIFO   bool      `json:"fifo,omitempty"`
	Taken  time.Time `json:"taken"`

	Scanned          int  `json:"scanned"`
	ApproximateDepth int  `json:"approximate_depth"`
	Complete         bool `json:"complete"`
	// Sample means that SQS would not show the rest: FIFO, or past the in-flight limit.
	Sample         bool   `json:"sample"`
	StoppedBecause string `json:"stopped_because"`
	// Filling means that dead letters were still arriving. Those that came after the scan are not in it.
	Filling bool `json:"filling,omitempty"`
	// Failed means that an error ended the scan partway. StoppedBecause is that error.
	Failed bool `json:"failed,omitempty"`
	// Unreleased counts messages that stay hidden until their visibility timeout ends.
	Unreleased int `json:"unreleased,omitempty"`

	// Selected counts the scanned messages that met the selection. All that follows is about those alone.
	Selected int `json:"selected"`
	// WhereErrors counts messages that were not selected because an expression failed on them.
	WhereErrors int    `json:"where_errors"`
	GroupBy     string `json:"group_by,omitempty"`
	// First and Last bound SentTimestamp, and every Cause's Histogram.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Expires is the earliest that SQS may drop a message. It is zero for an archive or a file.
	Expires time.Time `json:"expires,omitzero"`
	// Duplicates counts the messages whose payload is that of an earlier one.
	Duplicates int `json:"duplicates"`

	// Causes are largest first, and never folded: see Fold.
	Causes []Cause `json:"causes"`
	// Groups are the message groups of a FIFO source, largest first.
	Groups []MessageGroup `json:"groups,omitempty"`
	// Logs has an entry for each log group or file that was searched.
	Logs []LogSearch `json:"logs,omitempty"`
	// Advice holds next steps, such as how to get past a sample.
	Advice []string `json:"advice,omitempty"`

	engine *Engine
	scope  scanScope
	// retention is the queue's, or zero for an archive or a file.
	retention time.Duration
	// rules go with Causes, and labels are the strings that rows refer to by number.
	rules  []evidence.Rule
	labels []string
	rows   []indexRow

	dir string
	// saved means that dir outlives Close.
	saved bool
	// file is nil if the messages have been pruned.
	file *spool.File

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
	// scopeGlance is a closer look at a cause or a few messages. It does not displace the last snapshot.
	scopeGlance scanScope = "glance"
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
	// Group, Sequence and Source are indexes into labels.
	Group, Sequence, Source int32
	Size, Copies, Laps      int32
}

// logNote is what the logs said about a message.
type logNote struct {
	Code  string    `json:"code,omitempty"`
	Text  string    `json:"text,omitempty"`
	Lines []LogLine `json:"lines"`
}

// MessageGroup is what a scan saw of one FIFO message group.
type MessageGroup struct {
	ID   string `json:"id"`
	Seen int    `json:"seen"`
	// Head is the ID of the first message, which all others wait for, and HeadCause that of its cause.
	Head      string    `json:"head"`
	HeadCause string    `json:"head_cause"`
	First     time.Time `json:"first,omitzero"`
	// MayHideMore means that SQS may be keeping further messages behind those seen.
	MayHideMore bool `json:"may_hide_more"`
}

// LogSearch is how the search of one log group or file went.
type LogSearch struct {
	// Source is the group's name or the file's path.
	Source string `json:"source"`
	Events int    `json:"events"`
	Bytes  int64  `json:"bytes"`
	// Matched counts the messages whose last error was found here.
	Matched int `json:"matched"`
	// Incomplete says why not all was read: a bound, or a denied call. It is empty if all was.
	Incomplete string `json:"incomplete,omitempty"`
}

// Entry is the little that a Snapshot keeps in memory about a message.
type Entry struct {
	ID     string
	SentAt time.Time
	// Cause is an index into Snapshot.Causes.
	Cause int
	// Group is the message group's ID, if there is one.
	Group string
	// Size is in bytes, as SQS counts it.
	Size int
	// Copies counts the messages with this payload, itself included.
	Copies int
	// Laps is how often it was sent on and came back.
	Laps int
}

// LogLine is one log event, which can be a whole stack trace.
type LogLine struct {
	// At is zero if the line does not say.
	At     time.Time `json:"at,omitzero"`
	Source string    `json:"source"`
	Text   string    `json:"text"`
	// Decisive marks the line that holds the message's last error.
	Decisive bool `json:"decisive,omitempty"`
}

// Len is the number of messages, which is Selected.
func (s *Snapshot) Len() int { return len(s.rows) }

// Entry describes message i without reading the disk.
func (s *Snapshot) Entry(i int) Entry {
	row := &s.rows[i]
	return Entry{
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

// members returns the numbers of a cause's messages, in order.
func (s *Snapshot) members(causeID string) []int {
	cause := s.causeIndex(causeID)
	if cause < 0 {
		return nil
	}
	members := make([]int, 0, s.Causes[cause].Count)
	for i := range s.rows {
		if int(s.rows[i].Cause) == cause {
			members = append(members, i)
		}
	}
	return members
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
func (s *Snapshot) Message(i int) (*Message, error) {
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
	if s.file == nil {
		return nil, s.unreadable(errors.New("its messages were removed to save disk space"))
	}
	m, err := s.file.Message(s.rows[i].Message)
	if err != nil {
		return nil, s.unreadable(err)
	}
	return origin.Decode(m), nil
}

func (s *Snapshot) unreadable(err error) error {
	return fmt.Errorf("cannot read snapshot %s: %w; %s takes a new one", s.ID, err, peekCommand(s.Source))
}

// Messages reads every message in order. An error ends it.
func (s *Snapshot) Messages() iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for i := range s.rows {
			if m, err := s.Message(i); !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// LogLines reads the log lines that were joined to message i, oldest first.
func (s *Snapshot) LogLines(i int) ([]LogLine, error) {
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

// causeOf knows a letter by its ID, or else by its own evidence. The snapshot may be nil.
func (s *Snapshot) causeOf(letter *origin.Letter) (id, title string) {
	// Only an expression takes the context, and it has a time limit of its own.
	ctx := context.Background()
	if s == nil {
		return noCauses.Place(evidence.Of(ctx, letter, nil))
	}
	if i, ok := s.Find(letter.Message.ID); ok {
		cause := &s.Causes[s.rows[i].Cause]
		return cause.ID, cause.Title
	}
	s.indexOnce.Do(func() {
		known := make([]*evidence.Cause, len(s.Causes))
		for i, cause := range s.Causes {
			known[i] = &evidence.Cause{ID: cause.ID, Code: cause.Code, Title: cause.Title, Rule: s.rules[i]}
		}
		s.index = evidence.NewIndex(known)
	})
	return s.index.Place(evidence.Of(ctx, letter, s.groupBy))
}
