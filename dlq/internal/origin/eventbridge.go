package origin

import "github.com/tidwall/gjson"

func eventBridgeRule(l *Letter, all attributes) {
	rule := all["RULE_ARN"].StringValue
	if rule == "" {
		return
	}
	if l.claim(EventBridge) {
		l.RuleARN, l.TargetARN, l.Event = rule, all["TARGET_ARN"].StringValue, l.Payload
		l.ErrorAttributes = present(all, "RULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE",
			"RETRY_ATTEMPTS", "EXHAUSTED_RETRY_CONDITION")
	}
	l.fact("Rule", rule)
	l.targetFailure(all)
}

// targetFailure reads the attributes that rules and schedules share.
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
	l.saw(BusEvent)
	l.fact("Event source", source)
	l.fact("Detail type", detailType)
	l.id("Event ID", doc.Get("id").Str)
	if source == "lambda" && detail.Get("requestContext.functionArn").Exists() {
		l.unwrapValue(detail)
	}
	return true
}
