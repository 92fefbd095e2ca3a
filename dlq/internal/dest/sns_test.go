package dest_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
)

type subscribe = sandbox.SubscriptionOptions

var order = sandbox.Notification{Body: `{"id": "<1>"}`, Subject: "new order", Attributes: attributes{
	"n": {DataType: "Number", StringValue: "7"}, "b": {DataType: "Binary", BinaryValue: []byte{0, 0xff}},
}}

func TestRedriveToSubscriber(t *testing.T) {
	for _, raw := range []bool{false, true} {
		inWorld(t, "only the one that failed, raw "+strconv.FormatBool(raw), func(t *testing.T, w *world) {
			topic, failed := w.topic("events"), w.plain("analytics")
			topic.Subscribe(subscribe{Queue: w.plain("billing"), DeadLetter: w.dead})
			topic.Subscribe(subscribe{Queue: w.plain("shipping"), Raw: true})
			m := topic.Subscribe(subscribe{Queue: failed, DeadLetter: w.dead, Raw: raw}).Queued(order, time.Now())
			w.send(w.router(dest.Options{}), m)
			if got := only(t, failed.Arrivals()); got.Body != m.Body || len(got.Attributes) != len(m.Attributes) {
				t.Errorf("got %+v, want %+v", got, m)
			}
			if w.Queue("billing").Len()+w.Queue("shipping").Len() != 0 {
				t.Error("a healthy subscriber got a second copy")
			}
		})
	}
	inWorld(t, "a subscription that has become raw", func(t *testing.T, w *world) {
		s := w.topic("events").Subscribe(subscribe{Queue: w.plain("analytics"), DeadLetter: w.dead})
		m := s.Queued(order, time.Now())
		s.Update(func(o *subscribe) { o.Raw = true })
		if sent := w.send(w.router(dest.Options{}), m); sent.Body != order.Body || !reflect.DeepEqual(sent.Attributes, order.Attributes) {
			t.Errorf("got %+v", sent)
		}
	})
	inWorld(t, "a subscription that is gone", func(t *testing.T, w *world) {
		w.source("orders")
		old := w.topic("events")
		m := old.Subscribe(subscribe{Queue: w.plain("analytics"), DeadLetter: w.dead}).Queued(order, time.Now())
		old.Delete()
		w.wantLeft(w.router(dest.Options{}), m, "no longer exists")
		topic := w.topic("events")
		topic.Subscribe(subscribe{Queue: w.plain("billing")})
		w.wantLeft(w.router(dest.Options{}), m, "does not link")
		topic.Subscribe(subscribe{Queue: w.Queue("analytics"), DeadLetter: w.dead})
		w.wantLeft(w.router(dest.Options{}), m, "analytics may have taken its place; name a destination with --to")
		topic.Subscribe(subscribe{Queue: w.plain("shipping"), DeadLetter: w.dead})
		w.wantLeft(w.router(dest.Options{}), m, "analytics, shipping")
	})
	inWorld(t, "an emulator's envelope names no subscription", func(t *testing.T, w *world) {
		topic := w.topic("events")
		topic.Subscribe(subscribe{Queue: w.plain("billing")})
		s := topic.Subscribe(subscribe{Queue: w.plain("analytics"), DeadLetter: w.dead})
		m := s.Queued(order, time.Now())
		m.Body = strings.ReplaceAll(m.Body, s.ARN[len(topic.ARN)+1:], "2bcfbf39-05c3-41de-beaa-fcfcc21c8f55")
		w.send(w.router(dest.Options{}), m)
		only(t, w.Queue("analytics").Arrivals())
	})
	inWorld(t, "raw messages that several could have lost", func(t *testing.T, w *world) {
		topic := w.topic("events")
		w.source("orders")
		m := topic.Subscribe(subscribe{Queue: w.plain("analytics"), DeadLetter: w.dead, Raw: true}).Queued(order, time.Now())
		m.SenderID = ""
		w.wantLeft(w.router(dest.Options{}), m, "analytics, orders")
		m.SenderID = "AROA:AWS-CLOUDCAST"
		if sent := w.send(w.router(dest.Options{}), m); awsx.Name(sent.To.Name) != "analytics" {
			t.Errorf("SNS's own delivery went to %s", sent.To.Name)
		}
		topic.Subscribe(subscribe{Queue: w.plain("billing"), DeadLetter: w.dead, Raw: true})
		w.wantLeft(w.router(dest.Options{}), m, "analytics, billing")
	})
	inWorld(t, "a source queue does not get another subscriber's dead letters", func(t *testing.T, w *world) {
		old := w.topic("events")
		enveloped := old.Subscribe(subscribe{Queue: w.plain("analytics"), DeadLetter: w.dead}).Queued(order, time.Now())
		raw := old.Subscribe(subscribe{Queue: w.plain("billing"), DeadLetter: w.dead, Raw: true}).Queued(order, time.Now())
		unsigned := raw
		unsigned.SenderID = ""
		old.Subscribe(subscribe{Queue: w.source("orders")})
		allow := w.Deny("sns:GetSubscriptionAttributes", "sns:ListSubscriptions", "sns:ListTopics", "sns:ListSubscriptionsByTopic")
		for _, m := range []sandbox.Message{enveloped, raw, unsigned} {
			w.wantLeft(w.router(dest.Options{}), m, "denied: sns:")
		}
		allow()
		old.Delete()
		w.topic("events").Subscribe(subscribe{Queue: w.Queue("orders")})
		w.wantLeft(w.router(dest.Options{}), enveloped, "does not link")
		w.wantLeft(w.router(dest.Options{}), raw, "no raw subscription uses dead")
	})
	inWorld(t, "an only source needs no SNS permission if SNS cannot write to the queue", func(t *testing.T, w *world) {
		orders := w.source("orders")
		w.Deny("sns:ListSubscriptions", "sns:ListTopics")
		w.send(w.router(dest.Options{}), sandbox.Message{Body: "a"})
		only(t, orders.Arrivals())
	})
	inWorld(t, "an envelope from elsewhere", func(t *testing.T, w *world) {
		w.source("orders")
		m := w.topic("payroll").Subscribe(subscribe{Queue: w.plain("bank")}).Queued(order, time.Now())
		w.wantLeft(w.router(dest.Options{}), m, "does not link")
		w.wantLeft(w.router(dest.Options{Action: dest.Republish}), m, "does not link")
		w.wantLeft(must(w.storedRouter(dest.Options{Action: dest.Republish})), m, "does not link")
	})
	inWorld(t, "an envelope that a consumer failed, without SQS's mark", func(t *testing.T, w *world) {
		w.source("refunds")
		m := w.topic("events").Subscribe(subscribe{Queue: w.source("orders")}).Queued(order, time.Now())
		w.send(w.router(dest.Options{}), m)
		only(t, w.Queue("orders").Arrivals())
	})
	inWorld(t, "a subscription that cannot be read", func(t *testing.T, w *world) {
		m := w.topic("events").Subscribe(subscribe{Queue: w.plain("analytics"), DeadLetter: w.dead}).Queued(order, time.Now())
		w.Deny("sns:GetSubscriptionAttributes")
		w.wantLeft(w.router(dest.Options{}), m, "denied: sns:GetSubscriptionAttributes")
		w.source("orders")
		w.wantLeft(w.router(dest.Options{}), m, "denied: sns:GetSubscriptionAttributes")
		// The queue's policy shows that it takes this topic's messages.
		m = w.topic("sales").Subscribe(subscribe{Queue: w.Queue("orders")}).Queued(order, time.Now())
		w.send(w.router(dest.Options{}), m)
		only(t, w.Queue("orders").Arrivals())
	})
	inWorld(t, "a function gets SNS's event", func(t *testing.T, w *world) {
		f := w.CreateFunction("notify", sandbox.FunctionOptions{})
		topic := w.topic("events")
		s := topic.Subscribe(subscribe{Function: f, DeadLetter: w.dead})
		w.send(w.router(dest.Options{}), s.Queued(order, time.Now()))
		record := gjson.GetBytes(only(t, f.Invocations()).Payload, "Records.0")
		for path, want := range map[string]string{
			"EventSource": "aws:sns", "EventSubscriptionArn": s.ARN, "Sns.Message": order.Body, "Sns.Subject": order.Subject, "Sns.TopicArn": topic.ARN,
			"Sns.MessageAttributes": `{"b":{"Type":"Binary","Value":"AP8="},"n":{"Type":"String","Value":"7"}}`,
		} {
			if got := record.Get(path).String(); got != want {
				t.Errorf("%s is %s, want %s", path, got, want)
			}
		}
		if !strings.Contains(record.Get("Sns.UnsubscribeUrl").Str, "Unsubscribe") {
			t.Errorf("no UnsubscribeUrl in %s", record)
		}
	})
	inWorld(t, "email", func(t *testing.T, w *world) {
		m := w.topic("events").Subscribe(subscribe{Protocol: "email", Endpoint: "ops@example.com", DeadLetter: w.dead}).Queued(order, time.Now())
		w.wantLeft(w.router(dest.Options{}), m, "only SNS can deliver")
	})
}

