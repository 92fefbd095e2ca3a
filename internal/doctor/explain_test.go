package doctor_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/sandbox"
)

func (s *shop) explain(m doctor.Message) *doctor.Explanation {
	s.t.Helper()
	explanation, err := s.doctor().Explain(s.t.Context(), "events", m)
	if err != nil {
		s.t.Fatal(err)
	}
	return explanation
}

func TestExplainAgreesWithWhatIsThenDelivered(t *testing.T) {
	inShop(t, func(s *shop) {
		cases := map[string]struct {
			options subscriber
			key     string
			verdict doctor.Verdict
			reason  string
		}{
			"match":      {subscriber{Filter: `{"store":["eu"]}`}, "", doctor.Delivered, "matches"},
			"other":      {subscriber{Filter: `{"store":["us"]}`}, "", doctor.Filtered, `"store": ["us"]`},
			"in-body":    {subscriber{Filter: `{"kind":["order"]}`}, "", doctor.Filtered, `"kind" is in the body, but the policy's scope is MessageAttributes`},
			"in-attr":    {subscriber{Filter: `{"store":["eu"]}`, FilterScope: "MessageBody"}, "", doctor.Filtered, `"store" is an attribute, but`},
			"mistyped":   {subscriber{Filter: `{"total":[{"numeric":[">",5]}]}`}, "", doctor.Filtered, "type were Number"},
			"twice":      {subscriber{Filter: `{"store":["us"]}`, NoGrant: true}, "", doctor.Filtered, "would be blocked"},
			"no-policy":  {subscriber{NoGrant: true}, "", doctor.Blocked, "has no policy"},
			"aws-key":    {subscriber{}, "alias/aws/sqs", doctor.Blocked, "alias/aws/sqs"},
			"pending":    {subscriber{Pending: true}, "", doctor.Blocked, "not confirmed"},
			"deleted":    {subscriber{Deleted: true}, "", doctor.Blocked, "unsubscribed"},
			"raw":        {subscriber{Raw: true}, "", doctor.Blocked, "this one has 11"},
			"unreadable": {subscriber{}, "alias/mine", doctor.Unknown, "denied: kms:DescribeKey"},
		}
		s.Deny("kms:DescribeKey")
		for name, c := range cases {
			c.options.Queue = s.CreateQueue(name, queueOptions{Attributes: map[string]string{"KmsMasterKeyId": c.key}})
			s.topic.Subscribe(c.options)
		}
		m := doctor.Message{Body: `{"kind":"order"}`, Attributes: sandbox.Text("store", "eu", "total", "9")}
		for i := range 9 {
			m.Attributes[fmt.Sprint("a", i)] = message.Attribute{DataType: "String", StringValue: "x"}
		}
		explanation := s.explain(m)
		if len(explanation.Subscriptions) != len(cases)+1 || s.Calls("sns:Publish") > 0 {
			t.Fatalf("got %+v after %v", explanation, s.CallCounts())
		}
		if _, err := s.topic.Publish(sandbox.Notification{Body: m.Body, Attributes: m.Attributes}); err != nil {
			t.Fatal(err)
		}
		for _, got := range explanation.Subscriptions[1:] {
			want, arrived := cases[awsx.Name(got.Endpoint)], s.Queue(got.Endpoint).Len() == 1
			if got.Verdict != want.verdict || !strings.Contains(got.Reason, want.reason) || (got.Verdict != doctor.Unknown && arrived != (got.Verdict == doctor.Delivered)) {
				t.Errorf("got %+v, arrived %t; want %s with %q", got, arrived, want.verdict, want.reason)
			}
		}
	})
}

func TestExplainKnowsWhatItCannotJudgeAndWhatTheTopicRefuses(t *testing.T) {
	inShop(t, func(s *shop) {
		want := func(m doctor.Message, verdict doctor.Verdict, reason string) {
			t.Helper()
			if got := s.explain(m).Subscriptions[0]; got.Verdict != verdict || !strings.Contains(got.Reason, reason) {
				t.Errorf("got %+v, want %s with %q", got, verdict, reason)
			}
		}
		large := doctor.Message{Body: strings.Repeat("x", 300_000)}
		want(large, doctor.Blocked, "takes 262,144")
		s.topic.SetAttribute("MaximumMessageSize", "1048576")
		want(large, doctor.Delivered, "no filter")
		s.subscription.Update(func(o *subscriber) { o.Filter, o.FilterScope = `{"a":["b"]}`, "MessageBody" })
		want(doctor.Message{}, doctor.Unknown, "none was given")
		s.Deny("sns:GetSubscriptionAttributes")
		want(large, doctor.Unknown, "denied: sns:GetSubscriptionAttributes")
		s.topic.SetAttribute("KmsMasterKeyId", s.CreateKey(sandbox.Key{State: "Disabled"}))
		want(large, doctor.Blocked, "key is disabled")
	})
}

