package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// messages lists some of a snapshot's messages, beside the one under the cursor.
type messages struct {
	page
	sheet   *worksheet
	heading string
	// all and shown hold messages' numbers, before and after the filter.
	all, shown []int
	table      picker
	reader     reader

	filter    filterBox
	filtering job
	badFilter error
	// tested counts the messages that the filter has been run on, and failed those on which it gave an error.
	tested, failed int

	previews   map[int]string
	previewing job
	editing    job
	draft      *draft
}

func newMessages(a *app, sheet *worksheet, heading string, numbers []int) *messages {
	m := &messages{page: a.newPage(), sheet: sheet, heading: heading, all: numbers, previews: map[int]string{}}
	m.filter = newFilterBox("text, jq such as .amount > 100, or --error REGEX", m.refilter)
	m.list(numbers)
	return m
}

func (m *messages) title() string    { return m.heading }
func (m *messages) input() *ui.Input { return m.filter.input() }

func (m *messages) close() {
	m.cancel()
	if m.draft != nil {
		m.app.work.discard(m.draft)
	}
}

func (m *messages) list(numbers []int) {
	m.shown = numbers
	m.table.reset(len(numbers))
}

func (m *messages) refilter() {
	m.filtering.stop()
	m.table.reset(len(m.shown))
	m.tested, m.failed = 0, 0
	matcher, err := dlq.NewMatcher(m.filter.text())
	// Half-typed jq leaves the last matches on screen.
	if m.badFilter = err; err != nil {
		return
	}
	m.table.Select(0)
	if m.filter.text() == "" {
		m.list(m.all)
		return
	}
	load(&m.filtering, &m.page, func(ctx context.Context) (func(), error) { return m.runFilter(ctx, matcher) }, func(show func()) { show() })
}

// runFilter runs in the background, and shows its matches so far as it goes.
func (m *messages) runFilter(ctx context.Context, matcher *dlq.Matcher) (show func(), err error) {
	var matches []int
	failed, reported := 0, time.Now()
	soFar := func(tested int) func() {
		matches, failed := matches, failed
		return func() {
			m.tested, m.failed = tested, failed
			m.list(matches)
		}
	}
	for tested, i := range m.all {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		message, err := m.sheet.snapshot.Message(i)
		if err != nil {
			return nil, err
		}
		ok, err := matcher.MatchIn(ctx, m.sheet.snapshot, message)
		if _, givenUp := errors.AsType[*dlq.UsageError](err); givenUp {
			return nil, err
		} else if err != nil {
			failed++
		} else if ok {
			matches = append(matches, i)
		}
		if time.Since(reported) > ui.SpinnerStep {
			m.report(ctx, soFar(tested+1))
			reported = time.Now()
		}
	}
	return soFar(len(m.all)), nil
}

func (m *messages) current() (number int, ok bool) {
	if len(m.shown) == 0 {
		return 0, false
	}
	return m.shown[m.table.Cursor()], true
}

func (m *messages) tick() {
	if number, ok := m.current(); ok {
		m.reader.show(&m.page, m.sheet, number)
		m.loadPreviews()
	}
}

const (
	previewBytes = 300
	keptPreviews = 5000
)

// loadPreviews reads the start of each payload that is on screen, or could soon be.
func (m *messages) loadPreviews() {
	if m.previewing.running || m.previewing.err != nil {
		return
	}
	if len(m.previews) > keptPreviews {
		clear(m.previews)
	}
	near := m.shown[max(m.table.Cursor()-m.app.height, 0):min(m.table.Cursor()+m.app.height, len(m.shown))]
	missing := slices.DeleteFunc(slices.Clone(near), func(i int) bool {
		_, known := m.previews[i]
		return known
	})
	if len(missing) == 0 {
		return
	}
	load(&m.previewing, &m.page, func(ctx context.Context) ([]string, error) {
		starts := make([]string, len(missing))
		for n, i := range missing {
			message, err := m.sheet.snapshot.Message(i)
			if err != nil {
				return nil, err
			}
			starts[n] = payloadPreview(dlq.Inspect(message))
		}
		return starts, ctx.Err()
	}, func(starts []string) {
		for n, i := range missing {
			m.previews[i] = starts[n]
		}
	})
}

// payloadPreview is the start of a payload on one line. Of JSON it has only the values,
// as the keys are the same in every row.
func payloadPreview(reading dlq.Reading) string {
	var text strings.Builder
	var walk func(_, value gjson.Result) bool
	walk = func(_, value gjson.Result) bool {
		if value.Type == gjson.JSON {
			value.ForEach(walk)
		} else {
			word := cmp.Or(value.Str, value.Raw)
			text.WriteString(word[:min(len(word), previewBytes)] + " ")
		}
		return text.Len() < previewBytes
	}
	if reading.JSON {
		walk(gjson.Result{}, gjson.Parse(reading.Payload))
	}
	if text.Len() == 0 {
		text.WriteString(reading.Payload[:min(len(reading.Payload), previewBytes)])
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text.String(), "")), " ")
}

func (m *messages) target() target {
	number, ok := m.current()
	if !ok {
		return target{}
	}
	count := 0
	m.table.each(func(int) { count++ })
	// With a selection, the cursor's fix, which may be a whole payload edited by hand, must not spread to the others.
	var current *mark
	if !m.table.active() {
		current = m.sheet.markOf(number)
	}
	return target{
		name: phrase.Count(count, "message"), current: current,
		samples: func() (numbers []int) {
			m.table.each(func(row int) { numbers = append(numbers, m.shown[row]) })
			return numbers
		},
		set: func(mark *mark) {
			m.table.each(func(row int) { m.sheet.markMessage(m.shown[row], mark) })
			m.table.done()
		},
	}
}

