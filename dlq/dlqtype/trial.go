package dlqtype

import "time"

// EvidenceTrial is what a local handler made of the message in Engine.Try.
const EvidenceTrial Evidence = "trial"

// CodePassed is the Code of the cause that holds the messages that passed a trial.
const CodePassed = "passed"

// TryFormat is the form in which a handler receives a message.
type TryFormat string

// The formats. The empty TryFormat is TryEvent.
const (
	// TryEvent is a Lambda SQS event of one record.
	TryEvent TryFormat = "event"
	// TryBody is the message's body, with its wrappers.
	TryBody TryFormat = "body"
	// TryPayload is the text inside every wrapper.
	TryPayload TryFormat = "payload"
)

// DefaultTryTimeout is how long a handler may take over one message, unless TryOptions say otherwise.
const DefaultTryTimeout = 30 * time.Second

// TryOptions say which messages to run through which local handler.
type TryOptions struct {
	// Scan says what to read. Its Logs and GroupBy do not apply.
	Scan PeekOptions
	// Snapshot, if set, supplies the messages, and of Scan only Select applies.
	Snapshot *Snapshot

	// Exec is a shell command that reads one message on standard input. URL
	// takes each message as a POST. Exactly one of the two must be set.
	Exec, URL string
	As        TryFormat
	Timeout   time.Duration
	// Parallel is how many messages are tried at once. Zero means one.
	Parallel int

	// Edits change what the handler receives.
	Edits Edits

	// Progress is called before the first message and after each, one call at a time.
	Progress func(TryProgress)
}

// Edits are the fields of a Rule that change a message.
type Edits struct {
	Fix       string            `json:"fix,omitempty"`
	SetAttrs  map[string]string `json:"set_attrs,omitempty"`
	DropAttrs []string          `json:"drop_attrs,omitempty"`
}

// TryProgress is a trial at one moment.
type TryProgress struct {
	Passed, Failed, Total int
}

// Trial is a saved Snapshot of the messages that were tried, grouped by what the
// handler made of them. Its JSON form is the output of try. Each of its cause IDs
// stands for exactly the messages that the trial showed, whatever is scanned later.
type Trial struct {
	*Snapshot
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	// Untried counts the selected messages that the trial stopped short of.
	Untried int `json:"untried"`
}
