package tui

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/tui/internal/ui"
)

// runScreen follows a run. The run goes on if the screen is left.
type runScreen struct {
	page
	commandLine
	source   string
	plan     dlq.Plan
	incident string
	resumes  bool
	engine   *dlq.Engine
	// coversAll means that a complete run leaves nothing to triage on opener, the screen that it was started from.
	coversAll bool
	opener    screen

	run      *dlq.Run
	progress dlq.Progress
	paused   bool
	speeds   speedLog
	started  time.Time
	took     time.Duration

	result *dlq.Result
	err    error
	scroll ui.Scroller
}

// newRun takes over the proposal. It does not use a job, as shutdown needs the result even after the screen has closed.
func newRun(a *app, proposal *dlq.Proposal, incident string, resumes, coversAll bool) *runScreen {
	r := &runScreen{
		page: a.newPage(), commandLine: a.commandsFor(proposal.Plan.Source), source: proposal.Plan.Source, plan: proposal.Plan,
		engine: a.engine, incident: incident, resumes: resumes, coversAll: coversAll, opener: a.top(), started: time.Now(),
	}
	a.runs = append(a.runs, r)
	a.work.jobs++
	a.work.run(func() {
		defer a.work.discard(proposal)
		result, err := r.execute(r.ctx, r.engine, proposal)
		a.work.post(func() { r.end(result, err) })
	})
	return r
}

func (r *runScreen) execute(ctx context.Context, engine *dlq.Engine, proposal *dlq.Proposal) (*dlq.Result, error) {
	run, err := engine.Start(ctx, proposal, dlq.RunOptions{Attended: true, Incident: r.incident})
	if err != nil {
		return nil, err
	}
	before := 0
	if r.resumes {
		before = run.Progress().Outcomes.Done() // The chart leaves out the earlier attempts.
	}
	r.app.work.post(func() { r.run, r.speeds.done = run, before })
	return run.Wait()
}

func (r *runScreen) end(result *dlq.Result, err error) {
	a := r.app
	r.tick()
	r.result, r.err, r.took = result, err, time.Since(r.started)
	a.work.jobs--
	if a.top() == screen(r) && a.dialog != nil {
		a.show(nil)
	}
	if result == nil && !slices.Contains(a.away, r) {
		return
	}
	a.changes++
	r.endAway()
	if a.top() == screen(r) && r.ctx.Err() == nil && r.archivedFirst() {
		r.triageArchive()
	}
	if at := slices.Index(a.stack, screen(r)); at > 0 && a.stack[at-1] == r.opener && result != nil && result.OK() && r.coversAll {
		a.remove(a.stack[at-1])
	}
}

func (r *runScreen) active() bool { return r.result == nil && r.err == nil }

func (r *runScreen) id() string {
	if r.result != nil {
		return r.result.Run
	}
	if r.run != nil {
		return r.run.ID()
	}
	return ""
}

func (r *runScreen) title() string { return "Run" }
func (r *runScreen) queue() string { return r.source }

func (r *runScreen) tick() {
	if r.run == nil || !r.active() {
		return
	}
	r.progress = r.run.Progress()
	r.speeds.record(time.Since(r.started), r.progress.Outcomes.Done())
}

func (r *runScreen) actions() []action {
	if !r.active() {
		return append(r.triageKey(), r.endedKeys()...)
	}
	phase := r.progress.Phase
	pause := on("space p", "pause", "pause sending; the messages stay hidden in the queue", r.togglePause)
	if r.paused {
		pause.label, pause.help = "go on", "continue sending"
	}
	approve := on("c", "continue", "send the rest, although the canary has not passed", r.approve).
		unless(phase != dlq.PhaseCanary && phase != dlq.PhaseApproval, "No canary is being watched.")
	if phase == dlq.PhaseWatching {
		approve = on("c", "finish", "end the run now, without watching any longer", func() { r.run.Approve() })
	}
	controls := []action{
		approve, pause,
		on("x", "stop", "finish the sends under way, release the rest, and end", func() { r.run.Stop() }),
		on("+", "faster", "double the rate", func() { r.scaleRate(2) }).unless(r.progress.Rate == dlq.MaxRate, "The run is at full speed."),
		on("-", "slower", "halve the rate", func() { r.scaleRate(0.5) }),
		on("=", "rate", "set the rate", r.askRate),
	}
	controls = allUnless(phase == dlq.PhaseStopping, "The run is stopping.", controls...)
	return slices.Concat(allUnless(r.run == nil, "The run is starting.", controls...), []action{
		on("esc", "back", "go back; the run goes on, and the header shows it", r.app.pop),
		on("q", "quit", "stop the run cleanly, and quit", r.app.quit),
	}, movement(&r.scroll))
}

