package origin

import (
	"strings"

	"github.com/tidwall/gjson"
)

func massTransit(l *Letter, all attributes) {
	reason, fault := all["MT-Reason"].StringValue, all["MT-Fault-Message"].StringValue
	if reason == "" && fault == "" {
		return
	}
	l.noteOrigin(MassTransit)
	l.fact("Input address", all["MT-Fault-InputAddress"].StringValue)
	// On SQS, MassTransit drops the type and the stack unless told otherwise.
	l.fail(Failure{Code: all["MT-Fault-ExceptionType"].StringValue, Text: fault,
		Stack: all["MT-Fault-StackTrace"].StringValue, Evidence: InAttribute})
	l.fail(Failure{Text: "MassTransit gave the reason " + reason, Evidence: InAttribute})
}

func massTransitEnvelope(l *Letter, doc gjson.Result) bool {
	messageType, isURN := strings.CutPrefix(doc.Get("messageType.0").Str, "urn:message:")
	inner := doc.Get("message")
	if !isURN || !inner.IsObject() {
		return false
	}
	l.noteLayer(MassTransit)
	l.fact("Message type", messageType)
	l.id("MassTransit message ID", doc.Get("messageId").Str)
	l.unwrapValue(inner)
	return true
}
