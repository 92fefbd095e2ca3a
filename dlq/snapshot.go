package dlq

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/undlq/undlq/dlq/internal/origin"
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

var errPeekPending = errors.New("peek is not built yet")

// Len is the number of messages, which is Selected.
func (s *Snapshot) Len() int { return 0 }

// Entry describes message i without reading the disk.
func (s *Snapshot) Entry(i int) Entry { return Entry{} }

// Find returns the number of the message with this ID.
func (s *Snapshot) Find(messageID string) (i int, ok bool) { return 0, false }

// Members returns the numbers of a cause's messages, in order.
func (s *Snapshot) Members(causeID string) []int { return nil }

// Message reads message i, with its Meta's Origin, Cause and CauseTitle filled in.
func (s *Snapshot) Message(i int) (*Message, error) { return nil, errPeekPending }

// Messages reads every message in order. An error ends it.
func (s *Snapshot) Messages() iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) { yield(nil, errPeekPending) }
}

// LogLines reads the log lines that were joined to message i, oldest first.
func (s *Snapshot) LogLines(i int) ([]LogLine, error) { return nil, errPeekPending }

// Regroup groups the same messages by a jq expression, or by their evidence if
// it is empty, without calling AWS. The result is a new saved Snapshot with an
// ID of its own. Each of the two must be closed.
func (s *Snapshot) Regroup(ctx context.Context, groupBy string) (*Snapshot, error) {
	return nil, errPeekPending
}

// Close frees the snapshot's files. A saved one can be opened again.
func (s *Snapshot) Close() error { return nil }

func (s *Snapshot) causeOf(letter *origin.Letter) (id, title string) { return "", "" }
