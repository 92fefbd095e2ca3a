package logs

import (
	"cmp"
	"slices"
)

// shareOut gives each error that a wrapper lists to its own message: the one that it names, or the one
// in its place. Errors that cannot be told apart go to no message, unless they are all the same.
// placed means that the batch is in the order of its records.
func (l *linker) shareOut(wrapper line, batch []subject, placed bool) {
	var left []*innerError
	placed = placed && len(wrapper.failure.inner) == len(batch)
	open, ordered := slices.Clone(batch), placed
	settle := func(s subject, f *failure, how via) {
		l.add(s, wrapper.record, f, how)
		open = slices.DeleteFunc(open, func(member subject) bool { return l.same(member, s) })
	}
	for i := range wrapper.failure.inner {
		inner := &wrapper.failure.inner[i]
		switch own := l.of(wrapper.record, inner.mentions); {
		case len(own) == 1 && (own[0].sure || own[0].field.grade > owner):
			// Such an error shows whether the list is in the batch's order.
			ordered = ordered && (inner.place != inOrder || !own[0].sure || slices.ContainsFunc(wrapper.failure.inner, isPlaced) || l.same(own[0], batch[i]))
			settle(own[0], &inner.failure, viaNothing)
		case placed && inner.place >= 0 && inner.place < len(batch):
			settle(batch[inner.place], &inner.failure, viaPosition)
		default:
			left, ordered = append(left, inner), ordered && inner.place == inOrder
		}
	}
	alike := len(left) > 0 && !slices.ContainsFunc(left, func(inner *innerError) bool { return !inner.sameAs(&left[0].failure) })
	// A wrapper that names one message among its errors is not that message's own.
	whole := len(left) == len(wrapper.failure.inner)
	for i, s := range open {
		switch {
		case alike && len(left) >= len(open):
			l.add(s, wrapper.record, &left[0].failure, viaPosition)
		case ordered && len(left) == len(open):
			l.add(s, wrapper.record, &left[i].failure, viaPosition)
		case whole && len(batch) == 1 && !wrapper.failure.listsBatch:
			l.add(s, wrapper.record, wrapper.failure, viaNothing)
		default:
			l.add(s, wrapper.record, nil, viaNothing)
		}
	}
}

func isPlaced(inner innerError) bool { return inner.place >= 0 }

// sortingStatements finds those that list a batch in the order of its values, which says nothing of its records' places.
// Every list of theirs ascends, and not just because the messages were sent in that order.
func (l *linker) sortingStatements(requests map[uint64][]line) map[uint32]bool {
	byValue := func(a, b subject) int {
		x, y := l.keys[a.key].value, l.keys[b.key].value
		return cmp.Or(len(x)-len(y), cmp.Compare(x, y))
	}
	bySending := func(a, b subject) int {
		return cmp.Compare(l.messages[l.keys[a.key].holders[0]].sent, l.messages[l.keys[b.key].holders[0]].sent)
	}
	sorts := map[uint32]bool{}
	for _, lines := range requests {
		for _, n := range lines {
			if len(n.subjects) < 2 {
				continue
			}
			wanted := slices.DeleteFunc(slices.Clone(n.subjects), func(s subject) bool { return s.key == noKey })
			if !slices.IsSortedFunc(wanted, byValue) {
				sorts[n.template] = false
			} else if _, known := sorts[n.template]; !known && !slices.IsSortedFunc(wanted, bySending) {
				sorts[n.template] = true
			}
		}
	}
	return sorts
}
