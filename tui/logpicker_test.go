package tui

import (
	"os"
	"testing"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
)

func TestTheBestGuessOfALogGroupIsOneKeyAway(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.dead.Seed(sandbox.Message{Body: `{"orderId":"ord-48100"}`, SourceARN: a.orders.ARN})
		a.LogGroup("/eks/billing")
		a.LogGroup("/eks/orders-worker").Put("s", time.Now(), "ERROR order ord-48100: KeyError: 'amount'")
		term := a.triage(t, setup{})
		term.press("L")
		term.see("/eks/billing")
		term.press("enter")
		term.see("KeyError: 'amount'")
	})
}

func TestTheLogPromptCompletesGroupsAndFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("billing.log", []byte("ERROR order ord-48100: KeyError: 'amount'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.dead.Seed(sandbox.Message{Body: `{"orderId":"ord-48100"}`, SourceARN: a.orders.ARN})
		a.LogGroup("/eks/billing")
		term := a.triage(t, setup{})
		term.press("L b i l")
		term.see("/eks/billing")
		term.see("./billing.log")
		term.press("down down enter")
		term.see("KeyError: 'amount'")
	})
}
