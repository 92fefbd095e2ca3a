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

// isClass reports a class's name, with its package in any language's way.
func isClass(name string) bool {
	return shortName(name) != "" && classEnd(name, 0) == len(name) && classOf[shortName(name)[0]] != digits
}

// shortName drops a class's package.
func shortName(name string) string { return name[strings.LastIndexAny(name, `.\:`)+1:] }

// isQualified reports a class with its package, such as shop.OutOfStock or ActiveRecord::RecordInvalid.
func isQualified(name string) bool {
	short := shortName(name)
	return len(short) > 1 && short != name && 'A' <= short[0] && short[0] <= 'Z' && isClass(name)
}

// isException reports a name such as KeyError or java.net.SocketTimeoutException.
func isException(name string) bool {
	short := shortName(name)
	isName := short == "Error" || short == "Exception" || (group.IsErrorName(short) && strings.ToUpper(short) != short)
	return isName && isClass(name)
}

// A class's name can be followed by a code: "Error [ERR_X]: " on Node, "SqlException (0x80131904): " on .NET.
var errorCode = regexp.MustCompile(`^(?: \[(\w+)\]| \((?:0x[0-9A-Fa-f]+|\d+)\))`)

// named reads a line known to be an exception's, whatever its class is called.
func named(line string) (failure, bool) {
	line = strings.TrimSpace(line)
	end := classEnd(line, 0)
	name, rest, code := line[:end], line[end:], ""
	if parts := errorCode.FindStringSubmatch(rest[:min(len(rest), 64)]); parts != nil {
		rest, code = rest[len(parts[0]):], parts[1]
	}
	if strings.HasPrefix(rest, "; ") && isException(name) {
		rest = ":" + rest[1:] // As Java's XML parsers write it.
	}
	text, follows := strings.CutPrefix(rest, ":")
	if (rest != "" && (!follows || !indented(text) && text[0] != '\n')) || !isClass(name) ||
		!strings.ContainsFunc(name, func(r rune) bool { return r == '.' || 'A' <= r && r <= 'Z' }) {
		return failure{}, false
	}
	return thrown(name, strings.TrimSpace(code+" "+strings.TrimSpace(text))), true
}

