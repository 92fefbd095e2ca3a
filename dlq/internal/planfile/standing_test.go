package planfile

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
)

func refusal(plan dlqtype.Plan) error {
	if err := plans.CheckStanding(&plan); err != nil || plan.ArchiveTo != "" {
		return err
	}
	return plans.CheckWithoutArchiveTo(&plan)
}

func TestOpensAStandingPlan(t *testing.T) {
	data, err := os.ReadFile("testdata/v1/standing.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := dlqtype.Plan{Source: plannedQueue, Standing: true, ArchiveTo: "s3://dlq-archive/swept", Rules: []dlqtype.Rule{
		{Select: dlqtype.Selection{MinLaps: 3}, Action: dlqtype.Archive},
		{Select: dlqtype.Selection{Hints: []dlqtype.Hint{dlqtype.HintPoison, dlqtype.HintUnknown}, UntilAgo: 49 * time.Hour}, Action: dlqtype.Archive},
		{Select: dlqtype.Selection{Errors: []string{`Timeout|HTTP 5\d\d`}, SinceAgo: 24 * time.Hour, UntilAgo: 10 * time.Minute}, Action: dlqtype.Redrive},
	}}
	wantParsedPlan(t, data, want)
	wantParsedPlan(t, FormatPlan(want, nil), want)
}

func TestTheSuggestedStandingPlanNeedsOnlyAnArchive(t *testing.T) {
	plan := SuggestStandingPlan(plannedQueue)
	text := FormatPlan(plan, nil)
	wantParsedPlan(t, text, plan)
	if err := refusal(plan); err == nil || !strings.Contains(string(text), "Set archive_to") || !strings.Contains(string(text), "until: 10m\n") {
		t.Errorf("%v\n%s", err, text)
	}
	if plan.ArchiveTo = "./swept"; refusal(plan) != nil {
		t.Error(refusal(plan))
	}
}

func TestMistakesInTheSelectionsOfAStandingPlan(t *testing.T) {
	for selection, want := range map[string]string{
		"hint: transiant":       `did you mean "transient"?`,
		"hints: poison":         `did you mean "hint"?`,
		"min-laps: 3":           `did you mean "min_laps"?`,
		"min_laps: 0":           "1 or more",
		"error: 'timeout('":     "missing closing )",
		"error: 'timeout|'":     "matches empty text",
		"until: 10":             "an age with its unit",
		"until: -10m":           "an age with its unit",
		"since: 10m, until: 1h": "until is before since",
	} {
		_, err := ParsePlan("plan.yaml", []byte("version: 1\nsource: q\nstanding: true\nrules:\n- {action: leave, select: {"+selection+"}}\n"))
		if err == nil || !strings.Contains(err.Error(), "line 5: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", selection, err)
		}
	}
}

func TestAStandingPlanThatCouldRetryForEverIsRefused(t *testing.T) {
	const (
		forEver = "for ever"
		bound   = "{select: {min_laps: 3}, action: archive}, "
		retry   = "{select: {hint: transient, until: 10m}, action: redrive}"
		archive = "archive_to: ./swept\n"
	)
	for _, c := range []struct{ settings, rules, refusal string }{
		{archive, bound + retry, ""},
		{archive, "{select: {hint: poison}, action: archive}", ""},
		{"", "{select: {min_laps: 1}, action: leave}, " + retry, ""},
		{"", "{select: {min_laps: 3}, action: archive, to: ./swept}, " + retry, ""},
		{archive, "{select: {min_laps: 3, hint: [unknown, transient], until: 5m}, action: archive}, " + retry, ""},
		{archive, "{select: {min_laps: 5}, action: archive}, {select: {min_laps: 3}, action: redrive, to: slow}, " + retry, ""},

		{archive, retry, forEver},
		{archive, retry + ", " + bound, forEver},
		{archive, "{select: {min_laps: 3}, action: redrive}", forEver},
		{archive, "{select: {until: 2d}, action: archive}, " + retry, forEver},
		{archive, "{select: {min_laps: 3, limit: 10}, action: archive}, " + retry, forEver},
		{archive, "{select: {min_laps: 3, hint: poison}, action: archive}, " + retry, forEver},
		{archive, "{select: {min_laps: 3, until: 1h}, action: archive}, " + retry, forEver},
		{archive, "{select: {min_laps: 3, since: 1h}, action: archive}, " + retry, forEver},
		{archive, "{select: {min_laps: 3, where: .a}, action: archive}, " + retry, forEver},
		{archive, "{select: {min_laps: 3, error: a}, action: archive}, " + retry, forEver},
		{archive, "{select: {min_laps: 3, hint: transient}, action: archive}, " + retry + ", {select: all, action: republish}", "rule 3"},
		{archive + "keep: true\n", bound + retry, forEver},
		{archive + "in_doubt: resend\n", bound + retry, "in doubt"},
		{archive + "snapshot: s\n", bound + retry, "scans by itself"},

		{"", bound + retry, "archive_to"},
		{"", "{select: {min_laps: 1}, action: leave}, {select: all, action: redrive, fix: '.a = 1'}", "archive_to"},
		{"", "{select: {min_laps: 1}, action: leave}, {select: all, action: redrive, set_attrs: {a: b}}", "archive_to"},
		{"", "{select: {min_laps: 1}, action: leave}, {select: all, action: redrive, drop_attrs: [a]}", "archive_to"},
		{"", "{select: {min_laps: 1}, action: leave}, {select: all, action: republish}", "archive_to"},
		{"dedupe_by: .\n", "{select: {min_laps: 1}, action: leave}, " + retry, "archive_to"},
		{"in_doubt: archive\n", "{select: {min_laps: 1}, action: leave}, " + retry, "archive_to"},
	} {
		plan, err := ParsePlan("plan.yaml", []byte("version: 1\nsource: q\nstanding: true\n"+c.settings+"rules: ["+c.rules+"]\n"))
		if err != nil {
			t.Fatal(err)
		}
		if err := refusal(plan); (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s%s: %v, want %q", c.settings, c.rules, err, c.refusal)
		}
	}
}

func TestRegionsInTheConfig(t *testing.T) {
	for text, want := range map[string]string{
		"regions: [us-east-1, eu-west-1]":             "us-east-1 eu-west-1",
		"regions: us-east-1, eu-west-1":               "us-east-1 eu-west-1",
		"defaults: {regions: [us-east-1, eu-west-1]}": "us-east-1 eu-west-1",
		"regions: [eu west]":                          `line 1: "eu west" is not a region's name`,
		"queues: {q: {regions: [us-east-1]}}":         `"regions" belongs at the top level`,
	} {
		config, err := parseConfig("config.yaml", []byte(text))
		if got := strings.Join(config.Regions, " "); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: %q, %v", text, got, err)
		}
	}
}
