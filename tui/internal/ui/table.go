package ui

import (
	"slices"

	"github.com/undlq/undlq/internal/phrase"
)

// Mover is anything that the movement keys act on.
type Mover interface {
	// Move goes down by this many rows, or up if it is negative. It stops at the ends.
	Move(rows int)
	// Page is how many rows were last on screen.
	Page() int
}

// Far is more rows than anything has.
const Far = 1 << 30

// Column describes one column of a Table.
type Column struct {
	Title string
	// Width is exact, or the least if Grow is set.
	Width int
	// Grow is the column's share of the spare room.
	Grow  int
	Right bool
	// Optional columns are dropped when room is short, the highest number first.
	Optional int
}

// Table is a cursor on rows. It asks only for the rows on screen, so their number does not matter.
type Table struct {
	// NoCursor draws no row as selected.
	NoCursor bool

	cursor, top, rows, page int
}

// SetLen says how many rows there are.
func (t *Table) SetLen(rows int) {
	t.rows = rows
	t.Move(0)
}

// Cursor is the selected row. It is 0 in an empty table.
func (t *Table) Cursor() int { return t.cursor }

// Select puts the cursor on a row.
func (t *Table) Select(row int) { t.cursor = max(min(row, t.rows-1), 0) }

// Move implements Mover.
func (t *Table) Move(rows int) { t.Select(t.cursor + rows) }

// Page implements Mover.
func (t *Table) Page() int { return max(t.page, 1) }

// Window is the range of rows that were last on screen.
func (t *Table) Window() (first, end int) { return min(t.top, t.rows), min(t.top+t.page, t.rows) }

// Position reads "3 of 80" if some rows are off screen.
func (t *Table) Position() Line {
	if t.rows <= t.page || t.page == 0 {
		return nil
	}
	return Dim.F("%s of %s", phrase.Number(t.cursor+1), phrase.Number(t.rows))
}

const (
	gutter    = 2
	columnGap = 2
)

// Draw returns a heading, if any column has a title, and the rows around the cursor.
// Row gives one cell for each column.
func (t *Table) Draw(columns []Column, row func(i int) []Line, width, height int) []Line {
	widths := layOut(columns, width-gutter)
	var lines []Line
	if slices.ContainsFunc(columns, func(c Column) bool { return c.Title != "" }) {
		titles := make([]Line, len(columns))
		for i, column := range columns {
			titles[i] = Dim.S(column.Title)
		}
		lines = append(lines, Cat(Gap(gutter), joinCells(columns, widths, titles)))
	}
	t.page = max(height-len(lines), 1)
	t.top = max(min(t.top, t.cursor, t.rows-t.page), t.cursor-t.page+1, 0)
	for i, end := t.Window(); i < end; i++ {
		cells := joinCells(columns, widths, row(i))
		if i == t.cursor && !t.NoCursor {
			lines = append(lines, Cat(Key.trusted("❯ "), cells).Fit(width).Lit().inRow(t, i))
		} else {
			lines = append(lines, Cat(Gap(gutter), cells).inRow(t, i))
		}
	}
	return lines
}

func joinCells(columns []Column, widths []int, cells []Line) Line {
	fitted := make([]Line, len(columns))
	for i, column := range columns {
		if column.Right {
			fitted[i] = cells[i].FitRight(widths[i])
		} else {
			fitted[i] = cells[i].Fit(widths[i])
		}
	}
	return Join(Gap(columnGap), fitted...)
}

// layOut gives each column its width, which is 0 if it was dropped.
func layOut(columns []Column, room int) []int {
	widths := make([]int, len(columns))
	spare := room + columnGap
	for i, column := range columns {
		if widths[i] = column.Width; column.Width > 0 {
			spare -= column.Width + columnGap
		}
	}
	for spare < 0 {
		drop := -1
		for i, column := range columns {
			if widths[i] > 0 && column.Optional > 0 && (drop < 0 || column.Optional > columns[drop].Optional) {
				drop = i
			}
		}
		if drop < 0 {
			break
		}
		spare, widths[drop] = spare+widths[drop]+columnGap, 0
	}
	shares := 0
	for i, column := range columns {
		shares += column.Grow * min(widths[i], 1)
	}
	for i, column := range columns {
		if widths[i] > 0 && column.Grow > 0 {
			extra := spare * column.Grow / shares
			widths[i] = max(widths[i]+extra, 1)
			spare, shares = spare-extra, shares-column.Grow
		}
	}
	return widths
}

// Scroller shows a part of some lines that are cheap to make for every frame.
type Scroller struct{ top, rows, page int }

// Move implements Mover.
func (s *Scroller) Move(rows int) { s.top = max(min(s.top+rows, s.rows-s.page), 0) }

// Page implements Mover.
func (s *Scroller) Page() int { return max(s.page, 1) }

// Draw returns the lines on screen.
func (s *Scroller) Draw(lines []Line, height int) []Line {
	s.rows, s.page = len(lines), max(height, 0)
	s.Move(0)
	return lines[s.top:min(s.top+s.page, s.rows)]
}

// Position says how much is off screen, if anything is.
func (s *Scroller) Position() Line {
	switch below := s.rows - s.top - s.page; {
	case below > 0:
		return Warn.F("↓ %d more", below)
	case s.top > 0:
		return Dim.F("↑ %d more", s.top)
	}
	return nil
}
