package doctor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/trend"
)

func TestAccess(t *testing.T) {
	keyed := func(q func(*shop) *sandbox.Queue, broken sandbox.Key) func(*shop, bool) {
		return func(s *shop, planted bool) {
			s.CreateKey(pick(planted, broken, sandbox.Key{Alias: "alias/mine", Policy: keyForSNS}))
			set(q(s), "KmsMasterKeyId", pick(planted && broken.Alias != "", broken.Alias, "alias/mine"))
		}
	}
	orders := func(s *shop) *sandbox.Queue { return s.orders }
	undelivered := func(s *shop) *sandbox.Queue { return s.undelivered }
	alarmTo := func(s *shop) { s.PutAlarm(sandbox.Alarm{Name: "cpu", Rule: "TRUE", Actions: []string{s.topic.ARN}}) }
	testFaults(t, []fault{
		{"none", "queue-policy", doctor.Error, says("extra gets nothing", "the queue has no policy", "set-queue-attributes"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Queue: s.queue("extra", queueOptions{}), NoGrant: planted})
		}},
		{"another topic", "queue-policy", doctor.Error, says(`statement "Old" would allow`, `\"Sid\":\"Old\"`, "AllowSns"), func(s *shop, planted bool) {
			set(s.orders, "Policy", allowing("sns", "sqs:SendMessage", fmt.Sprintf(`"ArnEquals":{"aws:SourceArn":%q}`, s.topic.ARN+pick(planted, "-old", ""))))
		}},
		{"denied", "queue-policy", doctor.Error, says(`statement "Stop" denies`, "No added statement"), func(s *shop, planted bool) {
			set(s.orders, "Policy", `{"Statement":[{"Effect":"Allow","Principal":"*","Action":"sqs:*","Condition":{"StringEquals":{"aws:SourceAccount":"123456789012"}}},`+
				`{"Sid":"Stop","Effect":"Deny","Principal":"*","Action":"`+pick(planted, "sqs:Send*", "sqs:Purge*")+`"}]}`)
		}},
		{"beyond judging", "queue-policy", doctor.Unchecked, says("Could not judge", "aws:SourceOrgID"), func(s *shop, planted bool) {
			set(s.orders, "Policy", allowing("sns", "sqs:SendMessage", `"StringEquals":{"`+pick(planted, "aws:SourceOrgID", "aws:SourceAccount")+`":"123456789012"}`))
		}},
		{"any topic", "queue-policy", doctor.Warning, says("any topic", `aws:SourceAccount\":\"123456789012`), func(s *shop, planted bool) {
			set(s.orders, "Policy", allowing("sns", "sqs:SendMessage", pick(planted, "", `"ArnLike":{"aws:SourceArn":"arn:aws:sns:*:123456789012:*"}`)))
		}},
		{"across accounts", "queue-policy", doctor.Warning, says("does not let account "+stranger, "set-topic-attributes"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Queue: s.CreateQueue("theirs", queueOptions{Account: stranger})})
			s.topic.SetAttribute("Policy", strings.ReplaceAll(adminOnly, sandbox.Account, pick(planted, sandbox.Account, stranger)))
		}},
		{"AWS's key", "kms", doctor.Error, says("orders gets nothing", "alias/aws/sqs", "SqsManagedSseEnabled"), keyed(orders, sandbox.Key{Alias: "alias/aws/sqs"})},
		{"AWS's key by ID", "kms", doctor.Error, says("alias/aws/sqs"), func(s *shop, planted bool) {
			set(s.orders, "KmsMasterKeyId", s.CreateKey(sandbox.Key{Alias: pick(planted, "alias/aws/sqs", ""), Policy: keyForSNS}))
		}},
		{"AWS's key on the DLQ", "kms", doctor.Error, says("cannot reach undelivered"), keyed(undelivered, sandbox.Key{Alias: "alias/aws/sqs"})},
		{"disabled", "kms", doctor.Error, says("is disabled", "enable-key --key-id "),
			keyed(orders, sandbox.Key{Alias: "alias/k", State: "Disabled", Policy: keyForSNS})},
		{"pending deletion", "kms", doctor.Error, says("cancel-key-deletion"), keyed(orders, sandbox.Key{Alias: "alias/k", State: "PendingDeletion", Policy: keyForSNS})},
		{"gone", "kms", doctor.Error, says("key does not exist"), keyed(orders, sandbox.Key{})},
		{"no grant", "kms", doctor.Error, says("does not let SNS use the key", "put-key-policy", `"Sid":"Admin"`), keyed(orders, sandbox.Key{Alias: "alias/k", Policy: adminOnly})},
		{"half a grant", "kms", doctor.Error, says("no statement allows kms:Decrypt"),
			keyed(orders, sandbox.Key{Alias: "alias/k", Policy: allowing("sns", "kms:GenerateDataKey", "")})},
		{"the topic's", "kms", doctor.Error, says("through the topic events"), func(s *shop, planted bool) {
			s.topic.SetAttribute("KmsMasterKeyId", s.CreateKey(sandbox.Key{State: pick(planted, "Disabled", "Enabled"), Policy: adminOnly}))
		}},
		{"alarm", "publisher-policy", doctor.Error, says("alarm cpu cannot publish", "cloudwatch.amazonaws.com"), func(s *shop, planted bool) {
			if alarmTo(s); planted {
				s.topic.SetAttribute("Policy", adminOnly)
			}
		}},
		{"rule", "publisher-policy", doctor.Error, says("rule nightly cannot publish", "__default_statement_ID", "AllowEvents"), func(s *shop, planted bool) {
			s.Bus("default").PutRule("nightly", sandbox.Target{ARN: s.topic.ARN})
			if !planted {
				s.topic.SetAttribute("Policy", allowing("events", "sns:Publish", ""))
			}
		}},
		{"AWS's key", "publisher-policy", doctor.Error, says("AWS-managed key"), func(s *shop, planted bool) {
			s.topic.SetAttribute("KmsMasterKeyId", "alias/aws/sns")
			s.Bus("default").PutRule("as-a-role", sandbox.Target{ARN: s.topic.ARN, RoleARN: "arn:aws:iam::123456789012:role/r"})
			if planted {
				alarmTo(s)
			}
		}},
		{"key policy", "publisher-policy", doctor.Error, says("topic's key", "put-key-policy"), func(s *shop, planted bool) {
			alarmTo(s)
			s.topic.SetAttribute("KmsMasterKeyId", s.CreateKey(sandbox.Key{Policy: allowing(pick(planted, "sns", "cloudwatch"), "kms:*", "")}))
		}},
	})
}

