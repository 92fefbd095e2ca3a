package sandbox

import (
	"encoding/base64"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
)

// quickDecoder is an input that reads its own JSON. SQS's sends and deletes do, because
// encoding/json took as much of the benchmark's CPU as the rest of the sandbox.
type quickDecoder interface {
	decodeField(name string, value gjson.Result)
}

func decodeFields(object gjson.Result, into quickDecoder) {
	for name, value := range object.ForEach {
		into.decodeField(name.Str, value)
	}
}

func (in *onQueue) decodeURL(name string, value gjson.Result) {
	if name == "QueueUrl" {
		in.QueueURL = value.Str
	}
}

func decodeEntries[E any, P interface {
	*E
	quickDecoder
}](list gjson.Result) []E {
	entries := make([]E, 0, maxBatch)
	for _, entry := range list.ForEach {
		entries = append(entries, *new(E))
		decodeFields(entry, P(&entries[len(entries)-1]))
	}
	return entries
}

func (in *sendBatchInput) decodeField(name string, value gjson.Result) {
	if in.decodeURL(name, value); name == "Entries" {
		in.Entries = decodeEntries[sendEntry](value)
	}
}

func (in *receiptBatchInput) decodeField(name string, value gjson.Result) {
	if in.decodeURL(name, value); name == "Entries" {
		in.Entries = decodeEntries[receiptEntry](value)
	}
}

func (in *sendInput) decodeField(name string, value gjson.Result) {
	in.decodeURL(name, value)
	in.sendEntry.decodeField(name, value)
}

func (in *receiptInput) decodeField(name string, value gjson.Result) {
	in.decodeURL(name, value)
	in.receiptEntry.decodeField(name, value)
}

func (e *receiptEntry) decodeField(name string, value gjson.Result) {
	switch name {
	case "Id":
		e.ID = value.Str
	case "ReceiptHandle":
		e.ReceiptHandle = value.Str
	case "VisibilityTimeout":
		e.VisibilityTimeout = new(int(value.Int()))
	}
}

func (e *sendEntry) decodeField(name string, value gjson.Result) {
	switch name {
	case "Id":
		e.ID = value.Str
	case "MessageBody":
		e.MessageBody = value.Str
	case "DelaySeconds":
		e.DelaySeconds = new(int(value.Int()))
	case "MessageGroupId":
		e.Group = value.Str
	case "MessageDeduplicationId":
		e.DeduplicationID = value.Str
	case "MessageAttributes":
		e.MessageAttributes = decodeAttributes(value)
	case "MessageSystemAttributes":
		e.MessageSystemAttributes = decodeAttributes(value)
	}
}

func decodeAttributes(object gjson.Result) map[string]message.Attribute {
	attributes := map[string]message.Attribute{}
	for name, fields := range object.ForEach {
		var a message.Attribute
		for field, value := range fields.ForEach {
			switch field.Str {
			case "DataType":
				a.DataType = value.Str
			case "StringValue":
				a.StringValue = value.Str
			case "BinaryValue":
				if data, err := base64.StdEncoding.DecodeString(value.Str); err == nil { // Else it is refused as empty.
					a.BinaryValue = data
				}
			}
		}
		attributes[name.Str] = a
	}
	return attributes
}
