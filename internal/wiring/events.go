package wiring

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"

	"github.com/undlq/undlq/internal/awsx"
)

// eventsRate is the quota that EventBridge's control-plane calls share.
const eventsRate = 50

// Target is where an EventBridge rule or a schedule sends.
type Target struct {
	// RuleARN is the ARN of the rule or the schedule.
	RuleARN       string
	ID, ARN       string
	RoleARN       string
	DeadLetterARN string
	// GroupID is the message group for a FIFO queue.
	GroupID string
	// Transforms means that the target gets a constant, a part or a template in place of the event.
	Transforms bool
}

// splitPath reads "KIND/NAME" or "KIND/PARENT/NAME". A partner's bus has slashes in its name.
func splitPath(resource string) (parent, name string) {
	_, path, _ := strings.Cut(resource, "/")
	if slash := strings.LastIndexByte(path, '/'); slash >= 0 {
		return path[:slash], path[slash+1:]
	}
	return "default", path
}

// RuleTargets returns the targets of the rule with this ARN.
func (r *Reader) RuleTargets(ctx context.Context, ruleARN string) ([]Target, error) {
	parsed := awsx.ParseARN(ruleARN)
	bus, rule := splitPath(parsed.Resource)
	in := &eventbridge.ListTargetsByRuleInput{Rule: &rule, EventBusName: &bus}
	return list(ctx, r, request{"events:ListTargetsByRule", parsed.Region, ruleARN}, r.clients.Events(parsed.Region).ListTargetsByRule, in, &in.NextToken,
		func(out *eventbridge.ListTargetsByRuleOutput) ([]Target, *string) {
			return convert(out.Targets, func(found types.Target) Target { return newTarget(ruleARN, found) }), out.NextToken
		})
}

func newTarget(ruleARN string, found types.Target) Target {
	target := Target{
		RuleARN: ruleARN, ID: aws.ToString(found.Id), ARN: aws.ToString(found.Arn), RoleARN: aws.ToString(found.RoleArn),
		Transforms: aws.ToString(found.Input) != "" || len(aws.ToString(found.InputPath)) > len("$") || found.InputTransformer != nil,
	}
	if found.DeadLetterConfig != nil {
		target.DeadLetterARN = aws.ToString(found.DeadLetterConfig.Arn)
	}
	if found.SqsParameters != nil {
		target.GroupID = aws.ToString(found.SqsParameters.MessageGroupId)
	}
	return target
}

// AllTargets returns the targets of every rule on every bus of a region: what
// it could read, together with the first error.
func (r *Reader) AllTargets(ctx context.Context, region string) ([]Target, error) {
	buses, busErr := r.buses(ctx, region)
	if busErr != nil {
		buses = []string{"default"}
	}
	targets, err := gather(buses, func(bus string) ([]Target, error) { return r.BusTargets(ctx, region, bus) })
	return targets, cmp.Or(err, busErr)
}

// BusTargets is AllTargets for the bus with this name.
func (r *Reader) BusTargets(ctx context.Context, region, bus string) ([]Target, error) {
	rules, err := r.rules(ctx, region, bus)
	if err != nil {
		return nil, err
	}
	return gather(rules, func(rule string) ([]Target, error) { return r.RuleTargets(ctx, rule) })
}

// CheckBus returns the error of describing the bus with this ARN.
func (r *Reader) CheckBus(ctx context.Context, busARN string) error {
	_, err := remember(ctx, r, question{"bus", busARN}, func() (struct{}, error) {
		_, err := r.clients.Events(awsx.ParseARN(busARN).Region).DescribeEventBus(ctx, &eventbridge.DescribeEventBusInput{Name: &busARN})
		return struct{}{}, r.clients.Fail(err, "events:DescribeEventBus", busARN)
	})
	return err
}

func (r *Reader) buses(ctx context.Context, region string) ([]string, error) {
	in := &eventbridge.ListEventBusesInput{}
	return list(ctx, r, request{"events:ListEventBuses", region, ""}, r.clients.Events(region).ListEventBuses, in, &in.NextToken,
		func(out *eventbridge.ListEventBusesOutput) ([]string, *string) {
			return convert(out.EventBuses, func(bus types.EventBus) string { return aws.ToString(bus.Name) }), out.NextToken
		})
}

func (r *Reader) rules(ctx context.Context, region, bus string) ([]string, error) {
	in := &eventbridge.ListRulesInput{EventBusName: &bus}
	return list(ctx, r, request{"events:ListRules", region, bus}, r.clients.Events(region).ListRules, in, &in.NextToken,
		func(out *eventbridge.ListRulesOutput) ([]string, *string) {
			return convert(out.Rules, func(rule types.Rule) string { return aws.ToString(rule.Arn) }), out.NextToken
		})
}

// ScheduleTarget returns the target of the EventBridge Scheduler schedule with this ARN.
func (r *Reader) ScheduleTarget(ctx context.Context, scheduleARN string) (Target, error) {
	return remember(ctx, r, question{"schedule", scheduleARN}, func() (Target, error) {
		parsed := awsx.ParseARN(scheduleARN)
		group, name := splitPath(parsed.Resource)
		client := scheduler.NewFromConfig(r.clients.Config(), func(o *scheduler.Options) { o.Region = r.region(parsed.Region) })
		out, err := call(ctx, r, request{"scheduler:GetSchedule", parsed.Region, scheduleARN}, client.GetSchedule, &scheduler.GetScheduleInput{Name: &name, GroupName: &group})
		if err != nil {
			return Target{}, err
		}
		target := Target{RuleARN: scheduleARN}
		if found := out.Target; found != nil {
			target.ARN, target.RoleARN = aws.ToString(found.Arn), aws.ToString(found.RoleArn)
			if found.DeadLetterConfig != nil {
				target.DeadLetterARN = aws.ToString(found.DeadLetterConfig.Arn)
			}
			if found.SqsParameters != nil {
				target.GroupID = aws.ToString(found.SqsParameters.MessageGroupId)
			}
		}
		return target, nil
	})
}
