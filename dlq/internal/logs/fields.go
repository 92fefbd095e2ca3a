package logs

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// fields are the parts of a structured line that can tell of an error.
type fields struct {
	level                       level
	class, text, stack, message string
	// event is the message until a field with a plainer name is found.
	event string
	// body is OpenTelemetry's name for the message. Beside any other, it is the payload.
	body string
	// reason is from a field that may hold the error. It counts only if the rest does not say why.
	reason string
	// failed means that a field gives the outcome as a failure, and remark is from a field that may then say why.
	failed bool
	remark string
	// otherClass and otherText are from fields whose names say nothing, as in another language.
	otherClass, otherText string
	// faults are those that a validator found.
	faults string
	// status is an HTTP status of 400 or more.
	status string
	// wrapped means that message is a whole line, as Docker and Fluent Bit pass it on.
	wrapped bool
	// cause is the error that this one wraps.
	cause *fields
}

var keySeparators = strings.NewReplacer("_", "", "-", "", ".", "")

func plainKey(key string) string { return keySeparators.Replace(strings.ToLower(key)) }

func isErrorKey(key string) bool {
	return key == "error" || key == "err" || key == "exception" || key == "exc" || key == "thrown" || key == "throwable"
}

// isReasonKey knows names such as "lastError", "failure_reason" and "errDetail".
func isReasonKey(key string) bool {
	return key == "cause" || key == "errors" || key == "e" || key == "ex" || key == "errmsg" || key == "panic" || key == "recover" || key == "recovered" ||
		strings.HasSuffix(key, "reason") || strings.HasSuffix(key, "error") || strings.HasSuffix(key, "exception") ||
		((strings.HasPrefix(key, "err") || strings.HasPrefix(key, "fail")) && errorParts[strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(key, "failure"), "error"), "err")])
}

var (
	errorParts = set(`text detail details description message code`)
	// payloadKeys hold what the consumer was given, whose fields are not the logger's.
	payloadKeys = set(`body payload detail event input request req headers records messageattributes args`)
)

const maxCauses = 8

// read takes an object's fields. Within an error's own object, "name" and "message" are the error's.
func (l *fields) read(object gjson.Result, inError bool, depth int) {
	object.ForEach(func(key, value gjson.Result) bool {
		name := plainKey(key.Str)
		switch {
		case depth < 2 && isErrorKey(name) && value.Get("0").IsObject():
			l.read(value.Get("0"), true, depth+1)
		case value.IsArray():
			if !payloadKeys[name] && l.level != routine && !strings.Contains(name, "stack") {
				l.faults = cmp.Or(l.faults, faultsIn(value))
			}
			var lines []string
			for _, line := range value.Array() {
				lines = append(lines, line.Str)
			}
			if strings.Contains(name, "stack") || name == "traceback" {
				l.set(name, strings.Join(lines, "\n"), inError)
			} else if len(lines) == 1 && isReasonKey(name) {
				l.reason = cmp.Or(l.reason, lines[0])
			}
		case !value.IsObject():
			l.set(name, value.String(), inError)
		case depth < maxCauses && inError && (name == "cause" || name == "previous" || name == "innerexception" || name == "causedby"):
			l.cause = &fields{}
			l.cause.read(value, true, depth+1)
		case (depth < 2 || inError) && depth < maxCauses && isErrorKey(name):
			l.read(value, true, depth+1)
		case depth < 2 && (name == "message" || name == "fields" || name == "extra" || name == "context" || name == "attributes"),
			depth == 0 && name == "record" && value.Get("level").Exists():
			l.read(value, false, depth+1)
		case name == "level":
			l.set(name, value.Get("name").Str, false)
		case depth == 0 && l.level != routine && !payloadKeys[name] && l.reason == "":
			// A group of fields, as slog and Serilog write them.
			group := fields{level: warning}
			group.read(value, isReasonKey(name), depth+1)
			l.reason = cmp.Or(group.text, group.reason)
		}
		return true
	})
}

var (
	outcomeKeys = set(`outcome result status state disposition action verdict`)
	badOutcomes = set(`fail failed failure error err errored exception rejected retry nack nacked requeue requeued timeout dlq`)
	successKeys = set(`ok success succeeded acked ack processed`)
	remarkKeys  = set(`why detail details note info problem description`)
)

