package dest

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/wiring"
)

// A converter fills in what the destination is to receive for a letter.
type converter func(d *Delivery, l *origin.Letter) error

func asIs(d *Delivery, l *origin.Letter) error {
	d.Body, d.Attributes = l.Message.Body, l.Message.MessageAttributes
	return nil
}

// asEvent is the original event, without what AWS added when it failed. A message that wraps none goes as it is.
func asEvent(d *Delivery, l *origin.Letter) error {
	d.Body, d.Attributes = cmp.Or(l.Event, l.Message.Body), l.Message.MessageAttributes
	if len(l.ErrorAttributes) > 0 {
		d.Attributes = maps.Clone(d.Attributes)
		for _, name := range l.ErrorAttributes {
			delete(d.Attributes, name)
		}
	}
	if l.Schedule != nil {
		if l.Schedule.Truncated {
			return noRoute(advice.Step{}, "EventBridge Scheduler truncated the request, so it cannot be replayed")
		}
		d.GroupID, d.Subject = l.Schedule.GroupID, l.Schedule.Subject
	}
	return nil
}

// asFailedEvent is asEvent for a route that the user did not name, so it refuses a message that lacks the original event.
func asFailedEvent(d *Delivery, l *origin.Letter) error {
	if err := asEvent(d, l); err != nil {
		return err
	}
	if l.Event == "" {
		return noRoute(advice.NameDestination, "the record does not hold the original event, and only a queue can take the record itself")
	}
	if l.Kind == origin.LambdaDestination && gjson.Get(l.Message.Body, "requestContext.condition").Str == "Success" {
		return noRoute(advice.ArchiveOrName, "the message is the record of an invocation that succeeded")
	}
	return nil
}

func asTargetInput(target wiring.Target) converter {
	return func(d *Delivery, l *origin.Letter) error {
		if err := asFailedEvent(d, l); err != nil {
			return err
		}
		d.GroupID = cmp.Or(d.GroupID, target.GroupID)
		switch {
		case target.Transforms && parseBusEvent(d.Body) != nil:
			return noRoute(advice.NameDestination, "the rule %s transforms events for its target, and this event is untransformed",
				awsx.Name(target.RuleARN))
		case l.Failure != nil && l.Failure.Code == "INVALID_JSON" && !json.Valid([]byte(d.Body)):
			return noRoute(advice.FixOrArchive, "the rule's input transformer turned the event into invalid JSON")
		}
		return nil
	}
}

// asDelivered is what a queue or webhook gets from its subscription.
func asDelivered(raw bool) converter {
	return func(d *Delivery, l *origin.Letter) error {
		if raw && l.Kind == origin.SNS {
			d.Body, d.Attributes = l.Envelope.Message, l.Envelope.Attributes
			return nil
		}
		return asIs(d, l)
	}
}

// asPublished is what the publisher gave to SNS.
func asPublished(d *Delivery, l *origin.Letter) error {
	envelope := l.Envelope
	if envelope == nil {
		return asEvent(d, l)
	}
	// A topic's own envelope inside its envelope is the work of an earlier, careless republish.
	for strings.Contains(envelope.Message, `"TopicArn"`) {
		inner := origin.Decode(&message.Message{Body: envelope.Message})
		if inner.Kind != origin.SNS || inner.Envelope.TopicARN != envelope.TopicARN {
			break
		}
		envelope = inner.Envelope
	}
	d.Body, d.Subject, d.Attributes = envelope.Message, envelope.Subject, envelope.Attributes
	return nil
}

type lambdaEvent[Record any] struct{ Records []Record }

type snsRecord struct {
	EventSource, EventVersion, EventSubscriptionArn string
	Sns                                             snsNotification
}

type snsNotification struct {
	Type              string
	MessageID         string `json:"MessageId"`
	TopicArn          string
	Subject           *string
	Message           string
	Timestamp         string
	SignatureVersion  string
	Signature         string
	SigningCertURL    string `json:"SigningCertUrl"`
	UnsubscribeURL    string `json:"UnsubscribeUrl"`
	MessageAttributes map[string]snsAttribute
}

type snsAttribute struct{ Type, Value string }

// asSNSEvent is what a function gets from its subscription.
func asSNSEvent(subscriptionARN string) converter {
	return func(d *Delivery, l *origin.Letter) (err error) {
		if l.Kind != origin.SNS {
			return noRoute(advice.NameDestination, "the message has no SNS envelope to make the function's event from")
		}
		envelope := l.Envelope
		signed := gjson.GetMany(l.Message.Body, "Timestamp", "SignatureVersion", "Signature", "SigningCertURL", "UnsubscribeURL")
		notification := snsNotification{
			Type: "Notification", MessageID: envelope.MessageID, TopicArn: envelope.TopicARN, Message: envelope.Message,
			Timestamp: signed[0].Str, SignatureVersion: signed[1].Str, Signature: signed[2].Str,
			SigningCertURL: signed[3].Str, UnsubscribeURL: signed[4].Str, MessageAttributes: map[string]snsAttribute{},
		}
		if envelope.Subject != "" {
			notification.Subject = &envelope.Subject
		}
		for name, a := range d.editInEvent(envelope.Attributes) {
			kind := "String" // Lambda's events know no Number and no String.Array.
			if a.IsBinary() {
				kind = "Binary"
			}
			notification.MessageAttributes[name] = snsAttribute{kind, origin.Text(a)}
		}
		d.Body, err = eventOf(snsRecord{"aws:sns", "1.0", subscriptionARN, notification})
		return err
	}
}

type sqsRecord struct {
	MessageID         string                  `json:"messageId"`
	ReceiptHandle     string                  `json:"receiptHandle"`
	Body              string                  `json:"body"`
	Attributes        map[string]string       `json:"attributes"`
	MessageAttributes map[string]sqsAttribute `json:"messageAttributes"`
	MD5OfBody         string                  `json:"md5OfBody"`
	EventSource       string                  `json:"eventSource"`
	EventSourceARN    string                  `json:"eventSourceARN"`
	Region            string                  `json:"awsRegion"`
}

type sqsAttribute struct {
	DataType    string `json:"dataType"`
	StringValue string `json:"stringValue,omitempty"`
	BinaryValue []byte `json:"binaryValue,omitempty"`
}

// asSQSEvent is what a function gets from its event source mapping, as a batch of one.
func asSQSEvent(d *Delivery, l *origin.Letter) (err error) {
	m := *l.Message
	m.MessageAttributes, d.asBatch = d.editInEvent(m.MessageAttributes), true
	d.Body, err = SQSEvent(&m, m.SourceARN(), "")
	return err
}

// SQSEvent is the Lambda event that holds one message of a queue.
func SQSEvent(m *message.Message, queueARN, receiptHandle string) (string, error) {
	record := sqsRecord{
		MessageID: m.ID, ReceiptHandle: receiptHandle, Body: m.Body, Attributes: m.Attributes, MessageAttributes: map[string]sqsAttribute{},
		MD5OfBody:   fmt.Sprintf("%x", md5.Sum([]byte(m.Body))),
		EventSource: "aws:sqs", EventSourceARN: queueARN, Region: awsx.ParseARN(queueARN).Region,
	}
	for name, a := range m.MessageAttributes {
		record.MessageAttributes[name] = sqsAttribute(a)
	}
	return eventOf(record)
}

func eventOf[Record any](record Record) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(lambdaEvent[Record]{[]Record{record}})
	return strings.TrimSuffix(out.String(), "\n"), err
}
