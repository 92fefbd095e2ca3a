package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor/policy"
	"github.com/undlq/undlq/internal/wiring"
)

// strangerAccount stands for any account that a policy does not name.
const strangerAccount = "999999999998"

func inStrangerAccount(arn string) string {
	parsed := awsx.ParseARN(arn)
	parsed.AccountID, parsed.Resource = strangerAccount, "stranger"
	return parsed.String()
}

func sendGrant(topicARN, queueARN string) grant {
	return serviceGrant(snsService, topicARN, policy.SourceARN, queueARN, "sqs:SendMessage")
}

// endpointQueue is a subscription's queue, if it has one that could be read.
func (f *facts) endpointQueue(s *subscription) *queue {
	if q := f.queues[s.Endpoint]; q != nil && q.err == nil && !s.Deleted() {
		return q
	}
	return nil
}

func queuePolicy(f *facts, s *subscription) []Finding {
	if q := f.queues[s.Endpoint]; q != nil && q.err != nil && !f.gone(q.arn, q.err) {
		return one(unchecked(q.arn, "the policy of "+s.name(), q.err))
	}
	q := f.endpointQueue(s)
	if q == nil {
		return nil
	}
	findings := require(f.queuePolicyOwner(q), sendGrant(s.TopicARN, q.arn), "the queue", Finding{
		Severity: Error, Resource: q.arn, blame: culprit,
		Summary: fmt.Sprintf("%s gets nothing from the topic %s: the queue's policy does not let SNS send to it.", q.Name, s.topic.name()),
		Advice:  "Publishing succeeds all the same, and SNS does not retry.",
	})
	return append(findings, openQueuePolicy(f, s, q)...)
}

func openQueuePolicy(f *facts, s *subscription, q *queue) []Finding {
	decision := sendGrant(inStrangerAccount(s.TopicARN), q.arn).judge(q.Attributes["Policy"])
	document, err := policy.Parse(q.Attributes["Policy"])
	if decision.Verdict != policy.Allow || err != nil {
		return nil
	}
	finding := Finding{
		Severity: Warning, Resource: q.arn, Summary: "The policy of " + q.Name + " lets any topic in any account send to it.",
		Evidence: []string{decision.Reason + " whatever the source"},
		Advice:   "Limit that statement to your topics with a condition on aws:SourceArn.",
	}
	// A statement that serves other senders too cannot be narrowed without knowing them.
	open := document.Statement(decision.Index)
	if open.Condition == nil && len(open.Principal) == 1 && slices.Equal(open.Principal["Service"], policy.List{snsService}) {
		finding.Advice = "The fix admits only this account's topics, and those found subscribed. Add any other account that sends here."
		finding.edits = []edit{{f.queuePolicyOwner(q), func(d *policy.Document) {
			d.Require(decision.Index, "StringEquals", "aws:SourceAccount", accountOf(q.arn))
			d.Require(decision.Index, "StringEquals", "aws:SourceAccount", accountOf(s.TopicARN))
		}}}
	}
	return one(finding)
}

func crossAccountTopicPolicy(f *facts, s *subscription) []Finding {
	subscriber := accountOf(s.Endpoint)
	if s.Protocol != "sqs" || s.Deleted() || subscriber == accountOf(s.TopicARN) {
		return nil
	} else if err := s.topic.attributes.err; err != nil {
		return one(unchecked(s.TopicARN, "the policy of the topic "+s.topic.name(), err))
	}
	subscribe := grant{
		statement: policy.Statement{
			Sid: "AllowSubscriber", Effect: "Allow", Action: policy.List{"sns:Subscribe"}, Resource: policy.List{s.TopicARN},
			Principal: policy.Principal{"AWS": {"arn:" + awsx.ParseARN(s.Endpoint).Partition + ":iam::" + subscriber + ":root"}},
		},
		requests: []policy.Request{{Account: subscriber, Action: "sns:Subscribe", Resource: s.TopicARN, Context: map[string]string{
			policy.SourceOwner: subscriber, "sns:protocol": s.Protocol, "sns:endpoint": s.Endpoint,
		}}},
	}
	return require(f.topicPolicyOwner(s.topic), subscribe, "the topic", Finding{
		Severity: Warning, Resource: s.TopicARN,
		Summary: fmt.Sprintf("The topic %s does not let account %s subscribe, so that account cannot recreate the subscription of %s.", s.topic.name(), subscriber, s.name()),
	})
}

