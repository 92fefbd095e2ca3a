package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/setting"
)

// settings are the flags that were given, as edits to a plan. What they leave
// alone is up to the plan file, the config file and the engine, in that order.
type settings struct {
	cmd   *cobra.Command
	edits []func(*dlq.Plan)
}

func (s *settings) apply(plan *dlq.Plan) {
	for _, edit := range s.edits {
		edit(plan)
	}
}

func (s *settings) plan() (plan dlq.Plan) {
	s.apply(&plan)
	return plan
}

func (s *settings) given(name string) bool { return s.cmd.Flags().Changed(name) }

// add gives the command the flags of these rows of the table.
func (s *settings) add(keys ...string) {
	for _, key := range keys {
		row := setting.ByKey(key)
		name, usage := row.Flag(), row.Help
		if row.Kind == setting.Toggle {
			on := s.cmd.Flags().Bool(name, false, usage)
			s.edits = append(s.edits, func(plan *dlq.Plan) {
				if s.given(name) {
					_ = row.Set(plan, strconv.FormatBool(*on)) // A bool always parses.
				}
			})
			continue
		}
		if row.Default != "" {
			usage += " (default: " + row.Default + ")"
		}
		var items []string
		define(s.cmd, name, usage, func(text string) (string, error) { return text, row.Set(new(dlq.Plan), text) }, func(text string) {
			if row.Kind == setting.List {
				items = append(items, text)
				text = strings.Join(items, setting.Separator)
			}
			s.edits = append(s.edits, func(plan *dlq.Plan) { _ = row.Set(plan, text) }) // The text was accepted above.
		})
		if key == "to_profile" {
			completeFlag(s.cmd, name, completeProfiles)
		} else if row.Kind != setting.Place && key != "logs" {
			suggest(s.cmd, name, row.Words...)
		}
	}
}

func (s *settings) addGroup(group setting.Group) {
	for _, row := range setting.All {
		// A command that scans has its own --logs and --join.
		if row.Group == group && s.cmd.Flags().Lookup(row.Flag()) == nil {
			s.add(row.Key)
			inSection(s.cmd, string(group), row.Flag())
		}
	}
}

// addScanFlags are for every command that receives messages.
func addScanFlags(cmd *cobra.Command) *settings {
	s := &settings{cmd: cmd}
	s.addGroup(setting.Reading)
	return s
}

func (s *settings) addSendFlags() {
	s.addGroup(setting.Sending)
	var edits dlq.Edits
	addEditFlags(s.cmd, &edits, " before it is sent; the original is archived")
	s.edits = append(s.edits, func(plan *dlq.Plan) { addEdits(plan, edits) })
	s.addGroup(setting.Repair)
}

// refuseUnused refuses a flag that the plan gives nothing to act on. The engine
// cannot: it does not know a flag from a line that a plan file has always had.
func (s *settings) refuseUnused(plan dlq.Plan) error {
	switch edit, edits := editFlag(s.cmd); {
	case edits && len(plan.Rules) > 0 && !setting.Sends(plan):
		return usagef("--%s edits what is sent, and no rule of the plan sends; leave it out, and in the plan file give a rule \"action: redrive\"", edit)
	case s.given("on-conflict") && plan.OnConflict != dlq.ChooseLeave && plan.DedupeBy == "":
		return usagef("--on-conflict is for messages that share a dedupe key, and there is none without --dedupe-by")
	}
	return nil
}

// checkUnused is refuseUnused for a plan whose defaults are filled in. It only warns of a flag that
// is unused but harmless, as a script may pass the same flags with whatever plan it has made.
func (act *action) checkUnused(p *dlq.Proposal) error {
	if err := act.refuseUnused(p.Plan); err != nil {
		return err
	}
	if setting.Sends(p.Plan) {
		if act.given("archive-to") && p.Exact && act.cmd.Name() != "resume" && !setting.Archives(p) {
			act.warn("nothing is written to --archive-to: only duplicates, and originals that are edited or go to a topic, function, bus or webhook, are archived")
		}
		return nil
	}
	archivesThere := func(rule dlq.Rule) bool { return rule.Action == dlq.Archive && rule.To == p.Plan.ArchiveTo }
	if act.given("archive-to") && setting.Does(p.Plan, dlq.Archive) && !slices.ContainsFunc(p.Plan.Rules, archivesThere) {
		return usagef("nothing would be written to --archive-to, as each rule names its own place; leave it out, or remove the \"to:\" from the plan's rules")
	}
	var unused []string
	for _, row := range setting.All {
		if row.SendsOnly && act.given(row.Flag()) {
			unused = append(unused, "--"+row.Flag())
		}
	}
	if len(unused) > 0 {
		act.warn("the plan sends nothing, so it has no use for " + strings.Join(unused, ", "))
	}
	return nil
}
