package repair_test

import (
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/repair"
)

func TestDiff(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"v":2,"id":1.0,"total":3}`, `{"v":1,"id":1.0}`, `  {|-   "v": 2,|+   "v": 1,|    "id": 1.0|-   "total": 3|  }`},
		{`[1,2,3,4,5,6]`, `[1,2,3,4,5,7]`, `  …|    3,|    4,|    5,|-   6|+   7|  ]`},
		{"a\nb", "a\nc", `  a|- b|+ c`},
		{`{"a": 1}`, `{"a":1}`, `- {"a": 1}|+ {"a":1}`},
		{`a,`, `a`, `- a,|+ a`},
	} {
		if got := strings.Join(repair.Diff(c.before, c.after), "|"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.before, got, c.want)
		}
	}
}

func TestDiffOfLongPayloadsIsWhole(t *testing.T) {
	diff := repair.Diff("["+strings.Repeat("1,", 5000)+"1]", "["+strings.Repeat("2,", 5000)+"2]")
	if want := 2*5001 + 2; len(diff) != want {
		t.Errorf("got %d lines, want %d", len(diff), want)
	}
}

func TestDropped(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"a":1}`, `{"a":null,"b":1}`, ``},
		{`{"total":{"value":1},"z":{"x-y":1,"k":1}}`, `{"z":{"k":1}}`, `.total .z."x-y"`},
		{`{"items":[{"a":1},{"a":2}]}`, `{"items":[{"a":1},{}]}`, `.items[].a`},
		{`[{"a":1},{"a":2}]`, `[{"a":1}]`, `.[]`},
		{`{"a":1}`, `text`, `.a`},
	} {
		if got := strings.Join(repair.Dropped(c.before, c.after), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.before, got, c.want)
		}
	}
}
