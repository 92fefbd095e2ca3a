package dlqtype

import (
	"time"

	"github.com/undlq/undlq/internal/trend"
)

// Queue is a dead-letter queue as List found it. Its counts can lag a minute or more.
type Queue struct {
	Name     string `json:"name"`
	ARN      string `json:"arn"`
	URL      string `json:"url"`
	Region   string `json:"region"`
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
	// Regions are read side by side into one list. None means the engine's own region.
	Regions []string
	// Failed, if set, is told of each region that could not be listed, which is otherwise
	// a warning. It is called just before List returns. If all regions fail, so does List.
	Failed func(region string, err error)
	// All lists every queue, not only dead-letter queues.
	All bool
	// Thorough waits for every look-up. Otherwise List gives up on Lambda's
	// on-failure destinations after a few seconds, as they take a call for each function.
	Thorough bool
	// Earlier, if not nil, is an earlier list whose subscriptions, functions and rules are taken
	// as they were. Looking them up again uses Lambda's quota, which deployments share.
	Earlier []Queue
	// Partial, if set, is called with the list so far each time that it grows,
	// one call at a time and never after List returns. It may keep the slice.
	Partial func([]Queue)
}
