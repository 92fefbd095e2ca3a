package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// Item is one message on its way through a run, or through the forecast of one.
type Item struct {
	Letter *origin.Letter
	Entry  *idempotency.Entry
	Rule   int

	// Outcome is empty while the message is still to be sent. One that is done
	// holds only once the message is in the archive below, if there is one.
	Outcome dlqtype.Outcome
	Reason  string
	// Repeat marks a message that this run has counted already, and must only delete.
	Repeat bool
	// Again marks a repeat that SQS delivered once more after this attempt had deleted it.
	Again bool
	// Resent means that it is sent although it was in doubt.
	Resent bool
	// Taken means that a live owner is sending it.
	Taken bool
	// recalled means that its source queue is the ledger's word, not SQS's.
	recalled bool

	Archive *archive.Archive
	Segment string

	Delivery *dest.Delivery
	Intent   idempotency.Intent
	fixed    bool
	// unsigned means that the fix broke an SNS signature.
	unsigned  bool
	to, NewID string

	// business and payload are digests for dedupe. awaits is the kept copy of a duplicate, until that is acknowledged.
	business, payload string
	Awaits            *idempotency.Key
	// KeptAs is the key that its duplicates await. The entry's own can change.
	KeptAs *idempotency.Key

	Cause, CauseTitle string

	// The rest is the running state.
	Lane *Lane
	// Archiving and Approved say that the original is being written, and that the canary's gate is open to it.
	Archiving, Approved bool
	// Released means that its lane has let it go.
	Released bool
	// Alone means that it is sent in a call of its own.
	Alone bool
	// Unrecorded means that its send was accepted, and the ledger could not be told.
	Unrecorded bool
	Refusals   int
}

func (it *Item) Message() *dlqtype.Message { return it.Letter.Message }

func (it *Item) Stays() bool { return it.Outcome != "" && !results.IsDone(it.Outcome) }

// End decides that the message stays where it is.
func (it *Item) End(outcome dlqtype.Outcome, reason string) {
	it.Outcome, it.Reason, it.Archive, it.Awaits, it.Taken = outcome, reason, nil, nil, false
}

// Assessor decides what is to happen to messages. A run and its forecast share it, so that they agree.
type Assessor struct {
	*Job
	Ledger *idempotency.Ledger
	// Run is empty in the forecast of a new run.
	Run string
	// Elect returns the keeper of each candidate's business key.
	Elect func(ctx context.Context, candidates []idempotency.Keeper) ([]idempotency.Keeper, error)

	unfinished unfinishedRuns
}

// Read looks letters up in the ledger.
func (a *Assessor) Read(ctx context.Context, letters []*origin.Letter) ([]*Item, error) {
	items := make([]*Item, len(letters))
	queries := make([]idempotency.Query, len(letters))
	batch := make([]*dlqtype.Message, len(letters))
	for i, letter := range letters {
		batch[i] = letter.Message
	}
	for i, m := range batch {
		queue, err := a.ownQueues.Of(ctx, m)
		if err != nil {
			return nil, err
		}
		if m.Meta.Queue = queue; queue == "" {
			a.Warn("the file does not say which queue its messages came from: if they are still in one, a run on that queue will send them again")
		}
		items[i] = &Item{Letter: letters[i], Rule: NoRule}
		queries[i] = workspace.QueryFor(items[i].Letter, a.Plan.DedupeAttribute)
	}
	entries, err := a.Ledger.Lookup(ctx, queries)
	if err != nil {
		return nil, err
	}
	for i, it := range items {
		it.Entry = entries[i]
		if m := it.Message(); it.Entry.Source != "" && m.SourceARN() == "" {
			// SQS lets no sender set this, so a restored message gets it back from the ledger.
			attributes := map[string]string{"DeadLetterQueueSourceArn": it.Entry.Source}
			maps.Copy(attributes, m.Attributes)
			m.Attributes = attributes
			it.Letter, it.recalled = origin.Decode(m), true
		}
		if it.recalled && a.Plan.FetchPayloads {
			if err := origin.Fetch(ctx, a.Workspace.Clients, it.Letter); err != nil {
				return nil, err
			}
		}
	}
	return items, nil
}

