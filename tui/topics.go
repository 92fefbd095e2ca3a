package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// topics is the census: every topic, the selected one's subscriptions, and where its delivery breaks.
type topics struct {
	page
	job           job
	census        *doctor.Census
	byTopic       map[string][]doctor.Row
	shown         []string
	table         ui.Table
	filter        filterBox
	doctorSummary doctorSummary
}

func newTopics(a *app) *topics {
	t := &topics{page: a.newPage()}
	t.filter = newFilterBox("part of a name", t.narrow)
	t.walk()
	return t
}

func (t *topics) walk() {
	checker := t.app.doctor
	t.doctorSummary.forget()
	t.census, t.shown = nil, nil
	load(&t.job, &t.page, func(ctx context.Context) (*doctor.Census, error) { return checker.Census(ctx, "") },
		func(census *doctor.Census) {
			t.census, t.byTopic = census, map[string][]doctor.Row{}
			for _, row := range census.Rows {
				t.byTopic[row.Topic] = append(t.byTopic[row.Topic], row)
			}
			t.narrow()
		})
}

func (t *topics) narrow() {
	if t.census == nil {
		return
	}
	t.shown = slices.DeleteFunc(slices.Clone(t.census.TopicARNs), func(arn string) bool {
		return !strings.Contains(strings.ToLower(awsx.Name(arn)), strings.ToLower(t.filter.text()))
	})
	t.table.SetLen(len(t.shown))
}

func (t *topics) title() string    { return "Topics" }
func (t *topics) input() *ui.Input { return t.filter.input() }

func (t *topics) selected() string {
	if len(t.shown) == 0 {
		return ""
	}
	return t.shown[t.table.Cursor()]
}

func (t *topics) tick() {
	if topic := t.selected(); topic != "" {
		t.doctorSummary.request(&t.page, topic)
	}
}

func (t *topics) actions() []action {
	a, topic := t.app, t.selected()
	return slices.Concat(t.filter.actions(),
		allUnless(topic == "", "No topic is selected.",
			on("enter", "subscriptions", "show the topic's subscriptions", func() { a.push(t.details(topic)) }),
			on("d", "doctor", "the doctor's findings for this topic, with fixes", func() { a.push(newDoctor(a, topic)) }),
			on("x", "explain", "who would get a message, and why not", func() { a.push(newExplain(a, topic, doctor.Message{})) })),
		[]action{t.filter.open("filter the topics by name"), on("r R", "refresh", "read the topics again", t.walk)},
		movement(&t.table))
}

func (t *topics) guide() ui.Line {
	if t.selected() == "" {
		return nil
	}
	return tip("{x} says who would get a message, without publishing it.")
}

func (t *topics) draw(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	panel := ui.Panel{Title: ui.Title.S("Topics"), Focused: true}
	body := t.filter.draw(w)
	topic := t.selected()
	if topic == "" {
		return panel.Draw(append(body, waiting(&t.job, "reading the topics", "No topics.", w, h)...), width, height)
	}
	top := min(len(body)+len(t.shown)+3, max(height/3, 5))
	middle := min(max(len(t.byTopic[topic]), 1)+3, (height-top)*3/5)
	body = append(body, t.table.Draw([]ui.Column{
		{Title: "TOPIC", Width: 20, Grow: 1}, {Title: "SUBS", Width: 5, Right: true}, {Title: "FLAGGED", Width: 28, Grow: 2},
	}, t.row, w, top-2-len(body))...)
	panel.Foot, panel.Aside = t.table.Position(), styled(present.Census(t.census))
	return slices.Concat(panel.Draw(body, width, top), t.drawSubscriptions(topic, width, middle),
		t.doctorSummary.draw(topic, nil, width, height-top-middle))
}

func (t *topics) skipped(topic string) string {
	for _, skipped := range t.census.Skipped {
		if skipped.Resource == topic {
			return "not checked: " + skipped.Reason
		}
	}
	return ""
}

func (t *topics) row(i int) []ui.Line {
	topic := t.shown[i]
	counts := map[doctor.Flag]int{}
	for _, row := range t.byTopic[topic] {
		for _, flag := range row.Flags {
			counts[flag]++
		}
	}
	parts := []ui.Line{ui.Warn.S(t.skipped(topic))}
	for _, flag := range []doctor.Flag{doctor.FlagPending, doctor.FlagDeleted, doctor.FlagNoDLQ, doctor.FlagNoFilter, doctor.FlagBodyScope, doctor.FlagRaw} {
		if counts[flag] > 0 {
			parts = append(parts, ui.Cat(ui.Dim.F("%d ", counts[flag]), styled(present.Flag(flag))))
		}
	}
	return []ui.Line{ui.Strong.S(awsx.Name(topic)), styled(present.Figure(present.Plain, len(t.byTopic[topic]))), ui.Dots(parts...)}
}

func (t *topics) drawSubscriptions(topic string, width, height int) []ui.Line {
	rows := t.byTopic[topic]
	w, h := ui.Inside(width, height)
	table := ui.Table{NoCursor: true}
	table.SetLen(len(rows))
	body := table.Draw([]ui.Column{
		{Title: "PROTOCOL", Width: 8}, {Title: "ENDPOINT", Width: 24, Grow: 2}, {Title: "FLAGS", Width: 24, Grow: 1},
		{Title: "DLQ", Width: 20, Optional: 1}, {Title: "FILTER", Width: 24, Grow: 2, Optional: 2},
	}, func(i int) []ui.Line {
		row := rows[i]
		return []ui.Line{ui.Dim.S(row.Protocol), ui.Plain.S(awsx.Name(row.Endpoint)), styled(present.Flags(row)), ui.Plain.S(awsx.Name(row.DLQ)), ui.JSON(row.Filter)}
	}, w, h)
	panel := ui.Panel{Title: ui.Strong.S("Subscriptions")}
	if len(rows) >= h {
		panel.Foot = ui.Cat(tip("{enter} shows all "), ui.Plain.S(phrase.Number(len(rows))))
	}
	return panel.Draw(body, width, height)
}

func (t *topics) details(topic string) *textScreen {
	rows, skipped := t.byTopic[topic], t.skipped(topic)
	return newTextScreen(t.app, "Subscriptions", "subscriptions.txt", func(context.Context) (*text, error) {
		var out transcript
		out.line(ui.Title.S(topic), ui.Warn.S(" "+skipped))
		for _, row := range rows {
			out.line()
			out.line(ui.Strong.S(row.Protocol + " " + row.Endpoint))
			out.field("ARN", ui.Plain.S(row.Subscription))
			out.field("Flags", styled(present.Flags(row)))
			out.field("Filter", ui.JSON(row.Filter))
			out.field("DLQ", ui.Plain.S(row.DLQ))
		}
		return out.text(), nil
	})
}
