package jq

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// Nothing can stop one of gojq's built-in functions once it runs, and `tojson` of a value that
// shares its parts can take gigabytes. So each value that an expression builds is measured before
// the next step gets it, and the few steps that multiply a size are measured before they run.

const (
	// maxValueBytes leaves room for the largest payload.
	maxValueBytes = 2 * origin.MaxPayload
	elementBytes  = 16
	// bitBytes is far more than a bit takes, since the time to multiply grows faster than an integer's size.
	bitBytes = 64
)

var errTooLarge = LimitError(fmt.Sprintf("built a value larger than %d MiB or deeper than %d levels", maxValueBytes>>20, origin.MaxNesting))

// guardDefinitions come before every expression. `_fits(TEXT; N)` fails if N copies of a string are too large.
var guardDefinitions, _ = gojq.Parse(`
	def _times(l; r): r as $r | l as $l | _fits($l; $r) | _fits($r; $l) | $l * $r;
	def _update_times(l; r): r as $r | l |= _times(.; $r);
	def _join(s): join(s); def join($s): _fits($s; length) | _join($s);
	def _split(s): split(s); def split($s): _fits(.; if $s == "" then 32 else 1 end) | _split($s);
	def _explode: explode; def explode: _fits(.; 16) | _explode;
	def _fits_indexes(p): reduce (try (p[] | numbers)) as $i (.; _fits("x"; 16 * $i));
	def _setpath(p; v): setpath(p; v); def setpath(p; v): _fits_indexes(p) | _setpath(p; v);
	.`)

func compileGuarded(query *gojq.Query) (*gojq.Code, error) {
	// select returns its input, which was measured already.
	guard(reflect.ValueOf(query), map[string]bool{"select": true})
	query.FuncDefs = slices.Concat(guardDefinitions.FuncDefs, query.FuncDefs)
	return gojq.Compile(query, gojq.WithVariables([]string{"$attr", "$msg"}),
		gojq.WithFunction("_measured", 0, 0, func(v any, _ []any) any {
			if roomAfter(v, maxValueBytes, 0) < 0 {
				return errTooLarge
			}
			return v
		}),
		gojq.WithFunction("_fits", 2, 2, func(v any, args []any) any {
			text, _ := args[0].(string)
			if copies, _ := gojq.ToFloat64(args[1]); float64(len(text))*copies > maxValueBytes {
				return errTooLarge
			}
			return v
		}))
}

// guard rewrites a syntax tree, piping each part that builds a value into _measured.
// Calls of the exempt functions, which include the expression's own, are left as they are.
func guard(node reflect.Value, exempt map[string]bool) {
	switch node.Kind() {
	case reflect.Slice:
		for i := range node.Len() {
			guard(node.Index(i), exempt)
		}
	case reflect.Pointer:
		if node.IsNil() {
			return
		}
		if definition, ok := node.Interface().(*gojq.FuncDef); ok {
			exempt[definition.Name] = true
		}
		for _, field := range node.Elem().Fields() {
			guard(field, exempt)
		}
		switch part := node.Interface().(type) {
		case *gojq.Query:
			guardOperator(part)
		case *gojq.Term:
			guardTerm(part, exempt)
		}
	}
}

func guardOperator(q *gojq.Query) {
	operation := &gojq.Query{Left: q.Left, Op: q.Op, Right: q.Right}
	switch q.Op {
	case gojq.OpMul:
		operation = call("_times", q.Left, q.Right)
	case gojq.OpUpdateMul:
		operation = call("_update_times", q.Left, q.Right)
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateAdd, gojq.OpUpdateAlt:
		// Setting element N of an array makes all those before it.
		operation = &gojq.Query{Left: call("_fits_indexes", call("path", q.Left)), Op: gojq.OpPipe, Right: operation}
	case gojq.OpAdd:
	default:
		return
	}
	q.Left, q.Op, q.Right = operation, gojq.OpPipe, call("_measured")
}

func guardTerm(t *gojq.Term, exempt map[string]bool) {
	interpolates := t.Str != nil && len(t.Str.Queries) > 0
	calls := t.Func != nil && t.Func.Name[0] != '$' && !exempt[t.Func.Name]
	if t.Array != nil || t.Object != nil || t.Format != "" || interpolates || calls {
		inner := *t
		inner.SuffixList = nil
		measured := &gojq.Query{Left: &gojq.Query{Term: &inner}, Op: gojq.OpPipe, Right: call("_measured")}
		*t = gojq.Term{Type: gojq.TermTypeQuery, Query: measured, SuffixList: t.SuffixList}
	}
}

func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

// roomAfter takes a value's size from room, and stops once that is negative.
// It counts a shared part each time that it occurs, as writing the value out would.
func roomAfter(value any, room, depth int) int {
	if depth > origin.MaxNesting {
		return -1
	}
	room -= elementBytes
	switch v := value.(type) {
	case string:
		room -= len(v)
	case json.Number:
		room -= len(v)
	case *big.Int:
		room -= min(v.BitLen(), maxValueBytes/bitBytes) * bitBytes
	case []any:
		for _, element := range v {
			if room = roomAfter(element, room, depth+1); room < 0 {
				break
			}
		}
	case map[string]any:
		for key, member := range v {
			if room = roomAfter(member, room-len(key), depth+1); room < 0 {
				break
			}
		}
	}
	return room
}
