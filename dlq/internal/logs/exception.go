package logs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/internal/group"
)

// Headline is the part of an error's text that says what went wrong: the
// exception of a stack trace, or Lambda's own message without its prefix.
func Headline(text string) string {
	f, ok := platformFailure(text)
	if !ok && !strings.ContainsAny(text, "\r\n") {
		return text
	}
	text = lineBreaks.Replace(text)
	if !ok {
		f, ok = stackException(text)
	}
	if !ok {
		return withFields(text)
	}
	if f.code == "" {
		return f.text
	}
	return f.code + ": " + f.text
}

var className = regexp.MustCompile(`^(?:[\w$<>]+[.\\+])*[A-Za-z_][\w$]*$`)

// isException reports a name such as KeyError or java.net.SocketTimeoutException.
func isException(name string) bool {
	short := name[strings.LastIndexAny(name, `.\`)+1:]
	isName := short == "Error" || short == "Exception" || (group.IsErrorName(short) && strings.ToUpper(short) != short)
	return isName && className.MatchString(name)
}

// A class's name can be followed by a code: "Error [ERR_X]: " on Node, "SqlException (0x80131904): " on .NET.
var namedLine = regexp.MustCompile(`(?s)^((?:[\w$<>]+[.\\+])*[A-Za-z_][\w$]*)(?: \[(\w+)\]| \((?:0x[0-9A-Fa-f]+|\d+)\))?(?::\s+(.*)|:?)$`)

// named reads a line known to be an exception's, whatever its class is called.
func named(line string) (failure, bool) {
	parts := namedLine.FindStringSubmatch(strings.TrimSpace(line))
	if parts == nil || !strings.ContainsFunc(parts[1], func(r rune) bool { return r == '.' || 'A' <= r && r <= 'Z' }) {
		return failure{}, false
	}
	return thrown(parts[1], strings.TrimSpace(parts[2]+" "+parts[3])), true
}

// thrown makes the failure of an exception. One that only wraps another, as in "A: B: text", is the other.
func thrown(name, text string) failure {
	text = withFields(text)
	if _, inner, wraps := cutLast(text, "; nested exception is ", " ---> "); wraps {
		if f, ok := named(inner); ok {
			return f
		}
	}
	if inner, rest, _ := strings.Cut(text, ": "); isException(inner) {
		return thrown(inner, rest)
	}
	f := failure{code: name, text: trimContext(text), strength: exception}
	if isVague(name + " " + f.text) {
		f.strength = vague
	}
	return f
}

func cutLast(text string, separators ...string) (before, after string, found bool) {
	for _, separator := range separators {
		if i := strings.LastIndex(text, separator); i >= 0 {
			return text[:i], text[i+len(separator):], true
		}
	}
	return text, "", false
}

var (
	inlineName = regexp.MustCompile(`(?:[\w$]+[.\\])*[A-Z][\w$]*`)
	pythonRepr = regexp.MustCompile(`^\((.*)\)`)
)

// inlineException finds an exception among the logger's words on one line.
func inlineException(line string) (failure, bool) {
	for _, at := range inlineName.FindAllStringIndex(line, 64) {
		name, rest := line[at[0]:at[1]], line[at[1]:]
		before := strings.TrimRight(line[:at[0]], " ")
		// A bare "Error" is an ordinary word, unless it leads its part of the line.
		bare := name == "Error" || name == "Exception"
		if !isException(name) || (bare && (rest == "" || before != "" && inWord(before[len(before)-1]) && !hasDigit(before[max(len(before)-8, 0):]))) {
			continue
		}
		if arguments := pythonRepr.FindStringSubmatch(rest); arguments != nil && !bare {
			if name == "KeyError" {
				return thrown(name, arguments[1]), true
			}
			return thrown(name, strings.Trim(arguments[1], `'"`)), true
		}
		if f, ok := named(line[at[0]:]); ok {
			return f, true
		}
	}
	return failure{}, false
}

