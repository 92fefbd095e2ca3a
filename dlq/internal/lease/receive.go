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
	"github.com/undlq/undlq/internal/pause"
)

// longPoll is short because a receive is never cancelled: one that was cut off
// could hide messages whose handles we never get.
const longPoll = time.Second

// ErrOverLimit means that the queue can hide no more messages.
var ErrOverLimit = errors.New("SQS's limit of about 120,000 messages in flight was reached")

// receive returns the messages that were not handed over before, and counts those that were and had become
// visible again. It retries for as long as outage. A long poll asks all of SQS's servers, and a short one returns at once.
func (h *Holder) receive(ctx context.Context, long bool, outage time.Duration) (batch []*message.Message, regained int, _ error) {
	if h.Held() >= InFlightLimit {
		return nil, 0, ErrOverLimit
	}
	if now := h.lock(); h.sight.receiving == 0 {
		h.sight.heard = now
	}
	h.sight.receiving++
	h.mu.Unlock()
	defer func() { h.lock(); h.sight.receiving--; h.mu.Unlock() }()

	input, deadline := h.receiveInput(long), time.Now().Add(outage)
	for attempt := 0; ; attempt++ {
		if err := h.receives.Wait(ctx); err != nil {
			return nil, 0, err
		}
		began := h.lock()
		h.mu.Unlock()
		call, cancel := context.WithTimeout(context.Background(), callTimeout)
		out, err := h.clients.SQS(h.queue.Region).ReceiveMessage(call, input, noRetry)
		cancel()
		switch {
		case err == nil:
			batch, regained = h.adopt(out.Messages, began)
			return batch, regained, nil
		case strings.Contains(awsx.Code(err), "OverLimit"):
			return nil, 0, ErrOverLimit
		case awsx.FateOf(err) == awsx.Rejected:
			input = h.receiveInput(long) // The attempt ID may be what SQS refuses.
		case awsx.FateOf(err) == awsx.Unknown:
			h.lock()
			h.sight.unsureUntil = time.Now().Add(h.Visibility)
			h.mu.Unlock()
		}
		if !worthRetrying(err, attempt+1, deadline) {
			return nil, 0, h.clients.Fail(err, "sqs:ReceiveMessage", h.queue.ARN)
		}
		if err := pause.For(ctx, backoff(attempt)); err != nil {
			return nil, 0, err
		}
	}
}

func (h *Holder) receiveInput(long bool) *sqs.ReceiveMessageInput {
	input := &sqs.ReceiveMessageInput{
		QueueUrl:                    &h.queue.URL,
		MaxNumberOfMessages:         BatchSize,
		VisibilityTimeout:           int32(h.Visibility / time.Second),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		AttributeNames:              []types.QueueAttributeName{types.QueueAttributeNameAll}, // Some SQS-compatible servers know only the older name.
	}
	// The SDK omits a zero, and the queue's own wait of up to 20 s would then apply.
	if long || h.queue.ReceiveWait > 0 {
		input.WaitTimeSeconds = int32(longPoll / time.Second)
	}
	if h.queue.FIFO {
		// A retry after a lost reply then gets the same messages, which would otherwise lock their groups.
		input.ReceiveRequestAttemptId = new(uuid.NewString())
	}
	return input
}

// adopt keeps the newest handle of a message that SQS delivers again.
func (h *Holder) adopt(received []types.Message, began time.Duration) (batch []*message.Message, regained int) {
	batch = make([]*message.Message, 0, len(received))
	now := h.lock()
	defer h.mu.Unlock()
	h.sight.heard = now
	for _, raw := range received {
		id := aws.ToString(raw.MessageId)
		if held, repeated := h.held[id]; held.lapsed || h.lost[id] {
			regained++
			delete(h.lost, id)
		} else if !repeated {
			batch = append(batch, convert(raw, h.queue.ARN))
		}
		// The SDK's strings share memory with the bodies, which they would keep alive.
		held := hold{handle: strings.Clone(aws.ToString(raw.ReceiptHandle)), group: strings.Clone(raw.Attributes["MessageGroupId"])}
		h.extend(strings.Clone(id), held, began, now)
	}
	h.received.Add(int64(len(batch)))
	return batch, regained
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
