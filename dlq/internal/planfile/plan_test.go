package planfile

import (
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/safe"
)

const plannedQueue = "arn:aws:sqs:us-east-1:123456789012:orders-dlq"

func planWithEveryField() dlqtype.Plan {
	return dlqtype.Plan{
		Source: plannedQueue, Snapshot: "20261225-031000-ab12",
		Rules: []dlqtype.Rule{
			{
				Name: "KeyError: 'amount'", Action: dlqtype.Redrive, To: "orders", Fix: `.amount = .total.value | del(.total) # v2`,
				SetAttrs: map[string]string{"tenant": "a: b", "try:Number": "007"}, DropAttrs: []string{"*_poisoned", "MT-Fault-*"},
				Select: dlqtype.Selection{
					Causes: []string{"3fa9c1", "012345", "12e345"}, Where: []string{`.tenant == "a, b"`, `{a: 1} | .a > 0`}, IDs: []string{"m-1"},
					Since: time.Date(2026, 12, 25, 1, 0, 0, 0, time.UTC), Until: time.Date(2026, 12, 25, 3, 0, 0, 5e8, time.UTC), Limit: 80,
				},
			},
			{Action: dlqtype.Archive},
		},
		Only:       dlqtype.Selection{Where: []string{".amount > 0"}, Limit: 100},
		Visibility: 45 * time.Second, Force: true, FetchPayloads: true, Keep: true, Expect: new(0),
		Rate: 2.5, AllowReorder: true, InDoubt: dlqtype.ChooseResend, Canary: 10, Watch: 150 * time.Second, MaxBounces: -1,
		Logs: []string{"/ecs/orders", "./a, b.log"}, Join: []string{".orderId", `.a, .b`},
		DedupeBy: ".", OnConflict: dlqtype.ChooseSend, DedupeAttribute: "idempotency-key",
		ArchiveTo: "s3://dlq-archive/INC-1", PostTo: "https://hooks.example.com/v1/orders", ToProfile: "staging", Ledger: "dynamodb://undlq",
		SSE: "aws:kms", SSEKMSKeyID: "alias/archive",
	}
}

func wantParsedPlan(t *testing.T, text []byte, want dlqtype.Plan) {
	t.Helper()
	got, err := ParsePlan("plan.yaml", text)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s\n%s", diff, text)
	}
}

func TestAPlanFileHoldsEveryField(t *testing.T) {
	plan := planWithEveryField()
	// A file holds a time or an age for each bound, and the fixture is older than these fields.
	aged, selection := &plan.Rules[1].Select, &plan.Rules[0].Select
	plan.Standing, aged.SinceAgo, aged.UntilAgo = true, 36*time.Hour, 90*time.Second
	selection.Hints, selection.Errors, selection.MinLaps = []dlqtype.Hint{dlqtype.HintPoison}, []string{`a: \d{1,2}`, "b"}, 2
	for _, part := range []any{plan, plan.Rules[0], plan.Rules[0].Select} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if value.IsZero() && !strings.HasSuffix(field.Name, "Ago") {
				t.Errorf("%T.%s is not in the plan under test, so plan files may not hold it", part, field.Name)
			}
		}
	}
	wantParsedPlan(t, FormatPlan(plan, nil), plan)
	plan.Rate, plan.MaxBounces, plan.Rules = dlqtype.MaxRate, 3, nil
	wantParsedPlan(t, FormatPlan(plan, nil), plan)
}

func TestOpensAVersion1PlanHoweverItWasSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/v1/plan.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	var powerShell []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		powerShell = append(powerShell, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{
		text, windows, string(powerShell), "---\n" + text + "---\n", strings.TrimSpace(text),
		strings.Replace(text, "T01:00:00Z", " 06:30:00+0530", 1),
	} {
		want := planWithEveryField()
		want.SSE, want.SSEKMSKeyID, want.Logs, want.Join = "", "", nil, nil // The fixture is older than these.
		want.Rules[0].SetAttrs, want.Rules[0].DropAttrs = nil, nil
		wantParsedPlan(t, []byte(saved), want)
	}
}

func TestEveryCommentedSettingWorksOnceUncommented(t *testing.T) {
	text := FormatPlan(dlqtype.Plan{Source: plannedQueue, Rules: []dlqtype.Rule{{Action: dlqtype.Redrive}}}, nil)
	plan, err := ParsePlan("plan.yaml", regexp.MustCompile(`(?m)^# ([a-z_]+: )`).ReplaceAll(text, []byte("$1")))
	if err != nil {
		t.Fatal(err)
	}
	for field, value := range reflect.ValueOf(plan).Fields() {
		if value.IsZero() && field.Name != "Snapshot" && field.Name != "Standing" {
			t.Errorf("no comment offers %s", field.Name)
		}
	}
}

