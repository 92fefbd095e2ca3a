package origin

import (
	"strings"

	"github.com/tidwall/gjson"
)

func nServiceBusHeaders(l *Letter, all attributes) {
	if headers := all["NServiceBus.AmazonSQS.Headers"].StringValue; headers != "" {
		l.nServiceBus(parse(headers), InAttribute)
		l.nServiceBusKey(all["S3BodyKey"].StringValue)
	}
}

func nServiceBusWrapper(l *Letter, doc gjson.Result) bool {
	headers, body := doc.Get("Headers"), doc.Get("Body")
	if !headers.IsObject() || !strings.Contains(headers.Raw, `"NServiceBus.`) {
		return false
	}
	l.nServiceBus(headers, InRecord)
	l.nServiceBusKey(doc.Get("S3BodyKey").Str)
	inner, encoding, ok := decodeBase64(body.Str)
	if !ok || l.Pointer != nil {
		return true
	}
	l.unwrapString(body)
	l.unwrapBase64(inner, encoding)
	// .NET's serializers begin with a byte-order mark.
	if text, marked := strings.CutPrefix(inner, "\uFEFF"); marked {
		l.unwrap(text, func(inner string) (string, error) { return "\uFEFF" + inner, nil })
	}
	return true
}

func (l *Letter) nServiceBus(headers gjson.Result, evidence Evidence) {
	header := func(name string) string { return headers.Get(gjson.Escape("NServiceBus." + name)).Str }
	failure := Failure{Code: header("ExceptionInfo.ExceptionType"), Text: header("ExceptionInfo.Message"),
		Stack: header("ExceptionInfo.StackTrace"), Evidence: evidence}
	failedIn := header("FailedQ")
	if failedIn != "" || failure.Code != "" {
		l.noteOrigin(NServiceBus)
	}
	l.noteLayer(NServiceBus)
	l.fail(failure)
	l.fact("Failed in", failedIn)
	l.fact("Message type", header("EnclosedMessageTypes"))
	l.id("NServiceBus message ID", header("MessageId"))
}

// nServiceBusKey notes a body in S3. Only the endpoint's configuration knows the bucket.
func (l *Letter) nServiceBusKey(key string) {
	if key != "" && l.Pointer == nil {
		l.Pointer = &Pointer{Key: key}
		l.fact("Payload's S3 key", key)
	}
}
