// Package policy judges and amends IAM policy documents.
package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Statement is one statement of a policy.
type Statement struct {
	Sid          string                     `json:",omitempty"`
	Effect       string                     `json:",omitempty"`
	Principal    Principal                  `json:",omitempty"`
	NotPrincipal Principal                  `json:",omitempty"`
	Action       List                       `json:",omitempty"`
	NotAction    List                       `json:",omitempty"`
	Resource     List                       `json:",omitempty"`
	NotResource  List                       `json:",omitempty"`
	Condition    map[string]map[string]List `json:",omitempty"`
}

// List is one value or several.
type List []string

// UnmarshalJSON also takes the bare numbers and booleans that conditions may hold.
func (l *List) UnmarshalJSON(data []byte) error {
	for _, item := range oneOrMany(data) {
		text := string(item)
		if strings.ContainsAny(text[:1], `"{[`) {
			if err := json.Unmarshal(item, &text); err != nil {
				return err
			}
		}
		*l = append(*l, text)
	}
	return nil
}

// MarshalJSON writes a lone value bare, as AWS does.
func (l List) MarshalJSON() ([]byte, error) {
	if len(l) == 1 {
		return json.Marshal(l[0])
	}
	return json.Marshal([]string(l))
}

// Principal maps "AWS" or "Service" to names.
type Principal map[string]List

// UnmarshalJSON reads "*" as {"AWS": "*"}, which means the same.
func (p *Principal) UnmarshalJSON(data []byte) error {
	var name string
	if json.Unmarshal(data, &name) == nil {
		*p = Principal{"AWS": {name}}
		return nil
	}
	return json.Unmarshal(data, (*map[string]List)(p))
}

func oneOrMany(data json.RawMessage) []json.RawMessage {
	var many []json.RawMessage
	if len(data) == 0 || json.Unmarshal(data, &many) == nil {
		return many
	}
	return []json.RawMessage{data}
}

// Document is a policy. It keeps each statement as it was written, so that
// amending it loses nothing that this package does not understand.
type Document struct {
	header     map[string]json.RawMessage
	written    []json.RawMessage
	statements []Statement
}

// New makes a policy of these statements.
func New(statements ...Statement) *Document {
	d := &Document{header: map[string]json.RawMessage{"Version": Encode("2012-10-17")}}
	for _, s := range statements {
		d.Add(s)
	}
	return d
}

// Parse reads a policy. Empty text is a policy with no statements.
func Parse(text string) (*Document, error) {
	if strings.TrimSpace(text) == "" {
		return New(), nil
	}
	d := &Document{header: map[string]json.RawMessage{}}
	if err := json.Unmarshal([]byte(text), &d.header); err != nil || d.header == nil {
		return nil, errors.New("the policy is not a JSON object")
	}
	d.written = oneOrMany(d.header["Statement"])
	delete(d.header, "Statement")
	d.statements = make([]Statement, len(d.written))
	for i, written := range d.written {
		if err := json.Unmarshal(written, &d.statements[i]); err != nil {
			return nil, fmt.Errorf("statement %d of the policy is malformed: %w", i+1, err)
		}
	}
	return d, nil
}

// Add appends a statement, under a Sid that no other has.
func (d *Document) Add(s Statement) {
	for n, base := 2, s.Sid; base != "" && slices.ContainsFunc(d.statements, func(other Statement) bool { return other.Sid == s.Sid }); n++ {
		s.Sid = base + strconv.Itoa(n)
	}
	d.statements = append(d.statements, s)
	d.written = append(d.written, Encode(s))
}

// Statement returns the statement at a Decision's Index.
func (d *Document) Statement(index int) Statement { return d.statements[index] }

// Require adds a condition to a statement that has none, or a value to that condition.
func (d *Document) Require(index int, operator, key, value string) {
	s := &d.statements[index]
	if s.Condition == nil {
		s.Condition = map[string]map[string]List{}
	}
	if s.Condition[operator] == nil {
		s.Condition[operator] = map[string]List{}
	}
	if !slices.Contains(s.Condition[operator][key], value) {
		s.Condition[operator][key] = append(s.Condition[operator][key], value)
	}
	d.written[index] = Encode(s)
}

// String is the policy as compact JSON.
func (d *Document) String() string {
	statements := `"Statement":` + string(Encode(d.written)) + "}"
	if len(d.header) == 0 {
		return "{" + statements
	}
	return strings.TrimSuffix(string(Encode(d.header)), "}") + "," + statements
}

// Encode writes JSON as people do, with no escapes for <, > and &.
func Encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Strings, and JSON that was parsed before, always encode.
	return bytes.TrimSpace(out.Bytes())
}
