package decide

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// Tally adds up journal lines into a Result.
type Tally struct {
	Outcomes  dlqtype.Outcomes
	ByRule    []dlqtype.Outcomes
	Attention []dlqtype.Attention
	resent    []string
	Exposed   []string
	left      map[string]int
	Archives  map[string]bool
	sentTo    map[string]bool
	// undeleted holds the IDs of messages that are done but still in the queue.
	undeleted map[string]bool
	// retryable means that a resume could change some outcome.
	retryable bool
	// overLaps counts messages that were sent although they had come back too often.
	overLaps int
}

// NewTally takes the number of rules.
func NewTally(rules int) *Tally {
	return &Tally{ByRule: make([]dlqtype.Outcomes, rules), left: map[string]int{}, Archives: map[string]bool{}, sentTo: map[string]bool{}, undeleted: map[string]bool{}}
}

// Add counts one message.
func (t *Tally) Add(line history.Line) {
	t.AddMany(line.Rule, line.Outcome, 1)
	switch {
	case line.Outcome == dlqtype.Left:
		t.left[line.Reason]++
	case line.Outcome == dlqtype.Sent && line.Laps >= dlqtype.ArchiveAtLaps:
		t.overLaps++
	}
	if line.Outcome == dlqtype.Sent && line.To != "" {
		t.sentTo[line.To] = true
	}
	t.retryable = t.retryable || line.Outcome == dlqtype.InDoubt || (line.ReasonCode != "" && line.ReasonCode != history.ReasonWithheld)
	if line.Resent {
		t.resent = append(t.resent, line.ID)
	}
	if !results.IsDone(line.Outcome) && (line.Outcome != dlqtype.Left || line.ReasonCode == history.ReasonConflict) {
		t.Attention = append(t.Attention, dlqtype.Attention{ID: line.ID, Outcome: line.Outcome, Reason: line.Reason})
	}
}

// AddMany counts messages of which only the outcome is known.
func (t *Tally) AddMany(rule int, outcome dlqtype.Outcome, n int) {
	results.Add(&t.Outcomes, outcome, n)
	results.Add(&t.ByRule[rule], outcome, n)
}

// AddUndeleted notes that a message that is done may still be in the queue.
func (t *Tally) AddUndeleted(line history.Line) {
	t.undeleted[line.ID] = true
	t.Attention = append(t.Attention, dlqtype.Attention{ID: line.ID, Outcome: line.Outcome, Reason: line.Reason})
}

// Retryable reports whether a resume could change an outcome, or delete what is done.
func (t *Tally) Retryable() bool { return t.retryable || len(t.undeleted) > 0 }

// Undeleted counts the messages that are done, and may still be in the queue.
func (t *Tally) Undeleted() int { return len(t.undeleted) }

// Result takes about how many covered messages were never received.
func (t *Tally) Result(ctx context.Context, j *Job, unreached int) dlqtype.Result {
	result := dlqtype.Result{
		Selected: t.Outcomes.Total(), Outcomes: t.Outcomes, Unreached: unreached, Canary: dlqtype.CanaryNone,
		Remaining:   t.Outcomes.Total() - t.Outcomes.Done() + len(t.undeleted) + unreached,
		Attention:   append([]dlqtype.Attention{}, t.Attention...),
		Archives:    slices.Sorted(maps.Keys(t.Archives)),
		SentTo:      slices.Sorted(maps.Keys(t.sentTo)),
		Resent:      t.resent,
		Exposed:     t.Exposed,
		WhereErrors: int(j.WhereErrors.Load()),
	}
	result.Complete = result.Remaining == 0
	result.MatchedNothing = result.Selected == 0 && plans.IsSelective(&j.Plan) && !j.Plan.Standing
	if len(t.left) > 0 {
		result.LeftBecause = results.Tallies(t.left)
	}

	advise := func(format string, args ...any) { result.Advice = append(result.Advice, fmt.Sprintf(format, args...)) }
	if t.Outcomes.InDoubt > 0 {
		advise("Messages in doubt may or may not have arrived. Check the destination, then %s.", advice.SettleDoubt.In(ctx))
	}
	if len(t.resent) > 0 {
		advise("%d messages in doubt were sent again as you asked, and may have arrived twice: %s.", len(t.resent), firstFew(t.resent, "resent"))
	}
	if len(t.Exposed) > 0 {
		advise("%d were sent or archived, but their visibility timeout ran out before they were deleted. "+
			"If a move task or another tool read the queue then, it may have sent them too: %s.", len(t.Exposed), firstFew(t.Exposed, "exposed"))
	}
	if len(t.undeleted) > 0 {
		advise("%d could not be deleted from the DLQ. Run the command again to delete them; none is sent twice.", len(t.undeleted))
	}
	if j.leftToNextTick != "" {
		advise("%s", j.leftToNextTick)
	}
	if t.overLaps > 0 && !j.Plan.Standing {
		advise("%d of these had already come back %d times or more. Archive them rather than send them again.", t.overLaps, dlqtype.ArchiveAtLaps)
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

// ThroughArchive is the way past what SQS hides from a selective run.
func ThroughArchive(queueARN string) string {
	return fmt.Sprintf("To reach the rest, archive everything and work from the archive: `%s`, then `undlq peek ./archive` and `undlq redrive ./archive --cause ID`.",
		safe.Command("undlq", "archive", awsx.Name(queueARN), "--to", awsx.LastingPlace("./archive")))
}
