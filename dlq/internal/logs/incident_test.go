package logs

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

type fault struct{ class, text, mark string }

var faults = []fault{
	{"CustomerNotFound", "no customer with id $CUSTOMER", "no customer"},
	{"TimeoutError", "inventory did not answer in $DELAY ms", "inventory"},
	{"ValidationException", "amount $AMOUNT is over the limit", "over the limit"},
	{"OutOfStock", "none left in the depot", "depot"},
}

// passing is the fault of a message that succeeds when it is tried again. It is no dead letter's cause.
var passing = fault{"LockException", "deadlock detected", "deadlock"}

// unlogged is the fault of a message that fails without a word, and chore that of a scheduled job.
var (
	unlogged = fault{mark: "an error that was never logged"}
	chore    = fault{"IOException", "no space left for the nightly report", "nightly"}
)

// identifier is what a consumer calls a message by.
type identifier struct {
	name, noun string
	of         func(*order) string
}

var identifiers = []identifier{
	{"messageId", "message", func(o *order) string { return o.messageID }},
	{"orderId", "order", func(o *order) string { return o.orderID }},
	{"correlationId", "correlation", func(o *order) string { return o.correlationID }},
	{"invoice_id", "invoice", func(o *order) string { return o.invoice }},
}

type order struct {
	messageID, orderID, correlationID, invoice, customer, amount, event string
	fault                                                               *fault
	failures                                                            int
	// logged holds the faults of its attempts so far.
	logged []*fault
}

func (o *order) dead() bool { return o.fault != nil && o.fault != &passing }

func (o *order) body() string {
	return fmt.Sprintf(`{"event":%q,"orderId":%q,"invoice_id":%s,"customerId":%q,"amount":%s,"placed":"2026-12-24"}`, o.event, o.orderID, o.invoice, o.customer, o.amount)
}

// incident is a consumer's work on some orders, of which some die.
type incident struct {
	layout
	identifier
	// named means that an error's own line names its message.
	named                                bool
	orders, workers, attempts, deadOneIn int
	// customers is how many the orders share. twins means that some orders have two messages.
	customers int
	twins     bool
	// silent means that some dead letters have no error in the log, and chores that a scheduled job fails now and then.
	silent, chores bool
	// fickle means that an attempt may crash without a word, or fail in another way. light means that workers seldom overlap.
	fickle, light bool
}

var incidentStart = time.Date(2026, 12, 25, 3, 0, 0, 0, time.UTC)

func uuid(random *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", random.Uint32(), random.IntN(1<<16), random.IntN(1<<12), random.IntN(1<<12), random.Int64N(1<<48))
}

func (in incident) place(random *rand.Rand) (orders []*order) {
	for i := range in.orders {
		o := &order{
			event: "created", messageID: uuid(random), orderID: fmt.Sprint("ord-", 100000+i*7), correlationID: uuid(random), invoice: fmt.Sprint(4100000 + i*3),
			customer: fmt.Sprintf("cus_%06d", 1000+random.IntN(in.customers)), amount: fmt.Sprint(4100000 + random.IntN(3*in.orders)),
		}
		if in.twins && i > 0 && orders[i-1].event == "created" && random.IntN(6) == 0 {
			o.event = "paid"
			o.orderID, o.invoice, o.customer = orders[i-1].orderID, orders[i-1].invoice, orders[i-1].customer
		}
		if random.IntN(in.deadOneIn) == 0 {
			if o.fault, o.failures = &faults[random.IntN(len(faults))], in.attempts; in.silent && random.IntN(5) == 0 {
				o.fault = &unlogged
			}
		} else if in.attempts > 1 && random.IntN(12) == 0 {
			o.fault, o.failures = &passing, 1
		}
		orders = append(orders, o)
	}
	return orders
}

