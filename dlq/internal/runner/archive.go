package runner

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/message"
)

const (
	segmentMessages = 1_000
	segmentBytes    = 8 << 20
	segmentWriters  = 4
)

// archiveKey is what the messages of one segment have in common.
type archiveKey struct {
	archive *archive.Archive
	queue   string
	// deleting is false for a copy, and for the original of a message that is still to be sent.
	deleting bool
}

func (r *Run) archiveItem(it *decide.Item) {
	key := archiveKey{archive: it.Archive, queue: it.Message().Meta.Queue, deleting: r.Deletes() && it.Outcome != ""}
	if r.flow.archivers[key] == nil {
		linger := 250 * time.Millisecond
		if it.Lane != nil {
			// SQS shows no more of a FIFO group until these are gone.
			linger = 20 * time.Millisecond
		}
		r.flow.archivers[key] = &stage{
			run: r, maxItems: segmentMessages, maxBytes: segmentBytes, workers: segmentWriters, linger: linger, pausable: true,
			work: func(batch []*decide.Item) func() { return r.writeSegment(key, batch) },
		}
	}
	it.Archiving = true
	r.flow.archivers[key].add(it)
}

// writeSegment gives an item its segment only when that was read back, matched and recorded.
func (r *Run) writeSegment(key archiveKey, batch []*decide.Item) (then func()) {
	bySegment, err := r.store(key, batch)
	for segment, items := range bySegment {
		if err == nil && r.Queue != nil {
			err = r.owner.Archived(r.calls, entriesOf(items), segment, key.deleting)
		}
	}
	return func() {
		if err != nil {
			for _, it := range batch {
				it.End(dlqtype.Failed, err.Error())
			}
			r.stop(err)
		} else {
			r.tally.Archives[key.archive.Place()], r.touched = true, r.touched || batch[0].Outcome != ""
			for segment, items := range bySegment {
				for _, it := range items {
					it.Segment = segment
				}
			}
		}
		for _, it := range batch {
			r.proceed(it)
		}
	}
}

// store writes the messages that this archive does not hold yet, so that a rerun adds no second line.
func (r *Run) store(key archiveKey, batch []*decide.Item) (map[string][]*decide.Item, error) {
	var (
		bySegment = map[string][]*decide.Item{}
		fresh     []*decide.Item
		lines     []*dlqtype.Message
	)
	now := time.Now().UTC()
	for _, it := range batch {
		line := r.archiveLine(it, !key.deleting, now)
		if earlier := it.Entry.Segment(); strings.HasPrefix(earlier, key.archive.Place()) && r.flow.segments.holds(r.calls, r.Job, key.archive, earlier, line) {
			bySegment[earlier] = append(bySegment[earlier], it)
		} else {
			fresh, lines = append(fresh, it), append(lines, line)
		}
	}
	if len(lines) == 0 {
		return bySegment, nil
	}
	segment, err := key.archive.Write(r.calls, lines)
	bySegment[segment] = fresh
	return bySegment, err
}

func (r *Run) archiveLine(it *decide.Item, kept bool, now time.Time) *dlqtype.Message {
	line := *it.Message()
	reason := it.Reason
	switch {
	case it.Outcome == "" || it.Outcome == dlqtype.AlreadySent || it.Outcome == dlqtype.Sent:
		reason = "original of a " + string(r.Rules[it.Rule].Action)
	case reason == "":
		reason = "archived on request"
	}
	line.Meta = message.Meta{
		Version: message.FormatVersion, Queue: line.Meta.Queue, Origin: string(it.Letter.Kind), Cause: it.Cause, CauseTitle: it.CauseTitle,
		Run: r.Run, Incident: r.record.Incident, Reason: reason, Who: r.who, When: now, Kept: kept, Payload: line.Meta.Payload,
	}
	return &line
}

func entriesOf(items []*decide.Item) []*idempotency.Entry {
	entries := make([]*idempotency.Entry, len(items))
	for i, it := range items {
		entries[i] = it.Entry
	}
	return entries
}

// segmentCache remembers the lines of the last few earlier segments that were read back.
type segmentCache struct {
	mu    sync.Mutex
	lines map[string]map[string]bool
}

func (c *segmentCache) holds(ctx context.Context, j *decide.Job, in *archive.Archive, segment string, line *dlqtype.Message) bool {
	const mostSegments = 256
	if rest := strings.TrimPrefix(segment, strings.TrimSuffix(in.Place(), "/")); !strings.ContainsAny(rest[:min(1, len(rest))], `/\`) {
		return false
	}
	c.mu.Lock()
	lines := c.lines[segment]
	c.mu.Unlock()
	if lines == nil {
		lines = readSegment(ctx, j, segment)
		c.mu.Lock()
		if c.lines == nil || len(c.lines) >= mostSegments {
			c.lines = map[string]map[string]bool{}
		}
		c.lines[segment] = lines
		c.mu.Unlock()
	}
	return lines[fingerprint(line)]
}

// readSegment finds nothing in a segment that cannot be read, whose messages are then written anew.
func readSegment(ctx context.Context, j *decide.Job, segment string) map[string]bool {
	opened, err := j.OpenArchive(ctx, segment)
	if err != nil {
		return map[string]bool{}
	}
	lines := map[string]bool{}
	for m, err := range opened.Messages(ctx) {
		if err != nil {
			return map[string]bool{}
		}
		lines[fingerprint(m)] = true
	}
	return lines
}

// fingerprint covers what an archive must keep, and leaves out what changes from one receive to the next.
func fingerprint(m *dlqtype.Message) string {
	line, _ := archive.Marshal(&dlqtype.Message{ // A message that cannot be marshalled is in no segment.
		ID: m.ID, Body: m.Body, MessageAttributes: m.MessageAttributes,
		Meta: message.Meta{Version: message.FormatVersion, Queue: m.Meta.Queue, Kept: m.Meta.Kept, Payload: m.Meta.Payload},
	})
	return idempotency.Digest(m.ID, string(line))
}
