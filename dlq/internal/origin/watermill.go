package origin

func watermill(l *Letter, all attributes) {
	reason, id := all["reason_poisoned"].StringValue, all["_watermill_message_uuid"].StringValue
	if reason == "" && id == "" {
		return
	}
	if reason != "" {
		l.noteOrigin(Watermill)
	}
	l.noteLayer(Watermill)
	l.fail(Failure{Text: reason, Evidence: InAttribute})
	l.fact("Failed in", all["topic_poisoned"].StringValue)
	l.fact("Handler", all["handler_poisoned"].StringValue)
	l.fact("Subscriber", all["subscriber_poisoned"].StringValue)
	l.id("Watermill message ID", id)
}