func (r *runScreen) endedKeys() []action {
	a, sent := r.app, 0
	if r.result != nil {
		sent = r.result.Outcomes.Sent
	}
	return append(allUnless(r.result == nil, "The run did not start.",
		on("enter", "report", "the write-up", func() { a.push(newReport(a, r.reportOptions())) }),
		verifyKey(a, r.id(), r.source, sent),
		on("c", "resume", "resume this run, after a confirmation", func() {
			a.pop()
			a.push(newResume(a, r.id(), r.source, r.incident))
		}).unless(r.result != nil && r.result.Complete, "The run is complete.").
			unless(r.result != nil && r.result.NothingToResume, "Resuming would send nothing more. Scan again to see what is left."),
	), movement(&r.scroll)...)
}

func (r *runScreen) togglePause() {
	r.paused = !r.paused
	r.run.Pause(r.paused)
}

func (r *runScreen) approve() {
	r.app.confirm("Send the rest?", paragraph("The canary has not shown that the consumer can process these messages. "+
		"If it cannot, they fail again, and the run stops only for failures that undlq can see."), "Send the rest", r.run.Approve)
}

func (r *runScreen) scaleRate(factor float64) {
	rate := float64(r.progress.Rate)
	if r.progress.Rate == dlq.MaxRate {
		rate = max(r.progress.Speed, float64(dlq.DefaultRate))
	}
	if rate *= factor; rate >= 10 {
		rate = math.Round(rate)
	}
	r.run.SetRate(dlq.Rate(min(max(rate, 0.25), 1e6)))
}

func (r *runScreen) askRate() {
	r.app.ask(question{heading: "Rate", about: "Messages a second, or max.", placeholder: r.progress.Rate.String(), accept: func(text string) error {
		rate, err := dlq.ParseRate(text)
		if err == nil {
			r.run.SetRate(rate)
		}
		return err
	}})
}

func (r *runScreen) guide() ui.Line {
	switch {
	case r.result == nil && r.err != nil:
		return tip("Nothing was sent or deleted. {esc} goes back.")
	case r.result != nil && r.result.Complete && r.result.Unwatched:
		return tip("{v} verifies that they were consumed, and {enter} writes the report.")
	case r.result != nil && r.result.Complete:
		return tip("{enter} writes the report.")
	case r.result != nil && r.result.NothingToResume:
		return tip("{enter} writes the report, and {esc} scans again.")
	case r.result != nil && (r.result.Canary == dlq.CanaryBounced || r.result.Bounced+r.result.LoggedFailures > 0):
		return tip("{v} shows what failed again. Once that is fixed, {c} resumes the run.")
	case r.result != nil:
		return tip("{c} resumes the run, {enter} writes the report, and {esc} scans again.")
	case r.progress.Phase == dlq.PhaseApproval:
		return tip("The canary could not be checked. {c} sends the rest anyway, and {x} stops.")
	case r.id() == "" || r.app.options.Practice:
		return tip("Safe to quit: the run stops cleanly.")
	}
	// A command that is cut off would be copied without its profile or endpoint.
	if line := ui.Cat(ui.Plain.S("Safe to quit. To resume: "), ui.Info.S(r.command("resume", r.id()))); line.Width() <= r.app.width-2 {
		return line
	}
	return tip("Safe to quit: the run stops cleanly, and prints the command to resume it.")
}
