package runner_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestRedriveKeepsBytesAndFindsEachSource(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		other := d.Sandbox.CreateQueue("refunds", sandbox.QueueOptions{DeadLetter: d.Dead})
		odd := sandbox.Message{Body: " é\t\r\n{", SourceARN: other.ARN, Group: "tenant", TraceHeader: "Root=1-5759e988-bd862e3fe1be46a994272793",
			Attributes: map[string]dlq.Attribute{
				"n": {DataType: "Number.int", StringValue: "7"}, "b": {DataType: "Binary", BinaryValue: []byte{0, 0xff}},
			}}
		d.Dead.Seed(odd)
		d.Dead.SeedFrom(d.Source, 30)
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 31}, 0)
		d.Holds(30, 0)
		got := other.Arrivals()[0]
		if got.Body != odd.Body || got.Group != odd.Group || got.TraceHeader != odd.TraceHeader || !cmp.Equal(got.Attributes, odd.Attributes) {
			t.Errorf("arrived as %+v", got)
		}
	})
}

func TestLargeMessagesArePackedByBytes(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		for i := range 10 {
			d.Seed(fmt.Sprint(i, strings.Repeat("x", 200<<10)))
		}
		plan := d.Redrive()
		plan.Rate = dlq.MaxRate
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 10}, 0)
		d.Holds(10, 0)
	})
}

func TestEmptyQueueIsDoneButEmptySelectionIsNot(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		if result := d.Run(d.Redrive()); !result.OK() {
			t.Errorf("empty queue: %+v", result)
		}
		d.Dead.SeedFrom(d.Source, 3)
		plan := d.Redrive()
		plan.Rules[0].Select.Where = []string{".n > 9"}
		if result := d.Run(plan); result.OK() || !result.MatchedNothing {
			t.Errorf("empty selection: %+v", result)
		}
		d.Holds(0, 3)
	})
}

func TestSelections(t *testing.T) {
	for name, c := range map[string]struct {
		selection func(ids []string) dlq.Selection
		want      dlq.Outcomes
	}{
		"where":                {func([]string) dlq.Selection { return dlq.Selection{Where: []string{".n < 3", ".n > 37"}} }, dlq.Outcomes{Sent: 5}},
		"limit":                {func([]string) dlq.Selection { return dlq.Selection{Limit: 13} }, dlq.Outcomes{Sent: 13}},
		"limit counts matches": {func([]string) dlq.Selection { return dlq.Selection{Where: []string{".n >= 30"}, Limit: 4} }, dlq.Outcomes{Sent: 4}},
		"ids":                  {func(ids []string) dlq.Selection { return dlq.Selection{IDs: []string{ids[7], ids[39], "gone"}} }, dlq.Outcomes{Sent: 2, NotFound: 1}},
		"ids and where":        {func(ids []string) dlq.Selection { return dlq.Selection{IDs: ids[:9], Where: []string{".n > 5"}} }, dlq.Outcomes{Sent: 3}},
	} {
		for _, survey := range []bool{false, true} {
			t.Run(fmt.Sprint(name, survey), func(t *testing.T) {
				drilltest.Run(t, "orders", func(d *drilltest.Drill) {
					plan := d.Redrive()
					plan.Rules[0].Select = c.selection(d.Dead.SeedFrom(d.Source, 40))
					d.Expect(&d.Prepare(d.Engine(), plan, dlq.PrepareOptions{DryRun: true}).Prediction, c.want, c.want.NotFound)
					d.Expect(d.Wait(d.Start(plan, dlq.RunOptions{Attended: survey})), c.want, c.want.NotFound)
					d.Holds(c.want.Sent, 40-c.want.Sent)
				})
			})
		}
	}
}

func TestFirstRuleWinsAndOnlyNarrowsThemAll(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 20)
		d.Expect(d.Run(dlq.Plan{Source: d.Dead.ARN, Only: dlq.Selection{Where: []string{".n % 2 == 0"}}, Rules: []dlq.Rule{
			{Action: dlq.Leave, Select: dlq.Selection{Where: []string{".n < 4"}}},
			{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".n < 10"}}},
			{Action: dlq.Redrive},
		}}), dlq.Outcomes{Archived: 3, Sent: 5}, 0)
		d.Holds(5, 12)
	})
}

