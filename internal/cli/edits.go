package cli

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/setting"
)

var editFlagNames = []string{"fix", "set-attr", "drop-attr"}

// addEditFlags adds the flags that change a message. note ends the help of --fix.
func addEditFlags(cmd *cobra.Command, edits *dlq.Edits, note string) {
	define(cmd, "fix", "edit each payload with this `JQ`"+note, verbatim, func(fix string) { edits.Fix = fix })
	define(cmd, "set-attr", "set a message attribute: `NAME=VALUE`, or NAME:Number=VALUE; repeatable", parseAttribute, func(pair [2]string) {
		if edits.SetAttrs == nil {
			edits.SetAttrs = map[string]string{}
		}
		edits.SetAttrs[pair[0]] = pair[1]
	})
	define(cmd, "drop-attr", "leave out the message attributes that match this `GLOB`, such as 'MT-Fault-*'; repeatable", commaList,
		func(patterns []string) { edits.DropAttrs = append(edits.DropAttrs, patterns...) })
	suggest(cmd, "set-attr")
	suggest(cmd, "drop-attr")
	inSection(cmd, string(setting.Repair), editFlagNames...)
}

func parseAttribute(text string) ([2]string, error) {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return [2]string{}, errors.New("give NAME=VALUE")
	}
	return [2]string{name, value}, nil
}

// addEdits gives the flags' edits to each rule that sends. They win over the rule's own.
func addEdits(plan *dlq.Plan, edits dlq.Edits) {
	for i := range plan.Rules {
		rule := &plan.Rules[i]
		if rule.Action == dlq.Leave || rule.Action == dlq.Archive {
			continue
		}
		rule.Fix, rule.DropAttrs = cmp.Or(edits.Fix, rule.Fix), slices.Concat(rule.DropAttrs, edits.DropAttrs)
		set := maps.Collect(maps.All(edits.SetAttrs))
		for key, value := range rule.SetAttrs {
			if name, _, _ := strings.Cut(key, ":"); !setting.Touches(edits, name) {
				set[key] = value
			}
		}
		if rule.SetAttrs = nil; len(set) > 0 {
			rule.SetAttrs = set
		}
	}
}

// editFlag is the name of a flag that changes messages, if one was given.
func editFlag(cmd *cobra.Command) (name string, given bool) {
	if i := slices.IndexFunc(editFlagNames, cmd.Flags().Changed); i >= 0 {
		return editFlagNames[i], true
	}
	return "", false
}
