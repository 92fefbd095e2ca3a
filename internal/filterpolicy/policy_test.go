package filterpolicy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/internal/filterpolicy"
	"github.com/undlq/undlq/internal/message"
)

const (
	yes     = filterpolicy.Match
	no      = filterpolicy.NoMatch
	unknown = filterpolicy.Unknown
)

type attributes = map[string]message.Attribute

func typed(dataType, value string) attributes {
	return attributes{"k": {DataType: dataType, StringValue: value}}
}

func parse(t *testing.T, policy, scope string) *filterpolicy.Policy {
	t.Helper()
	p, err := filterpolicy.Parse(policy, scope)
	if err != nil {
		t.Fatalf("%s: %v", policy, err)
	}
	return p
}

// Each row is judged as a body's value and, where an attribute can hold it, as an attribute's.
func TestOperators(t *testing.T) {
	for _, c := range []struct {
		conditions, value string
		want              filterpolicy.Verdict
	}{
		{`"a","b"`, `"b"`, yes}, {`"a"`, `"A"`, no}, {`"100"`, `100`, no}, {`100`, `"100"`, no},
		{`100`, `1e2`, yes}, {`100`, `100.00001`, no}, {`100`, `100.000001`, unknown},
		{`12345678901`, `12345678901`, yes}, {`12345678901`, `5`, no}, {`9007199254740993`, `9007199254740992`, unknown},
		{`true`, `true`, yes}, {`true`, `"true"`, no}, {`false`, `[false]`, yes}, {`null`, `null`, yes}, {`null`, `"null"`, no},
		{`"a"`, `["b","a"]`, yes}, {`"a"`, `[]`, no}, {`"a"`, `{"a":"a"}`, no}, {`1`, `[[2],[1]]`, yes},
		{`{"exactly":"a"}`, `"a"`, yes}, {`{"exactly":"a"}`, `"ab"`, no},
		{`{"prefix":"ab"}`, `"abc"`, yes}, {`{"prefix":"ab"}`, `"Abc"`, no}, {`{"prefix":"1"}`, `12`, no},
		{`{"suffix":".png"}`, `"a.png"`, yes}, {`{"suffix":".png"}`, `"a.png.x"`, no},
		{`{"prefix":{"equals-ignore-case":"aB"}}`, `"Abc"`, yes}, {`{"suffix":{"equals-ignore-case":"X"}}`, `"xa"`, no},
		{`{"equals-ignore-case":"Été"}`, `"éTÉ"`, yes}, {`{"equals-ignore-case":"a"}`, `"ab"`, no},
		{`{"wildcard":"a*.p*g"}`, `"a/b.png"`, yes}, {`{"wildcard":"a.c"}`, `"abc"`, no}, {`{"wildcard":"a*a"}`, `"a"`, no},
		{`{"wildcard":"a\\*"}`, `"a*"`, yes}, {`{"wildcard":"a\\*"}`, `"ab"`, no},
		{`{"cidr":"10.0.0.0/24"}`, `"10.0.0.255"`, yes}, {`{"cidr":"10.0.0.0/24"}`, `"10.0.1.0"`, no},
		{`{"cidr":"2001:db8::/32"}`, `"2001:db8::1"`, yes}, {`{"cidr":"10.0.0.0/24"}`, `"host"`, no},
		{`{"numeric":["=",301.5]}`, `3.015e2`, yes}, {`{"numeric":[">",0,"<=",150]}`, `150`, yes},
		{`{"numeric":[">",0,"<=",150]}`, `0`, no}, {`{"numeric":[">=",0]}`, `0`, yes}, {`{"numeric":["<",0]}`, `-1`, yes},
		{`{"numeric":[">",0]}`, `"5"`, no}, {`{"numeric":[">",0]}`, `2e9`, unknown}, {`{"numeric":[">",5]}`, `[1,6]`, yes},
		{`{"anything-but":"a"}`, `"b"`, yes}, {`{"anything-but":["a","b"]}`, `"b"`, no}, {`{"anything-but":100}`, `100.0`, no},
		{`{"anything-but":100}`, `"100"`, yes}, {`{"anything-but":"a"}`, `["a","b"]`, yes}, {`{"anything-but":"a"}`, `["a"]`, no},
		{`{"anything-but":"a"}`, `null`, unknown}, {`{"anything-but":{"prefix":"a"}}`, `5`, unknown},
		{`{"anything-but":{"prefix":"a"}}`, `"ab"`, no}, {`{"anything-but":{"suffix":["a","b"]}}`, `"c"`, yes},
		{`{"anything-but":{"wildcard":"*b*"}}`, `"abc"`, no}, {`{"anything-but":{"equals-ignore-case":["A"]}}`, `"a"`, no},
		{`{"exists":true}`, `0`, yes}, {`{"exists":true}`, `null`, no}, {`{"exists":true}`, `[]`, no}, {`{"exists":true}`, `{}`, no},
		{`{"exists":true}`, `{"a":1}`, unknown}, {`{"exists":false}`, `"a"`, no}, {`{"exists":false}`, `null`, unknown},
		{`"x",{"exists":false},{"prefix":"a"}`, `"ab"`, yes},
	} {
		policy := `{"k":[` + c.conditions + `]}`
		if got := parse(t, policy, filterpolicy.ScopeBody).Match(`{"k":`+c.value+`}`, nil); got.Verdict != c.want {
			t.Errorf("%s on the body's %s: got %v (%s), want %v", policy, c.value, got.Verdict, got.Reason, c.want)
		}
		var carried attributes
		switch first := c.value[0]; {
		case first == '"':
			carried = typed("String", strings.Trim(c.value, `"`))
		case first == '[':
			carried = typed("String.Array", c.value)
		case first == '-' || first >= '0' && first <= '9':
			carried = typed("Number", c.value)
		default:
			continue
		}
		if got := parse(t, policy, "").Match("", carried); got.Verdict != c.want {
			t.Errorf("%s on the attribute %s: got %v (%s), want %v", policy, c.value, got.Verdict, got.Reason, c.want)
		}
	}
}