func TestCauseSelectsWhatWasShownAndCanBeRunAgain(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Seed("bad 1", "bad 2", "bad 3", `{"a":1}`)
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
		d.Must(err)
		d.Must(snapshot.Close())
		d.Seed("bad 4")
		plan := d.Redrive()
		plan.Rules[0].Select = dlq.Selection{Causes: []string{snapshot.Causes[0].ID}, Limit: 2}
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 2}, 0)
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 1}, 0)
		plan.Rules[0].Select.Limit = 0
		d.Expect(d.Run(plan), dlq.Outcomes{AlreadySent: 3}, 0)
		d.Holds(3, 2)
	})
}

func TestLaterArrivalsAreLeftAlone(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 20)
		engine := d.Engine()
		proposal := d.Prepare(engine, d.Redrive(), dlq.PrepareOptions{Survey: true})
		d.Dead.SeedN(100, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint("late ", i), SourceARN: d.Source.ARN}
		})
		result, err := drilltest.CarryOut(d.T.Context(), engine, proposal, nil)
		d.Must(err)
		d.Expect(result, dlq.Outcomes{Sent: 20}, 0)
		d.Holds(20, 100)
	})
}

func TestRunEndsOnAQueueThatKeepsFilling(t *testing.T) {
	drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{ClockSkew: -time.Hour, Latency: 20 * time.Millisecond})
		d.Dead.SeedFrom(d.Source, 30)
		run := d.Start(d.Redrive(), dlq.RunOptions{})
		time.Sleep(time.Second)
		for n := 0; run.Progress().Phase != dlq.PhaseFinished; n++ {
			d.Dead.Seed(sandbox.Message{Body: "late", Group: fmt.Sprint(n), SentAt: d.Sandbox.Now(), SourceARN: d.Source.ARN})
			time.Sleep(100 * time.Millisecond)
		}
		d.Expect(d.Wait(run), dlq.Outcomes{Sent: 30}, 0)
	})
}

func TestRunStopsWhenItMeetsFarMoreThanItShowed(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 5)
		engine := d.Engine()
		proposal := d.Prepare(engine, d.Redrive(), dlq.PrepareOptions{})
		d.Dead.SeedFrom(d.Source, 1000)
		result, err := drilltest.CarryOut(d.T.Context(), engine, proposal, nil)
		d.Must(err)
		d.Mentions(result.StoppedBecause, "showed about 5")
		if result.Complete || result.Outcomes.Sent+d.Dead.Len() != 1005 || result.Outcomes.Sent > 110 {
			t.Errorf("%+v", result)
		}
	})
}

func TestRateIsSteadyAndCanBePausedAndChanged(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
		d.Dead.SeedFrom(d.Source, 1500)
		plan := d.Redrive()
		plan.Rate = 100
		run := d.Start(plan, dlq.RunOptions{})
		sentIn := func(period time.Duration) int {
			before := len(d.Source.Arrivals())
			time.Sleep(period)
			return len(d.Source.Arrivals()) - before
		}
		sentIn(1505 * time.Millisecond)
		for range 5 {
			if n := sentIn(time.Second); n != 100 {
				t.Errorf("%d in a second at rate 100", n)
			}
		}
		run.Pause(true)
		sentIn(time.Second)
		if n := sentIn(2 * time.Minute); n != 0 || run.Progress().Phase != dlq.PhasePaused || d.Dead.InFlight() != d.Dead.Len() {
			t.Errorf("%d sent while paused; %d of %d held", n, d.Dead.InFlight(), d.Dead.Len())
		}
		run.SetRate(10)
		run.Pause(false)
		if n := sentIn(10 * time.Second); n < 99 || n > 102 {
			t.Errorf("%d in 10 s at rate 10", n)
		}
		run.SetRate(dlq.MaxRate)
		d.Expect(d.Wait(run), dlq.Outcomes{Sent: 1500}, 0)
		d.Holds(1500, 0)
	})
}

func TestKeepCopiesOncePerDestination(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		staging := d.Sandbox.CreateQueue("staging", sandbox.QueueOptions{})
		d.Dead.SeedFrom(d.Source, 12)
		plan := d.Plan(dlq.Redrive, staging.Name)
		plan.Keep = true
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 12}, 0)
		d.Expect(d.Run(plan), dlq.Outcomes{AlreadySent: 12}, 0)
		d.Holds(0, 12)
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 12}, 0)
		if d.Holds(12, 0); staging.Len() != 12 {
			t.Errorf("%d copies", staging.Len())
		}
	})
}