// Assess fills in what is to be done with each selected item.
func (a *Assessor) Assess(ctx context.Context, items []*Item) error {
	for _, it := range items {
		if it.Rule == NoRule || it.Repeat {
			continue
		}
		it.Cause, it.CauseTitle = it.Message().Meta.Cause, it.Message().Meta.CauseTitle
		if it.Cause == "" || a.Snapshot != nil {
			it.Cause, it.CauseTitle = a.Snapshot.CauseOf(it.Letter)
		}
		if outside, err := a.outsideAttempt(ctx, it.Letter); err != nil {
			return err
		} else if outside {
			it.End(dlqtype.Left, "it is outside the selection of this attempt")
			continue
		}
		if r := a.Rules[it.Rule]; r.Action == dlqtype.Archive {
			it.Outcome, it.Archive, it.Reason = dlqtype.Archived, r.archive, r.Name
			it.Intent = idempotency.Intent{Entry: it.Entry, Send: idempotency.Send{Kind: idempotency.Move}}
		} else {
			a.route(ctx, it, r)
		}
		if err := cmp.Or(ctx.Err(), a.Rules[it.Rule].FixProgram.Err(), a.Dedupe.Err()); err != nil {
			return err
		}
		verdict, err := a.Ledger.Judge(ctx, it.Intent)
		if err != nil {
			return err
		}
		a.Obey(it, verdict)
	}
	err := a.dedupeAll(ctx, items)
	a.leaveDuplicates(items)
	return err
}

// route works out what is sent where. It sets the intent even if there is no route, as the message may have been sent before.
func (a *Assessor) route(ctx context.Context, it *Item, r *rule) {
	it.Intent = a.intentFor(it, r)
	letter := it.Letter
	if r.FixProgram != nil {
		result, err := repair.Apply(ctx, r.FixProgram, letter)
		if err != nil {
			it.End(dlqtype.Failed, err.Error())
			return
		}
		letter, it.fixed, it.unsigned = result.Letter, result.Changed, result.BreaksSignature
	}
	if a.Dedupe != nil {
		key, isNull, err := a.Dedupe.Key(ctx, letter)
		if err != nil {
			it.End(dlqtype.Failed, "dedupe-by failed: "+err.Error())
			return
		}
		if !isNull {
			it.business, it.payload = idempotency.Digest(key), idempotency.Digest(jq.Canonical(letter))
		}
	}
	request := dest.Request{Letter: letter, Recalled: it.recalled, DedupeKey: cmp.Or(it.business, idempotency.Digest(it.Entry.Key.Queue, it.Entry.Key.ID))}
	// A FIFO queue would discard a second restore that looks like the first.
	if it.Intent.Force {
		request.Salt = a.Run
	} else if r.Action == dlqtype.Restore {
		request.Salt = fmt.Sprint("restore ", it.Entry.Restores())
	}
	delivery, err := r.router.Route(ctx, request)
	if noRoute, ok := errors.AsType[*dest.NoRoute](err); ok {
		it.End(dlqtype.Left, noRoute.Reason)
		return
	}
	if err != nil {
		it.End(dlqtype.Failed, err.Error())
		return
	}
	if a.onlyPosts && delivery.To.Kind != dest.Webhook {
		it.End(dlqtype.Left, notPostedReason)
		return
	}
	it.Delivery, it.to = delivery, delivery.To.Name
	send := &it.Intent.Send
	send.Destination, send.Digest, send.Token = it.to, delivery.Digest, delivery.DeduplicationID
	if send.Altered = it.fixed || delivery.To.Kind != dest.Queue || delivery.Body != it.Message().Body; send.Altered && a.Deletes() {
		it.Archive = a.aside
	}
	if a.Set != nil && len(it.Message().Meta.Payload) > 0 {
		a.Warn("the archive holds S3 payloads, but only their pointers are sent: a consumer needs the objects to be still there")
	}
	a.checkWhereabouts(it)
}

