package dest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/wiring"
)

// originRoute leads back to where a message failed. Anyone who can send to the
// queue can write any ARN into a message, so a stated origin is followed only if AWS's configuration confirms it.
func (r *Router) originRoute(ctx context.Context, c statedOrigin) (route, error) {
	switch c.kind {
	case origin.SQS:
		return r.sourceQueueRoute(ctx, c)
	case origin.SNS:
		return r.subscriberRoute(ctx, c)
	case origin.LambdaDLQ:
		return r.functionDLQRoute(ctx, c)
	case origin.LambdaDestination:
		return r.functionDestinationRoute(ctx, c)
	case origin.EventBridge:
		return r.ruleRoute(ctx, c)
	case origin.Scheduler:
		return r.scheduleRoute(ctx, c)
	case origin.StreamPointer, origin.Pipes:
		return route{}, noRoute(advice.NameDestination, "the message only points into a stream, and only a queue can take the pointer")
	default:
		return r.unmarkedRoute(ctx, c)
	}
}

// inQueueRegion reports whether the message names a resource of this service in the
// dead-letter queue's region. AWS allows no other, so no other is looked up.
func (c statedOrigin) inQueueRegion(service string) bool {
	from, queue := awsx.ParseARN(c.from), awsx.ParseARN(c.queue)
	return from.Service == service && from.Partition == queue.Partition && from.Region == queue.Region
}

// notLinked explains why a stated origin is not followed. err is the look-up's error, if there was one.
func (c statedOrigin) notLinked(err error) error {
	const longestARN = 300
	from := fmt.Sprintf("%.*s", longestARN, safe.Line(c.from))
	switch {
	case c.from == "":
		return noRoute(advice.NameDestination, "the message does not say where it failed")
	case err == nil:
		return noRoute(advice.NameDestination, "the message names %s, which AWS's configuration does not link to %s", from, awsx.Name(c.queue))
	case awsx.IsNotFound(err):
		return noRoute(advice.NameDestination, "the message names %s, which no longer exists", from)
	case isTransient(err) || awsx.FateOf(err) == awsx.Unknown || awsx.FateOf(err) == awsx.Busy:
		return err
	default:
		return noRoute(advice.NameDestination, "the message names %s, whose link to %s could not be checked (%s)", from, awsx.Name(c.queue), awsx.Unchecked(err))
	}
}

func (r *Router) deadLetterQueue(ctx context.Context, c statedOrigin) (*awsx.Queue, error) {
	if r.options.Source != nil {
		return r.options.Source, nil
	}
	return r.options.Wiring.Queue(ctx, c.queue)
}

func (r *Router) sourceQueues(ctx context.Context, c statedOrigin) ([]string, error) {
	queue, err := r.deadLetterQueue(ctx, c)
	if err != nil {
		return nil, err
	}
	return r.options.Wiring.SourceQueues(ctx, queue)
}

func (r *Router) sourceQueueRoute(ctx context.Context, c statedOrigin) (route, error) {
	if !c.inQueueRegion("sqs") {
		return route{}, c.notLinked(nil)
	}
	if c.markedByAWS {
		// No sender can write this ARN, so it holds whatever the redrive policy has since become.
		return r.routeTo(ctx, c.from, asIs)
	}
	source, err := r.options.Wiring.Queue(ctx, c.from)
	linked := err == nil && source.DeadLetterARN == c.queue
	if awsx.IsDenied(err) {
		var sources []string
		sources, err = r.sourceQueues(ctx, c)
		linked = slices.Contains(sources, c.from)
	} else if err != nil {
		return route{}, err
	}
	if !linked {
		return route{}, c.notLinked(err)
	}
	return r.routeTo(ctx, c.from, asIs)
}

// unmarkedRoute is for a message that does not say where it failed. The message goes back only if
// exactly one queue, subscription or given function could have dead-lettered it.
func (r *Router) unmarkedRoute(ctx context.Context, c statedOrigin, functions ...string) (route, error) {
	var sources []string
	bySNS := c.markedByAWS
	if !bySNS {
		var err error
		if sources, err = r.sourceQueues(ctx, c); awsx.IsDenied(err) || awsx.IsNotFound(err) {
			return route{}, noRoute(advice.NameDestination, "the message does not say where it failed, and the source queues of %s are not known (%s)",
				awsx.Name(c.queue), awsx.Unchecked(err))
		} else if err != nil {
			return route{}, err
		}
	}
	raw, err := r.rawSubscriptions(ctx, c)
	if err != nil && !isTransient(err) && (bySNS || r.policyAllowsTopic(ctx, c.queue, "")) {
		return route{}, noRoute(advice.NameDestination, "the message may have failed at a raw SNS subscription, and the subscriptions could not be read (%s)", awsx.Unchecked(err))
	}
	if err := r.warnUnchecked(err, "SNS subscriptions that feed "+awsx.Name(c.queue)); err != nil {
		return route{}, err
	}
	if bySNS && len(raw) == 0 {
		return route{}, noRoute(advice.NameDestination, "SNS dead-lettered this message, but no raw subscription uses %s any more", awsx.Name(c.queue))
	}
	endpoints := slices.Concat(sources, functions)
	for _, s := range raw {
		endpoints = append(endpoints, s.Endpoint)
	}
	switch err := c.checkOnlyOne(endpoints); {
	case err != nil:
		return route{}, err
	case len(raw) > 0:
		return r.subscriptionRoute(ctx, raw[0])
	case len(functions) > 0:
		return r.routeTo(ctx, functions[0], asFailedEvent)
	}
	return r.routeTo(ctx, sources[0], asIs)
}

