package yamlfile

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/undlq/undlq/internal/phrase"
)

// Value is a part of a File. A method that meets a mistake notes it there and returns zero.
type Value struct {
	file *File
	name string
	node *yaml.Node
}

func (v Value) child(name string, node *yaml.Node) Value {
	return Value{file: v.file, name: name, node: cmp.Or(node.Alias, node)}
}

// Failf notes a mistake at the value's line.
func (v Value) Failf(format string, args ...any) { v.file.note(v.node.Line, format, args...) }

// Name is the field that holds the value.
func (v Value) Name() string { return v.name }

// IsNull reports a field with nothing after its colon.
func (v Value) IsNull() bool { return v.node.Tag == "!!null" }

// IsText reports a single value, as opposed to a list or fields.
func (v Value) IsText() bool { return v.node.Kind == yaml.ScalarNode && !v.IsNull() }

// IsMapping reports fields, as opposed to a list or a single value.
func (v Value) IsMapping() bool { return v.node.Kind == yaml.MappingNode }

// Len counts the items of a list or the fields of a mapping.
func (v Value) Len() int {
	if v.node.Kind == yaml.MappingNode {
		return len(v.node.Content) / 2
	}
	return len(v.node.Content)
}

// Field looks for a field, and notes nothing.
func (v Value) Field(name string) (Value, bool) {
	for i := 0; v.node.Kind == yaml.MappingNode && i < len(v.node.Content); i += 2 {
		if v.node.Content[i].Value == name {
			return v.child(name, v.node.Content[i+1]), true
		}
	}
	return Value{}, false
}

// Entries yields a mapping's names and values.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if v.node.Kind != yaml.MappingNode {
			v.Failf("%s must hold fields, each written as \"name: value\" with a space after the colon", v.name)
			return
		}
		seen := map[string]int{}
		for pair := range slices.Chunk(v.node.Content, 2) {
			key := v.child("a field's name", pair[0])
			name := key.node.Value
			if line, twice := seen[name]; twice {
				key.Failf("%q is already set on line %d; keep one", name, line)
				continue
			}
			seen[name] = key.node.Line
			if !yield(key, v.child(name, pair[1])) {
				return
			}
		}
	}
}

// Fields says how to read a mapping.
type Fields struct {
	Read map[string]func(Value)
	// Required names the fields that must be there, each with an example value.
	Required map[string]string
	// Elsewhere says, for a field that is known but out of place here, where it goes.
	Elsewhere map[string]string
}

// Decode reads a mapping, and notes unknown and missing fields.
func (v Value) Decode(fields Fields) {
	known := slices.Sorted(maps.Keys(fields.Read))
	met := map[string]bool{}
	for key, value := range v.Entries() {
		name := value.name
		if read, ok := fields.Read[name]; ok {
			met[name] = true
			read(value)
		} else if place, ok := fields.Elsewhere[name]; ok {
			key.Failf("%q belongs %s", name, place)
		} else {
			met[phrase.Closest(name, known)] = true
			key.Failf("unknown field %q; %s", name, suggest(name, known))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields.Required)) {
		if !met[name] && v.node.Kind == yaml.MappingNode {
			v.Failf("%s has no %q; add a line such as \"%s: %s\"", v.name, name, name, fields.Required[name])
		}
	}
}

// Items returns a list's values, under the given name.
func (v Value) Items(name string) []Value {
	if v.node.Kind != yaml.SequenceNode {
		v.Failf("%s must be a list, with \"- \" before each item", v.name)
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(name, node)
	}
	return items
}

// Label is any text, exactly as it is written: 000123 and 12e345 are not numbers here.
func (v Value) Label() string {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		v.Failf("%s must be one value; put it in single quotes if it starts with { or [ or holds a colon", v.name)
	case !strings.HasPrefix(v.node.Tag, "!!"):
		v.Failf("%s starts with \"!\"; put it in single quotes", v.name)
	case v.IsNull() && v.node.Value != "~", strings.TrimSpace(v.node.Value) == "":
		v.Failf("%s is empty; give it a value, or remove the line", v.name)
	default:
		return v.node.Value
	}
	return ""
}

// Text is a Label that has a meaning, so that a word processor's quotes around it are a mistake.
func (v Value) Text() string {
	text := v.Label()
	switch {
	case text == "~" && v.IsNull():
		v.Failf("%s is empty, which is what ~ means in YAML; give it a value, or remove the line", v.name)
	case strings.IndexAny(text, "“”‘’„") == 0:
		v.Failf("%s is in curly quotes; use straight ones", v.name)
	default:
		return text
	}
	return ""
}

// Each returns the items of a list that is not empty, or the value itself if it is a single one.
func (v Value) Each() []Value {
	if v.node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	if v.Len() == 0 {
		v.Failf("%s is an empty list; add an item, or remove the line", v.name)
	}
	return v.Items(v.name)
}

// Texts is the Text of Each.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.Each() {
		texts = append(texts, item.Text())
	}
	return texts
}

// OneOf is one of the words, in any case.
func OneOf[Word ~string](v Value, words ...Word) Word {
	text := v.Text()
	known := make([]string, len(words))
	for i, word := range words {
		if known[i] = string(word); strings.EqualFold(text, known[i]) {
			return word
		}
	}
	if text != "" {
		v.Failf("unknown %s %q; %s", v.name, text, suggest(text, known))
	}
	return ""
}

// Bool takes the spellings of both YAML 1.1 and 1.2.
func (v Value) Bool() bool {
	switch text := v.Text(); strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		v.Failf("%s must be true or false, not %q", v.name, text)
	}
	return false
}

// Int is a decimal whole number that is no less than least.
func (v Value) Int(least int) int {
	text := v.Text()
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < least) {
		v.Failf("%s must be a whole number, %d or more, not %q", v.name, least, text)
		return 0
	}
	return n
}

func suggest(word string, known []string) string {
	if near := phrase.Closest(word, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of: " + strings.Join(known, ", ")
}
