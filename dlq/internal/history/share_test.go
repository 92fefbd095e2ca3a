package history_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

const table = "dynamodb://team"

// team is machines that share a table, and all that they have written to it.
type team struct {
	*drilltest.Drill
	client  aws.HTTPClient
	mu      sync.Mutex
	written []string
}

func inTeam(t *testing.T, queue string, test func(tm *team)) {
	drilltest.Run(t, queue, func(d *drilltest.Drill) {
		_, err := idempotency.CreateTable(d.T.Context(), idempotency.TableOptions{AWS: d.Sandbox.Config(), Table: table})
		d.Must(err)
		test(&team{Drill: d, client: d.Sandbox.Config().HTTPClient})
	})
}

// Do notes each write, unpacked.
func (tm *team) Do(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.Header.Get("X-Amz-Target"), ".UpdateItem") {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		var (
			update struct{ ExpressionAttributeValues map[string]struct{ S string } }
			row    struct{ Gzip []byte }
		)
		if json.Unmarshal(body, &update) == nil && json.Unmarshal([]byte(update.ExpressionAttributeValues[":data"].S), &row) == nil {
			if reader, err := gzip.NewReader(bytes.NewReader(row.Gzip)); err == nil {
				body, _ = io.ReadAll(reader)
			}
		}
		tm.mu.Lock()
		tm.written = append(tm.written, string(body))
		tm.mu.Unlock()
	}
	return tm.client.Do(request)
}

type machine struct {
	*team
	*dlq.Engine
	state string
}

func (tm *team) machine() machine {
	state := tm.T.TempDir()
	return machine{tm, tm.Engine(func(o *dlq.Options) {
		o.StateDir, o.Incident, o.Config.Defaults.Ledger, o.AWS.HTTPClient = state, "INC-1", table, tm
	}), state}
}

func (m machine) run(plan dlq.Plan) *dlq.Result {
	m.T.Helper()
	result, err := drilltest.AttemptPlan(m.T.Context(), m.Engine, plan)
	m.Must(err)
	return result
}

// die runs a plan until the nth call of an action, from which on the machine reaches nothing.
func (m machine) die(plan dlq.Plan, action string, n int) {
	var made atomic.Int64
	revive := m.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
		if strings.HasPrefix(call.Action, action) {
			made.Add(1)
		}
		if made.Load() >= int64(n) {
			return &sandbox.Fault{Err: sandbox.ErrDenied}
		}
		return nil
	})
	_, _ = drilltest.AttemptPlan(m.T.Context(), m.Engine, plan)
	revive()
}

func (m machine) tryResume(adjust func(*dlq.Plan)) (*dlq.Result, error) {
	proposal, err := m.PrepareResume(m.T.Context(), "", adjust, dlq.PrepareOptions{})
	return drilltest.CarryOut(m.T.Context(), m.Engine, proposal, err)
}

func (m machine) resume(adjust func(*dlq.Plan)) *dlq.Result {
	m.T.Helper()
	result, err := m.tryResume(adjust)
	m.Must(err)
	return result
}

func (m machine) runs() []dlq.RunSummary {
	m.T.Helper()
	runs, err := m.Runs(m.T.Context())
	m.Must(err)
	return runs
}

func (m machine) report(want dlq.Outcomes, complete bool) *dlq.Report {
	m.T.Helper()
	report, err := m.Report(m.T.Context(), dlq.ReportOptions{})
	m.Must(err)
	if report.Outcomes != want || report.Complete != complete {
		m.T.Fatalf("want %+v and complete = %t, got:\n%s", want, complete, report.Markdown())
	}
	return report
}

// seedCauses adds n orders of each of two causes, whose titles and payloads name a customer.
func (tm *team) seedCauses(n int) {
	tm.Dead.SeedN(2*n, func(i int) sandbox.Message {
		failure := []string{"ConnectTimeout: no answer for Quilliam", "ValidationError: Quilliam has no account"}[i%2]
		return sandbox.Message{
			Body: fmt.Sprintf(`{"order":%d,"customer":"Quilliam"}`, i), SourceARN: tm.Source.ARN,
			Attributes: map[string]dlq.Attribute{"ErrorMessage": {DataType: "String", StringValue: failure}},
		}
	})
}

