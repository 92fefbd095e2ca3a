package tui

import (
	"fmt"
	"slices"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

func (p *planScreen) draw(width, height int) []ui.Line {
	warning := ""
	if p.proposal != nil {
		warning = present.Stakes(p.proposal.Plan)
	}
	confirm := p.confirmation.draw(warning, p.blocker(), !p.inSettings, width)
	height -= len(confirm)
	const side = 50
	switch {
	case width >= wideWidth:
		return append(ui.Columns(p.drawProposal(width-side, height), p.drawSettings(side, height)), confirm...)
	case p.inSettings:
		return append(p.drawSettings(width, height), confirm...)
	}
	return append(p.drawProposal(width, height), confirm...)
}

func (p *planScreen) drawProposal(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	panel := ui.Panel{Title: ui.Strong.S("What will happen")}
	if p.proposal == nil {
		doing := "checking the plan"
		if p.read > 0 {
			doing += fmt.Sprintf(": %s of about %s", phrase.Number(p.read), phrase.Number(p.about))
		}
		return panel.Draw(waiting(&p.job, doing, "", w, h), width, height)
	}
	lines := p.describe(w, true)
	if len(lines) > h {
		lines = p.describe(w, false)
	}
	if len(lines) > h {
		lines = slices.DeleteFunc(lines, func(line ui.Line) bool { return line == nil })
	}
	body := p.scroll.Draw(lines, h)
	panel.Aside, panel.Foot = ui.Strong.S(p.selected()), p.scroll.Position()
	return panel.Draw(body, width, height)
}

func (p *planScreen) selected() string {
	if p.proposal.Exact {
		return phrase.Count(p.proposal.Selected, "message")
	}
	if unseen := p.unseen(); unseen > 0 {
		return fmt.Sprintf("%s seen, up to about %s", phrase.Number(p.proposal.Selected), phrase.Number(p.proposal.Selected+unseen))
	}
	return "about " + phrase.Count(p.proposal.Selected, "message")
}

// unseen is about how many messages the run may take beyond those that the proposal counts.
func (p *planScreen) unseen() int {
	if p.proposal.Exact || p.sheet == nil || !p.sheet.hasUnseen() {
		return 0
	}
	snapshot := p.sheet.snapshot
	return snapshot.ApproximateDepth - max(snapshot.Scanned, p.proposal.Selected)
}

// describe lays the proposal out. Unless it is spacious, it merges equal steps and runs a diff together.
func (p *planScreen) describe(width int, spacious bool) []ui.Line {
	proposal, s := p.proposal, sheet{width: width}
	// What refuses the run comes first, where it cannot be scrolled out of sight.
	s.checks(proposal.Checks, dlq.CheckFailed)
	s.gap()
	p.describeSteps(&s, spacious && width >= 84)
	s.gap()
	s.list(present.Terms(proposal)...)
	if fixes := present.DistinctFixes(proposal.Fixes); spacious {
		s.list(present.Fixes(fixes, 12)...)
	} else {
		for _, fix := range fixes {
			s.field("Fix", styled(present.Join("  ", present.Fix(fix, 6)...)))
		}
	}
	s.gap()
	s.checks(proposal.Checks, dlq.CheckWarning, dlq.CheckUnchecked, dlq.CheckOK)
	return s.lines
}

const stepWidth = 20

// describeSteps adds a line for each step. With causes it names each one's rule, and else merges equal steps.
func (p *planScreen) describeSteps(s *sheet, causes bool) {
	var steps []dlq.Step
	at := map[dlq.Step]int{}
	for _, step := range p.proposal.Steps {
		if step.Action == dlq.Leave {
			continue
		}
		like := step
		if like.Count = 0; !causes {
			like.Rule = 0
		}
		if i, ok := at[like]; ok {
			steps[i].Count += step.Count
		} else {
			at[like] = len(steps)
			steps = append(steps, step)
		}
	}
	order := []dlq.Outcome{dlq.Sent, dlq.AlreadySent, dlq.Duplicate, dlq.Archived, dlq.Failed, dlq.InDoubt, dlq.NotFound, dlq.Left}
	slices.SortStableFunc(steps, func(a, b dlq.Step) int { return slices.Index(order, a.Outcome) - slices.Index(order, b.Outcome) })
	for _, step := range steps {
		label := stepHead(phrase.Number(step.Count), styled(present.Step(step)))
		var to ui.Line
		if step.To != "" {
			to = ui.Cat(ui.Dim.S("→ "), ui.Plain.S(present.Destination(step.To, p.proposal.Plan.Source)))
		}
		note := styled(present.Dim.S(step.Note))
		text := ui.Dots(to, note)
		if rules := p.proposal.Plan.Rules; causes && step.Rule >= 0 && step.Rule < len(rules) {
			label = ui.Cat(label, ui.Plain.S(rules[step.Rule].Name).Fit(s.width*3/10), ui.Gap(2))
		}
		if len(to) > 0 && label.Width()+text.Width() > s.width {
			s.hang(label, to)
			s.hang(ui.Gap(labelWidth+stepWidth), note)
		} else {
			s.add(ui.Hang(label, text, s.width)...)
		}
	}
	if p.sheet != nil {
		if rest := p.sheet.snapshot.Len() - p.sheet.marked(); rest > 0 {
			s.hang(stepHead(phrase.Number(rest), ui.Dim.S("leave")), ui.Dim.S("unmarked, or marked to leave"))
		}
	}
	if unseen := p.unseen(); unseen > 0 {
		outcome := ui.Warn.S("included only if they have a marked cause")
		if p.sheet.unseen.acts() {
			outcome = ui.Cat(p.sheet.unseen.label(), ui.Dim.S(", unless they have a cause above"))
		}
		s.hang(stepHead("~"+phrase.Number(unseen), ui.Warn.S("not seen yet")), outcome)
	}
	if len(steps) == 0 {
		s.wrap(ui.Warn.S("No message is selected."))
	}
}

func stepHead(count string, what ui.Line) ui.Line {
	return ui.Cat(ui.Strong.S(count).FitRight(max(labelWidth-2, len(count))), ui.Gap(2), what.Fit(stepWidth))
}
