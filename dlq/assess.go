package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// item is one message on its way through a run, or through the forecast of one.
type item struct {
	letter *origin.Letter
	entry  *idempotency.Entry
	rule   int

	// outcome is empty while the message is still to be sent. One that is done
	// holds only once the message is in the archive below, if there is one.
	outcome Outcome
	reason  string
	// repeat marks a message that this run has counted already, and must only delete.
	repeat bool
	// again marks a repeat that SQS delivered once more after this attempt had deleted it.
	again bool
	// resent means that it is sent although it was in doubt.
	resent bool
	// taken means that a live owner is sending it.
	taken bool
	// recalled means that its source queue is the ledger's word, not SQS's.
	recalled bool

	archive *archive.Archive
	segment string

	delivery *dest.Delivery
	intent   idempotency.Intent
	fixed    bool
	// unsigned means that the fix broke an SNS signature.
	unsigned  bool
	to, newID string

	// business and payload are digests for dedupe. awaits is the kept copy of a duplicate, until that is acknowledged.
	business, payload string
	awaits            *idempotency.Key
	// keptAs is the key that its duplicates await. The entry's own can change.
	keptAs *idempotency.Key

	cause, causeTitle string

	// The rest is the running state.
	lane *lane
	// archiving and approved say that the original is being written, and that the canary's gate is open to it.
	archiving, approved bool
	// released means that its lane has let it go.
	released bool
	// alone means that it is sent in a call of its own.
	alone bool
	// unrecorded means that its send was accepted, and the ledger could not be told.
	unrecorded bool
	refusals   int
}

func (it *item) message() *Message { return it.letter.Message }

func (it *item) stays() bool { return it.outcome != "" && !it.outcome.done() }

// end decides that the message stays where it is.
func (it *item) end(outcome Outcome, reason string) {
	it.outcome, it.reason, it.archive, it.awaits, it.taken = outcome, reason, nil, nil, false
}

// assessor decides what is to happen to messages. A run and its forecast share it, so that they agree.
type assessor struct {
	*job
	ledger *idempotency.Ledger
	// run is empty in the forecast of a new run.
	run string
	// elect returns the keeper of each candidate's business key.
	elect func(ctx context.Context, candidates []idempotency.Keeper) ([]idempotency.Keeper, error)

	unfinished unfinishedRuns
}

// read looks letters up in the ledger.
func (a *assessor) read(ctx context.Context, letters []*origin.Letter) ([]*item, error) {
	items := make([]*item, len(letters))
	queries := make([]idempotency.Query, len(letters))
	batch := make([]*Message, len(letters))
	for i, letter := range letters {
		batch[i] = letter.Message
	}
	for i, m := range batch {
		queue, err := a.ownQueues.of(ctx, m)
		if err != nil {
			return nil, err
		}
		if m.Meta.Queue = queue; queue == "" {
			a.warn("the file does not say which queue its messages came from: if they are still in one, a run on that queue will send them again")
		}
		items[i] = &item{letter: letters[i], rule: noRule}
		queries[i] = queryFor(items[i].letter, a.plan.DedupeAttribute)
	}
	entries, err := a.ledger.Lookup(ctx, queries)
	if err != nil {
		return nil, err
	}
	for i, it := range items {
		it.entry = entries[i]
		if m := it.message(); it.entry.Source != "" && m.SourceARN() == "" {
			// SQS lets no sender set this, so a restored message gets it back from the ledger.
			attributes := map[string]string{"DeadLetterQueueSourceArn": it.entry.Source}
			maps.Copy(attributes, m.Attributes)
			m.Attributes = attributes
			it.letter, it.recalled = origin.Decode(m), true
		}
		if it.recalled && a.plan.FetchPayloads {
			if err := origin.Fetch(ctx, a.engine.clients, it.letter); err != nil {
				return nil, err
			}
		}
	}
	return items, nil
}

