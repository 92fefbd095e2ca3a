package decide

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/idempotency"
)

// unfinishedRuns caches, by scope, the other runs whose dedupe decisions still hold.
type unfinishedRuns struct {
	// lock is held across ledger calls, so a wait for it must be able to end with its context.
	lock    *semaphore.Weighted
	byScope map[string][]idempotency.Unfinished
}

// unfinishedBefore also lists a real run as unfinished itself, before it elects any keeper.
func (dr *Decider) unfinishedBefore(ctx context.Context, d *Decision) (runs []idempotency.Unfinished, err error) {
	scope := idempotency.Digest(cmp.Or(d.Entry.Key.Queue, dr.Plan.Source), dr.Plan.DedupeBy)
	if err := dr.unfinished.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer dr.unfinished.lock.Release(1)
	if runs, known := dr.unfinished.byScope[scope]; known {
		return runs, nil
	}
	if dr.forecastKeepers != nil {
		runs, err = dr.Ledger.UnfinishedRuns(ctx, scope)
	} else {
		runs, err = dr.Ledger.Begin(ctx, scope, idempotency.Unfinished{Run: dr.RunID, Cutoff: dr.Cutoff, Selection: dr.selectionDigest()})
	}
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run idempotency.Unfinished) bool { return run.Run == dr.RunID })
	dr.unfinished.byScope[scope] = runs
	return runs, nil
}

func (j *Job) selectionDigest() string {
	data, _ := json.Marshal(dlqtype.Plan{Source: j.Plan.Source, Rules: j.Plan.Rules, Only: j.Plan.Only}) // It holds no float.
	return idempotency.Digest(string(data))
}

// earlierKeepers returns, for each message, the keeper that an unfinished run sent or may
// have sent in its place. It is zero where there is none, and this run is free to elect.
func (dr *Decider) earlierKeepers(ctx context.Context, keyed []*Decision) ([]idempotency.Keeper, error) {
	var (
		elections []idempotency.Election
		asked     []int
	)
	for i, d := range keyed {
		runs, err := dr.unfinishedBefore(ctx, d)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if !d.Intent.Force && couldCover(run, d) {
				elections, asked = append(elections, idempotency.Election{Run: run.Run, BusinessKey: d.businessKey}), append(asked, i)
			}
		}
	}
	keepers := make([]idempotency.Keeper, len(keyed))
	if len(elections) == 0 {
		return keepers, nil
	}
	elected, err := dr.Ledger.Keepers(ctx, elections)
	if err != nil {
		return nil, err
	}
	queries := make([]idempotency.Query, len(elected))
	for n, keeper := range elected {
		queries[n].Key = keeper.Message
	}
	entries, err := dr.Ledger.Lookup(ctx, queries)
	if err != nil {
		return nil, err
	}
	for n, i := range asked {
		d, keeper := keyed[i], elected[n]
		sent := slices.ContainsFunc(entries[n].Sends(), func(s idempotency.Send) bool { return standsFor(s, d) && !dr.newerThan(s, d) })
		closer := keeper.Message == d.Entry.Key || (keeper.Payload == d.payload && keepers[i].Payload != d.payload)
		if sent && (keepers[i] == idempotency.Keeper{} || closer) {
			keepers[i] = keeper
		}
	}
	return keepers, nil
}

// couldCover is false for a message that is newer than the run. That may be a keeper
// that came back, which is the only copy left to deliver, and no duplicate.
func couldCover(run idempotency.Unfinished, d *Decision) bool {
	m := d.Message()
	echo := d.Entry.EchoOf == run.Run && !m.SentAt().Before(run.Cutoff)
	return !lease.Late(m, run.Cutoff) && d.Entry.SentBy != run.Run && !echo
}

// newerThan reports whether a dead letter was sent after a keeper was. It may then be that keeper,
// come back by way of a tool that bypassed the ledger. A restored copy is as old as its original.
func (dr *Decider) newerThan(send idempotency.Send, d *Decision) bool {
	m := d.Message()
	// AWS's clock is known only to the second.
	return dr.Queue != nil && d.Entry.Key.ID == m.ID && lease.Late(m, time.UnixMilli(send.ClaimedAt).Add(dr.clockSkew+time.Second))
}

// standsFor reports whether a keeper's send is the delivery that the message's would be.
func standsFor(send idempotency.Send, d *Decision) bool {
	own := d.Intent.Send
	return send.Kind == own.Kind && (own.Kind == idempotency.Move || send.Destination == own.Destination)
}

// FinishDedupe ends the hold of a complete run's decisions, and that of the runs whose work it has finished.
// No Decide may be under way.
func (dr *Decider) FinishDedupe(ctx context.Context) error {
	selection, tookAll := dr.selectionDigest(), !plans.IsSelective(&dr.Plan) && dr.Deletes()
	for scope, earlier := range dr.unfinished.byScope {
		err := dr.Ledger.Finish(ctx, scope, func(run idempotency.Unfinished) bool {
			inherited := slices.ContainsFunc(earlier, func(other idempotency.Unfinished) bool { return other.Run == run.Run })
			return run.Run == dr.RunID || (inherited && (tookAll || (run.Selection == selection && !dr.Plan.Keep && !dr.index.limited)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// RecordDuplicates lets a later run know these duplicates in any archive or file that holds them.
func (dr *Decider) RecordDuplicates(ctx context.Context, decisions []Decision) error {
	var entries []*idempotency.Entry
	for _, d := range decisions {
		if d.Kind == Finish && d.Outcome == dlqtype.Duplicate && d.Intent.Send.Kind == idempotency.Move {
			entries = append(entries, d.Entry)
		}
	}
	return dr.Ledger.Duplicates(ctx, entries)
}
