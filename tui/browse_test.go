package tui

import (
	"context"
	"errors"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/sandbox"
)

// visitMessage goes through each screen that shows a message's text, and calls look at each.
func (term *terminal) visitMessage(look func()) {
	term.t.Helper()
	for _, keys := range []string{"", "enter", "]", "]", "]", "]", "] enter", "]", "]", "esc esc f", "esc s p", "?"} {
		term.press(keys)
		term.rest()
		look()
	}
	term.press("esc esc u")
}

func TestEscapeCodesNeverReachTheTerminal(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const codes = "\x1b]0;TITLE\a\x1b[5;41mRED\u009b2J\u202e"
		a := newAccount(t)
		a.dead.Seed(sandbox.Message{Body: codes, SourceARN: a.orders.ARN, Attributes: sandbox.Text("ErrorMessage", "oops "+codes, "note", codes)})
		a.seed("escaped in JSON", `{"\u001b]0;TITLE\u0007":"`+"\u009b2J\u202e"+`"}`)
		term := a.triage(t, setup{})
		term.moveTo("oops")
		for _, width := range []int{80, 160} {
			term.resize(width, 24)
			term.visitMessage(func() {})
			term.press("G")
			term.visitMessage(func() {})
			term.moveTo("oops")
		}
		term.see(`\x1b]0;TITLE\x07`)
		for _, code := range []string{"\x1b]0;TITLE", "\x1b[5;41m", "\u009b", "\u202e"} {
			if strings.Contains(term.output(), code) {
				t.Errorf("%q reached the terminal", code)
			}
		}
	})
}

func TestWideCharactersKeepTheBordersInLine(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("在庫が見つかりません 🙂 "+strings.Repeat("注文", 40), `{"顧客":"`+strings.Repeat("é注文🙂", 60)+`"}`)
		term := a.triage(t, setup{})
		for _, width := range []int{80, 61, 133} {
			term.resize(width, 24)
			term.see("在庫が見つかりません")
			term.visitMessage(func() {
				for _, row := range strings.Split(term.screen(), "\n")[2:22] {
					if last := []rune(row)[len([]rune(row))-1]; ansi.StringWidthWc(row) != width || !strings.ContainsRune("│╮╯", last) {
						t.Fatalf("a border is out of line at %d columns:\n%s", width, term.screen())
					}
				}
			})
		}
	})
}

var colourCode = regexp.MustCompile("\x1b\\[(?:[0-9]*;)*(?:3[0-8]|4[0-8]|9[0-7]|10[0-7])(?:[;:][0-9;:]*)?m")

func TestColoursFollowTheBackgroundAndNoColor(t *testing.T) {
	for name, c := range map[string]struct {
		background color.Color
		noColour   string
		want       string
	}{
		"dark":     {color.Black, "", "122;176;255"},
		"light":    {color.White, "", "21;89;199"},
		"NO_COLOR": {color.Black, "any value", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				t.Setenv("NO_COLOR", c.noColour)
				a := newAccount(t)
				a.seed("connection timed out", numbered(3)...)
				term := a.triage(t, setup{prepare: func(e *vt.Emulator) { e.SetBackgroundColor(c.background) }})
				term.see("❯")
				term.visitMessage(func() {})
				if coloured := colourCode.MatchString(term.output()); coloured != (c.want != "") || !strings.Contains(term.output(), c.want) {
					t.Errorf("coloured is %t, and %q was wanted", coloured, c.want)
				}
			})
		})
	}
}

func TestKeysAnswerWhileAWSHangsAndLeavingReleases(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(500)...)
		a.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:ReceiveMessage" && call.N > 10 {
				return &sandbox.Fault{Delay: 10 * time.Second}
			}
			return nil
		})
		term := open(t, a.Config(), setup{Options: Options{Source: "orders-dlq"}})
		term.see("of about 500", "connection timed out")
		if a.dead.InFlight() == 0 {
			t.Fatal("the scan holds nothing, so it is not under way")
		}
		term.press("s")
		if screen := term.screen(); !strings.Contains(screen, "Wait until all is read") {
			t.Fatalf("the key was not answered at once:\n%s", screen)
		}
		term.press("esc q")
		if err := term.end(); err != nil || a.dead.InFlight() != 0 {
			t.Errorf("Run returned %v with %d messages held", err, a.dead.InFlight())
		}
	})
}

func TestErrorsAppearInPlaceWithTheirFix(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(3)...)
		allow := a.Deny("sqs:ListQueues", "sqs:ReceiveMessage", "sts:GetCallerIdentity")
		term := open(t, a.Config(), setup{})
		term.see("`undlq iam` prints the policy", "r tries again", "account ?")
		term.press("!")
		term.see("identity not checked")
		term.press("esc o")
		term.enter("no-such-queue")
		term.see("no-such-queue in us-east-1")
		term.press("esc o")
		term.enter("orders-dlq")
		term.see("sqs:ReceiveMessage")
		allow()
		term.press("r")
		term.see("read 3 of about 3")
	})
}

