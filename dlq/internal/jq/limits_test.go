package jq

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/itchyny/gojq"
)

func TestBoundlessValuesAreRefused(t *testing.T) {
	for _, text := range []string{
		`"x" | until(false; . + .)`,
		`"x" * 2000000000`,
		`2000000000 * "x"`,
		`{a: "x"} | .a *= 2000000000`,
		`null | .[500000000] = 1`,
		`null | setpath(["a", 500000000]; 1)`,
		`2 | until(false; . * .)`,
		`reduce range(2000) as $i (.; [.])`,
		`reduce range(40) as $i (1; [., .]) | tojson`,
		`reduce range(60) as $i ("x" * 1000; {a: ., b: .}) | . == .`,
		`reduce range(60) as $i (["x" * 1000, 1]; . as $all | map($all)) | flatten`,
		`reduce range(60) as $i ({s: ("x" * 1000)}; .a = . | .b = .) | "\(.)"`,
		`"x" | until(false; "\(.)\(.)")`,
		`[range(1000)] | join("x" * 10000000)`,
		`"x" * 10000000 | explode`,
		`"x" * 10000000 | split("")`,
		`("x" * 1000000) as $s | range(100) | $s`,
	} {
		p := compile(t, text)
		p.timeLimit *= 30
		if _, _, err := p.Key(t.Context(), plain("1")); !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestMemoryThatGrowsStepByStepIsRefused(t *testing.T) {
	for _, text := range []string{`[repeat(1)]`, `def f: 1 + f; f`, `try [repeat(1)] catch true`} {
		p := compile(t, text)
		runtime.GC()
		p.timeLimit, p.memoryLimit = 30*TimeLimit, 4<<20
		if _, err := p.Match(t.Context(), plain("1")); !errors.Is(err, ErrGivenUp) || !strings.Contains(err.Error(), string(errTooMuchMemory)) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAnExpressionThatKeepsPassingALimitIsGivenUp(t *testing.T) {
	p := compile(t, `"x" * . | length > 0`)
	for i, c := range []struct {
		body string
		want error
	}{{"2e9", errTooLarge}, {"1", nil}, {"2e9", errTooLarge}, {"1", nil}, {"2e9", ErrGivenUp}, {"1", ErrGivenUp}} {
		_, err := p.Match(t.Context(), plain(c.body))
		if !errors.Is(err, c.want) || (p.Err() != nil) != errors.Is(c.want, ErrGivenUp) {
			t.Errorf("message %d: got %v, and Err is %v; want %v", i, err, p.Err(), c.want)
		}
	}
	if got := p.Err().Error(); !strings.Contains(got, "`\"x\" * . | length > 0`, which built a value larger than 64 MiB") {
		t.Errorf("got %s", got)
	}
}

func TestGuardsChangeNoResult(t *testing.T) {
	l := plain(`{"n":2,"s":"a,b","o":{"k":[1,2,3]},"items":[{"q":1,"p":2.5},{"q":3,"p":4}]}`)
	for _, text := range []string{
		`(1, 2) * (10, 100)`, `.n *= (2, 3)`, `.items[].q *= .n`, `.s * 2`, `.o * {j: 1}`, `.s * .s`, `-.n * 2 + 1`,
		`.s | split(",") | join("-", "+")`, `.s | split(", *"; null)`, `.s | explode | implode`, `.o.k | join(1)`,
		`[.o.k[]][1:]`, `{a: .n}.a`, `keys[0]`, `.o.k[.n - 1]`, `[.o.k[]][.n]`, `tonumber?`, `.s | tonumber? // 0`, `first(.items[]).q`,
		`del(.items[] | select(.q > 1))`, `(.. | numbers) |= . + 1`, `path(first(.items[]) | .q)`, `getpath(["o", "k"])[0] = 9`,
		`del(.o.k | first, last)`, `.o |= with_entries(.key += "x")`, `.o.k[] |= empty`, `.z //= [1]`, `pick(.o.k[1])`,
		`"\(.n)-\(.s)"`, `@base64 "x\(.s)"`, `.s | @uri`, `{"k\(.n)": 1, (.s): 2, n}`, `."\("n")"`, `. as {o: {k: [$a]}} | $a + 1`,
		`def twice(f): f | f; .n | twice(. * .)`, `def f: 3; f * 2`, `def join(x): "mine"; join(1)`, `.o | (def g: .k; g + g)`,
		`reduce .items[] as $i (0; . + $i.q * $i.p)`, `[foreach .o.k[] as $x (0; . + $x)]`, `label $out | .o.k[] | ., break $out`,
		`setpath(["a"], ["b"]; 1, 2)`, `.n.x = 1`, `.o.k[1:] = [0]`, `try error({a: 1}) catch .a`, `[limit(3; repeat(1))]`,
	} {
		query, err := gojq.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		want := collect(query.Run(payloadValue(l)), nil, 100)
		results, err := compile(t, text).run(t.Context(), l, nil, 100)
		if got := appendCanonical(nil, results); string(got) != string(appendCanonical(nil, want.results)) || (err != nil) != (want.err != nil) {
			t.Errorf("%s: got %s, %v; want %v, %v", text, got, err, want.results, want.err)
		}
	}
}
