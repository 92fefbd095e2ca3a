package dlq_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

// Every planted word starts with this.
const marker = "Zqx"

func noSave(o *dlq.Options) { o.NoSave = true }

// plant seeds three causes of four messages: an error in an attribute, one in the logs, and none.
// Payloads, field names, attributes, group IDs, errors and log lines all hold markers.
func plant(d *drilltest.Drill) {
	d.T.Setenv("TMPDIR", filepath.Join(d.State, "system"))
	d.Must(os.Mkdir(os.Getenv("TMPDIR"), 0o700))
	logs := d.Sandbox.LogGroup("/ecs/orders")
	d.Dead.SeedN(12, func(i int) sandbox.Message {
		m := sandbox.Message{
			Body:      fmt.Sprintf(`{"orderId":"Zqxord-%d","customer":"Zqxjane Zqxdoe","Zqxfield":1}`, 48100+i),
			SourceARN: d.Source.ARN, Attributes: sandbox.Text("tenant", "Zqxtenant"),
		}
		switch i % 3 {
		case 0:
			m.Attributes = sandbox.Text("ErrorMessage", "ValidationError: bad card 4111 for customer Zqxjane Zqxdoe")
		case 1:
			logs.Put("s", time.Now(), fmt.Sprintf("ERROR order Zqxord-%d: TimeoutError: Zqxlogged for Zqxjane", 48100+i))
		}
		if strings.HasSuffix(d.Dead.Name, ".fifo") {
			m.Group = fmt.Sprint("Zqxgroup", i)
		}
		return m
	})
}

// marked lists the files in the state and temporary folders that hold a marker, or whole messages, which are compressed.
func marked(d *drilltest.Drill) (found []string) {
	d.Must(filepath.WalkDir(d.State, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if at := bytes.Index(bytes.ToLower(data), []byte(strings.ToLower(marker))); at >= 0 || entry.Name() == "messages" || strings.HasSuffix(path, ".gz") {
			found = append(found, fmt.Sprintf("%s: %q", path[len(d.State):], data[max(0, at-60):min(len(data), at+40)]))
		}
		return err
	}))
	return found
}

func expectNoText(d *drilltest.Drill, when string) {
	d.T.Helper()
	if found := marked(d); len(found) > 0 {
		d.T.Fatalf("%s, the disk has:\n%s", when, strings.Join(found, "\n"))
	}
}

func peekPlanted(d *drilltest.Drill, engine *dlq.Engine) *dlq.Snapshot {
	d.T.Helper()
	snapshot, err := engine.Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name, Logs: []string{"/ecs/orders"}})
	d.Must(err)
	d.T.Cleanup(func() { _ = snapshot.Close() })
	return snapshot
}

func causeWith(d *drilltest.Drill, snapshot *dlq.Snapshot, words string) dlq.Selection {
	d.T.Helper()
	i := slices.IndexFunc(snapshot.Causes, func(c dlq.Cause) bool { return strings.Contains(c.Title, words) })
	if i < 0 {
		d.T.Fatalf("no cause has %q: %+v", words, snapshot.Causes)
	}
	return dlq.Selection{Causes: []string{snapshot.Causes[i].ID}}
}

func TestNoSaveLeavesNoTextAndCausesStillSelect(t *testing.T) {
	for queue, setting := range map[string]func(*dlq.Options){
		"orders":      noSave,
		"orders.fifo": func(o *dlq.Options) { o.Config.Queues = map[string]dlq.QueueConfig{"orders-dlq.fifo": {NoSave: true}} },
	} {
		drilltest.Run(t, queue, func(d *drilltest.Drill) {
			plant(d)
			ctx := d.T.Context()
			snapshot := peekPlanted(d, d.Engine(setting))
			regrouped, err := snapshot.Regroup(ctx, ".customer")
			d.Must(err)
			expectNoText(d, "while scans are open")
			d.Must(regrouped.Close())

			plan := dlq.SuggestPlan(snapshot)
			logged, carried := causeWith(d, snapshot, "Zqxlogged"), causeWith(d, snapshot, "bad card")
			plan.Rules = []dlq.Rule{
				{Name: "for Zqxjane", Select: logged, Action: dlq.Redrive},
				{Name: "Zqxjane's", Select: carried, Action: dlq.Redrive, Fix: ".customer + 1"},
			}
			plan.ArchiveTo, plan.DedupeBy = d.T.TempDir(), ".orderId"
			d.Must(snapshot.Close())
			// Neither the run nor its resume is told again.
			result := d.Run(plan)
			d.Expect(result, dlq.Outcomes{Sent: 4, Failed: 4}, 4)
			d.Mentions(result.Attention[0].Reason, marker)
			d.Resume(nil)
			d.Holds(4, 8)
			expectNoText(d, "after a run")
			report, err := d.Engine().Report(ctx, dlq.ReportOptions{})
			d.Must(err)
			d.Mentions(report.Markdown(), "TimeoutError (text not saved)")
		})
	}
}

