package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// errorName is an error's class or an HTTP status, at the start of a title.
var errorName = regexp.MustCompile(`^(HTTP [1-5]\d\d|[A-Za-z][A-Za-z.]*(Error|Exception|Timeout|Fault|Failure|Failed|NotFound|Denied|Exceeded|Unavailable|Refused))(?:[: ]|$)`)

// ErrorName is the part of a cause's title that cannot be a message's own text. It may be empty.
func ErrorName(title string) string {
	if match := errorName.FindStringSubmatch(title); match != nil {
		return match[1]
	}
	return ""
}

// NotSaved ends a title whose text could not be kept.
const NotSaved = "(text not saved)"

// BareTitle is what can be kept of a cause's title where no text may be.
func BareTitle(title string) string { return strings.TrimSpace(ErrorName(title) + " " + NotSaved) }

// detail is where one of the engine's sentences goes on to quote AWS, an expression, a consumer or a URL.
var detail = regexp.MustCompile("(?s)(: | \\w+://| [(\"'`“]).*")

// WithoutDetail is the start of one of the engine's sentences, up to anything that it quotes.
func WithoutDetail(sentence string) string { return detail.ReplaceAllString(sentence, "") }

// Values lists a payload's strings and long numbers. Text that is not JSON is one value.
func Values(payload string, isJSON bool) (values []string) {
	if !isJSON {
		return []string{payload}
	}
	var walk func(value gjson.Result)
	walk = func(value gjson.Result) {
		switch {
		case value.Type == gjson.String:
			values = append(values, value.Str)
		case value.Type == gjson.Number && len(value.Raw) > 3: // A shorter one is as likely the error's own status.
			values = append(values, value.Raw)
		case value.Type == gjson.JSON:
			value.ForEach(func(name, member gjson.Result) bool {
				if name.Type == gjson.String && !identifier.MatchString(name.Str) {
					values = append(values, name.Str)
				}
				walk(member)
				return true
			})
		}
	}
	walk(gjson.Parse(payload))
	return values
}

const hiddenValue = "<value>"

var (
	// wordInError also takes in the placeholders of an error that is masked already.
	wordInError = regexp.MustCompile(`<(?:[a-z]+|\*)>|[\pL\pM\pN]+`)
	// hiddenRun is several hidden words of one value.
	hiddenRun = regexp.MustCompile(hiddenValue + `(?:[ .,'’@_+/-]{1,2}` + hiddenValue + `)+`)
)

// Repeated hides what an error's text repeats of some values, in any case: a whole value, two words
// of one in a row, or one word that is written as a name or an ID is. The error's own name stays.
func Repeated(text string, values []string) string {
	name := ErrorName(text)
	text = text[len(name):]
	spans := wordInError.FindAllStringIndex(text, -1)
	places := map[string][]int{}
	for i, span := range spans {
		word := strings.ToLower(text[span[0]:span[1]])
		places[word] = append(places[word], i)
	}
	hidden := make([]bool, len(spans))
	for _, value := range values {
		words := strings.FieldsFunc(value, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) })
		for at, word := range words {
			for _, i := range places[strings.ToLower(word)] {
				if at > 0 && slices.Contains(places[strings.ToLower(words[at-1])], i-1) {
					hidden[i-1], hidden[i] = true, true
				} else if len(word) > 2 && (len(words) == 1 || isName(word, at == 0 && len(words) > nameWords)) {
					hidden[i] = true
				}
			}
		}
	}
	var out strings.Builder
	end := 0
	for i, span := range spans {
		if hidden[i] {
			out.WriteString(text[end:span[0]] + hiddenValue)
			end = span[1]
		}
	}
	return name + hiddenRun.ReplaceAllString(out.String()+text[end:], hiddenValue)
}

// nameWords is the most words that a value can have without being taken for a sentence.
const nameWords = 4

// isName reports a word with a capital, a digit or a letter that English lacks. Any sentence begins with a capital.
func isName(word string, beginsSentence bool) bool {
	if beginsSentence {
		word = word[1:]
	}
	return strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' })
}
