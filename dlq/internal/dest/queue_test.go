package dest_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestRedriveToQueue(t *testing.T) {
	inWorld(t, "bytes are kept", func(t *testing.T, w *world) {
		orders, _ := w.source("orders"), w.source("refunds")
		m := sandbox.Message{
			Body: " {\"é\": 10.10}\r\n", SourceARN: orders.ARN, Group: "tenant-1", TraceHeader: "Root=1-5759e988-bd862e3fe1be46a994272793",
			Attributes: attributes{
				"n": {DataType: "Number.int", StringValue: "7"}, "b": {DataType: "Binary", BinaryValue: []byte{0, 0xff}},
				// The system attribute outranks these.
				"RULE_ARN": {DataType: "String", StringValue: "arn:aws:events:us-east-1:123456789012:rule/r"},
			},
		}
		_, receipt := w.try(w.router(dest.Options{}), m)
		got := only(t, orders.Arrivals())
		if got.Body != m.Body || !reflect.DeepEqual(got.Attributes, m.Attributes) || got.Group != m.Group || got.TraceHeader != m.TraceHeader || got.ID != receipt.NewID {
			t.Errorf("got %+v with %+v, want %+v", got, receipt, m)
		}
		w.wantWarnings()
	})
	inWorld(t, "an unmarked message needs an only source", func(t *testing.T, w *world) {
		m := sandbox.Message{Body: "a"}
		w.wantLeft(w.router(dest.Options{}), m, "nothing was found that feeds dead")
		orders := w.source("orders")
		w.send(w.router(dest.Options{}), m)
		only(t, orders.Arrivals())
		w.source("refunds")
		w.wantLeft(w.router(dest.Options{}), m, "orders, refunds")
	})
	inWorld(t, "a source that AWS does not link is not followed", func(t *testing.T, w *world) {
		w.source("orders")
		stored := must(w.storedRouter(dest.Options{}))
		w.wantLeft(stored, sandbox.Message{Body: "a", SourceARN: w.dead.ARN}, "does not link")
		w.wantLeft(w.router(dest.Options{}), sandbox.Message{Body: "a", SourceARN: w.dead.ARN}, "the queue being read")
		for _, r := range []*dest.Router{stored, w.router(dest.Options{})} {
			w.wantLeft(r, sandbox.Message{Body: "a", SourceARN: "arn:aws:sqs:eu-west-1:123456789012:orders"}, "does not link")
		}
		w.wantLeft(stored, sandbox.Message{Body: "a", SourceARN: w.plain("payroll").ARN}, "does not link")
		nameless := w.letter(sandbox.Message{Body: "a", SourceARN: w.Queue("orders").ARN})
		nameless.Message.Meta.Queue = ""
		if _, err := stored.Route(t.Context(), dest.Request{Letter: nameless}); err == nil || !strings.Contains(err.Error(), "does not say which queue") {
			t.Errorf("a file that names no queue: %v", err)
		}
	})
	inWorld(t, "the right to send is enough on a live queue", func(t *testing.T, w *world) {
		orders := w.source("orders")
		live, stored := w.router(dest.Options{}), must(w.storedRouter(dest.Options{}))
		w.Deny("sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:ListDeadLetterSourceQueues")
		m := sandbox.Message{Body: "a", SourceARN: orders.ARN}
		w.send(live, m)
		only(t, orders.Arrivals())
		w.wantWarnings("settings of orders not checked")
		w.wantLeft(stored, m, "could not be checked (denied: ")
	})
	inWorld(t, "SQS's word outlasts the redrive policy, and the ledger's does not", func(t *testing.T, w *world) {
		orders, r := w.plain("orders"), w.router(dest.Options{})
		m := sandbox.Message{Body: "a", SourceARN: orders.ARN}
		w.send(r, m)
		only(t, orders.Arrivals())
		if _, err := r.Route(t.Context(), dest.Request{Letter: w.letter(m), Recalled: true}); err == nil || !strings.Contains(err.Error(), "does not link") {
			t.Errorf("a restored message: %v", err)
		}
	})
	inWorld(t, "a role without GetQueueUrl", func(t *testing.T, w *world) {
		orders := w.source("orders")
		w.Fail("sqs:GetQueueUrl", sandbox.Fault{Err: &sandbox.Error{
			Code: "AWS.SimpleQueueService.NonExistentQueue", Type: "QueueDoesNotExist", Message: "The specified queue does not exist or you do not have access to it.",
		}})
		for _, to := range []string{"", "orders", orders.ARN, orders.URL} {
			sent := w.send(w.router(dest.Options{To: to}), sandbox.Message{Body: "a", SourceARN: orders.ARN})
			if sent.To.Name != orders.ARN || only(t, sent.To.Returns(t.Context())).DeadLetterARN != w.dead.ARN {
				t.Errorf("--to %q: %+v", to, sent.To)
			}
		}
		w.wantWarnings()
		if _, err := w.tryRouter(dest.Options{To: "missing"}); !awsx.IsNotFound(err) {
			t.Errorf("a missing queue: %v", err)
		}
		if _, err := w.clients.Queue(t.Context(), "dead"); err == nil || !strings.Contains(err.Error(), "give the queue's URL or ARN") {
			t.Errorf("a name alone: %v", err)
		}
	})
	inWorld(t, "a namesake in the configured region is not the destination", func(t *testing.T, w *world) {
		home, abroad := w.plain("orders"), w.CreateQueue("orders", sandbox.QueueOptions{Region: "eu-west-1"})
		w.dead = w.CreateQueue("dead", sandbox.QueueOptions{Region: "eu-west-1"})
		w.send(w.router(dest.Options{To: "orders"}), sandbox.Message{Body: "a"})
		only(t, abroad.Arrivals())
		config := w.Config()
		config.Region = "eu-west-1"
		w.clients = awsx.New(config)
		w.send(w.router(dest.Options{To: "https://queue.amazonaws.com/" + sandbox.Account + "/orders"}), sandbox.Message{Body: "a"})
		only(t, home.Arrivals())
	})
	inWorld(t, "a missing source fails", func(t *testing.T, w *world) {
		orders := w.source("orders")
		orders.Delete()
		w.wantFailed(w.router(dest.Options{}), sandbox.Message{Body: "a", SourceARN: orders.ARN}, "orders in us-east-1")
	})
	inWorld(t, "a failure that passes is not remembered", func(t *testing.T, w *world) {
		r, m := w.router(dest.Options{}), sandbox.Message{Body: "a", SourceARN: w.source("orders").ARN}
		mend := w.Fail("sqs:GetQueueUrl", sandbox.Fault{Err: sandbox.ErrExpiredToken})
		w.wantFailed(r, m, "log in again")
		mend()
		time.Sleep(10 * time.Second)
		w.send(r, m)
	})
	inWorld(t, "one destination, asked about once", func(t *testing.T, w *world) {
		r, m := w.router(dest.Options{}), sandbox.Message{Body: "a", SourceARN: w.source("orders").ARN}
		w.ResetCalls()
		found := make([]*dest.Destination, 50)
		var all sync.WaitGroup
		for i := range found {
			all.Go(func() { found[i] = must(w.route(r, m)).To })
		}
		all.Wait()
		time.Sleep(time.Hour)
		unchanged := must(w.route(r, m)).To
		for _, to := range found {
			if to != unchanged {
				t.Fatal("two pointers for one queue")
			}
		}
		if calls := w.Calls(); calls > 4 {
			t.Errorf("%d calls for one route", calls)
		}
	})
	inWorld(t, "another account and region", func(t *testing.T, w *world) {
		far := w.CreateQueue("dead", sandbox.QueueOptions{Account: "210987654321", Region: "eu-west-1"})
		w.SetAccount("other", "210987654321")
		config := w.ConfigFor("other")
		config.Region = "eu-west-1"
		w.Hook(func(c sandbox.Call) *sandbox.Fault {
			if c.Resource == far.ARN && c.Caller != "other" {
				t.Errorf("%s was called with the reading profile", c.Action)
			}
			return nil
		})
		w.send(w.router(dest.Options{To: "dead", Target: awsx.New(config)}), sandbox.Message{Body: "a"})
		only(t, far.Arrivals())
	})
	inWorld(t, "what a queue would refuse", func(t *testing.T, w *world) {
		w.CreateQueue("small", sandbox.QueueOptions{MaxMessageBytes: 1024})
		r := w.router(dest.Options{To: "small"})
		w.send(r, sandbox.Message{Body: strings.Repeat("x", 1024)})
		w.wantFailed(r, sandbox.Message{Body: strings.Repeat("x", 1020), Attributes: manyAttributes(1)}, "1028 bytes, and the queue small takes 1024")
		w.wantFailed(r, sandbox.Message{}, "empty")
		for _, body := range []string{"a\x00", "a\xff", "a\uFFFF"} {
			w.wantFailed(r, sandbox.Message{Body: body}, "characters")
		}
		w.wantFailed(r, sandbox.Message{Body: "a", Attributes: manyAttributes(11)}, "11 attributes")
		w.wantFailed(r, sandbox.Message{Body: "a", Attributes: attributes{"k": {DataType: "String"}}}, `"k" is empty`)
	})
	inWorld(t, "the dedupe attribute", func(t *testing.T, w *world) {
		w.plain("orders")
		m := sandbox.Message{Body: "a", Attributes: manyAttributes(1)}
		plain := w.send(w.router(dest.Options{To: "orders"}), m)
		r := w.router(dest.Options{To: "orders", DedupeAttribute: "key"})
		marked := w.send(r, m)
		if plain.Mark != "" || len(m.Attributes) != 1 || marked.Mark != "key-1" || marked.Attributes["key"].StringValue != "key-1" || marked.Digest != plain.Digest {
			t.Errorf("plain %+v, marked %+v", plain, marked)
		}
		if own := w.send(r, sandbox.Message{Body: "a", Attributes: sandbox.Text("key", "mine")}); own.Mark != "mine" || own.Digest == plain.Digest {
			t.Errorf("a message's own key: %+v", own)
		}
		w.wantLeft(r, sandbox.Message{Body: "a", Attributes: manyAttributes(10)}, "more than 10 attributes")
	})
	inWorld(t, "where failures land", func(t *testing.T, w *world) {
		w.CreateQueue("orders", sandbox.QueueOptions{DeadLetter: w.dead, MaxReceives: 4, Visibility: 10 * time.Second, Delay: 5 * time.Second})
		back := only(t, must(w.route(w.router(dest.Options{}), sandbox.Message{Body: "a"})).To.Returns(t.Context()))
		if back.DeadLetterARN != w.dead.ARN || back.After != 45*time.Second || back.Via.Name != "orders" {
			t.Errorf("got %+v", back)
		}
	})
}