// assess fills in what is to be done with each selected item.
func (a *assessor) assess(ctx context.Context, items []*item) error {
	for _, it := range items {
		if it.rule == noRule || it.repeat {
			continue
		}
		it.cause, it.causeTitle = it.message().Meta.Cause, it.message().Meta.CauseTitle
		if it.cause == "" || a.snapshot != nil {
			it.cause, it.causeTitle = a.snapshot.causeOf(it.letter)
		}
		if outside, err := a.outsideAttempt(ctx, it.letter); err != nil {
			return err
		} else if outside {
			it.end(Left, "it is outside the selection of this attempt")
			continue
		}
		if r := a.rules[it.rule]; r.Action == Archive {
			it.outcome, it.archive, it.reason = Archived, r.archive, r.Name
			it.intent = idempotency.Intent{Entry: it.entry, Send: idempotency.Send{Kind: idempotency.Move}}
		} else {
			a.route(ctx, it, r)
		}
		if err := cmp.Or(ctx.Err(), a.rules[it.rule].fix.Err(), a.dedupe.Err()); err != nil {
			return err
		}
		verdict, err := a.ledger.Judge(ctx, it.intent)
		if err != nil {
			return err
		}
		a.obey(it, verdict)
	}
	err := a.dedupeAll(ctx, items)
	a.leaveDuplicates(items)
	return err
}

// route works out what is sent where. It sets the intent even if there is no route, as the message may have been sent before.
func (a *assessor) route(ctx context.Context, it *item, r *rule) {
	it.intent = a.intentFor(it, r)
	letter := it.letter
	if r.fix != nil {
		result, err := repair.Apply(ctx, r.fix, letter)
		if err != nil {
			it.end(Failed, err.Error())
			return
		}
		letter, it.fixed, it.unsigned = result.Letter, result.Changed, result.BreaksSignature
	}
	if a.dedupe != nil {
		key, isNull, err := a.dedupe.Key(ctx, letter)
		if err != nil {
			it.end(Failed, "dedupe-by failed: "+err.Error())
			return
		}
		if !isNull {
			it.business, it.payload = idempotency.Digest(key), idempotency.Digest(jq.Canonical(letter))
		}
	}
	request := dest.Request{Letter: letter, Recalled: it.recalled, DedupeKey: cmp.Or(it.business, idempotency.Digest(it.entry.Key.Queue, it.entry.Key.ID))}
	// A FIFO queue would discard a second restore that looks like the first.
	if it.intent.Force {
		request.Salt = a.run
	} else if r.Action == Restore {
		request.Salt = fmt.Sprint("restore ", it.entry.Restores())
	}
	delivery, err := r.router.Route(ctx, request)
	if noRoute, ok := errors.AsType[*dest.NoRoute](err); ok {
		it.end(Left, noRoute.Reason)
		return
	}
	if err != nil {
		it.end(Failed, err.Error())
		return
	}
	if a.onlyPosts && delivery.To.Kind != dest.Webhook {
		it.end(Left, notPostedReason)
		return
	}
	it.delivery, it.to = delivery, delivery.To.Name
	send := &it.intent.Send
	send.Destination, send.Digest, send.Token = it.to, delivery.Digest, delivery.DeduplicationID
	if send.Altered = it.fixed || delivery.To.Kind != dest.Queue || delivery.Body != it.message().Body; send.Altered && a.deletes() {
		it.archive = a.aside
	}
	if a.set != nil && len(it.message().Meta.Payload) > 0 {
		a.warn("the archive holds S3 payloads, but only their pointers are sent: a consumer needs the objects to be still there")
	}
	a.checkWhereabouts(it)
}

