package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
)

const (
	// holdAhead is how far a run reads ahead of its sends, so that it soon meets
	// the bounces that land behind the backlog.
	holdAhead      = 10_000
	holdAheadBytes = 48 << 20
	// unpacedAhead is all that is needed to keep every connection busy.
	unpacedAhead = 5_000
	// maxOutage is how long receives may fail before a run gives up.
	maxOutage = 5 * time.Minute
)

// intake is the state of reading the source.
type intake struct {
	// awaited has the named messages that have not been met.
	awaited map[string]decide.Coverage
	// over means that no more messages will be selected, and dry that the source has shown all that it can for now.
	over, dry bool
	// closed means that it has been over: after a lapse, only what was selected before is selected again.
	closed bool
	// endPass ends the reading of the queue at a lapse.
	endPass context.CancelFunc
	// exhausted means that the source was read to its end, with this reach.
	exhausted bool
	reach     lease.Reach
	// taking counts the batches between a receive and their admission.
	taking int
	// shownDepth is the depth that was confirmed, met counts the messages from before the run, and selected its own.
	shownDepth, met, selected int
	waitingUntil              time.Time
}

func (r *Run) setUpIntake() {
	r.intake.awaited, r.intake.endPass = r.Named, func() {}
	if r.Set != nil || !r.Exact {
		// The run judges again all that its survey passed over.
		r.WhereErrors.Store(0)
	}
	if r.Resumed != nil {
		r.intake.selected = len(r.Resumed.Done)
	}
	if r.nothingMoreToSelect() {
		r.closeIntake()
	}
}

func (r *Run) closeIntake() { r.intake.over, r.intake.closed = true, true }

// awaitsOnlyNamed reports that no message but the awaited ones can still be selected.
func (r *Run) awaitsOnlyNamed() bool { return r.intake.closed || r.Bounded() }

func (r *Run) nothingMoreToSelect() bool {
	if r.intake.taking > 0 || !r.awaitsOnlyNamed() || r.lapse.dropping || len(r.lapse.undeleted) > 0 {
		return false
	}
	for _, covered := range r.intake.awaited {
		if r.Owed(covered) {
			return false
		}
	}
	return true
}

func (r *Run) readSource() {
	if r.Set == nil {
		for r.readQueue(); r.recoverFromLapse(); {
			r.readQueue()
		}
		return
	}
	r.endReading(r.reading, lease.Reach{}, decide.InBatches(r.Set.All(), func(batch []*dlqtype.Message) error {
		if err := r.awaitRoom(r.reading); err != nil {
			return err
		}
		_, err := r.take(batch)
		return err
	}))
}

// readQueue reads what the run covers, and then watches for bounces, until a lease lapses.
func (r *Run) readQueue() {
	pass, cancel := context.WithCancel(r.reading)
	defer cancel()
	r.locked(func() {
		if r.intake.endPass = cancel; r.lapse.dropping {
			cancel()
		}
		r.watchSource(true)
	})
	reader := lease.Reader{
		Take: r.take, Room: r.awaitRoom, Outage: maxOutage,
		// One more second lets a message whose holder has just died come back.
		Patience: r.holder.Visibility + time.Second,
		// A parked duplicate is itself waiting for the reading, which must not wait for it in turn.
		Busy: func() (busy bool) {
			r.locked(func() { busy = r.flow.active > r.flow.twins.Parked+r.flow.strays })
			return busy
		},
		Strays: func() (strays int) { r.locked(func() { strays = r.flow.strays }); return strays },
		Awaited: func() (awaited int) {
			r.locked(func() {
				if !r.intake.over && r.awaitsOnlyNamed() {
					awaited = len(r.intake.awaited) + len(r.lapse.undeleted)
				}
			})
			return awaited
		},
		Idle:    func() { r.locked(func() { r.intake.dry = true; r.unstall() }) },
		Waiting: func(until time.Time) { r.locked(func() { r.intake.waitingUntil = until }) },
	}
	reach, err := r.holder.Pump(pass, reader)
	if r.endReading(pass, reach, err); err == nil && r.watch.on {
		err = r.holder.Follow(pass, reader)
	}
	switch {
	case err == nil || pass.Err() != nil:
	case !errors.Is(err, lease.ErrEnough):
		r.fail(err)
	case r.watch.on:
		// A canary can still go by the depth.
		if r.locked(func() { r.watchSource(false) }); r.Plan.Watch > 0 {
			r.Workspace.Warnf("bounces in %s not checked (%v)", r.Queue.Name, errNoSight)
		}
	}
}

func (r *Run) endReading(pass context.Context, reach lease.Reach, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := &r.intake
	switch {
	case r.lapse.dropping:
		return
	case err == nil:
		// A second reading looks only for what was dropped, and does not make up for what the first missed.
		if in.exhausted, in.dry = true, true; !in.closed || in.reach.Unreached == 0 {
			in.reach = reach
		}
	case pass.Err() == nil && !errors.Is(err, lease.ErrEnough):
		r.stop(err)
	}
	r.closeIntake()
	r.unstall()
}

func (r *Run) full() bool {
	limit := holdAhead
	if r.pacer.Unlimited() || !plans.Sends(&r.Plan) {
		limit = unpacedAhead
	}
	return r.flow.active >= limit || r.flow.bytes >= holdAheadBytes
}

func (r *Run) awaitRoom(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.full() && r.reading.Err() == nil && !r.lapse.dropping {
		r.roomy.Wait()
	}
	r.roomy.Signal()
	return errors.Join(ctx.Err(), r.reading.Err())
}

