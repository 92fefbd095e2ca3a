package runner_test

import (
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
)

func TestNarrowingNeverWidens(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		ids := d.Dead.SeedFrom(d.Source, 10)
		now := time.Now()
		for name, c := range map[string]struct {
			own, by dlq.Selection
			want    int
		}{
			"a limit stays":        {dlq.Selection{Limit: 3}, dlq.Selection{Since: now.Add(-100 * time.Hour)}, 3},
			"the lower limit wins": {dlq.Selection{Limit: 3}, dlq.Selection{Limit: 8}, 3},
			"IDs":                  {dlq.Selection{IDs: ids[:4]}, dlq.Selection{IDs: ids[2:]}, 2},
			"expressions":          {dlq.Selection{Where: []string{".n < 2 # low", ".n > 7"}}, dlq.Selection{Where: []string{".n % 2 == 0", ".n == 1"}}, 3},
			"since":                {dlq.Selection{Since: now.Add(time.Hour)}, dlq.Selection{Since: now.Add(-100 * time.Hour)}, 0},
			"until":                {dlq.Selection{Until: now.Add(-100 * time.Hour)}, dlq.Selection{Until: now.Add(time.Hour)}, 0},
		} {
			for _, pair := range [][2]dlq.Selection{{c.own, c.by}, {c.by, c.own}} {
				plan := d.Redrive()
				var err error
				plan.Only, err = dlq.Narrow(pair[0], pair[1])
				d.Must(err)
				if got := d.Prepare(d.Engine(), plan, dlq.PrepareOptions{DryRun: true}).Selected; got != c.want {
					t.Errorf("%s: %d selected, want %d", name, got, c.want)
				}
			}
		}
		for _, pair := range [][2]dlq.Selection{
			{{IDs: ids[:1]}, {IDs: ids[1:]}},
			{{Causes: []string{"a"}}, {Causes: []string{"b"}}},
			{{Until: now}, {Since: now.Add(time.Second)}},
			{{Where: []string{"false"}}, {Where: []string{"true) or (true"}}},
		} {
			if both, err := dlq.Narrow(pair[0], pair[1]); err == nil {
				t.Errorf("%+v gives %+v", pair, both)
			}
		}
	})
}
