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
	return remember(ctx, r, question{"queues", prefix}, func() (urls []string, err error) {
		input := sqs.ListQueuesInput{MaxResults: aws.Int32(sqsPage)}
		if prefix != "" {
			input.QueueNamePrefix = &prefix
		}
		err = pages(func(token *string) (*string, error) {
			input.NextToken = token
			out, err := r.clients.SQS("").ListQueues(ctx, &input)
			if err != nil {
				return nil, r.clients.Fail(err, "sqs:ListQueues", "")
			}
			urls = append(urls, out.QueueUrls...)
			return out.NextToken, nil
		})
		return urls, err
	})
}

// SourceQueues returns the sorted ARNs of the queues whose redrive policy names this one.
func (r *Reader) SourceQueues(ctx context.Context, deadLetters *awsx.Queue) ([]string, error) {
	return remember(ctx, r, question{"sources", deadLetters.ARN}, func() (arns []string, err error) {
		err = pages(func(token *string) (*string, error) {
			out, err := r.clients.SQS(deadLetters.Region).ListDeadLetterSourceQueues(ctx, &sqs.ListDeadLetterSourceQueuesInput{
				QueueUrl: &deadLetters.URL, MaxResults: aws.Int32(sqsPage), NextToken: token,
			})
			if err != nil {
				return nil, r.clients.Fail(err, "sqs:ListDeadLetterSourceQueues", deadLetters.ARN)
			}
			for _, url := range out.QueueUrls {
				// A queue and its dead-letter queue share an account and a region.
				source := awsx.ParseARN(deadLetters.ARN)
				source.Resource = QueueName(url)
				arns = append(arns, source.String())
			}
			return out.NextToken, nil
		})
		slices.Sort(arns)
		return arns, err
	})
}

// QueueName is the name in a queue's URL.
func QueueName(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }
