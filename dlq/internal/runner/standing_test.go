package runner_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

const (
	timedOut     = "ConnectTimeout: no answer"
	lacksAField  = "KeyError: 'amount'"
	betweenTicks = 11 * time.Minute
)

// sweeper applies the suggested standing plan, each time on a new machine.
type sweeper struct {
	*drilltest.Drill
	plan dlq.Plan
}

func onSweeper(t *testing.T, queue string, test func(s *sweeper)) {
	drilltest.Run(t, queue, func(d *drilltest.Drill) {
		createLedger(d)
		d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = 20*time.Second, 1 })
		s := &sweeper{d, dlq.SuggestStandingPlan(d.Dead.ARN)}
		s.plan.Ledger, s.plan.ArchiveTo = sharedLedger, d.T.TempDir()
		test(s)
	})
}

// seed adds dead letters that failed an hour ago with this error, or with none.
func (s *sweeper) seed(n int, failure string) []string {
	return s.Dead.SeedN(n, func(i int) sandbox.Message {
		m := sandbox.Message{Body: fmt.Sprintf(`{"n":%d,"length":%d}`, i, len(failure)), SourceARN: s.Source.ARN, SentAt: s.Sandbox.Now().Add(-time.Hour)}
		if failure != "" {
			m.Attributes = sandbox.Text("ErrorMessage", failure)
		}
		return m
	})
}

func (s *sweeper) newMachine() *dlq.Engine {
	return s.Engine(func(o *dlq.Options) { o.StateDir = s.T.TempDir() })
}

func (s *sweeper) tick() *dlq.Result {
	s.T.Helper()
	result, err := drilltest.AttemptPlan(s.T.Context(), s.newMachine(), s.plan)
	s.Must(err)
	return result
}

// ticks checks the outcomes of a tick after each pause.
func (s *sweeper) ticks(want ...dlq.Outcomes) {
	s.T.Helper()
	for i, outcomes := range want {
		time.Sleep(betweenTicks)
		if got := s.tick(); got.Outcomes != outcomes || got.OK() != (outcomes.Done() == outcomes.Total()) {
			s.T.Fatalf("tick %d: got %+v\nwant %+v", i+1, *got, outcomes)
		}
	}
}

func stillDown(sandbox.Message) error { return errors.New("still down") }

func TestAStandingPlanRetriesThreeTimesAndThenArchives(t *testing.T) {
	onSweeper(t, "orders", func(s *sweeper) {
		defer s.Source.Consume(stillDown)()
		s.seed(4, timedOut)
		s.seed(2, lacksAField)
		s.seed(1, "")
		s.ticks(dlq.Outcomes{Sent: 4, Archived: 2})
		// They are back, but their ten minutes began again with the send.
		if time.Sleep(5 * time.Minute); s.Dead.Len() != 5 || s.tick().Selected != 0 {
			s.T.Fatal("a retry did not wait")
		}
		s.ticks(dlq.Outcomes{Sent: 4}, dlq.Outcomes{Sent: 4}, dlq.Outcomes{Archived: 4}, dlq.Outcomes{})
		if arrived, archived := len(s.Source.Arrivals()), len(s.Archived(s.plan.ArchiveTo)); arrived != 12 || archived != 6 || s.Dead.Len() != 1 {
			s.T.Errorf("%d arrived, %d are archived and %d left", arrived, archived, s.Dead.Len())
		}
	})
}

func TestAStandingPlanGoesByItsOwnNumberOfLaps(t *testing.T) {
	onSweeper(t, "orders", func(s *sweeper) {
		defer s.Source.Consume(stillDown)()
		s.seed(1, timedOut)
		s.plan.Rules[0].Select.MinLaps = 5
		s.ticks(append(slices.Repeat([]dlq.Outcomes{{Sent: 1}}, 5), dlq.Outcomes{Archived: 1})...)
	})
}

func TestAStandingPlanTakesAgesFromAWSsClock(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		onSweeper(t, "orders", func(s *sweeper) {
			s.Sandbox.SetConditions(sandbox.Conditions{ClockSkew: skew})
			for _, age := range []time.Duration{9 * time.Minute, 11 * time.Minute} {
				s.Dead.Seed(sandbox.Message{Body: age.String(), SourceARN: s.Source.ARN, SentAt: s.Sandbox.Now().Add(-age), Attributes: sandbox.Text("ErrorMessage", timedOut)})
			}
			if s.tick(); !slices.Equal(sandbox.Bodies(s.Source.Arrivals()), []string{"11m0s"}) {
				s.T.Errorf("with a skew of %s, sent %q", skew, sandbox.Bodies(s.Source.Arrivals()))
			}
		})
	}
}

func TestAStandingPlanReadsTheLogs(t *testing.T) {
	onSweeper(t, "orders", func(s *sweeper) {
		s.Sandbox.CreateFunction("worker", sandbox.FunctionOptions{}).Map(s.Source.ARN, sandbox.MappingOptions{})
		for i, id := range s.seed(5, "") {
			s.Sandbox.LogGroup("/aws/lambda/worker").Put(fmt.Sprint(i), time.Now(), "ERROR message "+id+": "+[]string{timedOut, lacksAField}[i%2])
		}
		s.ticks(dlq.Outcomes{Sent: 3, Archived: 2})
	})
}

