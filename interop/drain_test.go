//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
)

// content is what must survive a journey, by body.
type content map[string]map[string]dlq.Attribute

func contentOf(messages []types.Message) content {
	all := content{}
	for _, m := range messages {
		attributes := map[string]dlq.Attribute{}
		for name, a := range m.MessageAttributes {
			attributes[name] = dlq.Attribute{DataType: *a.DataType, StringValue: aws.ToString(a.StringValue), BinaryValue: a.BinaryValue}
		}
		all[*m.Body] = attributes
	}
	return all
}

// sendAwkward sends messages with custom and binary attributes, of which every third has another error.
func (w *world) sendAwkward(queue *awsx.Queue, n int) content {
	var sent []types.Message
	for i := range n {
		body := fmt.Sprintf("{\"n\": %d,\t\"big\": 9007199254745019, \"text\": \"<é> & 日本\"}\n", i)
		attributes := map[string]types.MessageAttributeValue{
			"count":     {DataType: new("Number.int"), StringValue: new("7")},
			"blob":      {DataType: new("Binary"), BinaryValue: []byte{0x00, 0xFF}},
			"ErrorCode": {DataType: new("String"), StringValue: new([]string{"BadOrder", "Timeout", "Timeout"}[i%3])},
		}
		w.send(queue, sqs.SendMessageInput{MessageBody: &body, MessageAttributes: attributes})
		sent = append(sent, types.Message{Body: &body, MessageAttributes: attributes})
	}
	return contentOf(sent)
}

func (w *world) wantContent(queue *awsx.Queue, want content) {
	w.t.Helper()
	got := w.drain(queue)
	if diff := cmp.Diff(want, contentOf(got)); diff != "" || len(got) != len(want) {
		w.t.Errorf("%s has %d messages, want %d:\n%s", queue.Name, len(got), len(want), diff)
	}
}

func (w *world) wantOutcomes(want dlq.Outcomes, args ...string) {
	w.t.Helper()
	var result dlq.Result
	w.undlq(0, append(args, "--yes", "--json")...).decode(&result)
	if result.Outcomes != want || !result.Complete {
		w.t.Errorf("undlq %q: got %+v, want %+v", args, result, want)
	}
}

func TestListPeekAndRedriveByCause(t *testing.T) {
	w := onMoto(t)
	source, dead := w.createPair("orders")
	sent := w.sendAwkward(dead, 30)

	var list struct{ Queues []dlq.Queue }
	w.undlq(0, "list", "--json").decode(&list)
	at := slices.IndexFunc(list.Queues, func(q dlq.Queue) bool { return q.ARN == dead.ARN })
	if at < 0 || list.Queues[at].Visible != 30 || !slices.Equal(list.Queues[at].FedBy, []string{source.ARN}) {
		t.Errorf("list shows %+v", list.Queues)
	}

	var peek struct {
		Complete bool
		Causes   []dlq.Cause
	}
	w.undlq(0, "peek", dead.Name, "--json").decode(&peek)
	if !peek.Complete || len(peek.Causes) != 2 || peek.Causes[0].Code != "Timeout" || peek.Causes[0].Count != 20 {
		t.Fatalf("peek shows %+v", peek)
	}
	w.wantDepth(dead, 30)

	w.wantOutcomes(dlq.Outcomes{Sent: 20}, "redrive", dead.URL, "--cause", peek.Causes[0].ID)
	w.wantDepth(dead, 10)
	w.wantOutcomes(dlq.Outcomes{Sent: 10}, "redrive", dead.ARN)
	w.wantDepth(dead, 0)
	w.wantContent(source, sent)
}

