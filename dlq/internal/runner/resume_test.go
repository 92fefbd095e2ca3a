package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestResumeDoesNotBlameTheConsumerForEarlierBounces(t *testing.T) {
	for _, canary := range []int{0, 4} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			var mended atomic.Bool
			d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
			d.Source.Consume(func(sandbox.Message) error {
				if mended.Load() {
					return nil
				}
				return errors.New("still broken")
			})
			d.Dead.SeedFrom(d.Source, 150)
			first := d.Run(d.Redrive())
			d.Mentions(first.StoppedBecause, "still failing")
			time.Sleep(time.Minute)
			mended.Store(true)

			result := d.Resume(func(p *dlq.Plan) { p.Canary = canary })
			d.Expect(result, dlq.Outcomes{Sent: 150}, 0)
			if result.Canary == dlq.CanaryBounced || result.Bounced != first.Outcomes.Sent {
				t.Errorf("%d were sent to the broken consumer; then %+v", first.Outcomes.Sent, result)
			}
		})
	}
}

func TestResumeEndsWhenTheKeptCopyIsOutOfReach(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Seed("same")
		time.Sleep(time.Minute)
		d.Seed("same")
		plan := d.Redrive()
		plan.DedupeBy = "."
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{FailEntries: map[int]*sandbox.Error{0: sandbox.ErrInternal}})
		result := d.Run(plan)
		d.Expect(result, dlq.Outcomes{Failed: 1, Left: 1}, 2)
		if held := d.Dead.Hold(1, time.Hour); held[0].ID != result.Attention[0].ID {
			d.T.Fatal("the test must hold the kept copy")
		}
		d.Expect(d.Resume(nil), dlq.Outcomes{NotFound: 1, Left: 1}, 2)
		if len(d.Source.Arrivals()) != 0 {
			t.Error("the duplicate was sent")
		}
	})
}

func TestResumeKeepsToTheLimitAmongNamedMessages(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plan := d.Redrive()
		plan.Rules[0].Select = dlq.Selection{IDs: d.Seed("a", "b", "c"), Limit: 1}
		d.Dead.Hold(3, 10*time.Second)
		run := d.Start(plan, dlq.RunOptions{})
		run.Stop()
		d.Wait(run)
		d.Expect(d.Resume(nil), dlq.Outcomes{Sent: 1}, 0)
		d.Holds(1, 2)
	})
}

func TestWhatAnotherRunFinishedDoesNotMakeUpForWhatAResumeCannotReach(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 20)
		d.Dead.Hold(2, time.Hour)
		slow := d.Redrive()
		slow.Rate = 1
		run := d.Start(slow, dlq.RunOptions{})
		time.Sleep(3 * time.Second)
		run.Stop()
		first := d.Wait(run)
		d.Run(d.Redrive())

		engine := d.Engine()
		proposal, err := engine.PrepareResume(d.T.Context(), first.Run, nil, dlq.PrepareOptions{})
		result, err := drilltest.CarryOut(d.T.Context(), engine, proposal, err)
		if d.Must(err); result.Complete || result.Unreached != 2 {
			t.Errorf("two were never received, and the result is %+v", *result)
		}
	})
}

func TestResumeResendsOnlyIfToldAgain(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Seed("a")
		plan := d.Redrive()
		plan.InDoubt = dlq.ChooseResend
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		d.Expect(d.Run(plan), dlq.Outcomes{InDoubt: 1}, 1)
		d.Expect(d.Resume(nil), dlq.Outcomes{InDoubt: 1}, 1)
		d.Holds(1, 1)
	})
}

func TestRefusedResendIsStillInDoubt(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Seed("a")
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{InDoubt: 1}, 1)
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{FailEntries: map[int]*sandbox.Error{0: sandbox.ErrInternal}})
		d.Expect(d.Resume(func(p *dlq.Plan) { p.InDoubt = dlq.ChooseResend }), dlq.Outcomes{InDoubt: 1}, 1)
	})
}

func TestResumedForcedRestoreDoublesNothing(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 5)
		plan := drilltest.FromStore(t.TempDir(), dlq.Restore)
		d.Run(d.Plan(dlq.Archive, plan.Source))
		time.Sleep(time.Minute)
		plan.Force = true
		forgetJournal(d, d.Run(plan))
		d.Expect(d.Resume(nil), dlq.Outcomes{Sent: 5}, 0)
		d.Holds(0, 5)
	})
}

func TestTwoResumesNeverShareAJournal(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 200)
		run := d.Start(d.Redrive(), dlq.RunOptions{})
		run.Stop()
		d.Wait(run)
		d.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
		errs := make(chan error)
		for range 2 {
			go func() {
				engine := d.Engine()
				proposal, err := engine.PrepareResume(d.T.Context(), "", nil, dlq.PrepareOptions{})
				_, err = drilltest.CarryOut(d.T.Context(), engine, proposal, err)
				errs <- err
			}()
		}
		if err := errors.Join(<-errs, <-errs); err != nil {
			d.Mentions(err.Error(), "another process")
		}
		d.Expect(d.Resume(nil), dlq.Outcomes{Sent: 200}, 0)
		d.Holds(200, 0)
	})
}

func TestResumeAfterAKillCountsWhatIsInDoubtTowardsTheLimit(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 10)
		plan := d.Redrive()
		plan.Rules[0].Select.Limit = 2
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		forgetJournal(d, d.Run(plan))
		d.Dead.Hold(2, 10*time.Second)
		d.Expect(d.Resume(nil), dlq.Outcomes{InDoubt: 2}, 2)
		d.Holds(2, 10)
	})
}

func TestReportKnowsThatAResumeFinishedTheDeletes(t *testing.T) {
	for name, fault := range map[string]sandbox.Fault{"refused": {Err: sandbox.ErrInternal}, "unanswered": {LoseReply: true}} {
		t.Run(name, func(t *testing.T) {
			drilltest.Run(t, "orders", func(d *drilltest.Drill) {
				d.Dead.SeedFrom(d.Source, 8)
				mend := d.Sandbox.Fail("sqs:DeleteMessage", fault)
				d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 8}, 8)
				d.Resume(nil)
				mend()
				d.Expect(d.Resume(nil), dlq.Outcomes{Sent: 8}, 0)
				report, err := d.Engine().Report(d.T.Context(), dlq.ReportOptions{})
				d.Must(err)
				if !report.Complete || report.Remaining != 0 || len(report.Actions) != 1 || report.Actions[0].To != d.Source.ARN {
					t.Errorf("%+v", report)
				}
			})
		})
	}
}

// forgetJournal leaves what a kill between the ledger and the journal would.
func forgetJournal(d *drilltest.Drill, result *dlq.Result) {
	d.T.Helper()
	d.Must(os.Remove(filepath.Join(d.State, "runs", result.Run, "journal.jsonl")))
}
