package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/movetask"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

// maxKeptBytes bounds the messages that a check keeps, to look for in the logs.
const maxKeptBytes = 64 << 20

// reading is one look at a dead-letter queue.
type reading struct {
	// queue is nil if it could not be described.
	queue *awsx.Queue
	// doubt is why a bounce could have been missed.
	doubt doubt
	// strangers counts the dead letters that are newer than the run and linked to none of its sends.
	strangers int
}

// deadLetterQueues lists where a route's failures land. That includes a message's own queue if
// no redrive policy put the message there, as a consumer may move its failures there itself.
func (r *route) deadLetterQueues(sends []*Send) (arns []string) {
	for _, c := range r.consumers {
		for _, back := range c.Returns {
			arns = history.AppendDistinct(arns, back.DeadLetterARN)
		}
	}
	unknown := len(arns) == 0
	for _, send := range sends {
		if f := send.fingerprint; (unknown || (f != nil && !f.Redriven)) && send.Queue != r.to && !slices.Contains(arns, send.Queue) && dest.KindOf(send.Queue) == dest.Queue {
			arns = append(arns, send.Queue)
		}
	}
	return arns
}

func (c *check) ledgerOf(queueARN string) string {
	if plan := c.run.Plan; queueARN == plan.Source {
		return plan.Ledger
	}
	return cmp.Or(c.ws.Options.Config.For(queueARN).Ledger, c.run.Plan.Ledger)
}

// read scans a dead-letter queue for bounces. Unless thorough, it spares a queue whose depth has not changed since its last scan.
func (c *check) read(ctx context.Context, queueARN string, thorough bool) (found reading, err error) {
	clients := c.target
	if queueARN == c.run.Plan.Source {
		clients = c.ws.Clients
	}
	if found.queue, err = clients.Queue(ctx, queueARN); err != nil {
		found.doubt, err = unreadable(queueARN, err)
		return found, err
	}
	if found.doubt, err = c.mustNotRead(ctx, clients, found.queue); err != nil || found.doubt.reason != "" {
		return found, err
	}
	latest, err := movetask.Latest(ctx, clients, found.queue)
	switch {
	case err != nil:
		c.ws.Warnf("move tasks on %s not checked (%s)", found.queue.Name, awsx.Unchecked(err))
	case latest != nil && (latest.Active() || !latest.Started.Before(c.run.Cutoff)):
		found.doubt = finalf("a move task has run on %s since the send, and may have moved a message that came back", found.queue.Name)
	}
	if latest != nil && latest.Active() {
		return found, nil // A scan would hide messages from the task.
	}
	if depth, scanned := c.depths[queueARN]; scanned && !thorough && depth == found.queue.Depth() {
		found.doubt = worse(found.doubt, doubtf("%s was not read again", found.queue.Name))
		return found, nil
	}
	c.depths[queueARN] = found.queue.Depth()
	return found, c.scan(ctx, clients, &found)
}

// mustNotRead says why a scan would do harm, or could prove nothing.
func (c *check) mustNotRead(ctx context.Context, clients *awsx.Clients, queue *awsx.Queue) (doubt, error) {
	if guard, ok := errors.AsType[*dlqtype.GuardError](c.ws.GuardReadWith(ctx, clients, queue)); ok {
		return finalf("%s was not read, as it %s", queue.Name, guard.Reason), nil
	}
	if queue.Depth() > lease.InFlightLimit {
		return finalf("%s is too deep for SQS to show all of it; archive the rest, then verify again", queue.Name), nil
	}
	var runs []string
	err := c.ws.ReadLedger(ctx, c.ledgerOf(queue.ARN), func(ledger *idempotency.Ledger) (err error) {
		runs, err = ledger.LiveRuns(ctx, queue.ARN)
		return err
	})
	if len(runs) > 0 {
		// A scan would hide a bounce from that run's canary.
		return doubtf("run %s is reading %s, so that queue is not checked until the run ends", runs[0], queue.Name), err
	}
	return doubt{}, err
}

