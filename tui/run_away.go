package tui

import (
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// This file keeps a run going, and in the header, while other screens are in use.

// queueInUse refuses whatever would receive from a run's queue, and so could hide a bounce from the run.
const queueInUse = "A run is at work on this queue. ctrl+o shows it."

// close leaves an active run going. Only quitting, or the key that stops it, ends a run.
func (r *runScreen) close() {
	if r.active() {
		r.app.away = append(r.app.away, r)
	} else {
		r.cancel()
	}
}

func (a *app) anyRunActive() bool { return slices.ContainsFunc(a.runs, (*runScreen).active) }

// hasRunOn takes a source as it was typed, or its ARN.
func (a *app) hasRunOn(source string) bool {
	return slices.ContainsFunc(a.runs, func(r *runScreen) bool { return r.active() && r.isOn(source) })
}

func (r *runScreen) isOn(source string) bool {
	if strings.HasPrefix(source, "arn:") {
		return source == r.source
	}
	return shortName(source) == shortName(r.source)
}

// nextAway is the run that the header names: one that waits for an answer, or else the one that was left first.
func (a *app) nextAway() *runScreen {
	if len(a.away) == 0 {
		return nil
	}
	return a.away[max(0, slices.IndexFunc(a.away, (*runScreen).asking))]
}

func (r *runScreen) asking() bool { return r.active() && r.progress.Phase == dlq.PhaseApproval }

func (a *app) returnKey() []action {
	r := a.nextAway()
	if r == nil {
		return nil
	}
	show := func() {
		a.away = slices.DeleteFunc(a.away, func(other *runScreen) bool { return other == r })
		if _, onRun := a.top().(*runScreen); onRun {
			a.pop()
		}
		a.push(r)
	}
	return general(on("ctrl+o", "", "back to the run in the header", func() {
		if r.engine == a.engine {
			show()
			return
		}
		// All open screens work in one region.
		a.leave(a.stack[1:], "Go to the run", func() {
			a.popTo(1)
			a.followRegion(r.source)
			show()
		})
	}))
}

// endAway tells of a run that ended out of sight. It spares the scans of other queues, which the run has not made stale.
func (r *runScreen) endAway() {
	a := r.app
	if !slices.Contains(a.away, r) {
		return
	}
	a.say(ui.Info, "The run on "+shortName(r.source)+" has ended. ctrl+o shows it.")
	for _, s := range a.stack {
		if t, ok := s.(*triage); ok && !r.isOn(t.source) {
			t.changes++
		}
	}
}

func (a *app) awayStatus() ui.Line {
	r := a.nextAway()
	if r == nil {
		return nil
	}
	status := ui.Cat(ui.Key.S("ctrl+o "), ui.Strong.S(shortName(r.source)).Clip(a.width/4), ui.Gap(1), r.state())
	if others := len(a.away) - 1; others > 0 {
		status = ui.Cat(status, ui.Dim.F(" +%d", others))
	}
	return status
}

// state is the run in a few words.
func (r *runScreen) state() ui.Line {
	switch {
	case r.result != nil && r.result.OK():
		return ui.Good.S("✓ done")
	case !r.active():
		return ui.WarnBadge.S(" NEEDS A LOOK ")
	case r.asking():
		return ui.WarnBadge.S(" WAITING FOR YOU ")
	case r.run == nil:
		return ui.Spinner("starting")
	case r.progress.Phase == dlq.PhasePaused:
		return ui.WarnBadge.S(" PAUSED ")
	}
	expected := 0
	for _, action := range r.progress.Actions {
		if action.Action != dlq.Leave {
			expected += action.Expected
		}
	}
	counts := ui.Spinner(string(r.progress.Phase) + " " + phrase.Number(r.progress.Outcomes.Done()) + "/" + phrase.Number(expected))
	if present.Trouble(r.progress) != nil {
		return ui.Cat(counts, ui.Warn.S(" !"))
	}
	return counts
}

// askQuit asks first if that would stop a run that is not on screen, or lose marks.
func (a *app) askQuit() {
	quit := func() { a.leave(a.stack, "Quit", a.quit) }
	if !a.anyRunActive() {
		quit()
		return
	}
	a.confirm("Quit?", paragraph("A run is still going. Quitting stops it cleanly, and it can be resumed."), "Quit", quit)
}
