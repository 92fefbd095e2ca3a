package report

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/sandbox"
)

const ordersDLQ = "arn:aws:sqs:us-east-1:123456789012:orders-dlq"

// writtenHistory is an engine whose runs are put on record directly, to stage what is hard to make happen.
type writtenHistory struct {
	*workspace.Workspace
	t        *testing.T
	sandbox  *sandbox.Sandbox
	clock    time.Time
	warnings []string
}

func newWrittenHistory(t *testing.T) *writtenHistory {
	h := &writtenHistory{t: t, sandbox: sandbox.New(), clock: time.Date(2026, 12, 25, 3, 0, 0, 0, time.UTC)}
	t.Cleanup(h.sandbox.Close)
	var err error
	h.Workspace, err = workspace.New(dlqtype.Options{AWS: h.sandbox.Config(), StateDir: t.TempDir(), Warn: func(text string) { h.warnings = append(h.warnings, text) }})
	h.check(err)
	return h
}

func (h *writtenHistory) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// add records a finished run of incident INC-1, after edit has changed it.
func (h *writtenHistory) add(edit func(*history.Record), lines ...history.Line) *history.Record {
	h.t.Helper()
	h.clock = h.clock.Add(time.Minute)
	result := &dlqtype.Result{Selected: len(lines)}
	for i := range lines {
		if results.Add(&result.Outcomes, lines[i].Outcome, 1); lines[i].At.IsZero() {
			lines[i].At = h.clock
		}
	}
	result.Remaining = result.Selected - result.Outcomes.Done()
	result.Complete = result.Remaining == 0
	record := &history.Record{
		Version: history.Version, ID: h.clock.Format("20060102-150405"), Incident: "INC-1", Expected: len(lines), Result: result,
		Plan:     dlqtype.Plan{Source: ordersDLQ, Rules: []dlqtype.Rule{{Select: dlqtype.Selection{Limit: 100}, Action: dlqtype.Redrive}}},
		Attempts: []history.Attempt{{Who: "oncall", Started: h.clock, Ended: h.clock.Add(time.Second)}},
	}
	if edit != nil {
		edit(record)
	}
	h.check(history.Save(h.Workspace, record))
	journal, err := history.OpenJournal(h.Workspace, record.ID)
	h.check(err)
	h.check(journal.Write(lines))
	h.check(journal.Close())
	return record
}

func (h *writtenHistory) report() *dlqtype.Report {
	h.t.Helper()
	report, err := Build(h.t.Context(), h.Workspace, dlqtype.ReportOptions{Incident: "INC-1"})
	h.check(err)
	wantReportToAddUp(h.t, report)
	return report
}

func wantReportToAddUp(t *testing.T, r *dlqtype.Report) {
	t.Helper()
	var byCause, byAction dlqtype.Outcomes
	for _, cause := range r.Causes {
		byCause = results.Sum(byCause, cause.Outcomes)
	}
	for _, action := range r.Actions {
		results.Add(&byAction, action.Outcome, action.Count)
	}
	if r.Outcomes.Total() != r.Selected || byCause != r.Outcomes || byAction != r.Outcomes {
		t.Errorf("%d selected; outcomes %+v, by cause %+v, by action %+v", r.Selected, r.Outcomes, byCause, byAction)
	}
}

func asCopy(r *history.Record) { r.Plan.Keep = true }

func asKilled(r *history.Record) { r.Result, r.Attempts[0].Ended, r.Expected = nil, time.Time{}, 10 }