// thrown makes the failure of an exception. One that only wraps another, as in "A: B: text", is the other.
func thrown(name, text string) failure {
	text = withFields(text)
	if _, inner, wraps := cutLast(text, "; nested exception is ", " ---> "); wraps {
		if f, ok := named(inner); ok {
			return f
		}
	}
	if inner, rest, _ := strings.Cut(text, ": "); isException(inner) || (strings.Contains(inner, "::") && isQualified(inner)) {
		return thrown(inner, rest)
	}
	f := failure{code: name, text: trimContext(text), strength: exception}
	if isVague(name+" "+f.text) || isOutOfAttempts(name) {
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

// classEnd returns where a class's name that begins at start ends.
func classEnd(line string, start int) (end int) {
	inName := func(at int) bool { return at < len(line) && ((inWord(line[at]) && line[at] != '-') || line[at] == '$') }
	for end = start; ; end++ {
		switch {
		case inName(end), end < len(line) && (line[end] == '.' || line[end] == '\\' || line[end] == '+') && inName(end+1):
		case strings.HasPrefix(line[end:], ".<locals>."):
			end += len("<locals>.")
		case strings.HasPrefix(line[end:], "::") && inName(end+2):
			end++
		default:
			return end
		}
	}
}

var (
	// Monolog writes "(App\Boom(code: 0): text at /a.php:3)", and PHP itself "App\Boom: text in /a.php:3".
	monologException = regexp.MustCompile(`\[object\] \(([\w\\]+)\(code: [^)]*\): (.*?)(?: at /\S+:\d+\)|(?m:$))`)
	phpPlace         = regexp.MustCompile(` in /\S+\.php(?::| on line )\d+$`)
	// Ruby writes "a.rb:3:in 'f': text (Boom)".
	rubyException = regexp.MustCompile(`\.rb:\d+:in .[^']*': (.*) \(([A-Z][\w:]*)\)$`)
	// Ruby inspects an exception as "#<Boom: text>", and Elixir writes "** (Boom) text".
	markedException = regexp.MustCompile(`#<([A-Z][\w:]*): (.*)>$|\*\* \(([A-Z][\w.]*)\) (.*)`)
	phpUnescape     = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\/`, `/`)
)

// scriptException reads the lines in which PHP, Ruby and Elixir put an exception.
func scriptException(line string) (failure, bool) {
	if strings.Contains(line, "[object] (") {
		if all := monologException.FindAllStringSubmatch(line, maxCauses); all != nil {
			root := all[len(all)-1]
			return thrown(phpUnescape.Replace(root[1]), phpUnescape.Replace(root[2])), true
		}
	}
	if _, rest, uncaught := strings.Cut(line, " Uncaught "); uncaught && strings.Contains(line, ".php") {
		return named(rest)
	}
	if strings.Contains(line, ".rb:") {
		if parts := rubyException.FindStringSubmatch(line); parts != nil {
			return thrown(parts[2], parts[1]), true
		}
	}
	// Ruby's Logger writes the same without the place.
	if text, class, found := cutLast(line, " ("); found && strings.HasSuffix(class, ")") && !strings.Contains(text, ": ") {
		if class = class[:len(class)-1]; isException(class) || (strings.Contains(class, "::") && isQualified(class)) {
			return thrown(class, withoutPrefix(text)), true
		}
	}
	if strings.Contains(line, "** (") || (strings.Count(line, "#<") == 1 && !strings.Contains(line, " for #<")) {
		if parts := markedException.FindStringSubmatch(line); parts != nil {
			return thrown(parts[1]+parts[3], parts[2]+parts[4]), true
		}
	}
	return failure{}, false
}

// inlineException finds an exception among the logger's words on one line.
func inlineException(line string) (failure, bool) {
	if f, ok := scriptException(line); ok {
		return f, true
	}
	var end int
	for start := 0; start < min(len(line), maxLineBytes); start = end + 1 {
		if end = classEnd(line, start); end-start < len("Error") {
			continue
		}
		name, before, rest := line[start:end], strings.TrimRight(line[:start], " "), line[end:]
		// A bare "Error" is an ordinary word, unless it leads its part of the line.
		bare := name == "Error" || name == "Exception"
		if bare && (rest == "" || strings.HasSuffix(before, " Client") || strings.HasSuffix(before, " Server") || before != "" && inWord(before[len(before)-1]) && !hasDigit(before[max(len(before)-8, 0):])) {
			continue
		}
		// Rails writes "Boom (text):", and Python's repr is "Boom('text')".
		rails := !bare && name != "Traceback" && strings.HasPrefix(rest, " (") && (before == "" || strings.HasSuffix(before, ":"))
		if short := shortName(name); short == "" || short[0] < 'A' || short[0] > 'Z' ||
			(!isException(name) && (!rails || !strings.HasSuffix(rest, "):")) && (before != "" || !strings.Contains(name, "::"))) {
			continue
		}
		if f, ok := named(line[start:]); ok {
			return f, true
		}
		if before == "" && strings.HasPrefix(rest, "  ") {
			return thrown(name, rest), true // tslog pads the name, and has no colon.
		}
		if last := strings.LastIndexByte(rest, ')'); rails && last > 0 {
			return thrown(name, rest[len(" ("):last]), true
		} else if !bare && last > 0 && rest[0] == '(' {
			text := rest[1:last]
			if n := len(text) - 1; name != "KeyError" && n > 0 && text[0] == text[n] && (text[0] == '\'' || text[0] == '"') {
				text = text[1:n]
			}
			return thrown(name, text), true
		}
	}
	return failure{}, false
}

// stackException finds the exception in the lines of a stack trace. Of a chain it takes
// the root cause, but Python's last, which is the one that its author chose to raise.
func stackException(text string) (failure, bool) {
	if !strings.Contains(text, "\n") && !strings.HasPrefix(text, "panic: ") {
		return failure{}, false
	}
	var python, chain []failure
	lines := strings.Split(text, "\n")
	firstFrame := slices.IndexFunc(lines, func(line string) bool { return isFrame(strings.TrimSpace(line)) })
	inTraceback, suppressed := false, false
	// raisedFrom holds the places in a Python chain of the exceptions that were raised from the one before.
	raisedFrom := map[int]bool{}
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		var f failure
		var ok bool
		switch {
		case strings.HasPrefix(trimmed, "╰─") && i+1 < len(lines):
			// Rich draws a box around the frames, and wraps the exception's text below it.
			if last, ok := named(strings.Join(strings.Fields(strings.Join(untilBlank(lines[i+1:]), " ")), " ")); ok {
				python = append(python, last)
			}
		case strings.HasPrefix(trimmed, "The above exception was the direct cause"):
			raisedFrom[len(python)] = true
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
		case inTraceback:
		case strings.Contains(line, "[object] ("), strings.HasSuffix(line, ")") && strings.Contains(line, ".rb:"):
			f, ok = scriptException(line)
		case isFrame(trimmed):
		case strings.HasPrefix(trimmed, "System.Threading.Tasks.TaskCanceledException: "):
			// What lies under it is an effect of the cancellation.
			return named(trimmed)
		case strings.HasPrefix(trimmed, "Suppressed: "), suppressed && indented(line):
			suppressed = true // What failed in the clean-up is not the cause.
		case trimmed == "Caused by:":
			f, ok = listedCause(lines[i+1:])
		case causeLead(trimmed) != "":
			f, ok = named(strings.TrimPrefix(withDetails(lines[i:]), causeLead(trimmed)))
		case isRustPanic(trimmed) && i+1 < len(lines):
			f, ok = thrown("panic", lines[i+1]), true
		case strings.HasPrefix(trimmed, "panic: "):
			f, ok = thrown("panic", strings.TrimSuffix(trimmed[len("panic: "):], " [recovered]")), true
		case len(chain) > 0:
		case i < firstFrame-1 && isHeading(trimmed):
			f, ok = inlineException(withoutPrefix(withDetails(lines[i:])))
		case i == firstFrame-1:
			f, ok = exceptionAbove(lines[:firstFrame])
		}
		if ok {
			chain = append(chain, f)
		}
	}
	if len(python) > 0 {
		chain = python
	}
	for i, f := range slices.Backward(chain) {
		if f.strength > vague && !f.onlyWraps() && (len(python) == 0 || i == 0 || !f.leavesReasonTo(&chain[i-1], raisedFrom[i])) {
			return f, true
		}
	}
	if len(chain) == 0 {
		return failure{}, false
	}
	return chain[len(chain)-1], true
}

// isRustPanic knows the line above a panic's text.
func isRustPanic(line string) bool {
	return strings.HasPrefix(line, "thread '") && strings.Contains(line, " panicked at ") && strings.HasSuffix(line, ":")
}

func untilBlank(lines []string) []string {
	if end := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" }); end >= 0 {
		return lines[:end]
	}
	return lines
}

// onlyWraps reports an exception such as "ProcessingError: failed to process order 12", which leaves the reason to its cause.
func (f *failure) onlyWraps() bool {
	return shortName(f.code) == "RetryError" || isVague(strings.Join(nameParts(shortName(f.code)), " ")+" "+f.text)
}

var couldNot = regexp.MustCompile(`(?i)\b(?:fail(?:ed|ure)?|could ?n[o']t|unable to|cannot|error (?:while|when|in|\w+ing))\b`)

// leavesReasonTo reports an exception that says what could not be done, and does not quote its cause.
// Unless it was raised from that, or has no class of its own, the exception before it may have been dealt with.
func (f *failure) leavesReasonTo(cause *failure, raisedFrom bool) bool {
	return (raisedFrom || f.code == "RuntimeError" || f.code == "Exception") && cause.strength > vague && !strings.Contains(f.text, ": ") && !strings.Contains(f.text, cause.text) && (f.text == "" || couldNot.MatchString(f.text))
}

// exceptionAbove reads the lines above the first frame. An exception's text can run over several of them.
func exceptionAbove(lines []string) (failure, bool) {
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if name, _, _ := strings.Cut(line, ": "); i > 0 && (isException(name) || isQualified(name)) {
			return named(line)
		}
	}
	last := strings.TrimSpace(lines[len(lines)-1])
	if strings.HasPrefix(last, "^") || strings.HasPrefix(last, "Did you mean?") {
		// Ruby puts the class after its hints.
		if _, class, found := cutLast(last, " ("); found {
			return thrown(strings.TrimSuffix(class, ")"), withoutPrefix(lines[0])), true
		}
	}
	if len(lines) > 1 && strings.HasSuffix(last, "):") {
		// Rails closes the bracket after the text's last line.
		if f, ok := inlineException(strings.TrimSuffix(strings.Join(untilBlank(lines), " "), "):") + "):"); ok {
			return f, true
		}
	}
	f, ok := named(withoutPrefix(last))
	if ok && (len(lines) == 2 || isException(f.code)) {
		return f, true
	}
	for _, line := range lines {
		if inline, found := inlineException(strings.TrimSpace(line)); found {
			return inline, true
		}
	}
	if ok && len(lines) == 1 {
		return f, true
	}
	// The frames show that there is an exception, though its class is not named like one.
	if at := classAndText.FindStringSubmatchIndex(withoutPrefix(last)); at != nil {
		return named(withoutPrefix(last)[at[2]:])
	}
	return failure{}, false
}

var classAndText = regexp.MustCompile(`(?:^|\s)((?:\w+(?:\.|\\|::))*(?:[A-Z][a-z]+){2,}|Error): \S`)

var causeNumber = regexp.MustCompile(`^\d+: `)

// listedCause takes the last of the causes that Rust's anyhow and eyre list under a heading, which is the root.
func listedCause(lines []string) (f failure, ok bool) {
	for _, line := range lines {
		if line == "" || !indented(line) {
			break
		}
		if line = strings.TrimSpace(line); !ok || causeNumber.MatchString(line) {
			f, ok = described(causeNumber.ReplaceAllString(line, "")), true
		}
	}
	return f, ok
}

func causeLead(line string) string {
	for _, lead := range [...]string{"Caused by: ", "caused by: ", "---> ", "[cause]: ", "cause: "} {
		if strings.HasPrefix(line, lead) {
			return lead
		}
	}
	return ""
}

var scriptFrame = regexp.MustCompile(`^(?:(?:from )?\S+(?: \(\S+\) \S+)?:\d+:in |#\d+ (?:[/\[{]|\w+\.php)|in /\S+\.php)`)

func isFrame(trimmed string) bool {
	return strings.HasPrefix(trimmed, "at ") || trimmed == "Stack trace:" ||
		((strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, "in /") || strings.Contains(trimmed, ":in ")) && scriptFrame.MatchString(trimmed))
}
