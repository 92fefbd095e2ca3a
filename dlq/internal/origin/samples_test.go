package origin_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

const (
	order        = `{"orderId":"o-1","amount":10.10}`
	topic        = "arn:aws:sns:us-east-1:111122223333:orders"
	subscription = topic + ":5c1f"
	queue        = "arn:aws:sqs:us-east-1:111122223333:orders"
	function     = "arn:aws:lambda:us-east-1:111122223333:function:bill:$LATEST"
	rule         = "arn:aws:events:us-east-1:111122223333:rule/orders"
	schedule     = "arn:aws:scheduler:us-east-1:111122223333:schedule/default/nightly"
	pointer      = `["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"payloads","s3Key":"big"}]`
	busEvent     = `{"version":"0","id":"ev-1","detail-type":"Placed","source":"shop","detail":` + order + `}`
	batchInfo    = `{"shardId":"shardId-01","startSequenceNumber":"100","endSequenceNumber":"109","batchSize":10,"streamArn":"arn:stream"}`
)

func letter(body string, attributes ...string) *message.Message {
	m := &message.Message{ID: "m-1", Body: body, MessageAttributes: map[string]message.Attribute{}}
	for i := 0; i < len(attributes); i += 2 {
		m.MessageAttributes[attributes[i]] = message.Attribute{DataType: "String", StringValue: attributes[i+1]}
	}
	return m
}

