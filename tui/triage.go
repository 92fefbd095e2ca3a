package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/tui/internal/ui"
)

// triage scans a source and shows its causes, to be marked.
type triage struct {
	page
	source  string
	options dlq.PeekOptions
	changes int

	scan       job
	progress   dlq.PeekProgress
	regroup    job
	forgetting job
	sheet      *worksheet
	// trial is set if the causes are those of a trial, not of a scan.
	trial *trial

	rows     []causeRow
	unfolded bool
	table    picker
	sample   reader
	// byGroup shows a FIFO source's message groups in place of the causes.
	byGroup bool
	groups  ui.Table
}

// causeRow is a range of the snapshot's causes: one, or the tail of small ones.
// An empty range stands for the messages that the scan did not see.
type causeRow struct{ first, end, count int }

func (r causeRow) unseen() bool { return r.first == r.end }
func (r causeRow) tail() bool   { return r.end-r.first > 1 }

func newTriage(a *app, source string) *triage {
	t := unscanned(a, source)
	t.peek(nil)
	return t
}

func unscanned(a *app, source string) *triage {
	defaults := a.options.Defaults
	return &triage{page: a.newPage(), source: source, options: dlq.PeekOptions{
		Source: source, Visibility: defaults.Visibility, Force: defaults.Force, FetchPayloads: defaults.FetchPayloads, Logs: a.options.Logs,
		Join: a.options.Join,
	}}
}

func (t *triage) title() string {
	if t.trial != nil {
		return "Trial"
	}
	return shortName(t.source)
}

func (t *triage) queue() string { return t.source }

func (t *triage) close() {
	t.cancel()
	t.replace(nil)
}

// peek scans the source, and carries over the marks of an earlier scan.
func (t *triage) peek(earlier *worksheet) {
	if t.app.hasRunOn(t.source) && !dlq.IsStored(t.source) {
		// The run's end starts the scan.
		t.app.say(ui.Warn, queueInUse)
		if t.sheet == nil {
			t.scan.err = errors.New("this queue is scanned when its run has ended")
		}
		return
	}
	engine, options, earlier := t.app.engine, t.options, earlier.cloneMarks()
	t.changes, t.progress = t.app.changes, dlq.PeekProgress{}
	t.regroup.stop()
	t.rebuild(&t.scan, earlier, func(ctx context.Context) (*dlq.Snapshot, error) {
		options.Progress = func(p dlq.PeekProgress) { t.report(ctx, func() { t.progress = p }) }
		return engine.Peek(ctx, options)
	})
}

func (t *triage) rebuild(j *job, earlier *worksheet, take func(context.Context) (*dlq.Snapshot, error)) {
	var lost int
	load(j, &t.page, func(ctx context.Context) (*worksheet, error) {
		snapshot, err := take(ctx)
		if err != nil {
			return nil, err
		}
		sheet := newWorksheet(snapshot)
		lost = sheet.inherit(earlier)
		return sheet, nil
	}, func(sheet *worksheet) {
		t.replace(sheet)
		t.options.GroupBy, t.source = sheet.snapshot.GroupBy, sheet.snapshot.Source
		if lost > 0 && j == &t.regroup {
			t.app.say(ui.Warn, fmt.Sprintf("Dropped %s, because the causes have changed.", phrase.Count(lost, "mark")))
		}
	})
}

func (t *triage) replace(sheet *worksheet) {
	if t.sheet != nil {
		t.app.work.discard(t.sheet)
	}
	t.sheet, t.unfolded = sheet, false
	t.layOutRows()
	t.table.Select(0)
}

func (t *triage) layOutRows() {
	t.rows = nil
	if t.sheet != nil {
		snapshot := t.sheet.snapshot
		shown, tail := dlq.Fold(snapshot.Causes, 0)
		if t.unfolded {
			shown, tail = snapshot.Causes, dlq.Tail{}
		}
		t.rows = make([]causeRow, len(shown), len(shown)+2)
		for i := range shown {
			t.rows[i] = causeRow{i, i + 1, shown[i].Count}
		}
		if tail.Count > 0 {
			t.rows = append(t.rows, causeRow{len(shown), len(snapshot.Causes), tail.Count})
		}
		if t.sheet.hasUnseen() {
			t.rows = append(t.rows, causeRow{count: max(snapshot.ApproximateDepth-snapshot.Scanned, 0)})
		}
		t.groups.SetLen(len(snapshot.Groups))
		t.byGroup = t.byGroup && len(snapshot.Groups) > 0
	}
	t.table.reset(len(t.rows))
}

