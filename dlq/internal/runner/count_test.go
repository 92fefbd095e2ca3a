package runner_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestDeletedMessageThatIsDeliveredAgainCountsOnce(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 30)
		mend := d.Sandbox.Fail("sqs:DeleteMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.Run(d.Redrive())
		mend()
		d.Sandbox.SetConditions(sandbox.Conditions{Latency: 100 * time.Millisecond})
		d.Sandbox.FailNext("sqs:ReceiveMessage", 60, sandbox.Fault{Duplicate: true})
		result := d.Run(d.Redrive())
		// A handle that keeps being replaced can leave a delete unsure, so Remaining is open.
		if result.Outcomes != (dlq.Outcomes{AlreadySent: 30}) || len(d.Source.Arrivals()) != 30 {
			t.Errorf("%+v", result)
		}
	})
}

func TestRunThatStopsWhileRoutingIsNotComplete(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 5)
		plan := d.Redrive()
		plan.Rules[0].Select.Limit = 5
		d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:GetQueueUrl" || call.Action == "sqs:GetQueueAttributes" {
				return &sandbox.Fault{Delay: 5 * time.Second}
			}
			return nil
		})
		run := d.Start(plan, dlq.RunOptions{})
		time.Sleep(2 * time.Second)
		run.Stop()
		d.Expect(d.Wait(run), dlq.Outcomes{Left: 5}, 5)
		d.Holds(0, 5)
	})
}

func TestExpressionErrorsCountOnce(t *testing.T) {
	drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
		d.Dead.SeedN(26, func(i int) sandbox.Message {
			if i == 0 {
				return sandbox.Message{Body: "not JSON", Group: "odd", SourceARN: d.Source.ARN}
			}
			return sandbox.Message{Body: fmt.Sprintf(`{"n":%d}`, i), Group: "long", SourceARN: d.Source.ARN}
		})
		plan := d.Redrive()
		plan.Rules[0].Select.Where = []string{".n > 0"}
		if result := d.Run(plan); result.Outcomes.Sent != 25 || result.WhereErrors != 1 {
			t.Errorf("%+v", result)
		}
	})
}

func TestDryRunKnowsThatADuplicateWhichStaysBlocksItsGroup(t *testing.T) {
	drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
		for _, m := range [][2]string{{"a", "skipped"}, {"a", "same"}, {"b", "same"}, {"b", "last"}} {
			d.Dead.Seed(sandbox.Message{Group: m[0], Body: m[1], SourceARN: d.Source.ARN})
			time.Sleep(time.Second)
		}
		plan := drilltest.FromStore(t.TempDir(), dlq.Redrive)
		d.Run(d.Plan(dlq.Archive, plan.Source))
		plan.DedupeBy, plan.Rules[0].Select.Where = ".", []string{`. != "skipped"`}
		d.Expect(&d.Prepare(d.Engine(), plan, dlq.PrepareOptions{DryRun: true}).Prediction, dlq.Outcomes{Left: 3}, 3)
		d.Expect(d.Run(plan), dlq.Outcomes{Left: 3}, 3)
	})
}

func TestOlderMessageWithTheSameDedupeKeyIsNoBounce(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		consume(d, false)
		d.Dead.SeedN(2, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint(i), SourceARN: d.Source.ARN,
				Attributes: map[string]dlq.Attribute{"key": {DataType: "String", StringValue: "shared"}}}
		})
		time.Sleep(time.Minute)
		d.Dead.Hold(1, 5*time.Second)
		plan := d.Redrive()
		plan.Rules[0].Select.Limit, plan.DedupeAttribute, plan.Watch = 1, "key", 10*time.Second
		if result := d.Run(plan); !result.OK() || result.Outcomes.Sent != 1 {
			t.Errorf("%+v", result)
		}
	})
}

func TestNewcomersDoNotStandInForWhatOthersHold(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 30)
		d.Dead.Hold(3, time.Hour)
		run := d.Start(d.Redrive(), dlq.RunOptions{})
		d.Dead.SeedN(5, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint("newcomer ", i), SourceARN: d.Source.ARN, SentAt: d.Sandbox.Now().Add(-time.Minute)}
		})
		result := d.Wait(run)
		d.Expect(result, dlq.Outcomes{Sent: 32}, 3)
		d.Mentions(result.StoppedBecause, "in flight with another reader")
	})
}

func TestDepthThatLaggedAtTheStartHidesNothing(t *testing.T) {
	for _, queue := range []string{"pay.fifo", "orders"} {
		drilltest.Run(t, queue, func(d *drilltest.Drill) {
			d.Dead.Update(func(o *sandbox.QueueOptions) { o.InFlightLimit = 10 })
			seedGroups(d, 25, "a")
			d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
				if call.Action != "sqs:GetQueueAttributes" {
					return nil
				}
				return &sandbox.Fault{Rewrite: func(body []byte) []byte {
					return bytes.Replace(body, []byte(`"ApproximateNumberOfMessages":"25"`), []byte(`"ApproximateNumberOfMessages":"10"`), 1)
				}}
			})
			plan := d.Redrive()
			plan.Keep = true
			result := d.Run(plan)
			d.Expect(result, dlq.Outcomes{Sent: 10}, 15)
			d.Mentions(strings.Join(result.Advice, " "), "archive everything")
		})
	}
}

func TestCopiesOfDeletedMessagesDoNotStandInForWhatOthersHold(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 25)
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 25}, 0)
		d.Dead.SeedFrom(d.Source, 3)
		var once sync.Once
		d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action != "sqs:ReceiveMessage" {
				return nil
			}
			once.Do(func() { d.Dead.Hold(1, time.Hour) })
			return &sandbox.Fault{Duplicate: true}
		})
		result := d.Run(d.Redrive())
		if o := result.Outcomes; result.Complete || result.Unreached != 1 || o.Sent != 2 || o.AlreadySent == 0 {
			d.T.Errorf("want 2 sent, 1 unreached and some copies; got %+v", result)
		}
	})
}

func TestACopyThatASurveyTookForTheDepthDoesNotNarrowTheRun(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 5)
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 5}, 0)
		d.Dead.SeedFrom(d.Source, 1)
		var once sync.Once
		d.Sandbox.Hook(func(call sandbox.Call) (fault *sandbox.Fault) {
			if call.Action == "sqs:ReceiveMessage" {
				once.Do(func() { _, fault = d.Dead.Hold(1, 10*time.Second), &sandbox.Fault{Duplicate: true} })
			}
			return fault
		})
		engine := d.Engine()
		result, err := drilltest.CarryOut(d.T.Context(), engine, d.Prepare(engine, d.Redrive(), dlq.PrepareOptions{Survey: true}), nil)
		if d.Must(err); !result.Complete || result.Outcomes.Sent != 1 {
			t.Errorf("want the hidden message sent; got %+v", *result)
		}
	})
}
