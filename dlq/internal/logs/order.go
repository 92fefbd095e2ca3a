package logs

import (
	"slices"
)

// A lane is the lines of one request, thread or stream. An error in a lane may be that of the message named
// before it, if the lane handles one message at a time. Dead letters put that to a test, as each of them failed:
// every turn of theirs must hold an error. Where messages overlap, some turns hold none and others too many.

type laneKey struct {
	stream *stream
	thread uint32
}

// laneOf ignores what only looks like a thread, as in "unknown term [legacy]", where no message is named beside one.
func (l *linker) laneOf(r *record) laneKey {
	if !l.threaded[r.stream.source] {
		return laneKey{stream: r.stream}
	}
	return laneKey{r.stream, r.thread}
}

// linkLanes follows the threads and streams, for the errors that no request accounts for.
func (l *linker) linkLanes(lanes map[laneKey][]line, requests map[uint64][]line) {
	// An ID in the prefix of only some lines, as in Laravel's "[ID] Processing", does not scope the errors.
	scopedErrors := map[string]bool{}
	for _, r := range l.records {
		if r.scoped && r.says() {
			scopedErrors[r.stream.source] = true
		}
	}
	inLane := func(r *record) bool {
		_, followed := lanes[l.laneOf(r)]
		return followed && (!r.scoped || !scopedErrors[r.stream.source]) && !r.stream.excerpt && !r.isStray()
	}
	isLoose := func(n line) bool {
		return n.untied() && !slices.ContainsFunc(n.requests, func(id uint64) bool { return requests[id] != nil })
	}
	if !slices.ContainsFunc(l.records, func(r *record) bool { return r.says() && inLane(r) && (r.failure.ofBatch || isLoose(l.line(r))) }) {
		return
	}
	for _, r := range l.records {
		if inLane(r) {
			if n := l.laneLine(r); isLoose(n) || (len(n.subjects) > 0 && !n.untied()) {
				lanes[l.laneOf(r)] = append(lanes[l.laneOf(r)], n)
			}
		}
	}
	// One program wrote the lanes of a source, so what some show holds for all.
	type family struct {
		source string
		via    via
	}
	families := map[family][][]line{}
	for key, lines := range lanes {
		f := family{key.stream.source, viaThread}
		if key.thread == 0 {
			f.via = viaOrder
		}
		if len(lines) > 0 {
			families[f] = append(families[f], lines)
		}
	}
	for f, alike := range families {
		// A label that all lines share tells no threads apart.
		if !slices.ContainsFunc(alike, func(lines []line) bool {
			return l.laneOf(lines[0].record).thread != l.laneOf(alike[0][0].record).thread
		}) {
			f.via = viaOrder
		}
		l.linkListed(alike)
		l.linkInOrder(alike, f.via)
	}
}

func split(lines []line, laneOf func(line) uint32) (lanes [][]line) {
	at := map[uint32]int{}
	for _, n := range lines {
		lane := laneOf(n)
		if _, known := at[lane]; !known {
			at[lane], lanes = len(lanes), append(lanes, nil)
		}
		lanes[at[lane]] = append(lanes[at[lane]], n)
	}
	return lanes
}

// turn is a run of a lane's lines about one message: an attempt.
type turn struct {
	subject
	opener *record
	// errors are those that follow it and name no message. explained means that one names this message, and warned that a warning with a reason does.
	errors            []line
	explained, warned bool
	// strays counts the errors in it that cannot be its message's.
	strays int
	// unsure means that an error may have slipped from one turn to another here.
	unsure bool
	// afterSilence means that the turn before is a dead letter's with no error.
	afterSilence bool
}

// evidence is what the lanes of one family show.
type evidence struct {
	turns []turn
	// overlaps counts the signs of two messages at once, missing the wanted turns without an error, and surplus the errors beyond one for each.
	overlaps, missing, surplus int
	// healthyEnds and silentEnds count, by their last statement, the turns without an error: other messages', and dead letters'.
	healthyEnds, silentEnds map[uint32]int
	// scopes are the labels under which an error must agree with its message's line.
	scopes map[int32]int
	// byTag means that the lanes were split by such a label.
	byTag bool
}

// enoughTurns make a log long. In a short one, other messages' errors could hide an overlap.
const enoughTurns = 20

// holds reports that messages take turns. One turn alone does not show it.
func (e *evidence) holds(how via) bool {
	turns := len(e.turns)
	// A crash and a stray error look like an overlap, so more are allowed where nearly every turn has its error.
	fewOverlaps := e.overlaps*50 <= turns || (e.overlaps*10 <= turns && e.isSeldomSilent())
	return fewOverlaps && (e.missing*2 <= turns || e.silenceIsFailure() || (how == viaThread && e.isSteady())) && (turns >= 2 || how != viaOrder)
}

func (e *evidence) isSeldomSilent() bool { return e.missing*7 <= len(e.turns) }

