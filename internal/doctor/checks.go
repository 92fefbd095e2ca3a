package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// check looks at one subject. It calls nothing, and changes nothing.
type check[Subject any] struct {
	id  string
	run func(*facts, Subject) []Finding
}

// Among findings of equal weight, that of the earlier check comes first.
var (
	queueChecks = []check[*queue]{
		{"backlog", backlog},
		{"backlog", deadLetterBacklog},
		{"consumer", consumer},
		{"kms", queueKeyState},
		{"no-dlq", noDLQ},
		{"visibility-timeout", visibilityTimeout},
		{"max-receive-count", maxReceiveCount},
		{"partial-batch", partialBatch},
		{"dlq-retention", dlqRetention},
		{"alarms", alarms},
		{"long-polling", longPolling},
	}
	functionChecks = []check[*function]{
		{"consumer", asyncConsumer},
	}
	// deliveryChecks find whatever keeps a message from an endpoint. Explain runs them too.
	deliveryChecks = []check[*subscription]{
		{"pending", pending},
		{"endpoint-missing", endpointMissing},
		{"queue-policy", queuePolicy},
		{"kms", endpointKey},
		{"lambda-permission", lambdaPermission},
		{"http-endpoint", httpAddress},
	}
	subscriptionChecks = slices.Concat(deliveryChecks, []check[*subscription]{
		{"filter", filter},
		{"lambda-throttles", lambdaThrottles},
		{"queue-policy", crossAccountTopicPolicy},
		{"subscription-dlq", subscriptionDLQ},
		{"kms", subscriptionDLQKey},
		{"http-endpoint", httpRetries},
		{"raw-delivery", rawDelivery},
		{"email", email},
	})
	topicChecks = []check[*topic]{
		{"kms", topicKeyState},
		{"publisher-policy", publisherPolicy},
		{"pending", unlistedSubscriptions},
		{"delivery-metrics", deliveryMetrics},
		{"delivery-logging", loggingOff},
		{"delivery-logging", loggingRole},
		{"delivery-logging", loggedFailures},
	}
)

func runChecks[Subject any](f *facts, checks []check[Subject], subjects ...Subject) (findings []Finding) {
	for _, c := range checks {
		for _, subject := range subjects {
			for _, finding := range c.run(f, subject) {
				finding.Check = c.id
				if s, ok := any(subject).(*subscription); ok {
					finding.link, finding.offPath = s.id()+finding.link, s.offPath
				}
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

func (f *facts) report() *Report {
	topics := inOrder(f.topics)
	var subscriptions []*subscription
	for _, t := range topics {
		subscriptions = append(subscriptions, t.subscriptions...)
	}
	findings := slices.Concat(
		runChecks(f, queueChecks, f.examined()...),
		runChecks(f, functionChecks, inOrder(f.functions)...),
		runChecks(f, subscriptionChecks, subscriptions...),
		runChecks(f, topicChecks, topics...),
		f.gaps,
	)
	report := &Report{Target: cmp.Or(f.target, f.region), Path: f.path(findings), Trends: f.trends(findings)}
	finish(findings)
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity.rank(), b.Severity.rank()), cmp.Compare(b.weight(), a.weight()))
	})
	report.Findings = withoutRepeats(findings)
	report.conclude()
	return report
}

// weight ranks findings as causes. A fault beside the path that was asked about comes after all on it.
func (f Finding) weight() blame {
	if f.blame > 0 && !f.offPath {
		return f.blame + culprit
	}
	return f.blame
}

// finish completes the fixes, and makes all text safe to print.
func finish(findings []Finding) {
	applyEdits(findings)
	for i := range findings {
		f := &findings[i]
		f.Resource, f.Summary, f.Advice = safe.Line(f.Resource), safe.Line(f.Summary), safe.Line(f.Advice)
		for j, line := range f.Evidence {
			f.Evidence[j] = safe.Line(line)
		}
	}
}

// withoutRepeats drops what was found twice, and reports a call that failed for many resources once.
func withoutRepeats(findings []Finding) (kept []Finding) {
	seen := map[[3]string]int{}
	for _, f := range findings {
		identity := [3]string{f.Check, f.Resource, f.Summary}
		if f.Because != "" {
			identity = [3]string{f.Check, "", f.Because}
		}
		if i, repeated := seen[identity]; !repeated {
			seen[identity] = len(kept)
			kept = append(kept, f)
		} else if also := "also " + f.Resource; f.Resource != kept[i].Resource && f.Resource != "" && !slices.Contains(kept[i].Evidence, also) {
			if kept[i].Evidence = append(kept[i].Evidence, also); len(kept[i].Evidence) == 1 && f.Summary != kept[i].Summary {
				kept[i].Summary = strings.Replace(kept[i].Summary, " ("+f.Because, ", and others ("+f.Because, 1)
			}
		}
	}
	return kept
}

func (r *Report) conclude() {
	for i, f := range r.Findings {
		if f.blame > 0 && (r.Cause == nil || f.weight() > r.Cause.weight()) {
			r.Cause = &r.Findings[i]
		}
	}
	// An error that stops no message yet still outranks a mere observation.
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Severity == Error && (r.Cause == nil || !f.offPath) }); i >= 0 && (r.Cause == nil || r.Cause.Severity == Info) {
		r.Cause = &r.Findings[i]
	}
	warnings, open := r.Count(Warning), r.Count(Unchecked)
	switch {
	case r.Cause != nil && r.Cause.Severity == Info && r.Cause.Check == "backlog":
		r.Cause, r.Verdict = nil, r.Cause.Summary+" The configuration does not show why: "+r.Cause.Advice
	case r.Cause != nil:
		r.Verdict = r.Cause.Summary
	case open > 0:
		r.Verdict = fmt.Sprintf("Nothing was found that stops messages, but %s could not run.", count(open, "check"))
	case warnings > 0:
		r.Verdict = fmt.Sprintf("Nothing was found that stops messages, but %s could cause trouble later.", count(warnings, "setting"))
	case len(r.Path) == 0:
		r.Verdict = "There are no queues or topics in " + r.Target + "."
	default:
		r.Verdict = "Nothing wrong was found."
	}
}

func one(f Finding) []Finding { return []Finding{f} }

// unchecked is the finding of a check that lacks an answer.
func unchecked(resource, what string, err error) Finding {
	because := safe.Line(fmt.Sprintf("%.240s", awsx.Unchecked(err)))
	return Finding{Severity: Unchecked, Resource: resource, Summary: "Could not read " + what + " (" + because + ").", Because: because}
}