func TestAStandingPlanCountsLapsWhateverBringsAMessageBack(t *testing.T) {
	thrice := func(outcomes dlq.Outcomes) []dlq.Outcomes {
		return append(slices.Repeat([]dlq.Outcomes{outcomes}, 3), dlq.Outcomes{Archived: outcomes.Total()}, dlq.Outcomes{})
	}
	t.Run("a consumer that puts it back under a new ID", func(t *testing.T) {
		onSweeper(t, "orders", func(s *sweeper) {
			// Equal bodies share their laps, but must not add to each other's.
			putBack := sandbox.Message{Body: "{}", Attributes: sandbox.Text("ErrorMessage", timedOut)}
			s.Dead.SeedN(30, func(int) sandbox.Message { return putBack })
			s.Sandbox.SetConditions(sandbox.Conditions{ShortReceives: 1, Latency: 20 * time.Millisecond})
			s.plan.Rules[2].To, s.plan.Rate = s.Source.Name, dlq.MaxRate
			defer s.Source.Consume(func(sandbox.Message) error {
				time.AfterFunc(30*time.Second, func() { s.Dead.Seed(putBack) })
				return nil
			})()
			s.ticks(thrice(dlq.Outcomes{Sent: 30})...)
		})
	})
	t.Run("a function that fails", func(t *testing.T) {
		onSweeper(t, "orders", func(s *sweeper) {
			f := s.Sandbox.CreateFunction("worker", sandbox.FunctionOptions{Handler: func(sandbox.Invocation) ([]byte, error) { return nil, errors.New("still down") }})
			s.seed(2, timedOut)
			s.plan.Rules[2].To = f.ARN
			if s.ticks(thrice(dlq.Outcomes{Failed: 2})...); len(f.Invocations()) != 6 {
				s.T.Errorf("%d invocations", len(f.Invocations()))
			}
		})
	})
	t.Run("a topic with raw delivery", func(t *testing.T) {
		onSweeper(t, "orders", func(s *sweeper) {
			defer s.Source.Consume(stillDown)()
			topic := s.Sandbox.CreateTopic("events", sandbox.TopicOptions{})
			topic.Subscribe(sandbox.SubscriptionOptions{Queue: s.Source, Raw: true})
			s.seed(2, timedOut)
			s.plan.Rules[2].Action, s.plan.Rules[2].To = dlq.Republish, topic.ARN
			s.ticks(thrice(dlq.Outcomes{Sent: 2})...)

			// This one has no room for the attribute that would identify it.
			full := sandbox.Text("ErrorMessage", timedOut, "a", "1", "b", "1", "c", "1", "d", "1", "e", "1", "f", "1", "g", "1", "h", "1", "i", "1")
			s.Dead.Seed(sandbox.Message{Body: "{}", SourceARN: s.Source.ARN, Attributes: full})
			s.ticks(dlq.Outcomes{Left: 1})
			s.Mentions(s.tick().LeftBecause[0].Label, "retries")
		})
	})
}

func TestAStandingPlanNeverArchivesToTheStateFolder(t *testing.T) {
	onSweeper(t, "orders", func(s *sweeper) {
		s.seed(2, timedOut)
		place := s.plan.ArchiveTo
		s.plan.ArchiveTo = ""
		s.Refuses(s.plan, "archive_to")

		// Only the messages show that a send needs its original archived.
		f := s.Sandbox.CreateFunction("worker", sandbox.FunctionOptions{})
		s.plan.Rules[0].Action, s.plan.Rules[1].Action, s.plan.Rules[2].To = dlq.Leave, dlq.Leave, f.ARN
		s.ticks(dlq.Outcomes{Left: 2})
		s.Mentions(s.tick().LeftBecause[0].Label, "archive_to")

		result, err := drilltest.AttemptPlan(s.T.Context(), configured(s.Drill, dlq.QueueConfig{ArchiveTo: place}), s.plan)
		s.Must(err)
		if s.Expect(result, dlq.Outcomes{Sent: 2}, 0); len(s.Archived(place)) != 2 {
			s.T.Error("the originals are not in the config's archive")
		}
	})
}

func TestAStandingPlanDrainsAFIFOGroupInOrder(t *testing.T) {
	onSweeper(t, "orders.fifo", func(s *sweeper) {
		s.seed(25, timedOut)
		want := sandbox.Bodies(s.Dead.Messages())
		if s.ticks(dlq.Outcomes{Sent: 25}, dlq.Outcomes{}); !slices.Equal(sandbox.Bodies(s.Source.Arrivals()), want) {
			s.T.Errorf("arrived: %q", sandbox.Bodies(s.Source.Arrivals()))
		}
		s.seed(25, "")
		s.ticks(dlq.Outcomes{})
	})
}

