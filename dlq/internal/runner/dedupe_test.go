package runner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func sameBodies(t *testing.T, got []string, want ...string) {
	t.Helper()
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDedupeSeesThroughEnvelopes(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		subscription := d.Sandbox.CreateTopic("events", sandbox.TopicOptions{}).Subscribe(sandbox.SubscriptionOptions{Queue: d.Source})
		d.Dead.SeedN(35, func(i int) sandbox.Message {
			m := subscription.Queued(sandbox.Notification{Body: fmt.Sprintf(`{"order":%d}`, i%20)}, time.Now().Add(-time.Hour))
			m.SourceARN = d.Source.ARN
			return m
		})
		plan := d.Redrive()
		plan.DedupeBy, plan.ArchiveTo = ".", t.TempDir()
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 20, Duplicate: 15}, 0)
		if d.Holds(20, 0); len(d.Archived(plan.ArchiveTo)) != 15 {
			t.Error("the duplicates are not in the archive")
		}
	})
}

func TestConflictsAreLeftUnlessToldOtherwise(t *testing.T) {
	first, second, keyless := `{"id":1,"v":1}`, `{"id":1,"v":2}`, `{"v":3}`
	for choice, c := range map[dlq.Choice]struct {
		want    dlq.Outcomes
		arrived []string
	}{
		dlq.ChooseLeave:   {dlq.Outcomes{Sent: 3, Duplicate: 1, Left: 2}, []string{first, keyless, keyless}},
		dlq.ChooseArchive: {dlq.Outcomes{Sent: 3, Duplicate: 1, Archived: 2}, []string{first, keyless, keyless}},
		dlq.ChooseSend:    {dlq.Outcomes{Sent: 4, Duplicate: 2}, []string{first, second, keyless, keyless}},
	} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			d.Seed(second, second, keyless, keyless, first)
			d.Dead.Seed(sandbox.Message{Body: first, SourceARN: d.Source.ARN, SentAt: time.Now().Add(-time.Hour)})
			plan := d.Redrive()
			plan.DedupeBy, plan.OnConflict = ".id", choice
			d.Expect(&d.Prepare(d.Engine(), plan, dlq.PrepareOptions{DryRun: true}).Prediction, c.want, c.want.Left)
			result := d.Run(plan)
			if d.Expect(result, c.want, c.want.Left); len(result.Attention) != c.want.Left {
				t.Errorf("attention: %+v", result.Attention)
			}
			sameBodies(t, sandbox.Bodies(d.Source.Arrivals()), c.arrived...)
		})
	}
}

func TestDuplicatesWaitForTheKeptCopyAcrossResumes(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Seed("same", "same", "same")
		plan := d.Redrive()
		plan.DedupeBy = "."
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{Err: &sandbox.Error{Code: "InvalidParameterValue"}})
		first := d.Run(plan)
		d.Expect(first, dlq.Outcomes{Failed: 1, Left: 2}, 3)
		d.Holds(0, 3)
		d.Expect(d.Resume(func(p *dlq.Plan) { p.Only.IDs = []string{first.Attention[0].ID} }), dlq.Outcomes{Sent: 1, Left: 2}, 2)
		d.Expect(d.Resume(nil), dlq.Outcomes{Sent: 1, Duplicate: 2}, 0)
		d.Holds(1, 0)
	})
}

func TestNoCopyFollowsAMessageThatWasSentAlready(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		// The message that was sent is read many batches after its copy.
		ids := d.Dead.SeedN(300, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprintf(`{"order":%d}`, i%299), SourceARN: d.Source.ARN}
		})
		plan := d.Redrive()
		plan.Rules[0].Select.IDs = ids[299:]
		allow := d.Sandbox.Deny("sqs:DeleteMessage")
		d.Run(plan)
		allow()
		plan = d.Redrive()
		plan.DedupeBy, plan.ArchiveTo = ".order", t.TempDir()
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 298, AlreadySent: 1, Duplicate: 1}, 0)
		d.Holds(299, 0)
	})
}
