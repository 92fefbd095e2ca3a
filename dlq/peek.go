package dlq

import (
	"context"
	"time"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/awsx"
)

// PeekOptions say what to scan and how to group it.
type PeekOptions struct {
	// Source is a queue's name, URL or ARN, an archive, a file, or "-" for standard input.
	Source string
	Select Selection
	// Visibility is how long a message stays hidden if this process dies. Zero means DefaultVisibility.
	Visibility time.Duration
	// Force reads a queue that has a consumer or a redrive policy of its own.
	Force         bool
	FetchPayloads bool
	// Logs are CloudWatch log groups or local files to search, besides the groups
	// that are found unaided. Groups are remembered for the queue. If there are
	// none, those of the Config apply, else the remembered ones.
	Logs []string
	// GroupBy is a jq expression whose value outranks all other evidence.
	GroupBy string
	// Progress is called a few times a second, one call at a time, and never after Peek returns.
	Progress func(PeekProgress)
}

// PeekProgress is a scan at one moment.
type PeekProgress struct {
	Scanned, ApproximateDepth int
	// SearchingLogs names the log group or file being read. By then the messages are released.
	SearchingLogs string
	// Causes are those so far, largest first, with ID, Code, Title, Evidence,
	// Guess, Count, First, Last and Histogram. Log evidence comes only at the end.
	Causes []Cause
}

// Peek reads a source without changing it, groups its messages by cause, and
// saves the result as the source's last Snapshot. Close it when done.
func (e *Engine) Peek(ctx context.Context, options PeekOptions) (*Snapshot, error) {
	return nil, errPeekPending
}

// ErrNoSnapshot is wrapped by the error for a snapshot that was never taken, or has been pruned.
var ErrNoSnapshot = errPeekPending

// Snapshot opens a saved snapshot of a source: its last one if the ID is empty. Close it when done.
func (e *Engine) Snapshot(ctx context.Context, source, id string) (*Snapshot, error) {
	return nil, errPeekPending
}

// survey is Peek for the runner: unsaved, with no guard, logs, traits or laps.
func (e *Engine) survey(ctx context.Context, queue *awsx.Queue, options PeekOptions) (*Snapshot, error) {
	return nil, errPeekPending
}

// firstExpiry is the earliest expiry that the queue's last scan saw, if that is still to come.
func (e *Engine) firstExpiry(queueARN string) (time.Time, bool) { return time.Time{}, false }

type selector struct{}

func newSelector(selection Selection, snapshot *Snapshot) (*selector, error) {
	return nil, errPeekPending
}

func (s *selector) match(ctx context.Context, letter *origin.Letter) (bool, error) {
	return false, errPeekPending
}
