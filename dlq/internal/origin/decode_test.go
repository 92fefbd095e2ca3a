package origin_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

func TestShapes(t *testing.T) {
	for _, want := range shapes {
		t.Run(want.name, func(t *testing.T) {
			l := origin.Decode(want.message)
			want.payload = cmp.Or(want.payload, want.message.Body)
			got := shape{name: want.name, message: l.Message, kind: l.Kind, layers: strings.Trim(fmt.Sprint(l.Layers), "[]"),
				payload: l.Payload, ids: strings.Join(l.IDs, " ")}
			if f := l.Failure; f != nil {
				got.failure = fmt.Sprintf("%s|%s|%s", f.Evidence, f.Code, f.Text)
			}
			if l.Defect != nil {
				got.defect = l.Defect.Code
			}
			if got != want {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestEnvelope(t *testing.T) {
	inner := envelope("sns-1", order, "")
	l := origin.Decode(letter(envelope("sns-2", inner, `,"Subject":"new","MessageAttributes":{
		"n":{"Type":"Number","Value":"+5"},"b":{"Type":"Binary","Value":"AP8="},"tenant":{"Type":"String","Value":"inner"}}`), "tenant", "outer"))
	equal(t, "envelope", l.Envelope, &origin.Envelope{
		MessageID: "sns-2", TopicARN: topic, Subject: "new", Message: inner, SubscriptionARN: subscription, Signed: true,
		Attributes: map[string]message.Attribute{
			"n":      {DataType: "Number", StringValue: "+5"},
			"b":      {DataType: "Binary", BinaryValue: []byte{0, 0xff}},
			"tenant": {DataType: "String", StringValue: "inner"},
		}})
	equal(t, "the message's own attribute", l.Attributes()["tenant"].StringValue, "outer")
	equal(t, "the envelope's attribute", origin.Text(l.Attributes()["b"]), "AP8=")

	escaped := strings.Replace(inner, subscription, strings.ReplaceAll(subscription, ":", "%3A")+"&x=1", 1)
	equal(t, "escaped subscription", origin.Decode(letter(escaped)).Envelope.SubscriptionARN, subscription)
	equal(t, "Lambda event's subscription", origin.Decode(letter(snsEvent(order))).Envelope.SubscriptionARN, subscription)
}

func TestRoutingDescribesOnlyTheOutermostOrigin(t *testing.T) {
	record := destination("RetriesExhausted", snsEvent(order), keyError)
	l := origin.Decode(letter(record))
	equal(t, "destination", []string{l.FunctionARN, l.Event, l.Failure.Stack}, []string{function, snsEvent(order), "a\nb"})

	l = origin.Decode(letter(record, "RequestID", "r", "ErrorCode", "200", "ErrorMessage", "no", "tenant", "a"))
	equal(t, "Lambda DLQ", []string{l.FunctionARN, l.Event, l.Failure.Text}, []string{"", record, "no"})
	equal(t, "Lambda's attributes", l.ErrorAttributes, []string{"RequestID", "ErrorCode", "ErrorMessage"})

	ruled := letter(busEvent, "RULE_ARN", rule, "TARGET_ARN", queue, "ERROR_CODE", "THROTTLING")
	l = origin.Decode(ruled)
	equal(t, "rule", []string{l.RuleARN, l.TargetARN, l.Event}, []string{rule, queue, busEvent})
	equal(t, "rule's attributes", l.ErrorAttributes, []string{"RULE_ARN", "TARGET_ARN", "ERROR_CODE"})

	l = origin.Decode(fromQueue(ruled))
	equal(t, "rule behind a redrive policy", l.RuleARN+l.TargetARN+l.Event+strings.Join(l.ErrorAttributes, ""), "")
}

func TestSchedulerRequests(t *testing.T) {
	for request, want := range map[string]origin.Schedule{
		`{"QueueUrl":"q","MessageBody":%s,"MessageGroupId":"g"}`:                       {Resource: "q", GroupID: "g"},
		`{"TopicArn":"t","Message":%s,"Subject":"s"}`:                                  {Resource: "t", Subject: "s"},
		`{"FunctionName":"f","InvocationType":"Event","Payload":%s}`:                   {Resource: "f"},
		`{"Entries":[{"EventBusName":"b","Source":"s","DetailType":"d","Detail":%s}]}`: {Resource: "b", Source: "s", DetailType: "d"},
	} {
		want.ARN, want.Request = schedule, fmt.Sprintf(request, quoted(order))
		l := origin.Decode(letter(want.Request, "SCHEDULE_ARN", schedule))
		equal(t, "schedule", l.Schedule, &want)
		equal(t, "event and payload", []string{l.Event, l.Payload}, []string{order, order})
	}
}

func TestStream(t *testing.T) {
	l := origin.Decode(letter(`{"requestContext":{"functionArn":"f","condition":"c"},"DDBStreamBatchInfo":` + batchInfo + `}`))
	equal(t, "stream", l.Stream, &origin.Stream{ARN: "arn:stream", Shard: "shardId-01", StartSequence: "100", EndSequence: "109", BatchSize: 10})
	equal(t, "event", l.Event, "")
}

func TestS3KeysAreDecoded(t *testing.T) {
	for key, want := range map[string]string{"my+file%2B%C3%A9.csv": "my file+é.csv", "100%": "100%"} {
		l := origin.Decode(letter(envelope("sns-1", s3Event("ObjectCreated:Put", `{"key":"`+key+`"}`), "")))
		if !slices.Contains(l.Facts, origin.Fact{Name: origin.FactS3Object, Value: "s3://in/" + want}) {
			t.Errorf("%s: facts are %v", key, l.Facts)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	wrapped := func(times int) string {
		body := order
		for range times {
			body = destination("RetriesExhausted", body, "")
		}
		return body
	}
	sized := func(size int) string { return b64(gzipped(`"` + strings.Repeat("a", size-2) + `"`)) }
	for _, c := range []struct{ name, body, defect string }{
		{"deepest", nested(origin.MaxNesting), ""},
		{"too deep", nested(origin.MaxNesting + 1), "TooDeep"},
		{"too deep inside an envelope", envelope("s", strings.Repeat(`{"a":`, 100_000), ""), "TooDeep"},
		{"brackets in a string", `["\"` + strings.Repeat("[", 5000) + `"]`, ""},
		{"wide", "[" + strings.Repeat("[],", 5000) + "[]]", ""},
		{"most layers", wrapped(origin.MaxLayers), ""},
		{"too many layers", wrapped(origin.MaxLayers + 1), "TooManyLayers"},
		{"largest", sized(origin.MaxPayload), ""},
		{"too large", sized(origin.MaxPayload + 1), "TooLarge"},
	} {
		l := origin.Decode(letter(c.body))
		switch {
		case c.defect == "" && (l.Defect != nil || !l.JSON):
			t.Errorf("%s: defect %+v, JSON %v", c.name, l.Defect, l.JSON)
		case c.defect != "" && (l.Defect == nil || l.Defect.Code != c.defect || !l.Defect.Unreadable || l.JSON):
			t.Errorf("%s: defect %+v, JSON %v, want %s", c.name, l.Defect, l.JSON, c.defect)
		}
	}
}

// FuzzDecode also holds Rewrap to its promise: the new payload comes out of the same layers.
func FuzzDecode(f *testing.F) {
	for _, s := range shapes {
		var attributes []string
		for name, a := range s.message.MessageAttributes {
			attributes = append(attributes, name, a.StringValue)
		}
		f.Add(s.message.Body, strings.Join(attributes, "\n"))
	}
	f.Fuzz(func(t *testing.T, body, attributes string) {
		pairs := strings.Split(attributes, "\n")
		m := letter(body, pairs[:len(pairs)&^1]...)
		l := origin.Decode(m)
		if m.Body != body || !l.JSON && l.Defect == nil {
			t.Fatalf("decoded as %+v", l)
		}
		const payload = `{"fixed":"<é> \"1\""}`
		rewrapped, err := l.Rewrap(payload)
		if err != nil {
			if l.Fixable() == nil {
				t.Fatalf("Rewrap: %v", err)
			}
			return
		}
		if again := origin.Decode(rewrapped); again.Payload != payload || m.Body != body {
			t.Fatalf("rewrapped as %q, which holds %q", rewrapped.Body, again.Payload)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	payload := `{"orderId":"ord-2017","items":[` + strings.Repeat(`{"sku":"SKU-1234","quantity":2,"price":10.10},`, 21) + `{}]}`
	for name, m := range map[string]*message.Message{
		"plain":      fromQueue(letter(payload)),
		"attributes": fromQueue(letter(payload, "tenant", "a", "traceparent", "b", "contentType", "c")),
		"envelope":   fromQueue(letter(envelope("sns-1", payload, ""))),
		"gzip":       letter(b64(gzipped(payload))),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				origin.Decode(m)
			}
		})
	}
}
