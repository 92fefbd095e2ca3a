// Package shape compares JSON payloads by their fields and types, for messages that
// carry no error, and finds what sets a group of them apart.
package shape

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Fields deeper or further on than this are not looked at.
const (
	maxDepth    = 4
	maxFields   = 256
	maxElements = 8
)

// kind is a JSON type. Null is none: a field that is null counts as absent.
type kind byte

const (
	null    kind = 0
	text    kind = 's'
	number  kind = 'n'
	boolean kind = 'b'
	object  kind = 'o'
	array   kind = 'a'
	// mixed is the kind of an array's elements, or a map's values, when they differ.
	mixed kind = 'm'
)

var kindNames = map[kind]string{
	null: "null", text: "a string", number: "a number", boolean: "a boolean", object: "an object", array: "an array", mixed: "of several types",
}

func (k kind) String() string { return kindNames[k] }

func kindOf(value gjson.Result) kind {
	switch {
	case value.Type == gjson.String:
		return text
	case value.Type == gjson.Number:
		return number
	case value.IsBool():
		return boolean
	case value.IsObject():
		return object
	case value.IsArray():
		return array
	}
	return null
}

// walk visits the root, whose path is empty, and each field under it, as in "items[].sku".
func walk(payload string, visit func(path string, value gjson.Result)) {
	budget := maxFields
	var descend func(path string, value gjson.Result, depth int)
	descend = func(path string, value gjson.Result, depth int) {
		budget--
		visit(path, value)
		if value.Type != gjson.JSON || depth == maxDepth {
			return
		}
		elements, isArray := 0, value.IsArray()
		value.ForEach(func(key, child gjson.Result) bool {
			switch {
			case isArray:
				descend(path+"[]", child, depth+1)
				elements++
			case path == "":
				descend(fieldName(key.Str), child, depth+1)
			default:
				descend(path+"."+fieldName(key.Str), child, depth+1)
			}
			return budget > 0 && elements < maxElements
		})
	}
	descend("", gjson.Parse(payload), 0)
}

// fieldName is "*" for a key that is data, such as an ID in a map.
func fieldName(key string) string {
	digits := 0
	for _, b := range []byte(key) {
		if b < ' ' || b == '@' && key[0] != '@' {
			return "*"
		}
		if '0' <= b && b <= '9' {
			digits++
		}
	}
	if digits == len(key) || digits > 3 || len(key) > 64 {
		return "*"
	}
	return key
}

type field struct {
	path string
	kind kind
}

// Of returns the signature of a valid JSON payload: a line for each field, its kind and then its path.
func Of(payload string) string {
	fields := make([]field, 0, 32)
	size := 0
	walk(payload, func(path string, value gjson.Result) {
		if k := kindOf(value); k != null {
			fields, size = append(fields, field{path, k}), size+len(path)+2
		}
	})
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.path, b.path) })
	var out strings.Builder
	out.Grow(size)
	for i := 0; i < len(fields); {
		f := fields[i]
		for ; i < len(fields) && fields[i].path == f.path; i++ {
			if fields[i].kind != f.kind {
				f.kind = mixed
			}
		}
		out.WriteByte(byte(f.kind))
		out.WriteString(f.path)
		out.WriteByte('\n')
	}
	return out.String()
}

// fields maps paths to kinds.
type fields map[string]kind

func parse(signature string) fields {
	parsed := fields{}
	for line := range strings.Lines(signature) {
		if len(line) >= 2 {
			parsed[line[1:len(line)-1]] = kind(line[0])
		}
	}
	return parsed
}

// parent is the path of the object or array that holds a field.
func parent(path string) string {
	if above, ok := strings.CutSuffix(path, "[]"); ok {
		return above
	}
	return path[:max(strings.LastIndexByte(path, '.'), 0)]
}

var nameInPath = regexp.MustCompile(`[^.\[\]*]+`)

// Seal replaces each name in a signature with a hash. Sealed signatures fit each other as the plain ones do.
func Seal(signature string) string {
	sealed := fields{}
	for path, k := range parse(signature) {
		sealed[nameInPath.ReplaceAllStringFunc(path, func(name string) string {
			sum := sha256.Sum256([]byte(name))
			return hex.EncodeToString(sum[:4])
		})] = k
	}
	return sealed.signature()
}
