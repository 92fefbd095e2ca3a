package tui

import (
	"os"

	tea "charm.land/bubbletea/v2"

	"github.com/undlq/undlq/tui/internal/ui"
)

// The mouse only moves the cursor and scrolls. It never marks, opens or confirms.

func mouseWanted() bool { return os.Getenv("UNDLQ_NO_MOUSE") == "" }

func (a *app) mouseMode() tea.MouseMode {
	if a.mouse {
		return tea.MouseModeCellMotion
	}
	return tea.MouseModeNone
}

func (a *app) mouseKey() action {
	help, done := "turn the mouse on, to scroll and click", "The mouse is on: the wheel scrolls, and a click selects a row."
	if a.mouse {
		help, done = "turn the mouse off, to select text", "The mouse is off, so your terminal selects text. UNDLQ_NO_MOUSE=1 makes that the default."
	}
	return on("M", "", help, func() {
		a.mouse = !a.mouse
		a.say(ui.Good, done)
	})
}

func (a action) wheels(m ui.Mover) action {
	a.mover = m
	return a
}

// mover is what the movement keys act on now, or nil.
func (a *app) mover() ui.Mover {
	for _, action := range a.focus().actions() {
		if action.mover != nil && !a.tooSmall() {
			return action.mover
		}
	}
	return nil
}

func (a *app) wheel(button tea.MouseButton) {
	switch mover := a.mover(); {
	case mover == nil:
	case button == tea.MouseWheelDown:
		mover.Move(ui.WheelRows(mover))
	case button == tea.MouseWheelUp:
		mover.Move(-ui.WheelRows(mover))
	}
}

func (a *app) click(mouse tea.Mouse) {
	frame := a.frame()
	if mouse.Button != tea.MouseLeft || mouse.Y < 0 || mouse.Y >= len(frame) {
		return
	}
	table := frame[mouse.Y].SelectRowAt(mouse.X)
	if s, ok := a.focus().(interface{ clicked(*ui.Table) }); ok && table != nil {
		s.clicked(table)
	}
}

func (h *home) clicked(*ui.Table) { h.Move(0) }

func (p *planScreen) clicked(*ui.Table) { p.inSettings = true }
