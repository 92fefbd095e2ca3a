package sandbox

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/undlq/undlq/internal/awsx"
)

func TestFaultsStrikeBeforeOrAfterTheEffect(t *testing.T) {
	for name, test := range map[string]struct {
		fault   Fault
		arrives int
		fate    awsx.Fate
	}{
		"throttled":    {Fault{Err: ErrThrottled}, 0, awsx.Busy},
		"denied":       {Fault{Err: ErrDenied}, 0, awsx.Barred},
		"logged out":   {Fault{Err: ErrExpiredToken}, 0, awsx.Barred},
		"unreachable":  {Fault{Unreachable: true}, 0, awsx.Busy},
		"lost request": {Fault{LoseRequest: true}, 0, awsx.Unknown},
		"lost reply":   {Fault{LoseReply: true}, 1, awsx.Unknown},
		"late 500":     {Fault{ErrAfter: ErrInternal}, 1, awsx.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w world) {
				q := w.sb.CreateQueue("q", QueueOptions{})
				w.sb.FailNext("sqs:SendMessage", 1, test.fault)
				_, err := w.send(q, body("x"))
				w.equal([]any{err != nil, awsx.FateOf(err), q.Len()}, []any{true, test.fate, test.arrives})
				ok(w.send(q, body("x")))
				w.equal(w.sb.CallCounts(), map[string]int{"sqs:SendMessage": 2})
			})
		})
	}
}

func TestHooksSeeCallersAndFailEntries(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q", QueueOptions{})
		var last Call
		w.sb.Hook(func(c Call) *Fault { last = c; return nil })
		remove := w.sb.Fail("sqs:SendMessage", Fault{FailEntries: map[int]*Error{1: ErrInternal}, OmitEntries: []int{2}})
		out := ok(w.send(q, body("a"), body("b"), body("c")))
		remove()
		w.equal([]any{len(out.Successful), *out.Failed[0].Id, out.Failed[0].SenderFault, Bodies(q.Arrivals())}, []any{1, "1", false, []string{"a", "c"}})

		m := w.receive(q, 9, 0)[0]
		must(errOf(awsx.New(w.sb.ConfigFor("second")).SQS("").DeleteMessage(w.Context(), &sqs.DeleteMessageInput{QueueUrl: &q.URL, ReceiptHandle: m.ReceiptHandle})))
		w.equal(last, Call{
			Caller: "second", Account: Account, Region: Region, Action: "sqs:DeleteMessage", Operation: "DeleteMessage", Resource: q.ARN, N: 1,
			Entries: []Entry{{MessageID: *m.MessageId, Body: "a"}},
		})
	})
}

func TestLatencyAndCancellation(t *testing.T) {
	inWorld(t, func(w world) {
		q, start := w.sb.CreateQueue("q", QueueOptions{}), time.Now()
		w.sb.SetConditions(Conditions{Latency: 20 * time.Millisecond, ClockSkew: time.Minute})
		w.equal(ok(w.aws.Refresh(w.Context(), &awsx.Queue{URL: q.URL})).At.Sub(start), time.Minute)
		w.equal(time.Since(start), 20*time.Millisecond)
		for arrived, waitTime := range []time.Duration{5 * time.Millisecond, 15 * time.Millisecond} {
			ctx, cancel := context.WithTimeout(w.Context(), waitTime)
			_, err := w.sqs.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &q.URL, MessageBody: new("x")})
			cancel()
			w.equal([]any{errors.Is(err, context.DeadlineExceeded), q.Len()}, []any{true, arrived})
		}
	})
}

func TestInexactReceivesAndCounts(t *testing.T) {
	inWorld(t, func(w world) {
		q := w.sb.CreateQueue("q", QueueOptions{})
		q.Seed(Message{Body: "x"})
		w.sb.SetConditions(Conditions{FalseEmpties: 1})
		w.equal(len(w.receive(q, 9, 1)), 0)

		w.sb.SetConditions(Conditions{Duplicates: 1, CountLag: time.Minute})
		twice := w.receive(q, 9, 0)
		w.equal(bodiesOf(twice), []string{"x", "x"})
		must(w.delete(q, twice[1]))
		w.equal([]any{bodiesOf(w.receive(q, 9, 0)), q.Len()}, []any{[]string{"x"}, 0})

		time.Sleep(59 * time.Second)
		w.equal(ok(w.aws.Queue(w.Context(), "q")).Visible, 1)
		time.Sleep(time.Second)
		w.equal(ok(w.aws.Queue(w.Context(), "q")).Visible, 0)
	})
}

func TestListensOnLoopback(t *testing.T) {
	sb := New()
	defer sb.Close()
	config := sb.Config()
	config.HTTPClient, config.BaseEndpoint, config.RetryMaxAttempts = nil, new(ok(sb.Listen())), 1
	clients := awsx.New(config)
	w := world{t, sb, clients, clients.SQS("")}
	w.equal(sb.Env()[0], "AWS_ENDPOINT_URL="+*config.BaseEndpoint)
	w.equal(*ok(clients.STS("").GetCallerIdentity(t.Context(), &sts.GetCallerIdentityInput{})).Account, Account)

	q := sb.CreateQueue("q", QueueOptions{})
	sb.FailNext("sqs:SendMessage", 1, Fault{LoseReply: true})
	_, err := w.send(q, body("x"))
	w.equal([]any{err != nil, awsx.FateOf(err), bodiesOf(w.receive(q, 9, 0))}, []any{true, awsx.Unknown, []string{"x"}})
}
