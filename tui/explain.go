package tui

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// explain says what each subscription of a topic would do with a message. It publishes nothing.
type explain struct {
	page
	topic   string
	message doctor.Message
	job     job
	result  *doctor.Explanation
	scroll  ui.Scroller
}

func newExplain(a *app, topic string, message doctor.Message) *explain {
	if message.Body == "" {
		message.Body = "{}"
	}
	e := &explain{page: a.newPage(), topic: topic, message: message}
	e.evaluate()
	return e
}

func (e *explain) evaluate() {
	checker, message := e.app.doctor, e.message
	e.result = nil
	load(&e.job, &e.page, func(ctx context.Context) (*doctor.Explanation, error) { return checker.Explain(ctx, e.topic, message) },
		func(result *doctor.Explanation) { e.result = result })
}

func (e *explain) title() string { return "Explain: " + awsx.Name(e.topic) }

func (e *explain) actions() []action {
	var fixes []string
	if e.result != nil {
		for _, delivery := range e.result.Subscriptions {
			fixes = append(fixes, delivery.Fix...)
		}
	}
	return append([]action{
		on("a", "attribute", "set or remove an attribute", e.askAttribute),
		on("b", "body", "change the body", e.askBody).unless(len(e.message.Body) > 4096, "This body is too long to edit on one line."),
		on("y", "copy fix", "copy the commands that would unblock delivery", func() {
			e.app.copyText("fix", strings.Join(fixes, "\n"), "fix.sh")
		}).unless(len(fixes) == 0, "Nothing here has a command that fixes it."),
		on("r R", "", "ask again", e.evaluate),
	}, movement(&e.scroll)...)
}

func (e *explain) askBody() {
	e.app.ask(question{heading: "Body", value: e.message.Body, accept: func(body string) error {
		e.message.Body = body
		e.evaluate()
		return nil
	}})
}

func (e *explain) askAttribute() {
	e.app.ask(question{
		heading: "Attribute", placeholder: "NAME=VALUE",
		about: `NAME=VALUE sets a string, NAME:Number=5 a number, and NAME:String.Array=["a"] a list. NAME= removes it.`,
		accept: func(answer string) error {
			attributes, err := withAttribute(e.message.Attributes, answer)
			if err == nil {
				e.message.Attributes = attributes
				e.evaluate()
			}
			return err
		},
	})
}

// withAttribute returns a changed copy, as a job may still be reading the map.
func withAttribute(attributes map[string]dlq.Attribute, answer string) (map[string]dlq.Attribute, error) {
	changed := map[string]dlq.Attribute{}
	maps.Copy(changed, attributes)
	if name, value, ok := strings.Cut(answer, "="); ok && value == "" {
		name, _, _ = strings.Cut(name, ":")
		delete(changed, name)
		return changed, nil
	}
	attribute, err := doctor.ParseAttribute(answer)
	maps.Copy(changed, attribute)
	return changed, err
}

func (e *explain) guide() ui.Line {
	return tip("Change the message with {a} and {b} to try the filters. Nothing is published.")
}

func (e *explain) draw(width, height int) []ui.Line {
	w, _ := ui.Inside(width, height)
	var attributes []ui.Line
	for _, name := range slices.Sorted(maps.Keys(e.message.Attributes)) {
		attributes = append(attributes, ui.Cat(ui.Accent.S(name), ui.Dim.S("="), ui.Plain.S(e.message.Attributes[name].StringValue)))
	}
	if len(attributes) == 0 {
		attributes = append(attributes, ui.Dim.S("none"))
	}
	const top = 4
	message := ui.Panel{Title: ui.Strong.S("Message")}.Draw([]ui.Line{
		ui.Cat(ui.Dim.S("Attributes  "), ui.Dots(attributes...)), ui.Cat(ui.Dim.S("Body        "), ui.JSON(e.message.Body)),
	}, width, top)

	h := height - top - 2
	body := waiting(&e.job, "reading the subscriptions", "This topic has no subscriptions: SNS would drop the message.", w, h)
	if e.result != nil && len(e.result.Subscriptions) > 0 {
		s := sheet{width: w}
		for _, delivery := range e.result.Subscriptions {
			s.hang(styled(present.Delivery(delivery.Verdict)).Fit(13), ui.Cat(ui.Strong.S(awsx.Name(delivery.Endpoint)), ui.Dim.S("  "+delivery.Protocol)))
			s.hang(ui.Gap(13), ui.Plain.S(delivery.Reason))
		}
		body = e.scroll.Draw(s.lines, h)
	}
	return append(message, ui.Panel{Title: ui.Title.S("Who would get it"), Foot: e.scroll.Position(), Focused: true}.Draw(body, width, height-top)...)
}
