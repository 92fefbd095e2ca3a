package runner_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

var realistic = sandbox.Conditions{Latency: 20 * time.Millisecond, CountLag: time.Minute}

// endsWithin takes time on the fake clock.
func endsWithin(d *drilltest.Drill, limit time.Duration) (check func()) {
	began := time.Now()
	return func() {
		d.T.Helper()
		if took := time.Since(began); took > limit {
			d.T.Errorf("it took %s, want at most %s", took, limit)
		}
	}
}

// loseLeases fails every receive and renewal for a while, which is how a sleeping laptop looks to SQS.
func loseLeases(d *drilltest.Drill, after, lasting time.Duration) {
	time.Sleep(after)
	mend := d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
		if call.Caller != "other" && (call.Action == "sqs:ReceiveMessage" || call.Action == "sqs:ChangeMessageVisibility") {
			return &sandbox.Fault{Unreachable: true}
		}
		return nil
	})
	time.Sleep(lasting)
	mend()
}

func TestWorkEndsOnAQueueThatKeepsFilling(t *testing.T) {
	for _, perSecond := range []int{3, 20, 100} {
		t.Run(fmt.Sprint(perSecond), func(t *testing.T) {
			drilltest.Run(t, "orders", func(d *drilltest.Drill) {
				d.Sandbox.SetConditions(realistic)
				consume(d, false)
				d.Dead.SeedFrom(d.Source, 1000)
				defer d.Dead.FillFrom(d.Source, perSecond)()

				check := endsWithin(d, 8*time.Second)
				snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
				d.Must(err)
				if check(); !snapshot.Complete || (!snapshot.Filling && perSecond > 3) || snapshot.Scanned < 1000 || d.Dead.InFlight() > 0 {
					t.Errorf("complete %t, filling %t, %d read, %d hidden", snapshot.Complete, snapshot.Filling, snapshot.Scanned, d.Dead.InFlight())
				}
				d.Must(snapshot.Close())

				plan := canaryPlan(d)
				plan.Rate = 200
				run := d.Start(plan, dlq.RunOptions{})
				if time.Sleep(2 * time.Second); len(d.Source.Arrivals()) != 4 {
					t.Errorf("%d sent after two seconds, want the canary", len(d.Source.Arrivals()))
				}
				if result := d.Wait(run); !result.OK() || result.Canary != dlq.CanaryPassed {
					t.Errorf("%+v", result)
				}
				for _, m := range d.Dead.Messages() {
					if !strings.Contains(m.Body, "late") {
						t.Fatalf("%s was left", m.Body)
					}
				}
			})
		})
	}
}

func TestNewcomersDoNotHideAShownMessageThatSomeoneHolds(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 100)
		engine := d.Engine()
		proposal := d.Prepare(engine, d.Redrive(), dlq.PrepareOptions{Survey: true})
		d.Dead.Hold(5, 20*time.Second)
		defer d.Dead.FillFrom(d.Source, 20)()
		result, err := drilltest.CarryOut(d.T.Context(), engine, proposal, nil)
		d.Must(err)
		d.Expect(result, dlq.Outcomes{Sent: 100}, 0)
	})
}

func TestALapseDoesNotMakeARunForgetWhatItNeverReached(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
		d.Dead.SeedFrom(d.Source, 200)
		d.Dead.Hold(5, time.Hour)
		defer d.Dead.FillFrom(d.Source, 3)()
		plan := d.Redrive()
		plan.Rate, plan.Visibility, plan.MaxBounces = 5, 2*time.Second, -1
		run := d.Start(plan, dlq.RunOptions{})
		loseLeases(d, 20*time.Second, 10*time.Second)
		if result := d.Wait(run); result.Complete || result.Unreached == 0 {
			t.Errorf("five were never received, and the result is %+v", *result)
		}
	})
}

func TestAfterALapseOnlyWhatIsReceivedAgainIsSent(t *testing.T) {
	for _, queue := range []string{"orders", "orders.fifo"} {
		for _, drained := range []bool{false, true} {
			t.Run(fmt.Sprint(queue, drained), func(t *testing.T) {
				drilltest.Run(t, queue, func(d *drilltest.Drill) {
					d.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
					d.Dead.SeedN(200, func(i int) sandbox.Message {
						return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i % 20), SourceARN: d.Source.ARN}
					})
					plan := d.Redrive()
					plan.Rate, plan.Visibility = 20, 2*time.Second
					run := d.Start(plan, dlq.RunOptions{})
					var outage sync.WaitGroup
					outage.Go(func() { loseLeases(d, 3*time.Second, time.Minute) })
					var elsewhere int
					if time.Sleep(10 * time.Second); drained {
						other := d.Engine(func(o *dlq.Options) { o.AWS, o.StateDir = d.Sandbox.ConfigFor("other"), t.TempDir() })
						result, err := drilltest.AttemptPlan(d.T.Context(), other, d.Redrive())
						d.Must(err)
						elsewhere = result.Outcomes.Sent
					}
					outage.Wait()
					result := d.Wait(run)
					d.Expect(result, dlq.Outcomes{Sent: 200 - elsewhere, NotFound: elsewhere}, elsewhere)
					if d.Holds(200, 0); drained && elsewhere == 0 {
						t.Error("the other machine found nothing")
					}
				})
			})
		}
	}
}

