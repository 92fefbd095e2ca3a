package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"

	"github.com/undlq/undlq/internal/safe"
)

// emit prints a command's one result: the value under --json, with no array
// as null, and otherwise whatever human writes to a.out.
func (a *app) emit(value any, human func()) error {
	a.err.status()
	if !a.flags.json {
		human()
		return nil
	}
	encoded, err := a.encode(filled(reflect.ValueOf(value)).Interface(), "")
	if err != nil {
		return err
	}
	a.emitted = true
	_, _ = a.out.Write(append(encoded, '\n')) // The stream remembers a failure.
	return nil
}

// emitWithList prints an object with one more member, a list that is never in memory whole.
func (a *app) emitWithList(object any, name string, list iter.Seq2[json.RawMessage, error]) error {
	a.err.status()
	head, err := a.encode(filled(reflect.ValueOf(object)).Interface(), "")
	if err != nil {
		return err
	}
	opening, before, closing := `,"%s":[`, "", "]}\n"
	if a.out.terminal {
		opening, before, closing = ",\n  \"%s\": [", "\n    ", "\n  ]\n}\n"
	}
	// After a failure the object stays unclosed, so that no reader takes a part of the list for all of it.
	a.emitted = true
	out := bufio.NewWriterSize(a.out, 64<<10)
	fmt.Fprintf(out, "%s"+opening, bytes.TrimSpace(head[:len(head)-1]), name)
	comma := ""
	for element, err := range list {
		if err == nil && a.out.terminal {
			element, err = a.encode(element, "    ")
		}
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s%s%s", comma, before, []byte(element)); err != nil {
			return nil // The stream remembers a failure.
		}
		comma = ","
	}
	fmt.Fprint(out, closing)
	_ = out.Flush() // As above.
	return nil
}

// encode indents for a terminal, with prefix before each line but the first.
func (a *app) encode(value any, prefix string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if a.out.terminal {
		encoder.SetIndent(prefix, "  ")
	}
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("cannot encode the result: %w", err)
	}
	return safe.JSON(bytes.TrimSpace(out.Bytes())), nil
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
