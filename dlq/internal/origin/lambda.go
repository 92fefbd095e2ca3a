package origin

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// lambdaDLQ leaves the failure to commonErrors, which knows these names.
func lambdaDLQ(l *Letter, all attributes) {
	request := all["RequestID"].StringValue
	if request == "" {
		return
	}
	if _, err := strconv.Atoi(all["ErrorCode"].StringValue); err != nil {
		return
	}
	if l.noteOrigin(LambdaDLQ) {
		l.Event = l.Payload
		l.ErrorAttributes = existingNames(all, "RequestID", "ErrorCode", "ErrorMessage")
	}
	l.id("Lambda request ID", request)
}

// SentByLambda reports exactly the attributes that Lambda writes. Applications use the same names.
func (l *Letter) SentByLambda() bool {
	all := l.Message.MessageAttributes
	return l.Kind == LambdaDLQ && len(all) == len(l.ErrorAttributes) && all["ErrorCode"].DataType == "Number"
}

func lambdaDestination(l *Letter, doc gjson.Result) bool {
	request := doc.Get("requestContext")
	function, condition := request.Get("functionArn").Str, request.Get("condition").Str
	if function == "" || condition == "" {
		return false
	}
	event := doc.Get("requestPayload")
	if l.noteOrigin(LambdaDestination) {
		l.FunctionARN, l.Event = function, event.Raw
	}
	l.invocation(request)
	if condition != "Success" {
		l.fail(functionError(doc.Get("responsePayload"), InRecord))
		l.fail(conditionFailure(condition, doc))
	}
	if event.Exists() {
		l.unwrapValue(event)
	}
	return true
}

func (l *Letter) invocation(request gjson.Result) {
	l.fact("Function", request.Get("functionArn").Str)
	l.fact("Condition", request.Get("condition").Str)
	l.fact("Attempts", request.Get("approximateInvokeCount").String())
	l.id("Lambda request ID", request.Get("requestId").Str)
}

// functionError reads the object in which Lambda's runtimes report an exception.
func functionError(response gjson.Result, evidence Evidence) Failure {
	var frames []string
	for _, frame := range append(response.Get("stackTrace").Array(), response.Get("trace").Array()...) {
		frames = append(frames, strings.TrimRight(frame.String(), "\n"))
	}
	return Failure{
		Code:     response.Get("errorType").String(),
		Text:     response.Get("errorMessage").String(),
		Stack:    strings.Join(frames, "\n"),
		Evidence: evidence,
	}
}

// conditionFailure is the failure of a record that lacks the function's response.
func conditionFailure(condition string, record gjson.Result) Failure {
	failure := Failure{Code: condition, Evidence: InRecord}
	if kind := record.Get("responseContext.functionError").Str; kind != "" {
		failure.Text = "function error: " + kind
	} else if status := record.Get("responseContext.statusCode").Int(); status >= 400 {
		failure.Text = "Lambda answered HTTP " + strconv.FormatInt(status, 10)
	}
	return failure
}
