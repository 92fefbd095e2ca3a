package jq

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// Value turns valid JSON into what gojq works on. Numbers keep their spelling.
func Value(doc gjson.Result) any {
	switch {
	case doc.IsObject():
		object := map[string]any{}
		doc.ForEach(func(key, member gjson.Result) bool {
			object[key.Str] = Value(member)
			return true
		})
		return object
	case doc.IsArray():
		array := []any{}
		doc.ForEach(func(_, element gjson.Result) bool {
			array = append(array, Value(element))
			return true
		})
		return array
	case doc.Type == gjson.Number:
		return json.Number(strings.TrimSpace(doc.Raw))
	}
	return doc.Value()
}

func payloadValue(l *origin.Letter) any {
	if !l.JSON {
		return l.Payload
	}
	return Value(gjson.Parse(l.Payload))
}

func attributeValues(l *origin.Letter) map[string]any {
	attributes := l.Attributes()
	values := make(map[string]any, len(attributes))
	for name, a := range attributes {
		values[name] = origin.Text(a)
	}
	return values
}

func archiveLine(l *origin.Letter) (any, error) {
	m := *l.Message
	m.Meta.Origin = cmp.Or(m.Meta.Origin, string(l.Kind))
	line, err := json.Marshal(&m)
	if err != nil {
		return nil, fmt.Errorf("cannot build $msg: %w", err)
	}
	return Value(gjson.ParseBytes(line)), nil
}

func holdsOnlyNull(key any) bool {
	switch key := key.(type) {
	case []any:
		for _, element := range key {
			if element != nil {
				return false
			}
		}
		return len(key) > 0
	case map[string]any:
		for _, member := range key {
			if member != nil {
				return false
			}
		}
		return len(key) > 0
	}
	return key == nil
}
