package dlq

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	speedWindow     = 3 * time.Second
	recentAttention = 5
)

// meter measures the speed between the moments that someone asks for it.
type meter struct {
	marks []meterMark
	// watchingUntil is set while the run lingers.
	watchingUntil time.Time
}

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
func (r *Run) Progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes, attention := r.tally.outcomes, r.tally.attention
	progress := Progress{
		Outcomes: outcomes, Actions: r.actionProgress(),
		Rate: r.rate, Speed: r.meter.speed(outcomes.Done()), Throttled: r.pacer.Throttled(),
		Canary: cmp.Or(r.canary.verdict, CanaryNone), CanarySent: len(r.canary.sent), CanaryReason: r.canary.reason,
		Bounced:      len(r.watch.bounces),
		Destinations: slices.SortedFunc(maps.Values(r.watch.depths), func(a, b QueueDepth) int { return cmp.Compare(a.ARN, b.ARN) }),
		Attention:    slices.Clone(attention[max(0, len(attention)-recentAttention):]),
	}
	for _, action := range progress.Actions {
		progress.Expected += action.Expected
	}
	progress.Phase, progress.Until = r.phase()
	if left := progress.Expected - outcomes.Total(); progress.Phase == PhaseRunning && progress.Speed > 0 {
		progress.TimeLeft = time.Duration(float64(left) / progress.Speed * float64(time.Second))
	}
	return progress
}

func (r *Run) actionProgress() []ActionProgress {
	var actions []ActionProgress
	for i, rule := range r.rules {
		if rule.Action == Leave {
			continue
		}
		at := slices.IndexFunc(actions, func(a ActionProgress) bool { return a.Action == rule.Action })
		if at < 0 {
			at, actions = len(actions), append(actions, ActionProgress{Action: rule.Action})
		}
		outcomes := r.tally.byRule[i]
		actions[at].Outcomes = actions[at].Outcomes.plus(outcomes)
		if r.result != nil && r.result.Complete {
			actions[at].Expected += outcomes.Total()
		} else {
			actions[at].Expected += max(r.expected[i], outcomes.Total())
		}
	}
	return actions
}

func (r *Run) phase() (Phase, time.Time) {
	switch {
	case r.result != nil:
		return PhaseFinished, time.Time{}
	case r.halt != nil:
		return PhaseStopping, time.Time{}
	case r.paused:
		return PhasePaused, time.Time{}
	case r.canary.asking && !r.canary.approved:
		return PhaseApproval, time.Time{}
	case r.outbox.unreachable:
		return PhaseUnreachable, time.Time{}
	case r.lapse.dropping || r.blind():
		return PhaseBlind, time.Time{}
	case r.canary.gated && !r.canary.asking:
		return PhaseCanary, r.canary.watchingUntil
	case !r.meter.watchingUntil.IsZero():
		return PhaseWatching, r.meter.watchingUntil
	case !r.intake.waitingUntil.IsZero():
		return PhaseWaiting, r.intake.waitingUntil
	}
	return PhaseRunning, time.Time{}
}
