package dlq

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// tally adds up journal lines into a Result.
type tally struct {
	outcomes  Outcomes
	byRule    []Outcomes
	attention []Attention
	resent    []string
	exposed   []string
	left      map[string]int
	archives  map[string]bool
	sentTo    map[string]bool
	// undeleted holds the IDs of messages that are done but still in the queue.
	undeleted map[string]bool
	// worn counts messages that were sent although they had come back too often.
	worn int
}

func newTally(rules int) *tally {
	return &tally{byRule: make([]Outcomes, rules), left: map[string]int{}, archives: map[string]bool{}, sentTo: map[string]bool{}, undeleted: map[string]bool{}}
}

func (t *tally) add(line journalLine) {
	t.addMany(line.Rule, line.Outcome, 1)
	switch {
	case line.Outcome == Left:
		t.left[line.Reason]++
	case line.Outcome == Sent && line.Laps >= tooManyLaps:
		t.worn++
	}
	if line.Outcome == Sent && line.To != "" {
		t.sentTo[line.To] = true
	}
	if line.Resent {
		t.resent = append(t.resent, line.ID)
	}
	if !line.Outcome.done() && (line.Outcome != Left || line.Reason == conflictReason) {
		t.attention = append(t.attention, Attention{ID: line.ID, Outcome: line.Outcome, Reason: line.Reason})
	}
}

func (t *tally) addMany(rule int, outcome Outcome, n int) {
	t.outcomes.add(outcome, n)
	t.byRule[rule].add(outcome, n)
}

// linger notes that a message that is done may still be in the queue.
func (t *tally) linger(line journalLine) {
	t.undeleted[line.ID] = true
	t.attention = append(t.attention, Attention{ID: line.ID, Outcome: line.Outcome, Reason: line.Reason})
}

func (t *tally) result(j *job, unreached int) Result {
	result := Result{
		Selected: t.outcomes.Total(), Outcomes: t.outcomes, Unreached: unreached, Canary: CanaryNone,
		Remaining:   t.outcomes.Total() - t.outcomes.Done() + len(t.undeleted) + unreached,
		Attention:   append([]Attention{}, t.attention...),
		Archives:    slices.Sorted(maps.Keys(t.archives)),
		SentTo:      slices.Sorted(maps.Keys(t.sentTo)),
		Resent:      t.resent,
		Exposed:     t.exposed,
		WhereErrors: int(j.whereErrors.Load()),
	}
	result.Complete = result.Remaining == 0
	result.MatchedNothing = result.Selected == 0 && j.plan.selective()
	for reason, count := range t.left {
		result.LeftBecause = append(result.LeftBecause, Tally{Label: reason, Count: count})
	}
	slices.SortFunc(result.LeftBecause, func(a, b Tally) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Label, b.Label)) })

	advise := func(format string, args ...any) { result.Advice = append(result.Advice, fmt.Sprintf(format, args...)) }
	if t.outcomes.InDoubt > 0 {
		advise("Messages in doubt may or may not have arrived. Check the destination, then run again with --in-doubt resend or --in-doubt archive.")
	}
	if len(t.resent) > 0 {
		advise("%d in doubt were sent again as asked, and may have arrived twice: %s.", len(t.resent), firstFew(t.resent, "resent"))
	}
	if len(t.exposed) > 0 {
		advise("%d were sent or archived, but their visibility timeout ran out before they were deleted. "+
			"If a move task or another tool read the queue then, it may have sent them too: %s.", len(t.exposed), firstFew(t.exposed, "exposed"))
	}
	if len(t.undeleted) > 0 {
		advise("%d could not be deleted. Running again deletes them, and sends none of them twice.", len(t.undeleted))
	}
	if t.worn > 0 {
		advise("%d of these had already come back %d times or more. Archive them rather than send them again.", t.worn, tooManyLaps)
	}
	return result
}

func firstFew(ids []string, field string) string {
	const few = 3
	if len(ids) > few {
		return strings.Join(ids[:few], ", ") + " and the others in the JSON result's \"" + field + "\""
	}
	return strings.Join(ids, ", ")
}

// throughArchive is the way past what SQS hides from a selective run.
func throughArchive(queueARN string) string {
	return fmt.Sprintf("To reach the rest, archive everything and work from the archive: `%s`, then `undlq peek ./archive` and `undlq redrive ./archive --cause ID`.",
		safe.Command("undlq", "archive", awsx.Name(queueARN), "--to", awsx.LastingPlace("./archive")))
}
