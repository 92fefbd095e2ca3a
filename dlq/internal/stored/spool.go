package stored

import (
	"bytes"
	"fmt"

	"github.com/undlq/undlq/dlq/internal/scratch"
)

const spoolBuffer = 1 << 20

// A spool is appended to, sealed, and then read. It moves to a private file once it outgrows its buffer.
type spool struct {
	dir    string
	size   int64
	buffer []byte
	file   *scratch.File
}

func (s *spool) append(data []byte) error {
	s.buffer = append(s.buffer, data...)
	s.size += int64(len(data))
	if len(s.buffer) < spoolBuffer {
		return nil
	}
	return s.flush()
}

func (s *spool) seal() error {
	if s.file == nil {
		return nil
	}
	err := s.flush()
	s.buffer = nil
	return err
}

func (s *spool) flush() (err error) {
	if s.file == nil {
		s.file, err = scratch.Create(s.dir)
	}
	if err == nil {
		_, err = s.file.WriteAt(s.buffer, s.size-int64(len(s.buffer)))
	}
	if err != nil {
		return &spoolError{err}
	}
	s.buffer = s.buffer[:0]
	return nil
}

func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(p, offset)
	}
	return bytes.NewReader(s.buffer).ReadAt(p, offset)
}

// Close may be called twice.
func (s *spool) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// A spoolError is no fault of the source, so it is reported without a place in it.
type spoolError struct{ err error }

func (e *spoolError) Unwrap() error { return e.err }

func (e *spoolError) Error() string {
	return fmt.Sprintf("cannot keep a temporary copy of the source: %v; free as much disk space as it takes unpacked, or move the state folder with UNDLQ_STATE_DIR", e.err)
}
