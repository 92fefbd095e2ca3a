package decide

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

const (
	previewsPerFix = 3
	NotInQueue     = "it is not in the queue"
	NotInStored    = "it is not in the archive or file"
)

// forecast plays a run through without sending, deleting or recording anything.
type forecast struct {
	Assessor
	tally *Tally
	steps map[dlqtype.Step]int
	// seen has the named messages that were met.
	seen map[string]bool
	// blocked has the FIFO groups in which a message stays behind.
	blocked map[LaneKey]bool
	keepers map[string]idempotency.Keeper
	twins   Twins

	audience     map[dest.Subscriber]int
	destinations map[*dest.Destination]bool
	fixes        []dlqtype.FixPreview
	previews     []int

	// stale means that the messages come from a saved snapshot, and may have left the queue since.
	surveyed, stale bool
	// present counts the surveyed messages that are still there, and hidden about how many more there are.
	present, hidden int
	hiddenBy        string
	sample          bool

	// posts means that some message is bound for the webhook.
	usesAside, posts    bool
	unsigned, unordered int
	// sources are the queues that dead-letter into the source, where no survey names the destinations.
	sources []string
}

func newForecast(j *Job, ledger *idempotency.Ledger) *forecast {
	f := &forecast{
		Assessor: Assessor{Job: j, Ledger: ledger}, tally: NewTally(len(j.Rules)), previews: make([]int, len(j.Rules)),
		steps: map[dlqtype.Step]int{}, seen: map[string]bool{}, blocked: map[LaneKey]bool{}, keepers: map[string]idempotency.Keeper{},
		audience: map[dest.Subscriber]int{}, destinations: map[*dest.Destination]bool{},
	}
	f.Elect = func(_ context.Context, candidates []idempotency.Keeper) ([]idempotency.Keeper, error) {
		for i, candidate := range candidates {
			if _, taken := f.keepers[candidate.BusinessKey]; !taken {
				f.keepers[candidate.BusinessKey] = candidate
			}
			candidates[i] = f.keepers[candidate.BusinessKey]
		}
		return candidates, nil
	}
	return f
}

func (f *forecast) consider(ctx context.Context, batch []*dlqtype.Message) error {
	return f.Decoder.Decode(ctx, batch, func(letters []*origin.Letter, _ bool) error { return f.considerLetters(ctx, letters) })
}

func (f *forecast) considerLetters(ctx context.Context, letters []*origin.Letter) error {
	items, err := f.Read(ctx, letters)
	if err != nil {
		return err
	}
	limited := f.limited()
	for _, it := range items {
		id := it.Message().ID
		if _, named := f.Named[id]; named {
			f.seen[id] = true
		}
		if !f.gone(it) {
			f.present++
		} else if limited {
			// What an earlier run took must not use up this one's limit.
			continue
		}
		if it.Rule, err = f.Choose(ctx, it.Letter); err != nil {
			return err
		}
		switch {
		case it.Rule == NoRule:
		case f.Rules[it.Rule].Action == dlqtype.Leave:
			f.steps[dlqtype.Step{Rule: it.Rule, Action: dlqtype.Leave, Outcome: dlqtype.Left}]++
			it.Rule = NoRule
		case f.Queue != nil:
			f.Named[id], f.seen[id] = Coverage{Rule: it.Rule, Matched: true}, true
		}
	}
	if err := f.Assess(ctx, items); err != nil {
		return err
	}
	for _, it := range items {
		f.predict(ctx, it)
	}
	return nil
}

func (f *forecast) gone(it *Item) bool {
	return f.stale && it.Entry.Deleted() && it.Entry.RestoredTo() == ""
}

