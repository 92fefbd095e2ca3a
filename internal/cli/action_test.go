package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// orders is a queue and its DLQ, on a clock that never makes a test wait.
type orders struct {
	shell
	sb           *sandbox.Sandbox
	source, dead *sandbox.Queue
	ids          []string
}

func withOrders(t *testing.T, deadLetters int, test func(t *testing.T, o orders)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		source, dead := sb.CreatePair("orders")
		test(t, orders{newShell(t, sb.Config()), sb, source, dead, dead.SeedFrom(source, deadLetters)})
	})
}

func (o orders) want(arrived, remaining int) {
	o.t.Helper()
	if got := len(o.source.Arrivals()); got != arrived || o.dead.Len() != remaining || o.dead.InFlight() != 0 {
		o.t.Errorf("%d arrived and %d remain (%d held), want %d and %d", got, o.dead.Len(), o.dead.InFlight(), arrived, remaining)
	}
}

func TestOnlyTheQueuesNameConfirms(t *testing.T) {
	withOrders(t, 30, func(t *testing.T, o orders) {
		for _, answer := range []string{"", "y", "yes", "orders"} {
			o.typing(answer).run(exitError, "redrive", "orders-dlq").says("30  redrive to orders", "Type orders-dlq", "cancelled")
		}
		o.want(0, 30)
	})
}

func TestAPersonGetsACanaryAndAScriptDoesNot(t *testing.T) {
	withOrders(t, 40, func(t *testing.T, o orders) {
		o.source.Consume(func(sandbox.Message) error { return nil })
		var result dlq.Result
		o.typing("orders-dlq").run(exitOK, "redrive", "orders-dlq", "--limit", "20", "--json").says("a canary of 10").decode(&result)
		if result.Canary != dlq.CanaryPassed {
			t.Errorf("a person's canary is %q", result.Canary)
		}
		o.run(exitOK, "redrive", "orders-dlq", "--yes", "--json").decode(&result)
		if result.Canary != dlq.CanaryNone {
			t.Errorf("a script's canary is %q", result.Canary)
		}
		o.want(40, 0)
	})
}

func TestAnUncheckedCanaryNeedsAPerson(t *testing.T) {
	withOrders(t, 50, func(t *testing.T, o orders) { // Nothing consumes, so nothing can be told.
		o.run(exitIncomplete, "redrive", "orders-dlq", "--yes", "--canary", "5").prints("unchecked")
		o.want(5, 45)
		var declined dlq.Result
		o.typing("orders-dlq", "").run(exitIncomplete, "redrive", "orders-dlq", "--json").says("Send the rest? [y/N]").decode(&declined)
		if declined.Interrupted || declined.StoppedBecause != "the canary is unchecked, and the rest were not approved" {
			t.Errorf("declining gives %+v", declined)
		}
		o.want(15, 35)
		o.typing("orders-dlq", "y").run(exitOK, "redrive", "orders-dlq").prints("Done: 35 sent")
		o.want(50, 0)
	})
}

func TestNoBouncesAllowedStopsAtTheFirst(t *testing.T) {
	withOrders(t, 200, func(t *testing.T, o orders) {
		o.source.Update(func(q *sandbox.QueueOptions) { q.Visibility, q.MaxReceives = time.Second, 1 })
		o.source.Consume(func(m sandbox.Message) error {
			if len(o.source.Arrivals()) > 0 && o.source.Arrivals()[0].ID == m.ID {
				return errors.New("still broken")
			}
			return nil
		})
		o.run(exitIncomplete, "redrive", "orders-dlq", "--yes", "--rate", "5", "--max-bounces", "0").prints("Not done", "Bounced 1 message")
	})
}

func TestALogGetsAFewPlainLines(t *testing.T) {
	withOrders(t, 300, func(t *testing.T, o orders) {
		got := o.run(exitOK, "redrive", "orders-dlq", "--yes", "--rate", "5").says("/300 5.0/s", "s left")
		if lines := strings.Count(got.stderr, "/300"); lines < 4 || lines > 8 || strings.ContainsAny(got.stderr, "\x1b\r█") {
			t.Errorf("a minute's run logged:\n%s", got.stderr)
		}
	})
}

func TestADryRunShowsTheFix(t *testing.T) {
	withOrders(t, 2, func(t *testing.T, o orders) {
		o.run(exitOK, "redrive", "orders-dlq", "--dry-run", "--fix", "{amount: .n}").
			prints("2  fix, then redrive to orders", `"amount": 1`, "drops ", "Nothing was changed")
		o.want(0, 2)
	})
}

func TestIDFlagsMustBothHold(t *testing.T) {
	withOrders(t, 6, func(t *testing.T, o orders) {
		list := strings.Join(o.ids[:3], "\n")
		o.piping(list).run(exitUsage, "redrive", "orders-dlq", "--yes", "--ids-from", "-", "--id", o.ids[5])
		o.typing(list).run(exitUsage, "redrive", "orders-dlq", "--ids-from", "-").says("--yes")
		o.piping(list).run(exitOK, "redrive", "orders-dlq", "--yes", "--ids-from", "-", "--id", o.ids[2]+","+o.ids[5])
		o.want(1, 5)
	})
}

