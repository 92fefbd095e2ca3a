package sandbox

import (
	"context"
	"time"
)

// ReportMetrics makes the queue report to CloudWatch at the end of each minute, as SQS does.
func (q *Queue) ReportMetrics() {
	q.sb.spawn(func(ctx context.Context) {
		var received, deleted int
		for q.sb.wait(ctx, q.sb.Now().Truncate(time.Minute).Add(time.Minute).Sub(q.sb.Now()), nil) == nil {
			unlock := q.lock()
			now, depth := q.sb.Now(), q.depth()
			for name, value := range map[string]int{
				depthMetric:                             depth.visible,
				"ApproximateNumberOfMessagesNotVisible": depth.inFlight,
				"ApproximateNumberOfMessagesDelayed":    depth.delayed,
				"ApproximateAgeOfOldestMessage":         int(q.oldestAge(now).Seconds()),
				"NumberOfMessagesReceived":              q.receives - received,
				"NumberOfMessagesDeleted":               q.deletes - deleted,
			} {
				q.sb.metrics.minutes(metricOf(q.ARN, name))[now.Unix()/60-1] = float64(value)
			}
			received, deleted = q.receives, q.deletes
			unlock()
		}
	})
}

// oldestAge passes over a standard queue's messages that were received three times or more, as SQS does.
func (q *Queue) oldestAge(now time.Time) (age time.Duration) {
	for _, it := range q.items {
		if it.state != delayed && (q.fifo || it.Receives < 3) {
			age = max(age, now.Sub(it.ArrivedAt))
		}
	}
	return age
}
