package dlq_test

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
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

var realistic = sandbox.Conditions{Latency: 20 * time.Millisecond, CountLag: time.Minute}

// endsWithin takes time on the fake clock.
func (d *drill) endsWithin(limit time.Duration) (check func()) {
	began := time.Now()
	return func() {
		d.t.Helper()
		if took := time.Since(began); took > limit {
			d.t.Errorf("it took %s, want at most %s", took, limit)
		}
	}
}

// loseLeases fails every receive and renewal for a while, which is how a sleeping laptop looks to SQS.
func (d *drill) loseLeases(after, lasting time.Duration) {
	time.Sleep(after)
	mend := d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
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
			inDrill(t, "orders", func(d *drill) {
				d.sb.SetConditions(realistic)
				d.consume(false)
				d.dead.SeedFrom(d.source, 1000)
				defer d.dead.FillFrom(d.source, perSecond)()

				check := d.endsWithin(8 * time.Second)
				snapshot, err := d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name})
				d.must(err)
				if check(); !snapshot.Complete || (!snapshot.Filling && perSecond > 3) || snapshot.Scanned < 1000 || d.dead.InFlight() > 0 {
					t.Errorf("complete %t, filling %t, %d read, %d hidden", snapshot.Complete, snapshot.Filling, snapshot.Scanned, d.dead.InFlight())
				}
				d.must(snapshot.Close())

				plan := d.canaryPlan()
				plan.Rate = 200
				run := d.start(plan, dlq.RunOptions{})
				if time.Sleep(2 * time.Second); len(d.source.Arrivals()) != 4 {
					t.Errorf("%d sent after two seconds, want the canary", len(d.source.Arrivals()))
				}
				if result := d.wait(run); !result.OK() || result.Canary != dlq.CanaryPassed {
					t.Errorf("%+v", result)
				}
				for _, m := range d.dead.Messages() {
					if !strings.Contains(m.Body, "late") {
						t.Fatalf("%s was left", m.Body)
					}
				}
			})
		})
	}
}

func TestNewcomersDoNotHideAShownMessageThatSomeoneHolds(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 100)
		engine := d.engine()
		proposal := d.prepare(engine, d.redrive(), dlq.PrepareOptions{Survey: true})
		d.dead.Hold(5, 20*time.Second)
		defer d.dead.FillFrom(d.source, 20)()
		result, err := carryOut(d.t.Context(), engine, proposal, nil)
		d.must(err)
		d.expect(result, dlq.Outcomes{Sent: 100}, 0)
	})
}

func TestAfterALapseOnlyWhatIsReceivedAgainIsSent(t *testing.T) {
	for _, queue := range []string{"orders", "orders.fifo"} {
		for _, drained := range []bool{false, true} {
			t.Run(fmt.Sprint(queue, drained), func(t *testing.T) {
				inDrill(t, queue, func(d *drill) {
					d.sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
					d.dead.SeedN(200, func(i int) sandbox.Message {
						return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i % 20), SourceARN: d.source.ARN}
					})
					plan := d.redrive()
					plan.Rate, plan.Visibility = 20, 2*time.Second
					run := d.start(plan, dlq.RunOptions{})
					var outage sync.WaitGroup
					outage.Go(func() { d.loseLeases(3*time.Second, time.Minute) })
					var elsewhere int
					if time.Sleep(10 * time.Second); drained {
						other := d.engine(func(o *dlq.Options) { o.AWS, o.StateDir = d.sb.ConfigFor("other"), t.TempDir() })
						result, err := attemptPlan(d.t.Context(), other, d.redrive())
						d.must(err)
						elsewhere = result.Outcomes.Sent
					}
					outage.Wait()
					result := d.wait(run)
					d.expect(result, dlq.Outcomes{Sent: 200 - elsewhere, NotFound: elsewhere}, elsewhere)
					if d.holds(200, 0); drained && elsewhere == 0 {
						t.Error("the other machine found nothing")
					}
				})
			})
		}
	}
}

