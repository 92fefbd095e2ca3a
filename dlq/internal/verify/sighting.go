package verify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
)

// sighting is a message that a run, a scan or a verification saw in a queue.
type sighting struct {
	idempotency.Key
	at time.Time
	// fingerprint is nil if only the ID is known.
	fingerprint *history.Fingerprint
	cause       string
	// coveredBy is the run that selected the message, if one did. A run never covers its own bounces.
	coveredBy string
	// run is set if that run sent or archived the message, and outcome says which.
	run     string
	outcome dlqtype.Outcome
}

// note returns the send that the message is a bounce of, or nil.
func (s *Sends) note(seen sighting) *Send {
	send, byPayload := s.sendOf(seen)
	if send == nil {
		return nil
	}
	if seen.Queue == send.To {
		send.takenBy = cmp.Or(seen.run, send.takenBy)
		return nil
	}
	s.byID[seen.ID] = send
	delete(s.Unlinked, seen.ID)
	if send.Bounce == nil {
		send.Bounce = &dlqtype.Bounce{ID: send.ID, Run: send.Run.ID, NewID: seen.ID, Queue: seen.Queue, Seen: seen.at, ByPayload: byPayload}
	}
	// A message that a topic delivered to several subscribers can come back several times. The first is followed.
	if bounce := send.Bounce; bounce.NewID == seen.ID {
		bounce.Cause = cmp.Or(bounce.Cause, seen.cause)
		if seen.at.Before(bounce.Seen) {
			bounce.Seen = seen.at
		}
		if bounce.LaterRun == "" {
			bounce.LaterRun, bounce.LaterOutcome = seen.run, seen.outcome
		}
	}
	return send
}

func (s *Sends) sendOf(seen sighting) (_ *Send, byPayload bool) {
	if send := s.byID[seen.ID]; send != nil || seen.fingerprint == nil {
		return send, false
	}
	for _, id := range seen.fingerprint.IDs {
		if send := s.byID[id]; send != nil && send.NewID == id {
			return send, false
		}
	}
	if s.explained[seen.ID] {
		return nil, false
	}
	var found *Send
	for _, send := range slices.Backward(s.byPayload[seen.fingerprint.Payload]) {
		// A queue's redrive policy keeps the ID, so only the consumer itself can have sent such a message back.
		if seen.fingerprint.SentAt < send.Run.Cutoff.UnixMilli() || seen.coveredBy == send.Run.ID ||
			(dest.KindOf(send.To) == dest.Queue && (seen.fingerprint.Redriven || seen.Queue != send.Queue)) {
			continue
		}
		if found = send; send.Bounce == nil {
			break
		}
	}
	return found, true
}

// readJournals finds the bounces that any run has met since a time, also those that are no longer in a queue.
func (s *Sends) readJournals(ctx context.Context, ws *workspace.Workspace, since time.Time, skipped func(error)) error {
	runs, err := history.Readable(ctx, ws, skipped)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if run.Finished() && run.Attempts[len(run.Attempts)-1].Ended.Before(since) {
			continue
		}
		for line, err := range history.Lines(ctx, ws, run) {
			if err != nil {
				skipped(err)
			}
			if err != nil || ctx.Err() != nil {
				break
			}
			s.noteLine(run, line)
		}
	}
	return ctx.Err()
}

func (s *Sends) noteLine(run *history.Record, line history.Line) {
	if line.Outcome == dlqtype.NotFound {
		return
	}
	seen := sighting{Key: run.KeyOf(line), at: line.At, fingerprint: line.Fingerprint}
	if !line.Bounce {
		seen.cause, seen.coveredBy = line.CauseTitle, run.ID
	}
	if results.IsDone(line.Outcome) && !run.Plan.Keep {
		seen.run, seen.outcome = run.ID, line.Outcome
	}
	if s.note(seen); len(s.byPayload) > 0 && !line.Bounce {
		s.explained[line.ID], s.explained[line.NewID] = s.explained[line.ID] || line.Fingerprint != nil, true
	}
}

// readScans finds the bounces in the scans that were saved since a time.
func (s *Sends) readScans(ctx context.Context, ws *workspace.Workspace, since time.Time, skipped func(error)) {
	for snapshot, err := range scan.Saved(ctx, ws) {
		if err == nil {
			if !snapshot.Stored && snapshot.Taken.After(since) {
				err = s.readScan(snapshot, since)
			}
			_ = snapshot.Close() // It was only read.
		}
		if err != nil {
			skipped(err)
		}
	}
}

func (s *Sends) readScan(snapshot *scan.Snapshot, since time.Time) error {
	titles := map[string]string{}
	for i := range snapshot.Len() {
		entry := snapshot.Entry(i)
		seen := sighting{Key: idempotency.Key{Queue: snapshot.Source, ID: entry.ID}, at: snapshot.Taken}
		// The hour allows for a local clock that is ahead.
		if len(s.byPayload) > 0 && entry.SentAt.After(since.Add(-time.Hour)) {
			m, err := snapshot.Message(i)
			if err != nil {
				return err
			}
			seen.fingerprint = history.FingerprintOf(origin.Decode(m))
		}
		send, cause := s.note(seen), &snapshot.Causes[entry.Cause]
		if send != nil && send.Bounce.NewID == seen.ID && send.Bounce.Cause == "" && !cause.Guess && snapshot.GroupBy == "" {
			if titles[cause.ID] == "" {
				titles[cause.ID] = snapshot.MaskedTitle(cause.ID, cause.Title)
			}
			send.Bounce.Cause = titles[cause.ID]
		}
	}
	return nil
}
