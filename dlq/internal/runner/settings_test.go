package runner_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

const sharedLedger = "dynamodb://undlq"

func createLedger(d *drilltest.Drill) {
	d.T.Helper()
	_, err := idempotency.CreateTable(d.T.Context(), idempotency.TableOptions{AWS: d.Sandbox.Config(), Table: "undlq"})
	d.Must(err)
}

// configured is an engine with settings for the dead-letter queue alone, and a state folder of its own.
func configured(d *drilltest.Drill, own dlq.QueueConfig) *dlq.Engine {
	return d.Engine(func(o *dlq.Options) {
		o.StateDir, o.Config.Queues = d.T.TempDir(), map[string]dlq.QueueConfig{d.Dead.Name: own}
	})
}

// received saves the dead letters as `aws sqs receive-message` prints them, which names no queue.
func received(d *drilltest.Drill) string {
	var messages []map[string]any
	for _, m := range d.Dead.Messages() {
		messages = append(messages, map[string]any{"MessageId": m.ID, "Body": m.Body, "Attributes": map[string]string{"DeadLetterQueueSourceArn": m.SourceARN}})
	}
	data, err := json.Marshal(map[string]any{"Messages": messages})
	d.Must(err)
	path := filepath.Join(d.T.TempDir(), "received.json")
	d.Must(os.WriteFile(path, data, 0o600))
	return path
}

func runOn(d *drilltest.Drill, engine *dlq.Engine, plan dlq.Plan) *dlq.Result {
	d.T.Helper()
	result, err := drilltest.AttemptPlan(d.T.Context(), engine, plan)
	d.Must(err)
	return result
}

func TestAMessagesOwnQueuePicksItsLedger(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		createLedger(d)
		own := dlq.QueueConfig{Ledger: sharedLedger}
		d.Dead.SeedFrom(d.Source, 5)
		file, place := received(d), d.T.TempDir()
		payments, paymentsDead := d.Sandbox.CreatePair("payments")
		paymentsDead.SeedFrom(payments, 2)
		for _, queue := range []string{d.Dead.Name, paymentsDead.Name} {
			runOn(d, configured(d, own), dlq.Plan{Source: queue, Keep: true, Rules: []dlq.Rule{{Action: dlq.Archive, To: place}}})
		}
		d.Expect(runOn(d, configured(d, own), d.Redrive()), dlq.Outcomes{Sent: 5}, 0)

		d.Expect(runOn(d, configured(d, own), drilltest.FromStore(file, dlq.Redrive)), dlq.Outcomes{AlreadySent: 5}, 0)
		d.Expect(runOn(d, configured(d, own), drilltest.FromStore(filepath.Join(place, "queue=orders-dlq"), dlq.Redrive)), dlq.Outcomes{AlreadySent: 5}, 0)
		_, err := drilltest.AttemptPlan(d.T.Context(), configured(d, own), drilltest.FromStore(place, dlq.Redrive))
		if err == nil {
			t.Fatal("an archive of two ledgers was sent")
		}
		d.Mentions(err.Error(), "orders-dlq use dynamodb://undlq", "payments-dlq use the local ledger")
		if d.Holds(5, 0); len(payments.Arrivals()) != 0 {
			t.Error("the refused run sent messages")
		}
	})
}

func TestAReadOnlyQueueProtectsItsMessagesInAFile(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 3)
		engine, plan := configured(d, dlq.QueueConfig{ReadOnly: true}), drilltest.FromStore(received(d), dlq.Redrive)
		plan.Rules[0].To = d.Source.Name
		if _, err := drilltest.AttemptPlan(d.T.Context(), engine, plan); !errors.Is(err, dlq.ErrReadOnly) {
			t.Errorf("got %v", err)
		}
		d.Expect(&d.Prepare(engine, plan, dlq.PrepareOptions{DryRun: true}).Prediction, dlq.Outcomes{Sent: 3}, 0)

		d.Sandbox.Fail("sqs:GetQueueAttributes", sandbox.Fault{Err: sandbox.ErrDenied})
		plan.Rules[0].To = d.Source.ARN
		if _, err := drilltest.AttemptPlan(d.T.Context(), engine, plan); err == nil {
			t.Error("a queue that cannot be looked up was taken to be writable")
		}
		d.Holds(0, 3)
		// With no settings at stake, the right to send is enough.
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 3}, 0)
	})
}

func TestLapsComeFromTheQueuesLedger(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		createLedger(d)
		own := dlq.QueueConfig{Ledger: sharedLedger}
		d.Seed("poison")
		for lap := 1; lap <= 2; lap++ {
			runOn(d, configured(d, own), d.Redrive())
			d.Dead.Seed(sandbox.Message{ID: d.Source.Arrivals()[lap-1].ID, Body: "poison", SourceARN: d.Source.ARN})
		}
		for _, source := range []string{d.Dead.Name, received(d)} {
			snapshot, err := configured(d, own).Peek(d.T.Context(), dlq.PeekOptions{Source: source})
			d.Must(err)
			d.Sandbox.ResetCalls()
			regrouped, err := snapshot.Regroup(d.T.Context(), ".")
			d.Must(err)
			if got, again := snapshot.Causes[0].Laps, regrouped.Causes[0].Laps; got != 2 || again != 2 || len(d.Sandbox.CallCounts()) > 0 {
				t.Errorf("%s: %d laps, and %d after a regrouping that called %v; want 2", source, got, again, d.Sandbox.CallCounts())
			}
			d.Must(errors.Join(snapshot.Close(), regrouped.Close()))
		}
	})
}

func TestAResumeKeepsTheRunsLedger(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		createLedger(d)
		d.Seed("a")
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{InDoubt: 1}, 1)
		engine := d.Engine(func(o *dlq.Options) { o.Config.Defaults.Ledger = sharedLedger })
		if _, err := engine.PrepareResume(d.T.Context(), "", func(p *dlq.Plan) { p.Ledger = sharedLedger }, dlq.PrepareOptions{}); err == nil {
			t.Error("a resume changed its ledger")
		}
		proposal, err := engine.PrepareResume(d.T.Context(), "", nil, dlq.PrepareOptions{})
		result, err := drilltest.CarryOut(d.T.Context(), engine, proposal, err)
		d.Must(err)
		d.Expect(result, dlq.Outcomes{InDoubt: 1}, 1)
		d.Holds(1, 1)
	})
}
