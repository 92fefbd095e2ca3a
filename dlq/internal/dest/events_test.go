package dest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
)

const payload = `{"n": 9007199254745019}`

func busEvent(source string) string {
	return fmt.Sprintf(`{"version":"0","id":"e1","detail-type":"Placed","source":%q,"time":"2026-01-02T03:04:05Z","resources":["r"],"detail":%s}`, source, payload)
}

func failureRecord(function, condition string) sandbox.Message {
	return sandbox.Message{Body: fmt.Sprintf(
		`{"version":"1.0","requestContext":{"requestId":"r1","functionArn":%q,"condition":%q},"requestPayload":%s,"responsePayload":{"errorType":"E"}}`,
		function, condition, payload)}
}

func ruleLetter(rule, target, body string) sandbox.Message {
	return sandbox.Message{Body: body, Attributes: sandbox.Text("RULE_ARN", rule, "TARGET_ARN", target, "ERROR_CODE", "NO_PERMISSIONS", "ERROR_MESSAGE", "no")}
}

var lambdaLetter = sandbox.Message{Body: payload, Attributes: attributes{
	"RequestID":    {DataType: "String", StringValue: "r1"},
	"ErrorCode":    {DataType: "Number", StringValue: "200"},
	"ErrorMessage": {DataType: "String", StringValue: "boom"},
}}

