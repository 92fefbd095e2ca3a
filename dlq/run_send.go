package dlq

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

const (
	sendTimeout = 2 * time.Minute
	// functionTimeout outlasts the longest that Lambda lets a function run.
	functionTimeout = 16 * time.Minute
	fifoAttempts    = 6
	// maxUnknownCalls in a row stop a run before an outage puts every message in doubt.
	maxUnknownCalls = 3
	maxRefusals     = 25
	// maxBusy is how long a destination may refuse every call before the run gives up.
	maxBusy = 45 * time.Second
)

// outbox holds what is ready to be sent, by destination.
type outbox struct {
	trays []*tray
	turn  int
	// flights has a channel for each call between its claim and its record.
	flights map[chan struct{}]bool

	unknownCalls int
	busySince    time.Time
	lastSend     time.Time
}

type tray struct {
	to    *dest.Destination
	items []*item
	// barred is why the destination will take nothing.
	barred error
}

func (o *outbox) takeAll() (items []*item) {
	for _, t := range o.trays {
		items, t.items = append(items, t.items...), nil
	}
	return items
}

func (r *Run) trayFor(to *dest.Destination) *tray {
	for _, t := range r.outbox.trays {
		if t.to == to {
			return t
		}
	}
	r.outbox.trays = append(r.outbox.trays, &tray{to: to})
	r.watchReturns(to)
	return r.outbox.trays[len(r.outbox.trays)-1]
}

func (r *Run) post(it *item) {
	t := r.trayFor(it.delivery.To)
	switch {
	case t.barred != nil:
		it.end(Failed, t.barred.Error())
		r.clear(it)
	case it.refusals > 0 || it.alone:
		t.items = slices.Insert(t.items, 0, it)
	default:
		t.items = append(t.items, it)
	}
}

// dispatch starts sends at the run's pace. A message is claimed only once the limiter has let it go.
func (r *Run) dispatch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outbox.flights = map[chan struct{}]bool{}
	for {
		var next *tray
		if !r.until(func() bool { next = r.nextTray(); return next != nil || r.reading.Err() != nil }) || next == nil {
			return
		}
		if safe := r.firstSafeMoment(next.to); time.Now().Before(safe) {
			r.untilTime(safe, func() bool { return r.intake.over })
			continue
		}
		size := r.batchSize(next)
		if !r.awaitTurn(size) || r.halt != nil || r.paused || len(next.items) == 0 {
			continue
		}
		size = min(size, r.batchSize(next))
		batch := slices.Clone(next.items[:size])
		clear(next.items[:size])
		next.items = next.items[size:]
		r.outbox.turn++
		flight := make(chan struct{})
		r.outbox.flights[flight] = true
		r.underWay.Go(func() { r.send(next, batch, flight) })
	}
}

// nextTray takes destinations in turn.
func (r *Run) nextTray() *tray {
	for i := range r.outbox.trays {
		t := r.outbox.trays[(r.outbox.turn+i)%len(r.outbox.trays)]
		if !r.paused && len(t.items) > 0 && len(r.outbox.flights) < r.pacer.Calls(r.batchSize(t)) {
			return t
		}
	}
	return nil
}

// firstSafeMoment keeps a bounce from being stamped with the very second that
// the run still covers. An unpaced send to a queue does not wait: the ledger
// knows such a bounce by its ID.
func (r *Run) firstSafeMoment(to *dest.Destination) time.Time {
	if r.queue == nil || r.exact || r.intake.over || (to.Kind == dest.Queue && r.pacer.Unlimited()) {
		return time.Time{}
	}
	return r.began.Add(time.Second)
}

func (r *Run) batchSize(t *tray) int {
	size, bytes := 1, t.items[0].delivery.Size
	for most := min(len(t.items), t.to.MaxBatch, r.pacer.Batch()); size < most && !t.items[0].alone && !t.items[size].alone; size++ {
		if bytes += t.items[size].delivery.Size; bytes > t.to.MaxBatchBytes {
			break
		}
	}
	return size
}

// awaitTurn reports false if the pace was changed meanwhile.
func (r *Run) awaitTurn(size int) (granted bool) {
	reservation := r.pacer.Reserve(size)
	delay := reservation.Delay()
	if delay == 0 {
		return true
	}
	r.unlocked(func() {
		timer := time.NewTimer(delay)
		defer timer.Stop()
		select {
		case <-timer.C:
			granted = true
		case <-r.repace:
			reservation.Cancel()
		}
	})
	return granted
}

