package idempotency

import (
	"context"
	"slices"
	"time"
)

// Key names a message wherever it is read from: its original queue's ARN and its ID.
type Key struct {
	Queue string `json:"queue"`
	ID    string `json:"id"`
}

func (k Key) row() rowKey { return keyOf("message", k.Queue, k.ID) }

// Kind tells the sends of one message apart.
type Kind string

// The kinds.
const (
	// Move is a send after which the message leaves its queue. A message has at most one.
	Move Kind = "move"
	// Copy counts as sent only for the same destination and bytes.
	Copy Kind = "copy"
	// Restore puts the message back from an archive.
	Restore Kind = "restore"
)

type sendState string

const (
	claimed    sendState = "claimed"
	unanswered sendState = "in_doubt"
	sent       sendState = "sent"
)

// Send is one attempt to deliver a message that was not refused.
type Send struct {
	Kind        Kind   `json:"kind"`
	Destination string `json:"to"`
	// Digest covers the destination and the bytes.
	Digest string `json:"digest"`
	// Token is the FIFO deduplication ID, which makes an early retry safe.
	Token string `json:"token,omitempty"`
	// Altered means that no queue receives the original bytes unchanged, so the original must be archived.
	Altered bool `json:"altered,omitempty"`

	// The ledger fills in the rest.
	Owner     string    `json:"owner"`
	Run       string    `json:"run"`
	ClaimedAt int64     `json:"at"` // Unix milliseconds.
	NewID     string    `json:"new_id,omitempty"`
	State     sendState `json:"state"`
}

// Acknowledged reports whether the destination accepted the message.
func (s Send) Acknowledged() bool { return s.State == sent }

type presence string

const (
	// present means that the message is, or may be, in its queue.
	present presence = "present"
	// leaving means that it was archived in order to be deleted.
	leaving presence = "leaving"
	gone    presence = "gone"
)

// record is the stored part of an Entry.
type record struct {
	ID       string   `json:"id"`
	Sends    []Send   `json:"sends,omitempty"`
	Presence presence `json:"presence,omitempty"`
	// Segment is the newest archive segment that holds the message, and Archiver its writer.
	Segment  string `json:"segment,omitempty"`
	Archiver string `json:"archiver,omitempty"`
	Restores int    `json:"restores,omitempty"`
	// Failures counts the sends that ended in ConsumerFailed.
	Failures int `json:"failures,omitempty"`
	// Duplicate means that another message with its business key was delivered in its place.
	Duplicate bool `json:"duplicate,omitempty"`
	// Lasting keeps the row for good.
	Lasting bool  `json:"lasting,omitempty"`
	Changed int64 `json:"changed"` // Unix milliseconds.

	// Alias makes this the row of a restored message, which stands for the original.
	Alias *alias `json:"alias,omitempty"`
}

// sentMark is stored under a sent message's new ID and marks, to recognise the message if it
// comes back. The keys of its rows are made from the word "trail".
type sentMark struct {
	Run   string `json:"run"`
	Owner string `json:"owner,omitempty"`
	Laps  int    `json:"laps"`
}

// Entry is what the ledger knew of a message when it was last read or written.
type Entry struct {
	// Key is the original's, if the message is a restored one.
	Key Key
	// Source is the queue that a restored message's original was dead-lettered from.
	Source string
	// Laps counts the times that the message was sent on and came back, or its send ended in ConsumerFailed.
	Laps int
	// SentBy is the run whose send created this message ID. EchoOf is a run that sent a
	// message with the same mark, such as an envelope ID or a dedupe key.
	SentBy, EchoOf string

	// id is the message's own, which differs from the key's for a restored one.
	id             string
	version, rowID int64
	record         record
	// senders are the owners behind SentBy and EchoOf.
	senders []string
}

// Sends lists the message's sends, oldest first. The caller must not change them.
func (e *Entry) Sends() []Send { return e.record.Sends }

// Segment is the newest archive segment known to hold the message.
func (e *Entry) Segment() string { return e.record.Segment }

// InQueue reports that the message was seen in its queue, and not deleted since.
func (e *Entry) InQueue() bool { return e.record.Presence == present || e.record.Presence == leaving }

// Deleted reports that the message is known to have left its queue.
func (e *Entry) Deleted() bool { return e.record.Presence == gone }

// Archived reports that the message was archived to be deleted, not as a copy or an original.
func (e *Entry) Archived() bool { return e.record.Segment != "" && e.record.Presence != present }

// Duplicate reports that a keeper was delivered in the message's place.
func (e *Entry) Duplicate() bool { return e.record.Duplicate }

// Restores counts the times that the message was restored.
func (e *Entry) Restores() int { return e.record.Restores }

// RestoredTo is the queue that holds a restored copy, as far as the ledger knows.
func (e *Entry) RestoredTo() string {
	for _, s := range e.record.Sends {
		if s.Kind == Restore && s.Acknowledged() {
			return s.Destination
		}
	}
	return ""
}

