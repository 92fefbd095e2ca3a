package logs

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// fewestAlike messages show how a consumer logs its errors.
const fewestAlike = 3

// maxLines bounds the lines that are kept for display.
const maxLines = 12

// verdict returns a message's links in order, and the index of the one with its last error, or -1.
func (l *linker) verdict(message int32) (links []link, last int) {
	links = l.links[message]
	slices.SortFunc(links, func(a, b link) int {
		return cmp.Or(chronological(a.record, b.record), l.rank(b)-l.rank(a), cmp.Compare(a.via, b.via), cmp.Compare(a.key, b.key))
	})
	links = slices.CompactFunc(links, func(a, b link) bool { return a.record == b.record })
	l.links[message], last = links, -1
	restarted := false
	// Only the latest errors are weighed, as each is compared with all others.
	const mostWeighed = 50
	left := errorsIn(links)
	for i, next := range links {
		if next.found == nil {
			restarted = true
		} else if left--; left < mostWeighed && (last < 0 || l.takesOver(links, i, last, restarted)) && l.corroborated(links, next) {
			last, restarted = i, false
		}
	}
	return links, last
}

// corroborated asks more of a batch, and of a key that other messages may have.
func (l *linker) corroborated(links []link, candidate link) bool {
	k := &l.keys[candidate.key]
	if candidate.via == viaBatch && !candidate.found.fatal && slices.ContainsFunc(links, func(other link) bool {
		return other.via == viaBatch && other.found != nil && other.found.strength > vague && l.sameAttempt(other, candidate) && !other.found.sameAs(candidate.found)
	}) {
		return false // A batch with several errors has one for each of some messages.
	}
	if candidate.via <= viaRequest && len(k.holders) == 1 && l.isSeenTooOften(candidate.key, attemptsIn(links)) {
		// The other message did not die, so only an error that came often enough is this one's.
		if countSame(links, candidate.found) < l.usualAttempts {
			return false
		}
	}
	if k.field.grade == owner && candidate.via == viaNothing && l.namedSurely*3 >= len(l.messages) && l.namedSurely >= fewestAlike {
		return false // The consumer would have named this message as it did the others.
	}
	return k.field.grade == assigned || l.isEnoughForAll(links, candidate)
}

func countSame(links []link, f *failure) (count int) {
	for _, k := range links {
		if k.found != nil && k.found.sameAs(f) {
			count++
		}
	}
	return count
}

// isEnoughForAll reports that a value's errors agree, and that there is one for each message that may have it.
func (l *linker) isEnoughForAll(links []link, candidate link) bool {
	k := &l.keys[candidate.key]
	needed := len(k.holders)
	if slices.ContainsFunc(links, func(other link) bool { return other.succeeded && other.key == candidate.key }) {
		needed++ // A dead letter never succeeded, so another message has this value too.
	}
	isSole := needed == 1
	if k.field.grade == owner && (k.field.tooCommon(k.field.sharing, k.field.messages) || max(l.usualAttempts, l.medianErrors) > 1) {
		needed = max(needed, 2) // One error may be that of the customer's other message.
	}
	if (needed == 1 && k.field.grade > owner) || (isSole && l.usualErrors > 1 && errorsIn(links) == l.usualErrors) {
		return true
	}
	count := 0
	for _, other := range links {
		if other.key == candidate.key && other.found != nil && (other.found.strength > vague || candidate.found.strength <= vague) {
			if count++; !other.found.sameAs(candidate.found) {
				return false
			}
		}
	}
	return count >= needed || candidate.via != viaNothing
}

// attemptsIn counts the lines like a message's first, unless that is an error.
func attemptsIn(links []link) (count int) {
	for _, k := range links {
		if k.failure == nil && k.template == links[0].template {
			count++
		}
	}
	return count
}

// isSuperseded reports that a message was taken up again after an error.
func isSuperseded(links []link, at int) bool {
	return links[0].failure == nil && slices.ContainsFunc(links[at+1:], func(k link) bool { return k.failure == nil && k.template == links[0].template })
}

// endsUnexplained reports that a message's error is from before its last attempt.
func (l *linker) endsUnexplained(message int32) bool { return isSuperseded(l.verdict(message)) }

func errorsIn(links []link) (count int) {
	for _, k := range links {
		if k.found != nil {
			count++
		}
	}
	return count
}

func (l *linker) learnAttempts() {
	const fewestEqual = 5
	var attempts, errs []int
	byErrors := map[int]int{}
	for _, links := range l.links {
		attempts, errs = append(attempts, attemptsIn(links)), append(errs, errorsIn(links))
		byErrors[errorsIn(links)]++
	}
	if len(attempts) == 0 {
		return
	}
	slices.Sort(attempts)
	slices.Sort(errs)
	// The lower quartile, as the log may start late, and shared values add to the count.
	l.usualAttempts, l.medianErrors = attempts[len(attempts)/4], errs[len(errs)/2]
	if alike := byErrors[l.medianErrors]; alike >= fewestEqual && alike*10 >= len(errs)*9 {
		l.usualErrors = l.medianErrors
	}
}

// isSeenTooOften reports a value that was taken up more often than a dead letter is, and so is another message's too.
func (l *linker) isSeenTooOften(key int32, attempts int) bool {
	return l.keys[key].field.grade != assigned && l.usualAttempts > 0 && attempts > l.usualAttempts
}

