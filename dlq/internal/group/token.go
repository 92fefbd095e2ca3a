package group

import (
	"slices"
	"strings"
)

// maxTokens bounds a template. Texts that agree for this long are one error.
const maxTokens = 64

// class says how readily a token is taken for a variable.
type class uint8

const (
	// variable is a run of placeholders, and wildcard a position that merging found to vary.
	variable class = iota
	wildcard
	// serial looks generated, as "node-7" does.
	serial
	// host is a dotted name.
	host
	// entity is a name in quotes after a word such as "user", or after "for user".
	entity
	plain
	// phrase is several words in quotes.
	phrase
	// code is an error's number.
	code
	// schemaName is a field, a column or a function.
	schemaName
	// outcome says what happened, as "refused" does.
	outcome
	// status is an HTTP status, and errorName an exception's or a code's name. Neither ever becomes a wildcard.
	status
	errorName
)

// token is a word of a masked text. Punctuation is no token, so it never tells two texts apart.
type token struct {
	// key is what is compared: the word with a serial's digits hidden.
	key    string
	class  class
	quoted bool
	// start and end locate the word in the masked text.
	start, end int32
}

var (
	variableToken = token{key: "\x01", class: variable}
	wildcardToken = token{key: "\x02", class: wildcard}
)

func (t token) varies() bool { return t.class <= wildcard }

func placeholderLength(text string) int {
	if text[0] == '<' {
		for _, placeholder := range [...]string{anyNumber, anyID, anyTime, anyAddress, anyPath, anything} {
			if strings.HasPrefix(text, placeholder) {
				return len(placeholder)
			}
		}
	}
	return 0
}

// words splits a masked text, with no token for punctuation.
func words(text string) (all []token) {
	for at := 0; at < len(text); {
		var t token
		if t, at = scan(text, at); t.key != "" {
			all = append(all, t)
		}
	}
	return all
}

// tokenize makes one variable of each run of placeholders, with their units and
// the serials among them. The error's code, if any, is context for the first word.
func tokenize(errorCode, text string) []token {
	all := words(text)
	tokens := make([]token, 0, min(len(all), maxTokens))
	for i := 0; i < len(all) && len(tokens) < maxTokens; i++ {
		t := all[i]
		afterVariable := len(tokens) > 0 && tokens[len(tokens)-1].class == variable
		if t.numbered() && (afterVariable || (i+1 < len(all) && (all[i+1].class == variable || all[i+1].numbered()))) {
			t = variableToken
		}
		switch {
		case afterVariable && (t.class == variable || units[strings.ToLower(t.key)]):
		case afterVariable && t.class == host && strings.HasSuffix(text[:t.start], anyAddress+" ("):
			// The name of the address before it, which a lookup may or may not have found.
		default:
			tokens = withoutRepeat(append(tokens, t))
		}
	}
	for i := range tokens {
		tokens[i].class = inContext(errorCode, tokens, i)
	}
	return tokens
}

// withoutRepeat drops a last clause that repeats the previous clause, so that a list's length does not matter.
func withoutRepeat(tokens []token) []token {
	const longestClause = 12
	for n, end := 2, len(tokens); n <= min(longestClause, end/2); n++ {
		if slices.EqualFunc(tokens[end-n:], tokens[end-2*n:end-n], func(a, b token) bool { return a.key == b.key }) {
			return tokens[:end-n]
		}
	}
	return tokens
}

func (t token) numbered() bool { return t.class == serial && !t.quoted && strings.Contains(t.key, "0") }

// scan returns the token at an offset, with an empty key for punctuation, and the offset after it.
func scan(text string, at int) (token, int) {
	if n := placeholderLength(text[at:]); n > 0 {
		return variableToken, at + n
	}
	if end := closingQuote(text, at); end > at+1 {
		return quoted(text, at+1, end), end + 1
	}
	end := at
	for end < len(text) && !isDelimiter(text[end]) && text[end] != ':' && !strings.HasPrefix(text[end:], "..") {
		end++
	}
	word := strings.TrimRight(text[at:end], ".!?")
	if strings.Trim(word, "-+/\\&$@~_") == "" {
		return token{}, max(end, at+1)
	}
	t := classify(word)
	t.start, t.end = int32(at), int32(at+len(word))
	if t.class == host && strings.HasPrefix(text[end:], ":"+anyNumber) {
		end += len(":" + anyNumber)
	}
	return t, end
}

// closingQuote finds the end of a quotation that starts at an offset. An apostrophe starts none.
func closingQuote(text string, at int) int {
	quote := text[at]
	if (quote != '\'' && quote != '"' && quote != '`') || (at > 0 && (isLetter(text[at-1]) || text[at-1] == '>')) {
		return -1
	}
	for end := at + 1; end < len(text) && end-at < 120; end++ {
		if text[end] == quote && (end+1 == len(text) || !isLetter(text[end+1])) {
			return end
		}
	}
	return -1
}