func (f *forecast) predict(ctx context.Context, it *Item) {
	if it.Rule != NoRule {
		f.preview(ctx, it)
		f.posts = f.posts || (it.Delivery != nil && it.Delivery.To.Kind == dest.Webhook)
		if f.gone(it) {
			it.End(f.absent(it.Entry, it.Rule, NotInQueue))
		}
	}
	if it.Awaits != nil {
		f.twins.Park(it)
	}
	if key, ordered := LaneOf(it.Message()); ordered && !f.gone(it) {
		if f.blocked[key] && it.Rule != NoRule && it.Outcome == "" {
			it.End(dlqtype.Left, OvertakeReason)
			f.unordered++
		}
		f.blocked[key] = f.blocked[key] || f.HoldsBack(it)
	}
	if it.Rule == NoRule {
		return
	}
	if it.Outcome == "" {
		it.Outcome = dlqtype.Sent
		f.noteSend(it)
	}
	if it.KeptAs != nil {
		f.twins.Decide(*it.KeptAs, it.Outcome == dlqtype.Sent || it.Outcome == dlqtype.AlreadySent)
	}
	f.tally.Add(f.LineFor(it))
	f.steps[f.stepFor(it)]++
	f.usesAside = f.usesAside || it.Archive == f.aside
}

func (f *forecast) preview(ctx context.Context, it *Item) {
	if fix := f.Rules[it.Rule].FixProgram; fix != nil && f.previews[it.Rule] < previewsPerFix && (it.fixed || it.Outcome == dlqtype.Failed) {
		f.previews[it.Rule]++
		f.fixes = append(f.fixes, previewFix(ctx, fix, it.Letter))
	}
}

func (f *forecast) noteSend(it *Item) {
	f.destinations[it.Delivery.To] = true
	for _, subscriber := range it.Delivery.Audience {
		f.audience[subscriber]++
	}
	if it.unsigned && f.Rules[it.Rule].Action != dlqtype.Republish {
		f.unsigned++
	}
}

func (f *forecast) stepFor(it *Item) dlqtype.Step {
	step := dlqtype.Step{Rule: it.Rule, Action: f.Rules[it.Rule].Action, Outcome: it.Outcome}
	if it.Archive != nil {
		step.To = it.Archive.Place()
	}
	switch it.Outcome {
	case dlqtype.Sent:
		if step.To, step.Fixed = it.to, it.fixed; it.Archive != nil {
			step.Note = "originals archived first"
		}
	case dlqtype.Duplicate:
		step.Note = "archived after the kept copy is sent"
	case dlqtype.AlreadySent:
		step.To, step.Note = it.to, "sent by an earlier run, and not sent again"
	case dlqtype.Archived:
		if it.Archive == nil {
			step.Note = "in an archive already"
		} else if step.Action != dlqtype.Archive {
			step.Note = "in doubt or in conflict"
		}
	case dlqtype.Left:
		step.Note = it.Reason
	case dlqtype.InDoubt:
		step.Note = "an earlier send may have arrived; see --in-doubt"
	case dlqtype.NotFound:
		step.Note = "no longer in the source"
	case dlqtype.Failed:
		step.Note = "cannot be sent; they stay"
	}
	return step
}

// missNamed predicts the named messages that the survey did not meet.
func (f *forecast) missNamed(ctx context.Context, why string) error {
	var missing []string
	for id, covered := range f.Named {
		if !f.seen[id] && f.Owed(covered) {
			missing = append(missing, id)
		}
	}
	lines, _, err := f.ExplainAbsence(ctx, missing, why)
	for _, line := range lines {
		f.tally.Add(line)
		f.steps[f.stepFor(&Item{Rule: line.Rule, Outcome: line.Outcome})]++
	}
	return err
}

// assume predicts that messages that were not read all meet their rule's plain outcome.
func (f *forecast) assume(rule, count int, note string) {
	r := f.Plan.Rules[rule]
	if r.Action == dlqtype.Leave {
		return
	}
	step := dlqtype.Step{Rule: rule, Action: r.Action, Outcome: dlqtype.Sent, To: r.To, Fixed: r.Fix != "", Note: note}
	if r.Action == dlqtype.Archive {
		step.Outcome = dlqtype.Archived
	} else if r.To == "" {
		step.Note = strings.TrimPrefix(note+"; "+f.usualWay(r.Action), "; ")
	}
	if count > 0 {
		f.steps[step] += count
		f.tally.AddMany(rule, step.Outcome, count)
	}
	f.usesAside = f.usesAside || (f.Deletes() && (r.Action == dlqtype.Republish || r.Fix != ""))
}

