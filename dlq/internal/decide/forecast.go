package decide

import (
	"context"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/idempotency"
)

const previewsPerFix = 3

// forecast adds up a Decider's decisions as if each were carried out. It sends, deletes and records nothing.
type forecast struct {
	Decider
	tally *Tally
	steps map[dlqtype.Step]int
	// met has the named messages that the survey read.
	met     map[string]bool
	blocked map[Group]bool
	// delivered says of each keeper whether it would be sent, and duplicates wait for theirs.
	delivered  map[idempotency.Key]bool
	duplicates []Decision
	// restoredAndSent has the messages that would be sent and have been restored before.
	restoredAndSent map[idempotency.Key]bool
	// attempted has the messages that a resumed attempt's own selection took.
	attempted map[string]bool

	audience     map[dest.Subscriber]int
	destinations map[*dest.Destination]bool
	fixes        []dlqtype.FixPreview
	previews     []int
	edits        editFindings

	// otherRun is a live run on the same queue, whose messages no survey can receive.
	otherRun string
	// stale means that the messages come from a saved snapshot, and may have left the queue since.
	surveyed, stale bool
	// receivable is nil unless a stale survey was checked against the queue.
	receivable map[string]bool
	// present counts the surveyed messages that are still there, and unread about how many more there are.
	present, unread int
	unreadBecause   string
	sample          bool
	// copies counts those of the present that SQS delivered again after an earlier run's delete.
	copies int

	// posts means that some message is bound for the webhook.
	archivesOriginals, posts bool
	unsigned, behindInGroup  int
	// sources are the queues that dead-letter into the source, where no survey names the destinations.
	sources []string
}

func newForecast(j *Job, ledger *idempotency.Ledger) *forecast {
	f := &forecast{
		Decider: NewDecider(j, ledger, ""),
		tally:   NewTally(len(j.Rules)), previews: make([]int, len(j.Rules)), steps: map[dlqtype.Step]int{},
		met: map[string]bool{}, attempted: map[string]bool{}, blocked: map[Group]bool{}, delivered: map[idempotency.Key]bool{},
		audience: map[dest.Subscriber]int{}, destinations: map[*dest.Destination]bool{},
	}
	f.forecastKeepers, f.restoredAndSent = map[string]idempotency.Keeper{}, map[idempotency.Key]bool{}
	return f
}

// play decides a batch of the survey.
func (f *forecast) play(ctx context.Context, batch []*dlqtype.Message) error {
	return f.Decoder.Decode(ctx, batch, func(letters []*origin.Letter, _ bool) error {
		candidates, err := f.Lookup(ctx, letters)
		if err != nil {
			return err
		}
		decisions, err := f.Decide(ctx, candidates, f.wanted)
		if err != nil {
			return err
		}
		for _, d := range decisions {
			f.predict(ctx, d)
		}
		return nil
	})
}

func (f *forecast) wanted(c Candidate) Wanted {
	covered, named := f.Named[c.Message().ID]
	if f.gone(c) && f.index.limited && !covered.Matched {
		// What an earlier run took must not use up this one's limit.
		return Wanted{}
	}
	return Wanted{Coverage: covered, Named: named, Open: f.Resumed == nil || !f.Exact}
}

func (f *forecast) gone(c Candidate) bool {
	return f.stale && c.Entry.Deleted() && c.Entry.RestoredTo() == ""
}

// predict puts a decision through what the run would: the other run's hold, the keeper and the FIFO order.
func (f *forecast) predict(ctx context.Context, d Decision) {
	id, gone := d.Message().ID, f.gone(d.Candidate)
	if !gone {
		f.present++
	}
	if !gone && d.Entry.Deleted() && d.Entry.Key.ID == id {
		f.copies++
	}
	if d.Counts() && f.Queue != nil {
		f.Named[id] = Coverage{Rule: d.Rule, Matched: true}
	}
	if _, named := f.Named[id]; named {
		f.met[id] = true
	}
	switch {
	case d.Kind == Skip && d.Rule != NoRule:
		f.steps[dlqtype.Step{Rule: d.Rule, Action: dlqtype.Leave, Outcome: dlqtype.Left}]++
	case d.Counts():
		f.noteDecided(ctx, d)
	}
	switch {
	case !d.Counts():
	case gone:
		outcome, why := f.absent(d.Entry, d.Rule, f.NotInSource())
		d = d.conclude(Stay, outcome, Reason{Text: why})
	case d.ClaimedBy != "":
		d = d.StillClaimed()
	case f.receivable != nil && !f.receivable[id]:
		d = d.conclude(Stay, dlqtype.NotFound, f.inFlight())
	case d.Keeper != nil:
		delivered, known := f.delivered[*d.Keeper]
		if !known {
			f.duplicates = append(f.duplicates, d)
			return
		}
		d = d.AfterKeeper(delivered)
	}
	// An archive can hold a message twice: as itself, and as the copy that was restored.
	if key := d.Entry.Key; f.Set != nil && d.Kind == Send && d.Intent.Send.Kind == idempotency.Move && !d.Intent.Force && d.Entry.Restores() > 0 {
		if f.restoredAndSent[key] {
			d = d.conclude(Finish, dlqtype.AlreadySent, Reason{})
		}
		f.restoredAndSent[key] = true
	}
	if group, ordered := GroupOf(d.Message()); ordered && !gone {
		if f.blocked[group] && d.Kind == Send {
			d = f.Blocked(d)
			f.behindInGroup++
		}
		f.blocked[group] = f.blocked[group] || f.BlocksGroup(d)
	}
	if d.Counts() {
		f.count(d)
	}
}

