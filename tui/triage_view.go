package tui

import (
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

func (t *triage) draw(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	panel := ui.Panel{Title: ui.Title.S("Causes"), Focused: true}
	switch {
	case t.scan.running && t.trial != nil:
		return ui.Panel{Title: ui.Title.S("Trial"), Focused: true}.Draw(t.trial.drawProgress(w), width, height)
	case t.scan.running:
		return panel.Draw(t.drawScan(w, h), width, height)
	case t.sheet == nil:
		return panel.Draw(waiting(&t.scan, "", "", w, h), width, height)
	}
	snapshot := t.sheet.snapshot
	panel.Aside = coverage(snapshot)
	if snapshot.GroupBy != "" {
		panel.Title = ui.Cat(ui.Title.S("Grouped by "), ui.Info.S(snapshot.GroupBy).Clip(w-panel.Aside.Width()-18))
	}
	if len(snapshot.Groups) > 0 && t.trial == nil {
		panel.Title = ui.Tabs([]string{"causes", "groups"}, map[bool]int{true: 1}[t.byGroup])
	}
	s := sheet{width: w}
	s.failure(t.scan.err)
	s.failure(t.regroup.err)
	caveats := present.Caveats(snapshot)
	if t.trial != nil {
		panel.Title, panel.Aside = t.trial.heading(w/2), styled(present.Trial(t.trial.result))
		caveats = t.trialCaveats()
	}
	for _, caveat := range caveats {
		s.hang(ui.Warn.S("! "), styled(caveat))
	}
	s.lines = s.lines[:min(len(s.lines), h/3)]
	if len(t.rows) == 0 {
		return panel.Draw(append(s.lines, ui.Centre([]ui.Line{ui.Dim.S("No messages.")}, w, h-len(s.lines))...), width, height)
	}
	if t.byGroup {
		s.add(t.drawGroups(w, h-len(s.lines))...)
		panel.Foot = t.groups.Position()
		return panel.Draw(s.lines, width, height)
	}
	top := listHeight(len(t.rows), height-len(s.lines)) + len(s.lines)
	s.add(t.table.Draw(t.columns(w), t.row, w, top-2-len(s.lines))...)
	panel.Foot = t.table.Position()
	return append(panel.Draw(s.lines, width, top), t.drawDetail(width, height-top)...)
}

// drawScan shows the causes found so far.
func (t *triage) drawScan(width, height int) []ui.Line {
	p := t.progress
	doing := "reading " + phrase.Number(p.Scanned)
	if p.SearchingLogs != "" {
		doing = "all released; searching " + p.SearchingLogs
	} else if p.ApproximateDepth > 0 {
		doing += " of about " + phrase.Number(p.ApproximateDepth)
	}
	lines := []ui.Line{ui.Spread(ui.Spinner(doing), ui.Bar(ui.Accent, p.Scanned, p.ApproximateDepth, width/3), width), nil}
	if len(p.Causes) == 0 {
		return lines
	}
	table := ui.Table{NoCursor: true}
	table.SetLen(len(p.Causes))
	return append(lines, table.Draw(t.columns(width), func(i int) []ui.Line {
		return append(causeCells(&p.Causes[i], sparkWidth(width)), nil)
	}, width, height-len(lines))...)
}

func coverage(s *dlq.Snapshot) ui.Line {
	if !s.Complete || s.Unreleased > 0 {
		return ui.Warn.S(present.Read(s))
	}
	return ui.Dots(ui.Dim.S(present.Read(s)), ui.Dim.S(unlessZero(!s.Stored, "all released")))
}

func sparkWidth(width int) int { return min(max(width/8, 8), 24) }

func (t *triage) columns(width int) []ui.Column {
	count := 3
	if len(t.rows) > 0 {
		count = max(len(phrase.Number(max(t.sheet.snapshot.Scanned, t.sheet.snapshot.ApproximateDepth)))+1, count)
	}
	return []ui.Column{
		t.table.column(),
		{Title: "N", Width: max(count, len(phrase.Number(t.progress.Scanned))), Right: true},
		{Title: "CAUSE", Width: 28, Grow: 1},
		{Title: "EVIDENCE", Width: 9, Optional: 2},
		{Title: "SENT", Width: sparkWidth(width), Optional: 1},
		{Title: "PLAN", Width: min(max(width/6, 12), 26)},
	}
}

func causeCells(cause *dlq.Cause, spark int) []ui.Line {
	return []ui.Line{nil, ui.Strong.S(phrase.Number(cause.Count)), causeTitle(cause), styled(present.Evidence(cause)), ui.Spark(ui.Accent, cause.Histogram, spark)}
}

func causeTitle(cause *dlq.Cause) ui.Line {
	if rest, ok := strings.CutPrefix(cause.Title, cause.Code); ok {
		return ui.Cat(ui.Strong.S(cause.Code), ui.Plain.S(rest))
	}
	return ui.Plain.S(cause.Title)
}

func (t *triage) row(i int) []ui.Line {
	row := t.rows[i]
	var cells []ui.Line
	switch {
	case row.unseen():
		cells = []ui.Line{nil, ui.Dim.S("~" + phrase.Number(row.count)), ui.Dim.S("not seen by the scan"), nil, nil}
	case row.tail():
		cells = []ui.Line{nil, ui.Strong.S(phrase.Number(row.count)), ui.Dim.S(phrase.Count(row.end-row.first, "smaller cause")), nil, nil}
	default:
		w, _ := ui.Inside(t.app.width, 0)
		cause := &t.sheet.snapshot.Causes[row.first]
		cells = causeCells(cause, sparkWidth(w))
		// The panel's title has the expression already.
		if value, ok := strings.CutPrefix(cause.Title, t.sheet.snapshot.GroupBy+" = "); ok {
			cells[2] = ui.Plain.S(value)
		}
	}
	cells[0] = t.table.cell(i)
	return append(cells, t.planCell(row))
}

// planCell is the row's mark, or else the suggestion as a question.
func (t *triage) planCell(row causeRow) ui.Line {
	m, own := t.markOf(row), 0
	for cause := row.first; cause < row.end; cause++ {
		if own += t.sheet.own[cause]; t.sheet.byCause[cause] != m {
			return ui.Plain.S("mixed")
		}
	}
	switch {
	case m != nil && own > 0:
		return ui.Cat(m.label(), ui.Warn.F(" ±%s", phrase.Number(own)))
	case m != nil:
		return m.label()
	case own > 0:
		return ui.Warn.F("%s marked", phrase.Number(own))
	case row.unseen() || row.tail():
		return ui.Dim.S("-")
	case t.wantsFix(row):
		return ui.Dim.S("fix?")
	}
	return ui.Dim.S(string(t.sheet.suggestion(row.first)) + "?")
}

func (t *triage) drawDetail(width, height int) []ui.Line {
	row, _ := t.selected()
	s := sheet{width: width - 4}
	switch {
	case row.unseen():
		s.wrap(ui.Plain.S("A mark here covers every message that is in the queue when the run begins and belongs to none of the causes above."))
		if t.sheet.snapshot.Sample {
			s.gap()
			s.wrap(tip("SQS shows more only once the messages in front are gone. {A} moves the whole queue to an archive, where every message can be seen and redriven."))
		}
		return ui.Panel{Title: ui.Strong.S("Not seen")}.Draw(s.lines, width, height)
	case row.tail():
		for cause := row.first; cause < min(row.end, row.first+height); cause++ {
			c := &t.sheet.snapshot.Causes[cause]
			s.add(ui.Cat(ui.Strong.S(phrase.Number(c.Count)).FitRight(5), ui.Gap(2), causeTitle(c)))
		}
		return ui.Panel{Title: ui.Strong.S("Smaller causes"), Foot: tip("{enter} lists them separately")}.Draw(s.lines, width, height)
	}
	cause := &t.sheet.snapshot.Causes[row.first]
	panel := ui.Panel{Title: causeTitle(cause), Aside: ui.Dim.S(cause.ID)}
	if width < wideWidth {
		t.describe(&s, row, false)
		s.field("Sample", ui.JSON(present.OneLine(cause.Sample.Payload)))
		return panel.Draw(s.lines, width, height)
	}
	left := width * 11 / 20
	s.width = left - 4
	t.describe(&s, row, height >= 15)
	sample := ui.Panel{Title: ui.Strong.S("Sample"), Aside: t.sample.layers()}
	return ui.Columns(panel.Draw(s.lines, left, height), sample.Draw(t.sample.body(ui.Inside(width-left, height)), width-left, height))
}

// describe says what is known of a cause, the most useful first, as a short panel cuts off the rest.
func (t *triage) describe(s *sheet, row causeRow, spacious bool) {
	snapshot := t.sheet.snapshot
	cause := &snapshot.Causes[row.first]
	if m := t.markOf(row); m != nil {
		s.field("Fix", ui.Info.S(m.edits.Fix))
		s.field("Attrs", ui.Info.S(describeAttributeEdits(m.edits)))
		s.field("To", ui.Plain.S(m.to))
	}
	if cause.Sample.Error != cause.Title && (spacious || causeTitle(cause).Width() > s.width-14) {
		s.field("Error", ui.Bad.S(cause.Sample.Error).Clip(2*(s.width-labelWidth)-10))
	}
	if cause.Guess || cause.Evidence == dlq.EvidencePayload {
		t.describeUnjoined(s)
	}
	s.list(present.Cause(cause)...)
	if cause.Evidence == dlq.EvidenceShape {
		s.field("", tip("{L} searches the consumer's logs for the error."))
	}
	if spacious && len(cause.Histogram) > 0 && !cause.First.IsZero() {
		s.gap()
		s.add(ui.Chart(ui.Accent, cause.Histogram, s.width, 4)...)
		s.add(ui.Spread(ui.Dim.S(present.Clock(snapshot.First)), ui.Dim.S(present.Clock(snapshot.Last)), s.width))
	}
}
