package tui

import (
	"cmp"
	"slices"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
)

func (t *triage) markOf(row causeRow) *mark {
	if row.unseen() {
		return t.sheet.unseen
	}
	return t.sheet.byCause[row.first]
}

// messages gives the numbers of the selected rows' messages.
func (t *triage) messages() []int {
	var all []int
	t.table.each(func(i int) {
		for _, members := range t.sheet.members[t.rows[i].first:t.rows[i].end] {
			all = append(all, members...)
		}
	})
	return all
}

func (t *triage) target() target {
	row, ok := t.selected()
	if !ok {
		return target{}
	}
	count := 0
	t.table.each(func(i int) { count += t.rows[i].count })
	var current *mark
	if !t.table.active() {
		current = t.markOf(row)
	}
	return target{name: phrase.Count(count, "message"), current: current, samples: t.messages, set: func(m *mark) {
		t.table.each(func(i int) { t.markRow(t.rows[i], m) })
		t.table.done()
	}}
}

// markRow gives each row a mark of its own, so that each is a named rule in the plan and the report.
func (t *triage) markRow(row causeRow, m *mark) {
	if m != nil {
		m = new(*m)
	}
	if row.unseen() {
		t.sheet.unseen = m
	}
	for cause := row.first; cause < row.end; cause++ {
		t.sheet.byCause[cause] = m
	}
}

// wantsFix reports a row that is better repaired than archived.
func (t *triage) wantsFix(row causeRow) bool {
	if row.unseen() || row.tail() {
		return false
	}
	cause := &t.sheet.snapshot.Causes[row.first]
	return cause.Hint == dlq.HintPoison && cause.Lapped < cause.Count && fixable(cause)
}

// suggest marks each unmarked cause as the engine suggests. Those that want a
// fix need the user, so the cursor goes to the first of them.
func (t *triage) suggest() {
	worn := &mark{action: dlq.Archive}
	for i, row := range slices.Backward(t.rows) {
		if t.markOf(row) == nil && (row.unseen() || t.wantsFix(row)) {
			t.table.Select(i)
			continue
		}
		shared := map[dlq.Action]*mark{}
		for cause := row.first; cause < row.end; cause++ {
			if t.sheet.byCause[cause] != nil {
				continue
			}
			action := t.sheet.suggestion(cause)
			if shared[action] == nil {
				shared[action] = &mark{action: action}
				if action == dlq.Redrive {
					shared[action] = new(*cmp.Or(t.sheet.tried, shared[action]))
				}
			}
			t.sheet.byCause[cause] = shared[action]
			if action != dlq.Redrive || t.sheet.snapshot.Stored || t.sheet.snapshot.Causes[cause].Lapped == 0 {
				continue
			}
			for _, i := range t.sheet.members[cause] {
				if t.sheet.byMessage[i] == nil && t.sheet.snapshot.Entry(i).Laps >= dlq.ArchiveAtLaps {
					t.sheet.markMessage(i, worn)
				}
			}
		}
	}
}