func (f *forecast) describe(ctx context.Context, proposal *dlqtype.Proposal) {
	reachesHidden := !plans.IsSelective(&f.Plan) && !f.Plan.Keep && f.unordered == 0
	if f.hidden > 0 && len(f.Rules) == 1 && reachesHidden {
		f.assume(0, f.hidden, "not read yet")
		f.hidden = 0
	}
	if f.Queue != nil && f.Resumed == nil {
		f.firstPayloads = make(map[string]string, len(f.keepers))
		for business, keeper := range f.keepers {
			f.firstPayloads[business] = keeper.Payload
		}
	}
	for i, outcomes := range f.tally.ByRule {
		f.Expected[i] = outcomes.Total()
	}
	if !f.Exact && reachesHidden {
		// Some rule will take each hidden message, and the catch-all is the best guess.
		f.Expected[slices.IndexFunc(f.Plan.Rules, func(r dlqtype.Rule) bool { return plans.SelectsAll(r.Select) })] += f.hidden
	}
	proposal.Prediction = f.tally.Result(f.Job, f.hidden)
	if proposal.Prediction.DryRun = true; f.hidden > 0 {
		proposal.Prediction.StoppedBecause = fmt.Sprintf("about %d were not read, so their outcome is not predicted: %s", f.hidden, f.hiddenBy)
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
	proposal.Checks = append(proposal.Checks, f.checks()...)
}

func (f *forecast) coverage(selected int) string {
	switch {
	case f.Set != nil:
		return "Covers the selected messages of the archive or file, which is not changed."
	case f.Exact && selected == 1:
		return "Covers exactly this message; later arrivals are left alone."
	case f.Exact:
		return fmt.Sprintf("Covers exactly these %d messages; later arrivals are left alone.", selected)
	default:
		return fmt.Sprintf("Covers what the rules select among the messages sent up to the second that the run begins; the queue holds about %d.", f.Queue.Depth())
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

func (f *forecast) checks() []dlqtype.Check {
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
	checks = append(checks, f.effectChecks()...)
	if failed := slices.IndexFunc(f.tally.Attention, func(a dlqtype.Attention) bool { return a.Outcome == dlqtype.Failed }); failed >= 0 {
		add("fit", dlqtype.CheckWarning, "%d cannot be sent, and will stay: %s", outcomes.Failed, f.tally.Attention[failed].Reason)
	} else if len(f.destinations) > 0 {
		add("fit", dlqtype.CheckOK, "sizes and queue types fit")
	}
	if f.unordered > 0 {
		add("order", dlqtype.CheckWarning, "%d will stay behind an earlier message of their FIFO group; archive that one, or pass --allow-reorder", f.unordered)
	}
	if f.unsigned > 0 {
		add("signature", dlqtype.CheckWarning, "%d fixed SNS envelopes will no longer pass a check of their signature", f.unsigned)
	}
	if f.tally.worn > 0 {
		add("laps", dlqtype.CheckWarning, "%d have come back %d times or more; archive those instead", f.tally.worn, dlqtype.ArchiveAtLaps)
	}
	for _, destination := range slices.SortedFunc(maps.Keys(f.destinations), func(a, b *dest.Destination) int { return cmp.Compare(a.Name, b.Name) }) {
		if destination.Queue != nil && destination.Queue.DeadLetterARN == "" && !plans.AnyRule(&f.Plan, func(r dlqtype.Rule) bool { return r.Action == dlqtype.Restore }) {
			add("bounces", dlqtype.CheckUnchecked, "%s has no dead-letter queue, so failures there cannot be seen", awsx.Name(destination.Name))
		}
	}
	add("idempotency", dlqtype.CheckUnchecked, "consumer idempotency cannot be checked")
	return checks
}
