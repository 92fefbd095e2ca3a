package dlq_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// consume starts a consumer of the source on which a failure bounces in a second.
func (d *drill) consume(broken bool) {
	d.source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
	d.source.Consume(func(sandbox.Message) error {
		if broken {
			return errors.New("still broken")
		}
		return nil
	})
}

func (d *drill) canaryPlan() dlq.Plan {
	plan := d.redrive()
	plan.Canary = 4
	return plan
}

func (d *drill) verdict(result *dlq.Result, want dlq.Verdict, sent int, reason string) {
	d.t.Helper()
	if result.Canary != want || result.Outcomes.Sent != sent || !strings.Contains(result.CanaryReason, reason) {
		d.t.Fatalf("got %+v\nwant the canary %s (%s) with %d sent", *result, want, reason, sent)
	}
}

func TestCanaryPassesAndIsSpreadOverTheCauses(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.consume(false)
		d.dead.SeedFrom(d.source, 50)
		d.seed("not JSON", "nor this")
		d.verdict(d.run(d.canaryPlan()), dlq.CanaryPassed, 52, "none came back")
		if first := strings.Join(sandbox.Bodies(d.source.Arrivals()[:4]), ""); strings.Count(first, "{") != 2 {
			t.Errorf("the canary was %s", first)
		}
	})
}

func TestBouncedCanaryKeepsTheRestAndCountsLaps(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.consume(true)
		d.dead.SeedFrom(d.source, 30)
		result := d.run(d.canaryPlan())
		if d.verdict(result, dlq.CanaryBounced, 4, "came back"); result.Bounced != 4 || result.OK() {
			t.Errorf("%+v", result)
		}
		d.holds(4, 30)

		plan := d.redrive()
		plan.Rules[0].Select.Where = []string{". == " + d.source.Arrivals()[0].Body}
		plan.Watch = 5 * time.Second
		for lap := 2; lap <= 4; lap++ {
			result = d.run(plan)
			if advised := strings.Contains(strings.Join(result.Advice, ""), "Archive them"); result.Bounced != 1 || advised != (lap == 4) {
				t.Errorf("lap %d: %+v", lap, result)
			}
		}
	})
}

func TestCanaryIsUncheckedWhenNothingWasShown(t *testing.T) {
	for reason, c := range map[string]struct {
		queue string
		setUp func(*drill, *dlq.Plan)
	}{
		"shorter than":         {"orders", func(d *drill, p *dlq.Plan) { p.Watch = time.Second }},
		"not have taken":       {"orders", func(*drill, *dlq.Plan) {}},
		"FIFO":                 {"orders.fifo", func(d *drill, _ *dlq.Plan) { d.consume(true) }},
		"no dead-letter queue": {"orders", func(d *drill, p *dlq.Plan) { p.Rules[0].To = d.sb.CreateQueue("plain", sandbox.QueueOptions{}).Name }},
	} {
		t.Run(reason, func(t *testing.T) {
			inDrill(t, c.queue, func(d *drill) {
				d.dead.SeedFrom(d.source, 30)
				plan := d.canaryPlan()
				c.setUp(d, &plan)
				d.verdict(d.run(plan), dlq.CanaryUnchecked, 4, reason)
			})
		})
	}
}

func TestAPersonCanLetTheRestGo(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 30)
		run := d.start(d.canaryPlan(), dlq.RunOptions{Attended: true})
		time.Sleep(time.Hour)
		if progress := run.Progress(); progress.Phase != dlq.PhaseApproval || progress.Outcomes.Sent != 4 {
			t.Errorf("%+v", progress)
		}
		run.Approve()
		d.verdict(d.wait(run), dlq.CanaryUnchecked, 30, "")
	})
}

func TestCanaryIsKnownAgainInAnotherQueueOrEnvelope(t *testing.T) {
	for _, route := range []string{"from an archive", "enveloped", "raw"} {
		t.Run(route, func(t *testing.T) {
			inDrill(t, "orders", func(d *drill) {
				d.consume(true)
				d.dead.SeedFrom(d.source, 30)
				plan := d.canaryPlan()
				if route == "from an archive" {
					plan.Source = t.TempDir()
					d.run(d.plan(dlq.Archive, plan.Source))
				} else {
					topic := d.sb.CreateTopic("events", sandbox.TopicOptions{})
					topic.Subscribe(sandbox.SubscriptionOptions{Queue: d.source, Raw: route == "raw"})
					plan.Rules[0] = dlq.Rule{Action: dlq.Republish, To: topic.ARN}
				}
				d.verdict(d.run(plan), dlq.CanaryBounced, 4, "came back")
			})
		})
	}
}

