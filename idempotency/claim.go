package idempotency

import (
	"context"
	"slices"
	"time"
)

// RetryWindow is how long after its first claim a FIFO send may be repeated.
// It leaves a minute of AWS's five-minute deduplication to spare.
const RetryWindow = 4 * time.Minute

// Intent is a send that a caller wants to make.
type Intent struct {
	Entry *Entry
	Send  Send
	// InQueue means that the message is, or may be, in its queue.
	InQueue bool
	// Lasting means that the message was read from an archive or a file, which can
	// be replayed at any time, so its entry never expires.
	Lasting bool
	// Resend accepts the risk of doubling a send that is in doubt.
	Resend bool
	// Force lets a Restore go ahead although the message was sent or restored, unless by Run.
	Force bool
	Run   string
}

// Ruling is the ledger's answer to an Intent.
type Ruling int

// The rulings.
const (
	// Clear means that the send may be made, once it is claimed.
	Clear Ruling = iota
	// AlreadySent means that an earlier send was acknowledged, so this send must not be made.
	AlreadySent
	// Taken means that another live owner has claimed the send.
	Taken
	// InDoubt means that an earlier send may have arrived.
	InDoubt
)

// Verdict is the ledger's Ruling on an Intent, with the earlier send that decided it.
type Verdict struct {
	Ruling  Ruling
	Earlier Send
	// Resend means that the ruling is Clear only because the intent accepts the risk of a double.
	Resend bool
	// RetryUntil is when a FIFO send that was claimed may no longer be repeated.
	RetryUntil time.Time
}

// conflictsWith reports whether making both sends would deliver the message twice.
func (in *Intent) conflictsWith(earlier Send) bool {
	switch {
	case in.Send.Kind == Restore:
		return earlier.Kind != Copy
	case earlier.Kind == Restore:
		// Until it is acknowledged, the restored copy has an ID that nobody knows.
		return in.Send.Kind == Move && !earlier.Acknowledged()
	case in.Send.Kind == Move && earlier.Kind == Move:
		return true
	default:
		return earlier.Digest == in.Send.Digest
	}
}

// deduplicates reports whether AWS would discard the new send if the earlier one did arrive.
func (in *Intent) deduplicates(earlier Send) bool {
	return in.Send.Token != "" && earlier.Token == in.Send.Token && earlier.Destination == in.Send.Destination &&
		time.Since(time.UnixMilli(earlier.ClaimedAt)) < RetryWindow
}

// Judge rules on an intent, and writes nothing.
func (l *Ledger) Judge(ctx context.Context, intent Intent) (Verdict, error) {
	return l.judge(ctx, &intent, "")
}

func (l *Ledger) judge(ctx context.Context, in *Intent, self string) (Verdict, error) {
	for {
		version := in.Entry.version
		verdict, open, err := l.judgeAsRead(ctx, in, self)
		if err != nil || !open {
			return verdict, err
		}
		// An owner that looks dead may have settled its claim and left since the entry was read.
		if err := l.Reload(ctx, []*Entry{in.Entry}); err != nil || in.Entry.version == version {
			return verdict, err
		}
	}
}

// judgeAsRead also says whether the verdict rests on a send that was not settled.
func (l *Ledger) judgeAsRead(ctx context.Context, in *Intent, self string) (_ Verdict, open bool, _ error) {
	verdict := Verdict{RetryUntil: time.Now().Add(RetryWindow)}
	sends := in.Entry.record.Sends
	for _, earlier := range sends {
		if in.conflictsWith(earlier) && earlier.Acknowledged() && (!in.Force || earlier.Owner == self || earlier.Run == in.Run) {
			return Verdict{Ruling: AlreadySent, Earlier: earlier}, false, nil
		}
	}
	for _, earlier := range sends {
		if !in.conflictsWith(earlier) || earlier.Acknowledged() {
			continue
		}
		open = true
		if earlier.State == claimed {
			if alive, err := l.alive(ctx, earlier.Owner); alive || err != nil {
				return Verdict{Ruling: Taken, Earlier: earlier}, true, err
			}
		}
		switch {
		case in.deduplicates(earlier):
			if until := time.UnixMilli(earlier.ClaimedAt).Add(RetryWindow); until.Before(verdict.RetryUntil) {
				verdict.RetryUntil = until
			}
		case !in.Resend || earlier.Owner == self:
			verdict.Ruling, verdict.Earlier = InDoubt, earlier
		default:
			verdict.Resend = true
		}
	}
	return verdict, open, nil
}