func TestNoSaveKeepsTextOutOfTheStateFoldersArchive(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plant(d)
		ctx, place := d.T.Context(), d.T.TempDir()
		engine := d.Engine(func(o *dlq.Options) { o.Config.Queues = map[string]dlq.QueueConfig{d.Dead.Name: {NoSave: true}} })
		fix := d.Redrive()
		fix.Rules[0].Fix = ".n = 1"
		for _, plan := range []dlq.Plan{d.Plan(dlq.Archive, ""), fix} {
			_, err := drilltest.AttemptPlan(ctx, engine, plan)
			d.Mentions(fmt.Sprint(err), "no-save", "--archive-to")
		}
		d.Holds(0, 12)
		_, err := drilltest.AttemptPlan(ctx, engine, d.Plan(dlq.Archive, place))
		d.Must(err)
		// The queue's setting follows its messages.
		snapshot, err := engine.Peek(ctx, dlq.PeekOptions{Source: place})
		d.Must(err)
		if d.Must(snapshot.Close()); snapshot.Selected != 12 {
			d.T.Errorf("the archive has %d messages", snapshot.Selected)
		}
		expectNoText(d, "after a look at the archive")
	})
}

func TestAnOpenScanSparesAPlanAnotherRead(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plant(d)
		engine := d.Engine(noSave)
		snapshot := peekPlanted(d, engine)
		plan := d.Redrive()
		plan.Snapshot, plan.Rules[0].Select = snapshot.ID, causeWith(d, snapshot, "Zqxlogged")
		receives := d.Sandbox.Calls("ReceiveMessage")
		proposal := d.Prepare(engine, plan, dlq.PrepareOptions{Survey: true})
		if again := d.Sandbox.Calls("ReceiveMessage") - receives; again > 0 {
			d.T.Errorf("%d more receives", again)
		}
		d.Must(snapshot.Close())
		result, err := drilltest.CarryOut(d.T.Context(), engine, proposal, nil)
		d.Must(err)
		d.Expect(result, dlq.Outcomes{Sent: 4}, 0)
	})
}

func TestNoSaveKnowsTheCauseOfAMessageThatTheScanCouldNotSee(t *testing.T) {
	names := []string{"Zqxann", "Zqxbob", "Zqxcat", "Zqxdan", "Zqxeve", "Zqxfay", "Zqxgus", "Zqxhal", "Zqxivy", "Zqxjoe", "Zqxkim", "Zqxlee", "Zqxmax"}
	for _, byError := range []bool{true, false} {
		drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
			d.Dead.SeedN(len(names), func(i int) sandbox.Message {
				m := sandbox.Message{Body: fmt.Sprintf(`{"n":%d,"a":1,"b":{"Zqxfield":[1]}}`, i), SourceARN: d.Source.ARN, Group: "g"}
				if byError {
					m.Attributes = sandbox.Text("ErrorMessage", "ValidationError: no account for user '"+names[i]+"'")
				} else if i%2 == 1 {
					m.Body = strings.Replace(m.Body, `"a"`, `"optional":1,"a"`, 1)
				}
				return m
			})
			snapshot, err := d.Engine(noSave).Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
			d.Must(err)
			if d.Must(snapshot.Close()); snapshot.Selected != 10 || len(snapshot.Causes) != 1 {
				d.T.Fatalf("the scan saw %d in %+v", snapshot.Selected, snapshot.Causes)
			}
			plan := d.Redrive()
			plan.Rules[0].Select.Causes = []string{snapshot.Causes[0].ID}
			d.Expect(d.Run(plan), dlq.Outcomes{Sent: len(names)}, 0)
			expectNoText(d, "after the run")
		})
	}
}

