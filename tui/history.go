package tui

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// history lists this machine's runs, and those in shared ledgers.
type history struct {
	page
	job     job
	runs    []dlq.RunSummary
	table   ui.Table
	changes int
}

func newHistory(a *app) *history {
	h := &history{page: a.newPage()}
	h.read()
	return h
}

func (h *history) read() {
	h.changes = h.app.changes
	load(&h.job, &h.page, h.app.engine.Runs, func(runs []dlq.RunSummary) {
		h.runs = runs
		h.table.SetLen(len(runs))
	})
}

func (h *history) title() string { return "History" }

func (h *history) tick() {
	if h.changes != h.app.changes {
		h.read()
	}
}

func (h *history) selected() (dlq.RunSummary, bool) {
	if len(h.runs) == 0 {
		return dlq.RunSummary{}, false
	}
	return h.runs[h.table.Cursor()], true
}

func (h *history) actions() []action {
	a := h.app
	run, ok := h.selected()
	return slices.Concat(allUnless(!ok, "There are no runs yet.",
		on("enter", "report", "write the report of this run", func() { a.push(newReport(a, dlq.ReportOptions{Runs: []string{run.ID}})) }),
		on("c", "resume", "resume this run, after a confirmation", func() { a.push(newResume(a, run.ID, run.Source, run.Incident)) }).
			unless(run.NothingToResume, "Resuming would send nothing more.").unless(!run.Resumable(), "This run is "+string(run.Status)+"."),
		verifyKey(a, run.ID, run.Source, run.Outcomes.Sent),
		on("i", "incident", "write the report of all the runs of its incident", func() { a.push(newReport(a, dlq.ReportOptions{Incident: run.Incident})) }).
			unless(run.Incident == "", "This run has no incident. Start undlq with --incident NAME to give runs one."),
		on("o", "open archive", "open what this run archived", func() { h.openArchive(run.Archives) }).
			unless(len(run.Archives) == 0, "This run archived nothing."),
	), []action{
		on("/", "find", "what became of a message or an order ID", h.askFind),
		on("r R", "", "refresh", h.read),
	}, movement(&h.table))
}

func (h *history) openArchive(places []string) {
	open := func(place string) error {
		h.app.push(newTriage(h.app, place))
		return nil
	}
	if len(places) > 1 {
		h.app.ask(question{heading: "Open an archive", choices: places, accept: open})
	} else {
		h.app.push(newTriage(h.app, places[0]))
	}
}

func (h *history) askFind() {
	h.app.ask(question{
		heading: "What became of it?", about: "A message ID, or text from a payload, such as an order ID.",
		accept: func(sought string) error {
			if sought == "" {
				return errors.New("type something to look for")
			}
			h.app.push(newFound(h.app, sought))
			return nil
		},
	})
}

func (h *history) guide() ui.Line {
	switch run, ok := h.selected(); {
	case !ok:
		return nil
	case run.Resumable():
		return tip("This run has work left. {c} resumes it, and sends nothing twice.")
	}
	return tip("{enter} writes the report of this run.")
}

func (h *history) draw(width, height int) []ui.Line {
	w, rows := ui.Inside(width, height)
	panel := ui.Panel{Title: ui.Title.S("Runs"), Focused: true}
	run, ok := h.selected()
	if !ok {
		return panel.Draw(waiting(&h.job, "reading the history", "No runs yet. Each plan that you confirm is kept here.", w, rows), width, height)
	}
	top := listHeight(len(h.runs), height)
	body := h.table.Draw([]ui.Column{
		{Title: "STARTED UTC", Width: 12}, {Title: "SOURCE", Width: 18, Grow: 2}, {Title: "STATUS", Width: 11},
		{Title: "DONE", Width: 7, Right: true}, {Title: "TO GO", Width: 7, Right: true},
		{Title: "INCIDENT", Width: 8, Grow: 1, Optional: 1}, {Title: "RUN", Width: len(run.ID), Optional: 2},
	}, func(i int) []ui.Line {
		run := h.runs[i]
		return []ui.Line{
			ui.Plain.S(present.Clock(run.Started)), ui.Strong.S(shortName(run.Source)), styled(present.RunStatus(run.Status)),
			styled(present.Figure(present.Plain, run.Outcomes.Done())), styled(present.Figure(present.Warn, run.Remaining)), ui.Dim.S(run.Incident), ui.Dim.S(run.ID),
		}
	}, w, top-2)
	panel.Aside, panel.Foot = ui.Dim.S(phrase.Count(len(h.runs), "run")), h.table.Position()
	return append(panel.Draw(body, width, top), ui.Panel{Title: ui.Strong.S("Run " + run.ID)}.Draw(runDetails(run, w), width, height-top)...)
}

func runDetails(run dlq.RunSummary, width int) []ui.Line {
	s := sheet{width: width}
	s.field("Outcome", styled(present.RunOutcomes(run)))
	s.field("Stopped", styled(present.Warn.S(run.StoppedBecause)))
	s.list(present.Canary(run.Canary, ""))
	if !run.Ended.IsZero() {
		s.field("Took", ui.Plain.S(present.Duration(run.Ended.Sub(run.Started))))
	}
	s.field("Source", ui.Plain.S(run.Source))
	s.field("Who", ui.Plain.S(run.Who))
	s.field("Machine", ui.Plain.S(run.Host))
	s.field("Held by", ui.Warn.S(present.Held(run)))
	s.fields("Archive", ui.Plain, run.Archives)
	return s.lines
}

func newReport(a *app, options dlq.ReportOptions) *textScreen {
	engine := a.engine
	name := "report-" + fileStem(options.Incident+strings.Join(options.Runs, "-")) + ".md"
	screen := newTextScreen(a, "Report", name, func(ctx context.Context) (*text, error) {
		report, err := engine.Report(ctx, options)
		if err != nil {
			return nil, err
		}
		return &text{plain: report.Markdown(), markdown: true}, nil
	})
	screen.report = &options
	return screen
}

func newFound(a *app, sought string) *textScreen {
	engine := a.engine
	return newTextScreen(a, "Trail", "trail.txt", func(ctx context.Context) (*text, error) {
		found, err := engine.Find(ctx, sought)
		if err != nil {
			return nil, err
		}
		var out transcript
		for _, line := range present.Found(found) {
			out.line(styled(line))
		}
		for _, trail := range found.Messages {
			out.line()
			out.line(ui.Title.S(trail.ID), ui.Dim.S("  "+shortName(trail.Source)))
			for _, field := range present.Trail(trail) {
				out.field(field.Label, styled(field.Text))
			}
		}
		return out.text(), nil
	})
}
