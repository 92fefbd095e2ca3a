package dest

import (
	"cmp"
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/filterpolicy"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/wiring"
)

// defaultTopicBytes bounds a message, and a whole batch, unless the topic says otherwise.
const defaultTopicBytes = 256 << 10

// subscriber is a confirmed subscription.
type subscriber struct {
	wiring.Subscription
	// filter is nil if it could not be read.
	filter *filterpolicy.Policy
}

func (r *Router) describeTopic(ctx context.Context, d *Destination) error {
	attributes, err := r.target.TopicAttributes(ctx, d.Name)
	if err := r.checkExists(err, d); err != nil {
		return err
	}
	limit, _ := strconv.Atoi(attributes["MaximumMessageSize"]) // It is absent unless set.
	d.maxBytes, d.limit = cmp.Or(limit, defaultTopicBytes), "its MaximumMessageSize"
	if err != nil {
		d.limit = "SNS's default, as the topic's own limit could not be read"
	}
	d.MaxBatchBytes = d.maxBytes

	subscriptions, err := r.target.Subscriptions(ctx, d.Name)
	if awsx.IsNotFound(err) {
		return err
	}
	d.subscribersUnknown = err != nil
	for _, s := range subscriptions {
		if !s.Confirmed() || awsx.IsNotFound(s.Err) {
			continue
		}
		next := subscriber{Subscription: s}
		if err = cmp.Or(err, s.Err); s.Err == nil {
			// SNS took the policy, so a parse error means only that its matches are unknown.
			next.filter, _ = filterpolicy.Parse(s.FilterPolicy, s.FilterScope)
		}
		d.subscribers = append(d.subscribers, next)
	}
	return r.warnUnchecked(err, "who receives from the topic "+awsx.Name(d.Name))
}

func (s *subscriber) judge(body string, attributes map[string]message.Attribute) filterpolicy.Verdict {
	if s.filter == nil {
		return filterpolicy.Unknown
	}
	return s.filter.Judge(body, attributes)
}

// setAudience fills in a publish's Audience. SNS accepts a message that nobody receives, so such a message is left in its queue.
func (r *Router) setAudience(d *Delivery) error {
	topic, dropped := d.To, false
	for i := range topic.subscribers {
		s := &topic.subscribers[i]
		switch verdict := s.judge(d.Body, d.Attributes); {
		case verdict == filterpolicy.NoMatch:
		case s.Raw && s.Protocol == "sqs" && len(d.Attributes) > message.MaxAttributes:
			dropped = true
			r.warnf("%s has raw delivery, so SNS drops messages with more than %d attributes on the way to it", awsx.Name(s.Endpoint), message.MaxAttributes)
		default:
			d.Audience = append(d.Audience, Subscriber{topic.Name, s.Protocol, s.Endpoint, verdict == filterpolicy.Unknown})
		}
	}
	switch {
	case len(d.Audience) > 0, topic.subscribersUnknown:
		return nil
	case len(topic.subscribers) == 0:
		return noRoute(advice.Step{}, "the topic %s has no confirmed subscription, so nobody would receive the message", awsx.Name(topic.Name))
	case dropped:
		return noRoute(advice.Step{}, "the message has more than %d attributes, which the raw subscriptions of %s cannot receive", message.MaxAttributes, awsx.Name(topic.Name))
	default:
		return noRoute(advice.Step{}, "no filter policy on the topic %s matches the message, so nobody would receive it; `undlq explain %[1]s` names the clauses", awsx.Name(topic.Name))
	}
}

func (d *Destination) audienceChanges(before, after map[string]message.Attribute) bool {
	for i := range d.subscribers {
		if s := &d.subscribers[i]; s.FilterScope != filterpolicy.ScopeBody && s.judge("", before) != s.judge("", after) {
			return true
		}
	}
	return false
}

func (d *Destination) publish(ctx context.Context, batch []*Delivery) []Receipt {
	const permission = "sns:Publish"
	entries := make([]types.PublishBatchRequestEntry, len(batch))
	for i, delivery := range batch {
		entries[i] = topicEntry(&entryIDs[i], delivery)
	}
	out, err := d.Clients.SNS(d.region).PublishBatch(ctx, &sns.PublishBatchInput{TopicArn: &d.Name, PublishBatchRequestEntries: entries},
		func(o *sns.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return d.callFailed(len(batch), err, permission)
	}
	reply := d.newBatchReply(len(batch), permission)
	for _, entry := range out.Successful {
		reply.accepted(entry.Id, entry.MessageId)
	}
	for _, entry := range out.Failed {
		reply.refused(entry.Id, entry.Code, entry.Message)
	}
	return reply.receipts
}

func topicEntry(id *string, d *Delivery) types.PublishBatchRequestEntry {
	entry := types.PublishBatchRequestEntry{
		Id: id, Message: &d.Body, Subject: unlessEmpty(&d.Subject),
		MessageGroupId: unlessEmpty(&d.GroupID), MessageDeduplicationId: unlessEmpty(&d.DeduplicationID),
	}
	if len(d.Attributes) > 0 {
		entry.MessageAttributes = make(map[string]types.MessageAttributeValue, len(d.Attributes))
	}
	for name, a := range d.Attributes {
		value := types.MessageAttributeValue{DataType: &a.DataType}
		if a.IsBinary() {
			value.BinaryValue = a.BinaryValue
		} else {
			value.StringValue = &a.StringValue
		}
		entry.MessageAttributes[name] = value
	}
	return entry
}
