package stored

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
)

// entriesInMemory takes 2 MiB.
const entriesInMemory = 1 << 15

// A sorter is an external merge sort of entries.
type sorter struct {
	limit   int
	pending []entry
	runs    *spool
}

func (s *sorter) add(e entry) error {
	if s.pending = append(s.pending, e); len(s.pending) < s.limit {
		return nil
	}
	return s.writeRun()
}

func (s *sorter) writeRun() error {
	slices.SortFunc(s.pending, func(a, b entry) int { return bytes.Compare(a[:], b[:]) })
	for i := range s.pending {
		if err := s.runs.append(s.pending[i][:]); err != nil {
			return err
		}
	}
	s.pending = s.pending[:0]
	return nil
}

type cursor struct {
	head entry
	rest io.Reader
}

// each visits the entries in order. Nothing may be added afterwards.
func (s *sorter) each(ctx context.Context, visit func(*entry) error) error {
	if err := errors.Join(s.writeRun(), s.runs.seal()); err != nil {
		return err
	}
	s.pending = nil
	var cursors []*cursor // by head
	advance := func(c *cursor) error {
		if _, err := io.ReadFull(c.rest, c.head[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(cursors, c, func(a, b *cursor) int { return bytes.Compare(a.head[:], b.head[:]) })
		cursors = slices.Insert(cursors, at, c)
		return nil
	}
	runSize := int64(s.limit * len(entry{}))
	for start := int64(0); start < s.runs.size; start += runSize {
		if err := advance(&cursor{rest: bufio.NewReader(io.NewSectionReader(s.runs, start, runSize))}); err != nil {
			return err
		}
	}
	for len(cursors) > 0 && ctx.Err() == nil {
		least := cursors[0]
		cursors = slices.Delete(cursors, 0, 1)
		if err := visit(&least.head); err != nil {
			return err
		}
		if err := advance(least); err != nil {
			return err
		}
	}
	return ctx.Err()
}
