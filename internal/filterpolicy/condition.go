package filterpolicy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var operators = []string{"anything-but", "cidr", "equals-ignore-case", "exactly", "exists", "numeric", "prefix", "suffix", "wildcard"}

// SNS promises to compare numbers only within this range and to this accuracy.
const (
	numberRange    = 1e9
	numberAccuracy = 1e-5
)

// A test judges one JSON scalar: a string, a json.Number, a bool or nil.
type test func(value any) Verdict

// condition is one entry of a key's list: a test, or else an "exists".
type condition struct {
	test   test
	exists bool
}

func decode(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil, false
	}
	return value, strings.TrimSpace(text[decoder.InputOffset():]) == ""
}

func parseCondition(raw json.RawMessage) (condition, error) {
	value, _ := decode(string(raw)) // It is part of a document that has been parsed.
	switch value := value.(type) {
	case []any:
		return condition{}, errors.New("a list cannot hold a list")
	case map[string]any:
		operator, operand, err := only(value)
		if err != nil {
			return condition{}, err
		}
		if operator != "exists" {
			t, err := parseOperator(operator, operand)
			return condition{test: t}, err
		}
		exists, ok := operand.(bool)
		if !ok {
			return condition{}, errors.New("exists takes true or false")
		}
		return condition{exists: exists}, nil
	default:
		return condition{test: equals(value)}, nil
	}
}

func only(object map[string]any) (operator string, operand any, err error) {
	if len(object) == 1 {
		for operator, operand := range object {
			return operator, operand, nil
		}
	}
	return "", nil, errors.New("an object in a list must hold exactly one operator")
}

func parseOperator(operator string, operand any) (test, error) {
	switch operator {
	case "anything-but":
		return parseAnythingBut(operand)
	case "numeric":
		return parseNumeric(operand)
	}
	if !slices.Contains(operators, operator) {
		return nil, fmt.Errorf("%q is not an operator; SNS has %s", operator, strings.Join(operators, ", "))
	}
	matches, err := parseText(operator, operand)
	if err != nil {
		return nil, err
	}
	return func(value any) Verdict {
		text, ok := value.(string)
		return verdictOf(ok && matches(text))
	}, nil
}

// parseText reads an operator that works on strings.
func parseText(operator string, operand any) (func(string) bool, error) {
	fold := func(s string) string { return s }
	if inner, ok := operand.(map[string]any); ok && len(inner) == 1 && (operator == "prefix" || operator == "suffix") {
		operand, fold = inner["equals-ignore-case"], strings.ToLower
	}
	text, ok := operand.(string)
	if !ok {
		return nil, fmt.Errorf("%s takes a string", operator)
	}
	text = fold(text)
	switch operator {
	case "prefix":
		return func(s string) bool { return strings.HasPrefix(fold(s), text) }, nil
	case "suffix":
		return func(s string) bool { return strings.HasSuffix(fold(s), text) }, nil
	case "equals-ignore-case":
		return func(s string) bool { return strings.EqualFold(s, text) }, nil
	case "wildcard":
		return parseWildcard(text)
	case "cidr":
		block, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("cidr takes a block such as 10.0.0.0/24, not %q", text)
		}
		return func(s string) bool {
			address, err := netip.ParseAddr(s)
			return err == nil && block.Contains(address)
		}, nil
	default:
		return func(s string) bool { return s == text }, nil
	}
}

var wildcardPart = regexp.MustCompile(`(?s)\*+|\\.?|[^*\\]+`)

func parseWildcard(pattern string) (func(string) bool, error) {
	var expression strings.Builder
	for _, part := range wildcardPart.FindAllString(pattern, -1) {
		switch {
		case part == "*":
			expression.WriteString(".*")
		case part == `\*`, part == `\\`:
			expression.WriteString(part)
		case part[0] == '*':
			return nil, errors.New("a wildcard cannot have two stars in a row")
		case part[0] == '\\':
			return nil, errors.New("in a wildcard, a backslash escapes only a star or a backslash")
		default:
			expression.WriteString(regexp.QuoteMeta(part))
		}
	}
	compiled, err := regexp.Compile(`(?s)^` + expression.String() + `$`)
	if err != nil {
		return nil, fmt.Errorf("the wildcard is too complex: %w", err)
	}
	return compiled.MatchString, nil
}