// unsettled means that something that bypasses the ledger could double the message.
func (r *record) unsettled() bool {
	return r.Presence == leaving ||
		(r.Presence == present && slices.ContainsFunc(r.Sends, func(s Send) bool { return s.Kind == Move }))
}

// Query asks about one message.
type Query struct {
	Key Key
	// Marks are other values that identify an earlier send of the message: its envelope ID, event ID and dedupe key.
	Marks []string
}

// Lookup returns an Entry for each query, empty if the message is unknown.
func (l *Ledger) Lookup(ctx context.Context, queries []Query) ([]*Entry, error) {
	keys := make([]rowKey, 0, 2*len(queries))
	for _, query := range queries {
		keys = append(keys, query.Key.row(), keyOf("trail", query.Key.ID))
		for _, mark := range query.Marks {
			keys = append(keys, keyOf("trail", mark))
		}
	}
	rows, err := l.store.get(ctx, keys)
	if err != nil {
		return nil, err
	}
	entries := make([]*Entry, len(queries))
	for i, query := range queries {
		entry := &Entry{Key: query.Key, id: query.Key.ID}
		if err := entry.load(rows[0]); err != nil {
			return nil, err
		}
		if err := entry.loadSentMarks(rows[1 : 2+len(query.Marks)]); err != nil {
			return nil, err
		}
		entries[i], rows = entry, rows[2+len(query.Marks):]
	}
	err = l.followAliases(ctx, entries)
	for _, entry := range entries {
		entry.Laps += entry.record.Failures
	}
	return entries, err
}

func (e *Entry) load(stored row) (err error) {
	e.version, e.rowID = stored.version, stored.rowID
	e.record, err = decode[record](stored)
	return err
}

// loadSentMarks reads the sentMark rows of the message's own ID, which comes first, and of its marks.
func (e *Entry) loadSentMarks(rows []row) error {
	for i, stored := range rows {
		found, err := decode[sentMark](stored)
		if err != nil {
			return err
		}
		if e.Laps = max(e.Laps, found.Laps); found.Owner != "" {
			e.senders = append(e.senders, found.Owner)
		}
		if i == 0 {
			e.SentBy = found.Run
		} else if found.Run > e.EchoOf {
			e.EchoOf = found.Run
		}
	}
	return nil
}

// Reload brings entries up to date. One that has since turned out to be a restored copy takes its original's Key.
func (l *Ledger) Reload(ctx context.Context, entries []*Entry) error {
	if err := l.read(ctx, entries); err != nil {
		return err
	}
	return l.followAliases(ctx, entries)
}

func (l *Ledger) read(ctx context.Context, entries []*Entry) error {
	if len(entries) == 0 {
		return nil
	}
	keys := make([]rowKey, len(entries))
	for i, entry := range entries {
		keys[i] = entry.Key.row()
	}
	rows, err := l.store.get(ctx, keys)
	for i := 0; err == nil && i < len(entries); i++ {
		err = entries[i].load(rows[i])
	}
	return err
}

// change edits a copy of entry i's record, and says whether to write it. It
// is called again, on the newer record, if someone else wrote first.
type change func(i int, r *record) (write bool, err error)

// update applies a change to each entry, and writes the extra rows with them.
func (l *Ledger) update(ctx context.Context, entries []*Entry, extra []row, apply change) error {
	pending := make([]int, len(entries))
	for i := range pending {
		pending[i] = i
	}
	for len(pending) > 0 {
		changed, records := make([]int, 0, len(pending)), make([]record, len(pending))
		rows := make([]row, 0, len(pending)+len(extra))
		for _, i := range pending {
			next := &records[len(changed)]
			*next = entries[i].record
			next.Sends = slices.Clone(next.Sends)
			write, err := apply(i, next)
			if err != nil {
				return err
			}
			if write {
				changed, rows = append(changed, i), append(rows, entries[i].rowFor(next))
			}
		}
		if len(rows) == 0 {
			break
		}
		rows = append(rows, extra...)
		written, err := l.store.put(ctx, rows)
		if err != nil {
			return err
		}
		if extra, err = l.refreshVersions(ctx, extra, written[len(changed):]); err != nil {
			return err
		}
		pending = nil
		var stale []*Entry
		for n, i := range changed {
			if written[n] {
				entries[i].record, entries[i].version, entries[i].rowID = records[n], rows[n].version+1, rows[n].rowID
			} else {
				pending, stale = append(pending, i), append(stale, entries[i])
			}
		}
		if err := l.Reload(ctx, stale); err != nil {
			return err
		}
	}
	return l.overwrite(ctx, extra)
}

func (e *Entry) rowFor(r *record) row {
	now := time.Now()
	r.ID, r.Changed = e.Key.ID, now.UnixMilli()
	stored := row{key: e.Key.row(), version: e.version, data: encode(r), rowID: e.rowID, sameTag: r.unsettled() == e.record.unsettled()}
	if !r.Lasting {
		stored.expires = now.Add(lifetime)
	}
	if r.unsettled() {
		stored.tag = tagOf("unsettled", e.Key.Queue)
	}
	return stored
}
