package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// doctorScreen lists the findings for a queue, a topic or the region.
type doctorScreen struct {
	page
	target string
	job    job
	report *doctor.Report
	table  ui.Table
	path   ui.Scroller
	tab    int
}

func newDoctor(a *app, target string) *doctorScreen {
	d := &doctorScreen{page: a.newPage(), target: target}
	d.examine()
	return d
}

func (d *doctorScreen) examine() {
	checker := d.app.doctor
	d.report = nil
	load(&d.job, &d.page, func(ctx context.Context) (*doctor.Report, error) { return checker.Diagnose(ctx, d.target) },
		func(report *doctor.Report) {
			d.report = report
			d.table.SetLen(len(report.Findings))
		})
}

func (d *doctorScreen) title() string {
	if d.target == "" {
		return "Doctor"
	}
	return "Doctor: " + awsx.Name(d.target)
}

func (d *doctorScreen) selected() (doctor.Finding, bool) {
	if d.report == nil || len(d.report.Findings) == 0 || d.tab != 0 {
		return doctor.Finding{}, false
	}
	return d.report.Findings[d.table.Cursor()], true
}

func (d *doctorScreen) actions() []action {
	finding, ok := d.selected()
	var mover ui.Mover = &d.table
	if d.tab != 0 {
		mover = &d.path
	}
	return slices.Concat(
		allUnless(!ok, "No finding is selected.",
			on("y", "copy fix", "copy the commands that fix this", func() {
				d.app.copyText("fix", strings.Join(finding.Fix, "\n"), "fix.sh")
			}).unless(len(finding.Fix) == 0, "No command fixes this finding."),
			on("enter", "read all", "read the whole finding", func() { d.app.push(newFinding(d.app, finding)) })),
		tabKeys("findings/path", d.tab, 2, func(tab int) { d.tab = tab }),
		[]action{on("r R", "check again", "check again", d.examine)},
		movement(mover))
}

func (d *doctorScreen) guide() ui.Line {
	if finding, _ := d.selected(); len(finding.Fix) > 0 {
		return tip("{y} copies the fix for your shell. undlq itself changes no settings.")
	}
	return nil
}

func (d *doctorScreen) draw(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	panel := ui.Panel{Title: ui.Tabs([]string{"findings", "path"}, d.tab), Focused: true}
	if d.report == nil {
		return panel.Draw(waiting(&d.job, "checking the wiring, policies and metrics", "", w, h), width, height)
	}
	panel.Aside = styled(present.Findings(d.report))
	s := sheet{width: w}
	s.wrap(ui.Strong.S(d.report.Verdict))
	s.gap()
	finding, ok := d.selected()
	if !ok {
		s.add(d.path.Draw(pathLines(d.report, w), h-len(s.lines))...)
		panel.Foot = d.path.Position()
		return panel.Draw(s.lines, width, height)
	}
	top := min(len(s.lines)+len(d.report.Findings)+2, max(height/2, len(s.lines)+3))
	s.add(d.table.Draw([]ui.Column{{Width: severityWidth(d.report.Findings)}, {Width: 10, Grow: 1}}, func(i int) []ui.Line {
		return []ui.Line{styled(present.Severity(d.report.Findings[i].Severity)), ui.Plain.S(d.report.Findings[i].Summary)}
	}, w, top-2-len(s.lines))...)
	panel.Foot = d.table.Position()
	return append(panel.Draw(s.lines, width, top), d.drawFinding(finding, width, height-top)...)
}

func (d *doctorScreen) drawFinding(finding doctor.Finding, width, height int) []ui.Line {
	s := sheet{width: width - 4}
	s.wrap(ui.Plain.S(finding.Summary))
	s.fields("Evidence", ui.Plain, finding.Evidence)
	s.field("Advice", ui.Plain.S(finding.Advice))
	s.fields("Fix", ui.Info, finding.Fix)
	panel := ui.Panel{Title: ui.Strong.S(finding.Check), Aside: ui.Dim.S(awsx.Name(finding.Resource))}
	if len(s.lines) > height-2 {
		panel.Foot = tip("{enter} shows the rest")
	}
	return panel.Draw(s.lines, width, height)
}

// newFinding shows a whole finding.
func newFinding(a *app, finding doctor.Finding) *textScreen {
	return newTextScreen(a, "Finding", "finding.txt", func(context.Context) (*text, error) {
		t := &text{document: new(ui.Document)}
		part := func(tone ui.Tone, lines ...string) {
			if joined := strings.Join(lines, "\n"); joined != "" {
				t.document.Add(tone, joined+"\n\n")
				t.plain += joined + "\n\n"
			}
		}
		part(ui.Strong, finding.Severity.Label()+": "+finding.Summary)
		part(ui.Dim, finding.Resource)
		part(ui.Plain, finding.Evidence...)
		part(ui.Plain, finding.Advice)
		part(ui.Info, finding.Fix...)
		return t, nil
	})
}
