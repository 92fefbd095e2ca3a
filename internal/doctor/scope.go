package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/trend"
	"github.com/undlq/undlq/internal/wiring"
)

// searchLimit bounds each search of a whole region for what feeds a queue. AWS
// has no call for that, and its quotas make the search slow in a large account.
const searchLimit = 15 * time.Second

// gatherer fills in facts. Its calls run at once, but each writes only to its own resource.
type gatherer struct {
	*Doctor
	*facts
}

func (d *Doctor) newGatherer() gatherer {
	return gatherer{d, &facts{
		region: d.clients.Region(), cliFlags: d.cliFlags(),
		queues: map[string]*queue{}, topics: map[string]*topic{}, functions: map[string]*function{},
		keys: map[string]*key{}, roles: map[string]*role{}, takenNames: map[string]bool{},
		metrics: map[measure]trend.Series{}, alarms: map[string]answer[trend.Alarms]{},
	}}
}

func each[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(32)
	for _, item := range items {
		group.Go(func() error { do(item); return nil })
	}
	_ = group.Wait() // Failures are facts, and are kept with their resource.
}

func together(tasks ...func()) { each(tasks, func(task func()) { task() }) }

// search runs a region-wide read under searchLimit. It keeps what was found by then.
func search[T any](ctx context.Context, read func(context.Context, string) (T, error), region string) answer[T] {
	limited, cancel := context.WithTimeout(ctx, searchLimit)
	defer cancel()
	value, err := read(limited, region)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("the search of the region stopped after %s", searchLimit)
	}
	return answer[T]{value, err}
}

func (g gatherer) gap(check, what string, err error) {
	if err != nil {
		finding := unchecked(g.target, what, err)
		finding.Check = check
		g.gaps = append(g.gaps, finding)
	}
}

// findScope decides which queues, topics and functions the diagnosis is about.
func (g gatherer) findScope(ctx context.Context, target string) error {
	if target == "" {
		return g.wholeRegion(ctx)
	}
	var queueErr error
	if awsx.ParseARN(target).Service != "sns" {
		found, err := g.clients.Queue(ctx, target)
		if err == nil {
			g.aroundQueue(ctx, found)
			return nil
		}
		_, called := errors.AsType[*awsx.CallError](err)
		if queueErr = err; !topicName.MatchString(target) || (called && !awsx.IsNotFound(err) && !awsx.IsDenied(err)) {
			return err
		}
	}
	arn, err := g.topicARN(ctx, target)
	if _, missing := errors.AsType[*missingTopic](err); missing && awsx.IsNotFound(queueErr) {
		return fmt.Errorf("there is no queue or topic %q in %s; check the name, --region and --profile. `undlq list` shows the dead-letter queues", target, g.region)
	} else if err != nil {
		return errors.Join(queueErr, err)
	}
	if err := g.aroundTopic(ctx, arn); err != nil {
		return err
	}
	g.rules = search(ctx, g.wiring.AllTargets, g.region)
	return nil
}

func (g gatherer) setTarget(arn string) {
	g.target, g.region, g.account = arn, regionOf(arn), accountOf(arn)
}

func (g gatherer) queue(arn string) *queue {
	if g.queues[arn] == nil {
		g.queues[arn] = &queue{arn: arn}
	}
	return g.queues[arn]
}

func (g gatherer) function(arn string) *function {
	if g.functions[arn] == nil {
		g.functions[arn] = &function{arn: arn}
	}
	return g.functions[arn]
}

func (g gatherer) examine(found *awsx.Queue) *queue {
	q := g.queue(found.ARN)
	q.Queue, q.readAt, q.examined = found, time.Now(), true
	return q
}

func (g gatherer) aroundTopic(ctx context.Context, arn string) error {
	g.setTarget(arn)
	g.readTopics(ctx, []string{arn})
	if t := g.topics[arn]; t.err != nil && (t.attributes.err != nil || awsx.IsNotFound(t.err)) {
		return t.err
	}
	return nil
}

func (g gatherer) readTopics(ctx context.Context, arns []string) {
	for _, arn := range arns {
		g.topics[arn] = &topic{arn: arn}
	}
	each(inOrder(g.topics), func(t *topic) {
		t.attributes = answered(g.wiring.TopicAttributes(ctx, t.arn))
		var rows []wiring.Subscription
		rows, t.err = g.wiring.Subscriptions(ctx, t.arn)
		for _, row := range rows {
			if !awsx.IsNotFound(row.Err) {
				t.subscriptions = append(t.subscriptions, &subscription{Subscription: row, topic: t})
			}
		}
	})
}

