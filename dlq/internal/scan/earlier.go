package scan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/shape"
)

// This file adds what is known of a cause's messages from before they were dead-lettered.
// That is only context, so a look-up that fails is not reported.

// findEarlierCauses reads the journals of the runs that sent the messages that came back.
func (c *collector) findEarlierCauses(ctx context.Context) {
	s, titles := c.snapshot, map[int32]map[string]int{}
	for run := range c.laps.senders.Range {
		record, err := history.Load(ctx, c.ws, run.(string))
		if err != nil {
			continue
		}
		for line, err := range history.Lines(ctx, c.ws, record) {
			if err != nil || ctx.Err() != nil {
				break
			}
			if i, found := s.Find(line.NewID); found && line.CauseTitle != "" && !shape.IsTitle(line.CauseTitle) {
				cause := s.rows[i].Cause
				if titles[cause] == nil {
					titles[cause] = map[string]int{}
				}
				titles[cause][line.CauseTitle]++
			}
		}
	}
	for cause, counts := range titles {
		s.Causes[cause].FailedBefore = slices.MinFunc(slices.Collect(maps.Keys(counts)), func(a, b string) int {
			return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
		})
	}
}

// findOnlySource is for messages without a DeadLetterQueueSourceArn.
func (c *collector) findOnlySource(ctx context.Context) {
	if c.queue == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTime/2)
	defer cancel()
	for i := range c.snapshot.Causes {
		if cause := &c.snapshot.Causes[i]; len(cause.Sources) == 1 && cause.Sources[0].Label == string(origin.Unknown) {
			sources, err := c.ws.Wiring.SourceQueues(ctx, c.queue)
			if err != nil || len(sources) != 1 {
				return
			}
			cause.OnlySource = sources[0]
		}
	}
}