// attempt returns the writes of one attempt, with their times still to be filled in.
func (in incident) attempt(o *order, worker int, request string, random *rand.Rand) (writes []string) {
	templates, f := []string{in.start, in.done}, fault{}
	switch luck := random.IntN(12); {
	case o.fault == &unlogged, in.fickle && o.failures > 0 && luck == 0:
		templates = templates[:1]
	case o.failures > 0:
		if o.logged = append(o.logged, o.fault); in.fickle && o.failures > 1 && luck == 1 {
			o.logged[len(o.logged)-1] = &passing
		}
		templates, f = append(templates[:1], in.fail...), *o.logged[len(o.logged)-1]
	}
	text := strings.NewReplacer("$CUSTOMER", o.customer, "$AMOUNT", o.amount, "$DELAY", fmt.Sprint(3000+random.IntN(90))).Replace(f.text)
	fill := strings.NewReplacer("$ID", in.of(o), "$NAME", in.identifier.name, "$NOUN", in.noun, "$CLASS", f.class, "$TEXT", text,
		"$BODY", o.body(), "$W", strconv.Itoa(worker+1), "$R", request, "«", "", "»", "")
	for _, template := range templates {
		if before, rest, found := strings.Cut(template, "«"); found && !in.named {
			_, after, _ := strings.Cut(rest, "»")
			template = before + after
		}
		if template != "" {
			writes = append(writes, fill.Replace(template))
		}
	}
	return writes
}

var leadWords = regexp.MustCompile(`(?i)(handler.)?(failed|crashed|caught|raised)( to process)?|could not \w+|error (processing|consuming)|unhandled exception`)

// chore returns a scheduled job's error, logged as the consumer's are but for its thread and any words of introduction.
func (in incident) chore(random *rand.Rand) string {
	in.named, in.start, in.fickle = false, "", false
	at := slices.IndexFunc(in.fail, func(template string) bool { return strings.Contains(template, "$TEXT") })
	in.fail = []string{leadWords.ReplaceAllString(in.fail[at], "report job failed")}
	return in.attempt(&order{fault: &chore, failures: 1}, in.workers, uuid(random), random)[0]
}

func stamped(text string, at time.Time) string {
	for _, pair := range [...][2]string{
		{"$T", "2006-01-02T15:04:05.000Z"}, {"$LOCAL", "2006-01-02 15:04:05,000"}, {"$CLOCK", "15:04:05.000"}, {"$SLASHED", "2006/01/02 15:04:05"},
	} {
		if strings.Contains(text, pair[0]) {
			text = strings.ReplaceAll(text, pair[0], at.Format(pair[1]))
		}
	}
	text = strings.ReplaceAll(text, "$MILLIS", strconv.FormatInt(at.UnixMilli(), 10))
	return strings.ReplaceAll(text, "$EPOCH", strconv.FormatInt(at.Unix(), 10)+".25")
}

// run lets the workers write in a random order. A failed message is tried again later.
func (in incident) run(orders []*order, random *rand.Rand, write func(Event)) {
	queue, pending, at := slices.Clone(orders), make([][]string, in.workers), incidentStart
	isBusy := func() bool {
		return slices.ContainsFunc(pending, func(writes []string) bool { return len(writes) > 0 })
	}
	for len(queue) > 0 || isBusy() {
		worker := random.IntN(in.workers)
		if len(pending[worker]) == 0 && len(queue) > 0 && (!in.light || !isBusy() || random.IntN(10*in.workers) == 0) {
			request, size := uuid(random), 1
			if in.lambda {
				size, pending[worker] = min(1+random.IntN(10), len(queue)), []string{"START RequestId: " + request + " Version: $LATEST"}
			}
			for _, o := range queue[:size] {
				pending[worker] = append(pending[worker], in.attempt(o, worker, request, random)...)
				if o.failures--; o.failures > 0 || (o.failures == 0 && !o.dead()) {
					queue = append(queue, o)
				}
			}
			if queue = queue[size:]; in.lambda {
				pending[worker] = append(pending[worker], "END RequestId: "+request, "REPORT RequestId: "+request+"\tDuration: 81.20 ms")
			}
		}
		if len(pending[worker]) == 0 {
			continue
		}
		if in.chores && !in.lambda && random.IntN(25) == 0 {
			pending[worker] = slices.Insert(pending[worker], 0, in.chore(random))
		}
		at = at.Add(time.Duration(random.IntN(40)) * time.Millisecond)
		text := stamped(pending[worker][0], at)
		if pending[worker] = pending[worker][1:]; in.lambda {
			write(Event{At: at, Stream: strconv.Itoa(worker), Text: text})
			continue
		}
		for line := range strings.Lines(text + "\n") {
			write(Event{Text: line})
		}
	}
}

func (o *order) message() *message.Message {
	return &message.Message{
		ID: o.messageID, Body: o.body(),
		Attributes:        map[string]string{"SentTimestamp": fmt.Sprint(incidentStart.UnixMilli()), "DeadLetterQueueSourceArn": "arn:aws:sqs:us-east-1:123456789012:work"},
		MessageAttributes: map[string]message.Attribute{"correlationId": {DataType: "String", StringValue: o.correlationID}},
	}
}

