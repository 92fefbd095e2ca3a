package runner_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestFaultsThatARunRidesOut(t *testing.T) {
	for name, c := range map[string]struct {
		action string
		times  int
		fault  sandbox.Fault
	}{
		"false empties":       {"sqs:ReceiveMessage", 12, sandbox.Fault{Empty: true}},
		"lost receive":        {"sqs:ReceiveMessage", 1, sandbox.Fault{LoseReply: true}},
		"duplicate delivery":  {"sqs:ReceiveMessage", 50, sandbox.Fault{Duplicate: true}},
		"throttled sends":     {"sqs:SendMessage", 8, sandbox.Fault{Err: sandbox.ErrThrottled}},
		"refused connections": {"sqs:SendMessage", 3, sandbox.Fault{Unreachable: true}},
		"a very slow send":    {"sqs:SendMessage", 1, sandbox.Fault{Delay: 40 * time.Second}},
		"lost delete":         {"sqs:DeleteMessage", 2, sandbox.Fault{LoseReply: true}},
	} {
		for _, queue := range []string{"orders", "orders.fifo"} {
			t.Run(name+" "+queue, func(t *testing.T) {
				drilltest.Run(t, queue, func(d *drilltest.Drill) {
					d.Dead.SeedFrom(d.Source, 80)
					d.Sandbox.FailNext(c.action, c.times, c.fault)
					d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 80}, 0)
					d.Holds(80, 0)
				})
			})
		}
	}
}

func TestFailedEntryStaysAlone(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 20)
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{FailEntries: map[int]*sandbox.Error{2: sandbox.ErrInternal}})
		result := d.Run(d.Redrive())
		d.Expect(result, dlq.Outcomes{Sent: 19, Failed: 1}, 1)
		if d.Holds(19, 1); len(result.Attention) != 1 || result.Attention[0].ID != d.Dead.Messages()[0].ID {
			t.Errorf("attention: %+v", result.Attention)
		}
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 1}, 0)
		d.Holds(20, 0)
	})
}

func TestMessageTooLargeForItsDestinationStays(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Source.Update(func(o *sandbox.QueueOptions) { o.MaxMessageBytes = 1024 })
		d.Seed("small", strings.Repeat("x", 2000))
		result := d.Run(d.Redrive())
		d.Expect(result, dlq.Outcomes{Sent: 1, Failed: 1}, 1)
		d.Mentions(result.Attention[0].Reason, "orders")
		d.Holds(1, 1)
	})
}

func TestUnknownSendIsInDoubtUntilAPersonDecides(t *testing.T) {
	for name, fault := range map[string]sandbox.Fault{"lost reply": {LoseReply: true}, "5xx": {ErrAfter: sandbox.ErrInternal}} {
		for choice, want := range map[dlq.Choice]dlq.Outcomes{dlq.ChooseResend: {Sent: 5}, dlq.ChooseArchive: {Archived: 5}} {
			t.Run(fmt.Sprint(name, " ", choice), func(t *testing.T) {
				drilltest.Run(t, "orders", func(d *drilltest.Drill) {
					d.Dead.SeedFrom(d.Source, 20)
					d.Sandbox.FailNext("sqs:SendMessage", 1, fault)
					d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 15, InDoubt: 5}, 5)
					d.Expect(d.Run(d.Redrive()), dlq.Outcomes{InDoubt: 5}, 5)
					d.Holds(20, 5)
					if _, err := d.Engine().StartMove(d.T.Context(), dlq.MoveOptions{Queue: d.Dead.Name}); err == nil {
						t.Error("a move task was started over claims in doubt")
					}
					plan := d.Redrive()
					plan.InDoubt = choice
					result := d.Run(plan)
					if d.Expect(result, want, 0); len(result.Resent) != want.Sent {
						t.Errorf("named as resent: %q", result.Resent)
					}
					if got := len(d.Source.Arrivals()); got != 20+want.Sent || d.Dead.Len() != 0 {
						t.Errorf("%d arrived, %d remain", got, d.Dead.Len())
					}
				})
			})
		}
	}
}

func TestOutageStopsTheRunWithFewInDoubt(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 500)
		d.Sandbox.Fail("sqs:SendMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{InDoubt: 15, Left: 485}, 500)
		d.Holds(0, 500)
	})
}

