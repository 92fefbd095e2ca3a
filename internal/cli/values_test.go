package cli

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/setting"
)

func TestBadValuesAreWrongUsageBeforeAnyCall(t *testing.T) {
	sb := sandbox.New()
	defer sb.Close()
	sh := newShell(t, sb.Config())
	for want, args := range map[string][]string{
		"the source is missing":  {"redrive", "--yes"},
		"unexpected argument":    {"peek", "a", "b"},
		"an argument is empty":   {"redrive", "", "--yes"},
		"--to is empty":          {"redrive", "q", "--yes", "--to", ""},
		"--logs is empty":        {"peek", "q", "--logs", " "},
		"it is empty":            {"redrive", "q", "--yes", "--where", ""},
		"an empty item":          {"redrive", "q", "--yes", "--id", "a,,b"},
		"1 or more":              {"redrive", "q", "--yes", "--limit", "0"},
		"0 or more":              {"redrive", "q", "--yes", "--expect", "-1"},
		"positive number":        {"redrive", "q", "--yes", "--rate", "0"},
		"with its zone":          {"peek", "q", "--since", "2026-03-01"},
		"later than --until":     {"peek", "q", "--since", "1h", "--until", "2h"},
		"1s to 12h":              {"peek", "q", "--visibility", "13h"},
		"give a duration":        {"redrive", "q", "--yes", "--watch", "-5s"},
		"choose one of":          {"redrive", "q", "--yes", "--in-doubt", "send"},
		`or "never"`:             {"redrive", "q", "--yes", "--max-bounces", "-1"},
		"only once":              {"redrive", "-", "--yes", "--ids-from", "-"},
		"unknown flag: --rate":   {"archive", "q", "--yes", "--to", "x", "--rate", "5"},
		"is not an archive":      {"restore", "orders-dlq", "--yes"},
		"cannot select":          {"move", "start", "q", "--yes", "--cause", "abc"},
		"from 1 to 500":          {"move", "start", "q", "--yes", "--rate", "501"},
		"no such limit":          {"move", "start", "q", "--yes", "--rate", "max"},
		"start, status, cancel":  {"move", "q"},
		"keeps its rules":        {"resume", "--yes", "--fix", "."},
		"save the messages":      {"plan", "-"},
		"bash, zsh, fish":        {"completion", "tcsh"},
		"did you mean list":      {"lsit"},
		"did you mean republish": {"republsh", "q", "--yes"},
	} {
		var got struct{ Error string }
		sh.run(exitUsage, append(args, "--json")...).says(want).decode(&got)
	}
	if sb.Calls() != 0 {
		t.Errorf("AWS was called: %v", sb.CallCounts())
	}
}

func TestOnlyFlagsThatWereGivenChangeAPlan(t *testing.T) {
	cmd := &cobra.Command{}
	s := addScanFlags(cmd)
	s.addGroup(setting.Acting)
	s.addSendFlags()
	err := cmd.ParseFlags([]string{"--keep=false", "--max-bounces", "0", "--canary", "0", "--visibility", "90", "--fix", ".a = 1", "--expect", "0"})
	if err != nil {
		t.Fatal(err)
	}
	plan := dlq.Plan{Keep: true, Force: true, Rate: 7, Canary: 10, Rules: []dlq.Rule{{Action: dlq.Archive}, {Action: dlq.Redrive}}}
	s.apply(&plan)
	want := dlq.Plan{
		Force: true, Rate: 7, Canary: dlq.NoCanary, MaxBounces: 1, Visibility: 90 * time.Second, Expect: new(0),
		Rules: []dlq.Rule{{Action: dlq.Archive}, {Action: dlq.Redrive, Fix: ".a = 1"}},
	}
	if diff := cmp.Diff(want, plan); diff != "" {
		t.Error(diff)
	}
}

func TestParseMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for text, want := range map[string]time.Time{
			"90m":                       time.Now().Add(-90 * time.Minute),
			"2d":                        time.Now().Add(-48 * time.Hour),
			"1d12h ago":                 time.Now().Add(-36 * time.Hour),
			"2026-03-01T03:30:00+01:00": time.Date(2026, 3, 1, 2, 30, 0, 0, time.UTC),
		} {
			if got, err := parseMoment(text); err != nil || !got.at(time.Now()).Equal(want) {
				t.Errorf("parseMoment(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	})
}

func TestWrappingBreaksNoIDAndNoCommand(t *testing.T) {
	got := wrapLines([]string{"order ord-2002 stays; go on with `undlq resume --rate 5`. Then  report", ""}, 10)
	want := []string{"order", "ord-2002", "stays; go", "on with", "`undlq resume --rate 5`.", "Then", "report", ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWords(t *testing.T) {
	for got, want := range map[string]string{
		clip("日本語のエラーメッセージ\x1b", 12): "日本語のエ…", clip("a\x1b[2Jb", 40): `a\x1b[2Jb`,
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
