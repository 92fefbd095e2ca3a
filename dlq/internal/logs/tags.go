package logs

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// A tag is a labelled value that is no message's key, such as "refund 77" or "slot=2". The label's meaning is unknown,
// so only the log can show whether the tag belongs to a message's turn, names a worker, or starts other work.
type tag struct {
	label int32
	value uint32
}

const maxTags = 6

func (s *scanner) scanTag(i int, label int32) {
	w := s.words[i]
	// A value in a path or a function's name labels nothing, and one in escaped quotes is a payload's.
	if label == 0 || s.labels[label].kind == measureLabel || months[s.labels[label].noun] || w.end-w.start > maxValue || s.before(i) == '/' || s.before(i) == '$' || s.after(i) == '\\' {
		return
	}
	next := ""
	if i+1 < len(s.words) {
		next = s.words[i+1].in(s.text)
	}
	// Nor does the total in "retry 1 of 2".
	if (w.has == digits && s.labels[label].noun == "of") || units[next] || units[strings.TrimLeft(w.in(s.text), "0123456789")] {
		return
	}
	t := tag{label, short(w.hash)}
	if len(s.tags) == maxTags {
		// A logger puts its context at either end of the line.
		s.tags = slices.Delete(s.tags, maxTags/2, maxTags/2+1)
	}
	// "Refund 77 failed" and "could not process refund 77" say what failed. "Sku 77 not found" only says why.
	if s.tags = append(s.tags, t); s.topic.label == 0 && i > 1 && !s.isValue(i) && w.start < 2*headerBytes &&
		(next == "failed" || (s.senses&troubled != 0 && workVerbs[s.words[i-2].in(s.text)])) {
		s.topic = t
	}
}

// isScrambled reports an ID that happens to have no digit: capitals follow its first letter.
func isScrambled(word string) bool {
	return len(word) >= 8 && strings.ContainsFunc(word[len(word)-3:], unicode.IsUpper)
}

var months = set(`jan feb mar apr may jun jul aug sep oct nov dec`)

var workVerbs = set(`process processing handle handling`)

// interlude follows one thread from a line that names a wanted message to the next error.
type interlude struct {
	known []tag
	// statements are the templates of the lines since then that had a new ID.
	statements []uint32
	failed     bool
}

// followTags returns the statements that brought up a new ID between the thread's last wanted message and this error.
func (j *Joiner) followTags(s *stream, m *marks, f *failure) (statements []uint32) {
	in, telling := s.interludes[m.thread], slices.ContainsFunc(m.mentions, j.isTelling)
	if in == nil {
		if !telling {
			return nil
		}
		in = &interlude{}
		s.interludes[m.thread] = in
	}
	isNew := func(t tag) bool {
		return t.label != 0 && !slices.ContainsFunc(in.known, func(known tag) bool { return known.value == t.value })
	}
	note := func(statement uint32) {
		if in.failed && len(j.standalone) < maxLabels {
			j.standalone[statement] = true
		}
		if in.failed = false; len(in.statements) < maxTags && !slices.Contains(in.statements, statement) {
			in.statements = append(in.statements, statement)
		}
	}
	switch {
	case telling:
		in.known, in.statements, in.failed = append(in.known[:0], m.tags...), in.statements[:0], false
	case f.strength == none && slices.ContainsFunc(m.tags, isNew):
		note(m.template)
	case f.strength != none && isNew(m.topic):
		note(uint32(m.topic.label))
	}
	if f.strength == none {
		return nil
	}
	if in.failed = f.level != warning; len(in.statements) == 0 {
		return nil
	}
	return slices.Clone(in.statements)
}

// doubtInterrupted gives up each turn whose error came after a line with a new ID, unless that line is a
// usual step: one that all or many messages' turns have, and that never begins something once an error has ended a turn.
func (l *linker) doubtInterrupted(turns []turn) {
	type count struct {
		turns    int
		messages map[int32]bool
	}
	all, having := map[int32]bool{}, map[uint32]count{}
	for _, t := range turns {
		all[t.key] = true
		for _, n := range t.errors {
			for _, statement := range n.failure.after {
				c := having[statement]
				if c.messages == nil {
					c.messages = map[int32]bool{}
				}
				c.messages[t.key], c.turns = true, c.turns+1
				having[statement] = c
			}
		}
	}
	const someTurns, manyTurns = 4, 8
	interrupts := func(statement uint32) bool {
		c := having[statement]
		if l.standalone[statement] {
			return c.turns < manyTurns || len(c.messages)*2 < len(all)
		}
		return len(c.messages) < 2 || c.turns < min(len(all), someTurns)
	}
	for i := range turns {
		t := &turns[i]
		t.unsure = t.unsure || slices.ContainsFunc(t.errors, func(n line) bool { return slices.ContainsFunc(n.failure.after, interrupts) })
	}
}

func (r *record) tagged(label int32) (value uint32, found bool) {
	if at := slices.IndexFunc(r.tags, func(t tag) bool { return t.label == label }); at >= 0 {
		return r.tags[at].value, true
	}
	return 0, false
}

// scopeLabels finds the labels under which errors repeat a value from a line that named a message. The best
// is the one that nearly all errors repeat, and with most values, or zero. It stands for a worker or a job.
func scopeLabels(lanes [][]line) (repeated map[int32]int, best int32) {
	seen, values, errs := map[tag]bool{}, map[int32]int{}, 0
	repeated = map[int32]int{}
	for _, lines := range lanes {
		for _, n := range lines {
			if n.isLooseError() {
				errs++
			}
			for _, t := range n.tags {
				if n.isLooseError() && seen[t] {
					repeated[t.label]++
				} else if !n.untied() && !seen[t] {
					seen[t] = true
					values[t.label]++
				}
			}
		}
	}
	for _, label := range slices.Sorted(maps.Keys(repeated)) {
		if repeated[label]*10 >= errs*9 && values[label] > max(values[best], 1) {
			best = label
		}
	}
	return repeated, best
}

// sameScope reports that an error and the line that named a message differ under none of the labels.
func sameScope(e, opener *record, labels map[int32]int) bool {
	return !slices.ContainsFunc(e.tags, func(t tag) bool {
		_, found := opener.tagged(t.label)
		return found && labels[t.label] > 0 && !slices.ContainsFunc(e.tags, func(own tag) bool { return own.label == t.label && slices.Contains(opener.tags, own) })
	})
}
