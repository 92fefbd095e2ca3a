package logs

import (
	"regexp"
	"slices"
)

// withoutOtherWork drops the errors of scheduled jobs, health checks and the like, which fall into turns by chance. They
// are known by the logger's words before the error: the statement with which a consumer reports its failures is in
// every attempt of its dead letters.
func (l *linker) withoutOtherWork(lanes [][]line) [][]line {
	type pair struct {
		statement uint32
		key       int32
	}
	attempts, uses, all := map[int32]int{}, map[pair]int{}, map[uint32]int{}
	for _, lines := range lanes {
		for _, n := range lines {
			if n.isLooseError() {
				all[n.failure.statement]++
			}
		}
		for _, t := range l.takeTurns(lines, &evidence{}) {
			attempts[t.key]++
			for i, n := range t.errors {
				if !slices.ContainsFunc(t.errors[:i], func(e line) bool { return e.failure.statement == n.failure.statement }) {
					uses[pair{n.failure.statement, t.key}]++
				}
			}
		}
	}
	// steady counts the turns of the messages that had a statement each time, and retried marks one that some message had twice.
	steady, retried, most := map[uint32]int{}, map[uint32]bool{}, 0
	for u, count := range uses {
		if count == attempts[u.key] {
			steady[u.statement] += count
			retried[u.statement], most = retried[u.statement] || count > 1, max(most, steady[u.statement])
		}
	}
	const fewestSteady = 3
	isOtherWork := func(n line) bool {
		if !n.isLooseError() || most < fewestSteady {
			return false
		}
		own := steady[n.failure.statement]
		return own*2 <= most && !retried[n.failure.statement] && (own < 2 || own*2 <= all[n.failure.statement])
	}
	return without(lanes, isOtherWork)
}

func without(lanes [][]line, drop func(line) bool) [][]line {
	kept := make([][]line, len(lanes))
	for i, lines := range lanes {
		kept[i] = slices.DeleteFunc(slices.Clone(lines), drop)
	}
	return kept
}

var badJSON = regexp.MustCompile(`JSONDecodeError|JsonParseException|JsonReaderException|ParserError|in JSON at|valid JSON|end of JSON|invalid character '`)

// withoutUnread drops the errors of parsing if some body is not JSON and is named nowhere, as it failed before it could be.
func (l *linker) withoutUnread(lanes [][]line) [][]line {
	for i, m := range l.messages {
		if !m.isJSON && len(l.links[int32(i)]) == 0 {
			return without(lanes, func(n line) bool { return n.isLooseError() && badJSON.MatchString(n.failure.code+" "+n.failure.text) })
		}
	}
	return lanes
}

// withoutPreambles drops the words that a consumer logs beside every failure, whatever they are. They are known by
// their company: an exception, or errors that vary while they do not.
func (l *linker) withoutPreambles(lanes [][]line) [][]line {
	var runs [][]line
	count, accompanied := map[string]int{}, map[string]int{}
	for _, lines := range lanes {
		for _, t := range l.takeTurns(lines, &evidence{}) {
			runs = append(runs, distinct(t.errors))
			for _, n := range runs[len(runs)-1] {
				count[n.failure.kind()]++
			}
		}
	}
	for _, run := range runs {
		for _, n := range run {
			if f := n.failure; f.strength < exception && slices.ContainsFunc(run, func(other line) bool {
				return other.failure.isReason() && (other.failure.strength == exception || count[other.failure.kind()]*4 < count[f.kind()]*3)
			}) {
				accompanied[f.kind()]++
			}
		}
	}
	const fewest = 4
	return without(lanes, func(n line) bool {
		return n.isLooseError() && accompanied[n.failure.kind()] >= fewest && accompanied[n.failure.kind()] == count[n.failure.kind()]
	})
}

// chanceErrors returns a test for the errors that, unlike the rest, are seldom in a dead letter's turn.
// One attempt with such an error says little, even if the consumer's own statement logged it.
func chanceErrors(lanes [][]line, turns []turn) func(*failure) bool {
	inside, all, insideTotal, total := map[string]int{}, map[string]int{}, 0, 0
	for _, lines := range lanes {
		for i, n := range lines {
			// An error that is repeated at once is one attempt's.
			if n.isLooseError() && (i == 0 || !lines[i-1].isLooseError() || !lines[i-1].failure.sameAs(n.failure)) {
				all[n.failure.kind()]++
				total++
			}
		}
	}
	for _, t := range turns {
		if t.explained {
			insideTotal, total = insideTotal+1, total+1
		} else if !t.isDoubled() {
			for _, n := range distinct(t.errors) {
				inside[n.failure.kind()]++
				insideTotal++
			}
		}
	}
	return func(f *failure) bool {
		const rarer = 3
		own, everywhere := inside[f.kind()], all[f.kind()]
		return own*rarer*(total-everywhere) < (insideTotal-own)*everywhere
	}
}