func fromQueue(m *message.Message) *message.Message {
	m.Attributes = map[string]string{"DeadLetterQueueSourceArn": queue}
	return m
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func envelope(id, inner, more string) string {
	return fmt.Sprintf(`{
  "Type" : "Notification",
  "MessageId" : %q,
  "TopicArn" : %q,
  "Message" : %s,
  "Timestamp" : "2026-11-03T17:16:30.207Z",
  "Signature" : "c2ln",
  "UnsubscribeURL" : "https://sns.example/?Action=Unsubscribe&SubscriptionArn=%s"%s
}`, id, topic, quoted(inner), subscription, more)
}

func snsEvent(inner string) string {
	return fmt.Sprintf(`{"Records":[{"EventSource":"aws:sns","EventSubscriptionArn":%q,"Sns":{"Type":"Notification","MessageId":"sns-1","TopicArn":%q,"Subject":null,"Message":%s}}]}`,
		subscription, topic, quoted(inner))
}

func destination(condition, event, more string) string {
	return fmt.Sprintf(`{"version":"1.0","requestContext":{"requestId":"req-1","functionArn":%q,"condition":%q,"approximateInvokeCount":3},"requestPayload":%s%s}`,
		function, condition, event, more)
}

func s3Event(name, object string) string {
	return `{"Records":[{"eventSource":"aws:s3","eventName":"` + name + `","s3":{"bucket":{"name":"in"},"object":` + object + `}}]}`
}

// A shape's empty payload stands for the body itself.
type shape struct {
	name    string
	message *message.Message
	kind    origin.Kind
	layers  string
	payload string
	// failure is "evidence|code|text".
	failure string
	defect  string
	ids     string
}

const keyError = `,"responseContext":{"statusCode":200,"functionError":"Unhandled"},"responsePayload":{"errorType":"KeyError","errorMessage":"'amount'","stackTrace":["a\n","b\n"]}`

var shapes = []shape{
	{name: "plain", message: letter(order), kind: origin.Unknown},
	{name: "redrive policy", message: fromQueue(letter(order)), kind: origin.SQS},
	{name: "envelope", message: letter(envelope("sns-1", order, "")), kind: origin.SNS, layers: "sns", payload: order, ids: "sns-1"},
	{name: "envelope that the consumer failed on", message: fromQueue(letter(envelope("sns-1", order, ""))),
		kind: origin.SQS, layers: "sns", payload: order, ids: "sns-1"},
	{name: "envelope in an envelope", message: letter(envelope("sns-2", envelope("sns-1", order, ""), "")),
		kind: origin.SNS, layers: "sns sns", payload: order, ids: "sns-2 sns-1"},
	{name: "envelope of text", message: letter(envelope("sns-1", "hello", "")),
		kind: origin.SNS, layers: "sns", payload: "hello", ids: "sns-1", defect: "NotJSON"},
	{name: "envelope in base64 is not SNS's doing", message: letter(b64(envelope("sns-1", order, ""))),
		kind: origin.Unknown, layers: "base64 sns", payload: order, ids: "sns-1"},
	{name: "envelope with an error attribute",
		message: letter(envelope("sns-1", order, `,"MessageAttributes":{"ErrorCode":{"Type":"String","Value":"E7"}}`)),
		kind:    origin.SNS, layers: "sns", payload: order, ids: "sns-1", failure: "attribute|E7|"},
	{name: "payload that only mentions a topic", message: letter(`{"TopicArn":"t","Message":"m"}`), kind: origin.Unknown},
	{name: "subscription notice", message: letter(`{"Type":"SubscriptionConfirmation","TopicArn":"t","Message":"m"}`),
		kind: origin.Unknown, defect: "SubscriptionNotice"},

	{name: "Lambda DLQ", message: letter(order, "RequestID", "req-1", "ErrorCode", "200", "ErrorMessage", "'amount'"),
		kind: origin.LambdaDLQ, layers: "lambda-dlq", failure: "attribute||'amount'", ids: "req-1"},
	{name: "Lambda DLQ, throttled", message: letter(order, "RequestID", "req-1", "ErrorCode", "429", "ErrorMessage", "Rate Exceeded."),
		kind: origin.LambdaDLQ, layers: "lambda-dlq", failure: "attribute|429|Rate Exceeded.", ids: "req-1"},
	{name: "Lambda DLQ with a JSON error",
		message: letter(order, "RequestID", "req-1", "ErrorCode", "200", "ErrorMessage", `{"errorType":"Boom","errorMessage":"no"}`),
		kind:    origin.LambdaDLQ, layers: "lambda-dlq", failure: "attribute|Boom|no", ids: "req-1"},
	{name: "Lambda DLQ of an SNS event", message: letter(snsEvent(order), "RequestID", "req-1", "ErrorCode", "200", "ErrorMessage", "no"),
		kind: origin.LambdaDLQ, layers: "lambda-dlq sns-lambda-event", payload: order, failure: "attribute||no", ids: "req-1 sns-1"},
	{name: "an application's own request ID", message: letter(order, "RequestID", "r", "ErrorCode", "E1"),
		kind: origin.Unknown, failure: "attribute|E1|"},
	{name: "destination", message: letter(destination("RetriesExhausted", order, keyError)),
		kind: origin.LambdaDestination, layers: "lambda-destination", payload: order, failure: "record|KeyError|'amount'", ids: "req-1"},
	{name: "destination without a response", message: letter(destination("EventAgeExceeded", order, "")),
		kind: origin.LambdaDestination, layers: "lambda-destination", payload: order, failure: "record|EventAgeExceeded|", ids: "req-1"},
	{name: "destination of a success", message: fromQueue(letter(destination("Success", order, ""))),
		kind: origin.SQS, layers: "lambda-destination", payload: order, ids: "req-1"},
	{name: "four layers", message: letter(destination("RetriesExhausted", snsEvent(b64(gzipped(order))), keyError)),
		kind: origin.LambdaDestination, layers: "lambda-destination sns-lambda-event base64 gzip", payload: order,
		failure: "record|KeyError|'amount'", ids: "req-1 sns-1"},
	{name: "destination through a bus",
		message: fromQueue(letter(`{"id":"ev-1","detail-type":"Lambda Function Invocation Result - Failure","source":"lambda","detail":` +
			destination("RetriesExhausted", order, keyError) + `}`)),
		kind: origin.SQS, layers: "eventbridge-event lambda-destination", payload: order, failure: "record|KeyError|'amount'", ids: "ev-1 req-1"},
	{name: "API Gateway's requestContext", message: letter(`{"requestContext":{"requestId":"r"}}`), kind: origin.Unknown},
	{name: "stream pointer",
		message: letter(`{"requestContext":{"requestId":"req-1","functionArn":"f","condition":"RetryAttemptsExhausted"},"responseContext":{"functionError":"Unhandled"},"KinesisBatchInfo":` + batchInfo + `}`),
		kind:    origin.StreamPointer, layers: "stream-pointer", failure: "record|RetryAttemptsExhausted|function error: Unhandled", ids: "req-1"},
	{name: "pipe", message: letter(`{"context":{"partnerResourceArn":"p","condition":"RecordAgeExceeded"},"DDBStreamBatchInfo":` + batchInfo + `}`),
		kind: origin.Pipes, layers: "pipes", failure: "record|RecordAgeExceeded|"},

	{name: "rule", message: letter(busEvent, "RULE_ARN", rule, "TARGET_ARN", queue, "ERROR_CODE", "NO_PERMISSIONS", "ERROR_MESSAGE", "denied"),
		kind: origin.EventBridge, layers: "eventbridge eventbridge-event", failure: "attribute|NO_PERMISSIONS|denied", ids: "ev-1"},
	{name: "rule with a broken transformer", message: letter(`{"a": <b>}`, "RULE_ARN", rule, "ERROR_CODE", "INVALID_JSON"),
		kind: origin.EventBridge, layers: "eventbridge", failure: "attribute|INVALID_JSON|", defect: "NotJSON"},
	{name: "schedule", message: letter(`{"MessageBody":`+quoted(order)+`,"QueueUrl":"u"}`,
		"SCHEDULE_ARN", schedule, "EXECUTION_ID", "ex-1", "ERROR_CODE", "AccessDenied", "IS_PAYLOAD_TRUNCATED", "false"),
		kind: origin.Scheduler, layers: "scheduler", payload: order, failure: "attribute|AccessDenied|", ids: "ex-1"},
	{name: "schedule, truncated", message: letter(`{"MessageBody":"{\"or`, "SCHEDULE_ARN", schedule, "IS_PAYLOAD_TRUNCATED", "true"),
		kind: origin.Scheduler, layers: "scheduler", defect: "TruncatedPayload"},

	{name: "S3 event", message: letter(s3Event("ObjectCreated:Put", `{"key":"a","size":3}`)), kind: origin.Unknown, layers: "s3-event"},
	{name: "S3 event, empty object", message: letter(s3Event("ObjectCreated:Put", `{"key":"a","size":0}`)),
		kind: origin.Unknown, layers: "s3-event", defect: "EmptyObject"},
	{name: "S3 event, deleted object", message: letter(s3Event("ObjectRemoved:Delete", `{"key":"a"}`)), kind: origin.Unknown, layers: "s3-event"},
	{name: "S3 test event", message: letter(`{"Service":"Amazon S3","Event":"s3:TestEvent","Bucket":"in"}`),
		kind: origin.Unknown, layers: "s3-event", defect: "S3TestEvent"},
	{name: "pointer", message: letter(pointer, "ExtendedPayloadSize", "9"), kind: origin.Unknown, layers: "extended-client"},
	{name: "legacy pointer", message: letter(`["com.amazon.sqs.javamessaging.MessageS3Pointer",{"s3BucketName":"b","s3Key":"k"}]`),
		kind: origin.Unknown, layers: "extended-client"},
	{name: "payload that only names a bucket", message: letter(`{"s3BucketName":"b","s3Key":"k"}`), kind: origin.Unknown},

	{name: "MassTransit", message: letter(`{"messageId":"mt-1","messageType":["urn:message:Shop:Order"],"message":`+order+`}`,
		"MT-Reason", "fault", "MT-Fault-Message", "no stock"),
		kind: origin.MassTransit, layers: "masstransit", payload: order, failure: "attribute||no stock", ids: "mt-1"},
	{name: "MassTransit, skipped", message: letter(order, "MT-Reason", "dead-letter"),
		kind: origin.MassTransit, layers: "masstransit", failure: "attribute||MassTransit gave the reason dead-letter"},
	{name: "NServiceBus", message: letter(order, "NServiceBus.AmazonSQS.Headers",
		`{"NServiceBus.MessageId":"n-1","NServiceBus.FailedQ":"Sales","NServiceBus.ExceptionInfo.ExceptionType":"System.Exception","NServiceBus.ExceptionInfo.Message":"no"}`),
		kind: origin.NServiceBus, layers: "nservicebus", failure: "attribute|System.Exception|no", ids: "n-1"},
	{name: "NServiceBus, wrapped",
		message: letter(`{"Headers":{"NServiceBus.ExceptionInfo.ExceptionType":"System.Exception"},"Body":"` + b64("\uFEFF"+order) + `","S3BodyKey":null}`),
		kind:    origin.NServiceBus, layers: "nservicebus base64", payload: order, failure: "record|System.Exception|"},
	{name: "Celery", message: fromQueue(letter(b64(`{"body":"` + b64(`[[1],{},{}]`) + `","headers":{"task":"add","id":"t-1"},"properties":{"body_encoding":"base64"}}`))),
		kind: origin.SQS, layers: "base64 celery base64", payload: `[[1],{},{}]`, ids: "t-1"},
	{name: "Symfony", message: letter(order, "X-Symfony-Messenger", `{"X-Message-Stamp-Symfony\\Component\\Messenger\\Stamp\\ErrorDetailsStamp":`+
		quoted(`[{"exceptionClass":"First"},{"exceptionClass":"App\\Last","exceptionCode":0,"exceptionMessage":"no"}]`)+`}`),
		kind: origin.Symfony, layers: "symfony", failure: `attribute|App\Last|no`},
	{name: "Symfony, serialized",
		message: letter(`O:8:\"Envelope\":1:{s:9:\"\0ErrorDetailsStamp\0exceptionClass\";s:8:\"App\\Boom\";s:9:\"\0ErrorDetailsStamp\0exceptionMessage\";s:5:\"a \"b\"\";}`),
		kind:    origin.Symfony, layers: "symfony", failure: `record|App\Boom|a "b"`, defect: "NotJSON"},
	{name: "Spring", message: letter(order, "JavaType", "shop.Order"), kind: origin.Unknown, layers: "spring"},
	{name: "Watermill", message: letter(order, "reason_poisoned", "no", "_watermill_message_uuid", "w-1"),
		kind: origin.Watermill, layers: "watermill", failure: "attribute||no", ids: "w-1"},

	{name: "common names", message: fromQueue(letter(order, "ErrorCode", "E1", "ErrorMessage", "no")), kind: origin.SQS, failure: "attribute|E1|no"},
	{name: "delivery failure", message: letter(order, "DeliveryFailureCode", "503", "DeliveryFailureMessage", "down"),
		kind: origin.Unknown, failure: "attribute|503|down"},
	{name: "other spellings", message: letter(order, "x-exception-type", "Boom", "error_message", "no", "error", "worse"),
		kind: origin.Unknown, failure: "attribute|Boom|no"},
	{name: "no error after all", message: letter(order, "error", "false", "ErrorCode", "200"), kind: origin.Unknown},

	{name: "base64", message: letter(b64(order)), kind: origin.Unknown, layers: "base64", payload: order},
	{name: "base64 for URLs", message: letter(base64.RawURLEncoding.EncodeToString([]byte(`{"a":"???>>>"}`))),
		kind: origin.Unknown, layers: "base64", payload: `{"a":"???>>>"}`},
	{name: "base64 of XML", message: letter(b64("<order id='1'></order>")), kind: origin.Unknown, layers: "base64", payload: "<order id='1'></order>", defect: "NotJSON"},
	{name: "a word is not base64", message: letter("test"), kind: origin.Unknown, defect: "NotJSON"},
	{name: "a hash is not base64", message: letter("9f86d081884c7d659a2feaa0c55ad015"), kind: origin.Unknown, defect: "NotJSON"},
	{name: "damaged gzip", message: letter(b64(gzipped(order)[:20])), kind: origin.Unknown, layers: "base64 gzip", payload: gzipped(order)[:20], defect: "DamagedGzip"},
	{name: "cut short", message: letter(order[:9]), kind: origin.Unknown, defect: "NotJSON"},
	{name: "encoded twice", message: letter(quoted(order)), kind: origin.Unknown, defect: "EncodedTwice"},
	{name: "blank", message: letter(" "), kind: origin.Unknown, defect: "EmptyPayload"},
}