// stackException finds the exception in the lines of a stack trace. Of a chain it takes
// the root cause, but Python's last, which is the one that its author chose to raise.
func stackException(text string) (failure, bool) {
	var python, chain []failure
	lines := strings.Split(text, "\n")
	firstFrame := slices.IndexFunc(lines, func(line string) bool { return isFrame(strings.TrimSpace(line)) })
	inTraceback, suppressed := false, false
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		var f failure
		var ok bool
		switch {
		case strings.HasSuffix(line, traceback):
			if inTraceback = true; i == 1 && strings.HasPrefix(lines[0], "[ERROR] ") {
				// Lambda's Python runtime puts an unhandled exception above its frames.
				f, ok = named(strings.TrimPrefix(lines[0], "[ERROR] "))
			} else if i > 1 && strings.HasPrefix(lines[0], "[ERROR] ") && isHeading(lines[0]) {
				f, ok = named(strings.TrimPrefix(withDetails(lines), "[ERROR] "))
			}
		case inTraceback && !indented(line):
			if last, ok := named(withDetails(lines[i:])); ok {
				python, inTraceback = append(python, last), false
			}
		case inTraceback, isFrame(trimmed):
		case strings.HasPrefix(trimmed, "Suppressed: "), suppressed && indented(line):
			suppressed = true // What failed in the clean-up is not the cause.
		case causeLead.MatchString(trimmed):
			f, ok = named(causeLead.ReplaceAllString(withDetails(lines[i:]), ""))
		case strings.HasPrefix(trimmed, "panic: "):
			f, ok = thrown("panic", strings.TrimSuffix(trimmed[len("panic: "):], " [recovered]")), true
		case len(chain) > 0:
		case i < firstFrame-1 && isHeading(trimmed):
			f, ok = inlineException(withoutPrefix(withDetails(lines[i:])))
		case i+1 < len(lines) && isFrame(strings.TrimSpace(lines[i+1])):
			if f, ok = named(withoutPrefix(trimmed)); !ok || (i == 0 && !isException(f.code)) {
				if inline, found := inlineException(trimmed); found {
					f, ok = inline, true
				}
			}
		}
		if ok {
			chain = append(chain, f)
		}
	}
	if len(python) > 0 {
		chain = python
	}
	for _, f := range slices.Backward(chain) {
		if f.strength > vague {
			return f, true
		}
	}
	if len(chain) == 0 {
		return failure{}, false
	}
	return chain[len(chain)-1], true
}

var causeLead = regexp.MustCompile(`^(?:Caused by:|--->|\[cause\]:|cause:) `)

func isFrame(trimmed string) bool { return strings.HasPrefix(trimmed, "at ") }

var (
	// prefixPart is a time, a level, an ID, a [thread], or a logger's name with the mark after it.
	prefixPart = regexp.MustCompile(`^(?:\[[^\]]*\]|\d[\w:.,+/-]{4,}|[0-9a-f]{8}-[0-9a-f-]{27}|\d+ +-+|[AP]M|[\w.]+:[\w<>]+:\d+|[\w.-]+ - (?:ERROR|WARNING|CRITICAL)|` +
		`(?i:error|err|warn|warning|fatal|critical|severe|fail)\b:(?:[\w.]+:)?|` +
		`(?:ERROR|WARN|WARNING|FATAL|CRITICAL|SEVERE|INFO)\b|[\w$]+(?:\.[\w$]+)+ +[-:]|[\w.]+\.(?:go|py|js):\d+:?|` +
		`[\w.]*(?i:id)=\S+|(?i:(?:request|trace|correlation|message)[ _-]?id): \S+|[-|:])(?:\s+|$)|^[A-Z]+:[\w.]+:|^(?:[\w.:]+\|){2,}`)
	trailingContext = regexp.MustCompile(`(?i)[\s,;]+(?:[(\[]?[\w.]*(?:id|attempts?|retry|retries|count|duration|elapsed)=[^\s=]+|` +
		`[(\[](?:attempt|retry|try|request ?id|message ?id)\b[^()\[\]]*[)\]]|[-;] (?:will retry|retrying|giving up)\b.*|\{)$`)
)

// withoutPrefix drops what a logger puts before the message.
func withoutPrefix(line string) string {
	for !strings.HasPrefix(line, "Error: ") {
		n := len(prefixPart.FindString(line))
		if n == 0 {
			break
		}
		line = line[n:]
	}
	return line
}

// trimContext drops what a logger puts after it.
func trimContext(text string) string {
	text, _, _ = strings.Cut(text[:min(len(text), 2048)], "   at ") // .NET's JSON logger puts the frames on the same line.
	text = strings.TrimSpace(text)
	for {
		at := trailingContext.FindStringIndex(text)
		if at == nil {
			return text
		}
		text = text[:at[0]]
	}
}

var fillers = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`a an the to of on in for up after while with was is be will not could unable cannot this and it as id
		error errors exception runtimeerror runtimeexception fail fails failed failure failing unhandled uncaught unexpected occurred invoke
		process processing processed handle handling handler consume consumer worker message messages msg record records event batch item items
		notification task job sqs sns queue dlq dead letter moving moved sending sent giving gave retry retrying retries attempt attempts
		max maximum exceeded exhausted reached reporting marking returning java lang system request messageid requestid one or more all`) {
		words[word] = true
	}
	return words
}()

// isVague reports a text such as "failed to process message 12", which says that and not why.
func isVague(text string) bool {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r < 0x80 && (!inWord(byte(r)) || r == '_') }) {
		isStatus := len(word) == 3 && (word[0] == '4' || word[0] == '5')
		if isStatus || (!fillers[word] && !hasDigit(word) && word != "-") {
			return false
		}
	}
	return true
}
