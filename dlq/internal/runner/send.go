package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	fifoAttempts = 6
	// maxUnknownCalls in a row stop a run before an outage puts every message in doubt.
	maxUnknownCalls = 3
	maxRefusals     = 25
	// maxBusy is how long a destination may refuse every call before the run gives up.
	maxBusy = 45 * time.Second
	// maxLatency caps what a slow answer adds to the calls under way, all of which an outage would put in doubt.
	maxLatency  = 400 * time.Millisecond
	redialPause = time.Second
)

// call is one batch from its claim to its record.
type call struct {
	verdicts []idempotency.Verdict
	// cleared are the items that were claimed, and receipts their answers.
	cleared  []*decide.Item
	receipts []dest.Receipt
	// ledgerErr with no receipts means that nothing was sent.
	ledgerErr error
}

func (r *Run) send(t *tray, batch []*decide.Item, flight chan struct{}) {
	began := time.Now()
	c := r.claimAndDeliver(t.to, batch)
	close(flight)

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.outbox.flights, flight)
	t.running--
	if r.leaseLapsed(); c.ledgerErr != nil {
		r.stop(c.ledgerErr)
	}
	for i, verdict := range c.verdicts {
		if batch[i].Resent = verdict.Resend; verdict.Ruling != idempotency.Clear {
			r.Obey(batch[i], verdict)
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
			c.cleared[i].Alone = true
		} else {
			r.noteReceipt(t, c.cleared[i], receipt)
			c.cleared[i].Unrecorded = c.ledgerErr != nil && receipt.Err == nil
		}
	}
	for _, it := range batch {
		r.advance(it)
	}
	r.unstall()
}

