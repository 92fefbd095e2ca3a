package logs

import (
	"maps"
	"slices"
)

// subject is a message that a record is about.
type subject struct {
	// key is noKey for a message that is not wanted.
	key   int32
	value uint32
	field *field
	// sure means that the key stands for its holders here, and for no other message.
	sure bool
}

// slot is a place in a log's lines where values stand: after one label, with one shape.
type slot struct {
	label int32
	shape shape
}

func (m mention) slot() slot {
	if m.shape&prefixShapes != 0 {
		return slot{shape: m.shape}
	}
	return slot{m.label, m.shape}
}

// subjects knows, from a whole log, which of its values name messages.
type subjects struct {
	*scanner
	// slots has the field whose values were seen in each slot.
	slots map[slot]*field
	// elsewhere holds the keys that the log shows for other messages too, and distrusted the fields with many such.
	elsewhere  map[int32]bool
	distrusted map[*field]bool
	// resent means that the messages have had new IDs since the log was written.
	resent bool
	// renamed means that a framework calls each message by a UUID of its own.
	renamed bool
}

// unknownID stands for a value that is labelled as a message's ID, where no wanted message's was seen.
var unknownID = &field{name: messageIDField, grade: owner}

func newSubjects(s *scanner, records []*record) *subjects {
	u := &subjects{scanner: s, slots: map[slot]*field{}, elsewhere: map[int32]bool{}, distrusted: map[*field]bool{}}
	u.learnSlots(records)
	u.learnDetails(records)
	u.learnRenamed(records)
	u.learnResent(records)
	seen := map[int32]bool{}
	for _, r := range records {
		for _, m := range r.mentions {
			if f := u.fieldOf(m); m.key != noKey && (f != nil && (f.grade == owner || f.grade == identity)) {
				holder := u.keys[m.key].holders[0]
				// Before a message was sent, its order may be a former life of its own. Its customer had other messages.
				early := r.before(u.messages[holder].since)
				if seen[m.key] = true; (early && f.grade == owner) || (!early && u.contradictsAll(r.mentions, m.key)) {
					u.elsewhere[m.key] = true
				}
			}
		}
	}
	all, shared := map[*field]int{}, map[*field]int{}
	for key := range seen {
		if all[u.keys[key].field]++; u.elsewhere[key] {
			shared[u.keys[key].field]++
		}
	}
	for f := range all {
		u.distrusted[f] = f.tooCommon(shared[f], all[f]) || (f.isDetail && f.tooCommon(f.sharing, f.messages))
	}
	return u
}

// learnDetails trusts a short value such as a shelf's code no more than a customer's ID, if only errors have it and the
// consumer calls its messages by something else. That no two dead letters share it may be chance.
func (u *subjects) learnDetails(records []*record) {
	const shortValue = 12
	routine, long := map[*field]bool{}, map[*field]bool{}
	for _, f := range u.fields {
		if f.isDetail {
			f.grade, f.isDetail = identity, false
		}
	}
	for _, r := range records {
		for _, m := range r.mentions {
			if f := u.fieldOf(m); m.key != noKey && f != nil && f.grade >= identity {
				if long[f] = long[f] || len(u.keys[m.key].value) > shortValue; r.failure == nil {
					routine[f] = true
				}
			}
		}
	}
	for f := range long {
		if f.grade == identity && len(routine) > 0 && !routine[f] && !long[f] && !f.isNamedAsID() {
			f.grade, f.isDetail = owner, true
		}
	}
}

