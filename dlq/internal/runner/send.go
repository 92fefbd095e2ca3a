package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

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
	claimPoll   = 250 * time.Millisecond
)

// sendAttempts is what the sends of one message have shown so far.
type sendAttempts struct {
	refusals int
	// sentAs is the ID by which the log watch knows it.
	sentAs string
	// alone means that it needs a call of its own.
	alone bool
	// resent means that it was claimed although it was in doubt.
	resent bool
	// unrecorded means that the send was accepted, and the ledger could not be told.
	unrecorded bool
}

// call is one batch from its claim to its record.
type call struct {
	verdicts []idempotency.Verdict
	// claimed are the messages that the ledger let go, and receipts their answers.
	claimed  []*message
	receipts []dest.Receipt
	// ledgerErr with no receipts means that nothing was sent.
	ledgerErr error
}

// send makes one call, and moves its messages on. Unlocked.
func (s *sender) send(q *destQueue, batch []*message, settled chan struct{}) {
	r, began := s.r, time.Now()
	c := s.claimAndDeliver(q.to, batch)
	close(settled)

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(s.unsettled, settled)
	q.running--
	if r.recovery.lapsed(); c.ledgerErr != nil {
		r.stop(c.ledgerErr)
	}
	for i, verdict := range c.verdicts {
		if batch[i].resent = verdict.Resend; verdict.Ruling != idempotency.Clear {
			batch[i].Decision = r.AfterVerdict(batch[i].Decision, verdict)
		}
	}
	if len(c.receipts) > 0 {
		s.adjustPace(q, c.receipts, time.Since(began))
	}
	wholeCallRejected := len(c.receipts) > 1 && !slices.ContainsFunc(c.receipts, func(receipt dest.Receipt) bool {
		return receipt.Err == nil || receipt.Fate != awsx.Rejected
	})
	for i, receipt := range c.receipts {
		if m := c.claimed[i]; wholeCallRejected {
			// One bad entry can fail them all, so each is tried by itself.
			m.alone = true
		} else {
			s.applyReceipt(q, m, receipt)
			m.unrecorded = c.ledgerErr != nil && receipt.Err == nil
		}
	}
	for _, m := range batch {
		r.flow.advance(m)
	}
	r.flow.notify()
}

// claimAndDeliver is the only place that sends, in the order that no crash can turn
// into a silent double: claim, send, record. It and its helpers are unlocked.
func (s *sender) claimAndDeliver(to *dest.Destination, batch []*message) (c call) {
	r := s.r
	intents := make([]idempotency.Intent, len(batch))
	for i, m := range batch {
		intents[i] = m.Intent
	}
	// A send that was cut off is still recorded.
	recording := context.WithoutCancel(r.calls)
	if c.verdicts, c.ledgerErr = r.owner.Claim(r.calls, intents); c.ledgerErr != nil {
		s.withdraw(recording, batch)
		return call{ledgerErr: c.ledgerErr}
	}
	retryUntil := time.Now().Add(idempotency.RetryWindow)
	for i, verdict := range c.verdicts {
		if verdict.Ruling == idempotency.Clear {
			if c.claimed = append(c.claimed, batch[i]); verdict.RetryUntil.Before(retryUntil) {
				retryUntil = verdict.RetryUntil
			}
		}
	}
	if len(c.claimed) == 0 {
		return c
	}
	// A claim can take long, and the process can have slept in it.
	if r.holder != nil && r.holder.Lapsed() {
		s.withdraw(recording, c.claimed)
		return call{}
	}
	c.receipts = s.deliver(to, c.claimed, retryUntil)
	settlements := make([]idempotency.Settlement, len(c.claimed))
	for i, m := range c.claimed {
		settlements[i] = settlementOf(m, c.receipts[i])
	}
	c.ledgerErr = r.owner.Settle(recording, settlements)
	return c
}

// withdraw frees the claims of sends that were not made. If it cannot, those messages will read as in doubt.
func (s *sender) withdraw(ctx context.Context, batch []*message) {
	if s.r.Ledger.Reload(ctx, entriesOf(batch)) != nil {
		return
	}
	settlements := make([]idempotency.Settlement, len(batch))
	for i, m := range batch {
		settlements[i] = idempotency.Settlement{Intent: m.Intent, Answer: idempotency.Refused}
	}
	_ = s.r.owner.Settle(ctx, settlements) // As above.
}

func settlementOf(m *message, receipt dest.Receipt) idempotency.Settlement {
	settlement := idempotency.Settlement{Intent: m.Intent, Answer: idempotency.Refused}
	switch {
	case receipt.Err == nil:
		settlement.Answer, settlement.NewID, settlement.Source = idempotency.Accepted, receipt.NewID, m.Message().SourceARN()
		if m.Delivery.Mark+m.BodyMark != "" {
			settlement.Marks = []string{m.Delivery.Mark, m.BodyMark}
		}
	case receipt.Handled && m.FailureIsLap:
		settlement.Answer = idempotency.ConsumerFailed
	case receipt.Fate == awsx.Unknown:
		settlement.Answer = idempotency.NoAnswer
	}
	return settlement
}