// messageKeys are those that the list and the message's own screen share.
func (m *messages) messageKeys() []action {
	t := m.target()
	keys := slices.Concat(markKeys(m.app, m.sheet, t), []action{
		on("e", "edit", "edit this message's payload in $EDITOR, then redrive", func() { m.edit(m.reader.loaded) }).
			unless(m.reader.current() == nil, "The message is still being read.").
			unless(!m.sheet.snapshot.Kept.Text && m.sheet.snapshot.Kept.Folder != "" || m.app.engine.NoSave(m.sheet.snapshot.Source),
				"No-save: an editor would write the payload to disk. Repair it with f."),
		tryKey(m.app, m.sheet, t),
		on("l", "", "mark to leave in the queue, even if its cause is marked", func() { t.set(&mark{action: dlq.Leave}) }),
		on("x", "", "explain who would get this from its topic", m.explain).
			unless(m.reader.current() == nil, "The message is still being read."),
	})
	keys = m.unlessFiltering(keys)
	return allUnless(len(m.shown) == 0, "No message matches.", keys...)
}

// unlessFiltering disables actions while the list is not what the filter says.
func (m *messages) unlessFiltering(actions []action) []action {
	actions = allUnless(m.badFilter != nil || m.filtering.err != nil, "Fix or clear the filter first.", actions...)
	return allUnless(m.filtering.running, "Wait until every message has been filtered.", actions...)
}

// open drops any selection, as a mark made while one message is on screen must be for that one.
func (m *messages) open() {
	m.table.reset(len(m.shown))
	m.app.push(&message{page: m.app.newPage(), list: m})
}

func (m *messages) explain() {
	published, topic := m.reader.loaded.published, m.reader.loaded.topic
	if topic != "" {
		m.app.push(newExplain(m.app, topic, published))
		return
	}
	m.app.ask(question{heading: "Explain", about: "This message names no topic. Give one's name or ARN.", accept: func(topic string) error {
		if topic == "" {
			return errors.New("name a topic")
		}
		m.app.push(newExplain(m.app, topic, published))
		return nil
	}})
}

func (m *messages) actions() []action {
	typing := m.filter.typing
	var selecting []action
	if !typing {
		selecting = m.unlessFiltering(m.table.actions())
	}
	return slices.Concat(selecting, m.filter.actions(), []action{
		on("enter", "read", "read this message on the whole screen", m.open).
			unless(len(m.shown) == 0, "No message matches."),
		m.filter.open("filter by text, jq (.amount > 1), --error, --hint or --min-laps"),
	}, m.messageKeys(), []action{planKey(m.app, m.sheet)}, m.reader.tabKeys(), []action{m.reader.copyKey(m.app)}, movement(&m.table))
}

func (m *messages) guide() ui.Line {
	switch {
	case m.badFilter != nil:
		return ui.Warn.S(m.badFilter.Error())
	case m.filtering.err != nil:
		return ui.Bad.S(m.filtering.err.Error())
	case m.table.active():
		return tip(m.target().name + " selected. A mark applies to them all.")
	case m.filter.typing:
		return tip("In jq, . is the payload, $attr the attributes and $msg the whole message.")
	case m.filter.text() != "":
		return tip("{ctrl+a} selects every match, to mark them at once.")
	}
	return tip("A mark here overrides the cause's mark. {space} selects several messages.")
}

func (m *messages) draw(width, height int) []ui.Line {
	if len(m.shown) == 0 {
		return m.drawList(width, height)
	}
	if width >= wideWidth {
		left := width / 2
		return ui.Columns(m.drawList(left, height), m.reader.draw(width-left, height, false))
	}
	top := height * 9 / 20
	return append(m.drawList(width, top), m.reader.draw(width, height-top, false)...)
}

func (m *messages) drawList(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	body := m.filter.draw(w)
	panel := ui.Panel{Title: ui.Title.S("Messages"), Aside: ui.Dim.S(phrase.Number(len(m.all))), Focused: true}
	switch {
	case m.filtering.running:
		panel.Aside = ui.Spinner(fmt.Sprintf("%s match, %s to go", phrase.Number(len(m.shown)), phrase.Number(len(m.all)-m.tested)))
	case m.badFilter != nil:
		panel.Aside = ui.Warn.S("the filter is not valid")
	case m.filter.text() != "":
		panel.Aside = ui.Warn.F("%s of %s match", phrase.Number(len(m.shown)), phrase.Number(len(m.all)))
	}
	if m.failed > 0 {
		panel.Aside = ui.Dots(panel.Aside, ui.Bad.F("an error on %s", phrase.Number(m.failed)))
	}
	if len(m.shown) == 0 {
		return panel.Draw(append(body, waiting(&m.filtering, "filtering", "No message matches.", w, h-len(body))...), width, height)
	}
	body = append(body, m.table.Draw([]ui.Column{
		m.table.column(), {Title: "ID", Width: 8}, {Title: "SENT UTC", Width: len(present.Clock(m.sheet.snapshot.First)) + 1, Optional: 1},
		{Title: "PAYLOAD VALUES", Width: 16, Grow: 1}, {Title: "PLAN", Width: 13},
	}, m.row, w, h-len(body))...)
	panel.Foot = m.table.Position()
	return panel.Draw(body, width, height)
}

func (m *messages) row(row int) []ui.Line {
	number := m.shown[row]
	entry := m.sheet.snapshot.Entry(number)
	plan := m.sheet.markOf(number).label()
	if m.sheet.byMessage[number] == nil {
		plan = plan.In(ui.Dim)
	}
	return []ui.Line{m.table.cell(row), ui.Dim.S(shortID(entry.ID)), ui.Dim.S(present.Clock(entry.SentAt)), ui.Plain.S(m.previews[number]), plan}
}