func TestBodyStructure(t *testing.T) {
	const either = `{"s":["x"],"$or":[{"a":[1]},{"b":{"c":[2]}}]}`
	for _, c := range []struct {
		policy, body string
		want         filterpolicy.Verdict
		key          string
	}{
		{`{}`, `not JSON`, yes, ""},
		{`{"a":[1]}`, `not JSON`, no, "a"},
		{`{"a":[1]}`, `{"a":1} x`, no, "a"},
		{`{"a":[1]}`, `[{"a":1}]`, no, "a"},
		{`{"a":[{"exists":false}]}`, `"text"`, no, "a"},
		{`{"a":[1],"b":[2]}`, `{"a":1,"b":3}`, no, "b"},
		{`{"a":[{"anything-but":1}]}`, `{}`, no, "a"},
		{`{"a":{"b":[{"exists":false}]}}`, `{"x":1}`, yes, ""},
		{`{"a":{"b":[1]}}`, `{"a":{"b":2}}`, no, "a.b"},
		{`{"a":{"b":[1]}}`, `{"a":[{"b":2},{"b":1}]}`, yes, ""},
		{`{"a":{"b":[1]}}`, `{"a":[{"c":2},{"b":2}]}`, no, "a.b"},
		{`{"a":{"b":[1],"c":[2]}}`, `{"a":[{"b":1},{"c":2}]}`, unknown, "a.b"},
		{`{"a.b":[1]}`, `{"a":{"b":1}}`, unknown, "a.b"},
		{either, `{"s":"x","b":{"c":2}}`, yes, ""},
		{either, `{"s":"x","a":2}`, no, "a"},
		{either, `{"s":"y","a":1}`, no, "s"},
		{`{"$or":[{"prefix":"a"},{"prefix":"b"}]}`, `{"$or":"bc"}`, yes, ""},
		{`{"a":[{"anything-but":1}],"b":[1]}`, `{"a":null,"b":2}`, no, "b"},
	} {
		if got := parse(t, c.policy, filterpolicy.ScopeBody).Match(c.body, nil); got.Verdict != c.want || got.Key != c.key {
			t.Errorf("%s on %s: got %+v, want %v by %q", c.policy, c.body, got, c.want, c.key)
		}
	}
}

func TestAttributeTypes(t *testing.T) {
	binary := message.Attribute{DataType: "Binary", BinaryValue: []byte("a")}
	for _, c := range []struct {
		policy  string
		carried attributes
		want    filterpolicy.Verdict
	}{
		{`{"x":[{"exists":false}]}`, nil, no},
		{`{"x":[{"exists":false}]}`, typed("String", "a"), yes},
		{`{"k":[{"exists":true}]}`, attributes{"k": binary}, no},
		{`{"k":[{"exists":false}]}`, attributes{"k": binary}, unknown},
		{`{"k":[5]}`, typed("Number", "+5"), yes},
		{`{"k":[5]}`, typed("Number", "NaN"), no},
		{`{"k":[5]}`, typed("Number.int", "5"), unknown},
		{`{"k":[5]}`, typed("Number.int", "6"), no},
		{`{"k":["a"]}`, typed("String", `["a"]`), no},
		{`{"k":["a"]}`, typed("String.Array", `["a"`), no},
		{`{"k":["a\"b"]}`, typed("String", `a"b`), unknown},
	} {
		if got := parse(t, c.policy, filterpolicy.ScopeAttributes).Match("", c.carried); got.Verdict != c.want {
			t.Errorf("%s on %v: got %+v, want %v", c.policy, c.carried, got, c.want)
		}
	}
}

