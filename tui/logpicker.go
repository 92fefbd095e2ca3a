package tui

import (
	"context"
	"errors"
	"slices"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
)

// askLogs opens at once, so that a name can be typed while the groups are listed.
func (t *triage) askLogs() {
	t.app.ask(question{
		heading: "Search logs", placeholder: "/ecs/orders",
		about: "The CloudWatch log group of this queue's consumer, or a local log file. Groups are remembered for the queue.",
		accept: func(logs string) error {
			if logs == "" || logs == "-" {
				return errors.New("name a log group or a file")
			}
			t.listing.stop()
			t.options.Logs = append(slices.Clone(t.app.options.Logs), expandHome(logs))
			t.peek(t.sheet)
			return nil
		},
	})
	p, ok := t.app.dialog.(*prompt)
	// A look at a file calls AWS only for a group that is named.
	if !ok || dlq.IsStored(t.options.Source) {
		return
	}
	engine, source := t.app.engine, t.options.Source
	t.listing.start(&p.page, func(ctx context.Context) func() {
		groups, err := engine.LogGroups(ctx, source)
		return func() {
			if p.choices = groups; err != nil {
				p.about += " Not all groups could be listed (" + awsx.Unchecked(err) + ")."
			} else if len(groups) > 0 {
				p.about += " The best guess is first."
			}
			p.narrow()
		}
	})
}
