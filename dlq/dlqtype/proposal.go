package dlqtype

import (
	"errors"
	"io"
	"time"

	"github.com/undlq/undlq/dlq/internal/private"
)

// Proposal is a plan with all that a person needs to confirm it. Making one changes nothing.
type Proposal struct {
	// Plan has its defaults filled in, and a queue's ARN as its source.
	Plan Plan
	// Selected is how many messages the plan covers.
	Selected int
	// Exact means that the run covers a known set of message IDs. Otherwise
	// Selected is an estimate, and the rules are applied to messages as they come.
	Exact bool
	// Coverage says in a sentence what the run covers.
	Coverage string
	// Steps break Selected down by what will happen.
	Steps []Step
	// Checks are the pre-flight checks. A failed one refuses the run.
	Checks []Check
	// Notified lists the subscriptions that a republish reaches.
	Notified []Audience
	// Fixes shows each Fix on a few real messages.
	Fixes []FixPreview
	// Watch is how long the canary will be watched.
	Watch time.Duration
	// Prediction is the dry run's result.
	Prediction Result

	proposalState
}

// proposalState holds the prepared plan, which Engine.Start runs.
type proposalState = private.Field[io.Closer]

// Close frees the proposal's temporary files. A run that was started from it must have ended.
func (p *Proposal) Close() error {
	if job := *private.Of(p); job != nil {
		return job.Close()
	}
	return nil
}

// Step is a group of messages that will all be treated alike.
type Step struct {
	// Rule is an index into Plan.Rules.
	Rule    int     `json:"rule"`
	Action  Action  `json:"action"`
	Outcome Outcome `json:"outcome"`
	Count   int     `json:"count"`
	// To is an ARN, an archive place or a masked URL. It is empty for what stays.
	To    string `json:"to,omitempty"`
	Fixed bool   `json:"fixed,omitempty"`
	// Note is a reason or a remark, such as "originals archived first".
	Note string `json:"note,omitempty"`
}

// CheckStatus is the result of a Check.
type CheckStatus string

// The statuses.
const (
	CheckOK        CheckStatus = "ok"
	CheckWarning   CheckStatus = "warning"
	CheckUnchecked CheckStatus = "unchecked"
	CheckFailed    CheckStatus = "failed"
)

// Check is one pre-flight check.
type Check struct {
	Name    string      `json:"name"`
	Status  CheckStatus `json:"status"`
	Summary string      `json:"summary"`
}

// Audience is a subscription, and how many of the messages it would receive.
type Audience struct {
	Topic    string `json:"topic"`
	Protocol string `json:"protocol"`
	// Endpoint has its secrets masked.
	Endpoint string `json:"endpoint"`
	Count    int    `json:"count"`
	// Unknown counts messages for which its filter could not be judged.
	Unknown int `json:"unknown,omitempty"`
}

// Refusal is why the proposal cannot be run, or nil if it can.
func (p *Proposal) Refusal() error { return refusal(p.Checks) }

func refusal(checks []Check) error {
	var failures []error
	for _, check := range checks {
		if check.Status == CheckFailed {
			failures = append(failures, errors.New(check.Summary))
		}
	}
	return errors.Join(failures...)
}

// FixPreview is what a Fix does to one message.
type FixPreview struct {
	MessageID string `json:"id"`
	// Before and After are the payloads.
	Before  string `json:"before"`
	After   string `json:"after"`
	Changed bool   `json:"changed"`
	// Diff is a line diff of the edited attributes, then of the indented payloads. Each line starts with "- ", "+ " or two spaces.
	Diff []string `json:"diff,omitempty"`
	// Dropped names the fields that the fix removes.
	Dropped []string `json:"dropped,omitempty"`
	// BreaksSignature means that an SNS envelope's signature will no longer verify.
	BreaksSignature bool `json:"breaks_signature,omitempty"`
	// WritesAttributes means that the fix adds a field named MessageAttributes to the payload, which changes no attribute.
	WritesAttributes bool `json:"writes_attributes,omitempty"`
	// Error is why the fix fails on this message.
	Error string `json:"error,omitempty"`
}

// PrepareOptions configure Engine.Prepare and Engine.PrepareResume.
type PrepareOptions struct {
	// Survey reads the messages even if the plan does not need that, to give
	// exact counts and destinations. Set it when a person confirms.
	Survey bool
	// DryRun surveys, writes nothing, and works in read-only mode. Its Proposal cannot be started.
	DryRun bool
	// Progress is called from any goroutine while messages are read.
	Progress func(read, about int)
}
