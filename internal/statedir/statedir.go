// Package statedir finds the local state folder and writes private files in it.
package statedir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Default is UNDLQ_STATE_DIR, else undlq's folder under XDG's state home.
func Default() (string, error) {
	if dir := os.Getenv("UNDLQ_STATE_DIR"); dir != "" {
		return dir, nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "undlq"), nil
	}
	if dir := os.Getenv("LOCALAPPDATA"); runtime.GOOS == "windows" && dir != "" {
		return filepath.Join(dir, "undlq"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no place for local state: %w; set UNDLQ_STATE_DIR", err)
	}
	return filepath.Join(home, ".local", "state", "undlq"), nil
}

// Make creates a folder that only its owner can enter.
func Make(dir string) error { return Explain(os.MkdirAll(dir, 0o700)) }

// WriteFile replaces a private file whole, so that a crash leaves the old one or the new.
func WriteFile(path string, data []byte) error {
	if err := Make(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return Explain(err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The write's error is the one to report.
	}
	return Explain(err)
}

// Explain adds the next step to an error from the state folder. Nil stays nil.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write local state: %w; free some disk space or fix the folder's permissions, or move it with UNDLQ_STATE_DIR", err)
}
