package tui

import (
	"context"
	"slices"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// verifyScreen follows a run's sends, as verify --wait does.
type verifyScreen struct {
	page
	source  string
	options dlq.VerifyOptions
	job     job
	result  *dlq.Verification
	scroll  ui.Scroller
}

func verifyKey(a *app, run, source string, sent int) action {
	return on("v", "verify", "whether what this run sent was consumed, or came back", func() {
		v := &verifyScreen{page: a.newPage(), source: source, options: dlq.VerifyOptions{Run: run, Wait: true, Logs: a.options.Logs, Join: a.options.Join}}
		v.check()
		a.push(v)
	}).unless(sent == 0, "This run sent nothing.")
}

func (v *verifyScreen) title() string { return "Verify" }
func (v *verifyScreen) queue() string { return v.source }

func (v *verifyScreen) check() {
	engine, options := v.app.engine, v.options
	load(&v.job, &v.page, func(ctx context.Context) (*dlq.Verification, error) {
		options.Progress = func(result *dlq.Verification) { v.report(ctx, func() { v.result = result }) }
		return engine.Verify(ctx, options)
	}, func(result *dlq.Verification) { v.result = result })
}

// bounceQueue is where the first bounce that no later run has taken is, if there is one.
func (v *verifyScreen) bounceQueue() string {
	if v.result != nil {
		if at := slices.IndexFunc(v.result.Bounces, func(b dlq.Bounce) bool { return b.LaterRun == "" }); at >= 0 {
			return v.result.Bounces[at].Queue
		}
	}
	return ""
}

func (v *verifyScreen) actions() []action {
	a, queue := v.app, v.bounceQueue()
	return append([]action{
		on("enter", "report", "write the report of this run", func() { a.push(newReport(a, dlq.ReportOptions{Runs: []string{v.options.Run}})) }),
		on("o", "open", "open the queue that messages came back to", func() {
			v.job.stop() // Its readings would hide messages from the scan.
			a.push(newTriage(a, queue))
		}).unless(queue == "", "No message is waiting after a bounce."),
		on("r R", "check again", "check now, and go on checking", v.check),
		on("L", "logs", "name the consumer's log group or a file, and check again", v.askLogs),
	}, movement(&v.scroll)...)
}

func (v *verifyScreen) askLogs() {
	v.app.askLogs(v.source, "The CloudWatch log group of the consumer, or a local log file.", func(logs []string) {
		v.options.Logs = logs
		v.check()
	})
}

func (v *verifyScreen) guide() ui.Line {
	switch {
	case v.bounceQueue() != "":
		return tip("{o} opens the queue that they came back to.")
	case v.job.running:
		return tip("undlq keeps checking until no message is pending. No queue is changed.")
	case v.result != nil && v.result.OK():
		return tip("{enter} writes the report.")
	}
	return tip("{r} checks again.")
}

func (v *verifyScreen) draw(width, height int) []ui.Line {
	w, h := ui.Inside(width, height)
	panel := ui.Panel{Title: ui.Title.S("Sent from " + shortName(v.source)), Focused: true}
	if v.result == nil {
		return panel.Draw(waiting(&v.job, "checking", "", w, h), width, height)
	}
	s := sheet{width: w}
	s.wrap(styled(present.Verified(v.result)))
	s.gap()
	s.failure(v.job.err)
	s.list(present.Verification(v.result, maxAttention)...)
	body := v.scroll.Draw(s.lines, h)
	if panel.Aside, panel.Foot = ui.Dim.S("as of "+present.Clock(v.result.Checked)+" UTC"), v.scroll.Position(); v.job.running {
		panel.Aside = ui.Dots(ui.Spinner("following"), panel.Aside)
	}
	return panel.Draw(body, width, height)
}
