package runner_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

var canarySeeds = flag.Int("canary-seeds", 2, "how many seeds each row of the canary's table gets")

const (
	canarySize = 10
	fullWatch  = 5*15*time.Minute + 15*time.Second
)

// realConsumer has the settings that AWS advises, and counts that lag a minute.
type realConsumer struct {
	busy, metrics, logs bool
	// handle gets the number of a message that was dead-lettered, in the order of first receipt. Nil means that the consumer is down.
	handle func(n int, m sandbox.Message) error
}

var errLogged = errors.New("TypeError: amount is undefined")

func (c realConsumer) start(d *drilltest.Drill, seed uint64) dlq.Plan {
	var mu sync.Mutex
	chance, numbers := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	d.Sandbox.SetConditions(sandbox.Conditions{CountLag: time.Minute})
	d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = 15*time.Minute, 5 })
	d.Dead.SeedN(30, func(i int) sandbox.Message {
		return sandbox.Message{Body: fmt.Sprintf(`{"orderId":"ord-%d"}`, 481000+i*37), SourceARN: d.Source.ARN}
	})
	plan := d.Redrive()
	plan.Canary, plan.Visibility = canarySize, 10*time.Minute
	group := d.Sandbox.LogGroup("/ecs/orders")
	if c.logs {
		plan.Logs = []string{"/ecs/orders"}
	}
	if c.metrics {
		d.Source.ReportMetrics()
	}
	// Ten workers, and one message a second that takes seven: 70% load.
	for range 10 {
		stop := d.Source.Consume(func(m sandbox.Message) error {
			mu.Lock()
			work := 6*time.Second + time.Duration(chance.Int64N(int64(2*time.Second)))
			if _, known := numbers[m.ID]; !known && m.Body != "live" {
				numbers[m.ID] = len(numbers)
			}
			n := numbers[m.ID]
			mu.Unlock()
			if m.Body == "live" {
				time.Sleep(work)
				return nil
			}
			err := c.handle(n, m)
			order := strings.Split(m.Body, `"`)[3]
			if err == nil {
				group.Put("worker", time.Now(), "INFO processed order "+order)
			} else if errors.Is(err, errLogged) {
				group.Put("worker", time.Now(), "ERROR order "+order+" failed: "+err.Error())
			}
			return err
		})
		if c.handle == nil {
			stop()
		}
	}
	if c.busy {
		d.Source.Produce(1, func(int) sandbox.Message { return sandbox.Message{Body: "live"} })
	}
	mu.Lock()
	warmUp := 3*time.Minute + time.Duration(chance.Int64N(int64(time.Minute)))
	mu.Unlock()
	time.Sleep(warmUp)
	return plan
}

func awaitVerdict(d *drilltest.Drill, plan dlq.Plan) (_ *dlq.Result, took time.Duration) {
	began := time.Now()
	run := d.Start(plan, dlq.RunOptions{})
	for run.Progress().Canary == dlq.CanaryNone && run.Progress().Phase != dlq.PhaseFinished {
		time.Sleep(time.Second)
	}
	return d.Wait(run), time.Since(began)
}

func deletes(int, sandbox.Message) error { return nil }

func failsOne(err error) func(int, sandbox.Message) error {
	return func(n int, _ sandbox.Message) error {
		if n == 3 {
			return err
		}
		return nil
	}
}

func TestCanaryEndsOnEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		realConsumer
		verdict  dlq.Verdict
		within   time.Duration
		evidence string
	}{
		"quiet":             {realConsumer{handle: deletes}, dlq.CanaryPassed, 2 * time.Minute, "orders was empty"},
		"busy with logs":    {realConsumer{handle: deletes, busy: true, logs: true}, dlq.CanaryPassed, time.Minute, "log shows"},
		"busy with metrics": {realConsumer{handle: deletes, busy: true, metrics: true}, dlq.CanaryPassed, 5 * time.Minute, "CloudWatch"},
		"busy with neither": {realConsumer{handle: deletes, busy: true}, dlq.CanaryPassed, fullWatch + 2*time.Minute, "none came back in 1h1"},
		"logs an error":     {realConsumer{handle: failsOne(errLogged), busy: true, logs: true}, dlq.CanaryBounced, time.Minute, "amount is undefined"},
	} {
		for seed := range uint64(*canarySeeds) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				drilltest.Run(t, "orders", func(d *drilltest.Drill) {
					result, took := awaitVerdict(d, c.start(d, seed))
					if result.Canary != c.verdict || took > c.within || !strings.Contains(result.CanaryReason, c.evidence) || result.OK() != (c.verdict == dlq.CanaryPassed) {
						t.Errorf("after %s: %+v", took, *result)
					}
				})
			})
		}
	}
}