func TestOpensAVersion1History(t *testing.T) {
	h := newWrittenHistory(t)
	h.check(os.CopyFS(h.Options.StateDir, os.DirFS("testdata/v1/history")))
	segment := "INC-1/queue=orders-dlq/date=2026-12-25/20261225T031402Z-0000001-k3xq7wd2mh4za.jsonl.gz"
	line, err := archive.Marshal(&dlqtype.Message{ID: "m-2", Body: "order=ord-2017&card=4111"})
	h.check(err)
	h.sandbox.CreateBucket("dlq-archive").Put(segment, line)

	want, err := os.ReadFile("testdata/report.md")
	h.check(err)
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), Markdown(h.report())); diff != "" {
		t.Errorf("the report differs (-want +got):\n%s", diff)
	}
	runs, err := history.Runs(t.Context(), h.Workspace)
	if h.check(err); len(runs) != 1 || runs[0].Status != dlqtype.RunIncomplete || !runs[0].Resumable() || runs[0].Outcomes.Sent != 3 {
		t.Errorf("runs = %+v", runs)
	}
	h.wantFound("n-3", "m-3: sent to arn:aws:sqs:us-east-1:123456789012:orders as n-3; it came back as n-3",
		"n-3: last seen in arn:aws:sqs:us-east-1:123456789012:orders-dlq; no run has handled it; its ID was m-3 before run 20261225-031400-k3xq sent it")
	h.wantFound("ORD-2017", "m-2: archived in s3://dlq-archive/"+segment)
}

func TestOpensAVersion1Verification(t *testing.T) {
	h := newWrittenHistory(t)
	h.check(os.CopyFS(h.Options.StateDir, os.DirFS("testdata/v1/history")))
	h.check(os.CopyFS(h.Options.StateDir, os.DirFS("testdata/v1/verification")))
	if r := h.report(); r.Consumed != 2 || r.Bounced != 1 || r.Unverified != 0 || r.Bounces[0].Cause != "KeyError: 'amount'" {
		t.Errorf("report = %+v", r)
	}
}

func TestOpensAVersion2History(t *testing.T) {
	h := newWrittenHistory(t)
	h.check(os.CopyFS(h.Options.StateDir, os.DirFS("testdata/v2/history")))
	record, err := history.Load(t.Context(), h.Workspace, "")
	h.check(err)
	if rules := record.Plan.Rules; !record.Plan.Standing || rules[0].Select.MinLaps != 3 || rules[1].Select.Hints[0] != dlqtype.HintPoison {
		t.Errorf("plan = %+v", record.Plan)
	}
	h.wantFound("d5f168f6-e8a7-45cd-a680-e2bc12c027cb", "d5f168f6-e8a7-45cd-a680-e2bc12c027cb: sent to arn:aws:sqs:us-east-1:123456789012:orders as 0d639948-acc7-4218-8b30-49f5dbe5661c")
}

func TestAMessageThatTwoRunsMetIsCountedOnce(t *testing.T) {
	for _, c := range []struct {
		name         string
		first        history.Line
		firstIsCopy  bool
		second, want dlqtype.Outcome
		remaining    int
	}{
		{name: "failed, then sent", first: history.Line{Outcome: dlqtype.Failed}, second: dlqtype.Sent, want: dlqtype.Sent},
		{name: "sent, then deleted by a rerun", first: history.Line{Outcome: dlqtype.Sent, Undeleted: true}, second: dlqtype.AlreadySent, want: dlqtype.Sent},
		{name: "sent, then missed", first: history.Line{Outcome: dlqtype.Sent}, second: dlqtype.NotFound, want: dlqtype.Sent},
		{name: "undeleted, then left", first: history.Line{Outcome: dlqtype.Sent, Undeleted: true}, second: dlqtype.Left, want: dlqtype.Sent, remaining: 1},
		{name: "in doubt, then left", first: history.Line{Outcome: dlqtype.InDoubt}, second: dlqtype.Left, want: dlqtype.InDoubt, remaining: 1},
		{name: "in doubt, then a resend that failed", first: history.Line{Outcome: dlqtype.InDoubt}, second: dlqtype.Failed, want: dlqtype.InDoubt, remaining: 1},
		{name: "in doubt, then archived", first: history.Line{Outcome: dlqtype.InDoubt}, second: dlqtype.Archived, want: dlqtype.Archived},
		{name: "archived, then sent from there", first: history.Line{Outcome: dlqtype.Archived}, second: dlqtype.Sent, want: dlqtype.Sent},
		{name: "archived, then failed from there", first: history.Line{Outcome: dlqtype.Archived}, second: dlqtype.Failed, want: dlqtype.Failed, remaining: 1},
		{name: "copied, then archived", first: history.Line{Outcome: dlqtype.Sent}, firstIsCopy: true, second: dlqtype.Archived, want: dlqtype.Archived},
		{name: "sent by a resume after the other run", first: history.Line{Outcome: dlqtype.Sent, At: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}, second: dlqtype.InDoubt, want: dlqtype.Sent},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newWrittenHistory(t)
			c.first.ID = "m-1"
			h.add(func(r *history.Record) { r.Plan.Keep = c.firstIsCopy }, c.first)
			h.add(nil, history.Line{ID: "m-1", Outcome: c.second})
			var want dlqtype.Outcomes
			results.Add(&want, c.want, 1)
			if r := h.report(); r.Outcomes != want || r.Overlap != 1 || r.Remaining != c.remaining || r.Complete != (c.remaining == 0) || len(r.Attention) != c.remaining {
				t.Errorf("report = %+v", r)
			}
			if found, err := Find(t.Context(), h.Workspace, "m-1"); err != nil || found.Messages[0].Outcome != c.want || len(found.Messages[0].Events) != 2 {
				t.Errorf("find = %+v, %v", found, err)
			}
		})
	}
}

