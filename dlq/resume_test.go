package dlq_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestResumeDoesNotBlameTheConsumerForEarlierBounces(t *testing.T) {
	for _, canary := range []int{0, 4} {
		inDrill(t, "orders", func(d *drill) {
			var mended atomic.Bool
			d.source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
			d.source.Consume(func(sandbox.Message) error {
				if mended.Load() {
					return nil
				}
				return errors.New("still broken")
			})
			d.dead.SeedFrom(d.source, 150)
			first := d.run(d.redrive())
			d.mentions(first.StoppedBecause, "still failing")
			time.Sleep(time.Minute)
			mended.Store(true)

			result := d.resume(func(p *dlq.Plan) { p.Canary = canary })
			d.expect(result, dlq.Outcomes{Sent: 150}, 0)
			if result.Canary == dlq.CanaryBounced || result.Bounced != first.Outcomes.Sent {
				t.Errorf("%d were sent to the broken consumer; then %+v", first.Outcomes.Sent, result)
			}
		})
	}
}

func TestResumeEndsWhenTheKeptCopyIsOutOfReach(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.seed("same")
		time.Sleep(time.Minute)
		d.seed("same")
		plan := d.redrive()
		plan.DedupeBy = "."
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{FailEntries: map[int]*sandbox.Error{0: sandbox.ErrInternal}})
		result := d.run(plan)
		d.expect(result, dlq.Outcomes{Failed: 1, Left: 1}, 2)
		if held := d.dead.Hold(1, time.Hour); held[0].ID != result.Attention[0].ID {
			d.t.Fatal("the test must hold the kept copy")
		}
		d.expect(d.resume(nil), dlq.Outcomes{NotFound: 1, Left: 1}, 2)
		if len(d.source.Arrivals()) != 0 {
			t.Error("the duplicate was sent")
		}
	})
}

func TestResumeKeepsToTheLimitAmongNamedMessages(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		plan := d.redrive()
		plan.Rules[0].Select = dlq.Selection{IDs: d.seed("a", "b", "c"), Limit: 1}
		d.dead.Hold(3, 10*time.Second)
		run := d.start(plan, dlq.RunOptions{})
		run.Stop()
		d.wait(run)
		d.expect(d.resume(nil), dlq.Outcomes{Sent: 1}, 0)
		d.holds(1, 2)
	})
}

func TestResumeResendsOnlyIfToldAgain(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.seed("a")
		plan := d.redrive()
		plan.InDoubt = dlq.ChooseResend
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		d.expect(d.run(plan), dlq.Outcomes{InDoubt: 1}, 1)
		d.expect(d.resume(nil), dlq.Outcomes{InDoubt: 1}, 1)
		d.holds(1, 1)
	})
}

func TestRefusedResendIsStillInDoubt(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.seed("a")
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		d.expect(d.run(d.redrive()), dlq.Outcomes{InDoubt: 1}, 1)
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{FailEntries: map[int]*sandbox.Error{0: sandbox.ErrInternal}})
		d.expect(d.resume(func(p *dlq.Plan) { p.InDoubt = dlq.ChooseResend }), dlq.Outcomes{InDoubt: 1}, 1)
	})
}

func TestResumedForcedRestoreDoublesNothing(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 5)
		plan := fromStore(t.TempDir(), dlq.Restore)
		d.run(d.plan(dlq.Archive, plan.Source))
		time.Sleep(time.Minute)
		plan.Force = true
		d.forgetJournal(d.run(plan))
		d.expect(d.resume(nil), dlq.Outcomes{Sent: 5}, 0)
		d.holds(0, 5)
	})
}

func TestTwoResumesNeverShareAJournal(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 200)
		run := d.start(d.redrive(), dlq.RunOptions{})
		run.Stop()
		d.wait(run)
		d.sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
		errs := make(chan error)
		for range 2 {
			go func() {
				engine := d.engine()
				proposal, err := engine.PrepareResume(d.t.Context(), "", nil, dlq.PrepareOptions{})
				_, err = carryOut(d.t.Context(), engine, proposal, err)
				errs <- err
			}()
		}
		if err := errors.Join(<-errs, <-errs); err != nil {
			d.mentions(err.Error(), "another process")
		}
		d.expect(d.resume(nil), dlq.Outcomes{Sent: 200}, 0)
		d.holds(200, 0)
	})
}

func TestResumeAfterAKillCountsWhatIsInDoubtTowardsTheLimit(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 10)
		plan := d.redrive()
		plan.Rules[0].Select.Limit = 2
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		d.forgetJournal(d.run(plan))
		d.dead.Hold(2, 10*time.Second)
		d.expect(d.resume(nil), dlq.Outcomes{InDoubt: 2}, 2)
		d.holds(2, 10)
	})
}

func TestReportKnowsThatAResumeFinishedTheDeletes(t *testing.T) {
	for name, fault := range map[string]sandbox.Fault{"refused": {Err: sandbox.ErrInternal}, "unanswered": {LoseReply: true}} {
		t.Run(name, func(t *testing.T) {
			inDrill(t, "orders", func(d *drill) {
				d.dead.SeedFrom(d.source, 8)
				mend := d.sb.Fail("sqs:DeleteMessage", fault)
				d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 8}, 8)
				d.resume(nil)
				mend()
				d.expect(d.resume(nil), dlq.Outcomes{Sent: 8}, 0)
				report, err := d.engine().Report(d.t.Context(), dlq.ReportOptions{})
				d.must(err)
				if !report.Complete || report.Remaining != 0 || len(report.Actions) != 1 || report.Actions[0].To != d.source.ARN {
					t.Errorf("%+v", report)
				}
			})
		})
	}
}

// forgetJournal leaves what a kill between the ledger and the journal would.
func (d *drill) forgetJournal(result *dlq.Result) {
	d.t.Helper()
	d.must(os.Remove(filepath.Join(d.state, "runs", result.Run, "journal.jsonl")))
}