// isSteady reports that each message has an error in all of its turns or in none, which overlapping work would not keep up.
func (e *evidence) isSteady() bool {
	const fewest = 3
	turns, failed := map[int32]int{}, map[int32]int{}
	for _, t := range e.turns {
		if turns[t.key]++; t.failed() {
			failed[t.key]++
		}
	}
	for key, count := range failed {
		if count < 2 || count != turns[key] {
			return false
		}
	}
	return e.overlaps == 0 && len(failed) >= fewest
}

// silenceIsFailure reports that healthy messages end with a line that dead letters never have, such as "saved". Then a
// turn without an error is one that failed without a word, and not one that is still under way.
func (e *evidence) silenceIsFailure() bool {
	const fewestEnds = 8
	all, most := 0, 0
	for statement, count := range e.healthyEnds {
		if all += count; e.silentEnds[statement] == 0 {
			most = max(most, count)
		}
	}
	return e.overlaps == 0 && most >= fewestEnds && most*4 >= all*3
}

// weigh reads the lanes as they are or, if messages overlap there, by the label that best tells workers apart.
func (l *linker) weigh(lanes [][]line, how via) (evidence, via) {
	lanes = l.withoutPreambles(l.withoutUnread(lanes))
	scopes, best := scopeLabels(lanes)
	e, paired := l.pairNotices(lanes, scopes)
	if !paired {
		// Where many turns have one error each, a label that differs is a gauge or a clock.
		lanes = l.withoutOtherWork(lanes)
		e = l.allTurns(lanes, evidence{})
		if proven := len(e.turns) >= enoughTurns && e.overlaps+e.missing == 0; !proven && len(scopes) > 0 {
			e = l.allTurns(lanes, evidence{scopes: scopes})
		}
	}
	if best == 0 || (e.overlaps == 0 && e.holds(how)) {
		return e, how
	}
	var narrower [][]line
	for _, lines := range lanes {
		narrower = append(narrower, split(lines, func(n line) uint32 {
			value, _ := n.tagged(best)
			return value
		})...)
	}
	if tagged := l.allTurns(narrower, evidence{scopes: scopes, byTag: true}); tagged.holds(viaOrder) {
		return tagged, viaLabel
	}
	return e, how
}

func (l *linker) allTurns(lanes [][]line, e evidence) evidence {
	turns, attempts, failed := make([][]turn, len(lanes)), map[int32]int{}, map[int32]bool{}
	e.healthyEnds, e.silentEnds = map[uint32]int{}, map[uint32]int{}
	for i, lines := range lanes {
		turns[i] = l.takeTurns(lines, &e)
		e.countEnds(turns[i])
		for _, t := range turns[i] {
			attempts[t.key]++
			failed[t.key] = failed[t.key] || t.failed()
		}
	}
	sequential := e.silenceIsFailure()
	for _, lane := range turns {
		e.balance(lane, sequential, func(t *turn) bool { return attempts[t.key] > 1 && !failed[t.key] })
	}
	if steady := e.isSteady(); !e.silenceIsFailure() {
		for i, t := range e.turns {
			// Its error may be that of the turn before.
			e.turns[i].unsure = t.unsure || (t.afterSilence && (!steady || t.opener.thread == 0))
		}
	}
	l.doubtInterrupted(e.turns)
	return e
}

func (n line) isLooseError() bool { return n.untied() && n.says() && n.failure.inner == nil }

// longestTurn is how long after naming a message a consumer may log its error, in milliseconds.
const longestTurn = 15 * 60 * 1000

// takeTurns splits a lane into turns, and adds what they show.
func (l *linker) takeTurns(lines []line, e *evidence) []turn {
	// The first turn, and any after a list of messages, is no message's.
	nobody := turn{subject: subject{key: noKey}}
	turns := []turn{nobody}
	for i, n := range lines {
		t := &turns[len(turns)-1]
		switch {
		case n.untied():
			if !n.isLooseError() {
				t.explained = t.explained || n.failure.fatal || n.failure.inner != nil
			} else if t.sure && l.fitsTurn(n, t, e.scopes) && n.at-t.opener.at <= longestTurn {
				// A line that was left out may have given the label's value to another message.
				t.errors, t.unsure = append(t.errors, n), t.unsure || (e.byTag && n.gaps != t.opener.gaps)
			} else {
				t.strays++
			}
			continue
		case len(n.subjects) == 0, l.hasOnlySharedTrace(n):
			continue
		case len(n.subjects) > 1:
			turns = append(turns, nobody)
			continue
		}
		merged, same := l.merge(t.subject, n.subjects[0])
		if same && t.opener != nil && (n.template != t.opener.template || n.says()) {
			t.subject = merged
		} else {
			next := turn{subject: n.subjects[0], opener: n.record}
			switch earlier := l.resumed(turns, next); {
			case earlier == nil:
				// A line that tells of a failure may come after its error as well as before.
				next.unsure = n.failure != nil || n.closes
			case earlier.explained, n.scoped && i == len(lines)-1, earlier.failed() && !n.succeeded && (!n.says() || n.isNotice()):
				next = nobody // A last word on a message that has failed, or an invocation's list of failures.
			default:
				e.overlaps++
				next.unsure, t.unsure, earlier.unsure = true, true, true
			}
			turns = append(turns, next)
		}
		if t = &turns[len(turns)-1]; n.says() && n.failure.strength > summary {
			t.explained, t.warned = t.explained || n.failure.level != warning, t.warned || n.failure.level == warning
		}
	}
	return turns
}

