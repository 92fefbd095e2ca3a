package demo

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
)

// Cause is why an order really failed.
type Cause string

// The causes in OrdersDLQ. Only Timeout succeeds when redriven unchanged.
const (
	Timeout         Cause = "ConnectTimeout"   // 170, of which 11 left no evidence and 15 are repeats.
	SchemaChange    Cause = "KeyError"         // 80, which SchemaFix repairs.
	MissingCustomer Cause = "CustomerNotFound" // 30, poison.
	NotJSON         Cause = "JSONDecodeError"  // 20, poison.
)

// Evidence is where an order's error can be found.
type Evidence string

// The kinds of evidence in OrdersDLQ.
const (
	InAttribute Evidence = "attribute"  // 28: a retry wrapper put the error in the message's attributes.
	ByMessageID Evidence = "message ID" // 214: the log event with the error names the SQS or SNS message ID.
	ByRequestID Evidence = "request ID" // 47: it shares only a request ID with an event that names the message.
	NoEvidence  Evidence = "none"       // 11.
)

// Fact is the truth about one dead letter.
type Fact struct {
	Cause    Cause
	Evidence Evidence
	OrderID  string
	// Payload is what the producer published.
	Payload string
	// Repeat marks the later of two messages with the same payload.
	Repeat bool
}

