package origin

import (
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
)

const (
	gzipMagic = "\x1f\x8b\x08"
	// A word or an ID can be valid base64, but will not decode to this much text by chance.
	minBase64Text = 16
	// Larger output is measured before it is kept, so that a bomb takes no memory.
	inflateAtOnce = 1 << 20
)

var damagedGzip = Defect{Code: "DamagedGzip", Text: "payload is gzip data that is cut short or damaged"}

// base64Layer unwraps only what decodes to JSON, gzip or plain text.
func base64Layer(l *Letter) bool {
	inner, encoding, ok := decodeBase64(l.Payload)
	if !ok || !strings.HasPrefix(inner, gzipMagic) && !IsDocument(inner) && !isProse(inner) {
		return false
	}
	l.unwrapBase64(inner, encoding)
	return true
}

func (l *Letter) unwrapBase64(inner string, encoding *base64.Encoding) {
	l.noteLayer(Base64)
	l.unwrap(inner, func(inner string) (string, error) { return encoding.EncodeToString([]byte(inner)), nil })
}

func decodeBase64(text string) (string, *base64.Encoding, bool) {
	text = strings.TrimSpace(text)
	if len(text) < 4 || strings.ContainsAny(text[:min(len(text), 32)], `{[<" :,.`) {
		return "", nil, false
	}
	encodings := []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding}
	if strings.ContainsAny(text, "-_") {
		encodings = []*base64.Encoding{base64.URLEncoding, base64.RawURLEncoding}
	}
	for _, encoding := range encodings {
		if data, err := encoding.DecodeString(text); err == nil {
			return string(data), encoding, true
		}
	}
	return "", nil, false
}

func isProse(text string) bool {
	return len(text) >= minBase64Text && utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

func gzipLayer(l *Letter) bool {
	if !strings.HasPrefix(l.Payload, gzipMagic) {
		return false
	}
	l.noteLayer(Gzip)
	inner, err := inflate(l.Payload, int64(l.inflateRoom))
	switch {
	case errors.Is(err, errTooLarge):
		l.Defect = &tooLarge
	case err != nil:
		l.Defect = &damagedGzip
	default:
		l.inflateRoom -= len(inner)
		l.unwrap(inner, deflate)
	}
	return true
}

var (
	errTooLarge = errors.New("too large")
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func inflate(data string, limit int64) (string, error) {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	copyUpTo := func(w io.Writer, most int64) (int64, error) {
		if err := reader.Reset(strings.NewReader(data)); err != nil {
			return 0, err
		}
		n, err := io.CopyBuffer(w, io.LimitReader(reader, most+1), make([]byte, 2048))
		if n > most {
			return n, errTooLarge
		}
		return n, err
	}
	var out strings.Builder
	if _, err := copyUpTo(&out, min(limit, inflateAtOnce)); !errors.Is(err, errTooLarge) {
		return out.String(), err
	}
	size, err := copyUpTo(io.Discard, limit)
	if err != nil {
		return "", err
	}
	out.Reset()
	out.Grow(int(size))
	_, err = copyUpTo(&out, limit)
	return out.String(), err
}

// deflate writes no timestamp, so that the same fix always gives the same bytes.
func deflate(text string) (string, error) {
	var out strings.Builder
	writer := gzip.NewWriter(&out)
	_, err := io.WriteString(writer, text)
	err = errors.Join(err, writer.Close())
	return out.String(), err
}
