package logs

import "slices"

// Several errors may name one message. The last is usually why it died, unless the whole log shows that its
// statement belongs to other work, or to something that the consumer gets over.

// spread counts the errors of one statement: those tied to dead letters, the dead letters, and those that name other messages.
type spread struct{ errors, messages, others int }

func (l *linker) learnSpreads() {
	for _, links := range l.links {
		var seen []uint32
		for _, k := range links {
			if k.found == nil {
				continue
			}
			s := l.spreads[k.failure.statement]
			if s.errors++; !slices.Contains(seen, k.failure.statement) {
				s.messages, seen = s.messages+1, append(seen, k.failure.statement)
			}
			l.spreads[k.failure.statement] = s
		}
	}
}

func clearlyFewer(a, b int) bool { return a*4 <= b*3 }

// takesOver reports that the error at one link is a better cause than an earlier one.
func (l *linker) takesOver(links []link, at, last int, restarted bool) bool {
	later, earlier := links[at], links[last]
	switch {
	case l.isGotOver(earlier, later):
		return true
	case l.isGotOver(later, earlier), l.isSideline(links, at, last), !restarted && l.isAfterthought(links, at, last):
		return false
	}
	return l.replaces(later, earlier, restarted)
}

// isGotOver reports an error that other messages often have without the reason that dead letters have beside it.
func (l *linker) isGotOver(k, beside link) bool {
	own, reason := l.spreads[k.failure.statement], l.spreads[beside.failure.statement]
	return own.others >= fewestAlike+2*reason.others && reason.errors >= own.errors && l.sameAttempt(k, beside) &&
		beside.found.strength > summary && !beside.found.remark && !beside.found.aside
}

// isSideline reports an error from a statement that is rarer than the consumer's own, with no new attempt before it.
func (l *linker) isSideline(links []link, at, last int) bool {
	later, earlier := links[at], links[last]
	side, own := l.spreads[later.failure.statement], l.spreads[earlier.failure.statement]
	if own.messages < fewestAlike || !clearlyFewer(side.errors, own.errors) || earlier.found.strength <= summary || earlier.found.level == warning ||
		later.found.weight() > earlier.found.weight() || later.found.fatal || isSuperseded(links[:at], last) {
		return false
	}
	before := 0
	for _, k := range links[:at] {
		if k.found != nil && k.failure.statement == earlier.failure.statement {
			before++
		}
	}
	return before >= max(own.errors/own.messages, 2) && (clearlyFewer(side.messages, own.messages) || l.sameAttempt(earlier, later))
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

// dropRefrains drops the words that nearly all dead letters have, if each time they come with a reason that many others lack.
func (l *linker) dropRefrains() {
	// Each link is compared with all others.
	const fewest, mostLinks = 4, 100
	having := map[string][]int32{}
	for message, links := range l.links {
		for _, k := range links {
			if k.givesReason() {
				having[k.found.kind()] = append(having[k.found.kind()], message)
			}
		}
	}
	for kind, messages := range having {
		having[kind] = slices.Compact(messages)
	}
	for kind, messages := range having {
		isRefrain := func(k link) bool { return k.givesReason() && k.found.kind() == kind }
		standsAlone := func(message int32) bool {
			links := l.links[message]
			return len(links) > mostLinks || slices.ContainsFunc(links, func(k link) bool {
				return isRefrain(k) && (k.found.strength == exception || !slices.ContainsFunc(links, func(other link) bool {
					return other.givesReason() && clearlyFewer(len(having[other.found.kind()]), len(messages)) &&
						l.sameAttempt(k, other) && countSame(links, other.found) >= countSame(links, k.found)
				}))
			})
		}
		if len(messages) >= fewest && len(messages)*10 >= len(l.links)*9 && !slices.ContainsFunc(messages, standsAlone) {
			for _, message := range messages {
				l.links[message] = slices.DeleteFunc(l.links[message], isRefrain)
			}
		}
	}
}

func (k link) givesReason() bool {
	return k.found != nil && k.found.strength > summary && !k.found.aside
}
