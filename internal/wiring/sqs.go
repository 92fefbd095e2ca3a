package wiring

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/undlq/undlq/internal/awsx"
)

// sqsPage must be asked for: without it SQS gives no token, and stops at 1,000 in silence.
const sqsPage = 1000

// Queue describes the queue with this name, URL or ARN. Use it for settings:
// its counts are as old as the answer.
func (r *Reader) Queue(ctx context.Context, ref string) (*awsx.Queue, error) {
	return remember(ctx, r, question{"queue", ref}, func() (*awsx.Queue, error) { return r.clients.Queue(ctx, ref) })
}

// QueueURLs lists the configured region's queues whose names start with prefix.
func (r *Reader) QueueURLs(ctx context.Context, prefix string) ([]string, error) {
	in, q := &sqs.ListQueuesInput{MaxResults: aws.Int32(sqsPage)}, request{permission: "sqs:ListQueues"}
	if prefix != "" {
		in.QueueNamePrefix, q.resource = &prefix, prefix+"*"
	}
	return list(ctx, r, q, r.clients.SQS("").ListQueues, in, &in.NextToken,
		func(out *sqs.ListQueuesOutput) ([]string, *string) { return out.QueueUrls, out.NextToken })
}

// SourceQueues returns the sorted ARNs of the queues whose redrive policy names this one.
func (r *Reader) SourceQueues(ctx context.Context, deadLetters *awsx.Queue) ([]string, error) {
	in := &sqs.ListDeadLetterSourceQueuesInput{QueueUrl: &deadLetters.URL, MaxResults: aws.Int32(sqsPage)}
	urls, err := list(ctx, r, request{"sqs:ListDeadLetterSourceQueues", deadLetters.Region, deadLetters.ARN},
		r.clients.SQS(deadLetters.Region).ListDeadLetterSourceQueues, in, &in.NextToken,
		func(out *sqs.ListDeadLetterSourceQueuesOutput) ([]string, *string) {
			return out.QueueUrls, out.NextToken
		})
	arns := convert(urls, func(url string) string {
		// A queue and its dead-letter queue share an account and a region.
		source := awsx.ParseARN(deadLetters.ARN)
		source.Resource = QueueName(url)
		return source.String()
	})
	slices.Sort(arns)
	return arns, err
}

// QueueName is the name in a queue's URL.
func QueueName(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }
