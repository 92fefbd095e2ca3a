package tui

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/internal/demo"
)

// markIncident goes from the home screen to the plan for orders-dlq, by what the screen says to press.
func (term *terminal) markIncident() {
	term.t.Helper()
	term.see("enter shows why they failed")
	term.press("enter")
	term.see("read 300 of about 300", "* accepts the suggestions")
	term.press("*")
	term.see("f repairs these")
	term.press("f")
	term.see("tab fills in the guess")
	term.press("tab")
	term.see("changes 20 of 20 samples")
	term.press("enter")
	term.see("All are marked. p reviews the plan.")
	term.press("p")
	term.see("tab enter sets a dedupe key")
	term.press("tab enter enter")
	term.see("archive duplicates", "Type orders-dlq and press enter")
}

func TestWholeIncidentByKeys(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		incident := startIncident(t, demo.Options{})
		placedBefore := incident.PlacedOrders()
		term := practise(t, incident)
		term.markIncident()
		if sent := len(incident.Orders.Arrivals()); sent > 0 || incident.OrdersDLQ.Len() != 300 {
			t.Fatalf("before the confirmation, %d were sent and %d are left", sent, incident.OrdersDLQ.Len())
		}
		term.enter("orders-dlq")
		term.see("Canary    passed", "✓ Done: 235 sent, 50 archived, 15 duplicate")
		term.press("enter y")
		if report := term.clipboard(); !strings.Contains(report, "INC-1") || !strings.Contains(report, "235") {
			t.Errorf("the report does not tell the incident:\n%s", report)
		}
		if term.keystrokes > 20 {
			t.Errorf("it took %d keystrokes", term.keystrokes)
		}
		t.Logf("%d keystrokes and the typed confirmation", term.keystrokes)

		term.press("esc esc")
		term.see("87 messages in 4 queues")
		term.moveTo("billing-sns-dlq")
		term.press("enter")
		term.see("read 12 of about 12")
		term.press("ctrl+a s p")
		term.see("→ billing")
		term.enter("billing-sns-dlq")
		term.see("Canary    unchecked", "WAITING FOR YOU")
		term.press("c y")
		term.see("12 sent", "✓ Done")

		term.press("esc")
		term.moveTo("payments-dlq.fifo")
		term.press("enter")
		term.see("not seen by the scan")
		term.press("* p")
		term.see("30 seen, up to about 75")
		began := time.Now()
		term.enter("payments-dlq.fifo")
		term.see("75 sent", "✓ Done", "passed: 10 sent, and the consumer's log", "In DLQ    none")
		if took := time.Since(began); took > time.Minute {
			t.Errorf("with a bounce time of 75 minutes, the run took %s on the fake clock", took)
		}
		term.press("esc")
		term.see("0 messages in 4 queues")
		term.press("q")
		if err := term.end(); err != nil {
			t.Errorf("Run returned %v", err)
		}

		if left := incident.OrdersDLQ.Len() + incident.BillingDLQ.Len() + incident.PaymentsDLQ.Len(); left != 0 {
			t.Errorf("%d dead letters are left", left)
		}
		if n := len(incident.Analytics.Arrivals()); n != 0 {
			t.Errorf("analytics was notified %d times", n)
		}
		if billed, paid := len(incident.Billing.Arrivals()), len(incident.Handled(incident.Payments)); billed != 12 || paid != 75 {
			t.Errorf("billing got %d and %d payments were handled, want 12 and 75", billed, paid)
		}
		placed, archived := incident.PlacedOrders(), archivedIDs(t, incident)
		for id, fact := range incident.Truth {
			poison := fact.Cause == demo.MissingCustomer || fact.Cause == demo.NotJSON
			if times := placed[fact.OrderID] - placedBefore[fact.OrderID]; poison != (times == 0) || times > 1 {
				t.Errorf("%s order %s was placed %d times", fact.Cause, fact.OrderID, times)
			}
			if (poison || fact.Cause == demo.SchemaChange) && !archived[id] {
				t.Errorf("%s message %s is not in the archive", fact.Cause, id)
			}
		}
	})
}

func archivedIDs(t *testing.T, incident *demo.Incident) map[string]bool {
	t.Helper()
	store, err := archive.Open(context.Background(), archive.Options{AWS: incident.Config(), Place: incident.ArchivePlace()})
	if err != nil {
		t.Fatal(err)
	}
	ids := map[string]bool{}
	for message, err := range store.Messages(context.Background()) {
		if err != nil {
			t.Fatal(err)
		}
		ids[message.ID] = true
	}
	return ids
}

func TestBrokenConsumerGetsOnlyTheCanary(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		incident := startIncident(t, demo.Options{BrokenConsumer: true})
		term := practise(t, incident)
		term.markIncident()
		term.enter("orders-dlq")
		term.see("Not done", "came back", "c resumes the run")
		if sent := len(incident.Orders.Arrivals()); sent != 10 {
			t.Errorf("%d were sent, want the canary's 10", sent)
		}
		// The marks, and so the fix, outlive the stopped run.
		term.press("esc")
		term.see("all released", "fix, redrive")
		term.press("ctrl+c")
		if err := term.end(); !errors.Is(err, ErrIncomplete) {
			t.Errorf("Run returned %v, want ErrIncomplete", err)
		}
	})
}
