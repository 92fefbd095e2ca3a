package sandbox

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
)

// formNode is a form as a tree: "A.member.1.B" is four levels deep.
type formNode struct {
	value    string
	children map[string]*formNode
}

// decodeForm fills a struct by field name, or by "form" tag, from the query protocol's flat form.
// Lists are "member.N" and maps "entry.N.Name" with "entry.N.Value".
func decodeForm(values url.Values, in any) error {
	root := &formNode{}
	for key := range values {
		node := root
		for name := range strings.SplitSeq(key, ".") {
			if node.children == nil {
				node.children = map[string]*formNode{}
			}
			if node.children[name] == nil {
				node.children[name] = &formNode{}
			}
			node = node.children[name]
		}
		node.value = values.Get(key)
	}
	return root.fill(reflect.ValueOf(in).Elem())
}

func (n *formNode) numbered(name string) (list []*formNode) {
	for i, parent := 1, n.children[name]; parent != nil && parent.children[strconv.Itoa(i)] != nil; i++ {
		list = append(list, parent.children[strconv.Itoa(i)])
	}
	return list
}

func (n *formNode) fill(v reflect.Value) error {
	if n == nil {
		return nil
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(n.value)
	case reflect.Bool:
		v.SetBool(n.value == "true")
	case reflect.Int:
		number, err := strconv.ParseInt(n.value, 10, 64)
		v.SetInt(number)
		return err
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return n.fill(v.Elem())
	case reflect.Struct:
		return n.fillStruct(v)
	case reflect.Slice:
		return n.fillSlice(v)
	case reflect.Map:
		return n.fillMap(v)
	default:
		return fmt.Errorf("a form cannot hold a %s", v.Type())
	}
	return nil
}

func (n *formNode) fillStruct(v reflect.Value) error {
	for _, field := range reflect.VisibleFields(v.Type()) {
		if field.IsExported() && !field.Anonymous {
			if err := n.children[cmp.Or(field.Tag.Get("form"), field.Name)].fill(v.FieldByIndex(field.Index)); err != nil {
				return fmt.Errorf("%s: %w", field.Name, err)
			}
		}
	}
	return nil
}

func (n *formNode) fillSlice(v reflect.Value) error {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		data, err := base64.StdEncoding.DecodeString(n.value)
		v.SetBytes(data)
		return err
	}
	members := n.numbered("member")
	v.Set(reflect.MakeSlice(v.Type(), len(members), len(members)))
	for i, member := range members {
		if err := member.fill(v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (n *formNode) fillMap(v reflect.Value) error {
	v.Set(reflect.MakeMap(v.Type()))
	for _, entry := range n.numbered("entry") {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := entry.children["Name"].fill(key); err != nil {
			return err
		}
		if err := entry.children["Value"].fill(value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}
