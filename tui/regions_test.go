package tui

import (
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestHomeListsSeveralRegionsAndWorksInEach(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("ConnectTimeout: no answer", numbered(2)...)
		dead := a.CreateQueue("push-failed", sandbox.QueueOptions{Region: "eu-west-1"})
		source := a.CreateQueue("push", sandbox.QueueOptions{Region: "eu-west-1", DeadLetter: dead})
		dead.SeedFrom(source, 1)
		europe := a.Config()
		europe.Region = "eu-west-1"
		if _, err := idempotency.CreateTable(t.Context(), idempotency.TableOptions{AWS: europe, Table: "undlq"}); err != nil {
			t.Fatal(err)
		}
		a.Hook(func(c sandbox.Call) *sandbox.Fault {
			if c.Region == "ap-south-1" {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		term := open(t, a.Config(), setup{Options: Options{
			Regions: []string{"us-east-1", "eu-west-1", "ap-south-1"}, Defaults: dlq.Plan{Ledger: "dynamodb://undlq", Canary: dlq.NoCanary},
		}})
		term.see("REGION", "orders-dlq", "push-failed", "ap-south-1 is not listed", "123456789012 · us-east-1")
		term.press("j")
		term.see("123456789012 · eu-west-1")
		term.press("enter")
		term.see("Mark each cause")
		term.press("s p")
		term.see("push")
		term.press("enter")
		term.enter("push-failed")
		term.see("1 sent")
		if source.Len() != 1 || dead.Len() != 0 {
			t.Errorf("%d arrived, and %d are left", source.Len(), dead.Len())
		}
	})
}

func TestFilteringMessagesByErrorAndHint(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("ConnectTimeout: no answer in 800 ms", numbered(3)...)
		a.seed("ConnectTimeout: no answer in 900 ms", numbered(2)...)
		term := a.triage(t, setup{})
		term.press("enter")
		for filter, want := range map[string]string{
			"--error 'in 9'": "2 of 5", "--hint transient": "5 of 5", "--hint poison": "0 of 5", "--min-laps 1": "0 of 5", "--hint flaky": "not valid",
		} {
			term.press("/")
			term.send(filter)
			term.see(want)
			term.press("esc")
		}
	})
}
