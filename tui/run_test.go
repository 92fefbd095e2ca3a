package tui

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// startSlowRun redrives 200 messages at ten a second.
func startSlowRun(t *testing.T, s setup) (account, *terminal) {
	a := newAccount(t)
	a.seed("connection timed out", numbered(200)...)
	s.Defaults.Rate = 10
	term := a.triage(t, s)
	term.press("s")
	term.skipCanary()
	term.enter("orders-dlq")
	term.see("Running", "Safe to quit")
	term.wait(3 * time.Second)
	return a, term
}

func (a account) checkEachSentOnce(t *testing.T, n int) {
	t.Helper()
	got, want := sandbox.Bodies(a.orders.Arrivals()), numbered(n)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || a.dead.Len() != 0 {
		t.Errorf("%d arrived and %d are left, want each of %d once", len(got), a.dead.Len(), n)
	}
}

func TestQuittingMidRunStopsCleanlyAndHistoryResumes(t *testing.T) {
	for name, quit := range map[string]func(*terminal){
		"q":      func(term *terminal) { term.press("q") },
		"ctrl+c": func(term *terminal) { term.press("ctrl+c") },
		"signal": func(term *terminal) { term.interrupt() },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				state := t.TempDir()
				a, term := startSlowRun(t, setup{stateDir: state, Options: Options{Profile: "on call"}})
				term.see("prints the command to resume it") // With the profile, the command would be cut off.
				quit(term)
				if err := term.end(); !errors.Is(err, ErrInterrupted) {
					t.Errorf("Run returned %v, want ErrInterrupted", err)
				}
				if words := term.lastWords(); !regexp.MustCompile(`To resume: undlq resume \d{8}-\S+ --profile 'on call'`).MatchString(words) {
					t.Errorf("the last words do not say how to resume:\n%s", words)
				}
				sent := len(a.orders.Arrivals())
				if sent == 0 || sent == 200 || sent+a.dead.Len() != 200 || a.dead.InFlight() != 0 {
					t.Fatalf("%d were sent, %d are left and %d are held", sent, a.dead.Len(), a.dead.InFlight())
				}

				term = open(t, a.Config(), setup{stateDir: state})
				term.press("h")
				term.see("interrupted", "c resumes it")
				term.press("c")
				term.see("Covers")
				term.change("Rate", "max")
				term.see("full speed")
				term.enter("orders-dlq")
				term.see("✓ Done")
				a.checkEachSentOnce(t, 200)
			})
		})
	}
}

func TestPauseRateStopAndGoOn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, term := startSlowRun(t, setup{})
		sentIn := func(d time.Duration) int {
			term.wait(time.Second)
			before := len(a.orders.Arrivals())
			term.wait(d)
			return len(a.orders.Arrivals()) - before
		}
		term.press("space")
		term.see("PAUSED")
		if n := sentIn(dlq.DefaultVisibility + time.Second); n != 0 {
			t.Errorf("%d were sent while paused", n)
		}
		term.press("space =")
		term.enter("fast")
		term.see("give a positive number")
		term.press("ctrl+u")
		term.enter("4")
		term.press("-")
		term.see("sends at 2/s")
		if n := sentIn(10 * time.Second); n < 15 || n > 25 {
			t.Errorf("%d were sent in 10 s at 2/s", n)
		}
		term.press("+ x")
		term.see("Stopped cleanly")
		term.press("c")
		term.see("Covers")
		term.enter("orders-dlq")
		term.see("✓ Done")
		a.checkEachSentOnce(t, 200)
		term.press("q")
		if err := term.end(); err != nil || strings.Contains(term.lastWords(), "To resume") {
			t.Errorf("Run returned %v after:\n%s", err, term.lastWords())
		}
	})
}

func TestOnlyTheTypedNameConfirms(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(5)...)
		term := a.triage(t, setup{})
		term.press("p")
		term.see("Mark something first")
		term.press("r")
		term.see("Mark each cause")
		term.press("s")
		term.skipCanary()
		for _, typed := range []string{"", "y", "orders"} {
			term.press("ctrl+u")
			term.enter(typed)
			term.see("Type orders-dlq first")
		}
		// A changed plan needs the name again.
		term.send("-dlq")
		term.change("Rate", "5")
		term.press("enter")
		term.see("Type orders-dlq first")
		// Nor can a plan be confirmed unseen.
		term.send("orders-dlq")
		term.resize(40, 10)
		term.see("The window is too small", "40×10")
		term.press("enter")
		term.resize(80, 24)
		term.see("What will happen")
		if n := a.Calls("sqs:SendMessage", "sqs:DeleteMessage"); n != 0 {
			t.Fatalf("%d sends and deletes without a confirmation", n)
		}
		term.press("enter")
		term.see("✓ Done")
		a.checkEachSentOnce(t, 5)
	})
}

func TestFailedAndDoubtfulSendsAreNamed(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		ids := a.seed("connection timed out", numbered(1)...)
		a.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		term := a.triage(t, setup{})
		term.press("s")
		term.skipCanary()
		term.enter("orders-dlq")
		term.see("c resumes the run", "1 in doubt", ids[0])
		term.seeNo("✓ Done")
		term.press("q")
		if err := term.end(); !errors.Is(err, ErrIncomplete) {
			t.Errorf("Run returned %v, want ErrIncomplete", err)
		}
	})
}

