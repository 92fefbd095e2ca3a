package tui

import (
	"cmp"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// maxAttention is how many messages are named. The report names them all.
const maxAttention = 200

func (r *runScreen) draw(width, height int) []ui.Line {
	w, _ := ui.Inside(width, height)
	s := sheet{width: w}
	s.wrap(r.headline())
	s.gap()
	s.failure(r.err)
	if r.run != nil {
		if r.result != nil {
			s.list(present.Ending(r.result)...)
		} else {
			s.list(present.Canary(r.progress.Canary, r.progress.CanaryReason))
		}
		for _, action := range r.progress.Actions {
			if action.Action != dlq.Leave {
				s.add(progressLine(string(action.Action), tones[present.ActionTone(action.Action)], action.Outcomes.Done(), action.Expected, w))
			}
		}
		s.gap()
		r.describe(&s)
	}
	elapsed := r.took
	if r.active() {
		elapsed = time.Since(r.started)
	}
	panel := ui.Panel{Title: ui.Title.S("Run on " + shortName(r.source)), Aside: ui.Dots(ui.Dim.S(r.id()), ui.Dim.S(present.Duration(elapsed))), Focused: true}
	top := min(len(s.lines)+2, height-3)
	return append(panel.Draw(s.lines, width, top), r.drawAttention(width, height-top)...)
}

func progressLine(label string, tone ui.Tone, done, total, width int) ui.Line {
	count := ui.Cat(ui.Strong.S(phrase.Number(done)), ui.Dim.S("/"+phrase.Number(total))).FitRight(max(2*len(phrase.Number(total))+3, 13))
	name := tone.S(label + " ")
	name = name.Fit(max(labelWidth, name.Width()))
	return ui.Cat(name, ui.Bar(tone, done, total, width-name.Width()-count.Width()), count)
}

func (r *runScreen) headline() ui.Line {
	switch {
	case r.result != nil && r.result.OK():
		return ui.Cat(ui.Good.S("✓ "), styled(present.Headline(r.result, r.plan)))
	case r.result != nil:
		return ui.Cat(ui.Warn.S("! "), styled(present.Headline(r.result, r.plan)))
	case r.err != nil:
		return ui.Bad.S("The run did not start.")
	case r.run == nil:
		return ui.Spinner("Starting")
	case r.progress.Phase == dlq.PhaseApproval:
		return ui.Cat(ui.WarnBadge.S(" WAITING FOR YOU "), ui.Plain.S(" The other messages are not sent yet."))
	case r.progress.Phase == dlq.PhasePaused:
		return ui.Cat(ui.WarnBadge.S(" PAUSED "), ui.Plain.S(" Nothing is being sent."))
	}
	return ui.Spinner(cmp.Or(present.Phase(r.progress).String(), "Running"))
}

func (r *runScreen) describe(s *sheet) {
	if r.result != nil {
		s.list(present.Places(r.result, r.source)...)
		return
	}
	p := r.progress
	if p.Phase != dlq.PhaseRunning {
		p.TimeLeft = 0
	}
	s.field("So far", styled(present.Outcomes(p.Outcomes)))
	s.field("Trouble", styled(present.Trouble(p)))
	s.field("Pace", ui.Dots(ui.Plain.S("sends at "+present.Rate(p.Rate)), styled(present.Speed(p.Speed, p.TimeLeft))))
	for i, queue := range p.Destinations {
		s.field(unlessZero(i == 0, "Target"), styled(present.Depth(queue)))
	}
}

func (r *runScreen) drawAttention(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	s, attention := sheet{width: w}, r.progress.Attention
	if r.result != nil {
		attention = r.result.Attention
		s.list(present.Leftovers(r.result)...)
		for _, step := range r.result.Advice {
			s.field("Next", styled(present.Plain.S(step)))
		}
	}
	groups, unnamed := present.Attention(attention, maxAttention)
	for _, group := range groups {
		s.hang(styled(group.Head), styled(group.Reason))
		for _, id := range group.IDs {
			s.add(ui.Dim.S("    " + id))
		}
	}
	if unnamed > 0 {
		s.add(ui.Dim.F("The report names the other %s.", phrase.Number(unnamed)))
	}
	if len(s.lines) == 0 {
		return r.drawSpeed(width, height)
	}
	body := r.scroll.Draw(s.lines, h)
	return ui.Panel{Title: ui.Warn.S("Needs attention"), Foot: r.scroll.Position()}.Draw(body, width, height)
}

// drawSpeed has the room while no message needs attention.
func (r *runScreen) drawSpeed(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	// A young run is drawn on the left of a chart of half a minute.
	speeds := slices.Concat(r.speeds.counts, make([]float64, max(30-len(r.speeds.counts), 0)))
	rows := max(min(h, 8), 1)
	panel := ui.Panel{Title: ui.Strong.S("Messages a second"), Aside: ui.Dim.F("peak %.0f", slices.Max(speeds))}
	return panel.Draw(append(make([]ui.Line, max(h-rows, 0)), ui.Chart(ui.Accent, speeds, w, rows)...), width, height)
}
