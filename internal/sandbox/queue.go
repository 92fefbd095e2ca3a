package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/message"
)

// Message is a message in a queue. In a seed only the body is needed.
type Message struct {
	ID, Body   string
	Attributes map[string]message.Attribute
	// On a FIFO queue a seed's Group is "default" unless set, and Sequence is always assigned.
	Group, DeduplicationID, Sequence string
	TraceHeader, SenderID            string
	// SourceARN is the DeadLetterQueueSourceArn.
	SourceARN string
	// SentAt is the SentTimestamp, and ArrivedAt when the message entered this queue.
	SentAt, ArrivedAt time.Time
	Receives          int
	// Hidden is true while the message is in flight or delayed.
	Hidden bool
}

// Text makes String attributes from names and values in turn.
func Text(namesAndValues ...string) map[string]message.Attribute {
	attributes := map[string]message.Attribute{}
	for pair := range slices.Chunk(namesAndValues, 2) {
		attributes[pair[0]] = message.Attribute{DataType: "String", StringValue: pair[1]}
	}
	return attributes
}

// Bodies lists the bodies of messages.
func Bodies(messages []Message) []string {
	bodies := make([]string, len(messages))
	for i, m := range messages {
		bodies[i] = m.Body
	}
	return bodies
}

// QueueOptions are a queue's settings. Zero values mean AWS's defaults.
type QueueOptions struct {
	Region, Account string
	// Visibility is 30 s and Retention 4 days unless set.
	Visibility, Retention, Delay, ReceiveWait time.Duration
	MaxMessageBytes                           int
	// DeadLetter and MaxReceives, 3 unless set, are the redrive policy.
	DeadLetter  *Queue
	MaxReceives int
	// ContentDeduplication and DeduplicateByGroup are for FIFO queues.
	ContentDeduplication, DeduplicateByGroup bool
	// HighThroughput frees a FIFO queue from Conditions.FIFOCallsPerSecond. As on AWS, it deduplicates by group.
	HighThroughput bool
	// InFlightLimit is 120,000 unless set. On a FIFO queue it is also how deep a receive looks for a free group.
	InFlightLimit int
	// KeyError, such as "KMS.AccessDeniedException", fails every send and receive with that code.
	KeyError string
	// Attributes are returned by GetQueueAttributes over the computed ones: Policy, KmsMasterKeyId and so on.
	Attributes map[string]string
	// Sink takes each arrival in place of the queue, which then keeps nothing, to save memory.
	// It runs under the sandbox's lock, so it must be quick and must not call the sandbox.
	Sink func(Message)
}

func (o QueueOptions) withDefaults() QueueOptions {
	o.Region, o.Account = cmp.Or(o.Region, Region), cmp.Or(o.Account, Account)
	o.Visibility, o.Retention = cmp.Or(o.Visibility, 30*time.Second), cmp.Or(o.Retention, 4*24*time.Hour)
	o.MaxMessageBytes, o.MaxReceives = cmp.Or(o.MaxMessageBytes, maxQueueBytes), cmp.Or(o.MaxReceives, 3)
	o.InFlightLimit = cmp.Or(o.InFlightLimit, 120_000)
	o.DeduplicateByGroup = o.DeduplicateByGroup || o.HighThroughput
	o.Attributes = cloned(o.Attributes)
	return o
}

// cloned copies a map into one that is never nil.
func cloned(from map[string]string) map[string]string { return merged(map[string]string{}, from) }

func merged(base, over map[string]string) map[string]string {
	maps.Copy(base, over)
	return base
}

// Queue is an SQS queue. It is FIFO if its name ends in ".fifo".
type Queue struct {
	Name, ARN, URL string

	sb      *Sandbox
	options QueueOptions
	created time.Time
	store
	arrivals []Message
	sent     window[sendReceipt]
	attempts window[[]delivery]
	recent   []*item
	depths   lagged[depth]
	moves    []*moveTask
}

// CreateQueue panics if the queue exists.
func (sb *Sandbox) CreateQueue(name string, options QueueOptions) *Queue {
	defer sb.lock()()
	options = options.withDefaults()
	q := &Queue{
		Name: name, ARN: makeARN("sqs", options.Region, options.Account, name),
		// The host names the region as AWS's does, and cannot lead anywhere but here.
		URL: fmt.Sprintf("http://sqs.%s.localhost/%s/%s", options.Region, options.Account, name),
		sb:  sb, options: options, created: sb.Now(),
	}
	if sb.queues[q.ARN] != nil {
		must(fmt.Errorf("%s exists", q.ARN))
	}
	sb.queuesMade++
	q.store = newStore(sb.queuesMade, strings.HasSuffix(name, ".fifo"))
	sb.queues[q.ARN] = q
	return q
}

// CreatePair makes a queue and its dead-letter queue: "orders" and "orders-dlq", or "pay.fifo" and "pay-dlq.fifo".
func (sb *Sandbox) CreatePair(name string) (source, deadLetters *Queue) {
	base := strings.TrimSuffix(name, ".fifo")
	deadLetters = sb.CreateQueue(base+"-dlq"+name[len(base):], QueueOptions{Retention: 14 * 24 * time.Hour})
	return sb.CreateQueue(name, QueueOptions{DeadLetter: deadLetters}), deadLetters
}

