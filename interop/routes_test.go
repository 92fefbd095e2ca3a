//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"
	schedulertypes "github.com/aws/aws-sdk-go-v2/service/scheduler/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/awsx"
)

// moto dead-letters nothing for SNS, EventBridge or Scheduler, so these tests
// set up the configuration and put the dead letter in by hand.

func (w *world) wantFedBy(dead *awsx.Queue, feeder string) {
	w.t.Helper()
	var list struct {
		Queues []struct {
			ARN   string   `json:"arn"`
			FedBy []string `json:"fed_by"`
		} `json:"queues"`
	}
	w.undlq(0, "list", "--json").decode(&list)
	for _, queue := range list.Queues {
		if queue.ARN == dead.ARN && slices.Equal(queue.FedBy, []string{feeder}) {
			return
		}
	}
	w.t.Errorf("%s is not listed as fed by %s: %+v", dead.Name, feeder, list)
}

func (w *world) plant(dead *awsx.Queue, body string, namesAndValues ...string) {
	attributes := map[string]types.MessageAttributeValue{}
	for pair := range slices.Chunk(namesAndValues, 2) {
		attributes[pair[0]] = types.MessageAttributeValue{DataType: aws.String("String"), StringValue: &pair[1]}
	}
	w.send(dead, sqs.SendMessageInput{MessageBody: &body, MessageAttributes: attributes})
}

func (w *world) onlyMessage(queue *awsx.Queue) types.Message {
	w.t.Helper()
	all := w.drain(queue)
	if len(all) != 1 {
		w.t.Fatalf("%s holds %d messages, want one", queue.Name, len(all))
	}
	return all[0]
}

func TestRedriveReachesOnlyTheFailedSubscriber(t *testing.T) {
	w := onMoto(t)
	failed, healthy, dead := w.createQueue("analytics", nil), w.createQueue("billing", nil), w.createQueue("undelivered", nil)
	topic := must(w.SNS("").CreateTopic(t.Context(), &sns.CreateTopicInput{Name: aws.String(unique("events"))}))(t).TopicArn
	must(w.SNS("").Subscribe(t.Context(), &sns.SubscribeInput{TopicArn: topic, Protocol: aws.String("sqs"), Endpoint: &healthy.ARN}))(t)
	subscription := must(w.SNS("").Subscribe(t.Context(), &sns.SubscribeInput{
		TopicArn: topic, Protocol: aws.String("sqs"), Endpoint: &failed.ARN,
		Attributes: map[string]string{"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":%q}`, dead.ARN)},
	}))(t).SubscriptionArn
	must(w.SNS("").Publish(t.Context(), &sns.PublishInput{TopicArn: topic, Message: aws.String("order 1")}))(t)
	w.onlyMessage(healthy)
	envelope := *w.onlyMessage(failed).Body
	w.plant(dead, envelope)

	w.wantFedBy(dead, *subscription)
	w.undlq(0, "redrive", dead.Name, "--yes")
	if got := *w.onlyMessage(failed).Body; got != envelope {
		t.Errorf("got %s, want %s", got, envelope)
	}
	w.wantDepth(healthy, 0)
	w.wantDepth(dead, 0)
}

func TestRedriveToTheTargetOfARuleAndToABus(t *testing.T) {
	w := onMoto(t)
	target, other, dead := w.createQueue("orders", nil), w.createQueue("payroll", nil), w.createQueue("missed", nil)
	events, bus, rule := w.Events(""), unique("shop"), unique("placed")
	busARN := must(events.CreateEventBus(t.Context(), &eventbridge.CreateEventBusInput{Name: &bus}))(t).EventBusArn
	ruleARN := must(events.PutRule(t.Context(), &eventbridge.PutRuleInput{Name: &rule, EventBusName: &bus, EventPattern: aws.String(`{"source":["shop"]}`)}))(t).RuleArn
	must(events.PutTargets(t.Context(), &eventbridge.PutTargetsInput{Rule: &rule, EventBusName: &bus, Targets: []eventtypes.Target{
		{Id: aws.String("1"), Arn: &target.ARN, DeadLetterConfig: &eventtypes.DeadLetterConfig{Arn: &dead.ARN}},
	}}))(t)
	const event = `{"id":"e1","detail-type":"Placed","source":"shop","detail":{"order":7}}`
	for _, claimed := range []string{target.ARN, other.ARN} {
		w.plant(dead, event, "RULE_ARN", *ruleARN, "TARGET_ARN", claimed, "ERROR_CODE", "NO_PERMISSIONS")
	}

	w.wantFedBy(dead, *ruleARN)
	w.undlq(3, "redrive", dead.Name, "--yes")
	if got := w.onlyMessage(target); *got.Body != event || len(got.MessageAttributes) != 0 {
		t.Errorf("got %s with %v", *got.Body, got.MessageAttributes)
	}
	w.wantDepth(other, 0)
	w.wantDepth(dead, 1)

	w.undlq(0, "redrive", dead.Name, "--to", *busARN, "--yes")
	if got := *w.onlyMessage(target).Body; gjson.Get(got, "detail.order").Int() != 7 {
		t.Errorf("the rule delivered %s", got)
	}
}

func TestRedriveToTheTargetOfASchedule(t *testing.T) {
	w := onMoto(t)
	target, dead := w.createQueue("reminders", nil), w.createQueue("unscheduled", nil)
	schedule := must(scheduler.NewFromConfig(w.Config()).CreateSchedule(t.Context(), &scheduler.CreateScheduleInput{
		Name: aws.String(unique("remind")), ScheduleExpression: aws.String("rate(1 hour)"),
		FlexibleTimeWindow: &schedulertypes.FlexibleTimeWindow{Mode: schedulertypes.FlexibleTimeWindowModeOff},
		Target: &schedulertypes.Target{
			Arn: &target.ARN, RoleArn: aws.String("arn:aws:iam::123456789012:role/scheduler"), DeadLetterConfig: &schedulertypes.DeadLetterConfig{Arn: &dead.ARN},
		},
	}))(t).ScheduleArn
	w.plant(dead, fmt.Sprintf(`{"MessageBody":"wake up","QueueUrl":%q}`, target.URL), "SCHEDULE_ARN", *schedule, "TARGET_ARN", target.ARN)

	w.undlq(0, "redrive", dead.Name, "--yes")
	if got := *w.onlyMessage(target).Body; got != "wake up" {
		t.Errorf("got %s", got)
	}
}
