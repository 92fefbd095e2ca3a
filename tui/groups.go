package tui

import (
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// groupOutcome is what the marks would do to the seen messages of one FIFO group.
type groupOutcome struct {
	sent, archived, blocked int
	// blocker is the number of the first message that stays, or -1.
	blocker int
}

func (w *worksheet) outcomeOf(group string) groupOutcome {
	outcome := groupOutcome{blocker: -1}
	for _, i := range w.groups[group] {
		switch m := w.markOf(i); {
		case m.sends() && outcome.blocker >= 0:
			outcome.blocked++
		case m.sends():
			outcome.sent++
		case m.acts():
			outcome.archived++
		case outcome.blocker < 0:
			outcome.blocker = i
		}
	}
	return outcome
}

func (t *triage) groupKeys() []action {
	return []action{on("enter", "messages", "list this group's messages, in order", func() {
		id := t.sheet.snapshot.Groups[t.groups.Cursor()].ID
		t.app.push(newMessages(t.app, t.sheet, "Group "+id, t.sheet.groups[id]))
	})}
}

func (t *triage) drawGroups(width, height int) []ui.Line {
	snapshot := t.sheet.snapshot
	return t.groups.Draw([]ui.Column{
		{Title: "GROUP", Width: 16, Grow: 1}, {Title: "SEEN", Width: 5, Right: true}, {Title: "SEND", Width: 4, Right: true},
		{Title: "ARCHIVE", Width: 7, Right: true, Optional: 1}, {Title: "BLOCKED", Width: 7, Right: true}, {Title: "WHY", Width: 22, Grow: 3},
	}, func(i int) []ui.Line {
		group := snapshot.Groups[i]
		outcome := t.sheet.outcomeOf(group.ID)
		seen, why := phrase.Number(group.Seen)+" ", ui.Good.S("not blocked")
		if group.MayHideMore {
			seen = phrase.Number(group.Seen) + "+"
		}
		if outcome.blocker >= 0 {
			why = ui.Cat(ui.Warn.S("unmarked: "), causeTitle(&snapshot.Causes[t.sheet.causeOf[outcome.blocker]]))
		}
		return []ui.Line{
			ui.Strong.S(group.ID), ui.Plain.S(seen), styled(present.Figure(present.Good, outcome.sent)), styled(present.Figure(present.Info, outcome.archived)), styled(present.Figure(present.Bad, outcome.blocked)), why,
		}
	}, width, height)
}
