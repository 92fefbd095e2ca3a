package doctor

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// Message is what a publisher would send.
type Message struct {
	Body       string
	Subject    string
	Attributes map[string]message.Attribute
	// GroupID is needed only to probe a FIFO topic.
	GroupID string
}

// FromDeadLetter is the message that was published: the contents of the SNS
// envelope, if there is one, and its topic; else the body and attributes as they are.
func FromDeadLetter(m *message.Message) (published Message, topicARN string) {
	envelope := gjson.Parse(m.Body)
	if inLambdaEvent := envelope.Get("Records.0.Sns"); inLambdaEvent.IsObject() {
		envelope = inLambdaEvent
	}
	topicARN = envelope.Get("TopicArn").Str
	if !gjson.Valid(m.Body) || envelope.Get("Type").Str != "Notification" || envelope.Get("Message").Type != gjson.String || awsx.ParseARN(topicARN).Service != "sns" {
		return Message{Body: m.Body, Attributes: m.MessageAttributes, GroupID: m.GroupID()}, ""
	}
	published = Message{Body: envelope.Get("Message").Str, Subject: envelope.Get("Subject").Str, GroupID: m.GroupID(), Attributes: map[string]message.Attribute{}}
	for name, value := range envelope.Get("MessageAttributes").Map() {
		attribute := message.Attribute{DataType: value.Get("Type").Str, StringValue: value.Get("Value").String()}
		if decoded, err := base64.StdEncoding.DecodeString(attribute.StringValue); attribute.IsBinary() && err == nil {
			attribute.StringValue, attribute.BinaryValue = "", decoded
		}
		published.Attributes[name] = attribute
	}
	return published, topicARN
}

// ReadMessage reads text as one dead letter (an archive line, or the output of
// aws sqs receive-message) or as an SNS envelope. Any other text is itself the body.
func ReadMessage(text string) (published Message, topicARN string, err error) {
	letter := gjson.Parse(text)
	if received := letter.Get("Messages"); received.Get("0.MessageId").Exists() {
		letter = received.Get("0")
	}
	if letter.Get("MessageId").Type != gjson.String || letter.Get("Body").Type != gjson.String {
		published, topicARN = FromDeadLetter(&message.Message{Body: strings.TrimSuffix(text, "\n")})
		return published, topicARN, nil
	}
	if !gjson.Valid(text) || gjson.Get(text, "Messages.1").Exists() {
		return Message{}, "", errors.New("it holds more than one dead letter, or a damaged one; pick one with --from and --id")
	}
	var m message.Message
	if err := json.Unmarshal([]byte(letter.Raw), &m); err != nil {
		return Message{}, "", fmt.Errorf("it looks like a dead letter, but cannot be read as one: %w", err)
	}
	published, topicARN = FromDeadLetter(&m)
	return published, topicARN, nil
}
