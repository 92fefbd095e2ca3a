package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/setting"
	"github.com/undlq/undlq/tui/internal/ui"
)

// moveScreen follows a queue's running move task, whoever started it, or else offers to start one.
type moveScreen struct {
	page
	commandLine
	source  string
	options dlq.MoveOptions

	job          job
	proposal     *dlq.MoveProposal
	confirmation typedName
	// earlier is the last task, if it had ended before this screen opened.
	earlier *dlq.Move
	scroll  ui.Scroller

	starting   bool
	task       *dlq.Move
	cancelling job
}

func newMove(a *app, queue string) *moveScreen {
	m := &moveScreen{
		page: a.newPage(), commandLine: a.commandsFor(queue), source: queue,
		options: dlq.MoveOptions{Queue: queue, Ledger: a.options.Defaults.Ledger}, confirmation: newTypedName(queue),
	}
	m.check()
	return m
}

func (m *moveScreen) title() string { return "Move task" }
func (m *moveScreen) queue() string { return m.source }

func (m *moveScreen) check() {
	engine, options := m.app.engine, m.options
	m.proposal, m.task = nil, nil
	m.confirmation.field.Set("")
	load(&m.job, &m.page, func(ctx context.Context) (func(), error) {
		// If the status cannot be read, the checks below say so.
		last, _ := engine.MoveStatus(ctx, options.Queue)
		if last != nil && last.Active() {
			return func() { m.follow(last) }, nil
		}
		proposal, err := engine.CheckMove(ctx, options)
		return func() { m.proposal, m.earlier = proposal, last }, err
	}, func(show func()) { show() })
}

// start does not use a job, whose result quitting would drop: the task may exist, and shutdown must say so.
func (m *moveScreen) start() {
	a, engine, options := m.app, m.app.engine, m.options
	m.starting = true
	if !slices.Contains(a.moves, m) {
		a.moves = append(a.moves, m)
	}
	a.work.jobs++
	a.work.run(func() {
		task, err := engine.StartMove(m.ctx, options)
		a.work.post(func() {
			a.work.jobs--
			if m.starting = errors.Is(err, context.Canceled); err != nil {
				m.proposal, m.job.err = nil, err
				return
			}
			a.changes++
			m.follow(task)
			// Going back to the causes would scan again, and so hide messages from the task.
			if at := slices.Index(a.stack, screen(m)); at > 1 {
				a.remove(a.stack[at-1])
			}
		})
	})
}

// mayBeRunning reports whether a task that was started here was not seen to end.
func (m *moveScreen) mayBeRunning() bool { return m.starting || m.task != nil && m.task.Active() }

func (m *moveScreen) follow(task *dlq.Move) {
	engine, from := m.app.engine, *task
	m.task = task
	load(&m.job, &m.page, func(ctx context.Context) (*dlq.Move, error) {
		return engine.WaitMove(ctx, &from, dlq.WaitMoveOptions{Progress: func(now dlq.Move) {
			m.report(ctx, func() { m.task = &now })
		}})
	}, func(ended *dlq.Move) {
		m.task = ended
		m.app.changes++
	})
}

func (m *moveScreen) cancelTask() {
	m.app.confirm("Cancel the move task?", paragraph("Messages that were moved are not moved back. The rest stay in "+shortName(m.source)+"."), "Cancel the task", func() {
		engine := m.app.engine
		attempt(&m.cancelling, &m.page, "Not cancelled", func(ctx context.Context) (*dlq.Move, error) {
			return engine.CancelMove(ctx, m.source)
		}, m.follow)
	})
}

func (m *moveScreen) blocker() string {
	switch {
	case m.app.engine.ReadOnly(m.source):
		return "READ-ONLY: no move task can be started."
	case m.job.err != nil:
		return "No move task was started."
	case m.proposal != nil && m.proposal.Refusal() != nil:
		return "A move task cannot work here. Triage the queue and redrive it instead."
	}
	return ""
}

func (m *moveScreen) input() *ui.Input {
	if m.task != nil || m.starting || m.blocker() != "" {
		return nil
	}
	return m.confirmation.field
}

