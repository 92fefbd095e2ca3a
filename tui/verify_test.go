package tui

import (
	"errors"
	"testing"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
)

func TestOtherQueuesCanBeWorkedOnDuringARun(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, term := startSlowRun(t, setup{})
		mails, deadMails := a.CreatePair("mails")
		deadMails.SeedFrom(mails, 3)
		term.press("esc")
		term.see("ctrl+o orders-dlq", "running", "/200")
		for _, key := range []string{"r", "p", "m"} {
			term.press(key)
			term.see("A run is at work on this queue")
		}
		term.press("q")
		term.see("A run is still going")
		term.press("esc ctrl+o")
		term.see("Run on orders-dlq")
		term.seeNo("ctrl+o orders-dlq")
		term.press("space :")
		term.enter("mails-dlq")
		term.see("PAUSED", "3 of")
		term.press("s ctrl+o space esc")
		term.wait(30 * time.Second)
		term.see("orders-dlq ✓ done")
		a.checkEachSentOnce(t, 200)
		if receives := deadMails.Messages()[0].Receives; receives != 1 {
			t.Errorf("the other queue was read %d times", receives)
		}
		term.press("ctrl+o")
		term.see("✓ Done")
		term.press("esc p")
		term.see("Covers")
	})
}

func TestAQueueThatIsOpenedDuringItsRunIsScannedAfterwards(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, term := startSlowRun(t, setup{})
		term.press(":")
		term.enter("orders-dlq")
		term.see("scanned when its run has ended")
		term.wait(30 * time.Second)
		term.seeNo("scanned when its run has ended")
		a.checkEachSentOnce(t, 200)
	})
}

func TestQuittingStopsARunThatWasLeft(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, term := startSlowRun(t, setup{})
		term.press("esc esc ctrl+c")
		if err := term.end(); !errors.Is(err, ErrInterrupted) || a.dead.InFlight() != 0 || len(a.orders.Arrivals())+a.dead.Len() != 200 {
			t.Errorf("Run returned %v, with %d left and %d held", err, a.dead.Len(), a.dead.InFlight())
		}
	})
}

func TestVerifyFollowsARunToItsBounce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		bodies := numbered(3)
		a.seed("connection timed out", bodies...)
		a.orders.Consume(func(m sandbox.Message) error {
			if m.Body == bodies[1] {
				return errors.New("still broken")
			}
			return nil
		})
		term := a.triage(t, setup{})
		term.press("s")
		term.skipCanary()
		term.enter("orders-dlq")
		term.see("✓ Done", "may still fail and come back", "v verifies")
		term.press("v")
		term.see("3 pending", "check again by", "following")
		term.wait(3 * time.Minute)
		term.see("2 consumed, 1 bounced and 0 pending", "came back to orders-dlq")
		term.seeNo("following")
		term.press("enter")
		term.see("Not over: 1 came back")
		term.press("esc o")
		term.see("1 of")
	})
}