// byCause redrives the timeouts, and gives the other cause another action.
func (m machine) byCause(other dlq.Action) dlq.Plan {
	snapshot, err := m.Peek(m.T.Context(), dlq.PeekOptions{Source: m.Dead.Name})
	m.Must(err)
	m.Must(snapshot.Close())
	plan := dlq.Plan{Source: m.Dead.Name, Rate: 10}
	for _, cause := range snapshot.Causes {
		rule := dlq.Rule{Name: cause.Title, Select: dlq.Selection{Causes: []string{cause.ID}}, Action: other}
		if strings.Contains(cause.Title, "ConnectTimeout") {
			rule.Action = dlq.Redrive
		}
		plan.Rules = append(plan.Rules, rule)
	}
	return plan
}

func TestARunThatDiesAtAnyCallIsFinishedAndWrittenUpElsewhere(t *testing.T) {
	midway := 0
	for calls := 12; calls < 130; calls += 6 {
		inTeam(t, "orders", func(tm *team) {
			tm.Dead.SeedFrom(tm.Source, 15)
			first, second, plan := tm.machine(), tm.machine(), tm.Redrive()
			plan.Rate = 10
			first.die(plan, "", calls)
			time.Sleep(time.Minute)
			if runs := second.runs(); len(runs) == 0 || runs[0].Status != dlq.RunCrashed {
				return
			}
			midway++
			result := second.resume(nil)
			doubts := result.Outcomes.InDoubt
			tm.Expect(result, dlq.Outcomes{Sent: 15 - doubts, InDoubt: doubts}, doubts)
			if tm.Holds(len(tm.Source.Arrivals()), doubts); len(tm.Source.Arrivals()) < 15-doubts {
				t.Errorf("dead at call %d: only %d arrived", calls, len(tm.Source.Arrivals()))
			}
			for _, m := range []machine{first, second, tm.machine()} {
				if report := m.report(result.Outcomes, doubts == 0); len(report.Runs) != 1 || report.Runs[0].Resumes != 1 {
					t.Errorf("dead at call %d:\n%s", calls, report.Markdown())
				}
			}
		})
	}
	if midway < 10 {
		t.Errorf("only %d runs died between their start and their end", midway)
	}
}

func TestARunByCauseNeedsNeitherTheScanNorTheDiskOfADeadMachine(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		tm.seedCauses(20)
		first, second := tm.machine(), tm.machine()
		plan := first.byCause(dlq.Archive)
		allow := tm.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			segments, _ := filepath.Glob(filepath.Join(first.state, "archive", "*", "*", "*.gz"))
			if len(segments) > 0 && strings.HasPrefix(call.Action, "sqs:DeleteMessage") {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		first.run(plan)
		allow()
		if lines := tm.Archived(filepath.Join(first.state, "archive")); len(lines) == 0 {
			t.Fatal("the first machine must archive what it then fails to delete")
		}
		tm.Must(os.RemoveAll(first.state))
		tm.Seed("a later dead letter")

		want := dlq.Outcomes{Sent: 20, Archived: 20}
		tm.Expect(second.resume(nil), want, 0)
		tm.Holds(20, 1)
		if lines := tm.Archived(filepath.Join(second.state, "archive")); len(lines) != 20 {
			t.Errorf("the second machine deleted 20 that were only on the first, and archived %d", len(lines))
		}
		causes := tm.machine().report(want, true).Causes
		if len(causes) != 2 || causes[0].Count != 20 || !strings.Contains(causes[0].Title+causes[1].Title, "ConnectTimeout") {
			t.Errorf("%+v", causes)
		}
	})
}

func TestARunThatDidNotNameItsMessagesNeedsAScanOfTheSameCauses(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		tm.seedCauses(10)
		first, second, place := tm.machine(), tm.machine(), t.TempDir()
		first.run(tm.Plan(dlq.Archive, place))
		snapshot, err := first.Peek(tm.T.Context(), dlq.PeekOptions{Source: place})
		tm.Must(err)
		tm.Must(snapshot.Close())
		time.Sleep(time.Second)
		first.die(dlq.Plan{Source: place, Rate: 5, Rules: []dlq.Rule{{Action: dlq.Redrive, Select: dlq.Selection{Causes: []string{snapshot.Causes[0].ID}}}}}, "dynamodb:UpdateItem", 4)
		time.Sleep(time.Minute)

		_, err = second.tryResume(nil)
		tm.Mentions(fmt.Sprint(err), "this machine needs a scan", "undlq peek")
		snapshot, err = second.Peek(tm.T.Context(), dlq.PeekOptions{Source: place})
		tm.Must(err)
		tm.Must(snapshot.Close())
		tm.Expect(second.resume(nil), dlq.Outcomes{Sent: 10}, 0)
		first.report(dlq.Outcomes{Sent: 10, Archived: 10}, true)
	})
}

