package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/filterpolicy"
)

// publish delivers a checked message before it returns. A duplicate gets the first copy's receipt.
func (t *Topic) publish(n Notification) sendReceipt {
	now := t.sb.Now()
	n.ID = t.sb.newID()
	if t.fifo {
		n.DeduplicationID = deduplicationID(n.DeduplicationID, n.Body)
		if first, repeated := t.sent.get(now, n.DeduplicationID); repeated {
			return first
		}
		n.Sequence = sequenceNumber(len(t.published) + 1)
		t.sent.put(now, n.DeduplicationID, sendReceipt{n.ID, n.Sequence})
	}
	t.published = append(t.published, n)
	t.counts.Published++
	for _, s := range t.subscriptions {
		if !s.options.Pending && !s.options.Deleted {
			s.notify(n, now)
		}
	}
	return sendReceipt{n.ID, n.Sequence}
}

func (s *Subscription) notify(n Notification, now time.Time) {
	t := s.topic
	filter, err := filterpolicy.Parse(s.options.Filter, s.options.FilterScope)
	if err != nil || filter.Judge(n.Body, n.Attributes) != filterpolicy.Match {
		t.counts.Filtered++
		return
	}
	failure := s.deliver(n, now)
	if failure == nil {
		t.counts.Delivered++
		return
	}
	t.counts.Failed++
	s.logFailure(n, now, failure)
	switch dead := s.options.DeadLetter; {
	case dead == nil:
	case s.enqueue(dead.ARN, n, now) == nil:
		t.counts.DeadLettered++
	default:
		t.counts.NotDeadLettered++
	}
}

func (s *Subscription) deliver(n Notification, now time.Time) *Error {
	switch s.options.Protocol {
	case "sqs":
		return s.enqueue(s.options.Endpoint, n, now)
	case "lambda":
		f := s.topic.sb.function(s.options.Endpoint)
		if f == nil {
			return errNoFunction
		}
		if !s.topic.admittedBy(f.options.Policy, "lambda:InvokeFunction", s.options.Endpoint) {
			return errorf(403, "AccessDeniedException", "The function's policy does not admit the topic.")
		}
		f.invokeLater(Invocation{ARN: s.options.Endpoint, Payload: s.lambdaEvent(n, now), TraceHeader: n.TraceHeader})
	}
	return nil
}

// enqueue skips the queue's size limit, as SNS does.
func (s *Subscription) enqueue(arn string, n Notification, now time.Time) *Error {
	q := s.topic.sb.queue(arn)
	switch {
	case q == nil:
		return errNoQueue
	case !s.topic.admittedBy(q.options.Attributes["Policy"], "sqs:SendMessage", arn):
		return errorf(403, "AccessDenied", "Access to the resource %s is denied.", q.URL)
	case q.options.Attributes["KmsMasterKeyId"] == "alias/aws/sqs":
		return errorf(400, "KMS.AccessDeniedException", "SNS may not use the key alias/aws/sqs.")
	case q.keyError() != nil:
		return q.keyError()
	case s.options.Raw && len(n.Attributes) > maxAttributes:
		return invalidValue("Number of message attributes [%d] exceeds the allowed maximum [%d].", len(n.Attributes), maxAttributes)
	}
	m := s.queued(n, now)
	if !q.fifo {
		m.DeduplicationID = ""
	}
	if err := q.checkFIFO(m); err != nil {
		return err
	}
	q.advance()
	q.send(m, q.options.Delay)
	return nil
}

// Queued is the message that a queue gets from this subscription for n, published
// at the given time, for seeding. It assigns n an ID if it has none.
func (s *Subscription) Queued(n Notification, at time.Time) Message {
	defer s.topic.sb.lock()()
	if n.ID == "" {
		n.ID = s.topic.sb.newID()
	}
	return s.queued(n, at)
}

func (s *Subscription) queued(n Notification, at time.Time) Message {
	m := Message{
		Body: n.Body, Attributes: n.Attributes, Group: n.Group, DeduplicationID: n.DeduplicationID,
		TraceHeader: n.TraceHeader, SenderID: "AROASANDBOX:AWS-CLOUDCAST", SentAt: at,
	}
	if !s.options.Raw {
		body, _ := json.MarshalIndent(s.envelope(n, at), "", "  ") // Strings always encode.
		m.Body, m.Attributes = strings.ReplaceAll(string(body), `Unsubscribe\u0026`, "Unsubscribe&"), nil
	}
	return m
}

