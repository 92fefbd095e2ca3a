package decide

import (
	"context"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/internal/awsx"
)

// findSources looks up where a redrive leads, for a summary that is made without reading a message.
func (f *forecast) findSources(ctx context.Context) {
	if f.Queue != nil && plans.AnyRule(&f.Plan, goesBack) {
		f.sources, _ = f.Workspace.Wiring.SourceQueues(ctx, f.Queue) // Without them the summary says less.
	}
}

// usualWay says where an action sends unread messages, for a rule that names no destination.
func (f *forecast) usualWay(action dlqtype.Action) string {
	names := func(arns []string) string {
		short := make([]string, len(arns))
		for i, arn := range arns {
			short[i] = awsx.Name(arn)
		}
		return strings.Join(short, ", ")
	}
	switch {
	case action == dlqtype.Republish:
		return "each to its envelope's topic"
	case action == dlqtype.Restore:
		return "each to its own queue: " + names(f.Set.Queues())
	case len(f.sources) == 1:
		return "each to where it failed; the source queue is " + names(f.sources)
	case len(f.sources) > 1:
		return "each to where it failed; the source queues are " + names(f.sources)
	}
	return "each to where it failed"
}
