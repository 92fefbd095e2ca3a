package dlqtype

import (
	"strconv"
	"time"
)

// Action is what a rule does with the messages that it selects.
type Action string

// The actions. All but Leave and Archive are sends.
const (
	// Leave keeps messages from the rules that follow.
	Leave Action = "leave"
	// Archive writes messages to an archive, reads them back, and deletes them.
	Archive Action = "archive"
	// Redrive sends each message back to where it failed, or to the rule's To.
	Redrive Action = "redrive"
	// Republish publishes each message, unwrapped, to its envelope's topic or the rule's To.
	Republish Action = "republish"
	// Restore puts archived messages back in the queue that they came from, or the rule's To.
	Restore Action = "restore"
)

// Choice says what to do with a message that is in doubt, or in a dedupe conflict.
type Choice string

// The choices. The empty Choice is ChooseLeave.
const (
	ChooseLeave   Choice = "leave"
	ChooseArchive Choice = "archive"
	// ChooseResend is for Plan.InDoubt only.
	ChooseResend Choice = "resend"
	// ChooseSend is for Plan.OnConflict only.
	ChooseSend Choice = "send"
)

// Rate is a pace in messages a second. Zero means the default.
type Rate float64

const (
	// DefaultRate applies when neither the plan nor the Config gives one.
	DefaultRate Rate = 50
	// MaxRate sends as fast as AWS accepts.
	MaxRate Rate = -1
)

// Defaults for the fields of a Plan.
const (
	DefaultVisibility = 30 * time.Second
	DefaultMaxBounces = 5
	// DefaultCanary is the canary to offer when a person confirms. A Plan's own default is none.
	DefaultCanary = 10
	// NoCanary is none, like zero, and also tells a confirmation not to offer DefaultCanary.
	NoCanary = -1
)

// String is the inverse of ParseRate.
func (r Rate) String() string {
	if r == MaxRate {
		return "max"
	}
	return strconv.FormatFloat(float64(r), 'f', -1, 64)
}

// Selection picks messages. The values of one field are alternatives, and
// different fields must all hold. The zero Selection picks everything.
type Selection struct {
	// Causes are IDs from the source's last saved Snapshot.
	Causes []string `json:"causes,omitempty"`
	// Where holds jq expressions.
	Where []string `json:"where,omitempty"`
	IDs   []string `json:"ids,omitempty"`
	// Hints go by the hint of each message's cause.
	Hints []Hint `json:"hints,omitempty"`
	// Errors holds regular expressions, sought in each message's error and in the title of its cause.
	Errors []string `json:"errors,omitempty"`
	// MinLaps picks messages that were sent on and came back at least this often.
	MinLaps int `json:"min_laps,omitempty"`
	// Since and Until bound SentTimestamp, inclusively. A message that came back has that of its last send.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// SinceAgo and UntilAgo are the same bounds, as ages. Prepare turns them into Since and Until by AWS's clock.
	SinceAgo time.Duration `json:"since_ago,omitempty"`
	UntilAgo time.Duration `json:"until_ago,omitempty"`
	// Limit counts matches.
	Limit int `json:"limit,omitempty"`
}

// Rule is a selection and what to do with it.
type Rule struct {
	// Name labels the rule for people, usually with its cause's title.
	Name   string    `json:"name,omitempty"`
	Select Selection `json:"select,omitzero"`
	Action Action    `json:"action"`
	// To is a queue, a function, bus or topic ARN, or for Archive a folder or
	// s3://BUCKET/PREFIX. Empty means the action's own default.
	To string `json:"to,omitempty"`
	// Fix is a jq program that edits the payload before a send.
	Fix string `json:"fix,omitempty"`
	// SetAttrs gives message attributes their values before a send. A name may end
	// in a type, as in "attempt:Number". Without one it is a String, or keeps its type.
	SetAttrs map[string]string `json:"set_attrs,omitempty"`
	// DropAttrs are patterns, such as "MT-Fault-*", of attributes to leave out of a send.
	DropAttrs []string `json:"drop_attrs,omitempty"`
}

// Plan is a source and the rules to apply to its messages. A message belongs to the first
// rule that selects it; one that no rule selects stays where it is.
type Plan struct {
	// Source is a queue's name, URL or ARN, an archive, a file, or "-" for standard input.
	Source string `json:"source"`
	// Snapshot is the ID of the scan that the rules' causes refer to. Empty means the source's last.
	Snapshot string `json:"snapshot,omitempty"`
	Rules    []Rule `json:"rules"`
	// Standing makes a plan fit to run on a schedule: it scans by itself each time, it is refused
	// if it could retry a message for ever, and having nothing to do is a success.
	Standing bool `json:"standing,omitempty"`
	// Only narrows every rule, and its Limit counts across them. On a resume it
	// narrows that attempt alone, and the rest of the run is left.
	Only Selection `json:"only,omitzero"`

	// Visibility is how long a message stays hidden if this process dies.
	Visibility time.Duration `json:"visibility,omitempty"`
	// Force reads a queue that has a consumer or a redrive policy of its own,
	// and restores what the ledger would skip.
	Force         bool `json:"force,omitempty"`
	FetchPayloads bool `json:"fetch_payloads,omitempty"`
	// Keep copies, and deletes nothing.
	Keep bool `json:"keep,omitempty"`
	// Expect, if set, refuses a plan that selects more messages than this.
	Expect *int `json:"expect,omitempty"`

	Rate         Rate   `json:"rate,omitempty"`
	AllowReorder bool   `json:"allow_reorder,omitempty"`
	InDoubt      Choice `json:"in_doubt,omitempty"`

	// Canary is how many messages go first, to be watched before the rest.
	Canary int `json:"canary,omitempty"`
	// Watch is how long the canary is watched, unless evidence ends that sooner. If it is set, the run also keeps watching that
	// long after its last send. The default is what a bounce takes.
	Watch time.Duration `json:"watch,omitempty"`
	// MaxBounces stops the run. Zero means DefaultMaxBounces, and a negative number never.
	MaxBounces int `json:"max_bounces,omitempty"`
	// Logs and Join are as in PeekOptions, and default to those of the Snapshot. The canary and MaxBounces
	// count the failures logged there, and messages that the Snapshot could not see get their causes from there.
	Logs []string `json:"logs,omitempty"`
	Join []string `json:"join,omitempty"`

	// DedupeBy is a jq expression for the business key.
	DedupeBy        string `json:"dedupe_by,omitempty"`
	OnConflict      Choice `json:"on_conflict,omitempty"`
	DedupeAttribute string `json:"dedupe_attribute,omitempty"`

	// ArchiveTo takes originals, duplicates, and Archive rules without a To.
	// The default is a folder in the state folder.
	ArchiveTo string `json:"archive_to,omitempty"`
	// SSE and SSEKMSKeyID are the server-side encryption of archives on S3, as in archive.Options.
	SSE         string `json:"sse,omitempty"`
	SSEKMSKeyID string `json:"sse_kms_key_id,omitempty"`
	// PostTo is the URL that stands in for a failed HTTP subscription.
	PostTo string `json:"post_to,omitempty"`
	// ToProfile sends with another profile than the one that reads.
	ToProfile string `json:"to_profile,omitempty"`
	// Ledger is dynamodb://TABLE, or empty for the one in the state folder.
	Ledger string `json:"ledger,omitempty"`
}
