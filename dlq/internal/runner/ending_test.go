package runner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

// redriveLoggedCause seeds 75 payments in three groups, logs an error for each, and redrives the commonest cause.
func redriveLoggedCause(d *drilltest.Drill, errorOf func(i int) string) (result *dlq.Result, logReads int) {
	group := d.Sandbox.LogGroup("/ecs/payments")
	d.Dead.SeedN(75, func(i int) sandbox.Message {
		group.Put("worker", time.Now(), fmt.Sprintf("ERROR payment pay-%d failed: %s", 730000+i, errorOf(i)))
		return sandbox.Message{Body: fmt.Sprintf(`{"paymentId":"pay-%d"}`, 730000+i), Group: fmt.Sprint(i % 3), SourceARN: d.Source.ARN}
	})
	time.Sleep(time.Second)
	snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name, Logs: []string{"/ecs/payments"}})
	d.Must(err)
	defer func() { _ = snapshot.Close() }()
	plan := d.Redrive()
	plan.Rules[0].Select.Causes = []string{snapshot.Causes[0].ID}
	before := d.Sandbox.Calls("logs:FilterLogEvents")
	return d.Run(plan), d.Sandbox.Calls("logs:FilterLogEvents") - before
}

func TestFIFOMessagesThatComeIntoViewGetTheirLoggedCause(t *testing.T) {
	drilltest.Run(t, "payments.fifo", func(d *drilltest.Drill) {
		result, logReads := redriveLoggedCause(d, func(int) string { return "GatewayTimeout: no answer from the bank" })
		d.Expect(result, dlq.Outcomes{Sent: 75}, 0)
		d.Holds(75, 0)
		byGroup := map[string][]string{}
		for _, m := range d.Source.Arrivals() {
			byGroup[m.Group] = append(byGroup[m.Group], m.Body)
		}
		for group, bodies := range byGroup {
			if !slices.IsSorted(bodies) {
				t.Errorf("group %s arrived as %q", group, bodies)
			}
		}
		if *result.InQueue != (dlq.Queued{}) || logReads > 20 {
			t.Errorf("%+v still queued, after %d log reads", *result.InQueue, logReads)
		}
	})
}

func TestAnEndingCountsWhatStaysAndOffersNoUselessResume(t *testing.T) {
	drilltest.Run(t, "payments.fifo", func(d *drilltest.Drill) {
		// The 13th of the first group has another cause, and so keeps the 12 behind it.
		result, _ := redriveLoggedCause(d, func(i int) string {
			if i == 36 {
				return "CardExpired: the card has expired"
			}
			return "GatewayTimeout: no answer from the bank"
		})
		d.Holds(62, 13)
		if want := (dlq.Queued{Total: 13, NotSelected: 1, NotDone: 7, NotReached: 5}); *result.InQueue != want || result.Complete || !result.NothingToResume {
			t.Errorf("%+v of %+v", *result.InQueue, *result)
		}
	})
}

func TestACompleteRunSaysWhatItDidNotCover(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 30)
		plan := d.Redrive()
		plan.Rules[0].Select.Where = []string{".n < 10"}
		if result := d.Run(plan); *result.InQueue != (dlq.Queued{Total: 20, NotSelected: 20}) || !result.OK() {
			t.Errorf("%+v of %+v", *result.InQueue, *result)
		}
	})
}

func TestAMessageThatTurnsUpAfterTheReadingIsNotForgotten(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 3)
		plan := d.Redrive()
		plan.Visibility, plan.Watch = 5*time.Second, time.Minute
		engine := d.Engine()
		proposal := d.Prepare(engine, plan, dlq.PrepareOptions{Survey: true})
		// Another reader has one message until the run has given up on it, and is only watching.
		d.Dead.Hold(1, 30*time.Second)
		run, err := engine.Start(d.T.Context(), proposal, dlq.RunOptions{})
		d.Must(err)
		if result := d.Wait(run); result.Complete || result.Outcomes != (dlq.Outcomes{Sent: 2, NotFound: 1}) {
			t.Errorf("%+v", *result)
		}
	})
}
