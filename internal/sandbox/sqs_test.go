package sandbox

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// world is a sandbox on a fake clock, with clients that never retry.
type world struct {
	*testing.T
	sb  *Sandbox
	aws *awsx.Clients
	sqs *sqs.Client
}

func inWorld(t *testing.T, test func(w world)) {
	synctest.Test(t, func(t *testing.T) {
		sb := New()
		defer sb.Close()
		config := sb.Config()
		config.RetryMaxAttempts = 1
		clients := awsx.New(config)
		test(world{t, sb, clients, clients.SQS("")})
	})
}

// ok stops the test if a call failed.
func ok[T any](value T, err error) T {
	must(err)
	return value
}

func errOf[T any](_ T, err error) error { return err }

func (w world) equal(got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("(-want +got)\n%s", diff)
	}
}

func (w world) refused(err error, code string) {
	w.Helper()
	if awsx.Code(err) != code {
		w.Fatalf("got %v, want %s", err, code)
	}
}

func (w world) receive(q *Queue, visibility, wait int32) []types.Message {
	return ok(w.sqs.ReceiveMessage(w.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: &q.URL, MaxNumberOfMessages: 10, VisibilityTimeout: visibility, WaitTimeSeconds: wait,
		MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})).Messages
}

func (w world) delete(q *Queue, m types.Message) error {
	return errOf(w.sqs.DeleteMessage(w.Context(), &sqs.DeleteMessageInput{QueueUrl: &q.URL, ReceiptHandle: m.ReceiptHandle}))
}

func (w world) hide(q *Queue, m types.Message, seconds int32) error {
	return errOf(w.sqs.ChangeMessageVisibility(w.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: &q.URL, ReceiptHandle: m.ReceiptHandle, VisibilityTimeout: seconds}))
}

type outgoing = types.SendMessageBatchRequestEntry

func (w world) send(q *Queue, entries ...outgoing) (*sqs.SendMessageBatchOutput, error) {
	for i := range entries {
		if entries[i].Id == nil {
			entries[i].Id = new(strconv.Itoa(i))
		}
	}
	return w.sqs.SendMessageBatch(w.Context(), &sqs.SendMessageBatchInput{QueueUrl: &q.URL, Entries: append([]outgoing{}, entries...)})
}

func body(text string) outgoing { return outgoing{MessageBody: &text} }

func ordered(text, group, dedupe string) outgoing {
	return outgoing{MessageBody: &text, MessageGroupId: &group, MessageDeduplicationId: &dedupe}
}

func bodiesOf(messages []types.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, *m.Body)
	}
	return bodies
}

func TestBytesSurviveASendAndAReceive(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q", QueueOptions{})
		text := "a\t\"b\" \\ <é> \u2028 😀\r\n"
		sent := ok(w.send(q, outgoing{
			MessageBody: &text, MessageGroupId: new("tenant"),
			MessageAttributes: map[string]types.MessageAttributeValue{
				"raw": {DataType: new("Binary.gif"), BinaryValue: []byte{0, 0xFF}},
				"n":   {DataType: new("Number.int"), StringValue: new("+050.10")},
			},
			MessageSystemAttributes: map[string]types.MessageSystemAttributeValue{"AWSTraceHeader": {DataType: new("String"), StringValue: new("Root=1-a-b")}},
		}))
		got := w.receive(q, 0, 0)[0]
		w.equal([]string{*got.MessageId, *got.Body, got.Attributes["MessageGroupId"], got.Attributes["AWSTraceHeader"]},
			[]string{*sent.Successful[0].MessageId, text, "tenant", "Root=1-a-b"})
		w.equal(got.MessageAttributes["raw"].BinaryValue, []byte{0, 0xFF})
		w.equal(q.Arrivals()[0].Attributes["n"], message.Attribute{DataType: "Number.int", StringValue: "50.1"})

		time.Sleep(29 * time.Second)
		w.equal(q.InFlight(), 1) // The SDK omits a zero timeout, so the queue's applies.
		time.Sleep(time.Second)
		bare := ok(w.sqs.ReceiveMessage(w.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL})).Messages[0]
		w.equal(len(bare.Attributes)+len(bare.MessageAttributes), 0)
	})
}

