package wiring

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// snsListRate is the quota of each of SNS's List calls, in every region.
const snsListRate = 30

// snsGetRate is the quota of GetSubscriptionAttributes, and of GetTopicAttributes.
func snsGetRate(region string) int {
	switch region {
	case "us-east-1":
		return 3000
	case "us-west-2", "eu-west-1":
		return 900
	case "us-east-2", "us-west-1", "eu-central-1", "ap-south-1", "ap-northeast-1", "ap-northeast-2", "ap-southeast-1", "ap-southeast-2":
		return 150
	}
	return 30
}

// Subscription is one row of a topic's subscriptions.
type Subscription struct {
	// ARN is "PendingConfirmation" or "Deleted" for a row that is not Confirmed.
	ARN      string
	TopicARN string
	Protocol string
	// Endpoint has its secrets masked, here and in Attributes.
	Endpoint string
	Owner    string

	// Err is why the attributes, which are all that follows, could not be read.
	Err          error
	Raw          bool
	FilterPolicy string
	// FilterScope is "MessageBody", or for attributes "MessageAttributes" or empty.
	FilterScope   string
	DeadLetterARN string
	// Attributes holds all that SNS returned, such as EffectiveDeliveryPolicy.
	Attributes map[string]string
}

// Pending reports a subscription that its endpoint has not confirmed.
func (s *Subscription) Pending() bool {
	return strings.EqualFold(strings.ReplaceAll(s.ARN, " ", ""), "PendingConfirmation") || s.Attributes["PendingConfirmation"] == "true"
}

// Deleted reports a row that SNS still lists for a subscription that is gone.
func (s *Subscription) Deleted() bool { return s.ARN == "Deleted" }

// Confirmed reports a subscription that SNS delivers to.
func (s *Subscription) Confirmed() bool { return strings.HasPrefix(s.ARN, "arn:") && !s.Pending() }

// Topics lists the ARNs of a region's topics.
func (r *Reader) Topics(ctx context.Context, region string) ([]string, error) {
	in := &sns.ListTopicsInput{}
	return list(ctx, r, request{"sns:ListTopics", region, ""}, r.clients.SNS(region).ListTopics, in, &in.NextToken,
		func(out *sns.ListTopicsOutput) ([]string, *string) {
			return convert(out.Topics, func(topic types.Topic) string { return aws.ToString(topic.TopicArn) }), out.NextToken
		})
}

// TopicAttributes returns all of a topic's attributes.
func (r *Reader) TopicAttributes(ctx context.Context, topicARN string) (map[string]string, error) {
	return remember(ctx, r, question{"topic", topicARN}, func() (map[string]string, error) {
		region := awsx.ParseARN(topicARN).Region
		out, err := call(ctx, r, request{"sns:GetTopicAttributes", region, topicARN},
			r.clients.SNS(region).GetTopicAttributes, &sns.GetTopicAttributesInput{TopicArn: &topicARN})
		if err != nil {
			return nil, err
		}
		return out.Attributes, nil
	})
}

// Subscriptions returns a topic's subscriptions, the confirmed ones with their
// attributes. A row whose attributes cannot be read has its own Err.
func (r *Reader) Subscriptions(ctx context.Context, topicARN string) ([]Subscription, error) {
	region, in := awsx.ParseARN(topicARN).Region, &sns.ListSubscriptionsByTopicInput{TopicArn: &topicARN}
	rows, err := list(ctx, r, request{"sns:ListSubscriptionsByTopic", region, topicARN}, r.clients.SNS(region).ListSubscriptionsByTopic, in, &in.NextToken,
		func(out *sns.ListSubscriptionsByTopicOutput) ([]Subscription, *string) {
			return convert(out.Subscriptions, newSubscription), out.NextToken
		})
	if err != nil {
		return nil, err
	}
	return r.withAttributes(ctx, rows)
}

