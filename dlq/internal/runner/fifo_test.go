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

// seedGroups adds n messages to each group, with the bodies {"g":"a","n":0} and so on.
func seedGroups(d *drilltest.Drill, n int, groups ...string) {
	d.Dead.SeedN(n*len(groups), func(i int) sandbox.Message {
		group := groups[i%len(groups)]
		return sandbox.Message{Body: groupBody(group, i/len(groups)), Group: group, SourceARN: d.Source.ARN}
	})
}

func groupBody(group string, n int) string { return fmt.Sprintf(`{"g":%q,"n":%d}`, group, n) }

// arrivedInOrder checks that exactly these numbers of a group arrived, in this order.
func arrivedInOrder(d *drilltest.Drill, group string, numbers ...int) {
	d.T.Helper()
	var got, want []string
	for _, m := range d.Source.Arrivals() {
		if m.Group == group {
			got = append(got, m.Body)
		}
	}
	for _, n := range numbers {
		want = append(want, groupBody(group, n))
	}
	if !slices.Equal(got, want) {
		d.T.Errorf("group %s arrived as %v, want %v", group, got, want)
	}
}

func countTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestFIFOGroupsMoveWholeAndInOrder(t *testing.T) {
	for _, viaArchive := range []bool{false, true} {
		drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
			seedGroups(d, 25, "a", "b", "c")
			d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
				groups := map[string]bool{}
				for _, entry := range call.Entries {
					groups[entry.Group] = true
				}
				if call.Action == "sqs:SendMessage" && len(groups) != len(call.Entries) {
					t.Errorf("two of one group are in flight: %+v", call.Entries)
				}
				return &sandbox.Fault{Delay: time.Duration(call.N%7) * 30 * time.Millisecond}
			})
			plan := d.Redrive()
			if viaArchive {
				plan.Source = t.TempDir()
				d.Expect(d.Run(d.Plan(dlq.Archive, plan.Source)), dlq.Outcomes{Archived: 75}, 0)
			}
			d.Expect(d.Run(plan), dlq.Outcomes{Sent: 75}, 0)
			for _, group := range []string{"a", "b", "c"} {
				arrivedInOrder(d, group, countTo(25)...)
			}
		})
	}
}

func TestFIFOFailureStopsItsOwnGroup(t *testing.T) {
	drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
		seedGroups(d, 8, "a", "b")
		mend := d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if i := slices.IndexFunc(call.Entries, func(e sandbox.Entry) bool { return e.Body == groupBody("a", 3) }); i >= 0 && call.Action == "sqs:SendMessage" {
				return &sandbox.Fault{FailEntries: map[int]*sandbox.Error{i: {Code: "InvalidParameterValue"}}}
			}
			return nil
		})
		if result := d.Run(d.Redrive()); result.Outcomes.Sent != 11 || result.Outcomes.Failed != 1 || result.Remaining != 5 {
			t.Errorf("%+v", result)
		}
		arrivedInOrder(d, "a", 0, 1, 2)
		mend()
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 5}, 0)
		arrivedInOrder(d, "a", countTo(8)...)
	})
}

func TestFIFOSelectionOvertakesOnlyOnRequest(t *testing.T) {
	drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
		seedGroups(d, 5, "a")
		plan := d.Redrive()
		plan.Rules[0].Select.Where = []string{".n != 2"}
		d.Expect(&d.Prepare(d.Engine(), plan, dlq.PrepareOptions{DryRun: true}).Prediction, dlq.Outcomes{Sent: 2, Left: 2}, 2)
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 2, Left: 2}, 2)
		plan.AllowReorder = true
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 2}, 0)
		arrivedInOrder(d, "a", 0, 1, 3, 4)
	})
}

func TestFIFOPoisonIsArchivedOutOfTheWay(t *testing.T) {
	drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
		seedGroups(d, 14, "a")
		plan := d.Redrive()
		plan.Rules = slices.Insert(plan.Rules, 0, dlq.Rule{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".n % 3 != 1"}}})
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: 5, Archived: 9}, 0)
		arrivedInOrder(d, "a", 1, 4, 7, 10, 13)
	})
}