func TestAReportAddsUpWhateverTheRunsDid(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	h, met := newWrittenHistory(t), map[string]bool{}
	for range 8 {
		var lines []history.Line
		for _, n := range random.Perm(200)[:60] {
			line := history.Line{ID: fmt.Sprint("m-", n), Outcome: results.All[random.IntN(len(results.All))], Cause: fmt.Sprint(random.IntN(70)), Fixed: n%3 == 0}
			lines, met[line.ID] = append(lines, line), true
		}
		h.add([]func(*history.Record){nil, asCopy, asKilled}[random.IntN(3)], lines...)
	}
	report := h.report()
	if report.Selected != len(met) {
		t.Errorf("selected %d, want the %d distinct messages", report.Selected, len(met))
	}
	if diff := cmp.Diff(Markdown(report), Markdown(h.report())); diff != "" {
		t.Errorf("two reports differ:\n%s", diff)
	}
}

func TestAnUnfinishedRunIsNeverReportedAsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newWrittenHistory(t)
		record := h.add(asKilled, history.Line{ID: "m-1", Outcome: dlqtype.Sent})
		ledger, err := h.OpenLedger(t.Context(), "", false)
		h.check(err)
		_, err = ledger.Join(t.Context(), idempotency.OwnerOptions{Run: record.ID, Queue: ordersDLQ, Silence: time.Minute})
		h.check(err)
		h.check(ledger.Close())
		for _, status := range []dlqtype.RunStatus{dlqtype.RunActive, dlqtype.RunCrashed} {
			runs, err := history.Runs(t.Context(), h.Workspace)
			if h.check(err); runs[0].Status != status || runs[0].Outcomes.Sent != 1 || runs[0].Remaining != 9 {
				t.Errorf("runs = %+v, want one that is %s", runs, status)
			}
			if r := h.report(); r.Complete || !strings.Contains(Markdown(r), "Not finished") {
				t.Errorf("a run that is %s reads as done:\n%s", status, Markdown(r))
			}
			time.Sleep(time.Minute)
		}
		h.add(func(r *history.Record) { r.Plan.Rules = []dlqtype.Rule{{Action: dlqtype.Redrive}} }, history.Line{ID: "m-2", Outcome: dlqtype.Sent})
		if r := h.report(); !r.Complete {
			t.Errorf("a later run drained the queue, yet:\n%s", Markdown(r))
		}
	})
}

func TestAShortJournalStillAddsUpAndSaysSo(t *testing.T) {
	h := newWrittenHistory(t)
	h.add(func(r *history.Record) { r.Result.Selected, r.Result.Outcomes.Sent = 3, 3 }, history.Line{ID: "m-1", Outcome: dlqtype.Sent})
	if r := h.report(); r.Outcomes.Sent != 3 || len(r.Notes) != 1 {
		t.Errorf("report = %+v", r)
	}
}

