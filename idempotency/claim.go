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
	// Lasting means that it was read from an archive or a file, and so can be met again at any time.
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
	// AlreadySent means that it must not be made again.
	AlreadySent
	// Taken means that a live owner is making it now.
	Taken
	// InDoubt means that an earlier send may have arrived.
	InDoubt
)

// Verdict is a Ruling, and the earlier send that it rests on.
type Verdict struct {
	Ruling  Ruling
	Earlier Send
	// Resend means that it is Clear only because the intent accepts the risk of a double.
	Resend bool
	// RetryUntil is when a FIFO send that was claimed may no longer be repeated.
	RetryUntil time.Time
}

// rivals reports whether making both sends would deliver the message twice.
func (in *Intent) rivals(earlier Send) bool {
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

// absorbs reports whether AWS would discard the new send if the earlier one did arrive.
func (in *Intent) absorbs(earlier Send) bool {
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
		verdict, open, err := l.rule(ctx, in, self)
		if err != nil || !open {
			return verdict, err
		}
		// An owner that looks dead may have settled its claim and left since the entry was read.
		if err := l.Reload(ctx, []*Entry{in.Entry}); err != nil || in.Entry.version == version {
			return verdict, err
		}
	}
}

// rule also says whether the verdict rests on a send that was not settled.
func (l *Ledger) rule(ctx context.Context, in *Intent, self string) (_ Verdict, open bool, _ error) {
	verdict := Verdict{RetryUntil: time.Now().Add(RetryWindow)}
	sends := in.Entry.record.Sends
	for _, earlier := range sends {
		if in.rivals(earlier) && earlier.Acknowledged() && (!in.Force || earlier.Owner == self || earlier.Run == in.Run) {
			return Verdict{Ruling: AlreadySent, Earlier: earlier}, false, nil
		}
	}
	for _, earlier := range sends {
		if !in.rivals(earlier) || earlier.Acknowledged() {
			continue
		}
		open = true
		if earlier.State == claimed {
			if alive, err := l.alive(ctx, earlier.Owner); alive || err != nil {
				return Verdict{Ruling: Taken, Earlier: earlier}, true, err
			}
		}
		switch {
		case in.absorbs(earlier):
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

// Doubts reports whether another owner's send may have delivered what the intent would.
func (o *Owner) Doubts(intent Intent) bool {
	return slices.ContainsFunc(intent.Entry.record.Sends, func(s Send) bool { return !s.Acknowledged() && s.Owner != o.id && intent.rivals(s) })
}

// Answer is what a destination said to a claimed send.
type Answer int

// The answers.
const (
	// NoAnswer leaves the send in doubt.
	NoAnswer Answer = iota
	// Accepted makes it final.
	Accepted
	// Refused frees the claim.
	Refused
)

// Settlement ends a claim.
type Settlement struct {
	Intent Intent
	Answer Answer
	// NewID is the ID that the destination gave the message, and Marks whatever else it could be known again by.
	NewID string
	Marks []string
	// Source is the DeadLetterQueueSourceArn of a message being restored.
	Source string
}

// Settle durably records the answers to this owner's claims.
func (o *Owner) Settle(ctx context.Context, settlements []Settlement) error {
	entries := make([]*Entry, len(settlements))
	var trails []row
	for i, s := range settlements {
		entries[i] = s.Intent.Entry
		if s.Answer == Accepted {
			trails = o.appendTrails(trails, s)
		}
	}
	// Aliases go first: a restore that reads as done must have a copy that is known.
	estranged, err := o.ledger.linkCopies(ctx, settlements)
	if err != nil {
		return err
	}
	return o.ledger.update(ctx, entries, trails, func(i int, r *record) (bool, error) {
		s := &settlements[i]
		own := slices.IndexFunc(r.Sends, func(send Send) bool { return send.Owner == o.id && send.State == claimed })
		if own < 0 {
			return false, nil
		}
		switch {
		case s.Answer == NoAnswer || estranged[i]:
			r.Sends[own].State = doubtful
		case s.Answer == Refused:
			r.Sends = slices.Delete(r.Sends, own, own+1)
		case s.Answer == Accepted:
			r.Sends[own].State, r.Sends[own].NewID = sent, s.NewID
			if s.Intent.Send.Kind == Restore {
				r.Restores++
			}
			r.Sends = slices.DeleteFunc(r.Sends, func(earlier Send) bool {
				return !earlier.Acknowledged() && earlier.Kind == s.Intent.Send.Kind && s.Intent.rivals(earlier)
			})
		}
		return true, nil
	})
}

func (o *Owner) appendTrails(rows []row, s Settlement) []row {
	data, expires := encode(trail{Run: o.options.Run, Owner: o.id, Laps: s.Intent.Entry.Laps + 1}), time.Now().Add(lifetime)
	for _, mark := range append([]string{s.NewID}, s.Marks...) {
		if mark != "" {
			rows = append(rows, row{key: keyOf("trail", mark), data: data, expires: expires})
		}
	}
	return rows
}
