package dlq

import (
	"cmp"
	"maps"
	"slices"
	"unique"
)

// count fills in every table from the messages' final fates, so that they all agree.
func (b *reportBuilder) count() {
	r := b.report
	counts := map[unique.Handle[messageFate]]int{}
	for key, timed := range b.fates {
		counts[timed.Handle]++
		if fate := timed.Value(); fate.remains() && fate.outcome != Left {
			r.Attention = append(r.Attention, Attention{ID: key.ID, Outcome: fate.outcome, Reason: fate.trouble()})
		}
	}
	slices.SortFunc(r.Attention, func(a, b Attention) int {
		return cmp.Or(cmp.Compare(urgencyOf(a.Outcome), urgencyOf(b.Outcome)), cmp.Compare(a.ID, b.ID))
	})
	groups := slices.Clone(b.unnamed)
	for handle, n := range counts {
		groups = append(groups, fateCount{handle.Value(), n})
	}
	left := map[string]int{}
	for _, group := range groups {
		r.Outcomes.add(group.outcome, group.count)
		if group.remains() {
			r.Remaining += group.count
		}
		if group.returned {
			r.Returned += group.count
		}
		if group.outcome == Left {
			left[cmp.Or(group.reason, "no reason recorded")] += group.count
		}
	}
	r.Selected, r.Overlap, r.Bounced = r.Outcomes.Total(), len(b.overlap), r.Bounced+len(b.bounces)
	r.Causes, r.Actions = countReportCauses(groups), countReportActions(groups)
	r.LeftBecause, r.Archives = largestTalliesFirst(left), largestTalliesFirst(b.archived)
}

func (f messageFate) trouble() string {
	if f.undeleted && f.reason == "" {
		return "it could not be deleted from its queue"
	}
	return f.reason
}

func urgencyOf(outcome Outcome) int {
	return -slices.Index([]Outcome{NotFound, Failed, InDoubt}, outcome)
}

func countReportCauses(groups []fateCount) []ReportCause {
	byID := map[string]ReportCause{}
	for _, group := range groups {
		cause := byID[group.cause]
		// Scans can word one cause differently; max picks the same wording in any order.
		cause.ID, cause.Title, cause.Count = group.cause, max(cause.Title, group.causeTitle), cause.Count+group.count
		cause.Outcomes.add(group.outcome, group.count)
		if group.fixed && group.outcome == Sent {
			cause.Fixed += group.count
		}
		byID[group.cause] = cause
	}
	causes := make([]ReportCause, 0, len(byID))
	for _, cause := range byID {
		cause.Title = cmp.Or(cause.Title, "cause not recorded")
		causes = append(causes, cause)
	}
	slices.SortFunc(causes, func(a, b ReportCause) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID)) })
	return causes
}

func countReportActions(groups []fateCount) []ReportAction {
	counts := map[ReportAction]int{}
	for _, group := range groups {
		action := ReportAction{Action: group.action, Outcome: group.outcome, To: group.to, Fixed: group.fixed, Copied: group.copied}
		if group.outcome == Archived || group.outcome == Duplicate {
			action.To, action.Fixed = group.archive, false
		}
		counts[action] += group.count
	}
	actions := make([]ReportAction, 0, len(counts))
	for action, n := range counts {
		action.Count = n
		actions = append(actions, action)
	}
	slices.SortFunc(actions, func(a, b ReportAction) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.label(), b.label()), cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.To, b.To))
	})
	return actions
}

func (a ReportAction) label() string {
	label := cmp.Or(string(a.Action), "not recorded")
	if a.Fixed {
		label = "fix, then " + label
	}
	if a.Copied {
		label += " (a copy)"
	}
	return label
}

func largestTalliesFirst(counts map[string]int) []Tally {
	tallies := make([]Tally, 0, len(counts))
	for _, label := range slices.Sorted(maps.Keys(counts)) {
		tallies = append(tallies, Tally{Label: label, Count: counts[label]})
	}
	slices.SortStableFunc(tallies, func(a, b Tally) int { return cmp.Compare(b.Count, a.Count) })
	return tallies
}