func TestSubscriptions(t *testing.T) {
	const device = "arn:aws:sns:us-east-1:123456789012:endpoint/GCM/shop/1"
	turnOff := func(protocol, endpoint, what string) func(*shop, bool) {
		return func(s *shop, planted bool) {
			s.subscribe(subscriber{Protocol: protocol, Endpoint: endpoint})
			s.TurnOff(pick(planted, what, "something else"))
		}
	}
	change := func(broken, fine func(*shop, *subscriber)) func(*shop, bool) {
		return func(s *shop, planted bool) {
			var options subscriber
			s.subscription.Update(func(o *subscriber) { options = *o })
			pick(planted, broken, fine)(s, &options)
			s.subscription.Update(func(o *subscriber) { *o = options })
		}
	}
	asItIs := func(*shop, *subscriber) {}
	filter := func(policy, scope string) func(*shop, *subscriber) {
		return func(_ *shop, o *subscriber) { o.Filter, o.FilterScope = policy, scope }
	}
	testFaults(t, []fault{
		{"unconfirmed", "pending", doctor.Error, says("has not confirmed", "--notification-endpoint=ops@example.com"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Protocol: "email", Endpoint: "ops@example.com", Pending: planted})
		}},
		{"queue", "endpoint-missing", doctor.Error, says("orders, which does not exist"), func(s *shop, planted bool) { pick(planted, s.orders, s.dead).Delete() }},
		{"function", "endpoint-missing", doctor.Error, says("hook, which does not exist"), func(s *shop, planted bool) {
			hook := s.CreateFunction("hook", sandbox.FunctionOptions{})
			s.subscribe(subscriber{Function: hook})
			pick(planted, hook, s.worker).Delete()
		}},
		{"unsubscribed", "endpoint-missing", doctor.Warning, says("has unsubscribed"), change(func(_ *shop, o *subscriber) { o.Deleted = true }, asItIs)},
		{"push endpoint", "endpoint-missing", doctor.Error, says("disabled push endpoint", "Enabled=true"), turnOff("application", device, device)},
		{"push application", "endpoint-missing", doctor.Error, says("disabled push application"), turnOff("application", device, "arn:aws:sns:us-east-1:123456789012:app/GCM/shop")},
		{"opted out", "endpoint-missing", doctor.Error, says("opted out"), turnOff("sms", "+15555550100", "+15555550100")},
		{"private", "http-endpoint", doctor.Error, says("10.1.2.3 is a private", "ops:****@"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Protocol: "https", Endpoint: "https://ops:secret@" + pick(planted, "10.1.2.3", "example.com") + ":8443/in"})
		}},
		{"default retries", "http-endpoint", doctor.Info, says("3 times over about 60 s", "429"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Protocol: pick(planted, "https", "firehose"), Endpoint: "https://example.com/in"})
		}},
		{"own retries", "http-endpoint", doctor.Info, says("50 times over about 40 min"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Protocol: "https", Endpoint: "https://example.com/in", Attributes: pick(planted, map[string]string{"EffectiveDeliveryPolicy": `{"healthyRetryPolicy":` +
				`{"minDelayTarget":1,"maxDelayTarget":60,"numRetries":50,"numNoDelayRetries":3,"numMinDelayRetries":2,"numMaxDelayRetries":35}}`}, nil)})
		}},
		{"wrong scope", "filter", doctor.Warning, says("detail-type", "15 minutes", "FilterPolicyScope --attribute-value MessageBody"),
			change(filter(`{"detail-type":["x"]}`, ""), filter(`{"detail-type":["x"]}`, "MessageBody"))},
		{"wrong scope behind a rule", "filter", doctor.Error, says("looks for source"), func(s *shop, planted bool) {
			s.subscription.Update(func(o *subscriber) { o.Filter = `{"source":["aws.s3"]}` })
			s.Bus("default").PutRule("r", sandbox.Target{ARN: pick(planted, s.topic.ARN, pager)})
		}},
		{"invalid", "filter", doctor.Error, says("not valid"), change(filter(`{"a":"b"}`, ""), filter(`{"a":["b"]}`, ""))},
		{"on", "raw-delivery", doctor.Info, says("over 10 attributes"), change(func(_ *shop, o *subscriber) { o.Raw = true }, asItIs)},
		{"for a pipeline", "email", doctor.Info, says("by email"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Protocol: "email", Endpoint: "ops@example.com"})
			s.PutAlarm(sandbox.Alarm{Name: "cpu", Rule: "TRUE", Actions: []string{pick(planted, pager, s.topic.ARN)}})
		}},
		{"none", "subscription-dlq", doctor.Warning, says("no dead-letter queue", "23 days", "--queue-name events-orders-dlq", "RedrivePolicy"),
			change(func(_ *shop, o *subscriber) { o.DeadLetter = nil }, asItIs)},
		{"missing", "subscription-dlq", doctor.Error, says("undelivered does not exist", "create-queue --queue-name undelivered", "AllowSns"),
			func(s *shop, planted bool) { pick(planted, s.undelivered, s.dead).Delete() }},
		{"another region", "subscription-dlq", doctor.Error, says("account and region"),
			change(func(s *shop, o *subscriber) { o.DeadLetter = s.CreateQueue("far", queueOptions{Region: "eu-west-1"}) }, asItIs)},
		{"another account", "subscription-dlq", doctor.Error, says("account and region"),
			change(func(s *shop, o *subscriber) { o.DeadLetter = s.CreateQueue("far", queueOptions{Account: stranger}) }, asItIs)},
		{"wrong type", "subscription-dlq", doctor.Error, says("FIFO or standard"), change(func(s *shop, o *subscriber) { o.DeadLetter = s.dlq("d.fifo") }, asItIs)},
		{"closed", "subscription-dlq", doctor.Error, says("may not write", "set-queue-attributes"), change(func(s *shop, o *subscriber) { o.DeadLetter = s.dead }, asItIs)},
	})
}

