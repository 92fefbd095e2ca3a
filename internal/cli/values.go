package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// parsed is a flag whose value is checked as it is read, so that a bad one is wrong usage.
type parsed struct {
	text string
	set  func(text string) error
}

func (p *parsed) String() string { return p.text }
func (p *parsed) Type() string   { return "string" }

func (p *parsed) Set(text string) error {
	if lack := lacksValue(text); lack != "" {
		return errors.New("it " + lack)
	}
	p.text = text
	return p.set(text)
}

var likeAFlag = regexp.MustCompile(`^(--[a-z][a-z-]*(=.*)?|-[yh])$`)

// lacksValue says what an unset shell variable made of a flag's value, if anything.
// In quotes it leaves an empty one. Without them, the next flag is taken for the
// value, and so `--to $DIR --dry-run` would be no dry run.
func lacksValue(text string) string {
	switch {
	case strings.TrimSpace(text) == "":
		return "is empty: give it a value, or leave it out"
	case likeAFlag.MatchString(text):
		return "has no value: " + text + " looks like the next flag"
	}
	return ""
}

// define adds a flag that hands each value given to use.
func define[T any](cmd *cobra.Command, name, usage string, parse func(string) (T, error), use func(T)) {
	cmd.Flags().Var(&parsed{set: func(text string) error {
		value, err := parse(text)
		if err == nil {
			use(value)
		}
		return err
	}}, name, usage)
}

// suggest has the shell offer these values for a flag, and no file names.
func suggest(cmd *cobra.Command, flag string, values ...string) {
	completeFlag(cmd, flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is misspelt.
	}
}

func verbatim(text string) (string, error) { return text, nil }

func commaList(text string) ([]string, error) {
	items := strings.Split(text, ",")
	for i, item := range items {
		if items[i] = strings.TrimSpace(item); items[i] == "" {
			return nil, errors.New("the list has an empty item")
		}
	}
	return items, nil
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, fmt.Errorf("give a whole number, %d or more", least)
		}
		return n, nil
	}
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("choose one of %q", choices)
		}
		return T(text), nil
	}
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// parseSpan reads Go's durations, with days too.
func parseSpan(text string) (time.Duration, error) {
	days := 0
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ = strconv.Atoi(match[1]) // Four digits always parse.
		if text = match[2]; text == "" {
			text = "0"
		}
	}
	span, err := time.ParseDuration(text)
	if total := span + time.Duration(days)*24*time.Hour; err == nil && span >= 0 && total >= 0 {
		return total, nil
	}
	return 0, errors.New("give a duration such as 45s, 10m, 2h or 1d")
}

// parseTimeout also takes bare seconds, as AWS's own tools do.
func parseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	return parseSpan(text)
}

func parseVisibility(text string) (time.Duration, error) {
	span, err := parseTimeout(text)
	if err == nil && (span < time.Second || span > 12*time.Hour) {
		return 0, errors.New("SQS hides a message for 1s to 12h")
	}
	return span, err
}

// needs accepts exactly the one argument that a command's usage line names.
func needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return usagef("%s is missing: %s", what, cmd.UseLine())
		case len(args) > 1:
			return usagef("unexpected argument %q: %s", args[1], cmd.UseLine())
		}
		return nil
	}
}
