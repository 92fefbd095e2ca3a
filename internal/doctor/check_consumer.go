package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/trend"
	"github.com/undlq/undlq/internal/wiring"
)

const (
	maxVisibility = 12 * time.Hour
	// timeoutsPerVisibility is AWS's advice: it leaves Lambda room to retry a throttled batch.
	timeoutsPerVisibility = 6
	// leastConcurrency is the lowest MaximumConcurrency that a mapping takes.
	leastConcurrency = 2
)

// eachMapping runs a check on every function that consumes a queue.
func eachMapping(f *facts, q *queue, check func(wiring.Mapping, *function) []Finding) (findings []Finding) {
	if q.mappings.err != nil && q.works() {
		return one(unchecked(q.arn, "the Lambda mappings of "+q.Name, q.mappings.err))
	}
	for _, mapping := range q.mappings.value {
		findings = append(findings, check(mapping, f.functions[mapping.FunctionARN])...)
	}
	return findings
}

func (f *facts) updateMapping(m wiring.Mapping, words ...string) string {
	return f.aws(m.SourceARN, append([]string{"lambda", "update-event-source-mapping", "--uuid", m.UUID}, words...)...)
}

func (fn *function) name() string { return awsx.Name(fn.arn) }

// advisedVisibility suits the slowest of a queue's functions, so that all fixes agree.
func (f *facts) advisedVisibility(q *queue) (advised time.Duration) {
	for _, m := range q.mappings.value {
		advised = max(advised, timeoutsPerVisibility*f.functions[m.FunctionARN].config.value.Timeout+m.BatchWindow)
	}
	return advised
}

func visibilityTimeout(f *facts, q *queue) []Finding {
	return eachMapping(f, q, func(m wiring.Mapping, fn *function) []Finding {
		timeout := fn.config.value.Timeout
		advised := timeoutsPerVisibility*timeout + m.BatchWindow
		switch {
		case f.gone(fn.arn, fn.config.err):
			return nil
		case fn.config.err != nil:
			return one(unchecked(q.arn, "the timeout of "+fn.name(), fn.config.err))
		case q.Visibility >= advised:
			return nil
		}
		finding := Finding{
			Severity: Warning, Resource: q.arn,
			Summary: fmt.Sprintf("The visibility timeout of %s leaves %s too little room to retry a throttled batch.", q.Name, fn.name()),
			Evidence: []string{fmt.Sprintf("it is %s s; 6 × the function's timeout of %s s, plus a batching window of %s s, is %s s",
				seconds(q.Visibility), seconds(timeout), seconds(m.BatchWindow), seconds(advised))},
			Fix: []string{f.setQueue(q, "VisibilityTimeout", seconds(f.advisedVisibility(q)))},
		}
		if q.Visibility < timeout {
			finding.Severity, finding.blame = Error, suspect
			finding.Summary = fmt.Sprintf("The visibility timeout of %s is shorter than the timeout of %s, so a message can be handled twice at once.", q.Name, fn.name())
		}
		return one(finding)
	})
}

func partialBatch(f *facts, q *queue) []Finding {
	return eachMapping(f, q, func(m wiring.Mapping, fn *function) []Finding {
		if m.BatchSize <= 1 || m.ReportsItemFailures {
			return nil
		}
		finding := Finding{
			Severity: Warning, Resource: q.arn,
			Summary:  fmt.Sprintf("One bad message fails its whole batch in %s, and takes good ones from %s to the DLQ with it.", fn.name(), q.Name),
			Evidence: []string{fmt.Sprintf("the batch size is %d, without ReportBatchItemFailures", m.BatchSize)},
			Advice:   "Change the handler first, so that it returns batchItemFailures, and deploy it with the setting: without the setting, Lambda deletes the messages that the handler lists.",
			Fix:      []string{f.updateMapping(m, "--function-response-types", "ReportBatchItemFailures")},
		}
		if _, _, failing := f.failureRate(fn); failing {
			finding.Fix = nil
			finding.Advice = fmt.Sprintf("Wait until %s has recovered: with ReportBatchItemFailures, Lambda no longer slows its polling when invocations fail. Then change the handler first, so that it returns batchItemFailures.", fn.name())
		}
		return one(finding)
	})
}

func consumer(f *facts, q *queue) []Finding {
	if q.mappings.err == nil && len(q.mappings.value) == 0 && q.works() {
		return one(Finding{
			Severity: Info, Resource: q.arn, Summary: "No Lambda function consumes " + q.Name + ", so its consumers cannot be seen from here.",
			Advice: "On containers, check the worker count, crash loops, and that their role has sqs:ReceiveMessage, sqs:DeleteMessage and, with a KMS key, kms:Decrypt.",
		})
	}
	polled := slices.ContainsFunc(q.mappings.value, wiring.Mapping.Enabled)
	return eachMapping(f, q, func(m wiring.Mapping, fn *function) []Finding {
		if m.Enabled() && m.State != "Disabling" {
			return functionHealth(f, fn, &m)
		}
		finding := Finding{
			Severity: Error, Resource: q.arn, link: m.UUID, blame: culprit,
			Summary:  fmt.Sprintf("%s is not reading %s: its event source mapping is disabled.", fn.name(), q.Name),
			Evidence: []string{fmt.Sprintf("mapping %s is %s (%s)", m.UUID, m.State, cmp.Or(m.StateReason, "no reason given"))},
			Fix:      []string{f.updateMapping(m, "--enabled")},
		}
		// Teams keep a disabled mapping on a DLQ for replays, or beside the one that replaced it.
		if q.isDLQ() || (polled && !m.Enabled()) {
			finding.Severity, finding.blame, finding.Fix = Info, 0, nil
		}
		return one(finding)
	})
}

