package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Request is a call to judge.
type Request struct {
	// Service is a service principal, such as "sns.amazonaws.com". Account is
	// for a caller in another account. A role's own policies need neither.
	Service, Account string
	Action           string
	// Resource is not compared if it is empty.
	Resource string
	// Context holds the condition keys that are known, in lower case. An empty
	// value means that the request is known to lack the key.
	Context map[string]string
}

// The condition keys that AWS services set.
const (
	SourceARN     = "aws:sourcearn"
	SourceAccount = "aws:sourceaccount"
	SourceOwner   = "aws:sourceowner"
)

// Verdict is what a policy says to a request.
type Verdict string

// The verdicts. Unknown means that the answer depends on something that is not judged here.
const (
	Allow   Verdict = "allow"
	Deny    Verdict = "deny"
	Unknown Verdict = "unknown"
)

// Decision is a verdict and what decided it.
type Decision struct {
	Verdict Verdict
	// Index is the deciding statement's, or -1 if none decided.
	Index int
	// Reason names that statement, or the one that came nearest to allowing the request.
	Reason string
}

// Explicit reports a Deny statement, which no added Allow can overcome.
func (d Decision) Explicit() bool { return d.Verdict == Deny && d.Index >= 0 }

// Judge parses a policy and judges a request. A malformed policy is Unknown.
func Judge(text string, request Request) Decision {
	document, err := Parse(text)
	if err != nil {
		return Decision{Unknown, -1, err.Error()}
	}
	return document.Judge(request)
}

// Judge follows IAM's order: a Deny wins, else an Allow is needed.
func (d *Document) Judge(request Request) Decision {
	if len(d.statements) == 0 {
		return Decision{Deny, -1, "there is no policy"}
	}
	best := Decision{Deny, -1, "no statement allows " + request.Action}
	var mayDeny *Decision
	for i, s := range d.statements {
		name := fmt.Sprintf("statement %d", i+1)
		if s.Sid != "" {
			name = fmt.Sprintf("statement %q", s.Sid)
		}
		applies, why := s.applies(request)
		switch denies := strings.EqualFold(s.Effect, "Deny"); {
		case denies && applies == yes:
			return Decision{Deny, i, name + " denies " + request.Action}
		case denies && applies == maybe:
			mayDeny = &Decision{Unknown, i, name + " may deny " + request.Action + ": " + why}
		case denies, best.Verdict == Allow:
		case applies == yes:
			best = Decision{Allow, i, name + " allows " + request.Action}
		case applies == maybe:
			best = Decision{Unknown, i, name + " may allow " + request.Action + ": " + why}
		case best.Verdict == Deny && why != "":
			best.Reason = name + " would allow " + request.Action + ", but " + why
		}
	}
	if mayDeny != nil && best.Verdict != Deny {
		return *mayDeny
	}
	return best
}

// truth is three-valued, and ordered so that min is "and" and max is "or".
type truth int

const (
	no truth = iota
	maybe
	yes
)

func (t truth) not() truth { return yes - t }

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// applies also says what stood in the way, if the statement is about this caller and action.
func (s Statement) applies(request Request) (result truth, why string) {
	action := func(pattern string) bool { return like(strings.ToLower(pattern), strings.ToLower(request.Action)) }
	if (s.NotAction == nil && !slices.ContainsFunc(s.Action, action)) || slices.ContainsFunc(s.NotAction, action) {
		return no, ""
	}
	result = s.names(request)
	if result == no {
		return no, ""
	}
	if result == maybe {
		why = "its principal cannot be judged from here"
	}
	and := func(t truth, whenNo, whenMaybe string) {
		if t < result {
			result, why = t, []string{whenNo, whenMaybe}[t]
		}
	}
	resource := func(pattern string) bool { return like(pattern, request.Resource) }
	if request.Resource != "" && s.Resource != nil {
		and(some(s.Resource, resource), "its Resource is "+strings.Join(s.Resource, ", "), "its Resource has a variable")
	}
	if s.NotResource != nil {
		and(maybe, "", "it has a NotResource")
	}
	for _, operator := range slices.Sorted(maps.Keys(s.Condition)) {
		for _, key := range slices.Sorted(maps.Keys(s.Condition[operator])) {
			values := s.Condition[operator][key]
			and(holds(operator, key, values, request.Context),
				fmt.Sprintf("only if %s %s %s", key, operator, strings.Join(values, ", ")),
				fmt.Sprintf("its condition %s on %s cannot be judged from here", operator, key))
		}
	}
	return result, why
}

func (s Statement) names(request Request) truth {
	switch {
	case s.NotPrincipal != nil:
		return maybe
	case request.Service == "" && request.Account == "", slices.Contains(s.Principal["AWS"], "*"):
		return yes
	}
	result := no
	for _, name := range s.Principal["Service"] {
		service, _, _ := strings.Cut(request.Service, ".")
		if strings.EqualFold(name, request.Service) {
			return yes
		} else if service != "" && (name == "*" || strings.HasPrefix(name, service+".")) {
			result = maybe // A regional principal, which applies only to opt-in regions.
		}
	}
	for _, name := range s.Principal["AWS"] {
		if request.Account != "" && (name == request.Account || strings.HasSuffix(name, ":"+request.Account+":root")) {
			return yes
		} else if request.Account != "" && strings.Contains(name, ":"+request.Account+":") {
			result = maybe // One role or user of that account.
		}
	}
	return result
}

func holds(operator, key string, values List, context map[string]string) truth {
	key = strings.ToLower(key)
	// The usual "TLS only" Deny never applies to an AWS service.
	if strings.HasPrefix(operator, "Bool") && key == "aws:securetransport" && slices.Equal(values, List{"false"}) {
		return no
	}
	actual, known := context[key]
	operator, ifExists := strings.CutSuffix(operator, "IfExists")
	operator, forAll := strings.CutPrefix(operator, "ForAllValues:")
	operator, forAny := strings.CutPrefix(operator, "ForAnyValue:")
	positive := strings.Replace(operator, "Not", "", 1)
	var matches func(string) bool
	switch positive {
	case "StringEquals":
		matches = func(value string) bool { return value == actual }
	case "StringEqualsIgnoreCase":
		matches = func(value string) bool { return strings.EqualFold(value, actual) }
	case "StringLike":
		matches = func(value string) bool { return like(value, actual) }
	case "ArnEquals", "ArnLike": // IAM treats the two alike.
		matches = func(value string) bool { return arnLike(value, actual) }
	}
	switch {
	case !known || matches == nil:
		return maybe
	case actual == "":
		return truthOf(ifExists || forAll || (positive != operator && !forAny))
	case positive != operator:
		return some(values, matches).not()
	}
	return some(values, matches)
}

func some(values List, matches func(string) bool) truth {
	result := no
	for _, value := range values {
		if strings.Contains(value, "${") {
			result = max(result, maybe)
		} else if matches(value) {
			return yes
		}
	}
	return result
}

// arnLike matches each of an ARN's six parts by itself; a last "*" stands for the rest.
func arnLike(pattern, arn string) bool {
	wanted, parts := strings.SplitN(pattern, ":", 6), strings.SplitN(arn, ":", 6)
	if len(wanted) != len(parts) {
		return like(pattern, arn)
	}
	return slices.EqualFunc(wanted, parts, like)
}

// like matches IAM's wildcards, * and ?.
func like(pattern, text string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return pattern == text
	}
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
	matched, err := regexp.MatchString("^(?s:"+expression+")$", text)
	return err == nil && matched
}