// rank puts a message's own error above one that may be its batch's or its customer's.
func (l *linker) rank(k link) int {
	switch {
	case k.found == nil:
		return -1
	case k.found.strength <= vague:
		return 0
	case k.via == viaBatch || l.keys[k.key].field.grade == owner:
		return 1
	}
	return 2
}

// replaces lets the later error win, unless it says less about the same attempt, or is a warning soon after an error.
func (l *linker) replaces(later, earlier link, restarted bool) bool {
	if later.found.strength == summary && earlier.found.strength > summary {
		return !earlier.found.isReason() || (restarted && !l.sameAttempt(earlier, later))
	}
	if earlier.found.strength == summary && later.found.strength > summary {
		return later.found.isReason()
	}
	if l.rank(later) != l.rank(earlier) {
		return l.rank(later) > l.rank(earlier)
	}
	if (later.found.level == warning || later.found.aside) && earlier.found.level == severe && !earlier.found.aside && later.at-earlier.at <= longestTurn {
		return false
	}
	if len(later.found.text) < len(earlier.found.text) && strings.HasPrefix(earlier.found.text, later.found.text) && later.found.code == "" {
		return false // A framework repeats the first line.
	}
	same := l.sameAttempt(earlier, later) && (!restarted || len(later.requests) > 0)
	if same && later.found.unusual != earlier.found.unusual {
		return earlier.found.unusual
	}
	if same && earlier.via == viaNothing && later.via != viaNothing && !later.found.fatal {
		return later.found.weight() > earlier.found.weight()
	}
	return !same || later.found.weight() >= earlier.found.weight()
}

func (l *linker) sameAttempt(a, b link) bool {
	const attemptMillis = 1000
	if len(a.requests) > 0 && len(b.requests) > 0 {
		// An ID that the message carries is the same in all its attempts.
		_, isKey := l.lookUp(a.requests[0])
		if _, startsKey := l.starts[a.requests[0]]; (!isKey && !startsKey) || a.requests[0] != b.requests[0] {
			return a.requests[0] == b.requests[0]
		}
	}
	return max(a.at-b.at, b.at-a.at) <= attemptMillis
}

// explanation returns the link to the error that says why a message failed.
func (l *linker) explanation(message int32) (link, bool) {
	if links, last := l.verdict(message); last >= 0 && links[last].found.strength > vague {
		return links[last], true
	}
	return link{}, false
}

// isPassingRemark reports a warning that gives no reason, or that is a mere sentence in a log whose failures are errors.
// That the consumer is trying again counts only if a later line says that it gave up.
func (l *linker) isPassingRemark(links []link, at int) bool {
	f := links[at].found
	return f.level == warning && f.code == "" && (f.strength <= vague || (f.remark && l.severe >= fewestAlike && (!f.retried || errorsIn(links[at+1:]) == 0)))
}

// countWith counts the messages that have such a link.
func (l *linker) countWith(test func(link) bool) (count int) {
	for _, links := range l.links {
		if slices.ContainsFunc(links, test) {
			count++
		}
	}
	return count
}

func (l *linker) finding(message int32, texts *textStore) Finding {
	links, last := l.verdict(message)
	finding := Finding{Message: int(message), Decisive: -1}
	for _, k := range links {
		finding.Failed = finding.Failed || (k.failure != nil && k.failure.level != warning)
		finding.Succeeded = finding.Succeeded || (k.succeeded && l.keys[k.key].field.grade > owner)
	}
	finding.Failed = finding.Failed || (last >= 0 && !finding.Succeeded)
	finding.Succeeded = finding.Succeeded && !finding.Failed
	// Where reasons are logged apart, a bare "message 12 failed" is not one.
	if last >= 0 && l.anyLoose && links[last].found.strength <= vague && links[last].found.code == "" && !links[last].found.fatal {
		last = -1
	}
	if last >= 0 && l.isPassingRemark(links, last) {
		last = -1
	}
	for i, k := range links {
		if i == last {
			m, f := &l.messages[message], l.keys[k.key].field
			finding.Code, finding.Text, finding.Decisive = k.found.code, k.found.text, len(finding.Lines)
			finding.JoinedOn = strings.TrimPrefix(f.name, joinPrefix) + viaNames[k.via]
			if k.found.unusual {
				finding.JoinedOn += ", in a line that no healthy message has"
			}
			if isSuperseded(links, last) {
				finding.JoinedOn += ", in an earlier attempt"
			}
			// What a message says of an error was written before it was sent. One error about its order may be other work's.
			isLate := func(k link) bool { return m.sent > 0 && k.at > m.sent+clockSkew }
			isOwn := f.grade > identity || (f.grade == identity && slices.IndexFunc(links, isLate) < len(links)-1)
			finding.Newer = k.found.strength > vague && ((m.moved && !k.before(m.since)) || (isOwn && isLate(k)))
		}
		if i == last || i >= len(links)-maxLines {
			event := Event{Source: k.stream.source, Stream: k.stream.name, Text: texts.text(k.text)}
			if k.at != 0 {
				event.At = time.UnixMilli(k.at).UTC()
			}
			finding.Lines = append(finding.Lines, event)
		}
	}
	return finding
}
