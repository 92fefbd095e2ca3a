package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/internal/doctor/policy"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/permissions"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/trend"
)

const (
	iamPlace  = "s3://vault/inc"
	iamLedger = "dynamodb://claims"
)

// everything is an account with dead letters of every origin, so that a command makes every call that it can.
type everything struct {
	*sandbox.Sandbox
	shell
	orders, dead *sandbox.Queue
	topic        *sandbox.Topic
	// allowed judges the calls once it is set, and made lists their actions.
	allowed string
	made    sync.Map
}

func newEverything(t *testing.T) *everything {
	sb := sandbox.New()
	t.Cleanup(sb.Close)
	e := &everything{Sandbox: sb, shell: newShell(t, sb.Config())}
	e.orders, e.dead = sb.CreatePair("orders")
	e.dead.SeedFrom(e.orders, 2)
	sb.CreateBucket("vault")
	sb.LogGroup("/aws/lambda/worker")
	sb.PutMetric(e.dead.ARN, trend.Visible, 1, 2)
	worker := sb.CreateFunction("worker", sandbox.FunctionOptions{DeadLetterARN: e.dead.ARN})
	worker.Map(e.orders.ARN, sandbox.MappingOptions{})
	e.orders.Update(func(o *sandbox.QueueOptions) { o.Attributes["KmsMasterKeyId"] = "alias/orders" })
	sb.CreateKey(sandbox.Key{Alias: "alias/orders", Policy: `{"Statement":{"Effect":"Allow","Principal":"*","Action":"*"}}`})

	role := sb.CreateRole("logger", sandbox.Role{Trust: "{}", Inline: "{}", Attached: "{}"})
	e.topic = sb.CreateTopic("events", sandbox.TopicOptions{Attributes: map[string]string{"SQSFailureFeedbackRoleArn": role}})
	e.topic.Subscribe(sandbox.SubscriptionOptions{Function: worker})
	e.topic.Subscribe(sandbox.SubscriptionOptions{Protocol: "sms", Endpoint: "+15555550100"})
	e.topic.Subscribe(sandbox.SubscriptionOptions{Protocol: "application", Endpoint: "arn:aws:sns:us-east-1:123456789012:endpoint/GCM/shop/1"})
	e.topic.Subscribe(sandbox.SubscriptionOptions{Queue: e.orders, DeadLetter: e.dead}).Fail(sandbox.Notification{Body: `{"n":1}`}, time.Now().Add(-time.Minute), sandbox.ErrInternal)

	const event = `{"version":"0","id":"1","detail-type":"Placed","source":"shop","account":"123456789012","time":"2000-01-01T00:00:00Z","region":"us-east-1","resources":[],"detail":{}}`
	for i, target := range []string{e.topic.ARN, sb.Bus("other").ARN} {
		rule := sb.Bus("default").PutRule(fmt.Sprint("rule", i), sandbox.Target{ARN: target, DeadLetterARN: e.dead.ARN, RoleARN: role})
		e.dead.Seed(sandbox.Message{Body: event, Attributes: sandbox.Text("RULE_ARN", rule, "TARGET_ARN", target, "ERROR_CODE", "THROTTLING", "ERROR_MESSAGE", "slow")})
	}
	schedule := sb.PutSchedule("default", "nightly", sandbox.Target{ARN: e.orders.ARN, DeadLetterARN: e.dead.ARN})
	e.dead.Seed(sandbox.Message{
		Body:       fmt.Sprintf(`{"MessageBody":"tick","QueueUrl":%q}`, e.orders.URL),
		Attributes: sandbox.Text("SCHEDULE_ARN", schedule, "TARGET_ARN", e.orders.ARN, "ERROR_CODE", "AccessDenied", "ERROR_MESSAGE", "no"),
	})
	byLambda := sandbox.Text("RequestID", "9f1c2d3e-4a5b-4c6d-8e7f-0a1b2c3d4e5f", "ErrorMessage", "boom")
	byLambda["ErrorCode"] = message.Attribute{DataType: "Number", StringValue: "200"}
	e.dead.Seed(sandbox.Message{Body: `{"n":3}`, Attributes: byLambda})

	e.run(0, "ledger", "create", iamLedger)
	e.run(0, "archive", e.dead.Name, "--keep", "--to", iamPlace, "--yes")
	sb.Hook(e.judge)
	return e
}

func (e *everything) judge(c sandbox.Call) *sandbox.Fault {
	if e.allowed == "" || c.Action == "sts:GetCallerIdentity" { // AWS asks no permission for that.
		return nil
	}
	e.made.Store(c.Action, true)
	if decision := policy.Judge(e.allowed, policy.Request{Action: c.Action, Resource: c.Resource}); decision.Verdict != policy.Allow {
		e.t.Errorf("%s on %q: %s", c.Action, c.Resource, decision.Reason)
	}
	return nil
}