func TestTopics(t *testing.T) {
	counts := func(metrics map[string]float64) func(*shop, bool) {
		return func(s *shop, planted bool) {
			s.steady(s.topic.ARN, trend.FilteredOut, 5)
			for name, value := range pick(planted, metrics, nil) {
				s.steady(s.topic.ARN, name, value)
			}
		}
	}
	role := func(broken sandbox.Role) func(*shop, bool) {
		return func(s *shop, planted bool) {
			s.CreateRole("logger", pick(planted, broken, sandbox.Role{Trust: trustsSNS, Attached: writesLogs}))
		}
	}
	testFaults(t, []fault{
		{"nothing published", "delivery-metrics", doctor.Info, says("upstream"), counts(map[string]float64{trend.Published: 0, trend.Delivered: 0, trend.FilteredOut: 0})},
		{"all failed", "delivery-metrics", doctor.Error, says("permissions", "200 failed"), counts(map[string]float64{trend.Delivered: 0, trend.Failed: 20})},
		{"all filtered", "delivery-metrics", doctor.Warning, says("filter policy", "15 minutes"), counts(map[string]float64{trend.Delivered: 0})},
		{"some failed", "delivery-metrics", doctor.Warning, says("one bad subscription"), counts(map[string]float64{trend.Failed: 2})},
		{"lost", "delivery-metrics", doctor.Error, says("Data is being lost"), counts(map[string]float64{trend.NotRedriven: 1})},
		{"healthy", "delivery-metrics", doctor.Info, says("confirmation"), func(s *shop, planted bool) {
			counts(map[string]float64{trend.Published: 0, trend.Delivered: 0, trend.FilteredOut: 0})(s, !planted)
		}},
		{"off", "delivery-logging", doctor.Info, says("does not log failed SQS", "create-role", "put-role-policy", "SQSFailureFeedbackRoleArn"), func(s *shop, planted bool) {
			s.topic.SetAttribute(pick(planted, "SQS", "HTTP")+"FailureFeedbackRoleArn", "")
		}},
		{"no role", "delivery-logging", doctor.Warning, says("role gone does not exist", "--path /service-role/"), func(s *shop, planted bool) {
			s.topic.SetAttribute("SQSFailureFeedbackRoleArn", "arn:aws:iam::123456789012:role/service-role/"+pick(planted, "gone", "logger"))
		}},
		{"no trust", "delivery-logging", doctor.Warning, says("does not trust SNS", "update-assume-role-policy", "lambda.amazonaws.com"),
			role(sandbox.Role{Trust: allowing("lambda", "sts:AssumeRole", ""), Inline: writesLogs})},
		{"no permission", "delivery-logging", doctor.Warning, says("lacks logs:PutLogEvents"),
			role(sandbox.Role{Trust: trustsSNS, Attached: strings.Replace(writesLogs, "logs:*", "logs:Create*", 1)})},
		{"reasons", "delivery-logging", doctor.Warning, says("failures for orders", "2 × AccessDenied: no (status 403)"), func(s *shop, planted bool) {
			for range 2 {
				s.subscription.Fail(sandbox.Notification{Body: "x"}, time.Now().Add(-pick(planted, time.Minute, 2*time.Hour)), &sandbox.Error{Status: 403, Code: "AccessDenied", Message: "no"})
			}
		}},
	})
}