// deliver repeats only what is safe to: a FIFO send without an answer, while AWS would still discard the repeat.
func (s *sender) deliver(to *dest.Destination, batch []*message, retryUntil time.Time) []dest.Receipt {
	r, ctx := s.r, s.r.calls
	if to.RunsConsumer() {
		ctx = context.WithoutCancel(ctx)
	} else if to.FIFO {
		// The send is cut off while AWS would still discard it as a repeat.
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, retryUntil.Add(30*time.Second))
		defer cancel()
	}
	receipts := make([]dest.Receipt, len(batch))
	unanswered := make([]int, len(batch))
	for i := range unanswered {
		unanswered[i] = i
	}
	for attempt := 1; ; attempt++ {
		deliveries := make([]*dest.Delivery, len(unanswered))
		for n, i := range unanswered {
			deliveries[n] = batch[i].Delivery
		}
		answers := to.Send(ctx, deliveries)
		var again []int
		for n, i := range unanswered {
			// A refusal of the repeat says nothing of the first try.
			if attempt == 1 || answers[n].Err == nil {
				receipts[i] = answers[n]
			}
			if receipts[i].Err != nil && receipts[i].Fate == awsx.Unknown && deliveries[n].DeduplicationID != "" {
				again = append(again, i)
			}
		}
		if unanswered = again; len(unanswered) == 0 || attempt == fifoAttempts || pause.For(r.reading, 100*time.Millisecond<<attempt) != nil || time.Now().After(retryUntil) ||
			(r.holder != nil && r.holder.Lapsed()) {
			return receipts
		}
	}
}

// awaitOtherRun waits for another run to settle its claim, or to fall silent. Unlocked.
func (s *sender) awaitOtherRun(m *message) {
	r, verdict := s.r, idempotency.Verdict{Ruling: idempotency.Taken}
	var err error
	deadline := time.Now().Add(r.Plan.Visibility + time.Second)
	for err == nil && verdict.Ruling == idempotency.Taken && time.Now().Before(deadline) && pause.For(r.reading, claimPoll) == nil {
		if err = r.Ledger.Reload(r.calls, []*idempotency.Entry{m.Entry}); err == nil {
			verdict, err = r.Ledger.Judge(r.calls, m.Intent)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		r.stop(err)
	case verdict.Ruling != idempotency.Taken:
		m.Decision = r.AfterVerdict(m.Decision, verdict)
	case !r.stopped():
		m.Decision = m.StillClaimed()
	}
	r.flow.advance(m)
	r.flow.notify()
}

// adjustPace answers a call's receipts, and stops the run if sending is hopeless.
func (s *sender) adjustPace(q *destQueue, receipts []dest.Receipt, took time.Duration) {
	failures := map[awsx.Fate]error{}
	accepted := false
	for _, receipt := range receipts {
		if receipt.Err != nil {
			failures[receipt.Fate] = receipt.Err
		}
		accepted = accepted || receipt.Err == nil
	}
	if accepted {
		s.unknownCalls, s.busySince, s.lastSend = 0, time.Time{}, time.Now()
	}
	s.unreachable = awsx.IsUnreachable(failures[awsx.Busy])
	if err := failures[awsx.Busy]; err != nil {
		s.slowDown(q, err)
	} else if failures[awsx.Unknown] == nil {
		if s.unknownCalls, s.busySince = 0, (time.Time{}); !q.to.RunsConsumer() {
			took = min(took, maxLatency)
		} else if q.maxRunning > 0 {
			q.maxRunning++
		}
		s.pacer.Answered(took)
	}
	if err := failures[awsx.Unknown]; err != nil && !accepted {
		if s.unknownCalls++; s.unknownCalls >= maxUnknownCalls {
			s.r.stop(fmt.Errorf("%d sends in a row were not acknowledged: %w", s.unknownCalls, err))
		}
	}
	if err := failures[awsx.Barred]; err != nil && len(failures) == 1 && !accepted {
		s.bar(q, err)
	}
}

// fullOfOurCalls reports whether a refusal may be due to this run's own invocations filling a consumer's concurrency.
func (q *destQueue) fullOfOurCalls() bool { return q.to.RunsConsumer() && q.running > 0 }

// slowDown answers a call that was throttled or got no connection.
func (s *sender) slowDown(q *destQueue, err error) {
	switch {
	case s.unreachable:
		q.notBefore = time.Now().Add(redialPause)
	case q.fullOfOurCalls():
		q.maxRunning = q.running
		return
	default:
		s.pacer.Refused()
	}
	if s.busySince.IsZero() {
		s.busySince = time.Now()
	} else if time.Since(s.busySince) > maxBusy {
		s.r.stop(fmt.Errorf("nothing was accepted for %s: %w", maxBusy, err))
	}
}

// bar fails what is bound for one destination, and stops the run when none is left.
func (s *sender) bar(q *destQueue, err error) {
	q.barred = err
	if awsx.IsLoginError(err) || !slices.ContainsFunc(s.queues, func(other *destQueue) bool { return other.barred == nil }) {
		s.r.stop(err)
	}
	ready := q.ready
	q.ready = nil
	for _, m := range ready {
		s.r.flow.advance(m)
	}
}

func (s *sender) applyReceipt(q *destQueue, m *message, receipt dest.Receipt) {
	switch r := s.r; {
	case receipt.Err == nil:
		m.Decision, r.touched = m.Sent(receipt.NewID), true
		r.logs.add(m, receipt.NewID)
	case receipt.Fate == awsx.Unknown:
		m.Decision, r.touched = m.InDoubt("the send was not acknowledged, so the message may have arrived: "+receipt.Err.Error()), true
	case receipt.Fate == awsx.Busy && (awsx.IsUnreachable(receipt.Err) || q.fullOfOurCalls()):
		m.refusals = max(1, m.refusals)
	case receipt.Fate == awsx.Busy && m.refusals < maxRefusals:
		m.refusals++
	case r.owner.Doubts(m.Intent):
		m.Decision = m.InDoubt("an earlier send may have arrived, and this one was refused: " + receipt.Err.Error())
	case receipt.Fate == awsx.Busy:
		m.Decision = m.Left(decide.Passing("the destination kept throttling the send"))
	default:
		if m.Decision = m.Failed(decide.Passing("%v", receipt.Err)); receipt.Handled {
			r.touched = true
			r.watch.noteHandlerFailure()
		}
	}
}