// learnSlots finds where each field's values stand. A short number could be anything, so its slot must be labelled like the
// field, or hold the values of nearly all the messages, or hold wanted values in most of the errors that have it.
func (u *subjects) learnSlots(records []*record) {
	type place struct {
		slot
		inError bool
	}
	unlabelled, others, labelled := map[place]map[int32]int{}, map[place]int{}, map[*field]bool{}
	for _, r := range records {
		for _, m := range r.mentions {
			at := place{m.slot(), r.failure != nil}
			if m.key == noKey {
				others[at]++
				continue
			}
			const longNumber = 10
			k := &u.keys[m.key]
			if m.shape == numberShape && !k.field.isCalled(u.labels[m.label].noun) && len(k.value) < longNumber && k.field.grade != assigned {
				if unlabelled[at] == nil {
					unlabelled[at] = map[int32]int{}
				}
				unlabelled[at][m.key]++
			} else if known := u.slots[at.slot]; known == nil || k.field.grade > known.grade {
				u.slots[at.slot], labelled[k.field] = k.field, true
			}
		}
	}
	u.inferSlots(records)
	byLabel := map[int32]*field{}
	for at, f := range u.slots {
		if at.label != 0 && at.shape >= hexShape && (byLabel[at.label] == nil || f.name < byLabel[at.label].name) {
			byLabel[at.label] = f
		}
	}
	for at, keys := range unlabelled {
		votes, hits := map[*field]int{}, 0
		for key, count := range keys {
			votes[u.keys[key].field] += len(u.keys[key].holders)
			hits += count
		}
		for f, n := range votes {
			nearlyAll := n >= 3 && n*10 >= f.messages*8 && (at.inError || (at.label != 0 && !labelled[f]))
			mostErrors := at.inError && !labelled[f] && hits > others[at] && (n >= 2 || f.grade == chosen)
			// A hexadecimal ID may happen to have only digits.
			if known := u.slots[at.slot]; n*2 > len(keys) && (nearlyAll || mostErrors || byLabel[at.label] == f) && (known == nil || (!labelled[known] && f.name < known.name)) {
				u.slots[at.slot] = f
			}
		}
	}
}

// inferSlots knows another message's value by its prefix or its label, though no wanted message's was seen in its place.
func (u *subjects) inferSlots(records []*record) {
	byShape := map[shape][]*field{}
	for i := range u.keys {
		if k := &u.keys[i]; k.field.grade == identity && !k.field.repeats && !slices.Contains(byShape[shapeOf(k.value)], k.field) {
			byShape[shapeOf(k.value)] = append(byShape[shapeOf(k.value)], k.field)
		}
	}
	for _, r := range records {
		for _, m := range r.mentions {
			if l := u.labels[m.label]; m.key == noKey && u.slots[m.slot()] == nil {
				for _, f := range byShape[m.shape] {
					if m.shape&prefixShapes != 0 || (l.kind == otherLabel && !idWords[l.noun] && f.isCalled(l.noun)) {
						u.slots[m.slot()] = f
						break
					}
				}
			}
		}
	}
}

// learnRenamed knows such UUIDs by their standing beside the values of most of the messages that the log has.
func (u *subjects) learnRenamed(records []*record) {
	beside := map[int32]bool{}
	for _, r := range records {
		hasUUID := slices.ContainsFunc(r.mentions, u.isUnknownUUID)
		for _, m := range r.mentions {
			if m.key != noKey && r.failure != nil && u.keys[m.key].field.grade > common {
				holder := u.keys[m.key].holders[0]
				beside[holder] = beside[holder] || hasUUID
			}
		}
	}
	all := len(beside)
	maps.DeleteFunc(beside, func(_ int32, is bool) bool { return !is })
	u.renamed = len(beside) >= 2 && len(beside)*4 > all
}

// isUnknownUUID reports a UUID after the word "message" that is no wanted message's.
func (u *subjects) isUnknownUUID(m mention) bool {
	return m.key == noKey && m.shape == uuidShape && u.labels[m.label].kind == messageLabel && !u.labels[m.label].saysID
}

// learnResent allows for a consumer that sends its failures to the queue itself, which gives them new IDs. Then the
// log has none of the messages' IDs, and has errors for most of their values, each beside one ID of its own.
func (u *subjects) learnResent(records []*record) {
	former, failed, several := map[int32]uint32{}, map[int32]bool{}, map[int32]bool{}
	for _, r := range records {
		at := slices.IndexFunc(r.mentions, u.isUnknownID)
		for _, m := range r.mentions {
			if m.key == noKey {
				continue
			}
			k := &u.keys[m.key]
			if k.field.name == messageIDField {
				return
			}
			if at < 0 || (k.field.grade != identity && k.field.grade != chosen) || u.messages[k.holders[0]].moved {
				continue
			}
			if id, known := former[m.key]; known && id != r.mentions[at].value {
				several[m.key] = true
			}
			if former[m.key] = r.mentions[at].value; r.failure != nil {
				failed[k.holders[0]] = true
			}
		}
	}
	if u.resent = len(failed) >= 2 && len(failed)*2 > len(u.messages); u.resent {
		maps.Copy(u.elsewhere, several)
	}
}