func TestBadBatchesFailWholeAndBadEntriesAlone(t *testing.T) {
	inWorld(t, func(w world) {
		q, fifo := w.sb.CreateQueue("q", QueueOptions{MaxMessageBytes: 1024}), w.sb.CreateQueue("q.fifo", QueueOptions{})
		half := body(strings.Repeat("x", maxQueueBytes/2+1))
		w.refused(errOf(w.send(q)), sqsPrefix+"EmptyBatchRequest")
		w.refused(errOf(w.send(q, slices.Repeat([]outgoing{body("x")}, 11)...)), sqsPrefix+"TooManyEntriesInBatchRequest")
		w.refused(errOf(w.send(q, body("x"), outgoing{Id: new("0"), MessageBody: new("x")})), sqsPrefix+"BatchEntryIdsNotDistinct")
		w.refused(errOf(w.send(q, outgoing{Id: new("a.b"), MessageBody: new("x")})), sqsPrefix+"InvalidBatchEntryId")
		w.refused(errOf(w.send(q, half, half)), sqsPrefix+"BatchRequestTooLong")
		w.refused(errOf(w.send(fifo, ordered("x", "g", "1"), body("no group"))), "InvalidParameterValue")
		w.refused(errOf(w.sqs.SendMessage(w.Context(), &sqs.SendMessageInput{QueueUrl: &fifo.URL, MessageBody: new("x")})), "MissingParameter")
		w.equal(q.Len()+fifo.Len(), 0)

		with := func(names ...string) outgoing {
			e := outgoing{MessageBody: new("x"), MessageAttributes: map[string]types.MessageAttributeValue{}}
			for _, name := range names {
				e.MessageAttributes[name] = types.MessageAttributeValue{DataType: new("String"), StringValue: new("v")}
			}
			return e
		}
		out := ok(w.send(q, body("fine"), body(""), body("\x00"), body(strings.Repeat("x", 1025)), ordered("x", "g", "1"),
			with(strings.Split("abcdefghijk", "")...), with("aWs.x"), with("a..b")))
		var codes []string
		for _, failed := range out.Failed {
			codes = append(codes, *failed.Code)
		}
		w.equal(codes, append([]string{"EmptyValue", "InvalidMessageContents"}, slices.Repeat([]string{"InvalidParameterValue"}, 5)...))
		w.equal(Bodies(q.Messages()), []string{"fine"})
	})
}

func TestStandardHandlesAreNotLocks(t *testing.T) {
	inWorld(t, func(w world) {
		q, other := w.sb.CreatePair("q")
		q.Seed(Message{Body: "x"})
		first := w.receive(q, 1, 0)[0]
		time.Sleep(time.Second)
		second := w.receive(q, 60, 0)[0]
		w.equal(second.Attributes["ApproximateReceiveCount"], "2")
		w.refused(w.hide(q, second, 43201), "InvalidParameterValue")
		time.Sleep(time.Second)
		w.refused(w.hide(q, second, 43200), "InvalidParameterValue")
		w.refused(w.delete(other, second), "ReceiptHandleIsInvalid")
		must(w.hide(q, first, 0))
		w.equal(q.InFlight(), 0)

		w.sb.SetConditions(Conditions{IgnoreStaleDeletes: true})
		must(w.delete(q, first))
		w.equal(q.Len(), 1)
		must(w.delete(q, second))
		must(w.delete(q, second))
		w.equal(q.Len(), 0)
		w.refused(w.hide(q, second, 0), "InvalidParameterValue")
	})
}

func TestLongPollWakesForArrivalsAndTimeouts(t *testing.T) {
	inWorld(t, func(w world) {
		q, start := w.sb.CreateQueue("q", QueueOptions{}), time.Now()
		time.AfterFunc(3*time.Second, func() { ok(q.Send(Message{Body: "x"})) })
		w.equal(len(w.receive(q, 5, 20)), 1)
		w.equal(time.Since(start), 3*time.Second)
		w.equal(len(w.receive(q, 60, 20)), 1)
		w.equal(time.Since(start), 8*time.Second)
		w.equal(len(w.receive(q, 5, 20)), 0)
		w.equal(time.Since(start), 28*time.Second)
	})
}

