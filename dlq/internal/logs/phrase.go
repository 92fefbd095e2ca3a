package logs

import (
	"strings"
)

// scanPhrase takes a key of several words, such as an address, a path or a whole body, and returns its length.
func (s *scanner) scanPhrase(i int) (length int) {
	m := mention{key: noKey, shape: phraseShape}
	var lengths []int
	if s.mayHave(s.words[i].hash) {
		lengths = s.phrases[s.words[i].hash]
	}
	for _, n := range lengths {
		if n > length && i+n <= len(s.words) {
			if key, known := s.byHash[phraseHash(s.words[i:i+n])]; known && s.isWhole(&s.keys[key], i, i+n-1) {
				m.key, length = key, n
			}
		}
	}
	if length == 0 && (i == 0 || len(s.phraseLabels) == 0 || s.after(i) == ' ') {
		return 0
	}
	if i > 0 && s.words[i-1].has&digits == 0 {
		// What stands where a key once stood is another message's.
		if place := mix(mix(s.words[i-1].hash, uint64(s.before(i))), uint64(s.after(i))); length > 0 {
			s.phraseLabels[place] = true
		} else if !s.phraseLabels[place] {
			return 0
		}
	} else if length == 0 {
		return 0
	}
	m.label, m.listed, m.value = s.labelOf(i), s.isValue(i), short(s.nameHash(i))
	s.mentions, s.offsets = append(s.mentions, m), append(s.offsets, int(s.words[i].start))
	return length
}

// respelled undoes JSON's escape of a slash, and the plus that an S3 event has for a space.
var respelled = strings.NewReplacer(`\/`, "/", "+", " ")

// isWhole reports that the words from first to last are the key, and not part of something longer.
func (s *scanner) isWhole(k *key, first, last int) bool {
	start, rest := s.words[first].start, s.text[s.words[last].end:]
	if k.field.name != bodyField {
		goesOn := len(rest) > 1 && strings.IndexByte("./@", rest[0]) >= 0 && inWord(rest[1])
		return !goesOn && s.before(first) != '.' && strings.Contains(respelled.Replace(lineBreaks.Replace(k.value)), respelled.Replace(s.text[start:s.words[last].end]))
	}
	if end := k.value[len(k.value)-1]; end == '}' || end == ']' {
		rest = strings.TrimLeft(rest, " \n\"'\\")
		return rest != "" && (rest[0] == '}' || rest[0] == ']')
	}
	return len(rest) < 2 || rest[0] != ' ' || !inWord(rest[1])
}