func TestOverlappingTicksDoubleNothing(t *testing.T) {
	for seed, offset := range []time.Duration{0, 30 * time.Millisecond, 200 * time.Millisecond, time.Second, 3 * time.Second, 7 * time.Second} {
		onSweeper(t, "orders", func(s *sweeper) {
			s.Sandbox.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond, Duplicates: 0.2, Seed: uint64(seed)})
			s.seed(40, timedOut)
			s.seed(10, lacksAField)
			s.plan.Rate = 10
			var ticks sync.WaitGroup
			for range 3 {
				engine := s.newMachine()
				ticks.Go(func() {
					result, err := drilltest.AttemptPlan(s.T.Context(), engine, s.plan)
					if err != nil || result.Outcomes.InDoubt+result.Outcomes.Failed > 0 {
						s.T.Errorf("%s apart: %+v, %v", offset, result, err)
					}
				})
				time.Sleep(offset)
			}
			ticks.Wait()
			s.tick()
			s.Holds(40, 0)
			// When SQS gives one message to two ticks, both archive it; an archive is read by message ID.
			archived := map[string]bool{}
			for _, m := range s.Archived(s.plan.ArchiveTo) {
				archived[m.ID] = true
			}
			if len(archived) != 10 {
				s.T.Errorf("%s apart: %d are archived", offset, len(archived))
			}
		})
	}
}

func TestARunSelectsByHintErrorAndLapsWithoutAPeek(t *testing.T) {
	onSweeper(t, "orders", func(s *sweeper) {
		stop := s.Source.Consume(stillDown)
		s.seed(3, timedOut)
		s.seed(2, lacksAField)
		s.seed(1, "")
		run := func(action dlq.Action, selection dlq.Selection) *dlq.Result {
			return s.Run(dlq.Plan{Source: s.Dead.Name, Rules: []dlq.Rule{{Action: action, Select: selection}}})
		}
		s.Expect(run(dlq.Redrive, dlq.Selection{Hints: []dlq.Hint{dlq.HintTransient}, Limit: 2}), dlq.Outcomes{Sent: 2}, 0)
		time.Sleep(time.Minute)
		stop()
		snapshot, err := s.Engine().Peek(s.T.Context(), dlq.PeekOptions{Source: s.Dead.Name, Select: dlq.Selection{MinLaps: 1}})
		if s.Must(err); snapshot.Selected != 2 {
			s.T.Errorf("a peek selected %d by laps", snapshot.Selected)
		}
		s.Must(snapshot.Close())
		s.Expect(run(dlq.Archive, dlq.Selection{MinLaps: 1, Limit: 5}), dlq.Outcomes{Archived: 2}, 0)
		s.Expect(run(dlq.Archive, dlq.Selection{Errors: []string{"^KeyError"}}), dlq.Outcomes{Archived: 2}, 0)
		if result := run(dlq.Archive, dlq.Selection{Hints: []dlq.Hint{dlq.HintPoison}}); !result.MatchedNothing || s.Dead.Len() != 2 {
			s.T.Errorf("%d are left after %+v", s.Dead.Len(), *result)
		}

		// The archive's messages keep their errors.
		replay := drilltest.FromStore(filepath.Join(s.State, "archive"), dlq.Redrive)
		replay.Rules[0].Select.Hints = []dlq.Hint{dlq.HintPoison}
		s.Expect(s.Run(replay), dlq.Outcomes{Sent: 2}, 0)
	})
}

func TestAResumeSelectsByHintToo(t *testing.T) {
	onSweeper(t, "orders", func(s *sweeper) {
		s.seed(3, timedOut)
		s.seed(2, lacksAField)
		s.seed(1, "")
		allow := s.Sandbox.Deny("sqs:SendMessage")
		plan := s.Redrive()
		plan.Rules[0].Select.Hints = []dlq.Hint{dlq.HintTransient, dlq.HintPoison}
		_, _ = drilltest.AttemptPlan(s.T.Context(), s.Engine(), plan) // It is meant to fail.
		allow()
		s.Expect(s.Resume(func(p *dlq.Plan) { p.Only.Errors = []string{"KeyError"} }), dlq.Outcomes{Sent: 2, Left: 3}, 3)
		s.Expect(s.Resume(nil), dlq.Outcomes{Sent: 5}, 0)
		s.Holds(5, 1)
	})
}

// A release that knows only version 1 would resume the run without its selection.
func TestOnlyARunWithANewerSelectionHasANewerRecord(t *testing.T) {
	onSweeper(t, "orders", func(s *sweeper) {
		for _, c := range []struct {
			selection dlq.Selection
			want      string
		}{
			{dlq.Selection{UntilAgo: time.Minute}, `"version": 1`},
			{dlq.Selection{Hints: []dlq.Hint{dlq.HintPoison}}, `"version": 2`},
			{dlq.Selection{Errors: []string{"a"}}, `"version": 2`},
			{dlq.Selection{MinLaps: 1}, `"version": 2`},
		} {
			plan := s.Redrive()
			plan.Only = c.selection
			record, err := os.ReadFile(filepath.Join(s.State, "runs", s.Run(plan).Run, "run.json"))
			if s.Must(err); !strings.Contains(string(record), c.want) || strings.Contains(string(record), "_ago") {
				s.T.Errorf("%+v:\n%s", c.selection, record)
			}
		}
	})
}
