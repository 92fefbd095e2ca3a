package sandbox

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/undlq/undlq/internal/awsx"
)

func TestDeadLettersKeepArrivingWithOldTimestampsAndLateCounts(t *testing.T) {
	inWorld(t, func(w world) {
		source, dead := w.sb.CreatePair("orders")
		w.sb.SetConditions(Conditions{CountLag: time.Minute})
		start := time.Now()
		stop := dead.FillFrom(source, 50)
		time.Sleep(2*time.Second + time.Millisecond)
		w.equal([]int{stop(), dead.Len(), ok(w.aws.Queue(w.Context(), dead.Name)).Visible}, []int{100, 100, 0})
		last := dead.Arrivals()[99]
		w.equal([]any{last.Body, last.SourceARN, last.SentAt.Sub(start), last.ArrivedAt.Sub(start)},
			[]any{`{"late":99}`, source.ARN, -time.Minute, 2 * time.Second})
		time.Sleep(time.Minute)
		w.equal(ok(w.aws.Queue(w.Context(), dead.Name)).Visible, 100)
	})
}

func TestLiveTrafficIsSentNow(t *testing.T) {
	inWorld(t, func(w world) {
		q, start := w.sb.CreateQueue("q", QueueOptions{}), time.Now()
		stop := q.Produce(10, func(int) Message { return Message{Body: "x"} })
		time.Sleep(time.Second + time.Millisecond)
		w.equal([]any{stop(), q.Messages()[9].SentAt.Sub(start)}, []any{10, time.Second})
	})
}

func TestFIFOQuotaIsPerActionAndSparesOtherQueues(t *testing.T) {
	inWorld(t, func(w world) {
		w.sb.SetConditions(Conditions{FIFOCallsPerSecond: 3})
		throttled := func(q *Queue) (n int) {
			for range 5 {
				if _, err := w.sqs.ReceiveMessage(w.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL}); err != nil {
					w.refused(err, "RequestThrottled")
					n++
				}
			}
			return n
		}
		fifo := w.sb.CreateQueue("q.fifo", QueueOptions{})
		fast, standard := w.sb.CreateQueue("fast.fifo", QueueOptions{HighThroughput: true}), w.sb.CreateQueue("q", QueueOptions{})
		w.equal([]int{throttled(fifo), throttled(fifo), throttled(fast), throttled(standard)}, []int{2, 5, 0, 0})
		ok(w.send(fifo, ordered("x", "g", "1")))
		time.Sleep(time.Second)
		w.equal(throttled(fifo), 2)
	})
}

func TestLambdaControlPlaneSharesOneQuota(t *testing.T) {
	inWorld(t, func(w world) {
		w.sb.SetConditions(Conditions{LambdaCallsPerSecond: LambdaQuota})
		client := w.aws.Lambda("")
		for range LambdaQuota {
			ok(client.ListFunctions(w.Context(), &lambda.ListFunctionsInput{}))
		}
		w.refused(errOf(client.ListEventSourceMappings(w.Context(), &lambda.ListEventSourceMappingsInput{})), "TooManyRequestsException")
		w.refused(errOf(client.Invoke(w.Context(), &lambda.InvokeInput{FunctionName: new("none")})), "ResourceNotFoundException")
	})
}

func TestCallsHangUntilTheCallerGivesUp(t *testing.T) {
	for _, socket := range []bool{false, true} {
		sb := New()
		defer sb.Close()
		config := sb.Config()
		if config.RetryMaxAttempts = 1; socket {
			config.HTTPClient, config.BaseEndpoint = nil, new(ok(sb.Listen()))
		}
		clients := awsx.New(config)
		w, q := world{t, sb, clients, clients.SQS("")}, sb.CreateQueue("q", QueueOptions{})
		for arrived, fault := range []Fault{{Hang: true}, {HangReply: true}, {HangBody: true}} {
			ctx, cancel := context.WithCancel(t.Context())
			giveUp := func() { time.AfterFunc(20*time.Millisecond, cancel) }
			if fault.Then = giveUp; fault.Hang {
				giveUp()
			}
			remove := sb.Fail("sqs:SendMessage", fault)
			_, err := w.sqs.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &q.URL, MessageBody: new("x")})
			remove()
			w.equal([]any{errors.Is(err, context.Canceled), q.Len()}, []any{true, arrived})
			cancel()
		}
	}
}
