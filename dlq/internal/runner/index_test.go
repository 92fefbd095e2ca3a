package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestTheFirstRuleWinsWhateverItSelectsBy(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		ids := d.Dead.SeedFrom(d.Source, 10)
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name, GroupBy: ".n < 6"})
		d.Must(err)
		low, high := snapshot.Causes[0].ID, snapshot.Causes[1].ID
		d.Must(snapshot.Close())
		plan := dlq.Plan{Source: d.Dead.Name}
		rules := []struct {
			dlq.Selection
			want int
		}{
			{dlq.Selection{IDs: []string{ids[0], ids[0], ids[9]}, Causes: []string{low}}, 1},
			{dlq.Selection{Where: []string{".n < 2"}}, 1},
			{dlq.Selection{Causes: []string{low}, Limit: 3}, 3},
			{dlq.Selection{IDs: []string{ids[1], ids[9]}}, 1},
			{dlq.Selection{Causes: []string{high, low}}, 4},
			{dlq.Selection{}, 0},
		}
		for _, rule := range rules {
			plan.Rules = append(plan.Rules, dlq.Rule{Select: rule.Selection, Action: dlq.Redrive})
		}
		got := make([]int, len(rules))
		for _, step := range d.Prepare(d.Engine(), plan, dlq.PrepareOptions{DryRun: true}).Steps {
			got[step.Rule] += step.Count
		}
		for i, rule := range rules {
			if got[i] != rule.want {
				t.Errorf("rule %d takes %d, want %d", i, got[i], rule.want)
			}
		}
	})
}

// BenchmarkAPlanWithARuleForEachMessage should cost the same per rule at each size.
func BenchmarkAPlanWithARuleForEachMessage(b *testing.B) {
	for _, by := range []string{"ids", "causes"} {
		for _, n := range []int{2_000, 20_000} {
			b.Run(fmt.Sprint(by, "/", n), func(b *testing.B) {
				sb := sandbox.New()
				defer sb.Close()
				source, dead := sb.CreatePair("orders")
				keys := dead.SeedFrom(source, n)
				engine, err := dlq.New(dlq.Options{AWS: sb.Config(), StateDir: b.TempDir()})
				if err != nil {
					b.Fatal(err)
				}
				snapshot, err := engine.Peek(b.Context(), dlq.PeekOptions{Source: dead.Name, GroupBy: ".n"})
				if err != nil {
					b.Fatal(err)
				}
				defer func() { _ = snapshot.Close() }()
				var file strings.Builder
				fmt.Fprintf(&file, "version: 1\nsource: %s\nsnapshot: '%s'\nrules:\n", dead.ARN, snapshot.ID)
				for i, key := range keys {
					if by == "causes" {
						key = snapshot.Causes[i].ID
					}
					fmt.Fprintf(&file, "  - {select: {%s: '%s'}, action: redrive}\n", by, key)
				}
				for b.Loop() {
					plan, err := dlq.ParsePlan("plan.yaml", []byte(file.String()))
					if err != nil {
						b.Fatal(err)
					}
					proposal, err := engine.Prepare(b.Context(), plan, dlq.PrepareOptions{DryRun: true})
					if err != nil || proposal.Selected != n || proposal.Close() != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/rule")
			})
		}
	}
}