func TestMessageThatLeftBetweenItsSendAndItsDeleteIsNamed(t *testing.T) {
	for _, taken := range []bool{false, true} {
		inDrill(t, "orders", func(d *drill) {
			ids := d.seed("order")
			d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{DelayReply: 40 * time.Second})
			plan := d.redrive()
			plan.Visibility = 2 * time.Second
			run := d.start(plan, dlq.RunOptions{})
			mend := d.sb.Deny("sqs:ChangeMessageVisibility")
			if time.Sleep(10 * time.Second); taken {
				d.dead.Consume(func(sandbox.Message) error { return nil })
			}
			mend()
			result := d.wait(run)
			if d.expect(result, dlq.Outcomes{Sent: 1}, 0); result.OK() == taken || (taken && result.Exposed[0] != ids[0]) {
				t.Errorf("taken %t: %+v", taken, result)
			}
			d.holds(1, 0)
		})
	}
}

func TestCanaryThatWentUnwatchedDoesNotPass(t *testing.T) {
	for broken, want := range map[bool]dlq.Verdict{true: dlq.CanaryBounced, false: dlq.CanaryUnchecked} {
		inDrill(t, "orders", func(d *drill) {
			d.consume(broken)
			d.dead.SeedFrom(d.source, 1000)
			plan := d.canaryPlan()
			plan.Visibility, plan.Watch = 2*time.Second, 10*time.Second
			run := d.start(plan, dlq.RunOptions{})
			d.loseLeases(1100*time.Millisecond, 12*time.Second)
			d.verdict(d.wait(run), want, 4, "")
		})
	}
}

func TestSendsWaitWhileBouncesCannotBeSeen(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		var broken atomic.Bool
		d.source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
		d.source.Consume(func(sandbox.Message) error {
			if broken.Load() {
				return errors.New("broken")
			}
			return nil
		})
		d.dead.SeedFrom(d.source, 2000)
		run := d.start(d.redrive(), dlq.RunOptions{})
		time.Sleep(5 * time.Second)
		mend := d.sb.Fail("sqs:ReceiveMessage", sandbox.Fault{Err: &sandbox.Error{Status: 503, Code: "ServiceUnavailable"}})
		time.Sleep(30 * time.Second)
		if progress := run.Progress(); progress.Phase != dlq.PhaseBlind || progress.Outcomes.Sent > 500 {
			t.Errorf("%+v", progress)
		}
		broken.Store(true)
		mend()
		if result := d.wait(run); result.Bounced < 5 || result.Outcomes.Sent > 700 {
			t.Errorf("%+v", result)
		}
	})
}

func TestUnansweredSendsLeaveFewInDoubt(t *testing.T) {
	for _, fault := range []sandbox.Fault{{Hang: true}, {Delay: 5 * time.Second, LoseReply: true}, {Delay: 40 * time.Second, LoseRequest: true}} {
		inDrill(t, "orders", func(d *drill) {
			d.dead.SeedFrom(d.source, 3000)
			d.sb.FailNext("sqs:SendMessage", 10, sandbox.Fault{Delay: 4 * time.Second})
			d.sb.Fail("sqs:SendMessage", fault)
			plan := d.redrive()
			plan.Rate = 100
			if result := d.run(plan); result.Outcomes.InDoubt == 0 || result.Outcomes.InDoubt > 100 {
				t.Errorf("%+v: %+v", fault, result.Outcomes)
			}
		})
	}
}

func TestScatteredThrottlingKeepsHalfTheRate(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.sb.SetConditions(realistic)
		d.dead.SeedFrom(d.source, 3000)
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 1))
		d.sb.Hook(func(sandbox.Call) *sandbox.Fault {
			mu.Lock()
			defer mu.Unlock()
			if random.IntN(20) == 0 {
				return &sandbox.Fault{Err: sandbox.ErrThrottled}
			}
			return nil
		})
		plan := d.redrive()
		plan.Rate = 500
		defer d.endsWithin(12 * time.Second)()
		d.expect(d.run(plan), dlq.Outcomes{Sent: 3000}, 0)
	})
}

func TestRefusedConnectionsLeaveTheMessages(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 20)
		d.sb.Fail("sqs:SendMessage", sandbox.Fault{Unreachable: true})
		run := d.start(d.redrive(), dlq.RunOptions{})
		if time.Sleep(10 * time.Second); run.Progress().Phase != dlq.PhaseUnreachable || run.Progress().Throttled {
			t.Errorf("%+v", run.Progress())
		}
		result, _ := run.Wait()
		d.expect(result, dlq.Outcomes{Left: 20}, 20)
		d.mentions(result.StoppedBecause, "cannot be reached")
	})
}

