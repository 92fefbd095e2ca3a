package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor/policy"
	"github.com/undlq/undlq/internal/trend"
)

func deliveryMetrics(f *facts, t *topic) []Finding {
	if f.metricsErr != nil {
		return one(unchecked(t.arn, "the metrics of the topic "+t.name(), f.metricsErr))
	} else if accountOf(t.arn) != f.account {
		return one(Finding{Severity: Unchecked, Resource: t.arn, Summary: "The metrics of the topic " + t.name() + " are in account " + accountOf(t.arn) + "."})
	}
	// A busy topic is judged by its last minutes, so that a fix shows soon.
	window, sum := "the last hour", func(name string) float64 { return f.series(t.arn, name).Sum() }
	if f.series(t.arn, trend.Published).Recent().Sum() >= noticeable {
		window, sum = "the last 10 minutes", func(name string) float64 { return f.series(t.arn, name).Recent().Sum() }
	}
	published, delivered, filtered, lost := sum(trend.Published), sum(trend.Delivered), sum(trend.FilteredOut), sum(trend.NotRedriven)
	failed := max(sum(trend.Failed), sum(trend.Redriven)+lost)
	finding := Finding{
		Severity: Warning, Resource: t.arn, blame: symptom, offPath: f.target != "" && f.target != t.arn,
		Evidence: []string{fmt.Sprintf("in %s: %s published, %s delivered, %s failed, %s filtered out, %s dead-lettered",
			window, number(published), number(delivered), number(failed), number(filtered), number(sum(trend.Redriven)))},
	}
	var findings []Finding
	if lost > 0 {
		loss := finding
		loss.Severity, loss.Evidence = Error, slices.Clone(finding.Evidence)
		loss.Summary = fmt.Sprintf("Data is being lost: %s from the topic %s reached neither an endpoint nor a dead-letter queue.", count(lost, "notification"), t.name())
		loss.Advice = "Fix the subscription's dead-letter queue first. Only the publisher can send these again."
		findings = append(findings, loss)
	}
	switch {
	case published+delivered+failed+filtered == 0:
		finding.Severity, finding.Evidence = Info, nil
		finding.Summary = "Nothing was published to the topic " + t.name() + " in the last hour: if you expected messages, the fault is upstream."
		finding.Advice = "Check the publisher's topic ARN, region and sns:Publish permission."
		if f.target != t.arn {
			finding.blame = 0
		}
	case failed > 0 && delivered == 0:
		finding.Severity, finding.Summary = Error, "Every delivery from the topic "+t.name()+" fails, which points to permissions."
		finding.Advice = "Look at the endpoints' policies and keys."
	case failed > 0:
		finding.Summary = "Some deliveries from the topic " + t.name() + " fail, which points to one bad subscription."
		finding.Advice = "Metrics cover the whole topic; only delivery logs name the endpoint."
	case delivered == 0 && filtered > 0:
		finding.Summary = "Every message on the topic " + t.name() + " is filtered out, which points to a filter policy."
		finding.Advice = "`undlq explain` names the clause for a message. " + filterDelay
	case t.err == nil && !slices.ContainsFunc(t.subscriptions, func(s *subscription) bool { return s.Confirmed() }):
		finding.Summary = "The topic " + t.name() + " has no confirmed subscription, so all that is published is dropped."
	default:
		finding.Severity, finding.blame = Info, 0
		finding.Summary = "No delivery from the topic " + t.name() + " failed in " + window + ". If one subscriber gets nothing, look at its confirmation and its filter's scope."
	}
	return append(findings, finding)
}

var logActions = []string{"logs:CreateLogGroup", "logs:CreateLogStream", "logs:PutLogEvents"}

func assumeGrant(t *topic) grant { return serviceGrant(snsService, t.arn, "", "", "sts:AssumeRole") }

// allowLogging lets a role write this topic's delivery logs, and no others.
func (f *facts) allowLogging(t *topic, roleARN string) string {
	group := sibling(t.arn, "logs", "log-group:"+successLog(t.arn))
	document := policy.New(policy.Statement{Effect: "Allow", Action: logActions, Resource: policy.List{group + ":*", group + "/Failure:*"}})
	return f.aws(roleARN, "iam", "put-role-policy", "--role-name", awsx.Name(roleARN),
		"--policy-name", "sns-logs-"+shortName(t.name(), 100)+"-"+digest(t.arn), "--policy-document", document.String())
}

func (f *facts) createLoggingRole(t *topic, roleARN string) []string {
	create := []string{"iam", "create-role", "--role-name", awsx.Name(roleARN), "--assume-role-policy-document", assumeGrant(t).policy()}
	if path := strings.TrimSuffix(strings.TrimPrefix(awsx.ParseARN(roleARN).Resource, "role"), awsx.Name(roleARN)); path != "/" {
		create = append(create, "--path", path)
	}
	return []string{f.aws(roleARN, create...), f.allowLogging(t, roleARN)}
}