func lambdaPermission(f *facts, s *subscription) []Finding {
	fn := f.functions[s.Endpoint]
	if fn == nil || s.Deleted() || f.gone(fn.arn, fn.config.err) {
		return nil
	} else if fn.policy.err != nil {
		return one(unchecked(fn.arn, "the policy of "+fn.name(), fn.policy.err))
	}
	name := []string{"--function-name", wiring.Unqualified(fn.arn)}
	if qualifier, ok := strings.CutPrefix(fn.arn, name[1]+":"); ok {
		name = append(name, "--qualifier", qualifier)
	}
	sid := freeName("sns-"+shortName(s.topic.name(), 70)+"-"+digest(s.TopicARN), "", func(sid string) bool { return strings.Contains(fn.policy.value, `"`+sid+`"`) })
	add := f.aws(fn.arn, slices.Concat([]string{"lambda", "add-permission"}, name, []string{"--statement-id", sid, "--action", "lambda:InvokeFunction",
		"--principal", snsService, "--source-arn", s.TopicARN, "--source-account", accountOf(s.TopicARN)})...)

	invoke := serviceGrant(snsService, s.TopicARN, policy.SourceARN, fn.arn, "lambda:InvokeFunction")
	findings := require(policyOwner{policy: fn.policy.value}, invoke, "the function", Finding{
		Severity: Error, Resource: fn.arn, blame: culprit, Fix: []string{add},
		Summary: fmt.Sprintf("%s gets nothing from the topic %s: the function's policy does not let SNS invoke it.", fn.name(), s.topic.name()),
	})
	if len(findings) > 0 || accountOf(fn.arn) == accountOf(s.TopicARN) {
		return findings
	}
	invoke.requests[0].Context[policy.SourceAccount] = strangerAccount
	decision := invoke.judge(fn.policy.value)
	if decision.Verdict != policy.Allow {
		return nil
	}
	return one(Finding{
		Severity: Warning, Resource: fn.arn, Fix: []string{add},
		Summary:  fmt.Sprintf("%s takes the topic %s from another account, with no source account in its permission.", fn.name(), s.topic.name()),
		Evidence: []string{decision.Reason + " whatever aws:SourceAccount is"},
		Advice:   "The fix adds a permission with a source account. Then remove the old permission with aws lambda remove-permission, unless other topics need it.",
	})
}

// publisher is an AWS service that is set up to publish to a topic.
type publisher struct{ service, kind, name, arn string }

func (f *facts) publishersTo(t *topic) (publishers []publisher) {
	for _, alarm := range f.alarms[regionOf(t.arn)].value {
		if slices.Contains(alarm.Actions, t.arn) {
			publishers = append(publishers, publisher{"cloudwatch.amazonaws.com", "alarm", alarm.Name, alarm.ARN})
		}
	}
	for _, target := range f.rules.value {
		// A target with a role publishes as that role, not as the service.
		if target.ARN == t.arn && target.RoleARN == "" {
			publishers = append(publishers, publisher{"events.amazonaws.com", "rule", awsx.Name(target.RuleARN), target.RuleARN})
		}
	}
	return publishers
}

func publisherPolicy(f *facts, t *topic) (findings []Finding) {
	if err := f.alarms[regionOf(t.arn)].err; err != nil {
		findings = append(findings, unchecked(t.arn, "the alarms that may notify "+t.name(), err))
	}
	if f.rules.err != nil {
		findings = append(findings, unchecked(t.arn, "EventBridge's rules", f.rules.err))
	}
	for _, p := range f.publishersTo(t) {
		if t.attributes.err != nil {
			return append(findings, unchecked(t.arn, "the policy of the topic "+t.name(), t.attributes.err))
		}
		// A topic's default policy admits by aws:SourceOwner, which CloudWatch sets and EventBridge does not.
		// EventBridge is not documented to set the other two for a topic, so its fix has no condition.
		bindTo, owner := policy.SourceAccount, accountOf(p.arn)
		if p.kind == "rule" {
			bindTo, owner = "", ""
		}
		publish := serviceGrant(p.service, p.arn, bindTo, t.arn, "sns:Publish")
		publish.requests[0].Context[policy.SourceOwner] = owner
		cannot := fmt.Sprintf("The %s %s cannot publish to the topic %s", p.kind, p.name, t.name())
		refused := Finding{Severity: Error, Resource: t.arn, blame: culprit, offPath: f.target != "" && f.target != t.arn && p.kind == "alarm"}

		refused.Summary = cannot + ": the topic's policy does not let " + p.service + " in."
		findings = append(findings, require(f.topicPolicyOwner(t), publish, "the topic", refused)...)
		switch k := f.keys[keyARN(t.arn, t.keyID())]; {
		case k == nil || f.gone(k.arn, k.err):
		case k.managed:
			refused.Summary = cannot + ": it is encrypted with the AWS-managed key, which other services cannot use."
			refused.Evidence = []string{"KmsMasterKeyId is " + t.keyID()}
			refused.Advice = "Set the topic's KmsMasterKeyId to a key of your own that grants " + p.service + " kms:GenerateDataKey* and kms:Decrypt."
			findings = append(findings, refused)
		default:
			refused.Summary = cannot + ": the policy of the topic's key does not let " + p.service + " use it."
			findings = append(findings, requireKey(f, k, p.service, p.arn, bindTo, refused)...)
		}
	}
	return findings
}
