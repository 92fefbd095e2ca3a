//go:build interop

package interop

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/undlq/undlq/internal/awsx"
)

// createQueue makes a queue under a unique form of the name. Attributes may be nil.
func (w *world) createQueue(name string, attributes map[string]string) *awsx.Queue {
	w.t.Helper()
	name = unique(name)
	if attributes == nil {
		attributes = map[string]string{}
	}
	if awsx.IsFIFO(name) {
		attributes["FifoQueue"] = "true"
	}
	must(w.SQS("").CreateQueue(w.t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes}))(w.t)
	return must(w.Queue(w.t.Context(), name))(w.t)
}

// createPair makes a queue that dead-letters after one receive, and its DLQ.
func (w *world) createPair(name string) (source, dead *awsx.Queue) {
	w.t.Helper()
	dead = w.createQueue("dlq-"+name, nil)
	policy := fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":1}`, dead.ARN)
	return w.createQueue(name, map[string]string{"RedrivePolicy": policy}), dead
}

// send returns the message's ID.
func (w *world) send(queue *awsx.Queue, input sqs.SendMessageInput) string {
	w.t.Helper()
	input.QueueUrl = &queue.URL
	return *must(w.SQS("").SendMessage(w.t.Context(), &input))(w.t).MessageId
}

// drain receives and deletes all that is visible, in the order that it comes.
func (w *world) drain(queue *awsx.Queue) (all []types.Message) {
	w.t.Helper()
	for {
		batch := must(w.SQS("").ReceiveMessage(w.t.Context(), &sqs.ReceiveMessageInput{
			QueueUrl: &queue.URL, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"},
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		}))(w.t).Messages
		if len(batch) == 0 {
			return all
		}
		for _, m := range batch {
			must(w.SQS("").DeleteMessage(w.t.Context(), &sqs.DeleteMessageInput{QueueUrl: &queue.URL, ReceiptHandle: m.ReceiptHandle}))(w.t)
		}
		all = append(all, batch...)
	}
}

// wantDepth also checks that nothing is left hidden.
func (w *world) wantDepth(queue *awsx.Queue, visible int) {
	w.t.Helper()
	if now := must(w.Refresh(w.t.Context(), queue))(w.t); now.Visible != visible || now.InFlight != 0 {
		w.t.Errorf("%s has %d visible and %d in flight, want %d and 0", queue.Name, now.Visible, now.InFlight, visible)
	}
}
