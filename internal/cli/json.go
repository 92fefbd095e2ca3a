package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"unicode"
	"unicode/utf8"
)

// emit prints a command's one result: the value under --json, with no array
// as null, and otherwise whatever human writes to a.out.
func (a *app) emit(value any, human func()) error {
	a.err.status()
	if !a.flags.json {
		human()
		return nil
	}
	encoder := json.NewEncoder(escaper{a.out})
	encoder.SetEscapeHTML(false)
	if a.out.terminal {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(filled(reflect.ValueOf(value)).Interface()); err != nil {
		return fmt.Errorf("cannot encode the result: %w", err)
	}
	a.emitted = true
	return nil
}

// escaper takes a whole JSON value in one write, as an Encoder gives it, which spares a copy of a large one.
type escaper struct{ out io.Writer }

func (e escaper) Write(encoded []byte) (int, error) {
	_, _ = e.out.Write(escapeControls(encoded)) // The stream remembers a failure.
	return len(encoded), nil
}

// filled returns the value with each nil slice or map in it made empty. What
// the value points at is changed in place.
func filled(v reflect.Value) reflect.Value {
	settable := reflect.New(v.Type()).Elem()
	settable.Set(v)
	fill(settable)
	return settable
}

func fill(v reflect.Value) {
	if !v.CanSet() && v.Kind() != reflect.Struct {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			fill(v.Elem())
		}
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(filled(v.Elem()))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for i := range v.Len() {
			fill(v.Index(i))
		}
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		for _, key := range v.MapKeys() {
			v.SetMapIndex(key, filled(v.MapIndex(key)))
		}
	}
}

// escapeControls spells out the characters that JSON allows in a string but a
// terminal acts on. The decoded value stays the same.
func escapeControls(encoded []byte) []byte {
	acts := func(r rune) bool {
		return r >= unicode.MaxASCII && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	}
	var out []byte
	for {
		at := bytes.IndexFunc(encoded, acts)
		if at < 0 && out == nil {
			return encoded
		}
		if at < 0 {
			return append(out, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[at:])
		out = fmt.Appendf(append(out, encoded[:at]...), `\u%04x`, r)
		encoded = encoded[at+size:]
	}
}
