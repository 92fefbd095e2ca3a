//go:build interop

package interop

import (
	"archive/zip"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
)

// patient is a topic whose set-up a test spoils.
type patient struct {
	*world
	topic string
}

func newPatient(t *testing.T) patient {
	w := onMoto(t)
	return patient{w, *must(w.SNS("").CreateTopic(t.Context(), &sns.CreateTopicInput{Name: aws.String(unique("events"))}))(t).TopicArn}
}

func (p patient) subscribe(protocol, endpoint string, attributes map[string]string) {
	must(p.SNS("").Subscribe(p.t.Context(), &sns.SubscribeInput{TopicArn: &p.topic, Protocol: &protocol, Endpoint: &endpoint, Attributes: attributes}))(p.t)
}

func (p patient) role() string {
	trust := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"lambda.amazonaws.com"},"Action":"sts:AssumeRole"}]}`
	return *must(p.IAM("").CreateRole(p.t.Context(), &iam.CreateRoleInput{RoleName: aws.String(unique("role")), AssumeRolePolicyDocument: &trust}))(p.t).Role.Arn
}

func (p patient) function(timeout int32) string {
	var code bytes.Buffer
	archive := zip.NewWriter(&code)
	must(archive.Create("main.py"))(p.t)
	must(0, archive.Close())(p.t)
	return *must(p.Lambda("").CreateFunction(p.t.Context(), &lambda.CreateFunctionInput{
		FunctionName: aws.String(unique("worker")), Role: aws.String(p.role()), Runtime: lambdatypes.RuntimePython312,
		Handler: aws.String("main.handle"), Timeout: &timeout, Code: &lambdatypes.FunctionCode{ZipFile: code.Bytes()},
	}))(p.t).FunctionArn
}

// cure pastes every printed fix into a shell, checks that they are for these faults, and that these are then gone.
func (p patient) cure(faults ...string) {
	p.t.Helper()
	var before, after doctor.Report
	p.undlq(4, "doctor", p.topic, "--json").decode(&before)
	printed := p.undlq(4, "doctor", p.topic, "--all").stdout
	var script, last, found []string
	for line := range strings.Lines(printed) {
		// Unlike SQS, moto drops a queue's policy whenever another of its attributes is set.
		if strings.Contains(line, `--attributes '{"Policy"`) {
			last = append(last, line)
		} else if strings.HasPrefix(strings.TrimSpace(line), "aws ") {
			script = append(script, line)
		}
	}
	for _, f := range before.Findings {
		if len(f.Fix) > 0 {
			found = append(found, f.Check)
		}
	}
	slices.Sort(found)
	if !slices.Equal(found, slices.Sorted(slices.Values(faults))) {
		p.t.Errorf("fixes for %q, want %q:\n%s", found, faults, printed)
	}
	p.exec(0, "bash", "-e", "-c", strings.Join(append(script, last...), ""))

	p.undlq(0, "doctor", p.topic, "--json").decode(&after)
	for _, f := range after.Findings {
		// moto does not keep a topic's logging roles, nor answer the CBOR of Go's CloudWatch client.
		if (len(f.Fix) > 0 && f.Check != "delivery-logging") || f.Severity == doctor.Warning || (f.Severity == doctor.Unchecked && !strings.Contains(f.Because, "cloudwatch:")) {
			p.t.Errorf("still there: %+v", f)
		}
	}
}

// tidy makes a queue that the queue checks have nothing to say about.
func (p patient) tidy(name string, attributes map[string]string) *awsx.Queue {
	dead := p.createQueue("dead-"+name, map[string]string{"MessageRetentionPeriod": "1209600"})
	attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":5}`, dead.ARN)
	attributes["ReceiveMessageWaitTimeSeconds"] = "20"
	return p.createQueue(name, attributes)
}

