package group

import (
	"slices"
	"strings"
)

// openRare handles texts in which several words vary together, so that no two
// differ in only one. It opens the words that are far rarer than the rest of
// their text, where many texts then agree and hardly any was seen twice.
func openRare(templates []*template) (changed bool) {
	const fewestTexts, fewestValues = 8, 5
	frequency := map[string]int{}
	for _, t := range templates {
		for _, word := range t.tokens {
			frequency[word.key]++
		}
	}
	opened := map[*template][]token{}
	buckets := map[string][]*template{}
	for _, t := range templates {
		if tokens := withoutRare(t.tokens, frequency); tokens != nil {
			key := identity(tokens)
			opened[t], buckets[key] = tokens, append(buckets[key], t)
		}
	}
	for _, bucket := range buckets {
		once, values := 0, map[string]bool{}
		for _, t := range bucket {
			if t.count == 1 && !hidesOutcome(t.tokens, opened[t]) {
				once++
				values[t.tokens[slices.Index(opened[t], holeToken)].key] = true
			}
		}
		if once < fewestTexts || once*2 < len(bucket) || len(values) < fewestValues {
			continue
		}
		for _, t := range bucket {
			// Among enough names, one that ends like a participle is a name too.
			if !hidesOutcome(t.tokens, opened[t]) || (t.count == 1 && once >= beyondDoubt*fewestTexts) {
				t.tokens, changed = opened[t], true
			}
		}
	}
	return changed
}

func hidesOutcome(tokens, opened []token) bool {
	for i, word := range tokens {
		if word.class == outcome && opened[i] == holeToken {
			return true
		}
	}
	return false
}

// withoutRare returns nil unless the rare words are two or more, all able to vary, and the lesser part.
func withoutRare(tokens []token, frequency map[string]int) []token {
	var counts []int
	for _, word := range tokens {
		if !word.varies() {
			counts = append(counts, frequency[word.key])
		}
	}
	const fewestKept = 3
	if len(counts) < fewestKept+2 {
		return nil
	}
	slices.Sort(counts)
	usual, rare := counts[len(counts)/2], 0
	tokens = slices.Clone(tokens)
	for i, word := range tokens {
		if word.varies() || frequency[word.key]*3 > usual {
			continue
		}
		if word.class >= code && word.class != outcome {
			return nil
		}
		tokens[i] = holeToken
		rare++
	}
	if rare < 2 {
		return nil
	}
	return tokens
}

// fillHoles moves each template that fits the holes of a wider one into that one.
func fillHoles(templates []*template) (changed bool) {
	var matcher Matcher
	var wide [][]token
	for _, t := range templates {
		if slices.Contains(t.tokens, holeToken) {
			matcher.Add("", pattern(t.tokens), len(wide))
			wide = append(wide, slices.Clone(t.tokens))
		}
	}
	for _, t := range templates {
		if i, ok := matcher.match("", t.tokens); ok && pattern(wide[i]) != pattern(t.tokens) {
			t.tokens, changed = slices.Clone(wide[i]), true
		}
	}
	return changed
}

// Matcher places a text among the Patterns of groups that were merged without it.
// Once filled, it is safe for concurrent use.
type Matcher struct{ patterns map[patternKey][]widePattern }

type patternKey struct {
	code   string
	length int
}

type widePattern struct {
	keys  []string
	holes int
	value int
}

// Add makes texts that fit the pattern match value.
func (m *Matcher) Add(errorCode, pattern string, value int) {
	if m.patterns == nil {
		m.patterns = map[patternKey][]widePattern{}
	}
	keys := strings.Split(strings.TrimSuffix(pattern, "\x00"), "\x00")
	key := patternKey{errorCode, len(keys)}
	m.patterns[key] = append(m.patterns[key], widePattern{keys, strings.Count(pattern, holeToken.key), value})
}

// Match returns the value of the widest pattern that the text fits.
func (m *Matcher) Match(errorCode, masked string) (value int, ok bool) {
	return m.match(errorCode, tokenize(errorCode, masked))
}

func (m *Matcher) match(errorCode string, tokens []token) (value int, ok bool) {
	widest := 0
	for _, p := range m.patterns[patternKey{errorCode, len(tokens)}] {
		if p.holes > widest && slices.EqualFunc(p.keys, tokens, fits) {
			value, widest = p.value, p.holes
		}
	}
	return value, widest > 0
}

func fits(key string, word token) bool {
	return key == word.key || (key == holeToken.key && word.class < outcome)
}