func TestReadMessage(t *testing.T) {
	const topic = "arn:aws:sns:us-east-1:1:t"
	envelope := `{"Type":"Notification","TopicArn":"` + topic + `","Subject":"s","Message":"{\"n\":1}",` +
		`"MessageAttributes":{"n":{"Type":"Number","Value":"5"},"b":{"Type":"Binary","Value":"AP8="}}}`
	unwrapped := doctor.Message{Body: `{"n":1}`, Subject: "s", Attributes: map[string]message.Attribute{
		"n": {DataType: "Number", StringValue: "5"}, "b": {DataType: "Binary", BinaryValue: []byte{0, 255}},
	}}
	line := asJSON(t, message.Message{ID: "1", Body: envelope})
	for _, c := range []struct {
		text, topic string
		want        doctor.Message
	}{
		{"plain\n", "", doctor.Message{Body: "plain"}},
		{`{"Body":"mine","Type":"Notification"}`, "", doctor.Message{Body: `{"Body":"mine","Type":"Notification"}`}},
		{`{"MessageId":"1","Body":"raw","MessageAttributes":{"a":{"DataType":"String","StringValue":"b"}}}`, "", doctor.Message{Body: "raw", Attributes: sandbox.Text("a", "b")}},
		{envelope, topic, unwrapped},
		{line + "\n", topic, unwrapped},
		{`{"Messages":[` + line + `]}`, topic, unwrapped},
		{`{"Records":[{"Sns":` + envelope + `}]}`, topic, unwrapped},
	} {
		got, gotTopic, err := doctor.ReadMessage(c.text)
		if diff := cmp.Diff(c.want, got); diff != "" || gotTopic != c.topic || err != nil {
			t.Errorf("%s: %q, %v\n%s", c.text, gotTopic, err, diff)
		}
	}
	for _, several := range []string{line + "\n" + line, `{"Messages":[` + line + "," + line + `]}`} {
		if _, _, err := doctor.ReadMessage(several); err == nil {
			t.Errorf("%s was read as one message", several)
		}
	}
}

func (s *shop) probe(topic string, change func(*doctor.ProbeOptions)) (*doctor.Explanation, error) {
	options := doctor.ProbeOptions{ReadOnly: func(string) bool { return false }, Confirm: func(*doctor.Explanation) error { return nil }, Wait: time.Minute}
	change(&options)
	return s.doctor().Probe(s.t.Context(), topic, doctor.Message{Body: "probe", Attributes: sandbox.Text("a", "b")}, options)
}

func unchanged(*doctor.ProbeOptions) {}

func TestAProbeSendsOneMessageAndReportsWhatFollowed(t *testing.T) {
	inShop(t, func(s *shop) {
		closed := s.CreateQueue("closed", queueOptions{})
		s.subscribe(subscriber{Queue: closed, NoGrant: true}).Fail(sandbox.Notification{Body: "another"}, time.Now(), &sandbox.Error{Code: "Other"})
		s.subscribe(subscriber{Queue: s.dead, Filter: `{"a":["c"]}`})
		s.LiveMetrics()
		start := time.Now()
		got, err := s.probe("events", func(o *doctor.ProbeOptions) {
			o.Confirm = func(e *doctor.Explanation) error {
				if e.Count(doctor.Delivered) != 1 || len(s.topic.Published()) > 0 {
					t.Errorf("asked with %+v after %d publishes", e, len(s.topic.Published()))
				}
				return nil
			}
		})
		if err != nil || len(s.topic.Published()) != 1 || time.Since(start) >= time.Minute {
			t.Fatalf("%v, %d published after %s", err, len(s.topic.Published()), time.Since(start))
		}
		if diff := cmp.Diff(&doctor.Probe{
			MessageID: s.topic.Published()[0].ID,
			Metrics:   &doctor.ProbeMetrics{Published: 1, Delivered: 1, Failed: 1, FilteredOut: 1, DeadLettered: 1},
			Logs:      []doctor.LogRecord{{Endpoint: closed.ARN, Status: "FAILURE", Reason: "AccessDenied: Access to the resource " + closed.URL + " is denied. (status 403)"}},
		}, got.Probe); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAProbeSaysWhatItCouldNotSee(t *testing.T) {
	inShop(t, func(s *shop) {
		if got, err := s.probe("events", unchanged); err != nil || got.Probe.Metrics.Published != 0 || !strings.Contains(fmt.Sprint(got.Probe.Notes), "watch ended") {
			t.Errorf("got %+v, %v", got.Probe, err)
		}
		s.Deny("cloudwatch:GetMetricData")
		fifo := s.CreateTopic("events.fifo", sandbox.TopicOptions{})
		for range 2 {
			got, err := s.probe(fifo.Name, unchanged)
			if err != nil || got.Probe.Metrics != nil || !strings.Contains(fmt.Sprint(got.Probe.Notes), "logging is off") || !strings.Contains(fmt.Sprint(got.Probe.Notes), "denied: cloudwatch") {
				t.Fatalf("got %+v, %v", got, err)
			}
		}
		if n := len(fifo.Published()); n != 2 {
			t.Errorf("%d probes got past deduplication, want 2", n)
		}
	})
}

func TestAProbeIsRefusedOrSentAtMostOnce(t *testing.T) {
	inShop(t, func(s *shop) {
		no := errors.New("no")
		for _, c := range []struct {
			change func(*doctor.ProbeOptions)
			want   error
		}{
			{func(o *doctor.ProbeOptions) { o.ReadOnly = func(string) bool { return true } }, doctor.ErrReadOnly},
			{func(o *doctor.ProbeOptions) { o.ReadOnly = func(q string) bool { return q == s.orders.ARN } }, doctor.ErrReadOnly},
			{func(o *doctor.ProbeOptions) { o.Confirm = func(*doctor.Explanation) error { return no } }, no},
		} {
			if _, err := s.probe("events", c.change); !errors.Is(err, c.want) || s.Calls("sns:Publish") > 0 {
				t.Errorf("got %v after %d publishes, want %v", err, s.Calls("sns:Publish"), c.want)
			}
		}
		s.FailNext("sns:Publish", 1, sandbox.Fault{LoseReply: true})
		if _, err := s.probe("events", unchanged); !errors.Is(err, doctor.ErrInDoubt) || s.orders.Len() != 1 {
			t.Errorf("got %v, and %d copies", err, s.orders.Len())
		}
	})
}
