package planfile

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/yamlfile"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

// FormatPlan writes a plan as commented YAML, which ParsePlan reads back.
func FormatPlan(plan dlqtype.Plan, snapshot *dlqtype.Snapshot) []byte {
	w := planWriter{causes: map[string]dlqtype.Cause{}, snapshot: snapshot}
	if snapshot != nil {
		for _, cause := range snapshot.Causes {
			w.causes[cause.ID] = cause
		}
	}
	w.header(plan)
	var unset []setting.Setting
	for _, s := range setting.All {
		value := s.Get(&plan)
		if value == "" || s.Kind == setting.Secret && mayHoldSecret(value) {
			unset = append(unset, s)
			continue
		}
		if s.Kind == setting.List {
			items := strings.Split(value, setting.Separator)
			for i, item := range items {
				items[i] = yamlfile.Quote(item)
			}
			value = "[" + strings.Join(items, ", ") + "]"
		} else if s.Kind != setting.Parsed && s.Kind != setting.Toggle {
			value = yamlfile.Quote(value)
		}
		fmt.Fprintf(&w, "%-36s # %s\n", s.Key+": "+value, s.About())
	}
	if mayHoldSecret(plan.PostTo) {
		w.comment("", "The webhook's URL may hold a secret, so it is not in this file. Give it to apply with --post-to.")
	}
	if !plans.SelectsAll(plan.Only) {
		w.WriteString("\n")
		w.comment("", "This narrows every rule. A limit here counts across them all.")
		w.selection("", "only", plan.Only)
	}
	w.rules(plan.Rules)
	w.WriteString("\n")
	w.comment("", "Further settings, with example values. To use one, remove the \"# \" before it.")
	for _, s := range unset {
		if !plan.Standing || s.Key != "keep" {
			fmt.Fprintf(&w, "# %-34s # %s\n", s.Key+": "+s.Sample(), s.About())
		}
	}
	if plans.SelectsAll(plan.Only) {
		fmt.Fprintf(&w, "# %-34s # %s\n", "only: {limit: 100}", "a selection that narrows every rule")
	}
	return w.Bytes()
}

type planWriter struct {
	bytes.Buffer
	snapshot *dlqtype.Snapshot
	causes   map[string]dlqtype.Cause
	standing bool
}

func (w *planWriter) comment(indent, format string, args ...any) {
	w.WriteString(indent + yamlfile.Comment(fmt.Sprintf(format, args...)) + "\n")
}

// field writes nothing for an empty value.
func (w *planWriter) field(indent, key, value string) {
	if value != "" {
		w.WriteString(indent + key + ": " + value + "\n")
	}
}

func (w *planWriter) header(plan dlqtype.Plan) {
	source := safe.Endpoint(plan.Source)
	if w.standing = plan.Standing; w.standing {
		w.standingHeader(plan)
	} else {
		w.comment("", "An undlq plan for %s. Edit it, then:", awsx.Name(source))
		w.comment("", "  undlq apply FILE --dry-run   shows what it would do")
		w.comment("", "  undlq apply FILE             asks once, and does it")
	}
	if s := w.snapshot; s != nil {
		w.comment("", "")
		w.comment("", "The scan of %s read %d of about %d.", s.Taken.UTC().Format(time.RFC3339), s.Scanned, s.ApproximateDepth)
		if !s.Complete {
			w.comment("", "That is not all of them (%s), so counts below are a lower bound.", s.StoppedBecause)
		}
		if !s.Expires.IsZero() {
			w.comment("", "SQS may drop the first at %s.", s.Expires.UTC().Format(time.RFC3339))
		}
		if s.Duplicates > 0 && plan.DedupeBy == "" {
			w.comment("", "%d repeat the payload of an earlier one: \"dedupe_by: .\" sends each payload once.", s.Duplicates)
		}
		if s.FIFO && !plan.AllowReorder {
			w.comment("", "FIFO: a message that stays holds back the later ones of its group.")
		}
	}
	w.WriteString("\n")
	w.field("", "version", strconv.Itoa(planFileVersion))
	w.field("", "source", yamlfile.Quote(source))
	w.field("", "snapshot", ifSet(plan.Snapshot, yamlfile.Quote))
	w.field("", "standing", ifSet(plan.Standing, strconv.FormatBool))
}

func (w *planWriter) rules(rules []dlqtype.Rule) {
	w.WriteString("\n")
	w.comment("", "A message belongs to the first rule that selects it. One that none selects stays.")
	w.comment("", "  select   all, or any of: causes, hint, error (a regular expression), where (jq), ids, min_laps, since, until, limit")
	w.comment("", "  action   redrive, republish, archive, restore or leave")
	w.comment("", "  to       another destination than the action's own")
	w.comment("", "  fix      jq that edits the payload before it is sent, in single quotes")
	w.comment("", "  set_attrs, drop_attrs   message attributes to set, {NAME: VALUE}, and to leave out, ['GLOB']")
	if len(rules) == 0 {
		w.WriteString("rules: []\n")
		return
	}
	w.WriteString("rules:\n")
	for i, rule := range rules {
		if i > 0 {
			w.WriteString("\n")
		}
		w.describe(rule)
		w.rule(rule)
	}
}

func (w *planWriter) describe(rule dlqtype.Rule) {
	if w.standing {
		w.explainSelection(rule.Select)
	}
	for _, id := range rule.Select.Causes {
		cause, known := w.causes[id]
		if !known {
			continue
		}
		if rule.Name != cause.Title {
			w.comment("  ", "%s: %s", id, cause.Title)
		}
		w.comment("  ", "%s; %s.", phrase.Count(cause.Count, "message"), describeEvidence(cause))
		if cause.Apart != "" {
			w.comment("  ", "How they differ: %s", cause.Apart)
		}
		if cause.Laps > 0 {
			w.comment("  ", "Some were redriven before, and came back up to %s.", phrase.Count(cause.Laps, "time"))
		}
		action, why := suggestFor(w.snapshot, cause)
		w.comment("  ", "Suggested: %s (%s).", action, strings.TrimSuffix(why, "."))
	}
}

func describeEvidence(cause dlqtype.Cause) string {
	if cause.Guess {
		return fmt.Sprintf("a guess, from their %s", cause.Evidence)
	}
	return fmt.Sprintf("evidence: %s", cause.Evidence)
}

func (w *planWriter) rule(rule dlqtype.Rule) {
	const inRule = "    "
	lead := "  - "
	if strings.TrimSpace(rule.Name) != "" {
		w.field(lead, "name", yamlfile.Quote(rule.Name))
		lead = inRule
	}
	w.selection(lead, "select", rule.Select)
	w.field(inRule, "action", ifSet(string(rule.Action), yamlfile.Quote))
	w.field(inRule, "to", ifSet(safe.Endpoint(rule.To), yamlfile.Quote))
	w.field(inRule, "fix", ifSet(rule.Fix, yamlfile.Quote))
	w.setAttrs(inRule, rule.SetAttrs)
	w.list(inRule, "drop_attrs", rule.DropAttrs)
}

func (w *planWriter) list(indent, key string, values []string) {
	const fitsOnLine = 72
	if len(values) == 0 {
		return
	}
	quoted := slices.Clone(values)
	for i, value := range values {
		quoted[i] = yamlfile.Quote(value)
	}
	if inline := "[" + strings.Join(quoted, ", ") + "]"; len(inline) <= fitsOnLine {
		w.field(indent, key, inline)
		return
	}
	w.WriteString(indent + key + ":\n")
	for _, value := range quoted {
		w.WriteString(indent + "  - " + value + "\n")
	}
}