func TestOptions(t *testing.T) {
	inWorld(t, "refused", func(t *testing.T, w *world) {
		const prefix = ":us-east-1:123456789012:"
		topic := w.topic("events").ARN
		for _, c := range []struct {
			options dest.Options
			usage   bool
			want    string
		}{
			{dest.Options{To: "dead"}, true, "queue being read"},
			{dest.Options{To: w.dead.URL}, true, "queue being read"},
			{dest.Options{To: topic}, true, "use republish"},
			{dest.Options{To: "s3://bucket"}, true, "use archive"},
			{dest.Options{To: "https://example.com/hook?token=secret"}, true, "token=**** is not a queue's URL"},
			{dest.Options{To: "arn:aws:kinesis" + prefix + "stream/s"}, true, "not the ARN of"},
			{dest.Options{Action: dest.Restore, To: "arn:aws:lambda" + prefix + "function:f"}, true, "takes a queue"},
			{dest.Options{Action: dest.Republish, To: w.dead.ARN}, true, "takes a topic"},
			{dest.Options{PostTo: "example.com/hook"}, true, "http://"},
			{dest.Options{DedupeAttribute: "AWS.key"}, true, "not an attribute name"},
			{dest.Options{To: "missing"}, false, "Check the name"},
			{dest.Options{Action: dest.Republish, To: "missing"}, false, "Check the name"},
			{dest.Options{To: "arn:aws:lambda" + prefix + "function:missing"}, false, "Check the name"},
			{dest.Options{To: "arn:aws:events" + prefix + "event-bus/missing"}, false, "Check the name"},
		} {
			_, err := w.tryRouter(c.options)
			if _, usage := errors.AsType[*dest.BadOption](err); err == nil || usage != c.usage || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: got %v, want %q", c.options, err, c.want)
			}
		}
	})
	inWorld(t, "a stored source may go to its own queue", func(t *testing.T, w *world) {
		m := sandbox.Message{Body: "a", SourceARN: w.source("orders").ARN, Attributes: sandbox.Text("RequestID", "r", "ErrorCode", "200")}
		w.send(must(w.storedRouter(dest.Options{Action: dest.Restore})), m)
		w.send(must(w.storedRouter(dest.Options{To: "dead"})), m)
		got := w.dead.Arrivals()
		if len(got) != 2 || got[0].Body != "a" || !reflect.DeepEqual(got[0].Attributes, m.Attributes) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestFIFO(t *testing.T) {
	inWorld(t, "each lap arrives, and a repeat of one does not", func(t *testing.T, w *world) {
		w.dead = w.plain("dead.fifo")
		pay := w.CreateQueue("pay.fifo", sandbox.QueueOptions{DeadLetter: w.dead, ContentDeduplication: true})
		m := sandbox.Message{ID: must(pay.Send(sandbox.Message{Body: "a", Group: "g"})), Body: "a", Group: "g", SourceARN: pay.ARN}
		time.Sleep(time.Minute)
		r := w.router(dest.Options{})
		first, bounce, fixed := m, m, m
		bounce.ID, fixed.Body = "second-lap", "b"
		for i, step := range []struct {
			m    sandbox.Message
			want int
		}{{first, 2}, {first, 2}, {bounce, 3}, {fixed, 4}} {
			w.send(r, step.m)
			if got := pay.Arrivals(); len(got) != step.want || got[len(got)-1].Group != "g" {
				t.Errorf("step %d: %+v", i, got)
			}
		}
		salted := must(r.Route(t.Context(), dest.Request{Letter: w.letter(m), Salt: "again"}))
		if salted.DeduplicationID == must(w.route(r, m)).DeduplicationID {
			t.Error("the salt changed nothing")
		}
	})
	inWorld(t, "order is given up only on request", func(t *testing.T, w *world) {
		w.dead = w.plain("dead.fifo")
		w.plain("standard")
		if _, err := w.tryRouter(dest.Options{To: "standard"}); err == nil || !strings.Contains(err.Error(), "--allow-reorder") {
			t.Errorf("got %v", err)
		}
		m := sandbox.Message{Body: "a", Group: "g"}
		w.wantLeft(must(w.storedRouter(dest.Options{To: "standard"})), m, "--allow-reorder")
		if sent := w.send(w.router(dest.Options{To: "standard", AllowReorder: true}), m); sent.DeduplicationID != "" {
			t.Errorf("a standard queue was given %+v", sent)
		}
	})
	inWorld(t, "a message without a group gets its own", func(t *testing.T, w *world) {
		w.plain("pay.fifo")
		r := w.router(dest.Options{To: "pay.fifo"})
		a, b := w.send(r, sandbox.Message{ID: "a", Body: "x"}), w.send(r, sandbox.Message{ID: "b", Body: "x"})
		if a.GroupID == b.GroupID || len(w.Queue("pay.fifo").Arrivals()) != 2 {
			t.Errorf("%+v and %+v", a, b)
		}
		w.wantWarnings("group of its own")
		// The ledger and SQS both remember these from one release to the next.
		if a.DeduplicationID != "70704b76a2a8c573dbc913497f43d03c" || a.Digest != "2120b272ca54ea48497af00e36e9c21f" {
			t.Errorf("the hashes changed: %s, %s", a.DeduplicationID, a.Digest)
		}
	})
}

func TestSendFates(t *testing.T) {
	const ok = awsx.Fate(-1)
	all := func(fate awsx.Fate) [3]awsx.Fate { return [3]awsx.Fate{fate, fate, fate} }
	entry := func(err *sandbox.Error) sandbox.Fault {
		return sandbox.Fault{FailEntries: map[int]*sandbox.Error{1: err}}
	}
	cases := map[string]struct {
		fault sandbox.Fault
		want  [3]awsx.Fate
	}{
		"accepted":        {sandbox.Fault{}, all(ok)},
		"bad entry":       {entry(&sandbox.Error{Code: "InvalidParameterValue"}), [3]awsx.Fate{ok, awsx.Rejected, ok}},
		"unlucky entry":   {entry(sandbox.ErrInternal), [3]awsx.Fate{ok, awsx.Rejected, ok}},
		"throttled entry": {entry(sandbox.ErrThrottled), [3]awsx.Fate{ok, awsx.Busy, ok}},
		"lost reply":      {sandbox.Fault{LoseReply: true}, all(awsx.Unknown)},
		"no reply":        {sandbox.Fault{DelayReply: time.Hour}, all(awsx.Unknown)},
		"5xx":             {sandbox.Fault{ErrAfter: sandbox.ErrInternal}, all(awsx.Unknown)},
		"throttled":       {sandbox.Fault{Err: sandbox.ErrThrottled}, all(awsx.Busy)},
		"unreachable":     {sandbox.Fault{Unreachable: true}, all(awsx.Busy)},
		"denied":          {sandbox.Fault{Err: sandbox.ErrDenied}, all(awsx.Barred)},
		"omitted entry":   {sandbox.Fault{OmitEntries: []int{2}}, [3]awsx.Fate{ok, ok, awsx.Unknown}},
	}
	for _, action := range []string{"sqs:SendMessage", "sns:Publish", "events:PutEvents"} {
		for name, c := range cases {
			if action == "events:PutEvents" && c.fault.OmitEntries != nil {
				continue // Its entries have no IDs.
			}
			inWorld(t, action+" "+name, func(t *testing.T, w *world) {
				queue, topic := w.plain("orders"), w.topic("events")
				topic.Subscribe(sandbox.SubscriptionOptions{Queue: queue})
				r := w.router(map[string]dest.Options{
					"sqs:SendMessage": {To: "orders"}, "sns:Publish": {Action: dest.Republish, To: "events"}, "events:PutEvents": {To: w.Bus("shop").ARN},
				}[action])
				var batch []*dest.Delivery
				for i := range 3 {
					batch = append(batch, must(w.route(r, sandbox.Message{ID: fmt.Sprint(i), Body: busEvent("shop")})))
				}
				w.FailNext(action, 1, c.fault)
				for i, receipt := range batch[0].To.Send(t.Context(), batch) {
					got := receipt.Fate
					if receipt.Err == nil && receipt.NewID != "" {
						got = ok
					}
					if got != c.want[i] {
						t.Errorf("entry %d: got %+v, want the fate %d", i, receipt, c.want[i])
					}
				}
				if calls := w.Calls(action); calls != 1 {
					t.Errorf("%d requests", calls)
				}
			})
		}
	}
	inWorld(t, "cancelled beforehand is not in doubt", func(t *testing.T, w *world) {
		delivery := must(w.route(w.router(dest.Options{To: w.plain("orders").ARN}), sandbox.Message{Body: "a"}))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if got := only(t, delivery.To.Send(ctx, []*dest.Delivery{delivery})); got.Err == nil || got.Fate != awsx.Busy || w.Calls("sqs:SendMessage") != 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func BenchmarkRoute(b *testing.B) {
	w := newWorld(b)
	defer w.Close()
	topic := w.topic("events")
	s := topic.Subscribe(sandbox.SubscriptionOptions{Queue: w.source("orders"), Filter: `{"a":["v"]}`})
	m := s.Queued(sandbox.Notification{Body: strings.Repeat("x", 1024), Attributes: manyAttributes(2)}, time.Now())
	m.SourceARN = w.Queue("orders").ARN
	request := dest.Request{Letter: w.letter(m), DedupeKey: "key"}
	for _, action := range []dest.Action{dest.Redrive, dest.Republish} {
		r := w.router(dest.Options{Action: action})
		b.Run(string(action), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(r.Route(b.Context(), request))
			}
		})
	}
}
