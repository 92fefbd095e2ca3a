package dlq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

const (
	previewsPerFix = 3
	notInQueue     = "it is not in the queue"
	notInStored    = "it is not in the archive or file"
)

// forecast plays a run through without sending, deleting or recording anything.
type forecast struct {
	assessor
	tally *tally
	steps map[Step]int
	// seen has the named messages that were met.
	seen map[string]bool
	// blocked has the FIFO groups in which a message stays behind.
	blocked map[laneKey]bool
	keepers map[string]idempotency.Keeper
	twins   twins

	audience     map[dest.Subscriber]int
	destinations map[*dest.Destination]bool
	fixes        []FixPreview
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

func newForecast(j *job, ledger *idempotency.Ledger) *forecast {
	f := &forecast{
		assessor: assessor{job: j, ledger: ledger}, tally: newTally(len(j.rules)), previews: make([]int, len(j.rules)),
		steps: map[Step]int{}, seen: map[string]bool{}, blocked: map[laneKey]bool{}, keepers: map[string]idempotency.Keeper{},
		audience: map[dest.Subscriber]int{}, destinations: map[*dest.Destination]bool{},
	}
	f.elect = func(_ context.Context, candidates []idempotency.Keeper) ([]idempotency.Keeper, error) {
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

func (f *forecast) consider(ctx context.Context, batch []*Message) error {
	return f.decoder.Decode(ctx, batch, func(letters []*origin.Letter, _ bool) error { return f.considerLetters(ctx, letters) })
}

func (f *forecast) considerLetters(ctx context.Context, letters []*origin.Letter) error {
	items, err := f.read(ctx, letters)
	if err != nil {
		return err
	}
	limited := f.limited()
	for _, it := range items {
		id := it.message().ID
		if _, named := f.named[id]; named {
			f.seen[id] = true
		}
		if !f.gone(it) {
			f.present++
		} else if limited {
			// What an earlier run took must not use up this one's limit.
			continue
		}
		if it.rule, err = f.choose(ctx, it.letter); err != nil {
			return err
		}
		switch {
		case it.rule == noRule:
		case f.rules[it.rule].Action == Leave:
			f.steps[Step{Rule: it.rule, Action: Leave, Outcome: Left}]++
			it.rule = noRule
		case f.queue != nil:
			f.named[id], f.seen[id] = coverage{Rule: it.rule, Matched: true}, true
		}
	}
	if err := f.assess(ctx, items); err != nil {
		return err
	}
	for _, it := range items {
		f.predict(ctx, it)
	}
	return nil
}

func (f *forecast) gone(it *item) bool {
	return f.stale && it.entry.Deleted() && it.entry.RestoredTo() == ""
}

func (f *forecast) predict(ctx context.Context, it *item) {
	if it.rule != noRule {
		f.preview(ctx, it)
		f.posts = f.posts || (it.delivery != nil && it.delivery.To.Kind == dest.Webhook)
		if f.gone(it) {
			it.end(f.absent(it.entry, it.rule, notInQueue))
		}
	}
	if it.awaits != nil {
		f.twins.park(it)
	}
	if key, ordered := laneOf(it.message()); ordered && !f.gone(it) {
		if f.blocked[key] && it.rule != noRule && it.outcome == "" {
			it.end(Left, overtakeReason)
			f.unordered++
		}
		f.blocked[key] = f.blocked[key] || f.holdsBack(it)
	}
	if it.rule == noRule {
		return
	}
	if it.outcome == "" {
		it.outcome = Sent
		f.noteSend(it)
	}
	if it.keptAs != nil {
		f.twins.decide(*it.keptAs, it.outcome == Sent || it.outcome == AlreadySent)
	}
	f.tally.add(f.lineFor(it))
	f.steps[f.stepFor(it)]++
	f.usesAside = f.usesAside || it.archive == f.aside
}

func (f *forecast) preview(ctx context.Context, it *item) {
	if fix := f.rules[it.rule].fix; fix != nil && f.previews[it.rule] < previewsPerFix && (it.fixed || it.outcome == Failed) {
		f.previews[it.rule]++
		f.fixes = append(f.fixes, previewFix(ctx, fix, it.letter))
	}
}

func (f *forecast) noteSend(it *item) {
	f.destinations[it.delivery.To] = true
	for _, subscriber := range it.delivery.Audience {
		f.audience[subscriber]++
	}
	if it.unsigned && f.rules[it.rule].Action != Republish {
		f.unsigned++
	}
}

func (f *forecast) stepFor(it *item) Step {
	step := Step{Rule: it.rule, Action: f.rules[it.rule].Action, Outcome: it.outcome}
	if it.archive != nil {
		step.To = it.archive.Place()
	}
	switch it.outcome {
	case Sent:
		if step.To, step.Fixed = it.to, it.fixed; it.archive != nil {
			step.Note = "originals archived first"
		}
	case Duplicate:
		step.Note = "archived after the kept copy is sent"
	case AlreadySent:
		step.To, step.Note = it.to, "sent by an earlier run, and not sent again"
	case Archived:
		if it.archive == nil {
			step.Note = "in an archive already"
		} else if step.Action != Archive {
			step.Note = "in doubt or in conflict"
		}
	case Left:
		step.Note = it.reason
	case InDoubt:
		step.Note = "an earlier send may have arrived; see --in-doubt"
	case NotFound:
		step.Note = "no longer in the source"
	case Failed:
		step.Note = "cannot be sent; they stay"
	}
	return step
}

// missNamed predicts the named messages that the survey did not meet.
func (f *forecast) missNamed(ctx context.Context, why string) error {
	var missing []string
	for id, covered := range f.named {
		if !f.seen[id] && f.owed(covered) {
			missing = append(missing, id)
		}
	}
	lines, _, err := f.explainAbsence(ctx, missing, why)
	for _, line := range lines {
		f.tally.add(line)
		f.steps[f.stepFor(&item{rule: line.Rule, outcome: line.Outcome})]++
	}
	return err
}

// assume predicts that messages that were not read all meet their rule's plain outcome.
func (f *forecast) assume(rule, count int, note string) {
	r := f.plan.Rules[rule]
	if r.Action == Leave {
		return
	}
	step := Step{Rule: rule, Action: r.Action, Outcome: Sent, To: r.To, Fixed: r.Fix != "", Note: note}
	if r.Action == Archive {
		step.Outcome = Archived
	} else if r.To == "" {
		step.Note = strings.TrimPrefix(note+"; "+f.usualWay(r.Action), "; ")
	}
	if count > 0 {
		f.steps[step] += count
		f.tally.addMany(rule, step.Outcome, count)
	}
	f.usesAside = f.usesAside || (f.deletes() && (r.Action == Republish || r.Fix != ""))
}

func (f *forecast) describe(ctx context.Context, proposal *Proposal) {
	reachesHidden := !f.plan.selective() && !f.plan.Keep && f.unordered == 0
	if f.hidden > 0 && len(f.rules) == 1 && reachesHidden {
		f.assume(0, f.hidden, "not read yet")
		f.hidden = 0
	}
	if f.queue != nil && f.resumed == nil {
		f.firstPayloads = make(map[string]string, len(f.keepers))
		for business, keeper := range f.keepers {
			f.firstPayloads[business] = keeper.Payload
		}
	}
	for i, outcomes := range f.tally.byRule {
		f.expected[i] = outcomes.Total()
	}
	if !f.exact && reachesHidden {
		// Some rule will take each hidden message, and the catch-all is the best guess.
		f.expected[slices.IndexFunc(f.plan.Rules, func(r Rule) bool { return r.Select.everything() })] += f.hidden
	}
	proposal.Prediction = f.tally.result(f.job, f.hidden)
	if proposal.Prediction.DryRun = true; f.hidden > 0 {
		proposal.Prediction.StoppedBecause = fmt.Sprintf("about %d were not read, so their outcome is not predicted: %s", f.hidden, f.hiddenBy)
		if f.sample {
			proposal.Prediction.Advice = append(proposal.Prediction.Advice, throughArchive(f.plan.Source))
		}
	}
	proposal.Selected, proposal.Exact = f.tally.outcomes.Total(), f.exact || (f.set != nil && f.surveyed)
	proposal.Coverage, proposal.Fixes = f.coverage(proposal.Selected), f.fixes
	proposal.Steps, proposal.Notified = f.sortedSteps(), f.notified()
	if proposal.Watch = f.plan.Watch; proposal.Watch == 0 {
		proposal.Watch = watchFor(f.slowestBounce(ctx))
	}
	proposal.Checks = append(proposal.Checks, f.checks()...)
}

func (f *forecast) coverage(selected int) string {
	switch {
	case f.set != nil:
		return "Covers the selected messages of the archive or file, which is not changed."
	case f.exact && selected == 1:
		return "Covers exactly this message; later arrivals are left alone."
	case f.exact:
		return fmt.Sprintf("Covers exactly these %d messages; later arrivals are left alone.", selected)
	default:
		return fmt.Sprintf("Covers what the rules select among the messages sent up to the second that the run begins; the queue holds about %d.", f.queue.Depth())
	}
}

func (f *forecast) sortedSteps() []Step {
	steps := make([]Step, 0, len(f.steps))
	for step, count := range f.steps {
		step.Count = count
		steps = append(steps, step)
	}
	slices.SortFunc(steps, func(a, b Step) int {
		return cmp.Or(a.Rule-b.Rule, b.Count-a.Count, cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.To, b.To), cmp.Compare(a.Note, b.Note))
	})
	return steps
}

func (f *forecast) notified() []Audience {
	merged := map[Audience]Audience{}
	for subscriber, count := range f.audience {
		key := Audience{Topic: subscriber.Topic, Protocol: subscriber.Protocol, Endpoint: subscriber.Endpoint}
		audience := cmp.Or(merged[key], key)
		if subscriber.Unknown {
			audience.Unknown += count
		} else {
			audience.Count += count
		}
		merged[key] = audience
	}
	return slices.SortedFunc(maps.Values(merged), func(a, b Audience) int {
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

func (f *forecast) checks() []Check {
	var checks []Check
	add := func(name string, status CheckStatus, format string, args ...any) {
		checks = append(checks, Check{Name: name, Status: status, Summary: fmt.Sprintf(format, args...)})
	}
	outcomes := f.tally.outcomes
	if limit := f.plan.Expect; limit != nil && outcomes.Total() > *limit {
		add("expect", CheckFailed, "%d messages are selected, more than the %d expected; narrow the selection or raise --expect", outcomes.Total(), *limit)
	}
	if !f.plan.sends() {
		return checks
	}
	checks = append(checks, f.effectChecks()...)
	if failed := slices.IndexFunc(f.tally.attention, func(a Attention) bool { return a.Outcome == Failed }); failed >= 0 {
		add("fit", CheckWarning, "%d cannot be sent, and will stay: %s", outcomes.Failed, f.tally.attention[failed].Reason)
	} else if len(f.destinations) > 0 {
		add("fit", CheckOK, "sizes and queue types fit")
	}
	if f.unordered > 0 {
		add("order", CheckWarning, "%d will stay behind an earlier message of their FIFO group; archive that one, or pass --allow-reorder", f.unordered)
	}
	if f.unsigned > 0 {
		add("signature", CheckWarning, "%d fixed SNS envelopes will no longer pass a check of their signature", f.unsigned)
	}
	if f.tally.worn > 0 {
		add("laps", CheckWarning, "%d have come back %d times or more; archive those instead", f.tally.worn, tooManyLaps)
	}
	for _, destination := range slices.SortedFunc(maps.Keys(f.destinations), func(a, b *dest.Destination) int { return cmp.Compare(a.Name, b.Name) }) {
		if destination.Queue != nil && destination.Queue.DeadLetterARN == "" && !f.plan.anyRule(func(r Rule) bool { return r.Action == Restore }) {
			add("bounces", CheckUnchecked, "%s has no dead-letter queue, so failures there cannot be seen", awsx.Name(destination.Name))
		}
	}
	add("idempotency", CheckUnchecked, "consumer idempotency cannot be checked")
	return checks
}
