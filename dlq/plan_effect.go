package dlq

import (
	"fmt"
	"slices"

	"github.com/undlq/undlq/internal/awsx"
)

const (
	postToIsFor     = "--post-to takes only messages that failed at an HTTP subscription"
	notPostedReason = postToIsFor + ", and this one did not; resume without --post-to"
)

// checkEffects refuses a setting that no rule can honour, where to pass over it would mislead.
// A resumed run goes on with the settings that it began with.
func (j *job) checkEffects() error {
	plan := &j.plan
	var earlier Plan
	if j.resumed != nil {
		earlier = j.resumed.record.Plan
		switch {
		case plan.Keep != earlier.Keep || plan.DedupeBy != earlier.DedupeBy:
			return usagef("a resumed run keeps its --keep and --dedupe-by; start a new run to change them")
		case plan.Ledger != earlier.Ledger:
			return usagef("the run's sends are recorded in %s, so it cannot go on with another; leave out --ledger", ledgerName(earlier.Ledger))
		}
		// A resume has no survey to show that any message goes to the webhook.
		j.onlyPosts = plan.PostTo != "" && earlier.PostTo == ""
	}
	j.asksForBreaker = plan.MaxBounces > 0 && (j.resumed == nil || plan.MaxBounces != DefaultMaxBounces)
	switch {
	case !plan.sends():
	case plan.PostTo != "" && earlier.PostTo == "" && !plan.anyRule(Rule.goesBack):
		return usagef("%s, in a redrive without --to; here the messages would go elsewhere, so leave it out", postToIsFor)
	case plan.DedupeAttribute != "" && plan.DedupeAttribute != earlier.DedupeAttribute && !plan.anyRule(Rule.mayCarryAttributes):
		return usagef("a function or an event bus takes no message attributes, so the consumer would not get %s; leave out --dedupe-attribute", plan.DedupeAttribute)
	}
	return nil
}

// goesBack reports a rule that sends each message to where it failed.
func (r Rule) goesBack() bool { return r.Action == Redrive && r.To == "" }

func (r Rule) mayCarryAttributes() bool {
	return r.Action.sends() && !slices.Contains([]string{"lambda", "events"}, awsx.ParseARN(r.To).Service)
}

// effectChecks covers the settings whose effect depends on the messages.
func (f *forecast) effectChecks() (checks []Check) {
	if f.plan.PostTo != "" && f.resumed == nil && !f.posts && (len(f.destinations) > 0 || f.hidden > 0) {
		checks = append(checks, Check{Name: "post-to", Status: CheckFailed,
			Summary: postToIsFor + ", and none of the selected messages did; leave it out to send them to where they failed, or name a destination with --to"})
	}
	if f.plan.OnConflict != ChooseLeave && f.dedupe == nil {
		checks = append(checks, Check{Name: "on-conflict", Status: CheckWarning,
			Summary: fmt.Sprintf("on_conflict: %s has no effect without dedupe_by, so repeats are sent", f.plan.OnConflict)})
	}
	return checks
}
