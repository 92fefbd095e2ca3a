package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
)

// route works out what is sent where. It sets the intent even if there is no route, as the message may have been sent before.
func (dr *Decider) route(ctx context.Context, d Decision, r *rule) Decision {
	d.Intent = dr.intentFor(d.Candidate, r)
	if history.IsWithheld(r.Fix) {
		return d.Left(dr.editsWithheld())
	}
	letter := d.Letter
	if r.fix != nil {
		result, err := repair.Apply(ctx, r.fix, letter)
		if err != nil {
			return d.Failed(Because("%v", err))
		}
		d.writesAttributes = repair.WritesAttributes(letter.Payload, result.Payload)
		letter, d.fixed, d.breaksSignature = result.Letter, result.Changed, result.BreaksSignature
	}
	if dr.Dedupe != nil {
		key, isNull, err := dr.Dedupe.Key(ctx, letter)
		if err != nil {
			return d.Failed(Because("dedupe-by failed: %v", err))
		}
		if !isNull {
			d.businessKey, d.payload = idempotency.Digest(key), idempotency.Digest(jq.Canonical(letter))
		}
	}
	request := dest.Request{Letter: letter, Edits: r.attributes, Recalled: d.sourceFromLedger, DedupeKey: cmp.Or(d.businessKey, idempotency.Digest(d.Entry.Key.Queue, d.Entry.Key.ID))}
	// A FIFO queue would discard a second restore that looks like the first.
	if d.Intent.Force {
		request.Salt = dr.RunID
	} else if r.Action == dlqtype.Restore {
		request.Salt = fmt.Sprint("restore ", d.Entry.Restores())
	}
	delivery, err := r.router.Route(ctx, request)
	if noRoute, ok := errors.AsType[*dest.NoRoute](err); ok {
		if noRoute.Next.IsSetting() {
			return d.Left(Passing("%s", noRoute.In(ctx)))
		}
		return d.Left(Because("%s", noRoute.In(ctx)))
	}
	if err != nil {
		return d.Failed(Passing("%s", advice.Text(ctx, err)))
	}
	if dr.onlyPosts && delivery.To.Kind != dest.Webhook {
		return d.Left(Passing("%s, and this message did not; resume without --post-to", postToIsFor))
	}
	if d.fixed {
		d.fixedPayload = history.PayloadHash(letter)
	}
	d.Delivery, d.to, d.fixed = delivery, delivery.To.Name, d.fixed || delivery.Edited
	send := &d.Intent.Send
	send.Destination, send.Digest, send.Token = d.to, delivery.Digest, delivery.DeduplicationID
	if send.Altered = d.fixed || delivery.To.Kind != dest.Queue || delivery.Body != d.Message().Body; send.Altered && dr.Deletes() {
		d.Archive = dr.originalsArchive
	}
	if dr.Set != nil && len(d.Message().Meta.Payload) > 0 {
		dr.Warn("the archive holds S3 payloads, but only their pointers are sent: the S3 objects must still exist for the consumer")
	}
	return dr.leaveIfQueued(d)
}

func (dr *Decider) intentFor(c Candidate, r *rule) idempotency.Intent {
	// Of a stored message, only an archive line that is no copy says that it was to be deleted.
	meta, restoredTo := c.Message().Meta, c.Entry.RestoredTo()
	mayBeQueued := c.Entry.InQueue() || (!c.Entry.Deleted() && (meta.Kept || meta.Run == ""))
	intent := idempotency.Intent{
		Entry: c.Entry, Send: idempotency.Send{Kind: idempotency.Move},
		InQueue: dr.Queue != nil || mayBeQueued || (restoredTo != "" && restoredTo == c.Entry.Key.Queue),
		Run:     dr.RunID, Lasting: dr.Set != nil, Resend: dr.Plan.InDoubt == dlqtype.ChooseResend,
	}
	if r.Action == dlqtype.Restore {
		intent.Send.Kind, intent.Force, intent.InQueue = idempotency.Restore, dr.Plan.Force, false
	} else if dr.Plan.Keep {
		intent.Send.Kind = idempotency.Copy
	}
	return intent
}

// leaveIfQueued leaves a stored message that is known to have a copy in a queue.
func (dr *Decider) leaveIfQueued(d Decision) Decision {
	restoredTo := d.Entry.RestoredTo()
	switch kind := d.Intent.Send.Kind; {
	case dr.Set == nil || dr.Plan.Force:
	case kind == idempotency.Restore && (d.Entry.InQueue() || (d.Message().Meta.Kept && !d.Entry.Deleted())):
		return d.Left(Passing("the message was never deleted from its queue, so a restore would duplicate it; pass --force if it is gone"))
	case kind == idempotency.Move && restoredTo != "" && restoredTo != d.Entry.Key.Queue:
		return d.Left(Passing("the message was restored to %s, so another send could duplicate it; pass --force to send it anyway", awsx.Name(restoredTo)))
	}
	return d
}
