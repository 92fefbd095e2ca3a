package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/google/uuid"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/trend"
)

const probePoll = 5 * time.Second

// ErrReadOnly is Probe's refusal in read-only mode.
var ErrReadOnly = errors.New("read-only mode: a probe publishes a real message; leave out --probe")

// ErrInDoubt is wrapped by the error of a publish that got no clear answer.
var ErrInDoubt = errors.New("the probe may or may not have been published")

// ProbeOptions say when a probe may go, and how long to watch it.
type ProbeOptions struct {
	// ReadOnly reports whether the queue with this ARN may not be changed; with an empty one, whether none may.
	ReadOnly func(queue string) bool
	// Confirm is shown who will get the message. Its error stops the probe.
	Confirm func(*Explanation) error
	// Published is called once the message is out. It may be nil.
	Published func(messageID string)
	// Wait bounds the watch for metrics and logs, which lag by a minute or more.
	Wait time.Duration
}

// Probe is what followed one real message.
type Probe struct {
	MessageID string `json:"message_id"`
	// Metrics are the topic's counts since the message, other publishers' included. They are nil if unread.
	Metrics *ProbeMetrics `json:"metrics,omitempty"`
	// Logs are the delivery log's records of this very message.
	Logs []LogRecord `json:"logs"`
	// Notes say what could not be seen, and why.
	Notes []string `json:"notes"`
}

// ProbeMetrics are counts of a topic's notifications.
type ProbeMetrics struct {
	Published    int `json:"published"`
	Delivered    int `json:"delivered"`
	Failed       int `json:"failed"`
	FilteredOut  int `json:"filtered_out"`
	DeadLettered int `json:"dead_lettered"`
	Lost         int `json:"lost"`
}

// Probe is Explain, and then publishes the message once and reports what
// CloudWatch shows. If the context ends during the watch, it returns what it saw.
func (d *Doctor) Probe(ctx context.Context, topic string, m Message, options ProbeOptions) (*Explanation, error) {
	if options.ReadOnly("") {
		return nil, ErrReadOnly
	}
	f, err := d.topicFacts(ctx, topic)
	if err != nil {
		return nil, err
	}
	t, explanation := f.topics[f.target], f.explain(m)
	for i, s := range t.subscriptions {
		for _, queue := range []string{s.Endpoint, s.DeadLetterARN} {
			if f.queues[queue] != nil && explanation.Subscriptions[i].Verdict != Filtered && options.ReadOnly(queue) {
				return nil, fmt.Errorf("%s could get the message: %w", awsx.Name(queue), ErrReadOnly)
			}
		}
	}
	if err := options.Confirm(explanation); err != nil {
		return nil, err
	}

	w := watch{Doctor: d, topic: t, since: time.Now()}
	w.before, w.metricsErr = w.counts(ctx)
	if w.messageID, err = d.publish(ctx, t.arn, m); err != nil {
		return nil, err
	}
	if options.Published != nil {
		options.Published(w.messageID)
	}
	explanation.Probe = w.until(ctx, time.Now().Add(options.Wait))
	return explanation, nil
}

