package cli

import (
	"errors"
	"regexp"
	"strings"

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
