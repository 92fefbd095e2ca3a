package logs

import (
	"slices"
	"strings"
)

// mention is a value in a record that is a message's key, or looks like the key of one that is not wanted.
type mention struct {
	// key is an index into the keys, or noKey.
	key   int32
	value uint32
	// label is an index into the scanner's labels: the word before the value.
	label int32
	shape shape
	// listed means that the value has a field of its own or follows another in a list, and is not part of a sentence.
	listed bool
	// inSeries means that it is one of a list, as in "1, 2 and 3".
	inSeries bool
}

const noKey = -1

// marks are what a record holds besides an error.
type marks struct {
	mentions []mention
	// offsets has the place of each mention in the text.
	offsets []int
	// requests holds request IDs, then trace IDs. leading means that the logger put the first in its prefix.
	requests []uint64
	leading  bool
	thread   uint32
	// topic is the one of the tags that is said to have failed, if any.
	tags  []tag
	topic tag
	// template is the same for the records that one statement logs.
	template uint32
	senses   sense
	// ailments hashes the words that may tell of trouble, each with its neighbours.
	ailments uint64
	// closes means that a word such as "finished" comes before the first mention.
	closes bool
}

// scanner finds the marks in records. What it returns is good until its next call.
type scanner struct {
	*index
	// labels starts with the empty label.
	labels     []label
	labelIndex map[uint64]int32
	// phraseLabels are the labels after which a key of several words was seen, each mixed with the mark after its first word.
	phraseLabels map[uint64]bool
	// keysLead means that a message's ID was seen where a logger puts a request's.
	keysLead bool

	text  string
	words []word
	// pastHeader means that no thread's name can follow, as after a run of ordinary words.
	pastHeader bool
	// threadIsGuess means that the thread so far is a word in brackets.
	threadIsGuess bool
	marks
	traces []uint64
	cache  senseCache
}

const (
	maxRequests = 4
	maxLabels   = 1 << 16
	// headerBytes is as far into a line as a logger's prefix goes.
	headerBytes = 160
)

var levelHash = hashOf("level")

func newScanner(x *index) *scanner {
	return &scanner{index: x, labels: []label{{}}, labelIndex: map[uint64]int32{}, phraseLabels: map[uint64]bool{}}
}

func (s *scanner) scan(text string) *marks {
	s.text, s.words, s.traces = text, appendWords(s.words[:0], text), s.traces[:0]
	s.marks = marks{mentions: s.mentions[:0], offsets: s.offsets[:0], requests: s.requests[:0], tags: s.tags[:0]}
	if (isGlog(text) && text[0] != 'I') || hasCross(text) {
		s.senses, s.ailments = troubled, 1
	}
	firstLineEnd := int32(len(firstLine(text)))
	s.template = s.statementUpTo(len(headOf(text)))
	inPrefix, lastMention := true, -9
	s.pastHeader, s.threadIsGuess = false, false
	for i := 0; i < len(s.words); i++ {
		w := s.words[i]
		if len(s.phrases) > 0 {
			if n := s.scanPhrase(i); n > 0 {
				i, inPrefix = i+n-1, false
				continue
			}
		}
		if w.has&digits == 0 {
			sense := s.cache.of(w, text)
			if sense&closing != 0 && len(s.mentions) == 0 && s.before(i) != '.' && (!s.isValue(i) || s.labels[s.labelOf(i)].kind == messageLabel) {
				s.closes = true
			}
			if sense&(ailing|troubled) != 0 {
				s.noteAilment(i)
			}
			if s.senses |= sense &^ closing; w.hash == levelHash && i+1 < len(s.words) && s.words[i+1].has == digits && levelNamed(s.words[i+1].in(text)) > routine {
				s.senses |= troubled
				s.noteAilment(i)
			}
			inPrefix = inPrefix && levels[w.in(text)] != unlevelled
			s.pastHeader = s.pastHeader || w.start >= headerBytes || (s.thread != 0 && !inPrefix && s.isLowerWord(i) && strings.HasSuffix(text[:w.start], " - ")) || (i > 1 && s.isLowerWord(i) && s.isLowerWord(i-1) && s.isLowerWord(i-2))
			// Most words are plain, and are of interest only as a field's value.
			if w.has&dashes == 0 && s.before(i) != '[' && !s.isValue(i) && !s.isKey(w) || w.end-w.start < 2 {
				continue
			}
		} else if s.isPartOfTime(i) {
			if w.start < firstLineEnd && s.isErlangProcess(i) {
				s.thread = short(s.nameHash(i))
			}
			continue
		} else if s.isBadStatus(i) {
			s.noteAilment(i)
		}
		label := s.labelOf(i)
		if n := len(s.mentions) - 1; label == 0 && lastMention == i-1 && s.mentions[n].shape == numberShape && strings.Trim(text[s.words[i-1].end:w.start], ` "'`) == "," {
			label = s.mentions[n].label // The next of a list.
		}
		isScope := s.scanScope(i, s.labels[label], inPrefix, w.start < firstLineEnd)
		m, ok := s.mentionOf(i, label)
		if (!ok || m.key == noKey) && (!isScope || s.labels[label].kind == traceLabel) && w.start < firstLineEnd && (w.has&digits != 0 || s.before(i) == '=' || isScrambled(w.in(text))) {
			s.scanTag(i, label)
		}
		leads := isScope && inPrefix && len(s.requests) == 1
		s.keysLead = s.keysLead || (leads && ok && m.key != noKey)
		if ok && (m.key != noKey || !isScope || (inPrefix && (!leads || s.keysLead) && len(s.requests) > 0) || s.labels[label].kind == traceLabel) {
			if n := len(s.mentions) - 1; n >= 0 && s.mentions[n].shape == m.shape && (lastMention == i-1 || (lastMention == i-2 && s.words[i-1].in(text) == "and")) {
				m.label, m.listed, m.inSeries = s.mentions[n].label, true, true
				s.mentions[n].listed, s.mentions[n].inSeries = true, true
			}
			s.mentions, s.offsets, lastMention = append(s.mentions, m), append(s.offsets, int(w.start)), i
		}
	}
	for _, id := range s.traces {
		s.addRequest(id)
	}
	return &s.marks
}

