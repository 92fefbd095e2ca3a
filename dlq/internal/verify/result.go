package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

func (c *check) result(ctx context.Context, run dlqtype.RunSummary) *dlqtype.Verification {
	v := &dlqtype.Verification{
		Run: run.ID, Sent: max(run.Outcomes.Sent, len(c.sends.All)), Checked: time.Now().UTC(),
		Unfinished: run.Status == dlqtype.RunActive || run.Status == dlqtype.RunCrashed,
		Bounces:    []dlqtype.Bounce{}, PendingBecause: c.pending(),
	}
	var evidence []string
	for _, send := range c.sends.All {
		if consumption := send.Consumed(); consumption != nil {
			v.Consumed, evidence = v.Consumed+1, history.AppendDistinct(evidence, consumption.Evidence)
		} else if send.Bounce != nil {
			v.Bounces = append(v.Bounces, *send.Bounce)
		}
	}
	v.ConsumedBecause = strings.Join(evidence, "; ")
	if unnamed := v.Sent - len(c.sends.All); unnamed > 0 {
		v.PendingBecause = append(v.PendingBecause, dlqtype.Pending{Count: unnamed, Reason: "the run's journal does not name them", Final: true})
	}
	slices.SortStableFunc(v.PendingBecause, func(a, b dlqtype.Pending) int { return b.Count - a.Count })
	v.Bounced = len(v.Bounces)
	v.Pending = v.Sent - v.Consumed - v.Bounced
	for _, bounce := range v.Bounces {
		evidence = history.AppendDistinct(evidence, "bounces were seen in "+awsx.Name(bounce.Queue))
	}
	for _, group := range v.PendingBecause {
		evidence = history.AppendDistinct(evidence, group.Reason)
	}
	v.Evidence = cmp.Or(strings.Join(evidence, "; "), "the run sent nothing")
	c.annotate(ctx, v, run)
	return v
}

// pending groups the sends that are neither consumed nor bounced.
func (c *check) pending() []dlqtype.Pending {
	groups, places := []dlqtype.Pending{}, map[[2]string]int{}
	for _, send := range c.sends.All {
		if !send.pending() {
			continue
		}
		found := c.doubts[send]
		if c.running {
			found = doubtf("the run has not ended")
		} else if found.reason == "" {
			found = finalf("a later run took them out of %s", awsx.Name(send.To))
		}
		key := [2]string{send.To, found.reason}
		if _, listed := places[key]; !listed {
			places[key] = len(groups)
			groups = append(groups, dlqtype.Pending{To: send.To, Reason: found.reason, Until: found.until.UTC(), Expires: found.expires.UTC(), Final: found.final})
		}
		group := &groups[places[key]]
		group.Count++
		if failure, failed := c.errors[send]; failed {
			group.Failing, group.Error = group.Failing+1, cmp.Or(group.Error, failure)
		}
	}
	return groups
}

func (c *check) annotate(ctx context.Context, v *dlqtype.Verification, run dlqtype.RunSummary) {
	note := func(format string, args ...any) { v.Notes = append(v.Notes, fmt.Sprintf(format, args...)) }
	switch run.Status {
	case dlqtype.RunActive:
		note("The run is still running, so its counts will grow.")
	case dlqtype.RunCrashed:
		note("The run died. Sends that it had under way are not counted until it is resumed.")
	case dlqtype.RunIncomplete, dlqtype.RunInterrupted:
		note("The run is not complete, and only what it sent is counted here.")
	}
	if n := run.Outcomes.InDoubt; n > 0 {
		note("Not counted: %s in doubt, with no new ID to follow.", phrase.Count(n, "message"))
	}
	if n := run.Outcomes.AlreadySent; n > 0 {
		note("Not counted: %s already sent before.", phrase.Count(n, "message"))
	}
	for _, bounce := range v.Bounces {
		if bounce.LaterRun == "" {
			v.Advice = history.AppendDistinct(v.Advice, advice.SeeBounces(awsx.Name(bounce.Queue)).In(ctx))
		}
	}
	if slices.ContainsFunc(v.PendingBecause, func(group dlqtype.Pending) bool { return !group.Final }) && !c.options.Wait {
		v.Advice = append(v.Advice, advice.Follow(v.Run).In(ctx))
	}
	if v.Sent == 0 && !v.Unfinished && c.options.Run == "" {
		v.Advice = append(v.Advice, "That is the last run. `undlq runs` lists the others.")
	}
}
