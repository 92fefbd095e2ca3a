package trial

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
)

const (
	// noReceipt is no handle, so a handler cannot delete the dead letter with it.
	noReceipt = "undlq-try"
	// unknownQueue stands in where a file names no queue, as handlers' parsers demand an ARN.
	unknownQueue = "arn:aws:sqs:us-east-1:000000000000:unknown"
)

// input is what the handler receives for a letter.
func (t *trial) input(letter *origin.Letter) (string, error) {
	switch t.options.As {
	case dlqtype.TryBody:
		return letter.Message.Body, nil
	case dlqtype.TryPayload:
		if letter.Pointer != nil && letter.Message.Meta.Payload == nil {
			t.ws.Warn("some payloads are in S3 and were not fetched, so the handler receives their pointers; --fetch-payloads reads them")
		}
		return letter.Payload, nil
	}
	if letter.Event != "" {
		t.ws.Warn("some messages failed as a function's own event, and the handler receives them in an SQS event; --as body or --as payload passes them without one")
	}
	m := *letter.Message
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	// Lambda always sets these, and a file may lack them.
	attributes := map[string]string{"SentTimestamp": now, "ApproximateFirstReceiveTimestamp": now, "SenderId": "undlq"}
	maps.Copy(attributes, m.Attributes)
	// A redriven message starts its count again, and a handler may give up on a high one.
	attributes["ApproximateReceiveCount"] = "1"
	queue := cmp.Or(m.SourceARN(), m.Meta.Queue, unknownQueue)
	m.Attributes = attributes
	m.MessageAttributes, _ = t.edits.Apply(m.MessageAttributes)
	return dest.SQSEvent(&m, queue, noReceipt)
}
