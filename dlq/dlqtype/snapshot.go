package dlqtype

import (
	"context"
	"iter"
	"time"

	"github.com/undlq/undlq/dlq/internal/private"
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
	// UntiedErrors are the commonest errors in the logs that are tied to no message. They are listed only if some message has no error.
	UntiedErrors []Tally `json:"untied_errors,omitempty"`
	// JoinAdvice says what the logs hold and what to try, if they leave some message without an error. It is in Advice too.
	JoinAdvice string `json:"join_advice,omitempty"`
	// Advice holds next steps, such as how to get past a sample.
	Advice []string `json:"advice,omitempty"`
	// TriedWith is set for a Trial that edited the messages.
	TriedWith *Edits `json:"tried_with,omitempty"`
	// Kept says what this scan has left on the disk. It is zero if the scan is not saved.
	Kept Kept `json:"kept,omitzero"`

	snapshotState
}

// Kept is what the state folder holds of a scan.
type Kept struct {
	Folder string `json:"folder"`
	// Text means whole messages and their log lines. Otherwise only IDs, counts and hashes are kept.
	Text bool `json:"text"`
	// Days is the age at which any later scan removes it.
	Days int `json:"days"`
	// EarlierText means that, although this scan keeps no text, an earlier one of its source still does.
	EarlierText bool `json:"earlier_text,omitempty"`
}

// Forgotten is what Engine.Forget did. Its JSON form is the output of forget.
type Forgotten struct {
	Source string `json:"source"`
	// Removed counts the scans that are gone.
	Removed int `json:"removed"`
	// Needed are the scans that stay, because an unfinished run selects by them.
	Needed []NeededScan `json:"needed"`
}

// NeededScan is a scan that an unfinished run needs.
type NeededScan struct {
	Snapshot string `json:"snapshot"`
	Run      string `json:"run"`
	// Text means that its messages and log lines stay too, as the run selects by their errors.
	Text bool `json:"text"`
}

type snapshotState = private.Field[snapshotReader]

// snapshotReader reads a Snapshot's messages. A Snapshot that no scan made has none.
type snapshotReader interface {
	Len() int
	Entry(i int) Entry
	Find(messageID string) (i int, ok bool)
	Message(i int) (*Message, error)
	LogLines(i int) ([]LogLine, error)
	Regroup(ctx context.Context, groupBy string) (*Snapshot, error)
	Close() error
}

func (s *Snapshot) reader() snapshotReader { return *private.Of(s) }

// Len is the number of messages, which is Selected.
func (s *Snapshot) Len() int {
	if s.reader() == nil {
		return 0
	}
	return s.reader().Len()
}

// Entry describes message i without reading the disk.
func (s *Snapshot) Entry(i int) Entry { return s.reader().Entry(i) }

// Find returns the number of the message with this ID.
func (s *Snapshot) Find(messageID string) (i int, ok bool) {
	if s.reader() == nil {
		return 0, false
	}
	return s.reader().Find(messageID)
}

// Message reads message i, with its Meta's Origin, Cause and CauseTitle filled in.
func (s *Snapshot) Message(i int) (*Message, error) { return s.reader().Message(i) }

// Messages reads every message in order. An error ends it.
func (s *Snapshot) Messages() iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for i := range s.Len() {
			if m, err := s.Message(i); !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// LogLines reads the log lines that were joined to message i, oldest first.
func (s *Snapshot) LogLines(i int) ([]LogLine, error) { return s.reader().LogLines(i) }

// Regroup groups the same messages by a jq expression, or by their evidence if
// it is empty, without calling AWS. The result is a new saved Snapshot with an
// ID of its own. Each of the two must be closed.
func (s *Snapshot) Regroup(ctx context.Context, groupBy string) (*Snapshot, error) {
	return s.reader().Regroup(ctx, groupBy)
}

// Close frees the snapshot's files. A saved one can be opened again.
func (s *Snapshot) Close() error {
	if s.reader() == nil {
		return nil
	}
	return s.reader().Close()
}
