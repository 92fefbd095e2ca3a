package runner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
)

// maxLapses in a row, with no message finished between them, stop a run.
const maxLapses = 5

// lapse is the state of recovering from a lease that ran out, as when a laptop
// sleeps. Anyone may have received the messages meanwhile, so the run drops all
// that it has in memory, and goes on with those that it receives again.
type lapse struct {
	// dropping is true from the lapse until no message is left in memory, and ids names those dropped.
	dropping bool
	ids      []string
	// dropped counts them over all lapses.
	dropped int
	// undeleted has the journal line of each message that was done, but not deleted in time.
	undeleted map[string]history.Line
	// lateDeletes names the messages whose lease ran out while their delete was under way.
	lateDeletes []string

	inARow, outcomesBefore int
}

// leaseLapsed is the check before every claim. It starts the recovery.
func (r *Run) leaseLapsed() bool {
	if r.lapse.dropping || r.holder == nil || r.reading.Err() != nil || !r.holder.Lapsed() {
		return r.lapse.dropping
	}
	r.lapse.dropping = true
	r.intake.over, r.intake.dry = false, false
	r.intake.endPass()
	for _, it := range slices.Concat(r.takeWaiting(), r.flow.twins.TakeAll()) {
		r.proceed(it)
	}
	r.roomy.Broadcast()
	r.wakeDispatcher()
	return true
}

// drop gives an item up without an outcome. If it was selected, the run still owes it one.
func (r *Run) drop(it *decide.Item) {
	id := it.Message().ID
	r.lapse.ids = append(r.lapse.ids, id)
	if !it.Again {
		r.intake.met--
	}
	if it.Rule != decide.NoRule && !it.Again {
		r.intake.awaited[id] = decide.Coverage{Rule: it.Rule, Matched: true}
	}
	if it.Rule != decide.NoRule && !it.Repeat {
		r.intake.selected--
	}
	r.canary.dropped(it)
	r.retire(it)
	if it.Released {
		it.Lane.Out--
		r.pumpLane(it.Lane)
	}
}

// recoverFromLapse waits for a lapse, and reports whether to read the queue again. No receive may be under way.
func (r *Run) recoverFromLapse() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := &r.lapse
	if !r.until(func() bool { return r.reading.Err() != nil || (l.dropping && r.flow.active == 0) }) || r.reading.Err() != nil {
		return false
	}
	if outcomes := r.tally.Outcomes.Total(); outcomes > l.outcomesBefore {
		l.inARow, l.outcomesBefore = 0, outcomes
	}
	if l.inARow++; l.inARow > maxLapses {
		r.stop(fmt.Errorf("the visibility timeout of %s ran out %d times in a row; check the network, and resume with a longer --visibility", r.Plan.Visibility, l.inARow))
		return false
	}
	ids := l.ids
	l.ids, l.dropped, r.intake.exhausted = nil, l.dropped+len(ids), false
	var moveTask error
	r.unlocked(func() {
		r.Warn("the visibility timeout ran out, as after a sleep or an outage, so the messages are received again before any more are sent")
		r.holder.Forget(ids)
		moveTask = (&dlqtype.Proposal{Checks: []dlqtype.Check{r.CheckNoMove(r.reading)}}).Refusal()
	})
	if l.dropping = false; moveTask != nil {
		r.stop(moveTask)
	}
	if r.nothingMoreToSelect() {
		r.closeIntake()
	}
	r.unstall()
	return r.halt == nil
}

// accountForLapses names the messages that another reader may have received after
// this run had sent or archived them. It returns journal lines for those that may still be queued.
func (r *Run) accountForLapses(sawAll bool) (lines []history.Line) {
	l := &r.lapse
	// If every dropped message came back, nobody else was draining the queue.
	if undisturbed := l.dropped > 0 && len(l.undeleted)+len(r.intake.awaited) == 0; !undisturbed {
		r.tally.Exposed = l.lateDeletes
	}
	for _, id := range slices.Sorted(maps.Keys(l.undeleted)) {
		received := r.holder.Holds(id) && !slices.Contains(l.ids, id)
		if !received {
			r.tally.Exposed = append(r.tally.Exposed, id)
		}
		if line := l.undeleted[id]; received || !sawAll {
			line.Undeleted, line.Reason = true, "its visibility timeout ran out before the delete, so it may still be in the queue"
			r.tally.Linger(line)
			lines = append(lines, line)
		}
	}
	return lines
}
