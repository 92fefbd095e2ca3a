package stored

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"maps"
	"math/big"
	"slices"

	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/safe"
)

// form is what a message was read from.
type form byte

const (
	archiveLine form = iota
	sqsMessage
	barePayload
)

// An entry indexes one record. Entries sort as bytes, so their fields lie in order of precedence.
type entry [64]byte

// The fields' offsets. Until repeats are dropped an entry begins with its
// identity; then that is cleared, and the rest gives the replay order.
const (
	atIdentity = 0  // hash of queue and ID
	atRank     = 16 // the lowest is the best copy of a message
	atOrdered  = 17
	atSequence = 18
	atOffset   = 39
	atSize     = 47
	atForm     = 51
	atBodyHash = 52
	atRepeat   = 60 // how many equal bare payloads came before
)

func (e *entry) offset() int64 { return int64(binary.BigEndian.Uint64(e[atOffset:])) }
func (e *entry) size() int     { return int(binary.BigEndian.Uint32(e[atSize:])) }
func (e *entry) repeat() int   { return int(binary.BigEndian.Uint32(e[atRepeat:])) }

func (e *entry) equalIn(other *entry, from, to int) bool {
	return bytes.Equal(e[from:to], other[from:to])
}

// A builder makes a Set.
type builder struct {
	options             Options
	set                 *Set
	byIdentity, byOrder *sorter
	queues, sources     map[string]bool
	record              bytes.Buffer
	seed                maphash.Seed
}

func newBuilder(options Options, entriesInMemory int) *builder {
	newSpool := func() *spool { return &spool{dir: options.TempDir} }
	return &builder{
		options:    options,
		set:        &Set{isArchive: true, records: newSpool(), index: newSpool()},
		byIdentity: &sorter{limit: entriesInMemory, runs: newSpool()},
		byOrder:    &sorter{limit: entriesInMemory, runs: newSpool()},
		queues:     map[string]bool{},
		sources:    map[string]bool{},
		seed:       maphash.MakeSeed(),
	}
}

func (b *builder) release() {
	_, _ = b.byIdentity.runs.Close(), b.byOrder.runs.Close() // The Set does not depend on them.
}

func (b *builder) warnf(format string, args ...any) {
	if b.options.Warn != nil {
		b.options.Warn(fmt.Sprintf(format, args...))
	}
}

func (b *builder) add(m *message.Message, from form) error {
	b.record.Reset()
	if err := recordEncoding.MarshalToBuffer(m, &b.record); err != nil {
		return err
	}
	var e entry
	identity := sha256.Sum256([]byte(m.Meta.Queue + "\x00" + m.ID))
	copy(e[atIdentity:atRank], identity[:])
	if m.Meta.Kept {
		e[atRank] += 2
	}
	if m.Meta.Payload == nil {
		e[atRank]++
	}
	if m.Ordered() {
		e[atOrdered] = 1
		if err := putSequence(e[atSequence:atOffset], m); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint64(e[atOffset:], uint64(b.set.records.size))
	binary.BigEndian.PutUint32(e[atSize:], uint32(b.record.Len()))
	e[atForm] = byte(from)
	binary.BigEndian.PutUint64(e[atBodyHash:], maphash.String(b.seed, m.Body))

	b.set.isArchive = b.set.isArchive && from == archiveLine
	if m.Meta.Queue != "" {
		b.queues[m.Meta.Queue] = true
	} else {
		b.sources[m.SourceARN()] = true
	}
	if err := b.set.records.append(b.record.Bytes()); err != nil {
		return err
	}
	return b.byIdentity.add(e)
}

func putSequence(field []byte, m *message.Message) error {
	if m.Sequence() == "" {
		return nil
	}
	n, ok := new(big.Int).SetString(m.Sequence(), 10)
	if !ok || n.Sign() < 0 || n.BitLen() > 8*len(field) {
		return fmt.Errorf("message %s has the SequenceNumber %s, so its order is unknown; it must be a whole number, in quotes so that no tool rounds it",
			quote(m.ID), quote(m.Sequence()))
	}
	n.FillBytes(field)
	return nil
}

func (b *builder) finish(ctx context.Context) error {
	if err := b.set.records.seal(); err != nil {
		return err
	}
	if err := b.dropRepeats(ctx); err != nil {
		return err
	}
	b.set.queues, b.set.sources = slices.Sorted(maps.Keys(b.queues)), slices.Sorted(maps.Keys(b.sources))
	b.set.isArchive = b.set.isArchive && b.set.count > 0
	if err := b.byOrder.each(ctx, func(e *entry) error { return b.set.index.append(e[:]) }); err != nil {
		return err
	}
	return b.set.index.seal()
}

// dropRepeats keeps the best copy of each message. Equal bare payloads are
// messages of their own, and are numbered instead.
func (b *builder) dropRepeats(ctx context.Context) error {
	var first entry
	var repeats uint32
	return b.byIdentity.each(ctx, func(e *entry) error {
		switch {
		case b.set.count == 0 || !e.equalIn(&first, atIdentity, atRank):
			first, repeats = *e, 0
		case form(e[atForm]) == barePayload:
			repeats++
		case !e.equalIn(&first, atBodyHash, atRepeat):
			return b.conflict(e)
		default:
			return nil
		}
		kept := *e
		clear(kept[:atOrdered])
		binary.BigEndian.PutUint32(kept[atRepeat:], repeats)
		b.set.count++
		return b.byOrder.add(kept)
	})
}

func (b *builder) conflict(e *entry) error {
	record := make([]byte, e.size())
	if _, err := b.set.records.ReadAt(record, e.offset()); err != nil {
		return err
	}
	var m message.Message
	if err := recordDecoding.Unmarshal(record, &m); err != nil {
		return err
	}
	return fmt.Errorf("%s: message %s is there twice with different bodies; remove one, or give it another MessageId",
		label(b.set.name), quote(m.ID))
}

func label(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

// quote shows the start of some text from a file.
func quote(text string) string {
	const most = 60
	if len(text) > most {
		text = string(bytes.ToValidUTF8([]byte(text[:most]), nil)) + "…"
	}
	return "`" + safe.Line(text) + "`"
}
