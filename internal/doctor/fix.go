package doctor

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor/policy"
	"github.com/undlq/undlq/internal/safe"
)

const (
	snsService   = "sns.amazonaws.com"
	maxRetention = 14 * day
)

// aws is an AWS CLI command for the region of the resource with this ARN.
func (f *facts) aws(resource string, words ...string) string {
	if region := regionOf(resource); region != "" {
		words = append(words, "--region", region)
	}
	return safe.Command(slices.Concat([]string{"aws"}, words, f.cliFlags)...)
}

func jsonText[Value any](object map[string]Value) string { return string(policy.Encode(object)) }

func (f *facts) setQueue(q *queue, name, value string) string {
	attributes := name + "=" + value
	if safe.Shell(value) != value || strings.Contains(value, ",") {
		attributes = jsonText(map[string]string{name: value})
	}
	return f.aws(q.arn, "sqs", "set-queue-attributes", "--queue-url", q.URL, "--attributes", attributes)
}

func (f *facts) setTopic(t *topic, name, value string) string {
	return f.aws(t.arn, "sns", "set-topic-attributes", "--topic-arn", t.arn, "--attribute-name", name, "--attribute-value", value)
}

func (f *facts) setSubscription(s *subscription, name, value string) string {
	return f.aws(s.TopicARN, "sns", "set-subscription-attributes", "--subscription-arn", s.ARN, "--attribute-name", name, "--attribute-value", value)
}

// createDLQ makes a queue that keeps messages as long as SQS can. The policy may be empty.
func (f *facts) createDLQ(arn, queuePolicy string) string {
	attributes := map[string]string{"MessageRetentionPeriod": seconds(maxRetention)}
	if awsx.IsFIFO(arn) {
		attributes["FifoQueue"] = "true"
	}
	if queuePolicy != "" {
		attributes["Policy"] = queuePolicy
	}
	return f.aws(arn, "sqs", "create-queue", "--queue-name", awsx.Name(arn), "--attributes", jsonText(attributes))
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// shortName makes text fit for a resource's name, and keeps two long texts apart.
func shortName(text string, limit int) string {
	name := strings.Trim(notInName.ReplaceAllString(text, "-"), "-")
	if len(name) > limit {
		return name[:limit-7] + "-" + digest(text)
	}
	return name
}

func digest(text string) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(text))) }

// freeName numbers a name until it is not taken.
func freeName(base, suffix string, taken func(string) bool) string {
	name := base + suffix
	for n := 2; taken(name); n++ {
		name = base + "-" + strconv.Itoa(n) + suffix
	}
	return name
}

// newDLQ is the ARN for a new dead-letter queue beside a queue or topic.
func (f *facts) newDLQ(beside, stem string, fifo bool) string {
	suffix := "-dlq"
	if fifo {
		suffix += ".fifo"
	}
	stem = shortName(strings.ReplaceAll(stem, ".fifo", ""), 66)
	return sibling(beside, "sqs", freeName(stem, suffix, func(name string) bool { return f.takenNames[name] }))
}

// policyOwner is a resource with a policy that can only be replaced whole.
type policyOwner struct {
	arn, policy string
	replace     func(policy string) string
}

// edit is one change to a policy.
type edit struct {
	policyOwner
	change func(*policy.Document)
}

func (f *facts) queuePolicyOwner(q *queue) policyOwner {
	return policyOwner{q.arn, q.Attributes["Policy"], func(text string) string { return f.setQueue(q, "Policy", text) }}
}

func (f *facts) topicPolicyOwner(t *topic) policyOwner {
	return policyOwner{t.arn, t.attributes.value["Policy"], func(text string) string { return f.setTopic(t, "Policy", text) }}
}

func (f *facts) keyPolicyOwner(k *key) policyOwner {
	return policyOwner{k.arn, k.policy.value, func(text string) string {
		return f.aws(k.arn, "kms", "put-key-policy", "--key-id", k.arn, "--policy-name", "default", "--policy", text)
	}}
}

// grant is a statement to add, and the requests that it is for.
type grant struct {
	statement policy.Statement
	requests  []policy.Request
}

// serviceGrant lets a service act for the resource with this ARN, which may be empty.
// The statement is bound to that source by the condition key, if one is given.
func serviceGrant(service, source, conditionKey, resource string, actions ...string) grant {
	name, _, _ := strings.Cut(service, ".")
	g := grant{statement: policy.Statement{
		Sid: "Allow" + strings.ToUpper(name[:1]) + name[1:], Effect: "Allow",
		Principal: policy.Principal{"Service": {service}}, Action: actions,
	}}
	if resource != "" {
		g.statement.Resource = policy.List{resource}
	}
	switch conditionKey {
	case policy.SourceARN:
		g.statement.Condition = map[string]map[string]policy.List{"ArnEquals": {"aws:SourceArn": {source}}}
	case policy.SourceAccount:
		g.statement.Condition = map[string]map[string]policy.List{"StringEquals": {"aws:SourceAccount": {accountOf(source)}}}
	}
	context := map[string]string{}
	if source != "" {
		context[policy.SourceARN], context[policy.SourceAccount] = source, accountOf(source)
	}
	for _, action := range actions {
		g.requests = append(g.requests, policy.Request{Service: service, Action: strings.TrimSuffix(action, "*"), Resource: resource, Context: context})
	}
	return g
}

// judge returns the worst decision among a grant's requests.
func (g grant) judge(text string) (worst policy.Decision) {
	for i, request := range g.requests {
		decision := policy.Judge(text, request)
		if i == 0 || decision.Explicit() || (decision.Verdict != policy.Allow && worst.Verdict != policy.Deny) {
			worst = decision
		}
	}
	return worst
}

// policy is a new policy with only this grant.
func (g grant) policy() string { return policy.New(g.statement).String() }

// require judges a grant against a policy. If the policy refuses, it completes the
// finding with the deciding statement and with a fix that adds the grant.
func require(owner policyOwner, g grant, whose string, refused Finding) []Finding {
	decision := g.judge(owner.policy)
	switch {
	case decision.Verdict == policy.Allow:
		return nil
	case decision.Verdict == policy.Unknown:
		return one(Finding{Severity: Unchecked, Resource: refused.Resource, link: refused.link, Summary: "Could not judge the policy of " + whose + ": " + decision.Reason + "."})
	case decision.Explicit():
		refused.Advice, refused.Fix = "No added statement overrides a Deny: narrow or remove that one.", nil
	case owner.replace != nil:
		refused.edits = []edit{{owner, func(d *policy.Document) {
			if g.judge(d.String()).Verdict != policy.Allow {
				d.Add(g.statement)
			}
		}}}
	}
	evidence := "in the policy of " + whose + ", " + decision.Reason
	if owner.policy == "" {
		evidence = whose + " has no policy"
	}
	refused.Evidence = append(refused.Evidence, evidence)
	return one(refused)
}

// applyEdits gives all findings about one policy the same command, which holds
// all their edits. Otherwise pasting the second fix would undo the first.
func applyEdits(findings []Finding) {
	documents := map[string]*policy.Document{}
	for _, f := range findings {
		for _, e := range f.edits {
			if documents[e.arn] == nil {
				documents[e.arn], _ = policy.Parse(e.policy) // A policy that does not parse is never judged to need an edit.
			}
			e.change(documents[e.arn])
		}
	}
	for i, f := range findings {
		for _, e := range f.edits {
			findings[i].Fix = append(findings[i].Fix, e.replace(documents[e.arn].String()))
		}
	}
}
