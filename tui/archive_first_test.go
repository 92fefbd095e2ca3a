package tui

import (
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestAFIFOQueueIsArchivedFirstAndSentInOrder(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		incident := startIncident(t, demo.Options{})
		term := practise(t, incident)
		term.see("payments-dlq.fifo")
		term.moveTo("payments-dlq.fifo")
		term.press("enter")
		term.see("not seen by the scan")
		term.press("G")
		term.see("A archives the queue")
		term.press("A")
		term.see("about 75 messages", "the archive opens for triage")
		if incident.PaymentsDLQ.Len() != 75 {
			t.Fatal("the queue changed before the confirmation")
		}
		term.enter("payments-dlq.fifo")
		term.see("payments-dlq.fifo-archive", "read 75")
		term.seeNo("not seen by the scan")
		term.press("* p")
		term.see("75 messages")
		term.seeNo("no log of the")
		term.enter("payments-dlq.fifo-archive")
		term.see("75 sent", "✓ Done")
		term.press("enter y")
		if report := term.clipboard(); !strings.Contains(report, "INC-1") || !strings.Contains(report, "75 dead letters") {
			t.Errorf("the report is not of the whole incident:\n%s", report)
		}
		if left, paid := incident.PaymentsDLQ.Len(), len(incident.Handled(incident.Payments)); left != 0 || paid != 75 {
			t.Errorf("%d are left, and %d were handled", left, paid)
		}
	})
}

func TestArchivingFirstMakesOneIncidentOfItsOwnMessages(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("KeyError: 'amount'", "archived before")
		term := a.triage(t, setup{})
		term.press("a p")
		term.see("Type orders-dlq")
		term.enter("orders-dlq")
		term.see("1 archived")

		a.seed("ConnectTimeout", numbered(3)...)
		term.press(":")
		term.enter("orders-dlq")
		term.see("read 3")
		term.press("A")
		term.see("Type orders-dlq")
		allow := a.Deny("sqs:DeleteMessage")
		term.enter("orders-dlq")
		term.see("c resumes the run")
		allow()
		term.press("c")
		term.see("Type orders-dlq", "the archive opens for triage")
		term.enter("orders-dlq")
		term.see("orders-dlq-archive", "read 3")

		term.press("s")
		term.skipCanary()
		term.enter("orders-dlq-archive")
		term.see("✓ Done: 3 sent")
		term.press("enter y")
		if report := term.clipboard(); !strings.Contains(report, "orders-dlq-2000") || !strings.Contains(report, "3 dead letters") || !strings.Contains(report, "| 3 archived |") {
			t.Errorf("the report is not of both runs:\n%s", report)
		}
		if slices.ContainsFunc(a.orders.Arrivals(), func(m sandbox.Message) bool { return m.Body == "archived before" }) {
			t.Error("an earlier archive was sent too")
		}
	})
}
