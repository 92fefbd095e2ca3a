package logs

import "strings"

// word is a run of letters, digits, hyphens and underscores. Its hash ignores case.
type word struct {
	start, end int32
	hash       uint64
	has        byteClass
	// isValue means that it is a field's, as in name=word or "name": "word".
	isValue bool
}

type byteClass uint8

const (
	letters byteClass = 1 << iota
	digits
	dashes
)

var classOf = func() (classes [256]byteClass) {
	for b := range byte(128) {
		switch {
		case 'a' <= b|0x20 && b|0x20 <= 'z':
			classes[b] = letters
		case '0' <= b && b <= '9':
			classes[b] = digits
		case b == '-' || b == '_':
			classes[b] = dashes
		}
	}
	return classes
}()

func inWord(b byte) bool { return classOf[b] != 0 }

func hasDigit(text string) bool {
	for i := range len(text) {
		if classOf[text[i]] == digits {
			return true
		}
	}
	return false
}

// The hashes are FNV-1a's, as they are taken a byte at a time while the text is split.
const hashSeed, hashPrime = 14695981039346656037, 1099511628211

func mix(hash, next uint64) uint64 { return (hash<<5 ^ hash>>31 ^ next) * hashPrime }

func hashOf(text string) uint64 {
	hash := uint64(hashSeed)
	for i := range len(text) {
		hash = (hash ^ uint64(text[i]|0x20)) * hashPrime
	}
	return hash
}

func short(hash uint64) uint32 { return uint32(hash>>32 ^ hash) }

// appendWords splits a text. JSON's escapes, such as \n and \u0022, are no part of a word.
func appendWords(words []word, text string) []word {
	for at := 0; at < len(text); {
		if classOf[text[at]] == 0 {
			at += separatorLength(text, at)
			continue
		}
		w := word{start: int32(at), hash: hashSeed, isValue: len(words) > 0 && leadsToValue(text[words[len(words)-1].end:at])}
		for ; at < len(text) && classOf[text[at]] != 0; at++ {
			w.hash, w.has = (w.hash^uint64(text[at]|0x20))*hashPrime, w.has|classOf[text[at]]
		}
		w.end = int32(at)
		words = append(words, w)
	}
	return words
}

func leadsToValue(gap string) bool {
	if len(gap) > 8 || gap == ": " {
		return false
	}
	for i := range len(gap) {
		if gap[i] == ':' && len(gap) > 1 {
			return true
		}
	}
	return gap[0] == '='
}

func separatorLength(text string, at int) int {
	if text[at] != '\\' || at+1 == len(text) {
		return 1
	}
	switch text[at+1] {
	case 'n', 'r', 't', '\\':
		return 2
	case 'u':
		if strings.HasPrefix(text[at:], `\u00`) {
			return len(`\u0022`)
		}
	}
	return 1
}

func (w word) in(text string) string { return text[w.start:w.end] }

// phraseHash knows a run of words whatever the quotes, escapes and spaces between them.
func phraseHash(words []word) uint64 {
	hash := words[0].hash
	for _, w := range words[1:] {
		hash = mix(hash, w.hash)
	}
	return hash
}

const uuidLength, uuidDigits, uuidStart = 36, 32, 8

// respelledHash is the hash of a UUID without its hyphens, or of 32 digits with a UUID's.
func respelledHash(text string) uint64 {
	hash := uint64(hashSeed)
	for i := range len(text) {
		if len(text) == uuidDigits && (i == 8 || i == 12 || i == 16 || i == 20) {
			hash = (hash ^ '-') * hashPrime
		}
		if text[i] != '-' {
			hash = (hash ^ uint64(text[i]|0x20)) * hashPrime
		}
	}
	return hash
}

func isUUID(text string) bool {
	return len(text) == uuidLength && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-'
}

func isNumber(text string) bool {
	for i := range len(text) {
		if classOf[text[i]] != digits {
			return false
		}
	}
	return text != ""
}

// isHexID takes a UUID, an X-Ray ID or a run of hex, but not a date or a number.
func isHexID(text string) bool {
	return isUUID(text) || (len(text) >= 8 && (len(text) > len("26-Dec-2026") || !strings.Contains(text, "-")) && !strings.ContainsFunc(text, isNotHex) && strings.ContainsAny(text, "abcdefABCDEF") && hasDigit(text))
}

func isNotHex(r rune) bool { return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'f') && r != '-' }

// w3cTrace returns the trace ID of a traceparent or of "TRACE-SPAN".
func w3cTrace(text string) string {
	const trace, span = 32, 16
	if len(text) == len("00---01")+trace+span && strings.HasPrefix(text, "00-") {
		text = text[len("00-") : len(text)-len("-01")]
	}
	if len(text) == trace+1+span && text[trace] == '-' && isHexID(text) {
		return text[:trace]
	}
	return ""
}

// A shape is what the values of one field have in common, so that another message's value is known for one.
type shape uint32

const (
	uuidShape shape = iota + 1
	numberShape
	phraseShape
	// kindShape is that of a plain word after a label such as "type".
	kindShape
	// hexShape is that of a trace ID, or a UUID without its hyphens.
	hexShape
	// A word with no prefix has lengthShapes plus its length.
	lengthShapes
	// prefixShapes is set in the hash of a prefix such as "ord-", which says by itself what a word names.
	prefixShapes shape = 1 << 31
)

func shapeOf(text string) shape {
	n := 0
	for n < len(text) && classOf[text[n]] == letters {
		n++
	}
	switch {
	case isUUID(text):
		return uuidShape
	case isNumber(text):
		return numberShape
	case len(text) == uuidDigits && isHexID(text) && !strings.Contains(text, "-"):
		return hexShape
	case n > 0 && n < len(text)-1 && (classOf[text[n]] == dashes || (n <= 4 && isNumber(text[n:]))):
		return prefixShapes | shape(short(hashOf(text[:n])))
	}
	return lengthShapes + shape(len(text))
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// nameParts splits "orderId", "order_id" or "ORDER-ID" into lower-case words.
func nameParts(name string) (parts []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		ends := i == len(name) || classOf[name[i]] != letters
		if ends || (i > start && name[i] <= 'Z' && name[i-1] >= 'a') {
			if i > start {
				parts = append(parts, strings.ToLower(name[start:i]))
			}
			if start = i; ends {
				start++
			}
		}
	}
	return parts
}
