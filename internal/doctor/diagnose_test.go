package doctor_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/trend"
)

func TestAHealthySetUpGetsNoErrorOrWarning(t *testing.T) {
	inShop(t, func(s *shop) {
		s.SetConditions(sandbox.Conditions{PageSize: 1})
		for _, target := range []string{"", "events", s.topic.ARN, s.subscription.ARN, "orders", s.orders.URL, s.dead.ARN, "undelivered"} {
			report := s.diagnose(target)
			if len(report.Findings) != report.Count(doctor.Info) || report.Verdict != "Nothing wrong was found." || len(report.Path) != 1 {
				t.Errorf("doctor %q: %s %s%s", target, report.Verdict, drawn(report), dump(report))
			}
		}
		for action := range s.CallCounts() {
			_, operation, _ := strings.Cut(action, ":")
			if !slices.ContainsFunc([]string{"Get", "List", "Describe", "Filter"}, func(verb string) bool { return strings.HasPrefix(operation, verb) }) {
				t.Errorf("the doctor called %s", action)
			}
		}
	})
}

func drawn(report *doctor.Report) (text string) {
	for _, line := range report.DrawPath() {
		text += "\n" + line.String()
	}
	return text
}

func TestADeadLetterQueueLeadsToAllThatFeedsIt(t *testing.T) {
	inShop(t, func(s *shop) {
		s.climb(s.dead, 90, 3)
		s.subscribe(subscriber{Queue: s.CreateQueue("analytics", queueOptions{}), NoGrant: true})
		s.CreateTopic("far", sandbox.TopicOptions{Region: "eu-west-1"}).Subscribe(subscriber{Queue: s.orders})
		s.CreateTopic("unrelated", sandbox.TopicOptions{}).Subscribe(subscriber{Protocol: "email", Endpoint: "a@example.com", Pending: true})
		s.CreateFunction("resize", sandbox.FunctionOptions{DeadLetterARN: s.dead.ARN})
		s.Bus("default").PutRule("nightly", sandbox.Target{ARN: s.worker.ARN, DeadLetterARN: s.dead.ARN})

		report := s.diagnose("dead")
		if diff := cmp.Diff(`
topic far
└─→ queue orders (0 waiting)
    ├─→ lambda worker
    └─→ dlq dead (90 waiting)
topic events (600 published in the last hour)
├─→ queue orders (0 waiting)
│   └─→ subscription dlq undelivered (0 waiting)
└─✗ queue analytics (0 waiting)  ← BROKEN: queue-policy
    └─→ subscription dlq undelivered (0 waiting)
rule nightly (targets worker)
└─→ dlq dead (90 waiting)
lambda resize
└─→ dlq dead (90 waiting)`, drawn(report)); diff != "" {
			t.Error(diff)
		}
		// The worst finding comes first, but it does not explain this queue.
		if report.Findings[0].Check != "queue-policy" || !strings.Contains(report.Verdict, "poison") {
			t.Errorf("%s%s", report.Verdict, dump(report))
		}
		if i := slices.IndexFunc(report.Trends, func(t doctor.Trend) bool { return t.Label == "dead waiting" }); i < 0 ||
			report.Trends[i].Note != "90 now, +3/min" || !strings.HasPrefix(report.Trends[i].Sparkline, "▂") || !strings.HasSuffix(report.Trends[i].Sparkline, "█") {
			t.Errorf("trends: %+v", report.Trends)
		}
	})
}

func TestASettingOutranksItsSymptoms(t *testing.T) {
	inShop(t, func(s *shop) {
		stalled := s.queue("stalled", queueOptions{})
		s.worker.Map(stalled.ARN, sandbox.MappingOptions{Disabled: true})
		s.climb(stalled, 500, 20)
		report := s.diagnose("stalled")
		if report.Cause.Check != "consumer" || len(matching(report, "backlog", doctor.Error)) != 1 || !strings.Contains(drawn(report), "─✗ lambda worker") {
			t.Errorf("%s%s%s", report.Verdict, drawn(report), dump(report))
		}
	})
}

func TestOldDeadLettersAreNoCause(t *testing.T) {
	inShop(t, func(s *shop) {
		s.climb(s.dead, 90, 0)
		if report := s.diagnose("dead"); report.Cause != nil || !strings.Contains(report.Verdict, "holds 90 dead letters") || !strings.Contains(report.Verdict, "undlq peek dead") {
			t.Error(report.Verdict)
		}
		set(s.undelivered, "Policy", "")
		if report := s.diagnose("dead"); report.Cause == nil || report.Cause.Check != "subscription-dlq" {
			t.Error(report.Verdict)
		}
	})
}

