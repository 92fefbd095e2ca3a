package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/sandbox"
)

func diagnosing(t *testing.T, test func(*testing.T, *demo.Incident, shell)) {
	synctest.Test(t, func(t *testing.T) {
		incident, err := demo.Start(demo.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer incident.Close()
		test(t, incident, newShell(t, incident.Config()))
	})
}

func TestDoctorLeadsWithTheCauseAndExitsByTheWorstFinding(t *testing.T) {
	diagnosing(t, func(t *testing.T, in *demo.Incident, sh shell) {
		text := sh.run(exitUnhealthy, "doctor", "shipment-events").prints("[queue-policy]", "aws sqs set-queue-attributes", "└─✗ queue notifications", "Last hour", "█").stdout
		if !strings.HasPrefix(text, "Most likely cause: notifications gets nothing") || strings.LastIndex(text, "\nerror ") > strings.Index(text, "\nwarning ") || strings.Contains(text, "crash loops") {
			t.Error(text)
		}
		sh.run(exitUnhealthy, "doctor", "shipment-events", "--all").prints("crash loops")
		sh.run(exitOK, "doctor", "orders-dlq", "--read-only").prints("poison", " warnings, ")
		sh.run(exitError, "doctor", "nope", "--json").prints(`{"error":`)
		sh.run(exitUsage, "doctor", "a", "b")

		var report struct {
			Findings []struct {
				Check, Severity, Resource, Summary string
				Fix                                []string
			}
		}
		sh.run(exitUnhealthy, "doctor", "--json").decode(&report)
		for i, f := range report.Findings {
			if f.Fix == nil || f.Summary == "" || (i == 0 && (f.Check != "queue-policy" || f.Severity != "error" || f.Resource != in.Notifications.ARN)) {
				t.Errorf("finding %d: %+v", i, f)
			}
		}

		in.Sandbox.Deny("lambda:ListEventSourceMappings")
		if text := sh.run(exitOK, "doctor", "orders-dlq").prints("not checked", "partial-batch").stdout; strings.Count(text, "denied: lambda:ListEventSourceMappings") != 1 {
			t.Error(text)
		}
	})
}

func TestCensusPrintsOnlyFlaggedRowsUnlessTold(t *testing.T) {
	diagnosing(t, func(t *testing.T, in *demo.Incident, sh shell) {
		if text := sh.run(exitOK, "census", "order-events").prints("no_filter raw no_dlq", "1 topic, 3 subscriptions, 2 flagged", "sqs 3").stdout; strings.Contains(text, "billing") {
			t.Error(text)
		}
		in.Sandbox.CreateTopic("lonely", sandbox.TopicOptions{})
		sh.run(exitOK, "census", "--all").prints("billing", "no subscriptions")
		sh.run(exitOK, "census", "lonely", "--json").prints(`"topics":1,"subscriptions":0,"protocols":{},"flagged":[]`)
		in.Sandbox.Deny("sns:ListSubscriptionsByTopic")
		sh.run(exitOK, "census").says("order-events was not checked (denied: sns:ListSubscriptionsByTopic)").prints("4 not checked")
	})
}

func TestExplainTakesAMessageFromAnywhere(t *testing.T) {
	diagnosing(t, func(t *testing.T, in *demo.Incident, sh shell) {
		in.OrderEvents.Subscribe(sandbox.SubscriptionOptions{Protocol: "https", Endpoint: "https://example.com/", Filter: `{"big":[true]}`, FilterScope: "MessageBody"})
		file := filepath.Join(t.TempDir(), "message.json")
		if err := os.WriteFile(file, []byte("\uFEFF{\"big\":true}\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		letter := in.BillingDLQ.Messages()[3]
		want := func(billing, hook doctor.Verdict, sh shell, args ...string) {
			t.Helper()
			var got doctor.Explanation
			sh.run(exitOK, append([]string{"explain", "--json"}, args...)...).decode(&got)
			if got.Subscriptions[1].Verdict != billing || got.Subscriptions[3].Verdict != hook {
				t.Errorf("explain %q: %+v", args, got)
			}
		}
		want(doctor.Filtered, doctor.Delivered, sh, "order-events", "--message", file)
		want(doctor.Delivered, doctor.Delivered, sh.piping(`{"big":true}`), "order-events", "--attr", "eventType=order.placed")
		want(doctor.Delivered, doctor.Unknown, sh, in.OrderEvents.ARN, "--attr", `eventType:String.Array=["a,b","order.placed"]`)
		want(doctor.Delivered, doctor.Filtered, sh.piping(letter.Body), "--message", "-")
		want(doctor.Filtered, doctor.Filtered, sh, "--from", in.BillingDLQ.Name, "--id", letter.ID, "--attr", "eventType=other")
		receives := in.Sandbox.Calls("sqs:ReceiveMessage")
		want(doctor.Delivered, doctor.Filtered, sh, "--from", in.BillingDLQ.Name, "--id", letter.ID)
		if in.Sandbox.Calls("sqs:ReceiveMessage") != receives || in.Sandbox.Calls("sns:Publish") > 0 {
			t.Errorf("it scanned again, or published: %v", in.Sandbox.CallCounts())
		}
		sh.run(exitOK, "explain", "shipment-events", "--message", file).prints("blocked    sqs notifications", "aws sqs set-queue-attributes", "0 would get")

		sh.run(exitError, "explain", "--from", in.BillingDLQ.Name, "--id", "nope").says("has the ID nope")
		sh.run(exitError, "explain", "order-events", "--message", "-").says("is empty")
		for _, args := range [][]string{{}, {in.OrderEvents.ARN}, {"--message", file}, {"t", "--id", "1"}, {"t", "--attr", "a"}, {"t", "--attr", "a:Number=x"}, {"t", "--attr", "a:Date=1"}} {
			sh.run(exitUsage, append([]string{"explain"}, args...)...)
		}
	})
}

func TestAProbeNeedsConsentAndIsRefusedInReadOnlyMode(t *testing.T) {
	diagnosing(t, func(t *testing.T, in *demo.Incident, sh shell) {
		probe := []string{"explain", "order-events", "--probe"}
		sh.run(exitUsage, probe...).says("--yes")
		sh.run(exitError, append(probe, "--yes", "--read-only")...).says("read-only")
		sh.typing("no").run(exitError, probe...).says("delivered  sqs orders", "2 would get")
		if n := len(in.OrderEvents.Published()); n > 0 {
			t.Fatalf("%d published", n)
		}
		sh.typing("order-events").run(exitOK, probe...).prints("1 published, 2 delivered, 0 failed, 1 filtered out")
		in.Sandbox.FailNext("sns:Publish", 1, sandbox.Fault{LoseReply: true})
		sh.run(exitIncomplete, append(probe, "--yes")...).says("may or may not")
		if n := len(in.OrderEvents.Published()); n != 2 {
			t.Errorf("%d published, want 2", n)
		}
	})
}

func TestExplainACodeOffline(t *testing.T) {
	sb := sandbox.New()
	defer sb.Close()
	sh := newShell(t, sb.Config())
	sh.run(exitOK, "explain", "kms.accessdeniedexception").prints("KMSAccessDenied", "Meaning", "Fix", "aws kms get-key-policy")
	sh.run(exitOK, "explain", "BatchRequestTooLong", "--json").prints(`{"code":"BatchRequestTooLong","service":"SNS"`, `"service":"SQS"`)
	sh.run(exitError, "explain", "ThrottledExeption").says("not an error code")
	sh.run(exitError, "explain", "OptdOutException").says("did you mean OptedOut?")
	if sb.Calls() > 0 {
		t.Errorf("it called %v", sb.CallCounts())
	}
}
