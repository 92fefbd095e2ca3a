package group

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
)

// Text is a masked error, and how many messages have it.
type Text struct {
	// Code is the error's code or type. Texts with different codes never merge.
	Code   string
	Masked string
	Count  int
}

// Group is the texts that are one error.
type Group struct {
	Code string
	// Identity is the template in a form that does not depend on which of its texts were seen.
	Identity string
	// Title is the commonest text, with what differs among them replaced.
	Title string
	// Patterns let a Matcher place texts that were not seen.
	Patterns []string
	// Members are indexes into the texts.
	Members []int
}

// template is texts that have been found alike so far.
type template struct {
	tokens  []token
	members []int
	count   int
}

// Merge groups texts. The groups depend on the set of texts and their counts, never on their order.
func Merge(texts []Text) []Group {
	byCode := map[string][]*template{}
	for i, text := range texts {
		byCode[text.Code] = append(byCode[text.Code], &template{tokenize(text.Code, text.Masked), []int{i}, text.Count})
	}
	var groups []Group
	for _, errorCode := range slices.Sorted(maps.Keys(byCode)) {
		templates := generalize(mergeIdentical(byCode[errorCode]), errorCode != "")
		groups = append(groups, collect(errorCode, templates, texts)...)
	}
	return groups
}

// Identity is that of the Group that a text forms by itself.
func Identity(errorCode, masked string) string { return identity(tokenize(errorCode, masked)) }

// maxRounds bounds the passes. Each pass that changes something adds at least one wildcard.
const maxRounds = 8

func generalize(templates []*template, hasCode bool) []*template {
	for range maxRounds {
		changed := joinVariables(templates)
		for _, alike := range byLength(templates) {
			for i := range alike[0].tokens {
				changed = wildcardPosition(alike, i, hasCode) || changed
			}
		}
		if !changed && !wildcardRareWords(templates) && !absorbIntoWildcards(templates) {
			break
		}
		templates = mergeIdentical(templates)
	}
	return templates
}

// mergeIdentical makes one template of those with the same pattern, and sorts them by it.
func mergeIdentical(templates []*template) []*template {
	byPattern := make(map[string]*template, len(templates))
	for _, t := range templates {
		key := pattern(t.tokens)
		first := byPattern[key]
		if first == nil {
			byPattern[key] = t
			continue
		}
		first.members, first.count = append(first.members, t.members...), first.count+t.count
		for i, other := range t.tokens {
			// Quotes can give one word two classes. The class that is less likely to vary wins, whatever the order.
			first.tokens[i].class = max(first.tokens[i].class, other.class)
		}
	}
	merged := make([]*template, 0, len(byPattern))
	for _, key := range slices.Sorted(maps.Keys(byPattern)) {
		merged = append(merged, byPattern[key])
	}
	return merged
}

func byLength(templates []*template) map[int][]*template {
	lengths := map[int][]*template{}
	for _, t := range templates {
		lengths[len(t.tokens)] = append(lengths[len(t.tokens)], t)
	}
	return lengths
}

// joinVariables masks serials, hosts and would-be HTTP statuses where other texts have a variable.
func joinVariables(templates []*template) (changed bool) {
	counts := make(map[string]int, len(templates))
	for _, t := range templates {
		counts[identity(t.tokens)] += t.count
	}
	for _, t := range templates {
		var positions []int
		for i, word := range t.tokens {
			if word.class == serial || word.class == host || word.class == status {
				positions = append(positions, i)
			}
		}
		// Each by itself, and then all together.
		for _, try := range append(slices.Collect(slices.Chunk(positions, 1)), positions) {
			masked, needed := slices.Clone(t.tokens), 1
			for _, i := range try {
				if masked[i].class == status {
					// One stray number does not make a hundred 503s a quantity.
					needed = (t.count + 3) / 4
				}
				masked[i] = variableToken
			}
			if len(try) > 0 && counts[identity(masked)] >= needed {
				t.tokens = slices.CompactFunc(masked, func(a, b token) bool { return a.class == variable && b.class == variable })
				changed = true
				break
			}
		}
	}
	return changed
}

