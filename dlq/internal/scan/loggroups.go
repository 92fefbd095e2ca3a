package scan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
	"github.com/undlq/undlq/internal/wiring"
)

// failedDeliveries describes the subscriptions that dead-letter into the queue.
type failedDeliveries struct {
	endpoints map[string]bool
	raw       bool
}

// logSources lists what the user named, now or before, and then what can be found unaided.
func (c *collector) logSources(ctx context.Context) (sources []logSource, deliveries failedDeliveries) {
	names, region := c.options.Logs, ""
	t := &c.trail
	unexplained := t.unmarked || len(t.queues)+len(t.functions) > 0
	if c.queue != nil {
		region = c.queue.Region
		if len(names) > 0 {
			c.rememberLogGroups(slices.DeleteFunc(slices.Clone(names), isLogFile))
		} else if names = c.ws.Options.Config.For(c.queue.ARN).Logs; len(names) == 0 {
			names = c.rememberedLogGroups()
		}
	}
	for _, name := range names {
		sources = append(sources, logSource{name: name, region: region, file: isLogFile(name)})
	}
	if c.queue != nil && unexplained {
		groups, found := c.deliveryLogs(ctx)
		sources, deliveries = slices.Concat(sources, c.consumerLogs(ctx, len(names) == 0), groups), found
	}
	var distinct []logSource
	for _, source := range sources {
		if !slices.ContainsFunc(distinct, func(s logSource) bool { return s.name == source.name && s.region == source.region }) {
			distinct = append(distinct, source)
		}
	}
	return distinct, deliveries
}

// consumerLogs finds the groups of the functions that consume the source queues, and if asked of the containers.
func (c *collector) consumerLogs(ctx context.Context, containers bool) (sources []logSource) {
	warned := false
	unchecked := func(err error) {
		if err != nil && ctx.Err() == nil && !awsx.IsNotFound(err) && !warned {
			warned = true
			c.ws.Warnf("the consumer's log group was not looked for (%s); name it with --logs", awsx.Unchecked(err))
		}
	}
	queues, functions := c.trail.queues, c.trail.functions
	if c.trail.unmarked {
		all, err := c.ws.Wiring.SourceQueues(ctx, c.queue)
		unchecked(err)
		for _, arn := range all {
			queues = noteOrigin(queues, arn)
		}
	}
	var unmapped []string
	for _, arn := range queues {
		mappings, err := c.ws.Wiring.Mappings(ctx, arn)
		if unchecked(err); !slices.ContainsFunc(mappings, wiring.Mapping.Enabled) {
			unmapped = append(unmapped, arn)
		}
		for _, mapping := range mappings {
			functions = noteOrigin(functions, mapping.FunctionARN)
		}
	}
	for _, arn := range slices.Sorted(slices.Values(functions)) {
		// A function that cannot be described most likely logs to the default group.
		function, _ := c.ws.Wiring.Function(ctx, arn)
		group := cmp.Or(function.LogGroup, "/aws/lambda/"+awsx.Name(wiring.Unqualified(arn)))
		sources = append(sources, logSource{name: group, region: awsx.ParseARN(arn).Region, optional: true})
	}
	if containers && len(unmapped) > 0 {
		found, err := c.containerLogs(ctx, unmapped)
		// An emulator without ECS has no containers to miss.
		if sources = append(sources, found...); len(sources) == 0 && (awsx.IsDenied(err) || errors.Is(err, context.DeadlineExceeded)) {
			unchecked(err)
		}
	}
	return sources
}

var topicInPolicy = regexp.MustCompile(`arn:[\w-]+:sns:[\w-]+:\d{12}:[\w.-]+`)

// deliveryLogs finds the failure logs of the topics that envelopes name or, for
// raw deliveries, that the queue's policy lets in.
func (c *collector) deliveryLogs(ctx context.Context) (sources []logSource, deliveries failedDeliveries) {
	topics := c.trail.topics
	if c.trail.unmarked {
		for _, arn := range topicInPolicy.FindAllString(c.queue.Attributes["Policy"], -1) {
			topics = noteOrigin(topics, arn)
		}
	}
	deliveries.endpoints = map[string]bool{}
	for _, arn := range slices.Sorted(slices.Values(topics)) {
		// Without the subscriptions, any failed delivery of a message has to do.
		subscriptions, err := c.ws.Wiring.Subscriptions(ctx, arn)
		feeds := err != nil
		for _, subscription := range subscriptions {
			if subscription.DeadLetterARN == c.queue.ARN {
				feeds, deliveries.endpoints[subscription.Endpoint] = true, true
				deliveries.raw = deliveries.raw || subscription.Raw
			}
			feeds = feeds || subscription.Err != nil
		}
		// A subscription that has since been deleted leaves a topic with no sign of this queue.
		if topic := awsx.ParseARN(arn); feeds || slices.Contains(c.trail.topics, arn) {
			group := fmt.Sprintf("sns/%s/%s/%s/Failure", topic.Region, topic.AccountID, topic.Resource)
			sources = append(sources, logSource{name: group, region: topic.Region, optional: true})
		}
	}
	return sources, deliveries
}

// logMemory is the log groups that were last named for a queue.
type logMemory struct {
	Version int      `json:"version"`
	Groups  []string `json:"groups"`
}

func (c *collector) logMemoryPath() string {
	return filepath.Join(sourceDir(c.ws, c.queue.ARN), "logs.json")
}

func (c *collector) rememberedLogGroups() []string {
	var memory logMemory
	data, err := os.ReadFile(c.logMemoryPath())
	if err == nil {
		err = json.Unmarshal(data, &memory)
	}
	if memory.Version > snapshotVersion {
		err = errors.New("a newer undlq wrote them")
	}
	if err != nil {
		if data != nil || errors.Is(err, fs.ErrPermission) {
			c.ws.Warnf("the log groups remembered for %s cannot be read (%v); name them again with --logs", c.queue.Name, err)
		}
		return nil
	}
	return memory.Groups
}

func (c *collector) rememberLogGroups(groups []string) {
	if len(groups) > 0 {
		c.writeLogMemory(groups)
	}
}

// forgetLogGroup keeps a misspelt name from drawing a warning on every later scan.
func (c *collector) forgetLogGroup(group string) {
	if c.queue == nil {
		return
	}
	if groups := c.rememberedLogGroups(); slices.Contains(groups, group) {
		c.writeLogMemory(slices.DeleteFunc(groups, func(g string) bool { return g == group }))
	}
}

func (c *collector) writeLogMemory(groups []string) {
	data, err := json.Marshal(logMemory{snapshotVersion, groups})
	if err == nil {
		err = statedir.WriteFile(c.logMemoryPath(), data)
	}
	if err != nil {
		c.ws.Warnf("--logs is not remembered (%v)", err)
	}
}
