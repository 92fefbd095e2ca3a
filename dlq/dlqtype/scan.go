package dlqtype

import "time"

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
	// Logs are CloudWatch log groups, local files or "-" for standard input, to search, besides the groups
	// that are found unaided. Groups are remembered for the queue. If there are
	// none, those of the Config apply, else the remembered ones.
	Logs []string
	// Join holds jq expressions, each giving a value of a message to look for in the logs,
	// besides the values that are found unaided. If there are none, those of the Config apply.
	Join []string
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
	// InsightsQueries counts the Logs Insights queries, and InsightsBytes is what they scanned, which AWS bills for.
	InsightsQueries int   `json:"insights_queries,omitempty"`
	InsightsBytes   int64 `json:"insights_bytes_scanned,omitempty"`
	// Matched counts the messages whose last error was found here.
	Matched int `json:"matched"`
	// Errors counts the records with an error, whichever message it was for.
	Errors int `json:"errors"`
	// Incomplete says why not all was read: a bound, or a denied call. It is empty if all was.
	Incomplete string `json:"incomplete,omitempty"`
}

// Entry is what a Snapshot keeps in memory about a message.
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
	// Laps is how often the message was sent and came back to the dead-letter queue.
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