// inFlight is the reason for a covered message that the survey could not receive.
func (f *forecast) inFlight() Reason {
	if f.otherRun != "" {
		return Passing("run %s may have the message in flight; this run gets it only if that run releases it", f.otherRun)
	}
	return Passing("not received yet; the run sends it only if SQS returns it: %s", f.unreadBecause)
}

func (f *forecast) noteDecided(ctx context.Context, d Decision) {
	if r := f.Rules[d.Rule]; f.previews[d.Rule] < previewsPerFix && (d.fixed || (r.fix != nil && d.Outcome == dlqtype.Failed)) {
		f.previews[d.Rule]++
		f.fixes = append(f.fixes, previewOf(ctx, r, d.Letter, d.Delivery))
	}
	f.posts = f.posts || (d.Delivery != nil && d.Delivery.To.Kind == dest.Webhook)
	if f.onlyNow.Select.Limit > 0 && d.Reason.Code != history.ReasonNarrowed {
		f.attempted[d.Message().ID] = true
	}
}

func (f *forecast) count(d Decision) {
	if d.Kind == Send {
		d = d.Sent("")
		f.destinations[d.Delivery.To] = true
		f.edits.note(d, f.Rules[d.Rule])
		for _, subscriber := range d.Delivery.Audience {
			f.audience[subscriber]++
		}
		if d.breaksSignature && f.Rules[d.Rule].Action != dlqtype.Republish {
			f.unsigned++
		}
	}
	if d.KeptAs != nil {
		f.delivered[*d.KeptAs] = d.Delivered()
	}
	f.tally.Add(f.Line(d))
	f.steps[f.stepFor(d)]++
	f.archivesOriginals = f.archivesOriginals || d.Archive == f.originalsArchive
}

// endSurvey settles the duplicates that still wait, and the named messages that were not read.
// sawAll means that those have left the source.
func (f *forecast) endSurvey(ctx context.Context, sawAll bool) error {
	f.surveyed = true
	for _, d := range f.duplicates {
		f.count(d.AfterKeeper(f.delivered[*d.Keeper]))
	}
	var missing []string
	for id, covered := range f.Named {
		_, done := f.priorOutcome(f.Plan.Source, id)
		switch {
		case f.met[id] && !covered.Matched && f.Queue != nil:
			delete(f.Named, id)
		case !f.met[id] && !done && f.Owed(covered) && (sawAll || covered.Matched || f.Exact):
			missing = append(missing, id)
		}
	}
	absences, err := f.ExplainAbsence(ctx, missing, f.NotInSource())
	for _, absence := range absences {
		reason := Reason{Text: absence.Reason}
		if !sawAll && !absence.Deleted {
			if f.Named[absence.ID].Matched || f.otherRun != "" {
				f.unread = max(0, f.unread-1)
			}
			if absence.Outcome == dlqtype.NotFound {
				reason = f.inFlight()
				absence.Reason = reason.Text
			}
		}
		f.tally.Add(absence.Line)
		f.steps[f.stepFor(Decision{Rule: absence.Rule, Outcome: absence.Outcome, Reason: reason})]++
	}
	return err
}

func (f *forecast) stepFor(d Decision) dlqtype.Step {
	step := dlqtype.Step{Rule: d.Rule, Action: f.Rules[d.Rule].Action, Outcome: d.Outcome}
	if d.Archive != nil {
		step.To = d.Archive.Place()
	}
	switch d.Outcome {
	case dlqtype.Sent:
		if step.To, step.Fixed = d.to, d.fixed; d.Archive != nil {
			step.Note = "originals archived first"
		}
	case dlqtype.Duplicate:
		step.Note = "archived after the kept copy is sent"
	case dlqtype.AlreadySent:
		step.To, step.Note = d.to, "sent by an earlier run, and not sent again"
	case dlqtype.Archived:
		if d.Archive == nil {
			step.Note = "in an archive already"
		} else if step.Action != dlqtype.Archive {
			step.Note = "in doubt or in conflict"
		}
	case dlqtype.Left:
		step.Note = d.Reason.Text
	case dlqtype.InDoubt:
		step.Note = "an earlier send may have arrived"
	case dlqtype.NotFound:
		if step.Note = "no longer in the source"; d.Reason.Code == history.ReasonPassing {
			step.Note = d.Reason.Text
		}
	case dlqtype.Failed:
		step.Note = "cannot be sent; they stay"
	}
	return step
}
