package dlq

import (
	"context"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
)

// findSources looks up where a redrive leads, for a summary that is made without reading a message.
func (f *forecast) findSources(ctx context.Context) {
	if f.queue != nil && f.plan.anyRule(Rule.goesBack) {
		f.sources, _ = f.engine.wires.SourceQueues(ctx, f.queue) // Without them the summary says less.
	}
}

// usualWay says where an action sends unread messages, for a rule that names no destination.
func (f *forecast) usualWay(action Action) string {
	names := func(arns []string) string {
		short := make([]string, len(arns))
		for i, arn := range arns {
			short[i] = awsx.Name(arn)
		}
		return strings.Join(short, ", ")
	}
	switch {
	case action == Republish:
		return "each to its envelope's topic"
	case action == Restore:
		return "each to its own queue: " + names(f.set.Queues())
	case len(f.sources) == 1:
		return "each to where it failed; the source queue is " + names(f.sources)
	case len(f.sources) > 1:
		return "each to where it failed; the source queues are " + names(f.sources)
	}
	return "each to where it failed"
}
