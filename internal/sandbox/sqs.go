package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

func init() {
	register("sqs", service{
		protocol: jsonProtocol{namespace: "com.amazonaws.sqs#", fast: true},
		actions: map[string]string{
			"SendMessageBatch": "SendMessage", "DeleteMessageBatch": "DeleteMessage", "ChangeMessageVisibilityBatch": "ChangeMessageVisibility",
		},
		throttled: &Error{Code: "RequestThrottled"},
		denied:    &Error{Status: http.StatusForbidden, Code: "AccessDenied", Type: "AccessDeniedException"},
	})
	handleOn("sqs", "GetQueueUrl", (*Sandbox).queueOf, (*Queue).getQueueURL)
	handleOn("sqs", "GetQueueAttributes", (*Sandbox).queueOf, (*Queue).getQueueAttributes)
	handle("sqs", "ListQueues", (*Sandbox).listQueues)
	handleOn("sqs", "ListDeadLetterSourceQueues", (*Sandbox).queueOf, (*Queue).listDeadLetterSourceQueues)
}

const sqsPrefix = "AWS.SimpleQueueService."

var errNoQueue = &Error{Code: sqsPrefix + "NonExistentQueue", Type: "QueueDoesNotExist", Message: "The specified queue does not exist."}

func invalidValue(format string, args ...any) *Error {
	return &Error{Code: "InvalidParameterValue", Type: "InvalidParameterValueException", Message: fmt.Sprintf(format, args...)}
}

// onQueue is the part of an input that names its queue.
type onQueue struct {
	QueueURL string `json:"QueueUrl"`
}

// describe reads only the URL's path, as SQS does: the region is the request's.
func (in *onQueue) describe(_ *Sandbox, c *call) {
	c.Resource = makeARN("sqs", c.Region, path.Base(path.Dir(in.QueueURL)), path.Base(in.QueueURL))
}

// queueOf returns the call's queue, brought up to the present.
func (sb *Sandbox) queueOf(c *call) (*Queue, error) {
	q := sb.queue(c.Resource)
	if q == nil {
		return nil, errNoQueue
	}
	q.advance()
	return q, nil
}

type getQueueURLInput struct {
	QueueName string
	Owner     string `json:"QueueOwnerAWSAccountId"`
}

func (in *getQueueURLInput) describe(_ *Sandbox, c *call) {
	c.Resource = makeARN("sqs", c.Region, cmp.Or(in.Owner, c.Account), in.QueueName)
}

func (q *Queue) getQueueURL(_ *call, _ *getQueueURLInput) (onQueue, error) {
	return onQueue{q.URL}, nil
}

type getQueueAttributesInput struct {
	onQueue
	AttributeNames []string
}

func (q *Queue) getQueueAttributes(_ *call, in *getQueueAttributesInput) (out struct{ Attributes map[string]string }, err error) {
	out.Attributes = q.attributes()
	if slices.Contains(in.AttributeNames, "All") {
		return out, nil
	}
	for _, name := range in.AttributeNames {
		if !q.fifo && slices.Contains(fifoAttributes, name) {
			return out, errorf(400, "InvalidAttributeName", "Unknown Attribute %s.", name)
		}
	}
	maps.DeleteFunc(out.Attributes, func(name, _ string) bool { return !slices.Contains(in.AttributeNames, name) })
	return out, nil
}

var fifoAttributes = []string{"FifoQueue", "ContentBasedDeduplication", "DeduplicationScope", "FifoThroughputLimit"}

func (q *Queue) attributes() map[string]string {
	seconds := func(d time.Duration) string { return strconv.Itoa(int(d / time.Second)) }
	o, d, created := q.options, q.reportedDepth(), strconv.FormatInt(q.created.Unix(), 10)
	attributes := map[string]string{
		"QueueArn":                              q.ARN,
		"ApproximateNumberOfMessages":           strconv.Itoa(d.visible),
		"ApproximateNumberOfMessagesNotVisible": strconv.Itoa(d.inFlight),
		"ApproximateNumberOfMessagesDelayed":    strconv.Itoa(d.delayed),
		"CreatedTimestamp":                      created,
		"LastModifiedTimestamp":                 created,
		"VisibilityTimeout":                     seconds(o.Visibility),
		"MessageRetentionPeriod":                seconds(o.Retention),
		"DelaySeconds":                          seconds(o.Delay),
		"ReceiveMessageWaitTimeSeconds":         seconds(o.ReceiveWait),
		"MaximumMessageSize":                    strconv.Itoa(o.MaxMessageBytes),
		"SqsManagedSseEnabled":                  strconv.FormatBool(o.Attributes["KmsMasterKeyId"] == ""),
	}
	if o.DeadLetter != nil {
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, o.DeadLetter.ARN, o.MaxReceives)
	}
	if q.fifo {
		attributes["FifoQueue"], attributes["ContentBasedDeduplication"] = "true", strconv.FormatBool(o.ContentDeduplication)
		attributes["DeduplicationScope"], attributes["FifoThroughputLimit"] = "queue", "perQueue"
		if o.DeduplicateByGroup {
			attributes["DeduplicationScope"] = "messageGroup"
		}
		if o.HighThroughput {
			attributes["FifoThroughputLimit"] = "perMessageGroupId"
		}
	}
	return merged(attributes, o.Attributes)
}

type queuePaging struct {
	MaxResults *int
	NextToken  string
}

// queueURLs pages as SQS does: without MaxResults it stops at 1,000 and gives no token.
func (sb *Sandbox) queueURLs(paging queuePaging, wanted func(*Queue) bool) (urls []string, next string, err error) {
	const most = 1000
	for _, q := range sb.queues {
		if wanted(q) {
			urls = append(urls, q.URL)
		}
	}
	slices.Sort(urls)
	if paging.MaxResults == nil {
		return urls[:min(len(urls), most)], "", nil
	}
	if *paging.MaxResults < 1 || *paging.MaxResults > most {
		return nil, "", invalidValue("MaxResults must be an integer between 1 and %d.", most)
	}
	return page(sb, urls, paging.NextToken, *paging.MaxResults)
}

type listQueuesInput struct {
	queuePaging
	QueueNamePrefix string
}

type listQueuesOutput struct {
	URLs      []string `json:"QueueUrls,omitempty"`
	NextToken string   `json:",omitempty"`
}

func (sb *Sandbox) listQueues(c *call, in *listQueuesInput) (out listQueuesOutput, err error) {
	prefix := c.arn("sqs", in.QueueNamePrefix)
	out.URLs, out.NextToken, err = sb.queueURLs(in.queuePaging, func(q *Queue) bool { return strings.HasPrefix(q.ARN, prefix) })
	return out, err
}

type listSourcesInput struct {
	onQueue
	queuePaging
}

type listSourcesOutput struct {
	URLs      []string `json:"queueUrls,omitempty"`
	NextToken string   `json:",omitempty"`
}

func (q *Queue) listDeadLetterSourceQueues(_ *call, in *listSourcesInput) (out listSourcesOutput, err error) {
	out.URLs, out.NextToken, err = q.sb.queueURLs(in.queuePaging, func(source *Queue) bool { return source.options.DeadLetter == q })
	return out, err
}

// keyError is the refusal of the queue's KMS key, or nil.
func (q *Queue) keyError() *Error {
	code := q.options.KeyError
	if code == "" {
		return nil
	}
	return &Error{
		Code: code, Type: "Kms" + strings.TrimSuffix(strings.TrimPrefix(code, "KMS."), "Exception"),
		Message: "The key of " + q.ARN + " cannot be used",
	}
}