func (a *assessor) intentFor(it *item, r *rule) idempotency.Intent {
	intent := idempotency.Intent{
		Entry: it.entry, Send: idempotency.Send{Kind: idempotency.Move},
		InQueue: a.queue != nil || it.mayBeInQueue() || (it.entry.RestoredTo() != "" && it.entry.RestoredTo() == it.entry.Key.Queue),
		Run:     a.run, Lasting: a.set != nil, Resend: a.plan.InDoubt == ChooseResend,
	}
	if r.Action == Restore {
		intent.Send.Kind, intent.Force, intent.InQueue = idempotency.Restore, a.plan.Force, false
	} else if a.plan.Keep {
		intent.Send.Kind = idempotency.Copy
	}
	return intent
}

// mayBeInQueue is for a stored message: only an archive line that is no copy says that it was to be deleted.
func (it *item) mayBeInQueue() bool {
	meta := it.message().Meta
	return it.entry.InQueue() || (!it.entry.Deleted() && (meta.Kept || meta.Run == ""))
}

// checkWhereabouts leaves a stored message of which a live copy is known.
func (a *assessor) checkWhereabouts(it *item) {
	restoredTo := it.entry.RestoredTo()
	switch kind := it.intent.Send.Kind; {
	case a.set == nil || a.plan.Force:
	case kind == idempotency.Restore && (it.entry.InQueue() || (it.message().Meta.Kept && !it.entry.Deleted())):
		it.end(Left, "it was never deleted from its queue, so restoring would double it; pass --force if it is gone")
	case kind == idempotency.Move && restoredTo != "" && restoredTo != it.entry.Key.Queue:
		it.end(Left, fmt.Sprintf("it was restored to %s, so sending it again could double it; pass --force to send it anyway", awsx.Name(restoredTo)))
	}
}

// obey applies the ledger's verdict.
func (a *assessor) obey(it *item, verdict idempotency.Verdict) {
	earlier := verdict.Earlier
	it.taken = verdict.Ruling == idempotency.Taken && !it.stays()
	if a.rules[it.rule].Action == Archive {
		if verdict.Ruling == idempotency.InDoubt {
			a.warn("some of the messages to archive may have been sent by an earlier run; the ledger keeps them in doubt")
		}
		return
	}
	switch verdict.Ruling {
	case idempotency.AlreadySent:
		it.end(AlreadySent, "")
		if earlier.Run == a.run && earlier.Kind == it.intent.Send.Kind && a.resumed != nil {
			// The run was killed between the ledger and the journal.
			it.outcome = Sent
		}
		it.to, it.newID = earlier.Destination, earlier.NewID
		if earlier.Altered && a.deletes() && it.entry.Segment() == "" {
			it.archive = a.aside
		}
	case idempotency.InDoubt:
		reason := fmt.Sprintf("run %s began to send it to %s at %s, and no answer is recorded",
			earlier.Run, awsx.Name(earlier.Destination), time.UnixMilli(earlier.ClaimedAt).UTC().Format(time.RFC3339))
		it.end(InDoubt, reason)
		if it.to = earlier.Destination; a.plan.InDoubt == ChooseArchive {
			a.setAside(it, Archived, "in doubt: "+reason)
		}
	}
}

// setAside archives a message in place of sending it. One that is read from an archive is there already.
func (a *assessor) setAside(it *item, outcome Outcome, reason string) {
	it.end(outcome, reason)
	if a.set == nil || !a.set.IsArchive() {
		it.archive = a.aside
	}
}

// absent is the outcome of a named message that is not in the source, going by the ledger.
func (a *assessor) absent(entry *idempotency.Entry, rule int, why string) (Outcome, string) {
	action := a.rules[rule].Action
	for _, send := range entry.Sends() {
		switch {
		case send.Kind != idempotency.Move || !send.Acknowledged():
		case send.Run == a.run:
			return Sent, ""
		case action.sends():
			return AlreadySent, ""
		default:
			return NotFound, "run " + send.Run + " sent it on"
		}
	}
	switch {
	case entry.Archived() && action == Archive:
		return Archived, "archived earlier"
	case entry.Archived():
		return NotFound, "it was archived in " + entry.Segment()
	}
	return NotFound, why
}
