package awsx

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// MaxQueueBytes bounds an SQS message, and a whole batch.
const MaxQueueBytes = 1 << 20

// CountLag is how long a queue's counts can lag behind its messages.
const CountLag = time.Minute

// Queue is an SQS queue as it was at one moment. Its counts can lag a minute or more.
type Queue struct {
	Name, ARN, URL, Region string
	FIFO                   bool

	Visible, InFlight, Delayed int

	Visibility, Retention, Delay, ReceiveWait time.Duration
	MaxMessageBytes                           int

	// DeadLetterARN and MaxReceiveCount are the queue's own redrive policy, if it has one.
	DeadLetterARN   string
	MaxReceiveCount int

	// Attributes holds all that SQS returned, such as Policy and KmsMasterKeyId.
	Attributes map[string]string
	// At is AWS's clock when it answered, to the second.
	At time.Time
}

// Depth counts every message in the queue, hidden or not.
func (q *Queue) Depth() int { return q.Visible + q.InFlight + q.Delayed }

var (
	queueName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,80}(\.fifo)?$`)
	hostRegion = regexp.MustCompile(`(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.`)
)

// Queue describes the queue with this name, URL or ARN.
func (c *Clients) Queue(ctx context.Context, ref string) (*Queue, error) {
	if strings.HasPrefix(ref, "https://") || strings.HasPrefix(ref, "http://") {
		return c.queueAt(ctx, ref)
	}
	input := &sqs.GetQueueUrlInput{QueueName: &ref}
	parsed := ParseARN(ref)
	if parsed.Service == "sqs" {
		input = &sqs.GetQueueUrlInput{QueueName: &parsed.Resource, QueueOwnerAWSAccountId: &parsed.AccountID}
	}
	if !queueName.MatchString(*input.QueueName) {
		return nil, fmt.Errorf("%q is not the name, URL or ARN of an SQS queue; `undlq list` shows the dead-letter queues", ref)
	}
	found, err := c.SQS(parsed.Region).GetQueueUrl(ctx, input)
	if parsed.Service == "sqs" && MayBeDenied(err) {
		// An ARN says all that the look-up would have, and many roles lack it.
		return c.Refresh(ctx, QueueOf(ref))
	} else if err != nil {
		return nil, c.Fail(err, "sqs:GetQueueUrl", ref)
	}
	return c.Refresh(ctx, &Queue{Name: *input.QueueName, URL: aws.ToString(found.QueueUrl), Region: parsed.Region})
}

// queueAt reads only the region and the name from a URL: calls go to the configured endpoint.
func (c *Clients) queueAt(ctx context.Context, queueURL string) (*Queue, error) {
	parsed, err := url.Parse(strings.TrimRight(queueURL, "/"))
	if err != nil || parsed.Path == "" {
		return nil, fmt.Errorf("%q is not a queue URL, which looks like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME", queueURL)
	}
	return c.Refresh(ctx, &Queue{Name: path.Base(parsed.Path), URL: parsed.String(), Region: RegionOf(queueURL)})
}

// QueueOf is what a queue's ARN says by itself.
func QueueOf(queueARN string) *Queue {
	id := ParseARN(queueARN)
	return &Queue{
		Name: id.Resource, ARN: queueARN, Region: id.Region, FIFO: IsFIFO(queueARN), MaxMessageBytes: MaxQueueBytes,
		URL: QueueURL(queueARN),
	}
}

// Refresh describes a queue again. It needs only q's URL, and its Region if that is not the configured one.
func (c *Clients) Refresh(ctx context.Context, q *Queue) (*Queue, error) {
	region := cmp.Or(q.Region, c.Region())
	out, err := c.SQS(region).GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &q.URL, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return nil, &CallError{Permission: "sqs:GetQueueAttributes", Resource: cmp.Or(q.ARN, q.Name, q.URL), Region: region, Err: err}
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(out.Attributes[name]) // An absent attribute reads as zero.
		return n
	}
	seconds := func(name string) time.Duration { return time.Duration(number(name)) * time.Second }
	queueARN := out.Attributes["QueueArn"]
	fresh := &Queue{
		Name: Name(queueARN), ARN: queueARN, URL: q.URL, Region: cmp.Or(ParseARN(queueARN).Region, region), FIFO: IsFIFO(queueARN),
		Visible:         number("ApproximateNumberOfMessages"),
		InFlight:        number("ApproximateNumberOfMessagesNotVisible"),
		Delayed:         number("ApproximateNumberOfMessagesDelayed"),
		Visibility:      seconds("VisibilityTimeout"),
		Retention:       seconds("MessageRetentionPeriod"),
		Delay:           seconds("DelaySeconds"),
		ReceiveWait:     seconds("ReceiveMessageWaitTimeSeconds"),
		MaxMessageBytes: cmp.Or(number("MaximumMessageSize"), MaxQueueBytes),
		Attributes:      out.Attributes,
		At:              time.Now().Truncate(time.Second),
	}
	if at, ok := awsmiddleware.GetServerTime(out.ResultMetadata); ok {
		fresh.At = at
	}
	fresh.DeadLetterARN, fresh.MaxReceiveCount = RedrivePolicy(out.Attributes["RedrivePolicy"])
	return fresh, nil
}

// RedrivePolicy reads a queue's or a subscription's policy. AWS returns the
// count as a number or as a string, as it was given.
func RedrivePolicy(policy string) (deadLetterARN string, maxReceiveCount int) {
	var parsed struct {
		Target string      `json:"deadLetterTargetArn"`
		Count  json.Number `json:"maxReceiveCount"`
	}
	if json.Unmarshal([]byte(policy), &parsed) != nil {
		return "", 0
	}
	count, _ := parsed.Count.Int64() // A subscription's policy has no count.
	return parsed.Target, int(count)
}
