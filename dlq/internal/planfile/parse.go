// Package planfile reads plan and config files, and suggests and writes plans.
package planfile

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/yamlfile"
)

const planFileVersion = 1

// selectAll must be written out, so that deleting a rule's selection cannot widen it to everything.
const selectAll = "all"

// ParsePlan reads a plan file's bytes, in any encoding that editors save.
func ParsePlan(name string, data []byte) (dlqtype.Plan, error) {
	file, err := yamlfile.Parse(name, data, planFileVersion)
	if err != nil {
		return dlqtype.Plan{}, err
	}
	if file.Empty() {
		return dlqtype.Plan{}, fmt.Errorf("%s is empty; `undlq plan QUEUE` writes a plan to start from", name)
	}
	var plan dlqtype.Plan
	fields := yamlfile.Fields{
		Read: map[string]func(yamlfile.Value){
			"version":  func(yamlfile.Value) {}, // Parse has checked it.
			"source":   func(v yamlfile.Value) { plan.Source = readUnmasked(v) },
			"snapshot": func(v yamlfile.Value) { plan.Snapshot = v.Text() },
			"only":     func(v yamlfile.Value) { plan.Only = readSelection(v) },
			"rules": func(v yamlfile.Value) {
				for _, item := range v.Items("this rule") {
					plan.Rules = append(plan.Rules, readRule(item))
				}
			},
		},
		Required:  map[string]string{"version": "1", "source": "QUEUE_ARN", "rules": "[{select: all, action: redrive}]"},
		Elsewhere: belongs(`in a rule, indented under its "-"`, "select", "action", "to", "fix"),
	}
	for _, setting := range planSettings(&plan) {
		fields.Read[setting.key] = setting.read
	}
	file.Root().Decode(fields)
	if err := file.Err(); err != nil {
		return dlqtype.Plan{}, err
	}
	return plan, nil
}

func belongs(place string, keys ...string) map[string]string {
	places := map[string]string{}
	for _, key := range keys {
		places[key] = place
	}
	return places
}

var notInRule = sync.OnceValue(func() map[string]string {
	places := belongs(`under the rule's "select:"`, "cause", "causes", "where", "id", "ids", "since", "until", "limit")
	for _, setting := range planSettings(new(dlqtype.Plan)) {
		places[setting.key] = "at the top level, not indented: it holds for the whole plan"
	}
	return places
})

func readRule(value yamlfile.Value) dlqtype.Rule {
	var rule dlqtype.Rule
	value.Decode(yamlfile.Fields{
		Read: map[string]func(yamlfile.Value){
			"name":   func(v yamlfile.Value) { rule.Name = v.Label() },
			"select": func(v yamlfile.Value) { rule.Select = readSelection(v) },
			"action": func(v yamlfile.Value) {
				rule.Action = yamlfile.OneOf(v, dlqtype.Redrive, dlqtype.Republish, dlqtype.Archive, dlqtype.Restore, dlqtype.Leave)
			},
			"to":  func(v yamlfile.Value) { rule.To = readUnmasked(v) },
			"fix": func(v yamlfile.Value) { rule.Fix = readExpression(v) },
		},
		Required:  map[string]string{"select": selectAll, "action": string(dlqtype.Leave)},
		Elsewhere: notInRule(),
	})
	if fix, ok := value.Field("fix"); ok && rule.Action != "" && !plans.IsSend(rule.Action) {
		fix.Failf("a fix edits what is sent, and %s sends nothing; change the action to redrive, or remove the fix", rule.Action)
	}
	return rule
}

