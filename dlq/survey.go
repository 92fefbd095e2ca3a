package dlq

import (
	"context"
	"iter"
)

const (
	// surveyBatch is how many stored or surveyed messages are looked up at once.
	surveyBatch = 100
	// quickSurvey is the size up to which an archive or a file is always surveyed, to name its destinations.
	quickSurvey = 10_000
)

// survey finds out what the plan covers, reading no more than it must.
func (f *forecast) survey(ctx context.Context, options PrepareOptions) error {
	f.nameIDs()
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	needed := options.Survey || options.DryRun || f.plan.Expect != nil || f.dedupe != nil || f.plan.PostTo != "" ||
		!f.plan.Only.everything() || f.anySelection(func(s Selection) bool {
		return len(s.Causes)+len(s.Where) > 0 || !s.Since.IsZero() || !s.Until.IsZero()
	})
	switch {
	case !needed && (f.set == nil || f.set.Len() > quickSurvey):
		f.estimate(ctx)
		return nil
	case f.set != nil:
		return f.surveyStored(ctx, options.Progress)
	case f.showsAll():
		f.exact, f.stale = !f.snapshot.Sample, true
		return f.surveySnapshot(ctx, f.snapshot)
	}
	peek := PeekOptions{
		Source: f.queue.ARN, Visibility: f.plan.Visibility, FetchPayloads: f.plan.FetchPayloads,
		Progress: func(p PeekProgress) { options.Progress(p.Scanned, p.ApproximateDepth) },
	}
	if only := f.rules[0].Select; len(f.rules) == 1 && f.plan.Only.everything() && only.Limit > 0 && len(only.Causes)+len(only.IDs) == 0 && !f.queue.FIFO {
		peek.Select = only
	}
	snapshot, err := f.engine.survey(ctx, f.queue, peek)
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Close() }() // It only removes temporary files.
	f.whereErrors.Add(int64(snapshot.WhereErrors))
	f.exact = snapshot.Complete
	return f.surveySnapshot(ctx, snapshot)
}

// showsAll reports that the plan selects only among what a saved snapshot showed.
func (f *forecast) showsAll() bool {
	return f.snapshot != nil && !f.plan.anyRule(func(r Rule) bool {
		if r.Action == Leave || len(r.Select.Causes) > 0 {
			return false
		}
		for _, id := range r.Select.IDs {
			if _, shown := f.snapshot.Find(id); !shown {
				return true
			}
		}
		return len(r.Select.IDs) == 0 || f.plan.Snapshot == ""
	})
}

func (f *forecast) surveyStored(ctx context.Context, progress func(read, about int)) error {
	read := 0
	err := inBatches(f.set.All(), func(batch []*Message) error {
		read += len(batch)
		progress(read, f.set.Len())
		return f.consider(ctx, batch)
	})
	if err == nil {
		err = f.missNamed(ctx, notInStored)
	}
	// The run reads the same messages in the same order, and so makes the same choices.
	f.forgetMatches()
	f.surveyed = true
	return err
}

func (f *forecast) surveySnapshot(ctx context.Context, snapshot *Snapshot) error {
	if err := inBatches(snapshot.Messages(), func(batch []*Message) error { return f.consider(ctx, batch) }); err != nil {
		return err
	}
	f.surveyed = true
	for id, covered := range f.named {
		if f.seen[id] && !covered.Matched {
			delete(f.named, id)
		}
	}
	if f.exact || f.bounded() {
		f.exact = true
		return f.missNamed(ctx, notInQueue)
	}
	f.hiddenBy, f.sample = snapshot.StoppedBecause, snapshot.Sample
	f.hidden = max(0, f.queue.Depth()-f.present)
	return nil
}

// estimate gives the whole depth to the rules in order, without reading a message.
func (f *forecast) estimate(ctx context.Context) {
	f.findSources(ctx)
	var left int
	if f.set != nil {
		left = f.set.Len()
	} else {
		left = f.queue.Depth()
	}
	for i, r := range f.rules {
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

func inBatches(messages iter.Seq2[*Message, error], each func([]*Message) error) error {
	const maxBytes = 4 << 20
	var (
		batch []*Message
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
