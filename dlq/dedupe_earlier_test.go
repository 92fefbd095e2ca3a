package dlq_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// seedRepeats adds copies of each of n payloads, all first copies ahead of all repeats.
func (d *drill) seedRepeats(n, copies int) {
	d.dead.SeedN(n*copies, func(i int) sandbox.Message {
		return sandbox.Message{Body: fmt.Sprintf(`{"order":%d}`, i%n), SourceARN: d.source.ARN, SentAt: time.Now().Add(time.Duration(i)*time.Second - time.Hour)}
	})
}

func (d *drill) deduped(by string) dlq.Plan {
	plan := d.redrive()
	plan.DedupeBy, plan.ArchiveTo = by, d.t.TempDir()
	return plan
}

// killAt lets a run make this many calls to AWS, where its ledger is too, and no more.
func (d *drill) killAt(calls int, plan dlq.Plan) {
	revive := d.sb.Hook(func(sandbox.Call) *sandbox.Fault {
		if calls--; calls < 0 {
			return &sandbox.Fault{Err: sandbox.ErrDenied}
		}
		return nil
	})
	_, _ = attemptPlan(d.t.Context(), d.configured(dlq.QueueConfig{Ledger: sharedLedger}), plan)
	revive()
	time.Sleep(2 * dlq.DefaultVisibility)
}

func TestAKilledRunsDedupeDecisionsHoldOnAnotherMachine(t *testing.T) {
	midway := 0
	for calls := 20; calls < 260; calls += 15 {
		inDrill(t, "orders", func(d *drill) {
			d.createLedger()
			d.seedRepeats(15, 2)
			plan := d.deduped(".order")
			plan.Rate = 10
			d.killAt(calls, plan)
			if arrived := len(d.source.Arrivals()); arrived > 0 && d.dead.Len() > 0 {
				midway++
			}
			engine := d.configured(dlq.QueueConfig{Ledger: sharedLedger})
			predicted := d.prepare(engine, plan, dlq.PrepareOptions{DryRun: true}).Prediction
			result := d.runOn(engine, plan)
			if result.Outcomes != predicted.Outcomes || result.Outcomes.Left != result.Outcomes.InDoubt {
				t.Errorf("killed at call %d: got %+v, predicted %+v", calls, result.Outcomes, predicted.Outcomes)
			}
			arrived := len(d.source.Arrivals())
			if d.holds(arrived, result.Remaining); arrived < 15-result.Outcomes.InDoubt {
				t.Errorf("killed at call %d: only %d arrived", calls, arrived)
			}
		})
	}
	if midway < 3 {
		t.Errorf("only %d kills fell between the first send and the end", midway)
	}
}

func TestAnUnfinishedRunsConflictsStayConflicts(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.seed(`{"id":1,"v":1}`, `{"id":1,"v":2}`)
		plan := d.deduped(".id")
		d.expect(d.run(plan), dlq.Outcomes{Sent: 1, Left: 1}, 1)
		d.expect(d.run(plan), dlq.Outcomes{Left: 1}, 1)
		plan.OnConflict = dlq.ChooseSend
		d.expect(d.run(plan), dlq.Outcomes{Sent: 1}, 0)

		// Now that the work is done, the same key is free again.
		d.dead.Seed(sandbox.Message{Body: `{"id":1,"v":3}`, SourceARN: d.source.ARN, SentAt: time.Now().Add(-time.Hour)})
		d.expect(d.run(d.deduped(".id")), dlq.Outcomes{Sent: 1}, 0)
		d.holds(3, 0)
	})
}

func TestAKeeperThatCameBackIsNoDuplicateOfItself(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		const order = `{"id":1}`
		d.dead.SeedN(2, func(int) sandbox.Message {
			return sandbox.Message{Body: order, SourceARN: d.source.ARN, SentAt: time.Now().Add(-time.Hour)}
		})
		plan := d.deduped(".id")
		d.seed(`{"id":1,"v":2}`) // The conflict keeps the run unfinished.
		d.expect(d.run(plan), dlq.Outcomes{Sent: 1, Duplicate: 1, Left: 1}, 1)
		sent := d.source.Arrivals()[0]
		d.dead.Seed(sandbox.Message{ID: sent.ID, Body: sent.Body, SourceARN: d.source.ARN, SentAt: sent.SentAt})
		d.expect(d.run(plan), dlq.Outcomes{Sent: 1, Left: 1}, 1)
		sameBodies(t, sandbox.Bodies(d.source.Arrivals()), sent.Body, sent.Body)
	})
}

func TestArchivedDuplicatesStayUnlessForced(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.seedRepeats(4, 2)
		backup := d.plan(dlq.Archive, d.t.TempDir())
		backup.Keep = true
		d.run(backup)
		plan := d.deduped(".")
		d.expect(d.run(plan), dlq.Outcomes{Sent: 4, Duplicate: 4}, 0)

		// The run's own archive says so in its lines, even to another machine. For a backup the ledger does.
		replay := fromStore(plan.ArchiveTo, dlq.Redrive)
		result := d.runOn(d.configured(dlq.QueueConfig{}), replay)
		d.expect(result, dlq.Outcomes{Left: 4}, 4)
		d.mentions(result.LeftBecause[0].Label, "duplicate", "--force")
		d.expect(d.run(fromStore(backup.Rules[0].To, dlq.Redrive)), dlq.Outcomes{AlreadySent: 4, Left: 4}, 4)
		d.holds(4, 0)

		replay.Force = true
		d.expect(d.run(replay), dlq.Outcomes{Sent: 4}, 0)
		d.expect(d.run(replay), dlq.Outcomes{AlreadySent: 4}, 0)
	})
}