var messageHashes = [...]uint64{hashOf("msg"), hashOf("message"), hashOf("event"), levelHash}

// statementUpTo hashes the words that the program, and not its data, put before an offset.
func (s *scanner) statementUpTo(end int) uint32 {
	const mostWords = 24
	if brace := strings.IndexByte(s.text[:end], '{'); brace > 0 && !strings.Contains(s.text[brace:end], `"msg"`) && !strings.Contains(s.text[brace:end], `"message"`) {
		end = brace // What follows is a payload, or the logger's context.
	}
	var hash uint64
	for i, count := 0, 0; i < len(s.words) && int(s.words[i].start) < end && count < mostWords; i++ {
		if w := s.words[i]; w.has&digits == 0 && (w.has&dashes == 0 || !isLetteredID(w.in(s.text))) && (!s.isValue(i) || slices.Contains(messageHashes[:], s.words[i-1].hash)) {
			hash, count = mix(hash, w.hash), count+1
		}
	}
	return short(hash)
}

// isLetteredID reports an ID with a prefix that happens to have no digit, such as "ORD-NAEECMK" or Ruby's "TID-ovplwaxk".
func isLetteredID(word string) bool {
	const longestPrefix = 4
	if strings.HasPrefix(word, "TID-") {
		return true
	}
	if !isScrambled(word) {
		return false
	}
	end := strings.IndexAny(word, "-_")
	return end >= 0 && end <= longestPrefix && !strings.ContainsAny(word[end+1:], "-_") && !mayFail(word[end+1:])
}

func (s *scanner) isLowerWord(i int) bool {
	w := s.words[i]
	return w.has == letters && s.before(i) == ' ' && s.text[w.start] >= 'a'
}

// isPartOfTime also takes the parts of an address or a decimal.
func (s *scanner) isPartOfTime(i int) bool {
	text := s.words[i].in(s.text)
	if n := len(text); n == len("2006-01-02") || n == len("2006-01-02T15") {
		if text[4] == '-' && text[7] == '-' && isNumber(text[:4]) {
			return true
		}
	}
	joins := func(a, b int) bool {
		return a >= 0 && b < len(s.words) && s.words[a].end+1 == s.words[b].start && (s.after(a) == '.' || s.after(a) == ':' || (s.after(a) == ',' && s.words[b].end-s.words[b].start == 3)) &&
			classOf[s.text[s.words[a].end-1]] == digits && classOf[s.text[s.words[b].start]] == digits
	}
	return (s.words[i].has == digits || len(text) <= len("000Z")) && (joins(i-1, i) || joins(i, i+1))
}