// checkOnlyOne explains why there is no route, unless the candidates are all the same.
func (c statedOrigin) checkOnlyOne(candidates []string) error {
	const mostNamed = 4
	candidates = slices.Compact(slices.Sorted(slices.Values(candidates)))
	switch len(candidates) {
	case 0:
		return noRoute(advice.NameDestination, "the message does not say where it failed, and nothing was found that feeds %s", awsx.Name(c.queue))
	case 1:
		return nil
	}
	var names []string
	for _, candidate := range candidates[:min(len(candidates), mostNamed)] {
		names = append(names, awsx.Name(candidate))
	}
	if more := len(candidates) - mostNamed; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return noRoute(advice.NameDestination, "the message could have failed at any of %s, which share %s", strings.Join(names, ", "), awsx.Name(c.queue))
}

func (r *Router) functionDLQRoute(ctx context.Context, c statedOrigin) (route, error) {
	functions, err := r.options.Wiring.Functions(ctx, awsx.ParseARN(c.queue).Region)
	var feeders []string
	for _, function := range functions {
		if function.DeadLetterARN == c.queue {
			feeders = append(feeders, function.Invocable(function.ARN))
		}
	}
	switch {
	case !c.markedByAWS:
		// An application may have set these attributes, so they narrow nothing down.
		if err := r.warnUnchecked(err, "Lambda functions that feed "+awsx.Name(c.queue)); err != nil {
			return route{}, err
		}
		return r.unmarkedRoute(ctx, c, feeders...)
	case awsx.IsDenied(err):
		return route{}, noRoute(advice.NameDestination, "Lambda's dead letters do not name their function, and the function could not be looked up (%s)", awsx.Unchecked(err))
	case err != nil:
		return route{}, err
	case len(feeders) == 0:
		return route{}, noRoute(advice.NameDestination, "Lambda dead-lettered this message, but no function's latest version uses %s any more", awsx.Name(c.queue))
	}
	if err := c.checkOnlyOne(feeders); err != nil {
		return route{}, err
	}
	return r.routeTo(ctx, feeders[0], asFailedEvent)
}

func (r *Router) functionDestinationRoute(ctx context.Context, c statedOrigin) (route, error) {
	if !c.inQueueRegion("lambda") {
		return route{}, c.notLinked(nil)
	}
	destinations, err := r.options.Wiring.FailureDestinations(ctx, c.from)
	if !slices.ContainsFunc(destinations, func(d wiring.FailureDestination) bool { return d.DestinationARN == c.queue }) {
		return route{}, c.notLinked(err)
	}
	// Lambda writes :$LATEST for an unqualified invocation too, and a policy for the plain ARN does not cover it.
	return r.routeTo(ctx, strings.TrimSuffix(c.from, wiring.Latest), asFailedEvent)
}

func (r *Router) ruleRoute(ctx context.Context, c statedOrigin) (route, error) {
	if !c.inQueueRegion("events") {
		return route{}, c.notLinked(nil)
	}
	targets, err := r.options.Wiring.RuleTargets(ctx, c.from)
	if err != nil {
		return route{}, c.notLinked(err)
	}
	return r.targetRoute(ctx, c, targets)
}

func (r *Router) scheduleRoute(ctx context.Context, c statedOrigin) (route, error) {
	if !c.inQueueRegion("scheduler") {
		return route{}, c.notLinked(nil)
	}
	target, err := r.options.Wiring.ScheduleTarget(ctx, c.from)
	if err != nil {
		return route{}, c.notLinked(err)
	}
	return r.targetRoute(ctx, c, []wiring.Target{target})
}

func (r *Router) targetRoute(ctx context.Context, c statedOrigin, targets []wiring.Target) (route, error) {
	var linked []wiring.Target
	var arns []string
	for _, target := range targets {
		if target.DeadLetterARN == c.queue && (c.via == "" || target.ARN == c.via) {
			linked, arns = append(linked, target), append(arns, target.ARN)
		}
	}
	if len(linked) == 0 {
		c.from = cmp.Or(c.via, c.from)
		return route{}, c.notLinked(nil)
	}
	if err := c.checkOnlyOne(arns); err != nil {
		return route{}, err
	}
	target := linked[0]
	target.Transforms = slices.ContainsFunc(linked, func(t wiring.Target) bool { return t.Transforms })
	return r.routeTo(ctx, target.ARN, asTargetInput(target))
}

// namedRoute leads to the destination that the user named.
func (r *Router) namedRoute(ctx context.Context, c statedOrigin) (route, error) {
	to := r.named
	switch {
	case c.via == to.Name && (c.kind == origin.EventBridge || c.kind == origin.Scheduler):
		return route{to, asTargetInput(wiring.Target{})}, nil
	case to.Kind == Queue:
		return route{to, asIs}, nil
	case to.Kind == Function && c.kind == origin.SNS:
		return route{to, asSNSEvent(c.via)}, nil
	case to.Kind == Function && c.kind == origin.SQS && c.inQueueRegion("sqs"):
		mappings, err := r.options.Wiring.Mappings(ctx, c.from)
		if slices.ContainsFunc(mappings, func(m wiring.Mapping) bool { return sameFunction(m.FunctionARN, to.Name) }) {
			return route{to, asSQSEvent}, nil
		}
		return route{to, asEvent}, r.warnUnchecked(err, awsx.Name(to.Name)+" gets each body as its event; whether it expects SQS events was")
	default:
		return route{to, asEvent}, nil
	}
}
