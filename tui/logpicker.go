package tui

import (
	"context"
	"errors"
	"slices"

	"github.com/undlq/undlq/dlq"
)

// askLogs opens at once, so that a name can be typed while the groups are listed.
func (t *triage) askLogs() {
	q := question{
		heading: "Search logs", placeholder: "/ecs/orders", paths: true,
		about: "The CloudWatch log group of this queue's consumer, or a local log file. Groups are remembered for the queue.",
		accept: func(logs string) error {
			if logs == "" || logs == "-" {
				return errors.New("name a log group or a file")
			}
			t.options.Logs = append(slices.Clone(t.app.options.Logs), expandHome(logs))
			t.peek(t.sheet)
			return nil
		},
	}
	// A look at a file calls AWS only for a group that is named.
	if engine, source := t.app.engine, t.options.Source; !dlq.IsStored(source) {
		q.about, q.bestFirst = q.about+" The best guess is first.", true
		q.names = func(ctx context.Context) ([]string, error) { return engine.LogGroups(ctx, source) }
	}
	t.app.ask(q)
}