// act runs an action with every option that makes a call.
func (e *everything) act(args ...string) {
	e.t.Helper()
	e.run(0, append(args, "--ledger", iamLedger, "--yes")...)
}

func (e *everything) seedStray() { e.dead.Seed(sandbox.Message{Body: "of no known origin"}) }

func (e *everything) scan(command string) {
	e.seedStray()
	e.run(0, command, e.dead.Name)
	e.run(0, command, iamPlace)
	e.scanOtherConsumers(command)
}

// scanOtherConsumers has a function that was deployed since it failed, and a container
// whose group is first missing, and then open only to Logs Insights, which fails once.
func (e *everything) scanOtherConsumers(command string) {
	name := fmt.Sprint("jobs", e.Calls())
	jobs, dead := e.CreatePair(name)
	dead.SeedFrom(jobs, 1)
	e.allowed = strings.ReplaceAll(e.allowed, e.dead.Name, "*-dlq")
	e.CreateService(name, sandbox.ServiceOptions{Environment: map[string]string{"QUEUE": jobs.URL}, LogGroup: name})
	e.run(0, command, dead.Name)
	e.LogGroup(name).SetInfrequentAccess()
	e.run(0, command, dead.Name)
	allow := e.Deny("logs:GetQueryResults")
	e.run(0, command, dead.Name)
	allow()
	function := e.CreateFunction(name, sandbox.FunctionOptions{})
	function.Map(jobs.ARN, sandbox.MappingOptions{})
	function.Deploy(time.Now().Add(time.Minute))
	e.run(0, command, dead.Name)
}

// thoroughly adds a fix, so that the originals are archived, and a watch, so that bounces are looked for.
func thoroughly(args ...string) []string {
	return append(args, "--fix", `if type == "object" then .x = 1 end`, "--archive-to", iamPlace, "--watch", "5m")
}

// byHint makes an action search the logs.
func byHint(command string, args ...string) func(*everything) {
	return func(e *everything) {
		e.seedStray()
		e.act(append([]string{command, e.dead.Name, "--hint", "transient", "--dry-run"}, args...)...)
	}
}

// onShared runs a command that reads the history, after a run that is kept in a shared ledger.
func onShared(args ...string) func(*everything) {
	return func(e *everything) {
		allowed := e.allowed
		e.allowed = ""
		e.act("archive", e.dead.Name, "--to", iamPlace)
		e.allowed = allowed
		e.run(0, append(args, "--ledger", iamLedger)...)
	}
}

// behindCanary sends to a queue that never empties, so that the canary reads its metrics.
func behindCanary(command, source, to string) func(*everything) {
	return func(e *everything) {
		slow := e.CreateQueue("slow", sandbox.QueueOptions{DeadLetter: e.dead})
		e.topic.Subscribe(sandbox.SubscriptionOptions{Queue: slow})
		e.run(exitIncomplete, command, source, "--to", to, "--canary", "1", "--watch", "3m", "--logs", "/aws/lambda/worker", "--force", "--yes")
	}
}

// verifying first makes a run, with other rights.
func verifying(args ...string) func(*everything) {
	return func(e *everything) {
		allowed := e.allowed
		e.allowed = ""
		e.act(append(args, "--where", `.source == "shop"`)...)
		e.allowed = allowed
		time.Sleep(5 * time.Minute)
		e.run(exitIncomplete, "verify")
	}
}

func (e *everything) writePlan() string {
	path := filepath.Join(e.t.TempDir(), "plan.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, "version: 1\nsource: %s\nrules:\n  - select: all\n    action: redrive\n", e.dead.ARN), 0o600); err != nil {
		e.t.Fatal(err)
	}
	return path
}