func TestCanaryNeverPassesAConsumerThatStillHasAMessage(t *testing.T) {
	backOff := func(waits ...time.Duration) func(int, sandbox.Message) error {
		return func(n int, m sandbox.Message) error {
			return failsOne(sandbox.RetryIn(waits[min(m.Receives, len(waits))-1]))(n, m)
		}
	}
	for name, handle := range map[string]func(int, sandbox.Message) error{
		"down":                nil,
		"slow":                func(int, sandbox.Message) error { return sandbox.RetryIn(11 * time.Hour) },
		"fails one silently":  failsOne(errors.New("silent")),
		"backs off from 1 s":  backOff(time.Second, 2*time.Second, time.Hour),
		"backs off from 30 s": backOff(30*time.Second, 5*time.Minute, 50*time.Minute),
	} {
		for seed := range uint64(*canarySeeds) {
			// Without metrics, one message more on a busy queue cannot be told from its noise.
			c := realConsumer{handle: handle, busy: seed%2 == 1, logs: seed%3 == 1, metrics: seed%4 != 2 && (seed%8 != 7 || strings.HasPrefix(name, "backs"))}
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				drilltest.Run(t, "orders", func(d *drilltest.Drill) {
					if result, _ := awaitVerdict(d, c.start(d, seed)); result.Canary == dlq.CanaryPassed || result.Outcomes.Sent != canarySize {
						t.Errorf("%+v", *result)
					}
				})
			})
		}
	}
}

func TestAShortWatchWaitsForCountsThatLag(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{CountLag: time.Minute})
		d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
		d.Dead.SeedFrom(d.Source, 30)
		time.Sleep(time.Hour)
		verdict(d, d.Run(canaryPlan(d)), dlq.CanaryUnchecked, 4, "not have received")
	})
}

func TestBreakerCountsLoggedFailures(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plan := realConsumer{logs: true, handle: func(int, sandbox.Message) error { return errLogged }}.start(d, 0)
		plan.Canary, plan.Rate = 0, 1
		result := d.Run(plan)
		if d.Mentions(result.StoppedBecause, "logged a failure", "amount is undefined"); result.Outcomes.Sent > 10 || result.LoggedFailures < dlq.DefaultMaxBounces {
			t.Errorf("%+v", *result)
		}
	})
}

func TestCanaryIsSpreadOverDestinations(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		other := d.Sandbox.CreateQueue("returns", sandbox.QueueOptions{DeadLetter: d.Dead})
		d.Dead.SeedFrom(d.Source, 30)
		d.Dead.SeedFrom(other, 30)
		if d.Run(canaryPlan(d)); len(d.Source.Arrivals()) != 2 || len(other.Arrivals()) != 2 {
			t.Errorf("%d and %d arrived", len(d.Source.Arrivals()), len(other.Arrivals()))
		}
	})
}

func TestTheConfirmationSaysWhenNoVerdictIsPossible(t *testing.T) {
	for why, change := range map[string]func(*drilltest.Drill, *dlq.Plan){
		"no dead-letter queue": func(d *drilltest.Drill, p *dlq.Plan) {
			p.Rules[0].To = d.Sandbox.CreateQueue("plain", sandbox.QueueOptions{}).Name
		},
		"shorter than": func(_ *drilltest.Drill, p *dlq.Plan) { p.Watch = time.Second },
	} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			d.Dead.SeedFrom(d.Source, 30)
			plan := canaryPlan(d)
			change(d, &plan)
			d.Mentions(fmt.Sprint(d.Prepare(d.Engine(), plan, dlq.PrepareOptions{Survey: true}).Checks), "cannot pass", why)
		})
	}
}

func TestARunNeedsNoRightToLogsOrMetrics(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		plan := realConsumer{handle: deletes}.start(d, 0)
		d.Sandbox.CreateService("orders", sandbox.ServiceOptions{Environment: map[string]string{"QUEUE": d.Source.URL}, LogGroup: "/ecs/orders"})
		d.Sandbox.Deny("logs:FilterLogEvents", "logs:StartQuery", "logs:DescribeLogGroups", "cloudwatch:GetMetricData")
		result := d.Run(plan)
		if d.Expect(result, dlq.Outcomes{Sent: 30}, 0); result.Canary != dlq.CanaryPassed {
			t.Errorf("%+v", *result)
		}
		report, err := d.Engine().Report(d.T.Context(), dlq.ReportOptions{})
		d.Must(err)
		d.Mentions(report.Markdown(), "logs not searched")
	})
}
