package logs

import (
	"iter"
	"slices"
	"strings"
)

const (
	uuidLength  = 36
	maxRequests = 4
)

// marks are the IDs in a record.
type marks struct {
	names   []int32
	foreign bool
	// requests holds request IDs, then trace IDs. leading means that the logger put the first in its prefix.
	requests []string
	leading  bool
}

func inWord(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' || b == '-' || b == '_'
}

// wordsOf yields where each word starts and ends.
func wordsOf(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for at := 0; at < len(text); at++ {
			start := at
			for at < len(text) && inWord(text[at]) {
				at++
			}
			if at > start && !yield(start, at) {
				return
			}
		}
	}
}

func hasDigit(word string) bool { return strings.ContainsAny(word, "0123456789") }

// searchable turns down an ID that any line might hold by chance.
func searchable(id string) bool {
	if strings.Trim(id, "0123456789") == "" {
		return len(id) >= 6
	}
	return len(id) >= 6 || (len(id) >= 2 && hasDigit(id)) || strings.ContainsAny(id, "-_")
}

// isHexID takes a UUID, an X-Ray ID or a run of hex, but not a date or a number.
func isHexID(word string) bool {
	if len(word) == uuidLength && strings.Count(word, "-") == 4 {
		return true
	}
	return len(word) >= 8 && strings.Trim(word, "0123456789abcdef-") == "" && strings.ContainsAny(word, "abcdef") && hasDigit(word)
}

// w3cTrace returns the trace ID of a traceparent, of "TRACE-SPAN", or of a word that could be one by itself.
func w3cTrace(word string) string {
	const trace, span = 32, 16
	if len(word) == len("00---01")+trace+span && strings.HasPrefix(word, "00-") {
		word = word[len("00-") : len(word)-len("-01")]
	}
	if (len(word) == trace || (len(word) == trace+1+span && word[trace] == '-')) && isHexID(word) {
		return word[:trace]
	}
	return ""
}

// scan finds the IDs in a record. A request ID counts only if it is labelled or
// in the logger's prefix: any other may be a customer's, shared by unrelated lines.
func (j *Joiner) scan(text string) (m marks) {
	var label, beforeLabel string
	var traces []string
	inPrefix := true
	for start, end := range wordsOf(text) {
		word := text[start:end]
		names := j.lookUp(word)
		for _, i := range names {
			if !slices.Contains(m.names, i) {
				m.names = append(m.names, i)
			}
		}
		if trace := w3cTrace(word); trace != "" && (trace != word || strings.HasSuffix(text[:start], ",")) {
			traces = append(traces, trace)
		}
		if len(word) >= 2 && (hasDigit(word) || (len(word) >= 5 && strings.IndexByte(`="`, text[max(start-1, 0)]) >= 0)) {
			bracketed := start > 0 && text[start-1] == '[' && end < len(text) && strings.IndexByte("], ", text[end]) >= 0
			switch kind := labelKind(beforeLabel, label, word); {
			case kind == requestLabel:
				m.requests = append(m.requests, word)
			case kind == traceLabel:
				traces = append(traces, word)
			case kind == messageLabel:
				m.foreign = m.foreign || names == nil
			case (inPrefix || bracketed) && isHexID(word), strings.HasPrefix(word, "req-"), strings.HasPrefix(word, "req_") && hasDigit(word):
				if m.leading = m.leading || inPrefix; inPrefix {
					m.requests = slices.Insert(m.requests, 0, word)
				} else {
					m.requests = append(m.requests, word)
				}
			}
		}
		inPrefix = inPrefix && (hasDigit(word) || levels[word] != unlevelled)
		beforeLabel, label = label, word
	}
	for _, id := range traces {
		// An all-zero trace ID means that there is none.
		if strings.Trim(id, "0-") != "" {
			m.requests = append(m.requests, id)
		}
	}
	m.requests = distinct(m.requests)
	return m
}

func distinct(ids []string) []string {
	kept := ids[:0]
	for _, id := range ids {
		if len(kept) < maxRequests && !slices.Contains(kept, id) {
			kept = append(kept, id)
		}
	}
	return kept
}

// lookUp also finds a UUID with something stuck to either end.
func (j *Joiner) lookUp(word string) []int32 {
	names := j.byID[word]
	if names == nil && len(word) > uuidLength {
		if names = j.byID[word[len(word)-uuidLength:]]; names == nil {
			names = j.byID[word[:uuidLength]]
		}
	}
	return names
}

type label int

const (
	noLabel label = iota
	requestLabel
	traceLabel
	messageLabel
)

var labelEndings = map[string]label{
	"request": requestLabel, "req": requestLabel, "invocation": requestLabel, "execution": requestLabel,
	"trace": traceLabel, "correlation": traceLabel, "corr": traceLabel, "root": traceLabel,
	"message": messageLabel, "msg": messageLabel,
}

// labelKind reads the one or two words before a value: "aws_request_id", "Request ID", "trace".
func labelKind(first, second, value string) label {
	if len(second) < 2 || len(second) > 32 || hasDigit(second) {
		return noLabel
	}
	name := strings.ToLower(second)
	if name == "id" {
		name = strings.ToLower(first) + name
	}
	if name == "rid" {
		return requestLabel
	}
	stem, isID := strings.CutSuffix(name, "id")
	if !isID {
		// Without "ID" the label is an ordinary word, so the value must look like one.
		if isHexID(value) || (len(value) >= 3 && hasDigit(value) && value[0] > '9') {
			return labelEndings[name]
		}
		return noLabel
	}
	stem = strings.TrimRight(stem, "_-")
	for ending, kind := range labelEndings {
		if strings.HasSuffix(stem, ending) {
			return kind
		}
	}
	return noLabel
}