// valuesNeeded is how many different words of a class make a position a variable.
var valuesNeeded = [...]float64{serial: 4, host: 4, entity: 3, plain: 5, phrase: 8, code: 8, schemaName: 20}

// A position with twice the values needed is certainly a variable: even words that could be
// outcomes become wildcards there, and little context is needed.
const strongVariety = 2

var seed = maphash.MakeSeed()

// wildcardPosition puts a wildcard at position i of templates that differ only there, if it takes many values.
func wildcardPosition(templates []*template, i int, hasCode bool) (changed bool) {
	if len(templates) < 2 {
		return false
	}
	buckets := map[uint64][]*template{}
	for _, t := range templates {
		if t.tokens[i].class < status {
			rest := hashWithout(t.tokens, i)
			buckets[rest] = append(buckets[rest], t)
		}
	}
	for _, bucket := range buckets {
		if len(bucket) < 2 {
			continue
		}
		strength := variety(bucket, i) / varietyNeeded(bucket[0].tokens, i, hasCode)
		for _, t := range bucket {
			if word := t.tokens[i]; word.class != wildcard && (strength >= strongVariety || (strength >= 1 && word.class != outcome)) {
				t.tokens[i], changed = wildcardToken, true
			}
		}
	}
	return changed
}

func hashWithout(tokens []token, skip int) (sum uint64) {
	for i, t := range tokens {
		if i != skip {
			sum = sum*1099511628211 + maphash.String(seed, t.key)
		}
	}
	return sum
}

// variety weighs the different words at a position. One or more is enough for a variable.
func variety(bucket []*template, i int) float64 {
	var counts [outcome + 1]float64
	seen := make(map[string]bool, len(bucket))
	for _, t := range bucket {
		if word := t.tokens[i]; !seen[word.key] {
			seen[word.key] = true
			counts[word.class]++
		}
	}
	sum := counts[wildcard] + counts[variable]/valuesNeeded[plain]
	for c := serial; c < outcome; c++ {
		sum += counts[c] / valuesNeeded[c]
	}
	return sum + 1e-9
}

// varietyNeeded is higher where little fixed text would remain, and for the first word.
func varietyNeeded(tokens []token, i int, hasCode bool) float64 {
	context := 0
	if hasCode {
		context = 2
	}
	for j, t := range tokens {
		if j != i && !t.varies() {
			context++
		}
	}
	switch {
	case context == 0:
		return 20
	case context == 1, i == 0 && !hasCode && context < 4:
		return strongVariety
	}
	return 1
}

// collect makes a Group of the templates with each identity.
func collect(errorCode string, templates []*template, texts []Text) []Group {
	var groups []Group
	index := map[string]int{}
	for _, t := range templates {
		key := identity(t.tokens)
		if _, ok := index[key]; !ok {
			index[key] = len(groups)
			groups = append(groups, Group{Code: errorCode, Identity: key})
		}
		g := &groups[index[key]]
		g.Members = append(g.Members, t.members...)
		if slices.Contains(t.tokens, wildcardToken) {
			g.Patterns = append(g.Patterns, pattern(t.tokens))
		}
	}
	for i := range groups {
		groups[i].Title = title(groups[i].Members, texts)
	}
	return groups
}

func title(members []int, texts []Text) string {
	best := texts[slices.MinFunc(members, func(a, b int) int {
		return cmp.Or(cmp.Compare(texts[b].Count, texts[a].Count), cmp.Compare(texts[a].Masked, texts[b].Masked))
	})]
	if len(members) == 1 {
		return best.Masked
	}
	own := slices.DeleteFunc(words(best.Masked), func(t token) bool { return t.varies() || units[strings.ToLower(t.key)] })
	differs := make([]bool, len(own))
	for _, member := range members {
		other := texts[member].Masked
		theirs := words(other)
		for i, word := range own {
			differs[i] = differs[i] || !slices.ContainsFunc(theirs, func(t token) bool {
				return other[t.start:t.end] == best.Masked[word.start:word.end]
			})
		}
	}
	var out strings.Builder
	at := int32(0)
	for i, word := range own {
		if differs[i] {
			out.WriteString(best.Masked[at:word.start] + anything)
			at = word.end
		}
	}
	return out.String() + best.Masked[at:]
}