func TestBreakerMeetsBouncesBehindTheBacklog(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
		d.consume(true)
		d.dead.SeedFrom(d.source, 2000)
		plan := d.redrive()
		plan.Rate = 100
		result := d.run(plan)
		if t.Log(result.Outcomes.Sent, "sent"); result.Outcomes.Sent >= 800 || result.Bounced < 5 || result.Selected != 2000 {
			t.Errorf("%+v", result)
		}
	})
}

func TestRunNeverSendsItsOwnBounces(t *testing.T) {
	for _, rate := range []dlq.Rate{dlq.MaxRate, 500} {
		inDrill(t, "orders.fifo", func(d *drill) {
			d.sb.SetConditions(sandbox.Conditions{Latency: 4 * time.Millisecond})
			// Each send is dead-lettered within the second that the run began.
			d.source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Millisecond, 1 })
			d.source.Consume(func(sandbox.Message) error { return errors.New("broken") })
			d.dead.SeedN(60, func(i int) sandbox.Message {
				return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i % 4), SourceARN: d.source.ARN}
			})
			plan := d.redrive()
			plan.Rate, plan.MaxBounces = rate, -1
			d.expect(d.run(plan), dlq.Outcomes{Sent: 60}, 0)
			time.Sleep(time.Minute)
			d.holds(60, 60)
		})
	}
}

func TestRunStopsWhenTheDepthDoesNotFall(t *testing.T) {
	inDrill(t, "orders.fifo", func(d *drill) {
		d.sb.SetConditions(sandbox.Conditions{CountLag: time.Minute})
		d.consume(true)
		d.dead.SeedN(600, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i % 4), SourceARN: d.source.ARN}
		})
		plan := d.redrive()
		plan.Rate = 2
		result := d.run(plan)
		if d.mentions(result.StoppedBecause, "depth went from 600"); result.Outcomes.Sent > 300 {
			t.Errorf("%+v", result)
		}
	})
}

func TestCanaryOfARestoreToALiveQueueIsWatched(t *testing.T) {
	for _, broken := range []bool{false, true} {
		inDrill(t, "orders", func(d *drill) {
			d.consume(broken)
			d.dead.SeedFrom(d.source, 30)
			plan := fromStore(t.TempDir(), dlq.Restore)
			d.run(d.plan(dlq.Archive, plan.Source))
			plan.Canary, plan.Rules[0].To = 4, d.source.Name
			if broken {
				d.verdict(d.run(plan), dlq.CanaryBounced, 4, "came back")
			} else {
				d.verdict(d.run(plan), dlq.CanaryPassed, 30, "none came back")
			}
		})
	}
}

func TestCanaryInDoubtDoesNotPass(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.consume(false)
		d.dead.SeedFrom(d.source, 30)
		d.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{OmitEntries: []int{0}})
		d.verdict(d.run(d.canaryPlan()), dlq.CanaryUnchecked, 3, "no clear answer")
	})
}

func TestCanaryFromAnArchiveIsKnownAgainWhenTheLocalClockIsAhead(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.sb.SetConditions(sandbox.Conditions{ClockSkew: -time.Minute})
		d.consume(true)
		d.dead.SeedFrom(d.source, 30)
		time.Sleep(time.Hour)
		topic := d.sb.CreateTopic("events", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: d.source, Raw: true})
		plan := fromStore(t.TempDir(), dlq.Republish)
		d.run(d.plan(dlq.Archive, plan.Source))
		plan.Canary, plan.Rules[0].To = 4, topic.ARN
		d.verdict(d.run(plan), dlq.CanaryBounced, 4, "came back")
	})
}

func TestCanaryDoesNotPassAtTheInFlightLimit(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.consume(true)
		d.dead.Update(func(o *sandbox.QueueOptions) { o.InFlightLimit = 50 })
		d.dead.SeedFrom(d.source, 200)
		d.verdict(d.run(d.canaryPlan()), dlq.CanaryUnchecked, 4, "too deep")
	})
}
