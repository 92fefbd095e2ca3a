//go:build interop

package interop

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/filterpolicy"
	"github.com/undlq/undlq/internal/message"
)

// filterCase is a policy and a message, each as JSON text by key.
type filterCase struct {
	onBody, nested bool
	conditions     map[string][]string
	values         map[string]string
}

// Two keys keep to one type each, as real ones do, and the third takes anything.
var (
	textConditions = []string{
		`"red"`, `"blue"`, `"Red"`, `{"prefix":"re"}`, `{"prefix":"bl"}`, `{"suffix":"ed"}`, `{"suffix":"ue"}`, `{"equals-ignore-case":"red"}`,
		`{"anything-but":"red"}`, `{"anything-but":["red","blue"]}`, `{"anything-but":{"prefix":"re"}}`, `{"exists":true}`, `{"exists":false}`,
	}
	numberConditions = []string{
		`5`, `2.5`, `{"numeric":["=",5]}`, `{"numeric":[">",2.5]}`, `{"numeric":["<=",5]}`, `{"numeric":[">=",0,"<",100]}`,
		`{"anything-but":[5,100]}`, `{"exists":true}`, `{"exists":false}`,
	}
	rareConditions = []string{`"5"`, `true`, `null`, `{"anything-but":{"suffix":"ed"}}`, `{"wildcard":"r*d"}`, `{"cidr":"10.0.0.0/24"}`}
	texts          = []string{`"red"`, `"Red"`, `"blue"`, `"reed"`, `"10.0.0.7"`}
	numbers        = []string{`5`, `5.0`, `2.5`, `-1`, `100`}

	filterKeys = []struct {
		name               string
		conditions, values []string
	}{
		{"text", textConditions, texts},
		{"number", numberConditions, numbers},
		{"any", slices.Concat(textConditions, numberConditions, rareConditions),
			slices.Concat(texts, numbers, []string{`"5"`, `["red","green"]`, `["red"]`, `[5,7]`, `[]`, `true`, `null`})},
	}
)

func generatePolicy(random *rand.Rand) filterCase {
	c := filterCase{onBody: random.IntN(2) == 0, conditions: map[string][]string{}}
	c.nested = c.onBody && random.IntN(3) == 0
	for range 1 + random.IntN(2) {
		key := filterKeys[random.IntN(len(filterKeys))]
		c.conditions[key.name] = nil
		for range 1 + random.IntN(2) {
			c.conditions[key.name] = append(c.conditions[key.name], key.conditions[random.IntN(len(key.conditions))])
		}
	}
	return c
}

func (c filterCase) withMessage(random *rand.Rand) filterCase {
	c.values = map[string]string{}
	for _, key := range filterKeys {
		value := key.values[random.IntN(len(key.values))]
		// An attribute cannot be a bare true or null.
		if random.IntN(4) > 0 && (c.onBody || (value != "true" && value != "null")) {
			c.values[key.name] = value
		}
	}
	return c
}

func (c filterCase) object(members map[string]string) string {
	raw := map[string]json.RawMessage{}
	for key, text := range members {
		raw[key] = json.RawMessage(text)
	}
	text, _ := json.Marshal(raw)
	if c.nested {
		return `{"detail":` + string(text) + `}`
	}
	return string(text)
}

func (c filterCase) policy() (policy, scope string) {
	lists := map[string]string{}
	for key, conditions := range c.conditions {
		lists[key] = "[" + strings.Join(conditions, ",") + "]"
	}
	if c.onBody {
		return c.object(lists), filterpolicy.ScopeBody
	}
	return c.object(lists), filterpolicy.ScopeAttributes
}

func (c filterCase) message() (body string, attributes map[string]message.Attribute) {
	if c.onBody {
		return c.object(c.values), nil
	}
	attributes = map[string]message.Attribute{}
	for key, value := range c.values {
		switch value[0] {
		case '"':
			attributes[key] = message.Attribute{DataType: "String", StringValue: strings.Trim(value, `"`)}
		case '[':
			attributes[key] = message.Attribute{DataType: "String.Array", StringValue: value}
		default:
			attributes[key] = message.Attribute{DataType: "Number", StringValue: value}
		}
	}
	return "text", attributes
}

