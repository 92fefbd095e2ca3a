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
	byKey, uses := map[int32][]turn{}, usesIn(e.turns)
	for _, t := range e.turns {
		byKey[t.key] = append(byKey[t.key], t)
	}
	trust, fallsByChance := e.trust(how), chanceErrors(lanes, e.turns)
	for key, all := range byKey {
		slices.SortFunc(all, func(a, b turn) int { return chronological(a.opener, b.opener) })
		turns := l.witnesses(key, all, trust)
		if len(turns) == 0 {
			continue
		}
		found, ok := commonError(turns, uses)
		if !ok {
			continue
		}
		count := countHaving(all, found.failure)
		if (count == 1 && fallsByChance(found.failure)) || (trust.warns && turns[len(turns)-1].warned && count < max(len(all), 2)) {
			continue
		}
		l.add(turns[0].subject, found.record, found.failure, how)
		for _, t := range turns {
			for _, n := range t.errors {
				l.tied[n.record] = l.tied[n.record] || n.failure.sameAs(found.failure)
			}
		}
	}
}

// trust is how far single turns can be relied on.
type trust struct {
	// suspect means that there may be a second worker, so that it takes two turns which agree.
	suspect bool
	// spotless means that the last turn is enough, unless noisy: then other work's errors fall into turns too.
	spotless, noisy bool
	// sequential means that a turn without an error is one that crashed.
	sequential bool
	// warns means that the consumer reports most failures in a warning that names the message.
	warns bool
}

func (e *evidence) trust(how via) trust {
	// In a short log, one turn with no error, or with two messages' errors, may be the only sign of a second worker.
	short, sequential := len(e.turns) < enoughTurns, e.silenceIsFailure()
	silent := !sequential && ((short && e.missing > 0) || e.missing*4 > len(e.turns))
	onlyWarned := 0
	for _, t := range e.turns {
		if t.warned && !t.failed() {
			onlyWarned++
		}
	}
	return trust{
		warns:    onlyWarned*2 >= len(e.turns),
		suspect:  e.overlaps > 0 || (how == viaOrder && (silent || (short && slices.ContainsFunc(e.turns, turn.isDoubled)))),
		spotless: e.overlaps == 0 && (sequential || (!silent && e.isSeldomSilent())) && (e.surplus == 0 || !short),
		noisy:    how == viaOrder && e.surplus > 0, sequential: sequential,
	}
}

// witnesses picks, from a message's turns, those that must agree on its error. It returns none if too few are sound.
func (l *linker) witnesses(key int32, turns []turn, trust trust) []turn {
	attempts, holders := len(turns), l.keys[key].holders
	if failed := slices.DeleteFunc(slices.Clone(turns), func(t turn) bool { return !t.failed() }); len(failed) >= 2 || (len(failed) == 1 && trust.spotless && trust.sequential) {
		turns = failed // An attempt may crash without a word.
	}
	last := turns[len(turns)-1]
	if reasons := reasonsFirst(distinct(last.errors)); trust.spotless && !last.unsure && len(reasons) == 1 && len(holders) == 1 && !l.isSeenTooOften(key, attempts) &&
		(!trust.noisy || countHaving(turns, reasons[0].failure)*2 >= len(turns)) {
		turns = turns[len(turns)-1:] // The error may change from one attempt to the next.
	}
	turns = slices.DeleteFunc(slices.Clone(turns), func(t turn) bool { return t.unsure || t.explained || (trust.suspect && t.isDoubled()) })
	if isShared := l.isSeenTooOften(key, attemptsIn(l.links[holders[0]])); (isShared && len(turns) < l.usualAttempts) || (trust.suspect && len(turns) < 2) {
		return nil
	}
	return turns
}

func countHaving(turns []turn, f *failure) (count int) {
	for _, t := range turns {
		if slices.ContainsFunc(t.errors, func(n line) bool { return n.failure.sameAs(f) }) {
			count++
		}
	}
	return count
}

// use counts the dead letters' turns that have an error of one statement, and those in which it is the only reason.
type use struct{ turns, alone int }

func usesIn(turns []turn) map[uint32]use {
	uses := map[uint32]use{}
	for _, t := range turns {
		kinds := reasonsFirst(distinct(t.errors))
		for _, n := range kinds {
			u := uses[n.failure.statement]
			if u.turns++; len(kinds) == 1 {
				u.alone++
			}
			uses[n.failure.statement] = u
		}
	}
	return uses
}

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
		return countHaving(turns, kind.failure) < len(turns)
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
	return best, !isOutshone(best.failure, turns, uses) && !slices.ContainsFunc(kinds, func(other line) bool {
		f, b := other.failure, best.failure
		return f.rivals(b) || (len(turns) < 2 && f.differsFrom(b) && (isAlone(other) || min(uses[f.statement].turns, uses[b.statement].turns) < 2))
	})
}

// isOutshone reports that an attempt also has another reason, from a statement that the consumer uses far more often.
func isOutshone(f *failure, turns []turn, uses map[uint32]use) bool {
	const oftener = 8
	return slices.ContainsFunc(turns, func(t turn) bool {
		return slices.ContainsFunc(reasonsFirst(t.errors), func(n line) bool {
			return n.failure.differsFrom(f) && uses[n.failure.statement].alone >= oftener*uses[f.statement].alone && uses[n.failure.statement].alone > 0
		})
	})
}
