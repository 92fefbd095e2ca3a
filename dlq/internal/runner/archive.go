package runner

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/idempotency"
	format "github.com/undlq/undlq/internal/message"
)

const (
	segmentMessages = 1_000
	segmentBytes    = 8 << 20
	segmentWriters  = 4
)

// archiver writes messages, and the originals of altered sends, in verified segments.
type archiver struct {
	r       *Run
	who     string
	stages  map[segmentKey]*stage
	earlier *segmentCache
}

// segmentKey is what the messages of one segment have in common.
type segmentKey struct {
	archive *archive.Archive
	queue   string
	// deleting is false for a copy, and for the original of a message that is still to be sent.
	deleting bool
}

func (a *archiver) add(m *message) {
	key := segmentKey{archive: m.Archive, queue: m.Message().Meta.Queue, deleting: a.r.Deletes() && m.Done()}
	if a.stages[key] == nil {
		delay := 250 * time.Millisecond
		if m.group != nil {
			// SQS shows no more of a FIFO group until these are gone.
			delay = 20 * time.Millisecond
		}
		a.stages[key] = &stage{
			r: a.r, maxMessages: segmentMessages, maxBytes: segmentBytes, workers: segmentWriters, delay: delay, pausable: true,
			work: func(batch []*message) func() { return a.writeSegment(key, batch) },
		}
	}
	a.stages[key].add(m)
}

func (a *archiver) takeAll() (waiting []*message) {
	for _, s := range a.stages {
		waiting = append(waiting, s.takeAll()...)
	}
	return waiting
}

// writeSegment gives a message its segment only when that was read back, matched and recorded. It and all that follows are unlocked.
func (a *archiver) writeSegment(key segmentKey, batch []*message) (then func()) {
	r := a.r
	bySegment, err := a.store(key, batch)
	for segment, messages := range bySegment {
		if err == nil && r.Queue != nil {
			err = r.owner.Archived(r.calls, entriesOf(messages), segment, key.deleting)
		}
	}
	return func() {
		if err != nil {
			for _, m := range batch {
				m.Decision = m.Failed(decide.Passing("%v", err))
			}
			r.stop(err)
		} else {
			r.tally.Archives[key.archive.Place()], r.touched = true, r.touched || batch[0].Done()
			for segment, messages := range bySegment {
				for _, m := range messages {
					m.segment = segment
				}
			}
		}
		for _, m := range batch {
			r.flow.advance(m)
		}
	}
}

// store writes the messages that this archive does not hold yet, so that a rerun adds no second line.
func (a *archiver) store(key segmentKey, batch []*message) (map[string][]*message, error) {
	if err := a.r.MayArchiveTo(a.r.calls, key.archive); err != nil {
		return nil, err
	}
	var (
		bySegment = map[string][]*message{}
		fresh     []*message
		lines     []*dlqtype.Message
	)
	now := time.Now().UTC()
	for _, m := range batch {
		line := a.line(m, !key.deleting, now)
		if earlier := m.Entry.Segment(); strings.HasPrefix(earlier, key.archive.Place()) && a.earlier.holds(a.r.calls, a.r.Job, key.archive, earlier, line) {
			bySegment[earlier] = append(bySegment[earlier], m)
		} else {
			fresh, lines = append(fresh, m), append(lines, line)
		}
	}
	if len(lines) == 0 {
		return bySegment, nil
	}
	segment, err := key.archive.Write(a.r.calls, lines)
	bySegment[segment] = fresh
	return bySegment, err
}

func (a *archiver) line(m *message, kept bool, now time.Time) *dlqtype.Message {
	r, line, reason := a.r, *m.Message(), cmp.Or(m.Reason.Text, "archived on request")
	if m.Kind == decide.Send || m.Delivered() {
		reason = "original of a " + string(r.Rules[m.Rule].Action)
	}
	line.Meta = format.Meta{
		Version: format.FormatVersion, Queue: line.Meta.Queue, Origin: string(m.Letter.Kind), Cause: m.Cause, CauseTitle: m.CauseTitle,
		Run: r.RunID, Incident: r.record.Incident, Reason: reason, Who: a.who, When: now, Kept: kept, Payload: line.Meta.Payload,
	}
	return &line
}

func entriesOf(messages []*message) []*idempotency.Entry {
	entries := make([]*idempotency.Entry, len(messages))
	for i, m := range messages {
		entries[i] = m.Entry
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
		Meta: format.Meta{Version: format.FormatVersion, Queue: m.Meta.Queue, Kept: m.Meta.Kept, Payload: m.Meta.Payload},
	})
	return idempotency.Digest(m.ID, string(line))
}
