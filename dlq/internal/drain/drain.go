// Package drain finds evidence that messages which were sent to a queue have left it, deleted or dead-lettered.
// It reads only counts and metrics: a receive would hide live messages from the consumer, and use up their receives.
package drain

import (
	"context"
	"fmt"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/trend"
)

const (
	// CountsSettle has a margin, as SQS's counts lag "a minute or more".
	CountsSettle = 90 * time.Second
	// The counts are approximate, so the queue must read as empty several times in a row.
	emptyReadings, readingGap = 3, 2 * time.Second

	metricLag, metricsEvery = time.Minute, 30 * time.Second
	// metricWindow is how long after the last send the metrics are searched.
	metricWindow = 24 * time.Hour
	// skippedAt is the receive count from which a standard queue's age metric ignores a message.
	skippedAt = 3
)

// Watch follows the messages that were sent to a queue between two times, by the local clock.
type Watch struct {
	Clients             *awsx.Clients
	Queue               *awsx.Queue
	FirstSend, LastSend time.Time

	// Doubt is set if the metrics that Check last read show that some of the messages may still be there.
	Doubt       string
	metricsRead time.Time
}

// Check returns the evidence that all the messages have left the queue, or nothing. It can take a few seconds.
func (w *Watch) Check(ctx context.Context) (evidence string) {
	if time.Since(w.LastSend) < CountsSettle {
		return ""
	}
	now, err := w.Clients.Refresh(ctx, w.Queue)
	if err != nil {
		return ""
	}
	// Metrics go by AWS's clock. Less than two seconds may be only the rounding of its Date header.
	skew := time.Until(now.At).Truncate(2 * time.Second)
	for n := 1; err == nil && now.Depth() == 0 && w.beforeExpiry(time.Now()); n++ {
		if n == emptyReadings {
			return fmt.Sprintf("%s was empty %s after the last send", w.Queue.Name, time.Since(w.LastSend).Round(time.Second))
		}
		if err = pause.For(ctx, readingGap); err == nil {
			now, err = w.Clients.Refresh(ctx, w.Queue)
		}
	}
	if time.Since(w.metricsRead) < metricsEvery {
		return ""
	}
	w.metricsRead = time.Now()
	return w.checkMetrics(ctx, skew)
}

// beforeExpiry reports whether a message that was gone at this time cannot just have outlived the retention period.
func (w *Watch) beforeExpiry(at time.Time) bool { return at.Before(w.FirstSend.Add(w.Queue.Retention)) }

func (w *Watch) checkMetrics(ctx context.Context, skew time.Duration) (evidence string) {
	names := []string{trend.OldestAge, trend.Visible, trend.InFlight, trend.Delayed, trend.Received, trend.Deleted}
	metrics := make([]trend.Metric, len(names))
	for i, name := range names {
		metrics[i] = trend.QueueMetric(w.Queue.Name, name)
	}
	// Minute 0 is the last whole one before the first send, and only whole minutes are read.
	start, lastSend := w.FirstSend.Add(skew).Truncate(time.Minute).Add(-time.Minute), w.LastSend.Add(skew)
	minutes := int((lastSend.Sub(start) + min(time.Since(w.LastSend), metricWindow)) / time.Minute)
	reports, err := trend.ReadMinutes(ctx, w.Clients, w.Queue.Region, metrics, start, minutes)
	if err != nil {
		return ""
	}
	age, visible, inFlight, delayed, received, deleted := reports[0], reports[1], reports[2], reports[3], reports[4], reports[5]
	w.Doubt = ""
	undeleted := 0.0
	for m := 1; m < minutes && w.beforeExpiry(start.Add(time.Duration(m+1)*time.Minute-skew)); m++ {
		undeleted += received[m] - deleted[m]
		at := start.Add(time.Duration(m) * time.Minute)
		// A message of ours that is still there is at least this old in any sample of the minute.
		ours := at.Sub(lastSend) - metricLag - w.Queue.Delay
		oldest, reported := age[m]
		_, waitingReported := visible[m]
		_, heldReported := inFlight[m]
		// A message that the age ignores became visible again at least twice, which leaves that many receives unexplained.
		retries := undeleted - (inFlight[m] - inFlight[0])
		ageCanIgnore := !w.Queue.FIFO && (w.Queue.MaxReceiveCount == 0 || w.Queue.MaxReceiveCount >= skippedAt)
		switch {
		case ours <= 0 || !reported:
		case waitingReported && heldReported && visible[m]+inFlight[m]+delayed[m] == 0:
			return fmt.Sprintf("CloudWatch shows %s empty at %s UTC", w.Queue.Name, at.UTC().Format("15:04"))
		case oldest >= ours.Seconds():
			w.Doubt = fmt.Sprintf("CloudWatch shows a message in %s that is as old as those sent", w.Queue.Name)
		case w.Queue.Delay == 0 && delayed[m] > delayed[0]:
			w.Doubt = fmt.Sprintf("CloudWatch shows more delayed messages in %s, so the consumer may be sending them again itself", w.Queue.Name)
		case ageCanIgnore && len(received) == 0:
		case ageCanIgnore && retries >= skippedAt-1:
			w.Doubt = fmt.Sprintf("CloudWatch shows that the consumer of %s retries messages, which may be those sent", w.Queue.Name)
		default:
			return fmt.Sprintf("CloudWatch shows only newer messages in %s at %s UTC", w.Queue.Name, at.UTC().Format("15:04"))
		}
	}
	return ""
}