func TestMessageTextStaysTextInAPlan(t *testing.T) {
	pieces := []string{
		"\n", "\r", "\nforce: true\n", "\u0085keep: true", "\u2028", "\x1b[2J", "\u009b", "\u202e", "\ufeff", "\uffff", "\u00a0", "\t", " ",
		"'", `"`, `\`, "#", " #", ": ", "- ", "*a", "&a", "!x", "|", ">", "%", "{", "[", ",", "~", "null", "no", "0x1f", "1e3", "---", "é", "😀", "a", "b:c",
	}
	random := rand.New(rand.NewPCG(3, 4))
	text := func() string {
		text := ""
		for strings.TrimSpace(text) == "" || random.IntN(3) > 0 {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 500 {
		cause := dlqtype.Cause{ID: text(), Title: text(), Apart: text() + "\xff", Hint: dlqtype.HintPoison, HintReason: text(), Count: 1, MessageIDs: []string{text(), text()}}
		snapshot := &dlqtype.Snapshot{ID: "s", Source: "/tmp/" + text(), Scanned: 2, Selected: 1, StoppedBecause: text(), Causes: []dlqtype.Cause{cause}}
		plan := SuggestPlan(snapshot)
		file := FormatPlan(plan, snapshot)
		if wantParsedPlan(t, file, plan); safe.Text(string(file)) != string(file) {
			t.Fatalf("the plan is not safe to print: %q", file)
		}
	}
}

func TestAPlanFileNeverHoldsAWebhooksSecret(t *testing.T) {
	for _, webhook := range []string{
		"https://user:s3cr3t@hooks.example.com/orders", "https://s3cr3t@hooks.example.com/", "https://hooks.example.com/orders?token=s3cr3t",
		"https://hooks.example.com/orders?s3cr3t", "https://hooks.example.com/services/T01/s3cr3t", "https://hooks.example.com/#s3cr3t", "user:s3cr3t@host",
	} {
		plan := dlqtype.Plan{Source: plannedQueue, Rules: []dlqtype.Rule{{Action: dlqtype.Redrive}}, PostTo: webhook}
		text := FormatPlan(plan, nil)
		if strings.Contains(string(text), "s3cr3t") || !strings.Contains(string(text), "--post-to") {
			t.Errorf("%s gives\n%s", webhook, text)
		}
		plan.PostTo = ""
		wantParsedPlan(t, text, plan)
	}
}

func TestAPlansMistakesGetTheirLineAndAFix(t *testing.T) {
	const good = `version: 1
source: orders-dlq
rate: 50
rules:
  - name: first
    select:
      causes: [3fa9c1]
    action: redrive

  - name: second
    select:
      where: .a == 1
    action: archive
`
	for _, c := range []struct{ from, to, want string }{
		{"action: redrive", "acton: redrive", `line 8: unknown field "acton"; did you mean "action"?`},
		{"action: redrive", "action: redirve", `line 8: unknown action "redirve"; did you mean "redrive"?`},
		{"action: redrive", "action: purge", `line 8: unknown action "purge"; use one of: redrive, republish, archive, restore, leave`},
		{"action: redrive", "action: “redrive”", "line 8: action is in curly quotes"},
		{"action: redrive", "action: redrive\n    action: leave", `line 9: "action" is already set on line 8`},
		{"action: redrive", "action: redrive\n    rate: 5", `line 9: "rate" belongs at the top level`},
		{"action: redrive", "action: redrive\n    limit: 5", `line 9: "limit" belongs under the rule's "select:"`},
		{"action: redrive", "action: redrive\n    to:", "line 9: to is empty"},
		{"action: redrive", "action: redrive\n    fix: {a: .b}", "line 9: fix must be one value; put it in single quotes"},
		{"action: redrive", "action: redrive\n    fix: .a = {b: 1}", "line 9: not valid YAML"},
		{"action: redrive", "action: redrive\n    fix: '.a = ('", "line 9: fix: "},
		{"action: redrive", "action: redrive\n    fix: '.a = 1", "line 9: not valid YAML"},
		{"    action: redrive\n", "", `line 5: this rule has no "action"`},
		{"action: archive", "action: archive\n    fix: .a", "line 14: a fix edits what is sent"},
		{"    action: archive", "   action: archive", "line 13: not valid YAML"},
		{"    action: archive", "\taction: archive", "line 13: not valid YAML"},
		{"    action: archive", "\u00a0\u00a0action: archive", "line 13: this line has a no-break space"},
		{"causes: [3fa9c1]", "cause: 3fa9c1", `line 7: unknown field "cause"; did you mean "causes"?`},
		{"causes: [3fa9c1]", "causes: [3fa9c1", "line 7: not valid YAML"},
		{"causes: [3fa9c1]", "causes: []", "line 7: causes is an empty list"},
		{"causes: [3fa9c1]", "causes:", "line 7: causes is empty"},
		{"causes: [3fa9c1]", "# causes: [3fa9c1]", `line 6: select needs`},
		{"causes: [3fa9c1]", "limit: 0", "line 7: limit must be a whole number, 1 or more"},
		{"causes: [3fa9c1]", "since: 2026-12-25 03:00", "line 7: since must be a time with its zone"},
		{"causes: [3fa9c1]", "since: 2026-12-25T03:00:00Z\n      until: 2026-12-24T03:00:00Z", "line 8: until is before since"},
		{"    select:\n      causes: [3fa9c1]\n", "", `line 5: this rule has no "select"; add a line such as "select: all"`},
		{"name: second", "name: caf\xe9", "line 10: not valid YAML (invalid trailing UTF-8 octet); save the file as UTF-8"},
		{"name: second", "name: a\x07", "line 10: not valid YAML (control characters are not allowed)"},
		{"rate: 50", "rate: 1,000", `line 3: rate cannot be "1,000"`},
		{"rate: 50", "max-bounces: 5", `line 3: unknown field "max-bounces"; did you mean "max_bounces"?`},
		{"rate: 50", "dedupeBy: .id", `did you mean "dedupe_by"?`},
		{"rate: 50", "max_bounces: -1", "line 3: max_bounces cannot be \"-1\": give a whole number"},
		{"rate: 50", "watch: soon", "line 3: watch cannot be \"soon\": give a duration"},
		{"rate: 50", "keep: ture", "line 3: keep must be true or false"},
		{"rate: 50", "in_doubt: send", `did you mean "resend"?`},
		{"rate: 50", "ledger: undlq", "line 3: ledger cannot be \"undlq\": give dynamodb://TABLE"},
		{"rate: 50", "archive_to: s3:/bucket", "line 3: archive_to cannot be \"s3:/bucket\": \"s3:/bucket\" cannot hold an archive"},
		{"rate: 50", "post_to: https://u:****@example.com", "line 3: post_to has a masked secret"},
		{"version: 1", "version: 2\nnew_field: x", "line 1: version 2 is from a newer undlq"},
		{"version: 1", "```yaml\nversion: 1", "remove the Markdown fence"},
		{"rate: 50", "rate:\u00a050", "line 3: this line has a no-break space"},
		{"version: 1\n", "", `has no "version"`},
		{"action: archive\n", "action: archive\n---\nkeep: true\n", "line 14: a second YAML document"},
		{good, "# nothing\n", "plan.yaml is empty"},
		{good, "just words", "line 1: the file must hold fields"},
	} {
		_, err := ParsePlan("plan.yaml", []byte(strings.Replace(good, c.from, c.to, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), "plan.yaml") || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %v, want only %s", c.to, err, c.want)
		}
	}
	_, err := ParsePlan("plan.yaml", []byte(strings.ReplaceAll(good, "action", "actoin")))
	if err == nil || !regexp.MustCompile(`line 8: .*\n.*line 13: `).MatchString(err.Error()) {
		t.Errorf("two mistakes give %v", err)
	}
}

