package filterpolicy

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/undlq/undlq/internal/message"
)

// Verdict says whether SNS would deliver a message.
type Verdict int

// The verdicts. Unknown is for what AWS neither documents nor is known to do.
// Their order makes min "and", and max "or".
const (
	NoMatch Verdict = iota
	Unknown
	Match
)

func (v Verdict) String() string { return [...]string{"no match", "unknown", "match"}[v] }

func (v Verdict) not() Verdict { return Match - v }

func verdictOf(matches bool) Verdict {
	if matches {
		return Match
	}
	return NoMatch
}

// Result is a verdict and what decided it.
type Result struct {
	Verdict Verdict
	// Key is the deciding key, with dots between the levels of a nested one.
	// It and Clause are empty for a Match, which every key decides.
	Key string
	// Clause is the deciding part of the policy, such as `"store": ["eu"]`.
	Clause string
	// Reason is a phrase for people. It can quote the message, so escape it for display.
	Reason string
	// InOtherScope means that Key is not where the policy looks, but is in the
	// message's attributes (for body scope) or its body (for attribute scope).
	InOtherScope bool
}

// finding is a Result before it is put into words.
type finding struct {
	verdict Verdict
	term    *term
	// seen holds the message's values for the term's key.
	seen []any
	// why replaces the usual wording.
	why string
}

// Judge is Match's verdict alone, and cheaper.
func (p *Policy) Judge(body string, attributes map[string]message.Attribute) Verdict {
	return p.find(body, attributes).verdict
}

// Match judges a message as it is published.
func (p *Policy) Match(body string, attributes map[string]message.Attribute) Result {
	found := p.find(body, attributes)
	switch {
	case p.Empty():
		return Result{Verdict: Match, Reason: "no filter policy"}
	case found.verdict == Match:
		return Result{Verdict: Match, Reason: "the filter policy matches"}
	}
	t := found.term
	result := Result{Verdict: found.verdict, Key: t.path, Clause: t.clause, Reason: p.describe(found)}
	if len(found.seen) > 0 {
		return result
	}
	if _, ok := attributes[t.path]; p.onBody && ok {
		result.InOtherScope = true
		result.Reason += fmt.Sprintf("; %q is an attribute, but the policy's scope is %s", t.path, ScopeBody)
	} else if document, _ := decode(body); !p.onBody && !ok && holdsPath(document, t.path) {
		result.InOtherScope = true
		result.Reason += fmt.Sprintf("; %q is in the body, but the policy's scope is %s", t.path, ScopeAttributes)
	}
	return result
}

func (p *Policy) describe(found finding) string {
	const mostShown = 80
	t := found.term
	switch {
	case found.why != "":
		return fmt.Sprintf("%s, for %s", found.why, t.clause)
	case len(found.seen) == 0 && p.onBody:
		return fmt.Sprintf("the body has no %q, for %s", t.path, t.clause)
	case len(found.seen) == 0:
		return fmt.Sprintf("there is no attribute %q, for %s", t.path, t.clause)
	}
	var shown any = found.seen
	if len(found.seen) == 1 {
		shown = found.seen[0]
	}
	text, _ := json.Marshal(shown) // It was decoded from JSON.
	if found.verdict == Unknown {
		return fmt.Sprintf("%s is %.*s, and AWS does not say whether that meets %s", t.path, mostShown, text, t.clause)
	}
	return fmt.Sprintf("%s is %.*s, which does not meet %s", t.path, mostShown, text, t.clause)
}

func (p *Policy) find(body string, attributes map[string]message.Attribute) finding {
	if p.Empty() {
		return finding{verdict: Match}
	}
	if !p.onBody {
		if len(attributes) == 0 {
			return finding{term: p.root.first(), why: "a message with no attributes meets no attribute filter"}
		}
		return p.root.all(func(t *term) finding { return t.onAttributes(attributes) })
	}
	document, valid := decode(body)
	object, ok := document.(map[string]any)
	if !valid || !ok {
		return finding{term: p.root.first(), why: "the body is not a JSON object"}
	}
	return p.root.onObjects(object, []map[string]any{object})
}

func (all terms) first() *term {
	switch t := all[0]; {
	case t.nested != nil:
		return t.nested.first()
	case t.alternatives != nil:
		return t.alternatives[0].first()
	default:
		return t
	}
}

// all returns the worst finding among the terms, taking the best alternative of each $or.
func (all terms) all(judge func(*term) finding) finding {
	worst := finding{verdict: Match}
	for _, t := range all {
		var found finding
		if t.alternatives == nil {
			found = judge(t)
		}
		for i, alternative := range t.alternatives {
			if other := alternative.all(judge); i == 0 || other.verdict > found.verdict {
				found = other
			}
		}
		if t.alternatives != nil && found.verdict == NoMatch {
			found.term = &term{path: found.term.path, clause: t.clause}
		}
		if found.verdict < worst.verdict {
			worst = found
		}
	}
	return worst
}