func TestQueuesThatDeadLetterIntoEachOtherEndThePath(t *testing.T) {
	inShop(t, func(s *shop) {
		s.dead.Update(func(o *queueOptions) { o.DeadLetter = s.orders })
		if path := drawn(s.diagnose("")); strings.Count(path, " orders ") != 2 {
			t.Error(path)
		}
	})
}

func TestAQueueThatOnlyLambdaDeadLettersIntoNeedsNoDLQ(t *testing.T) {
	inShop(t, func(s *shop) {
		s.CreateFunction("resize", sandbox.FunctionOptions{OnFailureARN: s.dlq("failures").ARN})
		for _, target := range []string{"failures", ""} {
			if report := s.diagnose(target); len(report.Findings) != report.Count(doctor.Info) {
				t.Error(dump(report))
			}
		}
	})
}

func TestFixesToOnePolicyDoNotUndoEachOther(t *testing.T) {
	inShop(t, func(s *shop) {
		set(s.orders, "Policy", adminOnly)
		s.CreateTopic("second", sandbox.TopicOptions{}).Subscribe(subscriber{Queue: s.orders, NoGrant: true})
		found := matching(s.diagnose("orders"), "queue-policy", doctor.Error, `Sid\":\"Admin`, `:events\"`, `:second\"`, "AllowSns2")
		if len(found) != 2 || !slices.Equal(found[0].Fix, found[1].Fix) {
			t.Errorf("got %+v", found)
		}
	})
}

