package runner_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

// seedRepeats adds copies of each of n payloads, all first copies ahead of all repeats.
func seedRepeats(d *drilltest.Drill, n, copies int) {
	d.Dead.SeedN(n*copies, func(i int) sandbox.Message {
		return sandbox.Message{Body: fmt.Sprintf(`{"order":%d}`, i%n), SourceARN: d.Source.ARN, SentAt: time.Now().Add(time.Duration(i)*time.Second - time.Hour)}
	})
}

func deduped(d *drilltest.Drill, by string) dlq.Plan {
	plan := d.Redrive()
	plan.DedupeBy, plan.ArchiveTo = by, d.T.TempDir()
	return plan
}

// killAt lets a run make this many calls to AWS, where its ledger is too, and no more.
func killAt(d *drilltest.Drill, calls int, plan dlq.Plan) {
	var made atomic.Int64
	revive := d.Sandbox.Hook(func(sandbox.Call) *sandbox.Fault {
		if made.Add(1) > int64(calls) {
			return &sandbox.Fault{Err: sandbox.ErrDenied}
		}
		return nil
	})
	_, _ = drilltest.AttemptPlan(d.T.Context(), configured(d, dlq.QueueConfig{Ledger: sharedLedger}), plan)
	revive()
	time.Sleep(2 * dlq.DefaultVisibility)
}

func TestAKilledRunsDedupeDecisionsHoldOnAnotherMachine(t *testing.T) {
	midway := 0
	for calls := 20; calls < 260; calls += 15 {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			createLedger(d)
			seedRepeats(d, 15, 2)
			plan := deduped(d, ".order")
			plan.Rate = 10
			killAt(d, calls, plan)
			if arrived := len(d.Source.Arrivals()); arrived > 0 && d.Dead.Len() > 0 {
				midway++
			}
			engine := configured(d, dlq.QueueConfig{Ledger: sharedLedger})
			predicted := d.Prepare(engine, plan, dlq.PrepareOptions{DryRun: true}).Prediction
			result := runOn(d, engine, plan)
			if result.Outcomes != predicted.Outcomes || result.Outcomes.Left != result.Outcomes.InDoubt {
				t.Errorf("killed at call %d: got %+v, predicted %+v", calls, result.Outcomes, predicted.Outcomes)
			}
			arrived := len(d.Source.Arrivals())
			if d.Holds(arrived, result.Remaining); arrived < 15-result.Outcomes.InDoubt {
				t.Errorf("killed at call %d: only %d arrived", calls, arrived)
			}
		})
	}
	if midway < 3 {
		t.Errorf("only %d kills fell between the first send and the end", midway)
	}
}

func TestAnUnfinishedRunsConflictsStayConflicts(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Seed(`{"id":1,"v":1}`, `{"id":1,"v":2}`)
		plan := deduped(d, ".id")
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 1, Left: 1}, 1)
		d.Expect(d.Run(plan), dlq.Outcomes{Left: 1}, 1)
		plan.OnConflict = dlq.ChooseSend
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 1}, 0)

		// Now that the work is done, the same key is free again.
		d.Dead.Seed(sandbox.Message{Body: `{"id":1,"v":3}`, SourceARN: d.Source.ARN, SentAt: time.Now().Add(-time.Hour)})
		d.Expect(d.Run(deduped(d, ".id")), dlq.Outcomes{Sent: 1}, 0)
		d.Holds(3, 0)
	})
}

func TestAKeeperThatCameBackIsNoDuplicateOfItself(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		const order = `{"id":1}`
		d.Dead.SeedN(2, func(int) sandbox.Message {
			return sandbox.Message{Body: order, SourceARN: d.Source.ARN, SentAt: time.Now().Add(-time.Hour)}
		})
		plan := deduped(d, ".id")
		d.Seed(`{"id":1,"v":2}`) // The conflict keeps the run unfinished.
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 1, Duplicate: 1, Left: 1}, 1)
		sent := d.Source.Arrivals()[0]
		d.Dead.Seed(sandbox.Message{ID: sent.ID, Body: sent.Body, SourceARN: d.Source.ARN, SentAt: sent.SentAt})
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 1, Left: 1}, 1)
		sameBodies(t, sandbox.Bodies(d.Source.Arrivals()), sent.Body, sent.Body)
	})
}

func TestArchivedDuplicatesStayUnlessForced(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		seedRepeats(d, 4, 2)
		backup := d.Plan(dlq.Archive, d.T.TempDir())
		backup.Keep = true
		d.Run(backup)
		plan := deduped(d, ".")
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 4, Duplicate: 4}, 0)

		// The run's own archive says so in its lines, even to another machine. For a backup the ledger does.
		replay := drilltest.FromStore(plan.ArchiveTo, dlq.Redrive)
		result := runOn(d, configured(d, dlq.QueueConfig{}), replay)
		d.Expect(result, dlq.Outcomes{Left: 4}, 4)
		d.Mentions(result.LeftBecause[0].Label, "duplicate", "--force")
		d.Expect(d.Run(drilltest.FromStore(backup.Rules[0].To, dlq.Redrive)), dlq.Outcomes{AlreadySent: 4, Left: 4}, 4)
		d.Holds(4, 0)

		replay.Force = true
		d.Expect(d.Run(replay), dlq.Outcomes{Sent: 4}, 0)
		d.Expect(d.Run(replay), dlq.Outcomes{AlreadySent: 4}, 0)
	})
}
