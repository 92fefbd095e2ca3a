package setting

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
)

// Kind says what a front end must know of a value beyond its text.
type Kind int

// The kinds. This package cannot check JQ and Place; the engine does, and a front end may do so sooner.
const (
	Parsed Kind = iota // a number or a duration
	Toggle             // "true" or "false"
	Choice             // one of Words
	Text
	JQ
	Place  // a folder or s3://BUCKET/PREFIX
	Secret // a URL, which may hold a token
	List   // several texts, joined by Separator
)

// Value reads and writes a field of a plan as text. The empty text means that the field is not set.
type Value struct {
	Kind Kind
	// Words are all the values of a Choice, and suggestions for another kind.
	Words []string
	Get   func(*plan) string
	// Set leaves the plan as it was if the text is refused.
	Set func(*plan, string) error
}

func value[T comparable](field func(*plan) *T, parse func(string) (T, error), format func(T) string, words ...string) Value {
	var unset T
	get := func(p *plan) string {
		if *field(p) == unset {
			return ""
		}
		return format(*field(p))
	}
	return Value{Words: words, Get: get, Set: func(p *plan, text string) (err error) {
		parsed := unset
		if text != "" {
			parsed, err = parse(text)
		}
		if err == nil {
			*field(p) = parsed
		}
		return err
	}}
}

func (v Value) of(kind Kind) Value {
	v.Kind = kind
	return v
}

func asText[T ~string](text T) string { return string(text) }

func text(kind Kind, field func(*plan) *string) Value {
	return value(field, func(text string) (string, error) { return text, nil }, asText).of(kind)
}

// Separator joins the items of a List. No flag and no plan file can hold it.
const Separator = "\x00"

func list(field func(*plan) *[]string) Value {
	return Value{Kind: List, Get: func(p *plan) string { return strings.Join(*field(p), Separator) }, Set: func(p *plan, text string) error {
		if *field(p) = nil; text != "" {
			*field(p) = strings.Split(text, Separator)
		}
		return nil
	}}
}

func toggle(field func(*plan) *bool) Value {
	return value(field, strconv.ParseBool, strconv.FormatBool).of(Toggle)
}

func choice[T ~string](field func(*plan) *T, choices ...T) Value {
	var words []string
	for _, word := range choices {
		words = append(words, string(word))
	}
	return value(field, func(text string) (T, error) {
		for _, word := range choices {
			if strings.EqualFold(text, string(word)) {
				return word, nil
			}
		}
		return "", fmt.Errorf("choose one of %q", choices)
	}, asText, words...).of(Choice)
}

// AtLeast returns a parser of whole numbers.
func AtLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, fmt.Errorf("give a whole number, %d or more", least)
		}
		return n, nil
	}
}

// ParseRate reads a positive number of messages a second, or "max".
func ParseRate(text string) (dlqtype.Rate, error) {
	if strings.EqualFold(text, "max") {
		return dlqtype.MaxRate, nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return 0, errors.New(`give a positive number of messages a second, or "max"`)
	}
	return dlqtype.Rate(n), nil
}

// ParseMoveRate reads the rate of a move task.
func ParseMoveRate(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > dlqtype.MaxMoveRate {
		return 0, fmt.Errorf("SQS moves from 1 to %d messages a second; a redrive has no such limit", dlqtype.MaxMoveRate)
	}
	return n, nil
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseDuration reads Go's durations, with days too.
func ParseDuration(text string) (time.Duration, error) {
	days := 0
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ = strconv.Atoi(match[1]) // Four digits always parse.
		text = cmp.Or(match[2], "0")
	}
	span, err := time.ParseDuration(text)
	if total := span + time.Duration(days)*24*time.Hour; err == nil && span >= 0 && total >= 0 {
		return total, nil
	}
	return 0, errors.New("give a duration such as 45s, 10m, 2h or 1d")
}

// ParseTimeout also takes bare seconds, as AWS's own tools do.
func ParseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	return ParseDuration(text)
}

func parseVisibility(text string) (time.Duration, error) {
	span, err := ParseTimeout(text)
	if err == nil && (span < time.Second || span > 12*time.Hour) {
		return 0, errors.New("SQS hides a message for 1s to 12h")
	}
	return span, err
}

func parseWatch(text string) (time.Duration, error) {
	span, err := ParseTimeout(text)
	return max(span, time.Millisecond), err // In a plan, zero means the default.
}

func parseCanary(text string) (int, error) {
	n, err := AtLeast(0)(text)
	return cmp.Or(n, dlqtype.NoCanary), err
}

func parseExpect(text string) (*int, error) {
	n, err := AtLeast(0)(text)
	return &n, err
}

func parseMaxBounces(text string) (int, error) {
	if strings.EqualFold(text, "never") {
		return -1, nil
	}
	n, err := AtLeast(0)(text)
	if err != nil {
		return 0, errors.New(`give a whole number, or "never"`)
	}
	return max(n, 1), nil // To allow no bounces is to stop at the first.
}

func formatMaxBounces(n int) string {
	if n < 0 {
		return "never"
	}
	return strconv.Itoa(n)
}

func parseLedger(text string) (string, error) {
	table, ok := strings.CutPrefix(text, "dynamodb://")
	if table = strings.Trim(table, "/"); !ok || table == "" {
		return "", errors.New("give dynamodb://TABLE")
	}
	return "dynamodb://" + table, nil
}
