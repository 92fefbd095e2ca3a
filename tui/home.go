package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

const (
	relistEvery  = time.Minute
	recountEvery = 5 * time.Second
	// recountPerQueue slows the refresh of a long list, as each queue costs a request.
	recountPerQueue = 100 * time.Millisecond
)

// home lists every dead-letter queue, worst first. It receives nothing.
type home struct {
	page
	queues, shown []dlq.Queue
	// fullList is the last complete list, whose feeders are reused until the user refreshes.
	fullList   []dlq.Queue
	everyQueue bool
	// failedRegions says why each region that could not be listed is missing.
	failedRegions []error
	// pinned is the ARN that the user moved the cursor to. Until then it stays on the worst queue.
	pinned string
	table  ui.Table
	filter filterBox

	list            job
	listed, counted time.Time
	changes         int
	doctorSummary   doctorSummary
	moveCheck       job
	moveFor         string
	move            *dlq.Move
	switching       job
}

func newHome(a *app) *home {
	h := &home{page: a.newPage(), changes: a.changes}
	h.filter = newFilterBox("part of a name", h.narrow)
	h.relist()
	return h
}

func (h *home) title() string    { return "Queues" }
func (h *home) input() *ui.Input { return h.filter.input() }

func (h *home) selected() (dlq.Queue, bool) {
	if len(h.shown) == 0 {
		return dlq.Queue{}, false
	}
	return h.shown[h.table.Cursor()], true
}

// Move implements ui.Mover.
func (h *home) Move(rows int) {
	h.table.Move(rows)
	queue, _ := h.selected()
	h.pinned = queue.ARN
}

// Page implements ui.Mover.
func (h *home) Page() int { return h.table.Page() }

func (h *home) relist() {
	engine, options, first := h.app.engine, dlq.ListOptions{All: h.everyQueue, Earlier: h.fullList, Regions: h.app.regions}, len(h.queues) == 0
	h.listed, h.counted = time.Now(), time.Now()
	var failed []error
	options.Failed = func(region string, err error) {
		failed = append(failed, fmt.Errorf("%s is not listed: %w", region, err))
	}
	load(&h.list, &h.page, func(ctx context.Context) ([]dlq.Queue, error) {
		if first {
			options.Partial = func(queues []dlq.Queue) { h.report(ctx, func() { h.setQueues(queues) }) }
		}
		return engine.List(ctx, options)
	}, func(queues []dlq.Queue) {
		h.fullList, h.failedRegions = queues, failed
		h.setQueues(queues)
	})
}

func (h *home) recount() {
	engine, queues := h.app.engine, h.queues
	h.counted, h.moveFor = time.Now(), ""
	load(&h.list, &h.page, func(ctx context.Context) ([]dlq.Queue, error) { return engine.RefreshDepths(ctx, queues) }, h.setQueues)
}

func (h *home) setQueues(queues []dlq.Queue) {
	h.queues = queues
	h.narrow()
}

func (h *home) narrow() {
	sought := strings.ToLower(h.filter.text())
	h.shown = slices.DeleteFunc(slices.Clone(h.queues), func(q dlq.Queue) bool {
		return !strings.Contains(strings.ToLower(q.Name+" "+strings.Join(q.Feeders, " ")+" "+h.regionOf(q)), sought)
	})
	h.table.SetLen(len(h.shown))
	h.table.Select(slices.IndexFunc(h.shown, func(q dlq.Queue) bool { return q.ARN == h.pinned }))
}

// regionOf is empty unless several regions are listed.
func (h *home) regionOf(queue dlq.Queue) string {
	if len(h.app.regions) == 0 {
		return ""
	}
	return queue.Region
}

func (h *home) refresh() {
	h.changes, h.moveFor = h.app.changes, ""
	h.doctorSummary.forget()
	h.relist()
}