func TestDryRunRecordsNothing(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 5)
		engine := d.Engine(func(o *dlq.Options) { o.ReadOnly = true })
		place := filepath.Join(t.TempDir(), "out")
		proposal := d.Prepare(engine, d.Plan(dlq.Archive, place), dlq.PrepareOptions{DryRun: true})
		d.Expect(&proposal.Prediction, dlq.Outcomes{Archived: 5}, 0)
		if _, err := engine.Start(d.T.Context(), proposal, dlq.RunOptions{}); !errors.Is(err, dlq.ErrReadOnly) {
			t.Errorf("start in read-only mode: %v", err)
		}
		if _, err := engine.Prepare(d.T.Context(), d.Redrive(), dlq.PrepareOptions{}); !errors.Is(err, dlq.ErrReadOnly) {
			t.Errorf("prepare in read-only mode: %v", err)
		}
		d.Holds(0, 5)
		for _, path := range []string{place, filepath.Join(d.State, "ledger.db"), filepath.Join(d.State, "runs")} {
			if _, err := os.Stat(path); err == nil {
				t.Errorf("%s was created", path)
			}
		}
	})
}

func TestRefusalsChangeNothing(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 200)
		d.Refuses(d.Plan(dlq.Redrive, "nowhere"), "nowhere", "us-east-1")
		d.Refuses(d.Plan(dlq.Redrive, d.Dead.Name), d.Dead.Name)
		d.Refuses(d.Plan(dlq.Archive, "s3://no-bucket/x"), "no-bucket")
		d.Refuses(dlq.Plan{Source: strings.Replace(d.Dead.ARN, "us-east-1", "eu-west-1", 1), Rules: d.Redrive().Rules}, "eu-west-1")
		d.Refuses(dlq.Plan{Source: d.Source.Name, Rules: d.Redrive().Rules}, "--force")

		plan := d.Redrive()
		plan.Expect = new(199)
		d.Refuses(plan, "200", "199")

		d.Source.Update(func(o *sandbox.QueueOptions) { o.KeyError = "KMS.AccessDeniedException" })
		d.Refuses(d.Redrive(), "sqs:SendMessage", "kms:", d.Source.Name)

		d.Source.Update(func(o *sandbox.QueueOptions) { o.KeyError = "" })
		d.Must(d.Dead.StartMove(1))
		if _, err := drilltest.AttemptPlan(d.T.Context(), d.Engine(), d.Redrive()); err == nil || !strings.Contains(err.Error(), "move cancel") {
			t.Errorf("during a move task: %v", err)
		}
	})
}

func TestDeniedOptionalCallsOnlyWarn(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 5)
		d.Sandbox.Deny("sts:GetCallerIdentity", "lambda:ListEventSourceMappings", "sqs:ListMessageMoveTasks", "sqs:ListDeadLetterSourceQueues")
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 5}, 0)
		d.Mentions(strings.Join(d.Warnings, "\n"), "sts:GetCallerIdentity", "lambda:ListEventSourceMappings", "sqs:ListMessageMoveTasks")
	})
}

func TestBadStateStopsTheRunBeforeAnyReceive(t *testing.T) {
	for name, c := range map[string]struct{ file, content, want string }{
		"damaged ledger": {"ledger.db", strings.Repeat("not a database ", 100), "damaged"},
		"unwritable":     {"runs", "a file where a folder belongs", "UNDLQ_STATE_DIR"},
	} {
		t.Run(name, func(t *testing.T) {
			drilltest.Run(t, "orders", func(d *drilltest.Drill) {
				d.Dead.SeedFrom(d.Source, 5)
				d.Must(os.WriteFile(filepath.Join(d.State, c.file), []byte(c.content), 0o600))
				if d.Refuses(d.Redrive(), c.want); d.Sandbox.Calls("sqs:ReceiveMessage") > 0 {
					t.Error("messages were received")
				}
			})
		})
	}
}

func TestSelectiveRunPastTheInFlightLimitSaysWhatItMissed(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.Update(func(o *sandbox.QueueOptions) { o.InFlightLimit = 50 })
		d.Dead.SeedFrom(d.Source, 200)
		plan := d.Redrive()
		plan.Rules[0].Select.Where = []string{".n % 2 == 0"}
		result := d.Run(plan)
		if result.Complete || result.Unreached != 200-result.Outcomes.Sent-50 {
			t.Errorf("%+v", result)
		}
		d.Mentions(strings.Join(result.Advice, "\n"), "undlq archive orders-dlq")

		plan.Source = t.TempDir()
		d.Expect(d.Run(d.Plan(dlq.Archive, plan.Source)), dlq.Outcomes{Archived: 200 - result.Outcomes.Sent}, 0)
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 100 - result.Outcomes.Sent}, 0)
		d.Holds(100, 0)
	})
}
