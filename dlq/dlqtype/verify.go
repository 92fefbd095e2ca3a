package dlqtype

import "time"

// VerifyOptions say which run to verify, and how.
type VerifyOptions struct {
	// Run is a run's ID, or a unique start of one. Empty means the last run.
	Run string
	// Wait checks again and again, for as long as waiting can settle a pending message.
	Wait bool
	// Logs and Join are as in PeekOptions. Without them, the run's own apply.
	Logs, Join []string
	// Progress is given the result of each check that Wait follows with another.
	Progress func(*Verification)
}

// Verification is what became of the messages that a run sent. Its JSON form is the output of
// verify. Its text can come from messages: escape it before it reaches a terminal.
type Verification struct {
	Run string `json:"run"`
	// Consumed, Bounced and Pending add up to Sent.
	Sent int `json:"sent"`
	// Consumed counts the messages that are shown to have left their destination without being dead-lettered.
	Consumed int `json:"consumed"`
	Bounced  int `json:"bounced"`
	Pending  int `json:"pending"`
	// Evidence says what all the counts rest on, and ConsumedBecause what Consumed does.
	Evidence        string    `json:"evidence"`
	ConsumedBecause string    `json:"consumed_because,omitempty"`
	Checked         time.Time `json:"checked"`
	// Unfinished means that the run has not ended or has died, so it may have sent more than Sent.
	Unfinished bool `json:"unfinished,omitempty"`

	// Bounces are in the order of their sends, and PendingBecause is largest first.
	Bounces        []Bounce  `json:"bounces"`
	PendingBecause []Pending `json:"pending_because"`
	// Notes say what the counts leave out, and Advice holds next steps.
	Notes  []string `json:"notes,omitempty"`
	Advice []string `json:"advice,omitempty"`
}

// OK reports whether every message that the run sent was consumed.
func (v *Verification) OK() bool { return v.Consumed == v.Sent && !v.Unfinished }

// Bounce links a message that came back to the dead letter that it was sent for.
type Bounce struct {
	// ID is the first dead letter's, and Run the run that sent it.
	ID  string `json:"id"`
	Run string `json:"run"`
	// NewID is the ID of the dead letter that it came back as, and Queue the ARN of the queue that it came back to.
	NewID string `json:"new_id"`
	Queue string `json:"queue"`
	// Seen is when a run, a scan or a verification first saw it there.
	Seen time.Time `json:"seen"`
	// ByPayload means that no ID links the two dead letters, only an equal payload.
	ByPayload bool `json:"by_payload,omitempty"`
	// Error is known to be of the new failure, and is never stored. Cause is a cause's title, as a scan would give it.
	Error string `json:"error,omitempty"`
	Cause string `json:"cause,omitempty"`
	// LaterRun is the run that has since sent or archived it, and LaterOutcome says which.
	LaterRun     string  `json:"later_run,omitempty"`
	LaterOutcome Outcome `json:"later_outcome,omitempty"`
}

// Pending is a group of sent messages that are not known to be consumed, for one reason.
type Pending struct {
	Count int `json:"count"`
	// To is their destination.
	To     string `json:"to,omitempty"`
	Reason string `json:"reason"`
	// Until is when more should be known, and Expires when the destination begins to drop them. Either can be zero.
	Until   time.Time `json:"until,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Final means that waiting will not settle them.
	Final bool `json:"final,omitempty"`
	// Failing counts those that the logs show to have failed since, and Error is the first one's error.
	Failing int    `json:"failing,omitempty"`
	Error   string `json:"error,omitempty"`
}
