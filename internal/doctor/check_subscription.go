package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/filterpolicy"
	"github.com/undlq/undlq/internal/trend"
	"github.com/undlq/undlq/internal/wiring"
)

// toDLQ is the link of a finding about the step from a subscription to its dead-letter queue.
const toDLQ = " dlq"

const filterDelay = "A change to a filter takes up to 15 minutes to apply."

func pending(f *facts, s *subscription) []Finding {
	if !s.Pending() {
		return nil
	}
	finding := Finding{
		Severity: Error, Resource: s.resource(), blame: culprit,
		Summary:  fmt.Sprintf("%s gets nothing from the topic %s: it has not confirmed its subscription.", s.name(), s.topic.name()),
		Evidence: []string{"the " + s.Protocol + " subscription is PendingConfirmation, which no failure metric counts"},
		Advice:   "Its owner must open the link in the confirmation request.",
	}
	// A masked secret cannot be pasted back.
	if strings.Contains(s.Endpoint, "****") {
		finding.Advice += " aws sns subscribe, with the full endpoint, sends that again."
	} else {
		finding.Advice += " The command sends that again."
		finding.Fix = []string{f.aws(s.TopicARN, "sns", "subscribe", "--topic-arn", s.TopicARN, "--protocol", s.Protocol, "--notification-endpoint="+s.Endpoint)}
	}
	return one(finding)
}

func unlistedSubscriptions(_ *facts, t *topic) []Finding {
	if t.err != nil {
		return one(unchecked(t.arn, "the subscriptions of "+t.name(), t.err))
	}
	return nil
}

func endpointMissing(f *facts, s *subscription) []Finding {
	finding := Finding{Severity: Error, Resource: s.resource(), blame: culprit, Evidence: []string{"the endpoint is " + s.Endpoint}}
	err := s.refusal.err
	if q := f.queues[s.Endpoint]; q != nil {
		err = q.err
	} else if fn := f.functions[s.Endpoint]; fn != nil {
		err = fn.config.err
	}
	var why string
	switch {
	case s.Deleted():
		finding.Severity, finding.blame = Warning, suspect
		why, finding.Advice = "has unsubscribed", "Anyone who opens the unsubscribe link in a notification can do that. Subscribe the endpoint again if that was a mistake."
	case f.gone(s.Endpoint, err):
		why, finding.Advice = "does not exist", "Create it again, or remove the subscription with aws sns unsubscribe."
	case err != nil:
		return one(unchecked(s.resource(), "whether "+s.name()+" exists", err))
	case s.refusal.value == endpointDisabled:
		why, finding.Advice = "is a disabled push endpoint", "SNS disables it again unless the device's token is current."
		finding.Fix = []string{f.aws(s.Endpoint, "sns", "set-endpoint-attributes", "--endpoint-arn", s.Endpoint, "--attributes", "Enabled=true")}
	case s.refusal.value == applicationDisabled:
		why, finding.Advice = "belongs to a disabled push application", "Upload new credentials for "+applicationOf(s.Endpoint)+" with aws sns set-platform-application-attributes."
	case s.refusal.value == optedOut:
		why, finding.Advice = "has opted out of SMS", "With its owner's consent, run aws sns opt-in-phone-number."
	default:
		return nil
	}
	finding.Summary = fmt.Sprintf("The topic %s delivers nothing to %s, which %s.", s.topic.name(), s.name(), why)
	return one(finding)
}

// Keys of the events that AWS's services publish, always without attributes. The
// vague ones could as well be a publisher's own attributes.
var (
	bodyKeys      = []string{"detail-type", "detail", "Records", "AlarmName", "NewStateValue"}
	vagueBodyKeys = []string{"source", "account", "region", "resources"}
)

func filter(f *facts, s *subscription) []Finding {
	if s.Err != nil {
		return one(unchecked(s.ARN, "the filter of "+s.name(), s.Err))
	}
	finding := Finding{
		Severity: Error, Resource: s.resource(), blame: suspect, Advice: filterDelay,
		Evidence: []string{"FilterPolicy: " + strings.Join(strings.Fields(s.FilterPolicy), " ")},
		Fix:      []string{f.setSubscription(s, "FilterPolicyScope", filterpolicy.ScopeBody)},
	}
	parsed, err := filterpolicy.Parse(s.FilterPolicy, s.FilterScope)
	if err != nil {
		finding.Summary = fmt.Sprintf("The filter of %s on the topic %s is not valid: %v.", s.name(), s.topic.name(), err)
		if _, err := filterpolicy.Parse(s.FilterPolicy, filterpolicy.ScopeBody); err != nil {
			finding.Fix = nil
		}
		return one(finding)
	}
	byRule := slices.ContainsFunc(f.rules.value, func(t wiring.Target) bool { return t.ARN == s.TopicARN })
	misplaced := slices.DeleteFunc(slices.Clone(parsed.Keys()), func(key string) bool {
		return !slices.Contains(bodyKeys, key) && (!byRule || !slices.Contains(vagueBodyKeys, key))
	})
	if s.FilterScope == filterpolicy.ScopeBody || len(misplaced) == 0 {
		return nil
	}
	finding.Summary = fmt.Sprintf("The filter of %s looks for %s among the attributes, but AWS's events carry that in the body.", s.name(), list(misplaced))
	allFiltered := f.series(s.TopicARN, trend.FilteredOut).Sum() > 0 && f.series(s.TopicARN, trend.Delivered).Sum() == 0
	if !byRule && !allFiltered {
		finding.Severity, finding.Advice = Warning, "This is fine only if the publisher copies it into an attribute. "+filterDelay
	}
	return one(finding)
}

