// Package planfile reads plan and config files, and suggests and writes plans.
package planfile

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/yamlfile"
	"github.com/undlq/undlq/internal/setting"
)

const planFileVersion = 1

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
			"standing": func(v yamlfile.Value) { plan.Standing = v.Bool() },
			"only":     func(v yamlfile.Value) { plan.Only = readSelection(v) },
			"rules": func(v yamlfile.Value) {
				for _, item := range v.Items("this rule") {
					plan.Rules = append(plan.Rules, readRule(item))
				}
			},
		},
		Required:  map[string]string{"version": "1", "source": "QUEUE_ARN", "rules": "[{select: all, action: redrive}]"},
		Elsewhere: belongs(`in a rule, indented under its "-"`, "select", "action", "to", "fix", "set_attrs", "drop_attrs"),
	}
	for _, s := range setting.All {
		fields.Read[s.Key] = func(v yamlfile.Value) { readSetting(v, s, &plan) }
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
	places := belongs(`under the rule's "select:"`, append([]string{"cause", "id"}, selectionKeys...)...)
	for _, s := range setting.All {
		places[s.Key] = "at the top level, not indented: it holds for the whole plan"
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
			"to":         func(v yamlfile.Value) { rule.To = readUnmasked(v) },
			"fix":        func(v yamlfile.Value) { rule.Fix = readExpression(v) },
			"set_attrs":  func(v yamlfile.Value) { rule.SetAttrs = readSetAttrs(v) },
			"drop_attrs": func(v yamlfile.Value) { rule.DropAttrs = readDropAttrs(v) },
		},
		Required:  map[string]string{"select": selectAll, "action": string(dlqtype.Leave)},
		Elsewhere: notInRule(),
	})
	if fix, ok := value.Field("fix"); ok && rule.Action != "" && !plans.IsSend(rule.Action) {
		fix.Failf("a fix edits what is sent, and %s sends nothing; change the action to redrive, or remove the fix", rule.Action)
	}
	for _, key := range []string{"set_attrs", "drop_attrs"} {
		if edit, ok := value.Field(key); ok && rule.Action != "" && !plans.IsSend(rule.Action) {
			edit.Failf("%[1]s edits what is sent, and %[2]s sends nothing; change the action to redrive, or remove %[1]s", key, rule.Action)
		}
	}
	return rule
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

// readSetting leaves to yamlfile what is peculiar to YAML, and to the table of settings the rest.
func readSetting(v yamlfile.Value, s setting.Setting, plan *dlqtype.Plan) {
	var text string
	switch s.Kind {
	case setting.Toggle:
		text = strconv.FormatBool(v.Bool())
	case setting.Choice:
		text = yamlfile.OneOf(v, s.Words...)
	case setting.JQ:
		text = readExpression(v)
	case setting.List:
		text = strings.Join(v.Texts(), setting.Separator)
	case setting.Secret:
		text = readUnmasked(v)
	default:
		text = v.Text()
	}
	err := s.Set(plan, text)
	if s.Kind == setting.Place && text != "" {
		_, err = archive.Open(context.Background(), archive.Options{Place: text}) // Open only checks the form.
	}
	if err != nil {
		v.Failf("%s cannot be %q: %v", s.Key, text, err)
	}
}

func ifSet[T comparable](value T, format func(T) string) string {
	var unset T
	if value == unset {
		return ""
	}
	return format(value)
}

// wordyPath is a path of short lower-case words. Many webhooks keep their token in the path.
var wordyPath = regexp.MustCompile(`^(?:[/._-](?:[a-z]{0,15}|v\d{1,2}))*$`)

func mayHoldSecret(webhook string) bool {
	parsed, err := url.Parse(webhook)
	return err != nil || parsed.User != nil || parsed.RawQuery+parsed.Fragment+parsed.Opaque != "" || !wordyPath.MatchString(parsed.Path)
}
