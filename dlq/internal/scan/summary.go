package scan

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/internal/message"
)

const (
	histogramSteps = 24
	// maxHistograms bounds the causes with a histogram, as an expression can make a cause of every message.
	maxHistograms = 1000
	// fifoVisible is how many messages of one group SQS shows before any is deleted.
	fifoVisible = 10
)

var evidenceNames = map[evidence.Kind]dlqtype.Evidence{
	evidence.Expression: dlqtype.EvidenceExpression,
	evidence.Unreadable: dlqtype.EvidencePayload,
	evidence.Attribute:  dlqtype.EvidenceAttribute,
	evidence.Record:     dlqtype.EvidenceRecord,
	evidence.Logs:       dlqtype.EvidenceLogs,
	evidence.Archived:   dlqtype.EvidenceRecord,
	evidence.Defect:     dlqtype.EvidencePayload,
	evidence.Shape:      dlqtype.EvidenceShape,
}

// reportProgress calls Progress until the function that it returns is called.
func (c *collector) reportProgress() (stop func()) {
	if c.options.Progress == nil {
		return func() {}
	}
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		var causes []dlqtype.Cause
		var regroupAt time.Time
		for ticker := time.NewTicker(200 * time.Millisecond); ; {
			select {
			case <-done:
				ticker.Stop()
				return
			case now := <-ticker.C:
				c.mu.Lock()
				progress := dlqtype.PeekProgress{Scanned: c.scanned, ApproximateDepth: max(c.expected, c.scanned), SearchingLogs: c.searching}
				// However many clues there are, grouping them so far takes a small share of the scan's time.
				if c.isPeek && c.clues != nil && !now.Before(regroupAt) {
					var causeOf []int32
					causes, _, causeOf = c.merge()
					fillHistograms(causes, c.snapshot.rows, func(row *indexRow) int32 { return causeOf[row.Cause] })
					regroupAt = time.Now().Add(20 * time.Since(now))
				}
				c.mu.Unlock()
				progress.Causes = causes
				c.options.Progress(progress)
			}
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}

// merge turns the clues into causes, and says which cause each clue is in.
func (c *collector) merge() (causes []dlqtype.Cause, rules []evidence.Rule, causeOf []int32) {
	counts := make([]int, len(c.clues))
	for i := range c.snapshot.rows {
		counts[c.snapshot.rows[i].Cause]++
	}
	merged, causeOf := evidence.Merge(c.clues, counts)
	causes, rules = make([]dlqtype.Cause, len(merged)), make([]evidence.Rule, len(merged))
	for i, m := range merged {
		causes[i] = dlqtype.Cause{ID: m.ID, Code: m.Code, Title: m.Title, Evidence: evidenceNames[m.Kind], Guess: m.Kind == evidence.Shape, Count: m.Count}
		rules[i] = m.Rule
	}
	return causes, rules, causeOf
}

// summarize orders the messages, gives each its cause, and works out all that needs no disk.
func (c *collector) summarize() {
	s := c.snapshot
	if c.keepsCauses() {
		c.keepCauses()
	} else {
		var causeOf []int32
		s.Causes, s.rules, causeOf = c.merge()
		for i := range s.rows {
			s.rows[i].Cause = causeOf[s.rows[i].Cause]
		}
	}
	c.clues, c.clueIndex, c.labelIndex = nil, nil, nil
	if c.queue != nil {
		s.sortRows()
	}
	s.count()
}

// count works out the figures of the rows and their causes.
func (s *Snapshot) count() {
	s.Selected = len(s.rows)
	s.First, s.Last = fillHistograms(s.Causes, s.rows, func(row *indexRow) int32 { return row.Cause })
	s.Expires = s.expiry(s.First)
	s.countCopies()
	s.countByCause()
	s.nameJoins()
	s.listMessageIDs()
	s.listGroups()
}

func (c *collector) keepsCauses() bool {
	return len(c.options.Select.Causes) > 0 && c.options.GroupBy == "" && len(c.options.Logs) == 0
}

// keepCauses keeps each message's cause from the earlier snapshot, since a subset of the messages might be grouped differently.
func (c *collector) keepCauses() {
	s := c.snapshot
	counts := make([]int, len(c.earlier.Causes))
	for i := range s.rows {
		s.rows[i].Cause = c.kept[i]
		counts[c.kept[i]]++
	}
	var order []int
	for i, count := range counts {
		if count > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return counts[b] - counts[a] })
	s.Causes, s.GroupBy, s.groupBy = []dlqtype.Cause{}, c.earlier.GroupBy, c.earlier.groupBy
	moved := make([]int32, len(counts))
	for to, from := range order {
		old := c.earlier.Causes[from]
		s.Causes = append(s.Causes, dlqtype.Cause{ID: old.ID, Code: old.Code, Title: old.Title, Evidence: old.Evidence, Guess: old.Guess, Count: counts[from]})
		s.rules, moved[from] = append(s.rules, c.earlier.rules[from]), int32(to)
	}
	for i := range s.rows {
		s.rows[i].Cause = moved[s.rows[i].Cause]
	}
}

