package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/setting"
	"github.com/undlq/undlq/tui/internal/ui"
)

func (p *planScreen) draw(width, height int) []ui.Line {
	warning := "Archived messages can be restored."
	if p.proposal == nil {
		warning = ""
	} else if setting.Sends(p.proposal.Plan) {
		warning = "Sends cannot be undone."
	}
	confirm := p.confirmation.draw(warning, p.obstacle(), !p.inSettings, width)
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
	if p.proposal.Exact || p.sheet == nil || !p.sheet.hidesSome() {
		return 0
	}
	snapshot := p.sheet.snapshot
	return snapshot.ApproximateDepth - max(snapshot.Scanned, p.proposal.Selected)
}

// describe lays the proposal out. Unless it is roomy, it adds up like steps and runs a diff together.
func (p *planScreen) describe(width int, roomy bool) []ui.Line {
	proposal, s := p.proposal, sheet{width: width}
	// What refuses the run comes first, where it cannot be scrolled out of sight.
	var failed, others []dlq.Check
	for _, check := range proposal.Checks {
		if check.Status == dlq.CheckFailed {
			failed = append(failed, check)
		} else {
			others = append(others, check)
		}
	}
	s.checks(failed)
	s.gap()
	p.describeSteps(&s, roomy && width >= 90)
	s.gap()
	s.field("Covers", ui.Plain.S(strings.TrimPrefix(proposal.Coverage, "Covers ")))
	if setting.Sends(p.proposal.Plan) {
		s.field("Pace", p.pace())
	}
	label := "Notifies"
	for _, audience := range proposal.Notified {
		s.field(label, audienceLine(audience))
		label = ""
	}
	p.describeFixes(&s, roomy)
	s.gap()
	s.checks(others)
	return s.lines
}

const stepWidth = 20

// describeSteps adds a line for each step. With causes it names each one's rule, and else adds like steps up.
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
		label := stepHead(phrase.Number(step.Count), stepLabel(step))
		var to ui.Line
		if step.To != "" {
			to = ui.Cat(ui.Dim.S("→ "), ui.Plain.S(awsx.Name(step.To)))
		}
		note := ui.Dim.S(onScreen(step.Note))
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
			s.hang(stepHead(phrase.Number(rest), ui.Dim.S("stay")), ui.Dim.S("unmarked, or marked to leave"))
		}
	}
	if unseen := p.unseen(); unseen > 0 {
		fate := ui.Warn.S("taken only if they show a marked cause")
		if p.sheet.unseen.acts() {
			fate = ui.Cat(p.sheet.unseen.label(), ui.Dim.S(", unless they show a cause above"))
		}
		s.hang(stepHead("~"+phrase.Number(unseen), ui.Warn.S("not seen yet")), fate)
	}
	if len(steps) == 0 {
		s.wrap(ui.Warn.S("No message is selected."))
	}
}

func stepHead(count string, what ui.Line) ui.Line {
	return ui.Cat(ui.Strong.S(count).FitRight(max(labelWidth-2, len(count))), ui.Gap(2), what.Fit(stepWidth))
}

func stepLabel(step dlq.Step) ui.Line {
	switch step.Outcome {
	case dlq.Sent, dlq.Archived:
		if step.Fixed {
			return actionTone(step.Action).S("fix, then " + string(step.Action))
		}
		return actionTone(step.Action).S(string(step.Action))
	case dlq.Duplicate:
		return ui.Info.S("archive duplicates")
	case dlq.AlreadySent:
		return ui.Good.S("sent before")
	case dlq.Failed:
		return ui.Bad.S("will fail")
	case dlq.Left:
		return ui.Warn.S("stay")
	}
	return ui.Bad.S(strings.ReplaceAll(string(step.Outcome), "_", " "))
}

func (p *planScreen) pace() ui.Line {
	plan := p.proposal.Plan
	text := "no canary; " + rateText(plan.Rate)
	// The engine watches a canary only for the sake of what waits behind it, unless told to.
	if sends := p.proposal.Prediction.Outcomes.Sent; plan.Canary > 0 && plan.Canary >= sends && plan.Watch == 0 && p.proposal.Exact {
		return ui.Plain.S(rateText(plan.Rate) + "; too few for a canary, so set Watch to see whether they come back")
	}
	if plan.Canary > 0 {
		text = fmt.Sprintf("canary of %d", plan.Canary)
		if p.proposal.Watch > 0 {
			text += ", watched for " + ui.Span(p.proposal.Watch)
		}
		text += ", then " + rateText(plan.Rate)
	}
	if plan.MaxBounces < 0 {
		return ui.Cat(ui.Plain.S(text+"; "), ui.Warn.S("bounces never stop it"))
	}
	return ui.Plain.S(text + "; stops at " + phrase.Count(cmp.Or(plan.MaxBounces, dlq.DefaultMaxBounces), "bounce"))
}

func audienceLine(audience dlq.Audience) ui.Line {
	line := ui.Cat(ui.Violet.S(awsx.Name(audience.Endpoint)), ui.Dim.F(" (%s, through %s)", audience.Protocol, awsx.Name(audience.Topic)),
		ui.Plain.S(" gets "+phrase.Number(audience.Count)))
	if audience.Unknown > 0 {
		line = ui.Cat(line, ui.Warn.F(", and perhaps %s more", phrase.Number(audience.Unknown)))
	}
	return line
}

// describeFixes shows the first sample's diff, and each sample on which a fix fails.
func (p *planScreen) describeFixes(s *sheet, roomy bool) {
	shown := false
	for _, fix := range p.proposal.Fixes {
		switch {
		case fix.Error != "":
			s.field("Fix", ui.Bad.F("fails on %s: %s", shortID(fix.MessageID), fix.Error))
		case !fix.Changed || shown:
		case roomy:
			s.add(ui.Beside(ui.Dim.S("Fix").Fit(labelWidth), changedLines(fix.Diff, 12))...)
			shown = true
		default:
			s.field("Fix", ui.Join(ui.Gap(2), changedLines(fix.Diff, 6)...))
			shown = true
		}
	}
}
