package repair

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
)

// Attributes are edits to a message's attributes. A nil *Attributes changes nothing.
type Attributes struct {
	// set has an empty DataType where the user named none.
	set  map[string]message.Attribute
	drop []string
}

var settableType = regexp.MustCompile(`^(String|Number)(\.[\w.-]+)?$`)

// NewAttributes checks a rule's SetAttrs and DropAttrs. It returns nil if both are empty.
func NewAttributes(set map[string]string, drop []string) (*Attributes, error) {
	if len(set)+len(drop) == 0 {
		return nil, nil
	}
	if len(set) > message.MaxAttributes {
		return nil, fmt.Errorf("--set-attr names %d attributes, and a message takes %d", len(set), message.MaxAttributes)
	}
	edits := &Attributes{set: map[string]message.Attribute{}, drop: drop}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		name, dataType, typed := strings.Cut(key, ":")
		_, repeated := edits.set[name]
		switch value := set[key]; {
		case !message.ValidAttributeName(name):
			return nil, fmt.Errorf("--set-attr %q is not an attribute name: %s", name, message.AttributeNameRule)
		case repeated:
			return nil, fmt.Errorf("--set-attr names %s twice", name)
		case typed && !settableType.MatchString(dataType):
			return nil, fmt.Errorf("--set-attr %q: the type after the colon must be String or Number", key)
		case value == "":
			return nil, fmt.Errorf("--set-attr %s has no value, and AWS accepts no empty attribute; --drop-attr removes one", name)
		case !message.QueueText(value):
			return nil, fmt.Errorf("--set-attr %s has a control character or bytes that are not UTF-8, which AWS refuses", name)
		case strings.HasPrefix(dataType, "Number") && !message.IsNumber(value):
			return nil, fmt.Errorf("--set-attr %s: %q is not a number", key, value)
		default:
			edits.set[name] = message.Attribute{DataType: dataType, StringValue: value}
		}
	}
	for _, pattern := range drop {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.ContainsAny(pattern, "=, ") {
			return nil, fmt.Errorf("--drop-attr %q is not one attribute's name, or a pattern such as 'MT-Fault-*'", pattern)
		}
	}
	return edits, nil
}

// Sets reports whether the edits give any attribute a value.
func (e *Attributes) Sets() bool { return e != nil && len(e.set) > 0 }

// Touches reports whether the edits set or drop the attribute with this name.
func (e *Attributes) Touches(name string) bool {
	if e == nil {
		return false
	}
	_, set := e.set[name]
	return set || slices.ContainsFunc(e.drop, func(pattern string) bool { return Matches(pattern, name) })
}

// Matches reports whether a pattern of DropAttrs covers an attribute. Case matters, as it does to AWS.
func Matches(pattern, name string) bool {
	matches, _ := path.Match(pattern, name) // NewAttributes has checked the pattern.
	return matches
}

// Apply drops and then sets. It never changes the map that it is given.
func (e *Attributes) Apply(before map[string]message.Attribute) (after map[string]message.Attribute, changed bool) {
	if e == nil {
		return before, false
	}
	after = make(map[string]message.Attribute, len(before)+len(e.set))
	for name, a := range before {
		if !e.Touches(name) {
			after[name] = a
		}
	}
	for name, a := range e.set {
		old := before[name]
		if a.DataType == "" {
			a.DataType = typeFor(old, a.StringValue)
		}
		after[name], changed = a, changed || a.DataType != old.DataType || a.StringValue != old.StringValue
	}
	return after, changed || len(after) != len(before)
}

// typeFor keeps an attribute's type if the new value fits it.
func typeFor(old message.Attribute, value string) string {
	if strings.HasPrefix(old.DataType, "String") || (strings.HasPrefix(old.DataType, "Number") && message.IsNumber(value)) {
		return old.DataType
	}
	return "String"
}

// AttributeDiff lists the attributes that differ, in the form of Diff.
func AttributeDiff(before, after map[string]message.Attribute) (lines []string) {
	describe := func(name string, a message.Attribute) string {
		switch {
		case a.DataType == "":
			return ""
		case a.IsBinary():
			return fmt.Sprintf("attribute %s (%s): %d bytes", name, a.DataType, len(a.BinaryValue))
		}
		return fmt.Sprintf("attribute %s (%s): %s", name, a.DataType, a.StringValue)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, is := describe(name, before[name]), describe(name, after[name])
		if was != is && was != "" {
			lines = append(lines, "- "+was)
		}
		if was != is && is != "" {
			lines = append(lines, "+ "+is)
		}
	}
	return lines
}

// WritesAttributes reports a fix that was probably meant for the message's
// attributes, and that added a field of that name to the payload instead.
func WritesAttributes(before, after string) bool {
	if !strings.Contains(after, `essageAttributes"`) {
		return false
	}
	return slices.ContainsFunc([]string{"MessageAttributes", "messageAttributes"}, func(field string) bool {
		return gjson.Get(after, field).Exists() && !gjson.Get(before, field).Exists()
	})
}
