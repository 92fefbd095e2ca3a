package runner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
)

// maxLapses in a row, with no message finished between them, stop a run.
const maxLapses = 5

// recovery deals with a lease that ran out, as when a laptop sleeps. Anyone may have
// received the messages meanwhile, so the run drops all that it has in memory, and goes
// on with those that it receives again.
type recovery struct {
	r *Run
	// lapses counts the lapses, and recoveries those that the run has got over.
	lapses, recoveries int
	// toForget names the messages whose receipt handles are stale. unguarded counts, over all lapses, those that any reader could have taken.
	toForget  []string
	unguarded int
	// undeleted has the journal line of each message that was done, but not deleted in time.
	undeleted map[string]history.Line
	// lateDeletes names the messages whose lease ran out while their delete was under way.
	lateDeletes []string

	inARow, outcomesBefore int
}

// lapsed is the check before every claim. It starts the recovery.
func (rec *recovery) lapsed() bool {
	r := rec.r
	if r.state == running && r.holder != nil && r.holder.Lapsed() {
		rec.lapses++
		r.setState(recovering)
	}
	return r.state == recovering
}

// pending reports a lapse that the run has not got over, and never will if it has stopped since.
func (rec *recovery) pending() bool { return rec.lapses > rec.recoveries }

// drop notes a message that was given up without an outcome. If it was selected, the run still owes it one.
func (rec *recovery) drop(m *message) {
	in := &rec.r.intake
	rec.toForget = append(rec.toForget, m.id())
	if m.Kind == decide.Stray {
		return
	}
	if in.met--; m.Kind != decide.Skip {
		in.awaited[m.id()] = decide.Coverage{Rule: m.Rule, Matched: true}
	}
	if m.Counts() {
		in.selected--
		rec.r.Retract(m.Decision)
	}
}

// awaitsDelete is unlocked.
func (rec *recovery) awaitsDelete(id string) (awaits bool) {
	rec.r.locked(func() { _, awaits = rec.undeleted[id] })
	return awaits
}

// await waits for a lapse, and reports whether to read the queue again. It is unlocked, and no receive may be under way.
func (rec *recovery) await() bool {
	r := rec.r
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.until(func() bool { return r.state == recovering && r.flow.active == 0 }) {
		return false
	}
	if outcomes := r.tally.Outcomes.Total(); outcomes > rec.outcomesBefore {
		rec.inARow, rec.outcomesBefore = 0, outcomes
	}
	if rec.inARow++; rec.inARow > maxLapses {
		r.stop(fmt.Errorf("the visibility timeout of %s ran out %d times in a row; check the network, and resume with a longer --visibility", r.Plan.Visibility, rec.inARow))
		return false
	}
	ids := rec.toForget
	rec.toForget = nil
	var (
		visible  int
		moveTask error
	)
	r.unlocked(func() {
		r.Warn("the visibility timeout ran out, as after a sleep or an outage, so the messages are received again before any more are sent")
		visible = r.holder.Forget(ids)
		moveTask = r.MoveTaskRunning(r.reading)
	})
	if moveTask != nil {
		r.stop(moveTask)
	}
	rec.recoveries, rec.unguarded = rec.recoveries+1, rec.unguarded+visible
	r.setState(running)
	r.intake.endIfAllSelected()
	r.flow.notify()
	return !r.stopped()
}

// account names the messages that another reader may have received after this run had
// sent or archived them. It returns journal lines for those that may still be queued.
func (rec *recovery) account(sawAll bool) (lines []history.Line) {
	r := rec.r
	// If messages lay visible and every one came back, nobody else was draining the queue.
	// A FIFO group can hide them from that reader, so there it shows nothing.
	if undisturbed := rec.unguarded > 0 && !r.Queue.FIFO && len(rec.undeleted)+len(r.intake.awaited) == 0; !undisturbed {
		r.tally.Exposed = rec.lateDeletes
	}
	for _, id := range slices.Sorted(maps.Keys(rec.undeleted)) {
		receivedAgain := r.holder.Holds(id) && !slices.Contains(rec.toForget, id)
		if !receivedAgain {
			r.tally.Exposed = append(r.tally.Exposed, id)
		}
		// A run that has stopped does not read again, so its reading may be older than the lapse.
		if line := rec.undeleted[id]; receivedAgain || !sawAll || r.stopReason != nil {
			line.Undeleted, line.Reason = true, "the visibility timeout ran out before the delete, so the message may still be in the queue"
			r.tally.AddUndeleted(line)
			lines = append(lines, line)
		}
	}
	return lines
}
