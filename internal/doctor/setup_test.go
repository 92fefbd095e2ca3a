package doctor_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/trend"
)

const (
	pager       = "arn:aws:sns:us-east-1:123456789012:pager"
	stranger    = "210987654321"
	trustsSNS   = `{"Statement":{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sts:AssumeRole"}}`
	writesLogs  = `{"Statement":{"Effect":"Allow","Action":"logs:*","Resource":"arn:aws:logs:*:*:log-group:sns/*"}}`
	adminOnly   = `{"Statement":[{"Sid":"Admin","Effect":"Allow","Principal":{"AWS":"arn:aws:iam::123456789012:root"},"Action":"*","Resource":"*"}]}`
	keyForSNS   = `{"Statement":[{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":["kms:GenerateDataKey*","kms:Decrypt"],"Resource":"*"}]}`
	longPolling = 20 * time.Second
	fortnight   = 14 * 24 * time.Hour
)

// shop is a healthy pipeline: events → orders → worker, with a DLQ for the queue and one for the subscription.
type shop struct {
	*sandbox.Sandbox
	t                         *testing.T
	topic                     *sandbox.Topic
	subscription              *sandbox.Subscription
	orders, dead, undelivered *sandbox.Queue
	worker                    *sandbox.Function
}

// inShop runs a test on a fake clock, as two samples and rate limits take time.
func inShop(t *testing.T, test func(*shop)) {
	synctest.Test(t, func(t *testing.T) {
		s := &shop{Sandbox: sandbox.New(), t: t}
		defer s.Close()
		s.dead, s.undelivered = s.dlq("dead"), s.dlq("undelivered")
		s.orders = s.queue("orders", sandbox.QueueOptions{})
		s.worker = s.CreateFunction("worker", sandbox.FunctionOptions{Timeout: 10 * time.Second})
		s.worker.Map(s.orders.ARN, sandbox.MappingOptions{ReportItemFailures: true})
		role := s.CreateRole("logger", sandbox.Role{Trust: trustsSNS, Inline: writesLogs})
		s.topic = s.CreateTopic("events", sandbox.TopicOptions{Attributes: map[string]string{"SQSFailureFeedbackRoleArn": role}})
		s.subscription = s.topic.Subscribe(sandbox.SubscriptionOptions{Queue: s.orders, DeadLetter: s.undelivered})
		s.steady(s.topic.ARN, trend.Published, 20)
		s.steady(s.topic.ARN, trend.Delivered, 20)
		test(s)
	})
}

func (s *shop) dlq(name string) *sandbox.Queue {
	q := s.CreateQueue(name, sandbox.QueueOptions{Retention: fortnight})
	s.PutAlarm(sandbox.Alarm{Name: name, ResourceARN: q.ARN, Metric: trend.Visible, Actions: []string{pager}})
	return q
}

// queue makes a healthy work queue.
func (s *shop) queue(name string, options sandbox.QueueOptions) *sandbox.Queue {
	options.Visibility, options.ReceiveWait, options.DeadLetter, options.MaxReceives = time.Minute, longPolling, s.dead, 5
	q := s.CreateQueue(name, options)
	s.PutAlarm(sandbox.Alarm{Name: name, ResourceARN: q.ARN, Metric: trend.OldestAge, Actions: []string{pager}})
	return q
}

func (s *shop) subscribe(options sandbox.SubscriptionOptions) *sandbox.Subscription {
	options.DeadLetter = s.undelivered
	return s.topic.Subscribe(options)
}

func (s *shop) steady(arn, metric string, value float64) {
	s.PutMetric(arn, metric, slices.Repeat([]float64{value}, 30)...)
}

// climb fills a queue, and has its depth reach that by step a minute.
func (s *shop) climb(q *sandbox.Queue, depth, step int) {
	q.SeedFrom(s.orders, depth)
	var depths []float64
	for ago := 29; ago >= 0; ago-- {
		depths = append(depths, float64(max(0, depth-ago*step)))
	}
	s.PutMetric(q.ARN, trend.Visible, depths...)
}

func set(q *sandbox.Queue, name, value string) {
	q.Update(func(o *sandbox.QueueOptions) { o.Attributes[name] = value })
}

func (s *shop) doctor() *doctor.Doctor { return doctor.New(s.Config()) }

func (s *shop) diagnose(target string) *doctor.Report {
	s.t.Helper()
	report, err := s.doctor().Diagnose(s.t.Context(), target)
	if err != nil {
		s.t.Fatal(err)
	}
	return report
}

// text is all that a finding says.
func text(f doctor.Finding) string {
	return strings.Join(slices.Concat([]string{string(f.Severity), f.Check, f.Resource, f.Summary, f.Advice}, f.Evidence, f.Fix), "\n")
}

func matching(report *doctor.Report, check string, severity doctor.Severity, parts ...string) (found []doctor.Finding) {
	for _, f := range report.Findings {
		if f.Check == check && f.Severity == severity && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text(f), part) }) {
			found = append(found, f)
		}
	}
	return found
}

func dump(report *doctor.Report) string {
	var out strings.Builder
	for _, f := range report.Findings {
		fmt.Fprintf(&out, "\n%s\n", text(f))
	}
	return out.String()
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}
