// Package filterpolicy judges messages by SNS subscription filter policies.
package filterpolicy

import (
	"errors"

	"github.com/undlq/undlq/internal/message"
)

// The values of a subscription's FilterPolicyScope. An empty scope is ScopeAttributes.
const (
	ScopeAttributes = "MessageAttributes"
	ScopeBody       = "MessageBody"
)

// Verdict says whether SNS would deliver a message.
type Verdict int

// The verdicts. Unknown is for what AWS neither documents nor is known to do.
const (
	NoMatch Verdict = iota
	Unknown
	Match
)

// Result is a verdict and what decided it.
type Result struct {
	Verdict Verdict
	// Key is the deciding key, with dots between the levels of a nested one.
	Key string
	// Clause is the deciding part of the policy, such as `"store": ["eu"]`.
	Clause string
	// Reason is a phrase for people. It can quote the message, so escape it for display.
	Reason string
	// InOtherScope means that Key is not where the policy looks, but is in the
	// message's attributes (for body scope) or its body (for attribute scope).
	InOtherScope bool
}

// Policy is a parsed filter policy. It is safe for concurrent use.
type Policy struct{}

// Parse reads a policy. An empty one matches everything. The error says why SNS would refuse it.
func Parse(policy, scope string) (*Policy, error) { return nil, errors.New("not built yet") }

// Empty reports a policy that filters nothing.
func (p *Policy) Empty() bool { return true }

// Keys lists the keys that the policy tests, sorted, each once.
func (p *Policy) Keys() []string { return nil }

// Match judges a message as it is published.
func (p *Policy) Match(body string, attributes map[string]message.Attribute) Result { return Result{} }