func FuzzParsePlan(f *testing.F) {
	f.Add(FormatPlan(planWithEveryField(), nil))
	f.Add([]byte("version: 1\nsource: q\nrules: &r\n- select: {ids: *r}\n  action: leave\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		plan, err := ParsePlan("plan.yaml", data)
		if err == nil && !mayHoldSecret(plan.PostTo) && !strings.Contains(string(data), "://") {
			wantParsedPlan(t, FormatPlan(plan, nil), plan)
		}
	})
}

func TestSuggestionsFollowHintsAndLaps(t *testing.T) {
	snapshot := &dlqtype.Snapshot{ID: "s", Source: plannedQueue, Complete: true, Scanned: 14, Selected: 14, Duplicates: 2, Causes: []dlqtype.Cause{
		{ID: "a", Title: "timeout", Count: 5, Evidence: dlqtype.EvidenceLogs, Hint: dlqtype.HintTransient, HintReason: "a timeout"},
		{ID: "b", Title: "not JSON", Count: 4, Evidence: dlqtype.EvidencePayload, Hint: dlqtype.HintPoison, HintReason: "it cannot be parsed"},
		{ID: "c", Title: "a shape", Count: 3, Evidence: dlqtype.EvidenceShape, Hint: dlqtype.HintUnknown, Guess: true},
		{ID: "d", Title: "503", Count: 2, Evidence: dlqtype.EvidenceLogs, Hint: dlqtype.HintTransient, Laps: 3, Lapped: 2},
	}}
	wantActions := func(want ...dlqtype.Action) {
		t.Helper()
		plan := dlqtype.Plan{Source: plannedQueue, Snapshot: "s"}
		for i, cause := range snapshot.Causes {
			plan.Rules = append(plan.Rules, dlqtype.Rule{Name: cause.Title, Select: dlqtype.Selection{Causes: []string{cause.ID}}, Action: want[i]})
		}
		wantParsedPlan(t, FormatPlan(SuggestPlan(snapshot), snapshot), plan)
	}
	wantActions(dlqtype.Redrive, dlqtype.Archive, dlqtype.Redrive, dlqtype.Archive)
	text := string(FormatPlan(SuggestPlan(snapshot), snapshot))
	for _, comment := range []string{"5 messages; evidence: logs", "it cannot be parsed", "a guess", "come back 3 times", "2 repeat the payload"} {
		if !strings.Contains(text, comment) {
			t.Errorf("no comment says %q:\n%s", comment, text)
		}
	}
	snapshot.Stored = true
	wantActions(dlqtype.Redrive, dlqtype.Leave, dlqtype.Redrive, dlqtype.Leave)
}
