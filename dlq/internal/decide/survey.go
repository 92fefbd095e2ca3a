package decide

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/idempotency"
)

const (
	// surveyBatch is how many stored or surveyed messages are looked up at once.
	surveyBatch = 100
	// quickSurvey is the size up to which an archive or a file is always surveyed, to name its destinations.
	quickSurvey = 10_000
)

// survey finds out what the plan covers, reading no more than it must.
func (f *forecast) survey(ctx context.Context, options dlqtype.PrepareOptions) error {
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	switch {
	case f.scansItself():
		return f.surveyOwnScan(ctx, options.Progress)
	case !options.Survey && !options.DryRun && !f.needsSurvey():
		f.estimate(ctx)
		return nil
	case f.Set != nil:
		return f.surveyStored(ctx, options.Progress)
	case f.snapshotShowsAll():
		f.stale = true
		if err := f.findReceivable(ctx); err != nil {
			return err
		}
		return f.surveySnapshot(ctx, f.Snapshot, !f.Snapshot.Sample)
	}
	peek := f.peekOptions(options.Progress)
	only := f.Rules[0].Select
	if f.Resumed == nil && len(f.Rules) == 1 && plans.SelectsAll(f.Plan.Only) && only.Limit > 0 && len(only.Causes)+len(only.IDs) == 0 && !f.Queue.FIFO {
		peek.Select = only
	}
	snapshot, err := scan.Survey(ctx, f.Workspace, f.Queue, peek, f.patience())
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Close() }() // It only removes temporary files.
	f.WhereErrors.Add(int64(snapshot.WhereErrors))
	return f.surveySnapshot(ctx, snapshot, snapshot.Complete)
}

func (f *forecast) peekOptions(progress func(read, about int)) dlqtype.PeekOptions {
	return dlqtype.PeekOptions{
		Source: f.Plan.Source, Visibility: f.Plan.Visibility, FetchPayloads: f.Plan.FetchPayloads, Logs: f.Plan.Logs, Join: f.Plan.Join,
		Progress: func(p dlqtype.PeekProgress) { progress(p.Scanned, p.ApproximateDepth) },
	}
}

// patience is how long a survey waits for what a killed attempt held: until its visibility timeout runs out.
func (f *forecast) patience() time.Duration {
	if f.Resumed != nil && !f.Resumed.Record.Finished() {
		return f.Resumed.Record.Plan.Visibility + time.Second
	}
	return 0
}

// needsSurvey reports whether an estimate from the depth alone would mislead.
func (f *forecast) needsSurvey() bool {
	return f.Plan.Expect != nil || f.Dedupe != nil || f.Plan.PostTo != "" || f.otherRun != "" || (f.Set != nil && f.Set.Len() <= quickSurvey) ||
		!plans.SelectsAll(f.Plan.Only) || !plans.SelectsAll(f.onlyNow.Select) || (f.Resumed != nil && len(f.Rules) > 1) ||
		f.anySelection(plans.ReadsMessages) || f.editsNeedSurvey()
}

// snapshotShowsAll reports that the plan selects only among what a saved snapshot showed.
// A resume reads the queue itself, as much can have happened since the snapshot.
func (f *forecast) snapshotShowsAll() bool {
	return f.Snapshot != nil && f.Snapshot.HasMessages() && f.Resumed == nil && !plans.AnyRule(&f.Plan, func(r dlqtype.Rule) bool {
		if r.Action == dlqtype.Leave || len(r.Select.Causes) > 0 {
			return false
		}
		for _, id := range r.Select.IDs {
			if _, shown := f.Snapshot.Find(id); !shown {
				return true
			}
		}
		return len(r.Select.IDs) == 0 || f.Plan.Snapshot == ""
	})
}

// findReceivable reads the queue while another run is at work on it, since a snapshot cannot say what that run holds.
func (f *forecast) findReceivable(ctx context.Context) error {
	if f.otherRun == "" {
		return nil
	}
	var mu sync.Mutex
	f.receivable = map[string]bool{}
	_, err := lease.Scan(ctx, f.Workspace.Clients, f.Queue, lease.Options{Visibility: f.Plan.Visibility, Warn: f.Warn}, func(batch []*dlqtype.Message) (bool, error) {
		mu.Lock()
		defer mu.Unlock()
		for _, m := range batch {
			f.receivable[m.ID] = true
		}
		return true, nil
	})
	return err
}

