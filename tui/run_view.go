package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/tui/internal/ui"
)

const (
	maxSpeeds = 120
	// maxAttention is how many messages are named. The report names them all.
	maxAttention = 200
)

func (r *runScreen) draw(width, height int) []ui.Line {
	w, _ := ui.Inside(width, height)
	s := sheet{width: w}
	s.wrap(r.headline())
	s.gap()
	s.failure(r.err)
	if r.run != nil {
		s.field("Canary", r.canary())
		for _, action := range r.progress.Actions {
			if action.Action != dlq.Leave {
				s.add(progressLine(string(action.Action), actionTone(action.Action), action.Outcomes.Done(), action.Expected, w))
			}
		}
		s.gap()
		r.describe(&s)
	}
	elapsed := r.took
	if r.active() {
		elapsed = time.Since(r.started)
	}
	panel := ui.Panel{Title: ui.Title.S("Run on " + shortName(r.source)), Aside: ui.Dots(ui.Dim.S(r.id()), ui.Dim.S(ui.Span(elapsed))), Focused: true}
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
		return ui.Good.S("✓ " + verdict(r.result))
	case r.result != nil:
		return ui.Warn.S("! " + verdict(r.result))
	case r.err != nil:
		return ui.Bad.S("The run did not start.")
	}
	left := ""
	if until := r.progress.Until; !until.IsZero() {
		left = ": " + ui.Span(time.Until(until)) + " left"
	}
	switch r.progress.Phase {
	case dlq.PhaseCanary:
		return ui.Spinner("Watching whether the canary comes back" + left)
	case dlq.PhaseApproval:
		return ui.Cat(ui.WarnBadge.S(" WAITING FOR YOU "), ui.Plain.S(" The rest is held back."))
	case dlq.PhasePaused:
		return ui.Cat(ui.WarnBadge.S(" PAUSED "), ui.Plain.S(" Nothing is being sent."))
	case dlq.PhaseRunning:
		return ui.Spinner("Running")
	case dlq.PhaseWaiting:
		return ui.Spinner("Waiting for messages that someone else holds" + left)
	case dlq.PhaseBlind:
		return ui.Spinner("Sends are waiting until the dead-letter queue has been read again")
	case dlq.PhaseUnreachable:
		return ui.Spinner("AWS cannot be reached; retrying")
	case dlq.PhaseWatching:
		return ui.Spinner("All are sent; watching for bounces" + left)
	case dlq.PhaseStopping, dlq.PhaseFinished:
		return ui.Spinner("Finishing the sends under way, and releasing the rest")
	}
	return ui.Spinner("Starting")
}

func (r *runScreen) canary() ui.Line {
	verdict, reason := r.progress.Canary, r.progress.CanaryReason
	if r.result != nil {
		verdict, reason = r.result.Canary, r.result.CanaryReason
	}
	label := ui.Warn.S("? unchecked")
	switch {
	case verdict == dlq.CanaryPassed:
		label = ui.Good.S("✓ passed")
	case verdict == dlq.CanaryBounced:
		label = ui.Bad.S("✗ bounced")
	case r.active() && r.progress.Phase == dlq.PhaseCanary:
		return ui.Plain.F("%d sent; the rest wait for its verdict", r.progress.CanarySent)
	case verdict != dlq.CanaryUnchecked:
		return nil
	}
	return ui.Join(ui.Plain.S(": "), label, ui.Plain.S(onScreen(reason)))
}

func (r *runScreen) describe(s *sheet) {
	p := r.progress
	if r.result != nil {
		p.Outcomes, p.Bounced = r.result.Outcomes, r.result.Bounced
	}
	s.field("Done", outcomeList(p.Outcomes))
	s.field("Trouble", ui.Dots(
		ui.Cat(figure(ui.Bad, p.Bounced), ui.Dim.S(" bounced")),
		ui.Cat(figure(ui.Bad, p.Outcomes.Failed), ui.Dim.S(" failed")),
		ui.Cat(figure(ui.Bad, p.Outcomes.InDoubt), ui.Dim.S(" in doubt"))))
	if r.result != nil {
		s.fields("Archive", ui.Plain, r.result.Archives)
		return
	}
	pace := []ui.Line{ui.Cat(ui.Strong.F("%.1f/s", p.Speed), ui.Dim.S(" done")), ui.Plain.S("sends at " + rateText(p.Rate))}
	if p.TimeLeft > 0 && p.Phase == dlq.PhaseRunning {
		pace = append(pace, ui.Plain.S(ui.Span(p.TimeLeft)+" left"))
	}
	if p.Throttled {
		pace = append(pace, ui.Warn.S("slowed, as AWS is throttling"))
	}
	s.field("Pace", ui.Dots(pace...))
	label := "Target"
	for _, queue := range p.Destinations {
		s.field(label, ui.Cat(ui.Plain.S(awsx.Name(queue.ARN)), ui.Dim.F(": %s waiting, %s in flight", phrase.Number(queue.Visible), phrase.Number(queue.InFlight))))
		label = ""
	}
}

func (r *runScreen) drawAttention(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	s, attention := sheet{width: w}, r.progress.Attention
	if r.result != nil {
		attention = r.result.Attention
		for _, left := range r.result.LeftBecause {
			s.field("left", ui.Cat(ui.Strong.S(phrase.Number(left.Count)+"  "), ui.Plain.S(onScreen(left.Label))))
		}
		for _, advice := range r.result.Advice {
			s.field("next", ui.Plain.S(onScreen(advice)))
		}
	}
	for _, message := range attention[:min(len(attention), maxAttention)] {
		label := ui.Bad.S(strings.ReplaceAll(string(message.Outcome), "_", " ")).Fit(labelWidth + 1)
		s.hang(label, ui.Cat(ui.Dim.S(message.ID+"  "), ui.Plain.S(onScreen(message.Reason))))
	}
	if more := len(attention) - maxAttention; more > 0 {
		s.add(ui.Dim.S(fmt.Sprintf("The report names the other %s.", phrase.Number(more))))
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
	speeds := slices.Concat(r.speeds, make([]float64, max(30-len(r.speeds), 0)))
	rows := max(min(h, 8), 1)
	panel := ui.Panel{Title: ui.Strong.S("Messages a second"), Aside: ui.Dim.F("peak %.0f", slices.Max(speeds))}
	return panel.Draw(append(make([]ui.Line, max(h-rows, 0)), ui.Chart(ui.Accent, speeds, w, rows)...), width, height)
}