func readSelection(value yamlfile.Value) dlqtype.Selection {
	var selection dlqtype.Selection
	if value.Len() == 0 {
		if !value.IsText() || value.Label() != selectAll {
			value.Failf("%[1]s needs causes, where, ids, since, until or limit indented under it; for every message write \"%[1]s: %[2]s\"", value.Name(), selectAll)
		}
		return selection
	}
	value.Decode(yamlfile.Fields{
		Read: map[string]func(yamlfile.Value){
			"causes": func(v yamlfile.Value) { selection.Causes = v.Texts() },
			"ids":    func(v yamlfile.Value) { selection.IDs = v.Texts() },
			"since":  func(v yamlfile.Value) { selection.Since = v.Time() },
			"until":  func(v yamlfile.Value) { selection.Until = v.Time() },
			"limit":  func(v yamlfile.Value) { selection.Limit = v.Int(1) },
			"where": func(v yamlfile.Value) {
				for _, item := range v.Each() {
					selection.Where = append(selection.Where, readJQ(item, jq.CompileCondition))
				}
			},
		},
		Elsewhere: belongs(`in the rule, level with "select:"`, "name", "action", "to", "fix"),
	})
	if until, ok := value.Field("until"); ok && !selection.Until.IsZero() && selection.Until.Before(selection.Since) {
		until.Failf("until is before since, so nothing can match; swap them")
	}
	return selection
}

func readExpression(v yamlfile.Value) string { return readJQ(v, jq.Compile) }

func readJQ(v yamlfile.Value, compile func(string) (*jq.Program, error)) string {
	text := v.Text()
	if text != "" {
		if _, err := compile(text); err != nil {
			v.Failf("%s: %v", v.Name(), err)
		}
	}
	return text
}

func readUnmasked(v yamlfile.Value) string {
	text := v.Text()
	if strings.Contains(text, "****") {
		v.Failf("%s has a masked secret in it; remove the line, and give the whole URL on the command line", v.Name())
	}
	return text
}

func readRate(v yamlfile.Value) dlqtype.Rate {
	text := v.Text()
	rate, err := plans.ParseRate(strings.ToLower(text))
	if text != "" && err != nil {
		v.Failf("%v", err)
	}
	return rate
}

func readArchivePlace(v yamlfile.Value) string {
	place := v.Text()
	if place != "" {
		// Open only checks the form.
		if _, err := archive.Open(context.Background(), archive.Options{Place: place}); err != nil {
			v.Failf("%v", err)
		}
	}
	return place
}

func readSSE(v yamlfile.Value) string { return yamlfile.OneOf(v, "AES256", "aws:kms", "aws:kms:dsse") }

func readLedger(v yamlfile.Value) string {
	ledger := v.Text()
	if table, ok := strings.CutPrefix(ledger, "dynamodb://"); ledger != "" && (!ok || table == "") {
		v.Failf("ledger must be dynamodb://TABLE, not %q; remove the line to use the local one", ledger)
	}
	return ledger
}

// planSetting is a field of a Plan that holds for all its rules.
type planSetting struct {
	key, example, help string
	// value is the field in YAML, or empty if it is not set.
	value string
	read  func(yamlfile.Value)
}

