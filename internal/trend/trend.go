// Package trend reads CloudWatch metrics and alarms in few calls, and draws sparklines.
package trend

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/undlq/undlq/internal/awsx"
)

// Width is how many points a trend has for display.
const Width = 12

// Queue is what CloudWatch knows about a queue.
type Queue struct {
	// Depth is the visible count over the last hour, oldest first, in at most
	// Width points. It is empty when CloudWatch has none.
	Depth []float64
	// PerMinute is how fast the depth changed in the last ten minutes.
	PerMinute float64
	Alarm     AlarmState
}

// Fetch returns an entry for each named queue of the configured region. With an
// error it still returns what it could read.
func Fetch(ctx context.Context, clients *awsx.Clients, names []string) (map[string]Queue, error) {
	if len(names) == 0 {
		return map[string]Queue{}, nil
	}
	metrics := make([]Metric, len(names))
	for i, name := range names {
		metrics[i] = QueueMetric(name, Visible)
	}
	var (
		alarms   Alarms
		alarmErr error
		wg       sync.WaitGroup
	)
	wg.Go(func() { alarms, alarmErr = ReadAlarms(ctx, clients, "") })
	series, err := Read(ctx, clients, "", metrics)
	wg.Wait()

	queues := make(map[string]Queue, len(names))
	for i, name := range names {
		depth := series[metrics[i]]
		queue := Queue{Depth: Fit(depth, Width), PerMinute: depth.PerMinute(), Alarm: AlarmUnchecked}
		if alarmErr == nil {
			queue.Alarm = alarms.OnQueue(name).State()
		}
		queues[name] = queue
	}
	return queues, errors.Join(err, alarmErr)
}

// Fit shortens values to at most width points, keeping the peak of each stretch.
func Fit(values []float64, width int) []float64 {
	if len(values) <= width {
		return values
	}
	fitted := make([]float64, max(width, 0))
	for i := range fitted {
		fitted[i] = slices.Max(values[i*len(values)/width : (i+1)*len(values)/width])
	}
	return fitted
}

// Sparkline draws one bar per value, scaled from zero so that a small wobble
// looks small. Only zero gets the lowest bar.
func Sparkline(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	bars := []rune("▁▂▃▄▅▆▇█")
	low, top := slices.Min(values), slices.Max(values)
	var out strings.Builder
	for _, value := range values {
		switch {
		case value <= 0 || math.IsNaN(top) || math.IsInf(top, 0):
			out.WriteRune(bars[0])
		case low == top: // A wall of full bars would read as an alarm.
			out.WriteRune(bars[2])
		default:
			out.WriteRune(bars[max(1, int(math.Round(value/top*float64(len(bars)-1))))])
		}
	}
	return out.String()
}