func TestARunGoesBackAndForthBetweenMachines(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		ids := tm.Dead.SeedFrom(tm.Source, 9)
		first, second := tm.machine(), tm.machine()
		run, err := first.Start(tm.T.Context(), tm.Prepare(first.Engine, tm.Redrive(), dlq.PrepareOptions{Survey: true}), dlq.RunOptions{})
		tm.Must(err)
		run.Stop()
		tm.Wait(run)
		for i, m := range []machine{second, first, second} {
			time.Sleep(time.Second)
			want := dlq.Outcomes{Sent: 3 * (i + 1), Left: 6 - 3*i}
			tm.Expect(m.resume(func(p *dlq.Plan) { p.Only.Limit = 3 }), want, want.Left)
			for _, reader := range []machine{first, second, tm.machine()} {
				reader.report(want, want.Left == 0)
			}
		}
		found, err := tm.machine().Find(tm.T.Context(), ids[0])
		if tm.Must(err); len(found.Messages) != 1 || found.Messages[0].Outcome != dlq.Sent {
			t.Errorf("%+v", found)
		}
	})
}

func TestTheTableHoldsNoValue(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		tm.seedCauses(4)
		first, second := tm.machine(), tm.machine()
		failing := tm.Redrive()
		failing.Rules[0].Fix = "error(.customer)"
		tm.Mentions(first.run(failing).Attention[0].Reason, "Quilliam")

		const fix = `.customer = "Quilliam Ltd"`
		plan := first.byCause(dlq.Archive)
		plan.Only.Where = []string{`.customer == "Quilliam"`}
		for i, rule := range plan.Rules {
			if rule.Action == dlq.Redrive {
				plan.Rules[i].Fix = fix
			}
		}
		time.Sleep(time.Second)
		run, err := first.Start(tm.T.Context(), tm.Prepare(first.Engine, plan, dlq.PrepareOptions{}), dlq.RunOptions{})
		tm.Must(err)
		run.Stop()
		tm.Wait(run)

		withFix := func(fix string) func(*dlq.Plan) {
			return func(p *dlq.Plan) { p.Rules[0].Fix, p.Rules[1].Fix = fix, fix }
		}
		result := second.resume(withFix(`.customer = "another"`))
		tm.Expect(result, dlq.Outcomes{Archived: 4, Left: 4}, 4)
		tm.Mentions(result.LeftBecause[0].Label, "--fix")
		tm.Expect(second.resume(withFix(fix)), dlq.Outcomes{Archived: 4, Sent: 4}, 0)
		tm.Mentions(tm.Source.Arrivals()[0].Body, "Quilliam Ltd")

		written := strings.Join(tm.written, "\n")
		tm.Mentions(written, `"cause_title":"ConnectTimeout"`, `"reason":"the fix failed"`, "error(.customer)")
		if at := strings.Index(written, "Quilliam"); at >= 0 {
			t.Errorf("the table holds …%s", written[max(0, at-200):at+8])
		}
	})
}

func TestAttributeEditsAreWithheldAndGivenAgain(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		tm.seedCauses(2)
		first, second, plan := tm.machine(), tm.machine(), tm.Redrive()
		edits := func(customer string, drop ...string) func(*dlq.Plan) {
			return func(p *dlq.Plan) {
				p.Rules[0].SetAttrs, p.Rules[0].DropAttrs = map[string]string{"customer": customer}, drop
			}
		}
		edits("Quilliam", "Error*")(&plan)
		run, err := first.Start(tm.T.Context(), tm.Prepare(first.Engine, plan, dlq.PrepareOptions{}), dlq.RunOptions{})
		tm.Must(err)
		run.Stop()
		tm.Wait(run)
		record, err := os.ReadFile(filepath.Join(first.state, "runs", run.ID(), "run.json"))
		tm.Must(err)
		tm.Mentions(string(record), `"version": 2`) // A release that knows no attribute edits must not resume it.

		proposal, err := second.PrepareResume(tm.T.Context(), "", nil, dlq.PrepareOptions{})
		tm.Must(err)
		if tm.Must(proposal.Close()); len(proposal.Steps) != 1 || proposal.Steps[0].Outcome != dlq.Left {
			t.Errorf("without the edits, the confirmation promises %+v", proposal.Steps)
		}
		for _, wrong := range []func(*dlq.Plan){nil, edits("another", "Error*"), edits("Quilliam")} {
			tm.Expect(second.resume(wrong), dlq.Outcomes{Left: 4}, 4)
		}
		tm.Expect(second.resume(edits("Quilliam", "Error*")), dlq.Outcomes{Sent: 4}, 0)
		if got := tm.Source.Arrivals()[0].Attributes; len(got) != 1 || got["customer"].StringValue != "Quilliam" {
			t.Errorf("sent with %+v", got)
		}
		if strings.Contains(strings.Join(tm.written, "\n"), "Quilliam") {
			t.Error("the table holds an attribute's value")
		}
	})
}

