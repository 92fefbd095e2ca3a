package scan

import (
	"context"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// deployLead is how long before a first failure a deploy is worth showing.
const deployLead = time.Hour

// findDeploys gives each of the larger causes the deploy of its Lambda consumer that came just before it.
// That is only context, so a look-up that fails is not reported.
func (c *collector) findDeploys(ctx context.Context) {
	s := c.snapshot
	if c.earlier != nil {
		// A part of a cause's messages may have begun later, and the deploy says when the whole did.
		for i := range s.Causes {
			if at := slices.IndexFunc(c.earlier.Causes, func(old dlqtype.Cause) bool { return old.ID == s.Causes[i].ID }); at >= 0 {
				s.Causes[i].Deploy = c.earlier.Causes[at].Deploy
			}
		}
		return
	}
	if c.queue == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTime/2)
	defer cancel()
	for i := range s.Causes[:min(len(s.Causes), maxProfiled)] {
		cause := &s.Causes[i]
		failed := s.firstFailure(cause)
		for _, function := range c.consumingFunctions(ctx, cause) {
			for _, version := range c.versions(ctx, function, failed) {
				at := version.Modified
				if !at.After(failed) && failed.Sub(at) <= deployLead && (cause.Deploy == nil || !at.Before(cause.Deploy.At)) {
					cause.Deploy = &dlqtype.Deploy{Function: function.Name, Version: version.Version, At: at, FirstFailure: failed}
				}
			}
		}
	}
}

// firstFailure is when the cause's oldest message was first logged, or else sent.
func (s *Snapshot) firstFailure(cause *dlqtype.Cause) time.Time {
	if i, found := s.Find(cause.Sample.ID); found {
		// A message can wait in a backlog, and so be sent before the deploy that fails it.
		if lines, err := s.LogLines(i); err == nil && len(lines) > 0 && lines[0].At.After(cause.First) {
			return lines[0].At
		}
	}
	return cause.First
}

// sourceOf is where most of a cause's messages came from. For messages that do not say, it is the DLQ's only source queue.
func (c *collector) sourceOf(ctx context.Context, cause *dlqtype.Cause) string {
	if len(cause.Sources) > 0 {
		// An SNS envelope names its topic, and not the queue that it passed through.
		source := cause.Sources[0].Label
		if service := awsx.ParseARN(source).Service; service != "" && service != "sns" {
			return source
		}
	}
	if queues, err := c.ws.Wiring.SourceQueues(ctx, c.queue); err == nil && len(queues) == 1 {
		return queues[0]
	}
	return ""
}

// consumingFunctions returns the functions in which most of a cause's messages failed.
func (c *collector) consumingFunctions(ctx context.Context, cause *dlqtype.Cause) (functions []wiring.Function) {
	var arns []string
	switch source := c.sourceOf(ctx, cause); awsx.ParseARN(source).Service {
	case "lambda":
		arns = []string{source}
	case "sqs":
		mappings, _ := c.ws.Wiring.Mappings(ctx, source)
		for _, mapping := range mappings {
			arns = append(arns, mapping.FunctionARN)
		}
	}
	for _, arn := range arns {
		if function, err := c.ws.Wiring.Function(ctx, arn); err == nil {
			functions = append(functions, function)
		}
	}
	return functions
}

// versions lists a function as it is and, if a fix or a rollback has come since the failure, as it was published before.
func (c *collector) versions(ctx context.Context, function wiring.Function, failed time.Time) []wiring.Function {
	var published []wiring.Function
	if function.Modified.After(failed) {
		published, _ = c.ws.Wiring.Versions(ctx, function.ARN)
	}
	return append(slices.Clip(published), function)
}
