package doctor_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/trend"
)

type (
	queueOptions = sandbox.QueueOptions
	subscriber   = sandbox.SubscriptionOptions
)

// fault is planted twice: as a near miss that must stay silent, then for real.
type fault struct {
	name, check string
	severity    doctor.Severity
	says        []string
	plant       func(s *shop, planted bool)
}

func says(parts ...string) []string { return parts }

func pick[T any](planted bool, fault, nearMiss T) T {
	if planted {
		return fault
	}
	return nearMiss
}

func testFaults(t *testing.T, faults []fault) {
	for _, f := range faults {
		t.Run(f.check+"/"+f.name+"/found", func(t *testing.T) {
			inShop(t, func(s *shop) {
				f.plant(s, true)
				for _, target := range []string{"events", ""} {
					if report := s.diagnose(target); len(matching(report, f.check, f.severity, f.says...)) != 1 {
						t.Errorf("doctor %q: want one %s with %q in:%s", target, f.severity, f.says, dump(report))
					}
				}
			})
		})
		t.Run(f.check+"/"+f.name+"/silent", func(t *testing.T) {
			inShop(t, func(s *shop) {
				f.plant(s, false)
				report := s.diagnose("events")
				found := append(matching(report, f.check, doctor.Error), matching(report, f.check, doctor.Warning)...)
				if found = append(found, matching(report, f.check, f.severity, f.says[0])...); len(found) > 0 {
					t.Errorf("want silence, got:\n%s", text(found[0]))
				}
			})
		})
	}
}

func TestBacklog(t *testing.T) {
	traffic := func(s *shop, inFlight, received, deleted float64) {
		s.steady(s.orders.ARN, trend.InFlight, inFlight)
		s.steady(s.orders.ARN, trend.Received, received)
		s.steady(s.orders.ARN, trend.Deleted, deleted)
	}
	testFaults(t, []fault{
		{"nobody polls", "backlog", doctor.Error, says("Nobody is polling orders", "+20/min", "waited 25 min", "never drains"), func(s *shop, planted bool) {
			s.climb(s.orders, pick(planted, 500, 0), 20)
			s.steady(s.orders.ARN, trend.OldestAge, 1500)
		}},
		{"nobody polls a still queue", "backlog", doctor.Warning, says("none was received"), func(s *shop, planted bool) {
			s.climb(s.orders, 5, 0)
			traffic(s, 0, pick(planted, 0., 9), pick(planted, 0., 9))
		}},
		{"nobody polls, by two samples", "backlog", doctor.Warning, says("Nobody is polling orders", "between two samples"), func(s *shop, planted bool) {
			s.orders.SeedFrom(s.orders, 5)
			s.Hook(func(c sandbox.Call) *sandbox.Fault {
				if planted && c.Operation == "GetQueueAttributes" && c.Resource == s.orders.ARN {
					s.orders.SeedFrom(s.orders, 5)
				}
				return nil
			})
		}},
		{"consumers fail", "backlog", doctor.Error, says("consumers of orders are failing", "dead: 90 waiting"), func(s *shop, planted bool) {
			s.climb(s.orders, 500, pick(planted, 20, 0))
			s.climb(s.dead, pick(planted, 90, 0), 5)
			traffic(s, 100, 100, pick(planted, 30., 100))
		}},
		{"consumers fail at once", "backlog", doctor.Error, says("are failing"), func(s *shop, planted bool) {
			s.climb(s.orders, 0, 0)
			s.climb(s.dead, 90, pick(planted, 5, 0))
			traffic(s, 0, 25, pick(planted, 0., 25))
		}},
		{"short visibility", "backlog", doctor.Warning, says("looks too short", "VisibilityTimeout=120"), func(s *shop, planted bool) {
			s.climb(s.orders, 3, 0)
			traffic(s, 100, 300, pick(planted, 100., 280))
		}},
		{"slow consumers", "backlog", doctor.Warning, says("cannot keep up"), func(s *shop, planted bool) {
			s.climb(s.orders, 500, 20)
			s.steady(s.orders.ARN, trend.OldestAge, pick(planted, 600., 2))
			traffic(s, 100, 100, 100)
		}},
		{"poison", "backlog", doctor.Warning, says("poison", "+3/min"), func(s *shop, planted bool) {
			s.climb(s.dead, 90, pick(planted, 3, 0))
		}},
		{"draining", "backlog", doctor.Info, says("drains in about 25 min"), func(s *shop, planted bool) {
			s.climb(s.orders, 500, pick(planted, -20, 0))
			traffic(s, 10, 100, 100)
		}},
	})
}

