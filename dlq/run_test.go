package dlq_test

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
	"github.com/undlq/undlq/internal/sandbox"
)

func TestRedriveKeepsBytesAndFindsEachSource(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		other := d.sb.CreateQueue("refunds", sandbox.QueueOptions{DeadLetter: d.dead})
		odd := sandbox.Message{Body: " é\t\r\n{", SourceARN: other.ARN, Group: "tenant", TraceHeader: "Root=1-5759e988-bd862e3fe1be46a994272793",
			Attributes: map[string]dlq.Attribute{
				"n": {DataType: "Number.int", StringValue: "7"}, "b": {DataType: "Binary", BinaryValue: []byte{0, 0xff}},
			}}
		d.dead.Seed(odd)
		d.dead.SeedFrom(d.source, 30)
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 31}, 0)
		d.holds(30, 0)
		got := other.Arrivals()[0]
		if got.Body != odd.Body || got.Group != odd.Group || got.TraceHeader != odd.TraceHeader || !cmp.Equal(got.Attributes, odd.Attributes) {
			t.Errorf("arrived as %+v", got)
		}
	})
}

func TestLargeMessagesArePackedByBytes(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		for i := range 10 {
			d.seed(fmt.Sprint(i, strings.Repeat("x", 200<<10)))
		}
		plan := d.redrive()
		plan.Rate = dlq.MaxRate
		d.expect(d.run(plan), dlq.Outcomes{Sent: 10}, 0)
		d.holds(10, 0)
	})
}

func TestEmptyQueueIsDoneButEmptySelectionIsNot(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		if result := d.run(d.redrive()); !result.OK() {
			t.Errorf("empty queue: %+v", result)
		}
		d.dead.SeedFrom(d.source, 3)
		plan := d.redrive()
		plan.Rules[0].Select.Where = []string{".n > 9"}
		if result := d.run(plan); result.OK() || !result.MatchedNothing {
			t.Errorf("empty selection: %+v", result)
		}
		d.holds(0, 3)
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
				inDrill(t, "orders", func(d *drill) {
					plan := d.redrive()
					plan.Rules[0].Select = c.selection(d.dead.SeedFrom(d.source, 40))
					d.expect(&d.prepare(d.engine(), plan, dlq.PrepareOptions{DryRun: true}).Prediction, c.want, c.want.NotFound)
					d.expect(d.wait(d.start(plan, dlq.RunOptions{Attended: survey})), c.want, c.want.NotFound)
					d.holds(c.want.Sent, 40-c.want.Sent)
				})
			})
		}
	}
}

func TestFirstRuleWinsAndOnlyNarrowsThemAll(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 20)
		d.expect(d.run(dlq.Plan{Source: d.dead.ARN, Only: dlq.Selection{Where: []string{".n % 2 == 0"}}, Rules: []dlq.Rule{
			{Action: dlq.Leave, Select: dlq.Selection{Where: []string{".n < 4"}}},
			{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".n < 10"}}},
			{Action: dlq.Redrive},
		}}), dlq.Outcomes{Archived: 3, Sent: 5}, 0)
		d.holds(5, 12)
	})
}

func TestCauseSelectsWhatWasShownAndCanBeRunAgain(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.seed("bad 1", "bad 2", "bad 3", `{"a":1}`)
		snapshot, err := d.engine().Peek(d.t.Context(), dlq.PeekOptions{Source: d.dead.Name})
		d.must(err)
		d.must(snapshot.Close())
		d.seed("bad 4")
		plan := d.redrive()
		plan.Rules[0].Select = dlq.Selection{Causes: []string{snapshot.Causes[0].ID}, Limit: 2}
		d.expect(d.run(plan), dlq.Outcomes{Sent: 2}, 0)
		d.expect(d.run(plan), dlq.Outcomes{Sent: 1}, 0)
		plan.Rules[0].Select.Limit = 0
		d.expect(d.run(plan), dlq.Outcomes{AlreadySent: 3}, 0)
		d.holds(3, 2)
	})
}