func TestARunGoesOnWithoutTheLogFileOfADeadMachine(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		tm.Seed("a", "b")
		first, second, plan := tm.machine(), tm.machine(), tm.Redrive()
		plan.Logs, plan.Join = []string{filepath.Join(first.state, "consumer.log")}, []string{".order", `"Quilliam"`}
		tm.Must(os.WriteFile(plan.Logs[0], []byte("started\n"), 0o600))
		run, err := first.Start(tm.T.Context(), tm.Prepare(first.Engine, plan, dlq.PrepareOptions{Survey: true}), dlq.RunOptions{})
		tm.Must(err)
		run.Stop()
		tm.Wait(run)
		tm.Must(os.RemoveAll(first.state))
		tm.Expect(second.resume(nil), dlq.Outcomes{Sent: 2}, 0)
		if strings.Contains(strings.Join(tm.written, "\n"), "Quilliam") {
			t.Error("the table holds a value of --join")
		}
	})
}

func TestAnotherMachineSeesWhoHoldsTheQueueAndUntilWhen(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		tm.Dead.SeedFrom(tm.Source, 100)
		first, second, plan := tm.machine(), tm.machine(), tm.Redrive()
		plan.Rate = 1
		run, err := first.Start(tm.T.Context(), tm.Prepare(first.Engine, plan, dlq.PrepareOptions{}), dlq.RunOptions{})
		tm.Must(err)
		until := time.Now().Add(dlq.DefaultVisibility)
		time.Sleep(4500 * time.Millisecond)

		host, _ := os.Hostname()
		who := first.Identity(tm.T.Context()).ARN + " on " + host
		seen := second.runs()[0]
		if seen.Status != dlq.RunActive || seen.HeldBy != who || !seen.HeldUntil.Equal(until) || !seen.Elsewhere || seen.Outcomes.Sent != len(tm.Source.Arrivals()) {
			t.Errorf("%+v", seen)
		}
		tm.Mentions(fmt.Sprint(tm.Prepare(second.Engine, plan, dlq.PrepareOptions{}).Checks), run.ID(), who, "until "+until.UTC().Format(time.TimeOnly))
		_, err = second.tryResume(nil)
		tm.Mentions(fmt.Sprint(err), "still running", who)
		tm.Expect(tm.Wait(run), dlq.Outcomes{Sent: 100}, 0)
	})
}

func TestAReportSaysWhoseRunsItCovers(t *testing.T) {
	inTeam(t, "orders", func(tm *team) {
		tm.Seed("a")
		tm.Run(tm.Redrive())
		alone, err := tm.Engine().Report(tm.T.Context(), dlq.ReportOptions{})
		tm.Must(err)
		tm.Mentions(alone.Markdown(), "this machine alone")

		tm.Seed("b")
		first := tm.machine()
		first.run(tm.Redrive())
		tm.Mentions(first.report(dlq.Outcomes{Sent: 1}, true).Covers, "every machine", table)

		allow := tm.Sandbox.Deny("dynamodb:Query")
		blind := first.report(dlq.Outcomes{Sent: 1}, false)
		tm.Mentions(blind.Covers+blind.Notes[0], "this machine alone", "dynamodb:Query")
		allow()

		time.Sleep(31 * 24 * time.Hour)
		tm.Mentions(first.report(dlq.Outcomes{Sent: 1}, true).Covers, "this machine alone")
		if runs := tm.machine().runs(); len(runs) != 0 {
			t.Errorf("after a month: %+v", runs)
		}
	})
}
