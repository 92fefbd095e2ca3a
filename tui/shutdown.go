package tui

import (
	"fmt"
	"io"
	"slices"

	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

// shutDown runs once the terminal is restored. It stops all work, waits for it,
// says how each run ended, and returns the error that Run should.
func (a *app) shutDown(out io.Writer) error {
	a.clock.Stop()
	stopping := a.anyRunActive()
	if stopping {
		fmt.Fprintln(out, present.Stopping+".")
	}
	a.cancel()
	a.work.finish()
	a.popTo(0)
	a.work.finish()

	for _, move := range a.moves {
		if move.mayBeRunning() && !a.options.Practice {
			fmt.Fprintf(out, "The move task on %s may still be running in AWS. Follow it with: %s\n",
				safe.Line(shortName(move.source)), move.command("move", "status", move.source))
		}
	}
	var outcome error
	for i, run := range a.runs {
		later := a.runs[i+1:]
		if !slices.ContainsFunc(later, func(r *runScreen) bool { return r.result != nil && r.id() == run.id() }) {
			a.printEnding(out, run)
		}
		switch {
		case slices.ContainsFunc(later, func(r *runScreen) bool { return r.source == run.source }):
		case run.result == nil || !run.result.OK():
			outcome = ErrIncomplete
		}
	}
	if stopping && outcome != nil {
		return ErrInterrupted
	}
	return outcome
}

func (a *app) printEnding(out io.Writer, run *runScreen) {
	source := safe.Line(shortName(run.source))
	if run.result == nil {
		fmt.Fprintf(out, "The run on %s did not start: %s\n", source, safe.Line(run.err.Error()))
		return
	}
	fmt.Fprintf(out, "Run %s on %s. %s\n", run.id(), source, safe.Line(present.Headline(run.result, run.plan).String()))
	if why := present.Ending(run.result)[0]; why.Text != nil {
		fmt.Fprintln(out, why.Label+":", safe.Line(why.Text.String()))
	}
	if run.result.Unwatched && !a.options.Practice {
		fmt.Fprintln(out, "Messages that were sent may still come back. To check:", run.command("verify", run.id(), "--wait"))
	}
	switch {
	case a.options.Practice:
	case run.result.Complete || run.result.NothingToResume:
		fmt.Fprintln(out, "For the report:", safe.Command("undlq", "report", run.id()))
	default:
		fmt.Fprintln(out, "To resume:", run.command("resume", run.id()))
	}
}