func (c *check) scan(ctx context.Context, clients *awsx.Clients, found *reading) error {
	var mu sync.Mutex
	queue, decoder := found.queue, origin.NewBatchDecoder(nil, false)
	options := lease.Options{Visibility: cmp.Or(c.run.Plan.Visibility, dlqtype.DefaultVisibility), Warn: c.ws.Warn}
	coverage, err := lease.Scan(ctx, clients, queue, options, func(batch []*dlqtype.Message) (bool, error) {
		return true, decoder.Decode(ctx, batch, func(letters []*origin.Letter, _ bool) error {
			mu.Lock()
			defer mu.Unlock()
			for _, letter := range letters {
				if !c.noteLetter(queue.ARN, letter) && !letter.Message.SentAt().Before(c.run.Cutoff) {
					found.strangers++
				}
			}
			return nil
		})
	})
	unseen := doubt{}
	switch {
	case err != nil:
		unseen, err = unreadable(queue.ARN, err)
	case coverage.Sample:
		unseen = finalf("a message that came back to %s could be hidden: %s; archive what is in that queue, then verify again", queue.Name, coverage.StoppedBecause)
	case !coverage.Complete:
		unseen = doubtf("%s could not be read whole: %s", queue.Name, coverage.StoppedBecause)
	}
	found.doubt = worse(found.doubt, unseen)
	return err
}

// noteLetter reports whether a dead letter is a bounce.
func (c *check) noteLetter(queueARN string, letter *origin.Letter) bool {
	seen := sighting{Key: idempotency.Key{Queue: queueARN, ID: letter.Message.ID}, at: time.Now().UTC()}
	if len(c.sends.byPayload) > 0 || len(letter.IDs) > 0 {
		seen.fingerprint = history.FingerprintOf(letter)
	}
	send := c.sends.note(seen)
	if send == nil || send.Bounce.NewID != seen.ID {
		return send != nil
	}
	// An error on a message that SQS moved is from an earlier death.
	if failure := letter.Failure; failure != nil && letter.Kind != origin.SQS {
		_, title := noScan.CauseOf(letter)
		send.Bounce.Cause = scan.MaskValues(title, letter)
		send.Bounce.Error = cmp.Or(failure.Text, failure.Code)
	}
	if c.keptBytes += letter.Weight(); c.keptBytes <= maxKeptBytes {
		c.returned[send] = letter
	}
	return true
}

// doubtFor says why a reading does not show that none of a route's sends is, or was, in the queue.
func (found reading) doubtFor(r *route, sends []*Send) doubt {
	switch {
	case found.doubt.reason != "":
		return found.doubt
	case time.Since(r.first) > found.queue.Retention:
		return finalf("the retention period of %s has passed since the send, so a message that came back may have expired", found.queue.Name)
	case found.strangers > 0 && sends[0].fingerprint == nil && (r.kind != dest.Queue || r.consumers[0].Queue == nil || r.consumers[0].Queue.DeadLetterARN == ""):
		return finalf("%s has %s newer than the run, and undlq cannot tell whether the run sent them", found.queue.Name, phrase.Count(found.strangers, "dead letter"))
	}
	return doubt{}
}

// readLedger finds the bounces that a run has taken out of a queue, even if that run's journal is not here.
func (c *check) readLedger(ctx context.Context, queueARN string, sends []*Send) error {
	return c.ws.ReadLedger(ctx, c.ledgerOf(queueARN), func(ledger *idempotency.Ledger) error {
		for batch := range slices.Chunk(sends, workspace.LookupBatch) {
			queries := make([]idempotency.Query, len(batch))
			for i, send := range batch {
				queries[i].Key = idempotency.Key{Queue: queueARN, ID: send.NewID}
			}
			entries, err := ledger.Lookup(ctx, queries)
			if err != nil {
				return err
			}
			for i, entry := range entries {
				seen := sighting{Key: queries[i].Key, at: time.Now().UTC()}
				if later := entry.Sends(); len(later) > 0 && later[0].Acknowledged() && entry.Deleted() {
					seen.run, seen.outcome = later[0].Run, dlqtype.Sent
				}
				// The entry of a restored copy is that of its original.
				if entry.Key == seen.Key && (len(entry.Sends()) > 0 || entry.Segment() != "" || entry.Deleted()) {
					c.sends.note(seen)
				}
			}
		}
		return nil
	})
}