// iamScenarios has, for each command, ways to run it that together make all its calls.
var iamScenarios = map[string][]func(*everything){
	"list": {func(e *everything) { e.run(0, "list", "--thorough") }},
	"peek": {func(e *everything) { e.scan("peek") }, func(e *everything) { e.run(0, "peek", e.dead.Name, "--ledger", iamLedger) }},
	"plan": {func(e *everything) { e.scan("plan") }, func(e *everything) { e.run(0, "plan", e.dead.Name, "--ledger", iamLedger) }},
	"try": {func(e *everything) {
		e.run(0, "try", e.dead.Name, "--exec", "exit 0", "--limit", "1")
		e.run(0, "try", iamPlace, "--exec", "exit 0", "--limit", "1")
	}, func(e *everything) {
		e.seedStray()
		e.run(exitIncomplete, "try", e.dead.Name, "--exec", "exit 0", "--hint", "poison", "--min-laps", "9", "--ledger", iamLedger)
	}},
	"archive": {func(e *everything) { e.act("archive", e.dead.Name, "--to", iamPlace, "--where", "true") }, byHint("archive", "--to", iamPlace)},
	"redrive": {
		byHint("redrive"), behindCanary("redrive", "orders-dlq", "slow"),
		func(e *everything) { e.act(thoroughly("redrive", e.dead.Name)...) },
		func(e *everything) { e.act(thoroughly("redrive", iamPlace)...) },
		func(e *everything) {
			e.seedStray()
			e.topic.Subscribe(sandbox.SubscriptionOptions{Queue: e.CreateQueue("raw", sandbox.QueueOptions{}), Raw: true, DeadLetter: e.dead})
			e.run(exitIncomplete, "redrive", e.dead.Name, "--yes")
		},
	},
	"apply": {func(e *everything) { e.act(thoroughly("apply", e.writePlan())...) }},
	"resume": {func(e *everything) {
		allow := e.Deny("sqs:DeleteMessage")
		e.run(3, thoroughly("redrive", e.dead.Name, "--yes")...)
		allow()
		e.run(0, "resume", "--yes")
	}},
	"verify": {verifying("redrive", "orders-dlq"), verifying("redrive", "orders-dlq", "--to", "arn:aws:events:us-east-1:123456789012:event-bus/default")},
	"republish": {
		byHint("republish", "--to", "events"), behindCanary("republish", "orders-dlq", "events"),
		func(e *everything) {
			e.act(thoroughly("republish", e.dead.Name, "--to", e.topic.Name, "--where", "true")...)
		},
		func(e *everything) { e.act(thoroughly("republish", iamPlace, "--to", e.topic.Name)...) },
	},
	"restore":       {func(e *everything) { e.act(thoroughly("restore", iamPlace, "--force", "--to", e.orders.Name)...) }, behindCanary("restore", iamPlace, "slow")},
	"move start":    {func(e *everything) { e.act("move", "start", e.dead.Name, "--to", e.orders.Name, "--wait") }, func(e *everything) { e.act("move", "start", e.dead.Name, "--dry-run") }},
	"move status":   {func(e *everything) { _ = e.dead.StartMove(1); e.run(0, "move", "status", e.dead.Name) }},
	"move cancel":   {func(e *everything) { _ = e.dead.StartMove(1); e.run(0, "move", "cancel", e.dead.Name) }},
	"runs":          {onShared("runs")},
	"report":        {func(e *everything) { e.run(0, "report") }, onShared("report")},
	"find":          {func(e *everything) { e.run(0, "find", "tick") }, onShared("find", "tick")},
	"doctor":        {func(e *everything) { e.run(0, "doctor"); e.run(0, "doctor", e.dead.Name) }},
	"census":        {func(e *everything) { e.run(0, "census") }},
	"explain":       {func(e *everything) { e.run(0, "explain", e.topic.Name, "--attr", "a=b") }},
	"probe":         {func(e *everything) { e.run(0, "explain", e.topic.Name, "--probe", "--yes", "--watch", "1s") }},
	"ledger create": {func(e *everything) { e.run(0, "ledger", "create", iamLedger+"2") }},
}

func actionsOf(t *testing.T, text string) (actions []string) {
	var parsed permissions.Policy
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	for _, statement := range parsed.Statement {
		actions = append(actions, statement.Action...)
	}
	return actions
}

func TestEachPolicyAllowsWhatItsCommandCallsAndNoMore(t *testing.T) {
	// AWS uses the keys on the caller's behalf. Which reads of the ledger are made depends on what it holds.
	implied := []string{"kms:Decrypt", "kms:GenerateDataKey", "dynamodb:BatchGetItem", "dynamodb:Query"}
	// Every command searches the logs as peek does, whose scenario has each kind of consumer.
	impliedByLogs := []string{
		"ecs:ListClusters", "ecs:ListServices", "ecs:DescribeServices", "ecs:DescribeTaskDefinition", "lambda:ListVersionsByFunction",
		"logs:DescribeLogGroups", "logs:StartQuery", "logs:GetQueryResults", "logs:StopQuery",
	}
	impliedByMoves := []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:SendMessage"}
	for _, command := range permissions.Commands() {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			var allowed string
			made := slices.Clone(implied)
			for _, scenario := range iamScenarios[command] {
				synctest.Test(t, func(t *testing.T) {
					e := newEverything(t)
					allowed = e.run(0, "iam", command, "--queue", e.dead.Name, "--archive-to", iamPlace, "--ledger", iamLedger+"*").stdout
					e.allowed = allowed
					scenario(e)
					e.made.Range(func(action, _ any) bool { made = append(made, action.(string)); return true })
				})
			}
			if strings.HasPrefix(command, "move") {
				made = append(made, impliedByMoves...)
			}
			if command != "peek" && slices.Contains(made, "logs:FilterLogEvents") {
				made = append(made, impliedByLogs...)
			}
			if command == "apply" || command == "resume" {
				made = append(made, actionsOf(t, newShell(t, aws.Config{}).run(0, "iam", "redrive", "republish", "--ledger", iamLedger).stdout)...) // A plan can hold either.
			}
			if unused := slices.DeleteFunc(actionsOf(t, allowed), func(action string) bool { return slices.Contains(made, action) }); len(unused) > 0 {
				t.Errorf("allowed, but never called: %v", unused)
			}
		})
	}
}

