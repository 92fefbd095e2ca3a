package logs

import (
	"strings"
)

type labelKind uint8

const (
	otherLabel labelKind = iota
	requestLabel
	traceLabel
	messageLabel
	threadLabel
	measureLabel
	kindLabel
	// referenceLabel comes before a value of another message than the record's, as in "parentOrderId".
	referenceLabel
)

// label is the one or two words before a value: "aws_request_id", "Request ID", "order".
type label struct {
	kind labelKind
	// noun is what it names, and saysID means that "ID" follows that.
	noun   string
	saysID bool
}

var labelKinds = map[string]labelKind{
	"request": requestLabel, "req": requestLabel, "invocation": requestLabel, "execution": requestLabel, "r": requestLabel,
	"trace": traceLabel, "correlation": traceLabel, "corr": traceLabel, "root": traceLabel, "job": traceLabel, "j": traceLabel,
	"message": messageLabel, "msg": messageLabel,
	"thread": threadLabel, "t": threadLabel, "p": threadLabel, "process": threadLabel, "worker": threadLabel, "task": threadLabel,
	"goroutine": threadLabel, "fiber": threadLabel, "hostname": threadLabel, "pod": threadLabel,
}

var (
	relatives = set(`parent previous prev related causation replaces`)
	// referringWords may come before such a value, as in "locked by".
	referringWords = set(`by as of than`)
)

func newLabel(text string) (l label) {
	parts := nameParts(text)
	if n := len(parts); n > 1 && (idWords[parts[n-1]] || parts[n-1] == "name") {
		l.saysID, parts = true, parts[:n-1]
	}
	if len(parts) == 0 {
		return l
	}
	l.noun = parts[len(parts)-1]
	if noun, cut := strings.CutSuffix(l.noun, "id"); cut && noun != "" && (len(noun) > 3 || labelKinds[noun] != otherLabel) {
		l.noun, l.saysID = noun, true
	}
	if l.kind = labelKinds[l.noun]; (len(l.noun) == 1 || l.noun == "job") && !l.saysID {
		l.kind = otherLabel
	} else if measures[l.noun] && !l.saysID {
		l.kind = measureLabel
	} else if kinds[l.noun] && !l.saysID {
		l.kind = kindLabel
	} else if relatives[parts[0]] {
		l.kind = referenceLabel
	}
	return l
}

func (s *scanner) labelOf(i int) int32 {
	if i == 0 || s.words[i-1].has&digits != 0 {
		return 0
	}
	first, last := s.words[i-1], s.words[i-1]
	if i > 1 && last.end-last.start <= 4 && s.words[i-2].has&digits == 0 && isLabelEnd(last.in(s.text)) && !strings.Contains(s.text[s.words[i-2].end:last.start], "[") {
		first = s.words[i-2]
	}
	hash := mix(first.hash, last.hash)
	at, known := s.labelIndex[hash]
	if !known && len(s.labels) < maxLabels {
		at, s.labelIndex[hash] = int32(len(s.labels)), int32(len(s.labels))
		s.labels = append(s.labels, newLabel(strings.Clone(s.text[first.start:last.end])))
	}
	return at
}

func isLabelEnd(word string) bool {
	return strings.EqualFold(word, "id") || strings.EqualFold(word, "name")
}
