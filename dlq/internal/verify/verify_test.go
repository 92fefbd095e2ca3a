package verify_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

var seeds = flag.Int("verify-seeds", 1, "how many seeds each failing consumer gets")

const (
	sent = 5
	// bounceTime is three receives of two minutes.
	bounceTime = 6 * time.Minute
	poison     = "ord-481074"
)

var errAmount = errors.New("TypeError: amount is undefined")

// incident has five dead letters, and counts that lag a minute.
type incident struct {
	*drilltest.Drill
	ids  []string
	logs *sandbox.LogGroup
}

func inIncident(t *testing.T, queue string, test func(incident)) {
	drilltest.Run(t, queue, func(d *drilltest.Drill) {
		d.Sandbox.SetConditions(sandbox.Conditions{CountLag: time.Minute})
		d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility = 2 * time.Minute })
		ids := d.Dead.SeedN(sent, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprintf(`{"orderId":"ord-%d"}`, 481000+i*37), SourceARN: d.Source.ARN}
		})
		time.Sleep(2 * time.Minute)
		test(incident{d, ids, d.Sandbox.LogGroup("/ecs/orders")})
	})
}

// consume logs each order, and gives the poison one this answer.
func (in incident) consume(answer error) (stop func()) {
	return in.Source.Consume(func(m sandbox.Message) error {
		switch {
		case m.Body == "live":
			time.Sleep(2500 * time.Millisecond)
		case answer != nil && strings.Contains(m.Body, poison):
			in.logs.Put("worker", time.Now(), fmt.Sprintf("ERROR order %s failed: %v", poison, answer))
			return answer
		default:
			in.logs.Put("worker", time.Now(), "INFO processed order "+strings.Split(m.Body, `"`)[3])
		}
		return nil
	})
}

// keepBusy is consume with live traffic, so that the source never reads as empty.
func (in incident) keepBusy(answer error) {
	for range 4 {
		in.consume(answer)
	}
	in.Source.Produce(1, func(int) sandbox.Message { return sandbox.Message{Body: "live"} })
	time.Sleep(3 * time.Minute)
}

func (in incident) peek() {
	snapshot, err := in.Engine().Peek(in.T.Context(), dlq.PeekOptions{Source: in.Dead.Name})
	in.Must(err)
	in.Must(snapshot.Close())
}

func (in incident) verify(options dlq.VerifyOptions, consumed, bounced, pending int, evidence ...string) *dlq.Verification {
	in.T.Helper()
	v, err := in.Engine().Verify(in.T.Context(), options)
	in.Must(err)
	if v.Consumed != consumed || v.Bounced != bounced || v.Pending != pending || v.Sent != consumed+bounced+pending || v.OK() != (bounced+pending == 0) {
		in.T.Fatalf("got %+v\nwant %d consumed, %d bounced and %d pending; warnings: %q", *v, consumed, bounced, pending, in.Warnings)
	}
	in.Mentions(v.Evidence, evidence...)
	return v
}

func (in incident) report(run string) *dlq.Report {
	report, err := in.Engine().Report(in.T.Context(), dlq.ReportOptions{Runs: []string{run}})
	in.Must(err)
	return report
}

var once, wait = dlq.VerifyOptions{}, dlq.VerifyOptions{Wait: true}

func TestAQuietQueueProvesThatAllWereConsumed(t *testing.T) {
	for _, queue := range []string{"orders", "orders.fifo"} {
		inIncident(t, queue, func(in incident) {
			stop := in.consume(nil)
			run := in.Run(in.Redrive()).Run
			if early := in.verify(once, 0, 0, sent); early.PendingBecause[0].Until.IsZero() {
				t.Errorf("no time is given: %+v", early.PendingBecause)
			}
			in.Mentions(in.report(run).Markdown(), "0 consumed, 0 came back, 5 not verified", "undlq verify")
			began := time.Now()
			if in.verify(wait, sent, 0, 0, "was empty", "was then read"); time.Since(began) > 2*time.Minute {
				t.Errorf("it took %s", time.Since(began))
			}

			// The evidence outlasts the quiet.
			stop()
			in.Source.Seed(sandbox.Message{Body: "live"})
			time.Sleep(time.Hour)
			in.verify(once, sent, 0, 0)
			in.Mentions(in.report(run).Markdown(), "5 consumed, 0 came back.", "was empty")
		})
	}
}

