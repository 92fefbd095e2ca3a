// Package archive writes, verifies and reads archives of dead letters, on S3 or in a folder.
//
// An archive is a set of segments named queue=NAME/date=DAY/….jsonl.gz. Each is
// gzipped JSON Lines, complete by itself, and never overwritten.
package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/message"
)

type (
	// Message is one dead letter. Its JSON form is the archive line.
	Message = message.Message
	// Attribute is a message attribute.
	Attribute = message.Attribute
	// Meta is the "undlq" object of a line.
	Meta = message.Meta
)

var (
	// ErrEmpty means that there is no segment at an archive's place.
	ErrEmpty = errors.New("no archive segments (*.jsonl.gz) found")

	errExists     = errors.New("already exists")
	errNotWritten = errors.New("cannot write to the archive")
)

// Options say where an archive is.
type Options struct {
	// AWS is needed for S3 only. The bucket may be in another region than its own.
	AWS aws.Config
	// Place is s3://BUCKET/PREFIX or a folder. For reading it may also be one segment.
	Place string
	// SSE is the server-side encryption that writes to S3 ask for: AES256, aws:kms or
	// aws:kms:dsse. SSEKMSKeyID alone implies aws:kms. With neither, the bucket's default applies.
	SSE, SSEKMSKeyID string
}

// Archive is safe for concurrent use.
type Archive struct {
	store store
}

// store holds files under slash-separated names. The empty name is the place itself.
type store interface {
	// create stores a file durably and all at once, or returns errExists.
	create(ctx context.Context, name string, data []byte) error
	read(ctx context.Context, name string) ([]byte, error)
	remove(ctx context.Context, name string) error
	// segments names the segments, in lexical order.
	segments(ctx context.Context) iter.Seq2[string, error]
	// locate returns a name's full path or URL.
	locate(name string) string
}

// Open checks the form of the place. It touches neither AWS nor the disk.
func Open(_ context.Context, options Options) (*Archive, error) {
	sse, err := newEncryption(options.SSE, options.SSEKMSKeyID)
	if err != nil {
		return nil, err
	}
	var opened store
	switch place := strings.ToLower(options.Place); {
	case strings.TrimSpace(place) == "":
		err = errors.New("an archive needs a place: a folder, or s3://BUCKET/PREFIX")
	case strings.HasPrefix(place, "s3://"):
		opened, err = openBucket(options.AWS, options.Place, sse)
	case strings.Contains(place, "://"), strings.HasPrefix(place, "s3:"), strings.HasPrefix(place, "arn:"):
		err = fmt.Errorf("%q cannot hold an archive: give a folder, or s3://BUCKET/PREFIX", options.Place)
	default:
		opened, err = openFolder(options.Place)
	}
	if err != nil {
		return nil, err
	}
	return &Archive{store: opened}, nil
}

// Place is the archive's absolute path, or its s3:// URL.
func (a *Archive) Place() string { return a.store.locate("") }

// Probe checks that the archive can be written and read back. Where it may not
// delete its small test file, it leaves one that readers ignore.
func (a *Archive) Probe(ctx context.Context) error {
	empty, err := encodeSegment(nil)
	if err != nil {
		return err
	}
	name := probeName()
	err = a.put(ctx, name, empty)
	if !errors.Is(err, errNotWritten) {
		_ = a.store.remove(ctx, name) // Archiving needs no permission to delete.
	}
	return err
}

// Write stores messages of one queue as one new segment, reads it back, and
// returns its full path or URL. Only when the error is nil are the messages safe to delete.
func (a *Archive) Write(ctx context.Context, messages []*Message) (segment string, err error) {
	if len(messages) == 0 {
		return "", errors.New("an archive segment needs at least one message")
	}
	queue := messages[0].Meta.Queue
	for _, m := range messages {
		if m.Meta.Queue != queue {
			return "", fmt.Errorf("an archive segment holds one queue's messages, not those of %q and %q", queue, m.Meta.Queue)
		}
	}
	data, err := encodeSegment(messages)
	if err != nil {
		return "", err
	}
	name := segmentName(queue, time.Now())
	if err := a.put(ctx, name, data); err != nil {
		return "", err
	}
	return a.store.locate(name), nil
}

// put stores a file and matches what comes back. If the name exists with the same bytes, an earlier try of this write succeeded.
func (a *Archive) put(ctx context.Context, name string, data []byte) error {
	if isSegment(a.Place()) {
		return fmt.Errorf("%s names a segment, and segments are never changed: archive to a folder or a prefix", a.Place())
	}
	err := a.store.create(ctx, name, data)
	taken := errors.Is(err, errExists)
	if err != nil && !taken {
		return fmt.Errorf("%w %s: %w", errNotWritten, a.Place(), err)
	}
	stored, err := a.store.read(ctx, name)
	switch {
	case err != nil:
		return fmt.Errorf("cannot read back from the archive %s: %w", a.Place(), err)
	case bytes.Equal(stored, data):
		return nil
	case taken:
		return fmt.Errorf("%s already exists with different contents, and was not overwritten; try again", a.store.locate(name))
	}
	next := "check the store, or archive to another place"
	// A damaged segment would make the whole archive unreadable.
	if a.store.remove(ctx, name) != nil {
		next = "remove that file, and " + next
	}
	return fmt.Errorf("%s was read back and did not match what was written; %s", a.store.locate(name), next)
}

// Messages yields every line of every segment, by queue and then in the order
// written. A message that was archived twice comes twice. The first error ends
// the sequence and names its segment; nothing from a segment with a bad checksum is yielded.
func (a *Archive) Messages(ctx context.Context) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		found := false
		for segment := range a.fetchAhead(ctx) {
			found = true
			if segment.err != nil {
				yield(nil, fmt.Errorf("cannot read the archive %s: %w", a.Place(), segment.err))
				return
			}
			for m, err := range decodeSegment(segment.data) {
				if err != nil {
					yield(nil, fmt.Errorf("%s: %w", a.store.locate(segment.name), err))
					return
				}
				if !yield(m, nil) {
					return
				}
			}
		}
		switch {
		case ctx.Err() != nil:
			yield(nil, ctx.Err())
		case !found:
			yield(nil, fmt.Errorf("%w at %s; `undlq runs` shows where earlier runs archived", ErrEmpty, a.Place()))
		}
	}
}

// readAhead hides S3's latency behind the decoding of earlier segments.
const readAhead = 4

type fetched struct {
	name string
	data []byte
	err  error
}

// fetchAhead yields the segments' bytes in order. It ends early if the context does.
func (a *Archive) fetchAhead(ctx context.Context) iter.Seq[fetched] {
	return func(yield func(fetched) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var pending []chan fetched
		defer func() {
			cancel()
			for _, result := range pending {
				<-result
			}
		}()
		next := func() bool {
			segment := <-pending[0]
			pending = pending[1:]
			return ctx.Err() == nil && yield(segment)
		}
		for name, err := range a.store.segments(ctx) {
			result := make(chan fetched, 1)
			pending = append(pending, result)
			if err != nil {
				result <- fetched{err: err}
				break
			}
			go func() {
				data, err := a.store.read(ctx, name)
				result <- fetched{name, data, err}
			}()
			if len(pending) == readAhead && !next() {
				return
			}
		}
		for len(pending) > 0 {
			if !next() {
				return
			}
		}
	}
}
