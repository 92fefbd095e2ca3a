package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/undlq/undlq/internal/doctor/policy"
	"github.com/undlq/undlq/internal/filterpolicy"
	"github.com/undlq/undlq/internal/message"
)

// TopicOptions are a topic's settings.
type TopicOptions struct {
	Region, Account string
	// KeyError, such as "KMSAccessDenied", fails every publish with that code.
	KeyError string
	// Attributes are returned by GetTopicAttributes over the computed ones. MaximumMessageSize,
	// ContentBasedDeduplication and SQSFailureFeedbackRoleArn also take effect.
	Attributes map[string]string
}

// Topic is an SNS topic. It is FIFO if its name ends in ".fifo".
type Topic struct {
	Name, ARN string

	sb            *Sandbox
	options       TopicOptions
	fifo          bool
	subscriptions []*Subscription
	published     []Notification
	sent          window[sendReceipt]
	counts        TopicCounts
}

// Notification is a published message.
type Notification struct {
	// ID and Sequence are assigned by the topic.
	ID, Sequence                        string
	Subject, Body                       string
	Attributes                          map[string]message.Attribute
	Group, DeduplicationID, TraceHeader string
}

// TopicCounts are what SNS's metrics count. All but Published count once for each subscription.
type TopicCounts struct{ Published, Delivered, Filtered, Failed, DeadLettered, NotDeadLettered int }

// CreateTopic panics if the topic exists.
func (sb *Sandbox) CreateTopic(name string, options TopicOptions) *Topic {
	defer sb.lock()()
	options.Region, options.Account, options.Attributes = cmp.Or(options.Region, Region), cmp.Or(options.Account, Account), cloned(options.Attributes)
	t := &Topic{Name: name, ARN: makeARN("sns", options.Region, options.Account, name), sb: sb, options: options, fifo: strings.HasSuffix(name, ".fifo")}
	if sb.topic(t.ARN) != nil {
		must(fmt.Errorf("%s exists", t.ARN))
	}
	sb.topics = append(sb.topics, t)
	return t
}

func (sb *Sandbox) topic(arn string) *Topic {
	return find(sb.topics, func(t *Topic) bool { return t.ARN == arn })
}

// find returns the first match, or nil.
func find[T any](all []*T, wanted func(*T) bool) *T {
	if at := slices.IndexFunc(all, wanted); at >= 0 {
		return all[at]
	}
	return nil
}

// SetAttribute sets one of the topic's attributes.
func (t *Topic) SetAttribute(name, value string) {
	defer t.sb.lock()()
	t.options.Attributes[name] = value
}

// Delete removes the topic and its subscriptions.
func (t *Topic) Delete() {
	defer t.sb.lock()()
	t.sb.topics = slices.DeleteFunc(t.sb.topics, func(other *Topic) bool { return other == t })
}

// Publish is a producer's Publish, with its checks and deliveries. It returns the message ID.
func (t *Topic) Publish(n Notification) (string, error) {
	defer t.sb.lock()()
	if err := t.check(n); err != nil {
		return "", err
	}
	return t.publish(n).id, nil
}

// Published lists all that the topic accepted, less what deduplication dropped.
func (t *Topic) Published() []Notification {
	defer t.sb.lock()()
	return slices.Clone(t.published)
}

// Counts says what became of the published messages.
func (t *Topic) Counts() TopicCounts {
	defer t.sb.lock()()
	return t.counts
}

// SubscriptionOptions describe a subscription. Set Queue, Function, or Protocol and Endpoint.
type SubscriptionOptions struct {
	Queue    *Queue
	Function *Function
	// Other endpoints are never contacted.
	Protocol, Endpoint string

	Raw                 bool
	Filter, FilterScope string
	DeadLetter          *Queue
	// Pending and Deleted subscriptions are listed under a placeholder, and get nothing.
	Pending, Deleted bool
	// Subscribe grants the topic access in the policies of its endpoint and its
	// dead-letter queue, unless these say not to. Without it, deliveries fail.
	NoGrant, NoDeadLetterGrant bool
	// Attributes are returned by GetSubscriptionAttributes over the computed ones.
	Attributes map[string]string
}

// Subscription is a topic's subscription.
type Subscription struct {
	ARN string

	topic   *Topic
	options SubscriptionOptions
}

// Subscribe adds a subscription.
func (t *Topic) Subscribe(o SubscriptionOptions) *Subscription {
	defer t.sb.lock()()
	switch {
	case o.Queue != nil:
		o.Protocol, o.Endpoint = "sqs", o.Queue.ARN
		if !o.NoGrant {
			o.Queue.grant(t)
		}
	case o.Function != nil:
		o.Protocol, o.Endpoint = "lambda", o.Function.ARN
		if !o.NoGrant {
			o.Function.options.Policy = t.granted(o.Function.options.Policy, "lambda:InvokeFunction", o.Endpoint)
		}
	}
	if o.DeadLetter != nil && !o.NoDeadLetterGrant {
		o.DeadLetter.grant(t)
	}
	s := &Subscription{ARN: t.ARN + ":" + t.sb.newID(), topic: t, options: o}
	t.subscriptions = append(t.subscriptions, s)
	return s
}

// Grant lets a topic send to the queue.
func (q *Queue) Grant(t *Topic) {
	defer q.lock()()
	q.grant(t)
}

func (q *Queue) grant(t *Topic) {
	q.options.Attributes["Policy"] = t.granted(q.options.Attributes["Policy"], "sqs:SendMessage", q.ARN)
}

const snsPrincipal = "sns.amazonaws.com"

func (t *Topic) granted(current, action, resource string) string {
	document, err := policy.Parse(current)
	must(err)
	document.Add(policy.Statement{
		Sid: "FromTopic", Effect: "Allow", Principal: policy.Principal{"Service": {snsPrincipal}},
		Action: policy.List{action}, Resource: policy.List{resource},
		Condition: map[string]map[string]policy.List{"ArnLike": {"aws:SourceArn": {t.ARN}}},
	})
	return document.String()
}

func (t *Topic) admittedBy(text, action, resource string) bool {
	return policy.Judge(text, policy.Request{
		Service: snsPrincipal, Action: action, Resource: resource,
		Context: map[string]string{policy.SourceARN: t.ARN, policy.SourceAccount: t.options.Account},
	}).Verdict == policy.Allow
}

// Update changes the subscription's settings. It grants nothing.
func (s *Subscription) Update(change func(*SubscriptionOptions)) {
	defer s.topic.sb.lock()()
	change(&s.options)
}

func (s *Subscription) attributes() map[string]string {
	o := s.options
	attributes := map[string]string{
		"SubscriptionArn": s.ARN, "TopicArn": s.topic.ARN, "Owner": s.topic.options.Account, "Protocol": o.Protocol, "Endpoint": o.Endpoint,
		"RawMessageDelivery": strconv.FormatBool(o.Raw), "PendingConfirmation": strconv.FormatBool(o.Pending), "ConfirmationWasAuthenticated": "true",
	}
	if o.Filter != "" {
		attributes["FilterPolicy"], attributes["FilterPolicyScope"] = o.Filter, cmp.Or(o.FilterScope, filterpolicy.ScopeAttributes)
	}
	if o.DeadLetter != nil {
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q}`, o.DeadLetter.ARN)
	}
	return merged(attributes, o.Attributes)
}
