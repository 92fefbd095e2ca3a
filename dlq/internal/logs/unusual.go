package logs

import (
	"regexp"
	"strconv"
	"strings"
)

// fieldValue is a named value in JSON, logfmt or a printed object.
var fieldValue = regexp.MustCompile(`:?["']?[\w.@]+["']?(?:=>|=|(?:: ?))("(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*')|[\w.]+=(\[.*\]|\S+)|"[\w.@]+": ?[\w.-]+`)

var step = regexp.MustCompile(`^(?:[A-Z]?[a-z]*[^h ]ing|[Pp]ushing|[Ff]etching|[Pp]ublishing) `)

// failureIn takes the part of an unusual line that has most words of its own: a field's value, a column, or the sentence.
func (c *contrast) failureIn(line string) failure {
	best, most := part{}, 0
	for _, p := range partsOf(line[:min(len(line), maxBody)]) {
		if stock, own := c.weigh(p.text); stock+4*own > most {
			best, most = p, stock+4*own
		}
	}
	text := c.fromFirstUnusual(best.text)
	// Without a word of trouble, "applying a coupon" is a step, and so may be anything that every failure has.
	if _, own := c.weigh(text); !symptom.MatchString(text) && !admitsFailure(text) && !setback.MatchString(text) &&
		((step.MatchString(text) && !best.isRemark) || (own == 0 && !strings.Contains(line, "!") && (!best.isRemark || !strings.Contains(text, " ")))) {
		return failure{}
	}
	f := described(text)
	f.level, f.quiet, f.unusual = warning, true, true
	return f
}

type part struct {
	text string
	// isRemark means that it is a field's value, and not the logger's message.
	isRemark bool
}

func partsOf(line string) (parts []part) {
	for _, field := range fieldValue.FindAllStringSubmatch(line, -1) {
		value, err := strconv.Unquote(field[1])
		if err != nil {
			value = strings.Trim(field[1]+field[2], `'"[]`)
		}
		name := strings.ToLower(strings.TrimSuffix(field[0], field[1]+field[2]))
		parts = append(parts, part{strings.TrimSpace(value), !containsAny(name, "msg", "message", "event")})
	}
	if strings.Contains(line, "=") || strings.HasSuffix(line, "}") {
		line = fieldValue.ReplaceAllString(line, "\t")
	}
	for text := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == '\t' || r == '|' || r == '\n' }) {
		parts = append(parts, part{text: withoutPrefix(strings.TrimSpace(text))})
	}
	return parts
}

// weigh counts the bytes of a text's unusual tokens: those that nearly every failure has, and the rest.
func (c *contrast) weigh(text string) (stock, own int) {
	for _, token := range tokensOf(text) {
		if c.telling[token]*10 >= c.told*9 {
			stock += len(token)
		} else if c.isUnusual(token) {
			own += len(token)
		}
	}
	return stock, own
}

// fromFirstUnusual drops the logger's prefix and the message's name: all up to the last number or sign before the first unusual word.
func (c *contrast) fromFirstUnusual(text string) string {
	start, at := 0, 0
	for word := range strings.SplitAfterSeq(text, " ") {
		isWord := strings.ContainsFunc(word, isLetter)
		at += len(word)
		if stock, own := c.weigh(word); isWord && stock+own > 0 {
			break
		} else if !isWord || levels[strings.Trim(word, "[]: ")] != unlevelled || (hasDigit(word) && len(word) > len("503: ")) {
			start = at
		}
		if isNumber(strings.TrimSpace(word)) && len(word) == len("503 ") {
			start = at - len(word) // It may be a status.
		}
	}
	return text[start:]
}

func isLetter(r rune) bool { return r >= 0x80 || classOf[r] == letters }