// isErlangProcess knows "pid=<0.123.0>" and "#PID<0.123.0>".
func (s *scanner) isErlangProcess(i int) bool {
	return i > 0 && s.before(i) == '<' && strings.EqualFold(s.words[i-1].in(s.text), "pid")
}

func (s *scanner) isKey(w word) bool {
	_, known := s.lookUp(w.hash)
	return known
}

func (s *scanner) before(i int) byte {
	if start := s.words[i].start; start > 0 {
		return s.text[start-1]
	}
	return 0
}

func (s *scanner) after(i int) byte {
	if end := int(s.words[i].end); end < len(s.text) {
		return s.text[end]
	}
	return 0
}

func (s *scanner) isValue(i int) bool { return s.words[i].isValue }

func (s *scanner) mentionOf(i int, label int32) (mention, bool) {
	w, l := s.words[i], s.labels[label]
	text := w.in(s.text)
	if l.kind == referenceLabel || w.has == digits && (l.kind == measureLabel || (s.after(i) == ' ' && i+1 < len(s.words) && units[s.words[i+1].in(s.text)])) {
		return mention{}, false
	}
	key, known := s.lookUp(w.hash)
	if !known {
		key, text, known = s.lookUpRespelled(text)
	} else if s.keys[key].field.isStem && s.before(i) == '/' && !isHexID(text) {
		return mention{}, false // Another folder may have a file of that name.
	} else if s.keys[key].field.isKind && !s.isValue(i) && inTrace(s.text[:w.start]) {
		return mention{}, false // Code has words such as "self" and "update" too.
	}
	m := mention{key: key, value: short(w.hash), label: label, shape: shapeOf(text), listed: s.isValue(i)}
	if w.has&digits == 0 && l.kind == kindLabel {
		m.shape = kindShape
	}
	if known {
		// "Waiting for parent order 12" is another order's line, and "could not process parent order 12" is not.
		return m, i < 3 || s.isValue(i) || !relatives[s.words[i-2].in(s.text)] || workVerbs[s.words[i-3].in(s.text)]
	}
	m.key = noKey
	return m, s.mayBeAnothers(m, text)
}

// inTrace reports that the start of a record, or of one in JSON, has reached a stack trace.
func inTrace(start string) bool {
	return containsAny(start, traceback, "\tat ", `\tat `, "   at ", "Stack trace:", "[stacktrace]", "goroutine ")
}

// lookUpRespelled finds a UUID in another spelling or by its start, or an ID with something stuck to it. It returns that part of the word.
func (x *index) lookUpRespelled(word string) (key int32, part string, known bool) {
	switch {
	case len(word) == uuidStart && isHexID(word):
		key, known = x.starts[hashOf(word)]
		known = known && key != noKey
	case len(word) == uuidDigits, len(word) == uuidLength && x.shapes[hexShape]:
		key, known = x.lookUp(respelledHash(word))
	case len(word) > uuidLength:
		for _, part := range [...]string{word[len(word)-uuidLength:], word[:uuidLength], w3cTrace(word)} {
			if key, known = x.lookUp(hashOf(part)); known {
				return key, part, true
			}
		}
	}
	if known {
		x.shapes[shapeOf(word)] = true // Other messages' IDs are spelled this way too.
	}
	return key, word, known
}

// mayBeAnothers reports a value that is no key, and looks like that of a message that is not wanted.
func (s *scanner) mayBeAnothers(m mention, text string) bool {
	switch l := s.labels[m.label]; {
	case m.shape == kindShape && m.listed:
		return s.shapes[kindShape]
	case !hasDigit(text) && (m.shape&prefixShapes == 0 || !isLetteredID(text)) && (!m.listed || (!isScrambled(text) && (!l.saysID || len(text) < 5))):
		return false
	case l.kind == messageLabel && (l.saysID || isHexID(text)):
		return true
	case m.shape == numberShape:
		// A much shorter number is a count, as in "reading: 1 validation error".
		return s.shapes[numberShape] && m.label != 0 && len(text)*2 >= s.shortestNumber
	}
	return s.shapes[m.shape]
}

var units = set(`ms s sec secs seconds milliseconds bytes kb mb KB MB`)
