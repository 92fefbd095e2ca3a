package wiring

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/undlq/undlq/internal/awsx"
)

// lambdaRate is the quota that Lambda's control-plane calls share.
const lambdaRate = 15

const listFunctions, listDestinations = "lambda:ListFunctions", "lambda:ListFunctionEventInvokeConfigs"

// Mapping is an event source mapping: a function that consumes a queue or a stream.
type Mapping struct {
	UUID, SourceARN, FunctionARN string
	State, StateReason           string
	BatchSize                    int
	BatchWindow                  time.Duration
	// ReportsItemFailures is ReportBatchItemFailures.
	ReportsItemFailures bool
	// MaxConcurrency is zero if there is no limit.
	MaxConcurrency int
	// OnFailureARN receives the records of a stream's failed batches.
	OnFailureARN string
}

// Enabled reports a mapping that is polling, or may be about to.
func (m Mapping) Enabled() bool { return m.State != "Disabled" }

// Function is a Lambda function's configuration.
type Function struct {
	ARN, Name string
	Timeout   time.Duration
	// LogGroup is the configured group, or else the default one.
	LogGroup string
	// DeadLetterARN receives the events of failed asynchronous invocations.
	DeadLetterARN string
	// Durable means that an invocation must name a version or an alias.
	Durable bool
	// Version and Modified are the last change of its code or settings. A listing of functions leaves them out.
	Version  string
	Modified time.Time
}

// FailureDestination receives a record of each failed asynchronous invocation.
type FailureDestination struct {
	// FunctionARN ends in the version or alias that the setting is for.
	FunctionARN    string
	DestinationARN string
}

// Latest is the qualifier of a function's unpublished version.
const Latest = ":$LATEST"

// Unqualified drops the version or alias from a function's ARN.
func Unqualified(functionARN string) string {
	const fields = 7 // arn:aws:lambda:REGION:ACCOUNT:function:NAME
	parts := strings.Split(functionARN, ":")
	return strings.Join(parts[:min(len(parts), fields)], ":")
}

// Invocable adds the qualifier that a durable function needs to an ARN of it that has none.
func (f Function) Invocable(arn string) string {
	if f.Durable && arn == Unqualified(arn) {
		return arn + Latest
	}
	return arn
}

// Mappings returns the mappings that consume a queue or stream. An empty ARN
// returns all of the configured region's.
func (r *Reader) Mappings(ctx context.Context, sourceARN string) ([]Mapping, error) {
	return r.mappings(ctx, awsx.ParseARN(sourceARN).Region, sourceARN)
}

// AllMappings returns all of a region's mappings.
func (r *Reader) AllMappings(ctx context.Context, region string) ([]Mapping, error) {
	return r.mappings(ctx, region, "")
}

func (r *Reader) mappings(ctx context.Context, region, sourceARN string) ([]Mapping, error) {
	in := &lambda.ListEventSourceMappingsInput{}
	if sourceARN != "" {
		in.EventSourceArn = &sourceARN
	}
	return list(ctx, r, request{"lambda:ListEventSourceMappings", region, sourceARN}, r.clients.Lambda(region).ListEventSourceMappings, in, &in.Marker,
		func(out *lambda.ListEventSourceMappingsOutput) ([]Mapping, *string) {
			return convert(out.EventSourceMappings, newMapping), out.NextMarker
		})
}

func newMapping(found types.EventSourceMappingConfiguration) Mapping {
	mapping := Mapping{
		UUID: aws.ToString(found.UUID), SourceARN: aws.ToString(found.EventSourceArn), FunctionARN: aws.ToString(found.FunctionArn),
		State: aws.ToString(found.State), StateReason: aws.ToString(found.StateTransitionReason),
		BatchSize:           int(aws.ToInt32(found.BatchSize)),
		BatchWindow:         seconds(found.MaximumBatchingWindowInSeconds),
		ReportsItemFailures: slices.Contains(found.FunctionResponseTypes, types.FunctionResponseTypeReportBatchItemFailures),
		OnFailureARN:        onFailure(found.DestinationConfig),
	}
	if found.ScalingConfig != nil {
		mapping.MaxConcurrency = int(aws.ToInt32(found.ScalingConfig.MaximumConcurrency))
	}
	return mapping
}

func seconds(n *int32) time.Duration { return time.Duration(aws.ToInt32(n)) * time.Second }

func onFailure(config *types.DestinationConfig) string {
	if config == nil || config.OnFailure == nil {
		return ""
	}
	return aws.ToString(config.OnFailure.Destination)
}

