package decide

import (
	"context"
	"iter"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/scan"
)

const (
	// surveyBatch is how many stored or surveyed messages are looked up at once.
	surveyBatch = 100
	// quickSurvey is the size up to which an archive or a file is always surveyed, to name its destinations.
	quickSurvey = 10_000
)

// survey finds out what the plan covers, reading no more than it must.
func (f *forecast) survey(ctx context.Context, options dlqtype.PrepareOptions) error {
	f.nameIDs()
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	needed := options.Survey || options.DryRun || f.Plan.Expect != nil || f.Dedupe != nil || f.Plan.PostTo != "" ||
		!plans.SelectsAll(f.Plan.Only) || f.anySelection(func(s dlqtype.Selection) bool {
		return len(s.Causes)+len(s.Where) > 0 || !s.Since.IsZero() || !s.Until.IsZero()
	})
	switch {
	case !needed && (f.Set == nil || f.Set.Len() > quickSurvey):
		f.estimate(ctx)
		return nil
	case f.Set != nil:
		return f.surveyStored(ctx, options.Progress)
	case f.showsAll():
		f.Exact, f.stale = !f.Snapshot.Sample, true
		return f.surveySnapshot(ctx, f.Snapshot)
	}
	peek := dlqtype.PeekOptions{
		Source: f.Queue.ARN, Visibility: f.Plan.Visibility, FetchPayloads: f.Plan.FetchPayloads,
		Progress: func(p dlqtype.PeekProgress) { options.Progress(p.Scanned, p.ApproximateDepth) },
	}
	if only := f.Rules[0].Select; len(f.Rules) == 1 && plans.SelectsAll(f.Plan.Only) && only.Limit > 0 && len(only.Causes)+len(only.IDs) == 0 && !f.Queue.FIFO {
		peek.Select = only
	}
	snapshot, err := scan.Survey(ctx, f.Workspace, f.Queue, peek)
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Close() }() // It only removes temporary files.
	f.WhereErrors.Add(int64(snapshot.WhereErrors))
	f.Exact = snapshot.Complete
	return f.surveySnapshot(ctx, snapshot)
}

// showsAll reports that the plan selects only among what a saved snapshot showed.
func (f *forecast) showsAll() bool {
	return f.Snapshot != nil && !plans.AnyRule(&f.Plan, func(r dlqtype.Rule) bool {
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

func (f *forecast) surveyStored(ctx context.Context, progress func(read, about int)) error {
	read := 0
	err := InBatches(f.Set.All(), func(batch []*dlqtype.Message) error {
		read += len(batch)
		progress(read, f.Set.Len())
		return f.consider(ctx, batch)
	})
	if err == nil {
		err = f.missNamed(ctx, NotInStored)
	}
	// The run reads the same messages in the same order, and so makes the same choices.
	f.forgetMatches()
	f.surveyed = true
	return err
}

func (f *forecast) surveySnapshot(ctx context.Context, snapshot *scan.Snapshot) error {
	if err := InBatches(snapshot.Messages(), func(batch []*dlqtype.Message) error { return f.consider(ctx, batch) }); err != nil {
		return err
	}
	f.surveyed = true
	for id, covered := range f.Named {
		if f.seen[id] && !covered.Matched {
			delete(f.Named, id)
		}
	}
	if f.Exact || f.Bounded() {
		f.Exact = true
		return f.missNamed(ctx, NotInQueue)
	}
	f.hiddenBy, f.sample = snapshot.StoppedBecause, snapshot.Sample
	f.hidden = max(0, f.Queue.Depth()-f.present)
	return nil
}

// estimate gives the whole depth to the rules in order, without reading a message.
func (f *forecast) estimate(ctx context.Context) {
	f.findSources(ctx)
	var left int
	if f.Set != nil {
		left = f.Set.Len()
	} else {
		left = f.Queue.Depth()
	}
	for i, r := range f.Rules {
		count := left
		if len(r.Select.IDs) > 0 {
			count = min(count, len(r.Select.IDs))
		}
		if r.Select.Limit > 0 {
			count = min(count, r.Select.Limit)
		}
		left -= count
		f.assume(i, count, "")
	}
}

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
