package cli

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func (o orders) seedFaulted() {
	o.dead.Seed(sandbox.Message{Body: `{"n": 1}`, SourceARN: o.source.ARN,
		Attributes: sandbox.Text("MT-Reason", "fault", "MT-Fault-Message", "boom", "MT-Fault-Timestamp", "3am", "tenant", "old")})
}

func TestAttributeEditsArchiveTheOriginalFirst(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		o.seedFaulted()
		place := t.TempDir()
		o.run(exitOK, "redrive", "orders-dlq", "--dry-run").prints("--drop-attr 'MT-Fault-*' --drop-attr MT-Reason")
		args := []string{"redrive", "orders-dlq", "--drop-attr", "MT-Fault-*", "--drop-attr", "MT-Reason", "--set-attr", "tenant=a=b"}
		if shown := o.run(exitOK, append(args, "--dry-run")...).prints("+ attribute tenant (String): a=b"); strings.Contains(shown.stdout, "earlier failure") {
			t.Errorf("the offer stands after it was taken:\n%s", shown.stdout)
		}
		o.run(exitError, append(args, "--yes", "--archive-to", "s3://missing/bucket")...)
		o.want(0, 1)
		o.run(exitOK, append(args, "--yes", "--archive-to", place)...)
		if got := o.source.Arrivals()[0]; got.Body != `{"n": 1}` || len(got.Attributes) != 1 || got.Attributes["tenant"].StringValue != "a=b" {
			t.Errorf("%+v arrived", got)
		}
		o.run(exitOK, "peek", place, "--messages").prints(`"MT-Fault-Message"`, `"old"`)
	})
}

func TestAPlansAttributeEditsYieldToFlags(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		o.seedFaulted()
		const head = "version: 1\nsource: orders-dlq\nrules:\n  - select: all\n"
		o.piping(head+"    action: archive\n    drop_attrs: x\n").run(exitError, "apply", "-", "--yes").says("archive sends nothing")
		o.piping(head+"    action: redrive\n    set_attrs: {AWS.x: 1}\n").run(exitError, "apply", "-", "--yes").says("set_attrs", "not an attribute name")
		o.piping(head+"    action: redrive\n    set_attrs: {tenant: plan, 'try:Number': 007, gone: x}\n    drop_attrs: ['MT-Fault-*']\n").
			run(exitOK, "apply", "-", "--yes", "--set-attr", "tenant=flag", "--drop-attr", "gone")
		got := o.source.Arrivals()[0].Attributes
		if names := slices.Sorted(maps.Keys(got)); !slices.Equal(names, []string{"MT-Reason", "tenant", "try"}) || got["tenant"].StringValue != "flag" || got["try"].DataType != "Number" {
			t.Errorf("%+v arrived", got)
		}
	})
}

func TestRepublishEditsTheEnvelopesAttributes(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		topic := o.sb.CreateTopic("placed", sandbox.TopicOptions{})
		subscription := topic.Subscribe(sandbox.SubscriptionOptions{Queue: o.source, DeadLetter: o.dead})
		o.dead.Seed(subscription.Queued(sandbox.Notification{Body: "{}", Attributes: sandbox.Text("tenant", "old", "debug", "yes")}, o.sb.Now()))
		o.run(exitOK, "redrive", "orders-dlq", "--dry-run", "--drop-attr", "debug").says("inside the SNS envelope")
		o.run(exitOK, "republish", "orders-dlq", "--yes", "--drop-attr", "debug", "--set-attr", "tenant=new")
		if got := topic.Published()[0].Attributes; got["tenant"].StringValue != "new" || got["debug"].DataType != "" {
			t.Errorf("%+v was published", got)
		}
	})
}

func TestAFixThatWritesAttributesIsWarnedOf(t *testing.T) {
	withOrders(t, 1, func(t *testing.T, o orders) {
		const fix = `.MessageAttributes.tenant = "a"`
		o.run(exitOK, "try", "orders-dlq", "--exec", "exit 0", "--fix", fix).says("into the body", "--set-attr")
		o.run(exitOK, "redrive", "orders-dlq", "--yes", "--json", "--fix", fix).says("into the body", "--set-attr")
	})
}

func TestTryLeadsToARedriveOfWhatPassed(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		for _, body := range []string{`{"total":1}`, `{"total":2}`, `{}`} {
			o.dead.Seed(sandbox.Message{Body: body, SourceARN: o.source.ARN})
		}
		const fix = ".amount = .total"
		try := []string{"try", "orders-dlq", "--read-only", "--as", "payload", "--exec", `grep -q '"amount":[12]'`, "--fix", fix}
		var trial dlq.Trial
		if err := json.Unmarshal([]byte(o.run(exitIncomplete, append(try, "--json")...).stdout), &trial); err != nil {
			t.Fatal(err)
		}
		passed := trial.Causes[0]
		if trial.Scanned != 3 || trial.Passed != 2 || trial.Failed != 1 || passed.Code != "passed" || passed.Evidence != "trial" || len(passed.MessageIDs) != 2 {
			t.Fatalf("got %+v with %+v", trial, trial.Snapshot)
		}
		if shown := o.run(exitIncomplete, try...).prints("2 passed, 1 failed", "--cause "+passed.ID+" --fix"); strings.Count(shown.stderr, "side effects are real") != 1 {
			t.Errorf("the handler's side effects are not named once:\n%s", shown.stderr)
		}
		o.run(exitIncomplete, "try", "orders-dlq", "--exec", "exit 0", "--where", "false")
		o.run(exitError, "try", "orders-dlq", "--exec", "./no-such-handler").says("cannot start")
		o.want(0, 3)

		o.run(exitOK, "peek", "orders-dlq", "--cause", passed.ID, "--limit", "1")
		o.run(exitOK, "redrive", "orders-dlq", "--cause", passed.ID, "--dry-run").prints("the trial had --fix")
		if sent := o.run(exitOK, "redrive", "orders-dlq", "--cause", passed.ID, "--fix", fix, "--yes"); strings.Contains(sent.stderr, "the trial had") {
			t.Errorf("a warning with the same fix:\n%s", sent.stderr)
		}
		o.want(2, 1)
	})
}