func (g gatherer) wholeRegion(ctx context.Context) error {
	var urls, topics answer[[]string]
	together(
		func() { urls = answered(g.wiring.QueueURLs(ctx, "")) },
		func() { topics = answered(g.wiring.Topics(ctx, "")) },
	)
	if urls.err != nil && topics.err != nil {
		return urls.err
	}
	g.gap("backlog", "the region's queues", urls.err)
	g.gap("delivery-metrics", "the region's topics", topics.err)
	var mu sync.Mutex
	each(urls.value, func(url string) {
		found, err := g.clients.Refresh(ctx, &awsx.Queue{URL: url, Name: wiring.QueueName(url)})
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			g.account = accountOf(g.examine(found).arn)
		} else if !awsx.IsNotFound(err) {
			g.gap("backlog", "the queue "+wiring.QueueName(url), err)
		}
	})
	if len(topics.value) > 0 {
		g.account = accountOf(topics.value[0])
	}
	together(func() { g.readTopics(ctx, topics.value) }, func() { g.findAsyncFeeders(ctx, true) })
	for arn, t := range g.topics {
		if awsx.IsNotFound(t.err) {
			delete(g.topics, arn)
		}
	}
	return nil
}

var topicInPolicy = regexp.MustCompile(`"(arn:[a-z-]+:sns:[a-z0-9-]+:\d{12}:[\w.-]+)"`)

func (g gatherer) aroundQueue(ctx context.Context, found *awsx.Queue) {
	g.setTarget(found.ARN)
	asked := g.examine(found)
	var sources []string
	sources, asked.roleErr = g.wiring.SourceQueues(ctx, found)
	g.gap("dlq-retention", "which queues dead-letter into "+found.Name, asked.roleErr)
	for _, arn := range sources {
		g.queue(arn).examined, asked.deadLetters = true, true
	}
	g.readQueues(ctx)

	var all answer[[]wiring.Subscription]
	together(
		func() { all = search(ctx, g.wiring.OwnSubscriptions, g.region) },
		func() { g.findAsyncFeeders(ctx, len(sources) == 0 && found.DeadLetterARN == "") },
	)
	g.gap("queue-policy", "every topic that may feed "+found.Name, all.err)
	// A queue's policy is the only trace of a topic in another region or account.
	for _, q := range inOrder(g.queues) {
		if q.err != nil {
			continue
		}
		for _, named := range topicInPolicy.FindAllStringSubmatch(q.Attributes["Policy"], -1) {
			rows, err := g.wiring.Subscriptions(ctx, named[1])
			all.value = append(all.value, rows...)
			if !awsx.IsNotFound(err) {
				g.gap("queue-policy", "the topic "+awsx.Name(named[1]), err)
			}
		}
	}

	feeds := func(s wiring.Subscription) bool {
		return g.queues[s.Endpoint] != nil || g.functions[s.Endpoint] != nil || s.DeadLetterARN == found.ARN
	}
	var topics []string
	for _, s := range all.value {
		if feeds(s) {
			topics = append(topics, s.TopicARN)
		}
	}
	g.readTopics(ctx, topics)
	for _, t := range g.topics {
		for _, s := range t.subscriptions {
			s.offPath = !feeds(s.Subscription)
		}
	}
}

// findAsyncFeeders finds the functions and rules that dead-letter into the queues known so far.
// Lambda's failure destinations take a call a function, so they are read only if thorough.
func (g gatherer) findAsyncFeeders(ctx context.Context, thorough bool) {
	var functions answer[[]wiring.Function]
	var destinations answer[[]wiring.FailureDestination]
	together(
		func() { g.rules = search(ctx, g.wiring.AllTargets, g.region) },
		func() {
			if functions = search(ctx, g.wiring.Functions, g.region); thorough && functions.err == nil {
				destinations = search(ctx, g.wiring.AllFailureDestinations, g.region)
			}
		},
	)
	g.gap("consumer", "every function that may dead-letter here", cmp.Or(functions.err, destinations.err))
	g.gap("publisher-policy", "EventBridge's rules", g.rules.err)
	for _, f := range functions.value {
		destinations.value = append(destinations.value, wiring.FailureDestination{FunctionARN: f.ARN, DestinationARN: f.DeadLetterARN})
	}
	for _, d := range destinations.value {
		if q := g.queues[d.DestinationARN]; q != nil {
			q.deadLetters = true
			if f := g.function(wiring.Unqualified(d.FunctionARN)); !slices.Contains(f.deadLetterARNs, q.arn) {
				f.deadLetterARNs = append(f.deadLetterARNs, q.arn)
			}
		}
	}
	for _, target := range g.rules.value {
		if q := g.queues[target.DeadLetterARN]; q != nil {
			q.deadLetters = true
		}
	}
}
