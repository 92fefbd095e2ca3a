package verify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
)

// Send is a message that a run sent, with what is known of it since.
type Send struct {
	Run *history.Record
	// Key is the dead letter's. NewID is the ID that the destination, To, gave it.
	idempotency.Key
	To, NewID string
	At        time.Time

	// Bounce is set once it has been seen to come back.
	Bounce *dlqtype.Bounce
	// Failing means that a verification saw the consumer log a failure for it.
	Failing bool
	// consumption is the evidence that it was consumed.
	consumption *history.Consumption
	// takenBy is a later run that found it in its destination, and sent or archived it.
	takenBy     string
	fingerprint *history.Fingerprint
}

// Consumed returns the evidence that the message was consumed, or nil.
func (s *Send) Consumed() *history.Consumption {
	if s.Bounce != nil || s.takenBy != "" {
		return nil
	}
	return s.consumption
}

// Sends are those of some runs, oldest first.
type Sends struct {
	All []*Send
	// Checked says when each run was last verified.
	Checked map[string]time.Time
	// Unlinked maps each dead letter that a run saw come back, and that is linked to no send, to that run.
	Unlinked map[string]string

	// byID finds a send by its new ID, or by the ID of a dead letter that it came back as.
	byID      map[string]*Send
	byPayload map[string][]*Send
	// explained has the IDs that a journal shows to be something other than a bounce of these sends.
	explained map[string]bool
}

// Recall gathers what is on record about the sends of some runs: in earlier verifications, in the journals of
// these and later runs, and in saved scans. It calls no queue. keep, if not nil, picks the sends.
// What cannot be read of other runs and of scans goes to skipped.
func Recall(ctx context.Context, ws *workspace.Workspace, runs []*history.Record, keep func(history.Line) bool, skipped func(error)) (*Sends, error) {
	s := &Sends{
		Checked: map[string]time.Time{}, Unlinked: map[string]string{},
		byID: map[string]*Send{}, byPayload: map[string][]*Send{}, explained: map[string]bool{},
	}
	for _, run := range runs {
		if err := s.addRun(ctx, ws, run, keep); err != nil {
			return nil, err
		}
	}
	if len(s.All) == 0 {
		return s, nil
	}
	since := slices.MinFunc(runs, history.ByFirstStart).Attempts[0].Started
	if err := s.readJournals(ctx, ws, since, skipped); err != nil {
		return nil, err
	}
	s.readScans(ctx, ws, since, skipped)
	return s, ctx.Err()
}

func (s *Sends) addRun(ctx context.Context, ws *workspace.Workspace, run *history.Record, keep func(history.Line) bool) error {
	sends, first := map[string]*Send{}, len(s.All)
	destinations := map[string]string{} // A million lines name the same few.
	for line, err := range history.Lines(ctx, ws, run) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if line.Bounce {
			s.Unlinked[line.ID] = run.ID
		}
		key := run.KeyOf(line)
		if again := sends[line.ID]; line.Outcome != dlqtype.Sent || (again != nil && again.Key == key) || (keep != nil && !keep(line)) {
			continue
		}
		destinations[line.To] = cmp.Or(destinations[line.To], line.To)
		send := &Send{Run: run, Key: key, To: destinations[line.To], NewID: line.NewID, At: line.At, fingerprint: line.Fingerprint}
		if s.All, sends[line.ID] = append(s.All, send), send; send.NewID != "" {
			s.byID[send.NewID] = send
		}
		if f := send.fingerprint; f != nil {
			payload := cmp.Or(f.Fixed, f.Payload)
			s.byPayload[payload] = append(s.byPayload[payload], send)
		}
	}
	stored, err := history.ReadVerification(ctx, ws, run)
	s.Checked[run.ID] = stored.Checked
	s.applyStored(stored, s.All[first:], sends)
	return err
}

func (s *Sends) applyStored(stored history.Verification, all []*Send, byID map[string]*Send) {
	for _, bounce := range stored.Bounces {
		if send := byID[bounce.ID]; send != nil {
			send.Bounce, s.byID[bounce.NewID] = cmp.Or(send.Bounce, &bounce), send
		}
	}
	for _, id := range stored.Failing {
		if send := byID[id]; send != nil {
			send.Failing = true
		}
	}
	for _, consumption := range stored.Consumed {
		for _, id := range consumption.IDs {
			if send := byID[id]; send != nil {
				send.consumption = &consumption
			}
		}
		for _, send := range all {
			if send.To == consumption.To && !send.At.After(consumption.Through) {
				send.consumption = cmp.Or(send.consumption, &consumption)
			}
		}
	}
	answers := map[dest.Kind]*history.Consumption{
		dest.Function: {Evidence: "the function was invoked synchronously, and returned no error"},
		dest.Webhook:  {Evidence: "the webhook answered with a 2xx status"},
	}
	kinds := map[string]dest.Kind{}
	for _, send := range all {
		if _, known := kinds[send.To]; !known {
			kinds[send.To] = dest.KindOf(send.To)
		}
		send.consumption = cmp.Or(answers[kinds[send.To]], send.consumption)
	}
}

// toStore keeps evidence that covers all of a destination as one entry, and other evidence with its IDs.
func (s *Sends) toStore() history.Verification {
	stored := history.Verification{Checked: time.Now().UTC()}
	places := map[*history.Consumption]int{}
	someTaken := slices.ContainsFunc(s.All, func(send *Send) bool { return send.takenBy != "" })
	for _, send := range s.All {
		if send.Bounce != nil {
			bounce := *send.Bounce
			bounce.Error = ""
			stored.Bounces = append(stored.Bounces, bounce)
		}
		if send.Failing && send.pending() {
			stored.Failing = append(stored.Failing, send.ID)
		}
		consumption := send.Consumed()
		if consumption == nil || consumption.At.IsZero() {
			continue
		}
		place, listed := places[consumption]
		if !listed {
			place, places[consumption] = len(stored.Consumed), len(stored.Consumed)
			stored.Consumed = append(stored.Consumed, *consumption)
			stored.Consumed[place].IDs = nil
		}
		if entry := &stored.Consumed[place]; entry.Through.IsZero() || someTaken {
			entry.Through, entry.IDs = time.Time{}, append(entry.IDs, send.ID)
		}
	}
	return stored
}
