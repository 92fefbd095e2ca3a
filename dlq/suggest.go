package dlq

import (
	"cmp"
	"fmt"
	"slices"
)

// SuggestPlan makes a rule for each cause, bound to the snapshot and its source.
// Messages that keep coming back get a rule of their own, ahead of their cause's.
func SuggestPlan(snapshot *Snapshot) Plan {
	plan := Plan{Source: snapshot.Source, Snapshot: snapshot.ID}
	for _, cause := range snapshot.Causes {
		rule := Rule{Name: cause.Title, Select: Selection{Causes: []string{cause.ID}}}
		rule.Action, _ = suggestFor(snapshot, cause)
		if rule.Action.sends() && cause.Lapped > 0 {
			if ids := lappedIDs(snapshot, cause); len(ids) > 0 {
				name := fmt.Sprintf("came back %d times or more: %s", ArchiveAtLaps, cause.Title)
				plan.Rules = append(plan.Rules, Rule{Name: name, Select: Selection{IDs: ids}, Action: setAside(snapshot)})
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
func SuggestAction(cause Cause) (action Action, why string) {
	switch {
	case cause.Count > 0 && cause.Lapped >= cause.Count:
		return Archive, fmt.Sprintf("each has been sent on and come back %d times or more", ArchiveAtLaps)
	case cause.Hint == HintPoison:
		return Archive, "looks like poison: " + cmp.Or(cause.HintReason, "it will fail again as it is")
	case cause.Hint == HintTransient:
		return Redrive, "looks transient: " + cmp.Or(cause.HintReason, "the fault lay outside the message")
	}
	return Redrive, "nothing says that they will fail again; a canary will show"
}

func suggestFor(snapshot *Snapshot, cause Cause) (Action, string) {
	action, why := SuggestAction(cause)
	if action == Archive {
		action = setAside(snapshot)
	}
	return action, why
}

// setAside is Archive, but for messages that are in an archive or a file already.
func setAside(snapshot *Snapshot) Action {
	if snapshot.Stored {
		return Leave
	}
	return Archive
}

func lappedIDs(snapshot *Snapshot, cause Cause) []string {
	var ids []string
	for _, i := range snapshot.members(cause.ID) {
		if entry := snapshot.Entry(i); entry.Laps >= ArchiveAtLaps {
			ids = append(ids, entry.ID)
		}
	}
	return ids
}
