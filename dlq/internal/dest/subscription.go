package dest

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// subscriberRoute leads an SNS envelope to the one subscriber that failed.
func (r *Router) subscriberRoute(ctx context.Context, c statedOrigin) (route, error) {
	candidates, lookupErr := r.candidates(ctx, c)
	if isTransient(lookupErr) {
		return route{}, lookupErr
	}
	var failed []wiring.Subscription
	var endpoints []string
	for _, s := range candidates {
		if s.DeadLetterARN == c.queue {
			failed, endpoints = append(failed, s), append(endpoints, s.Endpoint)
		}
	}
	if len(failed) > 0 {
		if err := c.checkOnlyOne(endpoints); err != nil {
			return route{}, err
		}
		if c.namesSubscription() && failed[0].ARN != c.via {
			// It may be a replacement, or a healthy subscriber that shares the queue and has had the message.
			return route{}, noRoute(advice.NameDestination, "the message failed at a subscription of %s that no longer exists, and %s may have taken its place",
				awsx.Name(c.from), awsx.Name(failed[0].Endpoint))
		}
		return r.subscriptionRoute(ctx, failed[0])
	}
	return r.subscribedQueueRoute(ctx, c, candidates, lookupErr)
}

// subscribedQueueRoute is for an envelope that SNS is not known to have
// dead-lettered. A subscribed queue may have dead-lettered it, and DeadLetterQueueSourceArn may have been lost since.
func (r *Router) subscribedQueueRoute(ctx context.Context, c statedOrigin, candidates []wiring.Subscription, lookupErr error) (route, error) {
	sources, err := r.sourceQueues(ctx, c)
	if isTransient(err) {
		return route{}, err
	}
	subscribed := slices.DeleteFunc(slices.Clone(sources), func(queue string) bool {
		return !slices.ContainsFunc(candidates, func(s wiring.Subscription) bool { return s.Endpoint == queue }) &&
			(lookupErr == nil || !r.policyNamesTopic(ctx, queue, c.from))
	})
	known := len(candidates) == 1 && candidates[0].ARN == c.via
	// Where SNS can write, the envelope may be that of another subscriber, who is gone or cannot be read.
	open := r.policyAllowsTopic(ctx, c.queue, c.from)
	maybeOtherSubscriber := open && !known && (lookupErr != nil || c.namesSubscription())
	switch {
	case len(subscribed) > 0 && !maybeOtherSubscriber:
		sources = subscribed
	case r.webhook != nil && !known:
		r.warnf("messages whose subscription is gone or cannot be read go to %s", r.webhook.Name)
		return r.webhookRoute(wiring.Subscription{TopicARN: c.from, ARN: c.via}), nil
	case len(sources) == 0, known, open:
		return route{}, c.notLinked(lookupErr)
	}
	if err := c.checkOnlyOne(sources); err != nil {
		return route{}, err
	}
	return r.routeTo(ctx, sources[0], asIs)
}

// exampleSubscription is the ID that moto writes into every envelope, whoever it is for.
const exampleSubscription = "2bcfbf39-05c3-41de-beaa-fcfcc21c8f55"

// namesSubscription is true only for an ARN under the envelope's own topic.
func (c statedOrigin) namesSubscription() bool {
	return c.inQueueRegion("sns") && strings.HasPrefix(c.via, c.from+":") && !strings.HasSuffix(c.via, exampleSubscription)
}

// policyNamesTopic reports whether a queue's policy names a topic. That shows a link even
// to someone who may not read subscriptions.
func (r *Router) policyNamesTopic(ctx context.Context, queueARN, topicARN string) bool {
	queue, err := r.options.Wiring.Queue(ctx, queueARN)
	return err == nil && slices.Contains(admittedTopics(queue), topicARN)
}

// policyAllowsTopic reports whether a queue's policy may let a topic write to it, or any topic if topicARN is empty.
func (r *Router) policyAllowsTopic(ctx context.Context, queueARN, topicARN string) bool {
	queue, err := r.options.Wiring.Queue(ctx, queueARN)
	if err != nil {
		return true
	}
	named := admittedTopics(queue)
	if len(named) > 0 {
		return topicARN == "" || slices.Contains(named, topicARN)
	}
	policy := queue.Attributes["Policy"]
	return strings.Contains(policy, "sns.amazonaws.com") || strings.Contains(policy, ":sns:")
}

// candidates are the subscriptions that an envelope may have been sent for.
// Beside an error they are all of the topic's that could be listed.
func (r *Router) candidates(ctx context.Context, c statedOrigin) ([]wiring.Subscription, error) {
	if c.namesSubscription() {
		s, err := r.options.Wiring.Subscription(ctx, c.via)
		if err == nil {
			return []wiring.Subscription{s}, nil
		}
		if !awsx.IsNotFound(err) {
			return nil, err
		}
	}
	if !c.inQueueRegion("sns") {
		return nil, nil
	}
	all, err := r.options.Wiring.Subscriptions(ctx, c.from)
	for _, s := range all {
		if s.Err != nil && !awsx.IsNotFound(s.Err) {
			err = s.Err
		}
	}
	return all, err
}

