package dlq

import (
	"cmp"
	"context"
	"slices"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// choose returns the first rule that selects a letter, and counts it towards the limits.
func (j *job) choose(ctx context.Context, letter *origin.Letter) (int, error) {
	var failed bool
	var fatal error
	matches := func(r *rule) bool {
		if r.full() {
			return false
		}
		matched, err := r.selector.match(ctx, letter)
		failed, fatal = failed || err != nil, cmp.Or(fatal, j.engine.whereFailure(err))
		return matched && err == nil
	}
	if matches(j.only) {
		for i := range j.candidates(letter) {
			r := j.rules[i]
			if matched := matches(r); fatal != nil {
				break
			} else if !matched || !r.take() {
				continue
			}
			if r.Action != Leave && !j.only.take() {
				return noRule, ctx.Err()
			}
			return i, ctx.Err()
		}
	}
	if failed {
		j.whereErrors.Add(1)
	}
	return noRule, cmp.Or(ctx.Err(), fatal)
}

// outsideAttempt reports whether a resumed attempt's own selection leaves out a letter that the run covers.
func (j *job) outsideAttempt(ctx context.Context, letter *origin.Letter) (bool, error) {
	matched, err := j.onlyNow.selector.match(ctx, letter)
	if err != nil {
		j.whereErrors.Add(1)
	}
	return !matched || err != nil || !j.onlyNow.take(), j.engine.whereFailure(err)
}

// nameIDs makes the run account for each ID that was asked for, under the first rule that could take it.
func (j *job) nameIDs() {
	narrowed := map[string]bool{}
	for _, id := range j.only.Select.IDs {
		narrowed[id] = true
	}
	name := func(rule int, ids []string) {
		for _, id := range ids {
			if _, known := j.named[id]; !known && (len(narrowed) == 0 || narrowed[id]) {
				j.named[id] = coverage{Rule: rule}
			}
		}
	}
	for i, r := range j.rules {
		if r.Action != Leave {
			name(i, r.Select.IDs)
		}
	}
	if len(j.index.open) > 0 {
		name(slices.Index(j.rules, j.index.open[0]), j.only.Select.IDs)
	}
}

// owed reports whether a named message that was not met must be given an outcome. One beyond a limit need not.
func (j *job) owed(covered coverage) bool {
	return covered.Matched || (!j.rules[covered.Rule].full() && !j.only.full())
}