// Queue finds a queue by ARN, or by name in the default account and region. It returns nil if there is none.
func (sb *Sandbox) Queue(nameOrARN string) *Queue {
	defer sb.lock()()
	return cmp.Or(sb.queue(nameOrARN), sb.queue(makeARN("sqs", "", "", nameOrARN)))
}

func (sb *Sandbox) queue(arn string) *Queue { return sb.queues[arn] }

// lock takes the sandbox's lock and brings the queue up to the present.
func (q *Queue) lock() (unlock func()) {
	q.sb.mu.Lock()
	q.advance()
	return q.sb.mu.Unlock
}

// Update changes the settings, except the region and the account.
func (q *Queue) Update(change func(*QueueOptions)) {
	defer q.lock()()
	options := q.options.withDefaults()
	change(&options)
	q.options = options.withDefaults()
	q.rebuild()
}

// Delete removes the queue.
func (q *Queue) Delete() {
	defer q.lock()()
	delete(q.sb.queues, q.ARN)
}

func (q *Queue) exists() bool { return q.sb.queue(q.ARN) == q }

// Seed puts messages in the queue with no checks and no delay, and returns their
// IDs. SentAt is a minute ago unless set. Seeds are not arrivals.
func (q *Queue) Seed(messages ...Message) []string {
	return q.SeedN(len(messages), func(i int) Message { return messages[i] })
}

// SeedN seeds the messages that build returns for 0 to n-1.
func (q *Queue) SeedN(n int, build func(i int) Message) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = q.seed(build(i))
	}
	return ids
}

// SeedFrom seeds n dead letters of source, with the bodies {"n":0} and so on.
func (q *Queue) SeedFrom(source *Queue, n int) []string {
	return q.SeedN(n, func(i int) Message { return Message{Body: fmt.Sprintf(`{"n":%d}`, i), SourceARN: source.ARN} })
}

func (q *Queue) seed(m Message) string {
	defer q.lock()()
	m = q.identified(m)
	m.SentAt = cmp.Or(m.SentAt, q.sb.Now().Add(-time.Minute))
	m.ArrivedAt = cmp.Or(m.ArrivedAt, m.SentAt)
	q.add(m, 0)
	q.depths = nil
	return m.ID
}

// identified gives a message the IDs that it lacks.
func (q *Queue) identified(m Message) Message {
	if m.ID == "" {
		m.ID = q.sb.newID()
	}
	if q.fifo {
		m.Group, m.DeduplicationID, m.Sequence = cmp.Or(m.Group, "default"), cmp.Or(m.DeduplicationID, m.ID), q.nextSequence()
	}
	return m
}

// Send is a producer's SendMessage, with its checks and deduplication. It returns the message ID.
func (q *Queue) Send(m Message) (string, error) {
	defer q.lock()()
	if err := cmp.Or(q.keyError(), q.checkSend(m)); err != nil {
		return "", err
	}
	return q.send(m, q.options.Delay).id, nil
}

// Messages lists what the queue holds, hidden or not, in order of arrival.
func (q *Queue) Messages() []Message {
	defer q.lock()()
	messages := make([]Message, 0, len(q.items))
	for _, serial := range slices.Sorted(maps.Keys(q.items)) {
		messages = append(messages, q.items[serial].snapshot())
	}
	return messages
}

// Arrivals lists all that was ever sent, published, moved or dead-lettered to
// the queue, deleted since or not. It leaves out seeds and what deduplication dropped.
func (q *Queue) Arrivals() []Message {
	defer q.lock()()
	return slices.Clone(q.arrivals)
}

// Len counts the messages, hidden or not. It never lags.
func (q *Queue) Len() int {
	defer q.lock()()
	return len(q.items)
}

// InFlight counts the messages that a receiver holds. It never lags.
func (q *Queue) InFlight() int {
	defer q.lock()()
	return q.inFlight
}

// Hold receives up to n messages as someone else would, and keeps them hidden for d.
func (q *Queue) Hold(n int, d time.Duration) []Message {
	defer q.lock()()
	var held []Message
	for _, it := range q.take(n, d) {
		held = append(held, it.snapshot())
	}
	return held
}

// Consume starts a consumer that takes one message at a time. It deletes those
// for which handler returns nil. The others come back after the visibility
// timeout, until the redrive policy moves them. Start several for concurrency.
func (q *Queue) Consume(handler func(Message) error) (stop func()) {
	ctx, stop := context.WithCancel(q.sb.ctx)
	q.sb.spawn(func(context.Context) {
		for ctx.Err() == nil {
			q.consumeOne(ctx, handler)
		}
	})
	return stop
}

func (q *Queue) consumeOne(ctx context.Context, handler func(Message) error) {
	defer q.lock()()
	taken, err := q.poll(ctx, 1, q.options.Visibility, time.Hour)
	if err != nil || len(taken) == 0 {
		return
	}
	m, r := taken[0].snapshot(), q.receiptOf(taken[0])
	q.sb.unlocked(func() { err = handler(m) })
	q.advance()
	if wait, ok := errors.AsType[RetryIn](err); ok && taken[0].state == inFlight {
		q.setState(taken[0], inFlight, time.Duration(wait))
	} else if err == nil {
		_ = q.delete(r) // A FIFO handle that lapsed meanwhile leaves the message for another try, as on AWS.
	}
}

// RetryIn is the error of a handler that sets the message's visibility timeout, as one with its own back-off does.
type RetryIn time.Duration

func (r RetryIn) Error() string { return "retry in " + time.Duration(r).String() }