func TestInFlightLimit(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q", QueueOptions{InFlightLimit: 15})
		q.SeedFrom(q, 30)
		w.equal([]int{len(w.receive(q, 60, 0)), len(w.receive(q, 60, 0)), len(w.receive(q, 60, 1))}, []int{10, 5, 0})
		w.refused(errOf(w.sqs.ReceiveMessage(w.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL})), "OverLimit")
	})
}

func TestDeadLetteringAndRetention(t *testing.T) {
	for name, survives := range map[string]bool{"q": false, "q.fifo": true} {
		inWorld(t, func(w world) {
			q, dead := w.sb.CreatePair(name)
			dead.Update(func(o *QueueOptions) { o.Retention = 2 * time.Hour })
			sentAt := time.Now().Add(-time.Hour)
			id := q.Seed(Message{Body: "x", SentAt: sentAt, DeduplicationID: "business-key"})[0]
			q.Consume(func(Message) error { return fmt.Errorf("broken") })
			got := w.receive(dead, 1, 0)
			for len(got) == 0 {
				got = w.receive(dead, 1, 20)
			}
			w.equal(time.Since(sentAt), time.Hour+90*time.Second)
			a := got[0].Attributes
			w.equal([]string{*got[0].MessageId, a["DeadLetterQueueSourceArn"], a["SentTimestamp"], a["ApproximateReceiveCount"]},
				[]string{id, q.ARN, strconv.FormatInt(sentAt.UnixMilli(), 10), "4"})
			w.equal(a["MessageDeduplicationId"] == id, q.fifo)
			time.Sleep(time.Hour)
			w.equal(dead.Len() == 1, survives)
		})
	}
}

func TestFIFOLocksGroups(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q.fifo", QueueOptions{})
		q.SeedN(25, func(i int) Message { return Message{Body: strconv.Itoa(i), Group: "a"} })
		q.Seed(Message{Body: "other", Group: "b"})
		first := w.receive(q, 5, 0)
		w.equal(strings.Join(bodiesOf(first), ""), "0123456789")
		w.equal(bodiesOf(w.receive(q, 600, 0)), []string{"other"})
		w.equal(ok(w.aws.Queue(w.Context(), q.Name)).Visible, 15)
		must(w.delete(q, first[0]))
		w.equal(len(w.receive(q, 5, 0)), 0)

		time.Sleep(5 * time.Second)
		w.refused(w.delete(q, first[1]), "InvalidParameterValue")
		w.equal(strings.Join(bodiesOf(w.receive(q, 5, 0)), ""), "12345678910")
		w.refused(w.delete(q, first[1]), "InvalidParameterValue")
		w.refused(w.hide(q, first[1], 0), "InvalidParameterValue")
	})
}

func TestFIFOSearchesOnlySoDeep(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q.fifo", QueueOptions{})
		q.SeedFrom(q, 20)
		q.Seed(Message{Body: "deep", Group: "b"})
		q.Update(func(o *QueueOptions) { o.InFlightLimit = 20 })
		held := w.receive(q, 60, 0)
		w.equal(len(w.receive(q, 60, 0)), 0)
		must(w.delete(q, held[0]))
		w.equal(bodiesOf(w.receive(q, 60, 0)), []string{"deep"})
	})
}

func TestFIFODeduplicatesForFiveMinutes(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q.fifo", QueueOptions{})
		out := ok(w.send(q, ordered("1", "a", "key"), ordered("2", "b", "key"))).Successful
		w.equal([]*string{out[1].MessageId, out[1].SequenceNumber}, []*string{out[0].MessageId, out[0].SequenceNumber})
		must(w.delete(q, w.receive(q, 5, 0)[0]))
		time.Sleep(dedupeWindow - time.Second)
		ok(w.send(q, ordered("3", "a", "key")))
		time.Sleep(time.Second)
		ok(w.send(q, ordered("4", "a", "key")))
		w.equal(Bodies(q.Arrivals()), []string{"1", "4"})
	})
}