func TestAReportChoosesItsRuns(t *testing.T) {
	h := newWrittenHistory(t)
	if _, err := Build(t.Context(), h.Workspace, dlqtype.ReportOptions{}); err == nil || !strings.Contains(err.Error(), "no runs") {
		t.Errorf("with no history: %v", err)
	}
	first := h.add(nil, history.Line{ID: "m-1", Outcome: dlqtype.Sent})
	last := h.add(func(r *history.Record) { r.Incident = "INC-2" }, history.Line{ID: "m-2", Outcome: dlqtype.Sent}, history.Line{ID: "m-3", Outcome: dlqtype.Sent})
	for want, options := range map[int]dlqtype.ReportOptions{1: {Incident: "INC-1"}, 2: {}, 3: {Runs: []string{last.ID, first.ID, last.ID}}} {
		if r, err := Build(t.Context(), h.Workspace, options); err != nil || r.Selected != want || r.Overlap != 0 {
			t.Errorf("%+v gives %+v, %v", options, r, err)
		}
	}
	if _, err := Build(t.Context(), h.Workspace, dlqtype.ReportOptions{Incident: "inc-1"}); err == nil || !strings.Contains(err.Error(), "INC-1, INC-2") {
		t.Errorf("an unknown incident gives %v", err)
	}

	h.check(os.WriteFile(history.Path(h.Workspace, last.ID, "run.json"), []byte(`{"version":99}`), 0o600))
	if runs, err := history.Runs(t.Context(), h.Workspace); err != nil || len(runs) != 1 || len(h.warnings) != 1 || !strings.Contains(h.warnings[0], "newer release") {
		t.Errorf("runs = %v, %v; warnings %q", runs, err, h.warnings)
	}
	if r := h.report(); r.Complete || len(r.Notes) != 1 {
		t.Errorf("an unreadable run went unmentioned: %+v", r)
	}
}

func TestMessageTextStaysTextInAReport(t *testing.T) {
	const text = "EVIL | a \\| b ` c `` <img src=x> [x](http://example.com) @team\n\n# EVIL\n```\n\x1b[2J\u009b\u202e`"
	h := newWrittenHistory(t)
	h.add(func(r *history.Record) {
		r.Plan.Source, r.Attempts[0].Who, r.Result.StoppedBecause, r.Result.CanaryReason = text, text, text, text
	},
		history.Line{ID: text, Outcome: dlqtype.Failed, Reason: text, To: text, Cause: "a", CauseTitle: text},
		history.Line{ID: "m-2", Outcome: dlqtype.Left, Reason: text},
		history.Line{ID: "m-3", Outcome: dlqtype.Archived, Cause: "b", CauseTitle: text, Segment: text},
	)
	report := h.report()
	report.Bugs[0].Why, report.Bugs[0].Error, report.Bugs[0].Traits, report.Bugs[0].Sample = text, text, []string{text}, text
	page := Markdown(report)
	if safe.Text(page) != page {
		t.Errorf("the report is not safe to print: %q", page)
	}
	prose := regexp.MustCompile("(?s)\n````\n.*?\n````\n").ReplaceAllString(page, "\n")
	width := 0
	for line := range strings.Lines(prose) {
		if cells := strings.Count(line, "|") - strings.Count(line, `\|`); !strings.HasPrefix(line, "|") {
			width = 0
		} else if width == 0 {
			width = cells
		} else if cells != width || strings.Contains(line, `\\|`) {
			t.Errorf("this row breaks its table: %s", line)
		}
	}
	if prose = regexp.MustCompile("``` .*? ```").ReplaceAllString(prose, ""); strings.Contains(prose, "EVIL") || strings.Contains(prose, "<img") {
		t.Errorf("message text is outside code:\n%s", prose)
	}
}

func TestTraitsKeepOnlyVersionsUnmasked(t *testing.T) {
	for trait, want := range map[string]string{
		"schemaVersion = 2": "schemaVersion = 2", `email = "a@example.com"`: "email = <one value>", "version = 4111111111": "version = <one value>",
		"no amount": "no amount", "has total.value": "has total.value", "has a@example.com": "has x@xxxxxxx.xxx",
	} {
		if got := maskTrait(trait); got != want {
			t.Errorf("%s becomes %s, want %s", trait, got, want)
		}
	}
}