// score joins the incident's log, and describes each wrong cause.
func (in incident) score(seed uint64) (dead, right int, wrong []string) {
	random := rand.New(rand.NewPCG(seed, 1))
	orders := in.place(random)
	wanted := slices.DeleteFunc(slices.Clone(orders), func(o *order) bool { return !o.dead() })
	j := NewJoiner(Query{Failed: true})
	for _, o := range wanted {
		j.Want(context.Background(), origin.Decode(o.message()))
	}
	in.run(orders, random, j.Add)
	for f := range j.Findings() {
		if o := wanted[f.Message]; strings.Contains(f.Text, o.fault.mark) {
			right++
		} else if f.Decisive >= 0 && (!slices.Contains(o.logged, &passing) || !strings.Contains(f.Text, passing.mark)) {
			wrong = append(wrong, fmt.Sprintf("%s died of %q, and got %q on %s", in.of(o), o.fault.mark, f.Code+": "+f.Text, f.JoinedOn))
		}
	}
	return len(slices.DeleteFunc(wanted, func(o *order) bool { return !slices.Contains(o.logged, o.fault) })), right, wrong
}

func (in incident) String() string {
	return fmt.Sprintf("%s by %s (named %v, %d orders, %d workers, %d attempts, 1 in %d dead, %d customers, twins %v, silent %v, chores %v, fickle %v, light %v)",
		in.layout.name, in.identifier.name, in.named, in.orders, in.workers, in.attempts, in.deadOneIn, in.customers, in.twins, in.silent, in.chores, in.fickle, in.light)
}

// explainable reports that each error can be traced to its message: by its own line, its thread or request, or the order of one worker's lines.
func (in incident) explainable() bool {
	if healthy := in.orders - in.orders/in.deadOneIn; in.wordless && healthy < 2*fewestHealthy {
		return false
	}
	last := strings.Join(in.fail, "")
	onItsLine := in.named && len(in.fail) == 1
	return onItsLine || in.workers == 1 || in.lambda || strings.Contains(last, "$W") || strings.Contains(last, "$R")
}

func TestEachLayoutIsExplained(t *testing.T) {
	all, explained := 0, 0
	for i, l := range layouts {
		for variant := range 4 {
			in := incident{
				layout: l, identifier: identifiers[(i+variant)%len(identifiers)], named: variant%2 == 0,
				orders: 90, workers: 1 + variant/2*4, attempts: 3, deadOneIn: 3, customers: 25,
			}
			dead, right, wrong := in.score(uint64(i))
			if len(wrong) > 0 {
				t.Errorf("%v: %d wrong, such as: %s", in, len(wrong), wrong[0])
			}
			if !in.explainable() {
				continue
			}
			if all, explained = all+dead, explained+right; right*100 < dead*95 {
				t.Errorf("%v: %d of %d explained", in, right, dead)
			}
		}
	}
	t.Logf("%d layouts: %d of %d messages explained", len(layouts), explained, all)
}

func randomIncident(seed uint64) incident {
	random := rand.New(rand.NewPCG(seed, 2))
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	return incident{
		layout: layouts[random.IntN(len(layouts))], identifier: identifiers[random.IntN(len(identifiers))], named: random.IntN(3) == 0,
		orders: pick(6, 15, 40, 80), workers: pick(1, 2, 3, 10), attempts: pick(1, 2, 3), deadOneIn: pick(1, 2, 8),
		customers: pick(3, 30, 5000), twins: random.IntN(3) == 0, silent: random.IntN(4) == 0, chores: random.IntN(3) == 0,
		fickle: random.IntN(3) == 0, light: random.IntN(3) == 0,
	}
}

var incidents = flag.Int("incidents", 400, "how many random incidents to join")

func TestNoMessageGetsAnothersError(t *testing.T) {
	all, explained := 0, 0
	for seed := range uint64(*incidents) {
		in := randomIncident(seed)
		dead, right, wrong := in.score(seed)
		if len(wrong) > 0 {
			t.Errorf("seed %d, %v: %d of %d wrong, such as: %s", seed, in, len(wrong), dead, wrong[0])
		}
		if in.explainable() && !in.twins {
			all, explained = all+dead, explained+right
		}
	}
	if t.Logf("%d of %d messages explained", explained, all); explained*100 < all*95 {
		t.Errorf("%d of %d explained", explained, all)
	}
}
