package decide

import (
	"context"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/setting"
)

// estimate gives the whole depth to the rules in order, without reading a message.
func (f *forecast) estimate(ctx context.Context) {
	if f.Queue != nil && plans.AnyRule(&f.Plan, goesBack) {
		f.sources, _ = f.Workspace.Wiring.SourceQueues(ctx, f.Queue) // Without them the summary says less.
	}
	var left int
	switch {
	case f.Resumed != nil:
		f.assume(0, f.Resumed.Record.Expected-f.tally.Outcomes.Total(), "")
		return
	case f.Set != nil:
		left = f.Set.Len()
	default:
		left = f.Queue.Depth()
	}
	for i, r := range f.Rules {
		count := left
		if len(r.Select.IDs) > 0 {
			count = min(count, len(r.Select.IDs))
		}
		if r.Select.Limit > 0 {
			count = min(count, r.Select.Limit)
		}
		left -= count
		f.assume(i, count, "")
	}
}

// assume predicts that messages that were not read all meet their rule's plain outcome.
func (f *forecast) assume(rule, count int, note string) {
	r := f.Plan.Rules[rule]
	if r.Action == dlqtype.Leave {
		return
	}
	step := dlqtype.Step{Rule: rule, Action: r.Action, Outcome: dlqtype.Sent, To: r.To, Fixed: setting.HasEdits(r), Note: note}
	if r.Action == dlqtype.Archive {
		step.Outcome = dlqtype.Archived
	} else if r.To == "" {
		step.Note = strings.TrimPrefix(note+"; "+f.usualDestination(r.Action), "; ")
	}
	if count > 0 {
		f.steps[step] += count
		f.tally.AddMany(rule, step.Outcome, count)
	}
	f.archivesOriginals = f.archivesOriginals || (f.Deletes() && (r.Action == dlqtype.Republish || setting.HasEdits(r)))
}

// usualDestination says where an action sends unread messages, for a rule that names no destination.
func (f *forecast) usualDestination(action dlqtype.Action) string {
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
