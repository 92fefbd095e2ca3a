package sandbox

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

func init() {
	register("sns", service{
		protocol: queryProtocol{}, actions: map[string]string{"PublishBatch": "Publish"},
		throttled: &Error{Status: http.StatusTooManyRequests, Code: "Throttled"},
		denied:    &Error{Status: http.StatusForbidden, Code: "AuthorizationError"},
	})
	handle("sns", "ListTopics", (*Sandbox).listTopics)
	handle("sns", "ListSubscriptions", (*Sandbox).listSubscriptions)
	handleOn("sns", "ListSubscriptionsByTopic", (*Sandbox).topicOf, (*Topic).listSubscriptionsByTopic)
	handleOn("sns", "GetTopicAttributes", (*Sandbox).topicOf, (*Topic).getTopicAttributes)
	handleOn("sns", "GetSubscriptionAttributes", (*Sandbox).topicOf, (*Topic).getSubscriptionAttributes)
}

const snsPage = 100

func invalidParameter(format string, args ...any) *Error {
	return errorf(400, "InvalidParameter", "Invalid parameter: "+format, args...)
}

// onTopic is the part of an input that names its topic.
type onTopic struct{ TopicArn, NextToken string }

func (in *onTopic) describe(_ *Sandbox, c *call) { c.Resource = in.TopicArn }

func (sb *Sandbox) topicOf(c *call) (*Topic, error) {
	if !strings.HasPrefix(c.Resource, "arn:aws:sns:"+c.Region+":") {
		return nil, invalidParameter("TopicArn")
	}
	t := sb.topic(c.Resource)
	if t == nil {
		return nil, errorf(http.StatusNotFound, "NotFound", "Topic does not exist")
	}
	return t, nil
}

func (sb *Sandbox) callerTopics(c *call) (topics []*Topic) {
	for _, t := range sb.topics {
		if t.ARN == c.arn("sns", t.Name) {
			topics = append(topics, t)
		}
	}
	return topics
}

type topicRow struct{ TopicArn string }

type listTopicsOutput struct {
	Topics    []topicRow `xml:"Topics>member"`
	NextToken string     `xml:",omitempty"`
}

func (sb *Sandbox) listTopics(c *call, in *onTopic) (out listTopicsOutput, err error) {
	topics, next, err := page(sb, sb.callerTopics(c), in.NextToken, snsPage)
	for _, t := range topics {
		out.Topics = append(out.Topics, topicRow{t.ARN})
	}
	out.NextToken = next
	return out, err
}

type subscriptionRow struct{ SubscriptionArn, TopicArn, Owner, Protocol, Endpoint string }

type listSubscriptionsOutput struct {
	Subscriptions []subscriptionRow `xml:"Subscriptions>member"`
	NextToken     string            `xml:",omitempty"`
}

func (sb *Sandbox) listSubscriptions(c *call, in *onTopic) (listSubscriptionsOutput, error) {
	var all []*Subscription
	for _, t := range sb.callerTopics(c) {
		all = append(all, t.subscriptions...)
	}
	return sb.subscriptionPage(all, in.NextToken)
}

func (t *Topic) listSubscriptionsByTopic(_ *call, in *onTopic) (out listSubscriptionsOutput, err error) {
	return t.sb.subscriptionPage(t.subscriptions, in.NextToken)
}

func (sb *Sandbox) subscriptionPage(all []*Subscription, token string) (out listSubscriptionsOutput, err error) {
	all, out.NextToken, err = page(sb, all, token, snsPage)
	for _, s := range all {
		out.Subscriptions = append(out.Subscriptions, s.row())
	}
	return out, err
}

// row masks a password, which GetSubscriptionAttributes does not.
func (s *Subscription) row() subscriptionRow {
	row := subscriptionRow{s.ARN, s.topic.ARN, s.topic.options.Account, s.options.Protocol, s.options.Endpoint}
	if s.options.Pending {
		row.SubscriptionArn = "PendingConfirmation"
	} else if s.options.Deleted {
		row.SubscriptionArn = "Deleted"
	}
	if endpoint, err := url.Parse(row.Endpoint); err == nil {
		if _, has := endpoint.User.Password(); has {
			row.Endpoint = strings.Replace(endpoint.Redacted(), ":xxxxx@", ":****@", 1)
		}
	}
	return row
}

type attributeRow struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type attributesOutput struct {
	Attributes []attributeRow `xml:"Attributes>entry"`
}

func attributeRows(attributes map[string]string) (out attributesOutput) {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		out.Attributes = append(out.Attributes, attributeRow{name, attributes[name]})
	}
	return out
}

func (t *Topic) getTopicAttributes(_ *call, _ *onTopic) (out attributesOutput, err error) {
	tally := map[string]int{}
	for _, s := range t.subscriptions {
		tally[s.row().SubscriptionArn]++
	}
	pending, deleted := tally["PendingConfirmation"], tally["Deleted"]
	attributes := map[string]string{
		"TopicArn": t.ARN, "Owner": t.options.Account, "DisplayName": "",
		"SubscriptionsConfirmed": strconv.Itoa(len(t.subscriptions) - pending - deleted),
		"SubscriptionsPending":   strconv.Itoa(pending), "SubscriptionsDeleted": strconv.Itoa(deleted),
		"Policy": fmt.Sprintf(`{"Version":"2008-10-17","Id":"__default_policy_ID","Statement":[{"Sid":"__default_statement_ID","Effect":"Allow",`+
			`"Principal":{"AWS":"*"},"Action":["SNS:GetTopicAttributes","SNS:SetTopicAttributes","SNS:AddPermission","SNS:RemovePermission","SNS:DeleteTopic",`+
			`"SNS:Subscribe","SNS:ListSubscriptionsByTopic","SNS:Publish"],"Resource":%q,"Condition":{"StringEquals":{"AWS:SourceOwner":%q}}}]}`, t.ARN, t.options.Account),
	}
	if t.fifo {
		attributes["FifoTopic"], attributes["ContentBasedDeduplication"] = "true", "false"
	}
	return attributeRows(merged(attributes, t.options.Attributes)), nil
}

type onSubscription struct{ SubscriptionArn string }

// describe names the topic, which is the resource that IAM knows.
func (in *onSubscription) describe(_ *Sandbox, c *call) {
	c.Resource = in.SubscriptionArn[:max(strings.LastIndexByte(in.SubscriptionArn, ':'), 0)]
}

func (t *Topic) getSubscriptionAttributes(_ *call, in *onSubscription) (out attributesOutput, err error) {
	s := find(t.subscriptions, func(s *Subscription) bool { return s.ARN == in.SubscriptionArn && !s.options.Deleted })
	if s == nil {
		return out, errorf(http.StatusNotFound, "NotFound", "Subscription does not exist")
	}
	return attributeRows(s.attributes()), nil
}
