package runner_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

// consume starts a consumer of the source on which a failure bounces in a second.
func consume(d *drilltest.Drill, broken bool) {
	d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
	d.Source.Consume(func(sandbox.Message) error {
		if broken {
			return errors.New("still broken")
		}
		return nil
	})
}

func canaryPlan(d *drilltest.Drill) dlq.Plan {
	plan := d.Redrive()
	plan.Canary = 4
	return plan
}

func verdict(d *drilltest.Drill, result *dlq.Result, want dlq.Verdict, sent int, reason string) {
	d.T.Helper()
	if result.Canary != want || result.Outcomes.Sent != sent || !strings.Contains(result.CanaryReason, reason) {
		d.T.Fatalf("got %+v\nwant the canary %s (%s) with %d sent", *result, want, reason, sent)
	}
}

func TestCanaryPassesAndIsSpreadOverTheCauses(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		consume(d, false)
		d.Dead.SeedFrom(d.Source, 50)
		d.Seed("not JSON", "nor this")
		verdict(d, d.Run(canaryPlan(d)), dlq.CanaryPassed, 52, "none came back")
		if first := strings.Join(sandbox.Bodies(d.Source.Arrivals()[:4]), ""); strings.Count(first, "{") != 2 {
			t.Errorf("the canary was %s", first)
		}
	})
}

func TestBouncedCanaryKeepsTheRestAndCountsLaps(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		consume(d, true)
		d.Dead.SeedFrom(d.Source, 30)
		result := d.Run(canaryPlan(d))
		if verdict(d, result, dlq.CanaryBounced, 4, "came back"); result.Bounced != 4 || result.OK() {
			t.Errorf("%+v", result)
		}
		d.Holds(4, 30)

		plan := d.Redrive()
		plan.Rules[0].Select.Where = []string{". == " + d.Source.Arrivals()[0].Body}
		plan.Watch = 5 * time.Second
		for lap := 2; lap <= 4; lap++ {
			result = d.Run(plan)
			if advised := strings.Contains(strings.Join(result.Advice, ""), "Archive them"); result.Bounced != 1 || advised != (lap == 4) {
				t.Errorf("lap %d: %+v", lap, result)
			}
		}
	})
}

func TestAResumeWarnsThatTheLastCanaryBounced(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		consume(d, true)
		d.Dead.SeedFrom(d.Source, 30)
		engine := d.Engine()
		proposal, err := engine.PrepareResume(d.T.Context(), d.Run(canaryPlan(d)).Run, nil, dlq.PrepareOptions{})
		d.Must(err)
		d.Mentions(fmt.Sprint(proposal.Checks), "last canary bounced")
		run, err := engine.Start(d.T.Context(), proposal, dlq.RunOptions{})
		d.Must(err)
		time.Sleep(100 * time.Millisecond)
		if p := run.Progress(); p.Phase != dlq.PhaseCanary || p.Canary != dlq.CanaryNone {
			t.Errorf("the new canary has a verdict already: %+v", p)
		}
		_, err = run.Wait()
		d.Must(err)
	})
}

func TestCanaryIsUncheckedWhenNothingWasShown(t *testing.T) {
	for reason, c := range map[string]struct {
		queue string
		setUp func(*drilltest.Drill, *dlq.Plan)
	}{
		"shorter than":      {"orders", func(d *drilltest.Drill, p *dlq.Plan) { p.Watch = time.Second }},
		"not have received": {"orders", func(*drilltest.Drill, *dlq.Plan) {}},
		"FIFO":              {"orders.fifo", func(d *drilltest.Drill, _ *dlq.Plan) { consume(d, true) }},
		"no dead-letter queue": {"orders", func(d *drilltest.Drill, p *dlq.Plan) {
			p.Rules[0].To = d.Sandbox.CreateQueue("plain", sandbox.QueueOptions{}).Name
		}},
	} {
		t.Run(reason, func(t *testing.T) {
			drilltest.Run(t, c.queue, func(d *drilltest.Drill) {
				d.Dead.SeedFrom(d.Source, 30)
				plan := canaryPlan(d)
				c.setUp(d, &plan)
				verdict(d, d.Run(plan), dlq.CanaryUnchecked, 4, reason)
			})
		})
	}
}

func TestAPersonCanLetTheRestGo(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 30)
		run := d.Start(canaryPlan(d), dlq.RunOptions{Attended: true})
		time.Sleep(time.Hour)
		if progress := run.Progress(); progress.Phase != dlq.PhaseApproval || progress.Outcomes.Sent != 4 {
			t.Errorf("%+v", progress)
		}
		run.Approve()
		verdict(d, d.Wait(run), dlq.CanaryUnchecked, 30, "")
	})
}

func TestCanaryIsKnownAgainInAnotherQueueOrEnvelope(t *testing.T) {
	for _, route := range []string{"from an archive", "enveloped", "raw"} {
		t.Run(route, func(t *testing.T) {
			drilltest.Run(t, "orders", func(d *drilltest.Drill) {
				consume(d, true)
				d.Dead.SeedFrom(d.Source, 30)
				plan := canaryPlan(d)
				if route == "from an archive" {
					plan.Source = t.TempDir()
					d.Run(d.Plan(dlq.Archive, plan.Source))
				} else {
					topic := d.Sandbox.CreateTopic("events", sandbox.TopicOptions{})
					topic.Subscribe(sandbox.SubscriptionOptions{Queue: d.Source, Raw: route == "raw"})
					plan.Rules[0] = dlq.Rule{Action: dlq.Republish, To: topic.ARN}
				}
				verdict(d, d.Run(plan), dlq.CanaryBounced, 4, "came back")
			})
		})
	}
}