func (h *home) tick() {
	switch {
	case h.changes != h.app.changes:
		h.refresh()
	case h.list.running:
	case time.Since(h.listed) >= relistEvery:
		h.relist()
	case h.list.err == nil && time.Since(h.counted) >= max(recountEvery, time.Duration(len(h.queues))*recountPerQueue):
		h.recount()
	}
	if queue, ok := h.selected(); ok {
		h.app.followRegion(queue.ARN)
		h.doctorSummary.request(&h.page, queue.ARN)
		h.checkMove(queue.ARN)
	}
}

// checkMove looks for a move task on the selected queue, whoever started it.
func (h *home) checkMove(arn string) {
	if h.moveFor == arn {
		return
	}
	h.moveFor = arn
	engine := h.app.engine
	h.moveCheck.start(&h.page, func(ctx context.Context) func() {
		var move *dlq.Move
		if pause.For(ctx, debounce) == nil {
			move, _ = engine.MoveStatus(ctx, arn) // The move screen shows why, if it cannot be read.
		}
		return func() { h.move = move }
	})
}

func (h *home) actions() []action {
	a := h.app
	queue, ok := h.selected()
	open := func(screen func() screen) func() {
		return func() {
			h.pinned = queue.ARN
			a.followRegion(queue.ARN)
			a.push(screen())
		}
	}
	const none = "No queue is selected."
	return slices.Concat(h.filter.actions(), []action{
		on("enter", "triage", "read the queue and group its messages by cause",
			open(func() screen { return newTriage(a, queue.ARN) })).unless(!ok, none),
		on("d", "doctor", "the doctor's findings for this queue, with fixes",
			open(func() screen { return newDoctor(a, queue.ARN) })).unless(!ok, none),
		on("t", "topics", "topics, their subscriptions, and where delivery breaks", func() { a.push(newTopics(a)) }),
		on("h", "history", "past runs: reports, resume, and what became of a message", func() { a.push(newHistory(a)) }),
		on("m", "move", "start, follow or cancel a native move task",
			open(func() screen { return newMove(a, queue.ARN) })).unless(!ok, none),
		h.filter.open("filter the queues by name").unless(len(h.queues) == 0, "There are no queues to filter."),
		on("o :", "open", "open an archive, a file or any queue", a.askSource),
		on("p", "profile", "switch profile", h.askProfile).unless(a.options.Connect == nil || a.anyRunActive(), h.whyNoSwitching()),
		on("@", "region", "switch region", h.askRegion).unless(a.options.Connect == nil || a.anyRunActive(), h.whyNoSwitching()),
		on("D", "", "the doctor's findings for the whole region", func() { a.push(newDoctor(a, "")) }),
		on("A", "", "list all queues, or only dead-letter queues", func() {
			h.everyQueue = !h.everyQueue
			h.relist()
		}),
		on("r R", "refresh", "refresh now", func() {
			h.fullList = nil
			a.doctor.Forget()
			h.refresh()
		}),
	}, movement(h))
}

func (h *home) guide() ui.Line {
	queue, ok := h.selected()
	switch {
	case h.switching.running:
		return ui.Spinner("connecting")
	case h.list.err != nil:
		return tip("{r} tries again. {p} and {@} switch profile and region. {o} opens a queue or a file.")
	case !ok:
		return nil
	case queue.Depth() == 0:
		return tip("This queue is empty. {h} has past runs and their reports.")
	case h.app.engine.NoSave(queue.ARN):
		return tip("{enter} shows why they failed. They stay in the queue, and no text is saved.")
	}
	return tip("{enter} shows why they failed. They stay in the queue; a copy is saved to disk.")
}

func (h *home) draw(width, height int) []ui.Line {
	top := max(min(len(h.shown)+len(h.filter.draw(width))+len(h.failedRegions)+3, height*3/5), 7)
	if len(h.shown) == 0 {
		return h.drawList(width, height)
	}
	return append(h.drawList(width, top), h.drawSelected(width, height-top)...)
}

