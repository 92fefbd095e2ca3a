// Package group turns error texts into templates. Mask hides what is plainly
// variable in one text, and Merge finds what else varies across many.
package group

import (
	"net/http"
	"strconv"
	"strings"
)

// maxText bounds what is read of one error. Lambda keeps no more of its own.
const maxText = 1024

// The placeholders. They differ for people only: grouping treats them alike.
const (
	anyNumber  = "<n>"
	anyID      = "<id>"
	anyTime    = "<time>"
	anyAddress = "<addr>"
	anyPath    = "<path>"
	anything   = "<*>"
)

// Mask replaces IDs, numbers, times, addresses and paths with placeholders,
// and puts the text on one line. HTTP statuses and error numbers stay.
func Mask(text string) string {
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "")
		// Half a word would differ with the length of every value before it.
		if end := strings.LastIndexAny(text, " ,"); end > maxText/2 {
			text = text[:end]
		}
	}
	m := masker{out: make([]byte, 0, len(text)+16)}
	for text = strings.TrimSpace(text); text != ""; {
		n := atomLength(text)
		switch {
		case n > 0:
			m.atom(text[:n], text[n:])
		case text[0] > ' ':
			m.out, n = append(m.out, text[0]), 1
		default:
			if n = 1; len(m.out) > 0 && !m.endsWith(' ') {
				m.out = append(m.out, ' ')
			}
		}
		text = text[n:]
	}
	return string(m.out)
}

type masker struct {
	out []byte
	// previous is the last word, as written, and masked says whether it was hidden.
	previous string
	masked   bool
}

func (m *masker) endsWith(b byte) bool { return len(m.out) > 0 && m.out[len(m.out)-1] == b }

var delimiters = byteSet(",;=()[]{}\"'`<>|#")

func byteSet(members string) (set [256]bool) {
	for _, b := range []byte(members) {
		set[b] = true
	}
	return set
}

func isDelimiter(b byte) bool { return b <= ' ' || delimiters[b] }
func isDigit(b byte) bool     { return '0' <= b && b <= '9' }
func isUpper(b byte) bool     { return 'A' <= b && b <= 'Z' }
func isLower(b byte) bool     { return 'a' <= b && b <= 'z' }
func isLetter(b byte) bool    { return isUpper(b) || isLower(b) }

// atomLength measures the run up to the next delimiter. A URL or a path takes its query along.
func atomLength(text string) int {
	n := 0
	for n < len(text) && !isDelimiter(text[n]) {
		n++
	}
	if n < len(text) && strings.IndexByte("=#", text[n]) >= 0 && (strings.Contains(text[:n], "://") || isPath(text[:n])) {
		for n < len(text) && (!isDelimiter(text[n]) || strings.IndexByte("=#", text[n]) >= 0) {
			n++
		}
	}
	return n
}

func (m *masker) atom(atom, rest string) {
	word := strings.TrimRight(atom, ".:!?")
	switch {
	case word == "":
	case !strings.ContainsAny(word, ":.") || isPath(word):
		m.word(word, atom[len(word):], rest)
	case strings.Contains(word, "://"):
		m.url(word)
	case strings.Count(word, ":") >= 2 && consistsOf(word, "0123456789abcdefABCDEF:.%") && !consistsOf(word, "0123456789:."):
		m.hide(word, anyAddress)
	case isDigit(word[0]) && strings.Contains(word, ":") && consistsOf(word, "0123456789:.+-/TZ"):
		m.hide(word, timeOrAddress(word))
	default:
		m.parts(word, rest)
	}
	m.out = append(m.out, atom[len(word):]...)
}

func timeOrAddress(word string) string {
	if strings.Count(word, ".") >= 3 {
		return anyAddress
	}
	return anyTime
}

// parts masks a word such as "key:value" or "enabled.....1" piece by piece.
func (m *masker) parts(word, rest string) {
	separators := ":"
	if strings.HasPrefix(word, "arn:") {
		separators = ":/"
	}
	for word != "" {
		end := strings.IndexAny(word, separators)
		if end < 0 || isPath(word) {
			end = len(word)
		}
		if dots := strings.Index(word[:end], ".."); dots >= 0 && !isPath(word) {
			end = dots
		}
		next := len(word) - len(strings.TrimLeft(word[end:], "."))
		if next == end {
			next = min(end+1, len(word))
		}
		if end > 0 {
			m.word(word[:end], word[end:next], rest)
		}
		m.out, word = append(m.out, word[end:next]...), word[next:]
	}
}

// url keeps the host, which says what was called, and drops credentials and the path.
func (m *masker) url(word string) {
	scheme, after, _ := strings.Cut(word, "://")
	host, path := after, ""
	if end := strings.IndexAny(after, "/?#"); end >= 0 {
		host, path = after[:end], after[end:]
	}
	m.out = append(append(m.out, scheme...), "://"...)
	m.parts(host[strings.LastIndexByte(host, '@')+1:], "")
	if path != "" {
		m.hide(path, anyPath)
	}
}

func (m *masker) hide(word, placeholder string) {
	m.out, m.previous, m.masked = append(m.out, placeholder...), word, true
}

