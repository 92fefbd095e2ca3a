package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/tui"
)

// addTUI makes the root command open the terminal interface.
func (a *app) addTUI(root *cobra.Command) {
	settings, logs, join := addScanFlags(root), addLogsFlag(root), addJoinFlag(root)
	settings.add("rate", "archive_to", "sse", "sse_kms_key_id", "ledger")
	given := addRegionsFlag(root)
	wantsVersion := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *wantsVersion {
			return a.printVersion()
		}
		ctx, source := cmd.Context(), optional(args)
		if slices.Contains(*logs, "-") {
			return usagef("the interface reads keys from standard input, so --logs - needs `undlq peek`; or save the logs to a file")
		}
		if !a.hasTerminal() || source == "-" {
			return noTerminal(cmd, source)
		}
		a.ledger = settings.plan().Ledger
		regions, err := a.listedRegions(*given, source)
		if err != nil {
			return err
		}
		options, err := a.connectTUI(ctx, source)
		if err != nil {
			return err
		}
		// A mistyped command is also a valid queue name. Only AWS can tell which was meant.
		if guess := mistyped(cmd, source); guess != nil {
			if _, err := awsx.New(options.AWS).Queue(ctx, source); err != nil {
				return guess
			}
		}
		options.Defaults, options.Logs, options.Regions = settings.plan(), *logs, regions
		options.Join = *join
		return a.runTUI(ctx, options)
	}
}

func (a *app) hasTerminal() bool { return a.in.terminal && a.out.live && !a.flags.json }

func noTerminal(cmd *cobra.Command, source string) error {
	if err := mistyped(cmd, source); err != nil {
		return err
	}
	if source != "" {
		return usagef("%q is not a command, and opening a queue or file needs a terminal; `undlq peek` prints a source's causes", source)
	}
	return usagef("the interface needs a terminal; start with `undlq list`")
}

func mistyped(cmd *cobra.Command, word string) error {
	if word == "" || dlq.IsStored(word) {
		return nil
	}
	if present.MeansDelete(word) && !cmd.HasParent() {
		return usagef("there is no %s command: %s. To empty a queue, run `%s`, which saves each message and then deletes it",
			word, present.NoDelete, safe.Command("undlq", "archive", cmp.Or(cmd.Flags().Arg(1), "QUEUE")))
	}
	if guesses := cmd.SuggestionsFor(word); len(guesses) > 0 {
		return usagef("unknown command %q; did you mean %s?", word, strings.Join(guesses, " or "))
	}
	return nil
}

// connectTUI asks for any MFA code now, while the terminal is still ours.
func (a *app) connectTUI(ctx context.Context, source string) (tui.Options, error) {
	defaults, err := a.config()
	if err != nil {
		return tui.Options{}, err
	}
	config, err := a.awsConfig(ctx, source)
	if err != nil && dlq.IsStored(source) && ctx.Err() == nil {
		config, err = awsx.Unusable(err), nil // A file can be read without AWS.
	}
	if err != nil {
		return tui.Options{}, err
	}
	engine, err := a.engineOn(config, a.flags.profile, defaults)
	return tui.Options{
		Engine: engine, AWS: config, Profile: a.profileName(a.flags.profile), Profiles: awsx.Profiles(), Source: source,
		Connect: func(ctx context.Context, profile, region string) (*dlq.Engine, aws.Config, error) {
			switched, err := a.switchAWS(ctx, config, profile, region)
			if err != nil {
				return nil, switched, err
			}
			engine, err := a.engineOn(switched, profile, defaults)
			return engine, switched, err
		},
	}, err
}

// switchAWS keeps the first login, and so its MFA session, when only the region differs.
func (a *app) switchAWS(ctx context.Context, first aws.Config, profile, region string) (aws.Config, error) {
	if profile != a.profileName(a.flags.profile) || cmp.Or(region, first.Region) == "" {
		return a.loadAWS(ctx, profile, region, refuseMFA)
	}
	first.Region = cmp.Or(region, first.Region)
	return first, nil
}

func (a *app) runTUI(ctx context.Context, options tui.Options) error {
	warnings := make(chan string, 64)
	a.warn = func(text string) {
		select {
		case warnings <- text:
		default: // The engine must not wait for the screen.
		}
	}
	a.inTUI.Store(true)
	options.Warnings, options.Incident = warnings, a.flags.incident
	options.Input, options.Output = a.in.reader, a.out.writer
	switch err := tui.Run(ctx, options); {
	case errors.Is(err, tui.ErrInterrupted):
		return exitStatus(exitInterrupted)
	case errors.Is(err, tui.ErrIncomplete):
		return exitStatus(exitIncomplete)
	default:
		return err
	}
}
