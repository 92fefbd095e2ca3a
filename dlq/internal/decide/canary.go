package decide

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/drain"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
)

// HoldAhead is how many messages a run holds beyond those that it is sending, so as to receive the bounces that land behind them.
const HoldAhead = 10_000

// WatchFor is the default watch: what the slowest bounce takes, and a margin.
func WatchFor(bounce time.Duration) time.Duration {
	if bounce == 0 {
		return 0
	}
	return bounce + min(15*time.Second, max(2*time.Second, bounce/5)).Round(time.Second)
}

// checkCanary says whether the canary can reach a verdict, and how soon. It also refuses logs that cannot be used.
func (f *forecast) checkCanary(ctx context.Context, watch time.Duration) ([]dlqtype.Check, error) {
	plan := &f.Plan
	if !plans.Sends(plan) || plan.Canary <= 0 && len(plan.Logs)+len(plan.Join) == 0 {
		return nil, nil
	}
	logs, err := f.openLogs(ctx)
	if err == nil && logs == nil && len(plan.Join) > 0 {
		err = usage.Errorf("--join says what to look for in the consumer's log, and no log is known; name it with --logs")
	}
	if err != nil || plan.Canary <= 0 || (plan.Watch == 0 && f.unread == 0 && f.tally.Outcomes.Sent <= plan.Canary) {
		return nil, err
	}
	check := func(status dlqtype.CheckStatus, format string, args ...any) ([]dlqtype.Check, error) {
		return []dlqtype.Check{{Name: "canary", Status: status, Summary: fmt.Sprintf(format, args...)}}, nil
	}
	for _, to := range slices.SortedFunc(maps.Keys(f.destinations), func(a, b *dest.Destination) int { return cmp.Compare(a.Name, b.Name) }) {
		switch why := f.hidesVerdict(ctx, to, watch); {
		case why == "":
		case logs != nil && watch > 0 && to.Kind == dest.Queue:
			return check(dlqtype.CheckWarning, "the canary can pass only if the consumer logs a success for each message: %s", why)
		default:
			return check(dlqtype.CheckWarning, "the canary cannot pass, and will end unchecked: %s", why)
		}
	}
	switch {
	case watch <= 2*drain.CountsSettle:
		return nil, nil
	case logs != nil:
		return check(dlqtype.CheckOK, "the watch ends early if logs, queue counts or metrics show the result")
	}
	return check(dlqtype.CheckOK, "the watch ends early if queue counts or metrics show the result; the consumer's log is not known")
}

// hidesVerdict says why a failure at a destination could not be ruled out.
func (f *forecast) hidesVerdict(ctx context.Context, to *dest.Destination, watch time.Duration) string {
	if to.RunsConsumer() {
		return ""
	}
	returns := slices.DeleteFunc(slices.Clone(to.Returns(ctx)), func(back dest.Return) bool { return back.DeadLetterARN == "" })
	if len(returns) == 0 {
		return "no dead-letter queue is known for " + awsx.Name(to.Name)
	}
	for _, back := range returns {
		name := awsx.Name(back.DeadLetterARN)
		// A source that cannot be read to its end still gives evidence by its depth, unless nothing is deleted.
		unreadable := f.Queue != nil && f.Queue.ARN == back.DeadLetterARN && f.Plan.Keep && (f.Queue.FIFO || f.Queue.Depth() > HoldAhead)
		switch {
		case back.After == 0 && f.Plan.Watch == 0:
			return fmt.Sprintf("undlq cannot tell how long a failed message takes to reach %s; %s", name, advice.LongerWatch.In(ctx))
		case watch < back.After && (back.Via == nil || watch <= drain.CountsSettle):
			return fmt.Sprintf("the watch of %s is shorter than the %s that a failed message takes to come back", watch, back.After)
		case unreadable:
			return "the messages kept in " + name + " would hide any that come back"
		}
	}
	return ""
}

// checkLastCanary reminds whoever resumes a run, who may not be who started it, that its canary failed.
func (j *Job) checkLastCanary() []dlqtype.Check {
	if j.Resumed == nil || j.Resumed.Record.Result == nil || j.Resumed.Record.Result.Canary != dlqtype.CanaryBounced {
		return nil
	}
	return []dlqtype.Check{{Name: "canary", Status: dlqtype.CheckWarning, Summary: "this run's last canary bounced: " + j.Resumed.Record.Result.CanaryReason}}
}
