package dlq_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

const sharedLedger = "dynamodb://undlq"

func (d *drill) createLedger() {
	d.t.Helper()
	_, err := idempotency.CreateTable(d.t.Context(), idempotency.TableOptions{AWS: d.sb.Config(), Table: "undlq"})
	d.must(err)
}

// configured is an engine with settings for the dead-letter queue alone, and a state folder of its own.
func (d *drill) configured(own dlq.QueueConfig) *dlq.Engine {
	return d.engine(func(o *dlq.Options) {
		o.StateDir, o.Config.Queues = d.t.TempDir(), map[string]dlq.QueueConfig{d.dead.Name: own}
	})
}

// received saves the dead letters as `aws sqs receive-message` prints them, which names no queue.
func (d *drill) received() string {
	var messages []map[string]any
	for _, m := range d.dead.Messages() {
		messages = append(messages, map[string]any{"MessageId": m.ID, "Body": m.Body, "Attributes": map[string]string{"DeadLetterQueueSourceArn": m.SourceARN}})
	}
	data, err := json.Marshal(map[string]any{"Messages": messages})
	d.must(err)
	path := filepath.Join(d.t.TempDir(), "received.json")
	d.must(os.WriteFile(path, data, 0o600))
	return path
}

func (d *drill) runOn(engine *dlq.Engine, plan dlq.Plan) *dlq.Result {
	d.t.Helper()
	result, err := attemptPlan(d.t.Context(), engine, plan)
	d.must(err)
	return result
}

func TestAMessagesOwnQueuePicksItsLedger(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.createLedger()
		own := dlq.QueueConfig{Ledger: sharedLedger}
		d.dead.SeedFrom(d.source, 5)
		file, place := d.received(), d.t.TempDir()
		payments, paymentsDead := d.sb.CreatePair("payments")
		paymentsDead.SeedFrom(payments, 2)
		for _, queue := range []string{d.dead.Name, paymentsDead.Name} {
			d.runOn(d.configured(own), dlq.Plan{Source: queue, Keep: true, Rules: []dlq.Rule{{Action: dlq.Archive, To: place}}})
		}
		d.expect(d.runOn(d.configured(own), d.redrive()), dlq.Outcomes{Sent: 5}, 0)

		d.expect(d.runOn(d.configured(own), fromStore(file, dlq.Redrive)), dlq.Outcomes{AlreadySent: 5}, 0)
		d.expect(d.runOn(d.configured(own), fromStore(filepath.Join(place, "queue=orders-dlq"), dlq.Redrive)), dlq.Outcomes{AlreadySent: 5}, 0)
		_, err := attemptPlan(d.t.Context(), d.configured(own), fromStore(place, dlq.Redrive))
		if err == nil {
			t.Fatal("an archive of two ledgers was sent")
		}
		d.mentions(err.Error(), "orders-dlq use dynamodb://undlq", "payments-dlq use the local ledger")
		if d.holds(5, 0); len(payments.Arrivals()) != 0 {
			t.Error("the refused run sent messages")
		}
	})
}

func TestAReadOnlyQueueProtectsItsMessagesInAFile(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 3)
		engine, plan := d.configured(dlq.QueueConfig{ReadOnly: true}), fromStore(d.received(), dlq.Redrive)
		plan.Rules[0].To = d.source.Name
		if _, err := attemptPlan(d.t.Context(), engine, plan); !errors.Is(err, dlq.ErrReadOnly) {
			t.Errorf("got %v", err)
		}
		d.expect(&d.prepare(engine, plan, dlq.PrepareOptions{DryRun: true}).Prediction, dlq.Outcomes{Sent: 3}, 0)

		d.sb.Fail("sqs:GetQueueAttributes", sandbox.Fault{Err: sandbox.ErrDenied})
		plan.Rules[0].To = d.source.ARN
		if _, err := attemptPlan(d.t.Context(), engine, plan); err == nil {
			t.Error("a queue that cannot be looked up was taken to be writable")
		}
		d.holds(0, 3)
		// With no settings at stake, the right to send is enough.
		d.expect(d.run(plan), dlq.Outcomes{Sent: 3}, 0)
	})
}

func TestLapsComeFromTheQueuesLedger(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.createLedger()
		own := dlq.QueueConfig{Ledger: sharedLedger}
		d.seed("poison")
		for lap := 1; lap <= 2; lap++ {
			d.runOn(d.configured(own), d.redrive())
			d.dead.Seed(sandbox.Message{ID: d.source.Arrivals()[lap-1].ID, Body: "poison", SourceARN: d.source.ARN})
		}
		for _, source := range []string{d.dead.Name, d.received()} {
			snapshot, err := d.configured(own).Peek(d.t.Context(), dlq.PeekOptions{Source: source})
			d.must(err)
			d.sb.ResetCalls()
			regrouped, err := snapshot.Regroup(d.t.Context(), ".")
			d.must(err)
			if got, again := snapshot.Causes[0].Laps, regrouped.Causes[0].Laps; got != 2 || again != 2 || len(d.sb.CallCounts()) > 0 {
				t.Errorf("%s: %d laps, and %d after a regrouping that called %v; want 2", source, got, again, d.sb.CallCounts())
			}
			d.must(errors.Join(snapshot.Close(), regrouped.Close()))
		}
	})
}

func TestAResumeKeepsTheRunsLedger(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.createLedger()
		d.seed("a")
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
		d.expect(d.run(d.redrive()), dlq.Outcomes{InDoubt: 1}, 1)
		engine := d.engine(func(o *dlq.Options) { o.Config.Defaults.Ledger = sharedLedger })
		if _, err := engine.PrepareResume(d.t.Context(), "", func(p *dlq.Plan) { p.Ledger = sharedLedger }, dlq.PrepareOptions{}); err == nil {
			t.Error("a resume changed its ledger")
		}
		proposal, err := engine.PrepareResume(d.t.Context(), "", nil, dlq.PrepareOptions{})
		result, err := carryOut(d.t.Context(), engine, proposal, err)
		d.must(err)
		d.expect(result, dlq.Outcomes{InDoubt: 1}, 1)
		d.holds(1, 1)
	})
}
