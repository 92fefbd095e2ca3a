package runner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// closer journals each outcome, and deletes the messages that are done.
type closer struct {
	r     *Run
	stage *stage
	// deleted counts this attempt's deletes, without those of stray copies.
	deleted int
	// recent has the latest messages that are done, which the ledger cannot always tell from those of an earlier run.
	// It and older each hold up to holdAhead IDs.
	recent, older map[string]bool
}

func newCloser(r *Run) closer {
	return closer{r: r, stage: &stage{
		r: r, maxMessages: lease.BatchSize, maxBytes: math.MaxInt, workers: 128, delay: 10 * time.Millisecond, work: r.closer.closeBatch,
	}}
}

func (c *closer) add(m *message) {
	if c.r.Deletes() && m.Done() && !c.r.owner.Handled(m.Entry) {
		if c.recent == nil || len(c.recent) >= holdAhead {
			c.older, c.recent = c.recent, map[string]bool{}
		}
		c.recent[strings.Clone(m.id())] = true
	}
	c.stage.add(m)
}

// handled reports whether this attempt is done with a message. SQS may deliver one again, even after its delete. Unlocked.
func (c *closer) handled(candidate decide.Candidate) (handled bool) {
	id := candidate.Message().ID
	c.r.locked(func() {
		_, undeleted := c.r.recovery.undeleted[id]
		handled = undeleted || c.recent[id] || c.older[id]
	})
	return handled || c.r.owner.Handled(candidate.Entry)
}

// line is a message's journal line. For one that an earlier attempt counted, it repeats that attempt's.
func (c *closer) line(m *message) history.Line {
	if earlier, ok := c.r.Undeleted(m.id()); ok {
		return earlier
	}
	line := c.r.Line(m.Decision)
	line.Segment, line.Resent = m.segment, m.resent && m.Outcome == dlqtype.Sent
	return line
}

// closeBatch journals a batch, deletes what is done, and counts it. It is the only place that deletes. Unlocked.
func (c *closer) closeBatch(batch []*message) (then func()) {
	r, recording := c.r, context.WithoutCancel(c.r.calls)
	var (
		lines      []history.Line
		duplicates []decide.Decision
		done       []*message
		ids        []string
	)
	for _, m := range batch {
		if m.unrecorded && !c.deleteUnrecorded(m) {
			// The flow may still be reading the decision.
			r.locked(func() {
				m.Decision = m.InDoubt("the destination accepted the message, but the ledger could not record that; do not resend it")
			})
		}
		if m.Counts() {
			lines = append(lines, c.line(m))
		}
		if m.Outcome == dlqtype.Duplicate {
			duplicates = append(duplicates, m.Decision)
		}
		if m.Done() && r.Deletes() {
			done, ids = append(done, m), append(ids, m.id())
		}
	}
	// What is done is safe elsewhere, so it is deleted even if the history cannot be written.
	stateErr := cmp.Or(r.journal.Write(lines), r.RecordDuplicates(recording, duplicates))
	var (
		failures map[string]error
		late     []string
		deleted  []*idempotency.Entry
		// amended lines replace earlier ones, to say whether the message is still in the queue.
		amended []history.Line
		fatal   error
	)
	if len(ids) > 0 {
		failures, late = r.holder.Delete(ids)
	}
	for _, m := range done {
		_, undeletedBefore := r.Undeleted(m.id())
		switch err := failures[m.id()]; {
		case err == nil:
			if deleted = append(deleted, m.Entry); undeletedBefore {
				amended = append(amended, c.line(m))
			}
		case errors.Is(err, lease.ErrLapsed):
		default:
			if awsx.FateOf(err) == awsx.Barred {
				fatal = err
			}
			if line := c.line(m); m.Kind != decide.Stray {
				line.Undeleted, line.Reason = true, "the message could not be deleted: "+err.Error()
				amended = append(amended, line)
			}
		}
	}
	stateErr = cmp.Or(stateErr, r.Ledger.Deleted(recording, deleted))
	if len(amended) > 0 {
		stateErr = cmp.Or(stateErr, r.journal.Write(amended))
	}
	return func() {
		for _, line := range lines {
			r.tally.Add(line)
		}
		for _, line := range amended {
			if line.Undeleted {
				r.tally.AddUndeleted(line)
			}
		}
		for _, m := range done {
			c.noteDelete(m, failures[m.id()], slices.Contains(late, m.id()))
		}
		for _, m := range batch {
			r.flow.enter(m, retired)
		}
		r.recovery.lapsed()
		r.touched = r.touched || len(deleted) > 0
		if err := cmp.Or(fatal, stateErr); err != nil {
			r.stop(err)
		}
	}
}

// noteDelete counts a delete, and tells the recovery whether it came in time.
func (c *closer) noteDelete(m *message, failure error, late bool) {
	rec, lapsed := &c.r.recovery, errors.Is(failure, lease.ErrLapsed)
	if failure == nil {
		if _, owed := rec.undeleted[m.id()]; owed || m.Kind != decide.Stray {
			c.deleted++
		}
		delete(rec.undeleted, m.id())
	} else if lapsed {
		rec.toForget = append(rec.toForget, m.id())
	}
	switch {
	case m.Kind == decide.Stray:
	case lapsed:
		rec.undeleted[m.id()] = c.line(m)
	case late:
		rec.lateDeletes = append(rec.lateDeletes, m.id())
	}
}

// deleteUnrecorded gives the journal and the ledger one answer for a send that the ledger holds only as a
// claim: it is sent if the message can be deleted now, and else in doubt, as any later run will find it. Unlocked.
func (c *closer) deleteUnrecorded(m *message) bool {
	if !c.r.Deletes() {
		return false
	}
	failures, late := c.r.holder.Delete([]string{m.id()})
	return len(failures)+len(late) == 0
}
