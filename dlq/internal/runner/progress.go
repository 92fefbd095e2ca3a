package runner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/results"
)

const (
	speedWindow     = 3 * time.Second
	recentAttention = 5
)

// meter measures the speed between the moments that someone asks for it.
type meter struct{ marks []meterMark }

type meterMark struct {
	at   time.Time
	done int
}

func (m *meter) speed(done int) float64 {
	now := time.Now()
	if len(m.marks) == 0 || now.Sub(m.marks[len(m.marks)-1].at) >= speedWindow/30 {
		m.marks = append(m.marks, meterMark{at: now, done: done})
	}
	for len(m.marks) > 1 && now.Sub(m.marks[1].at) >= speedWindow {
		m.marks = m.marks[1:]
	}
	if elapsed := now.Sub(m.marks[0].at); elapsed >= speedWindow/10 {
		return float64(done-m.marks[0].done) / elapsed.Seconds()
	}
	return 0
}

// Progress is cheap enough to call for every frame.
func (r *Run) Progress() dlqtype.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes, attention := r.tally.Outcomes, r.tally.Attention
	progress := dlqtype.Progress{
		Outcomes: outcomes, Actions: r.actionProgress(),
		Rate: r.sender.rate, Speed: r.meter.speed(outcomes.Done()), Throttled: r.sender.pacer.Throttled(),
		Canary: r.canary.verdict, CanarySent: len(r.canary.sent), CanaryReason: r.canary.reason,
		Bounced:      len(r.watch.bounces),
		Destinations: slices.SortedFunc(maps.Values(r.watch.depths), func(a, b dlqtype.QueueDepth) int { return cmp.Compare(a.ARN, b.ARN) }),
		Attention:    slices.Clone(attention[max(0, len(attention)-recentAttention):]),
	}
	if r.canary.state == picking || r.canary.state == watching {
		progress.Canary, progress.CanaryReason = dlqtype.CanaryNone, "" // The verdict so far is an earlier attempt's.
	}
	for _, action := range progress.Actions {
		progress.Expected += action.Expected
	}
	progress.Phase, progress.Until = r.phase()
	if left := progress.Expected - outcomes.Total(); progress.Phase == dlqtype.PhaseRunning && progress.Speed > 0 {
		progress.TimeLeft = time.Duration(float64(left) / progress.Speed * float64(time.Second))
	}
	return progress
}

func (r *Run) actionProgress() []dlqtype.ActionProgress {
	var actions []dlqtype.ActionProgress
	for i, rule := range r.Rules {
		if rule.Action == dlqtype.Leave {
			continue
		}
		at := slices.IndexFunc(actions, func(a dlqtype.ActionProgress) bool { return a.Action == rule.Action })
		if at < 0 {
			at, actions = len(actions), append(actions, dlqtype.ActionProgress{Action: rule.Action})
		}
		outcomes := r.tally.ByRule[i]
		actions[at].Outcomes = results.Sum(actions[at].Outcomes, outcomes)
		if r.result != nil && r.result.Complete {
			actions[at].Expected += outcomes.Total()
		} else {
			actions[at].Expected += max(r.Expected[i], outcomes.Total())
		}
	}
	return actions
}

func (r *Run) phase() (dlqtype.Phase, time.Time) {
	switch {
	case r.state == finished:
		return dlqtype.PhaseFinished, time.Time{}
	case r.stopReason != nil:
		return dlqtype.PhaseStopping, time.Time{}
	case r.paused:
		return dlqtype.PhasePaused, time.Time{}
	case r.canary.awaitsApproval():
		return dlqtype.PhaseApproval, time.Time{}
	case r.sender.unreachable:
		return dlqtype.PhaseUnreachable, time.Time{}
	case r.state == recovering || r.watch.blind():
		return dlqtype.PhaseBlind, time.Time{}
	case r.canary.state == picking || r.canary.state == watching:
		return dlqtype.PhaseCanary, r.canary.watchingUntil
	case !r.watch.until.IsZero():
		return dlqtype.PhaseWatching, r.watch.until
	case !r.intake.waitingUntil.IsZero():
		return dlqtype.PhaseWaiting, r.intake.waitingUntil
	}
	return dlqtype.PhaseRunning, time.Time{}
}
