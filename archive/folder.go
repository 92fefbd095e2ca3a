package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// folder is a store on the local file system.
type folder struct {
	root string
	// mkdirMu keeps one writer from using a folder that another has made and not yet synced.
	mkdirMu sync.Mutex
}

func openFolder(place string) (*folder, error) {
	// No shell expands "~" in a path from a plan, the config file or the TUI.
	if place == "~" || strings.HasPrefix(filepath.ToSlash(place), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("cannot find the archive %s: %w", place, err)
		}
		place = filepath.Join(home, place[1:])
	}
	root, err := filepath.Abs(place)
	if err != nil {
		return nil, fmt.Errorf("cannot find the archive %s: %w", place, err)
	}
	return &folder{root: root}, nil
}

func (f *folder) locate(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func (f *folder) create(ctx context.Context, name string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path := f.locate(name)
	f.mkdirMu.Lock()
	err := makeFolder(filepath.Dir(path))
	f.mkdirMu.Unlock()
	if err == nil {
		err = createFile(path, data)
	}
	if err != nil {
		return fmt.Errorf("%w; check the folder's permissions and free space, or archive to another place", err)
	}
	return nil
}

// createFile gives the file its name only once it is whole and on the disk.
func createFile(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = linkNew(file.Name(), path)
	}
	_ = os.Remove(file.Name()) // Readers ignore it, should it stay.
	if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// linkNew prefers a hard link, which unlike a rename refuses to replace a file.
func linkNew(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	if _, err := os.Lstat(to); err == nil {
		return errExists
	}
	return os.Rename(from, to) // FAT and some network file systems have no links.
}

// makeFolder is os.MkdirAll, made to outlast a power cut.
func makeFolder(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, not a folder", dir)
	}
	parent := filepath.Dir(dir)
	if err == nil || parent == dir {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It has no such call, and NTFS journals names.
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = handle.Sync()
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil // Some network file systems cannot sync a folder.
	}
	return errors.Join(err, handle.Close())
}

func (f *folder) read(_ context.Context, name string) ([]byte, error) {
	path := f.locate(name)
	if info, err := os.Stat(path); err == nil && info.Size() > maxSegmentBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	return os.ReadFile(path)
}

func (f *folder) remove(_ context.Context, name string) error { return os.Remove(f.locate(name)) }

func (f *folder) segments(context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		info, err := os.Stat(f.root)
		if err != nil || !info.IsDir() {
			yield("", err)
			return
		}
		err = fs.WalkDir(os.DirFS(f.root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && isSegment(filepath.ToSlash(f.locate(name))) && !yield(name, nil) {
				return fs.SkipAll
			}
			return err
		})
		if err != nil {
			yield("", err)
		}
	}
}
