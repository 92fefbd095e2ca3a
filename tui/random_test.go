package tui

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/undlq/undlq/internal/demo"
)

var walks = flag.Uint64("walks", 2, "how many random walks to take through the screens")

// TestRandomKeysChangeNothing also shows that no order of keys and sizes makes a screen panic.
// It leaves out the keys that quit, save a file or start an editor.
func TestRandomKeysChangeNothing(t *testing.T) {
	keys := strings.Fields(`enter enter enter enter esc esc esc tab space ctrl+a up down down pgdown
		j k g G J K [ ] / ? ! = * . s S f a b t u l v p p x d D h m o r A L F c i n y`)
	for seed := range *walks {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				t.Chdir(t.TempDir())
				random := rand.New(rand.NewPCG(seed, 0))
				incident := startIncident(t, demo.Options{})
				term := practise(t, incident)
				term.press(strings.Repeat("j ", int(seed%3)) + "enter")
				for range 250 {
					if random.IntN(12) == 0 {
						term.resize(minWidth+random.IntN(90), minHeight+random.IntN(20))
					}
					term.press(keys[random.IntN(len(keys))])
				}
				term.press("ctrl+c")
				if err := term.end(); err != nil {
					t.Errorf("Run returned %v", err)
				}
				if n := incident.Sandbox.Calls("sqs:SendMessage", "sqs:DeleteMessage", "sns:Publish", "sqs:StartMessageMoveTask"); n != 0 {
					t.Errorf("%d calls changed something without a typed name", n)
				}
				if held := incident.OrdersDLQ.InFlight() + incident.PaymentsDLQ.InFlight() + incident.BillingDLQ.InFlight(); held != 0 {
					t.Errorf("%d messages are still held", held)
				}
			})
		})
	}
}
