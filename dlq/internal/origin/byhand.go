package origin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// wrappedByHand reads a message that a consumer put in the queue itself, with its error beside it. An
// event may be about an error too, so the message must be an SQS record, be called the original, or come with a stack.
func wrappedByHand(l *Letter, doc gjson.Result) bool {
	if !doc.IsObject() {
		return false
	}
	members := map[string]gjson.Result{}
	original := false
	doc.ForEach(func(name, value gjson.Result) bool {
		var buffer [32]byte
		plain := string(plainName(buffer[:0], name.Str))
		members[plain] = value
		original = original || slices.Contains(originalNames, plain) || value.Get("receiptHandle").Exists() || value.Get("ReceiptHandle").Exists()
		return true
	})
	first := func(names ...string) gjson.Result {
		for _, name := range names {
			if value := members[name]; value.IsObject() || (value.Type == gjson.String && !isBlankError(value.Str)) {
				return value
			}
		}
		return gjson.Result{}
	}
	text := first(textNames...)
	failure := Failure{Code: first(codeNames...).Str, Text: text.Str, Stack: cmp.Or(first(stackNames...).Str, members["stack"].Str), Evidence: InRecord}
	if text.IsObject() {
		failure = functionError(text, InRecord)
		failure.Code = cmp.Or(failure.Code, text.Get("name").Str, text.Get("type").Str, text.Get("code").Str)
		failure.Text, failure.Stack = cmp.Or(failure.Text, text.Get("message").Str), cmp.Or(failure.Stack, text.Get("stack").Str)
	}
	isRecord := members["messageid"].Exists() && members["body"].Exists() &&
		(members["receipthandle"].Exists() || members["md5ofbody"].Exists() || members["eventsource"].Str == "aws:sqs")
	withStack := failure.Stack != "" && first("body", "payload", "event", "record").Exists()
	if strings.TrimSpace(failure.Code+failure.Text) == "" || (!isRecord && !original && !withStack) {
		return false
	}
	if l.fail(failure); isRecord {
		l.id("original message ID", members["messageid"].Str)
	}
	return true
}

var originalNames = []string{"original", "originalmessage", "originalbody", "originalpayload", "originalevent", "originalrecord", "failedmessage"}