func TestRedriveToFunction(t *testing.T) {
	inWorld(t, "from its dead-letter queue", func(t *testing.T, w *world) {
		w.CreateFunction("bystander", sandbox.FunctionOptions{})
		f := w.CreateFunction("resize", sandbox.FunctionOptions{DeadLetterARN: w.dead.ARN})
		_, receipt := w.try(w.router(dest.Options{}), lambdaLetter)
		if got := only(t, f.Invocations()); got.Async || string(got.Payload) != payload || receipt.Err != nil || receipt.NewID != got.RequestID {
			t.Errorf("got %+v and %+v", got, receipt)
		}
		w.CreateFunction("crop", sandbox.FunctionOptions{DeadLetterARN: w.dead.ARN})
		w.wantLeft(w.router(dest.Options{}), lambdaLetter, "crop, resize")
		w.Deny("lambda:ListFunctions", "lambda:GetFunctionConfiguration")
		w.wantLeft(w.router(dest.Options{}), lambdaLetter, "denied: lambda:ListFunctions")
		w.send(w.router(dest.Options{To: f.ARN}), lambdaLetter)
		w.wantWarnings("the function resize not checked")
	})
	inWorld(t, "Lambda's attribute names on a queue's dead letter", func(t *testing.T, w *world) {
		orders := w.source("orders")
		m := sandbox.Message{Body: payload, Attributes: sandbox.Text("RequestID", "r1", "ErrorCode", "503")}
		w.wantLeft(w.router(dest.Options{}), lambdaLetter, "no function's latest version uses dead")
		w.send(w.router(dest.Options{}), m)
		allow := w.Deny("lambda:ListFunctions")
		w.send(w.router(dest.Options{}), m)
		if got := orders.Arrivals(); len(got) != 2 || len(got[0].Attributes) != 2 {
			t.Errorf("got %+v", got)
		}
		w.wantWarnings("denied: lambda:ListFunctions")
		allow()
		w.CreateFunction("resize", sandbox.FunctionOptions{DeadLetterARN: w.dead.ARN})
		w.wantLeft(w.router(dest.Options{}), m, "resize, orders")
	})
	inWorld(t, "from its on-failure destination", func(t *testing.T, w *world) {
		f := w.CreateFunction("resize", sandbox.FunctionOptions{OnFailureARN: w.dead.ARN})
		r := w.router(dest.Options{})
		if sent := w.send(r, failureRecord(f.ARN+":$LATEST", "RetriesExhausted")); sent.To.Name != f.ARN || string(only(t, f.Invocations()).Payload) != payload {
			t.Errorf("got %+v", sent)
		}
		if sent := w.send(r, failureRecord(f.ARN+":live", "RetriesExhausted")); sent.To.Name != f.ARN+":live" {
			t.Errorf("the alias was lost: %s", sent.To.Name)
		}
		w.wantLeft(r, failureRecord(f.ARN, "Success"), "succeeded")
		w.wantLeft(r, failureRecord(w.CreateFunction("payroll", sandbox.FunctionOptions{}).ARN, "RetriesExhausted"), "does not link")
		w.wantLeft(r, failureRecord(f.ARN+"-gone", "RetriesExhausted"), "no longer exists")
	})
	inWorld(t, "a stream pointer", func(t *testing.T, w *world) {
		w.source("orders")
		w.wantLeft(w.router(dest.Options{}), sandbox.Message{Body: `{"requestContext":{"requestId":"r","functionArn":"arn:aws:lambda:us-east-1:123456789012:function:f",` +
			`"condition":"RetryAttemptsExhausted"},"KinesisBatchInfo":{"shardId":"s","streamArn":"arn:aws:kinesis:us-east-1:123456789012:stream/s","batchSize":1}}`}, "points into a stream")
	})
	inWorld(t, "failures", func(t *testing.T, w *world) {
		f := w.CreateFunction("resize", sandbox.FunctionOptions{Handler: func(sandbox.Invocation) ([]byte, error) { return nil, errors.New("still broken") }})
		r := w.router(dest.Options{To: f.ARN})
		if _, got := w.try(r, lambdaLetter); !got.Handled || got.Fate != awsx.Rejected || !strings.Contains(got.Err.Error(), "still broken") {
			t.Errorf("FunctionError: %+v", got)
		}
		w.FailNext("lambda:InvokeFunction", 1, sandbox.Fault{LoseReply: true})
		if _, got := w.try(r, lambdaLetter); got.Err == nil || got.Handled || got.Fate != awsx.Unknown || len(f.Invocations()) != 2 {
			t.Errorf("lost reply: %+v after %d invocations", got, len(f.Invocations()))
		}
		f.Update(func(o *sandbox.FunctionOptions) { o.ReservedConcurrency = new(0) })
		if _, got := w.try(r, lambdaLetter); got.Fate != awsx.Busy {
			t.Errorf("throttled: %+v", got)
		}
		w.wantFailed(r, sandbox.Message{Body: "text"}, "not JSON")
	})
	inWorld(t, "a queue's consumer gets an SQS event", func(t *testing.T, w *world) {
		f := w.CreateFunction("consume", sandbox.FunctionOptions{Handler: func(sandbox.Invocation) ([]byte, error) {
			return []byte(`{"batchItemFailures":[{"itemIdentifier":"dead-1"}]}`), nil
		}})
		orders, refunds := w.source("orders"), w.source("refunds")
		f.Map(orders.ARN, sandbox.MappingOptions{})
		r := w.router(dest.Options{To: f.ARN})
		sent, receipt := w.try(r, sandbox.Message{Body: "text", SourceARN: orders.ARN, Attributes: sandbox.Text("k", "v")})
		record := gjson.Get(sent.Body, "Records.0")
		if record.Get("body").Str != "text" || record.Get("eventSourceARN").Str != orders.ARN || record.Get("messageAttributes.k.stringValue").Str != "v" || !receipt.Handled {
			t.Errorf("sent %s, got %+v", sent.Body, receipt)
		}
		if sent := w.send(r, sandbox.Message{Body: payload, SourceARN: refunds.ARN}); sent.Body != payload {
			t.Errorf("another queue's message went as %s", sent.Body)
		}
	})
}