func (m *moveScreen) actions() []action {
	if m.task != nil {
		return []action{
			on("x", "cancel task", "ask SQS to stop the task", m.cancelTask).
				unless(m.app.engine.ReadOnly(m.source), "READ-ONLY: no move task can be cancelled.").
				unless(m.task.Status != dlq.MoveRunning, "The task is not running."),
			on("r R", "look again", "refresh, or start another task", m.check).unless(m.job.running, "The task is being followed."),
		}
	}
	return slices.Concat(allUnless(m.starting, "The task is starting.",
		on("enter", "start", "start the move task", m.start).unless(m.blocker() != "", m.blocker()).
			unless(m.proposal == nil, "The checks are still running.").unless(!m.confirmation.matches(), m.confirmation.prompt()),
		on("tab", "rate", "change the rate", m.askRate),
		on("ctrl+t", "destination", "move the messages to another queue", m.askDestination),
		on("ctrl+r r", "", "check again", m.check),
		on("esc", "back", "back", m.app.back),
	), movement(&m.scroll))
}

func (m *moveScreen) askRate() {
	m.app.ask(question{heading: "Rate", about: fmt.Sprintf("Messages a second, from 1 to %d.", dlq.MaxMoveRate),
		placeholder: strconv.Itoa(dlq.DefaultMoveRate), accept: func(text string) error {
			rate, err := setting.ParseMoveRate(cmp.Or(text, strconv.Itoa(dlq.DefaultMoveRate)))
			if err != nil {
				return err
			}
			m.options.Rate = rate
			m.check()
			return nil
		}})
}

func (m *moveScreen) askDestination() {
	m.app.ask(question{heading: "Move to", about: "A queue's name, URL or ARN. Empty returns each message to its own source.",
		value: m.options.To, names: m.app.queueNames(), accept: func(to string) error {
			m.options.To = to
			m.check()
			return nil
		}})
}

func (m *moveScreen) guide() ui.Line {
	switch {
	case m.task == nil:
		return tip("SQS moves every message: no selection, no fix, no canary.")
	case m.task.Active():
		return tip("SQS runs this task, so it continues if you leave or quit.")
	}
	return nil
}

func (m *moveScreen) draw(width, height int) []ui.Line {
	panel := ui.Panel{Title: ui.Title.S("Move task on " + shortName(m.source))}
	s := sheet{width: width - 4}
	if m.task != nil {
		m.describeTask(&s)
		panel.Focused = true
		return panel.Draw(s.lines, width, height)
	}
	confirm := m.confirmation.draw(present.MoveStakes, m.blocker(), !m.starting, width)
	height -= len(confirm)
	switch {
	case m.starting:
		s.add(ui.Spinner("Starting"))
	case m.proposal == nil:
		s.add(waiting(&m.job, "checking", "", s.width, height-2)...)
	default:
		s.wrap(styled(present.MoveProposal(m.proposal)))
		if m.earlier != nil {
			s.field("Before", ui.Dim.F("a task started at %s: %s, %s moved", present.Clock(m.earlier.Started), strings.ToLower(string(m.earlier.Status)), phrase.Number(m.earlier.Moved)))
		}
		s.gap()
		s.checks(m.proposal.Checks, dlq.CheckFailed, dlq.CheckWarning, dlq.CheckUnchecked, dlq.CheckOK)
	}
	body := m.scroll.Draw(s.lines, height-2)
	panel.Foot = m.scroll.Position()
	return append(panel.Draw(body, width, height), confirm...)
}

func (m *moveScreen) describeTask(s *sheet) {
	task := m.task
	s.wrap(styled(present.Move(task)))
	if m.job.err != nil {
		s.wrap(ui.Warn.S("! The task's status can no longer be read, so this may be out of date."))
		s.failure(m.job.err)
	} else if m.job.running {
		s.add(ui.Spinner("Following the task"))
	}
	s.gap()
	s.add(progressLine("moved", ui.Good, task.Moved, present.MoveTotal(task), s.width))
	s.gap()
	s.field("Failure", ui.Bad.S(task.FailureReason))
	to, limit := "each message's own source", "a rate that SQS chooses"
	if task.To != "" {
		to = awsx.Name(task.To)
	}
	if task.Rate > 0 {
		limit = fmt.Sprintf("%d/s", task.Rate)
	}
	s.field("To", ui.Plain.S(to))
	pace := ui.Plain.S(limit)
	if task.Active() {
		pace = ui.Dots(pace, styled(present.Speed(task.Speed, task.TimeLeft)))
	}
	s.field("Pace", pace)
	s.field("Started", ui.Plain.S(present.Clock(task.Started)+" UTC"))
	s.fields("Next", ui.Plain, task.Advice)
}