func TestAGroupThatIsBlockedInAnArchiveIsNotToldToArchive(t *testing.T) {
	drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
		seedGroups(d, 3, "a")
		folder := t.TempDir()
		plan := d.Redrive()
		plan.Rules = []dlq.Rule{{Action: dlq.Archive, To: folder}}
		d.Run(plan)
		plan.Source, plan.Rules = folder, []dlq.Rule{{Action: dlq.Redrive, Select: dlq.Selection{Where: []string{".n > 0"}}}}
		d.Mentions(fmt.Sprint(d.Run(plan).LeftBecause), "send the earlier message too")
		arrivedInOrder(d, "a")
	})
}

func TestFIFOProgressCountsWhatTheSurveyCouldNotSee(t *testing.T) {
	drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
		seedGroups(d, 25, "a")
		plan := d.Redrive()
		plan.Rules = slices.Insert(plan.Rules, 0, dlq.Rule{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".n == 0"}}})
		run := d.Start(plan, dlq.RunOptions{Attended: true})
		if expected := run.Progress().Expected; expected != 25 {
			d.T.Errorf("progress runs to %d, want 25", expected)
		}
		d.Expect(d.Wait(run), dlq.Outcomes{Sent: 24, Archived: 1}, 0)
	})
}

func TestFIFOGroupHeldBySomeoneElseIsNeverDrained(t *testing.T) {
	drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
		seedGroups(d, 12, "a")
		d.Dead.Hold(1, time.Hour)
		seedGroups(d, 3, "b")
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 3}, 12)
	})
}

func TestFIFOContentDeduplicationDoesNotSwallowARedrive(t *testing.T) {
	drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
		d.Source.Update(func(o *sandbox.QueueOptions) { o.ContentDeduplication = true })
		_, err := d.Source.Send(sandbox.Message{Body: groupBody("a", 0), Group: "a"})
		d.Must(err)
		seedGroups(d, 1, "a")
		time.Sleep(time.Minute)
		d.Expect(d.Run(d.Redrive()), dlq.Outcomes{Sent: 1}, 0)
		arrivedInOrder(d, "a", 0, 0)
	})
}

func TestFIFOUnknownSendIsRetriedForFourMinutes(t *testing.T) {
	for wait, want := range map[time.Duration]dlq.Outcomes{time.Minute: {Sent: 3}, 4 * time.Minute: {InDoubt: 1, Left: 2}} {
		drilltest.Run(t, "pay.fifo", func(d *drilltest.Drill) {
			seedGroups(d, 3, "a")
			mend := d.Sandbox.Fail("sqs:SendMessage", sandbox.Fault{LoseReply: true})
			d.Expect(d.Run(d.Redrive()), dlq.Outcomes{InDoubt: 1, Left: 2}, 3)
			mend()
			time.Sleep(wait)
			d.Expect(d.Run(d.Redrive()), want, 3-want.Sent)
			arrivedInOrder(d, "a", countTo(max(1, want.Sent))...)
		})
	}
}

func TestCanaryDoesNotPassBehindTheBouncesOfAnEarlierAttempt(t *testing.T) {
	for _, source := range []string{"queue", "archive"} {
		t.Run(source, func(t *testing.T) {
			drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
				consume(d, true)
				d.Dead.SeedFrom(d.Source, 2)
				plan := d.Redrive()
				if source == "archive" {
					plan.Source = t.TempDir()
					d.Run(d.Plan(dlq.Archive, plan.Source))
				}
				plan.Canary, plan.Watch = 1, 10*time.Second
				if result := d.Run(plan); result.Outcomes.Sent != 1 {
					t.Fatalf("%+v", *result)
				}
				verdict(d, d.Resume(nil), dlq.CanaryUnchecked, 2, "FIFO group")
			})
		})
	}
}

func TestAWatchBehindAHeldGroupIsNoWatch(t *testing.T) {
	for _, limit := range []int{1, 2} {
		drilltest.Run(t, "orders.fifo", func(d *drilltest.Drill) {
			consume(d, limit == 1)
			d.Dead.SeedFrom(d.Source, 2)
			plan := d.Redrive()
			plan.Watch, plan.Rules[0].Select.Limit = 10*time.Second, limit
			if result := d.Run(plan); result.Outcomes.Sent != limit || result.Bounced != 0 || result.Unwatched != (limit == 1) {
				t.Errorf("%+v", *result)
			}
		})
	}
}