func (f *forecast) surveyStored(ctx context.Context, progress func(read, about int)) error {
	if err := f.electSent(ctx, f.Set.All()); err != nil {
		return err
	}
	read := 0
	err := InBatches(f.Set.All(), func(batch []*dlqtype.Message) error {
		read += len(batch)
		progress(read, f.Set.Len())
		return f.play(ctx, batch)
	})
	if err == nil {
		err = f.endSurvey(ctx, true)
	}
	// The run reads the same messages in the same order, and so makes the same choices.
	f.forgetMatches()
	return err
}

// surveySnapshot takes whether the snapshot holds all that the plan can select.
func (f *forecast) surveySnapshot(ctx context.Context, snapshot *scan.Snapshot, sawAll bool) error {
	if err := f.electSent(ctx, snapshot.Messages()); err != nil {
		return err
	}
	if err := InBatches(snapshot.Messages(), func(batch []*dlqtype.Message) error { return f.play(ctx, batch) }); err != nil {
		return err
	}
	if f.Resumed == nil {
		// A scan takes copies for part of the depth. If they may have made up for others, the run must look for itself.
		madeUp := f.copies > 0 && f.present-f.copies < f.Queue.Depth()
		f.Exact = (sawAll && !madeUp) || f.Bounded()
	}
	if f.unreadBecause, f.sample = snapshot.StoppedBecause, snapshot.Sample; !sawAll && !f.Bounded() {
		f.unread = max(0, f.Queue.Depth()-f.present)
	}
	if f.onlyNow.Select.Limit > 0 && f.onlyNow.full() {
		// The run receives in another order, and must still take the messages that were shown.
		f.attemptIDs = f.attempted
	}
	return f.endSurvey(ctx, sawAll)
}

// electSent makes keepers of the messages that an earlier run has sent, or may have. Otherwise
// the order of receiving would decide whether a copy of such a message is sent after it.
func (f *forecast) electSent(ctx context.Context, messages iter.Seq2[*dlqtype.Message, error]) error {
	if f.Dedupe == nil || f.Plan.Force {
		return nil
	}
	defer f.WhereErrors.Store(f.WhereErrors.Load())
	defer f.forgetMatches()
	f.sentKeepers = map[string]idempotency.Keeper{}
	return InBatches(messages, func(batch []*dlqtype.Message) error {
		return f.Decoder.Decode(ctx, batch, func(letters []*origin.Letter, _ bool) error {
			candidates, err := f.Lookup(ctx, letters)
			if err != nil {
				return err
			}
			decisions, err := f.Decide(ctx, slices.DeleteFunc(candidates, func(c Candidate) bool {
				return !slices.ContainsFunc(c.Entry.Sends(), func(s idempotency.Send) bool { return s.Kind == idempotency.Move })
			}), f.wanted)
			for _, d := range decisions {
				if d.KeptAs != nil && d.Kind != Send {
					f.sentKeepers[d.businessKey] = idempotency.Keeper{BusinessKey: d.businessKey, Payload: d.payload, Message: *d.KeptAs}
				}
			}
			return err
		})
	})
}

// InBatches passes messages on in batches of a size that suits a ledger lookup.
func InBatches(messages iter.Seq2[*dlqtype.Message, error], each func([]*dlqtype.Message) error) error {
	const maxBytes = 4 << 20
	var (
		batch []*dlqtype.Message
		bytes int
	)
	for m, err := range messages {
		if err != nil {
			return err
		}
		if batch, bytes = append(batch, m), bytes+m.Size()+len(m.Meta.Payload); len(batch) == surveyBatch || bytes >= maxBytes {
			if err := each(batch); err != nil {
				return err
			}
			batch, bytes = nil, 0
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return each(batch)
}