// fieldOf returns the field that a mention is a value of, or nil.
func (u *subjects) fieldOf(m mention) *field {
	switch {
	case m.key == noKey:
		return u.slots[m.slot()]
	case m.shape == numberShape && u.slots[m.slot()] != u.keys[m.key].field:
		return nil
	}
	return u.keys[m.key].field
}

// contradicts reports mentions that give, for some field that counts, only values that are not the message's.
func (u *subjects) contradicts(mentions []mention, message int32, counts func(*field) bool) bool {
	for _, own := range u.messages[message].keys {
		f := u.keys[own].field
		if !counts(f) || f.repeats {
			continue
		}
		other := false
		for _, m := range mentions {
			if m.key != noKey && u.holds(message, m.key) {
				if m.key == own {
					other = false
					break
				}
			} else if !other {
				other = u.fieldOf(m) == f || (f.name == messageIDField && ((u.isUnknownID(m) && (!u.resent || u.messages[message].moved)) || (u.isUnknownUUID(m) && !u.renamed && isUUID(u.keys[own].value))))
			}
		}
		if other {
			return true
		}
	}
	return false
}

// isUnknownID reports a value that is labelled as a message's ID, and looks like SQS's.
func (u *subjects) isUnknownID(m mention) bool {
	l := u.labels[m.label]
	return m.key == noKey && l.kind == messageLabel && l.saysID && len(u.keys) > 0 &&
		(m.shape == shapeOf(u.keys[0].value) || (m.shape == hexShape && isUUID(u.keys[0].value)))
}

func (u *subjects) contradictsAll(mentions []mention, key int32) bool {
	holders := u.keys[key].holders
	return len(mentions) > 1 && len(holders) <= maxHolders &&
		!slices.ContainsFunc(holders, func(message int32) bool {
			return !u.contradicts(mentions, message, func(f *field) bool { return f.grade >= identity })
		})
}

// narrow returns a key for the one holder of a shared value whose kind the record names too, as in "order.paid for order 12".
func (u *subjects) narrow(shared int32, mentions []mention) int32 {
	k := u.keys[shared]
	if !k.shared || len(k.holders) > maxHolders || k.field.grade <= owner || k.field.grade == assigned {
		return shared
	}
	var fitting []int32
	for _, message := range k.holders {
		if slices.ContainsFunc(mentions, func(m mention) bool { return m.key != noKey && u.keys[m.key].field.isKind && u.holds(message, m.key) }) {
			fitting = append(fitting, message)
		}
	}
	if len(fitting) != 1 {
		return shared
	}
	pair := [2]int32{shared, fitting[0]}
	if _, known := u.narrowed[pair]; !known {
		u.narrowed[pair], u.keys = int32(len(u.keys)), append(u.keys, key{value: k.value, field: k.field, holders: fitting})
	}
	return u.narrowed[pair]
}

// listsKinds reports a validator's error, which may name the types that it would take.
func (r *record) listsKinds() bool {
	return r.failure != nil && containsAny(r.failure.text, "one of", "xpected", "should be", "enum")
}

func (u *subjects) isSure(r *record, mentions []mention, key int32) bool {
	k := &u.keys[key]
	switch {
	case k.field.grade == assigned:
		return true
	case len(k.holders) > maxHolders, r.before(u.messages[k.holders[0]].since) && len(k.holders) == 1:
		return false
	case len(k.holders) == 1 && u.contradicts(mentions, k.holders[0], func(f *field) bool { return f.isKind && !r.listsKinds() }):
		return false
	case k.field.grade == chosen:
		return !u.contradictsAll(mentions, key)
	}
	// Among excerpts, nothing would show that a customer has other messages.
	return !k.shared && !u.elsewhere[key] && !u.distrusted[k.field] && (k.field.grade == identity || !r.stream.excerpt)
}

