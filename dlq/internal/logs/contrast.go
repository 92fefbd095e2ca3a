package logs

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// This file compares the lines of dead letters with those of healthy messages.

// fewestHealthy messages show what is usual.
const fewestHealthy = 8

// tokensOf keeps signs such as "!!", which may stand for a level.
func tokensOf(text string) []string {
	return strings.FieldsFunc(text[:min(len(text), maxBody)], isTokenBreak)
}

func isTokenBreak(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune(`"'\,.;:=|(){}[]`, r)
}

// spoken is a line of some message's, by its name or because it follows one that has it.
type spoken struct {
	tokens []string
	named  bool
	reading
}

func (n spoken) hasAll(tokens []string) bool {
	return !slices.ContainsFunc(tokens, func(token string) bool { return !slices.Contains(n.tokens, token) })
}

// linesByMessage returns the lines of each dead letter, and of each other message.
func (l *linker) linesByMessage(events []replayed) (dead, others [][]spoken) {
	type speaker struct {
		holder int32
		value  uint32
	}
	type lane struct {
		streamKey
		thread uint32
	}
	current, lines := map[lane]speaker{}, map[speaker][]spoken{}
	for _, e := range events {
		marks := l.scan(e.Text)
		at, subjects := lane{e.streamKey, marks.thread}, l.of(&record{stream: &stream{}}, marks.mentions)
		switch {
		case len(subjects) == 0:
		case len(subjects) > 1 || (subjects[0].key != noKey && !subjects[0].sure):
			delete(current, at)
		case subjects[0].key == noKey:
			current[at] = speaker{noKey, subjects[0].value}
		default:
			current[at] = speaker{holder: l.keys[subjects[0].key].holders[0]}
		}
		if who, known := current[at]; known {
			lines[who] = append(lines[who], spoken{tokensOf(e.Text), len(subjects) > 0, e.reading})
		}
	}
	for who, own := range lines {
		if who.holder == noKey {
			others = append(others, own)
		} else {
			dead = append(dead, own)
		}
	}
	return dead, others
}

// contrast is how the lines of dead letters differ from those of healthy messages.
type contrast struct {
	// opening holds the tokens of the line that first names a healthy message.
	opening []string
	// lead holds the tokens that the lines of known failures share. loud means that many of those are.
	loud  bool
	lead  []string
	usual map[string]bool
	// telling counts the dead letters that have each of the tokens that only failures have, and told those that have any.
	telling map[string]int
	told    int
}

func (c *contrast) opens(n spoken) bool { return n.named && n.hasAll(c.opening) }

func (c *contrast) tells(n spoken) bool {
	return !c.opens(n) && slices.ContainsFunc(n.tokens, func(token string) bool { return c.telling[token] > 0 }) &&
		c.looksLikeFailure(n)
}

// looksLikeFailure holds a line to the way in which the consumer logs its known failures.
func (c *contrast) looksLikeFailure(n spoken) bool {
	if c.loud {
		return len(c.lead) > 0 && n.hasAll(c.lead)
	}
	return n.hasAll(c.lead) || setback.MatchString(strings.Join(n.tokens, " "))
}

func (c *contrast) attempts(lines []spoken) (count int) {
	for _, n := range lines {
		if c.opens(n) {
			count++
		}
	}
	return count
}

// openingOf goes by the messages that were named no more often than most, as the rest were tried again.
func openingOf(others [][]spoken, payloadTokens map[string]bool) (opening []string) {
	timesNamed := func(lines []spoken) int {
		return len(slices.DeleteFunc(slices.Clone(lines), func(n spoken) bool { return !n.named }))
	}
	slices.SortFunc(others, func(a, b []spoken) int { return timesNamed(a) - timesNamed(b) })
	median := timesNamed(others[len(others)/2])
	var firsts []spoken
	for _, lines := range others {
		if timesNamed(lines) <= median {
			firsts = append(firsts, lines[0])
		}
	}
	for token, count := range countTokens(firsts) {
		// A short number may be an outcome. A longer one is part of the time.
		if count*10 >= len(firsts)*9 && !payloadTokens[token] && (!hasDigit(token) || len(token) == 1 || token == "200") {
			opening = append(opening, token)
		}
	}
	return opening
}

func newContrast(dead, others [][]spoken, payloadTokens map[string]bool) *contrast {
	if len(others) < fewestHealthy {
		return nil
	}
	c := &contrast{opening: openingOf(others, payloadTokens), usual: maps.Clone(payloadTokens), telling: map[string]int{}}
	healthy := slices.DeleteFunc(others, func(lines []spoken) bool { return c.attempts(lines) != 1 })
	for _, lines := range healthy {
		for _, n := range lines[slices.IndexFunc(lines, c.opens):] {
			for _, token := range n.tokens {
				c.usual[token] = true
			}
		}
	}
	// A token that only later attempts have tells of the redelivery, and not of the failure.
	steady, uses := map[string]int{}, map[string]int{}
	for _, lines := range dead {
		attempts := c.attempts(lines)
		for token, count := range countTokens(slices.DeleteFunc(slices.Clone(lines), c.opens)) {
			if count >= attempts && c.isUnusual(token) {
				steady[token], uses[token] = steady[token]+1, uses[token]+count
			}
		}
	}
	const fewestMessages, fewestUses = 2, 3
	for token := range steady {
		if steady[token] >= fewestMessages && uses[token] >= fewestUses {
			c.telling[token] = steady[token]
		}
	}
	plain := slices.DeleteFunc(slices.Concat(dead...), func(n spoken) bool { return n.kind == "" })
	// A few loud errors among many quiet ones are other work's.
	quiet := slices.DeleteFunc(slices.Clone(plain), func(n spoken) bool { return n.loud })
	if c.loud = (len(plain)-len(quiet))*4 > len(plain); !c.loud {
		plain = quiet
	}
	c.lead = c.leadOf(plain)
	for _, lines := range dead {
		if slices.ContainsFunc(lines, c.tells) {
			c.told++
		}
	}
	if len(healthy) < fewestHealthy || len(c.telling) == 0 {
		return nil
	}
	return c
}

// leadOf returns the tokens with which the consumer logs its plain errors. One that has such a way
// does not tell of other failures in lines of another kind. A single quiet error does not show it.
func (c *contrast) leadOf(plain []spoken) (lead []string) {
	const fewestKinds, kindBytes = 2, 32
	kinds := map[string]spoken{}
	for _, n := range plain {
		kinds[n.kind[:min(len(n.kind), kindBytes)]] = n // The rest may be the logger's context.
	}
	if plain = slices.Collect(maps.Values(kinds)); !c.loud && len(plain) < fewestKinds {
		return nil
	}
	for token, count := range countTokens(plain) {
		if count*5 >= len(plain)*4 && c.isUnusual(token) {
			lead = append(lead, token)
		}
	}
	return lead
}

// countTokens counts the lines that have each token.
func countTokens(lines []spoken) map[string]int {
	counts := map[string]int{}
	for _, n := range lines {
		for _, token := range slices.Compact(slices.Sorted(slices.Values(n.tokens))) {
			counts[token]++
		}
	}
	return counts
}

func (c *contrast) isUnusual(token string) bool { return !c.usual[token] && !hasDigit(token) }
