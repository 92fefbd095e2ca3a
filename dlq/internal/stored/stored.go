// Package stored reads dead letters from archives, files and standard input.
//
// A source is read once, into a private spool. Its index is sorted on disk,
// first to drop repeats and then into replay order, so memory does not grow with it.
package stored

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/fxamacker/cbor/v2"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// Options configure Open.
type Options struct {
	// Stdin is read for the source "-".
	Stdin io.Reader
	// TempDir takes what does not fit in memory. The default is the system's.
	TempDir string
	// Warn receives what is odd about a source that could still be read.
	Warn func(text string)
}

// Set is the messages of one source, all read and found valid. Several
// goroutines may range over it at once.
type Set struct {
	name      string
	count     int
	queues    []string
	sources   []string
	isArchive bool
	records   *spool
	index     *spool
}

// Open reads the whole source first, so that a fault anywhere in it is an
// error before any message is used. Only an s3:// source touches AWS.
func Open(ctx context.Context, clients *awsx.Clients, source string, options Options) (*Set, error) {
	return open(ctx, clients, source, newBuilder(options, entriesInMemory))
}

func open(ctx context.Context, clients *awsx.Clients, source string, b *builder) (*Set, error) {
	defer b.release()
	b.set.name = Name(source)
	err := b.readSource(ctx, clients, b.set.name)
	if err == nil {
		err = b.finish(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.set.Close())
	}
	return b.set, nil
}

// Len counts the messages that All yields.
func (s *Set) Len() int { return s.count }

// Name is the source's absolute path or s3:// URL, or "-".
func (s *Set) Name() string { return s.name }

// Queues lists the ARNs of the queues that the messages say they came from, sorted.
func (s *Set) Queues() []string { return slices.Clone(s.queues) }

// Sources lists the DeadLetterQueueSourceArn of the messages that name no queue, sorted. It is "" for those that lack that too.
func (s *Set) Sources() []string { return slices.Clone(s.sources) }

// IsArchive reports whether every message is an archive line.
func (s *Set) IsArchive() bool { return s.isArchive }

// All yields a fresh copy of each message once, and may be called again. Messages
// come in the source's order, but FIFO ones come last, in SequenceNumber order.
func (s *Set) All() iter.Seq2[*message.Message, error] {
	return func(yield func(*message.Message, error) bool) {
		index := bufio.NewReader(io.NewSectionReader(s.index, 0, s.index.size))
		var e entry
		var record []byte
		for range s.count {
			m := &message.Message{}
			_, err := io.ReadFull(index, e[:])
			if err == nil {
				record = slices.Grow(record[:0], e.size())[:e.size()]
				_, err = s.records.ReadAt(record, e.offset())
			}
			if err == nil {
				err = recordDecoding.Unmarshal(record, m)
			}
			if err != nil {
				yield(nil, fmt.Errorf("cannot read the temporary copy of %s: %w", s.name, err))
				return
			}
			if repeat := e.repeat(); repeat > 0 {
				m.ID += "-" + strconv.Itoa(repeat+1)
			}
			if !yield(m, nil) {
				return
			}
		}
	}
}

// Close removes the temporary files.
func (s *Set) Close() error { return errors.Join(s.records.Close(), s.index.Close()) }

// Records are CBOR, which keeps any bytes and is much quicker to read than JSON.
var (
	recordEncoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.UserBufferEncMode()
	recordDecoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxMapPairs: 1<<31 - 1}.DecMode()
)
