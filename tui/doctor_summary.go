package tui

import (
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

const (
	// debounce is the pause in key presses after which costly work starts.
	debounce        = 200 * time.Millisecond
	summaryLifetime = 2 * time.Minute
)

// doctorSummary shows the doctor's view of whichever queue or topic a list has selected.
type doctorSummary struct {
	job     job
	pending string
	known   map[string]diagnosis
}

type diagnosis struct {
	report *doctor.Report
	err    error
	at     time.Time
}

func (v *doctorSummary) forget() {
	v.job.stop()
	v.known = nil
}

func (v *doctorSummary) request(p *page, arn string) {
	if known, ok := v.known[arn]; ok && time.Since(known.at) < summaryLifetime || v.job.running && v.pending == arn {
		return
	}
	v.pending = arn
	checker := p.app.doctor
	v.job.start(p, func(ctx context.Context) func() {
		result := diagnosis{err: pause.For(ctx, debounce)}
		if result.err == nil {
			result.report, result.err = checker.Glance(ctx, arn)
		}
		return func() {
			if v.known == nil {
				v.known = map[string]diagnosis{}
			}
			result.at = time.Now()
			v.known[arn] = result
		}
	})
}

// draw puts the verdict and findings in a panel, with some notes between them, with the path beside them if there is room.
func (v *doctorSummary) draw(arn string, notes []ui.Line, width, height int) []ui.Line {
	known := v.known[arn]
	var beside []ui.Line
	if width >= wideWidth && known.report != nil {
		beside = pathPanel(known.report, width*2/5, height)
		width -= width * 2 / 5
	}
	s := sheet{width: width - 4}
	panel := ui.Panel{Title: ui.Strong.S("Doctor: " + awsx.Name(arn))}
	switch {
	case known.err != nil:
		s.failure(known.err)
	case known.report == nil:
		s.add(ui.Spinner("checking the wiring, policies and metrics"))
	default:
		s.wrap(ui.Strong.S(known.report.Verdict))
	}
	for _, note := range notes {
		s.wrap(note)
	}
	if known.report != nil {
		s.gap()
		others := slices.DeleteFunc(slices.Clone(known.report.Findings), func(f doctor.Finding) bool { return f.Summary == known.report.Verdict })
		labels := severityWidth(others) + 2
		for i, finding := range others {
			label, summary := styled(present.Severity(finding.Severity)).Fit(labels), ui.Plain.S(finding.Summary)
			// The worst are shown in full, as long as that leaves a line for each of the rest.
			if whole := ui.Hang(label, summary, s.width); len(s.lines)+len(whole)+len(others)-i-1 <= height-2 {
				s.add(whole...)
			} else {
				s.add(ui.Cat(label, summary))
			}
		}
		panel.Aside = styled(present.Findings(known.report))
		if len(known.report.Findings) > 0 {
			panel.Foot = tip("{d} shows the evidence and the fixes")
		}
	}
	if beside != nil {
		return ui.Columns(panel.Draw(s.lines, width, height), beside)
	}
	return panel.Draw(s.lines, width, height)
}

func severityWidth(findings []doctor.Finding) (width int) {
	for _, finding := range findings {
		width = max(width, len(finding.Severity.Label()))
	}
	return width
}

func pathPanel(report *doctor.Report, width, height int) []ui.Line {
	return ui.Panel{Title: ui.Strong.S("Path")}.Draw(pathLines(report, width-4), width, height)
}

// pathLines draws the way that messages take, and the last hour's trends.
func pathLines(report *doctor.Report, width int) []ui.Line {
	s := sheet{width: width}
	for _, line := range report.DrawPath() {
		if line.Broken {
			s.hang(ui.Bad.S(line.Branch), ui.Bad.S(line.Text))
		} else {
			s.hang(ui.Dim.S(line.Branch), ui.Plain.S(line.Text))
		}
	}
	s.gap()
	labels := 0
	for _, trend := range report.Trends {
		labels = min(max(labels, len(trend.Label)+2), width/2)
	}
	for _, trend := range report.Trends {
		spark := ui.Trend(ui.Accent, trend.Values, min(max(width-labels-20, 8), 30))
		s.add(ui.Cat(ui.Dim.S(trend.Label).Clip(labels-1).Fit(labels), spark, ui.Plain.S(" "+trend.Note)))
	}
	return s.lines
}