func loggingOff(f *facts, t *topic) []Finding {
	var off []string
	for _, s := range t.subscriptions {
		if prefix := loggingPrefixes[s.Protocol]; prefix != "" && t.attributes.value[prefix+"FailureFeedbackRoleArn"] == "" && !slices.Contains(off, prefix) {
			off = append(off, prefix)
		}
	}
	if len(off) == 0 {
		return nil
	} else if t.attributes.err != nil {
		return one(unchecked(t.arn, "the logging settings of the topic "+t.name(), t.attributes.err))
	}
	finding := Finding{
		Severity: Info, Resource: t.arn,
		Summary: fmt.Sprintf("The topic %s does not log failed %s deliveries, and nothing else records why one failed.", t.name(), list(off)),
	}
	var roleARN string
	if roles := loggingRoles(t); len(roles) > 0 {
		roleARN = roles[0]
	} else {
		role := awsx.ParseARN(sibling(t.arn, "iam", "role/sns-logs-"+shortName(t.name(), 48)+"-"+digest(t.arn)))
		role.Region = ""
		roleARN = role.String()
		finding.Fix, finding.Advice = f.createLoggingRole(t, roleARN), "If SNS refuses the new role, repeat the last step in a few seconds."
	}
	for _, prefix := range off {
		finding.Fix = append(finding.Fix, f.setTopic(t, prefix+"FailureFeedbackRoleArn", roleARN))
	}
	return one(finding)
}

func loggingRole(f *facts, t *topic) (findings []Finding) {
	for _, arn := range loggingRoles(t) {
		r, name := f.roles[arn], awsx.Name(arn)
		cannot := func(why string) Finding {
			return Finding{Severity: Warning, Resource: t.arn, Summary: fmt.Sprintf("The topic %s cannot write delivery logs: its role %s %s.", t.name(), name, why)}
		}
		if f.gone(arn, r.err) {
			finding := cannot("does not exist")
			finding.Fix = f.createLoggingRole(t, arn)
			findings = append(findings, finding)
			continue
		}
		if err := cmp.Or(r.err, r.permissions.err); err != nil {
			findings = append(findings, unchecked(t.arn, "the role "+name, err))
		} else if missing := missingLogActions(t, r.permissions.value); len(missing) > 0 {
			finding := cannot("lacks " + list(missing))
			finding.Fix = []string{f.allowLogging(t, arn)}
			findings = append(findings, finding)
		}
		if r.err == nil {
			trust := policyOwner{arn, r.trust, func(text string) string {
				return f.aws(arn, "iam", "update-assume-role-policy", "--role-name", name, "--policy-document", text)
			}}
			findings = append(findings, require(trust, assumeGrant(t), "the role", cannot("does not trust SNS"))...)
		}
	}
	return findings
}

// missingLogActions lists the actions that a role's policies surely do not allow.
func missingLogActions(t *topic, documents []string) []string {
	group := sibling(t.arn, "logs", "log-group:"+failureLog(t.arn))
	return slices.DeleteFunc(slices.Clone(logActions), func(action string) (allowed bool) {
		for _, document := range documents {
			for _, resource := range []string{group, group + ":log-stream:1"} {
				decision := policy.Judge(document, policy.Request{Action: action, Resource: resource})
				if decision.Explicit() {
					return false
				}
				allowed = allowed || decision.Verdict != policy.Deny
			}
		}
		return allowed
	})
}

func loggedFailures(_ *facts, t *topic) []Finding {
	if t.failures.err != nil {
		return one(unchecked(t.arn, "the delivery logs of the topic "+t.name(), t.failures.err))
	}
	reasons := map[string]map[string]int{}
	for _, record := range t.failures.value {
		if reasons[record.Endpoint] == nil {
			reasons[record.Endpoint] = map[string]int{}
		}
		reasons[record.Endpoint][record.Reason]++
	}
	var findings []Finding
	for _, endpoint := range slices.Sorted(maps.Keys(reasons)) {
		tally := reasons[endpoint]
		ranked := slices.SortedFunc(maps.Keys(tally), func(a, b string) int { return cmp.Or(tally[b]-tally[a], strings.Compare(a, b)) })
		onPath := slices.ContainsFunc(t.subscriptions, func(s *subscription) bool { return s.Endpoint == endpoint && !s.offPath })
		finding := Finding{
			Severity: Warning, Resource: t.arn, blame: symptom, offPath: !onPath,
			Summary: fmt.Sprintf("The delivery log of the topic %s shows failures for %s in the last hour.", t.name(), awsx.Name(endpoint)),
		}
		for _, reason := range ranked[:min(len(ranked), 3)] {
			finding.Evidence = append(finding.Evidence, number(tally[reason])+" × "+reason)
		}
		if len(t.failures.value) >= maxLogRecords {
			finding.Evidence = append(finding.Evidence, "only the first "+count(len(t.failures.value), "record")+" were read")
		}
		findings = append(findings, finding)
	}
	return findings
}
