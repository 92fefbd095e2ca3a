package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/trend"
)

// AWS's advice for a redrive policy's count.
const (
	leastReceives           = 3
	leastReceivesWithLambda = 5
)

var (
	namedDLQ    = regexp.MustCompile(`(?i)(dlq|dead[-_]?letters?([-_]?queue)?|_error|_skipped)(\.fifo)?$`)
	namedNotDLQ = regexp.MustCompile(`(?i)(^|[-_])(no|without)[-_]?dlq`)
)

// isDLQ also goes by the name, as frameworks fill such queues with no trace in AWS's settings.
func (q *queue) isDLQ() bool {
	unwired := q.DeadLetterARN == "" && !q.subscribed && len(q.mappings.value) == 0
	return q.deadLetters || (unwired && namedDLQ.MatchString(q.Name) && !namedNotDLQ.MatchString(q.Name))
}

// works reports a queue that is meant to have consumers.
func (q *queue) works() bool { return !q.isDLQ() || len(q.mappings.value) > 0 }

func (f *facts) setRedrive(q *queue, deadLetterARN string, receives int) string {
	return f.setQueue(q, "RedrivePolicy", jsonText(map[string]string{"deadLetterTargetArn": deadLetterARN, "maxReceiveCount": strconv.Itoa(receives)}))
}

func noDLQ(f *facts, q *queue) []Finding {
	switch dead := f.queues[q.DeadLetterARN]; {
	case dead != nil && f.gone(dead.arn, dead.err):
		return one(Finding{
			Severity: Error, Resource: q.arn, blame: suspect,
			Summary:  fmt.Sprintf("The redrive policy of %s points at %s, which does not exist.", q.Name, awsx.Name(dead.arn)),
			Evidence: []string{"RedrivePolicy: " + q.Attributes["RedrivePolicy"]},
			Fix:      []string{f.createDLQ(dead.arn, "")},
		})
	case dead != nil && dead.err != nil:
		return one(unchecked(dead.arn, "the dead-letter queue of "+q.Name, dead.err))
	case q.DeadLetterARN != "", q.deadLetters:
		return nil
	case q.roleErr != nil:
		return one(unchecked(q.arn, "whether "+q.Name+" is itself a dead-letter queue", q.roleErr))
	case q.isDLQ():
		return one(Finding{Severity: Info, Resource: q.arn, Summary: q.Name + " is named like a dead-letter queue, but nothing was found that dead-letters into it."})
	}
	arn := f.newDLQ(q.arn, q.Name, q.FIFO)
	return one(Finding{
		Severity: Warning, Resource: q.arn,
		Summary: fmt.Sprintf("%s has no dead-letter queue: a message that always fails is retried for %s, then dropped.", q.Name, span(q.Retention)),
		Fix:     []string{f.createDLQ(arn, ""), f.setRedrive(q, arn, leastReceivesWithLambda)},
	})
}

func maxReceiveCount(f *facts, q *queue) []Finding {
	least, why := leastReceives, "one brief failure is enough to dead-letter a good message"
	if len(q.mappings.value) > 0 {
		least, why = leastReceivesWithLambda, "with Lambda, throttling alone can use that up"
	}
	switch {
	case q.DeadLetterARN == "" || q.MaxReceiveCount >= leastReceivesWithLambda:
		return nil
	case q.MaxReceiveCount >= least && q.mappings.err != nil:
		return one(unchecked(q.arn, "the Lambda mappings of "+q.Name, q.mappings.err))
	case q.MaxReceiveCount >= least:
		return nil
	}
	return one(Finding{
		Severity: Warning, Resource: q.arn,
		Summary:  fmt.Sprintf("%s gives up after %s: %s.", q.Name, count(q.MaxReceiveCount, "receive"), why),
		Evidence: []string{fmt.Sprintf("maxReceiveCount is %d; at least %d is advised", q.MaxReceiveCount, least)},
		Fix:      []string{f.setRedrive(q, q.DeadLetterARN, leastReceivesWithLambda)},
	})
}

