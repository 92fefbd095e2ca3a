package runner_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestArchiveAndRestoreByteForByte(t *testing.T) {
	for _, place := range []string{"s3://vault/inc-1", t.TempDir()} {
		drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
			d.Sandbox.CreateBucket("vault")
			d.Sandbox.CreateQueue("other.fifo", sandbox.QueueOptions{DeadLetter: d.Dead})
			want := sandbox.Message{Body: "\t<é>\u2028\r\n", Group: "g", SourceARN: d.Source.ARN,
				Attributes: map[string]dlq.Attribute{"b": {DataType: "Binary.gif", BinaryValue: []byte{0, 0xff}}}}
			d.Dead.Seed(want)
			for range 2 {
				d.Expect(d.Run(d.Plan(dlq.Archive, place)), dlq.Outcomes{Archived: 1}, 0)
				d.Holds(0, 0)
				d.Run(drilltest.FromStore(place, dlq.Restore))
				if again := d.Run(drilltest.FromStore(place, dlq.Restore)); again.Outcomes.AlreadySent != again.Selected {
					t.Errorf("second restore: %+v", again)
				}
				d.Holds(0, 1)
			}
			if got := d.Dead.Messages()[0]; got.Body != want.Body || got.Group != want.Group || !cmp.Equal(got.Attributes, want.Attributes) {
				t.Errorf("restored as %+v", got)
			}
			// The copy still knows its source, and is the same message to the ledger.
			d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 1}, 0)
			d.Expect(d.Run(drilltest.FromStore(place, dlq.Redrive)), dlq.Outcomes{AlreadySent: 2}, 0)
			d.Holds(1, 0)
		})
	}
}

func TestRestoreSkipsWhatWasNeverDeleted(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 4)
		place := t.TempDir()
		keep := d.Plan(dlq.Archive, place)
		keep.Keep = true
		d.Expect(d.Run(keep), dlq.Outcomes{Archived: 4}, 0)
		restore := drilltest.FromStore(place, dlq.Restore)
		d.Expect(d.Run(restore), dlq.Outcomes{Left: 4}, 4)
		d.State = t.TempDir()
		d.Expect(d.Run(restore), dlq.Outcomes{Left: 4}, 4)
		restore.Force = true
		d.Expect(d.Run(restore), dlq.Outcomes{Sent: 4}, 0)
		d.Holds(0, 8)
		// Each original and its copy are one message.
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 4, AlreadySent: 4}, 0)
		d.Holds(4, 0)
	})
}

func TestNothingIsDeletedUnlessTheArchiveReadsBack(t *testing.T) {
	for action, fault := range map[string]sandbox.Fault{
		"s3:PutObject": {Err: sandbox.ErrDenied},
		"s3:GetObject": {Rewrite: bytes.ToUpper},
	} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			d.Sandbox.CreateBucket("vault")
			d.Dead.SeedFrom(d.Source, 30)
			engine := d.Engine()
			proposal := d.Prepare(engine, d.Plan(dlq.Archive, "s3://vault/x"), dlq.PrepareOptions{})
			d.Sandbox.Fail(action, fault)
			if _, err := drilltest.CarryOut(d.T.Context(), engine, proposal, nil); err == nil {
				t.Errorf("%s: no error", action)
			}
			d.Holds(0, 30)
		})
	}
}

func TestArchivingAgainAddsNoSecondLine(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 15)
		plan := d.Plan(dlq.Archive, t.TempDir())
		mend := d.Sandbox.Fail("sqs:DeleteMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.Expect(d.Run(plan), dlq.Outcomes{Archived: 15}, 15)
		d.Expect(d.Run(drilltest.FromStore(plan.Rules[0].To, dlq.Restore)), dlq.Outcomes{Left: 15}, 15)
		mend()
		d.Expect(d.Run(plan), dlq.Outcomes{Archived: 15}, 0)
		if lines := d.Archived(plan.Rules[0].To); len(lines) != 15 || lines[0].Meta.Cause == "" || lines[0].Meta.Who == "" {
			t.Errorf("%d lines, the first with %+v", len(lines), lines[0].Meta)
		}
	})
}

func TestOriginalsAreArchivedBeforeATopicOrAFix(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		topic := d.Sandbox.CreateTopic("events", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: d.Source, Raw: true})
		d.Seed(`{"n":1}`, `{"n":2,"price":10.10}`, `{"n":3}`, `{"n":"four"}`)
		originals := filepath.Join(d.State, "archive")
		d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sns:Publish" && len(d.Archived(originals)) == 0 {
				t.Error("published before the original was archived")
			}
			return nil
		})
		d.Expect(d.Run(dlq.Plan{Source: d.Dead.Name, Rules: []dlq.Rule{
			{Action: dlq.Republish, To: topic.ARN, Select: dlq.Selection{Where: []string{".n == 1"}}},
			{Action: dlq.Redrive, Fix: "if .n == 3 then . else .n += 10 end"},
		}}), dlq.Outcomes{Sent: 3, Failed: 1}, 1)
		var kept []string
		for _, line := range d.Archived(originals) {
			kept = append(kept, line.Body)
		}
		sameBodies(t, kept, `{"n":1}`, `{"n":2,"price":10.10}`)
		sameBodies(t, sandbox.Bodies(d.Source.Arrivals()), `{"n":1}`, `{"n":12,"price":10.10}`, `{"n":3}`)
	})
}
