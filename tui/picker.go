package tui

import "github.com/undlq/undlq/tui/internal/ui"

// picker selects several rows of a table, for one mark.
type picker struct {
	ui.Table
	picked []bool
	count  int
	// anchor is where a range began, counted from 1.
	anchor int
}

func (p *picker) reset(rows int) {
	p.SetLen(rows)
	p.picked, p.count, p.anchor = make([]bool, rows), 0, 0
}

func (p *picker) active() bool { return p.count > 0 || p.anchor > 0 }

func (p *picker) has(row int) bool {
	return p.picked[row] || p.anchor > 0 && row >= min(p.anchor-1, p.Cursor()) && row <= max(p.anchor-1, p.Cursor())
}

// each visits the selected rows, or else the cursor's.
func (p *picker) each(visit func(row int)) {
	if !p.active() {
		if len(p.picked) > 0 {
			visit(p.Cursor())
		}
		return
	}
	for row := range p.picked {
		if p.has(row) {
			visit(row)
		}
	}
}

func (p *picker) pick(row int, picked bool) {
	if p.picked[row] && !picked {
		p.count--
	} else if !p.picked[row] && picked {
		p.count++
	}
	p.picked[row] = picked
}

// done drops the selection after it was used, or steps to the next row if there was none.
func (p *picker) done() {
	if p.active() {
		p.reset(len(p.picked))
	} else {
		p.Move(1)
	}
}

func (p *picker) actions() []action {
	actions := allUnless(len(p.picked) == 0, "There is nothing to select.",
		on("space", "", "select this row, to mark several at once", func() {
			p.pick(p.Cursor(), !p.picked[p.Cursor()])
			p.Move(1)
		}),
		on("v", "", "start or end a range of rows", func() {
			if p.anchor == 0 {
				p.anchor = p.Cursor() + 1
				return
			}
			p.each(func(row int) { p.pick(row, true) })
			p.anchor = 0
		}),
		on("ctrl+a", "", "select every row", func() {
			for row := range p.picked {
				p.pick(row, true)
			}
		}))
	if p.active() {
		actions = append(actions, on("esc", "unselect", "drop the selection", p.done))
	}
	return actions
}

func (p *picker) cell(row int) ui.Line {
	if p.has(row) {
		return ui.Key.S("●")
	}
	return nil
}

// column takes no room until something is selected.
func (p *picker) column() ui.Column {
	if p.active() {
		return ui.Column{Width: 1}
	}
	return ui.Column{}
}
