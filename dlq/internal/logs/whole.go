package logs

import (
	"cmp"
	"slices"
)

// This file gives the messages of a batch the errors that cover all of it.

// batchesFailWhole finds the sources in which a request has just one error, after all its messages were named, however many dead
// letters it holds. A consumer that reported each record's failure would log as many errors.
func batchesFailWhole(requests map[uint64][]line, members map[uint64][]subject) map[string]bool {
	const fewestBatches = 3
	shown, refuted := map[string]map[int32]bool{}, map[string]bool{}
	// A batch that is tried again shows nothing new.
	show := func(source string, dead []subject) {
		if shown[source] == nil {
			shown[source] = map[int32]bool{}
		}
		shown[source][slices.MinFunc(dead, func(a, b subject) int { return cmp.Compare(a.key, b.key) }).key] = true
	}
	for id, lines := range requests {
		source, dead := lines[0].stream.source, slices.DeleteFunc(slices.Clone(members[id]), func(s subject) bool { return !s.sure })
		first := slices.IndexFunc(lines, func(n line) bool { return n.failure != nil })
		switch {
		case len(dead) == 0:
		case first >= 0 && lines[first].failure.ofBatch && !slices.ContainsFunc(lines[first+1:], func(n line) bool { return n.says() || n.names() }):
			show(source, dead)
		case first < 0 || lines[first].failure.ofRecord || len(untied(lines)) != 1 || slices.ContainsFunc(lines[first:], line.names):
			refuted[source] = true
		case len(dead) > 1:
			show(source, dead)
		}
	}
	whole := map[string]bool{}
	for source, batches := range shown {
		whole[source] = len(batches) >= fewestBatches && !refuted[source]
	}
	return whole
}

// linkListed follows the lanes of a consumer that lists each batch and has no ID for it. A batch lasts until the next list.
func (l *linker) linkListed(lanes [][]line) {
	lists := map[uint32]bool{}
	for _, n := range slices.Concat(lanes...) {
		if n.failure == nil && len(n.subjects) > 1 {
			lists[n.template] = true
		}
	}
	batches, members := map[uint64][]line{}, map[uint64][]subject{}
	for _, lines := range lanes {
		end := len(lines)
		for i, n := range slices.Backward(lines) {
			if n.failure == nil && lists[n.template] {
				id := uint64(n.order)
				batches[id], members[id], end = lines[i:end], n.subjects, i
			}
		}
	}
	if !batchesFailWhole(batches, members)[lanes[0][0].stream.source] {
		return
	}
	for id, lines := range batches {
		l.linkBatch(lines, members[id], true, true)
	}
}

// linkBatch shares out the errors that cover a whole batch: one that ended the invocation or is said to
// be the batch's, or the same error once for each message.
func (l *linker) linkBatch(lines []line, batch []subject, failsWhole, sorted bool) {
	errs := untied(lines)
	// Two messages about one order are one member, and are named twice.
	size, named := len(batch), map[uint32]int{}
	for _, n := range lines {
		if n.failure == nil && len(n.subjects) == 1 {
			named[n.template]++
			size = max(size, named[n.template])
		}
	}
	once := (failsWhole || len(errs) >= size) && len(distinct(errs)) == 1
	var covering []line
	for _, n := range lines {
		switch {
		case n.failure == nil:
		case n.failure.inner != nil:
			l.shareOut(n, batch, !sorted)
		case n.failure.fatal, n.says() && (n.failure.ofBatch || (once && n.record == errs[len(errs)-1].record)):
			covering, l.tied[n.record] = append(covering, n), true
		}
	}
	for _, n := range distinct(covering) {
		for _, s := range batch {
			l.add(s, n.record, n.failure, viaBatch)
		}
	}
}