func TestGuardedQueueIsReadOnlyOnRequest(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.orders.Seed(sandbox.Message{Body: "{}"})
		term := open(t, a.Config(), setup{Options: Options{Source: "orders"}})
		term.see("redrive policy of its own", "F reads it anyway")
		term.press("F enter")
		if n := a.Calls("sqs:ReceiveMessage"); n != 0 {
			t.Fatalf("%d receives without consent", n)
		}
		term.press("F y")
		term.see("read 1 of about 1")
	})
}

func TestFilterSelectAndMarkSingleMessages(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(30)...)
		term := a.triage(t, setup{})
		term.press("/")
		term.send(`"n":2`)
		term.see("11 of 30 match")
		term.press("ctrl+u")
		term.send(".n >")
		term.see("the filter is not valid")
		term.enter("= 25")
		term.see("5 of 30 match")
		term.press("ctrl+a s j l y")
		if got := term.clipboard(); got != `{"n":27}` {
			t.Errorf("copied %q", got)
		}
		term.press("esc g v j j s esc")
		term.see("7 of 30 marked")
		term.press("esc")
		term.see("will be dropped")
		term.press("n")
		term.press("p")
		term.see("too few messages for a canary", "23  leave")
		term.enter("orders-dlq")
		term.see("7 sent", "✓ Done")
		got := sandbox.Bodies(a.orders.Arrivals())
		slices.Sort(got)
		if want := `{"n":0} {"n":1} {"n":25} {"n":27} {"n":28} {"n":29} {"n":2}`; strings.Join(got, " ") != want {
			t.Errorf("sent %s, want %s", got, want)
		}
	})
}

func TestRegroupFoldsTheTailAndMarksAGroup(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", numbered(200)...)
		term := a.triage(t, setup{})
		term.press("=")
		term.enter(".n |")
		term.see("✗")
		term.enter(` if . < 150 then "low" else . end`)
		term.see("Grouped by", `150  "low"`)
		term.press("G")
		term.see("41 smaller causes")
		term.press("a g s")
		term.skipCanary()
		term.enter("orders-dlq")
		term.see("✓ Done", "150 sent, 41 archived")
		if a.dead.Len() != 9 {
			t.Errorf("%d are left, want the 9 unmarked", a.dead.Len())
		}
	})
}

func TestRepairShowsFailuresAndSendsTheFix(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("KeyError: 'amount'", `{"total":10.10,"id":9007199254745019}`)
		term := a.triage(t, setup{})
		term.press("f")
		term.enter(".id.x = 1")
		term.see("This fix fails on every sample")
		term.press("ctrl+u")
		term.send(".amount = .total | del(.total)")
		term.see(`+   "amount": 10.10`, "drops")
		term.press("enter")
		term.skipCanary()
		term.enter("orders-dlq")
		term.see("✓ Done")
		if got := sandbox.Bodies(a.orders.Arrivals()); !slices.Equal(got, []string{`{"id":9007199254745019,"amount":10.10}`}) {
			t.Errorf("sent %s", got)
		}
	})
}

