package verify

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/internal/awsx"
)

// check is one pass over a run's sends.
type check struct {
	*verifier
	sends *Sends
	// doubts says why each pending send is so, and errors has the logged failures of those.
	doubts map[*Send]doubt
	errors map[*Send]string
	// returned has the dead letters that were read of the bounces.
	returned  map[*Send]*origin.Letter
	keptBytes int
	// unread is a part of the history that could not be read.
	unread error
}

// leg is a route with its sends, and what this check found of it.
type leg struct {
	*route
	sends       []*Send
	notLeft     doubt
	deadLetters []string
}

// askAWS reads the destinations before the dead-letter queues. In the other order, a message that moved in between would be in neither.
func (c *check) askAWS(ctx context.Context) error {
	legs, err := c.legs(ctx)
	if err != nil {
		return err
	}
	thorough := map[string]bool{}
	for _, l := range legs {
		if slices.ContainsFunc(l.sends, (*Send).pending) {
			if l.notLeft, err = l.checkLeft(ctx); err != nil {
				return err
			}
		}
		for _, arn := range l.deadLetters {
			thorough[arn] = thorough[arn] || l.notLeft.reason == "" || l.awaitsReading
		}
	}
	readings := map[string]reading{}
	for arn := range thorough {
		if readings[arn], err = c.read(ctx, arn, thorough[arn]); err != nil {
			return err
		}
	}
	for _, l := range legs {
		if err := c.judge(ctx, l, readings); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Send) pending() bool { return s.Bounce == nil && s.Consumed() == nil }

// legs leaves out functions and webhooks, which have answered for themselves, and messages that were put back in their own queue.
func (c *check) legs(ctx context.Context) (legs []*leg, err error) {
	byDestination := map[string]*leg{}
	for _, send := range c.sends.All {
		l := byDestination[send.To]
		switch {
		case send.To == send.Queue:
			c.doubts[send] = finalf("they were restored to %s, where they are dead letters again", awsx.Name(send.To))
		case send.To == "":
			c.doubts[send] = finalf("the run's journal does not say where they went")
		case l != nil:
			l.sends = append(l.sends, send)
		case slices.Contains([]dest.Kind{dest.Queue, dest.Topic, dest.Bus}, dest.KindOf(send.To)):
			l = &leg{sends: []*Send{send}}
			legs, byDestination[send.To] = append(legs, l), l
		}
	}
	for _, l := range legs {
		to := l.sends[0].To
		// A run that was resumed meanwhile has more sends.
		if l.route = c.routes[to]; l.route == nil || l.sent != len(l.sends) {
			if l.route, err = newRoute(ctx, c.target, l.sends); err != nil {
				return nil, err
			}
		}
		c.routes[to], l.deadLetters = l.route, l.deadLetterQueues(l.sends)
	}
	return legs, nil
}

// judge calls a pending send consumed, or says what stands in the way.
func (c *check) judge(ctx context.Context, l *leg, readings map[string]reading) (err error) {
	var unseen doubt
	for _, arn := range l.deadLetters {
		unseen = worse(unseen, readings[arn].doubtFor(l.route, l.sends))
	}
	if c.unread != nil {
		unseen = worse(unseen, finalf("a later run may have taken a message that came back, and some runs cannot be read: %v", c.unread))
	}
	if len(c.sends.Unlinked) > 0 {
		unseen = worse(unseen, finalf("the run saw %d come back, and cannot tell which of its sends they were", len(c.sends.Unlinked)))
	}
	logged, err := c.logsOf(ctx, l, readings)
	if err != nil {
		return err
	}
	all := &history.Consumption{Evidence: l.evidence(), At: time.Now().UTC(), To: l.to, Through: l.last}
	each := &history.Consumption{Evidence: "the consumer of " + awsx.Name(l.to) + " logged a success and no failure", At: all.At, To: l.to}
	var consumed []*Send
	l.awaitsReading = false
	for i, send := range l.sends {
		switch {
		case !send.pending():
		case send.takenBy != "":
			c.doubts[send] = finalf("run %s took them out of %s before a consumer did", send.takenBy, awsx.Name(l.to))
		case l.notLeft.reason == "" && unseen.reason == "":
			send.consumption, consumed = all, append(consumed, send)
		case l.logsProve(send, logged[i]) && unseen.reason == "":
			send.consumption, consumed = each, append(consumed, send)
		case l.logsProve(send, logged[i]):
			// A consumer that is slower than its visibility timeout logs a success for a message that is dead-lettered all the same.
			c.doubts[send], l.awaitsReading = unseen, true
		default:
			if c.doubts[send] = l.doubt(unseen); logged[i].Failed {
				c.errors[send], send.Failing = logged[i].Error, true
			}
		}
	}
	if l.kind != dest.Queue || len(consumed) == 0 {
		return nil
	}
	for _, arn := range append(slices.Clip(l.deadLetters), l.to) {
		if err := c.readLedger(ctx, arn, consumed); err != nil {
			return err
		}
	}
	return nil
}

func (c *check) logsOf(ctx context.Context, l *leg, readings map[string]reading) (_ []scan.Logged, err error) {
	if !slices.ContainsFunc(l.sends, func(send *Send) bool { return send.Consumed() == nil }) {
		return make([]scan.Logged, len(l.sends)), nil
	}
	if l.logs == nil {
		queue := readings[c.run.Plan.Source].queue
		if len(l.deadLetters) > 0 && !slices.Contains(l.deadLetters, c.run.Plan.Source) {
			queue = readings[l.deadLetters[0]].queue
		}
		if l.logs, err = c.newConsumerLogs(ctx, queue); err != nil {
			return nil, err
		}
	}
	return c.readLogs(ctx, l.logs, l.sends)
}

// doubt is still worth waiting on while a message may be on its way, as it may yet bounce or be logged.
func (l *leg) doubt(unseen doubt) doubt {
	found := l.notLeft
	if found.reason == "" {
		return unseen
	}
	if until := l.last.Add(l.bounceTime()); found.final && l.kind != dest.Queue && time.Now().Before(until) {
		found.final, found.until = false, until
	}
	return found
}

// logsProve accepts a logged success only from a destination's one consumer. A success is no delete, so the
// message must also have left its queue, or have gone unmentioned for as long as a bounce takes.
func (l *leg) logsProve(send *Send, logged scan.Logged) bool {
	if !logged.Succeeded || len(l.consumers) != 1 || l.unknown.reason != "" {
		return false
	}
	only := l.consumers[0]
	if only.Queue == nil || only.left != "" {
		return true
	}
	quiet := max(l.bounceTime(), 2*only.Queue.Visibility)
	return time.Since(send.At) > quiet && time.Since(logged.Last()) > quiet
}

func (l *leg) evidence() string {
	var facts []string
	for _, c := range l.consumers {
		facts = append(facts, c.left)
	}
	if l.delivered {
		facts = append(facts, "CloudWatch shows no failed delivery from "+awsx.Name(l.to))
	}
	names := make([]string, len(l.deadLetters))
	for i, arn := range l.deadLetters {
		names[i] = awsx.Name(arn)
	}
	if len(names) == 0 {
		return strings.Join(facts, ", ") + ", and no dead-letter queue lies behind it"
	}
	return strings.Join(facts, ", ") + ", and all of " + strings.Join(names, " and ") + " was then read"
}
