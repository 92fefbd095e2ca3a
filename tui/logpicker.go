package tui

import (
	"context"
	"errors"
	"slices"

	"github.com/undlq/undlq/dlq"
)

func (t *triage) askLogs() {
	const about = "The CloudWatch log group of this queue's consumer, or a local log file. Groups are remembered for the queue."
	t.app.askLogs(t.options.Source, about, func(logs []string) {
		t.options.Logs = logs
		t.peek(t.sheet)
	})
}

// askLogs opens at once, so that a name can be typed while the groups are listed.
func (a *app) askLogs(source, about string, use func(logs []string)) {
	q := question{
		heading: "Search logs", placeholder: "/ecs/orders", paths: true, about: about,
		accept: func(logs string) error {
			if logs == "" || logs == "-" {
				return errors.New("name a log group or a file")
			}
			use(append(slices.Clone(a.options.Logs), expandHome(logs)))
			return nil
		},
	}
	// A look at a file calls AWS only for a group that is named.
	if engine := a.engine; !dlq.IsStored(source) {
		q.about, q.bestFirst = q.about+" The best guess is first.", true
		q.names = func(ctx context.Context) ([]string, error) { return engine.LogGroups(ctx, source) }
	}
	a.ask(q)
}