func TestMessageThatLeftBetweenItsSendAndItsDeleteIsNamed(t *testing.T) {
	for _, taken := range []bool{false, true} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			ids := d.Seed("order")
			d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{DelayReply: 40 * time.Second})
			plan := d.Redrive()
			plan.Visibility = 2 * time.Second
			run := d.Start(plan, dlq.RunOptions{})
			mend := d.Sandbox.Deny("sqs:ChangeMessageVisibility")
			if time.Sleep(10 * time.Second); taken {
				d.Dead.Consume(func(sandbox.Message) error { return nil })
			}
			mend()
			result := d.Wait(run)
			if d.Expect(result, dlq.Outcomes{Sent: 1}, 0); result.OK() == taken || (taken && result.Exposed[0] != ids[0]) {
				t.Errorf("taken %t: %+v", taken, result)
			}
			d.Holds(1, 0)
		})
	}
}

func TestCanaryThatWentUnwatchedDoesNotPass(t *testing.T) {
	for broken, want := range map[bool]dlq.Verdict{true: dlq.CanaryBounced, false: dlq.CanaryUnchecked} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			consume(d, broken)
			d.Dead.SeedFrom(d.Source, 1000)
			plan := canaryPlan(d)
			plan.Visibility, plan.Watch = 2*time.Second, 10*time.Second
			run := d.Start(plan, dlq.RunOptions{})
			loseLeases(d, 1100*time.Millisecond, 12*time.Second)
			verdict(d, d.Wait(run), want, 4, "")
		})
	}
}

func TestSendsWaitWhileBouncesCannotBeSeen(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		var broken atomic.Bool
		d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
		d.Source.Consume(func(sandbox.Message) error {
			if broken.Load() {
				return errors.New("broken")
			}
			return nil
		})
		d.Dead.SeedFrom(d.Source, 2000)
		run := d.Start(d.Redrive(), dlq.RunOptions{})
		time.Sleep(5 * time.Second)
		mend := d.Sandbox.Fail("sqs:ReceiveMessage", sandbox.Fault{Err: &sandbox.Error{Status: 503, Code: "ServiceUnavailable"}})
		time.Sleep(30 * time.Second)
		if progress := run.Progress(); progress.Phase != dlq.PhaseBlind || progress.Outcomes.Sent > 500 {
			t.Errorf("%+v", progress)
		}
		broken.Store(true)
		mend()
		if result := d.Wait(run); result.Bounced < 5 || result.Outcomes.Sent > 700 {
			t.Errorf("%+v", result)
		}
	})
}

func TestUnansweredSendsLeaveFewInDoubt(t *testing.T) {
	for _, fault := range []sandbox.Fault{{Hang: true}, {Delay: 5 * time.Second, LoseReply: true}, {Delay: 40 * time.Second, LoseRequest: true}} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			d.Dead.SeedFrom(d.Source, 3000)
			d.Sandbox.FailNext("sqs:SendMessage", 10, sandbox.Fault{Delay: 4 * time.Second})
			d.Sandbox.Fail("sqs:SendMessage", fault)
			plan := d.Redrive()
			plan.Rate = 100
			if result := d.Run(plan); result.Outcomes.InDoubt == 0 || result.Outcomes.InDoubt > 100 {
				t.Errorf("%+v: %+v", fault, result.Outcomes)
			}
		})
	}
}

func TestScatteredThrottlingKeepsHalfTheRate(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(realistic)
		d.Dead.SeedFrom(d.Source, 3000)
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 1))
		d.Sandbox.Hook(func(sandbox.Call) *sandbox.Fault {
			mu.Lock()
			defer mu.Unlock()
			if random.IntN(20) == 0 {
				return &sandbox.Fault{Err: sandbox.ErrThrottled}
			}
			return nil
		})
		plan := d.Redrive()
		plan.Rate = 500
		defer endsWithin(d, 12*time.Second)()
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 3000}, 0)
	})
}