func (a *Assessor) intentFor(it *Item, r *rule) idempotency.Intent {
	intent := idempotency.Intent{
		Entry: it.Entry, Send: idempotency.Send{Kind: idempotency.Move},
		InQueue: a.Queue != nil || it.mayBeInQueue() || (it.Entry.RestoredTo() != "" && it.Entry.RestoredTo() == it.Entry.Key.Queue),
		Run:     a.Run, Lasting: a.Set != nil, Resend: a.Plan.InDoubt == dlqtype.ChooseResend,
	}
	if r.Action == dlqtype.Restore {
		intent.Send.Kind, intent.Force, intent.InQueue = idempotency.Restore, a.Plan.Force, false
	} else if a.Plan.Keep {
		intent.Send.Kind = idempotency.Copy
	}
	return intent
}

// mayBeInQueue is for a stored message: only an archive line that is no copy says that it was to be deleted.
func (it *Item) mayBeInQueue() bool {
	meta := it.Message().Meta
	return it.Entry.InQueue() || (!it.Entry.Deleted() && (meta.Kept || meta.Run == ""))
}

// checkWhereabouts leaves a stored message of which a live copy is known.
func (a *Assessor) checkWhereabouts(it *Item) {
	restoredTo := it.Entry.RestoredTo()
	switch kind := it.Intent.Send.Kind; {
	case a.Set == nil || a.Plan.Force:
	case kind == idempotency.Restore && (it.Entry.InQueue() || (it.Message().Meta.Kept && !it.Entry.Deleted())):
		it.End(dlqtype.Left, "it was never deleted from its queue, so restoring would double it; pass --force if it is gone")
	case kind == idempotency.Move && restoredTo != "" && restoredTo != it.Entry.Key.Queue:
		it.End(dlqtype.Left, fmt.Sprintf("it was restored to %s, so sending it again could double it; pass --force to send it anyway", awsx.Name(restoredTo)))
	}
}

// Obey applies the ledger's verdict.
func (a *Assessor) Obey(it *Item, verdict idempotency.Verdict) {
	earlier := verdict.Earlier
	it.Taken = verdict.Ruling == idempotency.Taken && !it.Stays()
	if a.Rules[it.Rule].Action == dlqtype.Archive {
		if verdict.Ruling == idempotency.InDoubt {
			a.Warn("some of the messages to archive may have been sent by an earlier run; the ledger keeps them in doubt")
		}
		return
	}
	switch verdict.Ruling {
	case idempotency.AlreadySent:
		it.End(dlqtype.AlreadySent, "")
		if earlier.Run == a.Run && earlier.Kind == it.Intent.Send.Kind && a.Resumed != nil {
			// The run was killed between the ledger and the journal.
			it.Outcome = dlqtype.Sent
		}
		it.to, it.NewID = earlier.Destination, earlier.NewID
		if earlier.Altered && a.Deletes() && it.Entry.Segment() == "" {
			it.Archive = a.aside
		}
	case idempotency.InDoubt:
		reason := fmt.Sprintf("run %s began to send it to %s at %s, and no answer is recorded",
			earlier.Run, awsx.Name(earlier.Destination), time.UnixMilli(earlier.ClaimedAt).UTC().Format(time.RFC3339))
		it.End(dlqtype.InDoubt, reason)
		if it.to = earlier.Destination; a.Plan.InDoubt == dlqtype.ChooseArchive {
			a.setAside(it, dlqtype.Archived, "in doubt: "+reason)
		}
	}
}

// setAside archives a message in place of sending it. One that is read from an archive is there already.
func (a *Assessor) setAside(it *Item, outcome dlqtype.Outcome, reason string) {
	it.End(outcome, reason)
	if a.Set == nil || !a.Set.IsArchive() {
		it.Archive = a.aside
	}
}

// absent is the outcome of a named message that is not in the source, going by the ledger.
func (a *Assessor) absent(entry *idempotency.Entry, rule int, why string) (dlqtype.Outcome, string) {
	action := a.Rules[rule].Action
	for _, send := range entry.Sends() {
		switch {
		case send.Kind != idempotency.Move || !send.Acknowledged():
		case send.Run == a.Run:
			return dlqtype.Sent, ""
		case plans.IsSend(action):
			return dlqtype.AlreadySent, ""
		default:
			return dlqtype.NotFound, "run " + send.Run + " sent it on"
		}
	}
	switch {
	case entry.Archived() && action == dlqtype.Archive:
		return dlqtype.Archived, "archived earlier"
	case entry.Archived():
		return dlqtype.NotFound, "it was archived in " + entry.Segment()
	}
	return dlqtype.NotFound, why
}
