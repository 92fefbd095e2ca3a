package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

type globalFlags struct {
	profile, region, endpoint, incident string
	json, readOnly, noSave              bool
}

func init() { cobra.EnableCommandSorting = false } // The help lists commands in the order of an incident.

// Commands returns the command tree, for the man pages.
func Commands() *cobra.Command {
	return newApp(Options{Out: io.Discard, Err: io.Discard}).rootCommand()
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "undlq [QUEUE]",
		Short: "Drain AWS dead-letter queues without losing or doubling a message",
		Long: `Drain AWS dead-letter queues without losing or doubling a message.
With no command, undlq opens its terminal interface. To practise: undlq demo`,
		Args:                       atMostOneSource,
		ValidArgsFunction:          a.completeSources,
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetUsageFunc(a.usage)
	root.SetFlagErrorFunc(flagError)
	a.addTUI(root)
	flags := root.PersistentFlags()
	flags.StringVar(&a.flags.profile, "profile", "", "AWS profile `NAME` (default: AWS_PROFILE)")
	flags.StringVar(&a.flags.region, "region", "", "AWS `REGION`; a queue's URL or ARN sets its own region")
	flags.StringVar(&a.flags.endpoint, "endpoint-url", "", "send every AWS call to this `URL`")
	flags.BoolVar(&a.flags.json, "json", false, "print one JSON object, whatever the exit code")
	flags.BoolVar(&a.flags.readOnly, "read-only", false, "refuse to send, delete or move anything")
	flags.BoolVar(&a.flags.noSave, "no-save", false, "keep no message or log text on this machine; --cause still works")
	flags.StringVar(&a.flags.incident, "incident", "", "label runs and archives with this `NAME`, for the report")
	completeFlag(root, "profile", completeProfiles)

	addGroup(root, "Look:", a.listCommand(), a.peekCommand(), a.tryCommand())
	addGroup(root, "Act:", a.archiveCommand(), a.redriveCommand(), a.republishCommand(), a.restoreCommand(),
		a.planCommand(), a.applyCommand(), a.resumeCommand(), a.verifyCommand(), a.moveCommand())
	addGroup(root, "Write up:", a.runsCommand(), a.reportCommand(), a.findCommand(), a.forgetCommand())
	addGroup(root, "Diagnose the pipeline:", a.diagnosisCommands()...)
	addGroup(root, "Set up and practise:", a.demoCommand(), a.ledgerCommand(), a.versionCommand())
	root.SetCompletionCommandGroupID("Set up and practise:")
	a.guard(root)
	return root
}

func atMostOneSource(root *cobra.Command, args []string) error {
	if len(args) < 2 {
		return nil
	}
	return cmp.Or(mistyped(root, args[0]), usagef("unknown command %q", args[0]))
}

// flagError reports a mistyped command, if there is one, in place of the unknown flags meant for it.
func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var known []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				known = append(known, flag.Name)
			}
		})
		if near := phrase.Closest(cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), known); near != "" {
			err = fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	if !cmd.HasSubCommands() {
		return err
	}
	return cmp.Or(mistyped(cmd, cmd.Flags().Arg(0)), err)
}

// misplaced explains a command line whose command cobra passed over, for a queue or a switch before it.
func misplaced(root *cobra.Command, args []string) error {
	for i, arg := range args {
		if i == 0 || !slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == arg }) {
			continue
		}
		if name, isFlag := strings.CutPrefix(args[i-1], "--"); isFlag && root.Flag(name) != nil && root.Flag(name).NoOptDefVal == "" {
			continue // It is that flag's value.
		}
		return usagef("the command comes first: undlq %s …", arg)
	}
	return nil
}

// parentOf makes a command that only holds others, and so is wrong usage by itself.
func parentOf(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.RunE = func(*cobra.Command, []string) error {
		var names []string
		for _, child := range parent.Commands() {
			names = append(names, child.Name())
		}
		return usagef("%s takes one of these commands: %s", parent.Name(), strings.Join(names, ", "))
	}
	return parent
}

// addCompletion comes after the root's output is set, which cobra's command keeps from then on.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Short, completion.Args = "Print a shell's completion script", cobra.ArbitraryArgs
		parentOf(completion)
	}
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// guard gives every command the same last checks of its usage, and records that
// they passed, so that a later error is not reported as wrong usage.
func (a *app) guard(command *cobra.Command) {
	for _, sub := range command.Commands() {
		a.guard(sub)
	}
	run := command.RunE
	if run == nil {
		return
	}
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if err := rejectEmpty(cmd, args); err != nil {
			return err
		}
		if err := awsx.CheckEndpoint(a.flags.endpoint); err != nil {
			return err
		}
		if err := checkRegionFlag(a.flags.region); err != nil {
			return err
		}
		a.started = true
		return run(cmd, args)
	}
}

// rejectEmpty keeps an unset shell variable from meaning "everything" or "the default".
func rejectEmpty(cmd *cobra.Command, args []string) (err error) {
	for _, arg := range args {
		if strings.TrimSpace(arg) == "" {
			return usagef("an argument is empty")
		}
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if lack := lacksValue(value); lack != "" {
				err = usagef("--%s %s", flag.Name, lack)
			}
		}
	})
	return err
}