func (r *Reader) withAttributes(ctx context.Context, rows []Subscription) ([]Subscription, error) {
	rows = slices.Clone(rows)
	return rows, each(len(rows), func(i int) error {
		if row := &rows[i]; row.Confirmed() {
			described, err := r.Subscription(ctx, row.ARN)
			row.Err = err
			row.setAttributes(described.Attributes)
		}
		return ctx.Err()
	})
}

// Subscription describes the subscription with this ARN.
func (r *Reader) Subscription(ctx context.Context, arn string) (Subscription, error) {
	return remember(ctx, r, question{"subscription", arn}, func() (Subscription, error) {
		region := awsx.ParseARN(arn).Region
		out, err := call(ctx, r, request{"sns:GetSubscriptionAttributes", region, arn},
			r.clients.SNS(region).GetSubscriptionAttributes, &sns.GetSubscriptionAttributesInput{SubscriptionArn: &arn})
		if err != nil {
			return Subscription{}, err
		}
		attributes := out.Attributes
		if endpoint, ok := attributes["Endpoint"]; ok {
			attributes["Endpoint"] = safe.Endpoint(endpoint)
		}
		s := Subscription{
			ARN: arn, TopicARN: attributes["TopicArn"], Protocol: attributes["Protocol"],
			Endpoint: attributes["Endpoint"], Owner: attributes["Owner"],
		}
		s.setAttributes(attributes)
		return s, nil
	})
}

func (s *Subscription) setAttributes(attributes map[string]string) {
	s.Attributes = attributes
	s.Raw = strings.EqualFold(attributes["RawMessageDelivery"], "true")
	s.FilterPolicy, s.FilterScope = attributes["FilterPolicy"], attributes["FilterPolicyScope"]
	s.DeadLetterARN, _ = awsx.RedrivePolicy(attributes["RedrivePolicy"])
}

// AllSubscriptions is Subscriptions for every topic of a region. It returns
// what it could read together with the first error, a row's included. A topic
// or subscription that vanishes meanwhile is no error.
func (r *Reader) AllSubscriptions(ctx context.Context, region string) ([]Subscription, error) {
	topics, err := r.Topics(ctx, region)
	if err != nil {
		return nil, err
	}
	byTopic := make([][]Subscription, len(topics))
	err = each(len(topics), func(i int) (err error) {
		if byTopic[i], err = r.Subscriptions(ctx, topics[i]); err != nil {
			return unlessGone(err)
		}
		return firstRowError(byTopic[i])
	})
	return slices.Concat(byTopic...), err
}

// OwnSubscriptions returns the account's subscriptions in a region, also those
// to other accounts' topics: all that can have a dead-letter queue here. It
// takes far fewer calls than AllSubscriptions, which it falls back on.
func (r *Reader) OwnSubscriptions(ctx context.Context, region string) ([]Subscription, error) {
	in := &sns.ListSubscriptionsInput{}
	rows, err := list(ctx, r, request{"sns:ListSubscriptions", region, ""}, r.clients.SNS(region).ListSubscriptions, in, &in.NextToken,
		func(out *sns.ListSubscriptionsOutput) ([]Subscription, *string) {
			return convert(out.Subscriptions, newSubscription), out.NextToken
		})
	if awsx.IsDenied(err) {
		return r.AllSubscriptions(ctx, region)
	} else if err != nil {
		return nil, err
	}
	rows, err = r.withAttributes(ctx, rows)
	return rows, cmp.Or(err, firstRowError(rows))
}

func newSubscription(row types.Subscription) Subscription {
	return Subscription{
		ARN: aws.ToString(row.SubscriptionArn), TopicARN: aws.ToString(row.TopicArn), Protocol: aws.ToString(row.Protocol),
		Endpoint: safe.Endpoint(aws.ToString(row.Endpoint)), Owner: aws.ToString(row.Owner),
	}
}

func firstRowError(rows []Subscription) error {
	for _, row := range rows {
		if err := unlessGone(row.Err); err != nil {
			return err
		}
	}
	return nil
}

func unlessGone(err error) error {
	if awsx.IsNotFound(err) {
		return nil
	}
	return err
}
