package ui

// tableRow is the row of a Table that a span was drawn for.
type tableRow struct {
	table *Table
	index int
}

func (l Line) inRow(table *Table, index int) Line {
	row := &tableRow{table, index}
	for i := range l {
		l[i].row = row
	}
	return l
}

// SelectRowAt puts a table's cursor on the row that is drawn at this cell, and returns the table. It is nil if there is none.
func (l Line) SelectRowAt(x int) *Table {
	for _, s := range l {
		if x -= s.width; x >= 0 {
			continue
		}
		if s.row == nil {
			break
		}
		s.row.table.Select(s.row.index)
		return s.row.table
	}
	return nil
}

// WheelRows is how far a notch of the wheel moves: a row of a list, or three lines of text.
func WheelRows(m Mover) int {
	if _, text := m.(interface{ scrollsText() }); text {
		return 3
	}
	return 1
}

func (*Scroller) scrollsText() {}
func (*Pager) scrollsText()    {}