// hasOnlySharedTrace reports a line that may be about any of a trace's messages.
func (l *linker) hasOnlySharedTrace(n line) bool {
	s := n.subjects[0]
	return len(n.subjects) == 1 && s.key != noKey && !s.sure && l.elsewhere[s.key] && slices.Contains(n.requests, hashOf(l.keys[s.key].value))
}

// fitsTurn also rules out an error that another request or worker logged.
func (l *linker) fitsTurn(e line, t *turn, scopes map[int32]int) bool {
	own := t.opener.requests
	return l.fits(e, t.subject) && sameScope(e.record, t.opener, scopes) &&
		(len(own) == 0 || len(e.requests) == 0 || slices.ContainsFunc(e.requests, func(id uint64) bool { return slices.Contains(own, id) }))
}

// failures counts the errors of the statement that logged most, as one failure may be told by several, or after warnings.
func (t turn) failures() int {
	most := min(len(t.errors), 1)
	for i, first := range t.errors[:min(len(t.errors), maxLines)] {
		count := 0
		for _, n := range t.errors[i:] {
			if n.failure.statement == first.failure.statement && (n.failure.level != warning || !n.failure.retried) {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

// isDoubled reports different errors from one statement.
func (t turn) isDoubled() bool {
	kinds := distinct(t.errors)
	return slices.ContainsFunc(kinds, func(a line) bool {
		return slices.ContainsFunc(kinds, func(b line) bool {
			return a.failure.rivals(b.failure)
		})
	})
}

func (t turn) failed() bool { return t.explained || len(t.errors)+t.strays > 0 }

// resumed returns the recent turn that next goes on with. A new attempt starts with the same line as the last did.
func (l *linker) resumed(turns []turn, next turn) *turn {
	const recent = 32
	for i := len(turns) - 1; i >= max(len(turns)-recent, 0); i-- {
		if t := &turns[i]; t.opener != nil && l.same(t.subject, next.subject) {
			if t.opener.template == next.opener.template || t.opener.says() {
				return nil
			}
			return t
		}
	}
	return nil
}

func (e *evidence) countEnds(turns []turn) {
	for i, t := range turns[:len(turns)-1] {
		if next := turns[i+1].opener; t.opener != nil && next != nil && !t.failed() {
			if t.sure {
				e.silentEnds[next.previous]++
			} else {
				e.healthyEnds[next.previous]++
			}
		}
	}
}

// balance pairs each turn that lacks an error with the nearest that has one too many. Each pair is an overlap.
// A message that is silent in every attempt and another that fails once and recovers are no such pair.
func (e *evidence) balance(turns []turn, sequential bool, isSilent func(*turn) bool) {
	var lacking, silent, spare, others []int
	pair := func(at int, own *[]int, waiting ...*[]int) {
		for _, list := range waiting {
			if n := len(*list) - 1; n >= 0 {
				e.overlaps++
				for i := at; i >= (*list)[n] && e.overlaps <= len(turns); i-- {
					turns[i].unsure = true
				}
				*list = (*list)[:n]
				return
			}
		}
		*own = append(*own, at)
	}
	// lastClean is the latest turn without an error.
	lastClean := 0
	for i := range turns {
		t := &turns[i]
		if t.sure {
			// An attempt is over once the next begins.
			isOver := func(at int) bool { return turns[at].key == t.key }
			lacking, silent = slices.DeleteFunc(lacking, isOver), slices.DeleteFunc(silent, isOver)
		}
		if t.key != noKey && !t.failed() {
			turns[min(i+1, len(turns)-1)].afterSilence = true
		}
		extra := t.failures() + t.strays
		if t.sure && !t.explained {
			if len(t.errors) == 0 {
				// A request or a label that only this message had shows nothing by its silence.
				if len(turns) > 2 || !e.byTag {
					e.missing++
				}
				if isSilent(t) {
					pair(i, &silent, &spare)
				} else {
					pair(i, &lacking, &spare, &others)
				}
			} else {
				extra--
			}
		}
		switch {
		case !t.failed():
			if lastClean = i; !t.sure {
				// No error comes before its message is taken up, so only an unbroken run can have slipped backwards.
				if spare, others = nil, nil; sequential {
					lacking, silent = nil, nil
				}
			}
		case extra == 1 && !t.sure && t.opener != nil && !t.explained && t.opener.repeated:
		case extra == 1 && !t.sure && t.opener != nil && !t.explained:
			e.surplus++
			pair(i, &others, &lacking)
			// Each error since a silent turn may still have slipped by one.
			for ; turns[lastClean].sure && lastClean < i; lastClean++ {
				turns[lastClean].unsure = true
			}
		case extra > 0 && i == 0:
			// The log may begin in the middle of a turn.
			e.surplus++
			pair(i, &others)
		case extra > 0:
			e.surplus++
			pair(i, &spare, &lacking, &silent)
		}
	}
	for _, t := range turns {
		if t.sure {
			e.turns = append(e.turns, t)
		}
	}
}
