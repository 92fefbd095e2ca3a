// Package plans answers questions about plans and their parts. Methods on those
// types would become part of the public API.
package plans

import (
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/setting"
)

// IsSend reports whether an action sends messages, as all but Leave and Archive do.
func IsSend(a dlqtype.Action) bool {
	return a == dlqtype.Redrive || a == dlqtype.Republish || a == dlqtype.Restore
}

// ParseRate reads a positive number of messages a second, or "max".
func ParseRate(text string) (dlqtype.Rate, error) {
	rate, err := setting.ParseRate(text)
	if err != nil {
		return 0, usage.Errorf("rate %q: %v", text, err)
	}
	return rate, nil
}

// AnyRule reports whether a condition holds for some rule of the plan.
func AnyRule(p *dlqtype.Plan, holds func(dlqtype.Rule) bool) bool {
	return slices.ContainsFunc(p.Rules, holds)
}

// Sends reports whether some rule of the plan sends messages.
func Sends(p *dlqtype.Plan) bool {
	return AnyRule(p, func(r dlqtype.Rule) bool { return IsSend(r.Action) })
}

// IsSelective is false for a plan that takes every message.
func IsSelective(p *dlqtype.Plan) bool {
	return !SelectsAll(p.Only) || AnyRule(p, func(r dlqtype.Rule) bool { return r.Action == dlqtype.Leave }) ||
		!AnyRule(p, func(r dlqtype.Rule) bool { return SelectsAll(r.Select) })
}