func TestABounceIsNamedWithItsNewError(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.logs.Put("worker", time.Now().Add(-time.Minute), "ERROR order "+poison+" failed: ConnectTimeout: no answer")
		in.consume(errAmount)
		in.peek()
		plan := in.Redrive()
		plan.Logs, plan.Join = []string{"/ecs/orders"}, []string{".orderId"}
		run := in.Run(plan).Run
		time.Sleep(10 * time.Second)
		if pending := in.verify(once, 0, 0, sent).PendingBecause[0]; pending.Failing != 1 || !strings.Contains(pending.Error, "amount is undefined") {
			t.Errorf("pending: %+v", pending)
		}
		bounce := in.verify(wait, sent-1, 1, 0).Bounces[0]
		if bounce.ID != in.ids[2] || bounce.NewID != in.Dead.Messages()[0].ID || !strings.Contains(bounce.Error, "amount is undefined") {
			t.Errorf("bounce: %+v", bounce)
		}
		in.Holds(sent, 1)
		report := in.report(run)
		in.Mentions(report.Markdown(), "Not over: 1 came back", "4 consumed, 1 came back", bounce.ID, bounce.NewID)
		in.Mentions(report.Short(), "NOT over, 1 came back")
	})
}

func TestReportAndFindTakeInALaterScan(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.consume(errAmount)
		run := in.Run(in.Redrive()).Run
		time.Sleep(bounceTime + 2*time.Minute)
		in.peek()
		first, second := in.ids[2], in.Dead.Messages()[0].ID
		in.Mentions(in.report(run).Markdown(), "Not over: 1 came back", first, second)
		for _, text := range []string{first, second, poison} {
			found, err := in.Engine().Find(in.T.Context(), text)
			in.Must(err)
			if len(found.Messages) != 2 || found.Messages[0].ID != first || found.Messages[1].EarlierID != first {
				t.Fatalf("%s: %+v", text, found.Messages)
			}
			in.Mentions(found.Messages[0].Summary, "came back as "+second)
		}
	})
}

func TestABounceThatALaterRunTookIsStillABounce(t *testing.T) {
	for name, forgotten := range map[string]bool{"by its journal": false, "by the ledger": true} {
		t.Run(name, func(t *testing.T) {
			inIncident(t, "orders", func(in incident) {
				in.consume(errAmount)
				run := in.Run(in.Redrive()).Run
				time.Sleep(bounceTime + 2*time.Minute)
				later := in.Run(in.Plan(dlq.Archive, t.TempDir())).Run
				if forgotten {
					in.Must(os.RemoveAll(filepath.Join(in.State, "runs", later)))
				}
				time.Sleep(2 * time.Minute)
				if bounce := in.verify(dlq.VerifyOptions{Run: run}, sent-1, 1, 0).Bounces[0]; !forgotten && bounce.LaterRun != later {
					t.Errorf("bounce: %+v", bounce)
				}
			})
		})
	}
}

func TestABusyQueueNeedsMetricsOrLogs(t *testing.T) {
	for name, c := range map[string]struct {
		metrics  bool
		logs     []string
		consumed int
		evidence string
	}{
		"metrics": {metrics: true, consumed: sent, evidence: "CloudWatch shows"},
		"logs":    {logs: []string{"/ecs/orders"}, consumed: sent, evidence: "logged a success"},
		"neither": {evidence: "SQS does not say which messages"},
	} {
		t.Run(name, func(t *testing.T) {
			inIncident(t, "orders", func(in incident) {
				if c.metrics {
					in.Source.ReportMetrics()
				}
				in.keepBusy(nil)
				in.peek()
				in.Run(in.Redrive())
				in.verify(dlq.VerifyOptions{Wait: true, Logs: c.logs}, c.consumed, 0, sent-c.consumed, c.evidence)
			})
		})
	}
}