// motoDeparture names a way in which moto is known to differ from what AWS
// documents or was recorded doing, if the case meets one.
func (c filterCase) motoDeparture() string {
	for _, key := range slices.Sorted(maps.Keys(c.conditions)) {
		value, present := c.values[key]
		for i, condition := range c.conditions[key] {
			has := func(part string) bool { return strings.Contains(condition, part) }
			switch {
			case !c.onBody && len(c.values) == 0 && has(`"exists":false`):
				return "lets exists:false pass a message with no attributes"
			case !present && i > 0 && has(`"exists":false`):
				return "stops at a missing key before it reaches exists:false"
			case !present:
			case has("wildcard"), has("cidr"), has(`{"suffix"`) && has("anything-but"), condition == "null":
				return "lacks wildcard, cidr, null and anything-but suffix"
			case has(`"exists":true`) && (value == "null" || value == "[]"):
				return "lets exists:true pass null and []"
			case value[0] == '[' && has("{") && !has("exists"):
				return "does not apply an operator to each element of an array"
			case !c.onBody && (condition == `"5"` && value == "5" || has("equals-ignore-case") && value == "5"):
				return `takes the number 5 for the string "5"`
			case value == "true" && !has("exists") && condition[0] != '"':
				return "takes true for the number 1"
			}
		}
	}
	return ""
}

// deliveredByMoto publishes each case's message to a subscription with their
// shared policy. It leaves out those on which moto itself fails.
func (w *world) deliveredByMoto(cases []filterCase) map[int]bool {
	t, client := w.t, w.SNS("")
	once := func(o *sns.Options) { o.Retryer = aws.NopRetryer{} }
	queue := w.createQueue("filtered", nil)
	topic := must(client.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: aws.String(unique("filters"))}))(t).TopicArn
	subscription := must(client.Subscribe(t.Context(), &sns.SubscribeInput{TopicArn: topic, Protocol: aws.String("sqs"), Endpoint: &queue.ARN}))(t).SubscriptionArn
	// Other tests list every subscription and queue.
	defer func() {
		must(client.DeleteTopic(t.Context(), &sns.DeleteTopicInput{TopicArn: topic}))(t)
		must(w.SQS("").DeleteQueue(t.Context(), &sqs.DeleteQueueInput{QueueUrl: &queue.URL}))(t)
	}()
	policy, scope := cases[0].policy()
	for _, setting := range [][2]string{{"FilterPolicyScope", scope}, {"FilterPolicy", policy}} {
		input := &sns.SetSubscriptionAttributesInput{SubscriptionArn: subscription, AttributeName: &setting[0], AttributeValue: &setting[1]}
		if _, err := client.SetSubscriptionAttributes(t.Context(), input, once); err != nil {
			return nil
		}
	}
	delivered := map[int]bool{}
	for i, c := range cases {
		body, attributes := c.message()
		input := &sns.PublishInput{TopicArn: topic, Message: &body, Subject: aws.String(strconv.Itoa(i)), MessageAttributes: map[string]snstypes.MessageAttributeValue{}}
		for name, a := range attributes {
			input.MessageAttributes[name] = snstypes.MessageAttributeValue{DataType: &a.DataType, StringValue: &a.StringValue}
		}
		if _, err := client.Publish(t.Context(), input, once); err == nil {
			delivered[i] = false
		}
	}
	for _, m := range w.drain(queue) {
		delivered[int(gjson.Get(*m.Body, "Subject").Int())] = true
	}
	return delivered
}

func TestFilterPoliciesAgainstMoto(t *testing.T) {
	const policies, messagesEach = 120, 10
	w := onMoto(t)
	random := rand.New(rand.NewPCG(1, 2))
	tally := map[string]int{}
	for range policies {
		generated := generatePolicy(random)
		cases := make([]filterCase, messagesEach)
		for i := range cases {
			cases[i] = generated.withMessage(random)
		}
		text, scope := generated.policy()
		policy := must(filterpolicy.Parse(text, scope))(t)
		byMoto := w.deliveredByMoto(cases)
		for i, c := range cases {
			result := policy.Match(c.message())
			switch delivered, answered := byMoto[i]; {
			case !answered:
				tally["moto refuses the policy or fails on the message"]++
			case result.Verdict == filterpolicy.Unknown:
				tally["unknown"]++
			case delivered == (result.Verdict == filterpolicy.Match):
				tally["agreed: "+result.Verdict.String()]++
			case c.motoDeparture() != "":
				tally["moto "+c.motoDeparture()]++
			default:
				t.Errorf("%s in %s on %v: moto delivered: %t, but %s", text, scope, c.values, delivered, result.Reason)
			}
		}
	}
	for _, outcome := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%4d %s", tally[outcome], outcome)
	}
	if least := policies * messagesEach / 4; tally["agreed: match"] < least || tally["agreed: no match"] < least {
		t.Errorf("fewer than %d agreed cases of each verdict prove too little", least)
	}
}
