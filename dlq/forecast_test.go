package dlq_test

import (
	"context"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

type preparer func(*dlq.Engine, dlq.PrepareOptions) (*dlq.Proposal, error)

// wantForetold checks that the dry run, the confirmation and the run all give these outcomes.
func wantForetold(d *drilltest.Drill, prepare preparer, want dlq.Outcomes, complete bool) {
	d.T.Helper()
	check := func(kind string, got dlq.Result) {
		d.T.Helper()
		if got.Outcomes != want || got.Complete != complete {
			d.T.Errorf("the %s gives %+v, complete %t; want %+v, complete %t", kind, got.Outcomes, got.Complete, want, complete)
		}
	}
	engine := d.Engine()
	dry, err := prepare(engine, dlq.PrepareOptions{DryRun: true})
	d.Must(err)
	check("dry run", dry.Prediction)
	d.Must(dry.Close())
	proposal, err := prepare(engine, dlq.PrepareOptions{Survey: true})
	d.Must(err)
	check("confirmation", proposal.Prediction)
	result, err := drilltest.CarryOut(d.T.Context(), engine, proposal, nil)
	d.Must(err)
	check("run", *result)
}

func resuming(ctx context.Context, only dlq.Selection) preparer {
	return func(engine *dlq.Engine, options dlq.PrepareOptions) (*dlq.Proposal, error) {
		return engine.PrepareResume(ctx, "", func(plan *dlq.Plan) { plan.Only = only }, options)
	}
}

// interrupt runs a plan and stops it after a while.
func interrupt(d *drilltest.Drill, plan dlq.Plan, options dlq.PrepareOptions, after time.Duration) *dlq.Result {
	ctx, cancel := context.WithCancel(d.T.Context())
	defer cancel()
	engine := d.Engine()
	run, err := engine.Start(ctx, d.Prepare(engine, plan, options), dlq.RunOptions{})
	d.Must(err)
	time.Sleep(after)
	cancel()
	return d.Wait(run)
}

func TestAResumeForecastsEachRule(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 100)
		plan := dlq.Plan{Source: d.Dead.Name, Rate: 10, Rules: []dlq.Rule{
			{Action: dlq.Archive, To: t.TempDir(), Select: dlq.Selection{Limit: 2}}, {Action: dlq.Redrive},
		}}
		// Stopped before its first receive, the run has given no message a rule.
		stopReceives := d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:ReceiveMessage" {
				return &sandbox.Fault{Err: sandbox.ErrThrottled}
			}
			return nil
		})
		interrupt(d, plan, dlq.PrepareOptions{}, time.Second)
		stopReceives()
		wantForetold(d, resuming(d.T.Context(), dlq.Selection{}), dlq.Outcomes{Sent: 98, Archived: 2}, true)
	})
}

func TestAResumeNarrowedToOneIDForecastsOne(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 100)
		plan := d.Redrive()
		plan.Rate = 10
		sent := interrupt(d, plan, dlq.PrepareOptions{Survey: true}, time.Second).Outcomes.Sent
		one := dlq.Selection{IDs: []string{d.Dead.Messages()[0].ID}}
		wantForetold(d, resuming(d.T.Context(), one), dlq.Outcomes{Sent: sent + 1, Left: 99 - sent}, false)
	})
}

func TestAForecastLeavesOutWhatAnotherMachineHolds(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		_, err := idempotency.CreateTable(d.T.Context(), idempotency.TableOptions{AWS: d.Sandbox.Config(), Table: "ledger"})
		d.Must(err)
		d.Dead.SeedFrom(d.Source, 20)
		plan := d.Redrive()
		plan.Ledger, plan.Rate, plan.Visibility = "dynamodb://ledger", 1, 5*time.Second
		other := d.Engine(func(o *dlq.Options) { o.StateDir = t.TempDir() })
		holder, err := other.Start(d.T.Context(), d.Prepare(other, plan, dlq.PrepareOptions{}), dlq.RunOptions{})
		d.Must(err)
		time.Sleep(2500 * time.Millisecond)
		holder.Pause(true)
		time.Sleep(5 * time.Second)
		held := d.Dead.InFlight()
		if held == 0 {
			t.Error("the other machine holds nothing")
		}
		prepare := func(engine *dlq.Engine, options dlq.PrepareOptions) (*dlq.Proposal, error) {
			return engine.Prepare(d.T.Context(), plan, options)
		}
		wantForetold(d, prepare, dlq.Outcomes{Sent: d.Dead.Len() - held}, false)
		holder.Pause(false)
		d.Wait(holder)
		d.Holds(20, 0)
	})
}
