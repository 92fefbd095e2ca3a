package logs

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// innerError is one of the errors that a wrapper lists.
type innerError struct {
	failure
	// source is its part of the record, until that has been scanned for mentions.
	source   string
	mentions []mention
	// place is the index of its message in the batch, or else inOrder or anyOrder.
	place int
}

const (
	// inOrder errors are listed in the order of their messages.
	inOrder = -1
	// anyOrder errors are listed as they happened, and the messages were handled at once.
	anyOrder = -2
)

// innerErrors returns the errors that a batch processor or an aggregate lists, or nil.
func innerErrors(text string) []innerError {
	if brace := strings.IndexByte(text, '{'); brace >= 0 && strings.Contains(text, `":`) && mayList(text) && origin.IsDocument(text[brace:]) {
		return innerInJSON(gjson.Parse(text[brace:]), 0)
	}
	if list := strings.Index(text, " [{"); list >= 0 && admitsFailure(text[:list]) && gjson.Valid(text[list:]) {
		return innerInJSON(gjson.Parse(`{"failures":`+text[list:]+"}"), 0)
	}
	if all := innerInText(text); all != nil {
		return all
	}
	return printedErrors(text)
}

func mayList(text string) bool {
	return strings.Contains(text, "[{") || strings.Contains(text, "[ {") || strings.Contains(text, "[\n") || strings.Contains(text, powertoolsList) ||
		strings.Contains(text, groupList) || strings.Contains(text, aggregateList)
}

const (
	powertoolsList = "errors logged separately below"
	groupList      = "+-+----------------"
	aggregateList  = "(Inner Exception #"
)

var (
	groupBorder     = regexp.MustCompile(`(?m)^ *\+[-+]+(?: \d+ -+)?$`)
	groupMargin     = regexp.MustCompile(`(?m)^ *\| ?`)
	aggregateBorder = regexp.MustCompile(`---> \(Inner Exception #\d+\) `)
	bareNodeList    = regexp.MustCompile(`() \[\n(  \w*(?:Error|Exception)\b)`)
	nodeList        = regexp.MustCompile(`\n( +)(?:recordErrors|\[errors\]|errors): \[\n()`)
)

func innerInText(text string) (all []innerError) {
	add := func(source string, place int) {
		f, ok := stackException(source)
		if !ok {
			f, ok = inlineException(firstLine(strings.TrimSpace(source)))
		}
		if ok {
			all = append(all, innerError{failure: f, source: source, place: place})
		}
	}
	switch {
	case !strings.Contains(text, "\n"):
	case strings.Contains(text, powertoolsList):
		_, list, _ := strings.Cut(text, powertoolsList)
		place := inOrder
		if strings.Contains(list, "_async_process_record") {
			place = anyOrder
		}
		for _, source := range tracebacks(list) {
			add(source, place)
		}
	case strings.Contains(text, groupList):
		for _, source := range groupBorder.Split(text, -1)[1:] {
			add(groupMargin.ReplaceAllString(source, ""), anyOrder)
		}
	case strings.Contains(text, aggregateList):
		// The first inner exception has no number.
		_, list, _ := strings.Cut(text, "---> ")
		for _, source := range aggregateBorder.Split(list, -1) {
			add(source, anyOrder)
		}
	case strings.Contains(text, "rrors: [\n") || strings.Contains(text, "[errors]: [\n"):
		for _, source := range nodeErrors(text, nodeList) {
			add(source, placeByStack(source))
		}
	case strings.Contains(text, " [\n  "):
		for _, source := range nodeErrors(text, bareNodeList) {
			add(source, anyOrder)
		}
	}
	return all
}

// tracebacks splits Python's tracebacks, and keeps together those that one error chains.
func tracebacks(text string) (all []string) {
	chained := false
	for _, part := range strings.Split(text, traceback)[1:] {
		if chained {
			all[len(all)-1] += traceback + part
		} else {
			all = append(all, traceback+part)
		}
		chained = strings.HasSuffix(strings.TrimSpace(part), "another exception occurred:") || strings.HasSuffix(strings.TrimSpace(part), "the following exception:")
	}
	return all
}

