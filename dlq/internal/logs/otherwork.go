package logs

import "slices"

// withoutOtherWork drops the errors of scheduled jobs, health checks and the like, which fall into turns by chance. They
// are known by the logger's words before the error: the statement with which a consumer reports its failures is in
// every attempt of its dead letters.
func (l *linker) withoutOtherWork(lanes [][]line) [][]line {
	type use struct {
		statement uint32
		key       int32
	}
	attempts, uses, all := map[int32]int{}, map[use]int{}, map[uint32]int{}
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
					uses[use{n.failure.statement, t.key}]++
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
	kept := make([][]line, len(lanes))
	for i, lines := range lanes {
		kept[i] = slices.DeleteFunc(slices.Clone(lines), isOtherWork)
	}
	return kept
}
