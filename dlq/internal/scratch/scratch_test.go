package scratch

import (
	"bytes"
	"runtime"
	"testing"
)

func TestAnyPartReadsBackAndNoneIsOnTheDisk(t *testing.T) {
	f, err := Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	text := bytes.Repeat([]byte("Jane Doe "), 9)
	for _, part := range [][2]int{{21, len(text)}, {0, 21}} {
		if _, err := f.WriteAt(text[part[0]:part[1]], int64(part[0])); err != nil {
			t.Fatal(err)
		}
	}
	for at := range text {
		got := make([]byte, len(text)-at)
		if _, err := f.ReadAt(got, int64(at)); err != nil || !bytes.Equal(got, text[at:]) {
			t.Fatalf("from %d: %q, %v", at, got, err)
		}
	}
	if info, err := f.file.Stat(); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file is %v, %v", info, err)
	}
	raw := make([]byte, len(text))
	if _, err := f.file.ReadAt(raw, 0); err != nil || bytes.Contains(raw, []byte("Jane")) {
		t.Errorf("the disk has %q, %v", raw, err)
	}
}