func newFunction(arn, name *string, timeout *int32, logging *types.LoggingConfig, deadLetters *types.DeadLetterConfig, durable *types.DurableConfig) Function {
	function := Function{ARN: aws.ToString(arn), Name: aws.ToString(name), Timeout: seconds(timeout), Durable: durable != nil}
	function.LogGroup = "/aws/lambda/" + function.Name
	if logging != nil && aws.ToString(logging.LogGroup) != "" {
		function.LogGroup = *logging.LogGroup
	}
	if deadLetters != nil {
		function.DeadLetterARN = aws.ToString(deadLetters.TargetArn)
	}
	return function
}

// Function describes the function with this ARN, which may end in a version or alias.
func (r *Reader) Function(ctx context.Context, arn string) (Function, error) {
	return remember(ctx, r, question{"function", arn}, func() (Function, error) {
		region := awsx.ParseARN(arn).Region
		out, err := call(ctx, r, request{"lambda:GetFunctionConfiguration", region, arn},
			r.clients.Lambda(region).GetFunctionConfiguration, &lambda.GetFunctionConfigurationInput{FunctionName: &arn})
		if err != nil {
			return Function{}, err
		}
		function := newFunction(out.FunctionArn, out.FunctionName, out.Timeout, out.LoggingConfig, out.DeadLetterConfig, out.DurableConfig)
		function.Version, function.Modified = aws.ToString(out.Version), modified(out.LastModified)
		return function, nil
	})
}

// modified reads Lambda's form of a time, or returns zero.
func modified(text *string) time.Time {
	at, err := time.Parse("2006-01-02T15:04:05Z0700", aws.ToString(text))
	if err != nil {
		at, _ = time.Parse(time.RFC3339, aws.ToString(text))
	}
	return at.UTC()
}

// Versions returns a function's versions, each with only its Name, Version and Modified.
func (r *Reader) Versions(ctx context.Context, functionARN string) ([]Function, error) {
	region, in := awsx.ParseARN(functionARN).Region, &lambda.ListVersionsByFunctionInput{FunctionName: new(Unqualified(functionARN))}
	return list(ctx, r, request{"lambda:ListVersionsByFunction", region, *in.FunctionName}, r.clients.Lambda(region).ListVersionsByFunction, in, &in.Marker,
		func(out *lambda.ListVersionsByFunctionOutput) ([]Function, *string) {
			return convert(out.Versions, func(v types.FunctionConfiguration) Function {
				return Function{Name: aws.ToString(v.FunctionName), Version: aws.ToString(v.Version), Modified: modified(v.LastModified)}
			}), out.NextMarker
		})
}

// Functions lists a region's functions, each at its latest version.
func (r *Reader) Functions(ctx context.Context, region string) ([]Function, error) {
	in := &lambda.ListFunctionsInput{}
	return list(ctx, r, request{listFunctions, region, ""}, r.clients.Lambda(region).ListFunctions, in, &in.Marker,
		func(out *lambda.ListFunctionsOutput) (functions []Function, _ *string) {
			for _, f := range out.Functions {
				functions = append(functions, newFunction(f.FunctionArn, f.FunctionName, f.Timeout, f.LoggingConfig, f.DeadLetterConfig, f.DurableConfig))
			}
			return functions, out.NextMarker
		})
}

// FailureDestinations returns the on-failure destinations of all of a function's versions and aliases.
func (r *Reader) FailureDestinations(ctx context.Context, functionARN string) ([]FailureDestination, error) {
	functionARN = Unqualified(functionARN)
	region, in := awsx.ParseARN(functionARN).Region, &lambda.ListFunctionEventInvokeConfigsInput{FunctionName: &functionARN}
	return list(ctx, r, request{listDestinations, region, functionARN}, r.clients.Lambda(region).ListFunctionEventInvokeConfigs, in, &in.Marker,
		func(out *lambda.ListFunctionEventInvokeConfigsOutput) (destinations []FailureDestination, _ *string) {
			for _, config := range out.FunctionEventInvokeConfigs {
				if to := onFailure(config.DestinationConfig); to != "" {
					destinations = append(destinations, FailureDestination{FunctionARN: aws.ToString(config.FunctionArn), DestinationARN: to})
				}
			}
			return destinations, out.NextMarker
		})
}

// AllFailureDestinations is FailureDestinations for every function of a
// region. That takes a call for each, at Lambda's low quota, so give it a
// deadline: it returns what it could read together with the first error.
func (r *Reader) AllFailureDestinations(ctx context.Context, region string) ([]FailureDestination, error) {
	functions, err := r.Functions(ctx, region)
	if err != nil {
		return nil, err
	}
	return gather(functions, func(f Function) ([]FailureDestination, error) { return r.FailureDestinations(ctx, f.ARN) })
}
