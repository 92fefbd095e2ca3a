package dlq

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/internal/lease"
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
func (a *assessor) unfinishedBefore(ctx context.Context, it *item) (runs []idempotency.Unfinished, err error) {
	scope := idempotency.Digest(cmp.Or(it.entry.Key.Queue, a.plan.Source), a.plan.DedupeBy)
	a.unfinished.mu.Lock()
	defer a.unfinished.mu.Unlock()
	if runs, known := a.unfinished.byScope[scope]; known {
		return runs, nil
	}
	if a.run == "" {
		runs, err = a.ledger.UnfinishedRuns(ctx, scope)
	} else {
		runs, err = a.ledger.Begin(ctx, scope, idempotency.Unfinished{Run: a.run, Cutoff: a.dedupeCutoff(), Selection: a.selectionDigest()})
	}
	if err != nil {
		return nil, err
	}
	if a.unfinished.byScope == nil {
		a.unfinished.byScope = map[string][]idempotency.Unfinished{}
	}
	runs = slices.DeleteFunc(runs, func(run idempotency.Unfinished) bool { return run.Run == a.run })
	a.unfinished.byScope[scope] = runs
	return runs, nil
}

func (j *job) dedupeCutoff() time.Time {
	switch {
	case j.resumed != nil:
		return j.resumed.record.Cutoff
	case j.queue != nil:
		return j.queue.At.UTC()
	}
	return time.Now().UTC()
}

func (j *job) selectionDigest() string {
	data, _ := json.Marshal(Plan{Source: j.plan.Source, Rules: j.plan.Rules, Only: j.plan.Only}) // It holds no float.
	return idempotency.Digest(string(data))
}

// earlierKeepers returns, for each item, the keeper that an unfinished run sent or may
// have sent in its place. It is zero where there is none, and this run is free to elect.
func (a *assessor) earlierKeepers(ctx context.Context, items []*item) ([]idempotency.Keeper, error) {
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
			if !it.intent.Force && couldCover(run, it) {
				elections, asked = append(elections, idempotency.Election{Run: run.Run, BusinessKey: it.business}), append(asked, i)
			}
		}
	}
	keepers := make([]idempotency.Keeper, len(items))
	if len(elections) == 0 {
		return keepers, nil
	}
	elected, err := a.ledger.Keepers(ctx, elections)
	if err != nil {
		return nil, err
	}
	queries := make([]idempotency.Query, len(elected))
	for n, keeper := range elected {
		queries[n].Key = keeper.Message
	}
	entries, err := a.ledger.Lookup(ctx, queries)
	if err != nil {
		return nil, err
	}
	for n, i := range asked {
		it, keeper := items[i], elected[n]
		sent := slices.ContainsFunc(entries[n].Sends(), func(s idempotency.Send) bool { return standsFor(s, it) })
		closer := keeper.Message == it.entry.Key || (keeper.Payload == it.payload && keepers[i].Payload != it.payload)
		if sent && (keepers[i] == idempotency.Keeper{} || closer) {
			keepers[i] = keeper
		}
	}
	return keepers, nil
}

// couldCover is false for a message that is newer than the run. That may be a keeper
// that came back, which is the only copy left to deliver, and no duplicate.
func couldCover(run idempotency.Unfinished, it *item) bool {
	m := it.message()
	echo := it.entry.EchoOf == run.Run && !m.SentAt().Before(run.Cutoff)
	return !lease.Late(m, run.Cutoff) && it.entry.SentBy != run.Run && !echo
}

// standsFor reports whether a keeper's send is the delivery that the item's would be.
func standsFor(send idempotency.Send, it *item) bool {
	own := it.intent.Send
	return send.Kind == own.Kind && (own.Kind == idempotency.Move || send.Destination == own.Destination)
}

// finishDedupe ends the hold of a complete run's decisions, and that of the runs whose work it has finished.
func (a *assessor) finishDedupe(ctx context.Context) error {
	selection, tookAll := a.selectionDigest(), !a.plan.selective() && a.deletes()
	a.unfinished.mu.Lock()
	defer a.unfinished.mu.Unlock()
	for scope, earlier := range a.unfinished.byScope {
		err := a.ledger.Finish(ctx, scope, func(run idempotency.Unfinished) bool {
			inherited := slices.ContainsFunc(earlier, func(other idempotency.Unfinished) bool { return other.Run == run.Run })
			return run.Run == a.run || (inherited && (tookAll || (run.Selection == selection && !a.plan.Keep && !a.limited())))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// recordDuplicates lets a later run know these duplicates in any archive or file that holds them.
func (a *assessor) recordDuplicates(ctx context.Context, items []*item) error {
	var entries []*idempotency.Entry
	for _, it := range items {
		if it.outcome == Duplicate && !it.repeat && it.intent.Send.Kind == idempotency.Move {
			entries = append(entries, it.entry)
		}
	}
	return a.ledger.Duplicates(ctx, entries)
}

// leaveDuplicates keeps a replay from sending what an earlier run withheld. A restore only undoes the archiving.
func (a *assessor) leaveDuplicates(items []*item) {
	if a.set == nil || a.plan.Force {
		return
	}
	for _, it := range items {
		if it.rule == noRule || it.outcome != "" || a.rules[it.rule].Action == Restore {
			continue
		}
		if it.entry.Duplicate() || strings.HasPrefix(it.message().Meta.Reason, duplicateOf) {
			it.end(Left, duplicateReason)
		}
	}
}
