package tui

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

const (
	payloadTab = iota
	rawTab
	attributesTab
	logsTab
	historyTab
)

var tabNames = []string{"payload", "raw", "attributes", "logs", "history"}

// loadedMessage is one message, read and made ready to draw.
type loadedMessage struct {
	number  int
	message *dlq.Message
	reading dlq.Reading
	tabs    [historyTab + 1]*text
	// published is the message as it was published, if it came through an SNS topic.
	published doctor.Message
	topic     string
}

// reader shows one message in tabs. Until the next is read, it keeps the last on screen.
type reader struct {
	sheet   *worksheet
	number  int
	job     job
	loaded  *loadedMessage
	tab     int
	viewer  viewer
	history job
}

func (r *reader) show(p *page, sheet *worksheet, number int) {
	if r.sheet != sheet || r.number != number {
		r.sheet, r.number = sheet, number
		r.history.stop()
		load(&r.job, p, func(ctx context.Context) (*loadedMessage, error) { return loadMessage(ctx, sheet.snapshot, number) }, func(l *loadedMessage) {
			r.loaded = l
			r.switchTo(r.tab)
		})
	}
	// The ledger may be in AWS, so it is asked only when that tab is looked at.
	if l := r.current(); l != nil && r.tab == historyTab && l.tabs[historyTab] == nil && !r.history.running && r.history.err == nil {
		engine := p.app.engine
		load(&r.history, p, func(ctx context.Context) (*text, error) { return historyText(ctx, engine, l.message) }, func(t *text) {
			l.tabs[historyTab] = t
			r.switchTo(r.tab)
		})
	}
}

// current is the letter that was last asked for, or nil if it is not here yet.
func (r *reader) current() *loadedMessage {
	if r.job.running || r.job.err != nil {
		return nil
	}
	return r.loaded
}

func (r *reader) switchTo(tab int) {
	r.tab = tab
	r.viewer.Show(nil)
	if r.loaded != nil && r.loaded.tabs[tab] != nil {
		r.viewer.Show(r.loaded.tabs[tab].document)
	}
}

func (r *reader) tabKeys() []action { return tabKeys("tabs", r.tab, len(tabNames), r.switchTo) }

func (r *reader) viewKeys(a *app) []action {
	var shown *text
	fileName, what := "", tabNames[r.tab]
	if l := r.current(); l != nil {
		shown, fileName = l.tabs[r.tab], fileStem(l.message.ID)+"-"+what+".txt"
	}
	if r.tab == rawTab {
		what = "raw body"
	}
	return r.viewer.actions(a, what, fileName, shown)
}

func (r *reader) copyKey(a *app) action { return r.viewKeys(a)[0] }

func (r *reader) layers() ui.Line {
	if r.loaded == nil {
		return nil
	}
	return ui.Dots(ui.Dim.S(strings.Join(r.loaded.reading.Layers, " › ")), ui.Dim.S(ui.Bytes(r.loaded.message.Size())))
}

func (r *reader) body(width, height int) []ui.Line {
	switch {
	case r.loaded == nil || r.job.err != nil:
		return waiting(&r.job, "reading", "", width, height)
	case r.loaded.tabs[r.tab] == nil:
		return waiting(&r.history, "reading the ledger", "", width, height)
	}
	return r.viewer.Draw(width, height)
}

func (r *reader) draw(width, height int, focused bool) []ui.Line {
	body := r.body(ui.Inside(width, height))
	panel := ui.Panel{Title: ui.Tabs(tabNames, r.tab), Foot: ui.Dots(r.layers(), r.viewer.Position()), Focused: focused}
	return panel.Draw(body, width, height)
}

func loadMessage(ctx context.Context, snapshot *dlq.Snapshot, number int) (*loadedMessage, error) {
	message, err := snapshot.Message(number)
	if err != nil {
		return nil, err
	}
	logs, err := snapshot.LogLines(number)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	l := &loadedMessage{number: number, message: message, reading: dlq.Inspect(message)}
	l.published, l.topic = doctor.FromDeadLetter(message)
	payload := new(ui.Document)
	if l.reading.Defect != "" {
		payload.AddLine(ui.Bad.S("✗ " + l.reading.Defect)).AddLine()
	}
	l.tabs[payloadTab] = &text{document: payload.AddPayload(l.reading.Payload), plain: l.reading.Payload}
	l.tabs[rawTab] = &text{document: new(ui.Document).Add(ui.Plain, message.Body), plain: message.Body}
	l.tabs[attributesTab] = attributesText(message, l.reading, snapshot.Entry(number))
	l.tabs[logsTab] = logsText(l.reading, logs, snapshot.Logs)
	if len(logs) == 0 && snapshot.Causes[snapshot.Entry(number).Cause].Evidence == dlq.EvidenceTrial {
		l.tabs[logsTab] = &text{document: new(ui.Document).Add(ui.Dim, "The handler printed nothing.")}
	}
	return l, nil
}

