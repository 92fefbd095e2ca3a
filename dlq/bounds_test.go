package dlq_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq"
)

const boundless = `"x" * 2000000000`

func TestAnExpressionThatKeepsPassingALimitEndsTheCommand(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		for i := range 20 {
			d.seed(fmt.Sprintf(`{"n":%d}`, i))
		}
		check := func(name string, err error) {
			if err == nil || !strings.Contains(err.Error(), "gave up on the jq expression `"+boundless+"`") {
				d.t.Errorf("%s: got %v", name, err)
			}
		}
		_, err := d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name, Select: dlq.Selection{Where: []string{boundless}}})
		check("peek --where", err)
		_, err = d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name, GroupBy: boundless})
		check("peek --group-by", err)
		for name, change := range map[string]func(*dlq.Plan){
			"where":     func(p *dlq.Plan) { p.Rules[0].Select.Where = []string{boundless} },
			"fix":       func(p *dlq.Plan) { p.Rules[0].Fix = boundless },
			"dedupe-by": func(p *dlq.Plan) { p.DedupeBy = boundless },
		} {
			plan := d.redrive()
			change(&plan)
			_, err := attemptPlan(d.t.Context(), d.engine(), plan)
			check(name, err)
		}
		d.holds(0, 20)
	})
}

func TestOneMessagePastALimitIsSkippedWithTheReason(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		for _, body := range []string{"1", "2000000000", "3"} {
			d.seed(body)
		}
		snapshot, err := d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name, Select: dlq.Selection{Where: []string{`"x" * .`}}})
		d.must(err)
		d.must(snapshot.Close())
		if snapshot.Selected != 2 || snapshot.WhereErrors != 1 || !slices.ContainsFunc(d.warnings, func(w string) bool { return strings.Contains(w, "larger than 64 MiB") }) {
			d.t.Errorf("%d selected, %d errors, warnings %q", snapshot.Selected, snapshot.WhereErrors, d.warnings)
		}
	})
}

func TestBodiesThatUnpackLargeAreAllReadAndSent(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = fmt.Fprintf(zip, `{"note":"%s"}`, strings.Repeat(" ", 600<<10))
	_ = zip.Close() // A buffer takes every write.
	inDrill(t, "orders", func(d *drill) {
		const count = 25
		for range count {
			d.seed(base64.StdEncoding.EncodeToString(packed.Bytes()))
		}
		plan := d.redrive()
		plan.Rules[0].Select.Where = []string{"has(\"note\")"}
		if result := d.run(plan); !result.Complete || d.source.Len() != count || d.dead.Len() != 0 {
			d.t.Errorf("%d sent and %d left: %+v", d.source.Len(), d.dead.Len(), result)
		}
	})
}

func TestAPlanPastItsLimitIsRefused(t *testing.T) {
	const head = "version: 1\nsource: q\nrules:\n"
	for text, want := range map[string]string{
		head + "- &r {action: redrive, select: {ids: [" + strings.Repeat("m-1,", 5000) + "]}}\n" + strings.Repeat("- *r\n", 5000): "line 4: the file is larger than 32 MiB with its aliases",
		head + "- select: {ids: [" + strings.Repeat("a,", 2<<20) + "]}":                                                           "past the limit of 32 MiB",
	} {
		if _, err := dlq.ParsePlan("plan.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