// take admits a batch to the run, and returns how many of it were in the source when the run began.
func (r *Run) take(batch []*dlqtype.Message) (counted int, err error) {
	err = r.Decoder.Decode(r.reading, batch, func(letters []*origin.Letter, heavy bool) error {
		// The room that there was before the receive went by sizes that were not known yet.
		if heavy {
			if err := r.awaitRoom(r.reading); err != nil {
				return err
			}
		}
		n, err := r.takeLetters(letters)
		counted += n
		return err
	})
	return counted, err
}

func (r *Run) takeLetters(letters []*origin.Letter) (counted int, err error) {
	r.locked(func() { r.intake.taking++ })
	items, counted, err := r.examine(letters)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.intake.taking--
	if err != nil {
		if r.reading.Err() == nil {
			r.stop(err)
		}
		// What was selected has used up a limit, and is owed an outcome. The rest count as not met.
		items = slices.DeleteFunc(items, func(it *decide.Item) bool { return it.Rule == decide.NoRule || it.Repeat })
		for _, it := range items {
			it.End(dlqtype.Left, decide.StoppedReason)
		}
		counted = len(items)
	}
	r.intake.met += counted
	r.checkScale(items)
	r.leaseLapsed()
	for _, it := range items {
		delete(r.intake.awaited, it.Message().ID)
		r.admit(it)
	}
	r.intake.dry = r.intake.dry && counted == 0
	if r.nothingMoreToSelect() {
		r.closeIntake()
	}
	r.unstall()
	if err == nil && r.intake.over && (r.holder == nil || !r.watch.on || tooDeep(r.holder, r.flow.active)) {
		return counted, lease.ErrEnough
	}
	return counted, err
}

// checkScale stops a run that meets more than it was confirmed for.
func (r *Run) checkScale(items []*decide.Item) {
	for _, it := range items {
		if it.Rule != decide.NoRule && !it.Repeat {
			r.intake.selected++
		}
	}
	if limit := r.Plan.Expect; limit != nil && r.intake.selected > *limit {
		r.stop(verdictf("more than the %d expected messages were selected", *limit))
	}
	// The margin allows for counts that lag.
	if r.Queue != nil && r.Resumed == nil && !r.Exact && r.intake.selected > 2*r.intake.shownDepth+100 {
		r.stop(verdictf("the queue showed about %d messages, but the run has met %d; look again before going on", r.intake.shownDepth, r.intake.selected))
	}
}

// examine returns the items as far as it got, even with an error.
func (r *Run) examine(letters []*origin.Letter) (_ []*decide.Item, counted int, _ error) {
	if r.Queue != nil && slices.ContainsFunc(letters, func(l *origin.Letter) bool { return !l.Message.SentAt().Before(r.Queue.At) }) {
		r.awaitSettlements()
	}
	items, err := r.Read(r.reading, letters)
	if err != nil {
		return nil, 0, err
	}
	for _, it := range items {
		m := it.Message()
		if r.Queue != nil && r.noteIfBounce(it, r.record.Cutoff) {
			// That of an earlier attempt is part of the depth.
			if !r.owner.Caused(it.Entry) && !lease.Late(m, r.Queue.At) {
				counted++
			}
			continue
		}
		if r.Queue != nil && r.handled(it) {
			// SQS may deliver a message again, even after its delete.
			it.Rule, it.Repeat, it.Again, it.Outcome = 0, true, true, dlqtype.AlreadySent
			if r.awaitsDelete(m.ID) {
				counted++
			}
			continue
		}
		// A stray copy of what an earlier run deleted is no part of the depth, and must not make up for one that is.
		if stray := it.Entry.Deleted() && it.Entry.Key.ID == m.ID; r.Queue == nil || (!stray && !lease.Late(m, r.Queue.At)) {
			counted++
		}
		if err := r.selectItem(it); err != nil {
			return items, counted, err
		}
	}
	return items, counted, r.Assess(r.reading, items)
}

// handled reports whether this attempt is done with the message.
func (r *Run) handled(it *decide.Item) (handled bool) {
	r.locked(func() { handled = r.flow.settled.has(it.Message().ID) })
	return handled || r.owner.Handled(it.Entry) || r.awaitsDelete(it.Message().ID)
}

func (r *Run) awaitsDelete(id string) (awaits bool) {
	r.locked(func() { _, awaits = r.lapse.undeleted[id] })
	return awaits
}

func (r *Run) selectItem(it *decide.Item) (err error) {
	m := it.Message()
	if done, ok := r.DoneBefore(m.Meta.Queue, m.ID); ok {
		it.Rule, it.Repeat, it.Outcome = done.Rule, true, done.Outcome
		return nil
	}
	var (
		covered             decide.Coverage
		named, over, closed bool
	)
	r.locked(func() { covered, named = r.intake.awaited[m.ID]; over, closed = r.intake.over, r.intake.closed })
	switch {
	case over:
	case covered.Matched:
		it.Rule = covered.Rule
	case named || (!r.Exact && !closed && !r.tooLate(m)):
		if it.Rule, err = r.Choose(r.reading, it.Letter); it.Rule != decide.NoRule && r.Rules[it.Rule].Action == dlqtype.Leave {
			it.Rule = decide.NoRule
		}
	}
	return err
}

// tooLate reports whether a message reached the source after the run first began.
func (r *Run) tooLate(m *dlqtype.Message) bool {
	if r.Queue == nil {
		return r.Resumed != nil && m.Meta.When.After(r.record.Cutoff)
	}
	return lease.Late(m, r.record.Cutoff)
}
