package logs

import "slices"

// via is what, besides a key, ties an error to a message.
type via uint8

const (
	viaNothing via = iota
	viaRequest
	viaThread
	viaOrder
	viaLabel
	viaPosition
	// viaBatch is an error that failed a whole batch.
	viaBatch
)

var viaNames = [...]string{"", " and the request", " and the thread", " and the order of lines", " and a label that the lines share", " and its place in the batch", " and its batch"}

// link ties a record to a message.
type link struct {
	*record
	// found is the record's failure, one that it lists, or nil.
	found *failure
	key   int32
	via   via
}

// line is a record with its subjects.
type line struct {
	*record
	subjects []subject
}

// names reports a record that is surely about some message, wanted or not. An error that only quotes a customer is not.
func (l line) names() bool {
	return slices.ContainsFunc(l.subjects, func(s subject) bool {
		return (s.sure || s.key == noKey) && (s.field.grade > owner || s.field == unknownID || !l.says())
	})
}

func (l line) namesWanted() bool {
	return slices.ContainsFunc(l.subjects, func(s subject) bool { return s.sure })
}

// untied reports an error that does not say by itself whose it is.
func (l line) untied() bool { return l.failure != nil && !l.names() }

// linker ties the records of a whole log to messages.
type linker struct {
	*subjects
	records    []*record
	followed   map[uint64]bool
	standalone map[uint32]bool
	links      map[int32][]link
	// tied holds the records whose error has a message, wanted or not.
	tied map[*record]bool
	// naming holds the statements, other than errors, that named a wanted message.
	naming map[uint32]bool
	// threaded holds the sources in which a wanted message was named beside a thread.
	threaded map[string]bool
	// spreads are by statement. othersWith counts each kind of error where it names a message that is not wanted.
	spreads    map[uint32]spread
	othersWith map[string]int
	// usualAttempts is how many times the log shows most dead letters being taken up, or zero.
	usualAttempts int
	// usualErrors is how many errors nearly all of them have by name, or zero. A value with just that many is no other message's.
	usualErrors, medianErrors int
	// severe counts the messages with an error at ERROR or above, and namedSurely those with one that has their own ID.
	severe, namedSurely int
	// introduced counts those that a line other than an error names, by a value that is not one of a list.
	introduced int
	// anyLoose means that some error says why and not whose.
	anyLoose bool
}

func (j *Joiner) link() *linker {
	if j.linked != nil {
		return j.linked
	}
	records := inTimeOrder(j.current())
	l := &linker{subjects: newSubjects(j.scanner, records), records: records, followed: j.followed, standalone: j.standalone, links: map[int32][]link{}, tied: map[*record]bool{}, naming: map[uint32]bool{}, threaded: map[string]bool{}, spreads: map[uint32]spread{}, othersWith: map[string]int{}}
	j.linked = l
	// Only the requests and threads that have both a wanted message and an error without one need following.
	requests, lanes, anyUntied := map[uint64][]line{}, map[laneKey][]line{}, false
	for _, r := range records {
		if r.text == (textPlace{}) {
			continue
		}
		line := l.line(r)
		l.linkNamed(line)
		if r.failure != nil && line.names() && !line.namesWanted() {
			l.othersWith[r.failure.kind()]++
		}
		anyUntied = anyUntied || line.untied() || (r.failure != nil && (r.failure.inner != nil || r.failure.ofBatch))
		l.anyLoose = l.anyLoose || line.isLooseError()
		if line.namesWanted() && r.failure == nil {
			l.naming[r.template] = true
		}
		if line.namesWanted() {
			lanes[laneKey{r.stream, r.thread}] = nil
			l.threaded[r.stream.source] = l.threaded[r.stream.source] || r.thread != 0
		}
		for _, id := range r.requests {
			if line.namesWanted() || line.untied() {
				requests[id] = nil
			}
		}
	}
	l.learnAttempts()
	l.introduced = l.countWith(func(k link) bool { return k.failure == nil && !l.keys[k.key].field.repeats })
	if anyUntied {
		l.linkRequests(requests)
		l.linkLanes(lanes, requests)
	}
	l.learnSpreads()
	l.severe = l.countWith(func(k link) bool { return k.found != nil && k.failure.level == severe })
	l.namedSurely = l.countWith(func(k link) bool { return k.found != nil && k.via == viaNothing && l.keys[k.key].field.grade > owner })
	return l
}

func (l *linker) line(r *record) line { return line{r, l.of(r, r.mentions)} }

// laneLine also knows a line about another message by its statement, when its value looks like no ID.
func (l *linker) laneLine(r *record) line {
	n := l.line(r)
	// Where messages have IDs of their own, one of a list of values, such as a player, may be any message's.
	isElement := len(n.subjects) == 1 && n.subjects[0].field.repeats && l.introduced*2 > len(l.messages)
	if r.failure == nil && (isElement || (len(n.subjects) == 0 && l.naming[r.template])) {
		n.subjects = []subject{{key: noKey, value: uint32(r.order), field: unknownID}}
	}
	return n
}

func (l *linker) add(s subject, r *record, f *failure, how via) {
	if !s.sure {
		return
	}
	for _, message := range l.keys[s.key].holders {
		l.links[message] = append(l.links[message], link{r, f, s.key, how})
	}
	if f != nil {
		l.tied[r] = true
	}
}

// fits reports that nothing in an error rules out its being the subject's.
func (l *linker) fits(e line, s subject) bool {
	if len(e.subjects) > 0 && !slices.ContainsFunc(e.subjects, func(own subject) bool { return l.same(own, s) || own.field.grade == owner }) {
		return false
	}
	return s.key == noKey || !l.contradicts(e.mentions, l.keys[s.key].holders[0], func(*field) bool { return true })
}

// linkNamed ties a record to the messages that it names.
func (l *linker) linkNamed(n line) {
	if n.failure != nil && n.failure.inner != nil {
		l.shareOut(n, n.subjects, true)
		return
	}
	for _, s := range n.subjects {
		if len(n.subjects) == 1 {
			l.add(s, n.record, n.failure, viaNothing)
		} else if n.failure != nil && n.failure.ofOne {
			l.add(s, n.record, nil, viaBatch)
		} else {
			l.add(s, n.record, n.failure, viaBatch)
		}
	}
}