func TestTheReadOnlyPolicyAllowsLookingAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEverything(t)
		allowed := e.run(0, "iam").says("read-only").stdout
		for _, action := range actionsOf(t, allowed) {
			_, operation, _ := strings.Cut(action, ":")
			if !slices.ContainsFunc([]string{"Get", "List", "Describe", "Check", "Filter", "StartQuery", "StopQuery", "Receive", "ChangeMessageVisibility", "Decrypt"},
				func(verb string) bool { return strings.HasPrefix(operation, verb) }) {
				t.Errorf("it allows %s", action)
			}
		}
		e.allowed = allowed
		e.run(0, "redrive", e.dead.Name, "--dry-run", "--read-only")
		for _, command := range []string{"list", "peek", "plan", "doctor", "census", "explain", "report", "find"} {
			iamScenarios[command][0](e)
		}
		e.run(0, "archive", e.dead.Name, "--to", iamPlace, "--dry-run", "--read-only")
	})
}

func TestADrainToANamedQueueNeedsOnlyTwoLookUps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEverything(t)
		var all permissions.Policy
		e.run(0, "iam", "all", "--json").decode(&all)
		for _, statement := range all.Statement {
			if statement.Sid == "LookUp" {
				e.Deny(slices.DeleteFunc(statement.Action, func(action string) bool { return strings.HasPrefix(action, "sqs:GetQueue") })...)
			}
		}
		want := e.dead.Len()
		if e.run(0, "redrive", e.dead.Name, "--to", e.orders.Name, "--yes"); e.orders.Len() != want {
			t.Errorf("%d of %d arrived", e.orders.Len(), want)
		}
	})
}

func TestEveryCommandThatCallsAWSHasAPolicy(t *testing.T) {
	offline := []string{"demo", "version", "iam", "forget", "help", "completion"}
	var walk func(*cobra.Command)
	walk = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			name := strings.TrimPrefix(command.CommandPath(), "undlq ")
			if command.HasSubCommands() {
				walk(command)
			} else if !slices.Contains(permissions.Commands(), name) && !slices.Contains(offline, name) {
				t.Errorf("%s has no policy", name)
			}
		}
	}
	walk(Commands())
	if commands := permissions.Commands(); !slices.Equal(commands, slices.Sorted(maps.Keys(iamScenarios))) {
		t.Errorf("not each of %v has a scenario", commands)
	}
}

func TestIAMNarrowsAndRefuses(t *testing.T) {
	sb := sandbox.New()
	defer sb.Close()
	sh := newShell(t, sb.Config())
	narrow := sh.run(0, "iam", "redrive", "--queue", "orders-*", "--to", "orders", "--archive-to", iamPlace+"/").stdout
	const queue = "arn:aws:sqs:eu-west-1:123456789012:"
	for _, c := range []struct {
		action, resource string
		want             policy.Verdict
	}{
		{"sqs:DeleteMessage", queue + "orders-dlq", policy.Allow}, {"sqs:DeleteMessage", queue + "orders", policy.Deny},
		{"sqs:SendMessage", queue + "orders", policy.Allow}, {"sqs:SendMessage", queue + "billing", policy.Deny},
		{"s3:PutObject", "arn:aws:s3:::vault/inc/a", policy.Allow}, {"s3:PutObject", "arn:aws:s3:::vault/a", policy.Deny},
		{"s3:DeleteObject", "arn:aws:s3:::vault/inc/a", policy.Deny}, {"dynamodb:GetItem", "", policy.Deny},
	} {
		if got := policy.Judge(narrow, policy.Request{Action: c.action, Resource: c.resource}); got.Verdict != c.want {
			t.Errorf("%s on %s: %+v", c.action, c.resource, got)
		}
	}
	if got := actionsOf(t, sh.run(0, "iam", "move", "status", "census", "--json").stdout); len(got) != 6 {
		t.Errorf("got %v", got)
	}
	sh.run(0, "iam", "move").prints("StartMessageMoveTask", "CancelMessageMoveTask")
	sh.run(2, "iam", "purge").says("choose from all, apply")
	sh.run(2, "iam", "peek", "--archive-to", "./folder")
	if sb.Calls() > 0 {
		t.Errorf("iam called %v", sb.CallCounts())
	}
}
