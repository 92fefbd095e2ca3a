package dlq_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq"
)

func envelopedOrder() *dlq.Message {
	return &dlq.Message{
		ID: "m-1",
		Body: `{"Type":"Notification","MessageId":"sns-1","TopicArn":"orders","Signature":"x",` +
			`"Message":"{\"v\":2,\"city\":\"Z\u00fcrich\",\"total\":10.10}","MessageAttributes":{"tenant":{"Type":"String","Value":"acme"}}}`,
		MessageAttributes: map[string]dlq.Attribute{"ErrorCode": {DataType: "String", StringValue: "E7"}},
	}
}

func TestInspect(t *testing.T) {
	want := dlq.Reading{
		Origin: "sns", Layers: []string{"sns"}, Payload: `{"v":2,"city":"Zürich","total":10.10}`, JSON: true, ErrorCode: "E7",
		Facts: []dlq.Fact{{Name: "Topic", Value: "orders"}, {Name: "SNS message ID", Value: "sns-1"}},
		Attributes: []dlq.AttributeReading{
			{Name: "ErrorCode", DataType: "String", Value: "E7"},
			{Name: "tenant", DataType: "String", Value: "acme", InEnvelope: true},
		},
		FaultAttributes: []string{"ErrorCode"},
	}
	if diff := cmp.Diff(want, dlq.Inspect(envelopedOrder())); diff != "" {
		t.Error(diff)
	}
}

func TestMatcher(t *testing.T) {
	for filter, want := range map[string]bool{
		"": true, "M-1": true, "ZÜRICH": true, `"v":2`: true, "e7": true, "basel": false, `".10"`: true,
		".v == 2": true, "(.v == 1)": false, `$attr.tenant == "acme"`: true, `jq: has("city")`: true,
	} {
		matcher, err := dlq.NewMatcher(filter)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := matcher.Match(t.Context(), envelopedOrder()); got != want || err != nil {
			t.Errorf("%s: got %v, %v", filter, got, err)
		}
	}
	_, err := dlq.NewMatcher(".v ==")
	if _, ok := errors.AsType[*dlq.UsageError](err); !ok {
		t.Errorf("half-typed filter: got %v", err)
	}
}

func TestPreviewFix(t *testing.T) {
	want := dlq.FixPreview{
		MessageID: "m-1", Before: `{"v":2,"city":"Zürich","total":10.10}`, After: `{"v":2,"city":"Zürich","amount":10.10}`,
		Changed: true, BreaksSignature: true, Dropped: []string{".total"},
		Diff: []string{`  {`, `    "v": 2,`, `    "city": "Zürich",`, `-   "total": 10.10`, `+   "amount": 10.10`, `  }`},
	}
	for _, fix := range []string{".amount = .total | del(.total)", dlq.ReplaceWith(want.After)} {
		if diff := cmp.Diff(want, dlq.PreviewFix(t.Context(), fix, envelopedOrder())); diff != "" {
			t.Errorf("%s: %s", fix, diff)
		}
	}
	for fix, want := range map[string]string{".a =": "unexpected EOF", "empty": "no result"} {
		if got := dlq.PreviewFix(t.Context(), fix, envelopedOrder()); !strings.Contains(got.Error, want) || got.Changed {
			t.Errorf("%s: got %+v", fix, got)
		}
	}
}
