package origin

import (
	"strings"

	"github.com/tidwall/gjson"
)

var truncatedRequest = Defect{Code: "TruncatedPayload", Text: "payload was cut short by EventBridge Scheduler"}

func scheduler(l *Letter, all attributes) {
	arn := all["SCHEDULE_ARN"].StringValue
	if arn == "" {
		return
	}
	schedule := &Schedule{ARN: arn, Request: l.Payload,
		Truncated: strings.EqualFold(all["IS_PAYLOAD_TRUNCATED"].StringValue, "true")}
	input := schedule.read(parse(l.Payload))
	if l.noteOrigin(Scheduler) {
		l.Schedule, l.TargetARN = schedule, all["TARGET_ARN"].StringValue
		l.ErrorAttributes = existingNames(all, "SCHEDULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE",
			"RETRY_ATTEMPTS", "EXHAUSTED_RETRY_CONDITION", "SCHEDULED_TIME", "EXECUTION_ID",
			"IS_PAYLOAD_TRUNCATED", "CONTAINS_INVALID_PAYLOAD")
		if !schedule.Truncated {
			l.Event = input.String()
		}
	}
	l.fact("Schedule", arn)
	l.fact("Scheduled for", all["SCHEDULED_TIME"].StringValue)
	l.id("Execution ID", all["EXECUTION_ID"].StringValue)
	l.targetFailure(all)
	switch {
	case schedule.Truncated:
		l.Defect = &truncatedRequest
	case input.Type == gjson.String:
		l.unwrapString(input)
	case input.IsObject():
		l.unwrapValue(input)
	}
}

// read returns the member of the request that holds the schedule's input.
func (s *Schedule) read(request gjson.Result) gjson.Result {
	if request.Get("Entries.#").Int() == 1 {
		request = request.Get("Entries.0")
		s.Source, s.DetailType = request.Get("Source").Str, request.Get("DetailType").Str
		s.Resource = request.Get("EventBusName").Str
		return request.Get("Detail")
	}
	s.GroupID, s.Subject = request.Get("MessageGroupId").Str, request.Get("Subject").Str
	for _, api := range [][2]string{
		{"QueueUrl", "MessageBody"}, {"TopicArn", "Message"}, {"FunctionName", "Payload"}, {"StateMachineArn", "Input"},
	} {
		if resource := request.Get(api[0]).Str; resource != "" {
			s.Resource = resource
			return request.Get(api[1])
		}
	}
	return request.Get("MessageBody")
}
