package decide

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// Decider turns messages into decisions. A run and its forecast each have one, so they agree.
type Decider struct {
	*Job
	Ledger *idempotency.Ledger
	// RunID is empty in the forecast of a new run.
	RunID string
	// Cutoff is when the run first began. Later arrivals are not covered. It is zero in the forecast of a new run.
	Cutoff time.Time

	// forecastKeepers is nil in a run. A forecast elects its keepers here, as it must not write to the ledger.
	forecastKeepers map[string]idempotency.Keeper
	unfinished      unfinishedRuns
}

// NewDecider takes the ID of a new run. A resumed run keeps its own.
func NewDecider(j *Job, ledger *idempotency.Ledger, runID string) Decider {
	dr := Decider{Job: j, Ledger: ledger, RunID: runID, unfinished: unfinishedRuns{semaphore.NewWeighted(1), map[string][]idempotency.Unfinished{}}}
	if j.Resumed != nil {
		dr.RunID, dr.Cutoff = j.Resumed.Record.ID, j.Resumed.Record.Cutoff
	}
	return dr
}

// Wanted says how a run is still looking for a message.
type Wanted struct {
	// Coverage is set if the message is Named.
	Coverage
	Named bool
	// Open means that the rules may still select messages that are not named.
	Open bool
}

// Lookup reads the letters' ledger entries.
func (dr *Decider) Lookup(ctx context.Context, letters []*origin.Letter) ([]Candidate, error) {
	queries := make([]idempotency.Query, len(letters))
	for i, letter := range letters {
		queue, err := dr.ownQueues.Of(ctx, letter.Message)
		if err != nil {
			return nil, err
		}
		if letter.Message.Meta.Queue = queue; queue == "" {
			dr.Warn("the file does not say which queue its messages came from: if they are still in that queue, a run on it will send them again")
		}
		queries[i] = workspace.QueryFor(letter, dr.Plan.DedupeAttribute)
	}
	entries, err := dr.Ledger.Lookup(ctx, queries)
	if err != nil {
		return nil, err
	}
	candidates := make([]Candidate, len(letters))
	for i, entry := range entries {
		entry.Laps = dr.ownLaps(entry)
		c := Candidate{Letter: letters[i], Entry: entry}
		if m := c.Message(); entry.Source != "" && m.SourceARN() == "" {
			// SQS lets no sender set this attribute, so a restored message gets it back from the ledger.
			attributes := map[string]string{"DeadLetterQueueSourceArn": entry.Source}
			maps.Copy(attributes, m.Attributes)
			m.Attributes = attributes
			c.Letter, c.sourceFromLedger = origin.Decode(m), true
		}
		if c.sourceFromLedger && dr.Plan.FetchPayloads {
			if err := origin.Fetch(ctx, dr.Workspace.Clients, c.Letter); err != nil {
				return nil, err
			}
		}
		candidates[i] = c
	}
	return candidates, nil
}

// Decide returns a decision for each candidate, in order. After an error it returns only
// the selected messages, as left: they have used up a limit, and so are owed an outcome.
func (dr *Decider) Decide(ctx context.Context, candidates []Candidate, wanted func(Candidate) Wanted) ([]Decision, error) {
	decisions := make([]Decision, len(candidates))
	wants := make([]Wanted, len(candidates))
	for i, c := range candidates {
		wants[i] = wanted(c)
	}
	forget, err := dr.explainUnseen(ctx, candidates, wants)
	defer forget()
	for i := 0; i < len(candidates) && err == nil; i++ {
		decisions[i], err = dr.cover(ctx, candidates[i], wants[i])
	}
	for i := 0; i < len(decisions) && err == nil; i++ {
		if decisions[i].Counts() {
			decisions[i], err = dr.decide(ctx, decisions[i])
		}
	}
	if err == nil {
		err = dr.dedupe(ctx, decisions)
	}
	if err != nil {
		decisions = slices.DeleteFunc(decisions, func(d Decision) bool { return !d.Counts() })
		for i, d := range decisions {
			decisions[i] = d.Left(Stopped)
		}
	}
	return decisions, err
}

