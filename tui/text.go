package tui

import (
	"context"
	"fmt"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/tui/internal/ui"
)

// text is something to read, with the plain form that is copied or saved.
type text struct {
	document *ui.Document
	plain    string
	// markdown means that the document is made from the plain form, for the width of the window.
	markdown bool
}

// textScreen shows one text: a report, a finding, the warnings.
type textScreen struct {
	page
	heading, fileName string
	job               job
	text              *text
	viewer            viewer
	// laidOut is the width that Markdown was last laid out for.
	laidOut int
	// report is set if the text is one.
	report *dlq.ReportOptions
}

func newTextScreen(a *app, heading, fileName string, fetch func(context.Context) (*text, error)) *textScreen {
	s := &textScreen{page: a.newPage(), heading: heading, fileName: fileName}
	load(&s.job, &s.page, fetch, func(t *text) {
		s.text = t
		s.viewer.Show(t.document)
	})
	return s
}

func newWarnings(a *app) *textScreen {
	all := strings.Join(a.warnings, "\n\n")
	return newTextScreen(a, "Warnings", "warnings.txt", func(context.Context) (*text, error) {
		return &text{document: new(ui.Document).Add(ui.Warn, all), plain: all}, nil
	})
}

func (s *textScreen) title() string { return s.heading }

func (s *textScreen) tick() {
	width, _ := ui.Inside(s.app.width, 0)
	if s.text == nil || !s.text.markdown || s.laidOut == width {
		return
	}
	s.laidOut = width
	source := s.text.plain
	s.job.start(&s.page, func(context.Context) func() {
		document := new(ui.Document).AddMarkdown(source, width)
		return func() { s.viewer.Show(document) }
	})
}

func (s *textScreen) actions() []action {
	return s.viewer.actions(s.app, strings.ToLower(s.heading), s.fileName, s.text)
}

func (s *textScreen) guide() ui.Line {
	if s.text == nil {
		return nil
	}
	if s.text.markdown {
		return tip("{y} copies this as Markdown, and {w} saves it to a file.")
	}
	return tip("{y} copies this, and {w} saves it to a file.")
}

func (s *textScreen) draw(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	body := s.viewer.Draw(w, h)
	if s.text == nil {
		body = waiting(&s.job, "reading", "", w, h)
	}
	return ui.Panel{Title: ui.Title.S(s.heading), Foot: s.viewer.Position(), Focused: true}.Draw(body, width, height)
}

// viewer is a pager with the keys to search, copy and save what it shows.
type viewer struct {
	ui.Pager
	sought string
}

func (v *viewer) actions(a *app, what, fileName string, t *text) []action {
	find := func() {
		if !v.Find(v.sought) {
			a.say(ui.Warn, fmt.Sprintf("%q is not in the %s. The search is case-sensitive.", v.sought, what))
		}
	}
	return append(allUnless(t == nil, "There is nothing here yet.",
		on("y", "copy", "copy the "+what, func() { a.copyText(what, t.plain, fileName) }),
		on("w", "save", "save the "+what+" to a file", func() { a.saveText("", t.plain, fileName, nil) }),
		on("/", "find", "find text in the "+what, func() {
			a.ask(question{heading: "Find", accept: func(answer string) error {
				v.sought = answer
				find()
				return nil
			}})
		}),
		on("n", "", "the next match", find).unless(v.sought == "", "Search with / first."),
	), movement(v)...)
}

// transcript builds a text line by line.
type transcript struct {
	document ui.Document
	// labels is the width of the labels of fields, if not the usual.
	labels int
}

func (t *transcript) line(parts ...ui.Line) { t.document.AddLine(parts...) }

// field adds a labelled value, unless it is empty.
func (t *transcript) field(label string, value ui.Line) {
	if len(value) > 0 {
		t.line(t.label(label), value)
	}
}

func (t *transcript) label(text string) ui.Line {
	label := ui.Dim.S(text + " ")
	return ui.Cat(label, ui.Gap(max(t.labels, labelWidth)-label.Width()))
}

func (t *transcript) text() *text { return &text{document: &t.document, plain: t.document.String()} }
