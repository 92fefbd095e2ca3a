package origin

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
)

var subscriptionNotice = Defect{Code: "SubscriptionNotice", Text: "payload is an SNS subscription notice, not a notification"}

// SentBySNS reports an undocumented mark that SNS leaves on its deliveries,
// raw ones too. Its absence proves nothing.
func (l *Letter) SentBySNS() bool {
	return strings.HasSuffix(l.Message.Attributes["SenderId"], ":AWS-CLOUDCAST")
}

func snsEnvelope(l *Letter, doc gjson.Result) bool {
	envelope, inner, kind := readEnvelope(doc)
	switch kind {
	case "Notification":
		l.noteOrigin(SNS)
		l.openEnvelope(envelope, inner)
	case "SubscriptionConfirmation", "UnsubscribeConfirmation":
		l.fact("Topic", envelope.TopicARN)
		l.Defect = &subscriptionNotice
	default:
		return false
	}
	return true
}

// snsEvent reads the event that SNS gives a Lambda function, which has one record.
func snsEvent(l *Letter, doc gjson.Result) bool {
	if doc.Get("Records.#").Int() != 1 {
		return false
	}
	envelope, inner, kind := readEnvelope(doc.Get("Records.0.Sns"))
	if kind != "Notification" {
		return false
	}
	if subscription := doc.Get("Records.0.EventSubscriptionArn").Str; subscription != "" {
		envelope.SubscriptionARN = subscription
	}
	l.noteLayer(SNSEvent)
	l.openEnvelope(envelope, inner)
	return true
}

// readEnvelope returns the envelope's Type, which is empty if doc is not one.
func readEnvelope(doc gjson.Result) (envelope *Envelope, inner gjson.Result, kind string) {
	envelope = &Envelope{}
	for key, value := range doc.ForEach {
		switch key.Str {
		case "Type":
			kind = value.Str
		case "MessageId":
			envelope.MessageID = value.Str
		case "TopicArn":
			envelope.TopicARN = value.Str
		case "Subject":
			envelope.Subject = value.Str
		case "Message":
			inner, envelope.Message = value, value.Str
		case "Signature":
			envelope.Signed = value.Str != ""
		case "UnsubscribeURL", "UnsubscribeUrl":
			envelope.SubscriptionARN = subscriptionIn(value.Str)
		case "MessageAttributes":
			envelope.Attributes = envelopeAttributes(value)
		}
	}
	if envelope.TopicARN == "" || inner.Type != gjson.String {
		kind = ""
	}
	return envelope, inner, kind
}

func (l *Letter) openEnvelope(envelope *Envelope, inner gjson.Result) {
	if l.Envelope == nil {
		l.Envelope = envelope
	}
	l.Signed = l.Signed || envelope.Signed
	l.fact("Topic", envelope.TopicARN)
	l.fact("Subscription", envelope.SubscriptionARN)
	l.fact("Subject", envelope.Subject)
	l.id("SNS message ID", envelope.MessageID)
	l.unwrapString(inner)
	l.readAttributes(envelope.Attributes)
}

// subscriptionIn only parses the URL: a request to it would end the subscription.
func subscriptionIn(unsubscribeURL string) string {
	_, value, _ := strings.Cut(unsubscribeURL, "SubscriptionArn=")
	value, _, _ = strings.Cut(value, "&")
	arn, err := url.QueryUnescape(value)
	if err != nil || !strings.HasPrefix(arn, "arn:") {
		return ""
	}
	return arn
}

func envelopeAttributes(doc gjson.Result) attributes {
	if !doc.IsObject() {
		return nil
	}
	all := attributes{}
	for name, entry := range doc.ForEach {
		a := message.Attribute{DataType: entry.Get("Type").Str, StringValue: entry.Get("Value").String()}
		if a.IsBinary() {
			data, err := base64.StdEncoding.DecodeString(a.StringValue)
			if err != nil {
				data = []byte(a.StringValue)
			}
			a.StringValue, a.BinaryValue = "", data
		}
		all[name.Str] = a
	}
	return all
}
