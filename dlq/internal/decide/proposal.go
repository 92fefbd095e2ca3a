package decide

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/internal/awsx"
)

// describe fills in the proposal.
func (f *forecast) describe(ctx context.Context, proposal *dlqtype.Proposal) {
	reachesUnread := !plans.IsSelective(&f.Plan) && !f.Plan.Keep && f.behindInGroup == 0
	// What a FIFO queue or the in-flight limit hides comes into view as the run goes on. What another reader holds may not.
	if f.unread > 0 && len(f.Rules) == 1 && reachesUnread && f.sample && f.otherRun == "" && plans.SelectsAll(f.onlyNow.Select) {
		f.assume(0, f.unread, "not read yet")
		f.unread = 0
	}
	if f.Queue != nil && f.Resumed == nil {
		f.firstPayloads = make(map[string]string, len(f.forecastKeepers))
		for business, keeper := range f.forecastKeepers {
			f.firstPayloads[business] = keeper.Payload
		}
	}
	for i, outcomes := range f.tally.ByRule {
		f.Expected[i] = outcomes.Total()
	}
	if !f.Exact && reachesUnread {
		// Some rule will take each unread message, and the catch-all is the best guess.
		f.Expected[slices.IndexFunc(f.Plan.Rules, func(r dlqtype.Rule) bool { return plans.SelectsAll(r.Select) })] += f.unread
	}
	proposal.Prediction = f.tally.Result(ctx, f.Job, f.unread)
	if proposal.Prediction.DryRun = true; f.unread > 0 {
		proposal.Prediction.StoppedBecause = fmt.Sprintf("about %d were not read, so their outcome is not predicted: %s", f.unread, f.unreadBecause)
		if f.sample {
			proposal.Prediction.Advice = append(proposal.Prediction.Advice, ThroughArchive(f.Plan.Source))
		}
	}
	proposal.Selected, proposal.Exact = f.tally.Outcomes.Total(), f.Exact || (f.Set != nil && f.surveyed)
	proposal.Coverage, proposal.Fixes = f.coverage(proposal.Selected), f.fixes
	proposal.Steps, proposal.Notified = f.sortedSteps(), f.notified()
	if proposal.Watch = f.Plan.Watch; proposal.Watch == 0 {
		proposal.Watch = WatchFor(f.slowestBounce(ctx))
	}
	proposal.Checks = append(proposal.Checks, f.checks(ctx)...)
}

func (f *forecast) coverage(selected int) string {
	switch {
	case f.Set != nil:
		return "Covers the selected messages of the archive or file, which is not changed."
	case f.Exact && selected == 1:
		return "Covers exactly this message; later arrivals stay."
	case f.Exact:
		return fmt.Sprintf("Covers exactly these %d messages; later arrivals stay.", selected)
	case f.Resumed != nil:
		return "Covers what was in the queue when the run first started; later arrivals stay."
	case plans.IsSelective(&f.Plan):
		return fmt.Sprintf("Covers the selected messages among the %d or so in the queue now; later arrivals stay.", f.Queue.Depth())
	default:
		return fmt.Sprintf("Covers everything in the queue now, about %d messages; later arrivals stay.", f.Queue.Depth())
	}
}

func (f *forecast) sortedSteps() []dlqtype.Step {
	steps := make([]dlqtype.Step, 0, len(f.steps))
	for step, count := range f.steps {
		step.Count = count
		steps = append(steps, step)
	}
	slices.SortFunc(steps, func(a, b dlqtype.Step) int {
		return cmp.Or(a.Rule-b.Rule, b.Count-a.Count, cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.To, b.To), cmp.Compare(a.Note, b.Note))
	})
	return steps
}

func (f *forecast) notified() []dlqtype.Audience {
	merged := map[dlqtype.Audience]dlqtype.Audience{}
	for subscriber, count := range f.audience {
		key := dlqtype.Audience{Topic: subscriber.Topic, Protocol: subscriber.Protocol, Endpoint: subscriber.Endpoint}
		audience := cmp.Or(merged[key], key)
		if subscriber.Unknown {
			audience.Unknown += count
		} else {
			audience.Count += count
		}
		merged[key] = audience
	}
	return slices.SortedFunc(maps.Values(merged), func(a, b dlqtype.Audience) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), b.Count-a.Count, cmp.Compare(a.Endpoint, b.Endpoint))
	})
}

func (f *forecast) slowestBounce(ctx context.Context) (slowest time.Duration) {
	for destination := range f.destinations {
		for _, back := range destination.Returns(ctx) {
			slowest = max(slowest, back.After)
		}
	}
	return slowest
}

func (f *forecast) checks(ctx context.Context) []dlqtype.Check {
	var checks []dlqtype.Check
	add := func(name string, status dlqtype.CheckStatus, format string, args ...any) {
		checks = append(checks, dlqtype.Check{Name: name, Status: status, Summary: fmt.Sprintf(format, args...)})
	}
	outcomes := f.tally.Outcomes
	if limit := f.Plan.Expect; limit != nil && outcomes.Total() > *limit {
		add("expect", dlqtype.CheckFailed, "%d messages are selected, more than the %d expected; narrow the selection or raise --expect", outcomes.Total(), *limit)
	}
	if !plans.Sends(&f.Plan) {
		return checks
	}
	checks = slices.Concat(checks, f.effectChecks(), f.editChecks(ctx), f.checkLedgerLasts())
	if failed := slices.IndexFunc(f.tally.Attention, func(a dlqtype.Attention) bool { return a.Outcome == dlqtype.Failed }); failed >= 0 {
		add("fit", dlqtype.CheckWarning, "%d cannot be sent, and will stay: %s", outcomes.Failed, f.tally.Attention[failed].Reason)
	} else if len(f.destinations) > 0 {
		add("fit", dlqtype.CheckOK, "the destinations accept these sizes and this queue type")
	}
	if f.behindInGroup > 0 {
		add("order", dlqtype.CheckWarning, "%d will not be sent, as an earlier message of their FIFO group is not sent; %s", f.behindInGroup, f.unblockStep().In(ctx))
	}
	if f.unsigned > 0 {
		add("signature", dlqtype.CheckWarning, "%d fixed SNS envelopes will no longer pass a check of their signature", f.unsigned)
	}
	if f.tally.overLaps > 0 && !f.Plan.Standing {
		add("laps", dlqtype.CheckWarning, "%d have come back %d times or more; archive those messages instead", f.tally.overLaps, dlqtype.ArchiveAtLaps)
	}
	for _, destination := range slices.SortedFunc(maps.Keys(f.destinations), func(a, b *dest.Destination) int { return cmp.Compare(a.Name, b.Name) }) {
		if destination.Queue != nil && destination.Queue.DeadLetterARN == "" && !plans.AnyRule(&f.Plan, func(r dlqtype.Rule) bool { return r.Action == dlqtype.Restore }) {
			add("bounces", dlqtype.CheckUnchecked, "%s has no dead-letter queue, so failures there cannot be seen", awsx.Name(destination.Name))
		}
	}
	add("idempotency", dlqtype.CheckUnchecked, "undlq cannot check that the consumer is idempotent")
	return checks
}
