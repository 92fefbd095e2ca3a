package cli

import (
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
)

// sendOnlyFlags mean nothing to a plan that only archives. Such a plan does what it says
// without them, and a script may pass them to whatever plan it has made, so they only warn.
var sendOnlyFlags = []string{
	"rate", "canary", "watch", "max-bounces", "dedupe-by", "on-conflict", "dedupe-attribute", "allow-reorder", "in-doubt", "post-to", "to-profile",
}

func (s *settings) given(name string) bool { return s.cmd.Flags().Changed(name) }

// refuseIdle refuses a flag that the plan gives nothing to act on. The engine
// cannot: it does not know a flag from a line that a plan file has always had.
func (s *settings) refuseIdle(plan dlq.Plan) error {
	switch {
	case s.given("fix") && len(plan.Rules) > 0 && !slices.ContainsFunc(plan.Rules, sends):
		return usagef("--fix edits what is sent, and no rule of the plan sends; leave it out, and in the plan file give a rule \"action: redrive\" and a \"fix:\"")
	case s.given("on-conflict") && plan.OnConflict != dlq.ChooseLeave && plan.DedupeBy == "":
		return usagef("--on-conflict settles messages that share a dedupe key, and there is none without --dedupe-by")
	}
	return nil
}

// checkIdle is refuseIdle for a plan whose defaults are filled in, and warns of the flags that are idle but harmless.
func (act *action) checkIdle(p *dlq.Proposal) error {
	if err := act.refuseIdle(p.Plan); err != nil {
		return err
	}
	archives := func(rule dlq.Rule) bool { return rule.Action == dlq.Archive }
	archivesThere := func(rule dlq.Rule) bool { return archives(rule) && rule.To == p.Plan.ArchiveTo }
	if slices.ContainsFunc(p.Plan.Rules, sends) {
		if act.given("archive-to") && p.Exact && act.cmd.Name() != "resume" && !slices.ContainsFunc(p.Checks, func(c dlq.Check) bool { return c.Name == "archive" }) {
			act.warn("nothing is written to --archive-to: a send archives only duplicates, and originals that no queue gets unchanged")
		}
		return nil
	}
	if act.given("archive-to") && slices.ContainsFunc(p.Plan.Rules, archives) && !slices.ContainsFunc(p.Plan.Rules, archivesThere) {
		return usagef("nothing would be written to --archive-to, as each rule names its own place; leave it out, or remove the \"to:\" from the plan's rules")
	}
	if idle := slices.DeleteFunc(slices.Clone(sendOnlyFlags), func(name string) bool { return !act.given(name) }); len(idle) > 0 {
		act.warn("the plan sends nothing, so it has no use for --" + strings.Join(idle, ", --"))
	}
	return nil
}
