package sandbox

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// BenchmarkRedriveTen times the three calls that move ten messages of a deep queue, the SDK's side included.
func BenchmarkRedriveTen(b *testing.B) {
	sb := New()
	defer sb.Close()
	source, dead := sb.CreatePair("q")
	source.Update(func(o *QueueOptions) { o.Sink = func(Message) {} })
	letter := Message{Body: `{"a":"b","c":"d","note":"` + strings.Repeat("x", 950) + `"}`, Attributes: Text("ErrorMessage", "boom"), SourceARN: source.ARN}
	dead.SeedN(200_000, func(int) Message { return letter })
	client, ctx := sqs.NewFromConfig(sb.Config()), b.Context()
	b.ReportAllocs()
	for b.Loop() {
		send, remove := &sqs.SendMessageBatchInput{QueueUrl: &source.URL}, &sqs.DeleteMessageBatchInput{QueueUrl: &dead.URL}
		for _, m := range ok(client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: &dead.URL, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
		})).Messages {
			send.Entries = append(send.Entries, outgoing{Id: m.MessageId, MessageBody: m.Body, MessageAttributes: m.MessageAttributes})
			remove.Entries = append(remove.Entries, types.DeleteMessageBatchRequestEntry{Id: m.MessageId, ReceiptHandle: m.ReceiptHandle})
			dead.Seed(letter)
		}
		ok(client.SendMessageBatch(ctx, send))
		ok(client.DeleteMessageBatch(ctx, remove))
	}
}
