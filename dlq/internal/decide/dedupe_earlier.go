package decide

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/idempotency"
)

const (
	duplicateOf     = "duplicate of "
	duplicateReason = "an earlier run set it aside as a duplicate; pass --force to send it anyway"
)

// unfinishedRuns caches, by scope, the other runs whose dedupe decisions still hold.
type unfinishedRuns struct {
	mu      sync.Mutex
	byScope map[string][]idempotency.Unfinished
}

// unfinishedBefore also lists a real run as unfinished itself, before it elects any keeper.
func (a *Assessor) unfinishedBefore(ctx context.Context, it *Item) (runs []idempotency.Unfinished, err error) {
	scope := idempotency.Digest(cmp.Or(it.Entry.Key.Queue, a.Plan.Source), a.Plan.DedupeBy)
	a.unfinished.mu.Lock()
	defer a.unfinished.mu.Unlock()
	if runs, known := a.unfinished.byScope[scope]; known {
		return runs, nil
	}
	if a.Run == "" {
		runs, err = a.Ledger.UnfinishedRuns(ctx, scope)
	} else {
		runs, err = a.Ledger.Begin(ctx, scope, idempotency.Unfinished{Run: a.Run, Cutoff: a.dedupeCutoff(), Selection: a.selectionDigest()})
	}
	if err != nil {
		return nil, err
	}
	if a.unfinished.byScope == nil {
		a.unfinished.byScope = map[string][]idempotency.Unfinished{}
	}
	runs = slices.DeleteFunc(runs, func(run idempotency.Unfinished) bool { return run.Run == a.Run })
	a.unfinished.byScope[scope] = runs
	return runs, nil
}

func (j *Job) dedupeCutoff() time.Time {
	switch {
	case j.Resumed != nil:
		return j.Resumed.Record.Cutoff
	case j.Queue != nil:
		return j.Queue.At.UTC()
	}
	return time.Now().UTC()
}

func (j *Job) selectionDigest() string {
	data, _ := json.Marshal(dlqtype.Plan{Source: j.Plan.Source, Rules: j.Plan.Rules, Only: j.Plan.Only}) // It holds no float.
	return idempotency.Digest(string(data))
}

// earlierKeepers returns, for each item, the keeper that an unfinished run sent or may
// have sent in its place. It is zero where there is none, and this run is free to elect.
func (a *Assessor) earlierKeepers(ctx context.Context, items []*Item) ([]idempotency.Keeper, error) {
	var (
		elections []idempotency.Election
		asked     []int
	)
	for i, it := range items {
		runs, err := a.unfinishedBefore(ctx, it)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if !it.Intent.Force && couldCover(run, it) {
				elections, asked = append(elections, idempotency.Election{Run: run.Run, BusinessKey: it.business}), append(asked, i)
			}
		}
	}
	keepers := make([]idempotency.Keeper, len(items))
	if len(elections) == 0 {
		return keepers, nil
	}
	elected, err := a.Ledger.Keepers(ctx, elections)
	if err != nil {
		return nil, err
	}
	queries := make([]idempotency.Query, len(elected))
	for n, keeper := range elected {
		queries[n].Key = keeper.Message
	}
	entries, err := a.Ledger.Lookup(ctx, queries)
	if err != nil {
		return nil, err
	}
	for n, i := range asked {
		it, keeper := items[i], elected[n]
		sent := slices.ContainsFunc(entries[n].Sends(), func(s idempotency.Send) bool { return standsFor(s, it) })
		closer := keeper.Message == it.Entry.Key || (keeper.Payload == it.payload && keepers[i].Payload != it.payload)
		if sent && (keepers[i] == idempotency.Keeper{} || closer) {
			keepers[i] = keeper
		}
	}
	return keepers, nil
}

// couldCover is false for a message that is newer than the run. That may be a keeper
// that came back, which is the only copy left to deliver, and no duplicate.
func couldCover(run idempotency.Unfinished, it *Item) bool {
	m := it.Message()
	echo := it.Entry.EchoOf == run.Run && !m.SentAt().Before(run.Cutoff)
	return !lease.Late(m, run.Cutoff) && it.Entry.SentBy != run.Run && !echo
}

// standsFor reports whether a keeper's send is the delivery that the item's would be.
func standsFor(send idempotency.Send, it *Item) bool {
	own := it.Intent.Send
	return send.Kind == own.Kind && (own.Kind == idempotency.Move || send.Destination == own.Destination)
}

// FinishDedupe ends the hold of a complete run's decisions, and that of the runs whose work it has finished.
func (a *Assessor) FinishDedupe(ctx context.Context) error {
	selection, tookAll := a.selectionDigest(), !plans.IsSelective(&a.Plan) && a.Deletes()
	a.unfinished.mu.Lock()
	defer a.unfinished.mu.Unlock()
	for scope, earlier := range a.unfinished.byScope {
		err := a.Ledger.Finish(ctx, scope, func(run idempotency.Unfinished) bool {
			inherited := slices.ContainsFunc(earlier, func(other idempotency.Unfinished) bool { return other.Run == run.Run })
			return run.Run == a.Run || (inherited && (tookAll || (run.Selection == selection && !a.Plan.Keep && !a.limited())))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// RecordDuplicates lets a later run know these duplicates in any archive or file that holds them.
func (a *Assessor) RecordDuplicates(ctx context.Context, items []*Item) error {
	var entries []*idempotency.Entry
	for _, it := range items {
		if it.Outcome == dlqtype.Duplicate && !it.Repeat && it.Intent.Send.Kind == idempotency.Move {
			entries = append(entries, it.Entry)
		}
	}
	return a.Ledger.Duplicates(ctx, entries)
}

// leaveDuplicates keeps a replay from sending what an earlier run withheld. A restore only undoes the archiving.
func (a *Assessor) leaveDuplicates(items []*Item) {
	if a.Set == nil || a.Plan.Force {
		return
	}
	for _, it := range items {
		if it.Rule == NoRule || it.Outcome != "" || a.Rules[it.Rule].Action == dlqtype.Restore {
			continue
		}
		if it.Entry.Duplicate() || strings.HasPrefix(it.Message().Meta.Reason, duplicateOf) {
			it.End(dlqtype.Left, duplicateReason)
		}
	}
}