// quoted makes one token of a quotation, so that values of any length line up.
func quoted(text string, start, end int) token {
	inner := tokenize("", text[start:end])
	if len(inner) == 0 {
		return token{}
	}
	t := inner[0]
	if len(inner) == 1 && t.class == variable {
		return t
	}
	if len(inner) > 1 {
		t = token{key: identity(inner), class: phrase}
		for _, word := range inner {
			if word.class >= outcome {
				t.class = max(t.class, word.class)
			}
		}
	} else if t.class == serial {
		t.key = text[start:end] // 'address1' and 'address2' may be two fields.
	}
	t.start, t.end, t.quoted = int32(start), int32(end), true
	return t
}

func classify(word string) token {
	hasDigit := strings.ContainsAny(word, "0123456789")
	last := word[strings.LastIndexByte(word, '.')+1:]
	switch {
	case IsErrorName(last):
		return token{key: word, class: errorName}
	case len(word) == 3 && consistsOf(word, "0123456789"):
		return token{key: word, class: status}
	case strings.HasPrefix(word, "HTTP/"):
		return token{key: "HTTP", class: plain}
	case hasDigit && isCodeWord(word):
		return token{key: word, class: code}
	case last != word && last != "" && consistsOf(last, "abcdefghijklmnopqrstuvwxyz"):
		return token{key: hideDigits(word), class: host}
	case hasDigit:
		return token{key: hideSerial(word), class: serial}
	case isOutcome(word):
		return token{key: word, class: outcome}
	case looksRandom(word):
		return token{key: word, class: serial}
	}
	return token{key: word, class: plain}
}

// isCodeWord recognises the error codes that Mask kept. Mask hides every other word with such digits.
func isCodeWord(word string) bool {
	return isDigit(word[0]) || word[0] == '-' || (isUpper(word[0]) && len(word)-len(strings.TrimRight(word, "0123456789")) >= 3)
}

func hideDigits(word string) string {
	start := strings.IndexAny(word, "0123456789")
	if start < 0 {
		return word
	}
	return word[:start] + "0" + strings.TrimLeft(word[start:], "0123456789")
}

// hideSerial also hides the capital of a last part such as that of "rack-B7".
func hideSerial(word string) string {
	word = hideDigits(word)
	if n := len(word); n > 3 && word[n-1] == '0' && isUpper(word[n-2]) && (word[n-3] == '-' || word[n-3] == '_') {
		return word[:n-2] + "0"
	}
	return word
}

// looksRandom catches the ID that happens to have no digit: short hex, or letters of jumbled case.
func looksRandom(word string) bool {
	tail := word[strings.LastIndexAny(word, "_-")+1:]
	flips := 0
	for i := 1; i < len(tail); i++ {
		if isLower(tail[i-1]) && isUpper(tail[i]) {
			flips++
		}
	}
	mixed := len(tail) >= 10 && strings.ToLower(tail[1:]) != tail[1:]
	return (flips >= 2 && flips*4 >= len(tail)) || (mixed && tail != word) || (len(tail) >= 4 && consistsOf(tail, "abcdef"))
}

// inContext refines a word's class by its neighbours.
func inContext(errorCode string, tokens []token, i int) class {
	t := tokens[i]
	if t.class != plain && t.class != serial && t.class != host {
		return t.class
	}
	near := func(offset int) string {
		if i+offset == -1 {
			return strings.ToLower(errorCode)
		}
		if i+offset < 0 || i+offset >= len(tokens) {
			return ""
		}
		return strings.ToLower(tokens[i+offset].key)
	}
	isName := t.quoted || t.class == plain || strings.ContainsAny(t.key, "./")
	switch {
	case isName && (schemaCues[near(-1)] || complaintCues[near(1)] || (near(1) == "is" && (complaintCues[near(2)] || complaintCues[near(3)]))):
		return schemaName
	case t.class == plain && entityCues[near(-1)] && (t.quoted || near(-2) == "for"):
		return entity
	}
	return t.class
}

// pattern writes the tokens exactly, wildcards included.
func pattern(tokens []token) string {
	var out strings.Builder
	for _, t := range tokens {
		out.WriteString(t.key)
		out.WriteByte(0)
	}
	return out.String()
}

// identity writes the tokens with each run of variables and wildcards as one variable.
func identity(tokens []token) string {
	var out strings.Builder
	for i, t := range tokens {
		switch {
		case !t.varies():
			out.WriteString(t.key)
			out.WriteByte(' ')
		case i == 0 || !tokens[i-1].varies():
			out.WriteString(anything + " ")
		}
	}
	return out.String()
}