func asyncConsumer(f *facts, fn *function) []Finding {
	if len(fn.deadLetterARNs) == 0 {
		return nil
	}
	return functionHealth(f, fn, nil)
}

// failureRate counts the last ten minutes. A function is failing from one error in twenty.
func (f *facts) failureRate(fn *function) (invocations, failures float64, failing bool) {
	invocations, failures = f.series(fn.arn, trend.Invocations).Recent().Sum(), f.series(fn.arn, trend.Errors).Recent().Sum()
	return invocations, failures, failures > 0 && failures*20 >= invocations
}

// functionHealth takes the mapping by which the function is invoked, if there is one.
func functionHealth(f *facts, fn *function, m *wiring.Mapping) []Finding {
	if f.gone(fn.arn, fn.config.err) {
		return one(Finding{
			Severity: Error, Resource: fn.arn, blame: culprit, Summary: "The function " + fn.name() + " does not exist.",
			Advice: "Deploy it again, or point its event source mapping at another function.",
		})
	}
	findings := throttling(f, fn)
	invocations, failures, failing := f.failureRate(fn)
	if !failing {
		return findings
	}
	finding := Finding{
		Severity: Warning, Resource: fn.arn, blame: symptom,
		Summary:  fmt.Sprintf("%s fails %.0f%% of its invocations.", fn.name(), 100*failures/max(invocations, failures)),
		Evidence: []string{fmt.Sprintf("%s in %s in 10 minutes", count(failures, "error"), count(invocations, "invocation"))},
		Advice:   "Its errors are in the log group " + cmp.Or(fn.config.value.LogGroup, "/aws/lambda/"+fn.name()) + ".",
	}
	if failures*2 >= invocations && failures >= noticeable {
		finding.Severity, finding.blame = Error, suspect
	}
	if m != nil && failures*5 >= invocations && (m.MaxConcurrency == 0 || m.MaxConcurrency > leastConcurrency) {
		finding.Advice += " The fix is only for an outage downstream: it slows the function, so that fewer messages use up their receives. Undo it afterwards."
		finding.Fix = []string{f.updateMapping(*m, "--scaling-config", "MaximumConcurrency="+strconv.Itoa(leastConcurrency))}
	}
	return append(findings, finding)
}

func throttling(f *facts, fn *function) (findings []Finding) {
	reserved, throttles := fn.reserved.value, f.series(fn.arn, trend.Throttles).Recent().Sum()
	if reserved != nil && *reserved == 0 {
		return one(Finding{
			Severity: Error, Resource: fn.arn, blame: culprit,
			Summary: fn.name() + " cannot run: its reserved concurrency is 0, so every invocation is throttled.",
			Advice:  "Someone may have stopped it on purpose.",
			Fix:     []string{f.aws(fn.arn, "lambda", "delete-function-concurrency", "--function-name", fn.config.value.Name)},
		})
	}
	for _, err := range []error{fn.config.err, fn.reserved.err, f.metricsErr} {
		if err != nil {
			findings = append(findings, unchecked(fn.arn, "the errors and throttles of "+fn.name(), err))
		}
	}
	if throttles == 0 {
		return findings
	}
	finding := Finding{
		Severity: Warning, Resource: fn.arn, blame: symptom, Summary: fn.name() + " is being throttled.",
		Evidence: []string{count(throttles, "throttle") + " in 10 minutes"},
		Advice:   "It has no reserved concurrency, so the account's limit is used up: reserve some, or ask for a higher quota.",
	}
	if throttles >= f.series(fn.arn, trend.Invocations).Recent().Sum() {
		finding.blame = suspect
	}
	if reserved != nil {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("its reserved concurrency is %d", *reserved))
		finding.Advice = "Raise that only if what the function calls can take more."
		finding.Fix = []string{f.aws(fn.arn, "lambda", "put-function-concurrency", "--function-name", fn.config.value.Name,
			"--reserved-concurrent-executions", strconv.Itoa(2*int(*reserved)))}
	}
	return append(findings, finding)
}

func lambdaThrottles(f *facts, s *subscription) []Finding {
	if fn := f.functions[s.Endpoint]; fn != nil && s.Confirmed() && !f.gone(fn.arn, fn.config.err) {
		findings := throttling(f, fn)
		for i, finding := range findings {
			if finding.Severity != Unchecked {
				findings[i].Evidence = append(finding.Evidence, "SNS retries a throttled delivery for 23 days")
			}
		}
		return findings
	}
	return nil
}
