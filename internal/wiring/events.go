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
	return remember(ctx, r, question{"targets", ruleARN}, func() (targets []Target, err error) {
		parsed := awsx.ParseARN(ruleARN)
		bus, rule := splitPath(parsed.Resource)
		err = pages(func(token *string) (*string, error) {
			if err := r.pace(ctx, "events", parsed.Region, eventsRate); err != nil {
				return nil, err
			}
			out, err := r.clients.Events(parsed.Region).ListTargetsByRule(ctx,
				&eventbridge.ListTargetsByRuleInput{Rule: &rule, EventBusName: &bus, NextToken: token})
			if err != nil {
				return nil, r.clients.Fail(err, "events:ListTargetsByRule", ruleARN)
			}
			for _, found := range out.Targets {
				targets = append(targets, newTarget(ruleARN, found))
			}
			return out.NextToken, nil
		})
		return targets, err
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
	return remember(ctx, r, question{"buses", r.region(region)}, func() (names []string, err error) {
		err = pages(func(token *string) (*string, error) {
			if err := r.pace(ctx, "events", region, eventsRate); err != nil {
				return nil, err
			}
			out, err := r.clients.Events(region).ListEventBuses(ctx, &eventbridge.ListEventBusesInput{NextToken: token})
			if err != nil {
				return nil, r.clients.Fail(err, "events:ListEventBuses", "")
			}
			for _, bus := range out.EventBuses {
				names = append(names, aws.ToString(bus.Name))
			}
			return out.NextToken, nil
		})
		return names, err
	})
}

func (r *Reader) rules(ctx context.Context, region, bus string) ([]string, error) {
	return remember(ctx, r, question{"rules", r.region(region) + "/" + bus}, func() (arns []string, err error) {
		err = pages(func(token *string) (*string, error) {
			if err := r.pace(ctx, "events", region, eventsRate); err != nil {
				return nil, err
			}
			out, err := r.clients.Events(region).ListRules(ctx, &eventbridge.ListRulesInput{EventBusName: &bus, NextToken: token})
			if err != nil {
				return nil, r.clients.Fail(err, "events:ListRules", bus)
			}
			for _, rule := range out.Rules {
				arns = append(arns, aws.ToString(rule.Arn))
			}
			return out.NextToken, nil
		})
		return arns, err
	})
}

// ScheduleTarget returns the target of the EventBridge Scheduler schedule with this ARN.
func (r *Reader) ScheduleTarget(ctx context.Context, scheduleARN string) (Target, error) {
	return remember(ctx, r, question{"schedule", scheduleARN}, func() (Target, error) {
		parsed := awsx.ParseARN(scheduleARN)
		if err := r.pace(ctx, "scheduler", parsed.Region, eventsRate); err != nil {
			return Target{}, err
		}
		group, name := splitPath(parsed.Resource)
		client := scheduler.NewFromConfig(r.clients.Config(), func(o *scheduler.Options) { o.Region = r.region(parsed.Region) })
		out, err := client.GetSchedule(ctx, &scheduler.GetScheduleInput{Name: &name, GroupName: &group})
		if err != nil {
			return Target{}, r.clients.Fail(err, "scheduler:GetSchedule", scheduleARN)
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