func asList(operand any) []any {
	if list, ok := operand.([]any); ok {
		return list
	}
	return []any{operand}
}

func parseAnythingBut(operand any) (_ test, err error) {
	parse := func(item any) (test, error) {
		switch item.(type) {
		case string, json.Number:
			return equals(item), nil
		}
		return nil, errors.New("anything-but takes strings or numbers")
	}
	inner, onText := operand.(map[string]any)
	if onText {
		var operator string
		if operator, operand, err = only(inner); err != nil || !slices.Contains([]string{"prefix", "suffix", "wildcard", "equals-ignore-case"}, operator) {
			return nil, errors.New("anything-but takes one of prefix, suffix, wildcard and equals-ignore-case")
		}
		parse = func(item any) (test, error) { return parseOperator(operator, item) }
	}
	excluded := make([]test, len(asList(operand)))
	for i, item := range asList(operand) {
		if excluded[i], err = parse(item); err != nil {
			return nil, err
		}
	}
	if len(excluded) == 0 {
		return nil, errors.New("anything-but takes at least one value")
	}
	return func(value any) Verdict {
		if _, isText := value.(string); value == nil || onText && !isText {
			return Unknown
		}
		verdict := Match
		for _, t := range excluded {
			verdict = min(verdict, t(value).not())
		}
		return verdict
	}, nil
}

func equals(want any) test {
	number, ok := want.(json.Number)
	if !ok {
		return func(value any) Verdict { return verdictOf(value == want) }
	}
	bound := float(number)
	return func(value any) Verdict {
		if value == want {
			return Match
		}
		return compare(value, "=", bound)
	}
}

// float gives infinity for a number that is too large, which is out of SNS's range too.
func float(n json.Number) float64 {
	f, _ := n.Float64()
	return f
}

func parseNumeric(operand any) (test, error) {
	list, _ := operand.([]any)
	malformed := errors.New(`numeric takes a comparison such as [">", 0], or a range such as [">", 0, "<=", 5]`)
	if len(list) != 2 && len(list) != 4 {
		return nil, malformed
	}
	var signs []string
	var bounds []float64
	for pair := range slices.Chunk(list, 2) {
		sign, _ := pair[0].(string)
		bound, ok := pair[1].(json.Number)
		if !ok || !slices.Contains([]string{"=", "<", "<=", ">", ">="}, sign) {
			return nil, malformed
		}
		signs, bounds = append(signs, sign), append(bounds, float(bound))
	}
	if len(signs) == 2 && (signs[0][0] != '>' || signs[1][0] != '<' || bounds[0] >= bounds[1]) {
		return nil, errors.New("a numeric range takes its bottom first, and then a higher top")
	}
	return func(value any) Verdict {
		verdict := Match
		for i, sign := range signs {
			verdict = min(verdict, compare(value, sign, bounds[i]))
		}
		return verdict
	}, nil
}

func compare(value any, sign string, bound float64) Verdict {
	number, ok := value.(json.Number)
	if !ok {
		return NoMatch
	}
	n := float(number)
	// Half the accuracy, so that a gap of exactly one last digit is clear of rounding.
	tooClose := n != bound && math.Abs(n-bound) < numberAccuracy/2
	outOfRange := math.Abs(n) > numberRange || math.Abs(bound) > numberRange
	switch {
	case tooClose, outOfRange && (sign != "=" || n == bound):
		return Unknown
	case n == bound:
		return verdictOf(strings.HasSuffix(sign, "="))
	case n < bound:
		return verdictOf(sign[0] == '<')
	default:
		return verdictOf(sign[0] == '>')
	}
}
