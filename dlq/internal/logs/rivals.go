package logs

// Several errors may name one message. The last is usually why it died, unless the whole log shows that its
// statement belongs to other work, or to something that the consumer gets over.

// spread counts the dead letters that have an error of one statement, and their attempts that do.
type spread struct{ messages, attempts int }

func (l *linker) learnSpreads() {
	for _, links := range l.links {
		for statement, attempts := range l.attemptsByStatement(links) {
			l.spreads[statement] = spread{l.spreads[statement].messages + 1, l.spreads[statement].attempts + attempts}
		}
	}
}

func (l *linker) attemptsByStatement(links []link) map[uint32]int {
	attempts, latest := map[uint32]int{}, map[uint32]link{}
	for _, k := range links {
		if k.found == nil {
			continue
		}
		if before, seen := latest[k.failure.statement]; !seen || !l.sameAttempt(before, k) {
			attempts[k.failure.statement]++
		}
		latest[k.failure.statement] = k
	}
	return attempts
}

func clearlyFewer(a, b int) bool { return a*4 <= b*3 }

// takesOver reports that the error at one link is a better cause than an earlier one.
func (l *linker) takesOver(links []link, at, last int, restarted bool) bool {
	later, earlier := links[at], links[last]
	switch {
	case l.isGotOver(earlier, later):
		return true
	case l.isSideline(links, at, last), !restarted && l.isAfterthought(links, at, last):
		return false
	}
	return l.replaces(later, earlier, restarted)
}

// isGotOver reports an error that other messages often have, without the reason that dead letters go on to.
func (l *linker) isGotOver(earlier, later link) bool {
	return l.sameAttempt(earlier, later) && later.found.strength > summary && !later.found.remark && !later.found.aside &&
		l.spreads[later.failure.statement].attempts >= l.spreads[earlier.failure.statement].attempts &&
		l.othersWith[earlier.found.kind()] >= max(fewestAlike+2*l.othersWith[later.found.kind()], len(l.messages)/2)
}

// isSideline reports an error from a statement that is rarer than the consumer's own, once that has told of every attempt.
func (l *linker) isSideline(links []link, at, last int) bool {
	later, earlier := links[at], links[last]
	side, own := l.spreads[later.failure.statement], l.spreads[earlier.failure.statement]
	if own.messages < fewestAlike || !clearlyFewer(side.attempts, own.attempts) || earlier.found.strength <= summary || earlier.found.level == warning ||
		later.found.weight() > earlier.found.weight() || later.found.fatal || isSuperseded(links[:at], last) {
		return false
	}
	before := l.attemptsByStatement(links[:at])[earlier.failure.statement]
	if before < 2 || before*own.messages < own.attempts {
		return false
	}
	if l.sameAttempt(earlier, later) {
		// What the same process logs at the end of every attempt is the message's own.
		return later.stream != earlier.stream || l.attemptsByStatement(links)[later.failure.statement] < before
	}
	return clearlyFewer(side.messages, own.messages)
}

// isAfterthought reports one error of another statement, or by a weaker value, after a message's attempts are over, as when an API later fails on the same order.
func (l *linker) isAfterthought(links []link, at, last int) bool {
	later, earlier := links[at], links[last]
	if later.via != viaNothing || l.sameAttempt(earlier, later) || earlier.found.strength <= summary {
		return false
	}
	before := countSame(links[:at], earlier.found)
	return countSame(links, later.found) == 1 && before >= 2 &&
		((before >= l.medianErrors && later.found.statement != earlier.found.statement) || l.keys[earlier.key].field.grade > l.keys[later.key].field.grade)
}
