package decide

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/statedir"
)

// covered is runs/ID/covered.json: what a run on a queue learnt from its survey.
type covered struct {
	Messages      map[string]coveredMessage `json:"messages"`
	FirstPayloads map[string]string         `json:"first_payloads,omitempty"`
	// Errors names each cause, for a machine that lacks the scan.
	Errors map[string]string `json:"errors,omitempty"`
}

type coveredMessage struct {
	Coverage
	// Cause is set if the ledger is shared.
	Cause string `json:"cause,omitempty"`
}

// resumption is what the earlier attempts of a run got done.
type resumption struct {
	Record  *history.Record
	covered covered
	// Done is keyed by doneKey.
	Done    map[string]priorOutcome
	Bounces map[string]bool
	// undeleted has the journal's line for each message that is done but may still be in the queue.
	undeleted map[string]history.Line
}

type priorOutcome struct {
	Rule    int
	Outcome dlqtype.Outcome
}

func doneKey(queue, id string) string { return idempotency.Digest(queue, id) }

// PrepareResume is Prepare for the rest of an earlier run: the last one if the ID is empty.
func PrepareResume(ctx context.Context, ws *workspace.Workspace, run string, adjust func(*dlqtype.Plan), options dlqtype.PrepareOptions) (*dlqtype.Proposal, error) {
	record, err := history.Load(ctx, ws, run)
	if err != nil {
		return nil, err
	}
	plan := record.Plan
	if record.Result != nil && record.Result.Canary == dlqtype.CanaryPassed {
		plan.Canary = 0
	}
	if plan.InDoubt == dlqtype.ChooseResend {
		// What is in doubt now may not be what was checked then.
		plan.InDoubt = dlqtype.ChooseLeave
	}
	if plan.Only = (dlqtype.Selection{}); adjust != nil {
		plan.Rules = slices.Clone(plan.Rules)
		adjust(&plan)
	}
	adjusted := plan.Rules
	plan.Source, plan.Snapshot, plan.Rules = record.Plan.Source, record.Plan.Snapshot, slices.Clone(record.Plan.Rules)
	onlyNow := plan.Only
	plan.Only = record.Plan.Only
	if err = restoreWithheld(record, &plan, adjusted); err == nil && record.Elsewhere {
		err = handOver(ctx, ws, record, &plan)
	}
	if err != nil {
		return nil, err
	}
	j, err := newJob(ctx, ws, plan, &resumption{Record: record}, onlyNow, options.DryRun)
	if err != nil {
		return nil, err
	}
	// An estimate from the depth would promise to send what must stay.
	options.Survey = options.Survey || slices.ContainsFunc(plan.Rules, func(rule dlqtype.Rule) bool { return history.IsWithheld(rule.Fix) })
	return j.propose(ctx, options)
}

// Recall reads what the run covers and what it has done.
func (j *Job) Recall(ctx context.Context, ledger *idempotency.Ledger) error {
	past := j.Resumed
	if err := j.loadCovered(ctx); err != nil {
		return err
	}
	j.Exact, past.Done, past.Bounces = past.Record.Exact, map[string]priorOutcome{}, map[string]bool{}
	var undeleted []string
	for line, err := range history.Lines(ctx, j.Workspace, past.Record) {
		if err == nil && (line.Rule < 0 || line.Rule >= len(j.Rules)) {
			err = fmt.Errorf("the journal of run %s is damaged: it names a rule that the plan lacks", past.Record.ID)
		}
		if err != nil {
			return err
		}
		switch {
		case line.Bounce:
			past.Bounces[line.ID] = true
		case results.IsDone(line.Outcome):
			past.Done[doneKey(j.queueOf(line), line.ID)] = priorOutcome{Rule: line.Rule, Outcome: line.Outcome}
			if delete(j.Named, line.ID); j.Deletes() {
				undeleted = append(undeleted, line.ID)
			}
		case j.Queue != nil && line.Outcome != dlqtype.NotFound:
			// An ID that was asked for is left by a stop whether or not the rules would have taken it.
			if _, named := j.Named[line.ID]; !named || line.ReasonCode != history.ReasonStopped {
				j.Named[line.ID] = Coverage{Rule: line.Rule, Matched: true}
			}
		}
	}
	if err := j.nameClaimed(ctx, ledger); err != nil {
		return err
	}
	j.forgetMatches()
	for _, done := range past.Done {
		j.Rules[done.Rule].take()
		j.only.take()
	}
	for _, covered := range j.Named {
		if covered.Matched {
			j.Rules[covered.Rule].take()
			j.only.take()
		}
	}
	return j.nameUndeleted(ctx, ledger, undeleted)
}

