package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/undlq/undlq/internal/message"
)

func init() {
	handleOn("sqs", "SendMessage", (*Sandbox).queueOf, (*Queue).sendMessage)
	handleOn("sqs", "SendMessageBatch", (*Sandbox).queueOf, (*Queue).sendMessageBatch)
}

const maxQueueBytes = 1 << 20

type sendEntry struct {
	batchEntry
	MessageBody                                string
	DelaySeconds                               *int
	MessageAttributes, MessageSystemAttributes map[string]message.Attribute
	Group                                      string `json:"MessageGroupId"`
	DeduplicationID                            string `json:"MessageDeduplicationId"`
}

func (e sendEntry) message() Message {
	return Message{
		Body: e.MessageBody, Attributes: e.MessageAttributes, Group: e.Group, DeduplicationID: e.DeduplicationID,
		TraceHeader: e.MessageSystemAttributes["AWSTraceHeader"].StringValue,
	}
}

func (e sendEntry) forHook() Entry {
	return Entry{Body: e.MessageBody, Attributes: e.MessageAttributes, Group: e.Group, DeduplicationID: e.DeduplicationID}
}

type sendResult struct {
	batchEntry
	MessageID              string `json:"MessageId"`
	MD5OfMessageBody       string
	MD5OfMessageAttributes string `json:",omitempty"`
	SequenceNumber         string `json:",omitempty"`
}

type sendInput struct {
	onQueue
	sendEntry
}

func (in *sendInput) describe(sb *Sandbox, c *call) {
	in.onQueue.describe(sb, c)
	c.Entries = []Entry{in.forHook()}
}

func (q *Queue) sendMessage(c *call, in *sendInput) (sendResult, error) {
	if in.MessageBody == "" || q.fifo && in.Group == "" {
		return sendResult{}, &Error{
			Code: "MissingParameter", Type: "MissingRequiredParameterException",
			Message: "The request must contain a MessageBody and, for a FIFO queue, a MessageGroupId.",
		}
	}
	if err := q.keyError(); err != nil {
		return sendResult{}, err
	}
	return runSingle(c, in.sendEntry, q.sendEntry)
}

type sendBatchInput struct {
	onQueue
	Entries []sendEntry
}

func (in *sendBatchInput) describe(sb *Sandbox, c *call) {
	in.onQueue.describe(sb, c)
	c.Entries = make([]Entry, len(in.Entries))
	for i, e := range in.Entries {
		c.Entries[i] = e.forHook()
	}
}

func (q *Queue) sendMessageBatch(c *call, in *sendBatchInput) (out batchOutput[sendResult], err error) {
	if err := checkBatch(sqsPrefix, in.Entries); err != nil {
		return out, err
	}
	size := 0
	for _, e := range in.Entries {
		size += message.Size(e.MessageBody, e.MessageAttributes)
		if err := cmp.Or(q.checkFIFO(e.message()), q.checkFIFODelay(e), q.keyError()); err != nil {
			return out, err
		}
	}
	if size > maxQueueBytes {
		return out, batchError(sqsPrefix, "BatchRequestTooLong", fmt.Sprintf("Batch requests cannot be longer than %d bytes. You have sent %d bytes.", maxQueueBytes, size))
	}
	return runBatch(c, in.Entries, q.sendEntry), nil
}

func (q *Queue) sendEntry(e sendEntry) (sendResult, *Error) {
	m, delay := e.message(), q.options.Delay
	if err := cmp.Or(q.checkSend(m), q.checkFIFODelay(e)); err != nil {
		return sendResult{}, err
	}
	for name := range e.MessageSystemAttributes {
		if name != "AWSTraceHeader" {
			return sendResult{}, invalidValue("Message system attribute name '%s' is invalid.", name)
		}
	}
	if e.DelaySeconds != nil && !q.fifo {
		if delay = time.Duration(*e.DelaySeconds) * time.Second; delay < 0 || delay > 15*time.Minute {
			return sendResult{}, invalidValue("DelaySeconds must be between 0 and 900.")
		}
	}
	sent := q.send(m, delay)
	return sendResult{
		batchEntry: e.batchEntry, MessageID: sent.id, SequenceNumber: sent.sequence,
		MD5OfMessageBody: md5Hex([]byte(m.Body)), MD5OfMessageAttributes: attributesMD5(m.Attributes),
	}, nil
}

// checkFIFO and checkFIFODelay find the faults for which a FIFO queue fails a whole batch.
func (q *Queue) checkFIFO(m Message) *Error {
	switch {
	case !q.fifo:
	case m.Body == "":
		return invalidValue("The request must contain the parameter MessageBody.")
	case m.Group == "":
		return invalidValue("The request must contain the parameter MessageGroupId.")
	case m.DeduplicationID == "" && !q.options.ContentDeduplication:
		return invalidValue("The queue should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly.")
	}
	return nil
}

func (q *Queue) checkFIFODelay(e sendEntry) *Error {
	if q.fifo && e.DelaySeconds != nil && *e.DelaySeconds != 0 {
		return invalidValue("DelaySeconds is not valid for this queue type.")
	}
	return nil
}

func (q *Queue) checkSend(m Message) *Error {
	if err := q.checkFIFO(m); err != nil {
		return err
	}
	switch {
	case m.Body == "":
		return errorf(400, "EmptyValue", "The message body must not be empty.")
	case message.Size(m.Body, m.Attributes) > q.options.MaxMessageBytes:
		return invalidValue("One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", q.options.MaxMessageBytes)
	case len(m.Attributes) > maxAttributes:
		return invalidValue("Number of message attributes [%d] exceeds the allowed maximum [%d].", len(m.Attributes), maxAttributes)
	case !allowedText(m.Body):
		return errorf(400, "InvalidMessageContents", "Invalid characters were found in the message body.")
	case m.DeduplicationID != "" && !q.fifo:
		return invalidValue("MessageDeduplicationId is not valid for this queue type.")
	case !validTokens(m.Group, m.DeduplicationID):
		return invalidValue("MessageGroupId and MessageDeduplicationId have at most 128 letters, digits and punctuation marks.")
	}
	return checkAttributes(m.Attributes)
}

type sendReceipt struct{ id, sequence string }

// send makes a new message of m's content, with no checks. A duplicate gets the first copy's receipt.
func (q *Queue) send(m Message, delay time.Duration) sendReceipt {
	now := q.sb.Now()
	m = Message{
		ID: q.sb.newID(), SentAt: now, Body: m.Body, Attributes: stored(m.Attributes),
		Group: m.Group, DeduplicationID: m.DeduplicationID, TraceHeader: m.TraceHeader, SenderID: m.SenderID,
	}
	if q.fifo {
		m.DeduplicationID = deduplicationID(m.DeduplicationID, m.Body)
		key := m.DeduplicationID
		if q.options.DeduplicateByGroup {
			key += " " + m.Group
		}
		if first, repeated := q.sent.get(now, key); repeated {
			return first
		}
		m.Sequence = q.nextSequence()
		q.sent.put(now, key, sendReceipt{m.ID, m.Sequence})
	}
	q.arrive(m, delay)
	return sendReceipt{m.ID, m.Sequence}
}

// deduplicationID is the given one, or else the hash of the body alone.
func deduplicationID(given, body string) string {
	if given != "" {
		return given
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
}

func (q *Queue) nextSequence() string { return sequenceNumber(q.added + 1) }

// sequenceNumber overflows 64 bits, as AWS's do.
func sequenceNumber(n int) string { return fmt.Sprintf("189%017d", n) }