// nodeErrors splits an array of errors as Node's console prints it.
func nodeErrors(text string, start *regexp.Regexp) (all []string) {
	at := start.FindStringSubmatchIndex(text)
	if at == nil {
		return nil
	}
	margin := text[at[2]:at[3]] + "  "
	for line := range strings.Lines(text[at[4]:]) {
		rest, inside := strings.CutPrefix(line, margin)
		switch {
		case !inside:
			return all
		case rest != "" && inWord(rest[0]):
			all = append(all, rest)
		case len(all) > 0:
			all[len(all)-1] += rest
		}
	}
	return all
}

var (
	// V8 notes which element of Promise.all an error came through.
	promiseIndex = regexp.MustCompile(`processRecord [^\n]*\n\s*at async Promise\.all \(index (\d+)\)`)
	inSequence   = regexp.MustCompile(`at \S*\.processRecord(?:Sync)? |processRecord [^\n]*\n\s*at async \S*(?:\.process|Sequentially) `)
)

// placeByStack reads a Node stack. Errors are listed as they happen, which is in order only if no handler waited beside another.
func placeByStack(stack string) int {
	if index := promiseIndex.FindStringSubmatch(stack); index != nil {
		if place, err := strconv.Atoi(index[1]); err == nil {
			return place
		}
	}
	// V8 keeps ten frames, so a longer stack may have lost the signs of a wait. So may one that lacks the processor's.
	const fullStack = 10
	frames := strings.Count(stack, " at ")
	waited := strings.Contains(stack, "at async ") || strings.Contains(stack, "node:") || !strings.Contains(stack, "rocessRecord") || frames >= fullStack
	if !waited || inSequence.MatchString(stack) {
		return inOrder
	}
	return anyOrder
}

func innerInJSON(object gjson.Result, depth int) (all []innerError) {
	object.ForEach(func(key, value gjson.Result) bool {
		name := plainKey(key.Str)
		switch {
		case value.Type == gjson.String:
			all = innerInText(lineBreaks.Replace(value.Str))
		case value.IsObject() && depth < 2:
			all = innerInJSON(value, depth+1)
		case value.IsArray() && (strings.HasSuffix(name, "errors") || strings.HasSuffix(name, "exceptions") || strings.Contains(name, "fail") || name == "causes" || name == "results" || value.Get("#.error|0").Exists()):
			for _, element := range value.Array() {
				// An element is an error, or a message's ID with its error.
				l := fields{level: warning}
				if l.read(element, element.Get("errorType").Exists(), 0); l.text+l.stack == "" || l.message != "" {
					l.read(element, element.Get("stack").Exists() || element.Get("name").Exists(), 0)
				}
				if name != "results" {
					l.text = cmp.Or(l.text, l.reason)
				}
				inner := innerError{source: element.Raw, place: anyOrder}
				if name == "recorderrors" {
					inner.place = placeByStack(l.stack)
				}
				if inner.failure = l.failure(); element.IsObject() && l.text+l.stack != "" && inner.strength != none {
					all = append(all, inner)
				}
			}
		}
		return all == nil
	})
	return all
}

// errorsByMention splits a record such as "a: KeyError; b: TimeoutError", so that neither message gets the other's error.
func errorsByMention(text string, marks *marks) (all []innerError) {
	first := slices.IndexFunc(marks.mentions, func(m mention) bool { return m.key != noKey })
	if first < 0 {
		return nil
	}
	var starts []int
	var values []uint32
	for i, m := range marks.mentions {
		if m.shape == marks.mentions[first].shape && !slices.Contains(values, m.value) {
			starts, values = append(starts, marks.offsets[i]), append(values, m.value)
		}
	}
	if len(starts) < 2 {
		return nil
	}
	for i, start := range starts {
		source := strings.TrimSuffix(text[start:], `"}`)
		if i+1 < len(starts) {
			source = text[start:starts[i+1]]
		}
		source, _, _ = strings.Cut(source, `\n`)
		_, rest, _ := strings.Cut(firstLine(source), ": ")
		f, ok := inlineException(strings.TrimRight(firstLine(source), ";, "))
		if !ok && rest != "" && marks.mentions[first].shape != numberShape && !strings.ContainsAny(source[:len(source)-len(rest)], `"'`) {
			f = described(strings.TrimRight(rest, ";, "))
		}
		if f.strength <= vague {
			return nil
		}
		all = append(all, innerError{failure: f, source: source, place: anyOrder})
	}
	return all
}