func dlqRetention(f *facts, q *queue) []Finding {
	if !q.isDLQ() {
		return nil
	}
	finding := Finding{Severity: Warning, Resource: q.arn, Summary: fmt.Sprintf("%s keeps messages for %s, where it could keep them for 14 days.", q.Name, span(q.Retention))}
	sources := f.sourcesOf(q)
	// A FIFO message's clock starts again when it is dead-lettered.
	i := slices.IndexFunc(sources, func(source *queue) bool { return source.Retention >= q.Retention && !q.FIFO })
	if i >= 0 {
		finding.Summary = fmt.Sprintf("%s keeps messages no longer than %s does, so a dead letter can expire as it arrives.", q.Name, sources[i].Name)
		finding.Evidence = []string{fmt.Sprintf("retention is %s here and %s there, and both count from the first send", span(q.Retention), span(sources[i].Retention))}
	}
	switch {
	case q.Retention < maxRetention:
		finding.Fix = []string{f.setQueue(q, "MessageRetentionPeriod", seconds(maxRetention))}
	case i >= 0:
		finding.Severity, finding.Advice = Info, "Both are at SQS's limit. An alarm on the source's oldest message covers the risk."
	default:
		return nil
	}
	return one(finding)
}

func longPolling(f *facts, q *queue) []Finding {
	if q.isDLQ() || q.ReceiveWait > 0 {
		return nil
	}
	return one(Finding{
		Severity: Info, Resource: q.arn,
		Summary: q.Name + " has a receive wait time of 0: consumers that set none get empty replies, and pay for each.",
		Fix:     []string{f.setQueue(q, "ReceiveMessageWaitTimeSeconds", "20")},
	})
}

func alarms(f *facts, q *queue) []Finding {
	all := f.alarms[q.Region]
	if accountOf(q.arn) != f.account {
		return nil
	} else if all.err != nil {
		return one(unchecked(q.arn, "the alarms", all.err))
	}
	metric, subject, suffix, threshold := trend.OldestAge, "the age of the oldest message in "+q.Name, "-oldest-message", seconds(max(15*time.Minute, 2*q.Visibility))
	if q.isDLQ() {
		metric, subject, suffix, threshold = trend.Visible, "the depth of "+q.Name, "-not-empty", "0"
	}
	watching := all.value.OnQueue(q.Name, metric)
	if watching.Act() {
		return nil
	}
	finding := Finding{Severity: Warning, Resource: q.arn, Summary: "No alarm watches " + subject + "."}
	for _, alarm := range watching {
		finding.Summary = "The alarm on " + subject + " notifies nobody."
		if alarm.Disabled && len(alarm.Actions) > 0 {
			finding.Evidence = []string{alarm.Name + " has its actions turned off"}
			finding.Fix = []string{f.aws(q.arn, "cloudwatch", "enable-alarm-actions", "--alarm-names", alarm.Name)}
			return one(finding)
		}
		finding.Evidence = append(finding.Evidence, alarm.Name+" has no action")
	}
	action := usualAction(all.value)
	if action == "" {
		action = sibling(q.arn, "sns", "queue-alarms")
		finding.Fix = []string{f.aws(q.arn, "sns", "create-topic", "--name", awsx.Name(action))}
		finding.Advice = "Then subscribe your pager to the topic " + awsx.Name(action) + "."
	}
	name := freeName(q.Name+suffix, "", func(name string) bool {
		return slices.ContainsFunc(all.value, func(a trend.Alarm) bool { return a.Name == name })
	})
	finding.Fix = append(finding.Fix, f.aws(q.arn, "cloudwatch", "put-metric-alarm", "--alarm-name", name,
		"--namespace", "AWS/SQS", "--metric-name", metric, "--dimensions", "Name=QueueName,Value="+q.Name,
		"--statistic", "Maximum", "--period", "60", "--evaluation-periods", "1", "--threshold", threshold,
		"--comparison-operator", "GreaterThanThreshold", "--treat-missing-data", "notBreaching", "--alarm-actions", action))
	return one(finding)
}

// usualAction is the topic that most alarms notify.
func usualAction(all trend.Alarms) (best string) {
	uses := map[string]int{}
	for _, alarm := range all {
		for _, action := range alarm.Actions {
			if awsx.ParseARN(action).Service != "sns" {
				continue
			}
			if uses[action]++; uses[action] > uses[best] {
				best = action
			}
		}
	}
	return best
}
