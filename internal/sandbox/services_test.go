package sandbox

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"
)

func TestS3RefusesOverwritesAndBadChecksums(t *testing.T) {
	inWorld(t, func(w world) {
		bucket, client, key := w.sb.CreateBucket("bucket"), w.aws.S3(""), "queue=a b/é.gz"
		put := func(checksum *string) error {
			return errOf(client.PutObject(w.Context(), &s3.PutObjectInput{
				Bucket: &bucket.Name, Key: &key, Body: strings.NewReader("data"), IfNoneMatch: new("*"), ChecksumCRC32: checksum,
			}))
		}
		get := func() (string, error) {
			out, err := client.GetObject(w.Context(), &s3.GetObjectInput{Bucket: &bucket.Name, Key: &key})
			if err != nil {
				return "", err
			}
			return string(ok(io.ReadAll(out.Body))), nil
		}
		w.refused(errOf(get()), "NoSuchKey")
		w.refused(put(new("AAAAAA==")), "BadDigest")
		must(put(nil))
		w.refused(put(nil), "PreconditionFailed")
		w.equal(bucket.Keys(), []string{key})
		w.sb.FailNext("s3:GetObject", 1, Fault{Rewrite: bytes.ToUpper})
		w.equal([]string{ok(get()), ok(get())}, []string{"DATA", "data"})
		bucket.Put(key, []byte("other"))
		w.equal(ok(get()), "other")
		w.sb.Deny("s3:GetObject")
		w.refused(errOf(get()), "AccessDenied")
	})
}

func TestLambda(t *testing.T) {
	inWorld(t, func(w world) {
		client := w.aws.Lambda("")
		f := w.sb.CreateFunction("f", FunctionOptions{Timeout: time.Minute, OnFailureARN: "arn:failed", Handler: func(in Invocation) ([]byte, error) {
			if string(in.Payload) == "0" {
				return nil, errors.New("zero")
			}
			return in.Payload, nil
		}})
		f.Map("arn:one", MappingOptions{})
		f.Map("arn:two", MappingOptions{Disabled: true, MaxConcurrency: 5})
		mappings := ok(client.ListEventSourceMappings(w.Context(), &lambda.ListEventSourceMappingsInput{EventSourceArn: new("arn:two")})).EventSourceMappings
		w.equal([]any{len(mappings), *mappings[0].State, *mappings[0].ScalingConfig.MaximumConcurrency}, []any{1, "Disabled", int32(5)})
		w.equal(*ok(client.ListFunctions(w.Context(), &lambda.ListFunctionsInput{})).Functions[0].LoggingConfig.LogGroup, "/aws/lambda/f")
		w.equal(*ok(client.GetFunctionConfiguration(w.Context(), &lambda.GetFunctionConfigurationInput{FunctionName: &f.ARN})).Timeout, int32(60))
		configs := ok(client.ListFunctionEventInvokeConfigs(w.Context(), &lambda.ListFunctionEventInvokeConfigsInput{FunctionName: &f.Name}))
		w.equal(*configs.FunctionEventInvokeConfigs[0].DestinationConfig.OnFailure.Destination, "arn:failed")
		w.refused(errOf(client.GetPolicy(w.Context(), &lambda.GetPolicyInput{FunctionName: &f.Name})), "ResourceNotFoundException")

		invoke := func(payload string) (*lambda.InvokeOutput, error) {
			return client.Invoke(w.Context(), &lambda.InvokeInput{FunctionName: new(f.ARN + ":live"), Payload: []byte(payload)})
		}
		w.equal([]string{string(ok(invoke("1")).Payload), *ok(invoke("0")).FunctionError}, []string{"1", "Unhandled"})
		w.refused(errOf(invoke("{")), "InvalidRequestContentException")
		f.Update(func(o *FunctionOptions) { o.ReservedConcurrency = new(0) })
		w.refused(errOf(invoke("1")), "TooManyRequestsException")
		w.equal([]any{len(f.Invocations()), f.Invocations()[0].ARN}, []any{2, f.ARN + ":live"})
	})
}

func TestLogSearchPagesThroughEmptyPages(t *testing.T) {
	inWorld(t, func(w world) {
		g, start := w.sb.LogGroup("g"), time.Now()
		g.Put("s", start.Add(time.Second), "ERROR id-1", "INFO id-2")
		g.Put("s", start, "INFO early", "INFO also early")
		g.ScanPerPage(2)
		search := func(pattern string, from time.Time) (pages []string) {
			in := &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &g.Name, FilterPattern: &pattern, StartTime: new(from.UnixMilli())}
			for paginator := cloudwatchlogs.NewFilterLogEventsPaginator(w.aws.Logs(""), in); paginator.HasMorePages(); {
				text := ""
				for _, e := range ok(paginator.NextPage(w.Context())).Events {
					text += *e.Message + ";"
				}
				pages = append(pages, text)
			}
			return pages
		}
		w.equal(search(`?"id-1" ?"id-2"`, start), []string{"", "ERROR id-1;INFO id-2;"})
		w.equal(search(`INFO -also`, start), []string{"INFO early;", "INFO id-2;"})
		w.equal(search(`%id-\d%`, start.Add(time.Second)), []string{"ERROR id-1;INFO id-2;"})
		w.refused(errOf(w.aws.Logs("").FilterLogEvents(w.Context(), &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &g.Name, FilterPattern: new("a:b")})), "InvalidParameterException")
		w.refused(errOf(w.aws.Logs("eu-west-1").FilterLogEvents(w.Context(), &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &g.Name})), "ResourceNotFoundException")
	})
}

func TestEventBridge(t *testing.T) {
	inWorld(t, func(w world) {
		bus, client, target := w.sb.Bus("shop"), w.aws.Events(""), Target{ARN: "arn:to", DeadLetterARN: "arn:dead", Group: "g"}
		rule := bus.PutRule("r", target)
		w.equal(len(ok(client.ListEventBuses(w.Context(), &eventbridge.ListEventBusesInput{})).EventBuses), 2)
		w.equal(*ok(client.ListRules(w.Context(), &eventbridge.ListRulesInput{EventBusName: &bus.ARN})).Rules[0].Arn, rule)
		w.equal(*ok(client.ListTargetsByRule(w.Context(), &eventbridge.ListTargetsByRuleInput{EventBusName: &bus.Name, Rule: new("r")})).Targets[0].DeadLetterConfig.Arn, "arn:dead")

		entry := func(source, detail string) eventtypes.PutEventsRequestEntry {
			return eventtypes.PutEventsRequestEntry{EventBusName: &bus.ARN, Source: &source, DetailType: new("t"), Detail: &detail}
		}
		out := ok(client.PutEvents(w.Context(), &eventbridge.PutEventsInput{Entries: []eventtypes.PutEventsRequestEntry{entry("shop", "{}"), entry("aws.s3", "{}"), entry("shop", "[]")}})).Entries
		w.equal([]any{len(bus.Events()), *out[0].EventId, *out[1].ErrorCode, *out[2].ErrorCode}, []any{1, bus.Events()[0].ID, "NotAuthorizedForSourceException", "MalformedDetail"})

		w.sb.PutSchedule("nightly", "s", target)
		schedule := ok(scheduler.NewFromConfig(w.sb.Config()).GetSchedule(w.Context(), &scheduler.GetScheduleInput{Name: new("s"), GroupName: new("nightly")}))
		w.equal(*schedule.Target.SqsParameters.MessageGroupId, "g")
	})
}