func (d *Doctor) publish(ctx context.Context, topicARN string, m Message) (string, error) {
	input := &sns.PublishInput{TopicArn: &topicARN, Message: &m.Body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	for name, a := range m.Attributes {
		value := types.MessageAttributeValue{DataType: &a.DataType, BinaryValue: a.BinaryValue}
		if !a.IsBinary() {
			value.StringValue = &a.StringValue
		}
		input.MessageAttributes[name] = value
	}
	if m.Subject != "" {
		input.Subject = &m.Subject
	}
	if awsx.IsFIFO(topicARN) {
		input.MessageGroupId, input.MessageDeduplicationId = aws.String(cmp.Or(m.GroupID, "undlq-probe")), aws.String(uuid.NewString())
	}
	// A retry could publish twice.
	out, err := d.clients.SNS(regionOf(topicARN)).Publish(ctx, input, func(o *sns.Options) { o.Retryer = aws.NopRetryer{} })
	if err == nil {
		return aws.ToString(out.MessageId), nil
	}
	if err = d.clients.Fail(err, "sns:Publish", topicARN); awsx.FateOf(err) == awsx.Unknown {
		return "", fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	return "", err
}

// watch follows one published message.
type watch struct {
	*Doctor
	topic      *topic
	messageID  string
	since      time.Time
	before     map[string]int
	metricsErr error
}

// counts sums each metric from the minute in which the watch began.
func (w *watch) counts(ctx context.Context) (map[string]int, error) {
	var metrics []trend.Metric
	for _, name := range topicMetrics {
		metrics = append(metrics, trend.TopicMetric(w.topic.name(), name))
	}
	minutes := int(time.Since(w.since.Truncate(time.Minute))/time.Minute) + 1
	found, err := trend.Read(ctx, w.clients, regionOf(w.topic.arn), metrics)
	counts := map[string]int{}
	for metric, series := range found {
		counts[metric.Name] = int(series[max(0, len(series)-minutes):].Sum()) - w.before[metric.Name]
	}
	return counts, err
}

func (w *watch) until(ctx context.Context, deadline time.Time) *Probe {
	probe := &Probe{MessageID: w.messageID}
	for {
		seen, settled := w.look(ctx)
		if ctx.Err() == nil {
			probe = seen
		}
		if settled && ctx.Err() == nil {
			return probe
		}
		if ctx.Err() != nil || !time.Now().Before(deadline) {
			probe.Notes = append(probe.Notes, "The watch ended before CloudWatch accounted for every subscription; `undlq doctor` shows what comes later.")
			return probe
		}
		_ = pause.For(ctx, min(probePoll, time.Until(deadline))) // The next round notices an ended context.
	}
}

// look reports whether there is nothing more to wait for.
func (w *watch) look(ctx context.Context) (probe *Probe, settled bool) {
	probe = &Probe{MessageID: w.messageID}
	var logsErr error
	logging := len(loggingRoles(w.topic)) > 0
	if logging {
		for _, group := range []string{successLog(w.topic.arn), failureLog(w.topic.arn)} {
			records, err := w.readLog(ctx, w.topic.arn, group, w.messageID, w.since.Add(-time.Minute))
			probe.Logs, logsErr = append(probe.Logs, records...), cmp.Or(logsErr, err)
		}
	} else if logsErr = w.topic.attributes.err; logsErr == nil {
		probe.Notes = append(probe.Notes, "Delivery logging is off, so nothing names the endpoints; `undlq doctor` prints how to turn it on.")
	}
	if logsErr != nil {
		probe.Notes = append(probe.Notes, unchecked("", "the delivery logs", logsErr).Summary)
	}
	logsToCome := logging && logsErr == nil

	counts, err := map[string]int(nil), w.metricsErr
	if err == nil {
		counts, err = w.counts(ctx)
	}
	if err != nil {
		probe.Notes = append(probe.Notes, unchecked("", "the metrics", err).Summary)
		return probe, !logsToCome || len(probe.Logs) > 0
	}
	m := ProbeMetrics{counts[trend.Published], counts[trend.Delivered], counts[trend.Failed], counts[trend.FilteredOut], counts[trend.Redriven], counts[trend.NotRedriven]}
	probe.Metrics = &m
	if m.Published > 1 {
		probe.Notes = append(probe.Notes, "The metrics include other publishers' messages.")
	}
	confirmed := len(slices.DeleteFunc(slices.Clone(w.topic.subscriptions), func(s *subscription) bool { return !s.Confirmed() }))
	counted := m.Published > 0 && m.Delivered+m.FilteredOut+max(m.Failed, m.DeadLettered+m.Lost) >= confirmed
	// On a busy topic, others' messages fill the counts long before this one's are in.
	early := m.Published > 1 && time.Since(w.since) < 2*time.Minute
	return probe, counted && !early && (!logsToCome || m.Failed == 0 || len(probe.Logs) > 0)
}