func (t *triage) tick() {
	// After a run a queue holds other messages. Those that a stopped run left keep their marks.
	switch {
	case t.changes == t.app.changes, t.app.hasRunOn(t.source):
	case t.trial != nil:
		t.outdateTrial()
	case t.sheet != nil && t.sheet.snapshot.Stored:
		t.changes = t.app.changes
		t.sheet.unmark()
	default:
		t.peek(t.sheet)
		t.replace(nil)
	}
	if row, ok := t.selected(); ok && !row.unseen() && t.app.width >= wideWidth {
		t.sample.show(&t.page, t.sheet, t.sheet.members[row.first][0])
	}
}

func (t *triage) busy() bool { return t.scan.running || t.regroup.running }

func (t *triage) selected() (causeRow, bool) {
	if len(t.rows) == 0 || t.scan.running {
		return causeRow{}, false
	}
	return t.rows[t.table.Cursor()], true
}

func (t *triage) unsaved() string {
	if t.trial != nil && t.scan.running {
		return "The trial is still going, and its handler will be stopped. x stops it and shows the results so far."
	}
	if t.sheet.hasWork() && t.changes == t.app.changes && !t.app.hasRunOn(t.source) {
		return "Your marks on " + t.title() + " have not been run, and will be dropped. No message is changed."
	}
	return ""
}

func (t *triage) open() {
	switch row, _ := t.selected(); {
	case row.tail():
		t.unfolded = true
		t.layOutRows()
	default:
		t.app.push(newMessages(t.app, t.sheet, t.sheet.snapshot.Causes[row.first].Title, t.sheet.members[row.first]))
	}
}

func (t *triage) actions() []action {
	if t.trial != nil {
		return t.trialActions()
	}
	a := t.app
	var work []action
	if t.byGroup {
		work = append(t.groupKeys(), planKey(a, t.sheet))
	} else {
		work = t.causeKeys()
	}
	work = append(work, t.archiveFirstKey())
	if t.sheet != nil && len(t.sheet.snapshot.Groups) > 0 {
		work = append(work, tabKeys("causes/groups", 0, 2, func(int) { t.byGroup = !t.byGroup })...)
	}
	work = append(work, t.filterKey(), on("=", "regroup", "group by a jq expression", t.askGrouping))
	work = allUnless(len(t.rows) == 0, "There are no messages.", work...)
	work = allUnless(t.busy(), "Wait until all is read.", work...)

	stored := t.sheet != nil && t.sheet.snapshot.Stored
	const notQueue = "This is not a queue."
	rescan := on("r R", "scan again", "scan again, keeping the marks", func() { t.peek(t.sheet) }).unless(t.scan.running, "A scan is under way.")
	others := []action{
		t.joinKey(), t.forgetKey(),
		on("L", "", "pick a log group or name a file, and scan again", t.askLogs).unless(t.scan.running, "A scan is under way."),
		on("d", "doctor", "the doctor's findings for this queue", func() { a.push(newDoctor(a, t.source)) }).unless(stored, notQueue),
		on("m", "move", "move everything with a native move task", func() { a.push(newMove(a, t.source)) }).
			unless(stored, notQueue).unless(a.hasRunOn(t.source), queueInUse).unless(t.scan.running, "Wait until the scan has released the messages."),
	}
	if _, guarded := errors.AsType[*dlq.GuardError](t.scan.err); guarded {
		others = slices.Insert(others, 0, on("F", "read anyway", "read the queue anyway, as --force does", t.force))
	}
	var mover ui.Mover = &t.table
	if t.byGroup {
		mover = &t.groups
	}
	if len(t.rows) == 0 && !t.scan.running {
		return slices.Concat([]action{rescan}, others, unlabelled(work))
	}
	return slices.Concat(work, []action{rescan}, others, movement(mover))
}