func TestAFailingMessageIsNeverCalledConsumed(t *testing.T) {
	for name, answer := range map[string]error{"fails": errAmount, "retries at once": sandbox.RetryIn(time.Second), "backs off": sandbox.RetryIn(20 * time.Minute)} {
		for seed := range uint64(*seeds) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				inIncident(t, "orders", func(in incident) {
					chance := rand.New(rand.NewPCG(seed, 0))
					in.Source.Update(func(o *sandbox.QueueOptions) { o.MaxReceives = 2 + chance.IntN(5) })
					in.Source.ReportMetrics()
					in.keepBusy(answer)
					time.Sleep(time.Duration(chance.IntN(60)) * time.Second)
					in.peek()
					in.Run(in.Redrive())
					for range 8 {
						time.Sleep(time.Duration(chance.IntN(240)) * time.Second)
						v, err := in.Engine().Verify(in.T.Context(), dlq.VerifyOptions{Logs: []string{"/ecs/orders"}[:seed%2]})
						if in.Must(err); v.Consumed == sent {
							t.Fatalf("%+v", *v)
						}
					}
				})
			})
		}
	}
}

func TestAStatusIsNotFinishedWhileTheConsumerLogsAFailure(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.consume(errAmount)
		in.peek()
		run := in.Run(in.Redrive()).Run
		in.Mentions(in.report(run).Short(), "finished, but not verified yet")
		time.Sleep(time.Minute)
		in.verify(dlq.VerifyOptions{Logs: []string{"/ecs/orders"}}, 0, 0, sent)
		in.Mentions(in.report(run).Short(), "NOT over, 1 failed again", "5 not verified (the consumer logged a failure for 1")
		in.Mentions(in.report(run).Markdown(), "Not over: 1 failed again")
	})
}

func TestAQueueInPlaceOfARunIsAnsweredWithItsLastRun(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		run := in.Run(in.Redrive()).Run
		_, err := in.Engine().Verify(in.T.Context(), dlq.VerifyOptions{Run: in.Dead.Name})
		in.Mentions(fmt.Sprint(err), "is not a run's ID", run)
	})
}

func TestAConsumerThatIsDownLeavesAllPending(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.Source.ReportMetrics()
		in.Run(in.Redrive())
		if pending := in.verify(wait, 0, 0, sent, "as old as those sent").PendingBecause[0]; pending.Expires.IsZero() {
			t.Errorf("pending: %+v", pending)
		}
		for _, m := range in.Source.Messages() {
			if m.Receives > 0 {
				t.Errorf("%s was received from its destination", m.ID)
			}
		}
	})
}

func TestGoneIsNotConsumedIfABounceCouldBeMissed(t *testing.T) {
	for evidence, hide := range map[string]func(incident){
		"cannot be read":   func(in incident) { in.Sandbox.Deny("sqs:ReceiveMessage") },
		"no longer exists": func(in incident) { in.Dead.Delete() },
		"orders-dlq":       func(in incident) { in.Dead.Hold(1, time.Hour) },
		"retention period": func(incident) { time.Sleep(15 * 24 * time.Hour) },
		"a move task":      func(in incident) { in.Must(in.Dead.StartMove(1)) },
	} {
		t.Run(evidence, func(t *testing.T) {
			inIncident(t, "orders", func(in incident) {
				stop := in.consume(errAmount)
				in.peek()
				in.Run(in.Redrive())
				time.Sleep(bounceTime + time.Minute)
				stop()
				in.consume(nil)
				hide(in)
				time.Sleep(2 * time.Minute)
				in.verify(once, 0, 0, sent, evidence)
			})
		})
	}
}

func TestALoggedSuccessDoesNotStandInForTheDeadLetterQueue(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.Source.Consume(func(m sandbox.Message) error {
			in.logs.Put("worker", time.Now(), "INFO processed message "+m.ID)
			return errors.New("the delete came too late")
		})
		in.Run(in.Redrive())
		time.Sleep(3 * bounceTime)
		options := dlq.VerifyOptions{Logs: []string{"/ecs/orders"}}
		allow := in.Sandbox.Deny("sqs:ReceiveMessage")
		in.verify(options, 0, 0, sent, "cannot be read")
		allow()
		in.verify(options, 0, sent, 0)
	})
}

