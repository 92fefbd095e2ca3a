// Package origin reads a dead letter: who dead-lettered it, what it wraps, and
// what it says about its failure. Reading never changes the message's bytes.
package origin

import (
	"encoding/base64"
	"maps"

	"github.com/undlq/undlq/internal/message"
)

// Kind names an origin or a format.
type Kind string

// The origins: who put a message in the dead-letter queue.
const (
	// Unknown includes raw SNS deliveries, which carry no mark of their own.
	Unknown           Kind = "unknown"
	SQS               Kind = "sqs"
	SNS               Kind = "sns"
	LambdaDLQ         Kind = "lambda-dlq"
	LambdaDestination Kind = "lambda-destination"
	StreamPointer     Kind = "stream-pointer"
	EventBridge       Kind = "eventbridge"
	BusSubscriber     Kind = "eventbridge-subscriber"
	Scheduler         Kind = "scheduler"
	Pipes             Kind = "pipes"
	MassTransit       Kind = "masstransit"
	NServiceBus       Kind = "nservicebus"
	Symfony           Kind = "symfony"
	Watermill         Kind = "watermill"
)

// The formats, which appear only in Letter.Layers.
const (
	SNSEvent       Kind = "sns-lambda-event"
	BusEvent       Kind = "eventbridge-event"
	S3Event        Kind = "s3-event"
	ExtendedClient Kind = "extended-client"
	Celery         Kind = "celery"
	Spring         Kind = "spring"
	Base64         Kind = "base64"
	Gzip           Kind = "gzip"
	Zlib           Kind = "zlib"
	Rebus          Kind = "rebus"
)

// Letter is a message and all that can be read from it. Only Fetch changes
// one, so it may otherwise be shared between goroutines.
type Letter struct {
	Message *message.Message
	// Kind is the outermost origin. DeadLetterQueueSourceArn outranks every other sign.
	Kind Kind
	// Layers lists the origins and formats recognised, outermost first, but for SQS itself.
	Layers []Kind
	// Payload is the innermost text, with every wrapper removed.
	Payload string
	// JSON means that Payload is valid JSON within MaxNesting, so any parser may be given it.
	JSON bool

	// Envelope is the outermost SNS envelope, at whatever depth, or nil.
	Envelope *Envelope
	// Signed means that some envelope's signature covers the payload.
	Signed bool
	// Failure is the error that the message reports, or nil.
	Failure *Failure
	// Defect is what is wrong with the payload, or nil.
	Defect *Defect
	// Pointer is set if the payload is in S3, fetched or not.
	Pointer *Pointer
	// Stream is set for a record that only points into a stream.
	Stream *Stream
	// IDs holds the envelope, request and event IDs, outermost first, without the SQS message ID.
	IDs []string
	// Facts are for people: a rule's ARN, a decoded S3 key, a task's name.
	Facts []Fact

	// The fields from here on describe Kind alone, never an inner layer. Their
	// ARNs come from the message, so they must be checked against AWS's configuration.

	// Event is what the function or target was to receive. It is set for
	// LambdaDLQ, LambdaDestination, EventBridge and Scheduler, unless the record lacks it.
	Event string
	// FunctionARN keeps its qualifier, such as ":$LATEST". LambdaDLQ names no function.
	FunctionARN string
	TargetARN   string
	RuleARN     string
	// Schedule is set for Scheduler.
	Schedule *Schedule
	// ErrorAttributes names the attributes that AWS added when it dead-lettered the message.
	ErrorAttributes []string

	wrappers []wrapper
	// inflateRoom is how many more bytes decompression may give.
	inflateRoom int
	// unwrapped counts the bytes of every layer's text.
	unwrapped int
}

// Weight is about how many bytes the letter holds in memory: the message, a
// fetched payload, and the text of every layer. Only Fetch changes it.
func (l *Letter) Weight() int {
	return l.Message.Size() + len(l.Message.Meta.Payload) + l.unwrapped
}

// Envelope is an SNS notification.
type Envelope struct {
	MessageID string
	TopicARN  string
	Subject   string
	// Message is what was published, which may itself wrap the payload.
	Message    string
	Attributes map[string]message.Attribute
	// SubscriptionARN is read from the unsubscribe URL, and may be empty.
	SubscriptionARN string
	// Signed is false on FIFO topics.
	Signed bool
}

// Evidence says where a Failure was found.
type Evidence string

// The places.
const (
	InAttribute Evidence = "attribute"
	InRecord    Evidence = "record"
)

// Failure is an error that travels with the message. Code or Text may be empty, but not both.
type Failure struct {
	Code     string
	Text     string
	Stack    string
	Evidence Evidence
}

// Defect is a fault of the payload. All messages that have it share one, which must not be changed.
type Defect struct {
	Code string
	Text string
	// Unreadable means that the payload could not be reached: a limit was
	// passed, or its S3 object was refused. Such messages are grouped by this defect, before any other evidence.
	Unreadable bool
}

// Pointer is where an extended client put the payload. NServiceBus names no Bucket.
type Pointer struct {
	Bucket string
	Key    string
}

// Stream is a batch of Kinesis or DynamoDB records that the message does not hold.
type Stream struct {
	ARN           string
	Shard         string
	StartSequence string
	EndSequence   string
	BatchSize     int
}

// Schedule is the API request that EventBridge Scheduler could not make.
// Letter.Event is the part of it that the target was to receive.
type Schedule struct {
	ARN     string
	Request string
	// Resource is the request's own QueueUrl, TopicArn, FunctionName or EventBusName.
	Resource string
	GroupID  string
	Subject  string
	// Source and DetailType are those of a PutEvents entry, whose Detail is Letter.Event.
	Source     string
	DetailType string
	// Truncated means that AWS cut the request short, so it cannot be replayed.
	Truncated bool
}

// FactS3Object names the Fact that holds an S3 event's object, with its key decoded.
const FactS3Object = "S3 object"

// Fact is one labelled detail.
type Fact struct {
	Name  string
	Value string
}

// Attributes returns the message's attributes over those of its envelope.
// The map must not be changed.
func (l *Letter) Attributes() map[string]message.Attribute {
	own := l.Message.MessageAttributes
	if l.Envelope == nil || len(l.Envelope.Attributes) == 0 {
		return own
	}
	if len(own) == 0 {
		return l.Envelope.Attributes
	}
	all := maps.Clone(l.Envelope.Attributes)
	maps.Copy(all, own)
	return all
}

// Text is an attribute's value, in base64 if it is binary.
func Text(a message.Attribute) string {
	if a.IsBinary() {
		return base64.StdEncoding.EncodeToString(a.BinaryValue)
	}
	return a.StringValue
}
