package shape

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func titles(payloads ...string) (all []string) {
	var seen []Seen
	for _, payload := range payloads {
		signature := Of(payload)
		if !slices.ContainsFunc(seen, func(s Seen) bool { return s.Signature == signature }) {
			seen = append(seen, Seen{signature, 1})
		}
	}
	for _, g := range Merge(seen) {
		all = append(all, g.Title)
	}
	slices.Sort(all)
	return all
}

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ payloads, want []string }{
		"an optional field":   {[]string{`{"id":1}`, `{"id":1,"note":"x"}`}, []string{"no error found: {id}"}},
		"two optional fields": {[]string{`{"id":1,"n":1,"a":1}`, `{"id":1,"n":1,"b":1}`, `{"id":1,"n":1}`}, []string{"no error found: {id, n}"}},
		"an optional object":  {[]string{`{"id":1}`, `{"id":1,"gift":{"a":1,"b":2,"c":3,"d":4}}`}, []string{"no error found: {id}"}},
		"null and key order":  {[]string{`{"id":1,"note":null}`, `{"note":"x","id":1.5}`}, []string{"no error found: {id}"}},
		"arrays and maps":     {[]string{`{"l":[],"m":{"17":1}}`, `{"l":[{"a":1},{"b":1}],"m":{"ord-1234":2}}`}, []string{"no error found: {l, m}"}},
		"a renamed field":     {[]string{`{"id":1,"amount":1}`, `{"id":1,"total":1}`}, []string{"no error found: {amount, id}", "no error found: {id, total}"}},
		"nothing in common":   {[]string{`{}`, `{"a":1}`, `[1]`, `7`}, []string{"no error found: payload is a number", "no error found: payload is an array", "no error found: {a}", "no error found: {}"}},
		"a nested type":       {[]string{`{"l":[{"n":1}]}`, `{"l":[{"n":"1"}]}`}, []string{"no error found: l[].n is a number in {l}", "no error found: l[].n is a string in {l}"}},
	} {
		for range 2 {
			if got := titles(c.payloads...); !slices.Equal(got, c.want) {
				t.Errorf("%s: %q, want %q", name, got, c.want)
			}
			slices.Reverse(c.payloads)
		}
	}
}

func TestManyOptionalFieldsAreOneShape(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 2))
	payloads := make([]string, 300)
	for i := range payloads {
		payloads[i] = `{"id":1,"kind":"a"`
		for field := 'a'; field < 'm'; field++ {
			if chance.IntN(2) == 0 {
				payloads[i] += fmt.Sprintf(`,"%c":1`, field)
			}
		}
		payloads[i] += "}"
	}
	if got := titles(payloads...); !slices.Equal(got, []string{"no error found: {id, kind}"}) {
		t.Error(got)
	}
}

func TestTraits(t *testing.T) {
	profiles := []*Profile{{Size: 50}, {Size: 50}}
	for i := range 50 {
		profiles[0].Add(fmt.Sprintf(`{"id":%d,"v":2,"total":{"value":%d}}`, i, i), map[string]string{"app": "web"})
		profiles[1].Add(fmt.Sprintf(`{"id":%d,"v":1,"amount":%d}`, 100+i, i), map[string]string{"app": "web"})
	}
	want := []Trait{{"v = 2", "v", 1, 0}, {"no amount", "amount", 1, 0}, {"has total", "total", 1, 0}}
	if got := Traits(profiles, 0); !slices.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
	if got := Traits(profiles[:1], 0); got != nil {
		t.Errorf("a lone cause has %v", got)
	}
}
