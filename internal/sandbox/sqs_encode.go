package sandbox

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
)

// quickEncoder is an output that writes its own JSON, for the same reason as a quickDecoder.
type quickEncoder interface {
	appendJSON(out []byte) []byte
}

// spareBodies holds the buffers of quick replies that have been written.
var spareBodies = sync.Pool{New: func() any { return new([]byte) }}

// receiveOutput holds copies, and so needs no lock.
type receiveOutput struct {
	queue      *Queue
	asked      *receiveInput
	deliveries []delivery
}

func (r receiveOutput) appendJSON(out []byte) []byte {
	if len(r.deliveries) == 0 {
		return append(out, "{}"...)
	}
	out = append(out, `{"Messages":[`...)
	for i := range r.deliveries {
		out = append(r.appendMessage(out, &r.deliveries[i].item), ',')
	}
	return append(out[:len(out)-1], "]}"...)
}

// appendMessage gives a message the attributes that were asked for, and no others.
func (r receiveOutput) appendMessage(out []byte, it *item) []byte {
	out = append(out, '{')
	out = appendText(out, "MessageId", it.ID)
	out = appendText(out, "ReceiptHandle", r.queue.receiptOf(it).String())
	// The body is hashed in the buffer's spare room, which saves an allocation.
	out = appendText(out, "MD5OfBody", md5Hex(append(out[len(out):], it.Body...)))
	out = appendText(out, "Body", it.Body)

	without := len(out)
	out = append(appendName(out, "Attributes"), '{')
	for _, system := range [...][2]string{
		{"SenderId", cmp.Or(it.SenderID, "AROASANDBOX:producer")},
		{"SentTimestamp", strconv.FormatInt(it.SentAt.UnixMilli(), 10)},
		{"ApproximateReceiveCount", strconv.Itoa(it.Receives)},
		{"ApproximateFirstReceiveTimestamp", strconv.FormatInt(time.Unix(0, it.firstReceivedAt).UnixMilli(), 10)},
		{"MessageGroupId", it.Group}, {"MessageDeduplicationId", it.DeduplicationID}, {"SequenceNumber", it.Sequence},
		{"AWSTraceHeader", it.TraceHeader}, {"DeadLetterQueueSourceArn", it.SourceARN},
	} {
		if isAsked(system[0], r.asked.AttributeNames) || isAsked(system[0], r.asked.MessageSystemAttributeNames) {
			out = appendText(out, system[0], system[1])
		}
	}
	if out = append(out, '}'); out[len(out)-2] == '{' {
		out = out[:without]
	}

	if attributes := asked(it.Attributes, r.asked.MessageAttributeNames); len(attributes) > 0 {
		out = append(appendName(out, "MessageAttributes"), '{')
		for name, a := range attributes {
			out = append(appendName(out, name), '{')
			out = appendText(out, "DataType", a.DataType)
			out = appendText(out, "StringValue", a.StringValue)
			out = append(appendText(out, "BinaryValue", base64.StdEncoding.EncodeToString(a.BinaryValue)), '}')
		}
		out = appendText(append(out, '}'), "MD5OfMessageAttributes", attributesMD5(attributes))
	}
	return append(out, '}')
}

// appendName starts a member of the object that is open.
func appendName(out []byte, name string) []byte {
	if out[len(out)-1] != '{' {
		out = append(out, ',')
	}
	return append(appendString(out, name), ':')
}

// appendText omits a member that is empty.
func appendText(out []byte, name, value string) []byte {
	if value == "" {
		return out
	}
	return appendString(appendName(out, name), value)
}

// appendString copies whole runs of the characters that need no escape.
func appendString(out []byte, text string) []byte {
	start, from := len(out), 0
	out = append(out, '"')
	for i := range len(text) {
		switch b := text[i]; {
		case b-' ' > '~'-' ':
			return gjson.AppendJSONString(out[:start], text)
		case b == '"' || b == '\\':
			out, from = append(append(out, text[from:i]...), '\\'), i
		}
	}
	return append(append(out, text[from:]...), '"')
}

func asked(attributes map[string]message.Attribute, names []string) map[string]message.Attribute {
	if slices.Contains(names, "All") {
		return attributes
	}
	kept := maps.Clone(attributes)
	maps.DeleteFunc(kept, func(name string, _ message.Attribute) bool { return !isAsked(name, names) })
	return kept
}

// isAsked looks for "All", "prefix.*" or the name itself.
func isAsked(name string, names []string) bool {
	return slices.ContainsFunc(names, func(wanted string) bool {
		prefix, wild := strings.CutSuffix(wanted, ".*")
		return wanted == "All" || name == wanted || wild && strings.HasPrefix(name, prefix)
	})
}
