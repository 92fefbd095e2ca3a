package tui

import (
	"testing"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
)

func TestLogsThatJoinNothingLeadToAKeyThatDoes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.CreateFunction("worker", sandbox.FunctionOptions{LogGroup: "/worker"}).Map(a.orders.ARN, sandbox.MappingOptions{})
		for _, order := range []string{"41", "42"} {
			a.dead.Seed(sandbox.Message{Body: `{"orderId":` + order + `}`, SourceARN: a.orders.ARN})
			a.LogGroup("/worker").Put("s", time.Now(), "ERROR order "+order+": no stock")
		}
		term := a.triage(t, setup{})
		term.see("2 error lines; none names a message", "Press J", "not tied to any message", "2 × no stock")
		term.press("J")
		term.enter(".orderId")
		term.see("on .orderId")
		term.seeNo("not tied")
	})
}
