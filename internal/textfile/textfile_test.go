package textfile_test

import (
	"bytes"
	"compress/gzip"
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
		"plain":          text,
		"CRLF":           windows,
		"CR":             strings.ReplaceAll(text, "\n", "\r"),
		"BOM":            "\uFEFF" + text,
		"UTF-16LE":       powerShell,
		"UTF-16BE":       in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-32LE":       in(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"UTF-32BE":       in(utf32.UTF32(utf32.BigEndian, utf32.UseBOM)),
		"gzipped UTF-16": gzipped(powerShell),
		"gzips appended": gzipped(text[:4]) + gzipped(text[4:]),
	} {
		whole, err := textfile.ReadAll(strings.NewReader(saved))
		trickled, _ := textfile.ReadAll(iotest.OneByteReader(strings.NewReader(saved)))
		if string(whole) != text || string(trickled) != text || err != nil {
			t.Errorf("%s: got %q and %q, %v", name, whole, trickled, err)
		}
	}
}

func TestShortAndInvalidTextPassesThrough(t *testing.T) {
	for _, saved := range []string{"", "a", "caf\xe9", strings.Repeat("\x00", 20) + "a log line"} {
		if got, err := textfile.ReadAll(strings.NewReader(saved)); string(got) != saved || err != nil {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

func TestGzipCutAnywhereIsAnError(t *testing.T) {
	for _, whole := range []string{gzipped(text), gzipped("a")} {
		for size := 2; size < len(whole); size++ {
			if got, err := textfile.ReadAll(strings.NewReader(whole[:size])); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%d of %d bytes: got %q, %v", size, len(whole), got, err)
			}
		}
	}
}

func TestWhatIsNotTextIsRefused(t *testing.T) {
	for name, saved := range map[string]string{
		"a workbook": "PK\x03\x04\x14\x00\x06\x00", "UTF-16 without its mark": "\x00a\x00b", "gzipped twice": gzipped(gzipped(text)),
	} {
		if _, err := textfile.ReadAll(strings.NewReader(saved)); err == nil || !strings.Contains(err.Error(), "not plain text") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
