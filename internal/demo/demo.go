// Package demo stages a practice incident in the sandbox.
//
// A shop publishes orders to the topic order-events, which feeds the queues
// orders, billing and analytics. Three hours ago the inventory service went down
// for an hour; since then a producer has changed its schema, and orders-worker
// was rolled back to a version that cannot read the new one. Now:
//
//   - orders-dlq holds 300 dead letters of several causes, most of them explained only in logs.
//   - billing-sns-dlq holds 12 notifications that SNS was not allowed to deliver. That is mended.
//   - payments-dlq.fifo holds 75 payments, 25 for each of three merchants. They failed in a container, whose log names only order IDs.
//   - The queue notifications gets nothing from shipment-events, for want of a policy.
//
// Consumers handle what is redriven, and fail again on what was not repaired.
package demo

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/sandbox"
)

// SchemaFix is the jq program that repairs the messages of the cause SchemaChange.
const SchemaFix = `.schemaVersion = 1 | .amount = .total.value | .currency = .total.currency | del(.total)`

// A failed order comes back to its dead-letter queue after BounceTime, which is short so that bounces can be watched.
// Payments have the settings that AWS advises, so their canary ends early or takes over an hour.
const (
	BounceTime  = maxReceives * visibility
	visibility  = time.Second
	maxReceives = 3

	paymentVisibility = 15 * time.Minute
	paymentReceives   = 5
)

// Options vary the incident.
type Options struct {
	// BrokenConsumer starts with the outage still on, so that every order and payment bounces.
	BrokenConsumer bool
	// Listen serves on a loopback port too, for Env. Leave it off under testing/synctest.
	Listen bool
}

// Incident is a running practice incident. It is the same every time, counted back from its start.
type Incident struct {
	Sandbox *sandbox.Sandbox
	Started time.Time

	OrderEvents                             *sandbox.Topic
	Orders, OrdersDLQ                       *sandbox.Queue
	Billing, BillingDLQ, Analytics          *sandbox.Queue
	Payments, PaymentsDLQ                   *sandbox.Queue
	ShipmentEvents                          *sandbox.Topic
	Notifications, NotificationsDLQ         *sandbox.Queue
	OrdersWorker                            *sandbox.Function
	OrderLogs, PaymentLogs                  *sandbox.LogGroup
	Bucket                                  *sandbox.Bucket
	ordersSubscription, billingSubscription *sandbox.Subscription
	paymentsStream                          string

	// Truth says what really happened to each first message of OrdersDLQ, by message ID.
	Truth map[string]Fact

	broken  atomic.Bool
	mu      sync.Mutex // Guards handled, and chance once the consumers run.
	handled map[*sandbox.Queue][]sandbox.Message
	chance  *rand.Rand
}

// Start stages the incident and starts its consumers. Close ends them.
func Start(options Options) (*Incident, error) {
	sb := sandbox.New()
	in := &Incident{
		Sandbox: sb, Started: sb.Now(), Truth: map[string]Fact{},
		handled: map[*sandbox.Queue][]sandbox.Message{}, chance: rand.New(rand.NewPCG(1, 1)),
	}
	in.broken.Store(options.BrokenConsumer)
	in.wire()
	in.seedOrders()
	in.seedBilling()
	in.seedPayments()
	err := in.publishShipments()
	in.seedMetrics()
	if err == nil && options.Listen {
		_, err = sb.Listen()
	}
	if err != nil {
		sb.Close()
		return nil, err
	}
	in.startConsumers()
	return in, nil
}

// Config reaches the incident in memory, and can reach nothing else.
func (in *Incident) Config() aws.Config { return in.Sandbox.Config() }

// Env lists the NAME=VALUE variables that point another process at the incident. It needs Options.Listen.
func (in *Incident) Env() []string { return in.Sandbox.Env() }

// ArchivePlace is where to archive to.
func (in *Incident) ArchivePlace() string { return "s3://" + in.Bucket.Name + "/INC-1" }

// SetBroken starts or ends the outage that makes every order and payment bounce.
func (in *Incident) SetBroken(broken bool) { in.broken.Store(broken) }

// Close stops the consumers and the sandbox.
func (in *Incident) Close() { in.Sandbox.Close() }

// DeliveryLogRole is the role with which both topics log failed deliveries.
const DeliveryLogRole = "arn:aws:iam::" + sandbox.Account + ":role/sns-delivery-logs"

func (in *Incident) wire() {
	const fortnight = 14 * 24 * time.Hour
	sb := in.Sandbox
	deadLetters := func(name string) *sandbox.Queue {
		return sb.CreateQueue(name, sandbox.QueueOptions{Retention: fortnight})
	}
	consumed := func(name string, dead *sandbox.Queue) *sandbox.Queue {
		return sb.CreateQueue(name, sandbox.QueueOptions{Visibility: visibility, ReceiveWait: 20 * time.Second, DeadLetter: dead, MaxReceives: maxReceives})
	}
	// orders-dlq keeps messages no longer than orders does, which the doctor should notice.
	in.OrdersDLQ = sb.CreateQueue("orders-dlq", sandbox.QueueOptions{})
	in.PaymentsDLQ, in.BillingDLQ, in.NotificationsDLQ = deadLetters("payments-dlq.fifo"), deadLetters("billing-sns-dlq"), deadLetters("notifications-sns-dlq")
	in.Orders, in.Payments = consumed("orders", in.OrdersDLQ), consumed("payments.fifo", in.PaymentsDLQ)
	in.Payments.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = paymentVisibility, paymentReceives })
	in.Billing, in.Analytics, in.Notifications = consumed("billing", nil), consumed("analytics", nil), consumed("notifications", nil)
	in.OrdersWorker, in.OrderLogs = sb.CreateFunction("orders-worker", sandbox.FunctionOptions{Timeout: visibility}), sb.LogGroup("/aws/lambda/orders-worker")
	in.OrdersWorker.Deploy(in.Started.Add(-rolledBack))
	in.OrdersWorker.Map(in.Orders.ARN, sandbox.MappingOptions{BatchSize: 1})
	in.PaymentLogs = sb.LogGroup("/ecs/payments-worker")
	in.paymentsStream = sb.CreateService("payments-worker", sandbox.ServiceOptions{Environment: map[string]string{"QUEUE_URL": in.Payments.URL}, LogGroup: in.PaymentLogs.Name})
	in.Bucket = sb.CreateBucket("dlq-archive")

	logged := sandbox.TopicOptions{Attributes: map[string]string{"SQSFailureFeedbackRoleArn": DeliveryLogRole}}
	in.OrderEvents, in.ShipmentEvents = sb.CreateTopic("order-events", logged), sb.CreateTopic("shipment-events", logged)
	in.ordersSubscription = in.OrderEvents.Subscribe(sandbox.SubscriptionOptions{Queue: in.Orders})
	in.billingSubscription = in.OrderEvents.Subscribe(sandbox.SubscriptionOptions{Queue: in.Billing, DeadLetter: in.BillingDLQ, Filter: `{"eventType":["order.placed"]}`})
	in.OrderEvents.Subscribe(sandbox.SubscriptionOptions{Queue: in.Analytics, Raw: true})
	in.ShipmentEvents.Subscribe(sandbox.SubscriptionOptions{Queue: in.Notifications, DeadLetter: in.NotificationsDLQ, NoGrant: true, NoDeadLetterGrant: true})
}