// awaitSettlements waits briefly for the sends under way to be recorded, so that one that bounces at once is known.
func (r *Run) awaitSettlements() {
	var flights []chan struct{}
	r.locked(func() { flights = slices.Collect(maps.Keys(r.outbox.flights)) })
	if len(flights) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.reading, 2*time.Second)
	defer cancel()
	for _, flight := range flights {
		select {
		case <-flight:
		case <-ctx.Done():
		}
	}
}

// call is one batch from its claim to its record.
type call struct {
	batch    []*item
	verdicts []idempotency.Verdict
	// cleared are the items that were claimed, and receipts their answers.
	cleared  []*item
	receipts []dest.Receipt
	// ledgerErr with no receipts means that nothing was sent.
	ledgerErr error
}

func (r *Run) send(t *tray, batch []*item, flight chan struct{}) {
	began := time.Now()
	c := r.claimAndDeliver(t.to, batch)
	close(flight)

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.outbox.flights, flight)
	if c.ledgerErr != nil {
		r.stop(c.ledgerErr)
	}
	for i, verdict := range c.verdicts {
		if verdict.Ruling != idempotency.Clear {
			r.obey(batch[i], verdict)
		}
	}
	if len(c.receipts) > 0 {
		r.judgeCall(t, c.receipts, time.Since(began))
	}
	wholeCallRejected := len(c.receipts) > 1 && !slices.ContainsFunc(c.receipts, func(receipt dest.Receipt) bool {
		return receipt.Err == nil || receipt.Fate != awsx.Rejected
	})
	for i, receipt := range c.receipts {
		if wholeCallRejected {
			// One bad entry can fail them all, so each is tried by itself.
			c.cleared[i].alone = true
		} else {
			r.noteReceipt(c.cleared[i], receipt)
		}
	}
	for _, it := range batch {
		r.advance(it)
	}
	r.unstall()
}

// claimAndDeliver is the order that no crash can turn into a silent double: claim, send, record.
func (r *Run) claimAndDeliver(to *dest.Destination, batch []*item) call {
	c := call{batch: batch}
	intents := make([]idempotency.Intent, len(batch))
	for i, it := range batch {
		intents[i] = it.intent
	}
	// A send that was cut off is still recorded.
	recording := context.WithoutCancel(r.calls)
	if c.verdicts, c.ledgerErr = r.owner.Claim(r.calls, intents); c.ledgerErr != nil {
		r.withdraw(recording, batch)
		return call{batch: batch, ledgerErr: c.ledgerErr}
	}
	retryUntil := time.Now().Add(idempotency.RetryWindow)
	for i, verdict := range c.verdicts {
		if verdict.Ruling == idempotency.Clear {
			if c.cleared = append(c.cleared, batch[i]); verdict.RetryUntil.Before(retryUntil) {
				retryUntil = verdict.RetryUntil
			}
		}
	}
	if len(c.cleared) == 0 {
		return c
	}
	c.receipts = r.deliver(to, c.cleared, retryUntil)
	settlements := make([]idempotency.Settlement, len(c.cleared))
	for i, it := range c.cleared {
		settlements[i] = settlementOf(it, c.receipts[i])
	}
	c.ledgerErr = r.owner.Settle(recording, settlements)
	return c
}

// withdraw frees any claim that a failed write left behind. If it cannot, those messages will read as in doubt.
func (r *Run) withdraw(ctx context.Context, batch []*item) {
	if r.ledger.Reload(ctx, entriesOf(batch)) != nil {
		return
	}
	settlements := make([]idempotency.Settlement, len(batch))
	for i, it := range batch {
		settlements[i] = idempotency.Settlement{Intent: it.intent, Answer: idempotency.Refused}
	}
	_ = r.owner.Settle(ctx, settlements) // The run is stopping for the first error.
}

func settlementOf(it *item, receipt dest.Receipt) idempotency.Settlement {
	settlement := idempotency.Settlement{Intent: it.intent, Answer: idempotency.Refused}
	switch {
	case receipt.Err == nil:
		settlement.Answer, settlement.NewID, settlement.Source = idempotency.Accepted, receipt.NewID, it.message().SourceARN()
		if it.delivery.Mark != "" {
			settlement.Marks = []string{it.delivery.Mark}
		}
	case receipt.Fate == awsx.Unknown:
		settlement.Answer = idempotency.NoAnswer
	}
	return settlement
}

