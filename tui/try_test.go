//go:build unix

package tui

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

// wantsAmount is a handler that notes each call in the file "calls".
const wantsAmount = `echo >>calls; grep -q amount || { echo "KeyError: 'amount'" >&2; exit 1; }`

func wantCalls(t *testing.T, want int) {
	t.Helper()
	if calls, _ := os.ReadFile("calls"); len(calls) != want {
		t.Errorf("the handler was called %d times, want %d", len(calls), want)
	}
}

func TestWhatPassesATrialIsSentAsItWasTried(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		t.Chdir(t.TempDir())
		a := newAccount(t)
		a.seed("boom", `{"total":1}`, `{"total":2}`, `{"other":3}`)
		term := a.triage(t, setup{})
		term.press("f")
		term.enter(`if .total then {amount: .total} else . end`)
		term.press("T")
		term.see("Try 3 messages", "effects are real", "if .total then")
		term.enter(wantsAmount)
		term.see("2 passed, 1 failed", "passed the trial", "KeyError: 'amount'")
		if n := a.Calls("sqs:SendMessage", "sqs:DeleteMessage"); n != 0 || a.dead.InFlight() != 0 {
			t.Errorf("the trial made %d changes, and holds %d messages", n, a.dead.InFlight())
		}
		term.press("*")
		term.see("fix, redrive")
		term.skipCanary()
		term.seeNo("otherwise than they were tried")
		term.enter(a.dead.Name)
		term.see("Done: 2 sent")
		arrived := a.orders.Arrivals()
		if len(arrived) != 2 || !strings.Contains(arrived[0].Body+arrived[1].Body, `{"amount":2}`) || a.dead.Len() != 1 {
			t.Errorf("arrived: %+v; %d left", arrived, a.dead.Len())
		}
		term.press("esc")
		term.see("A run has ended since")
		term.seeNo("fix, redrive")
		wantCalls(t, 3)
	})
}

func TestOneMessageIsTriedAgainAfterAHandlerThatCannotStart(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		t.Chdir(t.TempDir())
		a := newAccount(t)
		a.seed("boom", numbered(3)...)
		term := a.triage(t, setup{readOnly: true})
		term.press("enter T enter")
		term.see("Try 1 message", "name a command or a URL")
		term.enter("./missing")
		term.see("cannot start")
		term.press("r ctrl+u")
		term.send(wantsAmount)
		term.press("tab")
		term.enter("raw")
		term.see("give event, body or payload")
		term.press("ctrl+u")
		term.enter("body")
		term.see("0 passed, 1 failed")
		term.press("enter ] ] ]")
		term.see("The error that the message carries", "KeyError: 'amount'")
		wantCalls(t, 1)
	})
}

func TestAStoppedTrialShowsItsResultsAndNoRowForTheRest(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		t.Chdir(t.TempDir())
		if err := syscall.Mkfifo("stuck", 0o600); err != nil {
			t.Fatal(err)
		}
		a := newAccount(t)
		a.seed("boom", numbered(3)...)
		term := a.triage(t, setup{})
		term.press("T")
		term.send(`if [ -e calls ]; then echo >stuck; sleep 20; fi; echo >>calls`)
		// The fake clock stands still while a process runs, so the key cannot come from this goroutine.
		go func() {
			_, _ = os.ReadFile("stuck")
			_, _ = io.WriteString(term.emulator.InputPipe(), "x")
		}()
		term.press("enter")
		term.see("1 passed, 0 failed, 2 not tried", "Stopped early")
		term.seeNo("not seen")
		wantCalls(t, 1)
	})
}

func TestMessagesWithDifferentEditsAreNotTriedTogether(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("boom", numbered(2)...)
		term := a.triage(t, setup{})
		term.press("enter f")
		term.enter(".n = 9")
		term.press("esc T")
		term.see("different edits")
	})
}

func TestAHandlerThatExpectsABodyIsToldOfTheEvent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("boom", numbered(2)...)
		term := a.triage(t, setup{})
		term.press("T")
		term.see("Cause       boom")
		term.enter(`! grep -q Records`)
		term.see("0 passed, 2 failed", "was given Lambda SQS events")
		term.press("r tab ctrl+u")
		term.enter("body")
		term.see("2 passed, 0 failed")
		term.seeNo("was given Lambda SQS events")
	})
}

func TestUnmarkedMessagesThatPassAreSuggestedForARedrive(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("boom", numbered(2)...)
		term := a.triage(t, setup{})
		term.press("T")
		term.enter(`if grep -q ':0}'; then echo "ConnectTimeout: no answer" >&2; exit 1; fi`)
		term.see("1 passed, 1 failed")
		term.press("* p")
		term.see("1  redrive", "1  leave")
	})
}
