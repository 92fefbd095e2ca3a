package repair

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// formatLike writes a fix's result with the original payload's key order, spacing and escapes, all of which gojq forgets.
func formatLike(result any, l *origin.Letter) (string, error) {
	if !l.JSON {
		if text, ok := result.(string); ok {
			return text, nil
		}
		s := formatter{}
		s.value(result, gjson.Result{})
		return string(s.out), s.err
	}
	core := strings.TrimSpace(l.Payload)
	before, after, _ := strings.Cut(l.Payload, core)
	s := formatter{root: gjson.Parse(core), out: append(make([]byte, 0, len(l.Payload)+64), before...)}
	s.value(result, s.root)
	return string(s.out) + after, s.err
}

type formatter struct {
	root gjson.Result
	// orders holds the key orders of the original's objects, once one is needed.
	orders [][]string
	out    []byte
	err    error
}

// value writes v and reports whether v equals old. If so, it wrote old's own bytes.
func (s *formatter) value(v any, old gjson.Result) (same bool) {
	start := len(s.out)
	switch v := v.(type) {
	case map[string]any:
		same = s.object(v, old)
	case []any:
		same = s.array(v, old)
	case string:
		if same = old.Type == gjson.String && old.Str == v; !same {
			s.out = jq.AppendScalar(s.out, v)
		}
	default:
		if n, ok := v.(float64); ok && (math.IsNaN(n) || math.IsInf(n, 0)) {
			s.err = errors.New("its result holds NaN or infinity, which JSON cannot")
		}
		s.out = jq.AppendScalar(s.out, v)
		same = string(s.out[start:]) == old.Raw
	}
	if same {
		s.out = append(s.out[:start], old.Raw...)
	}
	return same
}

func (s *formatter) object(v map[string]any, old gjson.Result) bool {
	var original container
	if old.IsObject() {
		original = splitContainer(old)
	}
	// As in jq, a repeated key has its first place and its last value.
	place := make(map[string]int, len(original.keys))
	var order []string
	for i, key := range original.keys {
		if _, repeated := place[key.Str]; !repeated {
			order = append(order, key.Str)
		}
		place[key.Str] = i
	}
	same := old.IsObject() && len(v) == len(order)
	s.out = append(s.out, '{')
	for i, key := range s.keyOrder(v, order) {
		s.separate(original, i)
		var member gjson.Result
		if at, kept := place[key]; kept {
			s.out, member = append(s.out, original.keys[at].Raw...), original.values[at]
		} else {
			s.out = jq.AppendScalar(s.out, key)
		}
		s.out = append(s.out, cmp.Or(original.colon, ":")...)
		same = s.value(v[key], member) && same
	}
	s.finish(original, len(v), '}')
	return same
}

func (s *formatter) array(v []any, old gjson.Result) bool {
	var original container
	if old.IsArray() {
		original = splitContainer(old)
	}
	same := old.IsArray() && len(v) == len(original.values)
	var byValue map[string]gjson.Result
	s.out = append(s.out, '[')
	for i, element := range v {
		s.separate(original, i)
		start := len(s.out)
		if i < len(original.values) && s.value(element, original.values[i]) {
			continue
		}
		same = false
		// The element may only have moved, as when another was removed.
		if byValue == nil {
			byValue = indexByValue(original.values)
		}
		if moved, ok := byValue[sortedJSON(element)]; ok {
			s.out = append(s.out[:start], moved.Raw...)
		} else if i >= len(original.values) {
			s.value(element, gjson.Result{})
		}
	}
	s.finish(original, len(v), ']')
	return same
}

func indexByValue(elements []gjson.Result) map[string]gjson.Result {
	index := make(map[string]gjson.Result, len(elements))
	for _, element := range slices.Backward(elements) {
		index[sortedJSON(jq.Value(element))] = element
	}
	return index
}

func sortedJSON(v any) string {
	text, _ := gojq.Marshal(v) // It fails for no value that gojq makes.
	return string(text)
}

func (s *formatter) separate(original container, i int) {
	if i == 0 {
		s.out = append(s.out, original.leading...)
	} else {
		s.out = append(s.out, cmp.Or(original.comma, ",")...)
	}
}

func (s *formatter) finish(original container, members int, bracket byte) {
	if members > 0 {
		s.out = append(s.out, original.trailing...)
	}
	s.out = append(s.out, bracket)
}

// keyOrder follows the object that was in this place, unless another in the
// original shares more keys, as when the fix moved it. New keys come last, sorted.
func (s *formatter) keyOrder(v map[string]any, order []string) []string {
	shared := func(order []string) []string {
		return slices.DeleteFunc(slices.Clone(order), func(key string) bool {
			_, ok := v[key]
			return !ok
		})
	}
	best := shared(order)
	if len(best) < len(v) && (len(best) < len(order) || len(order) == 0) {
		for _, other := range s.originalOrders() {
			if keys := shared(other); len(keys) > len(best) {
				best = keys
			}
		}
	}
	if len(best) == len(v) {
		return best
	}
	rest := maps.Clone(v)
	for _, key := range best {
		delete(rest, key)
	}
	return append(best, slices.Sorted(maps.Keys(rest))...)
}

func (s *formatter) originalOrders() [][]string {
	if s.orders == nil {
		s.orders = [][]string{}
		s.collectOrders(s.root, map[string]bool{})
	}
	return s.orders
}

func (s *formatter) collectOrders(doc gjson.Result, known map[string]bool) {
	const mostOrders = 256
	if doc.Type == gjson.String && origin.IsDocument(doc.Str) {
		doc = gjson.Parse(doc.Str) // The fix may call fromjson.
	}
	if doc.Type != gjson.JSON || len(s.orders) >= mostOrders {
		return
	}
	parts := splitContainer(doc)
	var order []string
	seen := map[string]bool{}
	for _, key := range parts.keys {
		if !seen[key.Str] {
			order, seen[key.Str] = append(order, key.Str), true
		}
	}
	if signature := strings.Join(order, "\x00"); len(order) > 1 && !known[signature] {
		s.orders, known[signature] = append(s.orders, order), true
	}
	for _, member := range parts.values {
		s.collectOrders(member, known)
	}
}

// A container is an object or array with the text between its members.
type container struct {
	keys, values                    []gjson.Result
	leading, colon, comma, trailing string
}

func splitContainer(doc gjson.Result) container {
	var c container
	doc.Index = 0
	end := 1
	for key, value := range doc.ForEach {
		start := value.Index
		if key.Type == gjson.String {
			start, c.colon = key.Index, doc.Raw[key.Index+len(key.Raw):value.Index]
			c.keys = append(c.keys, key)
		}
		if len(c.values) == 0 {
			c.leading = doc.Raw[end:start]
			c.comma = "," + cmp.Or(c.leading, strings.TrimLeft(c.colon[strings.Index(c.colon, ":")+1:], "\t\r\n"))
		} else {
			c.comma = doc.Raw[end:start]
		}
		c.values, end = append(c.values, value), value.Index+len(value.Raw)
	}
	if rest := doc.Raw[end:]; len(c.values) > 0 {
		c.trailing = rest[:len(rest)-len(strings.TrimLeft(rest, " \t\r\n"))]
	}
	return c
}