// subscriptionRoute delivers as SNS would have.
func (r *Router) subscriptionRoute(ctx context.Context, s wiring.Subscription) (route, error) {
	switch s.Protocol {
	case "sqs":
		return r.routeTo(ctx, s.Endpoint, asDelivered(s.Raw))
	case "lambda":
		return r.routeTo(ctx, s.Endpoint, asSNSEvent(s.ARN))
	case "http", "https":
		if r.webhook == nil {
			return route{}, noRoute(advice.PostTo, "the message failed at the webhook %s", s.Endpoint)
		}
		return r.webhookRoute(s), nil
	default:
		return route{}, noRoute(advice.NameDestination, "the message failed at a subscription of %s that only SNS can deliver to (%s), as a republish would", awsx.Name(s.TopicARN), s.Protocol)
	}
}

// rawSubscriptions finds the subscriptions that leave bare messages in the dead-letter queue.
func (r *Router) rawSubscriptions(ctx context.Context, c statedOrigin) ([]wiring.Subscription, error) {
	all, err := r.options.Wiring.OwnSubscriptions(ctx, awsx.ParseARN(c.queue).Region)
	raw := slices.DeleteFunc(all, func(s wiring.Subscription) bool { return !s.Raw || s.DeadLetterARN != c.queue })
	return raw, err
}

const topicPattern = `arn:[\w-]+:sns:[a-z]{2,4}(?:-[a-z]+)+-\d+:\d+:[\w.-]+`

var (
	wholeTopicARN = regexp.MustCompile(`^` + topicPattern + `$`)
	topicInPolicy = regexp.MustCompile(`"(` + topicPattern + `)"`)
)

// admittedTopics returns the topics that a queue's policy allows by name.
func admittedTopics(queue *awsx.Queue) (topics []string) {
	for _, statement := range gjson.Get(queue.Attributes["Policy"], "Statement").Array() {
		if statement.Get("Effect").Str != "Allow" {
			continue
		}
		for operator, test := range statement.Get("Condition").Map() {
			if !strings.Contains(operator, "Not") {
				for _, found := range topicInPolicy.FindAllStringSubmatch(test.Raw, -1) {
					topics = append(topics, found[1])
				}
			}
		}
	}
	return topics
}

// republishRoute leads to the topic that the user named, or else to the envelope's own.
func (r *Router) republishRoute(ctx context.Context, c statedOrigin) (route, error) {
	switch {
	case r.named != nil:
		return route{r.named, asPublished}, nil
	case c.from == "":
		return route{}, noRoute(advice.NameTopic, "the message has no SNS envelope that names its topic")
	case awsx.ParseARN(c.queue).Service != "sqs":
		return route{}, noRoute(advice.NameTopic, "the file does not say which queue the message came from, so its topic cannot be checked")
	// A queue may subscribe to a topic of another region, so inQueueRegion does not apply.
	case !wholeTopicARN.MatchString(c.from) || awsx.ParseARN(c.from).Partition != awsx.ParseARN(c.queue).Partition:
		return route{}, c.notLinked(nil)
	}
	if linked, err := r.topicFeeds(ctx, c); !linked {
		return route{}, c.notLinked(err)
	}
	return r.routeTo(ctx, c.from, asPublished)
}

// topicFeeds reports whether the stated topic's messages can end in the dead-letter queue.
func (r *Router) topicFeeds(ctx context.Context, c statedOrigin) (bool, error) {
	queues, queuesErr := r.sourceQueues(ctx, c)
	queues = append(slices.Clone(queues), c.queue)
	if slices.ContainsFunc(queues, func(queue string) bool { return r.policyNamesTopic(ctx, queue, c.from) }) {
		return true, nil
	}
	subscriptions, err := r.options.Wiring.Subscriptions(ctx, c.from)
	for _, s := range subscriptions {
		if !s.Confirmed() {
			continue
		}
		if s.DeadLetterARN == c.queue || slices.Contains(queues, s.Endpoint) {
			return true, nil
		}
		err = cmp.Or(err, s.Err)
	}
	for _, s := range subscriptions {
		if s.Confirmed() && s.Protocol == "lambda" &&
			slices.ContainsFunc(functionReturns(ctx, r.options.Wiring, s.Endpoint), func(back Return) bool { return back.DeadLetterARN == c.queue }) {
			return true, nil
		}
	}
	return false, cmp.Or(ctx.Err(), err, queuesErr)
}
