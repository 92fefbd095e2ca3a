package logs

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// printedPair is a field of an object as Node, Python or a pretty-printer writes it: a name, then a quoted text or a brace.
var printedPair = regexp.MustCompile(`([\w.]+)['"]?(?:: |=| ?=> ?)(\{|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")|\}`)

// readPrinted takes the error from an object that is not JSON, such as { id: 7, error: 'no stock' }.
func (l *fields) readPrinted(text string) {
	const maxPairs = 64
	var within []string
	for _, pair := range printedPair.FindAllStringSubmatch(text[:min(len(text), maxLineBytes)], maxPairs) {
		name, value := plainKey(pair[1]), pair[2]
		switch {
		case value == "":
			within = within[:max(len(within)-1, 0)]
		case value == "{":
			within = append(within, name)
		case len(within) == 0 && (isErrorKey(name) || strings.HasPrefix(name, "err") || isReasonKey(name) || remarkKeys[name]):
			l.set(name, value[1:len(value)-1], false)
		case len(within) == 1 && isErrorKey(within[0]):
			l.set(name, value[1:len(value)-1], true)
		}
	}
}

var printedList = regexp.MustCompile(`\[\s*\{`)

// printedErrors splits a list of such objects, each with a message's ID and its error.
func printedErrors(text string) (all []innerError) {
	at := printedList.FindStringIndex(text)
	if at == nil || !admitsFailure(text[:at[0]]) {
		return nil
	}
	elements, rest := objectsIn(text[at[0]:])
	for _, source := range elements {
		l := fields{level: severe}
		l.readPrinted(source)
		f, found := stackException(source)
		if why := cmp.Or(l.text, l.reason); why != "" {
			f, found = described(why), true
		} else if !found {
			f, found = inlineException(strings.TrimRight(strings.ReplaceAll(source, "\n", " "), "'\" }"))
		}
		if found {
			all = append(all, innerError{failure: f, source: source, place: anyOrder})
		}
	}
	if len(all) < 2 || hasTrace(rest) {
		return nil // Before a trace, the list is what the consumer was given.
	}
	return all
}

// objectsIn returns the objects of the list that a text starts with, and what follows it.
func objectsIn(text string) (objects []string, rest string) {
	depth, start := 0, 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			if depth++; depth == 1 {
				start = i
			}
		case '}':
			if depth--; depth == 0 {
				objects = append(objects, text[start:i+1])
			}
		case ']':
			if depth <= 0 {
				return objects, text[i:]
			}
		}
	}
	return objects, ""
}

// fieldLine is a line of such an object.
var fieldLine = regexp.MustCompile(`^['"]?[a-z]\w*['"]?:(?: ['"\d{\[]|$)|^[}\]]`)

var (
	logfmtError = regexp.MustCompile(`(?:^|\s)(?:err|error|exception|msg|message|reason|cause|why|detail)=\S`)
	logfmtPair  = regexp.MustCompile(`([\w.]+)=("(?:[^"\\]|\\.)*"|'[^']*'|\S*)`)
	logfmtBare  = regexp.MustCompile(`(?:^|\s)(?:err|error|exception)=([^"\s].*)`)
	// Some loggers do not escape the quotes inside an error.
	logfmtUnescaped = regexp.MustCompile(`(?:^|\s)(?:err|error|exception)="([^"\\\n]*"[^\s].*?)(?:" [\w.]+=|"? *(?m:$))`)
)

func (l *fields) readLogfmt(text string) {
	for _, pair := range logfmtPair.FindAllStringSubmatch(text, 32) {
		value, err := strconv.Unquote(pair[2])
		if err != nil {
			value = strings.Trim(pair[2], "'")
		}
		l.set(pair[1], value, false)
	}
	if strings.Count(text, "='") > 1 && !looseQuote.MatchString(text) {
		return // Python has quoted every value.
	}
	// An unquoted error runs to the end of the line.
	if bare := logfmtBare.FindStringSubmatch(text); bare != nil && l.text != "" {
		l.text = bare[1]
	} else if whole := logfmtUnescaped.FindStringSubmatch(text); whole != nil && l.text != "" {
		l.text = strings.TrimSuffix(whole[1], ", stacktrace:")
	}
}
