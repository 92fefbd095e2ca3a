package tui

import (
	"fmt"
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

// clickOn presses and releases the left button on the first row that has the text.
func (term *terminal) clickOn(text string) {
	term.t.Helper()
	row := slices.IndexFunc(strings.Split(term.screen(), "\n"), func(line string) bool { return strings.Contains(line, text) })
	if row < 0 {
		term.t.Fatalf("%q is not on the screen:\n%s", text, term.screen())
	}
	term.send(fmt.Sprintf("\x1b[<0;12;%[1]dM\x1b[<0;12;%[1]dm", row+1))
}

func (term *terminal) seeCursorOn(text string) {
	term.t.Helper()
	if !regexp.MustCompile("❯ .*" + regexp.QuoteMeta(text)).MatchString(term.screen()) {
		term.t.Fatalf("the cursor is not on %q:\n%s", text, term.screen())
	}
}

func TestASlipAfterASettingDoesNotTurnTheNameIntoHotkeys(t *testing.T) {
	for _, slip := range []string{"esc", "tab", "tab esc"} {
		inBubble(t, func(t *testing.T) {
			a := newAccount(t)
			a.seed("connection timed out", numbered(5)...)
			term := a.triage(t, setup{})
			term.press("s")
			term.skipCanary()
			term.press(slip)
			term.enter("orders-dlq")
			term.see("5 sent")
			a.checkEachSentOnce(t, 5)
		})
	}
}

func TestWebhookURLIsOfferedOnlyForMessagesThatFailedAtOne(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.dead.SeedN(3, func(int) sandbox.Message { return sandbox.Message{Body: "{}"} })
		term := a.triage(t, setup{})
		term.resize(130, 40)
		term.press("s p")
		term.see("What will happen", "Max bounces", "3 messages")
		term.seeNo("Webhook URL")
	})
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		dead := a.CreateQueue("hooks-dlq", sandbox.QueueOptions{})
		hook := a.CreateTopic("events", sandbox.TopicOptions{}).
			Subscribe(sandbox.SubscriptionOptions{Protocol: "https", Endpoint: "https://example.com/hook", DeadLetter: dead})
		dead.SeedN(1, func(int) sandbox.Message { return hook.Queued(sandbox.Notification{Body: "{}"}, time.Now()) })
		term := open(t, a.Config(), setup{Options: Options{Source: dead.Name}})
		term.see("Mark each cause")
		term.press("s p")
		term.see("1 message")
		term.press("tab")
		term.moveTo("Webhook URL")
	})
}

func TestTheFooterOffersOnlyKeysThatWork(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(2)...)
		term := a.triage(t, setup{})
		term.seeNo("p plan")
		term.press("p")
		term.see("Mark something first")
		term.press("s")
		term.see("p plan")
		term.seeNo("* suggested")
	})
}

func TestPromptsCompleteButNeverPickByThemselves(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		t.Chdir(t.TempDir())
		if err := os.MkdirAll("dumps", 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join("dumps", "monday.jsonl"), []byte(`{"MessageId":"m1","Body":"{}"}`+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		a := newAccount(t)
		a.CreateQueue("orders-retry", sandbox.QueueOptions{})
		a.seed("connection timed out", numbered(2)...)
		term := a.triage(t, setup{})
		term.resize(160, 30)
		term.press("S")
		term.send("retry")
		term.see("orders-retry")
		term.press("enter")
		term.see("redrive → retry")
		term.press("S")
		term.send("retry")
		term.press("down enter")
		term.see("redrive → orders-retry")
		term.press("u :")
		term.send("du")
		term.press("tab")
		term.see("› ./dumps/", "./dumps/monday.jsonl")
		term.press("tab enter")
		term.see("Queues › monday.jsonl", "Mark each cause")
	})
}

func TestPurgePointsToArchive(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(2)...)
		term := a.triage(t, setup{})
		for _, command := range []string{"purge", "delete orders-dlq", "drop"} {
			term.press(":")
			term.enter(command)
			term.see("never deletes", "archive them")
			term.press("esc")
		}
		term.see("Mark each cause")
		term.send("\x1b[3~")
		term.see("never deletes", "a archives")
	})
}

func TestEncryptionIsOfferedOnlyToAPlanThatArchives(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.CreateBucket("vault")
		a.seed("connection timed out", numbered(2)...)
		term := a.triage(t, setup{Options: Options{Defaults: dlq.Plan{ArchiveTo: "s3://vault/aside"}}})
		term.resize(130, 40)
		term.press("s p")
		term.see("2 messages", "Max bounces")
		term.seeNo("S3 encryption")
		term.press("esc a p")
		term.see("2 messages", "S3 encryption")
	})
}

func TestOneKeySaysWhatIsKeptAndRemovesIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, state := newAccount(t), t.TempDir()
		a.seed("connection timed out", numbered(2)...)
		saved := func() int {
			files, _ := filepath.Glob(filepath.Join(state, "snapshots", "*", "*", "messages"))
			return len(files)
		}
		term := a.triage(t, setup{stateDir: state})
		term.press("K")
		term.see("are kept for 15 days")
		before := saved()
		term.press("y")
		term.see("Removed 1 saved scan", "Dead-letter queues")
		if before != 1 || saved() != 0 {
			t.Errorf("%d scans before, and %d after", before, saved())
		}
	})
}

func TestTheMouseScrollsAndSelects(t *testing.T) {
	const wheelDown, wheelUp, mouseOn = "\x1b[<65;10;10M", "\x1b[<64;10;10M", "\x1b[?1002h"
	inBubble(t, func(t *testing.T) {
		t.Setenv("UNDLQ_NO_MOUSE", "")
		a := newAccount(t)
		a.seed("connection timed out", numbered(9)...)
		a.seed("no such customer", numbered(8)...)
		a.seed("quota exceeded", numbered(7)...)
		term := a.triage(t, setup{})
		term.send(wheelDown)
		term.seeCursorOn("no such customer")
		term.clickOn("quota exceeded")
		term.seeCursorOn("quota exceeded")
		term.send(wheelUp + wheelUp)
		term.press("=")
		term.send("\x1b[<0;3;6M") // The row under a dialog is out of reach.
		term.press("esc")
		term.seeCursorOn("connection timed out")
		term.press("M")
		if out := term.output(); strings.LastIndex(out, "\x1b[?1002l") < strings.Index(out, mouseOn) || !strings.Contains(out, mouseOn) {
			t.Error("the mouse was not turned on at the start and off by M")
		}
	})
	inBubble(t, func(t *testing.T) {
		t.Setenv("UNDLQ_NO_MOUSE", "1")
		if term := open(t, newAccount(t).Config(), setup{}); strings.Contains(term.output(), mouseOn) {
			t.Error("UNDLQ_NO_MOUSE left the mouse on")
		}
	})
}

func TestOneKeyCopiesTheShortReport(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(5)...)
		term := a.triage(t, setup{})
		term.press("a p")
		term.see("5 messages")
		term.enter("orders-dlq")
		term.see("5 archived", "Y copy status")
		term.press("Y")
		term.see("Copied the status")
		report, err := term.options.Engine.Report(t.Context(), dlq.ReportOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if got := term.clipboard(); got != report.Short() || !strings.Contains(got, "`orders-dlq`: finished.\n5 messages: 5 archived.\n") {
			t.Errorf("the clipboard has:\n%s", got)
		}
	})
}