func TestLaterArrivalsAreLeftAlone(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 20)
		engine := d.engine()
		proposal := d.prepare(engine, d.redrive(), dlq.PrepareOptions{Survey: true})
		d.dead.SeedN(100, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint("late ", i), SourceARN: d.source.ARN}
		})
		result, err := carryOut(d.t.Context(), engine, proposal, nil)
		d.must(err)
		d.expect(result, dlq.Outcomes{Sent: 20}, 0)
		d.holds(20, 100)
	})
}

func TestRunEndsOnAQueueThatKeepsFilling(t *testing.T) {
	inDrill(t, "orders.fifo", func(d *drill) {
		d.sb.SetConditions(sandbox.Conditions{ClockSkew: -time.Hour, Latency: 20 * time.Millisecond})
		d.dead.SeedFrom(d.source, 30)
		run := d.start(d.redrive(), dlq.RunOptions{})
		time.Sleep(time.Second)
		for n := 0; run.Progress().Phase != dlq.PhaseFinished; n++ {
			d.dead.Seed(sandbox.Message{Body: "late", Group: fmt.Sprint(n), SentAt: d.sb.Now(), SourceARN: d.source.ARN})
			time.Sleep(100 * time.Millisecond)
		}
		d.expect(d.wait(run), dlq.Outcomes{Sent: 30}, 0)
	})
}

func TestRunStopsWhenItMeetsFarMoreThanItShowed(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 5)
		engine := d.engine()
		proposal := d.prepare(engine, d.redrive(), dlq.PrepareOptions{})
		d.dead.SeedFrom(d.source, 1000)
		result, err := carryOut(d.t.Context(), engine, proposal, nil)
		d.must(err)
		d.mentions(result.StoppedBecause, "showed about 5")
		if result.Complete || result.Outcomes.Sent+d.dead.Len() != 1005 || result.Outcomes.Sent > 110 {
			t.Errorf("%+v", result)
		}
	})
}

func TestRateIsSteadyAndCanBePausedAndChanged(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
		d.dead.SeedFrom(d.source, 1500)
		plan := d.redrive()
		plan.Rate = 100
		run := d.start(plan, dlq.RunOptions{})
		sentIn := func(period time.Duration) int {
			before := len(d.source.Arrivals())
			time.Sleep(period)
			return len(d.source.Arrivals()) - before
		}
		sentIn(1505 * time.Millisecond)
		for range 5 {
			if n := sentIn(time.Second); n != 100 {
				t.Errorf("%d in a second at rate 100", n)
			}
		}
		run.Pause(true)
		sentIn(time.Second)
		if n := sentIn(2 * time.Minute); n != 0 || run.Progress().Phase != dlq.PhasePaused || d.dead.InFlight() != d.dead.Len() {
			t.Errorf("%d sent while paused; %d of %d held", n, d.dead.InFlight(), d.dead.Len())
		}
		run.SetRate(10)
		run.Pause(false)
		if n := sentIn(10 * time.Second); n < 99 || n > 102 {
			t.Errorf("%d in 10 s at rate 10", n)
		}
		run.SetRate(dlq.MaxRate)
		d.expect(d.wait(run), dlq.Outcomes{Sent: 1500}, 0)
		d.holds(1500, 0)
	})
}

func TestKeepCopiesOncePerDestination(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		staging := d.sb.CreateQueue("staging", sandbox.QueueOptions{})
		d.dead.SeedFrom(d.source, 12)
		plan := d.plan(dlq.Redrive, staging.Name)
		plan.Keep = true
		d.expect(d.run(plan), dlq.Outcomes{Sent: 12}, 0)
		d.expect(d.run(plan), dlq.Outcomes{AlreadySent: 12}, 0)
		d.holds(0, 12)
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 12}, 0)
		if d.holds(12, 0); staging.Len() != 12 {
			t.Errorf("%d copies", staging.Len())
		}
	})
}

