package tui

import (
	"fmt"
	"slices"

	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/tui/internal/ui"
)

// message shows the list's current message on the whole screen.
type message struct {
	page
	list *messages
}

func (m *message) title() string {
	return fmt.Sprintf("%s of %s", phrase.Number(m.list.table.Cursor()+1), phrase.Number(len(m.list.shown)))
}

func (m *message) tick() { m.list.tick() }

func (m *message) actions() []action {
	list := m.list
	return slices.Concat(list.reader.tabKeys(), []action{
		on("J", "next", "the next message", func() { list.table.Move(1) }),
		on("K", "", "the previous message", func() { list.table.Move(-1) }),
	}, list.reader.viewKeys(m.app), list.messageKeys(), []action{planKey(m.app, list.sheet)})
}

func (m *message) guide() ui.Line {
	number, ok := m.list.current()
	if !ok {
		return nil
	}
	sheet := m.list.sheet
	return ui.Dots(sheet.markOf(number).label(), causeTitle(&sheet.snapshot.Causes[sheet.causeOf[number]]))
}

func (m *message) draw(width, height int) []ui.Line { return m.list.reader.draw(width, height, true) }
