package sandbox

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/tidwall/gjson"
)

func TestPublishReachesEachSubscriberInItsOwnForm(t *testing.T) {
	inWorld(t, func(w world) {
		topic := w.sb.CreateTopic("t", TopicOptions{})
		queue := func(name string) *Queue { return w.sb.CreateQueue(name, QueueOptions{}) }
		wrapped, raw, filtered, pending, dead := queue("wrapped"), queue("raw"), queue("filtered"), queue("pending"), queue("dead")
		f := w.sb.CreateFunction("f", FunctionOptions{DeadLetterARN: dead.ARN, Handler: func(Invocation) ([]byte, error) { return nil, errors.New("boom") }})
		s := topic.Subscribe(SubscriptionOptions{Queue: wrapped})
		topic.Subscribe(SubscriptionOptions{Queue: raw, Raw: true, Filter: `{"n":[5]}`})
		topic.Subscribe(SubscriptionOptions{Queue: filtered, Filter: `{"n":[6]}`})
		topic.Subscribe(SubscriptionOptions{Queue: pending, Pending: true})
		topic.Subscribe(SubscriptionOptions{Function: f})

		out := ok(w.aws.SNS("").PublishBatch(w.Context(), &sns.PublishBatchInput{TopicArn: &topic.ARN, PublishBatchRequestEntries: []types.PublishBatchRequestEntry{{
			Id: new("a"), Message: new(`{"a":"<&>"}`), Subject: new("hello"), MessageAttributes: map[string]types.MessageAttributeValue{
				"n": {DataType: new("Number"), StringValue: new("5")}, "b": {DataType: new("Binary"), BinaryValue: []byte{0, 0xFF}},
			},
		}}})).Successful[0]
		synctest.Wait()

		w.equal(*out.Id, "a")
		envelope := wrapped.Messages()[0]
		w.equal(gjson.Get(envelope.Body, "[MessageId,Message,Subject,MessageAttributes.b.Value]").Value(), []any{*out.MessageId, `{"a":"<&>"}`, "hello", "AP8="})
		w.equal([]bool{strings.Contains(envelope.Body, "&SubscriptionArn="+s.ARN), envelope.Attributes == nil}, []bool{true, true})
		w.equal(raw.Messages()[0].Attributes["b"].BinaryValue, []byte{0, 0xFF})
		w.equal(filtered.Len()+pending.Len(), 0)
		failed := dead.Messages()[0]
		w.equal([]string{gjson.Get(failed.Body, "Records.0.Sns.MessageAttributes.n.Type").Str, failed.Attributes["ErrorMessage"].StringValue}, []string{"String", "boom"})
		w.equal(topic.Counts(), TopicCounts{Published: 1, Delivered: 3, Filtered: 1})
	})
}

func TestDeniedDeliveriesAreDeadLetteredAndLogged(t *testing.T) {
	inWorld(t, func(w world) {
		topic := w.sb.CreateTopic("t", TopicOptions{Attributes: map[string]string{"SQSFailureFeedbackRoleArn": "role"}})
		closed, dead := w.sb.CreatePair("closed")
		managed := w.sb.CreateQueue("managed", QueueOptions{Attributes: map[string]string{"KmsMasterKeyId": "alias/aws/sqs"}})
		topic.Subscribe(SubscriptionOptions{Queue: closed, NoGrant: true, DeadLetter: dead})
		topic.Subscribe(SubscriptionOptions{Queue: managed, DeadLetter: closed, NoDeadLetterGrant: true})
		id := ok(w.aws.SNS("").Publish(w.Context(), &sns.PublishInput{TopicArn: &topic.ARN, Message: new("x")})).MessageId
		w.equal([]int{closed.Len(), managed.Len(), dead.Len()}, []int{0, 0, 1})
		w.equal(topic.Counts(), TopicCounts{Published: 1, Failed: 2, DeadLettered: 1, NotDeadLettered: 1})
		logged := ok(w.aws.Logs("").FilterLogEvents(w.Context(), &cloudwatchlogs.FilterLogEventsInput{LogGroupName: new("sns/us-east-1/123456789012/t/Failure")})).Events[0]
		w.equal(gjson.Get(*logged.Message, "[notification.messageId,delivery.providerResponse.@fromstr.ErrorCode]").Value(), []any{*id, "AccessDenied"})

		closed.Grant(topic)
		ok(topic.Publish(Notification{Body: "x"}))
		w.equal(closed.Len(), 2)
	})
}