// planSettings is the one list that both reading and writing go by.
func planSettings(p *dlqtype.Plan) []planSetting {
	text := func(key, example, help string, field *string, read func(yamlfile.Value) string) planSetting {
		return planSetting{key, example, help, ifSet(*field, yamlfile.Quote), func(v yamlfile.Value) { *field = read(v) }}
	}
	flag := func(key, help string, field *bool) planSetting {
		return planSetting{key, "true", help, ifSet(*field, strconv.FormatBool), func(v yamlfile.Value) { *field = v.Bool() }}
	}
	duration := func(key, example, help string, field *time.Duration) planSetting {
		return planSetting{key, example, help, ifSet(*field, time.Duration.String), func(v yamlfile.Value) { *field = v.Duration() }}
	}
	choice := func(key, help string, field *dlqtype.Choice, send dlqtype.Choice) planSetting {
		return planSetting{key, "leave", help, string(*field), func(v yamlfile.Value) { *field = yamlfile.OneOf(v, dlqtype.ChooseLeave, send, dlqtype.ChooseArchive) }}
	}
	postTo := text("post_to", "https://HOST/PATH", "stands in for a failed HTTP subscription", &p.PostTo, readUnmasked)
	if mayHoldSecret(p.PostTo) {
		postTo.value = ""
	}
	return []planSetting{
		{"rate", "50", "messages a second, or max", ifSet(p.Rate, dlqtype.Rate.String), func(v yamlfile.Value) { p.Rate = readRate(v) }},
		{"canary", "10", "send this many first, and watch for them to come back", ifSet(p.Canary, formatCanary), func(v yamlfile.Value) { p.Canary = cmp.Or(v.Int(0), dlqtype.NoCanary) }},
		duration("watch", "2m", "how long to watch; by default as long as a bounce takes", &p.Watch),
		{"max_bounces", "5", "stop when this many have come back, or never", ifSet(p.MaxBounces, formatMaxBounces), func(v yamlfile.Value) { p.MaxBounces = readMaxBounces(v) }},
		text("dedupe_by", ".orderId", "send one message for each key, and archive its repeats", &p.DedupeBy, readExpression),
		choice("on_conflict", "same key, other payload: leave, send or archive", &p.OnConflict, dlqtype.ChooseSend),
		text("dedupe_attribute", "undlq-dedupe-key", "carries the dedupe key to the consumer", &p.DedupeAttribute, yamlfile.Value.Text),
		text("archive_to", "s3://BUCKET/PREFIX", "or a folder; by default the state folder", &p.ArchiveTo, readArchivePlace),
		text("sse", "aws:kms", "for a bucket that demands an encryption header; or AES256", &p.SSE, readSSE),
		text("sse_kms_key_id", "KEY_ARN", "the KMS key of archives on S3", &p.SSEKMSKeyID, yamlfile.Value.Text),
		choice("in_doubt", "an earlier send of unknown outcome: leave, resend or archive", &p.InDoubt, dlqtype.ChooseResend),
		{"expect", "1000", "refuse if more than this many are selected", ifSet(p.Expect, func(n *int) string { return strconv.Itoa(*n) }), func(v yamlfile.Value) { p.Expect = new(v.Int(0)) }},
		flag("keep", "copy, and delete nothing", &p.Keep),
		flag("allow_reorder", "FIFO: let a message pass an earlier one that stays", &p.AllowReorder),
		flag("fetch_payloads", "fetch extended-client payloads from S3", &p.FetchPayloads),
		flag("force", "read a queue that has a consumer; restore again", &p.Force),
		duration("visibility", "30s", "how long messages stay hidden if undlq dies", &p.Visibility),
		postTo,
		text("to_profile", "PROFILE", "send with another AWS profile", &p.ToProfile, yamlfile.Value.Text),
		text("ledger", "dynamodb://TABLE", "one ledger for several machines", &p.Ledger, readLedger),
	}
}

func ifSet[T comparable](value T, format func(T) string) string {
	var unset T
	if value == unset {
		return ""
	}
	return format(value)
}

func formatCanary(n int) string { return strconv.Itoa(max(n, 0)) }

func formatMaxBounces(n int) string {
	if n < 0 {
		return "never"
	}
	return strconv.Itoa(n)
}

func readMaxBounces(v yamlfile.Value) int {
	text := v.Text()
	if strings.EqualFold(text, "never") {
		return -1
	}
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 1) {
		v.Failf("max_bounces must be 1 or more, or never, not %q", text)
	}
	return n
}

// wordyPath is a path of short lower-case words. Many webhooks keep their token in the path.
var wordyPath = regexp.MustCompile(`^(?:[/._-](?:[a-z]{0,15}|v\d{1,2}))*$`)

func mayHoldSecret(webhook string) bool {
	parsed, err := url.Parse(webhook)
	return err != nil || parsed.User != nil || parsed.RawQuery+parsed.Fragment+parsed.Opaque != "" || !wordyPath.MatchString(parsed.Path)
}