type envelope struct {
	Type              string
	MessageID         string `json:"MessageId"`
	SequenceNumber    string `json:",omitempty"`
	TopicArn          string
	Subject           string `json:",omitempty"`
	Message           string
	Timestamp         string
	SignatureVersion  string                       `json:",omitempty"`
	Signature         string                       `json:",omitempty"`
	SigningCertURL    string                       `json:",omitempty"`
	UnsubscribeURL    string                       `json:",omitempty"`
	MessageAttributes map[string]envelopeAttribute `json:",omitempty"`
}

type envelopeAttribute struct{ Type, Value string }

func (s *Subscription) envelope(n Notification, at time.Time) envelope {
	host := "https://sns." + s.topic.options.Region + ".amazonaws.com/"
	e := envelope{
		Type: "Notification", MessageID: n.ID, SequenceNumber: n.Sequence, TopicArn: s.topic.ARN, Subject: n.Subject, Message: n.Body,
		Timestamp:         at.UTC().Format("2006-01-02T15:04:05.000Z"),
		UnsubscribeURL:    host + "?Action=Unsubscribe&SubscriptionArn=" + s.ARN,
		MessageAttributes: map[string]envelopeAttribute{},
	}
	if !s.topic.fifo {
		// The signature only looks like one: it differs for each message, and verifies nowhere.
		signature := make([]byte, 256)
		_, _ = s.topic.sb.ids.Read(signature) // ChaCha8 never fails.
		e.SignatureVersion, e.Signature = "1", base64.StdEncoding.EncodeToString(signature)
		e.SigningCertURL = host + "SimpleNotificationService-" + md5Hex([]byte(host)) + ".pem"
	}
	for name, a := range n.Attributes {
		e.MessageAttributes[name] = envelopeAttribute{a.DataType, a.StringValue + base64.StdEncoding.EncodeToString(a.BinaryValue)}
	}
	return e
}

// lambdaEvent nests the envelope as Lambda gets it: "Url" for "URL", and every text attribute a String.
func (s *Subscription) lambdaEvent(n Notification, at time.Time) []byte {
	type nested struct {
		envelope
		CertURL     string `json:"SigningCertUrl"`
		Unsubscribe string `json:"UnsubscribeUrl"`
	}
	type record struct {
		EventSource, EventVersion, EventSubscriptionArn string
		Sns                                             nested
	}
	e := nested{envelope: s.envelope(n, at)}
	e.CertURL, e.Unsubscribe, e.SigningCertURL, e.UnsubscribeURL = e.SigningCertURL, e.UnsubscribeURL, "", ""
	for name, a := range e.MessageAttributes {
		if !n.Attributes[name].IsBinary() {
			e.MessageAttributes[name] = envelopeAttribute{"String", a.Value}
		}
	}
	return []byte(jsonText(map[string][]record{"Records": {{"aws:sns", "1.0", s.ARN, e}}}))
}

// logFailure writes SNS's delivery log, if the topic has it on for the protocol.
func (s *Subscription) logFailure(n Notification, at time.Time, failure *Error) {
	t := s.topic
	prefix := map[string]string{"sqs": "SQS", "lambda": "Lambda"}[s.options.Protocol]
	if t.options.Attributes[prefix+"FailureFeedbackRoleArn"] == "" {
		return
	}
	response := jsonText(map[string]string{"ErrorCode": failure.Code, "ErrorMessage": failure.Message, "sqsRequestId": "Unrecoverable"})
	record := fmt.Sprintf(`{"notification":{"messageMD5Sum":%q,"messageId":%q,"topicArn":%q,"timestamp":%q},`+
		`"delivery":{"deliveryId":%q,"destination":%q,"providerResponse":%s,"dwellTimeMs":31,"attempts":1,"statusCode":%d},"status":"FAILURE"}`,
		md5Hex([]byte(n.Body)), n.ID, t.ARN, at.UTC().Format("2006-01-02 15:04:05.000"),
		t.sb.newID(), s.options.Endpoint, jsonText(response), max(failure.Status, 400))
	name := fmt.Sprintf("sns/%s/%s/%s/Failure", t.options.Region, t.options.Account, t.Name)
	t.sb.logGroup(t.options.Region, t.options.Account, name).put("deliveries", at, record)
}

// Fail plays a delivery that SNS gave up on at a past time: it writes the delivery
// log and seeds the subscription's dead-letter queue. It returns the dead letter's ID.
func (s *Subscription) Fail(n Notification, at time.Time, failure *Error) string {
	unlock := s.topic.sb.lock()
	n.ID = s.topic.sb.newID()
	s.logFailure(n, at, failure)
	m, dead := s.queued(n, at), s.options.DeadLetter
	unlock()
	return dead.seed(m)
}

// jsonText is for the sandbox's own values, which always encode.
func jsonText(value any) string {
	text, err := json.Marshal(value)
	must(err)
	return string(text)
}
