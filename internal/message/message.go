// Package message defines a dead letter as every other package sees it.
package message

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// FormatVersion is the version of the archive line that this release writes.
const FormatVersion = 1

// Message is one SQS message. Its JSON form is the archive line: SQS's own
// field names, no receipt handle, and an "undlq" object.
type Message struct {
	ID   string `json:"MessageId"`
	Body string `json:"Body"`
	// Attributes are SQS's system attributes, such as SentTimestamp.
	Attributes        map[string]string    `json:"Attributes,omitempty"`
	MessageAttributes map[string]Attribute `json:"MessageAttributes,omitempty"`
	Meta              Meta                 `json:"undlq"`
}

// Attribute is a message attribute. DataType keeps its custom label.
type Attribute struct {
	DataType    string `json:"DataType"`
	StringValue string `json:"StringValue,omitempty"`
	BinaryValue []byte `json:"BinaryValue,omitempty"`
}

// Meta is what undlq knows about a message beyond what SQS holds.
type Meta struct {
	Version int `json:"version"`
	// Queue is the ARN of the queue that the message was received from. It is
	// empty for a file that does not say.
	Queue      string    `json:"queue,omitempty"`
	Origin     string    `json:"origin,omitempty"`
	Cause      string    `json:"cause,omitempty"`
	CauseTitle string    `json:"cause_title,omitempty"`
	Run        string    `json:"run,omitempty"`
	Incident   string    `json:"incident,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Who        string    `json:"who,omitempty"`
	When       time.Time `json:"when,omitzero"`
	// Kept marks a copy: archiving it did not remove the message from its queue.
	Kept bool `json:"kept,omitempty"`
	// Payload is the extended-client object that the body points at, when it was fetched.
	Payload []byte `json:"payload,omitempty"`
}

// IsBinary reports whether the value is in BinaryValue.
func (a Attribute) IsBinary() bool { return strings.HasPrefix(a.DataType, "Binary") }

// SentAt is when the message first entered a queue, or zero if that is unknown.
func (m *Message) SentAt() time.Time {
	millis, err := strconv.ParseInt(m.Attributes["SentTimestamp"], 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// GroupID is set on FIFO queues, and on standard queues used as fair queues.
func (m *Message) GroupID() string { return m.Attributes["MessageGroupId"] }

// Sequence is the FIFO sequence number, or empty on a standard queue.
func (m *Message) Sequence() string { return m.Attributes["SequenceNumber"] }

// TraceHeader is the X-Ray header, the one system attribute that a sender may set.
func (m *Message) TraceHeader() string { return m.Attributes["AWSTraceHeader"] }

// SourceARN names the queue whose redrive policy dead-lettered the message, if one did.
func (m *Message) SourceARN() string { return m.Attributes["DeadLetterQueueSourceArn"] }

// Ordered reports whether the message came from a FIFO queue.
func (m *Message) Ordered() bool {
	return strings.HasSuffix(m.Meta.Queue, ".fifo") || (m.Sequence() != "" && m.GroupID() != "")
}

// Size is the message's size as SQS and SNS count it.
func (m *Message) Size() int { return Size(m.Body, m.MessageAttributes) }

// Size counts a body and the names, types and values of its attributes.
func Size(body string, attributes map[string]Attribute) int {
	size := len(body)
	for name, a := range attributes {
		size += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return size
}

// CompareSequence orders FIFO sequence numbers, which overflow 64 bits, as numbers.
func CompareSequence(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