func TestRedriveToTarget(t *testing.T) {
	event := busEvent("shop")
	inWorld(t, "each kind", func(t *testing.T, w *world) {
		queue, topic, bus := w.plain("pay.fifo"), w.topic("events"), w.Bus("audit")
		f := w.CreateFunction("notify", sandbox.FunctionOptions{})
		topic.Subscribe(subscribe{Queue: w.plain("billing")})
		const stream = "arn:aws:kinesis:us-east-1:123456789012:stream/s"
		var targets []sandbox.Target
		for _, arn := range []string{queue.ARN, topic.ARN, f.ARN, bus.ARN, stream} {
			targets = append(targets, sandbox.Target{ARN: arn, DeadLetterARN: w.dead.ARN})
		}
		targets[0].Group = "g"
		rule := w.Bus("shop").PutRule("placed", append(targets, sandbox.Target{ARN: w.plain("payroll").ARN})...)
		r := w.router(dest.Options{})
		for _, target := range targets[:4] {
			w.send(r, ruleLetter(rule, target.ARN, event))
		}
		if got := only(t, queue.Arrivals()); got.Body != event || len(got.Attributes) != 0 || got.Group != "g" {
			t.Errorf("queue: %+v", got)
		}
		if got := only(t, topic.Published()); got.Body != event || len(got.Attributes) != 0 {
			t.Errorf("topic: %+v", got)
		}
		if got := only(t, f.Invocations()); string(got.Payload) != event {
			t.Errorf("function: %s", got.Payload)
		}
		got := only(t, bus.Events())
		if got.Detail != payload || got.Source != "shop" || got.DetailType != "Placed" || only(t, got.Resources) != "r" || !got.Time.Equal(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)) {
			t.Errorf("bus: %+v", got)
		}
		w.wantLeft(r, ruleLetter(rule, stream, event), "not a queue, topic, function or event bus")
		w.wantLeft(r, ruleLetter(rule, w.Queue("payroll").ARN, event), "does not link")
		w.wantLeft(r, ruleLetter(rule+"-gone", queue.ARN, event), "no longer exists")
		w.wantFailed(r, ruleLetter(rule, bus.ARN, busEvent("aws.s3")), "only AWS may")
	})
	inWorld(t, "the source is never a destination", func(t *testing.T, w *world) {
		rule := w.Bus("default").PutRule("loop", sandbox.Target{ARN: w.dead.ARN, DeadLetterARN: w.dead.ARN})
		w.wantLeft(w.router(dest.Options{}), ruleLetter(rule, w.dead.ARN, event), "the queue being read")
	})
	inWorld(t, "a rule that transforms", func(t *testing.T, w *world) {
		queue := w.plain("orders")
		rule := w.Bus("default").PutRule("placed", sandbox.Target{ARN: queue.ARN, DeadLetterARN: w.dead.ARN, InputPath: "$.detail"})
		r := w.router(dest.Options{})
		w.wantLeft(r, ruleLetter(rule, queue.ARN, event), "transforms events")
		w.send(r, ruleLetter(rule, queue.ARN, payload))
		broken := ruleLetter(rule, queue.ARN, `{"a":`)
		broken.Attributes["ERROR_CODE"] = sandbox.Text("k", "INVALID_JSON")["k"]
		w.wantLeft(r, broken, "invalid JSON")
		if sent := w.send(w.router(dest.Options{To: "orders"}), ruleLetter(rule, queue.ARN, event)); len(sent.Attributes) != 0 {
			t.Errorf("its own target got %v", sent.Attributes)
		}
		if sent := w.send(w.router(dest.Options{To: w.plain("parked").ARN}), ruleLetter(rule, queue.ARN, event)); len(sent.Attributes) != 4 {
			t.Errorf("another queue got %v", sent.Attributes)
		}
	})
	inWorld(t, "a schedule", func(t *testing.T, w *world) {
		queue, payroll := w.plain("reminders"), w.plain("payroll")
		schedule := w.PutSchedule("nightly", "remind", sandbox.Target{ARN: queue.ARN, DeadLetterARN: w.dead.ARN})
		letter := func(target, truncated string) sandbox.Message {
			return sandbox.Message{
				Body:       fmt.Sprintf(`{"MessageBody":%q,"QueueUrl":%q}`, payload, payroll.URL),
				Attributes: sandbox.Text("SCHEDULE_ARN", schedule, "TARGET_ARN", target, "ERROR_CODE", "AccessDenied", "IS_PAYLOAD_TRUNCATED", truncated),
			}
		}
		r := w.router(dest.Options{})
		w.send(r, letter(queue.ARN, "false"))
		if got := only(t, queue.Arrivals()); got.Body != payload || len(got.Attributes) != 0 || payroll.Len() != 0 {
			t.Errorf("got %+v", got)
		}
		w.wantLeft(r, letter(queue.ARN, "true"), "truncated the request")
		w.wantLeft(r, letter(payroll.ARN, "false"), "does not link")
	})
	inWorld(t, "a named bus", func(t *testing.T, w *world) {
		bus := w.Bus("shop")
		bus.PutRule("placed", sandbox.Target{ARN: w.source("orders").ARN})
		r := w.router(dest.Options{To: bus.ARN})
		w.wantFailed(r, sandbox.Message{Body: payload}, "not an EventBridge event")
		sent := w.send(r, w.topic("events").Subscribe(subscribe{Queue: w.Queue("orders")}).Queued(sandbox.Notification{Body: event}, time.Now()))
		if only(t, bus.Events()).Detail != payload || only(t, sent.To.Returns(t.Context())).DeadLetterARN != w.dead.ARN {
			t.Errorf("got %+v", bus.Events())
		}
		w.wantWarnings("every rule on the bus shop")
	})
}
