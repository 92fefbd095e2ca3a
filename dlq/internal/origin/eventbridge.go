package origin

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
)

func eventBridgeRule(l *Letter, all attributes) {
	rule := all["RULE_ARN"].StringValue
	if rule == "" {
		return
	}
	if l.noteOrigin(EventBridge) {
		l.RuleARN, l.TargetARN, l.Event = rule, all["TARGET_ARN"].StringValue, l.Payload
		l.ErrorAttributes = existingNames(all, "RULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE",
			"RETRY_ATTEMPTS", "EXHAUSTED_RETRY_CONDITION")
	}
	l.fact("Rule", rule)
	l.targetFailure(all)
}

// busSubscriber reads the attributes of a custom event bus's failure record.
func busSubscriber(l *Letter, all attributes) {
	subscriber, bus := all["SUBSCRIBER_ARN"].StringValue, all["BUS_ARN"].StringValue
	if subscriber == "" || bus == "" || all["RULE_ARN"].StringValue != "" {
		return
	}
	if l.noteOrigin(BusSubscriber) {
		l.TargetARN = all["TARGET_ARN"].StringValue
	}
	l.fact("Subscriber", subscriber)
	l.fact("Bus", bus)
	l.targetFailure(all)
}

// busFailureRecord reads its body, which names the events and does not hold them.
// The body repeats the attributes, which a file may lack.
func busFailureRecord(l *Letter, doc gjson.Result) bool {
	const mostEventIDs = 100
	subscriber, bus, failed := doc.Get("subscriberArn").Str, doc.Get("busArn").Str, doc.Get("failedMessages")
	if subscriber == "" || bus == "" || !failed.IsArray() {
		return false
	}
	if !slices.Contains(l.Layers, BusSubscriber) {
		text := func(field string) message.Attribute {
			return message.Attribute{DataType: "String", StringValue: doc.Get(field).String()}
		}
		hadFailure := l.Failure != nil
		busSubscriber(l, attributes{
			"SUBSCRIBER_ARN": text("subscriberArn"), "BUS_ARN": text("busArn"), "TARGET_ARN": text("targetArn"),
			"ERROR_CODE": text("errorCode"), "ERROR_MESSAGE": text("errorMessage"),
			"RETRY_ATTEMPTS": text("retryAttempts"), "EXHAUSTED_RETRY_CONDITION": text("exhaustedRetryCondition"),
		})
		if !hadFailure && l.Failure != nil {
			l.Failure.Evidence = InRecord
		}
	}
	failed.ForEach(func(_, event gjson.Result) bool {
		l.id("Event ID", event.Get("eventId").Str)
		return len(l.IDs) < mostEventIDs
	})
	return true
}

// targetFailure reads the attributes that rules, subscribers and schedules share.
func (l *Letter) targetFailure(all attributes) {
	l.fact("Target", all["TARGET_ARN"].StringValue)
	l.fact("Retries", all["RETRY_ATTEMPTS"].StringValue)
	l.fact("Condition", all["EXHAUSTED_RETRY_CONDITION"].StringValue)
	l.fail(Failure{Code: all["ERROR_CODE"].StringValue, Text: all["ERROR_MESSAGE"].StringValue, Evidence: InAttribute})
}

// busEvent leaves an event whole, as that is what its target is given. Only a
// Lambda destination's record is taken out of one.
func busEvent(l *Letter, doc gjson.Result) bool {
	detailType, source, detail := doc.Get("detail-type").Str, doc.Get("source").Str, doc.Get("detail")
	if detailType == "" || source == "" || !detail.Exists() {
		return false
	}
	l.noteLayer(BusEvent)
	l.fact("Event source", source)
	l.fact("Detail type", detailType)
	l.id("Event ID", doc.Get("id").Str)
	if source == "lambda" && detail.Get("requestContext.functionArn").Exists() {
		l.unwrapValue(detail)
	}
	return true
}