func TestRefusedConnectionsLeaveTheMessages(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 20)
		d.Sandbox.Fail("sqs:SendMessage", sandbox.Fault{Unreachable: true})
		run := d.Start(d.Redrive(), dlq.RunOptions{})
		if time.Sleep(10 * time.Second); run.Progress().Phase != dlq.PhaseUnreachable || run.Progress().Throttled {
			t.Errorf("%+v", run.Progress())
		}
		result, _ := run.Wait()
		d.Expect(result, dlq.Outcomes{Left: 20}, 20)
		d.Mentions(result.StoppedBecause, "cannot be reached")
	})
}

func TestFIFOGroupIsASampleWhileTheCountsLag(t *testing.T) {
	drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(realistic)
		for i := range 100 {
			_, err := d.Dead.Send(sandbox.Message{Body: fmt.Sprintf(`{"n":%d}`, i), Group: "one", DeduplicationID: fmt.Sprint(i)})
			d.Must(err)
		}
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
		d.Must(err)
		if d.Must(snapshot.Close()); snapshot.Complete || !snapshot.Sample {
			t.Errorf("%d read, and complete is %t", snapshot.Scanned, snapshot.Complete)
		}
		plan := d.Plan(dlq.Archive, t.TempDir())
		plan.Rules[0].Select.Where = []string{".n % 2 == 1"}
		if result := d.Run(plan); result.Complete {
			t.Errorf("%+v", result)
		}
	})
}

func TestFIFOQuotaIsKept(t *testing.T) {
	drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond, FIFOCallsPerSecond: sandbox.FIFOQuota})
		d.Dead.SeedN(4000, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i), SourceARN: d.Source.ARN}
		})
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
		d.Must(err)
		if d.Must(snapshot.Close()); !snapshot.Complete || snapshot.Scanned != 4000 || d.Dead.InFlight() > 0 {
			t.Errorf("%d read: %s", snapshot.Scanned, snapshot.StoppedBecause)
		}
		plan := d.Redrive()
		plan.Rate = dlq.MaxRate
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 4000}, 0)
	})
}

func TestScanThatFailsLateShowsWhatItRead(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 100)
		d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:ReceiveMessage" && call.N > 4 {
				return &sandbox.Fault{Err: sandbox.ErrThrottled}
			}
			return nil
		})
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
		d.Must(err)
		if d.Must(snapshot.Close()); !snapshot.Failed || snapshot.Complete || snapshot.Scanned != 40 || len(snapshot.Causes) == 0 {
			t.Errorf("%d read: %s", snapshot.Scanned, snapshot.StoppedBecause)
		}
	})
}

func TestSlowFunctionWithLittleConcurrencyIsNoOutage(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			d.Dead.SeedFrom(d.Source, 12)
			var running atomic.Int64
			d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
				if call.Action != "lambda:InvokeFunction" {
					return nil
				}
				if running.Add(1) > 2 {
					running.Add(-1)
					return &sandbox.Fault{Err: sandbox.ErrThrottled}
				}
				return &sandbox.Fault{Delay: 90 * time.Second, Then: func() { running.Add(-1) }}
			})
			run := d.Start(d.Plan(dlq.Redrive, d.Sandbox.CreateFunction("slow", sandbox.FunctionOptions{}).ARN), dlq.RunOptions{})
			want := dlq.Outcomes{Sent: 12}
			if time.Sleep(10 * time.Second); stopped {
				run.Stop()
				want = dlq.Outcomes{Sent: 2, Left: 10}
			}
			d.Expect(d.Wait(run), want, want.Left)
		})
	}
}

func TestSendThatTheLedgerDidNotRecordHasOneAnswer(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		_, err := idempotency.CreateTable(d.T.Context(), idempotency.TableOptions{AWS: d.Sandbox.Config(), Table: "ledger"})
		d.Must(err)
		d.Seed("order")
		mend := d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if len(d.Source.Arrivals()) > 0 && (strings.HasPrefix(call.Action, "dynamodb:") || call.Action == "sqs:DeleteMessage") {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		plan := d.Redrive()
		plan.Ledger = "dynamodb://ledger"
		d.Expect(d.Run(plan), dlq.Outcomes{InDoubt: 1}, 1)
		mend()
		d.Expect(d.Resume(nil), dlq.Outcomes{InDoubt: 1}, 1)
		d.Expect(d.Run(plan), dlq.Outcomes{InDoubt: 1}, 1)
		d.Holds(1, 1)
	})
}
