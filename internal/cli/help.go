package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const sectionKey = "undlq-section"

var sections = []string{"", "Handler", "Selection", "Sending", "Repair", "Reading"}

// inSection lists flags under a heading of their own in the help: a send has thirty.
func inSection(cmd *cobra.Command, section string, names ...string) {
	if !slices.Contains(sections, section) {
		panic("the help would leave out the flags of section " + section)
	}
	for _, name := range names {
		if err := cmd.Flags().SetAnnotation(name, sectionKey, []string{section}); err != nil {
			panic(err) // The flag's name is misspelt.
		}
	}
}

func (a *app) usage(cmd *cobra.Command) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	if cmd.HasAvailableSubCommands() {
		if !cmd.HasParent() {
			fmt.Fprintf(&text, "  %s COMMAND [flags]\n", cmd.CommandPath())
		}
		for _, group := range append(cmd.Groups(), &cobra.Group{Title: "Commands:"}) {
			listCommands(&text, cmd, group)
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", cmd.Example)
	}
	width := min(a.out.width(), 120) - 1
	for _, section := range sections {
		flags := pflag.NewFlagSet(section, pflag.ContinueOnError)
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if strings.Join(flag.Annotations[sectionKey], "") == section {
				flags.AddFlag(flag)
			}
		})
		if flags.HasAvailableFlags() {
			fmt.Fprintf(&text, "\n%s:\n%s", cmp.Or(section, "Flags"), flags.FlagUsagesWrapped(width))
		}
	}
	fmt.Fprintf(&text, "\nOn every command:\n%s", cmd.Root().PersistentFlags().FlagUsagesWrapped(width))
	fmt.Fprint(cmd.OutOrStdout(), text.String())
	return nil
}

func listCommands(text *strings.Builder, parent *cobra.Command, group *cobra.Group) {
	heading := "\n" + group.Title + "\n"
	for _, sub := range parent.Commands() {
		if sub.GroupID == group.ID && sub.IsAvailableCommand() {
			fmt.Fprintf(text, "%s  %-11s %s\n", heading, sub.Name(), sub.Short)
			heading = ""
		}
	}
}