func (l *fields) set(key, value string, inError bool) {
	key = plainKey(key)
	l.failed = l.failed || (outcomeKeys[key] && badOutcomes[strings.ToLower(value)]) || (successKeys[key] && strings.EqualFold(value, "false"))
	if value == "" || value == "false" || value == "true" || value == "null" || value == "<nil>" || value == "None" || value == "0" {
		return
	}
	switch {
	case key == "level" || key == "levelname" || key == "severity" || key == "severitytext" || key == "loglevel" || key == "@l" || key == "lvl" || (key == "at" && !hasDigit(value)),
		key == "status" && (value == "info" || value == "debug" || value == "warn"):
		l.level = levelNamed(value)
	case key == "errortype" || key == "exceptionname" || key == "exceptiontype" || key == "exceptionclass" || key == "errorkind" || key == "exctype" || key == "errorclass",
		key == "class" && isException(value),
		inError && (key == "type" || key == "name" || key == "class" || key == "classname" || key == "kind"):
		l.class = value
	case key == "errormessage" || key == "exceptionmessage" || key == "errormsg" || key == "excvalue", inError && (key == "message" || key == "msg" || key == "value"):
		l.text = value
	case isErrorKey(key) && strings.Contains(value, "\n") && !hasTrace(value):
		l.text = cmp.Or(l.text, value)
	case strings.Contains(key, "stack") || key == "traceback" || key == "excinfo" || key == "fullmessage" || key == "@x",
		isErrorKey(key) && strings.Contains(value, "\n"):
		l.stack = cmp.Or(l.stack, value)
	case isErrorKey(key), key == "reason" && l.level == severe:
		l.text = cmp.Or(l.text, value)
	case key == "status" || key == "statuscode" || key == "httpstatus" || key == "httpstatuscode":
		if n, err := strconv.Atoi(value); err == nil && 400 <= n && n <= 599 {
			l.status = value
		}
	case isReasonKey(key), inError && key == "code":
		if !isNumber(value) && (l.reason == "" || !strings.HasSuffix(key, "code")) {
			l.reason = value
		}
	case remarkKeys[key]:
		l.remark = value
	case key == "log":
		l.message, l.wrapped = value, true
	case key == "message" || key == "msg" || key == "@m" || key == "renderedmessage" || key == "formattedmessage" || key == "shortmessage":
		if l.message == l.event {
			l.message = value
		}
	case key == "body" && l.level >= warning && !strings.HasPrefix(value, "{"):
		l.body = value
	case key == "event" && l.message == "":
		l.message, l.event = value, value
	case l.level == routine || payloadKeys[key] || len(value) > maxBody:
	case !strings.Contains(value, " ") && isException(value):
		l.otherClass = value
	case strings.Count(value, " ") >= 2 && len(value) > len(l.otherText) && !strings.HasPrefix(value, "{") && key != "@mt" && key != "messagetemplate":
		l.otherText = value
	}
}

func hasTrace(text string) bool {
	if strings.HasPrefix(text, traceback) {
		return true
	}
	_, found := stackException(lineBreaks.Replace(text))
	return found
}

// levelNamed also takes a number. A warning is 4 to syslog, 40 to pino and bunyan, and 300 to Monolog.
func levelNamed(name string) level {
	n, err := strconv.Atoi(name)
	switch {
	case err != nil:
		return levels[strings.ToUpper(name)]
	case n < 8:
		return level(min(max(6-n, 1), 3))
	case n >= 100:
		return level(min(max(n/100-1, 1), 3))
	}
	return level(min(max(n/10-2, 1), 3))
}

func (l *fields) failure() failure {
	f := l.rootFailure()
	f.level, f.ofBatch = max(l.level, f.level), isOfBatch(firstLine(l.message))
	return f
}

func (l *fields) rootFailure() failure {
	if l.cause != nil {
		if root := l.cause.rootFailure(); root.strength > vague {
			return root
		}
	}
	f := l.ownFailure()
	// A consumer may log each message once, at one level, with the outcome in a field. What it received may have a status too.
	if why := cmp.Or(l.reason, l.remark); l.failed && why != "" && l.text == "" && f.code == "" && !isArrival(l.message) {
		if f = described(why); l.level < severe {
			f.level = warning
		}
	}
	if l.reason != "" && f.code == "" && (f.strength == vague || f.strength == summary || (l.level == warning && l.text == "" && (mayFail(l.message) || warnsOfFailure(l.message)))) {
		f = described(l.reason)
	}
	if l.level == severe && f.code+l.text+l.stack+l.reason == "" && l.otherClass != "" {
		f = thrown(l.otherClass, cmp.Or(l.otherText, f.text))
	}
	if why := cmp.Or(l.reason, l.remark); why != "" && strings.HasSuffix(f.text, ":") {
		f.text += " " + why
	}
	if l.faults != "" && f.code == "" && (f.strength != none || l.level == warning) {
		f.text, f.strength = strings.TrimPrefix(f.text+"; "+l.faults, "; "), worded
	}
	if f.strength != none && f.code == "" && l.status != "" && !strings.Contains(f.text, l.status) {
		f.text, f.strength = f.text+" (status "+l.status+")", worded
	}
	return f
}

func (l *fields) ownFailure() failure {
	fromStack, hasStack := stackException(lineBreaks.Replace(l.stack))
	if !hasStack {
		fromStack, hasStack = stackException(lineBreaks.Replace(l.message))
	}
	switch {
	case hasStack && (l.class == "" || l.text == "" || strings.Contains(l.stack, "Caused by") || strings.Contains(l.stack, "[cause]") || strings.Contains(l.stack, "caused by: ") || strings.Contains(l.stack, "---> ")):
		return fromStack
	case l.class != "" && l.text != "" && (isQualified(l.class) || l.class[0] <= 'Z' && l.class[0] >= 'A'):
		f := thrown(l.class, l.text)
		f.fielded = true
		return f
	case (isException(l.text) || (l.text == "" && l.class != "")) && l.reason+l.remark != "":
		return thrown(cmp.Or(l.text, l.class), cmp.Or(l.reason, l.remark))
	case l.text != "":
		return described(l.text)
	case l.stack != "" && l.level != routine:
		if f, ok := inlineException(firstLine(l.stack)); ok {
			return f
		}
	}
	if inner := strings.TrimSpace(l.message); l.level == unlevelled && origin.IsDocument(inner) && l.wrapped {
		return loggedFailure(inner)
	}
	return l.fromMessage()
}
