package sandbox

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/message"
)

func init() { handleOn("sqs", "ReceiveMessage", (*Sandbox).queueOf, (*Queue).receiveMessage) }

const (
	maxVisibility = 12 * time.Hour
	maxWait       = 20 * time.Second
)

type receiveInput struct {
	onQueue
	MaxNumberOfMessages, VisibilityTimeout, WaitTimeSeconds            *int
	AttributeNames, MessageSystemAttributeNames, MessageAttributeNames []string
	Attempt                                                            string `json:"ReceiveRequestAttemptId"`
}

// delivery is a message as one receive saw it.
type delivery struct {
	item
	original *item
}

type receivedMessage struct {
	ID                             string `json:"MessageId"`
	ReceiptHandle, MD5OfBody, Body string
	Attributes                     map[string]string            `json:",omitempty"`
	MessageAttributes              map[string]message.Attribute `json:",omitempty"`
	MD5OfMessageAttributes         string                       `json:",omitempty"`
}

type receiveOutput struct {
	Messages []receivedMessage `json:",omitempty"`
}

func (q *Queue) receiveMessage(c *call, in *receiveInput) (out receiveOutput, err error) {
	deliveries, err := q.receive(c, in)
	q.sb.unlocked(func() { // Deliveries are copies, and hashing a large body takes long.
		for i := range deliveries {
			out.Messages = append(out.Messages, q.received(&deliveries[i].item, in))
		}
	})
	return out, err
}

// received gives a message the attributes that were asked for, and no others.
func (q *Queue) received(it *item, in *receiveInput) receivedMessage {
	system := map[string]string{
		"SenderId":                         cmp.Or(it.SenderID, "AROASANDBOX:producer"),
		"SentTimestamp":                    strconv.FormatInt(it.SentAt.UnixMilli(), 10),
		"ApproximateReceiveCount":          strconv.Itoa(it.Receives),
		"ApproximateFirstReceiveTimestamp": strconv.FormatInt(time.Unix(0, it.firstReceivedAt).UnixMilli(), 10),
		"MessageGroupId":                   it.Group, "MessageDeduplicationId": it.DeduplicationID, "SequenceNumber": it.Sequence,
		"AWSTraceHeader": it.TraceHeader, "DeadLetterQueueSourceArn": it.SourceARN,
	}
	maps.DeleteFunc(system, func(name, value string) bool {
		return value == "" || !isAsked(name, in.AttributeNames) && !isAsked(name, in.MessageSystemAttributeNames)
	})
	attributes := maps.Clone(it.Attributes)
	maps.DeleteFunc(attributes, func(name string, _ message.Attribute) bool { return !isAsked(name, in.MessageAttributeNames) })
	return receivedMessage{it.ID, q.receiptOf(it).String(), md5Hex([]byte(it.Body)), it.Body, system, attributes, attributesMD5(attributes)}
}

// isAsked looks for "All", "prefix.*" or the name itself.
func isAsked(name string, names []string) bool {
	return slices.ContainsFunc(names, func(wanted string) bool {
		prefix, wild := strings.CutSuffix(wanted, ".*")
		return wanted == "All" || name == wanted || wild && strings.HasPrefix(name, prefix)
	})
}

func secondsOr(given *int, fallback time.Duration) time.Duration {
	if given == nil {
		return fallback
	}
	return time.Duration(*given) * time.Second
}

func (q *Queue) receive(c *call, in *receiveInput) ([]delivery, error) {
	n := *cmp.Or(in.MaxNumberOfMessages, new(1))
	visibility, waitTime := secondsOr(in.VisibilityTimeout, q.options.Visibility), secondsOr(in.WaitTimeSeconds, q.options.ReceiveWait)
	switch {
	case n < 1 || n > maxBatch:
		return nil, invalidValue("Value %d for parameter MaxNumberOfMessages is invalid. Reason: Must be between 1 and 10.", n)
	case visibility < 0 || visibility > maxVisibility:
		return nil, invalidValue("VisibilityTimeout must be between 0 and 43200.")
	case waitTime < 0 || waitTime > maxWait:
		return nil, invalidValue("WaitTimeSeconds must be between 0 and 20.")
	case !validTokens(in.Attempt):
		return nil, invalidValue("ReceiveRequestAttemptId has at most 128 letters, digits and punctuation marks.")
	case q.keyError() != nil:
		q.take(n, 0) // A refused receive still counts toward maxReceiveCount.
		return nil, q.keyError()
	case !q.fifo && waitTime == 0 && q.inFlight >= q.options.InFlightLimit:
		return nil, errorf(http.StatusForbidden, "OverLimit", "The maximum number of in-flight messages is reached.")
	}
	if earlier, ok := q.attempts.get(q.sb.Now(), in.Attempt); ok {
		return q.replay(earlier, visibility)
	}
	deliveries, err := q.receiveInexactly(c, n, visibility, waitTime)
	if q.fifo && in.Attempt != "" && len(deliveries) > 0 {
		q.attempts.put(q.sb.Now(), in.Attempt, deliveries)
	}
	return deliveries, err
}

// receiveInexactly is poll with false empties, short replies and duplicates.
func (q *Queue) receiveInexactly(c *call, n int, visibility, waitTime time.Duration) ([]delivery, error) {
	sb := q.sb
	if c.fault.Empty || sb.happens(sb.conditions.FalseEmpties) {
		return nil, nil
	}
	if sb.happens(sb.conditions.ShortReceives) {
		n = 1 + sb.chance.IntN(n)
	}
	repeat := !q.fifo && (c.fault.Duplicate || sb.happens(sb.conditions.Duplicates))
	fresh := n
	if repeat && n > 1 {
		fresh--
	}
	taken, err := q.poll(c.request.Context(), fresh, visibility, waitTime)
	deliveries := make([]delivery, len(taken), n)
	for i, it := range taken {
		deliveries[i] = delivery{*it, it}
	}
	const remembered = 32
	q.recent = append(q.recent, taken...)
	q.recent = slices.Delete(q.recent, 0, max(len(q.recent)-remembered, 0))
	if repeat && err == nil && len(deliveries) < n && len(q.recent) > 0 {
		it := q.recent[sb.chance.IntN(len(q.recent))]
		if it.state != gone {
			q.setState(it, inFlight, visibility)
		}
		q.markReceived(it)
		deliveries = append(deliveries, delivery{*it, it})
	}
	return deliveries, err
}

// replay repeats a FIFO receive whose messages nobody has touched since.
func (q *Queue) replay(earlier []delivery, visibility time.Duration) ([]delivery, error) {
	for _, d := range earlier {
		if now := d.original; now.state == gone || now.changes != d.changes || now.Receives != d.Receives {
			return nil, invalidValue("ReceiveRequestAttemptId is invalid. Reason: Its messages have been modified.")
		}
	}
	for _, d := range earlier {
		q.setState(d.original, inFlight, visibility)
	}
	return earlier, nil
}