func TestWebhook(t *testing.T) {
	w := newWorld(t)
	defer w.Close()
	type post struct {
		header http.Header
		body   string
	}
	posts := make(chan post, 10)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		posts <- post{request.Header, string(body)}
		status, err := strconv.Atoi(request.URL.Path[1:])
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		reply.Header().Set("Location", "/200")
		reply.WriteHeader(status)
	}))
	defer server.Close()
	address := func(path string) string {
		return strings.Replace(server.URL, "://", "://ops:secret@", 1) + "/" + path + "?token=secret"
	}
	topic := w.topic("events")
	s := topic.Subscribe(subscribe{Protocol: "http", Endpoint: address("200"), DeadLetter: w.dead})
	m := s.Queued(order, time.Now())
	w.wantLeft(w.router(dest.Options{}), m, "ops:****@")

	sent := w.send(w.router(dest.Options{PostTo: address("200")}), m)
	got := <-posts
	if got.body != m.Body || got.header.Get("x-amz-sns-topic-arn") != topic.ARN || got.header.Get("x-amz-sns-subscription-arn") != s.ARN ||
		got.header.Get("x-amz-sns-message-id") != gjson.Get(m.Body, "MessageId").Str || got.header.Get("Authorization") == "" || strings.Contains(sent.To.Name, "secret") {
		t.Errorf("%s got %+v", sent.To.Name, got)
	}
	w.wantWarnings()

	for path, want := range map[string]awsx.Fate{
		"307": awsx.Barred, "401": awsx.Barred, "422": awsx.Rejected, "429": awsx.Busy, "500": awsx.Unknown, "abort": awsx.Unknown,
	} {
		_, receipt := w.try(w.router(dest.Options{PostTo: address(path)}), m)
		if receipt.Err == nil || receipt.Fate != want || receipt.Handled != (path == "422") || strings.Contains(receipt.Err.Error(), "secret") || len(posts) != 1 {
			t.Errorf("%s: got %+v after %d posts", path, receipt, len(posts))
		}
		<-posts
	}
	if text := strings.Join(w.warnings, "\n"); strings.Contains(text, "secret") || !strings.Contains(text, "/422") {
		t.Errorf("warnings about another URL than the subscription's: %s", text)
	}
	if _, receipt := w.try(w.router(dest.Options{PostTo: strings.Replace(address("200"), "http:", "https:", 1)}), m); receipt.Fate != awsx.Barred {
		t.Errorf("https to a plain server: %+v", receipt)
	}
	server.Close()
	if _, receipt := w.try(w.router(dest.Options{PostTo: address("200")}), m); receipt.Fate != awsx.Busy || !awsx.IsUnreachable(receipt.Err) || strings.Contains(receipt.Err.Error(), "secret") {
		t.Errorf("no server: %+v", receipt)
	}
}