// IDs lists the dead letters of these causes, sorted.
func (in *Incident) IDs(causes ...Cause) (ids []string) {
	for id, fact := range in.Truth {
		if slices.Contains(causes, fact.Cause) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// A wave is the orders that failed for one cause.
type wave struct {
	cause Cause
	// from and to are how long ago it began and ended. A skew under 1 crowds it toward its end.
	from, to time.Duration
	skew     float64
	// These count the messages with each kind of evidence.
	inAttribute, byMessageID, byRequestID, unexplained int
}

var waves = []wave{
	{Timeout, 3 * time.Hour, 2 * time.Hour, 1.4, 16, 117, 26, 11},
	{SchemaChange, 100 * time.Minute, 2 * time.Minute, 0.55, 8, 58, 14, 0},
	{MissingCustomer, 175 * time.Minute, 5 * time.Minute, 1, 4, 21, 5, 0},
	{NotJSON, 125 * time.Minute, 110 * time.Minute, 1, 0, 18, 2, 0},
}

// rolledBack is how long ago orders-worker was deployed: after every other wave began, and just before that of SchemaChange.
const rolledBack = 101 * time.Minute

const (
	repeats       = 15
	healthyOrders = 120
)

type failedOrder struct {
	Fact
	at time.Time
}

func (in *Incident) seedOrders() {
	var orders []failedOrder
	for _, w := range waves {
		orders = append(orders, in.ordersOf(w)...)
	}
	slices.SortStableFunc(orders, func(a, b failedOrder) int { return a.at.Compare(b.at) })
	for i := range orders {
		o := &orders[i]
		o.OrderID = fmt.Sprintf("ord-%d", 2001+i*7+in.chance.IntN(7))
		o.Payload = in.payload(o.OrderID, o.Cause, o.at)
	}
	repeatSome(orders)
	for _, o := range orders {
		in.seedOrder(o)
	}
	for i := range healthyOrders {
		healthy := attempt{messageID: in.uuid(), orderID: fmt.Sprintf("ord-%d", 7001+i), at: in.between(3*time.Hour, time.Minute, 1)}
		in.logOrder(healthy)
	}
}

func (in *Incident) ordersOf(w wave) (orders []failedOrder) {
	for _, evidence := range slices.Concat(
		slices.Repeat([]Evidence{InAttribute}, w.inAttribute), slices.Repeat([]Evidence{ByMessageID}, w.byMessageID),
		slices.Repeat([]Evidence{ByRequestID}, w.byRequestID), slices.Repeat([]Evidence{NoEvidence}, w.unexplained),
	) {
		orders = append(orders, failedOrder{Fact{Cause: w.cause, Evidence: evidence}, in.between(w.from, w.to, w.skew)})
	}
	return orders
}

// repeatSome plays a producer that published some orders twice during the outage.
func repeatSome(orders []failedOrder) {
	var timeouts []*failedOrder
	for i, o := range orders {
		if o.Cause == Timeout && o.Evidence != NoEvidence {
			timeouts = append(timeouts, &orders[i])
		}
	}
	for i := range repeats {
		at := i * (len(timeouts) / repeats)
		first, second := timeouts[at], timeouts[at+1]
		second.OrderID, second.Payload, second.Repeat = first.OrderID, first.Payload, true
	}
}

func (in *Incident) seedOrder(o failedOrder) {
	n := placed(o.Payload)
	n.ID = in.uuid()
	m := in.ordersSubscription.Queued(n, o.at)
	m.SourceARN, m.Receives, m.ArrivedAt = in.Orders.ARN, maxReceives, o.at.Add(BounceTime)
	if o.Evidence == InAttribute {
		m.Attributes = sandbox.Text("ErrorCode", string(o.Cause), "ErrorMessage", in.errorText(o.Cause, o.Payload))
	}
	id := in.OrdersDLQ.Seed(m)[0]
	in.Truth[id] = o.Fact
	if o.Evidence == InAttribute || o.Evidence == NoEvidence {
		return
	}
	a := attempt{messageID: id, snsID: n.ID, orderID: o.OrderID, payload: o.Payload, style: in.styleFor(o.Evidence)}
	for try := range maxReceives {
		a.at, a.cause = o.at.Add(time.Duration(try)*visibility+40*time.Millisecond), o.Cause
		if try == 0 && o.Cause == MissingCustomer && o.at.Before(in.Started.Add(-2*time.Hour)) {
			a.cause = Timeout // The outage hid the real fault at first.
		}
		in.logOrder(a)
	}
}

func placed(payload string) sandbox.Notification {
	return sandbox.Notification{Body: payload, Attributes: sandbox.Text("eventType", "order.placed")}
}

// closedAccounts starts the ID of every customer who does not exist.
const closedAccounts = "cus_0"

func (in *Incident) payload(orderID string, cause Cause, at time.Time) string {
	customer := fmt.Sprintf("cus_%d", 1_000_000+in.chance.IntN(9_000_000))
	if cause == MissingCustomer {
		customer = fmt.Sprintf("%s%06d", closedAccounts, in.chance.IntN(1_000_000))
	}
	amount := fmt.Sprintf("%d.%02d", 8+in.chance.IntN(240), 5*in.chance.IntN(20))
	currency := pick(in, "USD", "USD", "USD", "EUR", "GBP")
	version, price := 1, fmt.Sprintf(`"amount":%s,"currency":%q`, amount, currency)
	switch cause {
	case NotJSON:
		return fmt.Sprintf(`<order id=%q customer=%q><amount currency=%q>%s</amount></order>`, orderID, customer, currency, amount)
	case SchemaChange:
		version, price = 2, fmt.Sprintf(`"total":{"value":%s,"currency":%q}`, amount, currency)
	}
	coupon := pick(in, "", "", "", "", `,"coupon":"WELCOME10"`)
	return fmt.Sprintf(`{"schemaVersion":%d,"orderId":%q,"customerId":%q,%s,"items":[{"sku":"SKU-%d","quantity":%d}],"channel":%q%s,"placedAt":%q}`,
		version, orderID, customer, price, 1000+in.chance.IntN(9000), 1+in.chance.IntN(3), pick(in, "web", "web", "ios", "android"), coupon,
		at.UTC().Format(time.RFC3339))
}

func pick[T any](in *Incident, choices ...T) T { return choices[in.chance.IntN(len(choices))] }

// between draws a time from that long ago to that long ago.
func (in *Incident) between(from, to time.Duration, skew float64) time.Time {
	share := math.Pow(in.chance.Float64(), skew)
	return in.Started.Add(-from + time.Duration(share*float64(from-to))).Truncate(time.Millisecond)
}

func (in *Incident) uuid() string {
	r := in.chance
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48))
}
