package decide

import (
	"fmt"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/awsx"
)

const postToIsFor = "--post-to takes only messages that failed at an HTTP subscription"

// checkEffects refuses a setting that no rule can honour, where to pass over it would mislead.
// A resumed run goes on with the settings that it began with.
func (j *Job) checkEffects() error {
	plan := &j.Plan
	var earlier dlqtype.Plan
	if j.Resumed != nil {
		earlier = j.Resumed.Record.Plan
		switch {
		case plan.Keep != earlier.Keep || plan.DedupeBy != earlier.DedupeBy:
			return usage.Errorf("a resumed run keeps its --keep and --dedupe-by; start a new run to change them")
		case plan.Ledger != earlier.Ledger:
			return usage.Errorf("the run's sends are recorded in %s, so a resume must use that ledger; leave out --ledger", ledgerName(earlier.Ledger))
		}
		// A resume has no survey to show that any message goes to the webhook.
		j.onlyPosts = plan.PostTo != "" && earlier.PostTo == ""
	}
	j.AsksForBreaker = len(plan.Logs)+len(plan.Join) > 0 || (plan.MaxBounces > 0 && (j.Resumed == nil || plan.MaxBounces != dlqtype.DefaultMaxBounces))
	switch {
	case !plans.Sends(plan):
	case plan.PostTo != "" && earlier.PostTo == "" && !plans.AnyRule(plan, goesBack):
		return usage.Errorf("%s, in a redrive without --to; here the messages would go elsewhere, so leave it out", postToIsFor)
	case plan.DedupeAttribute != "" && plan.DedupeAttribute != earlier.DedupeAttribute && !plans.AnyRule(plan, mayCarryAttributes):
		return usage.Errorf("a function or an event bus takes no message attributes, so the consumer would not get %s; leave out --dedupe-attribute", plan.DedupeAttribute)
	}
	return nil
}

// goesBack reports a rule that sends each message to where it failed.
func goesBack(r dlqtype.Rule) bool { return r.Action == dlqtype.Redrive && r.To == "" }

func mayCarryAttributes(r dlqtype.Rule) bool {
	return plans.IsSend(r.Action) && !slices.Contains([]string{"lambda", "events"}, awsx.ParseARN(r.To).Service)
}

// effectChecks covers the settings whose effect depends on the messages.
func (f *forecast) effectChecks() (checks []dlqtype.Check) {
	if f.Plan.PostTo != "" && f.Resumed == nil && !f.posts && (len(f.destinations) > 0 || f.unread > 0) {
		checks = append(checks, dlqtype.Check{Name: "post-to", Status: dlqtype.CheckFailed,
			Summary: postToIsFor + ", and none of the selected messages did; leave it out to send them to where they failed, or name a destination with --to"})
	}
	if f.Plan.OnConflict != dlqtype.ChooseLeave && f.Dedupe == nil {
		checks = append(checks, dlqtype.Check{Name: "on-conflict", Status: dlqtype.CheckWarning,
			Summary: fmt.Sprintf("on_conflict: %s has no effect without dedupe_by, so repeats are sent", f.Plan.OnConflict)})
	}
	return checks
}
