// Package verify finds out what became of the messages that a run sent: which were consumed, which came back, and which are not known yet.
package verify

import (
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	minInterval, maxInterval = 5 * time.Second, time.Minute
	// patience is how long a wait goes on once a verdict is overdue and no queue is shrinking. It outlasts CloudWatch's lag.
	patience = 5 * time.Minute
)

// verifier holds what lasts from one check to the next.
type verifier struct {
	ws      *workspace.Workspace
	options dlqtype.VerifyOptions
	run     *history.Record
	running bool
	// target reads the destinations, with the profile that the run sent with.
	target *awsx.Clients
	routes map[string]*route
	// depths are those of the dead-letter queues at their last scan.
	depths map[string]int
	// due is the latest time at which there was reason to expect news.
	due time.Time
}

// Verify says what became of the messages that a run sent. Beside an error it returns the last check that ended, if there is one.
func Verify(ctx context.Context, ws *workspace.Workspace, options dlqtype.VerifyOptions) (*dlqtype.Verification, error) {
	v, err := newVerifier(ctx, ws, options)
	if err != nil {
		return nil, err
	}
	var last *dlqtype.Verification
	for began := time.Now(); ; {
		checkBegan := time.Now()
		result, err := v.check(ctx)
		switch {
		case err == nil:
			last = result
		case last == nil || ctx.Err() != nil || awsx.IsLoginError(err):
			return last, err
		default:
			ws.Warnf("a check failed, and is tried again: %v", err)
		}
		if !options.Wait || !v.worthWaiting(last) {
			return last, err
		}
		if options.Progress != nil {
			options.Progress(last)
		}
		// A check that takes long leaves the dead-letter queue alone for as long.
		if err := pause.For(ctx, max(min(time.Since(began)/10, maxInterval), minInterval, time.Since(checkBegan))); err != nil {
			return last, err
		}
	}
}

func newVerifier(ctx context.Context, ws *workspace.Workspace, options dlqtype.VerifyOptions) (v *verifier, err error) {
	// A bad log or expression is refused even if nothing is left to look for.
	if _, err := scan.NewLogReader(ctx, ws, nil, options.Logs, options.Join); err != nil {
		return nil, err
	}
	v = &verifier{ws: ws, options: options, routes: map[string]*route{}, depths: map[string]int{}, due: time.Now()}
	if v.run, err = history.Load(ctx, ws, options.Run); err != nil {
		return nil, err
	}
	v.inheritLogs(ctx)
	v.target, err = ws.ClientsOf(ctx, v.run.Plan.ToProfile)
	return v, err
}

func (v *verifier) check(ctx context.Context) (_ *dlqtype.Verification, err error) {
	// Another machine may have gone on with the run.
	run, err := history.Reload(ctx, v.ws, v.run)
	if err != nil {
		return nil, err
	}
	v.run = run
	var journal *history.Journal
	if !v.run.Finished() {
		if journal, err = history.ReadJournal(ctx, v.ws, v.run); err != nil {
			return nil, err
		}
	}
	summary := history.Summarize(ctx, v.ws, v.run, journal)
	c := &check{verifier: v, doubts: map[*Send]doubt{}, errors: map[*Send]string{}, returned: map[*Send]*origin.Letter{}}
	if c.sends, err = Recall(ctx, v.ws, []*history.Record{v.run}, nil, func(err error) { c.unread = err }); err != nil {
		return nil, err
	}
	// A scan would hide bounces from the run's own watch.
	if v.running = summary.Status == dlqtype.RunActive; v.running {
		v.due = time.Now()
		return c.result(ctx, summary), nil
	}
	if err := c.askAWS(ctx); err != nil {
		return nil, err
	}
	if len(c.sends.All) > 0 {
		if err := history.SaveVerification(ctx, v.ws, v.run, c.sends.toStore()); err != nil {
			v.ws.Warnf("the verification was not recorded, so a report may not show it: %v", err)
		}
	}
	return c.result(ctx, summary), nil
}

func (v *verifier) worthWaiting(last *dlqtype.Verification) bool {
	times, open := []time.Time{v.due}, v.running
	for _, group := range last.PendingBecause {
		times, open = append(times, group.Until), open || !group.Final
	}
	for _, r := range v.routes {
		for _, c := range r.consumers {
			times = append(times, c.shrank)
		}
	}
	v.due = slices.MaxFunc(times, time.Time.Compare)
	return open && time.Since(v.due) < patience
}
