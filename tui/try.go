package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/tui/internal/ui"
)

// trialSubject is some messages of a worksheet, and the mark whose edits they are tried with.
type trialSubject struct {
	from    *worksheet
	numbers []int
	mark    *mark
}

func (s trialSubject) describeEdits() string {
	fix := s.mark.edits.Fix
	if s.mark.edited {
		fix = "the payload as edited"
	}
	return strings.TrimSpace(fix + "  " + describeAttributeEdits(s.mark.edits))
}

// cause is the one that all the messages have, or nil.
func (s trialSubject) cause() *dlq.Cause {
	first := s.from.causeOf[s.numbers[0]]
	if slices.ContainsFunc(s.numbers, func(i int) bool { return s.from.causeOf[i] != first }) {
		return nil
	}
	return &s.from.snapshot.Causes[first]
}

// trial is the state of a triage screen that shows a trial, whose results are marked like any causes.
type trial struct {
	trialSubject
	// handler names the command or the URL, without a URL's secrets.
	handler  string
	as       dlq.TryFormat
	progress dlq.TryProgress
	// stop ends the trial and keeps its results, where stopping the job would drop them.
	stop     context.CancelFunc
	stopping bool
	result   *dlq.Trial
	// outdated means that a run has ended since the trial.
	outdated bool
}

func tryKey(a *app, w *worksheet, t target) action {
	return on("T", "try", "run them through a handler on this machine, with their fix", func() {
		subject := trialSubject{from: w, numbers: t.samples()}
		if len(subject.numbers) == 0 {
			a.say(ui.Warn, "The scan could not read these messages.")
			return
		}
		subject.mark = w.sendOf(subject.numbers[0])
		if slices.ContainsFunc(subject.numbers, func(i int) bool {
			other := w.sendOf(i)
			return other != subject.mark && !sameEdits(other.edits, subject.mark.edits)
		}) {
			a.say(ui.Warn, "These messages are marked with different edits. Try those of one edit at a time.")
			return
		}
		a.askHandler(subject, func(options dlq.TryOptions) { a.push(newTrial(a, subject, options)) })
	})
}

// newTrial's screen goes on top of the one that owns the subject's snapshot, which therefore stays open.
func newTrial(a *app, subject trialSubject, options dlq.TryOptions) *triage {
	t := &triage{page: a.newPage(), source: subject.from.snapshot.Source}
	for _, s := range a.stack {
		if scan, ok := s.(*triage); ok && scan.sheet == subject.from {
			t.options, t.changes = scan.options, scan.changes
		}
	}
	t.try(subject, options, false)
	return t
}

func (t *triage) try(subject trialSubject, options dlq.TryOptions, outdated bool) {
	stopped, stop := context.WithCancel(t.ctx)
	state := &trial{trialSubject: subject, handler: cmp.Or(options.Exec, safe.Endpoint(options.URL)), as: options.As, stop: stop, outdated: outdated}
	state.progress.Total = len(subject.numbers)
	t.trial = state
	t.replace(nil)
	engine := t.app.engine
	var result *dlq.Trial
	load(&t.scan, &t.page, func(ctx context.Context) (_ *worksheet, err error) {
		defer stop()
		options.Snapshot = subject.from.snapshot
		for _, i := range subject.numbers {
			options.Scan.Select.IDs = append(options.Scan.Select.IDs, options.Snapshot.Entry(i).ID)
		}
		options.Progress = func(p dlq.TryProgress) { t.report(ctx, func() { state.progress = p }) }
		// Beside results, the error is also the snapshot's StoppedBecause.
		if result, err = engine.Try(stopped, options); result == nil && stopped.Err() != nil {
			return nil, errors.New("the trial was stopped before its first result")
		} else if result == nil {
			return nil, err
		}
		sheet := newWorksheet(result.Snapshot)
		sheet.tried = subject.mark
		return sheet, nil
	}, func(sheet *worksheet) {
		state.result = result
		t.replace(sheet)
	})
}

// outdateTrial keeps the results after a run, as only the user may start the handler again.
func (t *triage) outdateTrial() {
	if t.changes, t.trial.outdated = t.app.changes, true; t.sheet != nil {
		t.sheet.unmark()
	}
}

func (t *triage) trialActions() []action {
	state := t.trial
	if t.scan.running {
		return []action{on("x", "stop", "stop, and show the results so far", func() {
			state.stopping = true
			state.stop()
		}).unless(state.stopping, "The handler is being stopped.")}
	}
	again := on("r R", "try again", "try the same messages again, with this handler or another", func() {
		t.app.askHandler(state.trialSubject, func(options dlq.TryOptions) { t.try(state.trialSubject, options, state.outdated) })
	})
	if len(t.rows) == 0 {
		return []action{again}
	}
	return slices.Concat([]action{again}, t.causeKeys(), []action{t.filterKey()}, movement(&t.table))
}

func (t *triage) trialGuide() ui.Line {
	switch row, ok := t.selected(); {
	case t.scan.running:
		return tip("No message is held. {x} stops, and shows the results so far.")
	case !ok:
		return tip("{r} tries again, with this handler or another.")
	case t.sheet.hasWork():
		return tip("{p} reviews the plan. Deploy the handler before you run it.")
	case t.sheet.snapshot.Causes[row.first].Code == dlq.CodePassed:
		return tip("After the deploy, {s} marks these to be sent as they were tried.")
	}
	return tip("{enter} lists these. Each message's logs tab has the handler's output.")
}

func (t *triage) trialCaveats() (caveats []present.Text) {
	if result := t.trial.result; result.Untried > 0 {
		caveats = append(caveats, present.Join("", present.Warn.S("Stopped early: "), present.Plain.S(result.StoppedBecause)))
	}
	if note := present.TrialForm(t.trial.result, t.trial.as, "press r and set As to body"); note != nil {
		caveats = append(caveats, note)
	}
	if t.trial.outdated && !t.sheet.snapshot.Stored {
		caveats = append(caveats, present.Warn.S("A run has ended since the scan, so some of these may have left the queue"))
	}
	return caveats
}

func (t *trial) heading(width int) ui.Line {
	return ui.Cat(ui.Title.S("Tried with "), ui.Info.S(t.handler)).Clip(width)
}

func (t *trial) drawProgress(width int) []ui.Line {
	p := t.progress
	doing := fmt.Sprintf("tried %s of %s", phrase.Number(p.Passed+p.Failed), phrase.Number(p.Total))
	if t.stopping {
		doing = "stopping the handler"
	}
	s := sheet{width: width}
	s.add(ui.Spread(ui.Spinner(doing), ui.Bar(ui.Accent, p.Passed+p.Failed, p.Total, width/3), width), nil)
	s.field("Handler", ui.Info.S(t.handler))
	s.field("Fix", ui.Info.S(t.describeEdits()))
	s.field("So far", styled(present.Trial(&dlq.Trial{Passed: p.Passed, Failed: p.Failed})))
	return s.lines
}
