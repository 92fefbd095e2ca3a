package dlq_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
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
				inDrill(t, queue, func(d *drill) {
					d.dead.SeedFrom(d.source, 80)
					d.sb.FailNext(c.action, c.times, c.fault)
					d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 80}, 0)
					d.holds(80, 0)
				})
			})
		}
	}
}

func TestFailedEntryStaysAlone(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 20)
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{FailEntries: map[int]*sandbox.Error{2: sandbox.ErrInternal}})
		result := d.run(d.redrive())
		d.expect(result, dlq.Outcomes{Sent: 19, Failed: 1}, 1)
		if d.holds(19, 1); len(result.Attention) != 1 || result.Attention[0].ID != d.dead.Messages()[0].ID {
			t.Errorf("attention: %+v", result.Attention)
		}
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 1}, 0)
		d.holds(20, 0)
	})
}

func TestMessageTooLargeForItsDestinationStays(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.source.Update(func(o *sandbox.QueueOptions) { o.MaxMessageBytes = 1024 })
		d.seed("small", strings.Repeat("x", 2000))
		result := d.run(d.redrive())
		d.expect(result, dlq.Outcomes{Sent: 1, Failed: 1}, 1)
		d.mentions(result.Attention[0].Reason, "orders")
		d.holds(1, 1)
	})
}

func TestUnknownSendIsInDoubtUntilAPersonDecides(t *testing.T) {
	for name, fault := range map[string]sandbox.Fault{"lost reply": {LoseReply: true}, "5xx": {ErrAfter: sandbox.ErrInternal}} {
		for choice, want := range map[dlq.Choice]dlq.Outcomes{dlq.ChooseResend: {Sent: 5}, dlq.ChooseArchive: {Archived: 5}} {
			t.Run(fmt.Sprint(name, " ", choice), func(t *testing.T) {
				inDrill(t, "orders", func(d *drill) {
					d.dead.SeedFrom(d.source, 20)
					d.sb.FailNext("sqs:SendMessage", 1, fault)
					d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 15, InDoubt: 5}, 5)
					d.expect(d.run(d.redrive()), dlq.Outcomes{InDoubt: 5}, 5)
					d.holds(20, 5)
					if _, err := d.engine().StartMove(d.t.Context(), dlq.MoveOptions{Queue: d.dead.Name}); err == nil {
						t.Error("a move task was started over claims in doubt")
					}
					plan := d.redrive()
					plan.InDoubt = choice
					result := d.run(plan)
					if d.expect(result, want, 0); len(result.Resent) != want.Sent {
						t.Errorf("named as resent: %q", result.Resent)
					}
					if got := len(d.source.Arrivals()); got != 20+want.Sent || d.dead.Len() != 0 {
						t.Errorf("%d arrived, %d remain", got, d.dead.Len())
					}
				})
			})
		}
	}
}

func TestOutageStopsTheRunWithFewInDoubt(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 500)
		d.sb.Fail("sqs:SendMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.expect(d.run(d.redrive()), dlq.Outcomes{InDoubt: 15, Left: 485}, 500)
		d.holds(0, 500)
	})
}

func TestFailedDeleteIsNotSentAgain(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 8)
		mend := d.sb.Fail("sqs:DeleteMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 8}, 8)
		d.holds(8, 8)
		mend()
		d.expect(d.run(d.redrive()), dlq.Outcomes{AlreadySent: 8}, 0)
		d.holds(8, 0)
		d.expect(d.resume(nil), dlq.Outcomes{AlreadySent: 8}, 0)
	})
}

func TestInterruptReleasesAllAndResumeCountsTheWholeRun(t *testing.T) {
	for _, survey := range []bool{false, true} {
		inDrill(t, "orders", func(d *drill) {
			d.sb.SetConditions(sandbox.Conditions{Latency: 30 * time.Millisecond})
			d.dead.SeedFrom(d.source, 300)
			ctx, cancel := context.WithTimeout(d.t.Context(), 3*time.Second)
			defer cancel()
			engine := d.engine()
			first, err := carryOut(ctx, engine, d.prepare(engine, d.redrive(), dlq.PrepareOptions{Survey: survey}), nil)
			d.must(err)
			sent := first.Outcomes.Sent
			if d.expect(first, dlq.Outcomes{Sent: sent, Left: 300 - sent}, 300-sent); !first.Interrupted || sent == 0 {
				t.Errorf("%+v", first)
			}
			d.holds(sent, 300-sent)

			d.dead.Seed(sandbox.Message{Body: "late", SentAt: time.Now(), SourceARN: d.source.ARN})
			narrowed := d.resume(func(p *dlq.Plan) { p.Only.Limit = 7 })
			d.expect(narrowed, dlq.Outcomes{Sent: sent + 7, Left: 293 - sent}, 293-sent)
			last := d.resume(nil)
			if d.expect(last, dlq.Outcomes{Sent: 300}, 0); last.Run != first.Run {
				t.Errorf("run %s was resumed as %s", first.Run, last.Run)
			}
			d.holds(300, 1)
		})
	}
}

func TestExpiredLoginStopsCleanly(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 200)
		run := d.start(d.redrive(), dlq.RunOptions{})
		time.Sleep(2 * time.Second)
		login := d.sb.Hook(func(sandbox.Call) *sandbox.Fault { return &sandbox.Fault{Err: sandbox.ErrExpiredToken} })
		result := d.wait(run)
		d.mentions(result.StoppedBecause, "aws sso login", "undlq resume "+run.ID())
		login()
		d.expect(d.resume(nil), dlq.Outcomes{Sent: 200}, 0)
		d.holds(200, 0)
	})
}

func TestRunWaitsForWhatOthersHoldThenSaysWhatItMissed(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 30)
		d.dead.Hold(5, 20*time.Second)
		d.dead.Hold(3, time.Hour)
		result := d.run(d.redrive())
		d.expect(result, dlq.Outcomes{Sent: 27}, 3)
		d.mentions(result.StoppedBecause, "held by someone else")
	})
}

func TestTwoProcessesDoubleNothing(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond, Duplicates: 0.5})
		d.dead.SeedFrom(d.source, 400)
		var (
			both sync.WaitGroup
			sent [2]int
		)
		for i := range sent {
			both.Go(func() { sent[i] = d.run(d.redrive()).Outcomes.Sent })
		}
		both.Wait()
		if d.holds(400, 0); sent[0]+sent[1] != 400 {
			t.Errorf("they report %v sent", sent)
		}
	})
}

func TestLiveRunKeepsMoveTasksAndResumesOff(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 100)
		plan := d.redrive()
		plan.Rate = 1
		run := d.start(plan, dlq.RunOptions{})
		engine := d.engine()
		if _, err := engine.StartMove(d.t.Context(), dlq.MoveOptions{Queue: d.dead.Name}); err == nil {
			t.Error("a move task was started")
		}
		proposal, err := engine.PrepareResume(d.t.Context(), run.ID(), nil, dlq.PrepareOptions{})
		if _, err := carryOut(d.t.Context(), engine, proposal, err); err == nil || !strings.Contains(err.Error(), "still going") {
			t.Errorf("resume: %v", err)
		}
		d.expect(d.wait(run), dlq.Outcomes{Sent: 100}, 0)
	})
}
