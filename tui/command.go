package tui

import (
	"cmp"
	"slices"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// commandLine writes commands for the connection that a screen was opened on, which may since have been switched.
type commandLine struct{ flags []string }

func (a *app) commandsFor(source string) commandLine {
	var flags []string
	config, profile := a.aws, a.identity.Profile
	if profile != "" {
		flags = append(flags, "--profile", profile)
	}
	if config.Region != "" && awsx.ParseARN(source).Region == "" {
		flags = append(flags, "--region", config.Region)
	}
	if config.BaseEndpoint != nil {
		flags = append(flags, "--endpoint-url", safe.Endpoint(*config.BaseEndpoint))
	}
	return commandLine{flags}
}

func (c commandLine) command(words ...string) string {
	return safe.Command(slices.Concat([]string{"undlq"}, words, c.flags)...)
}

// maxCommandIDs is how many message IDs still make a readable command.
const maxCommandIDs = 20

// commandWords writes a plan as one command, if its rules do one thing to one selection.
func commandWords(plan dlq.Plan, rules []dlq.Rule) (words []string, ok bool) {
	first := rules[0]
	var causes, ids []string
	for _, rule := range rules {
		if rule.Action != first.Action || rule.To != first.To || rule.Fix != first.Fix || len(rule.Select.Causes)+len(rule.Select.IDs) == 0 {
			return nil, false
		}
		causes, ids = append(causes, rule.Select.Causes...), append(ids, rule.Select.IDs...)
	}
	// Different flags must all hold, while rules are alternatives.
	if len(causes) > 0 && len(ids) > 0 || len(causes)+len(ids) > maxCommandIDs || len(first.Fix) > clipboardLimit/8 {
		return nil, false
	}
	words = []string{string(first.Action), plan.Source}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	add("--cause", causes...)
	add("--id", ids...)
	add("--fix", first.Fix)
	if first.Action == dlq.Archive {
		first.To, plan.ArchiveTo = cmp.Or(first.To, plan.ArchiveTo), ""
	}
	add("--to", first.To)
	add("--visibility", unlessZero(plan.Visibility, plan.Visibility.String()))
	add("--ledger", plan.Ledger)
	add("--to-profile", unlessZero(first.Action != dlq.Archive, plan.ToProfile))
	if plan.Force {
		words = append(words, "--force")
	}
	if plan.FetchPayloads {
		words = append(words, "--fetch-payloads")
	}
	return append(words, flags(plan, func(s setting) bool { return first.Action != dlq.Archive || !s.sendsOnly })...), true
}

func paceFlags(plan dlq.Plan) []string { return flags(plan, func(s setting) bool { return s.pace }) }

func flags(plan dlq.Plan, wanted func(setting) bool) []string {
	var words []string
	for _, s := range planSettings {
		switch value := s.get(plan); {
		case value == "" || !wanted(s):
		case s.flag == "--on-conflict" && plan.DedupeBy == "": // The command would refuse it.
		case slices.Equal(s.choices, yesOrNo):
			words = append(words, s.flag)
		default:
			words = append(words, s.flag, value)
		}
	}
	return words
}
