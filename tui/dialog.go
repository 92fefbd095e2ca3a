package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/undlq/undlq/tui/internal/ui"
)

const dialogWidth = 72

// confirmation is a yes-or-no question. Only y agrees, so a stray enter does not.
type confirmation struct {
	page
	heading, verb string
	body          func(*sheet)
	then          func()
}

func (a *app) confirm(heading string, body func(*sheet), verb string, then func()) {
	a.show(&confirmation{page: a.newPage(), heading: heading, body: body, verb: strings.ToLower(verb), then: then})
}

func (c *confirmation) title() string { return c.heading }

func (c *confirmation) actions() []action {
	return []action{
		on("y", c.verb, c.verb, func() {
			c.app.show(nil)
			c.then()
		}),
		on("esc n enter", "cancel", "cancel", func() { c.app.show(nil) }),
	}
}

func (c *confirmation) draw(width, height int) []ui.Line {
	width = min(width, dialogWidth)
	s := sheet{width: width - 4}
	c.body(&s)
	s.lines = s.lines[:min(len(s.lines), height-4)]
	s.add(nil, ui.Cat(ui.Key.S("y "), ui.Plain.S(c.verb), ui.Gap(4), tip("{n} cancel")))
	return ui.Panel{Title: ui.Title.S(c.heading), Focused: true}.Draw(s.lines, width, len(s.lines)+2)
}

// question describes a prompt for one line of text.
type question struct {
	heading, about     string
	value, placeholder string
	// choices are narrowed by what is typed. Text that matches none is taken as it is.
	choices []string
	// names, which runs in the background, and paths give suggestions for the text.
	names func(context.Context) ([]string, error)
	paths bool
	// bestFirst picks the first name while nothing is typed.
	bestFirst bool
	// likely, which runs in the background too, gives guesses. The first that is among the names leads the suggestions.
	likely func() []string
	// accept takes the answer. An error keeps the prompt open.
	accept func(answer string) error
}

type prompt struct {
	page
	question
	suggestions
	field   *ui.Input
	matches []string
	table   ui.Table
	err     error
}

func (a *app) ask(q question) {
	p := &prompt{page: a.newPage(), question: q, field: ui.NewInput(q.value, q.placeholder)}
	p.field.Changed = p.narrow
	p.listNames()
	p.narrow()
	a.show(p)
}

func (p *prompt) typed() string { return strings.TrimSpace(p.field.Value()) }

func (p *prompt) narrow() {
	if p.err = nil; p.completes() {
		p.suggest()
		return
	}
	typed := p.typed()
	p.matches = slices.DeleteFunc(slices.Clone(p.choices), func(choice string) bool {
		return !strings.Contains(strings.ToLower(choice), strings.ToLower(typed))
	})
	p.table.SetLen(len(p.matches))
	p.table.Select(slices.Index(p.matches, typed))
}

func (p *prompt) title() string    { return p.heading }
func (p *prompt) input() *ui.Input { return p.field }

func (p *prompt) actions() []action {
	actions := append(movement(p), on("enter", "accept", "accept", p.submit))
	if p.completes() {
		actions = append(actions, p.completeKey())
	}
	return actions
}

func (p *prompt) answer() string {
	if len(p.matches) > 0 && (p.picked || !p.completes()) {
		return p.matches[p.table.Cursor()]
	}
	return p.typed()
}

func (p *prompt) submit() {
	// Accepting may have opened the next dialog.
	if p.err = p.accept(p.answer()); p.err == nil && p.app.dialog == screen(p) {
		p.app.show(nil)
	}
}

func (p *prompt) draw(width, height int) []ui.Line {
	width = min(width, dialogWidth)
	s := sheet{width: width - 4}
	s.wrap(ui.Dim.S(p.about))
	s.gap()
	s.add(inputLine(p.field, s.width))
	s.failure(p.err)
	rows := min(len(p.choices), 8)
	if p.completes() {
		rows, p.table.NoCursor = 6, !p.picked
	}
	if rows = min(rows, height-len(s.lines)-3); rows > 0 {
		s.add(p.listingStatus())
		s.add(ui.Block(p.table.Draw([]ui.Column{{Width: 1, Grow: 1}}, func(i int) []ui.Line {
			return []ui.Line{ui.Cat(ui.Plain.S(p.matches[i]), ui.Dim.S(unlessZero(p.matches[i] == p.leading, "  likely where they failed")))}
		}, s.width, rows), s.width, rows)...)
	}
	return ui.Panel{Title: ui.Title.S(p.heading), Foot: p.table.Position(), Focused: true}.
		Draw(s.lines, width, min(len(s.lines)+2, height))
}

func inputLine(input *ui.Input, width int) ui.Line {
	return ui.Cat(ui.Key.S("› "), input.Draw(width-2))
}

// filterBox is a filter that narrows a list as it is typed.
type filterBox struct {
	field  *ui.Input
	typing bool
}

func newFilterBox(placeholder string, changed func()) filterBox {
	box := filterBox{field: ui.NewInput("", placeholder)}
	box.field.Changed = changed
	return box
}

func (f *filterBox) text() string { return strings.TrimSpace(f.field.Value()) }

func (f *filterBox) input() *ui.Input {
	if f.typing {
		return f.field
	}
	return nil
}

// actions go before a screen's own, as they take enter and esc while there is a filter.
func (f *filterBox) actions() []action {
	var actions []action
	if f.typing {
		actions = append(actions, on("enter", "keep filter", "keep the filter", func() { f.typing = false }))
	}
	if f.typing || f.text() != "" {
		actions = append(actions, on("esc", "clear", "clear the filter", func() {
			f.typing = false
			f.field.Set("")
		}))
	}
	return actions
}

func (f *filterBox) open(help string) action {
	return on("/", "filter", help, func() { f.typing = true })
}

// draw is the filter's line, or none if there is no filter.
func (f *filterBox) draw(width int) []ui.Line {
	switch {
	case f.typing:
		return []ui.Line{ui.Cat(ui.Key.S("/ "), f.field.Draw(width-2))}
	case f.text() != "":
		return []ui.Line{ui.Cat(ui.Dim.S("/ "), ui.Warn.S(f.text()))}
	}
	return nil
}
