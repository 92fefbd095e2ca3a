package tui

import (
	"context"
	"slices"

	"github.com/undlq/undlq/dlq"
)

// statusKey copies what `report --short` prints, for the run on screen or else the last one started here.
func (a *app) statusKey() []action {
	options, label, ok := a.statusSubject()
	if !ok {
		return nil
	}
	engine := a.engine
	return []action{on("Y", label, "copy a status for a chat channel", func() {
		attempt(new(job), &a.home().page, "No status was copied", func(ctx context.Context) (*dlq.Report, error) {
			return engine.Report(ctx, options)
		}, func(report *dlq.Report) { a.copyText("status", report.Short(), "status.txt") })
	})}
}

func (a *app) statusSubject() (options dlq.ReportOptions, label string, ok bool) {
	const onScreen = "copy status"
	switch s := a.top().(type) {
	case *textScreen:
		if s.report != nil {
			return *s.report, onScreen, true
		}
	case *history:
		run, ok := s.selected()
		return dlq.ReportOptions{Runs: []string{run.ID}}, onScreen, ok
	case *runScreen:
		return s.reportOptions(), onScreen, s.id() != ""
	}
	for _, run := range slices.Backward(a.runs) {
		if run.id() != "" {
			return run.reportOptions(), "", true
		}
	}
	return options, "", false
}

// reportOptions cover the run's incident, or else the run.
func (r *runScreen) reportOptions() dlq.ReportOptions {
	if r.incident != "" {
		return dlq.ReportOptions{Incident: r.incident}
	}
	return dlq.ReportOptions{Runs: []string{r.id()}}
}