func redriveTo(arn string) map[string]string {
	return map[string]string{"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":%q}`, arn)}
}

func TestPastedFixesCureQueuesAndSubscriptions(t *testing.T) {
	p := newPatient(t)
	const kept = `{"Sid":"Keep","Effect":"Allow","Principal":{"AWS":"123456789012"},"Action":"sqs:SendMessage","Condition":{"StringLike":{"aws:UserAgent":"it's $(mine) \"*\""}}}`
	bare := p.createQueue("bare", map[string]string{"Policy": `{"Version":"2012-10-17","Statement":[` + kept + `]}`})
	p.subscribe("sqs", bare.ARN, map[string]string{"FilterPolicy": `{"detail-type":["Order Placed"]}`})
	hasty, dead := p.createPair("hasty")
	p.subscribe("sqs", hasty.ARN, redriveTo(dead.ARN))
	rule := aws.String(unique("rule"))
	must(p.Events("").PutRule(t.Context(), &eventbridge.PutRuleInput{Name: rule, EventPattern: aws.String(`{"source":["shop"]}`)}))(t)
	must(p.Events("").PutTargets(t.Context(), &eventbridge.PutTargetsInput{Rule: rule, Targets: []eventtypes.Target{{Id: aws.String("1"), Arn: &p.topic}}}))(t)

	if path := p.undlq(4, "doctor", dead.Name).stdout; !strings.Contains(path, "topic "+awsx.Name(p.topic)) || !strings.Contains(path, "✗ queue "+hasty.Name) {
		t.Errorf("the DLQ did not lead to its source and topic:\n%s", path)
	}
	p.cure("queue-policy", "queue-policy", "filter", "subscription-dlq", "subscription-dlq", "publisher-policy",
		"no-dlq", "max-receive-count", "dlq-retention", "long-polling", "long-polling", "delivery-logging")
	if policy := must(p.Refresh(t.Context(), bare))(t).Attributes["Policy"]; !strings.Contains(strings.NewReplacer(`": `, `":`, `, "`, `,"`).Replace(policy), kept) {
		t.Errorf("the old statement is gone from %s", policy)
	}
}

func TestPastedFixesCureKeysAndFunctions(t *testing.T) {
	p := newPatient(t)
	ctx := t.Context()
	key := must(p.KMS("").CreateKey(ctx, &kms.CreateKeyInput{}))(t).KeyMetadata
	must(p.KMS("").DisableKey(ctx, &kms.DisableKeyInput{KeyId: key.KeyId}))(t)
	open := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sqs:SendMessage","Resource":"*"}]}`
	keyed := p.tidy("keyed", map[string]string{"KmsMasterKeyId": *key.KeyId, "Policy": open})
	managed := p.createQueue("managed", map[string]string{"KmsMasterKeyId": "alias/aws/sqs", "MessageRetentionPeriod": "1209600"})
	p.subscribe("sqs", keyed.ARN, redriveTo(managed.ARN))
	worker := p.function(60)
	p.subscribe("lambda", worker, redriveTo(managed.ARN+"-gone"))
	must(p.Lambda("").CreateEventSourceMapping(ctx, &lambda.CreateEventSourceMappingInput{EventSourceArn: &keyed.ARN, FunctionName: &worker, BatchSize: aws.Int32(10), Enabled: aws.Bool(false)}))(t)

	p.cure("kms", "kms", "kms", "queue-policy", "subscription-dlq", "subscription-dlq", "lambda-permission",
		"consumer", "visibility-timeout", "partial-batch", "delivery-logging")
}

func TestCensusAndExplainAgreeWithMoto(t *testing.T) {
	p := newPatient(t)
	policy := `{"Statement":[{"Effect":"Allow","Principal":"*","Action":"sqs:SendMessage","Resource":"*"}]}`
	eu, us := p.createQueue("eu", map[string]string{"Policy": policy}), p.createQueue("us", map[string]string{"Policy": policy})
	p.subscribe("sqs", eu.ARN, map[string]string{"FilterPolicy": `{"store":["eu"]}`, "RawMessageDelivery": "true"})
	p.subscribe("sqs", us.ARN, map[string]string{"FilterPolicy": `{"store":["us"]}`})

	var census doctor.Census
	p.undlq(0, "census", awsx.Name(p.topic), "--json").decode(&census)
	if census.Subscriptions != 2 || fmt.Sprint(census.Flagged[0].Flags, census.Flagged[1].Flags) != "[raw no_dlq] [no_dlq]" {
		t.Errorf("got %+v", census)
	}
	var explanation doctor.Explanation
	p.undlq(0, "explain", p.topic, "--attr", "store=eu", "--json").decode(&explanation)
	p.wantDepth(eu, 0)
	if got := explanation.Subscriptions; len(got) != 2 || got[0].Verdict != doctor.Delivered || got[1].Verdict != doctor.Filtered {
		t.Errorf("got %+v", got)
	}
	p.undlq(0, "explain", p.topic, "--attr", "store=eu", "--probe", "--yes")
	p.wantDepth(eu, 1)
	p.wantDepth(us, 0)
}