func TestRepublish(t *testing.T) {
	republish := dest.Options{Action: dest.Republish}
	inWorld(t, "never nested, lap after lap", func(t *testing.T, w *world) {
		topic, orders := w.topic("events"), w.source("orders")
		s := topic.Subscribe(subscribe{Queue: orders})
		m := s.Queued(order, time.Now())
		for lap := range 2 {
			d := must(w.router(republish).Route(t.Context(), dest.Request{Letter: w.letter(m), DedupeKey: "lap-" + strconv.Itoa(lap)}))
			if receipt := only(t, d.To.Send(t.Context(), []*dest.Delivery{d})); receipt.Err != nil {
				t.Fatal(receipt.Err)
			}
			got := topic.Published()[lap]
			if got.Body != order.Body || got.Subject != order.Subject || len(got.Attributes) != 3 ||
				!reflect.DeepEqual(got.Attributes["b"], order.Attributes["b"]) || got.Attributes[dest.DefaultDedupeAttribute].StringValue != "lap-0" {
				t.Errorf("lap %d: %+v", lap, got)
			}
			m = orders.Arrivals()[lap]
		}
		if sent := w.send(w.router(republish), s.Queued(sandbox.Notification{Body: m.Body}, time.Now())); sent.Body != order.Body {
			t.Errorf("an envelope in its own topic's envelope went out as %s", sent.Body)
		}
	})
	inWorld(t, "the audience follows the filters", func(t *testing.T, w *world) {
		topic := w.topic("events")
		s := topic.Subscribe(subscribe{Queue: w.plain("analytics"), DeadLetter: w.dead, Filter: `{"n":[7]}`})
		topic.Subscribe(subscribe{Queue: w.plain("billing"), Filter: `{"id":[{"prefix":"<"}]}`, FilterScope: "MessageBody"})
		topic.Subscribe(subscribe{Queue: w.plain("shipping"), Filter: `{"n":[8]}`})
		topic.Subscribe(subscribe{Protocol: "https", Endpoint: "https://example.com", Pending: true})
		r := w.router(republish)
		var names []string
		for _, subscriber := range w.send(r, s.Queued(order, time.Now())).Audience {
			names = append(names, awsx.Name(subscriber.Endpoint))
			only(t, w.Queue(subscriber.Endpoint).Arrivals())
		}
		if !reflect.DeepEqual(names, []string{"analytics", "billing"}) {
			t.Errorf("audience: %q", names)
		}
		w.wantLeft(r, s.Queued(sandbox.Notification{Body: "{}"}, time.Now()), "no filter policy on the topic events matches")
	})
	inWorld(t, "no topic or no subscriber", func(t *testing.T, w *world) {
		w.topic("events").Subscribe(subscribe{Protocol: "https", Endpoint: "https://example.com", Pending: true})
		w.wantLeft(w.router(republish), sandbox.Message{Body: "a"}, "no SNS envelope")
		w.wantLeft(must(w.storedRouter(dest.Options{Action: dest.Republish, To: "events"})), sandbox.Message{Body: "a"}, "no confirmed subscription")
	})
	inWorld(t, "subscriptions that cannot be read", func(t *testing.T, w *world) {
		topic := w.topic("events")
		m := topic.Subscribe(subscribe{Queue: w.source("orders")}).Queued(order, time.Now())
		allow := w.Deny("sns:GetSubscriptionAttributes")
		if subscriber := only(t, w.send(w.router(republish), m).Audience); !subscriber.Unknown {
			t.Errorf("got %+v", subscriber)
		}
		allow()
		w.Deny("sns:ListSubscriptionsByTopic")
		w.send(w.router(republish), m)
		w.wantWarnings("denied: sns:GetSubscriptionAttributes", "denied: sns:ListSubscriptionsByTopic")
	})
	inWorld(t, "the default attribute does no harm", func(t *testing.T, w *world) {
		topic := w.topic("events")
		s := topic.Subscribe(subscribe{Queue: w.source("orders")})
		topic.Subscribe(subscribe{Queue: w.plain("untagged"), Filter: `{"tag":[{"exists":false}]}`})
		r := w.router(republish)
		for _, n := range []sandbox.Notification{
			{Body: "a"}, {Body: "a", Attributes: manyAttributes(10)}, {Body: strings.Repeat("x", 256<<10-8), Attributes: manyAttributes(1)},
		} {
			if sent := w.send(r, s.Queued(n, time.Now())); sent.Mark != "" || len(sent.Attributes) != len(n.Attributes) {
				t.Errorf("sent %v", sent.Attributes)
			}
		}
		w.wantWarnings("change which subscriptions", "more than 10 attributes", "too large")
	})
	inWorld(t, "eleven attributes and raw subscribers", func(t *testing.T, w *world) {
		topic := w.topic("events")
		topic.Subscribe(subscribe{Queue: w.plain("raw"), Raw: true})
		s := topic.Subscribe(subscribe{Queue: w.source("orders")})
		m := s.Queued(sandbox.Notification{Body: "a", Attributes: manyAttributes(11)}, time.Now())
		if subscriber := only(t, w.send(w.router(republish), m).Audience); awsx.Name(subscriber.Endpoint) != "orders" {
			t.Errorf("got %+v", subscriber)
		}
		s.Update(func(o *subscribe) { o.Raw = true })
		w.wantLeft(w.router(republish), m, "raw subscriptions of events cannot receive")
	})
	inWorld(t, "what would fail a whole batch", func(t *testing.T, w *world) {
		topic := w.topic("events")
		topic.Subscribe(subscribe{Queue: w.plain("orders")})
		to := dest.Options{Action: dest.Republish, To: topic.ARN}
		large := sandbox.Message{Body: strings.Repeat("x", 300<<10)}
		r := w.router(to)
		w.wantFailed(r, large, "topic events takes 262144")
		w.wantFailed(r, sandbox.Message{Body: "a", Attributes: sandbox.Text("mood", "😀")}, "above U+FFFF")
		w.wantFailed(r, sandbox.Message{Body: "a", Attributes: attributes{"n": {DataType: "Number", StringValue: "seven"}}}, "not a number")
		topic.SetAttribute("MaximumMessageSize", "1048576")
		w.send(w.router(to), large)
	})
	inWorld(t, "a FIFO topic", func(t *testing.T, w *world) {
		w.dead = w.plain("dead.fifo")
		topic := w.topic("events.fifo")
		m := topic.Subscribe(subscribe{Queue: w.source("pay.fifo")}).Queued(sandbox.Notification{Body: "a", Group: "g", DeduplicationID: "d"}, time.Now())
		r := w.router(republish)
		w.send(r, m)
		w.send(r, m)
		if got := only(t, topic.Published()); got.Group != "g" || got.DeduplicationID == "d" || got.Body != "a" {
			t.Errorf("got %+v", got)
		}
	})
	inWorld(t, "linked through a function, and where failures land", func(t *testing.T, w *world) {
		topic, lost := w.topic("events"), w.plain("lost")
		f := w.CreateFunction("notify", sandbox.FunctionOptions{DeadLetterARN: w.dead.ARN, Timeout: 10 * time.Second})
		m := topic.Subscribe(subscribe{Function: f, DeadLetter: lost}).Queued(order, time.Now())
		got := must(w.route(w.router(republish), m)).To.Returns(t.Context())
		want := []dest.Return{{DeadLetterARN: w.dead.ARN, After: 210 * time.Second}, {DeadLetterARN: lost.ARN, After: 5 * time.Second}}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
