// Package stored reads dead letters from archives, files and standard input.
package stored

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// Options configure Open.
type Options struct {
	// Stdin is read for the source "-".
	Stdin io.Reader
	// TempDir takes what does not fit in memory. The default is the system's.
	TempDir string
}

// Set is the messages of one source, all read and found valid.
type Set struct{}

// Open reads the whole source first, so that a fault anywhere in it is an
// error before any message is used. Only an s3:// source touches AWS.
func Open(ctx context.Context, clients *awsx.Clients, source string, options Options) (*Set, error) {
	return nil, errors.ErrUnsupported
}

// Len counts the messages that All yields.
func (s *Set) Len() int { return 0 }

// Name is the source's absolute path or s3:// URL, or "-".
func (s *Set) Name() string { return "" }

// Queues lists the ARNs of the queues that the messages say they came from, sorted.
func (s *Set) Queues() []string { return nil }

// IsArchive reports whether every message is an archive line.
func (s *Set) IsArchive() bool { return false }

// All yields a fresh copy of each message once, and may be called again.
// FIFO messages come last, in SequenceNumber order.
func (s *Set) All() iter.Seq2[*message.Message, error] {
	return func(func(*message.Message, error) bool) {}
}

// Close removes the temporary files.
func (s *Set) Close() error { return nil }