func TestPublishChecksAndDeduplicates(t *testing.T) {
	inWorld(t, func(w world) {
		standard, fifo := w.sb.CreateTopic("t", TopicOptions{}), w.sb.CreateTopic("t.fifo", TopicOptions{})
		publish := func(t *Topic, in sns.PublishInput) error {
			if in.TopicArn = &t.ARN; in.Message == nil {
				in.Message = new("x")
			}
			return errOf(w.aws.SNS("").Publish(w.Context(), &in))
		}
		large := sns.PublishInput{Message: new(strings.Repeat("x", 256<<10+1))}
		for _, in := range []sns.PublishInput{large, {Subject: new("")}, {Subject: new("a\nb")}, {MessageDeduplicationId: new("1")}} {
			w.refused(publish(standard, in), "InvalidParameter")
		}
		w.refused(publish(standard, sns.PublishInput{MessageAttributes: map[string]types.MessageAttributeValue{"n": {DataType: new("Number"), StringValue: new("x")}}}), "ParameterValueInvalid")
		w.refused(publish(fifo, sns.PublishInput{MessageGroupId: new("g")}), "InvalidParameter")
		standard.SetAttribute("MaximumMessageSize", "1048576")
		must(publish(standard, large))

		q := w.sb.CreateQueue("q.fifo", QueueOptions{})
		fifo.Subscribe(SubscriptionOptions{Queue: q})
		for range 2 {
			must(publish(fifo, sns.PublishInput{MessageGroupId: new("g"), MessageDeduplicationId: new("1")}))
		}
		m := q.Messages()[0]
		w.equal([]any{len(fifo.Published()), m.Group, m.DeduplicationID, gjson.Get(m.Body, "Signature").Exists()}, []any{1, "g", "1", false})
		standard.Delete()
		w.refused(publish(standard, sns.PublishInput{}), "NotFound")
	})
}

func TestSubscriptionListsPageAndMask(t *testing.T) {
	inWorld(t, func(w world) {
		topic, client := w.sb.CreateTopic("t", TopicOptions{}), w.aws.SNS("")
		hook := topic.Subscribe(SubscriptionOptions{Protocol: "https", Endpoint: "https://u:secret@hook.test/"})
		topic.Subscribe(SubscriptionOptions{Protocol: "email", Endpoint: "a@b.test", Pending: true})
		topic.Subscribe(SubscriptionOptions{Protocol: "email", Endpoint: "c@b.test", Deleted: true})
		w.sb.SetConditions(Conditions{PageSize: 2})
		first := ok(client.ListSubscriptionsByTopic(w.Context(), &sns.ListSubscriptionsByTopicInput{TopicArn: &topic.ARN}))
		second := ok(client.ListSubscriptions(w.Context(), &sns.ListSubscriptionsInput{NextToken: first.NextToken}))
		w.equal([]string{*first.Subscriptions[0].Endpoint, *first.Subscriptions[1].SubscriptionArn, *second.Subscriptions[0].SubscriptionArn},
			[]string{"https://u:****@hook.test/", "PendingConfirmation", "Deleted"})
		w.equal(ok(client.GetSubscriptionAttributes(w.Context(), &sns.GetSubscriptionAttributesInput{SubscriptionArn: &hook.ARN})).Attributes["Endpoint"], "https://u:secret@hook.test/")
		w.refused(errOf(client.GetSubscriptionAttributes(w.Context(), &sns.GetSubscriptionAttributesInput{SubscriptionArn: new("Deleted")})), "InvalidParameter")
		w.equal(ok(client.GetTopicAttributes(w.Context(), &sns.GetTopicAttributesInput{TopicArn: &topic.ARN})).Attributes["SubscriptionsConfirmed"], "1")
		w.equal(*ok(client.ListTopics(w.Context(), &sns.ListTopicsInput{})).Topics[0].TopicArn, topic.ARN)
		w.equal(len(ok(w.aws.SNS("eu-west-1").ListTopics(w.Context(), &sns.ListTopicsInput{})).Topics), 0)
	})
}
