package tui

import (
	"slices"

	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

func (t *triage) joinKey() action {
	return on("J", "", "name a value of each message to look for in the logs, and scan again", t.askJoin).
		unless(t.scan.running, "A scan is under way.").
		unless(t.sheet == nil || len(t.sheet.snapshot.Logs) == 0, "No logs were searched. L names a log group or a file.")
}

func (t *triage) askJoin() {
	t.app.ask(question{
		heading: "Join on", placeholder: ".orderId",
		about: "A jq expression for a value that identifies each message in the logs: . is the payload and $attr the attributes. Leave it empty to let undlq choose.",
		accept: func(expression string) error {
			join := slices.Clone(t.app.options.Join)
			if expression != "" {
				if err := checkJQ(expression); err != nil {
					return err
				}
				join = append(join, expression)
			}
			t.options.Join = join
			t.peek(t.sheet)
			return nil
		},
	})
}

// describeUnjoined says what the logs hold, for a cause that they did not explain.
func (t *triage) describeUnjoined(s *sheet) {
	snapshot := t.sheet.snapshot
	s.field("Logs", ui.Plain.S(snapshot.JoinAdvice))
	if len(snapshot.UntiedErrors) > 0 {
		s.field("", ui.Dim.S(present.UntiedHeading))
	}
	for _, untied := range snapshot.UntiedErrors {
		s.field("", styled(present.Untied(untied)))
	}
}
