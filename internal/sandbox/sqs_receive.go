package sandbox

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

func init() { handle("sqs", "ReceiveMessage", (*Sandbox).receiveMessage) }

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

func (sb *Sandbox) receiveMessage(c *call, in *receiveInput) (out receiveOutput, err error) {
	q, err := sb.queueOf(c)
	if err != nil {
		return out, err
	}
	deliveries, err := q.receive(c, in)
	return receiveOutput{q, in, deliveries}, err
}

func secondsOr(given *int, fallback time.Duration) time.Duration {
	if given == nil {
		return fallback
	}
	return time.Duration(*given) * time.Second
}

func (q *Queue) receive(c *call, in *receiveInput) ([]delivery, error) {
	n := *cmp.Or(in.MaxNumberOfMessages, new(1))
	visibility, patience := secondsOr(in.VisibilityTimeout, q.options.Visibility), secondsOr(in.WaitTimeSeconds, q.options.ReceiveWait)
	switch {
	case n < 1 || n > maxBatch:
		return nil, invalidValue("Value %d for parameter MaxNumberOfMessages is invalid. Reason: Must be between 1 and 10.", n)
	case visibility < 0 || visibility > maxVisibility:
		return nil, invalidValue("VisibilityTimeout must be between 0 and 43200.")
	case patience < 0 || patience > maxWait:
		return nil, invalidValue("WaitTimeSeconds must be between 0 and 20.")
	case !validTokens(in.Attempt):
		return nil, invalidValue("ReceiveRequestAttemptId has at most 128 letters, digits and punctuation marks.")
	case q.keyError() != nil:
		q.take(n, 0) // A refused receive still counts toward maxReceiveCount.
		return nil, q.keyError()
	case !q.fifo && patience == 0 && q.inFlight >= q.options.InFlightLimit:
		return nil, errorf(http.StatusForbidden, "OverLimit", "The maximum number of in-flight messages is reached.")
	}
	if earlier, ok := q.attempts.get(q.sb.Now(), in.Attempt); ok {
		return q.replay(earlier, visibility)
	}
	deliveries, err := q.receiveInexactly(c, n, visibility, patience)
	if q.fifo && in.Attempt != "" && len(deliveries) > 0 {
		q.attempts.put(q.sb.Now(), in.Attempt, deliveries)
	}
	return deliveries, err
}

// receiveInexactly is poll with false empties, short replies and duplicates.
func (q *Queue) receiveInexactly(c *call, n int, visibility, patience time.Duration) ([]delivery, error) {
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
	taken, err := q.poll(c.request.Context(), fresh, visibility, patience)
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
