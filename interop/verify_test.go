//go:build interop

package interop

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// The consumer is real SDK calls. The test takes the 90 s that verify allows for counts to settle.
func TestVerifyTellsTheConsumedFromTheBounced(t *testing.T) {
	w := onMoto(t)
	source, dead := w.createPair("verified")
	consume := func(accepts func(body string) bool) {
		for must(w.Refresh(t.Context(), source))(t).Depth() > 0 {
			input := &sqs.ReceiveMessageInput{QueueUrl: &source.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 1}
			for _, m := range must(w.SQS("").ReceiveMessage(t.Context(), input))(t).Messages {
				if accepts(*m.Body) {
					must(w.SQS("").DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: &source.URL, ReceiptHandle: m.ReceiptHandle}))(t)
				}
			}
			time.Sleep(200 * time.Millisecond)
		}
	}
	poison := w.send(source, sqs.SendMessageInput{MessageBody: aws.String("poison")})
	for _, body := range []string{"first", "second"} {
		w.send(source, sqs.SendMessageInput{MessageBody: &body})
	}
	consume(func(string) bool { return false })
	w.undlq(0, "redrive", dead.Name, "--yes", "--canary", "0")

	var got struct {
		Sent, Consumed, Bounced, Pending int
		Bounces                          []struct{ ID string }
	}
	if w.undlq(3, "verify", "--json").decode(&got); got.Sent != 3 || got.Pending != 3 {
		t.Errorf("before the consumer ran: %+v", got)
	}
	consume(func(body string) bool { return body != "poison" })
	if w.undlq(3, "verify", "--wait", "--json").decode(&got); got.Consumed != 2 || got.Bounced != 1 || got.Pending != 0 || got.Bounces[0].ID != poison {
		t.Errorf("afterwards: %+v", got)
	}
	if report := w.undlq(0, "report").stdout; !strings.Contains(report, "2 consumed, 1 came back") {
		t.Error(report)
	}
	w.wantDepth(dead, 1)
}
