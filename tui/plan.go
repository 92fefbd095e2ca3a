package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/time/rate"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/setting"
	"github.com/undlq/undlq/tui/internal/ui"
)

// planScreen is the one confirmation. It shows the engine's proposal for the marks, or for the rest of an earlier run.
type planScreen struct {
	page
	commandLine
	source string
	// sheet is nil when resuming, and resumes empty when not.
	sheet                    *worksheet
	resumes, resumedIncident string
	// folder is set in place of both when the queue is archived first.
	folder string

	// plan has the settings on screen. Edits are how the user changed them.
	plan  dlq.Plan
	edits []func(*dlq.Plan)

	job         job
	read, about int
	proposal    *dlq.Proposal
	scroll      ui.Scroller

	confirmation typedName
	inSettings   bool
	justChanged  bool
	settings     ui.Table
	offered      []setting.Setting
	exporting    job
}

func newPlan(a *app, sheet *worksheet) *planScreen {
	p := newPlanScreen(a, sheet.snapshot.Source)
	p.sheet, p.plan = sheet, a.options.Defaults
	p.plan.Source, p.plan.Snapshot = sheet.snapshot.Source, sheet.snapshot.ID
	for _, edit := range sheet.edits {
		edit(&p.plan)
	}
	// A queue that was scanned against its guard is run against it too.
	for _, s := range a.stack {
		if scan, ok := s.(*triage); ok && scan.sheet == sheet {
			p.plan.Force = scan.options.Force
		}
	}
	p.prepare()
	return p
}

func newResume(a *app, run, source, incident string) *planScreen {
	a.followRegion(source)
	p := newPlanScreen(a, source)
	p.resumes, p.resumedIncident = run, incident
	p.prepare()
	return p
}

func newPlanScreen(a *app, source string) *planScreen {
	p := &planScreen{page: a.newPage(), commandLine: a.commandsFor(source), source: source, confirmation: newTypedName(source)}
	return p
}

func (p *planScreen) title() string {
	if p.resumes != "" {
		return "Resume " + p.resumes
	}
	return "Plan"
}

func (p *planScreen) queue() string { return p.source }

func (p *planScreen) close() {
	p.cancel()
	p.dropProposal()
}

func (p *planScreen) dropProposal() {
	if p.proposal != nil {
		p.app.work.discard(p.proposal)
	}
	p.proposal = nil
}

// prepare asks the engine again. What was typed is cleared: a name confirms only the proposal on screen.
func (p *planScreen) prepare() {
	p.dropProposal()
	p.confirmation.field.Set("")
	p.read, p.about = 0, 0
	if p.sheet != nil {
		p.plan.Canary = cmp.Or(p.plan.Canary, dlq.DefaultCanary)
	}
	if p.offered == nil {
		p.listSettings()
	}
	engine, plan, edits, marks := p.app.engine, p.plan, slices.Clone(p.edits), p.sheet.cloneMarks()
	load(&p.job, &p.page, func(ctx context.Context) (*dlq.Proposal, error) {
		options := dlq.PrepareOptions{Survey: true, DryRun: engine.ReadOnly(p.source), Progress: p.surveyed(ctx)}
		if p.folder != "" {
			return prepareInFolder(ctx, engine, plan, p.folder)
		}
		if marks != nil {
			plan.Rules = marks.rules()
			return engine.Prepare(ctx, plan, options)
		}
		return engine.PrepareResume(ctx, p.resumes, func(plan *dlq.Plan) {
			for _, edit := range edits {
				edit(plan)
			}
		}, options)
	}, func(proposal *dlq.Proposal) {
		p.proposal = proposal
		if p.resumes != "" {
			p.plan = proposal.Plan
		}
		p.listSettings()
	})
}

// surveyed passes on the engine's progress, though not for every batch.
func (p *planScreen) surveyed(ctx context.Context) func(read, about int) {
	sometimes := rate.Sometimes{Interval: ui.SpinnerStep}
	return func(read, about int) {
		sometimes.Do(func() { p.report(ctx, func() { p.read, p.about = read, about }) })
	}
}

func (p *planScreen) input() *ui.Input {
	if p.inSettings || p.blocker() != "" {
		return nil
	}
	return p.confirmation.field
}

// blocker says why the plan cannot be run, once that is known.
func (p *planScreen) blocker() string {
	switch {
	case p.app.engine.ReadOnly(p.source):
		return "READ-ONLY: this plan can be saved or copied, but not run."
	case p.job.err != nil:
		return "The plan could not be prepared."
	case p.proposal == nil:
		return ""
	case p.proposal.Refusal() != nil:
		return "A check failed, so this plan cannot be run."
	}
	return ""
}

