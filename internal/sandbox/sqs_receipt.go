package sandbox

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

func init() {
	for name, act := range map[string]func(*Queue, receiptEntry) *Error{
		"DeleteMessage":           func(q *Queue, e receiptEntry) *Error { return q.delete(parseReceipt(e.ReceiptHandle)) },
		"ChangeMessageVisibility": (*Queue).changeVisibility,
	} {
		on := func(q *Queue) func(receiptEntry) (batchEntry, *Error) {
			return func(e receiptEntry) (batchEntry, *Error) { return e.batchEntry, act(q, e) }
		}
		handleOn("sqs", name, (*Sandbox).queueOf, func(q *Queue, c *call, in *receiptInput) (batchEntry, error) {
			return runSingle(c, in.receiptEntry, on(q))
		})
		handleOn("sqs", name+"Batch", (*Sandbox).queueOf, func(q *Queue, c *call, in *receiptBatchInput) (out batchOutput[batchEntry], _ error) {
			if err := checkBatch(sqsPrefix, in.Entries); err != nil {
				return out, err
			}
			return runBatch(c, in.Entries, on(q)), nil
		})
	}
}

// receipt is what a receipt handle says. The zero receipt belongs to no queue.
type receipt struct {
	queue, item, receives int
	messageID             string
}

// handlePadding makes handles about as long as AWS's, which matters to a client that holds many.
var handlePadding = "AQEB" + strings.Repeat("A", 356) + "/"

func (q *Queue) receiptOf(it *item) receipt { return receipt{q.serial, it.serial, it.Receives, it.ID} }

func (r receipt) String() string {
	return handlePadding + strconv.Itoa(r.queue) + "/" + strconv.Itoa(r.item) + "/" + strconv.Itoa(r.receives) + "/" + r.messageID
}

func parseReceipt(handle string) (r receipt) {
	rest, ok := strings.CutPrefix(handle, handlePadding)
	for _, field := range [...]*int{&r.queue, &r.item, &r.receives} {
		var number string
		var err error
		number, rest, _ = strings.Cut(rest, "/")
		if *field, err = strconv.Atoi(number); err != nil || !ok {
			return receipt{}
		}
	}
	r.messageID = rest
	return r
}

type receiptEntry struct {
	batchEntry
	ReceiptHandle     string
	VisibilityTimeout *int
}

func (e receiptEntry) forHook(q *Queue) Entry {
	r := parseReceipt(e.ReceiptHandle)
	entry := Entry{MessageID: r.messageID, Visibility: secondsOr(e.VisibilityTimeout, 0)}
	if q != nil && q.serial == r.queue && q.items[r.item] != nil {
		it := q.items[r.item]
		entry.Body, entry.Attributes, entry.Group, entry.DeduplicationID = it.Body, it.Attributes, it.Group, it.DeduplicationID
	}
	return entry
}

type receiptInput struct {
	onQueue
	receiptEntry
}

func (in *receiptInput) describe(sb *Sandbox, c *call) {
	in.onQueue.describe(sb, c)
	c.Entries = []Entry{in.forHook(sb.queue(c.Resource))}
}

type receiptBatchInput struct {
	onQueue
	Entries []receiptEntry
}

func (in *receiptBatchInput) describe(sb *Sandbox, c *call) {
	in.onQueue.describe(sb, c)
	q := sb.queue(c.Resource)
	c.Entries = make([]Entry, len(in.Entries))
	for i, e := range in.Entries {
		c.Entries[i] = e.forHook(q)
	}
}

var (
	errBadHandle     = errorf(http.StatusNotFound, "ReceiptHandleIsInvalid", "The receipt handle is not valid for this queue.")
	errExpiredHandle = invalidValue("The value for parameter ReceiptHandle is invalid. Reason: The receipt handle has expired.")
)

func (q *Queue) delete(r receipt) *Error {
	it := q.items[r.item]
	switch {
	case r.queue != q.serial:
		return errBadHandle
	case it == nil:
	case q.fifo && (it.state != inFlight || it.Receives != r.receives):
		return errExpiredHandle
	case it.Receives == r.receives || !q.sb.conditions.IgnoreStaleDeletes:
		q.remove(it)
		q.deletes++
	}
	return nil
}

// changeVisibility honours a lapsed handle, as AWS does: handles are not locks.
func (q *Queue) changeVisibility(e receiptEntry) *Error {
	r, timeout := parseReceipt(e.ReceiptHandle), secondsOr(e.VisibilityTimeout, -1)
	it := q.items[r.item]
	switch {
	case r.queue != q.serial:
		return errBadHandle
	case timeout < 0 || timeout > maxVisibility:
		return invalidValue("VisibilityTimeout is required, and must be between 0 and 43200.")
	case it == nil:
		return invalidValue("The value for parameter ReceiptHandle is invalid. Reason: Message does not exist or is not available for visibility timeout change.")
	case q.fifo && it.Receives != r.receives:
		return errExpiredHandle
	case q.sb.Now().Add(timeout).Sub(time.Unix(0, it.receivedAt)) > maxVisibility:
		return invalidValue("The value for parameter VisibilityTimeout is invalid. Reason: Total VisibilityTimeout for the message is beyond the limit [43200 seconds].")
	}
	it.changes++
	if timeout == 0 {
		q.setState(it, visible, 0)
	} else {
		q.setState(it, inFlight, timeout)
	}
	return nil
}