func TestFixesReachTheSameAccountAndEndpoint(t *testing.T) {
	inShop(t, func(s *shop) {
		set(s.orders, "Policy", "")
		settings := s.Config()
		settings.Region, settings.ConfigSources = "eu-west-1", []any{config.LoadOptions{SharedConfigProfile: "on call"}}
		report, err := doctor.New(settings).Diagnose(s.t.Context(), s.topic.ARN)
		if err != nil || !strings.HasSuffix(report.Cause.Fix[0], " --region us-east-1 --profile 'on call' --endpoint-url "+*settings.BaseEndpoint) {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}

func TestADeniedCallMakesItsCheckUnchecked(t *testing.T) {
	for action, check := range map[string]string{
		"cloudwatch:GetMetricData": "backlog", "cloudwatch:DescribeAlarms": "alarms",
		"lambda:ListEventSourceMappings": "partial-batch", "lambda:GetFunctionConfiguration": "visibility-timeout",
		"lambda:GetFunctionConcurrency": "consumer", "lambda:ListFunctions": "consumer", "lambda:GetPolicy": "lambda-permission",
		"sqs:ListDeadLetterSourceQueues": "dlq-retention", "sns:ListTopics": "queue-policy", "sns:ListSubscriptionsByTopic": "queue-policy",
		"sns:GetSubscriptionAttributes": "subscription-dlq", "sns:GetTopicAttributes": "delivery-logging",
		"sns:CheckIfPhoneNumberIsOptedOut": "endpoint-missing", "events:ListRules": "publisher-policy",
		"kms:DescribeKey": "kms", "kms:GetKeyPolicy": "kms", "logs:FilterLogEvents": "delivery-logging",
		"iam:GetRole": "delivery-logging", "iam:GetRolePolicy": "delivery-logging", "iam:ListAttachedRolePolicies": "delivery-logging",
	} {
		t.Run(action, func(t *testing.T) {
			inShop(t, func(s *shop) {
				s.subscribe(subscriber{Function: s.worker})
				s.subscribe(subscriber{Protocol: "sms", Endpoint: "+15555550100"})
				set(s.orders, "KmsMasterKeyId", s.CreateKey(sandbox.Key{Policy: keyForSNS}))
				s.Deny(action, "sns:ListSubscriptions")
				report := s.diagnose("orders")
				if len(matching(report, check, doctor.Unchecked, "denied: "+action)) != 1 || report.Count(doctor.Error)+report.Count(doctor.Warning) > 0 ||
					!strings.Contains(report.Verdict, "could not run") {
					t.Errorf("%s%s", report.Verdict, dump(report))
				}
			})
		})
	}
}

func TestAQueueOfAnotherAccountThatWillNotAnswerIsNotCalledMissing(t *testing.T) {
	inShop(t, func(s *shop) {
		s.subscribe(subscriber{Protocol: "sqs", Endpoint: "arn:aws:sqs:us-east-1:" + stranger + ":theirs"})
		if report := s.diagnose("events"); report.Count(doctor.Error) > 0 || len(matching(report, "queue-policy", doctor.Unchecked)) != 1 {
			t.Error(dump(report))
		}
	})
}

func TestASlowSearchOfTheRegionIsCutShortAndSaysSo(t *testing.T) {
	inShop(t, func(s *shop) {
		s.Fail("events:ListRules", sandbox.Fault{Delay: time.Hour})
		start := time.Now()
		if report := s.diagnose("dead"); len(matching(report, "publisher-policy", doctor.Unchecked, "stopped after")) != 1 || time.Since(start) > time.Minute {
			t.Error(time.Since(start), dump(report))
		}
	})
}

func TestWhatCannotBeDiagnosedIsAnError(t *testing.T) {
	inShop(t, func(s *shop) {
		want := func(target, part string) {
			t.Helper()
			if _, err := s.doctor().Diagnose(s.t.Context(), target); err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("doctor %q: got %v, want %q", target, err, part)
			}
		}
		want("nope", `no queue or topic "nope" in us-east-1`)
		want(s.topic.ARN+"s", "Topic does not exist")
		want(s.orders.ARN+"s", "NonExistentQueue")
		want("not a name", "is not the name")
		cancelled, cancel := context.WithCancel(s.t.Context())
		s.Fail("cloudwatch:DescribeAlarms", sandbox.Fault{Then: cancel})
		if _, err := s.doctor().Diagnose(cancelled, "dead"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v after Ctrl-C", err)
		}
		s.Hook(func(sandbox.Call) *sandbox.Fault { return &sandbox.Fault{Err: sandbox.ErrExpiredToken} })
		for _, target := range []string{"", "orders", s.topic.ARN} {
			want(target, "aws sso login")
		}
	})
}

func TestSecretsAndEscapeCodesStayOutOfTheReport(t *testing.T) {
	inShop(t, func(s *shop) {
		s.subscribe(subscriber{Protocol: "https", Endpoint: "https://ops:hunter2@example.com/in?token=hunter2", Pending: true})
		s.topic.Subscribe(subscriber{Protocol: "https", Endpoint: "https://ops:hunter2@127.0.0.1/in?token=hunter2"})
		s.subscription.Fail(sandbox.Notification{Body: "x"}, time.Now(), &sandbox.Error{Code: "Bad\x1b[2J", Message: "at https://ops:hunter2@example.com/in"})
		set(s.orders, "Policy", `{"Statement":{"Sid":"\u001b[2J","Effect":"Allow","Principal":"*","Action":"*","Resource":"it's \u009b"}}`)
		report := s.diagnose("events")
		if all := dump(report) + drawn(report) + report.Verdict; strings.Contains(all+asJSON(t, report), "hunter2") || strings.ContainsAny(all, "\x1b\u009b") || report.Count(doctor.Error) != 3 {
			t.Errorf("%q", all)
		}
	})
}

func TestPrivateAddresses(t *testing.T) {
	inShop(t, func(s *shop) {
		private := []string{"localhost:8080", "127.0.0.1", "[::1]", "192.168.1.1", "172.31.0.9", "100.64.0.1", "[fd00::1]", "0.0.0.0", "orders", "api.corp.INTERNAL.", "a.svc.cluster.local"}
		for _, host := range append([]string{"example.com", "internal.example.com", "172.32.0.1", "[2001:db8::1]"}, private...) {
			s.subscribe(subscriber{Protocol: "http", Endpoint: "http://" + host + "/in"})
		}
		report := s.diagnose("events")
		for _, host := range private {
			if len(matching(report, "http-endpoint", doctor.Error, "//"+host+"/")) != 1 {
				t.Errorf("%s was not found", host)
			}
		}
		if report.Count(doctor.Error) != len(private) {
			t.Error(dump(report))
		}
	})
}

func TestPendingIsAnErrorThoughMetricsShowNoFailure(t *testing.T) {
	inShop(t, func(s *shop) {
		s.subscribe(subscriber{Protocol: "https", Endpoint: "https://example.com/in", Pending: true})
		s.steady(s.topic.ARN, trend.Failed, 0)
		if report := s.diagnose("events"); report.Cause.Check != "pending" || !strings.Contains(drawn(report), "└─✗ https https://example.com/in") {
			t.Errorf("%s%s", report.Verdict, drawn(report))
		}
	})
}

func TestTheDemosQueueWithoutAPolicyIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		incident, err := demo.Start(demo.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer incident.Close()
		s := &shop{Sandbox: incident.Sandbox, t: t}
		for _, target := range []string{"", incident.ShipmentEvents.Name, incident.Notifications.Name, incident.NotificationsDLQ.Name} {
			report := s.diagnose(target)
			if c := report.Cause; c == nil || c.Check != "queue-policy" || c.Resource != incident.Notifications.ARN || len(c.Fix) != 1 || report.Count(doctor.Unchecked) > 0 {
				t.Errorf("doctor %q: %s%s", target, report.Verdict, dump(report))
			}
		}
		if report := s.diagnose(incident.OrdersDLQ.Name); !strings.Contains(report.Verdict, "poison") || len(matching(report, "dlq-retention", doctor.Warning)) != 1 {
			t.Errorf("%s%s", report.Verdict, dump(report))
		}
	})
}
