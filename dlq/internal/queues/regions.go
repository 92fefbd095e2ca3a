package queues

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
)

// List returns the dead-letter queues of the options' regions, or else of the workspace's, worst first.
func List(ctx context.Context, ws *workspace.Workspace, options dlqtype.ListOptions) ([]dlqtype.Queue, error) {
	if options.Earlier == nil {
		ws.Wiring.Forget()
	}
	regions := slices.Compact(slices.Sorted(slices.Values(options.Regions)))
	if len(regions) == 0 {
		return listRegion(ctx, ws, options)
	}
	for _, region := range regions {
		if err := awsx.CheckRegion(region); err != nil {
			return nil, usage.Errorf("%v", err)
		}
	}
	merged := mergedList{byRegion: make([][]dlqtype.Queue, len(regions)), partial: options.Partial}
	errs := make([]error, len(regions))
	var all sync.WaitGroup
	for i, region := range regions {
		all.Go(func() {
			own := options
			own.Earlier, own.Partial = inRegion(options.Earlier, region), func(found []dlqtype.Queue) { merged.set(i, found) }
			there := ws.In(region)
			there.Options.Warn = func(text string) { ws.Warn(region + ": " + text) }
			var found []dlqtype.Queue
			found, errs[i] = listRegion(ctx, there, own)
			merged.set(i, found)
		})
	}
	all.Wait()
	if !slices.Contains(errs, nil) || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("nothing could be listed in %s: %w", strings.Join(regions, " or "), errs[0]))
	}
	for i, err := range errs {
		if err != nil && options.Failed != nil {
			options.Failed(regions[i], err)
		} else if err != nil {
			ws.Warnf("%s is not listed (%s)", regions[i], awsx.Unchecked(err))
		}
	}
	return merged.rows(), nil
}

// inRegion is nil for a region without rows, so that one that failed earlier is looked up in full.
func inRegion(queues []dlqtype.Queue, region string) (there []dlqtype.Queue) {
	for _, q := range queues {
		if awsx.ParseARN(q.ARN).Region == region {
			there = append(there, q)
		}
	}
	return there
}

// mergedList shows each region's queues as they come, so that a slow region holds up no other.
type mergedList struct {
	mu       sync.Mutex
	byRegion [][]dlqtype.Queue
	partial  func([]dlqtype.Queue)
}

func (m *mergedList) set(region int, queues []dlqtype.Queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byRegion[region] = queues; m.partial != nil {
		m.partial(m.rows())
	}
}

func (m *mergedList) rows() []dlqtype.Queue {
	rows := append([]dlqtype.Queue{}, slices.Concat(m.byRegion...)...)
	sortWorstFirst(rows)
	return rows
}