// of returns the messages that a record, or a part of one, is about: one, or those of a list.
// Another that it merely refers to, as in "a duplicate of order 12", is left out.
func (u *subjects) of(r *record, mentions []mention) []subject {
	var lead mention
	var best subject
	for _, m := range mentions {
		s, ok := u.subjectOf(r, mentions, m)
		// "Order 1 failed (in flight: 2, 3)" is about the first.
		ownField := s.field == best.field && m.listed && !lead.listed && (!m.inSeries || r.failure == nil || u.refers(lead))
		if ok && (best.field == nil || ownField || (s.field != best.field && s.rank() > best.rank() && (best.key != noKey || !u.refers(m)))) {
			lead, best = m, s
		}
	}
	if best.field == nil {
		return nil
	}
	var all, twice []subject
	for _, m := range mentions {
		s, ok := u.subjectOf(r, mentions, m)
		switch inList := m == lead || (m.listed && m.label == lead.label && m.shape == lead.shape); {
		case !ok || s.field != best.field:
		case inList && !slices.Contains(all, s):
			all = append(all, s)
		case !slices.Contains(twice, s):
			twice = append(twice, s)
		}
	}
	// An error that quotes its whole batch names its own message once more.
	if r.failure != nil && r.failure.inner == nil && len(twice) == 1 && slices.Contains(all, twice[0]) {
		return twice
	}
	return all
}

func (u *subjects) refers(m mention) bool { return referringWords[u.labels[m.label].noun] }

func (u *subjects) subjectOf(r *record, mentions []mention, m mention) (subject, bool) {
	s := subject{key: m.key, value: m.value, field: u.fieldOf(m)}
	// A framework may put an ID of its own on an error, which is no sign of another message.
	if l := u.labels[m.label]; s.field == nil && m.key == noKey && l.kind == messageLabel && (m.shape == uuidShape || (l.saysID && (r.failure == nil || u.isUnknownID(m)))) {
		s.field = unknownID
	}
	if s.field == nil || s.field.grade == common {
		return s, false
	}
	if m.key != noKey {
		s.key = u.narrow(m.key, mentions)
		if s.sure, s.value = u.isSure(r, mentions, s.key), 0; !s.sure && s.field.grade == identity && u.sharesOnly(mentions, s.key) {
			return s, false
		}
	}
	// A customer who is not sure says nothing of which message this is.
	return s, s.sure || s.field.grade > owner || s.field == unknownID || (m.key == noKey && !u.distrusted[s.field])
}

// sharesOnly reports that a record names another message, which has one value in common with a wanted one, such as a trace.
func (u *subjects) sharesOnly(mentions []mention, key int32) bool {
	return u.contradictsAll(mentions, key) && slices.ContainsFunc(mentions, func(m mention) bool {
		f := u.fieldOf(m)
		return m.key == noKey && f != nil && f.grade >= identity
	})
}

// rank puts a sure identity above any other message's value, and that above an owner.
func (s subject) rank() int {
	switch {
	case s.sure && s.field.grade > owner:
		return 10 + int(s.field.grade)
	case s.sure:
		return 2
	case s.field.grade > owner:
		return int(s.field.grade) + 1
	case s.field == unknownID:
		return 1
	}
	return 0
}

// same reports two subjects that can be one message.
func (u *subjects) same(a, b subject) bool {
	if a.key == noKey || b.key == noKey {
		return a.key == b.key && a.value == b.value
	}
	if len(u.keys[a.key].holders) > len(u.keys[b.key].holders) {
		a, b = b, a
	}
	holders := u.keys[a.key].holders
	return a.key == b.key || slices.ContainsFunc(holders[:min(len(holders), maxHolders)], func(message int32) bool { return u.holds(message, b.key) })
}

// merge returns the better name of one message, if next can be the message that known is.
// Two values of different fields can be one message that is not wanted.
func (u *subjects) merge(known, next subject) (subject, bool) {
	if !u.same(known, next) {
		return known, known.key == noKey && next.key == noKey && known.field != next.field
	}
	if next.rank() > known.rank() {
		return next, true
	}
	return known, true
}
