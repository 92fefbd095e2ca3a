package dest_test

import (
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestAnErrorQueueSuggestsItsSource(t *testing.T) {
	for _, c := range []struct {
		errorQueue, source string
		attributes         attributes
	}{
		{"emails-dlq", "emails", nil},
		{"EmailsDLQ", "Emails", nil},
		{"dlq-emails", "emails", nil},
		{"emails-dead-letter.fifo", "emails.fifo", nil},
		{"submit-order_error", "submit-order", sandbox.Text("MT-Reason", "fault")},
		{"faults", "billing", sandbox.Text("MT-Reason", "fault", "MT-Fault-InputAddress", "amazonsqs://us-east-1/billing?durable=true")},
		{"error", "Sales-Orders", sandbox.Text("NServiceBus.AmazonSQS.Headers", `{"NServiceBus.FailedQ":"Sales.Orders"}`)},
		{"poison", "events", sandbox.Text("reason_poisoned", "boom", "topic_poisoned", "events")},
	} {
		inWorld(t, c.errorQueue, func(t *testing.T, w *world) {
			w.dead = w.plain(c.errorQueue)
			m := sandbox.Message{Body: "{}", Attributes: c.attributes}
			if _, err := w.route(w.router(dest.Options{}), m); err == nil || !strings.HasSuffix(err.Error(), "name a destination with --to") {
				t.Errorf("with no such queue: %v", err)
			}
			w.plain(c.source)
			w.wantLeft(w.router(dest.Options{}), m, "--to "+c.source)
		})
	}
}