func attributesText(message *dlq.Message, reading dlq.Reading, entry dlq.Entry) *text {
	out := transcript{labels: 16}
	out.field("MessageId", ui.Plain.S(message.ID))
	out.field("Origin", ui.Plain.S(reading.Origin))
	for _, fact := range reading.Facts {
		out.field(fact.Name, ui.Plain.S(fact.Value))
	}
	if entry.Copies > 1 {
		out.field("Same payload", ui.Warn.S(phrase.Count(entry.Copies-1, "other message")))
	}
	out.line()
	out.line(ui.Title.S("Message attributes"))
	for _, attribute := range reading.Attributes {
		note := "  " + attribute.DataType
		if attribute.InEnvelope {
			note += ", in the envelope"
		}
		// A value can be as long as a body, which a Line would cut short.
		out.document.Add(ui.Dim, out.label(attribute.Name).String()).Add(ui.Plain, attribute.Value).AddLine(ui.Dim.S(note))
	}
	if len(reading.Attributes) == 0 {
		out.line(ui.Dim.S("none"))
	}
	out.line()
	out.line(ui.Title.S("System attributes"))
	out.labels = len("DeadLetterQueueSourceArn ")
	for _, name := range slices.Sorted(maps.Keys(message.Attributes)) {
		value := message.Attributes[name]
		if millis, err := strconv.ParseInt(value, 10, 64); err == nil && strings.HasSuffix(name, "Timestamp") {
			value = time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.000 UTC")
		}
		out.field(name, ui.Plain.S(value))
	}
	return out.text()
}

func logsText(reading dlq.Reading, lines []dlq.LogLine, searches []dlq.LogSearch) *text {
	var out transcript
	if failure := strings.Trim(reading.ErrorCode+": "+reading.ErrorText, ": "); failure != "" {
		out.line(ui.Title.S("The error that the message carries"))
		out.document.Add(ui.Bad, failure+"\n").Add(ui.Plain, reading.Stack+"\n")
	}
	source := ""
	for _, line := range lines {
		if line.Source != source {
			source = line.Source
			out.line(ui.Title.S(source))
		}
		tone := ui.Plain
		if line.Decisive {
			tone = ui.Bad
		}
		out.document.Add(ui.Dim, present.Clock(line.At)+" ").Add(tone, strings.TrimRight(line.Text, "\r\n")+"\n")
	}
	switch {
	case len(lines) > 0:
	case len(searches) == 0:
		out.line(ui.Dim.S("No logs were searched. On the list of causes, L names a log group."))
	default:
		for _, search := range searches {
			out.line(ui.Dots(ui.Dim.S("No log line names this message in "+search.Source), ui.Warn.S(search.Incomplete)))
		}
	}
	return out.text()
}

func historyText(ctx context.Context, engine *dlq.Engine, message *dlq.Message) (*text, error) {
	history, err := engine.History(ctx, message)
	if err != nil {
		return nil, err
	}
	var out transcript
	if sent := message.SentAt(); !sent.IsZero() {
		out.field("Sent", ui.Plain.F("%s UTC, %s", sent.Format(time.DateTime), present.Ago(sent)))
	}
	out.field("Failed in", ui.Plain.S(message.SourceARN()))
	out.field("Read from", ui.Plain.S(message.Meta.Queue))
	if meta := message.Meta; !meta.When.IsZero() {
		out.field("Archived", ui.Dots(ui.Plain.S(meta.When.UTC().Format(time.DateTime)+" UTC"), ui.Plain.S(meta.Who), ui.Plain.S(meta.Reason)))
	}
	out.line()
	for _, note := range history.Notes {
		out.line(ui.Warn.S(note))
	}
	if len(history.Notes) == 0 {
		out.line(ui.Dim.S("The ledger has no record of a send of this message."))
	}
	return out.text(), nil
}
