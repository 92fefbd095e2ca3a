package logs

import (
	"slices"
)

// linkInOrder gives each message the error that its turns agree on, if the lanes show one message at a time.
func (l *linker) linkInOrder(lanes [][]line, how via) {
	e, how := l.weigh(lanes, how)
	if !e.holds(how) {
		return
	}
	byKey, uses := map[int32][]turn{}, map[uint32]use{}
	for _, t := range e.turns {
		byKey[t.key] = append(byKey[t.key], t)
		kinds := reasonsFirst(distinct(t.errors))
		for _, n := range kinds {
			u := uses[n.failure.statement]
			if u.turns++; len(kinds) == 1 {
				u.alone++
			}
			uses[n.failure.statement] = u
		}
	}
	// In a short log, one turn with no error, or with two messages' errors, may be the only sign of a second worker.
	short := len(e.turns) < enoughTurns
	suspect := how == viaOrder && short && (slices.ContainsFunc(e.turns, turn.isDoubled) || (e.missing > 0 && !e.silenceIsFailure()))
	spotless := e.overlaps+e.missing == 0 && (e.surplus == 0 || !short)
	fallsByChance := chanceErrors(lanes, e.turns)
	for key, turns := range byKey {
		slices.SortFunc(turns, func(a, b turn) int { return chronological(a.opener, b.opener) })
		attempts, last := len(turns), turns[len(turns)-1]
		if spotless && len(reasonsFirst(distinct(last.errors))) == 1 && len(l.keys[key].holders) == 1 && !l.isSeenTooOften(key, attempts) &&
			(how != viaOrder || e.surplus == 0 || !isOutvoted(last, turns)) {
			turns = turns[attempts-1:] // The error may change from one attempt to the next.
		}
		turns = slices.DeleteFunc(turns, func(t turn) bool { return t.unsure || t.explained || (suspect && t.isDoubled()) })
		isShared := l.isSeenTooOften(key, attemptsIn(l.links[l.keys[key].holders[0]]))
		if len(turns) == 0 || (isShared && len(turns) < l.usualAttempts) || ((e.overlaps > 0 || suspect) && len(turns) < 2) {
			continue
		}
		if found, ok := commonError(turns, uses); ok && (attempts > 1 || !fallsByChance(found.failure)) {
			l.add(turns[0].subject, found.record, found.failure, how)
			for _, t := range turns {
				for _, n := range t.errors {
					l.tied[n.record] = l.tied[n.record] || n.failure.sameAs(found.failure)
				}
			}
		}
	}
}

// isOutvoted reports a turn whose error most of the message's turns lack.
func isOutvoted(last turn, turns []turn) bool {
	own, lacking := reasonsFirst(distinct(last.errors))[0].failure, 0
	for _, t := range turns {
		if !slices.ContainsFunc(t.errors, func(n line) bool { return n.failure.sameAs(own) }) {
			lacking++
		}
	}
	return lacking*2 > len(turns)
}

// use counts the dead letters' turns that have an error of one statement, and those in which it is the only reason.
type use struct{ turns, alone int }

func (u use) standsAlone() bool { return u.alone*2 >= u.turns }

// reasonsFirst leaves out the warnings and summaries, unless there is nothing else.
func reasonsFirst(errs []line) []line {
	reasons := slices.DeleteFunc(slices.Clone(errs), func(n line) bool { return n.failure.level == warning || n.failure.strength <= summary })
	if len(reasons) == 0 {
		return errs
	}
	return reasons
}

// commonError returns the error that every attempt had. Several must plainly be one failure told in parts,
// and then it takes the one that says most.
func commonError(turns []turn, uses map[uint32]use) (line, bool) {
	kinds := reasonsFirst(slices.DeleteFunc(distinct(turns[len(turns)-1].errors), func(kind line) bool {
		return slices.ContainsFunc(turns, func(t turn) bool {
			return !slices.ContainsFunc(t.errors, func(n line) bool { return n.failure.sameAs(kind.failure) })
		})
	}))
	isAlone := func(n line) bool { return uses[n.failure.statement].standsAlone() }
	// A statement that is seldom a turn's only reason may be other work's.
	if slices.ContainsFunc(kinds, isAlone) {
		kinds = slices.DeleteFunc(kinds, func(n line) bool { return !isAlone(n) })
	}
	if len(kinds) == 0 || (len(kinds) == 1 && len(turns) == 1 && !isAlone(kinds[0]) && len(distinct(turns[0].errors)) == 1) {
		return line{}, false
	}
	// Of equals, the first to be logged is the closest to the fault.
	slices.Reverse(kinds)
	best := slices.MaxFunc(kinds, func(a, b line) int { return a.failure.weight() - b.failure.weight() })
	return best, !slices.ContainsFunc(kinds, func(other line) bool {
		f, b := other.failure, best.failure
		return f.rivals(b) || (len(turns) < 2 && f.differsFrom(b) && (isAlone(other) || min(uses[f.statement].turns, uses[b.statement].turns) < 2))
	})
}