func TestBreakerMeetsBouncesBehindTheBacklog(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
		consume(d, true)
		d.Dead.SeedFrom(d.Source, 2000)
		plan := d.Redrive()
		plan.Rate = 100
		result := d.Run(plan)
		if t.Log(result.Outcomes.Sent, "sent"); result.Outcomes.Sent >= 800 || result.Bounced < 5 || result.Selected != 2000 {
			t.Errorf("%+v", result)
		}
	})
}

func TestRunNeverSendsItsOwnBounces(t *testing.T) {
	for _, rate := range []dlq.Rate{dlq.MaxRate, 500} {
		drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
			d.Sandbox.SetConditions(sandbox.Conditions{Latency: 4 * time.Millisecond})
			// Each send is dead-lettered within the second that the run began.
			d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Millisecond, 1 })
			d.Source.Consume(func(sandbox.Message) error { return errors.New("broken") })
			d.Dead.SeedN(60, func(i int) sandbox.Message {
				return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i % 4), SourceARN: d.Source.ARN}
			})
			plan := d.Redrive()
			plan.Rate, plan.MaxBounces = rate, -1
			d.Expect(d.Run(plan), dlq.Outcomes{Sent: 60}, 0)
			time.Sleep(time.Minute)
			d.Holds(60, 60)
		})
	}
}

func TestRunStopsWhenTheDepthDoesNotFall(t *testing.T) {
	drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{CountLag: time.Minute})
		consume(d, true)
		d.Dead.SeedN(600, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprint(i), Group: fmt.Sprint(i % 4), SourceARN: d.Source.ARN}
		})
		plan := d.Redrive()
		plan.Rate = 2
		result := d.Run(plan)
		if d.Mentions(result.StoppedBecause, "depth went from 600"); result.Outcomes.Sent > 300 {
			t.Errorf("%+v", result)
		}
	})
}

func TestCanaryOfARestoreToALiveQueueIsWatched(t *testing.T) {
	for _, broken := range []bool{false, true} {
		drilltest.Run(t, "orders", func(d *drilltest.Drill) {
			consume(d, broken)
			d.Dead.SeedFrom(d.Source, 30)
			plan := drilltest.FromStore(t.TempDir(), dlq.Restore)
			d.Run(d.Plan(dlq.Archive, plan.Source))
			plan.Canary, plan.Rules[0].To = 4, d.Source.Name
			if broken {
				verdict(d, d.Run(plan), dlq.CanaryBounced, 4, "came back")
			} else {
				verdict(d, d.Run(plan), dlq.CanaryPassed, 30, "none came back")
			}
		})
	}
}

func TestCanaryInDoubtDoesNotPass(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		consume(d, false)
		d.Dead.SeedFrom(d.Source, 30)
		d.Sandbox.FailNext("sqs:SendMessage", 1, sandbox.Fault{OmitEntries: []int{0}})
		verdict(d, d.Run(canaryPlan(d)), dlq.CanaryUnchecked, 3, "not acknowledged")
	})
}

func TestCanaryFromAnArchiveIsKnownAgainWhenTheLocalClockIsAhead(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{ClockSkew: -time.Minute})
		consume(d, true)
		d.Dead.SeedFrom(d.Source, 30)
		time.Sleep(time.Hour)
		topic := d.Sandbox.CreateTopic("events", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: d.Source, Raw: true})
		plan := drilltest.FromStore(t.TempDir(), dlq.Republish)
		d.Run(d.Plan(dlq.Archive, plan.Source))
		plan.Canary, plan.Rules[0].To = 4, topic.ARN
		verdict(d, d.Run(plan), dlq.CanaryBounced, 4, "came back")
	})
}

func TestCanaryDoesNotPassAtTheInFlightLimit(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		consume(d, true)
		d.Dead.Update(func(o *sandbox.QueueOptions) { o.InFlightLimit = 50 })
		d.Dead.SeedFrom(d.Source, 200)
		verdict(d, d.Run(canaryPlan(d)), dlq.CanaryUnchecked, 4, "too deep")
	})
}

func TestCanaryDoesNotPassWhileAnotherReaderHidesItsBounces(t *testing.T) {
	for _, c := range []struct {
		watch, hidden time.Duration
		want          dlq.Verdict
		reason        string
	}{
		{10 * time.Second, 25 * time.Second, dlq.CanaryBounced, "came back"},
		{10 * time.Second, time.Hour, dlq.CanaryUnchecked, "another reader"},
		{2 * time.Minute, time.Hour, dlq.CanaryUnchecked, "another reader"},
	} {
		t.Run(fmt.Sprint(c.watch, c.hidden), func(t *testing.T) {
			drilltest.Run(t, "orders", func(d *drilltest.Drill) {
				consume(d, true)
				d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility = 2 * time.Second })
				d.Dead.SeedFrom(d.Source, 30)
				plan := canaryPlan(d)
				plan.Watch = c.watch
				run := d.Start(plan, dlq.RunOptions{})
				time.Sleep(100 * time.Millisecond)
				mend := d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
					if call.Action == "sqs:ReceiveMessage" {
						return &sandbox.Fault{Empty: true}
					}
					return nil
				})
				time.Sleep(4 * time.Second)
				if held := d.Dead.Hold(4, c.hidden); len(held) != 4 {
					t.Errorf("the other reader got %d bounces, want 4", len(held))
				}
				d.Seed("a newcomer, which shows that the counts do not lag")
				mend()
				verdict(d, d.Wait(run), c.want, 4, c.reason)
			})
		})
	}
}
