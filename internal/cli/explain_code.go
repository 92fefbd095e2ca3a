package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/internal/awsx"
)

// showCode's JSON has the first meaning at its top, and all of them in a list.
func (a *app) showCode(meanings []awsx.Explanation) error {
	return a.emit(struct {
		awsx.Explanation
		Meanings []awsx.Explanation `json:"meanings"`
	}{meanings[0], meanings}, func() {
		for i, m := range meanings {
			if i > 0 {
				a.out.linef("")
			}
			a.out.linef("%s (%s)", a.out.bold(m.Code), m.Service)
			a.out.hang("  Meaning  ", m.Meaning)
			a.out.hang("  Fix      ", m.Fix)
			a.out.linef("  Check    %s", a.out.cyan(m.Check))
		}
	})
}

func catalogCodes() (codes []string) {
	for _, known := range awsx.Catalog() {
		codes = append(codes, known.Code)
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

func completeCodes(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return catalogCodes(), cobra.ShellCompDirectiveNoFileComp
}

// unknownCode is for a word that came without a message, and so may be either a code or a topic.
func unknownCode(word string) error {
	const forTopic = "give a message with --message FILE, --attr NAME=VALUE or --from QUEUE"
	if awsx.ParseARN(word).Service == "sns" {
		return usagef("%s", forTopic)
	}
	// Cobra knows how near one name is to another.
	index := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, code := range catalogCodes() {
		index.AddCommand(&cobra.Command{Use: code, Run: func(*cobra.Command, []string) {}})
	}
	hint := ""
	if near := index.SuggestionsFor(strings.TrimSuffix(word, "Exception")); len(near) > 0 {
		hint = " (did you mean " + strings.Join(near[:min(len(near), 3)], " or ") + "?)"
	}
	return fmt.Errorf("%q is not an error code that undlq knows%s. If it is a topic, %s", word, hint, forTopic)
}
