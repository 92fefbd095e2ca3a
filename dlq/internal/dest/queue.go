package dest

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

func (d *Destination) sendMessages(ctx context.Context, batch []*Delivery) []Receipt {
	const permission = "sqs:SendMessage"
	entries := make([]types.SendMessageBatchRequestEntry, len(batch))
	for i, delivery := range batch {
		entries[i] = queueEntry(&entryIDs[i], delivery)
	}
	out, err := d.Clients.SQS(d.region).SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &d.Queue.URL, Entries: entries},
		func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return d.callFailed(len(batch), err, permission)
	}
	reply := d.newBatchReply(len(batch), permission)
	for _, entry := range out.Successful {
		reply.accepted(entry.Id, entry.MessageId)
	}
	for _, entry := range out.Failed {
		reply.refused(entry.Id, entry.Code, entry.Message)
	}
	return reply.receipts
}

func queueEntry(id *string, d *Delivery) types.SendMessageBatchRequestEntry {
	entry := types.SendMessageBatchRequestEntry{
		Id: id, MessageBody: &d.Body, MessageGroupId: unlessEmpty(&d.GroupID), MessageDeduplicationId: unlessEmpty(&d.DeduplicationID),
	}
	if len(d.Attributes) > 0 {
		entry.MessageAttributes = make(map[string]types.MessageAttributeValue, len(d.Attributes))
	}
	for name, a := range d.Attributes {
		value := types.MessageAttributeValue{DataType: &a.DataType}
		if a.IsBinary() {
			value.BinaryValue = a.BinaryValue
		} else {
			value.StringValue = &a.StringValue
		}
		entry.MessageAttributes[name] = value
	}
	if d.TraceHeader != "" {
		entry.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
			"AWSTraceHeader": {DataType: aws.String("String"), StringValue: &d.TraceHeader},
		}
	}
	return entry
}
