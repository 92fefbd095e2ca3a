package jq

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// Value turns valid JSON into what gojq works on. Numbers keep their spelling.
func Value(doc gjson.Result) any {
	switch {
	case doc.IsObject():
		object := map[string]any{}
		for key, member := range doc.ForEach {
			object[key.Str] = Value(member)
		}
		return object
	case doc.IsArray():
		array := []any{}
		for _, element := range doc.ForEach {
			array = append(array, Value(element))
		}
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
	parts, _ := key.([]any)
	if object, ok := key.(map[string]any); ok {
		parts = slices.Collect(maps.Values(object))
	}
	return key == nil || len(parts) > 0 && !slices.ContainsFunc(parts, func(part any) bool { return part != nil })
}
