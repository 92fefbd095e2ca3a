// Package cli is undlq's command line: a file per command, around one frame
// that owns the streams, the JSON contract and the exit codes.
package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/safe"
)

// The exit codes are a contract.
const (
	exitOK          = 0
	exitError       = 1
	exitUsage       = 2
	exitIncomplete  = 3
	exitUnhealthy   = 4
	exitInterrupted = 130
)

// exitStatus is returned by a command that has printed its result, and has only an exit code to add.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func usagef(format string, args ...any) error {
	return &dlq.UsageError{Reason: fmt.Sprintf(format, args...)}
}

// Options are a command's surroundings.
type Options struct {
	// In may be nil, for no input.
	In       io.Reader
	Out, Err io.Writer
	// Attended treats In and Err as a person's terminal even if they are not one.
	Attended bool
	// AWS, if set, is the only AWS that the command can reach: no profile,
	// AWS variable or default config file is read.
	AWS *aws.Config
	// StateDir outranks UNDLQ_STATE_DIR.
	StateDir string
}

// app is what every command works with.
type app struct {
	// login is the AWS configuration that was loaded for loginRegion.
	login       *aws.Config
	loginRegion string
	// listRegion is the first of several regions that are listed together.
	listRegion string

	options Options
	flags   globalFlags
	// out takes results, and err progress, prompts and warnings.
	out, err *stream
	in       *input
	// warn reports what went wrong without stopping the work. It is safe from any goroutine.
	warn func(text string)

	// ledger is the --ledger of a scan, a reader of the history or the TUI, which outranks the config file.
	ledger string

	// started means that the usage was right, emitted that the JSON object is
	// out, and changed that something may have been sent or deleted.
	started, emitted, changed bool
	// inTUI means that the TUI owns the terminal.
	inTUI atomic.Bool
}

func newApp(options Options) *app {
	a := &app{options: options, in: newInput(options.In), out: newStream(options.Out), err: newStream(options.Err)}
	a.warn = func(text string) { a.err.linef("%s %s", a.err.yellow("warning:"), safe.Text(text)) }
	return a
}

// Run runs one command line and returns its exit code. Cancelling the context stops it cleanly.
func Run(ctx context.Context, args []string, options Options) int {
	a := newApp(options)
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.SetOut(a.out)
	root.SetErr(a.err)

	// Cobra stops at the first bad flag, which may come before --json.
	wantsJSON := asksForJSON(args)
	var help bytes.Buffer
	if wantsJSON {
		root.SetOut(&help)
	}
	addCompletion(root)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && command == root && !a.started {
		err = cmp.Or(misplaced(root, args), err)
	}
	a.err.status()
	a.flags.json = a.flags.json || (wantsJSON && !a.started)
	if err == nil && help.Len() > 0 {
		err = a.emit(map[string]string{"text": help.String()}, func() { fmt.Fprint(a.out, &help) })
	}
	return a.finish(ctx, command, err)
}

func asksForJSON(args []string) (asked bool) {
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return false
	}
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if value, ok := strings.CutPrefix(arg, "--json="); ok {
			asked, _ = strconv.ParseBool(value) // Cobra reports a bad value.
		}
		asked = asked || arg == "--json"
	}
	return asked
}

// finish is the one place where an error becomes words and an exit code.
func (a *app) finish(ctx context.Context, command *cobra.Command, err error) int {
	status, reported := errors.AsType[exitStatus](err)
	if err == nil || reported {
		return cmp.Or(int(status), a.checkOutput())
	}
	code, text := exitError, err.Error()
	if _, usage := errors.AsType[*dlq.UsageError](err); usage || !a.started {
		code = exitUsage
	} else if ctx.Err() != nil {
		code, text = exitInterrupted, "interrupted"
	}
	a.err.linef("%s %s", a.err.red("undlq:"), safe.Text(text))
	if code == exitUsage {
		a.err.linef("Run `%s --help` for usage.", command.CommandPath())
	}
	if a.flags.json && !a.emitted {
		_ = a.emit(map[string]string{"error": text}, nil) // A map of strings always encodes.
	}
	return code
}

// checkOutput fails the command if its output was cut short, as by a full disk.
// A pipe closed by its reader, such as head, is not a failure.
func (a *app) checkOutput() int {
	err := a.out.failure()
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return exitOK
	}
	a.err.linef("%s cannot write the result: %v", a.err.red("undlq:"), err)
	if a.changed {
		return exitIncomplete // exitError would promise that nothing was sent.
	}
	return exitError
}

// attended reports whether a person can be asked.
func (a *app) attended() bool {
	return !a.in.claimed && (a.options.Attended || (a.in.terminal && a.err.terminal))
}