// cover finds the rule that a message falls under. A covered message is a Send until decide has seen it.
func (dr *Decider) cover(ctx context.Context, c Candidate, wanted Wanted) (_ Decision, err error) {
	m, d := c.Message(), Decision{Candidate: c, Rule: NoRule}
	if prior, ok := dr.priorOutcome(m.Meta.Queue, m.ID); ok {
		d.Kind, d.Rule, d.Outcome = Delete, prior.Rule, prior.Outcome
		return d, nil
	}
	switch {
	case wanted.Matched:
		d.Rule = wanted.Rule
	case wanted.Named || (wanted.Open && !dr.arrivedLater(c)):
		d.Rule, err = dr.choose(ctx, c)
	}
	if d.Rule != NoRule && dr.Rules[d.Rule].Action != dlqtype.Leave {
		d.Kind = Send
	}
	return d, err
}

// arrivedLater reports whether a message reached the source after the run first began.
func (dr *Decider) arrivedLater(c Candidate) bool {
	switch m := c.Message(); {
	case dr.Cutoff.IsZero():
		return false
	case dr.Queue == nil:
		return dr.Resumed != nil && m.Meta.When.After(dr.Cutoff)
	default:
		return lease.Late(m, dr.Cutoff) || (c.Entry.Key.ID == m.ID && c.Entry.SentBy == dr.RunID)
	}
}

// decide applies a message's rule, and then the ledger's verdict.
func (dr *Decider) decide(ctx context.Context, d Decision) (Decision, error) {
	d.Cause, d.CauseTitle = d.Message().Meta.Cause, d.Message().Meta.CauseTitle
	if d.Cause == "" || dr.Snapshot != nil {
		d.Cause, d.CauseTitle = dr.Snapshot.CauseOf(d.Letter)
	}
	d.Cause, d.CauseTitle = dr.namedCause(d.Message().ID, d.Cause, d.CauseTitle)
	if inside, err := dr.inAttempt(ctx, d.Candidate); !inside {
		return d.Left(Reason{history.ReasonNarrowed, "not selected in this resume"}), err
	}
	r := dr.Rules[d.Rule]
	if r.Action == dlqtype.Archive {
		d = d.conclude(Finish, dlqtype.Archived, Reason{Text: r.Name})
		d.Archive, d.Intent = r.archive, idempotency.Intent{Entry: d.Entry, Send: idempotency.Send{Kind: idempotency.Move}}
	} else {
		d = dr.boundRetries(dr.route(ctx, d, r))
	}
	if err := cmp.Or(ctx.Err(), r.fix.Err(), dr.Dedupe.Err()); err != nil {
		return d, err
	}
	verdict, err := dr.Ledger.Judge(ctx, d.Intent)
	return dr.AfterVerdict(d, verdict), err
}

// AfterVerdict is the decision once the ledger has ruled on its Intent.
func (dr *Decider) AfterVerdict(d Decision, verdict idempotency.Verdict) Decision {
	earlier := verdict.Earlier
	if d.ClaimedBy = ""; verdict.Ruling == idempotency.Taken && d.Kind != Stay {
		d.ClaimedBy = cmp.Or(earlier.Run, "unknown")
	}
	if dr.Rules[d.Rule].Action == dlqtype.Archive {
		if verdict.Ruling == idempotency.InDoubt {
			dr.Warn("some of the messages to archive may have been sent by an earlier run; the ledger keeps them in doubt")
		}
		return d
	}
	switch verdict.Ruling {
	case idempotency.AlreadySent:
		d = d.conclude(Finish, dlqtype.AlreadySent, Reason{})
		if earlier.Run == dr.RunID && earlier.Kind == d.Intent.Send.Kind && dr.Resumed != nil {
			// The run was killed between the ledger and the journal.
			d.Outcome = dlqtype.Sent
		}
		d.to, d.newID = earlier.Destination, earlier.NewID
		if earlier.Altered && dr.Deletes() && d.Entry.Segment() == "" {
			d.Archive = dr.originalsArchive
		}
	case idempotency.InDoubt:
		text := fmt.Sprintf("run %s began to send the message to %s at %s, and no reply is recorded",
			earlier.Run, awsx.Name(earlier.Destination), time.UnixMilli(earlier.ClaimedAt).UTC().Format(time.RFC3339))
		if d.to = earlier.Destination; dr.Plan.InDoubt == dlqtype.ChooseArchive {
			return dr.archiveInstead(d, dlqtype.Archived, "in doubt: "+text)
		}
		return d.InDoubt(text)
	}
	return d
}

