package report

import (
	"cmp"
	"slices"
	"unique"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/results"
)

// count fills in every table from the messages' final dispositions, so that they all agree.
func (b *builder) count() {
	r := b.report
	counts := map[unique.Handle[history.Disposition]]int{}
	for key, timed := range b.dispositions {
		counts[timed.Handle]++
		if disposition := timed.Value(); disposition.Remains() && disposition.Outcome != dlqtype.Left {
			r.Attention = append(r.Attention, dlqtype.Attention{ID: key.ID, Outcome: disposition.Outcome, Reason: attentionReason(disposition)})
		}
	}
	slices.SortFunc(r.Attention, func(a, b dlqtype.Attention) int {
		return cmp.Or(cmp.Compare(urgencyOf(a.Outcome), urgencyOf(b.Outcome)), cmp.Compare(a.ID, b.ID))
	})
	groups := slices.Clone(b.unjournaled)
	for handle, n := range counts {
		groups = append(groups, dispositionCount{handle.Value(), n})
	}
	left := map[string]int{}
	for _, group := range groups {
		results.Add(&r.Outcomes, group.Outcome, group.count)
		if group.Remains() {
			r.Remaining += group.count
		}
		if group.Returned {
			r.Returned += group.count
		}
		if group.Outcome == dlqtype.Left {
			left[cmp.Or(group.Reason, "no reason recorded")] += group.count
		}
	}
	r.Selected, r.Overlap, r.Bounced = r.Outcomes.Total(), len(b.overlap), r.Bounced+len(b.bounces)
	r.Causes, r.Actions = countCauses(groups), countActions(groups)
	r.LeftBecause, r.Archives = results.Tallies(left), results.Tallies(b.archived)
}

func attentionReason(f history.Disposition) string {
	if f.Undeleted && f.Reason == "" {
		return "not deleted from its queue"
	}
	return f.Reason
}

func urgencyOf(outcome dlqtype.Outcome) int {
	return -slices.Index([]dlqtype.Outcome{dlqtype.NotFound, dlqtype.Failed, dlqtype.InDoubt}, outcome)
}

func countCauses(groups []dispositionCount) []dlqtype.ReportCause {
	byID := map[string]dlqtype.ReportCause{}
	for _, group := range groups {
		cause := byID[group.Cause]
		// Scans can word one cause differently; max picks the same wording in any order.
		cause.ID, cause.Title, cause.Count = group.Cause, max(cause.Title, group.CauseTitle), cause.Count+group.count
		results.Add(&cause.Outcomes, group.Outcome, group.count)
		if group.Fixed && group.Outcome == dlqtype.Sent {
			cause.Fixed += group.count
		}
		byID[group.Cause] = cause
	}
	causes := make([]dlqtype.ReportCause, 0, len(byID))
	for _, cause := range byID {
		cause.Title = cmp.Or(cause.Title, "cause not recorded")
		causes = append(causes, cause)
	}
	slices.SortFunc(causes, func(a, b dlqtype.ReportCause) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID))
	})
	return causes
}

func countActions(groups []dispositionCount) []dlqtype.ReportAction {
	counts := map[dlqtype.ReportAction]int{}
	for _, group := range groups {
		action := dlqtype.ReportAction{Action: group.Action, Outcome: group.Outcome, To: group.To, Fixed: group.Fixed, Copied: group.Copied}
		if group.Outcome == dlqtype.Archived || group.Outcome == dlqtype.Duplicate {
			action.To, action.Fixed = group.Archive, false
		}
		counts[action] += group.count
	}
	actions := make([]dlqtype.ReportAction, 0, len(counts))
	for action, n := range counts {
		action.Count = n
		actions = append(actions, action)
	}
	slices.SortFunc(actions, func(a, b dlqtype.ReportAction) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(actionLabel(a), actionLabel(b)), cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.To, b.To))
	})
	return actions
}

func actionLabel(a dlqtype.ReportAction) string {
	label := cmp.Or(string(a.Action), "not recorded")
	if a.Fixed {
		label = "fix, then " + label
	}
	if a.Copied {
		label += " (a copy)"
	}
	return label
}
