package logs

import (
	"slices"
	"strings"
)

// This file finds the request, trace and thread that logged a record.

// scanScope takes a word that says which request or thread logged the record. A request ID counts
// only if it is labelled or in the logger's prefix: any other may be a customer's, shared by unrelated lines.
func (s *scanner) scanScope(i int, l label, inPrefix, inFirstLine bool) bool {
	w := s.words[i]
	text := w.in(s.text)
	numbered := w.has&digits != 0
	// Without "ID" a label is an ordinary word, so the value must look like an ID.
	labelled := len(text) >= 2 && ((l.saysID && (numbered || len(text) >= 5)) || (numbered && w.has&letters != 0 && len(text) >= 3 && (text[0] > '9' || isHexID(text))))
	inHeader := inFirstLine && w.start < headerBytes && !s.pastHeader && s.text[0] != '{'
	bracketed := s.before(i) == '[' && strings.IndexByte("], ", s.after(i)) >= 0
	switch trace := w3cTrace(text); {
	case trace != "":
		s.addTrace(trace)
	case labelled && l.kind == traceLabel, len(text) == 32 && s.before(i) == ',' && isHexID(text):
		s.addTrace(text)
	case labelled && l.kind == requestLabel && text != "undefined":
		s.addRequest(w.hash)
	case numbered && l.kind != messageLabel && (inPrefix || bracketed) && isHexID(text), numbered && (strings.HasPrefix(text, "req-") || strings.HasPrefix(text, "req_")):
		if s.addRequest(w.hash); inPrefix && !s.leading {
			s.leading = true
			at := max(slices.Index(s.requests, w.hash), 0)
			s.requests[0], s.requests[at] = s.requests[at], s.requests[0]
		}
	case inFirstLine && l.kind == threadLabel && (s.isValue(i) || (inHeader && numbered && len(text) <= 3 && s.before(i) != ':')), inHeader && s.isThreadName(i):
		if !s.isKey(w) && (len(text) < 6 || !s.shapes[shapeOf(text)]) {
			// A number tells threads apart, so a bare name before it was the logger's.
			if s.threadIsGuess && numbered {
				s.thread = 0
			}
			s.threadIsGuess = s.thread == 0 && !numbered && bracketed
			s.thread = short(mix(uint64(s.thread), s.nameHash(i)))
			return true
		}
		return false
	default:
		return false
	}
	return true
}

// nameHash covers a name such as "Container#0-1" or "Thread-3 (run)" up to the quote or space after it.
func (s *scanner) nameHash(i int) uint64 {
	rest := s.text[s.words[i].start:]
	if end := strings.IndexAny(rest, "\"', \t\n]}|>"); end >= 0 {
		rest = rest[:end]
	}
	return hashOf(strings.TrimSuffix(rest, ":"))
}

var threadWords = []string{"thread", "worker", "tid-", "task", "pool", "exec", "consumer", "listener", "process-"}

// isThreadName knows "pool-1-thread-3", "TID-1x9k", "[7]", "|7|" and "#7]" in a logger's prefix.
func (s *scanner) isThreadName(i int) bool {
	w := s.words[i]
	text := w.in(s.text)
	switch {
	case w.has&digits == 0:
		return strings.HasPrefix(text, "TID-") || (s.thread == 0 && strings.HasSuffix(s.text[:w.start], " [") && s.after(i) == ']' && text[0] >= 'a' && levels[strings.ToUpper(text)] == unlevelled)
	case w.has == digits && s.before(i) != 0 && slices.Contains([]string{"<>", "()", "||"}, string([]byte{s.before(i), s.after(i)})):
		// Only beside the level, as a sentence can have such a number too.
		return (i > 0 && levels[s.words[i-1].in(s.text)] != unlevelled) || (i+1 < len(s.words) && levels[s.words[i+1].in(s.text)] != unlevelled)
	case s.before(i) == '<' && s.after(i) == '>' && len(text) <= len("worker-99") && text[0] > '9':
		return true
	case s.after(i) == ']' && (len(text) <= 24 || (s.before(i) == '[' && w.has&dashes != 0 && !isUUID(text))):
		// A bracket straight after a word has a code: .NET's event number, or an SQLSTATE.
		isCode := s.before(i) == '[' && w.start >= 2 && inWord(s.text[w.start-2]) && w.has&dashes == 0
		return !isCode && (w.has&letters != 0 && text[0] > '9' || s.before(i) == '#' || (s.before(i) == '[' && w.has == digits))
	case w.has&letters == 0 || text[0] <= '9' || isUUID(text):
		return false
	}
	// A class such as Sqs2Consumer is no thread, as a thread's number comes last.
	if namesThread(text) {
		return w.has&dashes != 0 || classOf[text[len(text)-1]] == digits
	}
	// Any other name needs a small number, and the logger's mark after it.
	rest, name := s.text[w.end:], strings.TrimRight(text, "0123456789")
	return strings.HasSuffix(name, "-") && len(text)-len(name) <= 2 && (strings.HasPrefix(rest, " - ") || strings.HasPrefix(strings.TrimPrefix(rest, " "), "|"))
}

func namesThread(text string) bool { return containsAny(strings.ToLower(text), threadWords...) }

func (s *scanner) addTrace(id string) {
	// An all-zero trace ID means that there is none.
	if strings.Trim(id, "0-") != "" {
		s.traces = append(s.traces, hashOf(id))
	}
}

func (s *scanner) addRequest(id uint64) {
	if len(s.requests) < maxRequests && !slices.Contains(s.requests, id) {
		s.requests = append(s.requests, id)
	}
}
