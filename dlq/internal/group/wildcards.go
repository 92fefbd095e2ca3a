package group

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// wildcardRareWords handles texts in which several words vary together, so that no two
// differ in only one. The words that are far rarer than the rest of their text become
// wildcards, if many texts then agree and few of those occur twice.
func wildcardRareWords(templates []*template) (changed bool) {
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
				values[t.tokens[slices.Index(opened[t], wildcardToken)].key] = true
			}
		}
		if once < fewestTexts || once*2 < len(bucket) || len(values) < fewestValues {
			continue
		}
		for _, t := range bucket {
			// With this many different names, a word that ends like a participle is taken for a name too.
			if !hidesOutcome(t.tokens, opened[t]) || (t.count == 1 && once >= strongVariety*fewestTexts) {
				t.tokens, changed = opened[t], true
			}
		}
	}
	return changed
}

func hidesOutcome(tokens, opened []token) bool {
	for i, word := range tokens {
		if word.class == outcome && opened[i] == wildcardToken {
			return true
		}
	}
	return false
}

// withoutRare replaces the rare words with wildcards. It returns nil if there are fewer
// than two, or if any is a code or a name from the schema.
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
		tokens[i] = wildcardToken
		rare++
	}
	if rare < 2 {
		return nil
	}
	return tokens
}

// absorbIntoWildcards moves each template that fits the wildcards of a wider template into the wider one.
func absorbIntoWildcards(templates []*template) (changed bool) {
	var matcher Matcher
	var wide [][]token
	for _, t := range templates {
		if slices.Contains(t.tokens, wildcardToken) {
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

// Matcher finds the group of a text that was not part of the merge, by the groups' Patterns.
// Once filled, it is safe for concurrent use.
type Matcher struct {
	patterns map[patternKey][]wildcardPattern
}

type patternKey struct {
	code   string
	length int
}

type wildcardPattern struct {
	keys      []string
	wildcards int
	value     int
}

// Add makes texts that fit the pattern match value.
func (m *Matcher) Add(errorCode, pattern string, value int) {
	if m.patterns == nil {
		m.patterns = map[patternKey][]wildcardPattern{}
	}
	keys := strings.Split(strings.TrimSuffix(pattern, "\x00"), "\x00")
	key := patternKey{errorCode, len(keys)}
	m.patterns[key] = append(m.patterns[key], wildcardPattern{keys, strings.Count(pattern, wildcardToken.key), value})
}

// Match returns the value of the widest pattern that the text fits.
func (m *Matcher) Match(errorCode, masked string) (value int, ok bool) {
	return m.match(errorCode, tokenize(errorCode, masked))
}

func (m *Matcher) match(errorCode string, tokens []token) (value int, ok bool) {
	widest := 0
	for _, p := range m.patterns[patternKey{errorCode, len(tokens)}] {
		if p.wildcards > widest && slices.EqualFunc(p.keys, tokens, fits) {
			value, widest = p.value, p.wildcards
		}
	}
	return value, widest > 0
}

func fits(key string, word token) bool {
	return key == word.key || (key == wildcardToken.key && word.class < outcome)
}

// Seal replaces a pattern's words with one hash, and keeps only where its wildcards are.
func Seal(errorCode, pattern string) string {
	var places strings.Builder
	for key := range strings.SplitSeq(strings.TrimSuffix(pattern, "\x00"), "\x00") {
		if key == wildcardToken.key {
			places.WriteByte('*')
		} else {
			places.WriteByte('.')
		}
	}
	sum := sha256.Sum256([]byte(errorCode + "\x00" + pattern))
	return fmt.Sprintf("%s %x", places.String(), sum[:8])
}

// MatchSealed returns the index of the widest sealed pattern that the text fits.
func MatchSealed(sealed []string, errorCode, masked string) (index int, ok bool) {
	tokens, widest := tokenize(errorCode, masked), 0
	for i, candidate := range sealed {
		places, _, _ := strings.Cut(candidate, " ")
		wildcards := strings.Count(places, "*")
		if len(places) != len(tokens) || wildcards <= widest {
			continue
		}
		opened := slices.Clone(tokens)
		for at, word := range tokens {
			if places[at] == '*' && fits(wildcardToken.key, word) {
				opened[at] = wildcardToken
			}
		}
		if Seal(errorCode, pattern(opened)) == candidate {
			index, widest = i, wildcards
		}
	}
	return index, widest > 0
}