func (h *home) drawList(width, height int) []ui.Line {
	w, rows := ui.Inside(width, height)
	body := sheet{lines: h.filter.draw(w), width: w}
	for _, err := range h.failedRegions {
		body.add(ui.Bad.S(err.Error()).Clip(w))
	}
	if len(h.shown) > 0 {
		body.failure(h.list.err)
		body.add(h.table.Draw(h.columns(w), h.row, w, rows-len(body.lines))...)
	} else if len(h.queues) > 0 {
		body.add(ui.Dim.S("No queue matches."))
	} else {
		where := "this region"
		if len(h.app.regions) > 1 {
			where = "the regions that were read"
		}
		body.add(waiting(&h.list, "listing queues", "No dead-letter queues in "+where+".\nA lists all queues, and o opens an archive or a file.", w, rows-len(body.lines))...)
	}
	panel := ui.Panel{Title: ui.Title.S("Dead-letter queues"), Foot: h.table.Position(), Focused: true}
	if h.everyQueue {
		panel.Title = ui.Title.S("All queues")
	}
	if len(h.queues) > 0 {
		total := 0
		for i := range h.queues {
			total += h.queues[i].Depth()
		}
		panel.Aside = ui.Dim.F("%s in %s", phrase.Count(total, "message"), phrase.Count(len(h.queues), "queue"))
	}
	return panel.Draw(body.lines, width, height)
}

func (h *home) columns(width int) []ui.Column {
	name := 12
	for i := range h.shown {
		name = max(name, len(h.shown[i].Name))
	}
	columns := []ui.Column{
		{Title: "QUEUE", Width: min(name, width*9/20)},
		{Title: "DEPTH", Width: 7, Right: true},
		{Title: "IN FLIGHT", Width: 9, Right: true, Optional: 4},
		{Title: "LAST HOUR", Width: 16},
		{Title: "EXPIRES", Width: 11, Optional: 1},
		{Title: "ALARM", Width: 7, Optional: 2},
		{Title: "FED BY", Width: 7, Grow: 1, Optional: 3},
	}
	if len(h.app.regions) > 0 {
		columns = slices.Insert(columns, 1, ui.Column{Title: "REGION", Width: len("ap-southeast-1")})
	}
	return columns
}

func (h *home) row(i int) []ui.Line {
	row, trend := present.Queue(h.shown[i]), ui.Dim.S("no data")
	if values := h.shown[i].Trend; len(values) > 0 {
		trend = ui.Cat(ui.Trend(ui.Accent, values, 8), styled(row.Growth))
	}
	cells := []ui.Line{styled(row.Name), styled(row.Depth), styled(row.InFlight), trend, styled(row.Expiry), styled(row.Alarm), styled(row.FedBy)}
	if len(h.app.regions) > 0 {
		cells = slices.Insert(cells, 1, ui.Plain.S(h.shown[i].Region))
	}
	return cells
}

func (h *home) drawSelected(width, height int) []ui.Line {
	queue, _ := h.selected()
	var notes []ui.Line
	if h.move != nil && h.move.Queue == queue.ARN && h.move.Active() {
		notes = append(notes, ui.Cat(ui.Warn.F("A move task is running: %s moved. ", phrase.Number(h.move.Moved)), tip("{m} follows it.")))
	}
	facts := []ui.Line{ui.Dim.S("keeps messages for " + present.Duration(queue.Retention))}
	if len(queue.Feeders) > 0 {
		facts = slices.Insert(facts, 0, ui.Dim.S("fed by "+present.Names(queue.Feeders)))
	}
	if queue.InFlight > 0 {
		facts = append(facts, ui.Warn.S(phrase.Number(queue.InFlight)+" in flight"))
	}
	notes = append(notes, ui.Dots(facts...))
	return h.doctorSummary.draw(queue.ARN, notes, width, height)
}
