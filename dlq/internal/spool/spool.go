// Package spool keeps records in a file, in compressed blocks, for reading in any order.
package spool

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"

	"github.com/undlq/undlq/dlq/internal/scratch"
)

// ErrDamaged means that the file does not hold what was written.
var ErrDamaged = errors.New("the file is damaged")

// Place locates a record: the offset of its block, times 256, plus its number in the block.
type Place int64

// MaxBatch is the most records that one Write takes.
const MaxBatch = 256

// A block starts with the length and the checksum of its compressed bytes.
const headerBytes = 8

// File is safe for concurrent use.
type File struct {
	file storage
	size atomic.Int64
	// last saves decompressing a block again for its next record.
	last atomic.Pointer[block]
}

type storage interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

type block struct {
	offset  int64
	records [][]byte
}

// Create makes a new private file.
func Create(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &File{file: file}, nil
}

// CreateScratch makes a file in a folder that no other process can ever read. See package scratch.
func CreateScratch(dir string) (*File, error) {
	file, err := scratch.Create(dir)
	if err != nil {
		return nil, err
	}
	return &File{file: file}, nil
}

// Open opens a file for reading.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	opened := &File{file: file}
	opened.size.Store(info.Size())
	return opened, nil
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

type buffers struct{ plain, packed []byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// Write stores n records, each made by appending to a buffer. Record i is at the result plus i.
func (f *File) Write(n int, appendRecord func(buffer []byte, i int) []byte) (Place, error) {
	b := bufferPool.Get().(*buffers)
	defer bufferPool.Put(b)
	b.plain = b.plain[:0]
	for i := range n {
		start := len(b.plain)
		b.plain = appendRecord(append(b.plain, 0, 0, 0, 0), i)
		binary.LittleEndian.PutUint32(b.plain[start:], uint32(len(b.plain)-start-4))
	}
	if need := headerBytes + s2.MaxEncodedLen(len(b.plain)); len(b.packed) < need {
		b.packed = make([]byte, need)
	}
	packed := s2.Encode(b.packed[headerBytes:], b.plain) //nolint:staticcheck // S2's format is fixed, and its successor would be one more dependency.
	binary.LittleEndian.PutUint32(b.packed, uint32(len(packed)))
	binary.LittleEndian.PutUint32(b.packed[4:], crc32.ChecksumIEEE(packed))
	length := int64(headerBytes + len(packed))
	offset := f.size.Add(length) - length
	_, err := f.file.WriteAt(b.packed[:length], offset)
	return Place(offset * MaxBatch), err
}

// Read returns a record, which the caller must not change.
func (f *File) Read(place Place) ([]byte, error) {
	offset, i := int64(place/MaxBatch), int(place%MaxBatch)
	b := f.last.Load()
	if b == nil || b.offset != offset {
		var err error
		if b, err = f.readBlock(offset); err != nil {
			return nil, err
		}
		f.last.Store(b)
	}
	if i < 0 || i >= len(b.records) {
		return nil, ErrDamaged
	}
	return b.records[i], nil
}

func (f *File) readBlock(offset int64) (*block, error) {
	var header [headerBytes]byte
	if offset < 0 || offset+headerBytes > f.size.Load() {
		return nil, ErrDamaged
	}
	if _, err := f.file.ReadAt(header[:], offset); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(header[:]))
	if offset+headerBytes+length > f.size.Load() {
		return nil, ErrDamaged
	}
	packed := make([]byte, length)
	if _, err := f.file.ReadAt(packed, offset+headerBytes); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(packed) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, ErrDamaged
	}
	plain, err := s2.Decode(nil, packed)
	b := &block{offset: offset}
	for err == nil && len(plain) >= 4 {
		end := 4 + int64(binary.LittleEndian.Uint32(plain))
		if end > int64(len(plain)) {
			break
		}
		b.records, plain = append(b.records, plain[4:end]), plain[end:]
	}
	if err != nil || len(plain) > 0 {
		return nil, ErrDamaged
	}
	return b, nil
}