// nameClaimed puts what a killed attempt had claimed, and not journalled, ahead of other messages for a limit.
// On another machine it does so for any plan, as the table can lack the last lines of an attempt that lost its connection.
// The ledger does not know their rule, so it takes a plan with only one that sends.
func (j *Job) nameClaimed(ctx context.Context, ledger *idempotency.Ledger) error {
	sends := func(r *rule) bool { return plans.IsSend(r.Action) }
	sender := slices.IndexFunc(j.Rules, sends)
	if j.Queue == nil || j.Exact || (!j.index.limited && !j.Resumed.Record.Elsewhere) || sender < 0 || slices.ContainsFunc(j.Rules[sender+1:], sends) {
		return nil
	}
	entries, err := ledger.Unsettled(ctx, j.Queue.ARN)
	for _, entry := range entries {
		_, done := j.priorOutcome(j.Queue.ARN, entry.Key.ID)
		own := slices.ContainsFunc(entry.Sends(), func(s idempotency.Send) bool { return s.Run == j.Resumed.Record.ID })
		// A restored copy is in the queue under another ID.
		if own && !done && entry.Restores() == 0 {
			j.Named[entry.Key.ID] = Coverage{Rule: sender, Matched: true}
		}
	}
	return err
}

// nameUndeleted makes the run look for the messages that were done but are not known to be gone.
func (j *Job) nameUndeleted(ctx context.Context, ledger *idempotency.Ledger, ids []string) error {
	past := j.Resumed
	past.undeleted = map[string]history.Line{}
	for batch := range slices.Chunk(ids, workspace.LookupBatch) {
		entries, err := ledger.Lookup(ctx, j.queriesFor(batch))
		if err != nil {
			return err
		}
		for i, entry := range entries {
			if !entry.Deleted() {
				j.Named[batch[i]] = Coverage{Rule: past.Done[doneKey(j.Plan.Source, batch[i])].Rule, Matched: true}
				past.undeleted[batch[i]] = history.Line{}
			}
		}
	}
	if len(past.undeleted) == 0 {
		return nil
	}
	// A second reading spares keeping every line of the first.
	for line, err := range history.Lines(ctx, j.Workspace, past.Record) {
		if err != nil {
			return err
		}
		if first, wanted := past.undeleted[line.ID]; wanted && first.ID == "" && results.IsDone(line.Outcome) {
			if j.outOfReach(line) {
				// If it is still in the queue, it is archived again here before it is deleted.
				delete(past.Done, doneKey(j.Plan.Source, line.ID))
				delete(past.undeleted, line.ID)
				continue
			}
			if line.Undeleted {
				line.Undeleted, line.Reason = false, ""
			}
			past.undeleted[line.ID] = line
		}
	}
	return nil
}

// Undeleted returns a fresh line for a message that an earlier attempt had done all but delete.
func (j *Job) Undeleted(id string) (line history.Line, ok bool) {
	if j.Resumed != nil {
		line, ok = j.Resumed.undeleted[id]
		line.At = time.Now().UTC()
	}
	return line, ok
}

func (j *Job) queriesFor(ids []string) []idempotency.Query {
	queries := make([]idempotency.Query, len(ids))
	for i, id := range ids {
		queries[i].Key = idempotency.Key{Queue: j.Plan.Source, ID: id}
	}
	return queries
}

func (j *Job) queueOf(line history.Line) string {
	if j.Queue != nil {
		return j.Queue.ARN
	}
	return line.Queue
}

// priorOutcome reports what an earlier attempt did with a message.
func (j *Job) priorOutcome(queue, id string) (priorOutcome, bool) {
	if j.Resumed == nil {
		return priorOutcome{}, false
	}
	done, ok := j.Resumed.Done[doneKey(queue, id)]
	return done, ok
}

func (j *Job) loadCovered(ctx context.Context) error {
	var saved covered
	data, err := history.ReadFile(ctx, j.Workspace, j.Resumed.Record, history.CoveredFile)
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	named := make(map[string]Coverage, len(saved.Messages))
	for id, covered := range saved.Messages {
		if named[id] = covered.Coverage; covered.Rule < 0 || covered.Rule >= len(j.Rules) {
			err = fmt.Errorf("it names a rule that the plan lacks")
		}
	}
	if err != nil {
		return fmt.Errorf("cannot read what the run covers from %s: %w; run the original command again; nothing is sent twice",
			history.Path(j.Workspace, j.Resumed.Record.ID, history.CoveredFile), err)
	}
	j.Named, j.firstPayloads, j.Resumed.covered = named, saved.FirstPayloads, saved
	return nil
}

// SaveCovered stores what a resume must know of the survey. A shared ledger gets the same bytes.
func (j *Job) SaveCovered(run string) error {
	saved := covered{Messages: make(map[string]coveredMessage, len(j.Named)), FirstPayloads: j.firstPayloads, Errors: map[string]string{}}
	for id, coverage := range j.Named {
		var cause, title string
		if j.Plan.Ledger != "" {
			cause, title = j.causeByID(id)
		}
		if _, known := saved.Errors[cause]; !known && cause != "" {
			saved.Errors[cause] = redact.ErrorName(title)
		}
		saved.Messages[id] = coveredMessage{coverage, cause}
	}
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return statedir.WriteFile(history.Path(j.Workspace, run, history.CoveredFile), data)
}

// recallDone counts what the earlier attempts of a resumed run got done.
func (f *forecast) recallDone(ctx context.Context) error {
	if f.Resumed == nil {
		return nil
	}
	err := f.Recall(ctx, f.Ledger)
	for _, done := range f.Resumed.Done {
		f.tally.AddMany(done.Rule, done.Outcome, 1)
		f.steps[dlqtype.Step{Rule: done.Rule, Action: f.Rules[done.Rule].Action, Outcome: done.Outcome, Note: "done already"}]++
	}
	return err
}
