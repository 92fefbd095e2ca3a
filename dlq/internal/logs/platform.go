package logs

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/safe"
)

// This file reads what Lambda, its runtimes and SNS log of a failure.

// isJavaReport knows "text: class" above "class: text".
func isJavaReport(text string) bool {
	first, rest, _ := strings.Cut(text, "\n")
	_, class, found := cutLast(first, ": ")
	return found && isQualified(class) && strings.HasPrefix(rest, class)
}

// isRubyReport knows the object that follows "Error raised from handler method", if that is an event of its own.
func isRubyReport(text string) bool {
	return strings.HasPrefix(text, "{\n  \"errorMessage\"") && strings.Contains(text, `"errorType": "Function<`)
}

var unhandledMarks = []string{"Error raised from handler method", "Invoke Error", "Uncaught Exception", "Unhandled Promise", ` {"errorMessage":`, `"log_level": "ERROR", "errorMessage"`}

var (
	timedOut       = regexp.MustCompile(`Task timed out after [\d.]+ seconds`)
	reportDuration = regexp.MustCompile(`(?:\sDuration: |"durationMs": ?)([\d.]+)`)
)

// platformFailure reads what Lambda itself says, in the same words whichever line says it.
func platformFailure(text string) (failure, bool) {
	isReport := strings.Contains(text, "REPORT RequestId: ") || strings.Contains(text, `"platform.report"`)
	switch {
	case strings.Contains(text, "Task timed out after ") && timedOut.MatchString(text):
		return failure{text: timedOut.FindString(text), strength: exception, fatal: true}, true
	case isReport && (strings.Contains(text, "Status: timeout") || strings.Contains(text, `"timeout"`)):
		millis := 0.0
		if parts := reportDuration.FindStringSubmatch(text); parts != nil {
			millis, _ = strconv.ParseFloat(parts[1], 64) // The pattern admits only digits and dots.
		}
		return failure{text: fmt.Sprintf("Task timed out after %.2f seconds", millis/1000), strength: exception, fatal: true}, true
	case strings.Contains(text, "Runtime.OutOfMemory"), strings.Contains(text, "Runtime exited with error: signal: killed"):
		return failure{code: "OutOfMemory", text: "the runtime was killed", strength: exception, fatal: true}, true
	}
	return failure{}, false
}

// deliveryFailure reads a record of SNS's delivery logs.
func deliveryFailure(document gjson.Result) (failure, bool) {
	delivery := document.Get("delivery")
	if !delivery.IsObject() || !document.Get("notification").IsObject() {
		return failure{}, false
	}
	if document.Get("status").Str != "FAILURE" {
		return failure{}, true
	}
	response := delivery.Get("providerResponse").String()
	f := failure{text: response, strength: exception, endpoint: cmp.Or(safe.Endpoint(delivery.Get("destination").Str), "unknown")}
	if origin.IsDocument(response) {
		f.code, f.text = gjson.Get(response, "ErrorCode").String(), cmp.Or(gjson.Get(response, "ErrorMessage").String(), response)
	}
	if status := delivery.Get("statusCode").Int(); f.code == "" && status > 0 {
		f.code = fmt.Sprintf("HTTP %d", status)
	}
	if f.code+f.text == "" {
		f.text = "SNS could not deliver it"
	}
	return f, true
}