func TestArchiveToS3AndRestore(t *testing.T) {
	w := onMoto(t)
	_, dead := w.createPair("orders")
	sent := w.sendAwkward(dead, 25)
	bucket := unique("archive")
	place := "s3://" + bucket + "/INC-1"

	w.undlq(1, "archive", dead.Name, "--to", place, "--yes")
	w.wantDepth(dead, 25)
	must(w.S3("").CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket}))(t)
	w.wantOutcomes(dlq.Outcomes{Archived: 25}, "archive", dead.Name, "--to", place)
	w.wantDepth(dead, 0)

	lines := w.exec(0, "sh", "-c", "aws s3 sync --quiet "+place+" copy && gzip -dc copy/queue=*/date=*/*.jsonl.gz").stdout
	if n := strings.Count(lines, "\n"); n != 25 {
		t.Errorf("the AWS CLI and gzip read %d lines, want 25", n)
	}
	w.wantOutcomes(dlq.Outcomes{Sent: 25}, "restore", place)
	w.wantOutcomes(dlq.Outcomes{AlreadySent: 25}, "restore", place)
	w.wantContent(dead, sent)
}

func TestRedriveKeepsFIFOOrder(t *testing.T) {
	w := onMoto(t)
	source, dead := w.createPair("payments.fifo")
	want := map[string][]string{}
	for i := range 24 {
		group, body := []string{"a", "a", "b"}[i%3], fmt.Sprint(i)
		w.send(dead, sqs.SendMessageInput{MessageBody: &body, MessageGroupId: &group, MessageDeduplicationId: &body})
		want[group] = append(want[group], body)
	}
	w.wantOutcomes(dlq.Outcomes{Sent: 24}, "redrive", dead.Name)
	got := map[string][]string{}
	for _, m := range w.drain(source) {
		got[m.Attributes["MessageGroupId"]] = append(got[m.Attributes["MessageGroupId"]], *m.Body)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	w.wantDepth(dead, 0)
}

func TestRepublishSendsThePayloadAndADedupeKey(t *testing.T) {
	w := onMoto(t)
	topic := must(w.SNS("").CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new(unique("events"))}))(t).TopicArn
	source, dead := w.createPair("billing")
	must(w.SNS("").Subscribe(t.Context(), &sns.SubscribeInput{TopicArn: topic, Protocol: new("sqs"), Endpoint: &source.ARN}))(t)
	for i := range 5 {
		must(w.SNS("").Publish(t.Context(), &sns.PublishInput{TopicArn: topic, Subject: new("order"), Message: new(fmt.Sprintf(`{"n":%d}`, i))}))(t)
	}
	for _, m := range w.drain(source) {
		w.send(dead, sqs.SendMessageInput{MessageBody: m.Body})
	}

	w.wantOutcomes(dlq.Outcomes{Sent: 5}, "republish", dead.Name)
	w.wantDepth(dead, 0)
	payloads, keys := map[string]bool{}, map[string]bool{}
	for _, m := range w.drain(source) {
		var envelope struct {
			Subject, Message  string
			MessageAttributes map[string]struct{ Value string }
		}
		if err := json.Unmarshal([]byte(*m.Body), &envelope); err != nil || envelope.Subject != "order" || !strings.HasPrefix(envelope.Message, `{"n":`) {
			t.Errorf("got %s (%v)", *m.Body, err)
		}
		payloads[envelope.Message], keys[envelope.MessageAttributes["undlq-dedupe-key"].Value] = true, true
	}
	if len(payloads) != 5 || len(keys) != 5 {
		t.Errorf("got payloads %v and keys %v, want five of each", payloads, keys)
	}
}

func TestPeekReadsTheAWSCLIsOutput(t *testing.T) {
	w := onMoto(t)
	_, dead := w.createPair("orders")
	w.sendAwkward(dead, 15)
	receive := "aws sqs receive-message --max-number-of-messages 10 --attribute-names All --message-attribute-names All --queue-url " + dead.URL
	w.exec(0, "sh", "-c", receive+" >saved.json && "+receive+" >>saved.json")
	var peek struct{ Causes []dlq.Cause }
	w.undlq(0, "peek", "saved.json", "--json").decode(&peek)
	if len(peek.Causes) != 2 || peek.Causes[0].Count != 10 || peek.Causes[1].Count != 5 {
		t.Errorf("peek shows %+v", peek)
	}
}
