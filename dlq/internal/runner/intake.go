package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
)

const (
	holdAhead      = decide.HoldAhead
	holdAheadBytes = 48 << 20
	// unpacedAhead is all that is needed to keep every connection busy.
	unpacedAhead = 5_000
	// maxOutage is how long receives may fail before a run gives up.
	maxOutage = 5 * time.Minute
)

// intake reads the source, has each message decided, and admits it to the flow.
type intake struct {
	r *Run
	// capacity is signalled apart from Run.changed, as a hundred receivers can wait for it.
	capacity *sync.Cond
	// awaited has the named messages that have not been received.
	awaited map[string]decide.Coverage
	// over means that no more messages will be selected, and sourceIdle that the source has shown all that it can for now.
	over, sourceIdle bool
	// wasOver outlasts a lapse, after which only what was selected before is selected again.
	wasOver bool
	// endPass ends this reading of the queue.
	endPass context.CancelFunc
	// exhausted means that the source was read to its end, with this reach.
	exhausted bool
	reach     lease.Reach
	// deciding counts the batches between a receive and their admission.
	deciding int
	// shownDepth is the depth that was confirmed. met counts the messages from before the run, and selected the run's own.
	shownDepth, met, selected int
	// later counts the messages that arrived after the attempt began, other than its own bounces.
	later        atomic.Int64
	waitingUntil time.Time
}

func (in *intake) begin() {
	r := in.r
	in.awaited = r.Named
	if r.Set != nil || !r.Exact || r.Resumed != nil {
		// The run judges again all that its survey passed over.
		r.WhereErrors.Store(0)
	}
	if r.Resumed != nil {
		in.selected = len(r.Resumed.Done)
	}
	in.endIfAllSelected()
}

func (in *intake) end() { in.over, in.wasOver = true, true }

// restart ends the reading at a lapse. read begins another once the run has recovered.
func (in *intake) restart() {
	in.over, in.sourceIdle, in.exhausted = false, false, false
	in.endPass()
}

// awaitsOnlyNamed reports that no message but the awaited ones can still be selected.
func (in *intake) awaitsOnlyNamed() bool { return in.wasOver || in.r.Bounded() }

func (in *intake) endIfAllSelected() {
	if in.deciding > 0 || !in.awaitsOnlyNamed() || in.r.state == recovering || len(in.r.recovery.undeleted) > 0 {
		return
	}
	for _, covered := range in.awaited {
		if in.r.Owed(covered) {
			return
		}
	}
	in.end()
}

func (in *intake) full() bool {
	r, limit := in.r, holdAhead
	if r.sender.pacer.Unlimited() || !plans.Sends(&r.Plan) {
		limit = unpacedAhead
	}
	return r.flow.active >= limit || r.flow.bytes >= holdAheadBytes
}

// read is unlocked, as is all that follows unless it says otherwise.
func (in *intake) read() {
	r := in.r
	if r.Set == nil {
		for in.readQueue(); r.recovery.await(); {
			in.readQueue()
		}
		return
	}
	in.endReading(r.reading, lease.Reach{}, decide.InBatches(r.Set.All(), func(batch []*dlqtype.Message) error {
		if err := in.awaitCapacity(r.reading); err != nil {
			return err
		}
		_, err := in.take(batch)
		return err
	}))
}

// readQueue reads what the run covers, and then watches for bounces, until a lease lapses.
func (in *intake) readQueue() {
	r := in.r
	pass, cancel := context.WithCancel(r.reading)
	defer cancel()
	r.locked(func() {
		if in.endPass = cancel; r.state == recovering {
			cancel()
		}
		r.watch.readingSource(true)
	})
	reader := lease.Reader{
		Take: in.take, Room: in.awaitCapacity, Outage: maxOutage,
		// One more second lets a message whose holder has just died come back.
		Patience: r.holder.Visibility + time.Second,
		// A duplicate that awaits its keeper is itself waiting for the reading, which must not wait for it in turn.
		Busy: func() (busy bool) {
			r.locked(func() { busy = r.flow.active > r.flow.in[awaitingKeeper]+r.flow.strays })
			return busy
		},
		Strays: func() (strays int) { r.locked(func() { strays = r.flow.strays }); return strays },
		Awaited: func() (awaited int) {
			r.locked(func() {
				if !in.over && in.awaitsOnlyNamed() {
					awaited = len(in.awaited) + len(r.recovery.undeleted)
				}
			})
			return awaited
		},
		Idle:    func() { r.locked(func() { in.sourceIdle = true; r.flow.notify() }) },
		Waiting: func(until time.Time) { r.locked(func() { in.waitingUntil = until }) },
	}
	reach, err := r.holder.Pump(pass, reader)
	if in.endReading(pass, reach, err); err == nil && r.watch.on {
		err = r.holder.Follow(pass, reader)
	}
	switch {
	case err == nil || pass.Err() != nil:
	case !errors.Is(err, lease.ErrEnough):
		r.fail(err)
	case r.watch.on:
		// A canary can still go by the depth.
		if r.locked(func() { r.watch.readingSource(false) }); r.Plan.Watch > 0 {
			r.Workspace.Warnf("bounces in %s not checked (%v)", r.Queue.Name, errTooDeep)
		}
	}
}

