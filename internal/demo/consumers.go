package demo

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/sandbox"
)

// Handled lists what a queue's consumer has processed successfully, in order.
func (in *Incident) Handled(q *sandbox.Queue) []sandbox.Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.handled[q])
}

// PlacedOrders counts how often the orders worker has placed each order ID.
func (in *Incident) PlacedOrders() map[string]int {
	counts := map[string]int{}
	for _, m := range in.Handled(in.Orders) {
		counts[gjson.Get(unwrap(m.Body), "orderId").Str]++
	}
	return counts
}

var errFailed = errors.New("the consumer failed")

func (in *Incident) startConsumers() {
	in.consume(in.Orders, in.placeOrder)
	in.consume(in.Payments, in.capturePayment)
	for _, q := range []*sandbox.Queue{in.Billing, in.Analytics, in.Notifications} {
		in.consume(q, func(sandbox.Message) bool { return true })
	}
}

func (in *Incident) consume(q *sandbox.Queue, succeeds func(sandbox.Message) bool) {
	q.Consume(func(m sandbox.Message) error {
		in.mu.Lock()
		defer in.mu.Unlock()
		if !succeeds(m) {
			return errFailed
		}
		in.handled[q] = append(in.handled[q], m)
		return nil
	})
}

// placeOrder logs as the worker did during the incident, so that a bounce has evidence too.
func (in *Incident) placeOrder(m sandbox.Message) bool {
	payload := unwrap(m.Body)
	a := attempt{messageID: m.ID, payload: payload, orderID: gjson.Get(payload, "orderId").Str, at: in.Sandbox.Now()}
	switch {
	case !gjson.Valid(payload):
		a.cause = NotJSON
	case !gjson.Get(payload, "amount").Exists():
		a.cause = SchemaChange
	case in.broken.Load():
		a.cause = Timeout
	case strings.HasPrefix(gjson.Get(payload, "customerId").Str, closedAccounts):
		a.cause = MissingCustomer
	}
	in.logOrder(a)
	return a.cause == ""
}

func (in *Incident) capturePayment(m sandbox.Message) bool {
	broken := in.broken.Load()
	in.logPayment(m.Body, in.Sandbox.Now(), broken)
	return !broken
}

// unwrap removes one SNS envelope, if there is one.
func unwrap(body string) string { return cmp.Or(gjson.Get(body, "Message").Str, body) }