func (p *planScreen) actions() []action {
	const notReady = "The plan is still being checked."
	exports := allUnless(p.proposal == nil, notReady,
		on("ctrl+s w", "save", "save it as a plan file, for undlq apply", func() { p.save(nil) }),
		on("ctrl+y y", "copy command", "copy the command that does the same", p.copyCommand))
	again := on("ctrl+r r", "", "check again", p.prepare)
	if p.inSettings {
		return slices.Concat(p.settingsExits(), []action{
			on("enter", "change", "change this setting", p.askSetting),
			on("esc tab", "done", "back to the confirmation", func() { p.inSettings, p.justChanged = false, false }),
		}, exports, []action{again}, movement(&p.settings))
	}
	if p.blocker() != "" {
		again.label = "check again"
	}
	return slices.Concat(p.settingsExits(), []action{
		on("enter", "run", "run the plan", p.start).unless(p.blocker() != "", p.blocker()).unless(p.proposal == nil, notReady).
			unless(!p.confirmation.matches(), p.confirmation.prompt()),
		on("tab", "settings", "change the rate, canary, dedupe, archive place and more", func() { p.inSettings = true }).
			unless(len(p.offered) == 0, "No setting applies to this plan."),
	}, exports, []action{again}, movement(&p.scroll))
}

func (p *planScreen) start() {
	a, proposal := p.app, p.proposal
	p.proposal = nil
	if p.sheet != nil && p.plan.InDoubt == dlq.ChooseResend {
		// What is in doubt after this run is not what was checked before it.
		p.sheet.edits = append(p.sheet.edits, func(plan *dlq.Plan) { plan.InDoubt = dlq.ChooseLeave })
	}
	a.pop()
	// Marks are made on screens between the causes and the plan. The run makes them all stale.
	if at := slices.IndexFunc(a.stack, func(s screen) bool { t, ok := s.(*triage); return ok && t.sheet == p.sheet }); at >= 0 && p.sheet != nil {
		a.popTo(at + 1)
	}
	a.push(newRun(a, proposal, p.incident(proposal.Plan), p.resumes != "", p.sheet.coversAll()))
}

func (p *planScreen) save(saved func(path string)) {
	plan, snapshot, about := p.proposal.Plan, (*dlq.Snapshot)(nil), "A plan file, which a teammate can review and `undlq apply` runs."
	if p.sheet != nil {
		snapshot = p.sheet.snapshot
	}
	if saved != nil {
		about = "This plan is too complex for flags. It is saved first, and the command that applies it is copied."
	}
	p.exporting.start(&p.page, func(context.Context) func() {
		plan.Canary = cmp.Or(plan.Canary, dlq.NoCanary) // Or apply would offer one again.
		file := string(dlq.FormatPlan(plan, snapshot))
		return func() { p.app.saveText(about, file, fileStem(shortName(p.source))+"-plan.yaml", saved) }
	})
}

func (p *planScreen) copyCommand() {
	copyWords := func(words ...string) {
		if incident := p.incident(p.proposal.Plan); incident != "" {
			words = append(words, "--incident", incident)
		}
		command := p.command(words...)
		p.app.do(tea.SetClipboard(command))
		p.app.say(ui.Good, "Copied: "+command)
	}
	if p.resumes != "" {
		copyWords(append([]string{"resume", p.resumes}, flags(p.plan, func(s setting.Setting) bool { return s.Resumable })...)...)
	} else if words, ok := commandWords(p.plan, p.proposal.Plan.Rules); ok {
		copyWords(words...)
	} else {
		p.save(func(path string) { copyWords("apply", path) })
	}
}

func (p *planScreen) guide() ui.Line {
	switch {
	case p.inSettings:
		return ui.Plain.S(aboutSetting(p.offered[p.settings.Cursor()]))
	case p.proposal == nil:
		return nil
	case archivesFirst(p.proposal.Plan) && p.resumes != "":
		return tip("After the run, the archive opens for triage.")
	case p.resumes != "":
		return tip("Nothing more is sent or deleted until you confirm.")
	case archivesFirst(p.proposal.Plan):
		return tip("Nothing has been deleted yet. After the run, the archive opens for triage.")
	case p.sheet != nil && p.plan.DedupeBy == "" && p.sheet.repeatsToSend() > 0:
		return tip(fmt.Sprintf("Repeated payloads: %s. {tab} {enter} sets a dedupe key.", phrase.Count(p.sheet.repeatsToSend(), "message")))
	}
	return tip("Nothing has been sent or deleted yet.")
}

// typedName is the confirmation of a bulk action: the source's name, typed out.
type typedName struct {
	name  string
	field *ui.Input
}

func newTypedName(source string) typedName {
	return typedName{name: shortName(source), field: ui.NewInput("", "")}
}

func (t typedName) matches() bool { return strings.TrimSpace(t.field.Value()) == t.name }

func (t typedName) prompt() string { return "Type " + t.name + " first, to confirm." }

// draw asks for the name, or says what stands in the way.
func (t typedName) draw(warning, blocker string, focused bool, width int) []ui.Line {
	panel := ui.Panel{Title: ui.Title.S("Confirm"), Aside: ui.Warn.S(warning), Focused: focused}
	ask := ui.Cat(ui.Plain.S("Type "), ui.Strong.S(t.name), ui.Plain.S(" and press enter: "))
	var lines []ui.Line
	switch room := width - 4 - ask.Width(); {
	case blocker != "":
		panel.Aside, lines = nil, ui.Warn.Wrap(blocker, width-4)
	case !focused:
		lines = []ui.Line{ask.In(ui.Dim)}
	case room > len(t.name)+2:
		lines = []ui.Line{ui.Cat(ask, t.field.Draw(room))}
	default:
		lines = append(ask.Wrap(width-4), inputLine(t.field, width-4))
	}
	return panel.Draw(lines, width, len(lines)+2)
}
