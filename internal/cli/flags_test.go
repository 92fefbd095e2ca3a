package cli

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/setting"
)

// settingValues has a value for each flag that edits a plan.
var settingValues = map[string]string{
	"visibility": "45s", "force": "true", "fetch-payloads": "true", "keep": "true", "expect": "77", "ledger": "dynamodb://claims",
	"rate": "7", "canary": "0", "watch": "9s", "max-bounces": "2", "fix": ".a = 1", "dedupe-by": ".id", "on-conflict": "send",
	"dedupe-attribute": "key", "archive-to": "s3://vault/aside", "sse": "AES256", "sse-kms-key-id": "alias/dlq",
	"allow-reorder": "true", "in-doubt": "archive", "post-to": "https://example.com/hook", "to-profile": "other",
	"set-attr": "a=b", "drop-attr": "x-*", "logs": "/ecs/orders", "join": ".id",
}

// changes lists command lines whose output holds a text with their last flag, and not without it.
var changes = []struct{ line, flag, text string }{
	{"list", "--all", "\norders "},
	{"list", "--json", `"queues"`},
	{"list", "--region=eu-west-1", "No dead-letter queues"},
	{"list", "--regions=eu-west-1,us-east-1", "REGION"},
	{"peek orders-dlq --json", "--group-by=\"all\"", `"group_by"`},
	{"peek orders-dlq", "--join=.nope", "--join .nope gives no"},
	{"peek orders-dlq", "--logs=/nowhere/at/all", "/nowhere/at/all"},
	{"peek orders-dlq --limit=1", "--messages", `"MessageId"`},
	{"peek orders-dlq", "--ledger=dynamodb://missing", "earlier sends not checked"},
	{"peek orders-dlq", "--no-save", "Only message IDs"},
	{"peek orders-dlq", "--cause=nope", "undlq: "},
	{"peek orders-dlq --json", "--where=false", `"selected":0`},
	{"peek orders-dlq --json", "--hint=unknown", `"selected":11,`},
	{"peek orders-dlq --json", "--error=KeyError", `"selected":80,`},
	{"peek orders-dlq --json", "--min-laps=1", `"selected":0`},
	{"peek orders-dlq --json", "--id=nope", `"selected":0`},
	{"peek orders-dlq", "--ids-from=./nope", "--ids-from"},
	{"peek orders-dlq --json", "--since=2100-01-01T00:00:00Z", `"selected":0`},
	{"peek orders-dlq --json", "--until=1990-01-01T00:00:00Z", `"selected":0`},
	{"peek orders-dlq --json", "--limit=3", `"selected":3,`},
	{"peek orders --json", "--force", `"scanned"`},
	{"plan orders-dlq", "--group-by=\"everything\"", "everything"},
	{"plan orders-dlq", "--join=.nope", "--join .nope gives no"},
	{"plan orders-dlq", "--logs=/nowhere/at/all", "/nowhere/at/all"},
	{"plan orders-dlq", "--standing", "standing: true"},
	{"plan orders-dlq", "--output=.", "exists"},
	{"try orders-dlq --limit=1", "--exec=true", "1 passed"},
	{"try orders-dlq --limit=1", "--url=ftp://x", "starts with http"},
	{"try orders-dlq --limit=1 --exec=true", "--parallel=99", "--parallel 99"},
	{"try orders-dlq --limit=1 --exec=true", "--fix=error", "FixFailed"},
	{"try orders-dlq --limit=1 --exec=true", "--cause=nope", "undlq: "},
	{"try orders-dlq --limit=1 --exec=true", "--where=false", "0 passed"},
	{"try orders-dlq --limit=1 --exec=true", "--id=nope", "0 passed"},
	{"try orders-dlq --limit=1 --exec=true", "--ids-from=./nope", "--ids-from"},
	{"try orders-dlq --limit=1 --exec=true", "--since=2100-01-01T00:00:00Z", "0 passed"},
	{"try orders-dlq --limit=1 --exec=true", "--until=1990-01-01T00:00:00Z", "0 passed"},
	{"try orders-dlq --limit=1 --exec=true", "--limit=2", "2 passed"},
	{"try orders-dlq --limit=1 --exec=true", "--error=nope", "0 passed"},
	{"try orders-dlq --limit=1 --exec=true", "--min-laps=9", "0 passed"},
	{"try orders-dlq --limit=1 --exec=true --error=KeyError", "--hint=transient", "0 passed"},
	{"try orders-dlq --limit=1 --exec=true --min-laps=1", "--ledger=dynamodb://missing", "missing"},
	{"try orders --limit=1 --exec=true", "--force", "passed"},
	{"runs", "--ledger=dynamodb://missing", "missing"},
	{"report", "--ledger=dynamodb://missing", "missing"},
	{"find nothing", "--ledger=dynamodb://missing", "missing"},
	{"move start orders-dlq --dry-run", "--to=nope", "nope"},
	{"move start orders-dlq --dry-run", "--rate=7", "at 7/s"},
	{"move start orders-dlq --dry-run", "--ledger=dynamodb://missing", "missing"},
	{"move start orders-dlq", "--dry-run", "no task was started"},
	{"move start orders-dlq", "--yes", "RUNNING"},
	{"move start orders-dlq --yes", "--wait", "COMPLETED"},
	{"move start orders-dlq --yes", "--cause=x", "cannot select"},
	{"move start orders-dlq --yes", "--hint=1", "cannot select"},
	{"move start orders-dlq --yes", "--error=1", "cannot select"},
	{"move start orders-dlq --yes", "--min-laps=1", "cannot select"},
	{"move start orders-dlq --yes", "--where=x", "cannot select"},
	{"move start orders-dlq --yes", "--id=x", "cannot select"},
	{"move start orders-dlq --yes", "--ids-from=x", "cannot select"},
	{"move start orders-dlq --yes", "--since=x", "cannot select"},
	{"move start orders-dlq --yes", "--until=x", "cannot select"},
	{"move start orders-dlq --yes", "--limit=1", "cannot select"},
	{"doctor shipment-events", "--all", "crash loops"},
	{"census order-events", "--all", "billing"},
	{"explain order-events", "--message=./nope", "./nope"},
	{"explain order-events", "--attr=a=b", "would get this message"},
	{"explain order-events", "--from=orders-dlq", "Dead letter"},
	{"explain order-events --from=orders-dlq", "--id=nope", "has the ID nope"},
	{"explain order-events --attr=a=b", "--watch=1m", "needs --probe"},
	{"explain order-events --attr=a=b", "--probe", "--yes"},
	{"iam redrive", "--queue=orders-dlq", ":orders-dlq"},
	{"iam redrive", "--to=orders", ":orders"},
	{"iam archive", "--archive-to=s3://vault/inc", "vault/inc"},
	{"iam redrive", "--ledger=dynamodb://claims", "table/claims"},
}

