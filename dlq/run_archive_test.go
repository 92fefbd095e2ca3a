package dlq_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestArchiveAndRestoreByteForByte(t *testing.T) {
	for _, place := range []string{"s3://vault/inc-1", t.TempDir()} {
		inDrill(t, "orders.fifo", func(d *drill) {
			d.sb.CreateBucket("vault")
			d.sb.CreateQueue("other.fifo", sandbox.QueueOptions{DeadLetter: d.dead})
			want := sandbox.Message{Body: "\t<é>\u2028\r\n", Group: "g", SourceARN: d.source.ARN,
				Attributes: map[string]dlq.Attribute{"b": {DataType: "Binary.gif", BinaryValue: []byte{0, 0xff}}}}
			d.dead.Seed(want)
			for range 2 {
				d.expect(d.run(d.plan(dlq.Archive, place)), dlq.Outcomes{Archived: 1}, 0)
				d.holds(0, 0)
				d.run(fromStore(place, dlq.Restore))
				if again := d.run(fromStore(place, dlq.Restore)); again.Outcomes.AlreadySent != again.Selected {
					t.Errorf("second restore: %+v", again)
				}
				d.holds(0, 1)
			}
			if got := d.dead.Messages()[0]; got.Body != want.Body || got.Group != want.Group || !cmp.Equal(got.Attributes, want.Attributes) {
				t.Errorf("restored as %+v", got)
			}
			// The copy still knows its source, and is the same message to the ledger.
			d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 1}, 0)
			d.expect(d.run(fromStore(place, dlq.Redrive)), dlq.Outcomes{AlreadySent: 2}, 0)
			d.holds(1, 0)
		})
	}
}

func TestRestoreSkipsWhatWasNeverDeleted(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 4)
		place := t.TempDir()
		keep := d.plan(dlq.Archive, place)
		keep.Keep = true
		d.expect(d.run(keep), dlq.Outcomes{Archived: 4}, 0)
		restore := fromStore(place, dlq.Restore)
		d.expect(d.run(restore), dlq.Outcomes{Left: 4}, 4)
		d.state = t.TempDir()
		d.expect(d.run(restore), dlq.Outcomes{Left: 4}, 4)
		restore.Force = true
		d.expect(d.run(restore), dlq.Outcomes{Sent: 4}, 0)
		d.holds(0, 8)
		// Each original and its copy are one message.
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 4, AlreadySent: 4}, 0)
		d.holds(4, 0)
	})
}

func TestNothingIsDeletedUnlessTheArchiveReadsBack(t *testing.T) {
	for action, fault := range map[string]sandbox.Fault{
		"s3:PutObject": {Err: sandbox.ErrDenied},
		"s3:GetObject": {Rewrite: bytes.ToUpper},
	} {
		inDrill(t, "orders", func(d *drill) {
			d.sb.CreateBucket("vault")
			d.dead.SeedFrom(d.source, 30)
			engine := d.engine()
			proposal := d.prepare(engine, d.plan(dlq.Archive, "s3://vault/x"), dlq.PrepareOptions{})
			d.sb.Fail(action, fault)
			if _, err := carryOut(d.t.Context(), engine, proposal, nil); err == nil {
				t.Errorf("%s: no error", action)
			}
			d.holds(0, 30)
		})
	}
}

func TestArchivingAgainAddsNoSecondLine(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 15)
		plan := d.plan(dlq.Archive, t.TempDir())
		mend := d.sb.Fail("sqs:DeleteMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.expect(d.run(plan), dlq.Outcomes{Archived: 15}, 15)
		d.expect(d.run(fromStore(plan.Rules[0].To, dlq.Restore)), dlq.Outcomes{Left: 15}, 15)
		mend()
		d.expect(d.run(plan), dlq.Outcomes{Archived: 15}, 0)
		if lines := d.archived(plan.Rules[0].To); len(lines) != 15 || lines[0].Meta.Cause == "" || lines[0].Meta.Who == "" {
			t.Errorf("%d lines, the first with %+v", len(lines), lines[0].Meta)
		}
	})
}

func TestOriginalsAreArchivedBeforeATopicOrAFix(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		topic := d.sb.CreateTopic("events", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: d.source, Raw: true})
		d.seed(`{"n":1}`, `{"n":2,"price":10.10}`, `{"n":3}`, `{"n":"four"}`)
		originals := filepath.Join(d.state, "archive")
		d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sns:Publish" && len(d.archived(originals)) == 0 {
				t.Error("published before the original was archived")
			}
			return nil
		})
		d.expect(d.run(dlq.Plan{Source: d.dead.Name, Rules: []dlq.Rule{
			{Action: dlq.Republish, To: topic.ARN, Select: dlq.Selection{Where: []string{".n == 1"}}},
			{Action: dlq.Redrive, Fix: "if .n == 3 then . else .n += 10 end"},
		}}), dlq.Outcomes{Sent: 3, Failed: 1}, 1)
		var kept []string
		for _, line := range d.archived(originals) {
			kept = append(kept, line.Body)
		}
		sameBodies(t, kept, `{"n":1}`, `{"n":2,"price":10.10}`)
		sameBodies(t, sandbox.Bodies(d.source.Arrivals()), `{"n":1}`, `{"n":12,"price":10.10}`, `{"n":3}`)
	})
}
