// Package filterpolicy judges messages by SNS subscription filter policies.
package filterpolicy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The values of a subscription's FilterPolicyScope. An empty scope is ScopeAttributes.
const (
	ScopeAttributes = "MessageAttributes"
	ScopeBody       = "MessageBody"
)

// SNS's limits on one policy.
const (
	maxKeys         = 5
	maxCombinations = 150
	maxBytes        = 256 << 10
)

// Policy is a parsed filter policy. It is safe for concurrent use.
type Policy struct {
	onBody bool
	root   terms
}

// terms must all hold.
type terms []*term

// term is one member of a policy's object. Exactly one of conditions, nested and alternatives is set.
type term struct {
	name string
	// path joins the names from the policy's top down to this one.
	path   string
	clause string

	conditions   []condition
	nested       terms
	alternatives []terms
}

// Parse reads a policy. An empty one matches everything. The error says why SNS would refuse it.
func Parse(policy, scope string) (*Policy, error) {
	if scope != "" && scope != ScopeAttributes && scope != ScopeBody {
		return nil, fmt.Errorf("the scope %q is neither %s nor %s", scope, ScopeAttributes, ScopeBody)
	}
	p := &Policy{onBody: scope == ScopeBody}
	if text := strings.TrimSpace(policy); text == "" || text == "null" {
		return p, nil
	}
	if len(policy) > maxBytes {
		return nil, fmt.Errorf("the policy has %d bytes, and SNS allows %d", len(policy), maxBytes)
	}
	var err error
	if p.root, err = p.parseObject([]byte(policy), "", 1); err != nil {
		return nil, err
	}
	switch keys, combinations := p.root.size(1); {
	case keys > maxKeys:
		return nil, fmt.Errorf("the policy tests %d keys, and SNS allows %d", keys, maxKeys)
	case combinations > maxCombinations:
		return nil, fmt.Errorf("the policy has %.0f combinations of values, and SNS allows %d", combinations, maxCombinations)
	}
	return p, nil
}

func (p *Policy) parseObject(raw []byte, parent string, depth int) (terms, error) {
	// Each level of nesting or of $or adds at least one combination.
	if depth > maxCombinations {
		return nil, errors.New("the policy is nested more deeply than SNS allows")
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(raw, &members); err != nil {
		if _, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("the policy is not JSON: %w", err)
		}
		return nil, errors.New("the policy is not a JSON object")
	}
	if len(members) == 0 && depth > 1 {
		return nil, fmt.Errorf("%q holds an empty object", cmp.Or(parent, "$or"))
	}
	var all terms
	for _, name := range slices.Sorted(maps.Keys(members)) {
		t, err := p.parseTerm(name, members[name], parent, depth)
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, nil
}

func (p *Policy) parseTerm(name string, raw json.RawMessage, parent string, depth int) (t *term, err error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return nil, err
	}
	t = &term{name: name, path: name, clause: fmt.Sprintf("%q: %s", name, &compact)}
	if parent != "" {
		t.path = parent + "." + name
	}
	if raw[0] == '{' {
		if !p.onBody {
			return nil, fmt.Errorf("%q is nested, which needs the %s scope", t.path, ScopeBody)
		}
		t.nested, err = p.parseObject(raw, t.path, depth+1)
		return t, err
	}
	var list []json.RawMessage
	if json.Unmarshal(raw, &list) != nil || len(list) == 0 {
		return nil, fmt.Errorf("%q must hold a list of one or more values", t.path)
	}
	if name == "$or" && isAlternatives(list) {
		t.alternatives = make([]terms, len(list))
		for i, item := range list {
			if t.alternatives[i], err = p.parseObject(item, parent, depth+1); err != nil {
				return nil, err
			}
		}
		return t, nil
	}
	t.conditions = make([]condition, len(list))
	for i, item := range list {
		if t.conditions[i], err = parseCondition(item); err != nil {
			return nil, fmt.Errorf("%q: %w", t.path, err)
		}
	}
	return t, nil
}

// isAlternatives tells the $or operator from a key that happens to be named "$or".
func isAlternatives(list []json.RawMessage) bool {
	for _, item := range list {
		var members map[string]json.RawMessage
		if item[0] != '{' || json.Unmarshal(item, &members) != nil {
			return false
		}
		for name := range members {
			if slices.Contains(operators, name) {
				return false
			}
		}
	}
	return len(list) >= 2
}

// size counts as SNS does: values multiply, each also by its level, and
// alternatives add. Keys are counted along the longest alternative.
func (all terms) size(level int) (keys int, combinations float64) {
	combinations = 1
	for _, t := range all {
		ownKeys, own := 1, float64(len(t.conditions)*level)
		if t.nested != nil {
			ownKeys, own = t.nested.size(level + 1)
		}
		for _, alternative := range t.alternatives {
			k, c := alternative.size(level)
			ownKeys, own = max(ownKeys, k), own+c
		}
		keys, combinations = keys+ownKeys, combinations*own
	}
	return keys, combinations
}

// Empty reports a policy that filters nothing.
func (p *Policy) Empty() bool { return len(p.root) == 0 }

// Keys lists the keys that the policy tests, sorted, each once. A nested key has dots between its levels.
func (p *Policy) Keys() []string {
	keys := p.root.keys()
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (all terms) keys() (keys []string) {
	for _, t := range all {
		if t.conditions != nil {
			keys = append(keys, t.path)
		}
		keys = append(keys, t.nested.keys()...)
		for _, alternative := range t.alternatives {
			keys = append(keys, alternative.keys()...)
		}
	}
	return keys
}
