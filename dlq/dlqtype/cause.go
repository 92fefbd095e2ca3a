package dlqtype

import (
	"fmt"
	"time"
)

// Evidence is the kind of information that a Cause was found from.
type Evidence string

// The kinds of evidence, best first.
const (
	// EvidenceExpression is the value of PeekOptions.GroupBy.
	EvidenceExpression Evidence = "expression"
	// EvidenceAttribute is an error in the message's attributes.
	EvidenceAttribute Evidence = "attribute"
	// EvidenceRecord is an error in a failure record that wraps the payload.
	EvidenceRecord Evidence = "record"
	// EvidenceLogs is the last error that was logged for the message.
	EvidenceLogs Evidence = "logs"
	// EvidencePayload is an invalid payload, such as not being JSON.
	EvidencePayload Evidence = "payload"
	// EvidenceShape is only the payload's fields and their types: a guess.
	EvidenceShape Evidence = "shape"
)

// Hint says whether sending a cause's messages again is likely to work.
type Hint string

// The hints.
const (
	// HintTransient is a failure that lay outside the message, so a redrive may work.
	HintTransient Hint = "transient"
	// HintPoison is a failure that will repeat until the message or the consumer changes.
	HintPoison Hint = "poison"
	// HintUnknown is evidence that points neither way.
	HintUnknown Hint = "unknown"
)

// ArchiveAtLaps is how often a message may come back before archiving it is suggested.
const ArchiveAtLaps = 3

// Cause is a group of messages that died for one reason. Its text comes from
// messages and logs: escape it before it reaches a terminal.
type Cause struct {
	// ID follows from the evidence alone, so it is the same in every scan that finds this cause.
	ID string `json:"id"`
	// Code is the error's code or type, if it has one.
	Code string `json:"code"`
	// Title is the error with its variable parts masked.
	Title    string   `json:"title"`
	Evidence Evidence `json:"evidence"`
	// JoinedOn says what tied the logged errors to the messages, as in ".orderId and the thread".
	JoinedOn string `json:"joined_on,omitempty"`
	// Guess means that nothing says why these messages failed.
	Guess bool `json:"guess"`
	Count int  `json:"count"`

	// First and Last bound SentTimestamp. They are zero for a file without it.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Expires is the earliest that SQS may drop one of them. It is zero for an archive or a file.
	Expires time.Time `json:"expires,omitzero"`
	// Deploy is a change to their Lambda consumer that came just before, if there was one.
	Deploy *Deploy `json:"deploy,omitempty"`
	// Histogram counts them by SentTimestamp, in equal steps from the Snapshot's First to its Last.
	Histogram []int `json:"histogram,omitempty"`
	// Sources counts them by the ARN of where they failed, or else by their kind of origin.
	Sources []Tally `json:"sources,omitempty"`
	// OnlySource is the ARN of the dead-letter queue's one source queue. It is set only if the messages do not say where they failed.
	OnlySource string `json:"only_source,omitempty"`
	Sample     Sample `json:"sample,omitzero"`

	// Traits set these messages apart from the others, the most telling first.
	Traits []Trait `json:"traits,omitempty"`
	// Apart says in one line what sets the messages apart: "schemaVersion = 2: 100% here, 0% elsewhere; no amount".
	Apart string `json:"apart,omitempty"`

	Hint       Hint   `json:"hint"`
	HintReason string `json:"hint_reason"`
	// Duplicates counts the messages whose payload is that of an earlier message of this cause.
	Duplicates int `json:"duplicates"`
	// Laps is the most times that any of the messages was sent and came back to the dead-letter queue.
	Laps int `json:"laps,omitempty"`
	// Lapped counts those that came back ArchiveAtLaps times or more.
	Lapped int `json:"lapped,omitempty"`
	// FailedBefore is the commonest cause that those had when a run last sent them, if this machine or its shared ledger knows that run.
	FailedBefore string `json:"failed_before,omitempty"`

	// MessageIDs is in the order of the Snapshot. It is nil in a PeekProgress.
	MessageIDs []string `json:"message_ids"`
}

// Deploy is a change of a function's code or settings in the hour before a cause began. That is no proof that the change is to blame.
type Deploy struct {
	Function string `json:"function"`
	// Version is a number, or "$LATEST".
	Version string    `json:"version"`
	At      time.Time `json:"at"`
	// FirstFailure is when the cause's oldest message was first logged, or else sent.
	FirstFailure time.Time `json:"first_failure"`
}

// Sample is the first message of a cause.
type Sample struct {
	ID string `json:"id"`
	// Payload is the start of the unwrapped payload.
	Payload string `json:"payload"`
	// Error is its error before masking, if it has one.
	Error string `json:"error,omitempty"`
	// Objects are the buckets and decoded keys that an S3 event is about.
	Objects []string `json:"objects,omitempty"`
}

// Trait is something that is far more common in one cause than in the rest.
type Trait struct {
	// Text reads like "schemaVersion = 2", "no amount", "has total.value" or "amount is a string".
	Text string `json:"text"`
	// Field is the payload's field, or "$attr.NAME".
	Field string `json:"field"`
	// Here and Elsewhere are shares from 0 to 1. Those of a large cause are taken from a sample.
	Here      float64 `json:"here"`
	Elsewhere float64 `json:"elsewhere"`
}

// Tail is the small causes that Fold took out of a list.
type Tail struct {
	Causes []Cause
	// Count is the number of messages in them.
	Count int
}

// String reads like "41 smaller causes".
func (t Tail) String() string { return fmt.Sprintf("%d smaller causes", len(t.Causes)) }