func rawDelivery(_ *facts, s *subscription) []Finding {
	if !s.Raw || s.Protocol != "sqs" {
		return nil
	}
	return one(Finding{Severity: Info, Resource: s.ARN, Summary: s.name() + " takes raw delivery, so SNS discards any message for it that has over 10 attributes."})
}

func isEmail(s *subscription) bool { return strings.HasPrefix(s.Protocol, "email") }

func email(f *facts, s *subscription) []Finding {
	// Email is the right way to hear of an alarm.
	forAlarms := slices.ContainsFunc(f.publishersTo(s.topic), func(p publisher) bool { return p.kind == "alarm" })
	if !isEmail(s) || s.Deleted() || forAlarms {
		return nil
	}
	return one(Finding{
		Severity: Info, Resource: s.resource(),
		Summary: fmt.Sprintf("%s gets the topic %s by email, which has no delivery logs and can be unsubscribed by any reader.", s.name(), s.topic.name()),
		Advice:  "Where a pipeline depends on it, subscribe a queue.",
	})
}

func retrySchedule(s *subscription) string {
	switch s.Protocol {
	case "sqs", "lambda":
		return "SNS retries an outage for 23 days, but a denied or missing endpoint not at all"
	case "http", "https":
		return "SNS " + httpRetryPolicy(s).String()
	}
	return "SNS tries 50 times over 6 hours"
}

func subscriptionDLQ(f *facts, s *subscription) []Finding {
	if s.Err != nil {
		return one(unchecked(s.ARN, "the dead-letter queue of "+s.name(), s.Err))
	} else if !s.Confirmed() {
		return nil
	}
	finding := Finding{Severity: Error, Resource: s.ARN, link: toDLQ}
	lost := fmt.Sprintf("Failed deliveries from the topic %s to %s are lost: ", s.topic.name(), s.name())
	switch q := f.queues[s.DeadLetterARN]; {
	case q == nil:
		finding.Severity, finding.Summary = Warning, fmt.Sprintf("The subscription of %s to %s has no dead-letter queue, so SNS discards what it cannot deliver.", s.name(), s.topic.name())
		finding.Evidence, finding.Fix = []string{retrySchedule(s)}, f.attachNewDLQ(s)
		if isEmail(s) || s.Protocol == "sms" || s.Protocol == "application" {
			finding.Severity = Info
		}
	case regionOf(q.arn) != regionOf(s.TopicARN) || accountOf(q.arn) != cmp.Or(s.Owner, accountOf(s.TopicARN)):
		finding.Summary = lost + "its dead-letter queue is not in the subscription's account and region."
		finding.Evidence, finding.Fix = []string{"the dead-letter queue is " + q.arn}, f.attachNewDLQ(s)
	case f.gone(q.arn, q.err):
		finding.Summary = lost + "its dead-letter queue " + awsx.Name(q.arn) + " does not exist."
		create := policyOwner{arn: q.arn, replace: func(text string) string { return f.createDLQ(q.arn, text) }}
		finding.edits = require(create, sendGrant(s.TopicARN, q.arn), "it", finding)[0].edits
	case q.err != nil:
		return one(unchecked(s.ARN, "the dead-letter queue of "+s.name(), q.err))
	case q.FIFO != subscriberIsFIFO(s):
		finding.Summary = lost + "its dead-letter queue " + q.Name + " is not of the subscriber's type, FIFO or standard."
		finding.Fix = f.attachNewDLQ(s)
	default:
		finding.Summary = lost + "SNS may not write to its dead-letter queue " + q.Name + "."
		return require(f.queuePolicyOwner(q), sendGrant(s.TopicARN, q.arn), "the dead-letter queue", finding)
	}
	return one(finding)
}

func subscriberIsFIFO(s *subscription) bool { return s.Protocol == "sqs" && awsx.IsFIFO(s.Endpoint) }

// attachNewDLQ gives each subscription a queue of its own, as a raw dead letter does not say whom it was for.
func (f *facts) attachNewDLQ(s *subscription) []string {
	subscriber := s.name()
	if accountOf(s.Endpoint) != accountOf(s.TopicARN) {
		subscriber = s.Protocol + "-" + digest(s.ARN)
	}
	home := awsx.ParseARN(s.TopicARN)
	home.AccountID = cmp.Or(s.Owner, home.AccountID)
	arn := f.newDLQ(home.String(), s.topic.name()+"-"+subscriber, subscriberIsFIFO(s))
	return []string{
		f.createDLQ(arn, sendGrant(s.TopicARN, arn).policy()),
		f.setSubscription(s, "RedrivePolicy", jsonText(map[string]string{"deadLetterTargetArn": arn})),
	}
}