func TestQueueSettings(t *testing.T) {
	// extra is a work queue with no function, and with no alarm unless it is healthy.
	extra := func(s *shop, healthy bool) *sandbox.Queue {
		q := pick(healthy, s.queue, s.CreateQueue)("extra", queueOptions{})
		s.subscribe(subscriber{Queue: q})
		return q
	}
	alarm := func(change func(*shop, *sandbox.Alarm, bool)) func(*shop, bool) {
		return func(s *shop, planted bool) {
			a := sandbox.Alarm{Name: "age", ResourceARN: extra(s, false).ARN, Metric: trend.OldestAge, Actions: []string{pager}}
			change(s, &a, planted)
			s.PutAlarm(a)
		}
	}
	testFaults(t, []fault{
		{"none", "no-dlq", doctor.Warning, says("orders has no dead-letter queue", "--queue-name orders-2-dlq", `orders-2-dlq\",\"maxReceiveCount\":\"5`), func(s *shop, planted bool) {
			s.dlq("orders-dlq")
			s.orders.Update(func(o *queueOptions) { o.DeadLetter = pick(planted, nil, s.dead) })
		}},
		{"missing", "no-dlq", doctor.Error, says("points at dead, which does not exist", "--queue-name dead "), func(s *shop, planted bool) {
			pick(planted, s.dead, s.dlq("other")).Delete()
		}},
		{"under 3", "max-receive-count", doctor.Warning, says("extra gives up after 2 receives"), func(s *shop, planted bool) {
			extra(s, true).Update(func(o *queueOptions) { o.MaxReceives = pick(planted, 2, 3) })
		}},
		{"under 5 with Lambda", "max-receive-count", doctor.Warning, says("with Lambda"), func(s *shop, planted bool) {
			s.orders.Update(func(o *queueOptions) { o.MaxReceives = pick(planted, 4, 5) })
		}},
		{"no longer than the source", "dlq-retention", doctor.Warning, says("no longer than orders", "MessageRetentionPeriod=1209600"), func(s *shop, planted bool) {
			s.dead.Update(func(o *queueOptions) { o.Retention = pick(planted, 4*24*time.Hour, fortnight) })
		}},
		{"under 14 days", "dlq-retention", doctor.Warning, says("for 13 days"), func(s *shop, planted bool) {
			s.undelivered.Update(func(o *queueOptions) { o.Retention = pick(planted, 13*24*time.Hour, fortnight) })
		}},
		{"both at the limit", "dlq-retention", doctor.Info, says("no longer than orders"), func(s *shop, planted bool) {
			s.orders.Update(func(o *queueOptions) { o.Retention = pick(planted, fortnight, time.Hour) })
		}},
		{"off", "long-polling", doctor.Info, says("wait time of 0", "ReceiveMessageWaitTimeSeconds=20"), func(s *shop, planted bool) {
			s.orders.Update(func(o *queueOptions) { o.ReceiveWait = pick(planted, 0, time.Second) })
		}},
		{"none on a DLQ", "alarms", doctor.Warning, says("the depth of unwatched", "--threshold 0", "--alarm-actions "+pager), func(s *shop, planted bool) {
			q := s.CreateQueue("unwatched", queueOptions{})
			s.orders.Update(func(o *queueOptions) { o.DeadLetter = q })
			s.PutAlarm(sandbox.Alarm{Name: "a", ResourceARN: q.ARN, Metric: pick(planted, trend.Sent, trend.Visible), Math: true, Actions: []string{pager}})
		}},
		{"none on a source", "alarms", doctor.Warning, says("oldest message in extra", "No alarm"), alarm(func(_ *shop, a *sandbox.Alarm, planted bool) {
			a.ResourceARN, a.Query = "", `SELECT MAX(`+pick(planted, trend.Visible, trend.OldestAge)+`) FROM SCHEMA("AWS/SQS", QueueName) GROUP BY QueueName`
		})},
		{"no action", "alarms", doctor.Warning, says("age has no action", "put-metric-alarm"), alarm(func(s *shop, a *sandbox.Alarm, planted bool) {
			a.Actions = nil
			s.PutAlarm(sandbox.Alarm{Name: "any", Rule: pick(planted, `ALARM("page")`, `ALARM("age") OR ALARM(x)`), Actions: []string{pager}})
		})},
		{"actions off", "alarms", doctor.Warning, says("enable-alarm-actions --alarm-names age"), alarm(func(_ *shop, a *sandbox.Alarm, planted bool) { a.Disabled = planted })},
		{"containers", "consumer", doctor.Info, says("No Lambda function consumes extra", "crash loops", "kms:Decrypt"), func(s *shop, planted bool) {
			if q := extra(s, true); !planted {
				s.worker.Map(q.ARN, sandbox.MappingOptions{BatchSize: 1})
			}
		}},
		{"disabled", "consumer", doctor.Error, says("not reading extra", "--enabled"), func(s *shop, planted bool) {
			s.worker.Map(extra(s, true).ARN, sandbox.MappingOptions{Disabled: planted})
		}},
	})
}