// Claim rules on each intent, and durably claims those that are Clear. Each of
// those must then be settled. After an error none may be sent, and all must be
// settled as Refused.
func (o *Owner) Claim(ctx context.Context, intents []Intent) ([]Verdict, error) {
	verdicts := make([]Verdict, len(intents))
	entries := make([]*Entry, len(intents))
	for i := range intents {
		entries[i] = intents[i].Entry
	}
	err := o.ledger.update(ctx, entries, nil, func(i int, r *record) (write bool, err error) {
		in := &intents[i]
		if verdicts[i], err = o.ledger.judge(ctx, in, o.id); err != nil || verdicts[i].Ruling != Clear {
			return false, err
		}
		claim := in.Send
		claim.Owner, claim.Run, claim.ClaimedAt, claim.State = o.id, o.options.Run, time.Now().UnixMilli(), claimed
		// Judging may have read a newer record than the one that r copies.
		*r = in.Entry.record
		r.Sends = append(slices.Clip(r.Sends), claim)
		r.Lasting = r.Lasting || in.Lasting
		if in.InQueue && r.Presence != leaving {
			r.Presence = present
		}
		return true, nil
	})
	return verdicts, err
}

// Doubts reports whether another owner's unacknowledged send may already have delivered the message.
func (o *Owner) Doubts(intent Intent) bool {
	return slices.ContainsFunc(intent.Entry.record.Sends, func(s Send) bool { return !s.Acknowledged() && s.Owner != o.id && intent.conflictsWith(s) })
}

// Answer is what a destination said to a claimed send.
type Answer int

// The answers.
const (
	// NoAnswer leaves the send in doubt.
	NoAnswer Answer = iota
	// Accepted records the send as acknowledged.
	Accepted
	// Refused frees the claim.
	Refused
	// ConsumerFailed frees the claim and counts a lap: the send ran the consumer, which reported a failure.
	ConsumerFailed
)

// Settlement ends a claim.
type Settlement struct {
	Intent Intent
	Answer Answer
	// NewID is the ID that the destination gave the message, and Marks are other values
	// that identify it if it comes back, such as its dedupe key.
	NewID string
	Marks []string
	// Source is the DeadLetterQueueSourceArn of a message being restored.
	Source string
}

// Settle durably records the answers to this owner's claims.
func (o *Owner) Settle(ctx context.Context, settlements []Settlement) error {
	entries := make([]*Entry, len(settlements))
	var marks []row
	for i, s := range settlements {
		entries[i] = s.Intent.Entry
		if s.Answer == Accepted {
			marks = o.appendSentMarks(marks, s)
		}
	}
	// Aliases are written first, so that the copy of an acknowledged restore is always known.
	unlinked, err := o.ledger.linkCopies(ctx, settlements)
	if err != nil {
		return err
	}
	return o.ledger.update(ctx, entries, marks, func(i int, r *record) (bool, error) {
		s := &settlements[i]
		own := slices.IndexFunc(r.Sends, func(send Send) bool { return send.Owner == o.id && send.State == claimed })
		if own < 0 {
			return false, nil
		}
		switch {
		case s.Answer == NoAnswer || unlinked[i]:
			r.Sends[own].State = unanswered
		case s.Answer == Refused:
			r.Sends = slices.Delete(r.Sends, own, own+1)
		case s.Answer == ConsumerFailed:
			r.Sends, r.Failures = slices.Delete(r.Sends, own, own+1), r.Failures+1
		case s.Answer == Accepted:
			r.Sends[own].State, r.Sends[own].NewID = sent, s.NewID
			if s.Intent.Send.Kind == Restore {
				r.Restores++
			}
			r.Sends = slices.DeleteFunc(r.Sends, func(earlier Send) bool {
				return !earlier.Acknowledged() && earlier.Kind == s.Intent.Send.Kind && s.Intent.conflictsWith(earlier)
			})
		}
		return true, nil
	})
}

func (o *Owner) appendSentMarks(rows []row, s Settlement) []row {
	data, expires := encode(sentMark{Run: o.options.Run, Owner: o.id, Laps: s.Intent.Entry.Laps + 1}), time.Now().Add(lifetime)
	for _, mark := range append([]string{s.NewID}, s.Marks...) {
		if mark != "" {
			rows = append(rows, row{key: keyOf("trail", mark), data: data, expires: expires})
		}
	}
	return rows
}
