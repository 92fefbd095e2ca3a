package dlq

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/statedir"
)

const coveredFile = "covered.json"

// covered is runs/ID/covered.json: what a run on a queue learnt from its survey.
type covered struct {
	Messages      map[string]coverage `json:"messages"`
	FirstPayloads map[string]string   `json:"first_payloads,omitempty"`
}

// resumption is what the earlier attempts of a run got done.
type resumption struct {
	record *runRecord
	// done is keyed by doneKey.
	done    map[string]deed
	bounces map[string]bool
	// lingering has the journal's line for each message that is done but may still be in the queue.
	lingering map[string]journalLine
}

type deed struct {
	rule    int
	outcome Outcome
}

func doneKey(queue, id string) string { return idempotency.Digest(queue, id) }

// PrepareResume is Prepare for the rest of an earlier run: the last one if the
// ID is empty. Adjust, if not nil, may change the plan's pace and choices, but
// not its source or its rules.
func (e *Engine) PrepareResume(ctx context.Context, run string, adjust func(*Plan), options PrepareOptions) (*Proposal, error) {
	record, err := e.loadRun(run)
	if err != nil {
		return nil, err
	}
	plan := record.Plan
	if record.Result != nil && record.Result.Canary == CanaryPassed {
		plan.Canary = 0
	}
	if plan.InDoubt == ChooseResend {
		// What is in doubt now may not be what was checked then.
		plan.InDoubt = ChooseLeave
	}
	if plan.Only = (Selection{}); adjust != nil {
		plan.Rules = slices.Clone(plan.Rules)
		adjust(&plan)
	}
	plan.Source, plan.Snapshot, plan.Rules = record.Plan.Source, record.Plan.Snapshot, slices.Clone(record.Plan.Rules)
	onlyNow := plan.Only
	plan.Only = record.Plan.Only
	j, err := e.newJob(ctx, plan, &resumption{record: record}, onlyNow, options.DryRun)
	if err != nil {
		return nil, err
	}
	return j.propose(ctx, func(f *forecast) error {
		if err := j.recall(ctx, f.ledger); err != nil {
			return err
		}
		f.findSources(ctx)
		f.predictRest()
		return nil
	})
}

// recall reads what the run covers and what it has done.
func (j *job) recall(ctx context.Context, ledger *idempotency.Ledger) error {
	past := j.resumed
	if err := j.loadCovered(); err != nil {
		return err
	}
	j.exact, past.done, past.bounces = past.record.Exact, map[string]deed{}, map[string]bool{}
	var lingering []string
	for line, err := range j.engine.journal(past.record.ID) {
		if err == nil && (line.Rule < 0 || line.Rule >= len(j.rules)) {
			err = fmt.Errorf("the journal of run %s is damaged: it names a rule that the plan lacks", past.record.ID)
		}
		if err != nil {
			return err
		}
		switch {
		case line.Bounce:
			past.bounces[line.ID] = true
		case line.Outcome.done():
			past.done[doneKey(j.queueOf(line), line.ID)] = deed{rule: line.Rule, outcome: line.Outcome}
			if delete(j.named, line.ID); j.deletes() {
				lingering = append(lingering, line.ID)
			}
		case j.queue != nil && line.Outcome != NotFound:
			// An ID that was asked for is left by a stop whether or not the rules would have taken it.
			if _, named := j.named[line.ID]; !named || line.Reason != stoppedReason {
				j.named[line.ID] = coverage{Rule: line.Rule, Matched: true}
			}
		}
	}
	if err := j.nameClaimed(ctx, ledger); err != nil {
		return err
	}
	j.forgetMatches()
	for _, done := range past.done {
		j.rules[done.rule].take()
		j.only.take()
	}
	for _, covered := range j.named {
		if covered.Matched {
			j.rules[covered.Rule].take()
			j.only.take()
		}
	}
	return j.nameUndeleted(ctx, ledger, lingering)
}

// nameClaimed puts what a killed attempt had claimed, and not journalled, ahead of other messages for a limit.
// The ledger does not know their rule, so it takes a plan with only one that sends.
func (j *job) nameClaimed(ctx context.Context, ledger *idempotency.Ledger) error {
	sends := func(r *rule) bool { return r.Action.sends() }
	sender := slices.IndexFunc(j.rules, sends)
	if j.queue == nil || j.exact || !j.limited() || sender < 0 || slices.ContainsFunc(j.rules[sender+1:], sends) {
		return nil
	}
	entries, err := ledger.Unsettled(ctx, j.queue.ARN)
	for _, entry := range entries {
		_, done := j.doneBefore(j.queue.ARN, entry.Key.ID)
		own := slices.ContainsFunc(entry.Sends(), func(s idempotency.Send) bool { return s.Run == j.resumed.record.ID })
		// A restored copy is in the queue under another ID.
		if own && !done && entry.Restores() == 0 {
			j.named[entry.Key.ID] = coverage{Rule: sender, Matched: true}
		}
	}
	return err
}

