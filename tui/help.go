package tui

import (
	"slices"
	"strings"

	"github.com/undlq/undlq/tui/internal/ui"
)

// help lists the keys of the screen under it.
type help struct {
	page
	of     string
	keys   []action
	scroll ui.Scroller
}

func newHelp(a *app) *help { return &help{page: a.newPage(), of: a.top().title(), keys: a.actions()} }

func (h *help) title() string { return "Keys: " + h.of }

func (h *help) actions() []action {
	return append(movement(&h.scroll), on("esc ? q enter", "close", "close the help", func() { h.app.show(nil) }))
}

func (h *help) draw(width, height int) []ui.Line {
	const column = 66
	if width >= 2*column-18 {
		own, shared := h.list(false, column), h.list(true, column-24)
		rows := max(len(own), len(shared))
		return h.box(ui.Columns(ui.Block(own, column+2, rows), ui.Block(shared, column-24, rows)), 2*column-18, height)
	}
	width = min(width, column+14)
	return h.box(slices.Concat(h.list(false, width-4), []ui.Line{nil}, h.list(true, width-4)), width, height)
}

func (h *help) box(lines []ui.Line, width, height int) []ui.Line {
	height = min(height, len(lines)+2)
	lines = h.scroll.Draw(lines, height-2)
	return ui.Panel{Title: ui.Title.S(h.title()), Foot: h.scroll.Position(), Focused: true}.Draw(lines, width, height)
}

func (h *help) list(general bool, width int) []ui.Line {
	var lines []ui.Line
	for _, action := range h.keys {
		if action.general != general {
			continue
		}
		keys := ui.Key.S(keyNames.Replace(strings.Join(action.keys[:min(len(action.keys), 2)], " "))).Fit(13)
		text := ui.Plain.S(action.help)
		if action.disabled != "" {
			keys, text = keys.In(ui.Dim), ui.Dim.F("%s (%s)", action.help, strings.TrimSuffix(action.disabled, "."))
		}
		lines = append(lines, ui.Hang(keys, text, width)...)
	}
	return lines
}
