package planfile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
)

// SuggestPlan makes a rule for each cause, bound to the snapshot and its source.
func SuggestPlan(snapshot *dlqtype.Snapshot) dlqtype.Plan {
	plan := dlqtype.Plan{Source: snapshot.Source, Snapshot: snapshot.ID}
	for _, cause := range snapshot.Causes {
		rule := dlqtype.Rule{Name: cause.Title, Select: dlqtype.Selection{Causes: []string{cause.ID}}}
		rule.Action, _ = suggestFor(snapshot, cause)
		if plans.IsSend(rule.Action) && cause.Lapped > 0 {
			if ids := lappedIDs(snapshot, cause); len(ids) > 0 {
				name := fmt.Sprintf("came back %d times or more: %s", dlqtype.ArchiveAtLaps, cause.Title)
				plan.Rules = append(plan.Rules, dlqtype.Rule{Name: name, Select: dlqtype.Selection{IDs: ids}, Action: setAside(snapshot)})
			}
		}
		// The cause alone would also take in messages that the scan's selection left out.
		if snapshot.Selected < snapshot.Scanned {
			rule.Select.IDs = slices.Clone(cause.MessageIDs)
		}
		plan.Rules = append(plan.Rules, rule)
	}
	return plan
}

// SuggestAction is the action that SuggestPlan gives a cause in a queue, and why.
func SuggestAction(cause dlqtype.Cause) (action dlqtype.Action, why string) {
	switch {
	case cause.Count > 0 && cause.Lapped >= cause.Count:
		return dlqtype.Archive, fmt.Sprintf("each has been redriven and has come back %d times or more", dlqtype.ArchiveAtLaps)
	case cause.Hint == dlqtype.HintPoison:
		return dlqtype.Archive, "looks like poison: " + cmp.Or(cause.HintReason, "they will fail again unless they are edited")
	case cause.Hint == dlqtype.HintTransient:
		return dlqtype.Redrive, "looks transient: " + cmp.Or(cause.HintReason, "the cause is outside the messages")
	}
	return dlqtype.Redrive, "nothing says that they will fail again; a canary will show"
}

func suggestFor(snapshot *dlqtype.Snapshot, cause dlqtype.Cause) (dlqtype.Action, string) {
	action, why := SuggestAction(cause)
	if action == dlqtype.Archive {
		action = setAside(snapshot)
	}
	return action, why
}

// setAside is Archive, but for messages that are in an archive or a file already.
func setAside(snapshot *dlqtype.Snapshot) dlqtype.Action {
	if snapshot.Stored {
		return dlqtype.Leave
	}
	return dlqtype.Archive
}

func lappedIDs(snapshot *dlqtype.Snapshot, cause dlqtype.Cause) []string {
	var ids []string
	for _, id := range cause.MessageIDs {
		if i, ok := snapshot.Find(id); ok && snapshot.Entry(i).Laps >= dlqtype.ArchiveAtLaps {
			ids = append(ids, id)
		}
	}
	return ids
}
