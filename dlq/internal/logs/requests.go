package logs

import (
	"cmp"
	"slices"
)

// This file ties errors to messages through the request that they share.

// linkRequests follows each request or trace ID. An error is settled in the closest of its requests that names a message.
func (l *linker) linkRequests(requests map[uint64][]line) {
	named := map[uint64]bool{}
	for _, r := range l.records {
		var n line
		for _, id := range r.requests {
			if _, wanted := requests[id]; wanted && (!r.stream.excerpt || l.followed[id]) && !r.isStray() {
				if n.record == nil {
					n = l.line(r)
				}
				requests[id], named[id] = append(requests[id], n), named[id] || len(n.subjects) > 0 && (n.failure == nil || n.names())
			}
		}
	}
	batches := map[string]bool{}
	members := map[uint64][]subject{}
	for id, lines := range requests {
		lines = slices.DeleteFunc(lines, func(n line) bool {
			closest := slices.IndexFunc(n.requests, func(id uint64) bool { return named[id] })
			return n.untied() && (closest < 0 || n.requests[closest] != id)
		})
		if !named[id] {
			delete(requests, id)
			continue
		}
		slices.SortFunc(lines, func(a, b line) int { return chronological(a.record, b.record) })
		requests[id], members[id] = lines, l.members(lines)
		batches[lines[0].stream.source] = batches[lines[0].stream.source] || len(members[id]) > 1
	}
	lanes := map[string][][]line{}
	failWhole, raisedAgain, sorts := batchesFailWhole(requests, members), errorsRaisedAgain(requests), l.sortingStatements(requests)
	for id, lines := range requests {
		source, batch := lines[0].stream.source, members[id]
		if !slices.ContainsFunc(batch, func(s subject) bool { return s.sure }) {
			continue
		}
		// Where requests handle batches, a second error may be that of a message that was never named.
		if len(batch) == 1 && (!batches[source] || len(distinct(untied(lines))) <= 1) {
			l.linkAlone(lines, batch[0], raisedAgain)
			continue
		}
		first := slices.IndexFunc(lines, func(n line) bool { return len(n.subjects) > 0 })
		l.linkBatch(lines, batch, failWhole[source], sorts[lines[first].template])
		if !slices.ContainsFunc(lines, func(n line) bool { return n.stream.excerpt }) {
			lanes[source] = append(lanes[source], split(lines, func(n line) uint32 { return l.laneOf(n.record).thread })...)
		}
	}
	for _, alike := range lanes {
		l.linkInOrder(alike, viaOrder)
	}
}

// members lists a request's messages in the order in which they were first named.
func (l *linker) members(lines []line) (batch []subject) {
	// Lambda's largest batch. A longer chain is a process's, not a request's.
	const maxBatch = 10_000
	byKey, unwanted := map[int32]int{}, map[uint32]bool{}
	var unwantedField *field
	for _, n := range lines {
		for _, s := range n.subjects {
			switch {
			case len(batch) > maxBatch, s.field.grade == owner && n.untied():
			case s.key == noKey:
				// Another field's value may be a second name for one of the same messages.
				if unwantedField = cmp.Or(unwantedField, s.field); s.field == unwantedField && !unwanted[s.value] {
					unwanted[s.value], batch = true, append(batch, s)
				}
			default:
				holders := l.keys[s.key].holders
				if at := slices.IndexFunc(holders[:min(len(holders), maxHolders)], func(m int32) bool { return byKey[m] > 0 }); at >= 0 {
					batch[byKey[holders[at]]-1], _ = l.merge(batch[byKey[holders[at]]-1], s)
				} else {
					batch = append(batch, s)
					for _, m := range holders[:min(len(holders), maxHolders)] {
						byKey[m] = len(batch)
					}
				}
			}
		}
	}
	return batch
}

func untied(lines []line) (errs []line) {
	for _, n := range lines {
		if n.untied() && n.says() && n.failure.inner == nil {
			errs = append(errs, n)
		}
	}
	return errs
}

// distinct keeps the last of each error.
func distinct(errs []line) (kinds []line) {
	for _, e := range slices.Backward(errs) {
		if !slices.ContainsFunc(kinds, func(k line) bool { return k.failure.sameAs(e.failure) }) {
			// More kinds than this say no more than that the errors differ.
			if kinds = append(kinds, e); len(kinds) == 8 {
				break
			}
		}
	}
	return kinds
}

// hasOwn reports that some line gives a message an error by name.
func (l *linker) hasOwn(lines []line, s subject) bool {
	return slices.ContainsFunc(lines, func(n line) bool {
		if !n.says() || n.failure.strength <= summary || n.failure.level == warning || len(n.subjects) != 1 || !n.names() {
			return false
		}
		_, same := l.merge(n.subjects[0], s)
		return same
	})
}

// errorsRaisedAgain finds the errors that name a message and are always followed by one that ends the invocation: the
// handler logs its own words, and raises the exception again.
func errorsRaisedAgain(requests map[uint64][]line) map[string]bool {
	const fewest = 3
	ended, survived := map[string]int{}, map[string]bool{}
	for _, lines := range requests {
		for i, n := range lines {
			switch {
			case !n.says() || !n.names() || n.failure.strength == exception:
			case slices.ContainsFunc(lines[i+1:min(i+3, len(lines))], func(next line) bool { return next.says() && next.failure.fatal }):
				ended[n.failure.kind()]++
			default:
				survived[n.failure.kind()] = true
			}
		}
	}
	again := map[string]bool{}
	for kind, count := range ended {
		again[kind] = count >= fewest && !survived[kind]
	}
	return again
}

// linkAlone gives a request's errors to its one message.
func (l *linker) linkAlone(lines []line, s subject, raisedAgain map[string]bool) {
	// If only errors name messages, the request may have had others.
	introduced := slices.ContainsFunc(lines, func(n line) bool { return n.names() && (!n.says() || raisedAgain[n.failure.kind()]) })
	if !introduced && l.hasOwn(lines, s) {
		return
	}
	for _, n := range lines {
		switch {
		case !n.untied() || !l.fits(n, s):
		case n.failure.inner != nil:
			l.shareOut(n, []subject{s}, true)
		default:
			l.add(s, n.record, n.failure, viaRequest)
		}
	}
}
