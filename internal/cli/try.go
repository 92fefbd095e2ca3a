package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/setting"
)

func (a *app) tryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try SOURCE (--exec CMD | --url URL)",
		Short: "Run messages through a handler on this machine",
		Long: `Run dead letters through a handler on this machine, and group them by the
result. Nothing is sent to AWS or deleted, but the handler's own side effects are
real. --cause then selects the messages that passed, or those of one failure.
The exit code is 3 if any message failed.`,
		Example: `  undlq try orders-dlq --exec 'node local.js' --limit 20
  undlq try orders-dlq --url http://localhost:9000/2015-03-31/functions/function/invocations
  undlq try orders-dlq --cause 3fa9c1 --fix '.amount = .total.value' --as payload --exec 'python worker.py'`,
		Args:              needs("the source"),
		ValidArgsFunction: a.completeSources,
	}
	var options dlq.TryOptions
	addHandlerFlags(cmd, &options)
	addEditFlags(cmd, &options.Edits, " before the handler receives it")
	settings, flags := addScanFlags(cmd), a.addSelectionFlags(cmd)
	settings.add("ledger")
	all := cmd.Flags().Bool("all", false, "show every cause in full, however small")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, source := cmd.Context(), args[0]
		if (options.Exec == "") == (options.URL == "") {
			return usagef("name one handler: a command with --exec, or a local server with --url")
		}
		if err := a.reserveStdin(source); err != nil {
			return err
		}
		selection, err := flags.resolve(a)
		if err != nil {
			return err
		}
		if err := flags.setTimes(&selection, a.readingClock(ctx, source)); err != nil {
			return err
		}
		given := settings.plan()
		a.ledger = given.Ledger
		engine, err := a.readingEngine(ctx, source)
		if err != nil {
			return err
		}
		meter := a.newMeter()
		options.Scan = dlq.PeekOptions{
			Source: source, Select: selection, Progress: meter.peek,
			Visibility: given.Visibility, Force: given.Force, FetchPayloads: given.FetchPayloads,
		}
		options.Progress = meter.trial
		trial, err := engine.Try(ctx, options)
		if trial == nil {
			return suggestPath(err, source)
		}
		defer func() { _ = trial.Close() }() // It is saved already.
		// A trial that a selection left empty has proved nothing, so it must not pass for a success.
		if err == nil && (trial.Failed > 0 || (trial.Passed == 0 && selects(cmd))) {
			err = exitStatus(exitIncomplete)
		}
		return cmp.Or(a.emit(trial, func() { a.showTrial(source, trial, options, *all) }), err)
	}
	return cmd
}

func addHandlerFlags(cmd *cobra.Command, options *dlq.TryOptions) {
	define(cmd, "exec", "run this shell `CMD` for each message, with the message on its standard input", verbatim, func(line string) { options.Exec = line })
	define(cmd, "url", "POST each message to this `URL`: Lambda's runtime emulator, or any local server", verbatim, func(url string) { options.URL = url })
	define(cmd, "as", "the `FORM` of the input: event (a Lambda SQS event; the default), body or payload", verbatim, func(form string) { options.As = dlq.TryFormat(form) })
	define(cmd, "timeout", "end the handler after this `DURATION` for one message (default 30s)", setting.ParseHandlerTimeout, func(d time.Duration) { options.Timeout = d })
	define(cmd, "parallel", "try `N` messages at once (default 1)", setting.AtLeast(1), func(n int) { options.Parallel = n })
	suggest(cmd, "as", "event", "body", "payload")
	for _, name := range []string{"url", "timeout", "parallel"} {
		suggest(cmd, name)
	}
	inSection(cmd, "Handler", "exec", "url", "as", "timeout", "parallel")
}

func (m *meter) trial(p dlq.TryProgress) {
	if p.Passed+p.Failed == 0 && p.Total > 0 {
		m.stream.hang("", fmt.Sprintf("Trying %s. %s", phrase.Count(p.Total, "message"), present.TrialEffects))
	}
	m.show(fmt.Sprintf("trying   %s  %s passed, %s failed", m.bar(p.Passed+p.Failed, p.Total), phrase.Number(p.Passed), phrase.Number(p.Failed)))
}

func (a *app) showTrial(source string, trial *dlq.Trial, options dlq.TryOptions, all bool) {
	causeView{a.out, trial.Snapshot}.show(all)
	a.out.linef("")
	a.out.linef("%s", a.out.say(present.Trial(trial)))
	if note := present.TrialForm(trial, options.As, "pass --as body"); note != nil {
		a.out.hang("", a.out.say(note))
	}
	a.showKept(a.out, source, trial.Snapshot)
	if source == "-" || trial.Len() == 0 {
		return
	}
	var rows [][]string
	step := func(why string, words ...string) {
		rows = append(rows, []string{"  " + a.out.dim(why), a.command(words...)})
	}
	for i, cause := range trial.Causes {
		if cause.Code == dlq.CodePassed {
			step("after the deploy", slices.Concat([]string{"redrive", source, "--cause", cause.ID}, setting.EditFlags(options.Edits))...)
		} else if i == slices.IndexFunc(trial.Causes, func(c dlq.Cause) bool { return c.Code != dlq.CodePassed }) {
			step("read the failures", "peek", source, "--cause", cause.ID, "--messages")
		}
	}
	a.out.linef("")
	a.out.linef("Next:")
	a.out.table([]string{"", ""}, rows)
}
