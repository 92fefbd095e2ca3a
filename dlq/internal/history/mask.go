package history

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/setting"
)

// This file takes out whatever can quote a message, before a record or a line goes to a shared table.

// withheldPrefix begins what stands in for an expression. It does not compile, so no release can run it by mistake.
const withheldPrefix = "withheld: "

// IsWithheld reports whether an expression was kept out of the table.
func IsWithheld(expression string) bool { return strings.HasPrefix(expression, withheldPrefix) }

var (
	// structure is an index, a field's name in brackets, or a string of punctuation.
	structure = regexp.MustCompile(`[.\w\]]\[(\d{1,2}|"[A-Za-z_][A-Za-z_-]*")\]|"[^\pL\pN"]*"`)
	// literal begins a string, a comment or a number.
	literal = regexp.MustCompile(`["#]|\b\d`)
)

func holdsValue(jq string) bool { return literal.MatchString(structure.ReplaceAllString(jq, "_")) }

// maskExpression leaves a digest, by which the expression is known if it is given again.
func maskExpression(jq string) string {
	if IsWithheld(jq) || !holdsValue(jq) {
		return jq
	}
	return withheldPrefix + idempotency.Digest(jq)
}

// MaskEdits withholds all of a rule's edits if any holds a value, so that none is made without the others.
func MaskEdits(rule dlqtype.Rule) dlqtype.Rule {
	if len(rule.SetAttrs) > 0 || maskExpression(rule.Fix) != rule.Fix {
		digest := idempotency.Digest(setting.EditFlags(setting.EditsOf(rule))...)
		rule.Fix, rule.SetAttrs, rule.DropAttrs = withheldPrefix+digest, nil, nil
	}
	return rule
}

func maskLine(line Line) Line {
	line.CauseTitle = redact.ErrorName(line.CauseTitle)
	if results.IsDone(line.Outcome) && !line.Undeleted {
		line.Reason = "" // It can be a rule's name, and so a cause's title.
	}
	line.Reason = redact.WithoutDetail(line.Reason)
	return line
}

func maskRecord(ws *workspace.Workspace, record *Record) *Record {
	masked := *record
	masked.Plan, masked.Attempts = maskPlan(record.Plan, ws.StatePath("archive")), slices.Clone(record.Attempts)
	for i, attempt := range masked.Attempts {
		masked.Attempts[i].StoppedBecause = redact.WithoutDetail(attempt.StoppedBecause)
	}
	if record.Result != nil {
		// The journal names the messages, and gives their reasons.
		r := *record.Result
		r.StoppedBecause, r.CanaryReason = redact.WithoutDetail(r.StoppedBecause), ""
		r.Attention, r.LeftBecause, r.Advice, r.Resent, r.Exposed = nil, nil, nil, nil, nil
		masked.Result = &r
	}
	return &masked
}

// maskPlan also leaves unnamed the archive in this machine's state folder, so that another machine uses its own.
func maskPlan(plan dlqtype.Plan, ownArchive string) dlqtype.Plan {
	isOwn := func(place string) bool {
		return place == ownArchive || strings.HasPrefix(place, ownArchive+string(filepath.Separator))
	}
	plan.Rules, plan.Only, plan.DedupeBy = slices.Clone(plan.Rules), maskSelection(plan.Only), maskExpression(plan.DedupeBy)
	for i, rule := range plan.Rules {
		rule.Name, rule.Select = redact.ErrorName(rule.Name), maskSelection(rule.Select)
		if rule.Action == dlqtype.Archive && isOwn(rule.To) {
			rule.To = ""
		}
		plan.Rules[i] = MaskEdits(rule)
	}
	plan.Join, plan.Logs = maskExpressions(plan.Join), slices.Clone(plan.Logs)
	for i, name := range plan.Logs {
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			plan.Logs[i] = withheldPrefix + "a file" // Another machine would take its path for a log group's name.
		}
	}
	if isOwn(plan.ArchiveTo) {
		plan.ArchiveTo = ""
	}
	return plan
}

func maskExpressions(expressions []string) (masked []string) {
	for _, jq := range expressions {
		masked = append(masked, maskExpression(jq))
	}
	return masked
}

func maskSelection(s dlqtype.Selection) dlqtype.Selection {
	s.Where = maskExpressions(s.Where)
	if len(s.Errors) > 0 {
		s.Errors = []string{withheldPrefix + idempotency.Digest(s.Errors...)}
	}
	return s
}

// withValuesOf is a plan from a table, with what this machine's own copy of it knows better.
func withValuesOf(own, shared dlqtype.Plan) dlqtype.Plan {
	shared.Rules, shared.Only, shared.Snapshot, shared.ArchiveTo, shared.Ledger = own.Rules, own.Only, own.Snapshot, own.ArchiveTo, own.Ledger
	shared.Logs, shared.Join = own.Logs, own.Join
	if shared.DedupeBy == maskExpression(own.DedupeBy) {
		shared.DedupeBy = own.DedupeBy
	}
	return shared
}
