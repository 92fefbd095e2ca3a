package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq"
)

// ParseAttribute reads NAME=VALUE or NAME:TYPE=VALUE. An attribute's name has no colon or equals sign.
func ParseAttribute(text string) (map[string]dlq.Attribute, error) {
	name, value, _ := strings.Cut(text, "=")
	name, dataType, _ := strings.Cut(name, ":")
	if name == "" || value == "" {
		return nil, errors.New("write NAME=VALUE; SNS takes no empty value")
	}
	switch dataType {
	case "", "String":
	case "Binary":
		return map[string]dlq.Attribute{name: {DataType: dataType, BinaryValue: []byte(value)}}, nil
	case "Number":
		if _, err := strconv.ParseFloat(value, 64); err != nil {
			return nil, fmt.Errorf("%q is not a number", value)
		}
	case "String.Array":
		if !gjson.Valid(value) || !gjson.Parse(value).IsArray() {
			return nil, fmt.Errorf("%q is not a JSON array", value)
		}
	default:
		return nil, errors.New("the type after the colon is String, Number, String.Array or Binary")
	}
	return map[string]dlq.Attribute{name: {DataType: cmp.Or(dataType, "String"), StringValue: value}}, nil
}