func TestGuessRenames(t *testing.T) {
	for _, c := range []struct{ name, broken, sound, want string }{
		{"moved", `{"version":2,"total":{"value":1,"currency":"EUR"}}`, `{"version":1,"amount":5,"currency":"GBP"}`,
			`.amount = .total.value | .currency = .total.currency | .version = 1`},
		{"respelled", `{"order_id":"a","note":"b"}`, `{"orderId":"c"}`, `.orderId = .order_id`},
		{"ambiguous", `{"a":1,"b":2}`, `{"amount":5}`, ``},
		{"one field for two", `{"total":1}`, `{"amount":5,"tax":1}`, ``},
		{"only a version", `{"version":2}`, `{"version":1}`, ``},
		{"a key that is jq", `{"x | halt":1}`, `{"amount":5}`, ``},
		{"not JSON", `oops`, `{"amount":5}`, ``},
	} {
		if got := guessRenames(c.broken, c.sound); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestEditorChangesOneMessage(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the editor here is a shell command")
	}
	inBubble(t, func(t *testing.T) {
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		a := newAccount(t)
		a.seed("KeyError: 'amount'", `{"sum":10.10,"z":"<b>"}`, `{"sum":2}`)
		term := a.triage(t, setup{})
		term.press("enter")
		for editor, want := range map[string]string{"true": "was not changed", "false": "the editor failed"} {
			t.Setenv("VISUAL", editor)
			term.press("e")
			term.see(want)
			// A read of an input that is no file cannot be cancelled, so the one from before the editor takes a key.
			term.press("g")
		}
		t.Setenv("VISUAL", "sed -i.bak s/sum/amount/")
		term.press("e")
		term.see("Use this edit?", `+ "amount": 10.10`)
		term.press("g y")
		term.see("edit, redrive")
		if drafts, _ := filepath.Glob(filepath.Join(temporary, "undlq-edit-*")); len(drafts) > 0 {
			t.Errorf("%v was left behind", drafts)
		}
		term.press("j s")
		term.skipCanary()
		term.enter("orders-dlq")
		term.see("✓ Done")
		got := sandbox.Bodies(a.orders.Arrivals())
		slices.Sort(got)
		if want := []string{`{"amount":10.10,"z":"<b>"}`, `{"sum":2}`}; !slices.Equal(got, want) {
			t.Errorf("sent %s, want %s", got, want)
		}
	})
}

func TestFileOpensWithoutAWSAndALongBodyIsSavedNotCopied(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		folder := t.TempDir()
		body := strings.Repeat("x", 200_000) + "needle"
		source, saved := filepath.Join(folder, "dead.json"), filepath.Join(folder, "body.txt")
		if err := os.WriteFile(source, fmt.Appendf(nil, `{"Messages":[{"MessageId":"m-1","Body":%q}]}`, body), 0o600); err != nil {
			t.Fatal(err)
		}
		a := newAccount(t)
		a.Hook(func(sandbox.Call) *sandbox.Fault { return &sandbox.Fault{Unreachable: true} })
		term := open(t, a.Config(), setup{Options: Options{Source: source}})
		term.see("read 1 message")
		term.press("enter enter /")
		term.enter("needle")
		term.see("KiB · 100%")
		term.press("y")
		term.see("too long for the clipboard")
		term.press("ctrl+u")
		term.enter(saved)
		term.see("Saved ")
		if data, err := os.ReadFile(saved); err != nil || string(data) != body || term.clipboard() != "" {
			t.Errorf("saved %d bytes (%v), and copied %d", len(data), err, len(term.clipboard()))
		}
	})
}

func TestFIFOGroupsSayWhatBlocksThem(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.orders, a.dead = a.CreatePair("pay.fifo")
		a.dead.SeedN(4, func(i int) sandbox.Message {
			failure := map[bool]string{true: "KeyError: 'card'", false: "connection timed out"}[i == 1]
			return sandbox.Message{Body: fmt.Sprint(i), Group: "merchant-a", SourceARN: a.orders.ARN, Attributes: sandbox.Text("ErrorMessage", failure)}
		})
		term := a.triage(t, setup{})
		term.press("s ]")
		term.see("unmarked: KeyError")
		if row := regexp.MustCompile(`merchant-a +4\+? +1 +0 +2 `); !row.MatchString(term.screen()) {
			t.Errorf("want 1 to send and 2 blocked:\n%s", term.screen())
		}
	})
}

func TestDoctorFixIsCopiedAndExplainFollowsTheMessage(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		incident := startIncident(t, demo.Options{})
		term := practise(t, incident)
		term.press("t")
		term.moveTo("shipment-events")
		term.press("d y")
		if fix := term.clipboard(); !strings.HasPrefix(fix, "aws sqs set-queue-attributes") {
			t.Errorf("copied %q", fix)
		}
		term.press("esc x")
		term.see("blocked")
		term.press("a")
		term.enter("size:Number=big")
		term.see(`"big" is not a number`)
		term.press("ctrl+u")
		term.enter("size:Number=5")
		term.see("size=5", "blocked")
		if n := incident.Sandbox.Calls("sns:Publish", "sqs:ReceiveMessage"); n != 0 {
			t.Errorf("diagnosing made %d calls that publish or receive", n)
		}
	})
}

func TestSwitchProfileAndRegion(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.CreateQueue("dublin-dlq", sandbox.QueueOptions{Region: "eu-west-1"}).Seed(sandbox.Message{Body: "{}"})
		a.SetAccount("staging", "210987654321")
		connect := func(_ context.Context, profile, region string) (*dlq.Engine, aws.Config, error) {
			if profile != "prod" && profile != "staging" {
				return nil, aws.Config{}, errors.New("no such profile")
			}
			config := a.ConfigFor(profile)
			config.Region = region
			engine, err := dlq.New(dlq.Options{AWS: config, StateDir: t.TempDir()})
			return engine, config, err
		}
		term := open(t, a.Config(), setup{Options: Options{Profile: "prod", Profiles: []string{"prod", "staging"}, Connect: connect}})
		term.see("prod · 123456789012 · us-east-1", "orders-dlq")
		term.press("@")
		term.enter("eu-west-1")
		term.see("prod · 123456789012 · eu-west-1", "dublin-dlq")
		term.press("p")
		term.enter("typo")
		term.see("Not switched: no such profile", "dublin-dlq")
		term.press("p down enter")
		term.see("staging · 210987654321 · eu-west-1", "No dead-letter queues")
	})
}
