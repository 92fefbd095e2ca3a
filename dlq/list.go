package dlq

import (
	"context"
	"errors"
	"time"

	"github.com/undlq/undlq/internal/trend"
)

// Queue is a dead-letter queue as List found it. Its counts can lag a minute or more.
type Queue struct {
	Name     string `json:"name"`
	ARN      string `json:"arn"`
	URL      string `json:"url"`
	FIFO     bool   `json:"fifo"`
	Visible  int    `json:"visible"`
	InFlight int    `json:"in_flight"`
	Delayed  int    `json:"delayed"`
	// FedBy holds the ARNs of the queues, SNS subscriptions, functions and
	// EventBridge rules whose failures land here. It is empty for a queue that
	// is listed for its name alone.
	FedBy []string `json:"fed_by"`
	// Feeders has a short label for each of FedBy, such as "orders" or "SNS: analytics".
	Feeders   []string      `json:"-"`
	Retention time.Duration `json:"-"`
	// FirstExpiry is known only for a queue that has been scanned.
	FirstExpiry time.Time `json:"first_expiry,omitzero"`
	// Trend is the recent depth, oldest first, or empty if it is not known.
	Trend []float64 `json:"trend,omitempty"`
	// Growth is how many messages a minute the queue has gained lately.
	Growth float64    `json:"growth_per_minute,omitempty"`
	Alarm  AlarmState `json:"alarm"`
}

// Depth counts every message in the queue, hidden or not.
func (q Queue) Depth() int { return q.Visible + q.InFlight + q.Delayed }

// AlarmState sums up the CloudWatch alarms on a queue, in words fit for display.
type AlarmState = trend.AlarmState

// The alarm states. AlarmSilent means that there are alarms, but none would tell anyone.
const (
	AlarmFiring    = trend.AlarmFiring
	AlarmOK        = trend.AlarmOK
	AlarmNoData    = trend.AlarmNoData
	AlarmSilent    = trend.AlarmSilent
	AlarmNone      = trend.AlarmNone
	AlarmUnchecked = trend.AlarmUnchecked
)

// ListOptions configure List.
type ListOptions struct {
	// All lists every queue, not only dead-letter queues.
	All bool
	// Partial, if set, is called with the list so far each time that it grows,
	// one call at a time and never after List returns. It may keep the slice.
	Partial func([]Queue)
}

// List returns the region's dead-letter queues, worst first. It receives
// nothing. What an optional call could not tell is a warning.
func (e *Engine) List(ctx context.Context, options ListOptions) ([]Queue, error) {
	return nil, errors.New("not built yet")
}

// RefreshDepths returns a copy of a list with fresh counts, worst first, at the
// cost of one call for each queue. A queue that is gone is dropped.
func (e *Engine) RefreshDepths(ctx context.Context, queues []Queue) ([]Queue, error) {
	return nil, errors.New("not built yet")
}

// QueueNames lists the names of all queues that start with prefix, for completion.
func (e *Engine) QueueNames(ctx context.Context, prefix string) ([]string, error) {
	return nil, errors.New("not built yet")
}