func TestFailedDeleteIsNotSentAgain(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 8)
		mend := d.Sandbox.Fail("sqs:DeleteMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 8}, 8)
		d.Holds(8, 8)
		mend()
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{AlreadySent: 8}, 0)
		d.Holds(8, 0)
		d.Expect(d.Resume(nil), dlq.Outcomes{AlreadySent: 8}, 0)
	})
}

func TestInterruptReleasesAllAndResumeCountsTheWholeRun(t *testing.T) {
	for _, survey := range []bool{false, true} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			d.Sandbox.SetConditions(sandbox.Conditions{Latency: 30 * time.Millisecond})
			d.Dead.SeedFrom(d.Source, 300)
			ctx, cancel := context.WithTimeout(d.T.Context(), 3*time.Second)
			defer cancel()
			engine := d.Engine()
			first, err := drilltest.CarryOut(ctx, engine, d.Prepare(engine, d.Redrive(), dlq.PrepareOptions{Survey: survey}), nil)
			d.Must(err)
			sent := first.Outcomes.Sent
			if d.Expect(first, dlq.Outcomes{Sent: sent, Left: 300 - sent}, 300-sent); !first.Interrupted || sent == 0 {
				t.Errorf("%+v", first)
			}
			d.Holds(sent, 300-sent)

			d.Dead.Seed(sandbox.Message{Body: "late", SentAt: time.Now(), SourceARN: d.Source.ARN})
			narrowed := d.Resume(func(p *dlq.Plan) { p.Only.Limit = 7 })
			d.Expect(narrowed, dlq.Outcomes{Sent: sent + 7, Left: 293 - sent}, 293-sent)
			last := d.Resume(nil)
			if d.Expect(last, dlq.Outcomes{Sent: 300}, 0); last.Run != first.Run {
				t.Errorf("run %s was resumed as %s", first.Run, last.Run)
			}
			d.Holds(300, 1)
		})
	}
}

func TestExpiredLoginStopsCleanly(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 200)
		run := d.Start(d.Redrive(), dlq.RunOptions{})
		time.Sleep(2 * time.Second)
		login := d.Sandbox.Hook(func(sandbox.Call) *sandbox.Fault { return &sandbox.Fault{Err: sandbox.ErrExpiredToken} })
		result := d.Wait(run)
		d.Mentions(result.StoppedBecause, "aws sso login", "undlq resume "+run.ID())
		login()
		d.Expect(d.Resume(nil), dlq.Outcomes{Sent: 200}, 0)
		d.Holds(200, 0)
	})
}

func TestRunWaitsForWhatOthersHoldThenSaysWhatItMissed(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 30)
		d.Dead.Hold(5, 20*time.Second)
		d.Dead.Hold(3, time.Hour)
		result := d.Run(d.Redrive())
		d.Expect(result, dlq.Outcomes{Sent: 27}, 3)
		d.Mentions(result.StoppedBecause, "in flight with another reader")
	})
}

func TestTwoProcessesDoubleNothing(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond, Duplicates: 0.5})
		d.Dead.SeedFrom(d.Source, 400)
		var (
			both sync.WaitGroup
			sent [2]int
		)
		for i := range sent {
			both.Go(func() { sent[i] = d.Run(d.Redrive()).Outcomes.Sent })
		}
		both.Wait()
		if d.Holds(400, 0); sent[0]+sent[1] != 400 {
			t.Errorf("they report %v sent", sent)
		}
	})
}

func TestLiveRunKeepsMoveTasksAndResumesOff(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 100)
		plan := d.Redrive()
		plan.Rate = 1
		run := d.Start(plan, dlq.RunOptions{})
		engine := d.Engine()
		if _, err := engine.StartMove(d.T.Context(), dlq.MoveOptions{Queue: d.Dead.Name}); err == nil {
			t.Error("a move task was started")
		}
		proposal, err := engine.PrepareResume(d.T.Context(), run.ID(), nil, dlq.PrepareOptions{})
		if _, err := drilltest.CarryOut(d.T.Context(), engine, proposal, err); err == nil || !strings.Contains(err.Error(), "still running") {
			t.Errorf("resume: %v", err)
		}
		d.Expect(d.Wait(run), dlq.Outcomes{Sent: 100}, 0)
	})
}
