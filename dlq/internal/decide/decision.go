package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/idempotency"
)

// Candidate is a decoded message with its ledger entry.
type Candidate struct {
	Letter *origin.Letter
	Entry  *idempotency.Entry
	// sourceFromLedger means that the ledger, not SQS, named the message's source queue.
	sourceFromLedger bool
}

// Message is the message as it was received.
func (c Candidate) Message() *dlqtype.Message { return c.Letter.Message }

// Kind is what a Decision asks of the run.
type Kind uint8

// The kinds.
const (
	// Skip is for a message that the run does not cover.
	Skip Kind = iota
	// Send delivers the message, after its original is in the Archive if there is one.
	Send
	// Finish counts the message as done and deletes it, after it is in the Archive if there is one.
	Finish
	// Stay counts the message as not done, and leaves it in its source.
	Stay
	// Delete is for a message that an earlier attempt of the run counted, but did not delete.
	Delete
	// Stray is for a copy that SQS delivered again after this attempt was done with the message.
	Stray
)

// Reason explains an outcome. Text is for people: whatever acts on a reason goes by its Code.
type Reason struct {
	Code history.ReasonCode
	Text string
}

// Because formats a Reason that has no code.
func Because(format string, args ...any) Reason { return Reason{Text: fmt.Sprintf(format, args...)} }

// Passing formats a Reason that a resume may get past.
func Passing(format string, args ...any) Reason {
	return Reason{history.ReasonPassing, fmt.Sprintf(format, args...)}
}

// Stopped is the Reason of a message that a stopped run did not get to.
var Stopped = Reason{history.ReasonStopped, "the run stopped before its turn"}

// Decision is what is to happen to one message. It is never changed:
// each later event has a function that returns the next Decision.
type Decision struct {
	Candidate
	Kind Kind
	// Rule is the rule that selected the message, or NoRule.
	Rule              int
	Cause, CauseTitle string
	// Outcome is empty for Skip and Send.
	Outcome dlqtype.Outcome
	Reason  Reason

	Archive  *archive.Archive
	Delivery *dest.Delivery
	Intent   idempotency.Intent
	// BodyMark and FailureIsLap count a standing plan's laps where the message's new ID would not.
	BodyMark     string
	FailureIsLap bool
	// ClaimedBy is another live run that is sending the message. Its answer must be awaited.
	ClaimedBy string
	// Keeper is the copy that must be sent before this duplicate is archived.
	Keeper *idempotency.Key
	// KeptAs is the key by which this message's duplicates know it. The entry's own key can change.
	KeptAs *idempotency.Key

	to, newID                                string
	fixed, breaksSignature, writesAttributes bool
	// businessKey and payload are digests for dedupe.
	businessKey, payload string
	// fixedPayload is the journal's hash of a payload that a fix changed.
	fixedPayload string
}

// StrayCopy is the decision for a message that this attempt is done with.
func StrayCopy(c Candidate) Decision {
	return Decision{Candidate: c, Kind: Stray, Outcome: dlqtype.AlreadySent}
}

// Counts reports whether the decision adds an outcome to the run's result.
func (d Decision) Counts() bool { return d.Kind == Send || d.Kind == Finish || d.Kind == Stay }

// Done reports whether the message is safe elsewhere, once nothing is awaited for it.
func (d Decision) Done() bool { return d.Kind == Finish || d.Kind == Delete || d.Kind == Stray }

// Delivered reports whether this run or an earlier one sent the message.
func (d Decision) Delivered() bool {
	return d.Outcome == dlqtype.Sent || d.Outcome == dlqtype.AlreadySent
}

func (d Decision) conclude(kind Kind, outcome dlqtype.Outcome, reason Reason) Decision {
	d.Kind, d.Outcome, d.Reason, d.Archive, d.Keeper, d.ClaimedBy = kind, outcome, reason, nil, nil, ""
	return d
}

// Left is the decision after the run has had to pass the message over.
func (d Decision) Left(reason Reason) Decision { return d.conclude(Stay, dlqtype.Left, reason) }

// Failed is the decision for a message that cannot be sent or archived.
func (d Decision) Failed(reason Reason) Decision { return d.conclude(Stay, dlqtype.Failed, reason) }

// InDoubt is the decision after a send that may or may not have arrived.
func (d Decision) InDoubt(text string) Decision {
	return d.conclude(Stay, dlqtype.InDoubt, Reason{Text: text})
}

// Sent is the decision after the destination accepted the message.
func (d Decision) Sent(newID string) Decision {
	d.Kind, d.Outcome, d.newID = Finish, dlqtype.Sent, newID
	return d
}

// StillClaimed is the decision when the run in ClaimedBy has given no answer.
func (d Decision) StillClaimed() Decision {
	return d.Left(Passing("run %s is sending the message", d.ClaimedBy))
}

// AfterKeeper is a duplicate's decision once its Keeper has been delivered, or cannot be.
func (d Decision) AfterKeeper(delivered bool) Decision {
	if !delivered {
		return d.Left(Because("a duplicate, left because the copy that was kept has not been sent"))
	}
	d.Keeper = nil
	return d
}

// Group names a FIFO message group.
type Group struct{ queue, id string }

// GroupOf returns a message's group, if it is from a FIFO queue.
func GroupOf(m *dlqtype.Message) (_ Group, ordered bool) {
	return Group{queue: m.Meta.Queue, id: m.GroupID()}, m.Ordered()
}

// BlocksGroup reports whether no later message of this one's FIFO group may be sent.
func (j *Job) BlocksGroup(d Decision) bool {
	switch {
	case j.Plan.AllowReorder:
		return false
	case d.Kind == Skip:
		return !slices.ContainsFunc(d.Entry.Sends(), func(s idempotency.Send) bool { return s.Kind != idempotency.Copy && s.Acknowledged() })
	}
	return d.Kind == Stay && d.Reason.Code != history.ReasonWithheld
}

// Blocked is the decision for a message whose FIFO group is blocked.
func (j *Job) Blocked(d Decision) Decision {
	if d.Kind != Send {
		return d
	}
	return d.Left(j.blockedReason)
}

// Line is the journal's record of a decision that has been carried out.
func (j *Job) Line(d Decision) history.Line {
	j.learnValues(d)
	m := d.Message()
	line := history.Line{
		ID: m.ID, At: time.Now().UTC(), Outcome: d.Outcome, Rule: d.Rule, Cause: d.Cause, CauseTitle: d.CauseTitle,
		To: d.to, NewID: d.newID, Fixed: d.fixed, Reason: d.Reason.Text, ReasonCode: d.Reason.Code, Laps: d.Entry.Laps,
		Fingerprint: d.fingerprint(),
	}
	if m.Meta.Queue != j.Plan.Source {
		line.Queue = m.Meta.Queue
	}
	return line
}
