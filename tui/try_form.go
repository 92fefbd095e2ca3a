package tui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/setting"
	"github.com/undlq/undlq/tui/internal/ui"
)

// handlerField is a line of the form that starts a trial.
type handlerField struct {
	label, placeholder, unset, about string
	set                              func(options *dlq.TryOptions, text string) error
}

var handlerFields = [...]handlerField{
	{"Handler", "node local.js", "", "A command that reads one message on standard input, or a local http:// URL.", setHandler},
	{"As", "event", "event", "Type event (a Lambda SQS event), body (as in SQS) or payload (unwrapped).", setFormat},
	{"Timeout", "30s", "30s", "How long the handler may take over one message.", func(options *dlq.TryOptions, text string) (err error) {
		options.Timeout, err = setting.ParseHandlerTimeout(text)
		return err
	}},
	{"Parallel", "1", "1", "How many messages are tried at once.", func(options *dlq.TryOptions, text string) (err error) {
		options.Parallel, err = setting.AtLeast(1)(text)
		return err
	}},
}

// handlerAnswers are the texts of handlerFields.
type handlerAnswers [len(handlerFields)]string

func setHandler(options *dlq.TryOptions, text string) error {
	switch {
	case text == "":
		return errors.New("name a command or a URL")
	case strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://"):
		options.URL = text
	default:
		options.Exec = text
	}
	return nil
}

func setFormat(options *dlq.TryOptions, text string) error {
	switch options.As = dlq.TryFormat(text); {
	case !slices.Contains([]dlq.TryFormat{dlq.TryEvent, dlq.TryBody, dlq.TryPayload}, options.As):
		return errors.New("give event, body or payload")
	case options.As != dlq.TryEvent && editsAttributes(options.Edits):
		return errors.New("only an event carries the attributes that these messages are marked to have edited")
	}
	return nil
}

// tryForm asks for the handler. Like a confirmation, it comes before every trial, as the handler's side effects are real.
type tryForm struct {
	page
	subject trialSubject
	fields  [len(handlerFields)]*ui.Input
	cursor  int
	err     error
	start   func(dlq.TryOptions)
}

func (a *app) askHandler(subject trialSubject, start func(dlq.TryOptions)) {
	f := &tryForm{page: a.newPage(), subject: subject, start: start}
	for i, field := range handlerFields {
		f.fields[i] = ui.NewInput(a.handler[i], field.placeholder)
		f.fields[i].Changed = func() { f.err = nil }
	}
	a.show(f)
}

func (f *tryForm) title() string    { return "Try " + phrase.Count(len(f.subject.numbers), "message") }
func (f *tryForm) input() *ui.Input { return f.fields[f.cursor] }
func (f *tryForm) guide() ui.Line   { return ui.Plain.S(handlerFields[f.cursor].about) }

func (f *tryForm) actions() []action {
	step := func(by int) func() {
		return func() { f.cursor = (f.cursor + by + len(f.fields)) % len(f.fields) }
	}
	return []action{
		on("enter", "try", "run the messages through the handler", f.submit),
		on("tab down", "next field", "the next field", step(1)),
		on("shift+tab up", "", "the previous field", step(-1)),
	}
}

func (f *tryForm) submit() {
	options := dlq.TryOptions{Edits: f.subject.mark.edits}
	for i, field := range handlerFields {
		f.app.handler[i] = strings.TrimSpace(f.fields[i].Value())
		if err := field.set(&options, cmp.Or(f.app.handler[i], field.unset)); err != nil {
			f.cursor, f.err = i, fmt.Errorf("%s: %w", field.label, err)
			return
		}
	}
	f.app.show(nil)
	f.start(options)
}

func (f *tryForm) draw(width, height int) []ui.Line {
	width = min(width, dialogWidth)
	s := sheet{width: width - 4}
	s.wrap(ui.Warn.S(present.TrialEffects))
	s.gap()
	room := s.width - labelWidth
	for i, field := range handlerFields {
		line := ui.Cat(ui.Gap(2), ui.Plain.S(cmp.Or(f.fields[i].Value(), field.unset))).Clip(room)
		if i == f.cursor {
			line = inputLine(f.fields[i], room)
		}
		s.add(ui.Cat(ui.Dim.S(field.label).Fit(labelWidth), line))
	}
	// A mark moves the cursor on, so these may not be the messages that were just fixed.
	if cause := f.subject.cause(); cause != nil {
		s.field("Cause", ui.Cat(ui.Gap(2), causeTitle(cause)).Clip(room))
	}
	if edits := f.subject.describeEdits(); edits != "" {
		s.field("Fix", ui.Info.S("  "+edits).Clip(room))
	}
	s.failure(f.err)
	return ui.Panel{Title: ui.Title.S(f.title()), Focused: true}.Draw(s.lines, width, min(len(s.lines)+2, height))
}