func TestResultNamesTheClauseAndTheOtherScope(t *testing.T) {
	got := parse(t, `{"k": ["eu", "us"]}`, "").Match(`{"k":"eu"}`, typed("String", "asia"))
	if want := `k is "asia", which does not meet "k": ["eu","us"]`; got.Reason != want || got.Clause != `"k": ["eu","us"]` || got.InOtherScope {
		t.Errorf("got %+v, want the reason %s", got, want)
	}
	if got := parse(t, `{"k":["eu"]}`, "").Match(`{"k":"eu"}`, nil); !got.InOtherScope {
		t.Errorf("the key is in the body, but got %+v", got)
	}
	if got := parse(t, `{"k":["eu"]}`, filterpolicy.ScopeBody).Match("text", typed("String", "eu")); !got.InOtherScope {
		t.Errorf("the key is an attribute, but got %+v", got)
	}
	keys := parse(t, `{"z":[1],"$or":[{"a":{"b":[1]}},{"z":[2]}]}`, filterpolicy.ScopeBody).Keys()
	if !slices.Equal(keys, []string{"a.b", "z"}) {
		t.Errorf("keys: %q", keys)
	}
}

func TestRefusedPolicies(t *testing.T) {
	values := func(n int) string { return "[1" + strings.Repeat(",1", n-1) + "]" }
	parse(t, `{"a":`+values(15)+`,"b":`+values(10)+`,"c":[1],"d":[1],"e":[1]}`, "")
	for policy, want := range map[string]string{
		`{`: "not JSON", `[]`: "not a JSON object", `{"a":"b"}`: "list", `{"a":[]}`: "list", `{"a":[[1]]}`: "cannot hold a list",
		`{"a":{}}`: "empty object", `{"a":[{}]}`: "exactly one", `{"a":[{"prefx":"a"}]}`: "not an operator",
		`{"a":[{"prefix":1}]}`: "takes a string", `{"a":[{"exists":"yes"}]}`: "true or false", `{"a":[{"cidr":"10.0.0.1"}]}`: "block",
		`{"a":[{"numeric":["!=",1]}]}`: "comparison", `{"a":[{"numeric":[">",5,"<",1]}]}`: "bottom first",
		`{"a":[{"anything-but":[]}]}`: "at least one", `{"a":[{"anything-but":{"cidr":"::/0"}}]}`: "one of",
		`{"a":[{"wildcard":"**"}]}`: "two stars", `{"$or":[{"a":[1]}]}`: "not an operator",
		`{"a":[1],"b":[1],"c":[1],"d":[1],"e":{"f":[1],"g":[1]}}`:       "6 keys",
		`{"a":` + values(151) + `}`:                                     "151 combinations",
		`{"a":{"b":` + values(76) + `}}`:                                "152 combinations",
		`{"$or":[{"a":` + values(80) + `},{"b":` + values(80) + `}]}`:   "160 combinations",
		strings.Repeat(`{"a":`, 200) + "[1]" + strings.Repeat("}", 200): "deeply",
	} {
		if _, err := filterpolicy.Parse(policy, filterpolicy.ScopeBody); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", policy, err, want)
		}
	}
	if _, err := filterpolicy.Parse(`{"a":{"b":[1]}}`, ""); err == nil {
		t.Error("attribute scope took a nested policy")
	}
	if _, err := filterpolicy.Parse(`{}`, "Body"); err == nil {
		t.Error("an unknown scope was taken")
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`{"a":{"b":[{"anything-but":{"prefix":"x"}},null]},"$or":[{"c":[{"exists":false}]},{"k":[1]}]}`, `{"a":[{"b":"y"},{"b":1}]}`)
	f.Add(`{"k":[{"wildcard":"a*"},{"numeric":[">",0,"<",9]}]}`, `["a",5]`)
	f.Fuzz(func(t *testing.T, policy, text string) {
		for _, scope := range []string{filterpolicy.ScopeAttributes, filterpolicy.ScopeBody} {
			p, err := filterpolicy.Parse(policy, scope)
			if err != nil {
				continue
			}
			carried := typed("String.Array", text)
			got := p.Match(text, carried)
			if got.Verdict != p.Judge(text, carried) || got.Reason == "" || (got.Verdict != yes && got.Clause == "") {
				t.Errorf("%s on %s: %+v", policy, text, got)
			}
		}
	})
}
