// Package tui is undlq's terminal interface. It draws what the engine reports
// and builds plans for it. Every rule about what may be sent or deleted is the engine's.
package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	tea "charm.land/bubbletea/v2"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
)

// Run returns one of these, after it has printed what happened and how to go on.
var (
	// ErrInterrupted means that a signal, or quitting, stopped a run or the program, cleanly.
	ErrInterrupted = errors.New("interrupted")
	// ErrIncomplete means that the last run on some source left messages undone, or that some bounced.
	ErrIncomplete = errors.New("a run did not finish all that it covered")
)

// Options configure Run. Only Engine is needed.
type Options struct {
	Engine *dlq.Engine
	// AWS is the configuration that Engine was made with. The doctor uses it.
	AWS aws.Config
	// Profile is the name of the profile that AWS was loaded from, for display.
	Profile string
	// Incident is the Engine's incident label, for display.
	Incident string
	// Source is a queue, an archive or a file to open at once. Empty shows every DLQ.
	Source string
	// Regions are listed together on the home screen. None means the region of AWS.
	Regions []string
	// Defaults holds the settings that each new plan starts from. Its Source, Snapshot and Rules are ignored.
	Defaults dlq.Plan
	// Logs are log groups or files to search for causes, beside those that the engine finds.
	Logs []string
	// Join holds jq expressions whose values are looked for in the logs.
	Join []string

	// Connect makes an Engine for another profile or region. The profile is empty
	// for the default one, and the region for the profile's own. It must not read the
	// terminal. If it is nil, switching is off.
	Connect func(ctx context.Context, profile, region string) (*dlq.Engine, aws.Config, error)
	// Profiles are the names to offer when switching.
	Profiles []string
	// Warnings carries what the engines pass to their Warn, to be shown on screen.
	// Run stops reading when it returns, so senders must not block.
	Warnings <-chan string

	// Practice marks a sandbox: the header says so, and no command to resume is
	// printed, as its state does not outlive the program.
	Practice bool

	// Input and Output are the terminal. The defaults are standard input and output.
	Input  io.Reader
	Output io.Writer
}

// Run shows the interface until the user quits or the context ends. Either way it
// stops any run cleanly, releases what it holds, restores the terminal, and then
// prints a line about each run, with the command that resumes an unfinished one.
// It installs no signal handler: cancel the context instead.
func Run(ctx context.Context, options Options) error { return run(ctx, options) }

// run takes further settings for Bubble Tea, for a terminal that it cannot ask for its size and colours.
func run(ctx context.Context, options Options, settings ...tea.ProgramOption) error {
	if options.Engine == nil {
		return errors.New("tui: Options.Engine is nil")
	}
	if options.Output == nil {
		options.Output = os.Stdout
	}
	settings = append(settings, tea.WithoutSignalHandler(), tea.WithOutput(options.Output))
	if options.Input != nil {
		settings = append(settings, tea.WithInput(options.Input))
	}
	root := newApp(ctx, options)
	_, err := tea.NewProgram(root, settings...).Run()
	outcome := root.shutDown(options.Output)
	switch {
	case err != nil:
		return fmt.Errorf("the terminal interface failed: %w", err)
	case ctx.Err() != nil:
		return ErrInterrupted
	}
	return outcome
}