// deliver repeats only what is safe to: a FIFO send without an answer, while AWS would still discard the repeat.
func (r *Run) deliver(to *dest.Destination, items []*item, retryUntil time.Time) []dest.Receipt {
	receipts := make([]dest.Receipt, len(items))
	open := make([]int, len(items))
	for i := range open {
		open[i] = i
	}
	for attempt := 1; ; attempt++ {
		deliveries := make([]*dest.Delivery, len(open))
		for n, i := range open {
			deliveries[n] = items[i].delivery
		}
		ctx, cancel := context.WithTimeout(r.calls, timeoutFor(to, retryUntil))
		answers := to.Send(ctx, deliveries)
		cancel()
		var again []int
		for n, i := range open {
			// A refusal of the repeat says nothing of the first try.
			if attempt == 1 || answers[n].Err == nil {
				receipts[i] = answers[n]
			}
			if receipts[i].Err != nil && receipts[i].Fate == awsx.Unknown && deliveries[n].DeduplicationID != "" {
				again = append(again, i)
			}
		}
		if open = again; len(open) == 0 || attempt == fifoAttempts || !sleep(r.reading, 100*time.Millisecond<<attempt) || time.Now().After(retryUntil) {
			return receipts
		}
	}
}

func timeoutFor(to *dest.Destination, retryUntil time.Time) time.Duration {
	switch {
	case to.Kind == dest.Function:
		return functionTimeout
	case to.FIFO:
		return min(sendTimeout, time.Until(retryUntil)+30*time.Second)
	}
	return sendTimeout
}

// judgeCall adjusts the pace to a call's answers, and stops the run if sending is hopeless.
func (r *Run) judgeCall(t *tray, receipts []dest.Receipt, took time.Duration) {
	failures := map[awsx.Fate]error{}
	accepted := false
	for _, receipt := range receipts {
		if receipt.Err != nil {
			failures[receipt.Fate] = receipt.Err
		}
		accepted = accepted || receipt.Err == nil
	}
	box := &r.outbox
	if accepted {
		box.unknownCalls, box.busySince, box.lastSend = 0, time.Time{}, time.Now()
	}
	if err := failures[awsx.Busy]; err == nil {
		r.pacer.Answered(took)
	} else if r.pacer.Refused(); box.busySince.IsZero() {
		box.busySince = time.Now()
	} else if time.Since(box.busySince) > maxBusy {
		r.stop(fmt.Errorf("nothing was accepted for %s: %w", maxBusy, err))
	}
	if err := failures[awsx.Unknown]; err != nil && !accepted {
		if box.unknownCalls++; box.unknownCalls >= maxUnknownCalls {
			r.stop(fmt.Errorf("%d sends in a row got no clear answer: %w", box.unknownCalls, err))
		}
	}
	if err := failures[awsx.Barred]; err != nil && len(failures) == 1 && !accepted {
		r.bar(t, err)
	}
}

// bar fails what is bound for one destination, and stops the run when none is left.
func (r *Run) bar(t *tray, err error) {
	t.barred = err
	if awsx.IsLoginError(err) || !slices.ContainsFunc(r.outbox.trays, func(other *tray) bool { return other.barred == nil }) {
		r.stop(err)
	}
	items := t.items
	t.items = nil
	for _, it := range items {
		r.advance(it)
	}
}

func (r *Run) noteReceipt(it *item, receipt dest.Receipt) {
	switch {
	case receipt.Err == nil:
		it.outcome, it.newID, r.touched = Sent, receipt.NewID, true
	case receipt.Fate == awsx.Unknown:
		it.end(InDoubt, "the send got no clear answer, so it may have arrived: "+receipt.Err.Error())
		r.touched = true
	case receipt.Fate == awsx.Busy && it.refusals < maxRefusals:
		it.refusals++
	case slices.ContainsFunc(it.entry.Sends(), func(s idempotency.Send) bool { return !s.Acknowledged() && s.Run != r.run }):
		it.end(InDoubt, "an earlier send may have arrived, and this one was refused: "+receipt.Err.Error())
	default:
		it.end(Failed, receipt.Err.Error())
		if receipt.Handled {
			r.touched = true
			r.noteHandlerFailure()
		}
	}
}
