package dlqtype

import "time"

// Found is what Find learned. Its JSON form is the output of find. Its text
// comes from messages: escape it before it reaches a terminal.
type Found struct {
	Text string `json:"text"`
	// Messages are oldest first.
	Messages []Trail `json:"messages"`
	// More means that further messages match than are listed.
	More bool `json:"more,omitempty"`
	// Runs, Snapshots and Archives count what was searched.
	Runs      int `json:"runs_searched"`
	Snapshots int `json:"snapshots_searched"`
	Archives  int `json:"archives_searched"`
	// Unchecked says what could not be searched, and why.
	Unchecked []string `json:"unchecked,omitempty"`
}

// Trail is the history of one message, as Find returns it.
type Trail struct {
	ID string `json:"id"`
	// Source is its queue's ARN, or else the archive or file that it was read from.
	Source string `json:"source"`
	Cause  string `json:"cause,omitempty"`
	// Match says where the text is, such as "message ID", "new message ID" or "payload".
	Match string `json:"match"`
	// Excerpt is the text with a little on each side.
	Excerpt string `json:"excerpt,omitempty"`
	// EarlierID is set if the message is a bounce: it is the dead letter that was sent, and came back as this one.
	EarlierID string `json:"earlier_id,omitempty"`
	// Outcome is how it stands after all runs. It is empty if no run met it.
	Outcome Outcome `json:"outcome,omitempty"`
	// Summary says in a sentence what became of it.
	Summary string `json:"summary"`
	// Events are oldest first.
	Events []TrailEvent `json:"events"`
}

// TrailEvent is one thing that happened to a message.
type TrailEvent struct {
	At time.Time `json:"at"`
	// Text says it in a sentence, with the destination, new ID or segment.
	Text string `json:"text"`
	// Run and Outcome are empty if the event is a scan that saw the message.
	Run     string  `json:"run,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	To      string  `json:"to,omitempty"`
	NewID   string  `json:"new_id,omitempty"`
	Segment string  `json:"segment,omitempty"`
}