// testedElsewhere names the flags whose effect takes a terminal, a socket or a history, and so has a test of its own.
var testedElsewhere = map[string][]string{
	"undlq":             {"logs", "join", "visibility", "force", "fetch-payloads", "rate", "archive-to", "sse", "sse-kms-key-id", "ledger", "endpoint-url", "regions", "version"},
	"undlq list":        {"thorough"},
	"undlq peek":        {"all", "visibility", "fetch-payloads"},
	"undlq try":         {"as", "timeout", "set-attr", "drop-attr", "all", "visibility", "fetch-payloads"},
	"undlq verify":      {"wait", "logs", "join", "ledger"},
	"undlq move start":  {"force"},
	"undlq move status": {"wait", "yes"},
	"undlq move cancel": {"wait", "yes"},
	"undlq report":      {"show-values", "short"},
	"undlq explain":     {"yes"},
	"undlq demo":        {"serve", "script", "broken-consumer"},
}

func TestEveryFlagAndPlanKeyHasATest(t *testing.T) {
	root := Commands()
	tested := map[string]bool{}
	for path, names := range testedElsewhere {
		for _, name := range names {
			tested[path+" --"+name] = true
		}
	}
	for _, change := range changes {
		cmd, _, _ := root.Find(strings.Fields(change.line))
		flag, _, _ := strings.Cut(change.flag, "=")
		if root.PersistentFlags().Lookup(flag[2:]) != nil {
			cmd = root
		}
		tested[cmd.CommandPath()+" "+flag] = true
	}
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		acts := slices.Contains([]string{"archive", "redrive", "republish", "restore", "apply", "resume"}, cmd.Name())
		for _, name := range flagsOf(cmd) {
			global := root.PersistentFlags().Lookup(name) != nil
			switch {
			case global && cmd != root, tested[cmd.CommandPath()+" --"+name]:
			case (acts || global) && actionEffects[name] != nil, acts && name == "to":
			case cmd.Name() == "plan" && settingValues[name] != "":
			default:
				t.Errorf("%s --%s: show in actionEffects or changes that it takes effect or is refused", cmd.CommandPath(), name)
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(root)
	for _, key := range planKeys() {
		if key != "only" && key != "standing" && !slices.ContainsFunc(slices.Collect(maps.Keys(actionEffects)), func(flag string) bool { return planKey(flag) == key }) {
			t.Errorf("the plan key %s has no entry in actionEffects", key)
		}
	}
}

func TestEachOtherFlagChangesWhatItsCommandPrints(t *testing.T) {
	for _, change := range changes {
		t.Run(change.line+" "+change.flag, func(t *testing.T) {
			t.Parallel()
			diagnosing(t, func(t *testing.T, _ *demo.Incident, sh shell) {
				output := func(args ...string) string {
					var out bytes.Buffer
					sh.options.Out, sh.options.Err = &out, &out
					Run(t.Context(), args, sh.options)
					return out.String()
				}
				args := strings.Fields(change.line)
				with := append(slices.Clone(args), change.flag)
				// Of two that change something, only the first finds the queue as it was.
				if got := output(with...); !strings.Contains(got, change.text) {
					t.Errorf("the output lacks %q:\n%.1500s", change.text, got)
				}
				if got := output(args...); strings.Contains(got, change.text) {
					t.Errorf("%q is printed without the flag too:\n%.1500s", change.text, got)
				}
			})
		})
	}
}

func TestPlanWritesEachFlagOfASend(t *testing.T) {
	withOrders(t, 2, func(t *testing.T, o orders) {
		for name, value := range settingValues {
			flags := []string{"--" + name + "=" + value, "--dedupe-by=.id"}
			written, err := dlq.ParsePlan(name, []byte(o.run(exitOK, append([]string{"plan", "orders-dlq"}, flags...)...).stdout))
			if err != nil {
				t.Fatal(err)
			}
			if line := planKey(name) + ": "; !strings.Contains(string(dlq.FormatPlan(written, nil)), "\n"+line) && !slices.Equal(setting.EditFlags(setting.EditsOf(written.Rules[0])), []string{"--" + name, value}) {
				t.Errorf("--%s is not in the plan", name)
			}
		}
	})
}

func TestResumeTakesOrRefusesEachFlagOfASend(t *testing.T) {
	refused := []string{"keep", "ledger", "fix", "set-attr", "drop-attr", "dedupe-by", "on-conflict", "to-profile", "sse", "sse-kms-key-id", "join"}
	for name, value := range settingValues {
		t.Run(name, func(t *testing.T) {
			withOrders(t, 2, func(t *testing.T, o orders) {
				o.sb.CreateBucket("vault")
				o.sb.FailNext("sqs:SendMessage", 2, sandbox.Fault{Err: sandbox.ErrDenied})
				o.run(exitError, "redrive", "orders-dlq", "--yes", "--limit", "1")
				o.sb.FailNext("sqs:SendMessage", 0, sandbox.Fault{})
				records, _ := filepath.Glob(filepath.Join(o.options.StateDir, "runs", "*", "run.json"))
				var out bytes.Buffer
				o.options.Out, o.options.Err = &out, &out
				Run(t.Context(), []string{"resume", "--yes", "--" + name + "=" + value}, o.options)
				record, _ := os.ReadFile(records[0])
				started := strings.Contains(out.String(), "Ctrl-C stops it")
				if started == slices.Contains(refused, name) || (started && !strings.Contains(string(record), `"`+planKey(name)+`":`)) {
					t.Errorf("%s\n%s", &out, record)
				}
				if name == "post-to" && len(o.source.Arrivals()) > 0 {
					t.Error("a message meant for the webhook went to the queue")
				}
			})
		})
	}
}

func TestAFlagWithNothingToActOnIsRefusedOrNamed(t *testing.T) {
	withOrders(t, 4, func(t *testing.T, o orders) {
		first, second := t.TempDir(), t.TempDir()
		plan := "version: 1\nsource: orders-dlq\non_conflict: archive\nonly: {limit: 1}\nrules: [{select: all, action: archive, to: '" + first + "'}]\n"
		o.piping(plan).run(exitUsage, "apply", "-", "--yes", "--fix", ".a = 1").says("no rule of the plan sends")
		o.piping(plan).run(exitUsage, "apply", "-", "--yes", "--archive-to", second).says("each rule names its own place")
		o.run(exitUsage, "redrive", "orders-dlq", "--yes", "--on-conflict", "archive").says("--dedupe-by")
		o.want(0, 4)

		o.piping(plan).run(exitOK, "apply", "-", "--yes", "--since", "100h", "--rate", "5", "--canary", "1").says("no use for --rate, --canary")
		o.want(0, 3)
		// A plan that the TUI saved spells out its own place in each rule.
		o.piping(plan+"archive_to: '"+first+"'\n").run(exitOK, "apply", "-", "--yes", "--archive-to", second).prints("Archive " + second)
		o.run(exitOK, "redrive", "orders-dlq", "--yes", "--where", "true", "--archive-to", second, "--on-conflict", "leave").says("nothing is written to --archive-to")
		o.want(2, 0)
	})
}

func TestMaxBouncesHoldsAtTheTopRate(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		// One FIFO group goes a message at a time, which gives the first time to come back.
		source, dead := o.sb.CreatePair("payments.fifo")
		dead.SeedFrom(source, 30)
		place := t.TempDir()
		o.run(exitOK, "archive", dead.Name, "--to", place, "--yes")
		source.Update(func(q *sandbox.QueueOptions) { q.Visibility, q.MaxReceives = time.Second, 1 })
		source.Consume(func(sandbox.Message) error { return errors.New("still broken") })
		o.sb.Fail("sqs:SendMessage", sandbox.Fault{Delay: 2 * time.Second})
		o.run(exitIncomplete, "redrive", place, "--yes", "--rate", "max", "--max-bounces", "1").prints("--max-bounces 1")
	})
}
