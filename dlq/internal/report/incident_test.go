package report

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/planfile"
	"github.com/undlq/undlq/dlq/internal/runner"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/demo"
)

func (h *writtenHistory) apply(plan dlqtype.Plan) *dlqtype.Result {
	h.t.Helper()
	proposal, err := decide.Prepare(h.t.Context(), h.Workspace, plan, dlqtype.PrepareOptions{})
	h.check(err)
	defer func() { h.check(proposal.Close()) }()
	run, err := runner.Start(h.t.Context(), h.Workspace, proposal, dlqtype.RunOptions{})
	h.check(err)
	result, err := run.Wait()
	h.check(err)
	return result
}

func onPracticeIncident(t *testing.T, test func(t *testing.T, h *writtenHistory, incident *demo.Incident)) {
	synctest.Test(t, func(t *testing.T) {
		h := &writtenHistory{t: t}
		incident, err := demo.Start(demo.Options{})
		h.check(err)
		defer incident.Close()
		h.Workspace, err = workspace.New(dlqtype.Options{AWS: incident.Config(), StateDir: t.TempDir(), Incident: "INC-1"})
		h.check(err)
		test(t, h, incident)
	})
}

func (h *writtenHistory) suggestion(queue string) (dlqtype.Plan, string) {
	h.t.Helper()
	snapshot, err := scan.Peek(h.t.Context(), h.Workspace, dlqtype.PeekOptions{Source: queue})
	h.check(err)
	defer func() { h.check(snapshot.Close()) }()
	plan := planfile.SuggestPlan(&snapshot.Snapshot)
	return plan, string(planfile.FormatPlan(plan, &snapshot.Snapshot))
}

func TestOneEditedPlanFinishesTheIncidentAndTheReportAgrees(t *testing.T) {
	onPracticeIncident(t, func(t *testing.T, h *writtenHistory, incident *demo.Incident) {
		repaired := incident.Truth[incident.IDs(demo.SchemaChange)[0]]
		_, text := h.suggestion(incident.OrdersDLQ.Name)
		h.wantFound(repaired.OrderID, incident.IDs(demo.SchemaChange)[0]+": last seen in "+incident.OrdersDLQ.ARN)

		text = regexp.MustCompile(`(?s)(- name: 'KeyError.*?action: )\w+`).ReplaceAllString(text, "${1}redrive\n    fix: '"+demo.SchemaFix+"'")
		plan, err := planfile.ParsePlan("plan.yaml", []byte(text+"canary: 10\ndedupe_by: .\narchive_to: "+incident.ArchivePlace()))
		h.check(err)
		arrivedBefore := len(incident.Orders.Arrivals())
		if result := h.apply(plan); !result.OK() || incident.OrdersDLQ.Len() != 0 {
			t.Fatalf("result = %+v\n%s", result, text)
		}

		report := h.report()
		if want := (dlqtype.Outcomes{Sent: len(incident.Orders.Arrivals()) - arrivedBefore, Archived: 50, Duplicate: 15}); report.Outcomes != want || report.Selected != 300 || !report.Complete {
			t.Errorf("outcomes = %+v, want %+v", report.Outcomes, want)
		}
		place, err := archive.Open(t.Context(), archive.Options{AWS: incident.Config(), Place: incident.ArchivePlace()})
		h.check(err)
		held := dlqtype.Tally{Label: place.Place()}
		for _, err := range place.Messages(t.Context()) {
			h.check(err)
			held.Count++
		}
		if !slices.Equal(report.Archives, []dlqtype.Tally{held}) {
			t.Errorf("archives = %v, want %v", report.Archives, held)
		}
		h.wantFound(repaired.OrderID, incident.IDs(demo.SchemaChange)[0]+": fixed and sent to "+incident.Orders.ARN)

		data, err := json.Marshal(report)
		if h.check(err); len(report.Bugs) != 3 || !strings.Contains(report.Bugs[0].Sample, `"orderId": "<string>"`) {
			t.Fatalf("bugs = %+v", report.Bugs)
		}
		for _, fact := range incident.Truth {
			if strings.Contains(string(data)+Markdown(report), fact.OrderID) {
				t.Fatalf("the report shows %s", fact.OrderID)
			}
		}
		shown, err := Build(t.Context(), h.Workspace, dlqtype.ReportOptions{ShowValues: true})
		if h.check(err); !strings.Contains(Markdown(shown), `"orderId": "ord-`) {
			t.Errorf("values were asked for:\n%s", Markdown(shown))
		}
	})
}

func TestMessagesThatKeepComingBackGetARuleOfTheirOwn(t *testing.T) {
	onPracticeIncident(t, func(t *testing.T, h *writtenHistory, incident *demo.Incident) {
		incident.SetBroken(true)
		worn := incident.IDs(demo.Timeout)[0]
		for range dlqtype.ArchiveAtLaps {
			h.apply(dlqtype.Plan{Source: incident.OrdersDLQ.Name, Watch: 2 * demo.BounceTime, Rules: []dlqtype.Rule{{Select: dlqtype.Selection{IDs: []string{worn}}, Action: dlqtype.Redrive}}})
			arrivals := incident.Orders.Arrivals()
			worn = arrivals[len(arrivals)-1].ID
		}
		plan, text := h.suggestion(incident.OrdersDLQ.Name)
		own := slices.IndexFunc(plan.Rules, func(r dlqtype.Rule) bool { return slices.Equal(r.Select.IDs, []string{worn}) })
		if own < 0 || plan.Rules[own].Action != dlqtype.Archive || plan.Rules[own+1].Action != dlqtype.Redrive {
			t.Errorf("no rule archives %s ahead of its cause:\n%s", worn, text)
		}
		if report := h.report(); report.Bounced != 3 || report.Returned != 2 || report.Outcomes.Sent != 3 {
			t.Errorf("report:\n%s", Markdown(report))
		}
	})
}