func TestForgetLeavesOnlyWhatAnUnfinishedRunNeeds(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plant(d)
		d.Must(peekPlanted(d, d.Engine()).Close())
		snapshot := peekPlanted(d, d.Engine())
		d.Must(snapshot.Close())
		if len(marked(d)) == 0 || !snapshot.Kept.Text || snapshot.Kept.Days != 15 {
			d.T.Fatalf("a plain scan keeps %+v, and no marker", snapshot.Kept)
		}
		plan := d.Redrive()
		plan.Rules[0].Select, plan.Rate = causeWith(d, snapshot, "Zqxlogged"), 1
		run := d.Start(plan, dlq.RunOptions{})
		run.Stop()
		result := d.Wait(run)

		forgotten, err := d.Engine().Forget(d.Dead.Name)
		d.Must(err)
		if want := []dlq.NeededScan{{Snapshot: snapshot.ID, Run: result.Run}}; forgotten.Removed != 1 || !slices.Equal(forgotten.Needed, want) {
			d.T.Errorf("got %+v", forgotten)
		}
		if found := slices.DeleteFunc(marked(d), func(f string) bool { return strings.Contains(f, "journal") }); len(found) > 0 {
			d.T.Errorf("the disk still has %q", found)
		}
		d.Expect(d.Resume(nil), dlq.Outcomes{Sent: 4}, 0)
		d.Holds(4, 8)
		if forgotten, err = d.Engine().Forget(d.Dead.ARN); err != nil || forgotten.Removed != 1 || len(forgotten.Needed) > 0 {
			d.T.Errorf("once the run is complete: %+v, %v", forgotten, err)
		}
	})
}

func TestReportsMaskTheValuesThatErrorsRepeat(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plant(d)
		ctx, engine := d.T.Context(), d.Engine()
		plan := dlq.SuggestPlan(peekPlanted(d, engine))
		for i, rule := range plan.Rules {
			if rule.Action == dlq.Redrive {
				plan.Rules[i].Fix = ".customer + 1"
			}
		}
		d.Expect(d.Run(plan), dlq.Outcomes{Archived: 4, Failed: 8}, 8)
		shown, err := engine.Report(ctx, dlq.ReportOptions{ShowValues: true})
		d.Must(err)
		d.Mentions(shown.Short(), "for customer Zqxjane Zqxdoe")
		for range 2 {
			report, err := engine.Report(ctx, dlq.ReportOptions{})
			d.Must(err)
			for _, text := range []string{report.Markdown(), report.Short()} {
				d.Mentions(text, "bad card <n> for customer <value>")
				if strings.Contains(text, "Zqxjane") || strings.Contains(text, "Zqxdoe") {
					d.T.Errorf("the customer is named in:\n%s", text)
				}
			}
			_, err = engine.Forget(d.Dead.Name)
			d.Must(err)
		}
	})
}

func TestABouncesErrorIsMaskedOrNotSaved(t *testing.T) {
	for _, mayKeepText := range []bool{true, false} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			ctx, logs := d.T.Context(), d.Sandbox.LogGroup("/ecs/orders")
			d.Seed(`{"orderId":"ord-48100","customer":"Zqxjane"}`, `{"orderId":"ord-48137","customer":"Zqxjane"}`)
			d.Source.Consume(func(m sandbox.Message) error {
				logs.Put("s", time.Now(), "ERROR order "+strings.Split(m.Body, `"`)[3]+" failed: TypeError: no Zqxlogged for Zqxjane")
				return errors.New("failed")
			})
			engine, plan := d.Engine(func(o *dlq.Options) { o.NoSave = !mayKeepText }), d.Redrive()
			plan.Logs, plan.Canary = []string{"/ecs/orders"}, 1
			result, _ := drilltest.AttemptPlan(ctx, engine, plan) // Its error is the canary's.
			d.Mentions(result.CanaryReason, "Zqxjane")
			verification, err := engine.Verify(ctx, dlq.VerifyOptions{Wait: true})
			d.Must(err)
			d.Mentions(verification.Bounces[0].Error, "Zqxjane")
			if !mayKeepText {
				expectNoText(d, "after verify")
				return
			}
			report, err := engine.Report(ctx, dlq.ReportOptions{})
			d.Must(err)
			d.Mentions(report.Bounces[0].Cause, "for <value>")
			if text := report.Markdown() + report.Short(); strings.Contains(text, "Zqxjane") {
				d.T.Errorf("the customer is named in:\n%s", text)
			}
		})
	}
}

func TestATrialSavesNoTextAndItsCausesStillSelect(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plant(d)
		trial, err := d.Engine(noSave).Try(d.T.Context(), dlq.TryOptions{Scan: dlq.PeekOptions{Source: d.Dead.Name}, Exec: "cat; echo Error: Zqxhandler >&2; exit 1"})
		d.Must(err)
		d.Mentions(trial.Causes[0].Title, "Zqxhandler")
		d.Must(trial.Close())
		plan := d.Redrive()
		plan.Rules[0].Select.Causes = []string{trial.Causes[0].ID}
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 12}, 0)
		expectNoText(d, "after a trial and a run")
	})
}
