// Package scratch holds temporary data on disk so that nothing readable outlives the process, however that ends.
package scratch

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
)

// File has no name, and is encrypted with a key that is only in memory. Write each part of it once.
// It is safe for concurrent use.
type File struct {
	file *os.File
	key  cipher.Block
	// linked is the file's name where an open file cannot be removed, as on Windows.
	linked string
}

// Create makes a file in a folder, or in the system's temporary folder if dir is empty.
func Create(dir string) (*File, error) {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // It never fails.
	key, err := aes.NewCipher(secret)
	if err == nil && dir != "" {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	f := &File{key: key}
	if f.file, err = os.CreateTemp(dir, "undlq-scratch-*"); err != nil {
		return nil, err
	}
	if os.Remove(f.file.Name()) != nil {
		f.linked = f.file.Name()
	}
	return f, nil
}

// crypt encrypts or decrypts the bytes that belong at an offset.
func (f *File) crypt(to, from []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(f.key, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(to, from)
}

// WriteAt implements io.WriterAt.
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	encrypted := make([]byte, len(p))
	f.crypt(encrypted, p, offset)
	return f.file.WriteAt(encrypted, offset)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if n > 0 {
		f.crypt(p[:n], p[:n], offset)
	}
	return n, err
}

// Close frees the file's space. It may be called twice.
func (f *File) Close() error {
	err := f.file.Close()
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	if f.linked != "" {
		err = errors.Join(err, os.Remove(f.linked))
	}
	return err
}