func TestFlagsNarrowAndOutrankAPlanFile(t *testing.T) {
	withOrders(t, 20, func(t *testing.T, o orders) {
		plan := "version: 1\nsource: " + o.dead.ARN + "\nrate: 1\nrules:\n  - action: redrive\n    select: {where: '.n < 10'}\n"
		o.piping(plan).run(exitOK, "apply", "-", "--yes", "--where", ".n % 2 == 0", "--where", ".n == 9", "--rate", "77").says("77/s")
		o.want(6, 14)
	})
}

func TestPlanKeepsAnEditedFile(t *testing.T) {
	withOrders(t, 3, func(t *testing.T, o orders) {
		path := filepath.Join(t.TempDir(), "plan.yaml")
		o.run(exitOK, "plan", "orders-dlq", "--output", path, "--rate", "7").prints("undlq apply")
		o.run(exitError, "plan", "orders-dlq", "--output", path).says("exists")
		if text, err := os.ReadFile(path); err != nil || !strings.Contains(string(text), "\nrate: 7") {
			t.Errorf("the plan is (%v):\n%s", err, text)
		}
	})
}

func TestPeekShoutsAboutANearExpiry(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		o.dead.Update(func(q *sandbox.QueueOptions) { q.Retention = 96 * time.Hour })
		o.dead.Seed(sandbox.Message{Body: "{}", SentAt: time.Now().Add(-95 * time.Hour)})
		o.run(exitOK, "peek", "orders-dlq").prints("! Expires in 1h", "undlq archive orders-dlq --keep")
	})
}

func TestPeekPrintsMessagesAsLinesOrInItsObject(t *testing.T) {
	withOrders(t, 4, func(t *testing.T, o orders) {
		if got := o.run(exitOK, "peek", "orders-dlq", "--messages"); strings.Count(got.stdout, "\n") != 4 {
			t.Errorf("want a line for each message, got:\n%s", got.stdout)
		}
		var got struct {
			Scanned  int
			Messages []dlq.Message
		}
		o.run(exitOK, "peek", "orders-dlq", "--messages", "--json", "--id", o.ids[1]).decode(&got)
		if len(got.Messages) != 1 || got.Messages[0].Body != `{"n":1}` {
			t.Errorf("got %+v", got)
		}
	})
}

func TestMoveExitCodes(t *testing.T) {
	withOrders(t, 100, func(t *testing.T, o orders) {
		o.run(exitError, "move", "status", "orders-dlq")
		o.run(exitOK, "move", "start", "orders-dlq", "--dry-run").prints("about 100 messages to orders")
		o.typing("no").run(exitError, "move", "start", "orders-dlq").says("cancelled")
		o.want(0, 100)
		o.run(exitOK, "move", "start", "orders-dlq", "--yes", "--rate", "1").prints("RUNNING", "undlq move cancel orders-dlq")
		o.run(exitOK, "move", "cancel", "orders-dlq", "--wait").prints("CANCELLED")
		o.run(exitIncomplete, "move", "status", "orders-dlq", "--wait")

		o.dead.Hold(3, time.Hour)
		var move dlq.Move
		o.run(exitIncomplete, "move", "start", "orders-dlq", "--yes", "--wait", "--json").decode(&move)
		if move.Status != dlq.MoveCompleted || move.Remaining != 3 {
			t.Errorf("with three held, got %+v", move)
		}
	})
}

func TestAPlanCanDeclineTheCanary(t *testing.T) {
	withOrders(t, 20, func(t *testing.T, o orders) {
		path := filepath.Join(t.TempDir(), "plan.yaml")
		plan := dlq.Plan{Source: "orders-dlq", Canary: dlq.NoCanary, Rules: []dlq.Rule{{Action: dlq.Redrive}}}
		if err := os.WriteFile(path, dlq.FormatPlan(plan, nil), 0o600); err != nil {
			t.Fatal(err)
		}
		o.typing("orders-dlq").run(exitOK, "apply", path).prints("Done: 20 sent")
		o.want(20, 0)
	})
}

func TestAProposalCountsWhatAFIFOQueueHides(t *testing.T) {
	var out strings.Builder
	showSteps(newStream(&out), &dlq.Proposal{
		Plan: dlq.Plan{Rules: []dlq.Rule{{Action: dlq.Redrive}}}, Selected: 30, Prediction: dlq.Result{Unreached: 45},
		Steps: []dlq.Step{{Action: dlq.Redrive, Outcome: dlq.Sent, Count: 30}},
	})
	if !strings.Contains(out.String(), "about 30  redrive\n  about 45  not seen yet") {
		t.Error(out.String())
	}
}