func TestFIFOGroupIsASampleWhileTheCountsLag(t *testing.T) {
	inDrill(t, "orders.fifo", func(d *drill) {
		d.sb.SetConditions(realistic)
		for i := range 100 {
			_, err := d.dead.Send(sandbox.Message{Body: fmt.Sprintf(`{"n":%d}`, i), Group: "one", DeduplicationID: fmt.Sprint(i)})
			d.must(err)
		}
		snapshot, err := d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name})
		d.must(err)
		if d.must(snapshot.Close()); snapshot.Complete || !snapshot.Sample {
			t.Errorf("%d read, and complete is %t", snapshot.Scanned, snapshot.Complete)
		}
		plan := d.plan(dlq.Archive, t.TempDir())
		plan.Rules[0].Select.Where = []string{".n % 2 == 1"}
		if result := d.run(plan); result.Complete {
			t.Errorf("%+v", result)
		}
	})
}

func TestFIFOQuotaIsKept(t *testing.T) {
	inDrill(t, "orders.fifo", func(d *drill) {
		d.sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond, FIFOCallsPerSecond: sandbox.FIFOQuota})
		d.dead.SeedN(4000, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i), SourceARN: d.source.ARN}
		})
		snapshot, err := d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name})
		d.must(err)
		if d.must(snapshot.Close()); !snapshot.Complete || snapshot.Scanned != 4000 || d.dead.InFlight() > 0 {
			t.Errorf("%d read: %s", snapshot.Scanned, snapshot.StoppedBecause)
		}
		plan := d.redrive()
		plan.Rate = dlq.MaxRate
		d.expect(d.run(plan), dlq.Outcomes{Sent: 4000}, 0)
	})
}

func TestScanThatFailsLateShowsWhatItRead(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 100)
		d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:ReceiveMessage" && call.N > 4 {
				return &sandbox.Fault{Err: sandbox.ErrThrottled}
			}
			return nil
		})
		snapshot, err := d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name})
		d.must(err)
		if d.must(snapshot.Close()); !snapshot.Failed || snapshot.Complete || snapshot.Scanned != 40 || len(snapshot.Causes) == 0 {
			t.Errorf("%d read: %s", snapshot.Scanned, snapshot.StoppedBecause)
		}
	})
}

func TestSlowFunctionWithLittleConcurrencyIsNoOutage(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		inDrill(t, "orders", func(d *drill) {
			d.dead.SeedFrom(d.source, 12)
			var running atomic.Int64
			d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
				if call.Action != "lambda:InvokeFunction" {
					return nil
				}
				if running.Add(1) > 2 {
					running.Add(-1)
					return &sandbox.Fault{Err: sandbox.ErrThrottled}
				}
				return &sandbox.Fault{Delay: 90 * time.Second, Then: func() { running.Add(-1) }}
			})
			run := d.start(d.plan(dlq.Redrive, d.sb.CreateFunction("slow", sandbox.FunctionOptions{}).ARN), dlq.RunOptions{})
			want := dlq.Outcomes{Sent: 12}
			if time.Sleep(10 * time.Second); stopped {
				run.Stop()
				want = dlq.Outcomes{Sent: 2, Left: 10}
			}
			d.expect(d.wait(run), want, want.Left)
		})
	}
}

func TestSendThatTheLedgerDidNotRecordHasOneAnswer(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		_, err := idempotency.CreateTable(d.t.Context(), idempotency.TableOptions{AWS: d.sb.Config(), Table: "ledger"})
		d.must(err)
		d.seed("order")
		mend := d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if len(d.source.Arrivals()) > 0 && (strings.HasPrefix(call.Action, "dynamodb:") || call.Action == "sqs:DeleteMessage") {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		plan := d.redrive()
		plan.Ledger = "dynamodb://ledger"
		d.expect(d.run(plan), dlq.Outcomes{InDoubt: 1}, 1)
		mend()
		d.expect(d.resume(nil), dlq.Outcomes{InDoubt: 1}, 1)
		d.expect(d.run(plan), dlq.Outcomes{InDoubt: 1}, 1)
		d.holds(1, 1)
	})
}