func TestFIFOReplaysAnUntouchedAttempt(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q.fifo", QueueOptions{})
		q.SeedFrom(q, 3)
		in := &sqs.ReceiveMessageInput{QueueUrl: &q.URL, ReceiveRequestAttemptId: new("try")}
		first, again := ok(w.sqs.ReceiveMessage(w.Context(), in)).Messages[0], ok(w.sqs.ReceiveMessage(w.Context(), in)).Messages[0]
		w.equal(again.ReceiptHandle, first.ReceiptHandle)
		must(w.hide(q, first, 9))
		w.refused(errOf(w.sqs.ReceiveMessage(w.Context(), in)), "InvalidParameterValue")
	})
}

func TestQueuesBelongToARegionAndAnAccount(t *testing.T) {
	inWorld(t, func(w world) {
		far := w.sb.CreateQueue("far", QueueOptions{Region: "eu-west-1"})
		theirs := w.sb.CreateQueue("theirs", QueueOptions{Account: "999999999999"})
		for _, q := range []*Queue{far, theirs} {
			w.refused(errOf(w.aws.Queue(w.Context(), q.Name)), errNoQueue.Code)
			w.equal(ok(w.aws.Queue(w.Context(), q.ARN)).URL, q.URL)
			w.equal(ok(w.aws.Queue(w.Context(), q.URL)).ARN, q.ARN)
		}
		w.sb.SetAccount("them", "999999999999")
		w.equal(ok(awsx.New(w.sb.ConfigFor("them")).Queue(w.Context(), "theirs")).ARN, theirs.ARN)
	})
}

func TestListQueuesPagesOnlyWhenAsked(t *testing.T) {
	inWorld(t, func(w world) {
		dead := w.sb.CreateQueue("dead", QueueOptions{})
		for i := range 1004 {
			w.sb.CreateQueue(fmt.Sprint("q", i), QueueOptions{DeadLetter: dead})
		}
		unpaged := ok(w.sqs.ListQueues(w.Context(), &sqs.ListQueuesInput{}))
		w.equal([]any{len(unpaged.QueueUrls), aws.ToString(unpaged.NextToken)}, []any{1000, ""})
		in := &sqs.ListDeadLetterSourceQueuesInput{QueueUrl: &dead.URL, MaxResults: new(int32(1000))}
		in.NextToken = ok(w.sqs.ListDeadLetterSourceQueues(w.Context(), in)).NextToken
		w.equal(len(ok(w.sqs.ListDeadLetterSourceQueues(w.Context(), in)).QueueUrls), 4)
	})
}

func TestRefusedKeyStillCountsReceives(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q", QueueOptions{KeyError: "KMS.DisabledException"})
		q.SeedFrom(q, 1)
		w.refused(errOf(w.send(q, body("x"))), "KMS.DisabledException")
		w.refused(errOf(w.sqs.ReceiveMessage(w.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL})), "KMS.DisabledException")
		w.equal(q.Messages()[0].Receives, 1)
	})
}

func TestFIFOOrderHoldsAmongFailingConsumers(t *testing.T) {
	inWorld(t, func(w world) {
		q, done := w.sb.CreateQueue("q.fifo", QueueOptions{InFlightLimit: 50}), w.sb.CreateQueue("done", QueueOptions{})
		want, got := map[string][]string{}, map[string][]string{}
		q.SeedN(500, func(i int) Message {
			m := Message{Body: strconv.Itoa(i), Group: strconv.Itoa(i * i % 13)}
			want[m.Group] = append(want[m.Group], m.Body)
			return m
		})
		for worker := range 8 {
			q.Consume(func(m Message) error {
				time.Sleep(time.Duration(worker) * time.Second)
				if m.Receives == 1 && strings.HasSuffix(m.Body, "7") {
					return fmt.Errorf("once")
				}
				return errOf(done.Send(Message{Body: m.Body, Group: m.Group}))
			})
		}
		time.Sleep(2 * time.Hour)
		for _, m := range done.Arrivals() {
			got[m.Group] = append(got[m.Group], m.Body)
		}
		w.equal(got, want)
	})
}