func TestDryRunRecordsNothing(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 5)
		engine := d.engine(func(o *dlq.Options) { o.ReadOnly = true })
		place := filepath.Join(t.TempDir(), "out")
		proposal := d.prepare(engine, d.plan(dlq.Archive, place), dlq.PrepareOptions{DryRun: true})
		d.expect(&proposal.Prediction, dlq.Outcomes{Archived: 5}, 0)
		if _, err := engine.Start(d.t.Context(), proposal, dlq.RunOptions{}); !errors.Is(err, dlq.ErrReadOnly) {
			t.Errorf("start in read-only mode: %v", err)
		}
		if _, err := engine.Prepare(d.t.Context(), d.redrive(), dlq.PrepareOptions{}); !errors.Is(err, dlq.ErrReadOnly) {
			t.Errorf("prepare in read-only mode: %v", err)
		}
		d.holds(0, 5)
		for _, path := range []string{place, filepath.Join(d.state, "ledger.db"), filepath.Join(d.state, "runs")} {
			if _, err := os.Stat(path); err == nil {
				t.Errorf("%s was created", path)
			}
		}
	})
}

func TestRefusalsChangeNothing(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 200)
		d.refuses(d.plan(dlq.Redrive, "nowhere"), "nowhere", "us-east-1")
		d.refuses(d.plan(dlq.Redrive, d.dead.Name), d.dead.Name)
		d.refuses(d.plan(dlq.Archive, "s3://no-bucket/x"), "no-bucket")
		d.refuses(dlq.Plan{Source: strings.Replace(d.dead.ARN, "us-east-1", "eu-west-1", 1), Rules: d.redrive().Rules}, "eu-west-1")
		d.refuses(dlq.Plan{Source: d.source.Name, Rules: d.redrive().Rules}, "--force")

		plan := d.redrive()
		plan.Expect = new(199)
		d.refuses(plan, "200", "199")

		d.source.Update(func(o *sandbox.QueueOptions) { o.KeyError = "KMS.AccessDeniedException" })
		d.refuses(d.redrive(), "sqs:SendMessage", "kms:", d.source.Name)

		d.source.Update(func(o *sandbox.QueueOptions) { o.KeyError = "" })
		d.must(d.dead.StartMove(1))
		if _, err := attemptPlan(d.t.Context(), d.engine(), d.redrive()); err == nil || !strings.Contains(err.Error(), "move cancel") {
			t.Errorf("during a move task: %v", err)
		}
	})
}

func TestDeniedOptionalCallsOnlyWarn(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 5)
		d.sb.Deny("sts:GetCallerIdentity", "lambda:ListEventSourceMappings", "sqs:ListMessageMoveTasks", "sqs:ListDeadLetterSourceQueues")
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 5}, 0)
		d.mentions(strings.Join(d.warnings, "\n"), "sts:GetCallerIdentity", "lambda:ListEventSourceMappings", "sqs:ListMessageMoveTasks")
	})
}

func TestBadStateStopsTheRunBeforeAnyReceive(t *testing.T) {
	for name, c := range map[string]struct{ file, content, want string }{
		"damaged ledger": {"ledger.db", strings.Repeat("not a database ", 100), "damaged"},
		"unwritable":     {"runs", "a file where a folder belongs", "UNDLQ_STATE_DIR"},
	} {
		t.Run(name, func(t *testing.T) {
			inDrill(t, "orders", func(d *drill) {
				d.dead.SeedFrom(d.source, 5)
				d.must(os.WriteFile(filepath.Join(d.state, c.file), []byte(c.content), 0o600))
				if d.refuses(d.redrive(), c.want); d.sb.Calls("sqs:ReceiveMessage") > 0 {
					t.Error("messages were received")
				}
			})
		})
	}
}

func TestSelectiveRunPastTheInFlightLimitSaysWhatItMissed(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.Update(func(o *sandbox.QueueOptions) { o.InFlightLimit = 50 })
		d.dead.SeedFrom(d.source, 200)
		plan := d.redrive()
		plan.Rules[0].Select.Where = []string{".n % 2 == 0"}
		result := d.run(plan)
		if result.Complete || result.Unreached != 200-result.Outcomes.Sent-50 {
			t.Errorf("%+v", result)
		}
		d.mentions(strings.Join(result.Advice, "\n"), "undlq archive orders-dlq")

		plan.Source = t.TempDir()
		d.expect(d.run(d.plan(dlq.Archive, plan.Source)), dlq.Outcomes{Archived: 200 - result.Outcomes.Sent}, 0)
		d.expect(d.run(plan), dlq.Outcomes{Sent: 100 - result.Outcomes.Sent}, 0)
		d.holds(100, 0)
	})
}
