package dlq

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/archive"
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

func (r *Run) archiveItem(it *item) {
	key := archiveKey{archive: it.archive, queue: it.message().Meta.Queue, deleting: r.deletes() && it.outcome != ""}
	if r.flow.archivers[key] == nil {
		linger := 250 * time.Millisecond
		if it.lane != nil {
			// SQS shows no more of a FIFO group until these are gone.
			linger = 20 * time.Millisecond
		}
		r.flow.archivers[key] = &stage{
			run: r, maxItems: segmentMessages, maxBytes: segmentBytes, workers: segmentWriters, linger: linger, pausable: true,
			work: func(batch []*item) func() { return r.writeSegment(key, batch) },
		}
	}
	it.archiving = true
	r.flow.archivers[key].add(it)
}

// writeSegment gives an item its segment only when that was read back, matched and recorded.
func (r *Run) writeSegment(key archiveKey, batch []*item) (then func()) {
	bySegment, err := r.store(key, batch)
	for segment, items := range bySegment {
		if err == nil && r.queue != nil {
			err = r.owner.Archived(r.calls, entriesOf(items), segment, key.deleting)
		}
	}
	return func() {
		if err != nil {
			for _, it := range batch {
				it.end(Failed, err.Error())
			}
			r.stop(err)
		} else {
			r.tally.archives[key.archive.Place()], r.touched = true, r.touched || batch[0].outcome != ""
			for segment, items := range bySegment {
				for _, it := range items {
					it.segment = segment
				}
			}
		}
		for _, it := range batch {
			r.proceed(it)
		}
	}
}

// store writes the messages that this archive does not hold yet, so that a rerun adds no second line.
func (r *Run) store(key archiveKey, batch []*item) (map[string][]*item, error) {
	var (
		bySegment = map[string][]*item{}
		fresh     []*item
		lines     []*Message
	)
	now := time.Now().UTC()
	for _, it := range batch {
		line := r.archiveLine(it, !key.deleting, now)
		if earlier := it.entry.Segment(); strings.HasPrefix(earlier, key.archive.Place()) && r.flow.segments.holds(r.calls, r.job, key.archive, earlier, line) {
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

func (r *Run) archiveLine(it *item, kept bool, now time.Time) *Message {
	line := *it.message()
	reason := it.reason
	switch {
	case it.outcome == "" || it.outcome == AlreadySent || it.outcome == Sent:
		reason = "original of a " + string(r.rules[it.rule].Action)
	case reason == "":
		reason = "archived on request"
	}
	line.Meta = message.Meta{
		Version: message.FormatVersion, Queue: line.Meta.Queue, Origin: string(it.letter.Kind), Cause: it.cause, CauseTitle: it.causeTitle,
		Run: r.run, Incident: r.record.Incident, Reason: reason, Who: r.who, When: now, Kept: kept, Payload: line.Meta.Payload,
	}
	return &line
}

func entriesOf(items []*item) []*idempotency.Entry {
	entries := make([]*idempotency.Entry, len(items))
	for i, it := range items {
		entries[i] = it.entry
	}
	return entries
}

// segmentCache remembers the lines of the last few earlier segments that were read back.
type segmentCache struct {
	mu    sync.Mutex
	lines map[string]map[string]bool
}

func (c *segmentCache) holds(ctx context.Context, j *job, in *archive.Archive, segment string, line *Message) bool {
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
func readSegment(ctx context.Context, j *job, segment string) map[string]bool {
	opened, err := j.openArchive(ctx, segment)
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
func fingerprint(m *Message) string {
	line, _ := archive.Marshal(&Message{ // A message that cannot be marshalled is in no segment.
		ID: m.ID, Body: m.Body, MessageAttributes: m.MessageAttributes,
		Meta: message.Meta{Version: message.FormatVersion, Queue: m.Meta.Queue, Kept: m.Meta.Kept, Payload: m.Meta.Payload},
	})
	return idempotency.Digest(m.ID, string(line))
}