// word masks one word. Its punctuation is the mark that ends it, and rest the text after that.
func (m *masker) word(word, punctuation, rest string) {
	if placeholder := m.placeholder(word, punctuation, rest); placeholder != "" {
		m.hide(word, placeholder)
		return
	}
	m.out, m.previous, m.masked = append(m.out, word...), word, false
}

func (m *masker) placeholder(word, punctuation, rest string) string {
	digits, runs, plain := 0, 0, true
	for i := range len(word) {
		if isDigit(word[i]) {
			if digits++; i == 0 || !isDigit(word[i-1]) {
				runs++
			}
		}
		plain = plain && isLetter(word[i])
	}
	switch {
	case plain && m.isCalendarWord(word, rest):
		return anyTime
	case plain && len(word) >= 8 && consistsOf(word, "abcdefABCDEF"):
		return anyID
	case plain:
		return ""
	case isPath(word) && digits <= 2 && (nextWord(rest) == "must" || nextWord(rest) == "should"):
		return "" // A JSON Pointer, as in "/amount must be number".
	case isPath(word):
		return anyPath
	case strings.IndexByte(word, '@') > 0 && strings.Contains(word[strings.IndexByte(word, '@'):], "."):
		return anyAddress
	case digits == 0, strings.HasPrefix(word, "HTTP/"), m.isCode(word, punctuation, rest):
		return ""
	case !isLetter(word[0]) && word[0] < 0x80:
		return numeric(word)
	case len(word) >= 6 && consistsOf(word, "0123456789abcdef"):
		return anyID
	case digits <= 2 && runs == 1, wellKnown[strings.ToLower(word)], IsErrorName(word):
		return ""
	}
	return anyID
}

// numeric names the placeholder of a word that starts with a digit or a sign.
func numeric(word string) string {
	number := strings.TrimRight(word, "abcdefghijklmnopqrstuvwxyzµKMGTB%")
	switch {
	case strings.Count(word, ".") == 3 && consistsOf(word, "0123456789."):
		return anyAddress
	case len(word) == len("2006-01-02") && word[4] == word[7] && strings.IndexByte("-./", word[4]) >= 0:
		return anyTime
	case number == word && consistsOf(strings.TrimLeft(word, "+-$"), "0123456789."), units[strings.ToLower(word[len(number):])]:
		return anyNumber
	}
	return anyID
}

func isPath(word string) bool {
	switch {
	case len(word) < 2:
		return false
	case word[0] == '/', strings.HasPrefix(word, "./"), strings.HasPrefix(word, "../"), strings.HasPrefix(word, "~/"):
		return true
	case strings.HasPrefix(word, `\\`), strings.HasPrefix(word[1:], `:\`):
		return true
	case isUpper(word[0]) && !strings.ContainsAny(word, "/."):
		return false // A PHP class, such as App\Message\SendInvoice.
	}
	slashes := strings.Count(word, "/") + strings.Count(word, `\`)
	return slashes > 0 && !strings.Contains(word, ":") && (slashes >= 2 || (strings.Contains(word, ".") && !strings.HasPrefix(word, "HTTP/")))
}

func consistsOf(word, allowed string) bool { return strings.Trim(word, allowed) == "" }

// isCalendarWord takes "May" or "Sun" for part of a date only next to the rest of one.
func (m *masker) isCalendarWord(word, rest string) bool {
	if !isUpper(word[0]) {
		return false
	}
	if m.masked && zones[word] {
		return true
	}
	next := nextWord(rest)
	return calendar[word] && (m.masked || calendar[next] || (next != "" && isDigit(next[0])))
}

func nextWord(rest string) string {
	rest = strings.TrimLeft(rest, " ,")
	return rest[:atomLength(rest)]
}

// isCode reports a word with digits that identifies the error, as opposed to the thing that failed.
func (m *masker) isCode(word, punctuation, rest string) bool {
	if len(word) > len("ORA-000942") {
		return false
	}
	cue := strings.ToLower(m.previous[strings.LastIndexAny(m.previous, "._-")+1:])
	cued := codeCues[cue] || strings.HasPrefix(m.previous, "HTTP/")
	if isUpper(word[0]) {
		// A vendor's code, such as ORA-00942 or E11000, is announced or leads its sentence.
		number := strings.TrimPrefix(strings.TrimLeft(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), "-")
		return len(number) <= 6 && consistsOf(number, "0123456789") && (cued || (len(m.out) == 0 && punctuation == ":"))
	}
	if units[strings.ToLower(strings.TrimRight(nextWord(rest), ".:"))] {
		return false
	}
	if cued {
		return !strings.Contains(word, ".")
	}
	// After a bare colon it is a port or a line.
	return isFailureStatus(word) && !m.endsWith(':') && !quantityCues[cue] && !countedThings[nextWord(rest)]
}

// isFailureStatus includes the statuses that proxies and CDNs add to the standard's.
func isFailureStatus(word string) bool {
	if len(word) != 3 {
		return false
	}
	status, err := strconv.Atoi(word)
	return err == nil && status >= 400 && (http.StatusText(status) != "" || status == 499 || (status >= 520 && status <= 530))
}
