package dlq_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// seedGroups adds n messages to each group, with the bodies {"g":"a","n":0} and so on.
func (d *drill) seedGroups(n int, groups ...string) {
	d.dead.SeedN(n*len(groups), func(i int) sandbox.Message {
		group := groups[i%len(groups)]
		return sandbox.Message{Body: groupBody(group, i/len(groups)), Group: group, SourceARN: d.source.ARN}
	})
}

func groupBody(group string, n int) string { return fmt.Sprintf(`{"g":%q,"n":%d}`, group, n) }

// arrivedInOrder checks that exactly these numbers of a group arrived, in this order.
func (d *drill) arrivedInOrder(group string, numbers ...int) {
	d.t.Helper()
	var got, want []string
	for _, m := range d.source.Arrivals() {
		if m.Group == group {
			got = append(got, m.Body)
		}
	}
	for _, n := range numbers {
		want = append(want, groupBody(group, n))
	}
	if !slices.Equal(got, want) {
		d.t.Errorf("group %s arrived as %v, want %v", group, got, want)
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
		inDrill(t, "pay.fifo", func(d *drill) {
			d.seedGroups(25, "a", "b", "c")
			d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
				groups := map[string]bool{}
				for _, entry := range call.Entries {
					groups[entry.Group] = true
				}
				if call.Action == "sqs:SendMessage" && len(groups) != len(call.Entries) {
					t.Errorf("two of one group are in flight: %+v", call.Entries)
				}
				return &sandbox.Fault{Delay: time.Duration(call.N%7) * 30 * time.Millisecond}
			})
			plan := d.redrive()
			if viaArchive {
				plan.Source = t.TempDir()
				d.expect(d.run(d.plan(dlq.Archive, plan.Source)), dlq.Outcomes{Archived: 75}, 0)
			}
			d.expect(d.run(plan), dlq.Outcomes{Sent: 75}, 0)
			for _, group := range []string{"a", "b", "c"} {
				d.arrivedInOrder(group, countTo(25)...)
			}
		})
	}
}

func TestFIFOFailureStopsItsOwnGroup(t *testing.T) {
	inDrill(t, "pay.fifo", func(d *drill) {
		d.seedGroups(8, "a", "b")
		mend := d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if i := slices.IndexFunc(call.Entries, func(e sandbox.Entry) bool { return e.Body == groupBody("a", 3) }); i >= 0 && call.Action == "sqs:SendMessage" {
				return &sandbox.Fault{FailEntries: map[int]*sandbox.Error{i: {Code: "InvalidParameterValue"}}}
			}
			return nil
		})
		if result := d.run(d.redrive()); result.Outcomes.Sent != 11 || result.Outcomes.Failed != 1 || result.Remaining != 5 {
			t.Errorf("%+v", result)
		}
		d.arrivedInOrder("a", 0, 1, 2)
		mend()
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 5}, 0)
		d.arrivedInOrder("a", countTo(8)...)
	})
}

func TestFIFOSelectionOvertakesOnlyOnRequest(t *testing.T) {
	inDrill(t, "pay.fifo", func(d *drill) {
		d.seedGroups(5, "a")
		plan := d.redrive()
		plan.Rules[0].Select.Where = []string{".n != 2"}
		d.expect(&d.prepare(d.engine(), plan, dlq.PrepareOptions{DryRun: true}).Prediction, dlq.Outcomes{Sent: 2, Left: 2}, 2)
		d.expect(d.run(plan), dlq.Outcomes{Sent: 2, Left: 2}, 2)
		plan.AllowReorder = true
		d.expect(d.run(plan), dlq.Outcomes{Sent: 2}, 0)
		d.arrivedInOrder("a", 0, 1, 3, 4)
	})
}

func TestFIFOPoisonIsArchivedOutOfTheWay(t *testing.T) {
	inDrill(t, "pay.fifo", func(d *drill) {
		d.seedGroups(14, "a")
		plan := d.redrive()
		plan.Rules = slices.Insert(plan.Rules, 0, dlq.Rule{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".n % 3 != 1"}}})
		d.expect(d.run(plan), dlq.Outcomes{Sent: 5, Archived: 9}, 0)
		d.arrivedInOrder("a", 1, 4, 7, 10, 13)
	})
}

func TestFIFOProgressCountsWhatTheSurveyCouldNotSee(t *testing.T) {
	inDrill(t, "pay.fifo", func(d *drill) {
		d.seedGroups(25, "a")
		plan := d.redrive()
		plan.Rules = slices.Insert(plan.Rules, 0, dlq.Rule{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".n == 0"}}})
		run := d.start(plan, dlq.RunOptions{Attended: true})
		if expected := run.Progress().Expected; expected != 25 {
			d.t.Errorf("progress runs to %d, want 25", expected)
		}
		d.expect(d.wait(run), dlq.Outcomes{Sent: 24, Archived: 1}, 0)
	})
}

func TestFIFOGroupHeldBySomeoneElseIsNeverDrained(t *testing.T) {
	inDrill(t, "pay.fifo", func(d *drill) {
		d.seedGroups(12, "a")
		d.dead.Hold(1, time.Hour)
		d.seedGroups(3, "b")
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 3}, 12)
	})
}

func TestFIFOContentDeduplicationDoesNotSwallowARedrive(t *testing.T) {
	inDrill(t, "pay.fifo", func(d *drill) {
		d.source.Update(func(o *sandbox.QueueOptions) { o.ContentDeduplication = true })
		_, err := d.source.Send(sandbox.Message{Body: groupBody("a", 0), Group: "a"})
		d.must(err)
		d.seedGroups(1, "a")
		time.Sleep(time.Minute)
		d.expect(d.run(d.redrive()), dlq.Outcomes{Sent: 1}, 0)
		d.arrivedInOrder("a", 0, 0)
	})
}

func TestFIFOUnknownSendIsRetriedForFourMinutes(t *testing.T) {
	for wait, want := range map[time.Duration]dlq.Outcomes{time.Minute: {Sent: 3}, 4 * time.Minute: {InDoubt: 1, Left: 2}} {
		inDrill(t, "pay.fifo", func(d *drill) {
			d.seedGroups(3, "a")
			mend := d.sb.Fail("sqs:SendMessage", sandbox.Fault{LoseReply: true})
			d.expect(d.run(d.redrive()), dlq.Outcomes{InDoubt: 1, Left: 2}, 3)
			mend()
			time.Sleep(wait)
			d.expect(d.run(d.redrive()), want, 3-want.Sent)
			d.arrivedInOrder("a", countTo(max(1, want.Sent))...)
		})
	}
}