// sortRows puts a queue's messages oldest first. On FIFO that is by sequence, which does not depend on any clock.
func (s *Snapshot) sortRows() {
	slices.SortFunc(s.rows, func(a, b indexRow) int {
		if s.FIFO {
			if order := message.CompareSequence(s.labels[a.Sequence], s.labels[b.Sequence]); order != 0 {
				return order
			}
		}
		if a.Sent != b.Sent {
			return cmp.Compare(a.Sent, b.Sent)
		}
		return cmp.Compare(a.ID, b.ID)
	})
}

// fillHistograms fills in each cause's First, Last and Histogram, and returns the bounds of all.
func fillHistograms(causes []dlqtype.Cause, rows []indexRow, causeOf func(*indexRow) int32) (first, last time.Time) {
	type span struct{ first, last int64 }
	widen := func(s *span, at int64) { s.first, s.last = min(cmp.Or(s.first, at), at), max(s.last, at) }
	var all span
	spans := make([]span, len(causes))
	for i := range rows {
		if row := &rows[i]; row.Sent > 0 {
			widen(&all, row.Sent)
			widen(&spans[causeOf(row)], row.Sent)
		}
	}
	for i, own := range spans {
		causes[i].First, causes[i].Last = fromMillis(own.first), fromMillis(own.last)
		if i < maxHistograms && own.first > 0 {
			causes[i].Histogram = make([]int, histogramSteps)
		}
	}
	for i := range rows {
		row := &rows[i]
		if histogram := causes[causeOf(row)].Histogram; histogram != nil && row.Sent > 0 {
			histogram[(row.Sent-all.first)*histogramSteps/(all.last-all.first+1)]++
		}
	}
	return fromMillis(all.first), fromMillis(all.last)
}

// expiry is exact on a standard queue. On FIFO the clock restarts in the DLQ, so it is only the earliest.
func (s *Snapshot) expiry(sent time.Time) time.Time {
	if sent.IsZero() || s.retention == 0 {
		return time.Time{}
	}
	return sent.Add(s.retention)
}

// countCopies sorts numbers in place of keeping a map of payloads, which would be larger than the index.
func (s *Snapshot) countCopies() {
	order := make([]int32, len(s.rows))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(s.rows[a].Payload, s.rows[b].Payload), cmp.Compare(s.rows[a].Cause, s.rows[b].Cause))
	})
	for start, end := 0, 0; start < len(order); start = end {
		for end++; end < len(order) && s.rows[order[end]].Payload == s.rows[order[start]].Payload; end++ {
			s.Duplicates++
			if cause := s.rows[order[end]].Cause; cause == s.rows[order[end-1]].Cause {
				s.Causes[cause].Duplicates++
			}
		}
		for _, i := range order[start:end] {
			s.rows[i].Copies, s.rows[i].Payload = int32(end-start), 0
		}
	}
}

func (s *Snapshot) countByCause() {
	const maxSources = 10
	sources := map[[2]int32]int{}
	for i := range s.rows {
		row := &s.rows[i]
		cause := &s.Causes[row.Cause]
		if cause.Laps = max(cause.Laps, int(row.Laps)); row.Laps >= dlqtype.ArchiveAtLaps {
			cause.Lapped++
		}
		sources[[2]int32{row.Cause, row.Source}]++
	}
	for key, count := range sources {
		s.Causes[key[0]].Sources = append(s.Causes[key[0]].Sources, dlqtype.Tally{Label: s.labels[key[1]], Count: count})
	}
	for i := range s.Causes {
		cause := &s.Causes[i]
		slices.SortFunc(cause.Sources, func(a, b dlqtype.Tally) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Label, b.Label)) })
		cause.Sources, cause.Expires = cause.Sources[:min(len(cause.Sources), maxSources)], s.expiry(cause.First)
	}
}

func (s *Snapshot) listMessageIDs() {
	for i := range s.Causes {
		s.Causes[i].MessageIDs = make([]string, 0, s.Causes[i].Count)
	}
	for i := range s.rows {
		cause := &s.Causes[s.rows[i].Cause]
		cause.MessageIDs = append(cause.MessageIDs, s.rows[i].ID)
	}
}

func (s *Snapshot) listGroups() {
	position := map[int32]int{}
	for i := range s.rows {
		row := &s.rows[i]
		if row.Sequence == 0 {
			continue
		}
		if _, known := position[row.Group]; !known {
			position[row.Group] = len(s.Groups)
			s.Groups = append(s.Groups, dlqtype.MessageGroup{
				ID: s.labels[row.Group], Head: row.ID, HeadCause: s.Causes[row.Cause].ID, First: fromMillis(row.Sent),
			})
		}
		group := &s.Groups[position[row.Group]]
		group.Seen++
		group.MayHideMore = !s.Stored && !s.Complete && (group.Seen >= fifoVisible || s.scope != scopeWhole)
	}
	slices.SortFunc(s.Groups, func(a, b dlqtype.MessageGroup) int { return cmp.Or(b.Seen-a.Seen, cmp.Compare(a.ID, b.ID)) })
}
