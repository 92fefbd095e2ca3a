package demo

import (
	"path"
	"slices"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/trend"
)

const metricMinutes = 60

// seedMetrics gives CloudWatch the hour that would have led to the seeded messages, and keeps it live from then on.
func (in *Incident) seedMetrics() {
	sb := in.Sandbox
	for _, q := range []*sandbox.Queue{in.OrdersDLQ, in.PaymentsDLQ, in.BillingDLQ, in.NotificationsDLQ} {
		depth, arrivals := float64(q.Len()), in.arrivals(q)
		depths := make([]float64, metricMinutes)
		for minute, arrived := range slices.Backward(arrivals) {
			depths[minute], depth = depth, depth-arrived
		}
		sb.PutMetric(q.ARN, trend.Visible, depths...)
	}

	died, denied := in.arrivals(in.OrdersDLQ), in.arrivals(in.BillingDLQ)
	// Orders come at about 60 a minute, in a slow wave.
	published := func(minute int) float64 { return float64(52 + max(minute%24, 24-minute%24)*2/3 - minute%3) }
	received := func(minute int) float64 { return published(minute) + (maxReceives-1)*died[minute] }
	put := func(arn, name string, value func(minute int) float64) {
		values := make([]float64, metricMinutes)
		for minute := range values {
			values[minute] = value(minute)
		}
		sb.PutMetric(arn, name, values...)
	}
	put(in.OrderEvents.ARN, trend.Published, published)
	put(in.OrderEvents.ARN, trend.Delivered, func(m int) float64 { return 3*published(m) - denied[m] })
	sb.PutMetric(in.OrderEvents.ARN, trend.Failed, denied...)
	sb.PutMetric(in.OrderEvents.ARN, trend.Redriven, denied...)
	put(in.Orders.ARN, trend.Received, received)
	put(in.Orders.ARN, trend.Deleted, func(m int) float64 { return published(m) - died[m] })
	put(in.OrdersWorker.ARN, trend.Invocations, received)
	put(in.OrdersWorker.ARN, trend.Errors, func(m int) float64 { return maxReceives * died[m] })
	for _, q := range []*sandbox.Queue{in.Orders, in.Payments, in.Billing, in.Analytics, in.Notifications} {
		sb.PutMetric(q.ARN, trend.Visible, make([]float64, metricMinutes)...)
	}

	shipments := in.ShipmentEvents.Counts()
	for name, n := range map[string]int{trend.Published: shipments.Published, trend.Failed: shipments.Failed, trend.NotRedriven: shipments.NotDeadLettered} {
		sb.PutMetric(in.ShipmentEvents.ARN, name, slices.Repeat([]float64{1}, n)...)
	}
	sb.LiveMetrics()
	in.seedAlarms()
	sb.CreateRole(path.Base(DeliveryLogRole), sandbox.Role{
		Trust:  `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sts:AssumeRole"}]}`,
		Inline: `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["logs:CreateLogGroup","logs:CreateLogStream","logs:PutLogEvents"],"Resource":"*"}]}`,
	})
}

// arrivals counts a queue's messages by the minute of the last hour in which they came.
func (in *Incident) arrivals(q *sandbox.Queue) []float64 {
	counts := make([]float64, metricMinutes)
	for _, m := range q.Messages() {
		if ago := int(in.Started.Sub(m.ArrivedAt) / time.Minute); ago >= 0 && ago < metricMinutes {
			counts[metricMinutes-1-ago]++
		}
	}
	return counts
}

// seedAlarms leaves billing-sns-dlq unwatched, which the doctor should notice.
func (in *Incident) seedAlarms() {
	oncall := in.Sandbox.CreateTopic("oncall", sandbox.TopicOptions{})
	oncall.Subscribe(sandbox.SubscriptionOptions{Protocol: "email", Endpoint: "oncall@example.com"})
	watch := func(metric, suffix string, queues ...*sandbox.Queue) {
		for _, q := range queues {
			in.Sandbox.PutAlarm(sandbox.Alarm{Name: q.Name + suffix, ResourceARN: q.ARN, Metric: metric, Actions: []string{oncall.ARN}})
		}
	}
	watch(trend.Visible, "-not-empty", in.OrdersDLQ, in.PaymentsDLQ, in.NotificationsDLQ)
	watch(trend.OldestAge, "-oldest-message", in.Orders, in.Payments, in.Billing, in.Analytics, in.Notifications)
}
