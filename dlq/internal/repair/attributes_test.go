package repair_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/internal/message"
)

func TestAttributeEdits(t *testing.T) {
	before := map[string]message.Attribute{
		"MT-Fault-Message": {DataType: "String", StringValue: "boom"},
		"attempt":          {DataType: "Number.int", StringValue: "5"},
		"blob":             {DataType: "Binary", BinaryValue: []byte{1, 2}},
	}
	for _, c := range []struct {
		set  map[string]string
		drop []string
		want []string
	}{
		{nil, nil, nil},
		{map[string]string{"attempt": "5"}, []string{"mt-*", "att*"}, nil},
		{nil, []string{"MT-Fault-*"}, []string{"- attribute MT-Fault-Message (String): boom"}},
		{map[string]string{"attempt": "0"}, nil, []string{"- attribute attempt (Number.int): 5", "+ attribute attempt (Number.int): 0"}},
		{map[string]string{"attempt": "none"}, nil, []string{"- attribute attempt (Number.int): 5", "+ attribute attempt (String): none"}},
		{map[string]string{"n:Number": "1"}, []string{"blo?"}, []string{"- attribute blob (Binary): 2 bytes", "+ attribute n (Number): 1"}},
	} {
		edits, err := repair.NewAttributes(c.set, c.drop)
		if err != nil {
			t.Fatal(err)
		}
		given := maps.Clone(before)
		after, changed := edits.Apply(given)
		if got := repair.AttributeDiff(before, after); !slices.Equal(got, c.want) || changed != (c.want != nil) || repair.AttributeDiff(before, given) != nil {
			t.Errorf("set %v, drop %v: got %q, changed %t", c.set, c.drop, got, changed)
		}
	}
}

func TestAttributeEditsThatAWSWouldRefuse(t *testing.T) {
	for want, set := range map[string]map[string]string{
		"not an attribute name": {"AWS.x": "1"},
		"--drop-attr removes":   {"a": ""},
		"not a number":          {"a:Number": "x"},
		"String or Number":      {"a:Binary": "x"},
		"control character":     {"a": "\x01"},
		"twice":                 {"a": "1", "a:Number": "1"},
	} {
		if _, err := repair.NewAttributes(set, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", set, err, want)
		}
	}
	for _, pattern := range []string{"", "[a", "a,b", "a=1"} {
		if _, err := repair.NewAttributes(nil, []string{pattern}); err == nil {
			t.Errorf("the pattern %q is accepted", pattern)
		}
	}
}
