package tui

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/demo"
)

var update = flag.Bool("update", false, "rewrite the screens in testdata")

var (
	runIDEnd = regexp.MustCompile(`(\d{8}-\d{6}-)\w{4}`)
	spinner  = regexp.MustCompile(`[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]`)
)

// golden compares the screen, at 80×24 and at a wide size, with testdata/NAME.txt.
func (term *terminal) golden(name string) {
	term.t.Helper()
	var screens strings.Builder
	term.resize(minWidth, minHeight)
	term.seeNo("too small")
	for _, size := range [][2]int{{140, 36}, {80, 24}} {
		term.resize(size[0], size[1])
		fmt.Fprintf(&screens, "--- %d×%d\n%s\n", size[0], size[1], term.screen())
	}
	got := spinner.ReplaceAllString(runIDEnd.ReplaceAllString(screens.String(), "${1}xxxx"), "⠋")
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			term.t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		term.t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), got); diff != "" {
		term.t.Errorf("%s differs (-want +got). If that is meant, run: go test ./tui -update\n%s", path, diff)
	}
}

func TestGoldenBrowsing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		term := practise(t, startIncident(t, demo.Options{}))
		for _, step := range []struct{ keys, shows, name string }{
			{"", "shows the evidence", "home"},
			{"?", "Keys: Queues", "help"},
			{"esc d", "Evidence", "doctor"},
			{"esc t G", "shows the evidence", "topics"},
			{"x", "blocked", "explain"},
			{"esc esc m", "Type orders-dlq", "move"},
			{"esc enter", "all released", "triage"},
			{"j enter", "[payload]", "messages"},
			{"enter ] ] ]", "[logs]", "message"},
			{"esc esc f tab", "changes 20 of 20", "repair"},
			{"enter * p", "Covers", "plan"},
			{"tab", "Send one message for each", "settings"},
			{"esc esc esc y j enter", "not seen by the scan", "fifo-causes"},
			{"s ]", "BLOCKED", "fifo-groups"},
		} {
			term.press(step.keys)
			term.see(step.shows)
			term.golden(step.name)
		}
	})
}

func TestGoldenActing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.CreateBucket("kept")
		a.seed("connection timed out", numbered(40)...)
		a.seed("KeyError: 'sku'", `{"order":1}`, `{"order":2}`)
		term := a.triage(t, setup{Options: Options{Incident: "INC-7", Defaults: dlq.Plan{ArchiveTo: "s3://kept/INC-7"}}})
		term.press("s a p")
		term.see("Covers")
		term.enter("orders-dlq")
		term.see("WAITING FOR YOU")
		term.wait(10 * time.Second)
		term.golden("run")
		term.press("c y")
		term.wait(10 * time.Second)
		term.see("✓ Done")
		term.golden("run-ended")
		term.press("enter")
		term.see("y copies this")
		term.golden("report")
		term.press("esc esc h")
		term.see("Outcome")
		term.golden("history")

		a.dead.SeedFrom(a.orders, 100)
		if err := a.dead.StartMove(2); err != nil {
			t.Fatal(err)
		}
		term.press("esc m")
		term.wait(10250 * time.Millisecond)
		term.see("RUNNING: ")
		term.golden("move-running")
	})
}