// onValues judges the values that a key has: none if it is absent.
func (t *term) onValues(values []any) finding {
	found := finding{term: t, seen: values}
	leaves := flatten(values)
	for _, c := range t.conditions {
		if c.test == nil {
			found.verdict = max(found.verdict, exists(c.exists, values, leaves))
			continue
		}
		for _, leaf := range leaves {
			if _, isObject := leaf.(map[string]any); !isObject {
				found.verdict = max(found.verdict, c.test(leaf))
			}
		}
	}
	return found
}

func exists(wanted bool, values, leaves []any) Verdict {
	present := NoMatch
	for _, leaf := range leaves {
		if object, isObject := leaf.(map[string]any); len(object) > 0 {
			present = max(present, Unknown)
		} else if !isObject && leaf != nil {
			present = Match
		}
	}
	switch {
	case wanted:
		return present
	case present == NoMatch && len(values) > 0:
		// Null, [] and {} are known to fail "exists": true, but not known to pass its opposite.
		return Unknown
	default:
		return present.not()
	}
}

func flatten(values []any) []any {
	isList := func(value any) bool { _, ok := value.([]any); return ok }
	if !slices.ContainsFunc(values, isList) {
		return values
	}
	var leaves []any
	for _, value := range values {
		if list, ok := value.([]any); ok {
			leaves = append(leaves, flatten(list)...)
		} else {
			leaves = append(leaves, value)
		}
	}
	return leaves
}

// onObjects judges the objects found at one level of the body: several where it has a list.
func (all terms) onObjects(root map[string]any, objects []map[string]any) finding {
	return all.all(func(t *term) finding {
		var values []any
		for _, object := range objects {
			if value, ok := object[t.name]; ok {
				values = append(values, value)
			}
		}
		switch {
		case t.nested != nil:
			return t.nested.onNested(root, values)
		case len(values) == 0 && holdsPath(root, t.path):
			return finding{verdict: Unknown, term: t, why: "AWS does not say whether a dot in a key stands for nesting"}
		default:
			return t.onValues(values)
		}
	})
}

func (all terms) onNested(root map[string]any, values []any) finding {
	var objects []map[string]any
	for _, leaf := range flatten(values) {
		if object, ok := leaf.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	together := all.onObjects(root, objects)
	if len(objects) < 2 {
		return together
	}
	alone := NoMatch
	for i := range objects {
		alone = max(alone, all.onObjects(nil, objects[i:i+1]).verdict)
	}
	if alone == together.verdict {
		return together
	}
	return finding{verdict: Unknown, term: all.first(), why: "AWS does not say whether one element of a list must meet all the keys"}
}

// holdsPath reports whether a dotted path leads to a value, however its dots are split between keys.
func holdsPath(value any, path string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return holdsPath(element, path) })
	case map[string]any:
		if _, ok := value[path]; ok {
			return true
		}
		for i := range len(path) {
			if path[i] == '.' && holdsPath(value[path[:i]], path[i+1:]) {
				return true
			}
		}
	}
	return false
}

func (t *term) onAttributes(attributes map[string]message.Attribute) finding {
	attribute, ok := attributes[t.name]
	if !ok {
		return t.onValues(nil)
	}
	if attribute.IsBinary() {
		found := t.onValues(nil)
		if found.why = "filters ignore Binary attributes"; found.verdict == Match && len(attributes) == 1 {
			found.verdict = Unknown // It may count as a message with no attributes.
		}
		return found
	}
	value, ok := attributeValue(attribute)
	if !ok {
		return finding{term: t, seen: []any{value}, why: fmt.Sprintf("%s is not a valid %s", t.name, attribute.DataType)}
	}
	found := t.onValues([]any{value})
	switch attribute.DataType {
	case "String":
		if strings.ContainsAny(attribute.StringValue, `"\`) && strings.Contains(t.clause, `\`) {
			found.verdict, found.why = Unknown, "AWS has its own rules for quotes and backslashes in attribute filters"
		}
	case "Number", "String.Array":
	default:
		if found.verdict != t.onValues(nil).verdict {
			found.verdict, found.why = Unknown, "AWS does not say whether filters read the type "+attribute.DataType
		}
	}
	return found
}

func attributeValue(attribute message.Attribute) (value any, ok bool) {
	switch {
	case attribute.DataType == "String.Array":
		value, ok = decode(attribute.StringValue)
		_, isList := value.([]any)
		return value, ok && isList
	case strings.HasPrefix(attribute.DataType, "Number"):
		// SNS takes spellings that JSON does not, such as +5 and 007.
		n, err := strconv.ParseFloat(attribute.StringValue, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, false
		}
		if json.Valid([]byte(attribute.StringValue)) {
			return json.Number(attribute.StringValue), true
		}
		return json.Number(strconv.FormatFloat(n, 'f', -1, 64)), true
	default:
		return attribute.StringValue, true
	}
}