func TestFailedCheckRefusesThePlanUntilItIsMended(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("bad payload", numbered(3)...)
		bucket := a.CreateBucket("kept")
		term := a.triage(t, setup{Options: Options{Defaults: dlq.Plan{ArchiveTo: "s3://missing/x"}}})
		term.press("a p")
		term.see("✗", "A check failed")
		term.change("Archive to", "s3://kept/x")
		term.see("→ s3://kept/x")
		term.enter("orders-dlq")
		term.see("3 archived", "✓ Done")
		if a.dead.Len() != 0 || len(bucket.Keys()) == 0 {
			t.Fatalf("%d are left, and the bucket has %v", a.dead.Len(), bucket.Keys())
		}

		// The archive opens like a queue, and can be put back.
		term.press("esc h o")
		term.see("read 3 messages", "bad payload")
		term.press("a")
		term.see("nothing to archive")
		term.press("b")
		term.skipCanary()
		term.enter("x")
		term.see("3 sent", "✓ Done")
		if a.dead.Len() != 3 {
			t.Errorf("%d were restored, want 3", a.dead.Len())
		}
	})
}

func TestRepublishNamesWhoIsNotified(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(4)...)
		audit := a.CreateQueue("audit", sandbox.QueueOptions{})
		a.CreateTopic("events", sandbox.TopicOptions{}).Subscribe(sandbox.SubscriptionOptions{Queue: audit})
		term := a.triage(t, setup{})
		term.press("t")
		term.enter("events")
		term.skipCanary()
		term.see("Reaches   audit (sqs, on events): 4 messages")
		term.enter("orders-dlq")
		term.see("✓ Done")
		if n := len(audit.Arrivals()); n != 4 || a.dead.Len() != 0 {
			t.Errorf("audit got %d and %d are left", n, a.dead.Len())
		}
	})
}

func TestReadOnlyPlanIsExplainedSavedAndCopied(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(3)...)
		a.seed("KeyError: 'sku'", "{}")
		term := a.triage(t, setup{readOnly: true})
		term.see("READ-ONLY")
		term.press("s p")
		term.see("Covers", "can be saved or copied, but not run")
		term.change("Rate", "7")
		term.see("7/s")
		term.press("enter y")
		if command := term.clipboard(); !regexp.MustCompile(`^undlq redrive ` + a.dead.ARN + ` --cause \w+ --rate 7 --canary 10 --endpoint-url \S+$`).MatchString(command) {
			t.Errorf("copied %q", command)
		}

		// Two actions take a plan file, and an existing file is replaced only on request.
		path := filepath.Join(t.TempDir(), "plan.yaml")
		if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		term.press("esc a p")
		term.see("Covers")
		term.press("y ctrl+u")
		term.enter(path)
		term.see("Replace the file?")
		term.press("y")
		term.see("Copied: undlq apply")
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		plan, err := dlq.ParsePlan(path, data)
		if err != nil || len(plan.Rules) != 2 || plan.Rules[0].Action != dlq.Redrive || plan.Rules[1].Action != dlq.Archive {
			t.Errorf("the saved plan is %+v, %v", plan, err)
		}

		term.press("esc m")
		term.see("READ-ONLY: no move task can be started")
		if n := a.Calls("sqs:SendMessage", "sqs:DeleteMessage", "sqs:StartMessageMoveTask"); n != 0 {
			t.Errorf("%d calls changed something", n)
		}
	})
}

func TestMoveTaskStartsCancelsAndCompletes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.dead.SeedFrom(a.orders, 100)
		term := open(t, a.Config(), setup{})
		term.see("orders-dlq")
		term.press("m tab")
		term.enter("501")
		term.see("SQS moves from 1 to 500")
		term.press("ctrl+u")
		term.enter("5")
		term.see("about 100", "5/s")
		term.enter("orders-dlq")
		term.see("RUNNING: ")
		term.wait(4 * time.Second)
		term.press("x enter")
		term.see("RUNNING: ")
		term.press("x y")
		term.see("CANCELLED: ")
		if moved := a.orders.Len(); moved == 0 || moved == 100 || moved+a.dead.Len() != 100 {
			t.Fatalf("%d moved and %d are left", moved, a.dead.Len())
		}
		term.press("r")
		term.see("cancelled, ")
		term.enter("orders-dlq")
		term.see("orders-dlq is empty")
		a.checkEachSentOnce(t, 100)
	})
}

func TestMoveTaskOfSomeoneElseIsShown(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.dead.SeedFrom(a.orders, 100)
		term := open(t, a.Config(), setup{})
		term.see("orders-dlq")
		if err := a.dead.StartMove(1); err != nil {
			t.Fatal(err)
		}
		term.see("A move task is running")
		term.press("m")
		term.see("RUNNING: ", "/100")
	})
}

func TestQuittingSaysThatAMoveTaskGoesOn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.dead.SeedFrom(a.orders, 1000)
		term := a.triage(t, setup{})
		term.press("m")
		term.see("about 1,000")
		term.enter("orders-dlq")
		term.see("RUNNING: ")
		a.ResetCalls()
		term.press("esc q")
		if err := term.end(); err != nil || !strings.Contains(term.lastWords(), "undlq move status "+a.dead.ARN) {
			t.Errorf("Run returned %v after:\n%s", err, term.lastWords())
		}
		if n := a.Calls("sqs:ReceiveMessage"); n != 0 {
			t.Errorf("going back received %d times from a queue that is being moved", n)
		}
	})
}
