package sandbox

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var (
	logTerm      = regexp.MustCompile(`^([?-]?)(?:"((?:[^"\\]|\\.)*)"|%([^%]+)%|(\w+))(?:\s+|$)`)
	logUnescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// parseLogPattern reads CloudWatch's patterns for plain text: terms that must
// all occur, "?" alternatives, "-" exclusions, "quoted phrases" and %expressions%.
// As on AWS, alternatives are ignored beside other terms.
func parseLogPattern(pattern string) (func(event string) bool, error) {
	if len(pattern) > 1024 {
		return nil, errors.New("filterPattern must have at most 1024 characters")
	}
	terms := map[string][]func(string) bool{}
	for rest := strings.TrimSpace(pattern); rest != ""; {
		parts := logTerm.FindStringSubmatch(rest)
		if parts == nil {
			return nil, errors.New("invalid character(s) in term, or a kind of pattern that the sandbox does not read: " + rest)
		}
		text := logUnescaper.Replace(parts[2]) + parts[4]
		occurs := func(event string) bool { return strings.Contains(event, text) }
		if parts[3] != "" {
			expression, err := regexp.Compile(parts[3])
			if err != nil {
				return nil, err
			}
			occurs = expression.MatchString
		}
		terms[parts[1]], rest = append(terms[parts[1]], occurs), rest[len(parts[0]):]
	}
	return func(event string) bool {
		found := func(occurs func(string) bool) bool { return occurs(event) }
		if len(terms) == 1 && terms["?"] != nil {
			return slices.ContainsFunc(terms["?"], found)
		}
		missing := func(occurs func(string) bool) bool { return !occurs(event) }
		return !slices.ContainsFunc(terms[""], missing) && !slices.ContainsFunc(terms["-"], found)
	}, nil
}
