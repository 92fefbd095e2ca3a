package tui

import (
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