// nameUndeleted makes the run look for the messages that were done but are not known to be gone.
func (j *job) nameUndeleted(ctx context.Context, ledger *idempotency.Ledger, ids []string) error {
	past := j.resumed
	past.lingering = map[string]journalLine{}
	for batch := range slices.Chunk(ids, lookupBatch) {
		entries, err := ledger.Lookup(ctx, j.queriesFor(batch))
		if err != nil {
			return err
		}
		for i, entry := range entries {
			if !entry.Deleted() {
				j.named[batch[i]] = coverage{Rule: past.done[doneKey(j.plan.Source, batch[i])].rule, Matched: true}
				past.lingering[batch[i]] = journalLine{}
			}
		}
	}
	if len(past.lingering) == 0 {
		return nil
	}
	// A second reading spares keeping every line of the first.
	for line, err := range j.engine.journal(past.record.ID) {
		if err != nil {
			return err
		}
		if first, wanted := past.lingering[line.ID]; wanted && first.ID == "" && line.Outcome.done() {
			if line.Undeleted {
				line.Undeleted, line.Reason = false, ""
			}
			past.lingering[line.ID] = line
		}
	}
	return nil
}

// lingered returns a fresh line for a message that an earlier attempt had done all but delete.
func (j *job) lingered(id string) (line journalLine, ok bool) {
	if j.resumed != nil {
		line, ok = j.resumed.lingering[id]
		line.At = time.Now().UTC()
	}
	return line, ok
}

func (j *job) queriesFor(ids []string) []idempotency.Query {
	queries := make([]idempotency.Query, len(ids))
	for i, id := range ids {
		queries[i].Key = idempotency.Key{Queue: j.plan.Source, ID: id}
	}
	return queries
}

func (j *job) queueOf(line journalLine) string {
	if j.queue != nil {
		return j.queue.ARN
	}
	return line.Queue
}

// doneBefore reports what an earlier attempt did with a message.
func (j *job) doneBefore(queue, id string) (deed, bool) {
	if j.resumed == nil {
		return deed{}, false
	}
	done, ok := j.resumed.done[doneKey(queue, id)]
	return done, ok
}

func (j *job) loadCovered() error {
	path := j.engine.runPath(j.resumed.record.ID, coveredFile)
	data, err := os.ReadFile(path)
	saved := covered{Messages: map[string]coverage{}}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	for _, covered := range saved.Messages {
		if covered.Rule < 0 || covered.Rule >= len(j.rules) {
			err = fmt.Errorf("it names a rule that the plan lacks")
		}
	}
	if err != nil {
		return fmt.Errorf("cannot read what the run covers from %s: %w; run the command again instead, which doubles nothing", path, err)
	}
	j.named, j.firstPayloads = saved.Messages, saved.FirstPayloads
	return nil
}

func (j *job) saveCovered(run string) error {
	data, err := json.Marshal(covered{Messages: j.named, FirstPayloads: j.firstPayloads})
	if err != nil {
		return err
	}
	return statedir.WriteFile(j.engine.runPath(run, coveredFile), data)
}

// predictRest counts the whole run: what is done, and the rest as if it will all work.
func (f *forecast) predictRest() {
	for _, done := range f.resumed.done {
		f.tally.addMany(done.rule, done.outcome, 1)
		f.steps[Step{Rule: done.rule, Action: f.rules[done.rule].Action, Outcome: done.outcome, Note: "done already"}]++
	}
	for id, covered := range f.named {
		if _, done := f.doneBefore(f.plan.Source, id); !done {
			f.assume(covered.Rule, 1, "")
		}
	}
	if last := slices.IndexFunc(f.rules, func(r *rule) bool { return r.Action != Leave }); !f.exact && last >= 0 {
		f.assume(last, max(0, f.resumed.record.Expected-f.tally.outcomes.Total()), "")
	}
}

func (r *Run) stillGoing() error {
	return fmt.Errorf("run %s is still going in another process; wait for it to end", r.run)
}

// takeOver is for a resume that has joined the ledger. Of two that start together, at least one sees the other here.
func (r *Run) takeOver(ctx context.Context) error {
	runs, err := r.ledger.LiveRuns(ctx, r.drained())
	if err != nil {
		return err
	}
	if len(slices.DeleteFunc(runs, func(run string) bool { return run != r.run })) > 1 {
		return r.stillGoing()
	}
	// Another attempt may have gone on since the proposal was made.
	if r.resumed.record, err = r.engine.readRun(r.run); err != nil {
		return err
	}
	return r.recall(ctx, r.ledger)
}

// awaitPredecessor waits out the last beat of an attempt that was killed, and refuses one that lives.
func (r *Run) awaitPredecessor(ctx context.Context) error {
	deadline := time.Now().Add(r.resumed.record.Plan.Visibility + time.Second)
	for {
		runs, err := r.ledger.LiveRuns(ctx, r.drained())
		if err != nil || !slices.Contains(runs, r.run) {
			return err
		}
		if time.Now().After(deadline) {
			return r.stillGoing()
		}
		r.warn(fmt.Sprintf("waiting up to %s to be sure that run %s is not still going", r.resumed.record.Plan.Visibility, r.run))
		if pause.For(ctx, 250*time.Millisecond) != nil {
			return ctx.Err()
		}
	}
}
