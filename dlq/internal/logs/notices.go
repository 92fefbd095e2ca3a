package logs

import "slices"

// A notice says that a message failed, and leaves the reason to the line before or after it.

func (n line) isNotice() bool {
	return n.failure != nil && n.failure.strength <= summary && len(n.subjects) == 1 && n.names()
}

const after, before = 0, 1

// errorsBeside returns the errors that follow or precede a line before any other message is named.
func errorsBeside(lines []line, i, side int) (errs []line) {
	step := 1 - 2*side
	for i += step; 0 <= i && i < len(lines) && lines[i].untied(); i += step {
		if lines[i].isLooseError() {
			errs = append(errs, lines[i])
		}
	}
	if side == before {
		slices.Reverse(errs)
	}
	return errs
}

// closingStatements finds the statements that are notices by their place and not their words, such as "returning 12 to
// the queue": each comes right after an error, and some have none after them.
func closingStatements(lanes [][]line) map[uint32]bool {
	const fewest = 3
	opens, closes := map[uint32]bool{}, map[uint32]int{}
	for _, lines := range lanes {
		for i, n := range lines {
			switch {
			case n.failure != nil || len(n.subjects) != 1:
			case len(errorsBeside(lines, i, before)) == 0:
				opens[n.template] = true
			case len(errorsBeside(lines, i, after)) == 0 && (i+1 < len(lines) || n.scoped):
				// A stream's last line may be where the log was cut.
				closes[n.template]++
			}
		}
	}
	closing := map[uint32]bool{}
	for statement, count := range closes {
		closing[statement] = count >= fewest && !opens[statement]
	}
	// A statement can come after errors by chance. One that closes a failure is there for most dead letters.
	closed, count := map[int32]bool{}, 0
	for _, n := range slices.Concat(lanes...) {
		if len(n.subjects) == 1 && n.subjects[0].sure {
			closed[n.subjects[0].key] = closed[n.subjects[0].key] || closing[n.template] || n.failure != nil
		}
	}
	for _, is := range closed {
		if is {
			count++
		}
	}
	if count*3 < len(closed)*2 {
		return nil
	}
	return closing
}

// namedOnlyAtEnds reports a consumer that names a message only once it has finished with it, however that went.
func namedOnlyAtEnds(lanes [][]line) bool {
	const fewest = 3
	named := slices.DeleteFunc(slices.Concat(lanes...), func(n line) bool { return n.failure != nil || !n.namesWanted() })
	return len(named) >= fewest && !slices.ContainsFunc(named, func(n line) bool { return !n.closes })
}

// pairNotices reads lanes in which each notice has its error right after it, or each right before it.
func (l *linker) pairNotices(lanes [][]line, scopes map[int32]int) (e evidence, paired bool) {
	closing, onlyAtEnds := closingStatements(lanes), namedOnlyAtEnds(lanes)
	var sides [2]evidence
	for _, lines := range lanes {
		for i, n := range lines {
			if !n.isNotice() && (n.failure != nil || len(n.subjects) != 1 || (!closing[n.template] && (!onlyAtEnds || !n.namesWanted()))) {
				continue
			}
			if l.hasOwn(lines[max(i-1, 0):min(i+2, len(lines))], n.subjects[0]) {
				continue
			}
			for side := range sides {
				t := turn{subject: n.subjects[0], opener: n.record, errors: errorsBeside(lines, i, side)}
				if len(t.errors) == 0 {
					sides[side].overlaps++
				}
				if t.errors = slices.DeleteFunc(t.errors, func(n line) bool { return !l.fitsTurn(n, &t, scopes) }); t.sure {
					sides[side].turns = append(sides[side].turns, t)
				}
			}
		}
	}
	if e = sides[after]; sides[before].overlaps < e.overlaps {
		e = sides[before]
	}
	const noticesPerGap = 50
	if sides[after].overlaps == sides[before].overlaps || len(e.turns) == 0 || e.overlaps*noticesPerGap > len(e.turns) {
		return evidence{}, false
	}
	return e, true
}