// claimAndDeliver is the order that no crash can turn into a silent double: claim, send, record.
func (r *Run) claimAndDeliver(to *dest.Destination, batch []*decide.Item) call {
	var c call
	intents := make([]idempotency.Intent, len(batch))
	for i, it := range batch {
		intents[i] = it.Intent
	}
	// A send that was cut off is still recorded.
	recording := context.WithoutCancel(r.calls)
	if c.verdicts, c.ledgerErr = r.owner.Claim(r.calls, intents); c.ledgerErr != nil {
		r.withdraw(recording, batch)
		return call{ledgerErr: c.ledgerErr}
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
	// A claim can take long, and the process can have slept in it.
	if r.holder != nil && r.holder.Lapsed() {
		r.withdraw(recording, c.cleared)
		return call{}
	}
	c.receipts = r.deliver(to, c.cleared, retryUntil)
	settlements := make([]idempotency.Settlement, len(c.cleared))
	for i, it := range c.cleared {
		settlements[i] = settlementOf(it, c.receipts[i])
	}
	c.ledgerErr = r.owner.Settle(recording, settlements)
	return c
}

// withdraw frees the claims of sends that were not made. If it cannot, those messages will read as in doubt.
func (r *Run) withdraw(ctx context.Context, batch []*decide.Item) {
	if r.Ledger.Reload(ctx, entriesOf(batch)) != nil {
		return
	}
	settlements := make([]idempotency.Settlement, len(batch))
	for i, it := range batch {
		settlements[i] = idempotency.Settlement{Intent: it.Intent, Answer: idempotency.Refused}
	}
	_ = r.owner.Settle(ctx, settlements) // As above.
}

func settlementOf(it *decide.Item, receipt dest.Receipt) idempotency.Settlement {
	settlement := idempotency.Settlement{Intent: it.Intent, Answer: idempotency.Refused}
	switch {
	case receipt.Err == nil:
		settlement.Answer, settlement.NewID, settlement.Source = idempotency.Accepted, receipt.NewID, it.Message().SourceARN()
		if it.Delivery.Mark != "" {
			settlement.Marks = []string{it.Delivery.Mark}
		}
	case receipt.Fate == awsx.Unknown:
		settlement.Answer = idempotency.NoAnswer
	}
	return settlement
}

// deliver repeats only what is safe to: a FIFO send without an answer, while AWS would still discard the repeat.
func (r *Run) deliver(to *dest.Destination, items []*decide.Item, retryUntil time.Time) []dest.Receipt {
	receipts := make([]dest.Receipt, len(items))
	open := make([]int, len(items))
	for i := range open {
		open[i] = i
	}
	for attempt := 1; ; attempt++ {
		deliveries := make([]*dest.Delivery, len(open))
		for n, i := range open {
			deliveries[n] = items[i].Delivery
		}
		answers := r.sendBy(to, deliveries, retryUntil)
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
		if open = again; len(open) == 0 || attempt == fifoAttempts || pause.For(r.reading, 100*time.Millisecond<<attempt) != nil || time.Now().After(retryUntil) ||
			(r.holder != nil && r.holder.Lapsed()) {
			return receipts
		}
	}
}

// sendBy cuts a FIFO send off while AWS would still discard it as a repeat.
func (r *Run) sendBy(to *dest.Destination, deliveries []*dest.Delivery, retryUntil time.Time) []dest.Receipt {
	if to.RunsConsumer() {
		return to.Send(context.WithoutCancel(r.calls), deliveries)
	}
	if !to.FIFO {
		return to.Send(r.calls, deliveries)
	}
	ctx, cancel := context.WithDeadline(r.calls, retryUntil.Add(30*time.Second))
	defer cancel()
	return to.Send(ctx, deliveries)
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
	box.unreachable = awsx.IsUnreachable(failures[awsx.Busy])
	if err := failures[awsx.Busy]; err != nil {
		r.slowDown(t, err)
	} else if failures[awsx.Unknown] == nil {
		if box.unknownCalls, box.busySince = 0, (time.Time{}); !t.to.RunsConsumer() {
			took = min(took, maxLatency)
		} else if t.maxRunning > 0 {
			t.maxRunning++
		}
		r.pacer.Answered(took)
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

// fullOfOurCalls reports whether a refusal may be due to this run's own invocations filling a consumer's concurrency.
func (t *tray) fullOfOurCalls() bool { return t.to.RunsConsumer() && t.running > 0 }

// slowDown answers a call that was throttled or got no connection.
func (r *Run) slowDown(t *tray, err error) {
	box := &r.outbox
	switch {
	case box.unreachable:
		t.notBefore = time.Now().Add(redialPause)
	case t.fullOfOurCalls():
		t.maxRunning = t.running
		return
	default:
		r.pacer.Refused()
	}
	if box.busySince.IsZero() {
		box.busySince = time.Now()
	} else if time.Since(box.busySince) > maxBusy {
		r.stop(fmt.Errorf("nothing was accepted for %s: %w", maxBusy, err))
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

func (r *Run) noteReceipt(t *tray, it *decide.Item, receipt dest.Receipt) {
	switch {
	case receipt.Err == nil:
		it.Outcome, it.NewID, r.touched = dlqtype.Sent, receipt.NewID, true
	case receipt.Fate == awsx.Unknown:
		it.End(dlqtype.InDoubt, "the send got no clear answer, so it may have arrived: "+receipt.Err.Error())
		r.touched = true
	case receipt.Fate == awsx.Busy && (awsx.IsUnreachable(receipt.Err) || t.fullOfOurCalls()):
		it.Refusals = max(1, it.Refusals)
	case receipt.Fate == awsx.Busy && it.Refusals < maxRefusals:
		it.Refusals++
	case r.owner.Doubts(it.Intent):
		it.End(dlqtype.InDoubt, "an earlier send may have arrived, and this one was refused: "+receipt.Err.Error())
	case receipt.Fate == awsx.Busy:
		it.End(dlqtype.Left, "its destination kept throttling it")
	default:
		it.End(dlqtype.Failed, receipt.Err.Error())
		if receipt.Handled {
			r.touched = true
			r.noteHandlerFailure()
		}
	}
}