func (t *triage) filterKey() action {
	return on("/", "filter", "list all messages, and filter them by text or jq", func() {
		all := newMessages(t.app, t.sheet, "All messages", t.sheet.all)
		all.filter.typing = true
		t.app.push(all)
	})
}

func (t *triage) causeKeys() []action {
	row, ok := t.selected()
	marks := markKeys(t.app, t.sheet, t.target())
	return slices.Concat(marks, []action{
		planKey(t.app, t.sheet),
		on("enter", "messages", "list this cause's messages", t.open).unless(ok && row.unseen(), "The scan could not read these messages."),
		on("*", "suggested", "mark every unmarked cause as suggested", t.suggest).unless(ok && !slices.Contains(t.sheet.byCause, nil), "Every cause is marked."),
		tryKey(t.app, t.sheet, t.target()),
		on("y", "", "copy this cause's message IDs", func() {
			var ids strings.Builder
			for _, i := range t.messages() {
				ids.WriteString(t.sheet.snapshot.Entry(i).ID + "\n")
			}
			t.app.copyText("message IDs", ids.String(), "ids.txt")
		}).unless(ok && row.unseen(), "The scan could not read these messages."),
	}, t.table.actions())
}

func (t *triage) force() {
	t.app.confirm("Read it anyway?", paragraph(t.title()+" "+guardReason(t.scan.err)+"."), "Read it", func() {
		t.options.Force = true
		t.peek(t.sheet)
	})
}

func guardReason(err error) string {
	if guard, ok := errors.AsType[*dlq.GuardError](err); ok {
		return guard.Reason
	}
	return ""
}

func (t *triage) askGrouping() {
	t.app.ask(question{
		heading: "Group by", value: t.options.GroupBy, placeholder: ".customerId",
		about: "A jq expression: . is the payload, $attr the attributes and $msg the whole message. Empty goes back to causes.",
		accept: func(expression string) error {
			if expression != "" {
				if err := checkJQ(expression); err != nil {
					return err
				}
			}
			snapshot := t.sheet.snapshot
			t.rebuild(&t.regroup, t.sheet.cloneMarks(), func(ctx context.Context) (*dlq.Snapshot, error) { return snapshot.Regroup(ctx, expression) })
			return nil
		},
	})
}

// checkJQ reports an expression that does not compile.
func checkJQ(expression string) error {
	_, err := dlq.NewMatcher("jq:" + expression)
	return err
}

func (t *triage) guide() ui.Line {
	switch row, _ := t.selected(); {
	case t.trial != nil:
		return t.trialGuide()
	case t.scan.running:
		return tip("Messages are hidden only while they are read. {esc} stops and releases them.")
	case t.regroup.running:
		return ui.Spinner("regrouping")
	case guardReason(t.scan.err) != "":
		return tip("{F} reads it anyway.")
	case len(t.rows) == 0:
		return nil
	case t.byGroup:
		return tip("A message is sent only after the earlier ones of its group have left.")
	case t.markOf(row) == nil && t.wantsFix(row):
		return tip("A field seems to have been renamed. {f} repairs these; {a} archives them.")
	case row.unseen() && t.sheet.unseen == nil:
		return tip("To see these first, {A} archives the queue and goes on to triage the archive.")
	case !t.sheet.hasWork():
		return tip("Mark each cause, or {*} accepts the suggestions. Marks change nothing yet.")
	case t.sheet.marked() < t.sheet.snapshot.Len():
		return tip(fmt.Sprintf("%s of %s marked. Mark more, or {p} reviews the plan.",
			phrase.Number(t.sheet.marked()), phrase.Number(t.sheet.snapshot.Len())))
	case t.sheet.hasUnseen() && t.sheet.unseen == nil:
		return tip("All that were seen are marked. Mark the last row too, or {p} reviews the plan.")
	}
	return tip("All are marked. {p} reviews the plan. {T} tries a cause in your handler first.")
}