// archiveInstead archives a message in place of sending it. One that is read from an archive is there already.
func (dr *Decider) archiveInstead(d Decision, outcome dlqtype.Outcome, why string) Decision {
	if d = d.conclude(Finish, outcome, Reason{Text: why}); dr.Set == nil || !dr.Set.IsArchive() {
		d.Archive = dr.originalsArchive
	}
	return d
}

// Absence is the outcome of a named message that was not received, going by the ledger.
type Absence struct {
	history.Line
	// Deleted means that the ledger knows that the message has left the queue.
	Deleted bool
}

// ExplainAbsence gives an outcome to each named message that was not received. why is the reason if the ledger has none.
func (dr *Decider) ExplainAbsence(ctx context.Context, ids []string, why string) (absences []Absence, _ error) {
	slices.Sort(ids)
	for batch := range slices.Chunk(ids, workspace.LookupBatch) {
		entries, err := dr.Ledger.Lookup(ctx, dr.queriesFor(batch))
		if err != nil {
			return nil, err
		}
		for i, entry := range entries {
			line := history.Line{ID: batch[i], At: time.Now().UTC(), Rule: dr.Named[batch[i]].Rule}
			line.Outcome, line.Reason = dr.absent(entry, line.Rule, why)
			for _, send := range entry.Sends() {
				// A crash can lose the end of a journal, and verify needs these to follow the message.
				if line.Outcome == dlqtype.Sent && send.Run == dr.RunID && send.Acknowledged() {
					line.To, line.NewID = send.Destination, send.NewID
				}
			}
			line.Cause, line.CauseTitle = dr.causeByID(line.ID)
			line.Cause, line.CauseTitle = dr.namedCause(line.ID, line.Cause, line.CauseTitle)
			absences = append(absences, Absence{line, entry.Deleted()})
		}
	}
	return absences, nil
}

// NotInSource is the usual reason for an Absence.
func (j *Job) NotInSource() string {
	if j.Queue == nil {
		return "not in the archive or file"
	}
	return "not in the queue"
}

func (dr *Decider) absent(entry *idempotency.Entry, rule int, why string) (dlqtype.Outcome, string) {
	action := dr.Rules[rule].Action
	for _, send := range entry.Sends() {
		switch {
		case send.Kind != idempotency.Move || !send.Acknowledged():
		case send.Run == dr.RunID:
			return dlqtype.Sent, ""
		case plans.IsSend(action):
			return dlqtype.AlreadySent, ""
		default:
			return dlqtype.NotFound, "run " + send.Run + " sent the message"
		}
	}
	switch {
	case entry.Archived() && action == dlqtype.Archive:
		return dlqtype.Archived, "archived earlier"
	case entry.Archived():
		return dlqtype.NotFound, "the message was archived in " + entry.Segment()
	}
	return dlqtype.NotFound, why
}

func (j *Job) causeByID(id string) (cause, title string) {
	if j.Snapshot == nil {
		return "", ""
	}
	i, ok := j.Snapshot.Find(id)
	if !ok {
		return "", ""
	}
	found := j.Snapshot.Causes[j.Snapshot.Entry(i).Cause]
	j.LearnTitle(found.ID, found.Title, nil)
	return found.ID, found.Title
}
