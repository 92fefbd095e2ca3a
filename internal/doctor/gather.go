package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// readEndpoints reads what decides whether a message gets through: queues, functions and keys.
func (g gatherer) readEndpoints(ctx context.Context) {
	var subscriptions []*subscription
	for _, t := range g.topics {
		for _, s := range t.subscriptions {
			if !s.Deleted() {
				g.addEndpoint(s)
				subscriptions = append(subscriptions, s)
			}
		}
	}
	g.readQueues(ctx)
	for _, q := range inOrder(g.queues) {
		if q.err == nil && q.DeadLetterARN != "" && q.examined {
			dead := g.queue(q.DeadLetterARN)
			dead.deadLetters, dead.examined = true, true
		}
	}
	g.readQueues(ctx)

	for _, q := range g.queues {
		if q.err == nil {
			g.addKey(keyARN(q.arn, q.keyID()))
		}
	}
	for _, t := range g.topics {
		g.addKey(keyARN(t.arn, t.keyID()))
	}
	together(
		func() { each(inOrder(g.keys), func(k *key) { g.readKey(ctx, k) }) },
		func() { each(inOrder(g.functions), func(f *function) { g.readFunction(ctx, f) }) },
		func() { each(subscriptions, func(s *subscription) { s.refusal = answered(g.readRefusal(ctx, s)) }) },
	)
}

func (g gatherer) addEndpoint(s *subscription) {
	switch s.Protocol {
	case "sqs":
		q := g.queue(s.Endpoint)
		q.subscribed, q.examined = true, q.examined || !s.offPath
	case "lambda":
		g.function(s.Endpoint).subscribed = true
	}
	if s.DeadLetterARN != "" {
		q := g.queue(s.DeadLetterARN)
		q.deadLetters, q.examined = true, q.examined || !s.offPath
	}
}

func (g gatherer) addKey(arn string) {
	if arn != "" {
		g.keys[arn] = &key{arn: arn}
	}
}

// readQueues describes the queues that have not been asked about yet.
func (g gatherer) readQueues(ctx context.Context) {
	unread := slices.DeleteFunc(inOrder(g.queues), func(q *queue) bool { return q.Queue != nil || q.err != nil })
	each(unread, func(q *queue) {
		q.Queue, q.err = g.clients.Queue(ctx, q.arn)
		q.readAt = time.Now()
	})
}

func (g gatherer) readKey(ctx context.Context, k *key) {
	if strings.Contains(k.arn, ":alias/aws/") {
		k.managed = true
		return
	}
	client := g.clients.KMS(regionOf(k.arn))
	described, err := client.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &k.arn})
	if k.err = g.clients.Fail(err, "kms:DescribeKey", k.arn); err != nil || described.KeyMetadata == nil {
		k.policy.err = k.err
		return
	}
	about := described.KeyMetadata
	k.arn, k.state, k.managed = aws.ToString(about.Arn), string(about.KeyState), about.KeyManager == kmstypes.KeyManagerTypeAws
	out, err := client.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: &k.arn, PolicyName: aws.String("default")})
	if k.policy.err = g.clients.Fail(err, "kms:GetKeyPolicy", k.arn); err == nil {
		k.policy.value = aws.ToString(out.Policy)
	}
}

func (g gatherer) readFunction(ctx context.Context, f *function) {
	if f.config = answered(g.wiring.Function(ctx, f.arn)); awsx.IsNotFound(f.config.err) || !f.subscribed {
		f.policy.err = f.config.err
		return
	}
	name := wiring.Unqualified(f.arn)
	input := &lambda.GetPolicyInput{FunctionName: &name}
	if qualifier, ok := strings.CutPrefix(f.arn, name+":"); ok {
		input.Qualifier = &qualifier
	}
	out, err := g.clients.Lambda(regionOf(f.arn)).GetPolicy(ctx, input)
	if err == nil {
		f.policy.value = aws.ToString(out.Policy)
	} else if !awsx.IsNotFound(err) { // Lambda says "not found" of a function without a policy.
		f.policy.err = g.clients.Fail(err, "lambda:GetPolicy", f.arn)
	}
}

// applicationOf is the ARN of a push endpoint's platform application.
func applicationOf(endpointARN string) string {
	path := strings.TrimPrefix(awsx.ParseARN(endpointARN).Resource, "endpoint/")
	return sibling(endpointARN, "sns", "app/"+path[:max(0, strings.LastIndexByte(path, '/'))])
}

func (g gatherer) readRefusal(ctx context.Context, s *subscription) (refusal, error) {
	client := g.clients.SNS(regionOf(s.TopicARN))
	switch s.Protocol {
	case "sms":
		out, err := client.CheckIfPhoneNumberIsOptedOut(ctx, &sns.CheckIfPhoneNumberIsOptedOutInput{PhoneNumber: &s.Endpoint})
		if err == nil && out.IsOptedOut {
			return optedOut, nil
		}
		return 0, g.clients.Fail(err, "sns:CheckIfPhoneNumberIsOptedOut", s.TopicARN)
	case "application":
		endpoint, err := client.GetEndpointAttributes(ctx, &sns.GetEndpointAttributesInput{EndpointArn: &s.Endpoint})
		if err != nil {
			return 0, g.clients.Fail(err, "sns:GetEndpointAttributes", s.Endpoint)
		} else if strings.EqualFold(endpoint.Attributes["Enabled"], "false") {
			return endpointDisabled, nil
		}
		arn := applicationOf(s.Endpoint)
		application, err := client.GetPlatformApplicationAttributes(ctx, &sns.GetPlatformApplicationAttributesInput{PlatformApplicationArn: &arn})
		if err == nil && strings.EqualFold(application.Attributes["Enabled"], "false") {
			return applicationDisabled, nil
		}
		return 0, g.clients.Fail(err, "sns:GetPlatformApplicationAttributes", arn)
	}
	return 0, nil
}