func TestAConsumersOwnErrorQueueIsLinkedByPayload(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		in, errorQueue := incident{Drill: d}, d.Sandbox.CreateQueue("orders_error", sandbox.QueueOptions{})
		errorQueue.Seed(sandbox.Message{Body: `{"n":1}`}, sandbox.Message{Body: `{"n":2}`})
		time.Sleep(time.Minute)
		d.Source.Consume(func(m sandbox.Message) (err error) {
			if time.Sleep(20 * time.Second); m.Body == `{"n":2}` {
				_, err = errorQueue.Send(sandbox.Message{Body: m.Body, Attributes: sandbox.Text("ErrorMessage", errAmount.Error())})
			}
			return err
		})
		d.Run(dlq.Plan{Source: errorQueue.Name, Rules: []dlq.Rule{{Action: dlq.Redrive, To: d.Source.Name}}})
		if bounce := in.verify(wait, 1, 1, 0).Bounces[0]; !bounce.ByPayload || !strings.Contains(bounce.Error, "amount is undefined") {
			t.Errorf("bounce: %+v", bounce)
		}
	})
}

func TestRepublishedMessagesAreFollowedToTheSubscribers(t *testing.T) {
	for _, raw := range []bool{false, true} {
		inIncident(t, "orders", func(in incident) {
			topic := in.Sandbox.CreateTopic("placed", sandbox.TopicOptions{})
			topic.Subscribe(sandbox.SubscriptionOptions{Queue: in.Source, Raw: raw, DeadLetter: in.Sandbox.CreateQueue("undelivered", sandbox.QueueOptions{})})
			in.Source.Consume(func(m sandbox.Message) error {
				if strings.Contains(m.Body, poison) {
					return errAmount
				}
				return nil
			})
			in.Run(in.Plan(dlq.Republish, topic.ARN))
			if bounce := in.verify(wait, sent-1, 1, 0).Bounces[0]; bounce.ID != in.ids[2] {
				t.Errorf("raw %t: %+v", raw, bounce)
			}
		})
	}
}

func TestATopicThatCannotDeliverProvesNothing(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		topic := in.Sandbox.CreateTopic("placed", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: in.Source, NoGrant: true})
		in.Run(in.Plan(dlq.Republish, topic.ARN))
		in.verify(wait, 0, 0, sent, "does not show that SNS delivered")
	})
}

func TestAFunctionsAnswerIsItsEvidence(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		if in.Run(in.Plan(dlq.Redrive, in.Sandbox.CreateFunction("worker", sandbox.FunctionOptions{}).ARN)).Unwatched {
			t.Error("a function's answer needs no watch")
		}
		in.verify(once, sent, 0, 0, "returned no error")
	})
}

func TestWaitFollowsARunThatIsStillAtWork(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.consume(nil)
		plan := in.Redrive()
		plan.Rate = 0.25
		run := in.Start(plan, dlq.RunOptions{})
		time.Sleep(time.Second)
		v, err := in.Engine().Verify(in.T.Context(), once)
		if in.Must(err); v.OK() || !v.Unfinished {
			t.Errorf("%+v", *v)
		}
		in.verify(wait, sent, 0, 0)
		in.Wait(run)
	})
}

func TestAnInterruptedWaitKeepsItsLastCheck(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.Run(in.Redrive())
		ctx, cancel := context.WithTimeout(in.T.Context(), time.Minute)
		defer cancel()
		if v, err := in.Engine().Verify(ctx, wait); err == nil || v == nil || v.Pending != sent {
			t.Errorf("%+v, %v", v, err)
		}
	})
}

func TestARunSaysWhetherItWatchedItsLastSends(t *testing.T) {
	for watch, unwatched := range map[time.Duration]bool{0: true, time.Minute: true, bounceTime + time.Minute: false} {
		inIncident(t, "orders", func(in incident) {
			in.consume(nil)
			plan := in.Redrive()
			plan.Watch = watch
			if result := in.Run(plan); result.Unwatched != unwatched {
				t.Errorf("with a watch of %s: %+v", watch, *result)
			}
		})
	}
}

func TestSendsThatACrashTookFromTheJournalAreFollowed(t *testing.T) {
	inIncident(t, "orders", func(in incident) {
		in.consume(errAmount)
		plan := in.Redrive()
		plan.Rate, plan.Only.IDs = 0.25, in.ids
		run := in.Start(plan, dlq.RunOptions{})
		for len(in.Source.Arrivals()) < sent-1 {
			time.Sleep(time.Second)
		}
		run.Stop()
		in.Must(os.Truncate(filepath.Join(in.State, "runs", in.Wait(run).Run, "journal.jsonl"), 0))
		in.Expect(in.Resume(nil), dlq.Outcomes{Sent: sent}, 0)
		in.verify(wait, sent-1, 1, 0)
	})
}
