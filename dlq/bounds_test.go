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
	"github.com/undlq/undlq/dlq/internal/drilltest"
)

const boundless = `"x" * 2000000000`

func TestAnExpressionThatKeepsPassingALimitEndsTheCommand(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		for i := range 20 {
			d.Seed(fmt.Sprintf(`{"n":%d}`, i))
		}
		check := func(name string, err error) {
			if err == nil || !strings.Contains(err.Error(), "gave up on the jq expression `"+boundless+"`") {
				d.T.Errorf("%s: got %v", name, err)
			}
		}
		_, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name, Select: dlq.Selection{Where: []string{boundless}}})
		check("peek --where", err)
		_, err = d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name, GroupBy: boundless})
		check("peek --group-by", err)
		for name, change := range map[string]func(*dlq.Plan){
			"where":     func(p *dlq.Plan) { p.Rules[0].Select.Where = []string{boundless} },
			"fix":       func(p *dlq.Plan) { p.Rules[0].Fix = boundless },
			"dedupe-by": func(p *dlq.Plan) { p.DedupeBy = boundless },
		} {
			plan := d.Redrive()
			change(&plan)
			_, err := drilltest.AttemptPlan(d.T.Context(), d.Engine(), plan)
			check(name, err)
		}
		d.Holds(0, 20)
	})
}

func TestOneMessagePastALimitIsSkippedWithTheReason(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		for _, body := range []string{"1", "2000000000", "3"} {
			d.Seed(body)
		}
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name, Select: dlq.Selection{Where: []string{`"x" * .`}}})
		d.Must(err)
		d.Must(snapshot.Close())
		if snapshot.Selected != 2 || snapshot.WhereErrors != 1 || !slices.ContainsFunc(d.Warnings, func(w string) bool { return strings.Contains(w, "larger than 64 MiB") }) {
			d.T.Errorf("%d selected, %d errors, warnings %q", snapshot.Selected, snapshot.WhereErrors, d.Warnings)
		}
	})
}

func TestBodiesThatUnpackLargeAreAllReadAndSent(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = fmt.Fprintf(zip, `{"note":"%s"}`, strings.Repeat(" ", 600<<10))
	_ = zip.Close() // A buffer takes every write.
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		const count = 25
		for range count {
			d.Seed(base64.StdEncoding.EncodeToString(packed.Bytes()))
		}
		plan := d.Redrive()
		plan.Rules[0].Select.Where = []string{"has(\"note\")"}
		if result := d.Run(plan); !result.Complete || d.Source.Len() != count || d.Dead.Len() != 0 {
			d.T.Errorf("%d sent and %d left: %+v", d.Source.Len(), d.Dead.Len(), result)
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