func (in *intake) endReading(pass context.Context, reach lease.Reach, err error) {
	r := in.r
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.recovery.pending():
		return
	case err == nil:
		// A second reading looks only for what was dropped, and does not make up for what the first missed.
		if in.exhausted, in.sourceIdle = true, true; !in.wasOver || in.reach.Unreached == 0 {
			in.reach = reach
		}
	case pass.Err() == nil && !errors.Is(err, lease.ErrEnough):
		r.stop(err)
	}
	in.end()
	r.flow.notify()
}

func (in *intake) awaitCapacity(ctx context.Context) error {
	r := in.r
	r.mu.Lock()
	defer r.mu.Unlock()
	for in.full() && r.state == running {
		in.capacity.Wait()
	}
	in.capacity.Signal()
	return errors.Join(ctx.Err(), r.reading.Err())
}

// take admits a batch to the run, and returns how many of it were in the source when the run began.
func (in *intake) take(batch []*dlqtype.Message) (counted int, err error) {
	r := in.r
	err = r.Decoder.Decode(r.reading, batch, func(letters []*origin.Letter, heavy bool) error {
		// The capacity that there was before the receive went by sizes that were not known yet.
		if heavy {
			if err := in.awaitCapacity(r.reading); err != nil {
				return err
			}
		}
		n, err := in.takeLetters(letters)
		counted += n
		return err
	})
	return counted, err
}

func (in *intake) takeLetters(letters []*origin.Letter) (counted int, err error) {
	r := in.r
	r.locked(func() { in.deciding++ })
	decisions, counted, err := in.decide(letters)

	r.mu.Lock()
	defer r.mu.Unlock()
	in.deciding--
	if err != nil {
		if counted = len(decisions); !r.stopped() {
			r.stop(err)
		}
	}
	in.met += counted
	in.checkScale(decisions)
	r.recovery.lapsed()
	for _, d := range decisions {
		// A message that turns up once the run has given up on it is still owed an outcome.
		if !in.over || d.Kind != decide.Skip {
			delete(in.awaited, d.Message().ID)
		}
		r.flow.admit(d)
	}
	in.sourceIdle = in.sourceIdle && counted == 0
	in.endIfAllSelected()
	r.flow.notify()
	if err == nil && in.over && (r.holder == nil || !r.watch.on || tooDeep(r.holder, r.flow.active)) {
		return counted, lease.ErrEnough
	}
	return counted, err
}

// checkScale, with the lock held, stops a run that selects more than it was confirmed for.
func (in *intake) checkScale(decisions []decide.Decision) {
	r := in.r
	for i := range decisions {
		if decisions[i].Counts() {
			in.selected++
		}
	}
	if limit := r.Plan.Expect; limit != nil && in.selected > *limit {
		r.stop(guardf("more than the %d expected messages were selected", *limit))
	}
	// The margin allows for counts that lag.
	if r.Queue != nil && r.Resumed == nil && !r.Exact && in.selected > 2*in.shownDepth+100 {
		r.stop(guardf("the queue showed about %d messages, but the run has received %d; peek again before you resume", in.shownDepth, in.selected))
	}
}

// decide sets bounces and stray copies apart, and has the Decider decide the rest.
func (in *intake) decide(letters []*origin.Letter) (_ []decide.Decision, counted int, _ error) {
	r := in.r
	if r.Queue != nil && slices.ContainsFunc(letters, func(l *origin.Letter) bool { return !l.Message.SentAt().Before(r.Queue.At) }) {
		r.sender.awaitSettlements()
	}
	candidates, err := r.Lookup(r.reading, letters)
	if err != nil {
		return nil, 0, err
	}
	var strays []decide.Decision
	candidates = slices.DeleteFunc(candidates, func(c decide.Candidate) (setApart bool) {
		inDepth := true
		switch m := c.Message(); {
		case r.Queue == nil:
		case r.watch.noteIfBounce(c, r.Cutoff):
			// A bounce of an earlier attempt's send was in the queue when this attempt began.
			// So can be that of a FIFO retry, which SQS answers with the first send's ID.
			setApart, inDepth = true, m.SentAt().Before(r.Queue.At) || (!r.owner.Caused(c.Entry) && !lease.Late(m, r.Queue.At))
		case r.closer.handled(c):
			strays = append(strays, decide.StrayCopy(c))
			setApart, inDepth = true, r.recovery.awaitsDelete(m.ID)
		default:
			// A copy of what an earlier run deleted is no part of the depth, and must not make up for a message that is.
			inDepth = !lease.Late(m, r.Queue.At) && (!c.Entry.Deleted() || c.Entry.Key.ID != m.ID)
			if lease.Late(m, r.Queue.At) {
				in.later.Add(1)
			}
		}
		if inDepth {
			counted++
		}
		return setApart
	})
	decisions, err := r.Decide(r.reading, candidates, in.wanted)
	if err == nil {
		decisions = append(decisions, strays...)
	}
	return decisions, counted, err
}

func (in *intake) wanted(c decide.Candidate) decide.Wanted {
	in.r.mu.Lock()
	defer in.r.mu.Unlock()
	if in.over {
		return decide.Wanted{}
	}
	covered, named := in.awaited[c.Message().ID]
	return decide.Wanted{Coverage: covered, Named: named, Open: !in.r.Exact && !in.wasOver}
}
