package textfile_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/undlq/undlq/internal/textfile"
)

const text = "first é\n\n注文 😀\n"

func gzipped(s string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return out.String()
}

func TestEverySavedFormReadsAlike(t *testing.T) {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	in := func(e encoding.Encoding) string {
		encoded, err := e.NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	powerShell := in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))
	for name, saved := range map[string]string{
		"plain":              text,
		"CRLF":               windows,
		"CR":                 strings.ReplaceAll(text, "\n", "\r"),
		"BOM":                "\uFEFF" + text,
		"two BOMs":           "\uFEFF\uFEFF" + text,
		"UTF-16LE":           powerShell,
		"UTF-16BE":           in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16LE, unmarked": in(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"UTF-16BE, unmarked": in(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32LE":           in(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"UTF-32BE":           in(utf32.UTF32(utf32.BigEndian, utf32.UseBOM)),
		"gzipped UTF-16":     gzipped(powerShell),
		"gzipped twice":      gzipped(gzipped(text)),
		"gzips appended":     gzipped(text[:4]) + gzipped(text[4:]),
	} {
		whole, err := textfile.ReadAll(strings.NewReader(saved))
		trickled, _ := textfile.ReadAll(iotest.OneByteReader(strings.NewReader(saved)))
		if string(whole) != text || string(trickled) != text || err != nil {
			t.Errorf("%s: got %q and %q, %v", name, whole, trickled, err)
		}
	}
}

func TestShortAndInvalidTextPassesThrough(t *testing.T) {
	for _, saved := range []string{"", "a", "caf\xe9"} {
		if got, err := textfile.ReadAll(strings.NewReader(saved)); string(got) != saved || err != nil {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

func TestGzipCutAnywhereIsAnError(t *testing.T) {
	for _, whole := range []string{gzipped(text), gzipped("a"), gzipped(gzipped(text))} {
		for size := 2; size < len(whole); size++ {
			if got, err := textfile.ReadAll(strings.NewReader(whole[:size])); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%d of %d bytes: got %q, %v", size, len(whole), got, err)
			}
		}
	}
}

func TestErrorsNameTheFile(t *testing.T) {
	dir := t.TempDir()
	workbook := filepath.Join(dir, "ids.xlsx")
	if err := os.WriteFile(workbook, []byte("PK\x03\x04...."), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{workbook: "save the sheet as CSV", filepath.Join(dir, "gone"): "open", dir: "read"} {
		_, readErr := textfile.ReadFile(path)
		_, openErr := textfile.Open(path)
		for _, err := range []error{readErr, openErr} {
			if err == nil || strings.Count(err.Error(), path) != 1 || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", path, err, want)
			}
		}
	}
}
