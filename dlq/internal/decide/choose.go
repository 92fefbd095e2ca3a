package decide

import (
	"cmp"
	"context"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/scan"
)

// choose returns the first rule that selects a message, and counts it towards the limits.
func (j *Job) choose(ctx context.Context, c Candidate) (int, error) {
	var failed bool
	var fatal error
	matches := func(r *rule) bool {
		if r.full() {
			return false
		}
		matched, err := r.selector.Match(ctx, c.Letter, c.Entry.Laps)
		failed, fatal = failed || err != nil, cmp.Or(fatal, scan.WhereFailure(j.Workspace, err))
		return matched && err == nil
	}
	if matches(j.only) {
		for i := range j.candidates(c.Letter) {
			r := j.Rules[i]
			if matched := matches(r); fatal != nil {
				break
			} else if !matched || !r.take() {
				continue
			}
			if r.Action != dlqtype.Leave && !j.only.take() {
				return NoRule, ctx.Err()
			}
			return i, ctx.Err()
		}
	}
	if failed {
		j.WhereErrors.Add(1)
	}
	return NoRule, cmp.Or(ctx.Err(), fatal)
}

// inAttempt reports whether a resumed attempt's own selection takes a message that the run covers.
func (j *Job) inAttempt(ctx context.Context, c Candidate) (bool, error) {
	if j.attemptIDs != nil {
		return j.attemptIDs[c.Message().ID], nil
	}
	matched, err := j.onlyNow.selector.Match(ctx, c.Letter, c.Entry.Laps)
	if err != nil {
		j.WhereErrors.Add(1)
	}
	return matched && err == nil && j.onlyNow.take(), scan.WhereFailure(j.Workspace, err)
}

// Retract gives back what a decision took of this attempt's limit, as the message will be decided again.
func (j *Job) Retract(d Decision) {
	if d.Counts() && d.Reason.Code != history.ReasonNarrowed && j.onlyNow.Select.Limit > 0 {
		j.onlyNow.matches.Add(-1)
	}
}

// nameIDs makes the run account for each ID that was asked for, under the first rule that could take it.
func (j *Job) nameIDs() {
	narrowed := map[string]bool{}
	for _, id := range j.only.Select.IDs {
		narrowed[id] = true
	}
	name := func(rule int, ids []string) {
		for _, id := range ids {
			if _, known := j.Named[id]; !known && (len(narrowed) == 0 || narrowed[id]) {
				j.Named[id] = Coverage{Rule: rule}
			}
		}
	}
	for i, r := range j.Rules {
		if r.Action != dlqtype.Leave {
			name(i, r.Select.IDs)
		}
	}
	if len(j.index.open) > 0 {
		name(slices.Index(j.Rules, j.index.open[0]), j.only.Select.IDs)
	}
}

// Owed reports whether a named message that was not met must be given an outcome. One beyond a limit need not.
func (j *Job) Owed(covered Coverage) bool {
	return covered.Matched || (!j.Rules[covered.Rule].full() && !j.only.full())
}
