package dlq_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestDeletedMessageThatIsDeliveredAgainCountsOnce(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 30)
		mend := d.sb.Fail("sqs:DeleteMessage", sandbox.Fault{Err: sandbox.ErrInternal})
		d.run(d.redrive())
		mend()
		d.sb.SetConditions(sandbox.Conditions{Latency: 100 * time.Millisecond})
		d.sb.FailNext("sqs:ReceiveMessage", 60, sandbox.Fault{Duplicate: true})
		result := d.run(d.redrive())
		// A handle that keeps being replaced can leave a delete unsure, so Remaining is open.
		if result.Outcomes != (dlq.Outcomes{AlreadySent: 30}) || len(d.source.Arrivals()) != 30 {
			t.Errorf("%+v", result)
		}
	})
}

func TestRunThatStopsWhileRoutingIsNotComplete(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 5)
		plan := d.redrive()
		plan.Rules[0].Select.Limit = 5
		d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:GetQueueUrl" || call.Action == "sqs:GetQueueAttributes" {
				return &sandbox.Fault{Delay: 5 * time.Second}
			}
			return nil
		})
		run := d.start(plan, dlq.RunOptions{})
		time.Sleep(2 * time.Second)
		run.Stop()
		d.expect(d.wait(run), dlq.Outcomes{Left: 5}, 5)
		d.holds(0, 5)
	})
}

func TestExpressionErrorsCountOnce(t *testing.T) {
	inDrill(t, "orders.fifo", func(d *drill) {
		d.dead.SeedN(26, func(i int) sandbox.Message {
			if i == 0 {
				return sandbox.Message{Body: "not JSON", Group: "odd", SourceARN: d.source.ARN}
			}
			return sandbox.Message{Body: fmt.Sprintf(`{"n":%d}`, i), Group: "long", SourceARN: d.source.ARN}
		})
		plan := d.redrive()
		plan.Rules[0].Select.Where = []string{".n > 0"}
		if result := d.run(plan); result.Outcomes.Sent != 25 || result.WhereErrors != 1 {
			t.Errorf("%+v", result)
		}
	})
}

func TestDryRunKnowsThatADuplicateWhichStaysBlocksItsGroup(t *testing.T) {
	inDrill(t, "orders.fifo", func(d *drill) {
		for _, m := range [][2]string{{"a", "skipped"}, {"a", "same"}, {"b", "same"}, {"b", "last"}} {
			d.dead.Seed(sandbox.Message{Group: m[0], Body: m[1], SourceARN: d.source.ARN})
			time.Sleep(time.Second)
		}
		plan := fromStore(t.TempDir(), dlq.Redrive)
		d.run(d.plan(dlq.Archive, plan.Source))
		plan.DedupeBy, plan.Rules[0].Select.Where = ".", []string{`. != "skipped"`}
		d.expect(&d.prepare(d.engine(), plan, dlq.PrepareOptions{DryRun: true}).Prediction, dlq.Outcomes{Left: 3}, 3)
		d.expect(d.run(plan), dlq.Outcomes{Left: 3}, 3)
	})
}

func TestOlderMessageWithTheSameDedupeKeyIsNoBounce(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.consume(false)
		d.dead.SeedN(2, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint(i), SourceARN: d.source.ARN,
				Attributes: map[string]dlq.Attribute{"key": {DataType: "String", StringValue: "shared"}}}
		})
		time.Sleep(time.Minute)
		d.dead.Hold(1, 5*time.Second)
		plan := d.redrive()
		plan.Rules[0].Select.Limit, plan.DedupeAttribute, plan.Watch = 1, "key", 10*time.Second
		if result := d.run(plan); !result.OK() || result.Outcomes.Sent != 1 {
			t.Errorf("%+v", result)
		}
	})
}

func TestNewcomersDoNotStandInForWhatOthersHold(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 30)
		d.dead.Hold(3, time.Hour)
		run := d.start(d.redrive(), dlq.RunOptions{})
		d.dead.SeedN(5, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint("newcomer ", i), SourceARN: d.source.ARN, SentAt: d.sb.Now().Add(-time.Minute)}
		})
		result := d.wait(run)
		d.expect(result, dlq.Outcomes{Sent: 32}, 3)
		d.mentions(result.StoppedBecause, "held by someone else")
	})
}

func TestDepthThatLaggedAtTheStartHidesNothing(t *testing.T) {
	for _, queue := range []string{"pay.fifo", "orders"} {
		inDrill(t, queue, func(d *drill) {
			d.dead.Update(func(o *sandbox.QueueOptions) { o.InFlightLimit = 10 })
			d.seedGroups(25, "a")
			d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
				if call.Action != "sqs:GetQueueAttributes" {
					return nil
				}
				return &sandbox.Fault{Rewrite: func(body []byte) []byte {
					return bytes.Replace(body, []byte(`"ApproximateNumberOfMessages":"25"`), []byte(`"ApproximateNumberOfMessages":"10"`), 1)
				}}
			})
			plan := d.redrive()
			plan.Keep = true
			result := d.run(plan)
			d.expect(result, dlq.Outcomes{Sent: 10}, 15)
			d.mentions(strings.Join(result.Advice, " "), "archive everything")
		})
	}
}

func TestCopiesOfDeletedMessagesDoNotStandInForWhatOthersHold(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 25)
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 25}, 0)
		d.dead.SeedFrom(d.source, 3)
		var once sync.Once
		d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action != "sqs:ReceiveMessage" {
				return nil
			}
			once.Do(func() { d.dead.Hold(1, time.Hour) })
			return &sandbox.Fault{Duplicate: true}
		})
		result := d.run(d.redrive())
		if o := result.Outcomes; result.Complete || result.Unreached != 1 || o.Sent != 2 || o.AlreadySent == 0 {
			d.t.Errorf("want 2 sent, 1 unreached and some copies; got %+v", result)
		}
	})
}
