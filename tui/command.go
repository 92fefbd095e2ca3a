package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

// commandLine writes commands for the connection that a screen was opened on, which may since have been switched.
type commandLine struct{ flags []string }

func (a *app) commandsFor(source string) commandLine {
	region := unlessZero(awsx.ParseARN(source).Region == "", a.aws.Region)
	return commandLine{present.ContextFlags(a.identity.Profile, region, aws.ToString(a.aws.BaseEndpoint))}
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
		if rule.Action != first.Action || rule.To != first.To || !sameEdits(setting.EditsOf(rule), setting.EditsOf(first)) || len(rule.Select.Causes)+len(rule.Select.IDs) == 0 {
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
	words = append(words, setting.EditFlags(setting.EditsOf(first))...)
	if first.Action == dlq.Archive {
		first.To, plan.ArchiveTo = cmp.Or(first.To, plan.ArchiveTo), ""
	}
	add("--to", first.To)
	return append(words, flags(plan, func(s setting.Setting) bool { return first.Action != dlq.Archive || !s.SendsOnly })...), true
}

// flags writes the wanted settings of a plan as the command line takes them.
func flags(plan dlq.Plan, wanted func(setting.Setting) bool) (words []string) {
	plan.Canary = cmp.Or(plan.Canary, dlq.NoCanary) // Or the command would offer a canary.
	if plan.DedupeBy == "" {
		plan.OnConflict = "" // The command would refuse it.
	}
	for _, s := range setting.All {
		switch value := s.Get(&plan); {
		case value == "" || !wanted(s):
		case s.Kind == setting.Toggle:
			words = append(words, "--"+s.Flag())
		default:
			for item := range strings.SplitSeq(value, setting.Separator) {
				words = append(words, "--"+s.Flag(), item)
			}
		}
	}
	return words
}
