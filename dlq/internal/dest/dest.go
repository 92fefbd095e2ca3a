// Package dest works out where a dead letter goes and what is sent there, and sends it.
package dest

import (
	"fmt"
	"net/http"
	"time"

	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/wiring"
)

// Kind is the sort of thing that a Destination is.
type Kind string

// The kinds. Only a Queue's acknowledgement proves that it has the message.
const (
	Queue    Kind = "queue"
	Topic    Kind = "topic"
	Function Kind = "function"
	Bus      Kind = "bus"
	Webhook  Kind = "webhook"
)

// Destination is a place to send to. A Router makes one for each, so pointers can be compared.
type Destination struct {
	// Name is an ARN, or a URL with its secrets masked.
	Name string
	Kind Kind
	FIFO bool
	// MaxBatch and MaxBatchBytes bound one Send, the latter as the sum of each
	// Delivery's Size. Any one Delivery from Route fits.
	MaxBatch, MaxBatchBytes int
	// Queue is set for a Queue, as it was when first routed to.
	Queue *awsx.Queue
	// Clients are those that send to it.
	Clients *awsx.Clients

	wiring *wiring.Reader
	region string
	// maxBytes bounds one message, and limit says whose bound that is.
	maxBytes int
	limit    string
	// subscribers are a Topic's, unless subscribersUnknown.
	subscribers        []subscriber
	subscribersUnknown bool
	// invokeARN is a Function's, with any :$LATEST. Name has none, so that the ledger knows both spellings as one.
	invokeARN string
	// url is a Webhook's, with its secrets.
	url  string
	http *http.Client
}

// RunsConsumer reports whether a send lasts until the consumer has handled the message.
func (d *Destination) RunsConsumer() bool { return d.Kind == Function || d.Kind == Webhook }

// Delivery is one message as it will be sent. It shares memory with its letter, so it must not be changed.
type Delivery struct {
	To         *Destination
	Body       string
	Attributes map[string]message.Attribute

	Subject, GroupID, DeduplicationID, TraceHeader string
	// Size is the size as the destination counts it.
	Size int
	// Mark is the value of the dedupe attribute, if one is sent.
	Mark string
	// Digest is a hash of the destination and the message's own bytes, without an attribute that we added.
	Digest string
	// Audience lists the subscriptions that a publish reaches.
	Audience []Subscriber
	// Edited means that the request's Edits changed an attribute.
	Edited bool

	// edits are the request's. inEvent means that the attributes travel inside Body.
	edits    *repair.Attributes
	inEvent  bool
	unedited map[string]message.Attribute
	// event holds what a Bus needs beside the detail, which is Body.
	event *busEvent
	// header goes to a Webhook.
	header http.Header
	// asBatch means that a Function gets Body as an SQS event, and may answer with batchItemFailures.
	asBatch bool
}

// Subscriber is a subscription that receives a Delivery.
type Subscriber struct {
	Topic, Protocol string
	// Endpoint has its secrets masked.
	Endpoint string
	// Unknown means that its filter could not be read or judged.
	Unknown bool
}

// Receipt is what became of one Delivery.
type Receipt struct {
	// NewID is the message, request or event ID that the destination gave it. A webhook gives none.
	NewID string
	Err   error
	// Fate judges Err, and means nothing without it.
	Fate awsx.Fate
	// Handled means that the function or webhook ran and reported the failure itself. Fate is then Rejected.
	Handled bool
}

// Return is a place where a destination's failures land.
type Return struct {
	DeadLetterARN string
	// After is how long a bounce takes, or zero if that is unknown.
	After time.Duration
	// Via is the queue that the consumer reads, if there is one.
	Via *awsx.Queue
}

// NoRoute says why a message has nowhere to go, and so is left. Its text names no
// message, so that it can be tallied.
type NoRoute struct{ advice.Problem }

func noRoute(next advice.Step, format string, args ...any) error {
	return &NoRoute{advice.Problemf(next, format, args...)}
}

// BadOption is an option that is wrong whatever AWS holds, such as a To that names no destination.
type BadOption struct{ Reason string }

func (e *BadOption) Error() string { return e.Reason }

func badOption(format string, args ...any) error {
	return &BadOption{Reason: fmt.Sprintf(format, args...)}
}
