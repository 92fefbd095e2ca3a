package main

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
)

// patterns are the baselines: the ways in which other tools call SQS, with no ledger and no checks.
var patterns = map[string]struct {
	clients int
	handle  func(mover, context.Context, []types.Message) error
}{
	"serial":              {1, mover.inBatches},
	"eight clients":       {8, mover.singly},
	"serial receive loop": {1, func(mover, context.Context, []types.Message) error { return nil }},
}

type mover struct {
	client   *sqs.Client
	from, to *string
}

// runPattern receives ten at a time on each client, until a receive is empty.
func runPattern(ctx context.Context, name, from, to string) error {
	pattern, ok := patterns[name]
	if !ok || to == "" {
		return fmt.Errorf("%q is no baseline, or the two queue URLs are missing", name)
	}
	env, err := config.NewEnvConfig()
	if err != nil {
		return err
	}
	if env.Credentials.AccessKeyID != caller {
		return fmt.Errorf("-pattern runs only against the benchmark's own sandbox")
	}
	group, ctx := errgroup.WithContext(ctx)
	for range pattern.clients {
		m := mover{from: &from, to: &to, client: sqs.New(sqs.Options{
			Region: env.Region, BaseEndpoint: &env.BaseEndpoint,
			Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return env.Credentials, nil }),
		})}
		group.Go(func() error {
			for {
				out, err := m.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
					QueueUrl: m.from, MaxNumberOfMessages: 10, VisibilityTimeout: 3600,
					MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
				})
				if err != nil || len(out.Messages) == 0 {
					return err
				}
				if err := pattern.handle(m, ctx, out.Messages); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

func (m mover) inBatches(ctx context.Context, messages []types.Message) error {
	send, remove := &sqs.SendMessageBatchInput{QueueUrl: m.to}, &sqs.DeleteMessageBatchInput{QueueUrl: m.from}
	for _, one := range messages {
		send.Entries = append(send.Entries, types.SendMessageBatchRequestEntry{Id: one.MessageId, MessageBody: one.Body, MessageAttributes: one.MessageAttributes})
		remove.Entries = append(remove.Entries, types.DeleteMessageBatchRequestEntry{Id: one.MessageId, ReceiptHandle: one.ReceiptHandle})
	}
	if _, err := m.client.SendMessageBatch(ctx, send); err != nil {
		return err
	}
	_, err := m.client.DeleteMessageBatch(ctx, remove)
	return err
}

func (m mover) singly(ctx context.Context, messages []types.Message) error {
	var group errgroup.Group
	for _, one := range messages {
		group.Go(func() error {
			if _, err := m.client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: m.to, MessageBody: one.Body, MessageAttributes: one.MessageAttributes}); err != nil {
				return err
			}
			_, err := m.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: m.from, ReceiptHandle: one.ReceiptHandle})
			return err
		})
	}
	return group.Wait()
}
