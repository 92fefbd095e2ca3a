package sandbox

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
)

// formNode is a form as a tree: "A.member.1.B" is four levels deep.
type formNode struct {
	value    string
	children map[string]*formNode
}

// decodeForm fills a struct from the query protocol's flat form, by way of JSON. Every value is a string there.
func decodeForm(values url.Values, in any) error {
	root := &formNode{children: map[string]*formNode{}}
	for key := range values {
		node := root
		for name := range strings.SplitSeq(key, ".") {
			if node.children[name] == nil {
				node.children[name] = &formNode{children: map[string]*formNode{}}
			}
			node = node.children[name]
		}
		node.value = values.Get(key)
	}
	return json.Unmarshal([]byte(jsonText(root.toJSON(""))), in)
}

// toJSON makes a list of "member.N", and a map of "entry.N.Name" with "entry.N.Value".
func (n *formNode) toJSON(name string) any {
	object := map[string]any{}
	switch members, entries := n.children["member"], n.children["entry"]; {
	case members != nil:
		var list []any
		for i := 1; members.children[strconv.Itoa(i)] != nil; i++ {
			list = append(list, members.children[strconv.Itoa(i)].toJSON(""))
		}
		return list
	case entries != nil:
		for _, entry := range entries.children {
			if key, value := entry.children["Name"], entry.children["Value"]; key != nil && value != nil {
				object[key.value] = value.toJSON("")
			}
		}
		return object
	case len(n.children) > 0:
		for name, child := range n.children {
			object[name] = child.toJSON(name)
		}
		return object
	case name == "" || strings.HasSuffix(name, "Entries"): // An empty list is sent as an empty value.
		return nil
	default:
		return n.value
	}
}
