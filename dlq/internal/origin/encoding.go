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
	"github.com/klauspost/compress/zlib"
)

const (
	gzipMagic = "\x1f\x8b\x08"
	// A word or an ID can be valid base64, but will not decode to this much text by chance.
	minBase64Text = 16
	// Larger output is measured before it is kept, so that a bomb takes no memory.
	inflateAtOnce = 1 << 20
)

var (
	damagedGzip = Defect{Code: "DamagedGzip", Text: "payload is gzip data that is cut short or damaged"}
	damagedZlib = Defect{Code: "DamagedZlib", Text: "payload is zlib data that is cut short or damaged"}
)

// base64Layer unwraps only what decodes to JSON, compressed data or plain text.
func base64Layer(l *Letter) bool {
	inner, encoding, ok := decodeBase64(l.Payload)
	if !ok || !strings.HasPrefix(inner, gzipMagic) && !IsDocument(inner) && !isProse(inner) && !isZlib(inner) {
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
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	l.inflate(Gzip, &damagedGzip, func(data io.Reader) (io.Reader, error) { return reader, reader.Reset(data) },
		func(out io.Writer) io.WriteCloser { return gzip.NewWriter(out) })
	return true
}

// isZlib tries the start of the data, as other text can have zlib's two-byte header by chance.
func isZlib(data string) bool {
	const trial = 64
	if len(data) < 8 || data[0] != 'x' || strings.IndexByte("\x01\x5e\x9c\xda", data[1]) < 0 {
		return false
	}
	reader, err := zlib.NewReader(strings.NewReader(data))
	if err == nil {
		_, err = io.CopyN(io.Discard, reader, trial)
	}
	return err == nil || errors.Is(err, io.EOF)
}

func zlibLayer(l *Letter) bool {
	if !isZlib(l.Payload) {
		return false
	}
	l.inflate(Zlib, &damagedZlib, func(data io.Reader) (io.Reader, error) { return zlib.NewReader(data) },
		func(out io.Writer) io.WriteCloser { return zlib.NewWriter(out) })
	return true
}

type decompressor func(data io.Reader) (io.Reader, error)

// inflate removes a layer of compression. The writers add no timestamp, so the same fix always gives the same bytes.
func (l *Letter) inflate(kind Kind, damaged *Defect, open decompressor, newWriter func(io.Writer) io.WriteCloser) {
	l.noteLayer(kind)
	inner, err := inflate(l.Payload, int64(l.inflateRoom), open)
	switch {
	case errors.Is(err, errTooLarge):
		l.Defect = &tooLarge
	case err != nil:
		l.Defect = damaged
	default:
		l.inflateRoom -= len(inner)
		l.unwrap(inner, func(text string) (string, error) {
			var out strings.Builder
			writer := newWriter(&out)
			_, err := io.WriteString(writer, text)
			err = errors.Join(err, writer.Close())
			return out.String(), err
		})
	}
}

var (
	errTooLarge = errors.New("too large")
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func inflate(data string, limit int64, open decompressor) (string, error) {
	copyUpTo := func(w io.Writer, most int64) (int64, error) {
		reader, err := open(strings.NewReader(data))
		if err != nil {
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