func TestLambdaConsumers(t *testing.T) {
	reserve := func(f *sandbox.Function, n int) {
		f.Update(func(o *sandbox.FunctionOptions) { o.ReservedConcurrency = &n })
	}
	testFaults(t, []fault{
		{"under the timeout", "visibility-timeout", doctor.Error, says("shorter than the timeout", "VisibilityTimeout=60"), func(s *shop, planted bool) {
			s.orders.Update(func(o *queueOptions) { o.Visibility = pick(planted, 9*time.Second, time.Minute) })
		}},
		{"under six timeouts and the window", "visibility-timeout", doctor.Warning, says("is 61 s", "VisibilityTimeout=61"), func(s *shop, planted bool) {
			s.worker.Map(s.orders.ARN, sandbox.MappingOptions{BatchWindow: pick(planted, time.Second, 0)})
		}},
		{"unreported", "partial-batch", doctor.Warning, says("batch size is 2", "--function-response-types ReportBatchItemFailures"), func(s *shop, planted bool) {
			s.worker.Map(s.orders.ARN, sandbox.MappingOptions{BatchSize: pick(planted, 2, 1)})
		}},
		{"erroring", "consumer", doctor.Error, says("fails 90%", "MaximumConcurrency=2"), func(s *shop, planted bool) {
			s.steady(s.worker.ARN, trend.Invocations, 100)
			s.steady(s.worker.ARN, trend.Errors, pick(planted, 90., 1))
		}},
		{"throttled", "consumer", doctor.Warning, says("being throttled", "--reserved-concurrent-executions 10"), func(s *shop, planted bool) {
			reserve(s.worker, 5)
			s.steady(s.worker.ARN, trend.Throttles, pick(planted, 9., 0))
		}},
		{"stopped", "consumer", doctor.Error, says("reserved concurrency is 0", "delete-function-concurrency"), func(s *shop, planted bool) {
			reserve(s.worker, pick(planted, 0, 1))
		}},
		{"throttled", "lambda-throttles", doctor.Warning, says("hook is being throttled", "23 days"), func(s *shop, planted bool) {
			hook := s.CreateFunction("hook", sandbox.FunctionOptions{})
			s.subscribe(subscriber{Function: hook})
			s.steady(hook.ARN, trend.Throttles, pick(planted, 9., 0))
		}},
		{"none", "lambda-permission", doctor.Error, says("hook gets nothing", "add-permission", "--source-account 123456789012"), func(s *shop, planted bool) {
			s.subscribe(subscriber{Function: s.CreateFunction("hook", sandbox.FunctionOptions{}), NoGrant: planted})
		}},
		{"no source account", "lambda-permission", doctor.Warning, says("no source account"), func(s *shop, planted bool) {
			condition := pick(planted, "", `,"StringEquals":{"AWS:SourceAccount":"123456789012"}`)
			s.subscribe(subscriber{NoGrant: true, Function: s.CreateFunction("hook", sandbox.FunctionOptions{
				Account: stranger, Policy: allowing("sns", "lambda:InvokeFunction", fmt.Sprintf(`"ArnLike":{"AWS:SourceArn":%q}%s`, s.topic.ARN, condition)),
			})})
		}},
	})
}

func allowing(service, action, conditions string) string {
	if conditions != "" {
		conditions = `,"Condition":{` + conditions + `}`
	}
	return fmt.Sprintf(`{"Statement":[{"Sid":"Old","Effect":"Allow","Principal":{"Service":"%s.amazonaws.com"},"Action":%q%s}]}`, service, action, conditions)
}

func TestReportBatchItemFailuresIsNotOfferedInAnOutage(t *testing.T) {
	for _, outage := range []bool{false, true} {
		inShop(t, func(s *shop) {
			s.worker.Map(s.orders.ARN, sandbox.MappingOptions{BatchSize: 10})
			s.steady(s.worker.ARN, trend.Invocations, 100)
			s.steady(s.worker.ARN, trend.Errors, pick(outage, 90., 1))
			report := s.diagnose("events")
			if found := matching(report, "partial-batch", doctor.Warning, "handler first"); len(found) != 1 || (len(found[0].Fix) == 0) != outage {
				t.Errorf("outage: %t, and the report is:%s", outage, dump(report))
			}
		})
	}
}
