package sandbox

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/undlq/undlq/internal/message"
)

func init() {
	handleOn("sns", "Publish", (*Sandbox).topicOf, (*Topic).servePublish)
	handleOn("sns", "PublishBatch", (*Sandbox).topicOf, (*Topic).publishBatch)
}

type publishEntry struct {
	batchEntry
	Message           string
	Subject           *string
	MessageAttributes map[string]message.Attribute
	Group             string `json:"MessageGroupId"`
	DeduplicationID   string `json:"MessageDeduplicationId"`
}

func (e publishEntry) notification(c *call) Notification {
	return Notification{
		Subject: *cmp.Or(e.Subject, new("")), Body: e.Message, Attributes: e.MessageAttributes,
		Group: e.Group, DeduplicationID: e.DeduplicationID, TraceHeader: c.request.Header.Get("X-Amzn-Trace-Id"),
	}
}

func (e publishEntry) forHook() Entry {
	return Entry{Body: e.Message, Attributes: e.MessageAttributes, Group: e.Group, DeduplicationID: e.DeduplicationID}
}

type publishResult struct {
	batchEntry
	MessageID      string `xml:"MessageId"`
	SequenceNumber string `xml:",omitempty"`
}

type publishInput struct {
	onTopic
	publishEntry
}

func (in *publishInput) describe(_ *Sandbox, c *call) {
	c.Resource, c.Entries = in.TopicArn, []Entry{in.forHook()}
}

func (t *Topic) servePublish(c *call, in *publishInput) (out publishResult, err error) {
	if err := t.checkEntry(c, in.publishEntry); err != nil {
		return out, err
	}
	return runSingle(c, in.publishEntry, t.publisher(c))
}

type publishBatchInput struct {
	onTopic
	Entries []publishEntry `json:"PublishBatchRequestEntries"`
}

func (in *publishBatchInput) describe(_ *Sandbox, c *call) {
	c.Resource = in.TopicArn
	for _, e := range in.Entries {
		c.Entries = append(c.Entries, e.forHook())
	}
}

// publishBatch fails as a whole for any invalid entry, unlike SQS.
func (t *Topic) publishBatch(c *call, in *publishBatchInput) (out batchOutput[publishResult], err error) {
	if err := checkBatch("", in.Entries); err != nil {
		return out, err
	}
	size := 0
	for _, e := range in.Entries {
		size += message.Size(e.Message, e.MessageAttributes)
	}
	if size > t.maxBytes() {
		return out, batchError("", "BatchRequestTooLong", "The length of all the messages put together is more than the limit.")
	}
	for _, e := range in.Entries {
		if err := t.checkEntry(c, e); err != nil {
			return out, err
		}
	}
	return runBatch(c, in.Entries, t.publisher(c)), nil
}

func (t *Topic) publisher(c *call) func(publishEntry) (publishResult, *Error) {
	return func(e publishEntry) (publishResult, *Error) {
		sent := t.publish(e.notification(c))
		return publishResult{e.batchEntry, sent.id, sent.sequence}, nil
	}
}

func (t *Topic) maxBytes() int {
	limit, _ := strconv.Atoi(t.options.Attributes["MaximumMessageSize"]) // It is absent unless set.
	return cmp.Or(limit, 256<<10)
}

func (t *Topic) checkEntry(c *call, e publishEntry) *Error {
	if e.Subject != nil && *e.Subject == "" {
		return invalidParameter("Subject")
	}
	return t.check(e.notification(c))
}

func (t *Topic) check(n Notification) *Error {
	switch {
	case n.Body == "":
		return invalidParameter("Empty message")
	case message.Size(n.Body, n.Attributes) > t.maxBytes():
		return invalidParameter("Message too long")
	case utf8.RuneCountInString(n.Subject) > 100 || strings.ContainsFunc(n.Subject, unicode.IsControl):
		return invalidParameter("Subject")
	case t.fifo && n.Group == "":
		return invalidParameter("The MessageGroupId parameter is required for FIFO topics")
	case t.fifo && n.DeduplicationID == "" && t.options.Attributes["ContentBasedDeduplication"] != "true":
		return invalidParameter("The topic should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly")
	case !t.fifo && n.DeduplicationID != "":
		return invalidParameter("MessageDeduplicationId is not valid for this topic type")
	case !validTokens(n.Group, n.DeduplicationID):
		return invalidParameter("MessageGroupId and MessageDeduplicationId have at most 128 letters, digits and punctuation marks")
	case t.options.KeyError != "":
		return errorf(400, t.options.KeyError, "The key of %s cannot be used", t.ARN)
	}
	if err := checkAttributes(n.Attributes); err != nil {
		return errorf(400, "ParameterValueInvalid", "%s", err.Message)
	}
	for name, a := range n.Attributes {
		if strings.ContainsFunc(a.StringValue, func(r rune) bool { return r > 0xFFFF }) {
			return invalidParameter("Invalid attribute value was passed in for message attribute %s", name)
		}
	}
	return nil
}
