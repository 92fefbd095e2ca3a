package lease

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/uuid"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// longPoll is short because a receive is never cancelled: one that was cut off
// could hide messages whose handles we never get.
const longPoll = time.Second

// ErrOverLimit means that the queue can hide no more messages.
var ErrOverLimit = errors.New("SQS's limit of about 120,000 messages in flight was reached")

// Receive makes one call, and returns the messages that were not held already.
// A long poll asks all of SQS's servers, and a short one returns at once.
func (h *Holder) Receive(long bool) ([]*message.Message, error) {
	if h.Held() >= InFlightLimit {
		return nil, ErrOverLimit
	}
	input := &sqs.ReceiveMessageInput{
		QueueUrl:                    &h.queue.URL,
		MaxNumberOfMessages:         BatchSize,
		VisibilityTimeout:           int32(h.visibility / time.Second),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		AttributeNames:              []types.QueueAttributeName{types.QueueAttributeNameAll}, // Some SQS-compatible servers know only the older name.
	}
	// The SDK omits a zero, and the queue's own wait of up to 20 s would then apply.
	if long || h.queue.ReceiveWait > 0 {
		input.WaitTimeSeconds = int32(longPoll / time.Second)
	}
	if h.queue.FIFO {
		// The SDK's retry after a lost reply then gets the same messages, which would otherwise lock their groups.
		input.ReceiveRequestAttemptId = new(uuid.NewString())
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	out, err := h.clients.SQS(h.queue.Region).ReceiveMessage(ctx, input)
	if strings.Contains(awsx.Code(err), "OverLimit") {
		return nil, ErrOverLimit
	}
	if err != nil {
		return nil, h.clients.Fail(err, "sqs:ReceiveMessage", h.queue.ARN)
	}
	return h.adopt(out.Messages), nil
}

// adopt keeps the newest handle of a message that SQS delivers again.
func (h *Holder) adopt(received []types.Message) []*message.Message {
	batch := make([]*message.Message, 0, len(received))
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for _, raw := range received {
		id := aws.ToString(raw.MessageId)
		if _, repeated := h.held[id]; !repeated {
			batch = append(batch, convert(raw, h.queue.ARN))
		}
		// The SDK's strings share memory with the bodies, which they would keep alive.
		h.held[strings.Clone(id)] = hold{handle: strings.Clone(aws.ToString(raw.ReceiptHandle)), renewed: now}
	}
	return batch
}

func convert(raw types.Message, queueARN string) *message.Message {
	m := &message.Message{
		ID: aws.ToString(raw.MessageId), Body: aws.ToString(raw.Body), Attributes: raw.Attributes,
		Meta: message.Meta{Version: message.FormatVersion, Queue: queueARN},
	}
	if len(raw.MessageAttributes) > 0 {
		m.MessageAttributes = make(map[string]message.Attribute, len(raw.MessageAttributes))
	}
	for name, value := range raw.MessageAttributes {
		attribute := message.Attribute{DataType: aws.ToString(value.DataType), StringValue: aws.ToString(value.StringValue)}
		if len(value.BinaryValue) > 0 {
			attribute.BinaryValue = value.BinaryValue
		}
		m.MessageAttributes[name] = attribute
	}
	return m
}
